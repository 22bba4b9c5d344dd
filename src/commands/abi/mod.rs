//! `abi`: compares releases, keeps the baseline and moves the soname.

mod diff;
mod importers;

use std::path::PathBuf;

use clap::Subcommand;

use crate::error::Result;
use crate::host::headers;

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
    #[command(name = headers::WORKER_COMMAND, hide = true)]
    ReadHeaders {
        request: PathBuf,
    },
}

pub fn run(args: Args) -> Result<()> {
    match args.command {
        Command::Diff(args) => diff::run(args),
        Command::ReadHeaders { request } => headers::serve(&request),
    }
}
