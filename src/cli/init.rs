//! `init`: writes the first profiles for an upstream tree.

use crate::buildsystem;
use crate::init::recipes;
use crate::init::run::{self, Request};
use crate::profile::resolve::check_text;
use crate::profile::schema::BuildSystem;
use crate::sys::error::{Result, suggest};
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
    /// Build with this, and not with the one that upstream seems to mean
    #[arg(long, value_name = "NAME", value_parser = build_system, conflicts_with_all = ["recipe", "adopt"])]
    build_system: Option<BuildSystem>,
    /// An option that upstream needs: of CMake, Meson or configure, as in enable-foo=true, or a variable of make
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = option, conflicts_with = "recipe")]
    define: Vec<(String, String)>,
}

fn option(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("it has no `=`")?;
    check_text("option", name)
        .and(check_text("line", value))
        .map_err(|demand| format!("it needs {demand}"))?;
    Ok((name.to_owned(), value.to_owned()))
}

fn build_system(text: &str) -> Result<BuildSystem, String> {
    let mut all = buildsystem::ALL.map(|it| it.0).into_iter();
    let names = all.clone().map(BuildSystem::name);
    all.find(|it| it.name().eq_ignore_ascii_case(text))
        .ok_or_else(|| suggest(text, names))
}

pub fn run(args: Args) -> Result<()> {
    ui::report(&run::run(Request {
        recipe: args.recipe,
        adopt: args.adopt,
        build_system: args.build_system,
        define: args.define,
    })?)
}
