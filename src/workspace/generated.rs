//! Brings a debian/ folder up to date without losing anything that a person wrote.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::Serialize;

use super::{CHANGELOG, MAX_DEBIAN_FILE_BYTES, Workspace};
use crate::debian::copyright::{self, survey::Survey};
use crate::plan::Plans;
use crate::render::marker::{Authorship, authorship};
use crate::render::{self, File};
use crate::sys::error::{Error, Faults, Place, Result};
use crate::sys::process::{Run, cmd};
use crate::sys::text::fits;
use crate::sys::{files, ui};

pub const COPYRIGHT: &str = "debian/copyright";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Create,
    Update,
    Remove,
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub path: String,
    pub action: Action,
    /// A person wrote or edited what is there.
    pub by_hand: bool,
    #[serde(skip)]
    old: String,
    #[serde(skip)]
    pub new: Option<File>,
}

impl Change {
    pub fn diff(&self) -> String {
        let new = self.new.as_ref().map_or("", |file| &file.text);
        let (from, to) = (format!("a/{}", self.path), format!("b/{}", self.path));
        match self.new.as_ref().filter(|_| self.old == new) {
            Some(file) => format!("--- {from}\n+++ {to}\nnew mode {:o}\n", file.mode),
            None => similar::TextDiff::from_lines(self.old.as_str(), new)
                .unified_diff()
                .header(&from, &to)
                .to_string(),
        }
    }
}

pub fn maintainer(plans: &Plans) -> Result<&str> {
    plans.common().source.maintainer.as_deref().ok_or_else(|| {
        Error::input("the packages have no maintainer")
            .hint("set DEBFULLNAME and DEBEMAIL, or `maintainer` under [source] in project.toml")
    })
}

/// What differs between the plans and the tree at `root`.
pub fn changes(root: &Path, plans: &Plans) -> Result<Vec<Change>> {
    let wanted = render::debian(plans, maintainer(plans)?);
    let read = |path: &Path| files::read_text(path, MAX_DEBIAN_FILE_BYTES);
    let mut changes = Vec::new();
    let read_own = |name: &str| read(&root.join("debian").join(name)).unwrap_or_default();
    if render::is_hand_written(plans, "debian/rules")
        && read_own("rules").contains("debian/helpers/")
    {
        return Err(Error::input("debian/rules is yours, and calls debian/helpers, which this release no longer writes")
            .hint("take it out of `hand-written`, run `debflavor generate --force`, and carry your edits over from the copy that it keeps"));
    }
    for name in render::owned::paths(read_own) {
        let name = format!("debian/{name}");
        let path = root.join(&name);
        if render::is_hand_written(plans, &name) || wanted.iter().any(|file| file.path == name) {
            continue;
        }
        // What is not text is not ours.
        let old = read(&path).unwrap_or_default();
        if authorship(&old) != Authorship::HandWritten {
            let by_hand = authorship(&old) == Authorship::Edited;
            changes.push(Change {
                path: name,
                action: Action::Remove,
                by_hand,
                old,
                new: None,
            });
        }
    }
    let mut first = first_files(root, plans)?;
    let credited = credit(root, plans, &wanted, &mut first);
    for file in wanted.into_iter().chain(first) {
        let path = root.join(&file.path);
        let Ok(metadata) = path.metadata() else {
            changes.push(Change {
                path: file.path.clone(),
                action: Action::Create,
                by_hand: false,
                old: String::new(),
                new: Some(file),
            });
            continue;
        };
        let old = read(&path)?;
        let has_crlf = metadata.len() != old.len() as u64;
        if old != file.text || has_crlf || (metadata.permissions().mode() ^ file.mode) & 0o100 != 0
        {
            let by_hand = authorship(&old) != Authorship::Generated;
            changes.push(Change {
                path: file.path.clone(),
                action: Action::Update,
                by_hand,
                old,
                new: Some(file),
            });
        }
    }
    changes.extend(credited);
    Ok(changes)
}

/// Has debian/copyright credit the code of ours that debian/ holds: the first such file, or else the maintainer's.
fn credit(root: &Path, plans: &Plans, wanted: &[File], first: &mut [File]) -> Option<Change> {
    let credited = |text: &str| {
        render::CREDITED
            .iter()
            .fold(text.to_owned(), |text, patterns| {
                let is_covered = |file: &File| {
                    patterns
                        .split(' ')
                        .next()
                        .is_some_and(|it| fits(it, &file.path))
                };
                match wanted.iter().any(is_covered) {
                    true => {
                        copyright::credit(&text, patterns, render::HOLDER, "MIT", render::LICENSE)
                    }
                    false => copyright::without(&text, patterns),
                }
            })
    };
    if let Some(file) = first.iter_mut().find(|it| it.path == COPYRIGHT) {
        file.text = credited(&file.text);
        return None;
    }
    // One in another encoding, or behind a link, is left alone.
    let path = root.join(COPYRIGHT);
    let old = std::fs::read_to_string(&path)
        .ok()
        .filter(|_| !path.is_symlink() && !render::is_hand_written(plans, COPYRIGHT))?;
    let new = File {
        path: COPYRIGHT.to_owned(),
        text: credited(&old),
        mode: 0o644,
    };
    (new.text != old).then(|| Change {
        path: new.path.clone(),
        action: Action::Update,
        by_hand: false,
        old,
        new: Some(new),
    })
}

/// The files that are written once, and are the maintainer's from then on.
fn first_files(root: &Path, plans: &Plans) -> Result<Vec<File>> {
    let (source, maintainer) = (&plans.common().source, maintainer(plans)?);
    let mut first = Vec::new();
    let mut add = |path: &str, text: &dyn Fn() -> Result<String>| -> Result<()> {
        if !files::is_present(&root.join(path)) {
            first.push(File {
                path: path.to_owned(),
                text: text()?,
                mode: 0o644,
            });
        }
        Ok(())
    };
    add("debian/source/format", &|| {
        Ok(render::SOURCE_FORMAT.to_owned())
    })?;
    add(CHANGELOG, &|| match source.declared.version {
        Some(_) => Ok(render::first_changelog(
            &source.name,
            &source.version,
            maintainer,
            &date("-R")?,
        )),
        None => Err(
            Error::input("there is no debian/changelog, and no version for a first one")
                .hint("add `version = \"1.0\"` under [source] in project.toml"),
        ),
    })?;
    add(COPYRIGHT, &|| {
        let mut survey = Survey::of(root, source.declared.license.clone())?;
        if let Err(error) = survey.identify(Ok) {
            ui::detail(&error);
            ui::warn("licensecheck could not be run, so debian/copyright follows SPDX tags alone");
        }
        let packager = format!("{} {maintainer}", date("+%Y")?);
        Ok(copyright::first(
            &source.name,
            source.declared.homepage.as_deref(),
            &survey,
            &packager,
        ))
    })?;
    Ok(first)
}

pub fn date(format: &str) -> Result<String> {
    let fixed = std::env::var("SOURCE_DATE_EPOCH").map(|it| format!("--date=@{it}"));
    Ok(cmd!("date {fixed...} --utc {format}")
        .read()?
        .trim()
        .to_owned())
}

pub const BACKUP_SUFFIX: &str = ".by-hand";

/// Refuses to overwrite a person's work.
pub fn check_nothing_is_lost(changes: &[Change]) -> Result<()> {
    let mut faults = Faults::default();
    for change in changes.iter().filter(|it| it.by_hand) {
        let path = &change.path;
        let (what, first) = match authorship(&change.old) {
            Authorship::HandWritten => (
                "was written by hand",
                "`debflavor init --adopt` takes over a hand-written debian/",
            ),
            _ => (
                "has been edited by hand",
                "carry the edit into the profiles (`generate --check` shows it)",
            ),
        };
        faults.add(
            Error::input(format!("{path} {what}, and is left as it is"))
                .at(&Place::at_offset(Path::new(path), "", 0))
                .hint(format!(
                    "{first}; list the file in `hand-written` to keep it yours; or run `generate --force`, which saves it as *{BACKUP_SUFFIX}"
                )),
        );
    }
    faults.finish(())
}

/// Makes the changes. A person's work is first copied aside, under a name that is free.
pub fn apply(root: &Path, changes: &[Change]) -> Result<()> {
    for change in changes {
        let path = root.join(&change.path);
        if change.by_hand {
            let numbered = (1..).map(|number| format!("{}.{number}", change.path));
            let mut backups = [change.path.clone()]
                .into_iter()
                .chain(numbered)
                .map(|it| root.join(it + BACKUP_SUFFIX));
            files::copy(&path, &backups.find(|it| !it.exists()).unwrap_or_default())?;
        }
        match &change.new {
            Some(file) => files::write_with_mode(&path, &file.text, file.mode)?,
            None => {
                files::remove(&path)?;
                // Only folders that are now empty go.
                let mut folders = path
                    .ancestors()
                    .skip(1)
                    .take_while(|it| !it.ends_with("debian"));
                folders.all(|it| std::fs::remove_dir(it).is_ok());
            }
        }
    }
    Ok(())
}

/// Brings debian/ up to date.
pub fn refresh(workspace: &Workspace) -> Result<()> {
    let here = Path::new(".");
    let changes = changes(here, &workspace.plans(&workspace.recorded_suite())?)?;
    check_nothing_is_lost(&changes)?;
    if !changes.is_empty() {
        ui::progress("Generating debian/");
    }
    apply(here, &changes)
}
