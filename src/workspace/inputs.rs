//! A checksum of each file that packages follow from, by what a change to it calls for.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{BASELINE_FOLDER, Workspace, generated, inventory, own_files};
use crate::debian::ARCHITECTURES;
use crate::plan::{Plan, Plans};
use crate::sys::error::{Error, Result};
use crate::sys::text::sha256;
use crate::sys::tree::{self, Content};

const MAX_FILES_BEHIND_A_LINK: usize = 100_000;

/// By path.
pub type Checksums = BTreeMap<String, String>;

/// Profiles count through the debian/ that they give. Baselines change no package.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    pub compiled: Checksums,
    /// What only debhelper reads, once all is compiled.
    pub packed: Checksums,
}

/// Whether it is the inventory, or a package's symbols file or overrides.
pub fn is_packed(path: &Path, plan: &Plan) -> bool {
    let name = path
        .strip_prefix("debian")
        .ok()
        .and_then(Path::to_str)
        .unwrap_or_default();
    let for_one = name
        .rsplit_once('.')
        .filter(|it| ARCHITECTURES.contains(&it.1));
    let name = for_one.map_or(name, |it| it.0);
    let (package, kind) = name.rsplit_once('.').unwrap_or(("", name));
    let is_debhelpers = ["symbols", "lintian-overrides"].contains(&kind)
        && (package.is_empty() || plan.package(package).is_some());
    is_debhelpers || path == Path::new(inventory::PATH)
}

impl Inputs {
    /// Of these files of the current folder, with debian/ as the plans would generate it.
    pub fn read(workspace: &Workspace, plans: &Plans, sources: &BTreeSet<PathBuf>) -> Result<Self> {
        let mut all = BTreeMap::new();
        for path in sources {
            let is_profile = workspace.profiles.iter().any(|it| it.path == *path);
            if !is_profile && !path.starts_with(BASELINE_FOLDER) {
                all.insert(path.clone(), checksum(path)?);
            }
        }
        let changes = generated::changes(Path::new("."), plans)?;
        generated::check_nothing_is_lost(&changes)?;
        for change in changes {
            all.remove(Path::new(&change.path));
            all.extend(
                change
                    .new
                    .map(|it| (it.path.clone().into(), of_generated(it))),
            );
        }
        let mut inputs = Self::default();
        for (path, checksum) in all {
            let class = if is_packed(&path, plans.common()) {
                &mut inputs.packed
            } else {
                &mut inputs.compiled
            };
            class.insert(tree::printable(&path), checksum);
        }
        Ok(inputs)
    }

    /// A build writes the inventory itself.
    pub fn update_inventory(&mut self) -> Result<()> {
        self.packed.insert(
            inventory::PATH.to_owned(),
            checksum(Path::new(inventory::PATH))?,
        );
        Ok(())
    }

    /// Files that a build finds to have moved change debian/control, and nothing that is compiled.
    pub fn update_control(&mut self, plans: &Plans) -> Result<()> {
        let files = crate::render::debian(plans, generated::maintainer(plans)?).into_iter();
        let control = files.filter(|it| it.path == "debian/control");
        self.compiled
            .extend(control.map(|it| (it.path.clone(), of_generated(it))));
        Ok(())
    }
}

/// The first file that came, changed or went, in words.
pub fn difference(old: &Checksums, new: &Checksums) -> Option<String> {
    let own = own_files::read();
    let is_own = |path: &str| Path::new(path).ancestors().any(|it| own.contains(it));
    let mut paths: Vec<&String> = old.keys().chain(new.keys()).collect();
    // What the user edited tells more than what follows from it.
    paths.sort_by_key(|it| it.starts_with("debian/"));
    paths
        .into_iter()
        .find_map(|path| match (old.get(path), new.get(path)) {
            (old, new) if old == new => None,
            (None, _) => Some(format!("{path} has been added")),
            (_, None) => (!is_own(path)).then(|| format!("{path} has gone")),
            _ => Some(format!("{path} has changed")),
        })
}

/// Of files outside the tree, as they are now.
pub fn of_outside<'a>(paths: impl IntoIterator<Item = &'a String>) -> Checksums {
    let checksum = |path: &String| Some((path.clone(), sha256(std::fs::read(path).ok()?)));
    paths.into_iter().filter_map(checksum).collect()
}

fn of_generated(file: crate::render::File) -> String {
    let (is_program, bytes) = (file.mode & 0o100 != 0, file.text.into());
    Content::File { is_program, bytes }.checksum()
}

fn checksum(path: &Path) -> Result<String> {
    let own = Content::read(path)?.checksum();
    match tree::target_outside(path) {
        Some(target) => Ok(format!("{own} {}", behind_link(path, &target)?)),
        None => Ok(own),
    }
}

/// A folder may be large, so its files count by their dates of last change, which cannot be set.
fn behind_link(link: &Path, target: &Path) -> Result<String> {
    if target.is_file() {
        return Ok(Content::read(target)?.checksum());
    }
    let here = Path::new(".").canonicalize().ok();
    let is_apart = |it: &walkdir::DirEntry| {
        it.file_name() == ".git"
            || (it.file_type().is_dir() && it.path().canonicalize().ok() == here)
    };
    let entries = WalkDir::new(target).follow_links(true).sort_by_file_name();
    let entries = entries.into_iter().filter_entry(|it| !is_apart(it));
    let mut listing = String::new();
    // What cannot be read, the build cannot read either.
    for (count, entry) in entries.flatten().enumerate() {
        if count == MAX_FILES_BEHIND_A_LINK {
            return Err(Error::input(format!(
                "the link {} leads to more than the limit of {MAX_FILES_BEHIND_A_LINK} files",
                link.display()
            ))
            .hint("point it at just what the build needs, or have git ignore it"));
        }
        if let Some(it) = entry.path().metadata().ok().filter(|it| it.is_file()) {
            let state = (
                entry.path(),
                it.size(),
                it.ino(),
                it.ctime(),
                it.ctime_nsec(),
            );
            listing += &format!("{state:?}");
        }
    }
    Ok(sha256(listing))
}
