//! Finds the packages that have the headers which a -dev package includes and does not depend on.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::headers::Headers;
use super::{published, sysroot};
use crate::debian::archive::{Archive, Package};
use crate::debian::contents::Need;
use crate::debian::deb::Deb;
use crate::debian::suite;
use crate::sys::error::Result;

/// The -dev packages of the libraries that ours link go first, since they have the right versions.
pub fn find<'a>(
    archive: &'a Archive,
    debs: &[&Deb],
    missing: &BTreeSet<String>,
    known: &BTreeSet<Package>,
) -> Result<Vec<Package<'a>>> {
    let is_ours = |name: &str| debs.iter().any(|it| it.name == name);
    let needs = debs.iter().flat_map(|it| it.depends()).flatten();
    let linked = needs.filter_map(|it| archive.index.get(&it.name));
    let linked = linked.filter(|it| !it.is_of_toolchain());
    let akin = linked.flat_map(|it| archive.index.development_packages(&it).into_iter().next());
    let with_parts = akin.flat_map(|package| {
        let parts = published::siblings(archive, &package).into_iter();
        parts.filter(Package::is_for_development).chain([package])
    });
    let akin =
        BTreeSet::from_iter(with_parts.filter(|it| !is_ours(it.name) && !known.contains(it)));
    let is_missing = |path: &PathBuf| missing.iter().any(|it| path.ends_with(it));
    let mut found = Vec::new();
    for (package, paths) in akin.iter().zip(sysroot::paths(archive, &akin)?) {
        if paths.iter().any(is_missing) {
            found.push(*package);
        }
    }
    if !found.is_empty() {
        return Ok(found);
    }
    let names = Vec::from_iter(missing.iter().cloned());
    let holders = other_holders(archive, debs, &names)?;
    let package = |name| archive.index.get_in_any_version(name);
    let holders = Vec::from_iter(
        holders
            .iter()
            .filter_map(|it| Some((&it.0, package(&it.1)?))),
    );
    let multiarch = &crate::debian::target::multiarch(&archive.architecture)?.unwrap_or_default();
    let supplier = |name: &String| {
        let is_header = |path: &Path| path.ends_with(name) && path.iter().any(|it| it == "include");
        let own = holders.iter().filter(|it| is_header(it.0));
        let is_sibling = |package: &Package| debs.iter().any(|it| it.source() == package.source);
        let siblings = own.clone().filter(|it| is_sibling(&it.1));
        match siblings.min_by_key(|it| (it.0.iter().count(), it.1.name.len())) {
            Some(sibling) => Some(sibling.1),
            None => archive.index.get(usual(name, own, multiarch)?),
        }
    };
    Ok(names.iter().filter_map(supplier).collect())
}

/// The paths with these names in packages that are not ours, each with its package.
fn other_holders(
    archive: &Archive,
    debs: &[&Deb],
    names: &[String],
) -> Result<Vec<(PathBuf, String)>> {
    // A mirror may lack one suite's Contents, and a file seldom moves to another package.
    let of_host = |error| match suite::of_this_machine() {
        host if host == archive.suite => Err(error),
        host => Archive::open(&host, &archive.architecture)?.holders(names),
    };
    let mut holders = archive.holders(names).or_else(of_host)?;
    holders.retain(|holder| debs.iter().all(|it| it.name != holder.1));
    Ok(holders)
}

/// The missing files that are of the headers' own project, and that no package ships.
pub fn uninstalled(
    archive: &Archive,
    debs: &[&Deb],
    headers: &Headers,
) -> Result<BTreeSet<String>> {
    let names = Vec::from_iter(headers.missing.iter().cloned());
    let mut holders = other_holders(archive, debs, &names)?;
    holders.retain(|it| it.0.starts_with("usr/include"));
    let mut uninstalled = headers.own_missing.clone();
    uninstalled.retain(|name| !holders.iter().any(|it| it.0.ends_with(name)));
    Ok(uninstalled)
}

/// The package that has a header in the usual place.
fn usual<'a: 'b, 'b>(
    name: &str,
    holders: impl Iterator<Item = &'b (&'b PathBuf, Package<'a>)>,
    multiarch: &str,
) -> Option<&'a str> {
    let need = Need::Header(name.to_owned());
    let stem = format!("lib{}", name.trim_end_matches(".h").to_lowercase());
    let distance = |path: &Path| need.distance(path.to_str()?, multiarch);
    let placed = Vec::from_iter(holders.filter_map(|it| Some((distance(it.0)?, it.1))));
    // Many packages have a `config.h` in a folder of their own.
    let is_telling =
        name.contains('/') || placed.iter().all(|it| it.1.source == placed[0].1.source);
    let placed = placed.iter().map(|it| (it.0, it.1.name));
    let placed =
        Vec::from_iter(placed.filter(|it| it.0 == 0 || is_telling || it.1.contains(&stem)));
    Some(need.best(&placed)?.1)
}
