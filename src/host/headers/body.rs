//! An inline function's body as tokens that survive reformatting and renaming.
//!
//! Locals are numbered, typedefs and numbers take one spelling, and the writer's parentheses
//! give way to a pair around every operation.

use std::collections::{HashMap, HashSet};

use clang::token::{Token, TokenKind};
use clang::{Entity, EntityKind, EntityVisitResult};

use super::types::spelling;

/// The block that defines a function, if the header has it.
pub fn of(function: Entity) -> Option<Entity> {
    let is_block = |it: &Entity| {
        matches!(
            it.get_kind(),
            EntityKind::CompoundStmt | EntityKind::TryStmt
        )
    };
    function.get_children().into_iter().rfind(is_block)
}

/// `skipped` holds the ranges of lines that conditions left out of the function's header.
pub fn normalise(function: Entity, block: Entity, skipped: &[(u32, u32)]) -> String {
    let Some(range) = function.get_range() else {
        return String::new();
    };
    // A function that a macro defines is known by the macro's use.
    let place = range.get_start().get_expansion_location();
    let end = range.get_end().get_expansion_location().offset;
    let Some(file) = place.file else {
        return String::new();
    };
    let range = clang::source::SourceRange::new(
        file.get_offset_location(place.offset),
        file.get_offset_location(end.max(place.offset)),
    );
    let tokens = code_tokens(range.tokenize(), skipped, end);
    let mut edits = Edits {
        offsets: tokens.iter().map(|it| it.0).collect(),
        texts: tokens.iter().map(|it| it.1.get_spelling()).collect(),
        ..Edits::default()
    };
    let mut first = edits.span(block).map_or(0, |span| span.0);
    let mut after_parameters = false;
    function.visit_children(|entity, parent| {
        // A constructor's initialisers come before its block.
        if parent == function && entity.get_kind() == EntityKind::MemberRef && !after_parameters {
            after_parameters = true;
            first = edits.span(entity).map_or(first, |span| span.0.min(first));
        }
        edits.note(entity, parent == function);
        EntityVisitResult::Recurse
    });
    let mut output: Vec<String> = Vec::new();
    let mut numbers: HashMap<&str, usize> = HashMap::new();
    for (name, number) in edits.parameters.iter().zip(0..) {
        numbers.insert(name, number);
    }
    for (index, text) in edits.texts.iter().enumerate().skip(first) {
        let count = |map: &HashMap<usize, usize>| map.get(&index).copied().unwrap_or(0);
        output.extend(std::iter::repeat_n("(".to_owned(), count(&edits.opens)));
        let is_member = index > 0 && matches!(edits.texts[index - 1].as_str(), "." | "->" | "::");
        if edits.dropped.contains(&index) || matches!(text.as_str(), "const" | "register") {
        } else if !is_member && edits.locals.contains(text) {
            let next = numbers.len().max(edits.parameters.len());
            output.push(format!("${}", numbers.entry(text).or_insert(next)));
        } else if let Some(ty) = edits.typedefs.get(text).filter(|_| !is_member) {
            output.push(ty.clone());
        } else {
            output.push(canonical_token(text));
        }
        output.extend(std::iter::repeat_n(")".to_owned(), count(&edits.closes)));
    }
    output.join(" ")
}

/// The tokens that are compiled, each with its offset.
fn code_tokens<'tu>(
    tokens: Vec<Token<'tu>>,
    skipped: &[(u32, u32)],
    end: u32,
) -> Vec<(u32, Token<'tu>)> {
    let mut directive_line = 0;
    let compiled = tokens.into_iter().filter_map(|token| {
        let place = token.get_location().get_expansion_location();
        if token.get_kind() == TokenKind::Punctuation && token.get_spelling() == "#" {
            directive_line = place.line;
        }
        let is_skipped = skipped
            .iter()
            .any(|(first, last)| (*first..=*last).contains(&place.line));
        let is_code = token.get_kind() != TokenKind::Comment && place.line != directive_line;
        (is_code && !is_skipped && place.offset < end).then_some((place.offset, token))
    });
    compiled.collect()
}

fn canonical_token(text: &str) -> String {
    let digits = text.trim_end_matches(['u', 'U', 'l', 'L']);
    let suffix = text[digits.len()..].to_lowercase();
    let value = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16),
        None if digits.starts_with('0') => u64::from_str_radix(digits, 8),
        None => digits.parse(),
    };
    match value {
        Ok(value) => format!("{value}{suffix}"),
        Err(_) if matches!(text, "NULL" | "nullptr") => "0".to_owned(),
        Err(_) => text.to_owned(),
    }
}

#[derive(Default)]
struct Edits {
    offsets: Vec<u32>,
    texts: Vec<String>,
    parameters: Vec<String>,
    locals: HashSet<String>,
    typedefs: HashMap<String, String>,
    /// Indices of tokens.
    dropped: HashSet<usize>,
    opens: HashMap<usize, usize>,
    closes: HashMap<usize, usize>,
}

impl Edits {
    /// The indices of an entity's first and last tokens.
    fn span(&self, entity: Entity) -> Option<(usize, usize)> {
        let range = entity.get_range()?;
        let index = |offset: u32| self.offsets.partition_point(|it| *it < offset);
        let first = index(range.get_start().get_expansion_location().offset);
        let last = index(range.get_end().get_expansion_location().offset).checked_sub(1)?;
        (first <= last).then_some((first, last))
    }

    fn drop_pair(&mut self, entity: Entity, open: &str, close: &str) {
        if let Some((first, last)) = self.span(entity)
            && self.texts[first] == open
            && self.texts[last] == close
        {
            self.dropped.extend([first, last]);
        }
    }

    fn note(&mut self, entity: Entity, is_top: bool) {
        use EntityKind::*;
        match entity.get_kind() {
            kind @ (ParmDecl
            | VarDecl
            | LabelStmt
            | TemplateTypeParameter
            | NonTypeTemplateParameter) => {
                let name = entity.get_name().unwrap_or_default();
                if is_top && kind == ParmDecl {
                    self.parameters.push(name.clone());
                }
                self.locals.insert(name);
            }
            TypeRef => {
                if let Some(typedef) = entity.get_reference()
                    && let (Some(name), Some(ty)) =
                        (typedef.get_name(), typedef.get_typedef_underlying_type())
                    && ty.get_canonical_type().get_kind() != clang::TypeKind::Unexposed
                {
                    self.typedefs
                        .insert(name, spelling(ty.get_canonical_type()));
                }
            }
            ParenExpr => self.drop_pair(entity, "(", ")"),
            CompoundStmt if !is_top => {
                // Braces around a lone `if` decide whom an `else` belongs to.
                if matches!(entity.get_children()[..], [only] if only.get_kind() != IfStmt) {
                    self.drop_pair(entity, "{", "}");
                }
            }
            BinaryOperator
            | CompoundAssignOperator
            | ConditionalOperator
            | UnaryOperator
            | CStyleCastExpr => {
                if let Some((first, last)) = self.span(entity).filter(|span| span.0 < span.1) {
                    *self.opens.entry(first).or_default() += 1;
                    *self.closes.entry(last).or_default() += 1;
                }
            }
            _ => {}
        }
    }
}
