//! The headers that a rule leaves out before anything is compiled, and those that it leaves out
//! once they have failed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::Path;

use super::Request;
use super::rounds::Rounds;
use super::scopes::Scopes;
use super::unit::Source;
use crate::abi::rules::Rule;
use crate::debian::symbol::LINKER_MARKERS;
use crate::sys::graph::reachable;

/// Headers that only other systems have.
const FOREIGN_FILES: [&str; 14] = [
    "windows.h",
    "winsock.h",
    "winsock2.h",
    "ws2tcpip.h",
    "wtypes.h",
    "d3d9.h",
    "d3d11.h",
    "d3d12.h",
    "unknwn.h",
    "TargetConditionals.h",
    "AvailabilityMacros.h",
    "CoreFoundation/",
    "Carbon/",
    "android/",
];

/// For each header, those that its `#include` lines may name.
pub struct Inclusions(Vec<Vec<usize>>);

impl Inclusions {
    pub fn new(sources: &[Source]) -> Self {
        let mut by_name: HashMap<Option<&OsStr>, Vec<usize>> = HashMap::new();
        for (index, source) in sources.iter().enumerate() {
            let name = source.path.file_name();
            by_name.entry(name).or_default().push(index);
        }
        let targets = |holder: &Source, name: &String| {
            let name = Path::new(name.trim_start_matches(['.', '/']));
            let mut found = by_name.get(&name.file_name()).cloned().unwrap_or_default();
            found.retain(|it| sources[*it].path.ends_with(name));
            let is_beside = |it: &usize| sources[*it].path == holder.path.with_file_name(name);
            let beside = found.iter().copied().find(is_beside);
            beside.map_or(found, |it| vec![it])
        };
        let list = |it: &Source| {
            Vec::from_iter(it.text.includes.iter().flat_map(|name| targets(it, name)))
        };
        Self(sources.iter().map(list).collect())
    }

    pub fn of(&self, header: usize) -> impl Iterator<Item = usize> {
        let targets = self.0[header].iter().copied();
        targets.filter(move |it| *it != header)
    }
}

/// The public headers that are another library's or private. They are read only if the others include
/// them, and those that none can include are no longer public.
pub fn before_compiling(
    request: &Request,
    sources: &mut [Source],
    scopes: &Scopes,
) -> BTreeMap<usize, Rule> {
    let public = (0..sources.len()).filter(|it| sources[*it].is_public);
    let options = &request.options;
    let is_mixed = options.has_other_libraries;
    let folders = is_mixed.then(|| own_folders(request, sources, scopes));
    // Macros may make the names of all exports, and then no folder is known to be another's.
    let is_private =
        |it: &String| options.incidental.contains(it) || LINKER_MARKERS.contains(&it.as_str());
    let is_all_private = request.exports.iter().all(is_private);
    let folders = folders.filter(|it| !it.is_empty() || is_all_private);
    let rule = |source: &Source| {
        let name = Path::new(&source.name);
        if let Some(own) = &folders
            && !source.path.ancestors().any(|it| own.contains(it))
        {
            return Some(Rule::OtherLibrary);
        }
        let mut parents = name.parent()?.iter();
        let is_private = parents.any(|it| says_private(&it.to_string_lossy()));
        (is_private || name.file_stem()?.to_string_lossy().ends_with("_p"))
            .then_some(Rule::PrivateHeader)
    };
    let ruled = |it: usize| Some((it, rule(&sources[it])?));
    let mut omitted = BTreeMap::from_iter(public.clone().filter_map(ruled));
    omitted.retain(|it, rule| request.may_omit(*rule, &sources[*it].name));
    let inclusions = Inclusions::new(sources);
    let kept = public.filter(|it| !omitted.contains_key(it));
    let needed = reachable(kept, |it| inclusions.of(it));
    for header in omitted.keys().filter(|it| !needed.contains(it)) {
        sources[*header].is_public = false;
    }
    omitted
}

/// The fewest folders whose headers name all the exports that any names. Others only use them.
fn own_folders<'a>(
    request: &Request,
    sources: &'a [Source],
    scopes: &Scopes,
) -> BTreeSet<&'a Path> {
    let mut named: BTreeMap<&Path, BTreeSet<&String>> = BTreeMap::new();
    for source in sources {
        let is_telling = |it: &&String| !request.options.incidental.contains(*it);
        let exports = scopes.named_in(source).filter(is_telling);
        let folder = source.path.parent().unwrap_or(&source.path);
        named.entry(folder).or_default().extend(exports);
    }
    let mut folders = BTreeSet::new();
    while let Some((folder, exports)) = named.iter().max_by_key(|it| it.1.len())
        && !exports.is_empty()
    {
        let exports = exports.clone();
        folders.insert(*folder);
        for others in named.values_mut() {
            others.retain(|it| !exports.contains(it));
        }
    }
    folders
}

fn says_private(name: &str) -> bool {
    name.ends_with("private") || name.ends_with("internal")
}

pub fn is_foreign_file(name: &str) -> bool {
    let starts = |it: &&str| name.to_lowercase().starts_with(&it.to_lowercase());
    FOREIGN_FILES.iter().any(starts)
}

impl Rounds<'_> {
    /// The rule that covers a header which has failed. `undeclared` are the exports that lack a declaration.
    pub fn rule_for_failed(&self, header: usize, undeclared: &Scopes) -> Option<Rule> {
        let (source, error) = (&self.compiler.sources[header], self.errors.get(&header)?);
        let stem = source.path.file_stem()?.to_string_lossy();
        let declares_more = || undeclared.named_in(source).next().is_some();
        let is_included = |it: &usize| self.inclusions.of(*it).any(|it| it == header);
        // A header that compiled has an `#include` of it, so a condition has left that out.
        let is_left_out = || self.homes.keys().any(is_included);
        let missing = super::missing_file(error);
        let rule = if missing.is_some_and(is_foreign_file) || is_left_out() && !declares_more() {
            Rule::OtherPlatform
        } else if says_private(&stem) {
            Rule::PrivateHeader
        } else if missing.is_some_and(|it| self.request.options.uninstalled.contains(it)) {
            Rule::UnusableHeader
        } else {
            return None;
        };
        self.request.may_omit(rule, &source.name).then_some(rule)
    }
}
