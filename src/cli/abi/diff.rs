//! `abi diff`: compares any two releases.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::overrides;
use crate::abi::guard::diff::{self, Options};
use crate::abi::read::published;
use crate::abi::report::{self, Report};
use crate::debian::ARCHITECTURES;
use crate::sys::error::{Error, Result};
use crate::sys::ui;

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
    let words = args.cflags.iter().map(|flags| {
        let unbalanced = || Error::input(format!("--cflags has an unbalanced quote: {flags}"));
        shlex::split(flags).ok_or_else(unbalanced)
    });
    let suite = published::named(&args.old).map(|it| it.1);
    let no_suite = || {
        Error::input("--rdeps needs a value, since OLD is of no suite")
            .hint("name a suite, a .deb or a folder of them")
    };
    let rdeps = args.rdeps.iter().map(|it| match it == OLD_SUITE {
        true => suite.map(PathBuf::from).ok_or_else(no_suite),
        false => Ok(it.clone()),
    });
    let options = Options {
        overrides: args.overrides.read()?,
        cflags: words.collect::<Result<Vec<_>>>()?.concat(),
        rdeps: rdeps.collect::<Result<_>>()?,
        public_headers: args.public_header,
        private_headers: args.private_header,
        architecture: args.arch,
    };
    let output = Output {
        format: report::FORMAT,
        report: diff::compare(&args.old, &args.new, &options)?,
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
