//! The values that declarations start with: default arguments, and the initialisers of members.

use clang::{Entity, EntityKind, TypeKind};

use super::entities::{children, has_expression};
use super::types::spelling;
use super::{classes, expansion, probes};
use crate::abi::api::{Constant, Origin};
use crate::abi::words;

/// Of a parameter, a field, an enumerator or a variable: a number where the compiler can tell, or
/// else the expression.
pub fn initial(declaration: Entity, origin: &Origin) -> Option<Constant> {
    if !has_expression(declaration) {
        return None;
    }
    let tokens = expansion::printed(declaration);
    let start = tokens.iter().position(|it| it == "=" || it == "{")?;
    let tokens = &tokens[start + usize::from(tokens[start] == "=")..];
    let ty = declaration.get_type()?;
    let kind = ty.get_canonical_type().get_kind();
    let is_number = ty.get_canonical_type().is_integer()
        || matches!(kind, TypeKind::Enum | TypeKind::Float | TypeKind::Double);
    let is_variable = declaration.get_kind() != EntityKind::EnumConstantDecl;
    let number = (is_number && is_variable).then_some(declaration);
    let number = number.and_then(probes::value);
    let names = format!("{} {}", spelling(ty), spelling(ty.get_canonical_type()));
    let value = number.unwrap_or_else(|| expression(tokens, &Vec::from_iter(words(&names))));
    Some(constant(declaration, value, origin.clone()))
}

pub fn constant(declaration: Entity, value: String, origin: Origin) -> Constant {
    Constant {
        value,
        text: super::body::initialiser(declaration),
        is_tested: false,
        origin,
    }
}

/// One spelling for `T(x)`, `{x}` and `x`, and `0` for all that is empty or null.
fn expression(tokens: &[String], type_words: &[&str]) -> String {
    let is_scope = |rest: &[String]| rest[0] == ":" || rest.len() > 2 && rest[1..3] == [":", ":"];
    let kept = (0..tokens.len()).filter(|it| !is_scope(&tokens[*it..]));
    let tokens = Vec::from_iter(kept.map(|it| tokens[it].as_str()));
    let open = tokens.iter().position(|it| ["(", "{"].contains(it));
    let is_construction = |open: &usize| {
        (*open == 0 || type_words.contains(&tokens[0]))
            && tokens.last().is_some_and(|it| [")", "}"].contains(it))
    };
    let open = open.filter(is_construction);
    match open.map_or(&tokens[..], |open| &tokens[open + 1..tokens.len() - 1]) {
        [] | ["__null"] | ["{", "}"] => "0".to_owned(),
        inner => inner.join(" "),
    }
}

/// Whether programs compile in the initialisers of a class's fields: only a constructor that the
/// library defines keeps them to itself.
pub fn are_compiled_in(class: Entity) -> bool {
    let constructors = Vec::from_iter(children(class, EntityKind::Constructor));
    let is_inline = |it: &Entity| {
        let copies = classes::copies(*it);
        (it.get_definition().is_some() || it.is_defaulted() && !copies) && !classes::is_deleted(*it)
    };
    constructors.is_empty() || constructors.iter().any(is_inline)
}
