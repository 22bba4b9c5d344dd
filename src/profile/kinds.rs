//! The kinds of text that profiles hold. Each admits only what stays text where it is written.

use crate::debian::{self, relation};

/// Checks a text against its kind, and says what the kind demands if it fails.
pub fn check(kind: &str, text: &str) -> Result<(), &'static str> {
    let made_of = |extra: &str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || extra.contains(c);
        !text.is_empty() && text.len() <= 200 && text.chars().all(is_allowed)
    };
    let starts_plainly = text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let starts_with_digit = text.starts_with(|c: char| c.is_ascii_digit());
    let (holds, demand) = match kind {
        "name" => (
            made_of("-") && starts_plainly && text == text.to_lowercase(),
            "lower-case letters, digits and `-`",
        ),
        "word" => (
            made_of("_.+-") && starts_plainly,
            "letters, digits and `_.+-`, beginning with a letter or digit",
        ),
        "option" => (
            made_of("_.+-:") && starts_plainly,
            "letters, digits and `_.+-:`, beginning with a letter or digit",
        ),
        "module" => (made_of("_.") && starts_plainly, "a Python module's name"),
        "words" => (
            text.is_empty() || made_of("_=+,- "),
            "words of letters, digits and `_=+,-`",
        ),
        "library" => (
            made_of("_.+-*") && starts_plainly,
            "letters, digits and `_.+-`, beginning with a letter or digit; a set of plugins has `*` too",
        ),
        "package" => (
            debian::is_package_name(text),
            "a Debian name: two or more lower-case letters, digits and `+-.`",
        ),
        "soversion" => (
            made_of(".") && starts_with_digit && text == text.to_lowercase(),
            "a number such as \"1\" or \"3.6\"",
        ),
        "version" => (
            made_of(".+~-") && starts_with_digit,
            "a version that begins with a digit, such as \"3.9\"",
        ),
        "bound" => (
            relation::bound(text).is_some(),
            "a comparison such as \">= 3.9\" or \"<< 4\"",
        ),
        "variable" => (
            made_of("_") && !starts_with_digit,
            "letters, digits and `_`",
        ),
        "field" => (
            made_of("-") && starts_plainly,
            "a field name such as `Vcs-Git`",
        ),
        "symbol" => (made_of("_*?"), "a symbol, in which `*` and `?` may stand"),
        "cargo-feature" => (made_of("_+-/.") && starts_plainly, "a Cargo feature"),
        "gpu-target" => (made_of("_+-:.") && starts_plainly, "a name such as `sm_90`"),
        "program" => (
            made_of("_.+-/") && !text.starts_with('-'),
            "a program's name or path, with no arguments",
        ),
        "flag" => (
            made_of("_=+,./:@%{}-"),
            "one flag of letters, digits and `_=+,./:@%-`, with no space or quote",
        ),
        "path" => (
            is_inside_tree(text, ""),
            "a relative path without `..`, of letters, digits and `_.+@-`",
        ),
        "pattern" => (
            text.splitn(2, ' ')
                .all(|part| is_inside_tree(part, "*?[]{},")),
            "a relative path without `..`, in which `*` and `?` may stand",
        ),
        "relation" => (
            relation::is_plain(text) && is_line(text),
            "one relation such as \"libfoo-dev (>= 1.2)\"; `arch.<name>` limits it to an architecture",
        ),
        "uri" => (
            is_uri(text),
            "an address such as \"https://example.org/apt\", with no password, or a path that begins with `/` or `.`. For a PPA, the address is on its page",
        ),
        "architecture" => (
            debian::ARCHITECTURES.contains(&text),
            "a Debian architecture such as `amd64` or `arm64`",
        ),
        "address" => (
            made_of("_.:%@-") && !text.starts_with('-'),
            "a host's name or address, as ssh takes it",
        ),
        "maintainer" => (is_mailbox(text), "the form \"Name <address>\""),
        "size" => (
            mebibytes(text).is_some(),
            "a size such as \"2GiB\" or \"700MiB\"",
        ),
        "prose" => (
            text.chars().all(|c| !c.is_control() || "\n\t".contains(c)),
            "text without control characters",
        ),
        _ => (is_line(text), "one line without control characters"),
    };
    if holds { Ok(()) } else { Err(demand) }
}

fn is_line(text: &str) -> bool {
    !text.chars().any(char::is_control)
}

/// A password would go into the source package.
fn is_uri(text: &str) -> bool {
    let rest = ["https://", "http://", "file:/"]
        .iter()
        .find_map(|it| text.strip_prefix(it));
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._~:/%+".contains(c);
    is_line(text) && text.starts_with(['/', '.'])
        || rest.is_some_and(|it| !it.is_empty() && it.chars().all(is_allowed))
}

fn is_mailbox(text: &str) -> bool {
    let parts = text.strip_suffix('>').and_then(|it| it.rsplit_once(" <"));
    is_line(text) && parts.is_some_and(|(name, to)| !name.trim().is_empty() && to.contains('@'))
}

fn is_inside_tree(path: &str, wildcards: &str) -> bool {
    let is_allowed = |c: char| c.is_alphanumeric() || "_.+@-/".contains(c) || wildcards.contains(c);
    // Braces could spell `..` or a leading `/` in pieces, and a wildcard after a dot matches `..`.
    let pieces = path.replace("{multiarch}", "m");
    let climbs =
        |part: &str| part == ".." || [".*", ".?", ".["].iter().any(|it| part.starts_with(it));
    !path.is_empty()
        && path.chars().all(is_allowed)
        && !pieces.contains(['{', '}'])
        && !path.starts_with(['/', '-'])
        && !path.split('/').any(climbs)
}

pub fn mebibytes(size: &str) -> Option<u32> {
    let size = size.to_lowercase();
    let size = size.trim_end_matches('b').trim_end_matches('i');
    let (number, scale) = match size.strip_suffix('g') {
        Some(number) => (number, 1024.0),
        None => (size.strip_suffix('m')?, 1.0),
    };
    let mebibytes = number.trim().parse::<f64>().ok()? * scale;
    (1.0..1e7).contains(&mebibytes).then_some(mebibytes as u32)
}
