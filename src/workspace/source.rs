//! Which files of the current folder are source: for a build on this host, and for a release.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::generated::BACKUP_SUFFIX;
use super::git::Checkout;
use super::{WORK_FOLDER, own_files};
use crate::buildsystem::cargo::VENDOR_FOLDER;
use crate::plan::Plans;
use crate::sys::error::Result;
use crate::sys::files::UNFINISHED_SUFFIX;
use crate::sys::tree;

const NAMED_FILES: usize = 50;

pub struct Source {
    /// All that a local build sees: not ignored by git, and not made by a build or a tool.
    pub files: BTreeSet<PathBuf>,
    checkout: Option<Checkout>,
    /// Files and whole folders that git ignores.
    ignored: Vec<PathBuf>,
}

/// Whether a set has this path, or one below it.
fn reaches(set: &BTreeSet<PathBuf>, path: &Path) -> bool {
    let mut from_here = set.range(path.to_owned()..);
    from_here.next().is_some_and(|it| it.starts_with(path))
}

fn is_packaging(path: &Path) -> bool {
    path.starts_with("debian") || path.starts_with(".pc")
}

impl Source {
    pub fn list(plans: &Plans) -> Result<Self> {
        let mut checkout = Checkout::read()?;
        if let Some(checkout) = &mut checkout {
            checkout.tracked.extend(patched_files()?);
            // Upstream may ignore every Makefile, and ours is released all the same.
            let generated = crate::render::debian(plans, "")
                .into_iter()
                .map(|it| PathBuf::from(it.path));
            checkout
                .new
                .extend(generated.filter(|it| !checkout.tracked.contains(it)));
        }
        let (own, ignored) = (own_files::read(), RefCell::new(Vec::new()));
        let files = tree::walk(Path::new("."), &|path| {
            let is_tracked = checkout
                .as_ref()
                .is_some_and(|it| reaches(&it.tracked, path));
            if is_machinery(path, plans)
                || (!is_tracked && (own.contains(path) || is_product(path, plans)))
            {
                return true;
            }
            // Upstream's .gitignore knows nothing of debian/ and quilt.
            let is_ignored = checkout.as_ref().is_some_and(|it| !reaches(&it.new, path));
            let holds_work = Path::new(WORK_FOLDER).starts_with(path);
            let is_ignored = is_ignored && !is_tracked && !is_packaging(path) && !holds_work;
            ignored
                .borrow_mut()
                .extend(is_ignored.then(|| path.to_owned()));
            is_ignored
        })?;
        Ok(Self {
            files,
            checkout,
            ignored: ignored.into_inner(),
        })
    }

    /// Whether this is a checkout in which git tracks none of upstream's files.
    pub fn is_upstream_untracked(&self) -> bool {
        let is_upstreams = |path: &PathBuf| !is_packaging(path) && path != Path::new(".gitignore");
        let checkout = self.checkout.as_ref();
        checkout.is_some_and(|it| !it.tracked.iter().any(is_upstreams))
    }

    /// The files that may leave this machine in a source package.
    pub fn released(&self) -> BTreeSet<PathBuf> {
        let Some(Checkout { tracked, new, .. }) = &self.checkout else {
            return self.files.clone();
        };
        let is_known = |path: &Path| tracked.contains(path) || new.contains(path);
        let is_debian_ignored = !is_known(Path::new("debian/changelog"));
        let is_upstream_untracked = self.is_upstream_untracked();
        let is_released = |path: &&PathBuf| match path.starts_with("debian") {
            true => is_known(path) || is_debian_ignored || path.starts_with("debian/patches"),
            false => tracked.contains(*path) || is_packaging(path) || is_upstream_untracked,
        };
        self.files.iter().filter(is_released).cloned().collect()
    }

    /// Names the files that only a local build sees, since git does not track them.
    pub fn unreleased(&self) -> Option<String> {
        let released = self.released();
        let rest = self
            .files
            .difference(&released)
            .filter(|it| !is_packaging(it));
        listed(rest.map(|it| outermost_without(&released, it)))
    }

    /// Names all that a release leaves out.
    pub fn left_out(&self) -> Option<String> {
        let released = self.released();
        let hollow = self.checkout.iter().flat_map(|it| &it.hollow);
        let rest = self.files.difference(&released).chain(&self.ignored);
        let rest = rest.map(|it| outermost_without(&released, it));
        listed(rest.chain(hollow.map(PathBuf::as_path)))
    }

    /// Names the files of a tracked debian/ that are not tracked yet, and are released all the same.
    pub fn new_packaging(&self) -> Option<String> {
        let checkout = self.checkout.as_ref();
        let checkout = checkout.filter(|it| reaches(&it.tracked, Path::new("debian")))?;
        let new = checkout.new.intersection(&self.files);
        listed(
            new.map(PathBuf::as_path)
                .filter(|it| it.starts_with("debian")),
        )
    }
}

/// The path, or the largest folder around it that holds nothing of the set.
fn outermost_without<'a>(set: &BTreeSet<PathBuf>, path: &'a Path) -> &'a Path {
    let around = path.ancestors().filter(|it| !it.as_os_str().is_empty());
    around
        .take_while(|it| !reaches(set, it))
        .last()
        .unwrap_or(path)
}

fn listed<'a>(paths: impl Iterator<Item = &'a Path>) -> Option<String> {
    let paths = BTreeSet::from_iter(paths);
    let name = |path: &&Path| tree::printable(path) + if path.is_dir() { "/" } else { "" };
    let mut text = Vec::from_iter(paths.iter().take(NAMED_FILES).map(name)).join(", ");
    if let Some(more @ 1..) = paths.len().checked_sub(NAMED_FILES) {
        text += &format!(" and {more} more");
    }
    Some(text).filter(|it| !it.is_empty())
}

/// The files that the applied patches touch, or add. quilt keeps the original of each.
fn patched_files() -> Result<Vec<PathBuf>> {
    let applied = std::fs::read_to_string(".pc/applied-patches").unwrap_or_default();
    let folders = applied.lines().map(|it| Path::new(".pc").join(it));
    let lists = folders
        .filter(|it| it.is_dir())
        .map(|it| tree::walk(&it, &|_| false));
    Ok(lists
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect())
}

fn name_ends(path: &Path, endings: &[&str]) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    endings.iter().any(|it| name.ends_with(it.as_bytes()))
}

/// What version control, debhelper and we ourselves keep in the tree. It is never source.
fn is_machinery(path: &Path, plans: &Plans) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_debhelpers = || {
        [
            "build",
            "tmp",
            "files",
            ".debhelper",
            "debhelper-build-stamp",
        ]
        .contains(&name.as_ref())
            || name_ends(path, &[".substvars", ".debhelper", ".debhelper.log"])
            || plans.common().package(&name).is_some()
    };
    [".git", ".hg", ".svn", ".bzr"].contains(&name.as_ref())
        || path == Path::new(WORK_FOLDER)
        || path == Path::new(super::adoption::SAVED)
        || path == Path::new(VENDOR_FOLDER) && path.join("config.toml").exists()
        || (Path::new(WORK_FOLDER).starts_with(path) && path.is_symlink())
        || name_ends(path, &[UNFINISHED_SUFFIX, BACKUP_SUFFIX])
        || (path.parent() == Some(Path::new("debian")) && is_debhelpers())
}

/// What a build or an editor seems to have left. It is source only if git tracks it.
fn is_product(path: &Path, plans: &Plans) -> bool {
    let (name, plan) = (
        path.file_name().unwrap_or_default().to_string_lossy(),
        plans.common(),
    );
    let is_build_folder = || {
        let mut marks = ["CACHEDIR.TAG", "CMakeCache.txt"].into_iter();
        path.parent() == Some(Path::new("")) && marks.any(|it| path.join(it).exists())
    };
    let is_package = || {
        let mut names = plan
            .packages
            .iter()
            .map(|it| &it.name)
            .chain([&plan.source.name]);
        name_ends(path, &[".deb", ".changes", ".buildinfo"]) && names.any(|it| name.starts_with(it))
    };
    let is_editors = name.starts_with(".#") || name.starts_with('.') && name.ends_with(".swp");
    is_editors || is_build_folder() || is_package()
}
