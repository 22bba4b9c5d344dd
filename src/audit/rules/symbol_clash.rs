//! Flavors that can be in one process do not call into each other.

use std::collections::BTreeMap;

use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{Binary, Package};
use crate::audit::set::Set;
use crate::debian::symbol::{Symbol, demangle};
use crate::plan::{Build, Plan};
use crate::sys::text::some_of;

const LINKER_MARKERS: [&str; 6] = ["_init", "_fini", "_end", "_edata", "__bss_start", "__end__"];

/// Larger libraries of one source that share only some names are its parts, such as a client and a server.
const FEW_EXPORTS: usize = 20;

type Library<'a> = (&'a Package, &'a Binary);

pub fn check(set: &Set) -> Vec<Finding> {
    let libraries: Vec<Library> = set.binaries().filter(|(_, it)| it.is_public).collect();
    let mut findings = Vec::new();
    for (index, a) in libraries.iter().enumerate() {
        let later = libraries[index + 1..].iter();
        let rivals = later.filter(|b| are_rivals(set, *a, **b));
        findings.extend(rivals.filter_map(|b| judge(set, *a, *b)));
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
        && !(first.deb.source() == second.deb.source()
            && (is_part(set, a, b) || is_part(set, b, a)))
        && !set
            .plan
            .is_some_and(|it| are_one_library(it, [a.soname(), b.soname()]))
}

/// With `implements`, one library has several sonames, and whichever is loaded first serves for all.
fn are_one_library(plan: &Plan, sonames: [&str; 2]) -> bool {
    plan.builds()
        .flat_map(Build::public_libraries)
        .any(|library| {
            let is_its = |soname: &&str| {
                library.soname == *soname
                    || library.declared.implements.iter().any(|it| it == soname)
            };
            sonames.iter().all(is_its)
        })
}

/// Weak symbols are C++'s inline code, which is meant to be shared.
fn strong(library: &Binary) -> BTreeMap<&str, &Symbol> {
    let exports = library.elf.exports.iter();
    let strong = exports
        .filter(|it| !it.weak && it.is_default && !LINKER_MARKERS.contains(&it.name.as_str()));
    strong.map(|it| (it.name.as_str(), it)).collect()
}

fn judge<'a>(set: &Set<'a>, (first, a): Library<'a>, (second, b): Library<'a>) -> Option<Finding> {
    let (ours, theirs) = (strong(a), strong(b));
    let (mut shared, mut crossing) = (Vec::new(), Vec::new());
    for (&name, symbol) in &ours {
        if theirs.get(name).is_some_and(|it| symbol.can_bind(it)) {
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
    let strangers = (!is_family).then_some("they do not seem to be flavors of one library");
    if !crossing.is_empty() {
        let (names, holder) = (some_of(crossing), second.name());
        let message = format!(
            "in a process with both, one would use the other's {names} ({other} is in {holder})"
        );
        return Some(finding(message).fix(fix).warning_if(strangers));
    }
    // A plan's flavors export the same names by design.
    (!shared.is_empty() && set.plan.is_none()).then(|| {
        let names = some_of(shared);
        let message =
            format!("both export {names}, so a process with both gets those of the first");
        finding(message)
            .fix("give each its own symbol version")
            .warning_if(Some("neither would call the other's"))
    })
}

/// Some upstreams ship a library both whole and in parts. Either has the same code, so it is no matter whose is used.
fn is_part(set: &Set, part: &Binary, whole: &Binary) -> bool {
    let (own, all) = (strong(part), strong(whole));
    let is_within = |names: &BTreeMap<&str, &Symbol>| {
        10 * names.keys().filter(|it| all.contains_key(*it)).count() > 8 * names.len()
    };
    let others = set
        .binaries()
        .filter(|(_, it)| it.is_public)
        .map(|(_, it)| strong(it));
    let mut apart = others.filter(|other| !other.keys().any(|it| own.contains_key(it)));
    is_within(&own)
        && (apart.any(|it| is_within(&it)) || set.plan.is_none() && 3 * own.len() <= all.len())
}
