//! Compares any two releases.

use std::panic::resume_unwind;
use std::path::{Path, PathBuf};

use super::importers::Importers;
use crate::abi::read::release::{self, Suite};
use crate::abi::read::{headers, published};
use crate::abi::release::{Release, stem};
use crate::abi::report::Report;
use crate::abi::rules::Override;
use crate::debian::archive::Archive;
use crate::debian::target::Target;
use crate::sys::children;
use crate::sys::error::{Error, Result};

/// What `abi diff` takes as flags. Start from `default()`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Globs. When there are any, only the headers that match are public.
    pub public_headers: Vec<String>,
    /// Globs of headers that are no part of the ABI.
    pub private_headers: Vec<String>,
    /// Compiler flags for the headers, one word each, after those of the .pc files.
    pub cflags: Vec<String>,
    /// Who may import what broke: each a .deb, a folder of them, `PACKAGE/SUITE` or a suite.
    pub rdeps: Vec<PathBuf>,
    /// That of `PACKAGE/SUITE`. With none, it is the other release's, or this machine's.
    pub architecture: Option<String>,
    pub(crate) overrides: Vec<Override>,
}

impl Options {
    /// As `--set-aside RULE:SUBJECT`, or else `--keep`. It fails for an unknown rule or an empty reason.
    pub fn add_override(
        &mut self,
        rule: &str,
        subject: &str,
        sets_aside: bool,
        reason: &str,
    ) -> Result<()> {
        self.overrides
            .push(Override::new(rule, subject, sets_aside, reason)?);
        Ok(())
    }
}

/// Each release is a folder of .debs, an installed tree, a baseline file, or `PACKAGE/SUITE`.
///
/// An error means that there is no verdict, as for input that is no release.
pub fn compare(old: &Path, new: &Path, given: &Options) -> Result<Report> {
    children::require_served()?;
    let architecture = given.architecture.as_ref();
    let mut options = headers::Options {
        public: given.public_headers.clone(),
        private: given.private_headers.clone(),
        flags: given.cflags.clone(),
        overrides: given.overrides.clone(),
        ..headers::Options::default()
    };
    let (before, mut after) = load_both(old, new, architecture, &mut options)?;
    let stems = Vec::from_iter(after.sonames().map(stem));
    let lost = Vec::from_iter(before.sonames().filter(|it| !stems.contains(&stem(it))));
    // A library may have moved to a package that this one depends on.
    if !lost.is_empty() && published::named(new).is_some() {
        after = load(new, &options, Some(&after.architecture), &lost)?;
    }
    if before.architecture != after.architecture {
        let [old, new] = [(old, &before), (new, &after)]
            .map(|(path, it)| format!("{} is for {}", path.display(), it.architecture));
        let message = format!("the architectures differ: {old}, and {new}");
        return Err(Error::input(message).hint("compare one architecture at a time"));
    }
    let libraries = Vec::from_iter(before.packages.keys().map(String::as_str));
    let importers = Importers::read(&given.rdeps, &libraries, &before.architecture)?;
    Ok(importers.compare(before, &after, &options.overrides))
}

fn load(
    path: &Path,
    options: &headers::Options,
    architecture: Option<&String>,
    lost: &[&str],
) -> Result<Release> {
    let Some((name, suite)) = published::named(path) else {
        return release::load(path, options);
    };
    let architecture = Target::for_host(architecture.map(String::as_str))?.host;
    let archive = Archive::open(suite, &architecture).map_err(|error| {
        let error = error.note(format!(
            "{} is no file or folder, so it was taken for PACKAGE/SUITE",
            path.display()
        ));
        // `out/old` is more likely a mistyped folder.
        if Path::new(name).is_dir() || error.message().contains("does not have a Release file") {
            error.blame_input()
        } else {
            error
        }
    })?;
    let libraries = published::with_heirs(&archive, published::package(&archive, name)?, lost)?;
    let debs = published::fetch(&archive, &libraries)?;
    let debs = Vec::from_iter(&debs);
    release::from_debs(path, &debs, Suite::Fetched(&archive), options)
}

/// Both at once, unless one must be known to read the other.
fn load_both(
    old: &Path,
    new: &Path,
    architecture: Option<&String>,
    options: &mut headers::Options,
) -> Result<(Release, Release)> {
    let load = |path: &Path, options: &headers::Options, other: Option<&Release>| {
        let architecture = architecture.or(other.map(|it| &it.architecture));
        load(path, options, architecture, &[])
    };
    let leads = |first: &Path, second: &Path| {
        release::is_baseline(first)
            || published::named(first).is_none() && published::named(second).is_some()
    };
    for (first, second, is_old) in [(old, new, true), (new, old, false)] {
        if leads(first, second) {
            let first = load(first, options, None)?;
            // It holds what the compiler's default widths gave.
            options.default_widths = first.is_format_1;
            let second = load(second, options, Some(&first))?;
            return Ok(match is_old {
                true => (first, second),
                false => (second, first),
            });
        }
    }
    std::thread::scope(|scope| {
        let old = scope.spawn(|| load(old, options, None));
        let new = load(new, options, None);
        let old = old.join().unwrap_or_else(|panic| resume_unwind(panic));
        Ok((old?, new?))
    })
}
