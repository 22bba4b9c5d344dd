//! What can be told from a header's text before it is compiled: enough to plan the compilation.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use crate::abi::{is_word_char, words};

#[derive(Debug, Default)]
pub struct Text {
    /// Without comments. Every line keeps its number.
    pub code: String,
    pub words: HashSet<String>,
    /// The names in its `#include` lines, under any condition.
    pub includes: Vec<String>,
    pub macros: Vec<Macro>,
    /// Each macro that a block needs defined, with the block's lines. Inner blocks come first.
    pub guards: Vec<(String, RangeInclusive<u32>)>,
}

#[derive(Debug)]
pub struct Macro {
    pub name: String,
    pub parameters: Option<Vec<String>>,
    pub body: String,
    pub line: u32,
}

impl Text {
    pub fn scan(source: &str) -> Self {
        let code = without_comments(source.trim_start_matches('\u{feff}'));
        let distinct: HashSet<&str> = words(&code).collect();
        let mut text = Self {
            words: distinct.into_iter().map(str::to_owned).collect(),
            ..Self::default()
        };
        let mut open: Vec<(Vec<String>, u32)> = Vec::new();
        let mut lines = code.lines().zip(1..);
        while let Some((line, number)) = lines.next() {
            let Some(directive) = line.trim_start().strip_prefix('#') else {
                continue;
            };
            let mut directive = directive.trim().to_owned();
            while directive.ends_with('\\') {
                directive.pop();
                directive += lines.next().map_or("", |(line, _)| line.trim_end());
            }
            let (keyword, rest) = split_word(&directive);
            if matches!(keyword, "else" | "elif" | "endif") {
                let (names, start) = open.pop().unwrap_or_default();
                let blocks = names.into_iter().map(|name| (name, start..=number));
                text.guards.extend(blocks);
            }
            match keyword {
                "if" | "ifdef" | "elif" => open.push((needed_macros(rest), number)),
                "ifndef" | "else" => open.push((Vec::new(), number)),
                "include" => {
                    let name = rest.trim().trim_matches(['<', '>', '"']);
                    text.includes.push(name.to_owned());
                }
                "define" => text.macros.push(Macro::scan(rest.trim_start(), number)),
                _ => {}
            }
        }
        Self { code, ..text }
    }

    pub fn guards_at(&self, line: u32) -> impl Iterator<Item = &str> {
        let around = self.guards.iter().filter(move |it| it.1.contains(&line));
        around.map(|(name, _)| name.as_str())
    }

    /// The lines in a range, each with its number.
    pub fn lines(&self, first: u32, last: u32) -> impl Iterator<Item = (&str, u32)> {
        let lines = self.code.lines().zip(1..=last);
        lines.skip(first.saturating_sub(1) as usize)
    }

    pub fn looks_like_cxx(&self) -> bool {
        let keywords = ["namespace", "class", "template"];
        keywords.iter().any(|word| self.words.contains(*word))
    }
}

impl Macro {
    fn scan(definition: &str, line: u32) -> Self {
        let (name, rest) = split_word(definition);
        let list = rest.strip_prefix('(').and_then(|it| it.split_once(')'));
        Self {
            name: name.to_owned(),
            line,
            parameters: list.map(|(list, _)| words(list).map(str::to_owned).collect()),
            body: list.map_or(rest, |(_, body)| body).trim().to_owned(),
        }
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_word_char(c)).unwrap_or(text.len()))
}

/// The macros that a condition asks for, and not those that it negates.
fn needed_macros(condition: &str) -> Vec<String> {
    let terms = condition.split(['&', '|']).filter(|it| !it.contains('!'));
    let names = terms.flat_map(words).filter(|word| *word != "defined");
    names.map(str::to_owned).collect()
}

fn without_comments(source: &str) -> String {
    let mut code = String::with_capacity(source.len());
    let mut rest = source;
    while let Some(at) = rest.find(['/', '"']) {
        code += &rest[..at];
        rest = &rest[at..];
        let (end, is_comment) = if let Some(comment) = rest.strip_prefix("/*") {
            (comment.find("*/").map_or(rest.len(), |at| at + 4), true)
        } else if rest.starts_with("//") {
            (rest.find('\n').unwrap_or(rest.len()), true)
        } else if rest.starts_with('"') {
            (string_length(rest), false)
        } else {
            (1, false)
        };
        if is_comment {
            code.push(' ');
            code.extend(rest[..end].matches('\n'));
        } else {
            code += &rest[..end];
        }
        rest = &rest[end..];
    }
    code + rest
}

/// The length of the string literal that starts the text. A quote that the line leaves open is none.
pub fn string_length(text: &str) -> usize {
    let mut escaped = false;
    for (at, c) in text.char_indices().skip(1).take_while(|it| it.1 != '\n') {
        if c == '"' && !escaped {
            return at + 1;
        }
        escaped = c == '\\' && !escaped;
    }
    1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directives_are_found_around_comments_and_strings() {
        let text = Text::scan(
            "\u{feff}#include <a/b.h> // x\r\n/* #define NO 1\n*/\n# if defined(ON) && !OFF\n\
             #define URL \"a//b\"\n#else\n#define F(a, b) \\\n a+b\n#endif\n",
        );
        assert_eq!(text.includes, ["a/b.h"]);
        let macros = text.macros.iter();
        let macros: Vec<_> = macros
            .map(|it| (it.parameters.as_ref().map(Vec::len), it.body.as_str()))
            .collect();
        assert_eq!(macros, [(None, "\"a//b\""), (Some(2), "a+b")]);
        assert_eq!(text.guards, [("ON".to_owned(), 4..=6)]);
    }
}
