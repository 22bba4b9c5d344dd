//! Compares any two releases.

use std::path::{Path, PathBuf};

use super::importers::Importers;
use crate::abi::read::release::{self, Suite};
use crate::abi::read::{headers, published};
use crate::abi::release::{Release, soname, stem};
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

struct Pair<'a> {
    old: &'a Path,
    new: &'a Path,
    architecture: Option<&'a String>,
}

/// Each release is a folder of .debs, an installed tree, a baseline file, or `PACKAGE/SUITE`.
///
/// An error means that there is no verdict, as for input that is no release.
pub fn compare(old: &Path, new: &Path, given: &Options) -> Result<Report> {
    children::require_served()?;
    let architecture = given.architecture.as_ref();
    let pair = Pair {
        old,
        new,
        architecture,
    };
    let mut options = headers::Options {
        public: given.public_headers.clone(),
        private: given.private_headers.clone(),
        flags: given.cflags.clone(),
        overrides: given.overrides.clone(),
        ..headers::Options::default()
    };
    let (old, mut new) = load_both(&pair, &mut options)?;
    let stems = Vec::from_iter(new.libraries.keys().map(|it| stem(soname(it))));
    let lost = Vec::from_iter(
        old.libraries
            .keys()
            .map(|it| soname(it))
            .filter(|it| !stems.contains(&stem(it))),
    );
    // A library may have moved to a package that this one depends on.
    if !lost.is_empty() && published::named(pair.new).is_some() {
        new = load(pair.new, &options, Some(&new.architecture), &lost)?;
    }
    if old.architecture != new.architecture {
        return Err(Error::input(format!(
            "the architectures differ: {} is for {}, and {} is for {}",
            pair.old.display(),
            old.architecture,
            pair.new.display(),
            new.architecture
        ))
        .hint("compare one architecture at a time"));
    }
    let libraries = Vec::from_iter(old.packages.keys().map(String::as_str));
    let importers = Importers::read(&given.rdeps, &libraries, &old.architecture)?;
    Ok(importers.compare(old, &new, &options.overrides))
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
    release::from_debs(
        path,
        &Vec::from_iter(&debs),
        Suite::Fetched(&archive),
        options,
    )
}

/// Both at once, unless one must be known to read the other.
fn load_both(pair: &Pair, options: &mut headers::Options) -> Result<(Release, Release)> {
    let load = |path: &Path, options: &headers::Options, other: Option<&Release>| {
        let architecture = pair.architecture.or(other.map(|it| &it.architecture));
        load(path, options, architecture, &[])
    };
    let leads = |first: &Path, second: &Path| {
        release::is_baseline(first)
            || published::named(first).is_none() && published::named(second).is_some()
    };
    for (first, second, is_old) in [(pair.old, pair.new, true), (pair.new, pair.old, false)] {
        if leads(first, second) {
            let first = load(first, options, None)?;
            // It holds what the compiler's default widths gave.
            options.default_widths = first.is_format_1;
            let second = load(second, options, Some(&first))?;
            return Ok(if is_old {
                (first, second)
            } else {
                (second, first)
            });
        }
    }
    std::thread::scope(|scope| {
        let old = scope.spawn(|| load(pair.old, options, None));
        let new = load(pair.new, options, None);
        Ok((
            old.join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
            new?,
        ))
    })
}
