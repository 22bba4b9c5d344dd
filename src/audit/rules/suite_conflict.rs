//! A path that another package of the suite holds is declared, or dpkg refuses to install both.

use std::collections::BTreeMap;
use std::path::Path;

use super::file_conflict::{FIX, KEPT_APART, declares, diverts};
use crate::audit::finding::{Finding, Rule};
use crate::audit::package::Package;
use crate::audit::set::Set;
use crate::audit::suite_paths::{self, Row};
use crate::debian::deb::{Deb, EntryKind};
use crate::debian::installed;
use crate::sys::error::Result;

fn held(package: &Package) -> impl Iterator<Item = &Path> {
    package
        .own_paths()
        .filter(|it| package.entries[*it].kind != EntryKind::Folder)
}

pub fn check(set: &Set) -> Result<Vec<Finding>> {
    let found = suite_paths::holders(set, set.packages.iter().flat_map(|it| held(it)))?;
    let source = set.packages.first().map_or("", |it| it.deb.source());
    let mut findings = Vec::from_iter(
        found
            .obstacle
            .map(|why| Rule::FileConflict.not_checked(source, "the suite", why)),
    );
    let mut by_package: BTreeMap<&str, Vec<&Row>> = BTreeMap::new();
    for row in &found.rows {
        by_package.entry(&row.package).or_default().push(row);
    }
    for rows in by_package.values() {
        let Some(other) = describe(set, &rows[0].package, rows[0].on_host.as_deref())? else {
            continue;
        };
        for package in set.packages.iter().filter(|it| !declares(&it.deb, &other)) {
            let paths = rows.iter().map(|it| it.path.as_path());
            let paths = Vec::from_iter(paths.filter(|it| {
                package.entries.contains_key(*it)
                    && !package.alternatives.contains_key(*it)
                    && !diverts(&package.deb, it)
            }));
            if !paths.is_empty() {
                findings.extend(judge(
                    set,
                    package,
                    &other,
                    rows[0].on_host.is_some(),
                    &paths,
                )?);
            }
        }
    }
    Ok(findings)
}

fn describe(set: &Set, name: &str, on_host: Option<&str>) -> Result<Option<Deb>> {
    match (on_host, &set.archive) {
        (None, Ok(archive)) => archive.describe(name),
        _ => installed::describe(on_host.unwrap_or(name)),
    }
}

fn judge<'a>(
    set: &Set<'a>,
    package: &'a Package,
    other: &Deb,
    is_on_host: bool,
    paths: &[&Path],
) -> Result<Vec<Finding>> {
    // Only its own scripts tell whether it diverts the path.
    let archive = set.archive.as_ref().ok().filter(|_| !is_on_host);
    let whole = archive
        .and_then(|it| Deb::open(it.download(&[it.index.get(&other.name)?]).ok()?.first()?).ok());
    let mut theirs = vec![other.clone()];
    for name in other
        .depends()
        .iter()
        .filter(|it| it.len() == 1 && it[0].is_exactly(&other.version))
    {
        theirs.extend(
            archive
                .map(|it| it.describe(&name[0].name))
                .transpose()?
                .flatten(),
        );
    }
    let ours = set.closure(package).ours;
    let is_apart = ours
        .iter()
        .any(|it| theirs.iter().any(|other| it.deb.excludes(other)));
    let is_earlier = other.source() == package.deb.source() && other.version != package.deb.version;
    let sign = is_apart.then_some(KEPT_APART);
    let sign = sign.or(is_earlier
        .then_some("that is of another release of this source, so only an upgrade meets it"));
    let place = archive.map_or("this host", |it| &it.suite);
    let message = format!(
        "{} {} of {place} holds it too, and neither declares a conflict",
        other.name, other.version
    );
    let finding = |path: &&Path| {
        Rule::FileConflict
            .error(package.name(), format!("/{}", path.display()), &message)
            .fix(FIX)
            .warning_if(sign)
            .within(&other.name)
    };
    let undiverted = paths
        .iter()
        .filter(|path| !whole.as_ref().is_some_and(|it| diverts(it, path)));
    Ok(undiverted.map(finding).collect())
}
