//! `abi check`: compares a build with its baselines.

use std::path::PathBuf;

use super::{Choice, overrides};
use crate::abi::guard::check;
use crate::sys::error::Result;
use crate::sys::ui;
use crate::workspace::Workspace;

const EXAMPLE: &str = "\
Example:
  debflavor abi check openmp --rdeps users/

It exits 1 for a break under an unchanged soname, or else 3 if a public header cannot be read.";

/// Compare the last build with the baselines in debian/abi
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    /// Say which of these import what broke: a .deb, a folder of them, PACKAGE/SUITE, or all in a suite
    #[arg(long, value_name = "PATH|SUITE")]
    rdeps: Vec<PathBuf>,
    #[command(flatten)]
    overrides: overrides::Flags,
}

pub fn run(args: Args) -> Result<()> {
    let (workspace, _lock) = Workspace::open_locked()?;
    let outcome = check::run(
        &args.choice.open(&workspace)?,
        &args.rdeps,
        args.overrides.read()?,
    )?;
    ui::report(&outcome)?;
    outcome.judge()
}
