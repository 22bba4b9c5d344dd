//! Accepts a finding of the audit, for a person's written reason.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Rule;
use crate::profile::edit::Editor;
use crate::profile::schema::Waiver;
use crate::profile::{self, is_own_reason};
use crate::render::marker::{Authorship, authorship};
use crate::sys::error::{Error, Result};
use crate::sys::text;
use crate::workspace::{Workspace, edit};

#[derive(Serialize)]
pub struct Report {
    format: u32,
    file: PathBuf,
    changed: bool,
    /// The tables that hold it.
    tables: Vec<String>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.changed { "changed" } else { "unchanged" };
        let (file, tables) = (self.file.display(), self.tables.join(", "));
        writeln!(f, "{verb} {file}: {tables}")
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

/// `what` is `FINDING` or `FINDING:SUBJECT`.
pub fn record(what: &str, reason: &str) -> Result<Report> {
    let (workspace, _lock) = Workspace::open_locked()?;
    let saved = std::fs::read(workspace.work("debs")?.join(super::AUDIT_FILE)).unwrap_or_default();
    let LastAudit { findings } = serde_json::from_slice(&saved).unwrap_or_default();
    let waiver = waiver(what, reason, &findings)?;
    let file = workspace.profile(profile::PROJECT)?;
    let mut editor = Editor::open(file)?;
    let mut tables = Vec::new();

    let mut needs_waiver = true;
    let is_lintians = waiver.finding == Rule::Lintian.name();
    let subject = waiver.subject.as_deref();
    if let Some(tag) = subject.filter(|it| is_lintians && is_tag_with_context(it)) {
        let plans = workspace.plans(&workspace.recorded_suite())?;
        let is_covered =
            |it: &&Found| it.name == waiver.finding && super::names_hint(tag, &it.subject);
        let covered = findings.iter().filter(is_covered);
        let has_own_file = |name: &str| {
            let text = std::fs::read_to_string(format!("debian/{name}.lintian-overrides"));
            text.is_ok_and(|it| authorship(&it) == Authorship::HandWritten)
        };
        let packages = covered.map(|it| {
            plans
                .common()
                .package(&it.package)
                .filter(|it| !has_own_file(&it.name))
        });
        let keys = text::distinct(packages.map(|it| it.map(|package| package.key.as_str())));
        // The source package and those of debug symbols have no overrides of ours, nor has one with a hand-written file.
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
    edit::save(&workspace, edited)?;
    Ok(Report {
        format: 1,
        file: file.path.clone(),
        changed,
        tables,
    })
}

fn waiver(what: &str, reason: &str, findings: &[Found]) -> Result<Waiver> {
    let reason = text::one_line(reason);
    if is_own_reason(&reason) {
        let error = Error::input("a reason that begins with `Review:` waives nothing");
        return Err(error.hint("say why the finding may stay"));
    }
    let mut waiver = Waiver::of(what, &reason);
    let name = &waiver.finding;
    let is_reported =
        |it: &Found| it.name == Rule::Lintian.name() && super::names_hint(name, &it.subject);
    let is_tag = is_tag_with_context(name)
        && (findings.iter().any(is_reported) || is_known_to_lintian(name));
    if is_tag && !Rule::NAMES.contains(&name.as_str()) {
        let context = waiver.subject.map_or(String::new(), |it| format!(" {it}"));
        let what = format!("{}:{name}{context}", Rule::Lintian.name());
        waiver = Waiver::of(&what, &reason);
    }
    super::check_waivers(std::slice::from_ref(&waiver))?;
    Ok(waiver)
}

/// An override names one tag in full.
fn is_tag_with_context(subject: &str) -> bool {
    let tag = subject.split(' ').next().unwrap_or_default();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "+-._".contains(c);
    !tag.is_empty() && tag.chars().all(is_plain)
}

fn is_known_to_lintian(tag: &str) -> bool {
    let folder = Path::new("/usr/share/lintian/tags").join(tag[..1].to_lowercase());
    folder.join(format!("{tag}.tag")).exists()
}
