//! A symbol that a library exports.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol {
    pub name: String,
    pub version: Option<String>,
    /// New programs link to it. The others are kept for programs that were linked earlier.
    pub is_default: bool,
    pub kind: SymbolKind,
    /// In bytes. Zero for code, whose size no caller depends on.
    pub size: u64,
    pub weak: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SymbolKind {
    Function,
    Variable,
    ThreadLocal,
    /// Assembly code and linker markers often state no kind.
    Untyped,
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Some(version) => write!(f, "{}@{version}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// A C++ symbol as its source spells it; any other name as it is.
pub fn demangle(name: &str) -> String {
    let parsed = name
        .starts_with("_Z")
        .then(|| cpp_demangle::Symbol::new(name));
    let readable = parsed.and_then(|parsed| parsed.ok()?.demangle().ok());
    readable.unwrap_or_else(|| name.to_owned())
}
