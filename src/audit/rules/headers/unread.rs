//! What is still known of the headers that do not compile.

use std::collections::BTreeSet;

use super::owner;
use crate::abi::read::headers::{self, Header, Headers, Target};
use crate::abi::words;
use crate::audit::finding::{Finding, Rule, Severity};
use crate::audit::interface::Interface;
use crate::audit::set::Set;
use crate::audit::view::View;
use crate::sys::text::{distinct, is_word_char, some_of};

/// Reports those that may declare what is not exported. What the others declare goes into `interface`.
pub fn check(
    set: &Set,
    view: &View,
    read: &Headers,
    exports: &BTreeSet<String>,
    findings: &[Finding],
    interface: &mut Interface,
) -> Option<Finding> {
    let nowhere = files_of_no_package(set, read, findings);
    let is_unusable = |why: &str| {
        headers::missing_file(why).is_some_and(|name| nowhere.iter().any(|it| it == name))
    };
    let mut doubtful = Vec::new();
    for (name, why) in read.unread().filter(|it| !is_unusable(it.1)) {
        let header = &read.files[name];
        let code = headers::bare_code(&owner(view, header).text(&header.path));
        match declared_exports(&code, exports).filter(|_| !includes_fragment(read, header)) {
            Some(names) => interface.exports.extend(names),
            None => doubtful.push((name, why)),
        }
    }
    let (first, why) = doubtful.first()?;
    let why = format!(
        "what does not compile is not read, as {first}: {}",
        why.replace(headers::SANDBOXED_TREE, "")
    );
    let names = some_of(doubtful.iter().map(|it| it.0));
    Some(Rule::DeclaredNotExported.not_checked(view.package.name(), names, why))
}

/// The reported files that headers lack. No program can include such a header.
fn files_of_no_package(set: &Set, read: &Headers, findings: &[Finding]) -> Vec<String> {
    let is_reported = |name: &&str| {
        findings.iter().any(|it| {
            it.rule == Rule::MissingInclude
                && it.severity != Severity::NotChecked
                && it.subject == *name
        })
    };
    let lacking = read.unread().filter_map(|it| headers::missing_file(it.1));
    let mut nowhere = distinct(lacking.filter(is_reported).map(str::to_owned));
    let archive = set.archive.as_ref().ok().filter(|_| !nowhere.is_empty());
    match archive.and_then(|it| it.holders(&nowhere).ok()) {
        Some(held) => nowhere.retain(|name| {
            !held.iter().any(|it| {
                it.0.starts_with("usr/include")
                    && it.0.ends_with(name)
                    && set.named(&it.1).is_none()
            })
        }),
        None => nowhere.clear(),
    }
    nowhere
}

/// A file such as `functions.def` is read only through the header that includes it.
fn includes_fragment(read: &Headers, header: &Header) -> bool {
    header.includes.iter().any(|include| {
        matches!(&include.target, Target::InTree(path) if read.files.values().all(|it| it.path != *path))
    })
}

/// What code declares, if its text shows that to be only types and exports of C, under any condition.
fn declared_exports(code: &str, exports: &BTreeSet<String>) -> Option<Vec<String>> {
    // A comment of Fortran's, which no file of C starts with.
    if code.trim_start().starts_with('!') {
        return Some(Vec::new());
    }
    let mut names = Vec::new();
    for statement in outlines(code)? {
        let before = statement.split(['(', '[']).next()?;
        let words = Vec::from_iter(words(before));
        let is_type = match words[..] {
            ["struct" | "union" | "enum", ..] if statement.ends_with('{') => !before.contains(','),
            ["struct" | "union" | "enum", _] => true,
            _ => words.first() == Some(&"typedef"),
        };
        // The members of a class need definitions of their own.
        if statement.contains("{(") || statement.contains(':') {
            return None;
        } else if !is_type {
            let is_single = !statement.contains([',', '{']);
            let name = words
                .last()
                .filter(|it| is_single && exports.contains(**it))?;
            names.push((*name).to_owned());
        }
    }
    Some(names)
}

/// Each statement of the top level, with `(`, `[` or `{` in place of what they enclose. `{(` is a body that may have functions.
fn outlines(code: &str) -> Option<Vec<String>> {
    let code = code.replace("extern \"C\"", "\0");
    let (mut statements, mut current, mut depth) = (Vec::new(), String::new(), 0_usize);
    for (at, c) in code.char_indices() {
        match (c, depth) {
            ('{', 0) if current.trim_end().ends_with('\0') => current.clear(),
            ('}', 0) => {}
            (';', 0) => statements.push(std::mem::take(&mut current).trim().to_owned()),
            ('(' | '[' | '{', 0) => {
                current.push(c);
                depth = 1;
            }
            ('(' | '[' | '{', _) => {
                let is_pointer = code[at + 1..].trim_start().starts_with('*');
                let is_named = code[..at].trim_end().ends_with(is_word_char);
                if c == '(' && is_named && !is_pointer && current.ends_with('{') {
                    current.push(c);
                }
                depth += 1;
            }
            (')' | ']' | '}', _) => depth = depth.checked_sub(1)?,
            (_, 0) => current.push(c),
            _ => {}
        }
    }
    statements.retain(|it| !it.is_empty());
    // A lone word, such as `__END_DECLS`, declares nothing.
    (depth == 0 && current.trim().chars().all(is_word_char)).then_some(statements)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declared(code: &str) -> Option<Vec<String>> {
        declared_exports(code, &["open", "count"].map(String::from).into())
    }

    #[test]
    fn text_proves_only_plain_declarations() {
        let plain = "BEGIN extern \"C\" { struct a; typedef struct { Id id; int (*f)(Id); } b, *c;\n\
            enum e { X, Y }; API Status open(Display *, void (*)(int)) ATTRIBUTE(1, 2); extern Id count[2]; } END";
        assert_eq!(declared(plain).unwrap(), ["open", "count"]);
        assert_eq!(declared("! Fortran\n  external close").unwrap(), [""; 0]);
        for doubtful in [
            "int close(Id);",
            "int open(Id), close(Id);",
            "extern int other, count;",
            "struct a *close(void);",
            "extern struct a other;",
            "struct a { int close(Id); };",
            "typedef struct { int close(Id); } a;",
            "struct a { int b; } other;",
            "class a { int open(Id); };",
            "namespace a { int open(Id); }",
            "int a::open(Id);",
            "DECLARE(close) int open(Id);",
            "int open(Id); DECLARE(close)",
            "static int a(void) { return 0; } int close(Id);",
            "int open(Id",
        ] {
            assert_eq!(declared(doubtful), None, "{doubtful}");
        }
    }
}
