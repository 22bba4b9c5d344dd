//! Code as the compiler prints it, with all macros expanded.

use std::collections::{HashMap, HashSet};

use clang::Entity;

use super::macros::lex;
use crate::sys::text::sha256;

/// The tokens of a declaration, without attributes.
pub fn printed(declaration: Entity) -> Vec<String> {
    let mut tokens = lex(&declaration.get_pretty_printer().print());
    while let Some(start) = tokens.iter().position(|it| it == "__attribute__") {
        let end = closing(&tokens, start + 1).unwrap_or(start);
        tokens.drain(start..=end);
    }
    tokens
}

/// The index of the `)` that ends the first `(` from `start` on.
pub fn closing(tokens: &[String], start: usize) -> Option<usize> {
    let mut depth = 0;
    (start..tokens.len()).find(|index| {
        depth += i32::from(tokens[*index] == "(") - i32::from(tokens[*index] == ")");
        depth == 0 && tokens[*index] == ")"
    })
}

/// Of what follows a function's parameters, free of the names of locals and of idle parentheses.
pub fn digest(function: Entity, parameters: &[String], locals: &HashSet<String>) -> String {
    let tokens = printed(function);
    let mut body = tokens[closing(&tokens, 0).map_or(0, |it| it + 1)..].to_vec();
    let mut index = 1;
    while index < body.len() {
        let is_call = body[index - 1].starts_with(crate::abi::is_word_char)
            && body[index - 1] != "return"
            || [")", "]", ">"].contains(&body[index - 1].as_str());
        let is_open = body[index] == "(" && !is_call;
        let end = if is_open { closing(&body, index) } else { None };
        let is_whole = |end: usize| {
            ["return", "(", "="].contains(&body[index - 1].as_str())
                && body.get(end + 1).is_some_and(|it| it == ";" || it == ")")
        };
        match end.filter(|end| *end == index + 2 || is_whole(*end)) {
            Some(end) => {
                body.remove(end);
                body.remove(index);
            }
            None => index += 1,
        }
    }
    let mut numbers: HashMap<&String, usize> = parameters.iter().zip(0..).collect();
    let numbered = body.iter().enumerate().map(|(index, token)| {
        if !locals.contains(token) || index > 0 && [".", "->"].contains(&body[index - 1].as_str()) {
            return token.clone();
        }
        let next = numbers.len().max(parameters.len());
        format!("${}", numbers.entry(token).or_insert(next))
    });
    sha256(Vec::from_iter(numbered).join(" "))[..12].to_owned()
}
