//! A symbol that a library exports.

use std::fmt;

use cpp_demangle::DemangleOptions;
use serde::{Deserialize, Serialize};

/// What the linker defines in any library.
pub const LINKER_MARKERS: [&str; 5] = ["_init", "_fini", "_end", "_edata", "__bss_start"];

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SymbolKind {
    #[default]
    Function,
    Variable,
    ThreadLocal,
    /// Assembly code and linker markers often state no kind.
    Untyped,
}

impl Symbol {
    /// Whether their versions let a user of one be bound to the other.
    pub fn can_bind(&self, other: &Self) -> bool {
        self.version.is_none() || other.version.is_none() || self.version == other.version
    }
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
    demangled(name, &DemangleOptions::new()).unwrap_or_else(|| name.to_owned())
}

fn demangled(name: &str, options: &DemangleOptions) -> Option<String> {
    name.starts_with("_Z").then_some(())?;
    let parsed = cpp_demangle::Symbol::new(name).ok()?;
    parsed.demangle_with_options(options).ok()
}

/// The scopes and the name of what a symbol belongs to, without template arguments:
/// `ns`, `Box`, `get` for `ns::Box<int>::get()`, and `ns`, `Box` for that class's vtable.
pub fn qualified_name(symbol: &str) -> Vec<String> {
    let options = DemangleOptions::new().no_params().no_return_type();
    // A vtable, VTT, typeinfo or its name is the class's own mangling behind a prefix.
    let mangled = match is_class_data(symbol) {
        true => format!("_Z{}", &symbol[4..]),
        false => symbol.to_owned(),
    };
    let text = demangled(&mangled, &options);
    let text = text.as_deref().unwrap_or(symbol);
    let (text, operator) = match text.find("operator") {
        Some(at) if !text[at + 8..].starts_with(crate::sys::text::is_word_char) => {
            (&text[..at], "operator")
        }
        _ => (text, ""),
    };
    let plain = without_arguments(text) + operator;
    plain.split("::").map(str::to_owned).collect()
}

/// Whether it is a class's vtable or type information.
pub fn is_class_data(symbol: &str) -> bool {
    let prefixes = ["_ZTV", "_ZTT", "_ZTI", "_ZTS"];
    prefixes.iter().any(|prefix| symbol.starts_with(prefix))
}

/// A C++ name without its template arguments and ABI tags.
pub fn without_arguments(name: &str) -> String {
    let mut depth = 0usize;
    let outside = name.chars().filter(|c| {
        let before = depth;
        match c {
            '<' | '[' => depth += 1,
            '>' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        before == 0 && depth == 0
    });
    outside.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_lead_to_their_scopes() {
        let name = |symbol| qualified_name(symbol).join(" ");
        assert_eq!(name("plain"), "plain");
        assert_eq!(name("_ZN2ns3BoxIiE3getEv"), "ns Box get");
        assert_eq!(name("_ZN2ns4gemmIfEEiT_"), "ns gemm");
        assert_eq!(name("_ZTVN2ns3BoxIiEE"), "ns Box");
        assert_eq!(name("_ZTI1W"), "W");
        assert_eq!(name("_ZN1WltERKS_"), "W operator");
    }
}
