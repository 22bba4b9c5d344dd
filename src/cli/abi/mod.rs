//! `abi`: compares releases, keeps the baseline and moves the soname.

mod accept;
mod bump;
mod check;
mod diff;
mod overrides;

use std::path::PathBuf;

use clap::Subcommand;

use crate::abi::guard::Built;
use crate::build::LastBuild;
use crate::sys::error::Result;
use crate::workspace::{Workspace, own_files};

/// Compare releases, keep the ABI baseline, move the soname
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  debflavor abi diff old-debs/ new-debs/")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Diff(diff::Args),
    Check(check::Args),
    Accept(accept::Args),
    Bump(bump::Args),
}

pub fn run(args: Args) -> Result<()> {
    match args.command {
        Command::Diff(args) => diff::run(args),
        Command::Check(args) => check::run(args),
        Command::Accept(args) => accept::run(args),
        Command::Bump(args) => bump::run(args),
    }
}

/// The arguments that `check` and `accept` share.
#[derive(Debug, clap::Args)]
struct Choice {
    /// Only these [default: all that were built]
    #[arg(value_name = "FLAVOR")]
    flavors: Vec<String>,
    /// The folder of .debs [default: those of the last build, if it is of the current source]
    #[arg(long, value_name = "DIR")]
    debs: Option<PathBuf>,
}

impl Choice {
    fn open(&self, workspace: &Workspace) -> Result<Built> {
        own_files::add(workspace, &[])?;
        let folder = match &self.debs {
            Some(folder) => folder.clone(),
            None => LastBuild::open(workspace)?.folder,
        };
        Built::open(workspace, &folder, &self.flavors)
    }
}
