//! Two packages that hold one path say so, or dpkg stops halfway through installing the second.

use std::collections::BTreeMap;
use std::path::Path;

use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{Package, file_name};
use crate::audit::set::Set;
use crate::debian::deb::{Deb, EntryKind};

pub const FIX: &str =
    "move it to a package that both depend on, give each its own path, or declare Conflicts";
pub const KEPT_APART: &str =
    "other relations keep them apart, though dpkg may still unpack one over the other";

pub fn check(set: &Set) -> Vec<Finding> {
    let mut holders: BTreeMap<&Path, Vec<&Package>> = BTreeMap::new();
    for package in &set.packages {
        for path in package.own_paths() {
            holders.entry(path).or_default().push(package);
        }
    }
    let mut shared: BTreeMap<(&str, &str), Vec<&Path>> = BTreeMap::new();
    for (path, packages) in holders {
        for (index, a) in packages.iter().enumerate() {
            for b in packages[index + 1..].iter().filter(|b| collide(path, a, b)) {
                shared.entry((a.name(), b.name())).or_default().push(path);
            }
        }
    }
    let judged =
        |((a, b), paths): (_, Vec<_>)| Some(judge(set, set.named(a)?, set.named(b)?, &paths));
    shared.into_iter().filter_map(judged).flatten().collect()
}

fn collide(path: &Path, a: &Package, b: &Package) -> bool {
    match (&a.entries[path].kind, &b.entries[path].kind) {
        // dpkg follows a link where it expects a folder.
        (EntryKind::Folder, EntryKind::Folder | EntryKind::Link(_))
        | (EntryKind::Link(_), EntryKind::Folder) => false,
        _ => !diverts(&a.deb, path) && !diverts(&b.deb, path),
    }
}

pub fn diverts(deb: &Deb, path: &Path) -> bool {
    let script = deb.control_files.get("preinst");
    script.is_some_and(|it| it.contains("dpkg-divert") && it.contains(file_name(path)))
}

pub fn declares(a: &Deb, b: &Deb) -> bool {
    ["Conflicts", "Replaces"]
        .iter()
        .any(|it| a.names_in(it, b) || b.names_in(it, a))
}

fn judge<'a>(set: &Set<'a>, a: &'a Package, b: &'a Package, paths: &[&Path]) -> Vec<Finding> {
    if declares(&a.deb, &b.deb) {
        return Vec::new();
    }
    let sign = (!set.can_coexist(a, b)).then_some(KEPT_APART);
    let (a, b) = (a.name(), b.name());
    let message = format!("both {a} and {b} hold it, and neither declares a conflict");
    let finding = |path: &&Path| {
        Rule::FileConflict
            .error(a, format!("/{}", path.display()), &message)
            .fix(FIX)
            .warning_if(sign)
            .within(b)
    };
    paths.iter().map(finding).collect()
}
