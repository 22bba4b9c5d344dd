//! Flavors that can be in one process do not call into each other.

use std::collections::BTreeMap;

use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{Binary, Package};
use crate::audit::set::Set;
use crate::debian::symbol::{Symbol, demangle};
use crate::sys::text::some_of;

const LINKER_MARKERS: [&str; 6] = ["_init", "_fini", "_end", "_edata", "__bss_start", "__end__"];

/// Larger libraries of one source that share only some names are its parts, such as a client and a server.
const FEW_EXPORTS: usize = 20;

type Library<'a> = (&'a Package, &'a Binary);

pub fn check(set: &Set) -> Vec<Finding> {
    let libraries: Vec<Library> = set.binaries().filter(|(_, it)| it.is_public).collect();
    let mut findings = Vec::new();
    for (index, a) in libraries.iter().enumerate() {
        for b in libraries[index + 1..]
            .iter()
            .filter(|b| are_rivals(set, *a, **b))
        {
            findings.extend(judge(set, *a, *b));
        }
    }
    findings
}

/// A process loads only one library of a soname, and one that wraps another does so on purpose.
fn are_rivals<'a>(set: &Set<'a>, (first, a): Library<'a>, (second, b): Library<'a>) -> bool {
    let needs = |a: &Binary, b: &Binary| a.elf.needed.iter().any(|it| it == b.soname());
    first.name() != second.name()
        && a.soname() != b.soname()
        && !needs(a, b)
        && !needs(b, a)
        && set.can_coexist(first, second)
}

/// Weak symbols are C++'s inline code, which is meant to be shared.
fn strong(library: &Binary) -> BTreeMap<&str, &Symbol> {
    let exports = library
        .elf
        .exports
        .iter()
        .filter(|it| !it.weak && it.is_default && !LINKER_MARKERS.contains(&it.name.as_str()));
    exports.map(|it| (it.name.as_str(), it)).collect()
}

fn judge<'a>(set: &Set<'a>, (first, a): Library<'a>, (second, b): Library<'a>) -> Option<Finding> {
    let (ours, theirs) = (strong(a), strong(b));
    let (mut shared, mut crossing) = (Vec::new(), Vec::new());
    for (name, x, y) in ours
        .iter()
        .filter_map(|(name, x)| Some((*name, x, theirs.get(name)?)))
    {
        let can_bind = |user: &Symbol, other: &Symbol| {
            user.version.is_none() || other.version.is_none() || user.version == other.version
        };
        if can_bind(x, y) {
            shared.push(demangle(name));
            if a.elf.interposable.contains(name) || b.elf.interposable.contains(name) {
                crossing.push(demangle(name));
            }
        }
    }
    let (one, other) = (a.soname(), b.soname());
    let finding = |message: String| {
        Rule::FlavorSymbolClash.error(first.name(), format!("{one} and {other}"), message)
    };
    let fix = match set.plan {
        Some(_) => {
            "give each its own symbol version: `symbol-versions = true` under [[library]]. \
             If upstream versions its symbols itself, choose another `coinstall`"
        }
        None => {
            "give each its own symbol version, link each with -Wl,-Bsymbolic-functions and hide its variables, or declare Conflicts"
        }
    };
    let are_parts = set.reaches(first, second) || set.reaches(second, first);
    let fewest = ours.len().min(theirs.len());
    let are_alike = 2 * ours.keys().filter(|it| theirs.contains_key(*it)).count() >= fewest;
    let are_siblings = first.deb.source() == second.deb.source() && !are_parts;
    let is_family = are_alike || are_siblings && (set.plan.is_some() || fewest < FEW_EXPORTS);
    let strangers = (!is_family || is_part(set, a, b) || is_part(set, b, a))
        .then_some("they do not seem to be flavors of one library");
    if !crossing.is_empty() {
        let message = format!(
            "in a process with both, one would use the other's {} ({} is in {})",
            some_of(crossing),
            other,
            second.name()
        );
        return Some(finding(message).fix(fix).warning_if(strangers));
    }
    // A plan's flavors export the same names by design.
    (!shared.is_empty() && set.plan.is_none()).then(|| {
        finding(format!(
            "both export {}, so a process with both gets those of the first",
            some_of(shared)
        ))
        .fix("give each its own symbol version")
        .warning_if(Some("neither would call the other's"))
    })
}

/// Some upstreams ship a library both whole and in parts.
fn is_part(set: &Set, part: &Binary, whole: &Binary) -> bool {
    let (own, all) = (strong(part), strong(whole));
    let others = set
        .binaries()
        .filter(|(_, it)| it.is_public)
        .map(|(_, it)| strong(it));
    let mut apart = others.filter(|other| !other.keys().any(|it| own.contains_key(it)));
    apart.any(|other| !other.is_empty() && other.keys().all(|it| all.contains_key(it)))
}
