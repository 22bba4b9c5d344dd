//! `debflavor check`: the audit of any set of .debs.

use std::path::PathBuf;

use crate::audit::{self};
use crate::debian::apt;
use crate::profile::schema::Waiver;
use crate::sys::error::Result;
use crate::sys::ui;

const EXAMPLES: &str = "\
Examples:
  debflavor check
  debflavor check --no-lintian libfoo1_1.0-1_amd64.deb libfoo-dev_1.0-1_amd64.deb
  debflavor check debs/ --waive 'declared-not-exported:foo_old_*=gone since 2.0'";

/// Audit packages for the faults that lintian does not see, and run lintian
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Packages, or folders of them [default: those of the last build, if it is of the current source]
    #[arg(value_name = "DEB")]
    debs: Vec<PathBuf>,
    /// Leave lintian out
    #[arg(long)]
    no_lintian: bool,
    /// Accept a finding, as a `[[waiver]]` in project.toml does; may be repeated
    #[arg(long, value_name = "NAME[:SUBJECT]=REASON", value_parser = waiver)]
    waive: Vec<Waiver>,
    /// Install the tools without which some rules are not checked
    #[arg(long)]
    install_deps: bool,
}

fn waiver(text: &str) -> Result<Waiver, &'static str> {
    let (what, reason) = text.rsplit_once('=').ok_or("add `=` and the reason")?;
    Ok(Waiver::of(what, reason))
}

pub fn run(args: Args) -> Result<()> {
    audit::check_waivers(&args.waive)?;
    let lintian = !args.no_lintian;
    if args.install_deps {
        apt::require(
            &[audit::tools(lintian), vec![audit::SECOND_COMPILER]].concat(),
            true,
        )?;
    }
    let mut report = if args.debs.is_empty() {
        let (last, _lock) = crate::build::last_build(&[])?;
        last.audit(lintian)?
    } else {
        audit::given::check_with_profiles(&args.debs, lintian)?
    };
    report.waive(&args.waive);
    ui::report(&report)?;
    report.judge()
}
