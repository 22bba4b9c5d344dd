//! Build systems: one trait, and a folder for each. Its `dh/` is its part of the debhelper add-on.

mod autotools;
pub mod cargo;
pub mod cmake;
pub mod keys;
mod lacks;
mod make;
pub mod makefiles;
mod meson;
pub mod probe;
mod request;
mod stand_ins;

use std::collections::BTreeSet;
use std::path::Path;

use include_dir::Dir;

pub use self::lacks::{Lack, Lacks};
pub use self::request::*;
use crate::profile::schema::{self, Source};
use crate::sys::error::{Error, Result};

pub const ALL: [(schema::BuildSystem, &dyn BuildSystem); 5] = [
    (schema::BuildSystem::Cmake, &cmake::Cmake),
    (schema::BuildSystem::Meson, &meson::Meson),
    (schema::BuildSystem::Autotools, &autotools::Autotools),
    (schema::BuildSystem::Make, &make::Make),
    (schema::BuildSystem::Cargo, &cargo::Cargo),
];

pub fn of(name: schema::BuildSystem) -> &'static dyn BuildSystem {
    let entry = ALL.into_iter().find(|it| it.0 == name);
    entry.expect("each build system has its line").1
}

pub struct Facts {
    pub title: &'static str,
    /// The name of debhelper's class for it.
    pub debhelper: &'static str,
    /// The keys that not all build systems heed, and it does: of settings, a `[[library]]`, a `[[program]]` and `[source]`.
    pub keys: [&'static [&'static str]; 4],
    /// It builds among the sources, and so each flavor in a copy of them.
    pub builds_in_source: bool,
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

impl Facts {
    /// Whether the add-on does its work from outside upstream's build: it has no hook there, and links nothing itself.
    pub fn is_watched(&self) -> bool {
        self.installs && self.hook.is_none()
    }
}

/// Stands for `DEB_HOST_GNU_TYPE` in the name of a build folder.
pub const GNU_TYPE: &str = "{gnu-type}";
/// Each flavor has its build folder in here.
pub const BUILD_FOLDER: &str = "debian/build";

/// Where plain debhelper builds a source's one flavor.
pub fn plain_folder(source: &Source, flavor: &str) -> String {
    let given = source
        .dh_args
        .iter()
        .flatten()
        .find_map(|it| it.strip_prefix("--builddirectory="));
    match (given, of(source.build_system).facts().builds_in_source) {
        (Some(folder), _) => folder.to_owned(),
        (None, true) => source.directory.clone().unwrap_or(".".to_owned()),
        (None, false) if source.dh_args.is_some() => format!("obj-{GNU_TYPE}"),
        (None, false) => format!("{BUILD_FOLDER}/{flavor}"),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    Configure,
    Build,
    Test,
    Install,
}

impl Step {
    pub const ALL: [Self; 4] = [Self::Configure, Self::Build, Self::Test, Self::Install];

    pub fn verb(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// How plain debhelper drives a build, where that is more than `dh_auto_STEP` with the step's arguments.
#[derive(Default)]
pub struct Plain {
    /// Lines of arguments of the configure step, before the build's own.
    pub options: Vec<String>,
    /// A step's own command, before its arguments, and the folder to run it in.
    pub commands: Vec<(Step, String, Option<String>)>,
    /// A command that follows the installation.
    pub after_install: Option<&'static str>,
    /// What debian/rules holds beside the four steps.
    pub rules: String,
    pub uses_autoreconf: bool,
}

/// Files for debian/, beside those that every build system gets.
#[derive(Default)]
pub struct Files {
    pub hook: Option<String>,
    /// The names of those of `Facts::add_on` that are in use.
    pub add_on: Vec<&'static str>,
}

impl Files {
    /// Just this part, unless the build is plain.
    fn of_add_on(part: &'static str, lacks: Option<&Lacks>) -> Self {
        let add_on = Vec::from_iter(lacks.is_none().then_some(part));
        Self { add_on, hook: None }
    }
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

    /// A step's arguments, as words of a make recipe in which `$(CHECK)` is `ON` or `OFF`.
    fn arguments(&self, step: Step, options: &Options) -> Vec<String>;

    /// What goes before its commands in the add-on, after the build's own assignments.
    fn environment(&self, _options: &Options) -> Vec<String> {
        Vec::new()
    }

    /// Lines of debian/rules that follow the inclusion of its `NAME.mk`.
    fn variables(&self, source: &Source) -> Vec<String> {
        source_directory(source)
    }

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

    /// The same, of a line in which the build system itself refuses an option.
    fn refused_option(&self, _flavor: &str, _line: &str) -> Option<Error> {
        None
    }

    /// The options that only upstream's own files could read, each with the word that one of those must then hold.
    fn words_to_find<'a>(&self, _options: &'a Options) -> Vec<(&'a str, &'a str)> {
        Vec::new()
    }

    /// The options that upstream offers a build that was made in `folder`.
    fn offered_options(&self, build: &Request, folder: &Path) -> Result<BTreeSet<String>>;

    /// The compilers' command lines of that build, for the audit. Without them it reads the log.
    fn command_lines(&self, _build: &Request, folder: &Path) -> Option<String> {
        crate::sys::files::read_lossy(&folder.join("compile_commands.json"), u64::MAX).ok()
    }

    /// Whether it compiles with Rust, and so has crates, and takes its tools from the user's `PATH`.
    fn uses_rust(&self) -> bool {
        false
    }
}

/// The error for an option that has no effect. `relative` is one of upstream's that may be meant.
pub fn ignored_option(flavor: &str, name: &str, relative: Option<&str>) -> Error {
    let hint = match relative {
        Some(relative) => format!("did you mean `{relative}`?"),
        None => "remove it, or bind it to the versions that have it, as under `upstream.\"<< 2\"`"
            .to_owned(),
    };
    Error::input(format!(
        "flavor `{flavor}`: the build ignored the option `{name}`"
    ))
    .hint(hint)
}

/// The line of debian/rules that names the folder of the top build file to the add-on.
fn source_directory(source: &Source) -> Vec<String> {
    Vec::from_iter(
        source
            .directory
            .iter()
            .map(|it| format!("SOURCE_DIRECTORY = {it}")),
    )
}
