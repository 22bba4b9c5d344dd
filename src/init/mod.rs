//! What `init` learns of somebody else's source, and the first profiles that follow from it.
//! Nothing here touches the machine: `host::trial` runs the build system and hands over its answers.

pub mod about;
pub mod adopt;
pub mod cargo;
pub mod cmake;
pub mod diagnosis;
pub mod draft;
pub mod examples;
pub mod layout;
pub mod options;
pub mod recipes;
pub mod run;
pub mod sorting;
pub mod trace;
mod trial;

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::profile::schema::{BuildSystem, Library, Package, Program};

/// All that the first profiles say.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub about: about::About,
    pub build_system: BuildSystem,
    /// The folder of the top build file, if that is not the root.
    pub directory: Option<String>,
    pub rust_version: Option<String>,
    pub libraries: Vec<Library>,
    pub programs: Vec<Program>,
    pub settings: Settings,
    pub packages: IndexMap<String, Package>,
    pub not_installed: Vec<String>,
    /// Fields of an adopted source stanza.
    pub control: IndexMap<String, String>,
    pub hand_written: Vec<String>,
    /// Upstream's options that are left at their defaults.
    pub choices: Vec<cmake::CacheEntry>,
    /// Its Cargo features that are left off.
    pub features: Vec<String>,
    /// Every installed file, at its Debian path.
    pub installed: Vec<String>,
    /// What a person must still look at.
    pub review: Vec<String>,
}

/// How to build, with the reason for each value that needs one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub cmake: IndexMap<String, Reasoned>,
    pub cargo_features: Vec<String>,
    pub cflags: Vec<String>,
    pub cxxflags: Vec<String>,
    pub ldflags: Vec<String>,
    pub drop_flags: Vec<String>,
    pub leave_out: Vec<String>,
    pub rustflags: Vec<String>,
    /// Why upstream's tests are not run.
    pub unchecked: Option<String>,
    pub check_options: Vec<String>,
    pub check_args: Vec<String>,
    pub build_depends: BTreeSet<String>,
    pub check_depends: BTreeSet<String>,
    pub dev_depends: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reasoned {
    pub value: String,
    pub reason: String,
}

impl Settings {
    /// Sets a CMake option unless it is set already, and tells whether it did.
    pub fn propose(&mut self, name: &str, value: &str, reason: &str) -> bool {
        let is_new =
            !self.cmake.contains_key(name) && !self.check_options.iter().any(|it| it == name);
        if is_new {
            let (value, reason) = (value.to_owned(), reason.to_owned());
            self.cmake
                .insert(name.to_owned(), Reasoned { value, reason });
        }
        is_new
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
