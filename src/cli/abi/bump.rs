//! `abi bump`: moves a soname, and all that is named after it.

use crate::abi::guard::bump::{self, Request};
use crate::sys::error::Result;
use crate::sys::ui;

const EXAMPLES: &str = "\
Examples:
  debflavor abi bump
  debflavor abi bump --library fftw --to 4
  debflavor abi bump sycl";

/// Move the soname, so that old and new libraries install together
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Move only these flavors' soname [default: all]
    #[arg(value_name = "FLAVOR", conflicts_with = "library")]
    flavors: Vec<String>,
    /// The [[library]] to move [default: those that the last build broke, or else the first]
    #[arg(long, value_name = "NAME")]
    library: Vec<String>,
    /// The new soversion [default: upstream's, if that has moved, or else the next]
    #[arg(long, value_name = "SOVERSION")]
    to: Option<String>,
    /// CMake: override a soversion that upstream's source fixes, instead of patching it
    #[arg(long)]
    force_soversion: bool,
}

pub fn run(args: Args) -> Result<()> {
    let Args {
        flavors,
        library,
        to,
        force_soversion,
    } = args;
    ui::report(&bump::run(Request {
        flavors,
        library,
        to,
        force_soversion,
    })?)
}
