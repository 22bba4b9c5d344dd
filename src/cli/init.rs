//! `init`: writes the first profiles for an upstream tree.

use crate::init::recipes;
use crate::init::run::{self, Request};
use crate::profile::resolve::check_text;
use crate::sys::error::Result;
use crate::sys::ui;

/// Write the first profiles, and debian/, for the upstream source in this folder
///
/// It builds the source once in a scratch folder to learn what it makes and needs. Packages that
/// this host lacks are unpacked there, not installed. It never overwrites a file.
#[derive(Debug, clap::Args)]
#[command(after_help = format!("Example:\n  debflavor init && debflavor build --install-deps\n\nRecipes: {}", recipes::names().collect::<Vec<_>>().join(", ")))]
pub struct Args {
    /// Take ready-made profiles, and build nothing
    #[arg(long, value_name = "NAME")]
    recipe: Option<String>,
    /// Take over a hand-written debian/, keeping its history, patches, package names and relations
    #[arg(long)]
    adopt: bool,
    /// A CMake option that upstream needs
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = option, conflicts_with = "recipe")]
    define: Vec<(String, String)>,
}

fn option(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("it has no `=`")?;
    check_text("word", name)
        .and(check_text("line", value))
        .map_err(|demand| format!("it needs {demand}"))?;
    Ok((name.to_owned(), value.to_owned()))
}

pub fn run(args: Args) -> Result<()> {
    ui::report(&run::run(Request {
        recipe: args.recipe,
        adopt: args.adopt,
        define: args.define,
    })?)
}
