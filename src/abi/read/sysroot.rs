//! The headers of some packages of a suite, unpacked into one tree in the cache.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::published;
use crate::debian::archive::{Archive, Package};
use crate::debian::deb::{self, Deb, Entry, EntryKind};
use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};
use crate::sys::text::sha256;

/// Each path of a tree on a line, with a tab and its target if it is a link.
const LISTING: &str = "listing";
const TREES: &str = "header-trees";

/// The folder that holds the trees. Their links hold wherever it is mounted.
pub fn folder(archive: &Archive) -> PathBuf {
    archive.lists.folder.join(TREES)
}

/// The tree of these packages. Trees share their files, and are never changed.
pub fn of(archive: &Archive, packages: &BTreeSet<Package>) -> Result<PathBuf> {
    let names = Vec::from_iter(packages.iter().map(Package::file_stem));
    let root = archive.place(TREES, &sha256(names.join(" "))[..24])?;
    if root.exists() {
        return Ok(root);
    }
    let stores = stores(archive, packages)?;
    create(&root, |folder| merge(&stores, folder))?;
    Ok(root)
}

/// The headers of each package.
pub fn paths(archive: &Archive, packages: &BTreeSet<Package>) -> Result<Vec<Vec<PathBuf>>> {
    let stores = stores(archive, packages)?;
    stores.iter().map(|it| listed(it)).collect()
}

/// The paths in a tree, relative to it.
pub fn listed(tree: &Path) -> Result<Vec<PathBuf>> {
    let listing = files::read_lossy(&tree.join(LISTING), u64::MAX)?;
    let paths = listing.lines().filter_map(|it| it.split('\t').next());
    Ok(paths.map(PathBuf::from).collect())
}

/// A tree for each package, which holds its files and only lists its links.
fn stores(archive: &Archive, packages: &BTreeSet<Package>) -> Result<Vec<PathBuf>> {
    let store = |it: &Package| archive.place("headers", &it.file_stem());
    let stores = packages.iter().map(store).collect::<Result<Vec<_>>>()?;
    let lacking = packages.iter().zip(&stores).filter(|it| !it.1.exists());
    let (lacking, places): (Vec<Package>, Vec<_>) = lacking.unzip();
    for (deb, store) in published::open(archive, &lacking)?.iter().zip(places) {
        create(store, |folder| unpack(deb, folder))?;
    }
    Ok(stores)
}

/// `fill` returns the tree's listing.
fn create(path: &Path, fill: impl FnOnce(&Path) -> Result<String>) -> Result<()> {
    files::create_whole(path, |it| files::write(&it.join(LISTING), fill(it)?))
}

fn is_for_compiler(entry: &Entry) -> bool {
    let path = &entry.path;
    let extension = path.extension().unwrap_or_default();
    let is_included = path.iter().any(|it| it == "include")
        || ["h", "hh", "hpp", "pc"].iter().any(|it| extension == *it);
    is_included
        && !path.starts_with("usr/share/doc")
        && !path.to_string_lossy().contains(['\t', '\n'])
}

fn unpack(deb: &Deb, folder: &Path) -> Result<String> {
    let is_wanted = |it: &Entry| it.kind == EntryKind::File && is_for_compiler(it);
    let entries = deb.unpack_only(folder, is_wanted)?.into_iter();
    let alternatives = deb.alternatives().into_iter().map(|(path, target)| Entry {
        path,
        kind: EntryKind::Link(Path::new("/").join(target)),
        mode: 0,
        size: 0,
    });
    let entries = entries.chain(alternatives).filter(is_for_compiler);
    let lines = entries.filter_map(|it| match &it.kind {
        EntryKind::File => Some(format!("{}\n", it.path.display())),
        EntryKind::Link(to) => {
            let target = deb::resolve(&it.path, to);
            Some(format!("{}\t{}\n", it.path.display(), target.display()))
        }
        _ => None,
    });
    Ok(lines.collect())
}

/// The first package to take a path keeps it. Links come last, so that nothing is written through one.
fn merge(stores: &[PathBuf], folder: &Path) -> Result<String> {
    let (mut listing, mut links) = (String::new(), Vec::new());
    for store in stores {
        let own = files::read_lossy(&store.join(LISTING), u64::MAX)?;
        for line in own.lines() {
            let (path, target) = line.split_once('\t').unwrap_or((line, ""));
            let at = folder.join(path);
            files::create_dir(at.parent().unwrap_or(folder))?;
            if !target.is_empty() {
                links.push((at, "../".repeat(path.matches('/').count()) + target));
            } else if !at.exists() {
                std::fs::hard_link(store.join(path), &at).doing("write", &at)?;
            }
        }
        listing += &own;
    }
    for (at, target) in links.iter().filter(|it| it.0.symlink_metadata().is_err()) {
        symlink(target, at).doing("write", at)?;
    }
    Ok(listing)
}
