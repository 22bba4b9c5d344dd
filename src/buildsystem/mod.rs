//! Build systems: one trait, and a folder for each. Its `dh/` is its part of the debhelper add-on.

pub mod cargo;
pub mod cmake;
pub mod keys;
mod lacks;
pub mod probe;
mod request;

use std::collections::BTreeSet;
use std::path::Path;

use include_dir::Dir;

pub use self::lacks::{Lack, Lacks};
pub use self::request::*;
use crate::profile::schema::{self, Source};
use crate::sys::error::{Error, Result};

pub const ALL: [(schema::BuildSystem, &dyn BuildSystem); 2] = [
    (schema::BuildSystem::Cmake, &cmake::Cmake),
    (schema::BuildSystem::Cargo, &cargo::Cargo),
];

pub fn of(name: schema::BuildSystem) -> &'static dyn BuildSystem {
    let entry = ALL.into_iter().find(|it| it.0 == name);
    entry.expect("each build system has its line").1
}

pub struct Facts {
    pub title: &'static str,
    /// The keys that only it heeds: of settings, of a `[[library]]` and of a `[[program]]`.
    pub keys: [&'static [&'static str]; 3],
    /// Whether upstream's build links and installs. If not, the add-on does, and builds programs apart.
    pub installs: bool,
    /// Its files of the add-on, among them `NAME.mk`.
    pub add_on: Dir<'static>,
    /// The name in debian/ of a file of ours that its build reads, if `Files::hook` gives one.
    pub hook: Option<&'static str>,
    /// The file in a build folder that holds what each option came to be.
    pub configuration: Option<&'static str>,
    /// A regular expression for the files that a build may write into the source.
    pub written_to_source: Option<&'static str>,
}

/// How plain debhelper drives a build, where it has a class for the build system.
pub struct Plain {
    /// Lines of arguments of `dh_auto_configure`, before the build's own.
    pub options: Vec<String>,
    /// The command that runs upstream's tests in the build folder, before its arguments.
    pub test: &'static str,
}

/// Files for debian/, beside those that every build system gets.
#[derive(Default)]
pub struct Files {
    pub hook: Option<String>,
    /// The names of those of `Facts::add_on` that are in use.
    pub add_on: Vec<&'static str>,
}

pub trait BuildSystem: probe::Probe {
    fn facts(&self) -> &'static Facts;

    /// The build dependencies that any source has. `libraries` are all that it declares.
    fn toolchain(
        &self,
        source: &Source,
        libraries: &[&schema::Library],
        suite: &str,
    ) -> Vec<String>;

    /// Its arguments, as words of a make recipe in which `$(CHECK)` is `ON` or `OFF`.
    fn arguments(&self, options: &Options) -> Vec<String>;

    /// Assignments that its commands need, beside the build's own.
    fn environment(&self, _options: &Options) -> Vec<String> {
        Vec::new()
    }

    /// Lines of debian/rules that follow the inclusion of its `NAME.mk`.
    fn variables(&self, source: &Source) -> Vec<String>;

    /// `lacks` is given for plain debhelper. `add_on` is that folder, as seen from the source's.
    fn files(&self, builds: &[Request], lacks: Option<&Lacks>, add_on: &str) -> Files;

    /// Nothing if the build needs the add-on, whatever upstream installs.
    fn plain(&self, _build: &Request, _lacks: &Lacks) -> Option<Plain> {
        None
    }

    fn is_build_file(&self, _path: &Path) -> bool {
        false
    }

    /// What the text of its build files suggests. It stands until a build has shown better.
    fn seems_to_lack(&self, _build: &Request, _text: &str) -> Lacks {
        Lacks::default()
    }

    /// The options that a build ignored or overrode, by the log of that step and by `Facts::configuration`.
    fn check_options(&self, _build: &Request, _log: &str, _configuration: &str) -> Vec<Error> {
        Vec::new()
    }

    /// The options that upstream offers a build that was made in `folder`.
    fn offered_options(&self, build: &Request, folder: &Path) -> Result<BTreeSet<String>>;

    /// The compilers' command lines of that build, for the audit.
    fn command_lines(&self, build: &Request, folder: &Path) -> Option<String>;

    /// Whether it compiles with Rust, and so has crates, and takes its tools from the user's `PATH`.
    fn uses_rust(&self) -> bool {
        false
    }
}
