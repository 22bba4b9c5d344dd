//! A release as the archive has it: `PACKAGE/SUITE`.

use std::collections::BTreeSet;
use std::path::Path;

use crate::abi::release;
use crate::debian::archive::{Archive, Package};
use crate::debian::deb::{self, Deb, Entry, EntryKind};
use crate::debian::is_package_name;
use crate::sys::error::{Error, Result, suggest};

const MAX_DEPENDENTS: usize = 300;

/// The package and the suite, if an argument names them and no file.
pub fn named(argument: &Path) -> Option<(&str, &str)> {
    let (package, suite) = argument.to_str()?.split_once('/')?;
    let is_file_name = [".deb", ".toml", ".so"].iter().any(|it| suite.contains(it));
    let is_named =
        is_package_name(package) && crate::debian::suite::is_name(suite) && !is_file_name;
    (is_named && argument.symlink_metadata().is_err()).then_some((package, suite))
}

pub fn open(archive: &Archive, packages: &[Package]) -> Result<Vec<Deb>> {
    let paths = archive.download(packages)?;
    paths.iter().map(|it| Deb::open(it)).collect()
}

pub fn package<'a>(archive: &'a Archive, name: &str) -> Result<Package<'a>> {
    archive.index.get(name).ok_or_else(|| {
        let stem = name.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
        let names = archive.index.names();
        let akin = BTreeSet::from_iter(names.filter(|it| it.starts_with(stem)));
        let (suite, architecture) = (&archive.suite, &archive.architecture);
        let error = Error::input(format!("{suite} has no package {name} for {architecture}"));
        match akin.is_empty() {
            true => error.hint("name a library package, or a file or folder that exists"),
            false => error.hint(suggest(name, akin.into_iter().take(12))),
        }
    })
}

/// Library packages, with their -dev packages and those of their source that only hold headers.
pub fn fetch(archive: &Archive, libraries: &[Package]) -> Result<Vec<Deb>> {
    let (mut debs, mut pending) = (open(archive, libraries)?, Vec::new());
    for (library, deb) in libraries.iter().zip(&debs) {
        pending.extend(development_package(archive, library, deb)?);
    }
    let mut seen = BTreeSet::new();
    while let Some(package) = pending.pop() {
        if !seen.insert(package) {
            continue;
        }
        let deb = open(archive, &[package])?.remove(0);
        let mut parts = siblings(archive, &package);
        parts.retain(Package::is_for_development);
        // One that comes with a library of its own is that library's, unless this one has no header.
        let is_only_headers = |part: &Package| {
            let others = siblings(archive, part);
            others.iter().all(Package::is_for_development)
        };
        let is_header =
            |it: &Entry| it.path.starts_with("usr/include") && it.kind == EntryKind::File;
        if !parts.iter().all(is_only_headers) && deb.entries()?.iter().any(is_header) {
            parts.retain(is_only_headers);
        }
        pending.extend(parts);
        debs.push(deb);
    }
    Ok(debs)
}

/// A package, and those of its source that it depends on and that have taken over some sonames.
pub fn with_heirs<'a>(
    archive: &'a Archive,
    package: Package<'a>,
    sonames: &[&str],
) -> Result<Vec<Package<'a>>> {
    let listed = |deb: &Deb| deb.control_files.get("shlibs").cloned().unwrap_or_default();
    let mut candidates = siblings(archive, &package);
    let is_transitional =
        !candidates.is_empty() && listed(&open(archive, &[package])?[0]).is_empty();
    candidates.retain(|it| (is_transitional || !sonames.is_empty()) && !it.is_for_development());
    let is_heir = |deb: &Deb| {
        let shlibs = listed(deb);
        let mut names = shlibs.lines().filter_map(|it| it.split(' ').next());
        names.any(|name| is_transitional || sonames.iter().any(|it| release::stem(it) == name))
    };
    let opened = candidates.iter().zip(open(archive, &candidates)?);
    let heirs = opened.filter(|it| is_heir(&it.1));
    Ok([package].into_iter().chain(heirs.map(|it| *it.0)).collect())
}

/// The packages that depend on one of these. Those of the same source are rebuilt with it.
pub fn dependents(archive: &Archive, libraries: &[&str]) -> Result<Vec<Deb>> {
    if libraries.is_empty() {
        return Err(Error::input(
            "the old release has no package whose reverse dependencies could be looked up",
        )
        .hint("give it as .debs or as PACKAGE/SUITE, or give --rdeps a folder of .debs"));
    }
    let libraries = libraries.iter().filter_map(|it| archive.index.get(it));
    let users = libraries.flat_map(|library| {
        let users = archive.index.dependents(library.name).into_iter();
        users.filter(move |it| it.source != library.source)
    });
    match Vec::from_iter(BTreeSet::from_iter(users)) {
        users if users.len() > MAX_DEPENDENTS => Err(Error::input(format!(
            "{} packages of {} depend on the library, and the limit is {MAX_DEPENDENTS}",
            users.len(),
            archive.suite
        ))
        .hint("name some, each as --rdeps PACKAGE/SUITE")),
        users => open(archive, &users),
    }
}

/// The packages of its own source that it depends on.
pub(super) fn siblings<'a>(archive: &'a Archive, package: &Package) -> Vec<Package<'a>> {
    let clauses = package.depends().into_iter();
    let named = clauses.filter_map(|it| archive.index.get(&it[0].name));
    named.filter(|it| it.source == package.source).collect()
}

/// Of several that depend on the library, the one whose links lead to it.
fn development_package<'a>(
    archive: &'a Archive,
    library: &Package,
    deb: &Deb,
) -> Result<Option<Package<'a>>> {
    let candidates = archive.index.development_packages(library);
    if candidates.len() > 1 {
        let files = deb.entries()?;
        for candidate in &candidates {
            let entries = open(archive, &[*candidate])?[0].entries()?;
            let mut targets = entries.iter().filter_map(|it| match &it.kind {
                EntryKind::Link(to) if it.path.extension() == Some("so".as_ref()) => {
                    Some(deb::resolve(&it.path, to))
                }
                _ => None,
            });
            if targets.any(|target| files.iter().any(|it| it.path == target)) {
                return Ok(Some(*candidate));
            }
        }
    }
    Ok(candidates.first().copied())
}
