//! `build`: from profiles to packages that have passed the guard and the audit.

use std::path::PathBuf;

use crate::build::{self, Request};
use crate::sys::error::Result;
use crate::sys::ui;

const EXAMPLES: &str = "\
Examples:
  debflavor build --install-deps --test
  debflavor build openmp --out ../debs
  debflavor build --suite trixie --out ../upload
  debflavor build --arch arm64 --install-deps --test";

/// Build the packages, then run the ABI guard and the audit on them
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Build only these [default: all that are not opt-in]
    #[arg(value_name = "FLAVOR")]
    flavors: Vec<String>,
    /// Also copy the packages to this folder, once they have passed the guard, the audit and any tests
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Install the build dependencies, and the tools that this command needs
    #[arg(long)]
    install_deps: bool,
    /// Then run the autopkgtests
    #[arg(long)]
    test: bool,
    /// Make a source package, and build it with sbuild in a clean chroot of this suite of Debian's or Ubuntu's
    #[arg(long)]
    suite: Option<String>,
    /// Cross-build for this architecture, such as arm64
    #[arg(long)]
    arch: Option<String>,
    /// Leave lintian out of the audit
    #[arg(long)]
    no_lintian: bool,
}

pub fn run(args: Args) -> Result<()> {
    let (report, verdict) = build::run(&Request {
        flavors: args.flavors,
        out: args.out,
        install_deps: args.install_deps,
        test: args.test,
        suite: args.suite,
        architecture: args.arch,
        lintian: !args.no_lintian,
    })?;
    ui::report(&report)?;
    verdict
}
