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
            by_name
                .entry(source.path.file_name())
                .or_default()
                .push(index);
        }
        let targets = |holder: &Source, name: &String| {
            let name = Path::new(name.trim_start_matches(['.', '/']));
            let namesakes = by_name
                .get(&name.file_name())
                .into_iter()
                .flatten()
                .copied();
            let found = Vec::from_iter(namesakes.filter(|it| sources[*it].path.ends_with(name)));
            let beside = found
                .iter()
                .find(|it| sources[**it].path == holder.path.with_file_name(name));
            beside.map_or(found.clone(), |it| vec![*it])
        };
        let lists = sources.iter().map(|it| {
            it.text
                .includes
                .iter()
                .flat_map(|name| targets(it, name))
                .collect()
        });
        Self(lists.collect())
    }

    pub fn of(&self, header: usize) -> impl Iterator<Item = usize> {
        self.0[header]
            .iter()
            .copied()
            .filter(move |it| *it != header)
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
    let folders = request
        .options
        .has_other_libraries
        .then(|| own_folders(request, sources, scopes));
    // Macros may make the names of all exports, and then no folder is known to be another's.
    let is_all_private = request
        .exports
        .iter()
        .all(|it| request.options.incidental.contains(it) || LINKER_MARKERS.contains(&it.as_str()));
    let folders = folders.filter(|it| !it.is_empty() || is_all_private);
    let rule = |source: &Source| {
        let name = Path::new(&source.name);
        if folders
            .as_ref()
            .is_some_and(|own| !source.path.ancestors().any(|it| own.contains(it)))
        {
            return Some(Rule::OtherLibrary);
        }
        let is_private = name
            .parent()?
            .iter()
            .any(|it| says_private(&it.to_string_lossy()));
        (is_private || name.file_stem()?.to_string_lossy().ends_with("_p"))
            .then_some(Rule::PrivateHeader)
    };
    let ruled = public
        .clone()
        .filter_map(|it| Some((it, rule(&sources[it])?)));
    let omitted: BTreeMap<_, _> = ruled
        .filter(|(it, rule)| request.may_omit(*rule, &sources[*it].name))
        .collect();
    let (inclusions, kept) = (
        Inclusions::new(sources),
        public.filter(|it| !omitted.contains_key(it)),
    );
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
        let exports = scopes
            .named_in(source)
            .filter(|it| !request.options.incidental.contains(*it));
        named
            .entry(source.path.parent().unwrap_or(&source.path))
            .or_default()
            .extend(exports);
    }
    let mut folders = BTreeSet::new();
    while let Some((folder, exports)) = named
        .iter()
        .max_by_key(|it| it.1.len())
        .filter(|it| !it.1.is_empty())
    {
        let exports = exports.clone();
        folders.insert(*folder);
        named
            .values_mut()
            .for_each(|it| it.retain(|it| !exports.contains(it)));
    }
    folders
}

fn says_private(name: &str) -> bool {
    name.ends_with("private") || name.ends_with("internal")
}

pub fn is_foreign_file(name: &str) -> bool {
    FOREIGN_FILES
        .iter()
        .any(|it| name.to_lowercase().starts_with(&it.to_lowercase()))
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
        let rule = if super::missing_file(error).is_some_and(is_foreign_file)
            || is_left_out() && !declares_more()
        {
            Rule::OtherPlatform
        } else if says_private(&stem) {
            Rule::PrivateHeader
        } else if super::missing_file(error)
            .is_some_and(|it| self.request.options.uninstalled.contains(it))
        {
            Rule::UnusableHeader
        } else {
            return None;
        };
        self.request.may_omit(rule, &source.name).then_some(rule)
    }
}
