//! `generate`: writes debian/.

use std::fmt;
use std::path::Path;

use serde::Serialize;

use crate::debian::archive;
use crate::sys::error::{Error, Result};
use crate::sys::ui;
use crate::workspace::Workspace;
use crate::workspace::generated::{self, Action, BACKUP_SUFFIX, Change};

/// Write debian/ from the profiles
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  debflavor generate --check")]
pub struct Args {
    /// Print a diff, write nothing, and exit 1 if debian/ is stale
    #[arg(long)]
    check: bool,
    /// Replace files that were edited by hand, keeping a copy of each
    #[arg(long, conflicts_with = "check")]
    force: bool,
    /// Generate for this suite, and record it
    #[arg(long)]
    suite: Option<String>,
}

#[derive(Serialize)]
struct Report {
    format: u32,
    suite: String,
    written: bool,
    changes: Vec<Change>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.changes.is_empty() {
            return writeln!(f, "debian/ is up to date");
        }
        for change in &self.changes {
            let verb = match change.action {
                _ if !self.written => {
                    f.write_str(&change.diff())?;
                    continue;
                }
                Action::Create => "created",
                Action::Update => "updated",
                Action::Remove => "removed",
            };
            let saved = change
                .by_hand
                .then(|| format!(" (your version is kept as *{BACKUP_SUFFIX})"));
            writeln!(f, "{verb} {}{}", change.path, saved.unwrap_or_default())?;
        }
        Ok(())
    }
}

pub fn run(args: Args) -> Result<()> {
    let (workspace, _lock) = Workspace::open_locked()?;
    args.suite
        .iter()
        .try_for_each(|it| archive::check_suite(it))?;
    let suite = args.suite.unwrap_or_else(|| workspace.recorded_suite());
    let plans = workspace.plans(&suite)?;
    archive::warn_of_unknown_suites(&plans.named_suites);
    let changes = generated::changes(Path::new("."), &plans)?;
    if !args.check {
        if !args.force {
            generated::check_nothing_is_lost(&changes)?;
        }
        generated::apply(Path::new("."), &changes)?;
    }
    let report = Report {
        format: 1,
        suite,
        written: !args.check,
        changes,
    };
    ui::report(&report)?;
    if report.written || report.changes.is_empty() {
        return Ok(());
    }
    let edited = report.changes.iter().filter(|it| it.by_hand);
    let notes = edited.map(|it| format!("{} has been edited by hand", it.path));
    Err(notes
        .fold(Error::judged("debian/ is stale"), Error::note)
        .hint("run `debflavor generate`"))
}
