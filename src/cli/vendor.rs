//! `vendor`: prepares the checkout of a Cargo source for dpkg-buildpackage.

use crate::sys::error::Result;
use crate::sys::ui;

/// Fetch a Cargo source's crates into this folder, so that dpkg-buildpackage or gbp alone builds it
///
/// It also writes their orig tarball beside the folder, and their paragraphs in debian/copyright.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  debflavor vendor && dpkg-buildpackage")]
pub struct Args {}

pub fn run(_: Args) -> Result<()> {
    ui::report(&crate::build::vendor::prepare_checkout()?)
}
