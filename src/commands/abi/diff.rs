//! `abi diff`: compares any two releases.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::importers::Importers;
use crate::abi::report::{self, Report};
use crate::error::{Error, Result};
use crate::host::{headers, release};
use crate::ui;

const EXAMPLE: &str = "\
Example:
  debflavor abi diff old-debs/ new-debs/ --private-header 'detail/*' --rdeps users/

It exits 1 for a break under an unchanged soname.";

/// Compare two releases; needs no profiles
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    /// A folder of .debs, an installed tree or a baseline file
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
    /// A reverse dependency's .deb, or a folder of them: say which import what broke
    #[arg(long, value_name = "PATH")]
    rdeps: Vec<PathBuf>,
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
        public: args.public_header,
        private: args.private_header,
        ..headers::Options::default()
    };
    for flags in &args.cflags {
        let unbalanced = || Error::input(format!("--cflags has an unbalanced quote: {flags}"));
        options
            .flags
            .extend(shlex::split(flags).ok_or_else(unbalanced)?);
    }
    let importers = Importers::read(&args.rdeps)?;
    let (old, new) = std::thread::scope(|scope| {
        let old = scope.spawn(|| release::load(&args.old, &options));
        let new = release::load(&args.new, &options);
        (
            old.join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            new,
        )
    });
    let (old, new) = (old?, new?);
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
    let output = Output {
        format: report::FORMAT,
        report: importers.compare(old, &new),
    };
    ui::report(&output)?;
    output.report.judge()
}
