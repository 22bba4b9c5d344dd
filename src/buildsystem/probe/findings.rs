//! What a probe finds out: all that the first profiles say.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::about::About;
use super::sorting::Files;
use super::switches::Choice;
use crate::buildsystem::Options;
use crate::profile::schema::{BuildSystem, Library, Package, Program};

#[derive(Debug, Default)]
pub struct Findings {
    pub about: About,
    pub build_system: BuildSystem,
    /// The folder of the top build file, if that is not the root.
    pub directory: Option<String>,
    pub autoreconf: Option<Vec<String>>,
    pub configure_script: Option<String>,
    /// Upstream's build works only as the add-on runs it.
    pub needs_add_on: bool,
    pub rust_version: Option<String>,
    pub libraries: Vec<Library>,
    /// The features of each library that is built on its own.
    pub standalone: BTreeMap<String, Vec<String>>,
    pub programs: Vec<Program>,
    pub settings: Settings,
    pub packages: IndexMap<String, Package>,
    pub not_installed: Vec<String>,
    /// Fields of an adopted source stanza.
    pub control: IndexMap<String, String>,
    pub hand_written: Vec<String>,
    /// What else an adopted debian/rules had.
    pub by_architecture: BTreeMap<&'static str, Settings>,
    pub compat: Option<u32>,
    pub maint_options: Option<String>,
    pub dh_args: Option<Vec<String>>,
    pub rules: Option<String>,
    /// Upstream's options.
    pub choices: Vec<Choice>,
    /// Its features that are left off.
    pub features: Vec<String>,
    /// What upstream installed into, untouched. It lasts as long as the trial.
    pub destdir: Option<PathBuf>,
    pub installed: Files,
    /// What a person must still look at.
    pub review: Vec<String>,
}

/// How to build, with the reason for each value that needs one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    pub options: IndexMap<String, Reasoned>,
    /// Those of make.
    pub variables: IndexMap<String, Reasoned>,
    pub force_flags: bool,
    pub check_target: Option<String>,
    pub features: Vec<String>,
    pub lists: BTreeMap<List, Vec<String>>,
    /// Why upstream's tests are not run.
    pub unchecked: Option<String>,
    pub check_options: Vec<String>,
    pub check_args: Vec<String>,
    pub build_depends: BTreeSet<String>,
    pub check_depends: BTreeSet<String>,
    pub dev_depends: BTreeSet<String>,
}

/// The profiles' lists that a remedy may add to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum List {
    Cflags,
    Cxxflags,
    Ldflags,
    DropFlags,
    LeaveOut,
    Rustflags,
    ConfigureArgs,
    BuildArgs,
    InstallArgs,
}

/// Those that add to a variable of dpkg-buildflags.
pub const BUILD_FLAGS: [(List, &str); 3] = [
    (List::Cflags, "CFLAGS"),
    (List::Cxxflags, "CXXFLAGS"),
    (List::Ldflags, "LDFLAGS"),
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reasoned {
    pub value: String,
    pub reason: String,
}

impl Findings {
    pub fn note(&mut self, for_review: impl Into<String>) {
        self.review.push(for_review.into());
    }

    /// Keeps the options that hold with their values, and notes those of a person's that do not.
    pub fn keep_options(&mut self, holds: impl Fn(&str, &str) -> bool) {
        let (settings, review) = (&mut self.settings, &mut self.review);
        let check = settings.check_value();
        settings.check_options.retain(|name| holds(name, check));
        settings.options.retain(|name, option| {
            let is_kept = holds(name, &option.value);
            let note = format!("upstream's build ignores the option {name}, so it is dropped");
            review.extend((!is_kept && option.reason.is_empty()).then_some(note));
            is_kept
        });
    }
}

impl Settings {
    pub fn has(&self, option: &str) -> bool {
        self.options.contains_key(option) || self.check_options.iter().any(|it| it == option)
    }

    /// Sets an option unless it is set already, and tells whether it did.
    pub fn propose(&mut self, name: &str, value: &str, reason: &str) -> bool {
        let is_new = !self.has(name);
        if is_new {
            let [name, value, reason] = [name, value, reason].map(str::to_owned);
            self.options.insert(name, Reasoned { value, reason });
        }
        is_new
    }

    pub fn propose_variable(&mut self, name: &str, value: &str, reason: &str) -> bool {
        let is_new = !self.variables.contains_key(name);
        let [name, value, reason] = [name, value, reason].map(str::to_owned);
        self.variables
            .entry(name)
            .or_insert(Reasoned { value, reason });
        is_new
    }

    /// Takes on those of a flavor.
    pub fn take_options(&mut self, options: &Options) {
        for (name, value) in options
            .cmake
            .iter()
            .chain(&options.meson)
            .chain(&options.configure)
        {
            self.define(name, value);
        }
        for (name, value) in &options.make {
            self.propose_variable(name, value, "");
        }
        self.check_options.clone_from(&options.check_options);
        self.check_target.clone_from(&options.check_target);
        self.lists.extend([
            (List::LeaveOut, options.leave_out.clone()),
            (List::ConfigureArgs, options.configure_args.clone()),
            (List::BuildArgs, options.build_args.clone()),
            (List::InstallArgs, options.install_args.clone()),
        ]);
    }

    /// Each option with its value, and each switch as true or false.
    pub fn lower_case_options(&self) -> impl Iterator<Item = (&str, &str)> {
        let checks = self.check_options.iter().map(|it| (it, self.check_value()));
        let all = checks.chain(self.options.iter().map(|it| (it.0, it.1.value.as_str())));
        all.map(|(name, value)| match value {
            "ON" => (name.as_str(), "true"),
            "OFF" => (name.as_str(), "false"),
            other => (name.as_str(), other),
        })
    }

    /// Sets an option that a person chose, and that therefore needs no reason.
    pub fn define(&mut self, name: &str, value: &str) {
        self.options.shift_remove(name);
        self.propose(name, value, "");
    }

    pub fn list(&self, list: List) -> &[String] {
        self.lists.get(&list).map_or(&[], Vec::as_slice)
    }

    /// Adds the items that the list lacks, and returns those.
    pub fn add(&mut self, list: List, items: impl IntoIterator<Item = String>) -> Vec<String> {
        let mut new = crate::sys::text::distinct(items);
        new.retain(|it| !self.list(list).contains(it));
        for item in &new {
            self.lists.entry(list).or_default().push(item.clone());
        }
        new
    }

    /// The value of the `check_options`.
    pub fn check_value(&self) -> &'static str {
        super::switches::spelled(
            self.unchecked.is_none() && !crate::debian::build_options::is_nocheck(),
        )
    }
}
