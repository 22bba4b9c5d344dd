//! Debian's own things: names, control files, suites, packages, apt and roots.

pub mod apt;
pub mod archive;
pub mod build_options;
pub mod changelog;
pub mod contents;
pub mod control;
pub mod copyright;
pub mod cpu_baseline;
pub mod deb;
pub mod deb_fields;
pub mod elf;
pub mod installed;
pub mod linker;
pub mod relation;
pub mod roots;
pub mod solver;
pub mod stated_version;
pub mod static_library;
pub mod suite;
pub mod supply;
pub mod symbol;
pub mod target;

/// Stands for the multiarch triplet in paths and options.
pub const MULTIARCH: &str = "{multiarch}";

/// The Linux architectures of Debian and its ports.
pub const ARCHITECTURES: [&str; 19] = [
    "alpha", "amd64", "arm64", "armel", "armhf", "hppa", "i386", "loong64", "m68k", "mips64el",
    "mipsel", "powerpc", "ppc64", "ppc64el", "riscv64", "s390x", "sh4", "sparc64", "x32",
];

pub fn is_package_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "+-.".contains(c);
    name.len() >= 2
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(is_allowed)
}

/// An upstream's name as Debian spells it in package names.
pub fn package_spelling(name: &str) -> String {
    name.to_lowercase().replace(['_', ' '], "-")
}

/// Whether `version` stands to `bound` as the operator of a relation asks.
pub fn version_satisfies(version: &str, operator: &str, bound: &str) -> bool {
    let parse = str::parse::<debversion::Version>;
    let (Ok(version), Ok(bound)) = (parse(version), parse(bound)) else {
        return false;
    };
    match operator {
        "<<" => version < bound,
        "<=" | "<" => version <= bound,
        ">=" | ">" => version >= bound,
        ">>" => version > bound,
        _ => version == bound,
    }
}
