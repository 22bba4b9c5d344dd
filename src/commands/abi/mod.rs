//! `abi`: compares releases, keeps the baseline and moves the soname.

mod accept;
mod bump;
mod check;
mod diff;
mod earlier;
mod importers;
mod listed_symbols;
mod overrides;
mod package_files;
mod shipped;
mod transition;
mod upstream_soname;

use clap::Subcommand;

pub use self::check::guard;
use crate::abi::read::headers;
use crate::error::Result;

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
    #[command(name = headers::WORKER_COMMAND, hide = true)]
    ReadHeaders,
}

pub fn run(args: Args) -> Result<()> {
    match args.command {
        Command::Diff(args) => diff::run(args),
        Command::Check(args) => check::run(args),
        Command::Accept(args) => accept::run(args),
        Command::Bump(args) => bump::run(args),
        Command::ReadHeaders => headers::serve(),
    }
}
