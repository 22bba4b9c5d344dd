//! The values that declarations start with: default arguments, and the initialisers of members.

use clang::{Entity, EntityKind, TypeKind};

use super::types::spelling;
use super::{classes, expansion, probes};
use crate::abi::api::{Constant, Origin};
use crate::abi::words;

/// Of a parameter, a field, an enumerator or a variable: a number where the compiler can tell, or
/// else the expression.
pub fn initial(declaration: Entity, origin: &Origin) -> Option<Constant> {
    declaration
        .get_children()
        .iter()
        .find(|it| it.is_expression())?;
    let tokens = expansion::printed(declaration);
    let start = tokens.iter().position(|it| it == "=" || it == "{")?;
    let tokens = &tokens[start + usize::from(tokens[start] == "=")..];
    let ty = declaration.get_type()?;
    let kind = ty.get_canonical_type().get_kind();
    let is_number = ty.get_canonical_type().is_integer()
        || matches!(kind, TypeKind::Enum | TypeKind::Float | TypeKind::Double);
    let is_variable = declaration.get_kind() != EntityKind::EnumConstantDecl;
    let number = (is_number && is_variable)
        .then(|| probes::value(declaration))
        .flatten();
    let names = format!("{} {}", spelling(ty), spelling(ty.get_canonical_type()));
    Some(Constant {
        value: number.unwrap_or_else(|| expression(tokens, &Vec::from_iter(words(&names)))),
        text: super::body::initialiser(declaration),
        is_tested: false,
        origin: origin.clone(),
    })
}

/// One spelling for `T(x)`, `{x}` and `x`, and `0` for all that is empty or null.
fn expression(tokens: &[String], type_words: &[&str]) -> String {
    let is_scope = |index: usize| {
        tokens[index] == ":"
            || tokens
                .get(index + 1..index + 3)
                .is_some_and(|it| it == [":", ":"])
    };
    let tokens = Vec::from_iter(
        (0..tokens.len())
            .filter(|it| !is_scope(*it))
            .map(|it| tokens[it].as_str()),
    );
    let open = tokens.iter().position(|it| ["(", "{"].contains(it));
    let is_construction = |open: &usize| {
        (*open == 0 || type_words.contains(&tokens[0]))
            && tokens.last().is_some_and(|it| [")", "}"].contains(it))
    };
    match open
        .filter(is_construction)
        .map_or(&tokens[..], |open| &tokens[open + 1..tokens.len() - 1])
    {
        [] | ["__null"] | ["{", "}"] => "0".to_owned(),
        inner => inner.join(" "),
    }
}

/// Whether programs compile in the initialisers of a class's fields: only a constructor that the
/// library defines keeps them to itself.
pub fn are_compiled_in(class: Entity) -> bool {
    let mut constructors = class.get_children();
    constructors.retain(|it| it.get_kind() == EntityKind::Constructor);
    let is_inline = |it: &Entity| {
        let copies = it.is_copy_constructor() || it.is_move_constructor();
        (it.get_definition().is_some() || it.is_defaulted() && !copies) && !classes::is_deleted(*it)
    };
    constructors.is_empty() || constructors.iter().any(is_inline)
}
