//! `waive`: accepts a finding of the audit, for a person's written reason.

use crate::audit::waive;
use crate::sys::error::Result;
use crate::sys::ui;

const EXAMPLES: &str = "\
Examples:
  debflavor waive 'declared-not-exported:foo_old_*' --reason 'Gone since 2.0; reported upstream.'
  debflavor waive lintian:no-manual-page --reason 'Upstream is writing one.'";

/// Accept a finding of the audit: write a waiver or, for a lintian tag, an override
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A finding's name or a lintian tag. Without a subject, in which `*` may stand, it covers all
    #[arg(value_name = "FINDING[:SUBJECT]")]
    what: String,
    /// Why it may stay
    #[arg(long, value_name = "TEXT")]
    reason: String,
}

pub fn run(args: Args) -> Result<()> {
    ui::report(&waive::record(&args.what, &args.reason)?)
}
