//! `abi accept`: records a build in the baselines and the symbols files.

use super::Choice;
use crate::abi::guard::accept::Acceptance;
use crate::sys::error::{Error, Result};
use crate::sys::{text, ui};
use crate::workspace::Workspace;

const EXAMPLES: &str = "\
Examples:
  debflavor abi accept
  debflavor abi accept --reason 'No release has had foo_try()'

It exits 1, and writes nothing, for a break under an unchanged soname that is given no reason.
It exits 3, and writes nothing, if a public header cannot be read.";

/// Record the last build in the baselines and the symbols files
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    /// Why a break may keep the soname; the baseline keeps this text
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub fn run(args: Args) -> Result<()> {
    let reason = args.reason.as_deref().map(text::one_line);
    if reason.as_ref().is_some_and(|it| it.trim().is_empty()) {
        return Err(Error::input("the reason is empty").hint("say why no program can be harmed"));
    }
    let (workspace, _lock) = Workspace::open_locked()?;
    let built = args.choice.open(&workspace)?;
    let acceptance = Acceptance::compare(&built, reason.as_deref())?;
    if let Some(error) = acceptance.obstacle() {
        ui::report(&acceptance.outcome)?;
        return Err(error.note("nothing was recorded"));
    }
    ui::report(&acceptance.record()?)
}
