//! Signs that a header or a declaration is not meant for programs built here.

use crate::abi::api::Declaration;
use crate::abi::names::{has_any, is_in, parts};
use crate::debian::symbol::qualified_name;

const PLATFORMS: &str = "win w32 win32 win64 windows winrt wince msvc mingw cygwin dll dos os2 mac macos macosx osx darwin apple ios \
    android bsd freebsd netbsd openbsd aix solaris sunos hpux irix vms vxworks freertos zephyr optee esp32 qnx haiku beos amiga zos os390 wasm emscripten \
    d3d dx9 directx arm aarch64 neon sve altivec ppc powerpc mips riscv s390 sparc";
const INSIDE: &str =
    "internal internals private priv impl detail details test tests testing mock debug dbg";

/// What documentation says of functions that only some builds have.
const CONDITIONS: [&str; 18] = [
    "only available",
    "available only",
    "only present",
    "only exists",
    "only be available",
    "only provided",
    "only defined",
    "only implemented",
    "only supported",
    "only usable",
    "is compiled with",
    "was compiled with",
    "is built with",
    "was built with",
    "compile-time option",
    "windows only",
    "windows api",
    "only on ",
];
/// And of those that programs and plugins define.
const OF_PROGRAMS: [&str; 20] = [
    "by application",
    "by the application",
    "by the user",
    "by the program",
    "by the client",
    "by the plugin",
    "by a plugin",
    "by each plugin",
    "by the module",
    "user-supplied",
    "user-provided",
    "user-defined",
    "must define",
    "must implement",
    "must export",
    "must provide",
    "should define",
    "should implement",
    "entry point for",
    "plugin entry",
];
/// Ends the reason for a function of theirs.
pub const IS_THEIRS: &str = "so a program or a plugin is to define it";

/// `main` under another name, or what a plugin is entered by.
fn is_entry_point(name: &str) -> bool {
    let parts = parts(name);
    let is_of_plugin = has_any(&parts, "plugin module user app")
        && has_any(
            &parts[parts.len().saturating_sub(1)..],
            "init entry fini exit",
        );
    is_of_plugin || parts.last().is_some_and(|it| it == "main")
}

fn word_among(name: &str, list: &str) -> Option<String> {
    let parts = parts(name);
    // `parts` splits `win32` in two.
    let pairs = parts.windows(2).map(<[String]>::concat);
    let pairs = pairs.filter(|it| it.contains(|c: char| c.is_ascii_digit()));
    let mut words = pairs.chain(parts.iter().cloned());
    words.find(|word| is_in(word, list))
}

/// `name` is as programs include it.
pub fn of_header(name: &str) -> Option<String> {
    let words = name.replace(['/', '.', '-'], "_");
    let (word, what) = match word_among(&words, PLATFORMS) {
        Some(word) => (word, "for another platform"),
        None => (word_among(&words, INSIDE)?, "not public"),
    };
    Some(format!(
        "`{word}` in the header's name says that it is {what}"
    ))
}

fn types_of(declaration: &Declaration) -> impl Iterator<Item = &str> {
    crate::abi::words(&declaration.text).filter(|it| it.contains(char::is_uppercase))
}

/// Before `= delete`, copying and allocation were forbidden by declaring them and no more.
fn forbids(scopes: &[String], declaration: &Declaration) -> bool {
    let [.., class, name] = scopes else {
        return false;
    };
    let parameters = declaration.text.split_once('(').map_or("", |it| it.1);
    let copies = name == class && crate::abi::words(parameters).any(|it| it == class);
    let operators = ["operator=", "operator new", "operator delete"];
    copies || operators.iter().any(|it| declaration.text.contains(it))
}

/// `lines` are its header's. `has_exported_peers` is of its class or namespace.
/// `switch` is a macro that turns the declaration off.
pub fn of_declaration(
    symbol: &str,
    declaration: &Declaration,
    lines: &[&str],
    has_exported_peers: bool,
    switch: Option<&String>,
) -> Option<String> {
    let scopes = qualified_name(symbol);
    let (name, around) = scopes.split_last()?;
    let own_line = lines
        .get((declaration.origin.line as usize).saturating_sub(1))
        .unwrap_or(&"");
    let is_inside = |scope: &String| word_among(scope, INSIDE).is_some();
    let reason = if let Some(word) = word_among(&scopes.join("_"), PLATFORMS) {
        format!("`{word}` in its name says that it is for another platform")
    } else if let Some(word) =
        types_of(declaration).find_map(|it| word_among(it, "win32 hwnd hdc hinstance cocoa"))
    {
        format!("`{word}` in its types says that it is for another platform")
    } else if name.starts_with('_')
        || word_among(name, "testing internal private").is_some()
        || parts(name).concat().contains("testonly")
        || name.contains("__")
        || around.iter().any(is_inside)
    {
        "its name says that it is not public".to_owned()
    } else if !declaration.text.contains('(') || declaration.text.contains(&format!("(*{name})")) {
        "it is a variable, which programs may be meant to define".to_owned()
    } else if own_line.contains("friend ") && name != "operator" {
        "a class names it only as its friend".to_owned()
    } else if declaration.this.is_some()
        && name != "operator"
        && !lines
            .iter()
            .any(|it| it.contains(name.trim_start_matches('~')))
    {
        "a macro gives the class this member, which it may not need".to_owned()
    } else if is_entry_point(name) {
        format!("it is named as an entry point, {IS_THEIRS}")
    } else if forbids(&scopes, declaration) {
        "C++ declares such members only to forbid them".to_owned()
    } else if scopes.len() > 1 && !has_exported_peers {
        "nothing of its class or namespace is exported, so that is for the library's own use"
            .to_owned()
    } else if let Some(switch) = switch {
        format!("the library may have been built with {switch}")
    } else {
        let comment = comment_of(lines, declaration.origin.line as usize);
        let says =
            |phrases: &[&'static str]| phrases.iter().copied().find(|it| comment.contains(it));
        match says(&OF_PROGRAMS) {
            Some(phrase) => format!("its documentation says \"{phrase}\", {IS_THEIRS}"),
            None => format!("its documentation says \"{}\"", says(&CONDITIONS)?),
        }
    };
    Some(reason)
}

/// The comment above the group of declarations that a line is in, and the line, as lower-case words.
pub fn comment_of(lines: &[&str], line: usize) -> String {
    const MAX_GROUP_LINES: usize = 30;
    let above = &lines[..line.saturating_sub(1).min(lines.len())];
    let is_remark = |text: &str| text.trim_start().starts_with("//");
    let ends_comment = |text: &str| {
        text.trim_end().ends_with("*/") && !text.contains([';', ',']) || is_remark(text)
    };
    let near = &above[above.len().saturating_sub(MAX_GROUP_LINES)..];
    let group = trailing(near, |it| !ends_comment(it) && !it.trim().is_empty());
    let above = &above[..above.len() - group];
    let gap = trailing(above, |it| group == 0 && it.trim().is_empty());
    let above = &above[..above.len() - gap];
    let start = match above.last() {
        Some(last) if is_remark(last) => Some(above.len() - trailing(above, is_remark)),
        Some(last) if ends_comment(last) => above.iter().rposition(|it| it.contains("/*")),
        _ => None,
    };
    let comment = above[start.unwrap_or(above.len())..].iter();
    let text = comment.chain(lines.get(line.saturating_sub(1)));
    let words = text.flat_map(|it| it.split([' ', '\t', '*', '/']));
    let words = Vec::from_iter(words.filter(|it| !it.is_empty()));
    words.join(" ").to_lowercase()
}

/// How many lines at the end pass the test.
fn trailing(lines: &[&str], test: impl Fn(&str) -> bool) -> usize {
    lines.iter().rev().take_while(|it| test(it)).count()
}
