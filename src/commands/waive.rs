//! `waive`: accepts a finding of the audit, for a person's written reason.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::build::AUDIT_FILE;
use super::set;
use crate::audit::{self, Rule};
use crate::error::{Error, Result};
use crate::host::workspace::Workspace;
use crate::profile::edit::Editor;
use crate::profile::schema::Waiver;
use crate::profile::{self, is_own_reason};
use crate::{text, ui};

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

#[derive(Serialize)]
struct Report {
    format: u32,
    file: PathBuf,
    changed: bool,
    /// The tables that hold it.
    tables: Vec<String>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.changed { "changed" } else { "unchanged" };
        writeln!(
            f,
            "{verb} {}: {}",
            self.file.display(),
            self.tables.join(", ")
        )
    }
}

#[derive(Default, Deserialize)]
struct LastAudit {
    findings: Vec<Found>,
}

#[derive(Deserialize)]
struct Found {
    name: String,
    package: String,
    subject: String,
}

pub fn run(args: Args) -> Result<()> {
    let (workspace, _lock) = Workspace::open_locked()?;
    let saved = std::fs::read(workspace.work("debs")?.join(AUDIT_FILE)).unwrap_or_default();
    let LastAudit { findings } = serde_json::from_slice(&saved).unwrap_or_default();
    let waiver = waiver(&args, &findings)?;
    let file = workspace.profile(profile::PROJECT)?;
    let mut editor = Editor::open(file)?;
    let mut tables = Vec::new();

    let mut needs_waiver = true;
    let is_lintians = waiver.finding == Rule::Lintian.name();
    let tag = waiver
        .subject
        .as_deref()
        .filter(|it| is_lintians && is_tag_with_context(it));
    if let Some(tag) = tag {
        let plans = workspace.plans(&workspace.recorded_suite())?;
        let is_covered =
            |it: &&Found| it.name == waiver.finding && audit::names_hint(tag, &it.subject);
        let packages = findings
            .iter()
            .filter(is_covered)
            .map(|it| plans.common().package(&it.package));
        let keys = text::distinct(packages.map(|it| it.map(|package| package.key.as_str())));
        // The source package and those of debug symbols have no overrides of ours.
        needs_waiver = keys.contains(&None);
        if keys.is_empty() {
            editor.set(&["source", "lintian", tag], &waiver.reason)?;
            tables.push("[source]".to_owned());
        }
        for key in keys.into_iter().flatten() {
            editor.set(&["package", key, "lintian", tag], &waiver.reason)?;
            tables.push(format!("[package.{key}]"));
        }
    }
    if needs_waiver {
        editor.set_waiver(&waiver)?;
        tables.push("[[waiver]]".to_owned());
    }
    let edited = editor.finish();
    let changed = edited.text != file.text;
    set::save(&workspace, edited)?;
    ui::report(&Report {
        format: 1,
        file: file.path.clone(),
        changed,
        tables,
    })
}

fn waiver(args: &Args, findings: &[Found]) -> Result<Waiver> {
    let reason = text::one_line(&args.reason);
    if is_own_reason(&reason) {
        return Err(
            Error::input("a reason that begins with `Review:` waives nothing")
                .hint("say why the finding may stay"),
        );
    }
    let mut waiver = Waiver::of(&args.what, &reason);
    let name = &waiver.finding;
    let is_reported =
        |it: &Found| it.name == Rule::Lintian.name() && audit::names_hint(name, &it.subject);
    let is_tag = is_tag_with_context(name)
        && (findings.iter().any(is_reported) || is_known_to_lintian(name));
    if is_tag && !Rule::NAMES.contains(&name.as_str()) {
        let context = waiver
            .subject
            .map(|it| format!(" {it}"))
            .unwrap_or_default();
        waiver = Waiver::of(
            &format!("{}:{name}{context}", Rule::Lintian.name()),
            &reason,
        );
    }
    audit::check_waivers(std::slice::from_ref(&waiver))?;
    Ok(waiver)
}

/// An override names one tag in full.
fn is_tag_with_context(subject: &str) -> bool {
    let tag = subject.split(' ').next().unwrap_or_default();
    !tag.is_empty()
        && tag
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c))
}

fn is_known_to_lintian(tag: &str) -> bool {
    let folder = Path::new("/usr/share/lintian/tags").join(tag[..1].to_lowercase());
    folder.join(format!("{tag}.tag")).exists()
}
