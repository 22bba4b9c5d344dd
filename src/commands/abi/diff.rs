//! `abi diff`: compares any two releases.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::importers::Importers;
use super::overrides;
use crate::abi::read::release::{self, Suite};
use crate::abi::read::{headers, published};
use crate::abi::release::{Release, soname, stem};
use crate::abi::report::{self, Report};
use crate::debian::ARCHITECTURES;
use crate::debian::archive::Archive;
use crate::error::{Error, Result};
use crate::host::system;
use crate::ui;

/// What `--rdeps` holds when it is given no value.
const OLD_SUITE: &str = "-";

const EXAMPLE: &str = "\
Examples:
  debflavor abi diff old-debs/ new-debs/ --private-header 'detail/*' --rdeps users/
  debflavor abi diff libfoo1/bookworm libfoo1/trixie --rdeps bookworm

It exits 1 for a break under an unchanged soname, or else 3 if a public header cannot be read.";

/// Compare two releases; needs no profiles
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// A folder of .debs, an installed tree, a baseline file, or PACKAGE/SUITE for a library in the archive
    old: PathBuf,
    /// The same for the new release
    new: PathBuf,
    /// Take only the headers that match as public
    #[arg(long, value_name = "GLOB")]
    public_header: Vec<String>,
    /// Leave the headers that match out of the ABI
    #[arg(long, value_name = "GLOB")]
    private_header: Vec<String>,
    /// Compiler flags for the headers, after those of the .pc files
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    cflags: Vec<String>,
    /// Say which of these import what broke: a .deb, a folder of them, PACKAGE/SUITE, or all in a suite [default: OLD's]
    #[arg(long, value_name = "PATH|SUITE", num_args = 0..=1, default_missing_value = OLD_SUITE)]
    rdeps: Vec<PathBuf>,
    /// The architecture of PACKAGE/SUITE [default: that of the other release, or the host's]
    #[arg(long, value_name = "ARCH", value_parser = ARCHITECTURES, hide_possible_values = true)]
    arch: Option<String>,
    #[command(flatten)]
    overrides: overrides::Flags,
}

#[derive(Serialize)]
struct Output {
    format: u32,
    #[serde(flatten)]
    report: Report,
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.fmt(f)
    }
}

pub fn run(args: Args) -> Result<()> {
    let mut options = headers::Options {
        public: args.public_header.clone(),
        private: args.private_header.clone(),
        overrides: args.overrides.read()?,
        ..headers::Options::default()
    };
    for flags in &args.cflags {
        let unbalanced = || Error::input(format!("--cflags has an unbalanced quote: {flags}"));
        options
            .flags
            .extend(shlex::split(flags).ok_or_else(unbalanced)?);
    }
    let (old, mut new) = load_both(&args, &mut options)?;
    let stems = Vec::from_iter(new.libraries.keys().map(|it| stem(soname(it))));
    let lost = Vec::from_iter(
        old.libraries
            .keys()
            .map(|it| soname(it))
            .filter(|it| !stems.contains(&stem(it))),
    );
    // A library may have moved to a package that this one depends on.
    if !lost.is_empty() && published::named(&args.new).is_some() {
        new = load(&args.new, &options, Some(&new.architecture), &lost)?;
    }
    if old.architecture != new.architecture {
        return Err(Error::input(format!(
            "the architectures differ: {} is for {}, and {} is for {}",
            args.old.display(),
            old.architecture,
            args.new.display(),
            new.architecture
        ))
        .hint("compare one architecture at a time"));
    }
    let suite = published::named(&args.old).map(|it| it.1);
    let no_suite = || {
        Error::input("--rdeps needs a value, since OLD is of no suite")
            .hint("name a suite, a .deb or a folder of them")
    };
    let rdeps = args.rdeps.iter().map(|it| match it == OLD_SUITE {
        true => suite.map(PathBuf::from).ok_or_else(no_suite),
        false => Ok(it.clone()),
    });
    let libraries = Vec::from_iter(old.packages.keys().map(String::as_str));
    let importers = Importers::read(
        &rdeps.collect::<Result<Vec<_>>>()?,
        &libraries,
        &old.architecture,
    )?;
    let output = Output {
        format: report::FORMAT,
        report: importers.compare(old, &new, &options.overrides),
    };
    ui::report(&output)?;
    let report = output.report;
    report
        .require_no_break()
        .map_err(|it| it.hint("undo the change, or give the library a new soname"))?;
    report.require_all_read().map_err(|it| {
        it.hint("give what the headers need with --cflags; name those that programs are not meant to include with --private-header")
    })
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
    let architecture = architecture
        .cloned()
        .map_or_else(system::architecture, Ok)?;
    let archive = Archive::open(suite, &architecture).map_err(|error| {
        let error = error.note(format!(
            "{} is no file or folder, so it was taken for PACKAGE/SUITE",
            path.display()
        ));
        // `out/old` is more likely a mistyped folder.
        if Path::new(name).is_dir()
            || error.faults[0]
                .message
                .contains("does not have a Release file")
        {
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
fn load_both(args: &Args, options: &mut headers::Options) -> Result<(Release, Release)> {
    let load = |path: &Path, options: &headers::Options, other: Option<&Release>| {
        let architecture = args.arch.as_ref().or(other.map(|it| &it.architecture));
        load(path, options, architecture, &[])
    };
    let leads = |first: &Path, second: &Path| {
        release::is_baseline(first)
            || published::named(first).is_none() && published::named(second).is_some()
    };
    for (first, second, is_old) in [(&args.old, &args.new, true), (&args.new, &args.old, false)] {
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
        let old = scope.spawn(|| load(&args.old, options, None));
        let new = load(&args.new, options, None);
        Ok((
            old.join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
            new?,
        ))
    })
}
