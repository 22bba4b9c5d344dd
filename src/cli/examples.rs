//! `examples`: the programs that upstream's tests run in a flavor.

use crate::init::examples;
use crate::sys::error::Result;
use crate::sys::ui;

/// List the programs that upstream's ctest runs in a flavor, with their arguments
///
/// It configures the flavor in a scratch folder, with upstream's tests and examples on, and compiles nothing.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  debflavor examples openmp")]
pub struct Args {
    /// The flavor [default: the main one]
    flavor: Option<String>,
}

pub fn run(args: Args) -> Result<()> {
    ui::report(&examples::list(args.flavor.as_ref())?)
}
