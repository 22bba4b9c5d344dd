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
    /// Those of them that are under no condition but its include guard.
    pub sure_includes: Vec<String>,
    pub macros: Vec<Macro>,
    /// The line and the argument of each `#pragma scalar_storage_order`.
    pub storage_orders: Vec<(u32, String)>,
    /// For each `#error`, the macros whose absence leads to it.
    pub demanded: Vec<Vec<String>>,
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
        // Each open block: the macros that it needs, those that its `#else` needs, and its line.
        let mut open: Vec<(Vec<String>, Vec<String>, u32)> = Vec::new();
        let (mut lines, mut negated) = (code.lines().zip(1..), Vec::new());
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
            let mut otherwise = Vec::new();
            if matches!(keyword, "else" | "elif" | "endif") {
                let (names, others, start) = open.pop().unwrap_or_default();
                let blocks = names.into_iter().map(|name| (name, start..=number));
                text.guards.extend(blocks);
                otherwise = others;
            }
            match keyword {
                "ifndef" => negated = words(rest).map(str::to_owned).collect(),
                "if" => negated = macros_in(rest, true),
                "error" | "warning" | "include" => {}
                _ => negated.clear(),
            }
            match keyword {
                "if" | "ifdef" | "elif" => open.push((macros_in(rest, false), Vec::new(), number)),
                "ifndef" => open.push((Vec::new(), negated.clone(), number)),
                "else" => open.push((otherwise, Vec::new(), number)),
                "include" => {
                    let name = included_name(rest).map(str::to_owned);
                    let guard = text.macros.first().map(|it| &it.name);
                    let is_sure = open
                        .iter()
                        .all(|it| guard.is_some() && it.1.first() == guard);
                    text.sure_includes.extend(name.clone().filter(|_| is_sure));
                    text.includes.extend(name);
                }
                "error" => text.demanded.push(std::mem::take(&mut negated)),
                "pragma" => {
                    let order = rest.trim().strip_prefix("scalar_storage_order");
                    text.storage_orders
                        .extend(order.map(|it| (number, it.trim().to_owned())));
                }
                "define" => text.macros.push(Macro::scan(rest.trim_start(), number)),
                _ => {}
            }
        }
        Self { code, ..text }
    }

    pub fn macro_at(&self, line: u32) -> Option<&Macro> {
        let index = self.macros.binary_search_by_key(&line, |it| it.line);
        Some(&self.macros[index.ok()?])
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

/// Numbered lines, each with whether it is a directive or continues one.
pub fn with_directives_marked<'a>(
    lines: impl Iterator<Item = (&'a str, u32)>,
) -> impl Iterator<Item = (&'a str, u32, bool)> {
    lines.scan(false, |is_continued, (line, number)| {
        let is_directive = *is_continued || line.trim_start().starts_with('#');
        *is_continued = is_directive && line.trim_end().ends_with('\\');
        Some((line, number, is_directive))
    })
}

/// What follows each `#` that starts a line.
pub fn directives(code: &str) -> impl Iterator<Item = &str> {
    let lines = code.lines().map(str::trim_start);
    lines.filter_map(|it| Some(it.strip_prefix('#')?.trim_start()))
}

/// The name in what follows `#include`.
pub fn included_name(rest: &str) -> Option<&str> {
    let quoted = rest.trim_start().strip_prefix(['<', '"'])?;
    quoted.split(['>', '"']).next()
}

/// Whether a file whose name tells nothing is C or C++, and no README or script.
pub fn is_source(text: &str) -> bool {
    let code = without_comments(text.trim_start_matches('\u{feff}'));
    let first = code.trim_start();
    let is_directive = |(word, rest): (&str, &str)| match word {
        "include" => included_name(rest).is_some(),
        _ => ["ifndef", "ifdef", "define", "pragma"].contains(&word),
    };
    let starts_as_code =
        first.starts_with('#') && directives(&code).map(split_word).any(is_directive);
    let ends_as_code = code.trim_end().ends_with([';', '}']) && code.contains(';');
    !code.contains('\0') && !first.starts_with("#!") && (starts_as_code || ends_as_code)
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| !is_word_char(c)).unwrap_or(text.len()))
}

/// The macros that a condition asks for, or else those that it negates.
fn macros_in(condition: &str, are_negated: bool) -> Vec<String> {
    let terms = condition.split(['&', '|']);
    let terms = terms.filter(|it| it.contains('!') == are_negated && !it.contains("!="));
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

/// A header's text without comments and directives.
pub fn bare_code(source: &str) -> String {
    let code = without_comments(source.trim_start_matches('\u{feff}'));
    let lines = with_directives_marked(code.lines().zip(1..)).filter(|it| !it.2);
    Vec::from_iter(lines.map(|it| it.0)).join("\n")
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
