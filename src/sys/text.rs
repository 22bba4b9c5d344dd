//! Quoting and filling, so that users' text stays text in the languages that we write.

use sha2::{Digest, Sha256};

/// One word of a POSIX shell command.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=+./:,@%".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Words of a shell command in a make recipe.
pub fn recipe_words<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let quoted = words.into_iter().map(|word| shell_word(word.as_ref()));
    quoted.collect::<Vec<_>>().join(" ").replace('$', "$$")
}

/// Text of a control file, in which `${...}` would be substituted.
pub fn control_text(text: &str) -> String {
    text.replace("${", "${}{")
}

/// Whether a text fits a pattern in which only `*` is special.
pub fn fits(pattern: &str, text: &str) -> bool {
    let parts: Vec<String> = pattern.split('*').map(glob::Pattern::escape).collect();
    let mut pattern = parts.join("*");
    while pattern.contains("**") {
        pattern = pattern.replace("**", "*");
    }
    glob::Pattern::new(&pattern).is_ok_and(|it| it.matches(text))
}

/// Whether it may stand in a C identifier.
pub fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// Without a byte-order mark, and with LF line ends.
pub fn plain_text(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Fills a paragraph into lines of at most `width` characters, where its words allow.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => {
                *line += " ";
                *line += word;
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// Replaces a package's name or a soname wherever it is no part of a longer one.
pub fn rename_word(text: &str, old: &str, new: &str) -> String {
    let is_outside = |c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c);
    let words = text.split_inclusive(is_outside).map(|word| {
        let rest = word.trim_end_matches(is_outside).strip_prefix(old);
        match rest.is_some_and(|it| it.is_empty() || it == ".") {
            true => word.replacen(old, new, 1),
            false => word.to_owned(),
        }
    });
    words.collect()
}

/// The items in their first order, each once.
pub fn distinct<T: std::hash::Hash + Eq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    Vec::from_iter(indexmap::IndexSet::<T>::from_iter(items))
}

/// The first few of the names, and how many more there are.
pub fn some_of<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    const SHOWN: usize = 8;
    let names = Vec::from_iter(names.into_iter().map(|it| it.as_ref().to_owned()));
    match names.len().checked_sub(SHOWN) {
        Some(more @ 1..) => format!("{} and {more} more", names[..SHOWN].join(", ")),
        _ => names.join(", "),
    }
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    let digest = Sha256::digest(bytes);
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}
