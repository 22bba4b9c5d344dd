//! What `init` asks of a build system, and what all build systems share in answering.

pub mod about;
pub mod cpu_flags;
pub mod depends;
pub mod findings;
pub mod headers;
mod hidden;
pub mod incidental;
pub mod installed;
pub mod makefiles;
pub mod remedies;
pub mod sorting;
pub mod switches;
mod sysroot;
pub mod trial;
mod version;
pub mod watched;
mod witness;

use std::path::Path;

use regex_lite::Regex;

use self::about::Surroundings;
use self::trial::Trial;
use super::{ALL, Options};
use crate::sys::error::{Error, Result};
use crate::sys::files;

pub trait Probe {
    fn conventions(&self) -> &'static Conventions;

    /// How much a build file looks like the one that upstream means.
    fn standing(&self, build_file: &Path) -> Standing;

    /// Builds, installs and tests the trial's source, and completes `trial.found`.
    fn probe(&self, trial: &mut Trial, around: &Surroundings) -> Result<()>;

    /// Takes out of the trial's settings the options that upstream does not read, if a failure would not show them.
    fn drop_ignored_options(&self, _: &mut Trial) -> Result<()> {
        Ok(())
    }

    /// Patterns for its files, and for a setting in them that may stand in for git's answer.
    fn version_settings(&self) -> Option<[&'static str; 2]> {
        None
    }

    /// Gives the version by such a setting.
    fn propose_version(&self, settings: &mut findings::Settings, name: &str, reason: &str) {
        settings.propose(name, super::VERSION, reason);
    }

    /// The version in the build file, if it can be had without a build.
    fn declared_version(&self, _: &mut Trial) -> Result<Option<String>> {
        Ok(None)
    }

    /// The programs that upstream's tests run with these options, and these build dependencies at hand.
    fn tested_programs(
        &self,
        _: &mut Trial,
        _: &Options,
        _: &[String],
    ) -> Result<Vec<TestedProgram>> {
        Err(Error::input("Cargo's tests run no C or C++ program")
            .hint("name each C or C++ example in an [[example]]"))
    }
}

/// Of several build files in one folder, the first in this order is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// Upstream made the release with it, or has no other way to build this source.
    Certain,
    Usual,
    /// Upstream often keeps it for old users, or for bindings.
    Second,
    /// A Makefile can be anything.
    Last,
    /// It only calls another, is a fragment, or says that it is not official.
    Doubtful,
}

/// A build system's names for things.
pub struct Conventions {
    pub build_files: &'static [&'static str],
    /// A pattern for the command that a README gives for it.
    pub command: &'static str,
    /// A file that marks a folder as one that was built in.
    pub built_mark: &'static str,
    /// The profiles' key for upstream's options, or for its features.
    pub key: &'static str,
    /// The command that lists them.
    pub lister: &'static str,
    /// The build dependencies that the generated control sees to. `*` is a wildcard.
    pub packages: &'static [&'static str],
    /// The families in remedies.toml that apply.
    pub remedies: &'static [&'static str],
}

pub struct TestedProgram {
    pub test: String,
    /// Relative to the top build file.
    pub sources: Vec<String>,
    pub args: Vec<String>,
}

pub fn all_conventions() -> [&'static Conventions; ALL.len()] {
    ALL.map(|it| it.1.conventions())
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A file's text in any encoding. One that cannot be read tells nothing.
pub fn text_of(path: impl AsRef<Path>) -> String {
    files::read_lossy(path.as_ref(), u64::MAX).unwrap_or_default()
}

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// What the first group of a pattern holds, wherever that matches.
pub fn matches(text: &str, regex: &str) -> Vec<String> {
    Vec::from_iter(
        pattern(regex)
            .captures_iter(text)
            .map(|it| it[1].to_owned()),
    )
}

/// Whether a word is one of a list that spaces divide.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

pub fn starts_with_any(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|it| word.starts_with(it))
}

/// A pattern in one of the embedded tables.
fn read_pattern<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Regex>, D::Error> {
    let text: String = serde::Deserialize::deserialize(from)?;
    Ok(Some(pattern(&text)))
}
