//! The dependencies that this host lacks, from the packages' suite. They are unpacked in the cache, and never installed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::package::merged;
use crate::debian::archive::{Archive, Package};
use crate::debian::deb::{self, Deb, Entry, EntryKind};
use crate::debian::relation::Relation;
use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};
use crate::sys::mirror::Mirror;
use crate::sys::{signals, ui};

const LISTING: &str = "listing.json";
/// No program is built or loaded with what lies here.
pub const UNNEEDED: [&str; 4] = [
    "usr/share/doc",
    "usr/share/info",
    "usr/share/locale",
    "usr/share/man",
];

pub struct Fetched {
    pub name: String,
    pub depends: Vec<Vec<Relation>>,
    /// The names by which it was asked for.
    asked_as: Vec<Relation>,
    root: PathBuf,
    /// By merged path.
    entries: BTreeMap<PathBuf, Kind>,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    Folder,
    /// With its path as the package has it.
    File(PathBuf),
    /// With the merged path that it names.
    Link(PathBuf),
}

/// The packages that meet these clauses, with theirs in turn. `is_at_hand` tells the clauses that need none.
/// One that cannot be downloaded is left out.
pub fn all(
    archive: &Archive,
    mut clauses: Vec<Vec<Relation>>,
    is_at_hand: impl Fn(&[Relation], &Package) -> bool,
) -> Result<Vec<Fetched>> {
    let (index, mut seen) = (&archive.index, BTreeSet::new());
    let mut wanted: BTreeMap<Package, Vec<Relation>> = BTreeMap::new();
    while let Some(choices) = clauses.pop() {
        if !seen.insert(format!("{choices:?}")) {
            continue;
        }
        let Some(choice) = choices.iter().find(|it| index.meets(it)) else {
            continue;
        };
        let package = index.supplier(std::slice::from_ref(choice));
        if let Some(package) = package.filter(|it| !is_at_hand(&choices, it)) {
            clauses.extend(package.depends());
            wanted.entry(package).or_default().push(choice.clone());
        }
    }
    let mut lacking = Vec::from_iter(wanted.keys().copied());
    lacking.retain(|it| place(archive, it).is_ok_and(|it| !it.exists()));
    // One request for all is quicker, and what it misses is asked for alone.
    let _ = archive.download(&lacking);
    let mut fetched = Vec::new();
    for (package, asked_as) in wanted {
        fetched.extend(one(archive, package)?.map(|it| Fetched { asked_as, ..it }));
    }
    Ok(fetched)
}

/// Nothing if it cannot be downloaded.
pub fn one(archive: &Archive, package: Package) -> Result<Option<Fetched>> {
    let root = place(archive, &package)?;
    if !root.exists()
        && let Err(error) = unpack(archive, package, &root)
    {
        ui::detail(error);
        return signals::check().map(|()| None);
    }
    let listing = std::fs::read(root.join(LISTING)).doing("read", &root)?;
    Ok(Some(Fetched {
        name: package.name.to_owned(),
        depends: package.depends(),
        asked_as: Vec::new(),
        entries: serde_json::from_slice(&listing).doing("read", &root)?,
        root,
    }))
}

fn place(archive: &Archive, package: &Package) -> Result<PathBuf> {
    archive.place("trees", &package.file_stem())
}

fn unpack(archive: &Archive, package: Package, root: &Path) -> Result<()> {
    let deb = Deb::open(&archive.download(&[package])?[0])?;
    let is_needed = |it: &Entry| {
        it.path.to_str().is_some() && !UNNEEDED.iter().any(|folder| it.path.starts_with(folder))
    };
    files::create_whole(root, |folder| {
        let entries = deb.unpack_only(folder, |it| it.kind == EntryKind::File && is_needed(it))?;
        let alternatives = deb.alternatives().into_iter();
        let mut listing =
            BTreeMap::from_iter(alternatives.map(|it| (merged(&it.0), Kind::Link(merged(&it.1)))));
        for entry in entries.into_iter().filter(is_needed) {
            let kind = match &entry.kind {
                EntryKind::File => Kind::File(entry.path.clone()),
                EntryKind::Link(to) => Kind::Link(merged(&deb::resolve(&entry.path, to))),
                _ => Kind::Folder,
            };
            listing.insert(merged(&entry.path), kind);
        }
        files::write(&folder.join(LISTING), ui::json(&listing)?)
    })
}

impl Fetched {
    pub fn meets(&self, relation: &Relation) -> bool {
        self.asked_as.contains(relation)
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.entries.keys()
    }

    /// Where its regular files are on this host.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.entries.values().filter_map(|kind| match kind {
            Kind::File(own) => Some(self.root.join(own)),
            _ => None,
        })
    }

    /// Puts into a tree those of its files, or else of its links, that pass a test.
    pub fn install(
        &self,
        tree: &Mirror,
        links: bool,
        is_wanted: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        for (path, kind) in self.entries.iter().filter(|it| is_wanted(it.0)) {
            match kind {
                Kind::Folder if !links => tree.add_folder(path)?,
                Kind::File(own) if !links => tree.add_file(path, &self.root.join(own))?,
                Kind::Link(target) if links => tree.add_link(path, target)?,
                _ => {}
            }
        }
        Ok(())
    }
}

/// The file on this host that a merged path leads to: one of these packages', or else the host's own.
pub fn locate(packages: &[std::rc::Rc<Fetched>], path: &Path) -> Option<PathBuf> {
    let mut path = path;
    for _ in 0..40 {
        match packages
            .iter()
            .find_map(|it| Some((it, it.entries.get(path)?)))
        {
            Some((package, Kind::File(own))) => return Some(package.root.join(own)),
            Some((_, Kind::Link(target))) => path = target,
            _ => break,
        }
    }
    Mirror::on_host(path)
}
