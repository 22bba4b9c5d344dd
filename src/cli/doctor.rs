//! `doctor`: what this host has and lacks.

use crate::sys::error::Result;
use crate::sys::ui;

/// Say what this host has and lacks, with the command that fixes each lack
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  debflavor doctor --json")]
pub struct Args {}

pub fn run(_: Args) -> Result<()> {
    ui::report(&crate::doctor::examine()?)
}
