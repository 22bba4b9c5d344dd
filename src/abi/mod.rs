//! The ABI guard: what a release offers, how two differ, and what that demands. Only `read` and `guard` have effects.

pub mod api;
pub mod baseline;
pub mod diff;
pub mod guard;
pub mod names;
#[cfg(test)]
mod properties;
pub mod read;
pub mod release;
pub mod report;
pub mod rules;
pub mod shape;
pub mod symbols_file;
pub mod versions;

use crate::sys::text::is_word_char;

/// Keeps stored files short: what has its default value is left out.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The identifiers and numbers in C source.
pub fn words(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(|c| !is_word_char(c)).filter(|it| !it.is_empty())
}

/// A C++ name without its scopes and parameters.
pub fn unqualified(name: &str) -> &str {
    let name = name.split('(').next().unwrap_or(name);
    name.rsplit("::").next().unwrap_or(name)
}

/// Text cut to a length that a message can hold.
pub fn shorten(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
