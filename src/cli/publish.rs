//! `publish`: a signed apt repository in a folder.

use std::path::PathBuf;

use super::DebsArg;
use crate::publish::{self, Request};
use crate::sys::error::Result;
use crate::sys::ui;

const EXAMPLE: &str = "\
Example:
  debflavor publish --out /srv/www/apt --key you@example.org --url https://example.org/apt";

/// Add the built packages to a signed apt repository, and print its sources entry
///
/// The last build must be of the current source, pass the guard and the audit, and have no failed test.
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    #[command(flatten)]
    debs: DebsArg,
    /// The repository's folder, which is made if need be
    #[arg(
        long,
        value_name = "DIR",
        default_value = "target/debflavor/repository"
    )]
    out: PathBuf,
    /// The suite to add them to [default: the one that they were built for]
    #[arg(long)]
    suite: Option<String>,
    /// The GnuPG key to sign with [default: the repository's, or else your only one]
    #[arg(long)]
    key: Option<String>,
    /// Read the key's passphrase from this file
    #[arg(long, value_name = "FILE")]
    passphrase_file: Option<PathBuf>,
    /// Where users will find the folder [default: its file: URL]
    #[arg(long)]
    url: Option<String>,
    /// Install the tools that this command needs
    #[arg(long)]
    install_deps: bool,
}

pub fn run(args: Args) -> Result<()> {
    ui::report(&publish::run(Request {
        debs: args.debs.debs,
        out: args.out,
        suite: args.suite,
        key: args.key,
        passphrase_file: args.passphrase_file,
        url: args.url,
        install_deps: args.install_deps,
    })?)
}
