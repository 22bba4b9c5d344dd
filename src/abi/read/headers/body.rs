//! An inline function's body as tokens that survive reformatting and renaming.
//!
//! Locals are numbered, typedefs and numbers take one spelling, and the writer's parentheses
//! give way to a pair around every operation.

use std::collections::{HashMap, HashSet};

use clang::token::{Token, TokenKind};
use clang::{Entity, EntityKind, EntityVisitResult, TypeKind};

use super::expansion::closing;
use super::types::spelling;
use crate::abi::{is_word_char, names};

/// The block that defines a function, if the header has it.
pub fn of(function: Entity) -> Option<Entity> {
    use EntityKind::*;
    let is_block = |it: &Entity| matches!(it.get_kind(), CompoundStmt | TryStmt);
    function.get_children().into_iter().rfind(is_block)
}

#[derive(Default)]
pub struct Body<'tu> {
    pub tokens: String,
    pub expansion: String,
    /// The constructors that it calls.
    pub constructs: Vec<Entity<'tu>>,
}

/// `skipped` holds the ranges of lines that conditions left out of the function's header.
pub fn normalise<'tu>(function: Entity<'tu>, block: Entity, skipped: &[(u32, u32)]) -> Body<'tu> {
    let Some(range) = function.get_range() else {
        return Body::default();
    };
    // A function that a macro defines is known by the macro's use.
    let place = range.get_start().get_expansion_location();
    let end = range.get_end().get_expansion_location().offset;
    let Some(file) = place.file else {
        return Body::default();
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
    edits.drop_what_does_nothing();
    let mut first = edits.span(block).map_or(0, |span| span.0);
    let (mut after_parameters, mut constructs) = (false, Vec::new());
    function.visit_children(|entity, parent| {
        // A constructor's initialisers come before its block.
        if parent == function && entity.get_kind() == EntityKind::MemberRef && !after_parameters {
            after_parameters = true;
            first = edits.span(entity).map_or(first, |span| span.0.min(first));
        }
        if entity.get_kind() == EntityKind::CallExpr {
            let callee = entity.get_reference();
            constructs.extend(callee.filter(|it| it.get_kind() == EntityKind::Constructor));
        }
        edits.note(entity, parent, parent == function);
        EntityVisitResult::Recurse
    });
    let (mut opens, mut closes) = (vec![0; edits.texts.len()], vec![0; edits.texts.len()]);
    for (first, last) in &edits.operations {
        opens[*first] += 1;
        closes[*last] += 1;
    }
    let mut output: Vec<String> = Vec::new();
    let mut numbers: HashMap<&String, usize> = edits.parameters.iter().zip(0..).collect();
    for (index, text) in edits.texts.iter().enumerate().skip(first) {
        if edits.silent.contains(&index) {
            continue;
        }
        output.extend(std::iter::repeat_n("(".to_owned(), opens[index]));
        output.extend(edits.casts.get(&index).cloned());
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
        output.extend(std::iter::repeat_n(")".to_owned(), closes[index]));
    }
    Body {
        tokens: output.join(" "),
        expansion: super::expansion::digest(function, &edits.parameters, &edits.locals),
        constructs,
    }
}

/// The tokens that give a variable its value, if they name anything.
pub fn initialiser(variable: Entity) -> String {
    let range = variable.get_range();
    let mut tokens = range.map(|it| it.tokenize()).unwrap_or_default();
    let equals = tokens.iter().position(|it| it.get_spelling() == "=");
    tokens.drain(..equals.map_or(tokens.len(), |at| at + 1));
    let is_name = |it: &Token| it.get_kind() == TokenKind::Identifier;
    let names = tokens.iter().any(is_name);
    tokens.retain(|it| names && it.get_kind() != TokenKind::Comment);
    Vec::from_iter(tokens.iter().map(Token::get_spelling)).join(" ")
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
        let is_skipped = skipped.iter().any(|it| (it.0..=it.1).contains(&place.line));
        let is_code = token.get_kind() != TokenKind::Comment && place.line != directive_line;
        (is_code && !is_skipped && place.offset < end).then_some((place.offset, token))
    });
    compiled.collect()
}

pub fn canonical_token(text: &str) -> String {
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
        Err(_) if text.starts_with(|c: char| c.is_ascii_digit() || c == '.') => {
            let digits = text.trim_end_matches(['f', 'F']);
            let suffix = text[digits.len()..].to_lowercase();
            let value = digits.parse::<f64>();
            value.map_or(text.to_owned(), |it| format!("{it:?}{suffix}"))
        }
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
    /// Indices of the tokens of statements that compute nothing.
    silent: HashSet<usize>,
    /// What stands for each cast, by the index of its first token.
    casts: HashMap<usize, String>,
    /// The first and last token of each operation.
    operations: HashSet<(usize, usize)>,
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

    fn is_name(&self, index: usize) -> bool {
        self.texts[index].starts_with(is_word_char)
    }

    /// Assertions, `(void) unused;`, `this->`, and the `int` of `unsigned int`.
    fn drop_what_does_nothing(&mut self) {
        let texts = Vec::from_iter(self.texts.iter().map(String::as_str));
        for index in 1..texts.len() {
            let starts_statement = matches!(texts[index - 1], "{" | "}" | ";");
            let is_assertion = || names::parts(texts[index]).iter().any(|it| it == "assert");
            match texts[index..] {
                ["this", "->", ..] => self.dropped.extend([index, index + 1]),
                ["int", ..] if matches!(texts[index - 1], "unsigned" | "long" | "short") => {
                    self.dropped.insert(index);
                }
                ["(", "void", ")", _, ";", ..] if starts_statement => {
                    self.silent.extend(index..index + 5)
                }
                [_, "(", ..] if starts_statement && is_assertion() => {
                    let end = closing(&self.texts, index + 1)
                        .filter(|it| texts.get(it + 1) == Some(&";"));
                    self.silent
                        .extend(end.into_iter().flat_map(|end| index..end + 2));
                }
                _ => {}
            }
        }
    }

    fn drop_pair(&mut self, entity: Entity, open: &str, close: &str) {
        if let Some((first, last)) = self.span(entity)
            && self.texts[first] == open
            && self.texts[last] == close
        {
            self.dropped.extend([first, last]);
        }
    }

    /// Every style of cast takes one spelling, and one that the compiler would make itself has none.
    fn cast(&mut self, cast: Entity, parent: Entity) -> Option<()> {
        use EntityKind::*;
        let operand = cast.get_children().pop().filter(Entity::is_expression)?;
        let (outer, inner) = (self.span(cast)?, self.span(operand)?);
        let is_written = self.texts[outer.0] == "(" || self.texts[outer.0].ends_with("_cast");
        let to = cast.get_type()?.get_canonical_type();
        let is_functional = cast.get_kind() == FunctionalCastExpr && to.is_integer();
        if outer.0 >= inner.0 || outer.1 < inner.1 || !is_written && !is_functional {
            return None;
        }
        self.dropped
            .extend((outer.0..inner.0).chain(inner.1 + 1..=outer.1));
        let is_narrow = to.is_integer() && to.get_sizeof().is_ok_and(|it| it < 4);
        let is_implied = matches!(parent.get_kind(), VarDecl | ReturnStmt | CallExpr);
        if to.get_kind() != TypeKind::Void && (is_narrow || !is_implied && !to.is_integer()) {
            let label = format!("({})", spelling(to).replace("const ", ""));
            self.casts.insert(outer.0, label);
        }
        Some(())
    }

    fn note(&mut self, entity: Entity, parent: Entity, is_top: bool) {
        use EntityKind::*;
        match entity.get_kind() {
            ParmDecl | VarDecl | LabelStmt | TemplateTypeParameter | NonTypeTemplateParameter => {
                let name = entity.get_name().unwrap_or_default();
                if is_top && entity.get_kind() == ParmDecl {
                    self.parameters.push(name.clone());
                }
                self.locals.insert(name);
            }
            TypeRef => {
                if let Some(typedef) = entity.get_reference()
                    && let Some(name) = typedef.get_name()
                    && let Some(ty) = typedef.get_typedef_underlying_type()
                    && let ty = ty.get_canonical_type()
                    && ty.get_kind() != TypeKind::Unexposed
                {
                    self.typedefs.insert(name, spelling(ty));
                }
            }
            CStyleCastExpr | StaticCastExpr | ReinterpretCastExpr | ConstCastExpr
            | FunctionalCastExpr => {
                self.cast(entity, parent);
            }
            ParenExpr => self.drop_pair(entity, "(", ")"),
            CompoundStmt if !is_top => {
                // Braces around a lone `if` decide whom an `else` belongs to.
                if matches!(entity.get_children()[..], [only] if only.get_kind() != IfStmt) {
                    self.drop_pair(entity, "{", "}");
                }
            }
            BinaryOperator | CompoundAssignOperator | ConditionalOperator | UnaryOperator => {
                // What a macro expands to depends on the system's headers.
                let is_written = |&(first, last): &(usize, usize)| {
                    first < last
                        && !(self.is_name(first)
                            && self.texts[first + 1] == "("
                            && closing(&self.texts, first + 1) == Some(last))
                };
                self.operations.extend(self.span(entity).filter(is_written));
            }
            _ => {}
        }
    }
}
