//! Everything that programs built against one release may rely on.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::api::Api;
use super::is_default;
use super::rules::Rule;
use crate::debian::symbol::SymbolKind;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Release {
    pub architecture: String,
    /// What dpkg says of that.
    #[serde(skip)]
    pub is_32_bit: bool,
    /// Of its packages, or else of its .pc file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: String,
    /// It was stored by a release of ours that recorded fewer facts. What it lacks is not compared.
    #[serde(skip)]
    pub is_format_1: bool,
    /// Those of `_TIME_BITS` and `_FILE_OFFSET_BITS` that were 64 in a 32-bit build.
    #[serde(default)]
    pub wide: BTreeSet<String>,
    /// Each package, with the names of the libraries and links that it ships.
    #[serde(default)]
    pub packages: BTreeMap<String, BTreeSet<String>>,
    /// The profile's experimental features that were on.
    #[serde(default)]
    pub experimental: Vec<String>,
    /// Breaks that were recorded under an unchanged soname, oldest first.
    #[serde(default)]
    pub accepted: Vec<Accepted>,
    /// By soname; a library in a folder of its own has that folder in front.
    pub libraries: BTreeMap<String, Library>,
    #[serde(default)]
    pub headers: BTreeMap<String, Coverage>,
    #[serde(default)]
    pub api: Api,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Accepted {
    /// The package version that brought the breaks.
    pub version: String,
    pub reason: String,
    pub breaks: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Library {
    /// Its version nodes, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub versions: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub needs: Vec<String>,
    /// Sorted by name, then by version.
    pub symbols: Vec<Export>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Export {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: Option<String>,
    /// It is kept for programs that were linked earlier.
    #[serde(default, skip_serializing_if = "is_default")]
    pub superseded: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: SymbolKind,
    #[serde(default, skip_serializing_if = "is_default")]
    pub size: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub standing: Standing,
    /// The feature, or else the macro, that turns it on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub feature: Option<String>,
}

/// What ties an export to the public headers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    #[default]
    Declared,
    /// It counts, but its type is unknown: no declaration of it could be read.
    Unread,
    /// No public header declares it, but a reverse dependency imports it.
    Imported,
    /// A private member that no inline code uses, or a constructor that takes a private type.
    Private,
    /// No public header declares it, so it is no part of the ABI.
    Leaked,
}

/// How far a header was read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Coverage {
    Parsed,
    Private,
    /// Its functions are those of a library that is not in the release.
    Unrelated,
    /// C++ over a C library, with a digest of its text.
    Wrapper(String),
    /// A rule has left it out, unread.
    Omitted(Rule),
    /// It does not compile, with this error, and a rule covers that.
    #[serde(rename = "excused")]
    SetAside(Rule, String),
    /// With the compiler's first error.
    Unparsed(String),
}

impl Coverage {
    /// Why it could not be read, where no rule covers that.
    pub fn error(&self) -> Option<&String> {
        let Self::Unparsed(why) = self else {
            return None;
        };
        Some(why)
    }
}

impl Export {
    /// As a symbols file spells it.
    pub fn with_version(&self) -> String {
        let version = self.version.as_deref().unwrap_or("Base");
        format!("{}@{version}", self.name)
    }

    pub fn counts(&self) -> bool {
        !matches!(self.standing, Standing::Leaked | Standing::Private)
    }
}

impl Library {
    /// Every version of a symbol.
    pub fn named(&self, name: &str) -> &[Export] {
        let start = self.symbols.partition_point(|it| it.name.as_str() < name);
        let length = self.symbols[start..].partition_point(|it| it.name == name);
        &self.symbols[start..start + length]
    }

    /// What the dynamic linker gives a program that was linked against `old`.
    pub fn resolve(&self, old: &Export) -> Option<&Export> {
        let candidates = self.named(&old.name);
        let with =
            |version: Option<&String>| candidates.iter().find(|it| it.version.as_ref() == version);
        match &old.version {
            // A symbol without a version serves any request whose node still exists.
            Some(version) => {
                with(Some(version)).or(with(None).filter(|_| self.versions.contains(version)))
            }
            None => with(None)
                .or(with(self.versions.first()))
                .or(candidates.iter().find(|it| !it.superseded)),
        }
    }
}

impl Release {
    pub fn exports(&self) -> impl Iterator<Item = &Export> {
        self.libraries.values().flat_map(|library| &library.symbols)
    }

    pub fn sonames(&self) -> impl Iterator<Item = &str> {
        self.libraries.keys().map(|key| soname(key))
    }

    /// Whether it exports a symbol that new programs are not meant to use.
    pub fn is_only_kept(&self, name: &str) -> bool {
        let mut exports = self.libraries.values().flat_map(|it| it.named(name));
        exports.all(|export| !export.counts() || export.superseded)
    }

    pub fn pointer_bits(&self) -> u32 {
        if self.is_32_bit { 32 } else { 64 }
    }

    /// The public headers that could not be read, each with the error.
    pub fn unread(&self) -> impl Iterator<Item = (&String, &String)> {
        let headers = self.headers.iter();
        headers.filter_map(|(name, it)| Some((name, it.error()?)))
    }
}

/// The soname in a key of `Release::libraries`.
pub fn soname(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key)
}

/// What stays of a soname when its version moves: `libfoo` for `libfoo.so.1` and `libfoo-1.2.so`.
pub fn stem(soname: &str) -> &str {
    let versioned = soname.split_once(".so.");
    let name = versioned.map_or(soname.trim_end_matches(".so"), |it| it.0);
    match name.rsplit_once('-') {
        Some((stem, version)) if version.chars().all(|c| c.is_ascii_digit() || c == '.') => stem,
        _ => name,
    }
}
