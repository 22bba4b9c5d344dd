//! Include folders that no .pc file or CMake config names, found by following `#include` lines.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::flags::{host_folders, named_folder};
use super::text::{directives, included_name};
use super::unit::Source;
use crate::abi::read::sysroot;
use crate::sys::files;

const MAX_BYTES: u64 = 4 << 20;

/// Flags for the folders, of the tree and of `sysroot`, that make `#include` lines work. They come
/// after the system's folders, so that a `foo/time.h` hides nothing.
pub fn guess(sources: &[Source], sysroot: Option<&Path>, flags: &[String]) -> Vec<String> {
    let paths = |root: &Path| {
        let listed = sysroot::listed(root).unwrap_or_default();
        Vec::from_iter(listed.iter().map(|it| root.join(it)))
    };
    let others = sysroot.map(paths).unwrap_or_default();
    let own: HashMap<&Path, &Source> = sources.iter().map(|it| (it.path.as_path(), it)).collect();
    let mut by_name: HashMap<&OsStr, Vec<&Path>> = HashMap::new();
    for path in sources.iter().map(|it| &it.path).chain(&others) {
        let name = path.file_name().unwrap_or_default();
        by_name.entry(name).or_default().push(path);
    }
    let named = flags.iter().filter_map(|it| named_folder(it));
    let mut known = HashSet::<PathBuf>::from_iter(named.map(|it| Path::new(it).iter().collect()));

    let public = sources.iter().rev().filter(|it| it.is_public);
    let mut pending = Vec::from_iter(public.map(|it| it.path.as_path()));
    let mut seen: HashSet<&Path> = pending.iter().copied().collect();
    let system = system_folders();
    let (mut guesses, mut asked) = (Vec::new(), HashSet::new());
    while let Some(holder) = pending.pop() {
        let names = own.get(holder).map(|it| it.text.includes.clone());
        for name in names.unwrap_or_else(|| includes_of(holder)) {
            if !asked.insert((holder.parent(), name.clone())) {
                continue;
            }
            let bare = Path::new(name.trim_start_matches(['.', '/']));
            let namesakes = by_name.get(bare.file_name().unwrap_or_default());
            let namesakes = namesakes.into_iter().flatten();
            let candidates = namesakes.filter(|it| it.ends_with(bare) && **it != holder);
            let candidates =
                candidates.filter_map(|it| Some((*it, it.ancestors().nth(bare.iter().count())?)));
            let shared = |path: &Path| path.iter().zip(holder).take_while(|(a, b)| a == b).count();
            let rank = |(path, folder): &(&Path, &Path)| {
                // Some packages have a folder for each system.
                let system = folder.file_name().unwrap_or_default();
                let is_ours = system.to_string_lossy().starts_with("linux");
                let (is_known, distance) = (known.contains(*folder), usize::MAX - shared(path));
                let (depth, length) = (path.iter().count(), path.as_os_str().len());
                (!is_known, distance, depth, !is_ours, length)
            };
            // Many packages have one, and it is of no use to another.
            let is_anothers_config = |path: &Path| {
                bare == Path::new("config.h") && own.contains_key(holder) && !own.contains_key(path)
            };
            let candidates = candidates.filter(|it| !is_anothers_config(it.0));
            let Some((path, folder)) = candidates.min_by_key(rank) else {
                continue;
            };
            // Angle brackets do not look beside the header.
            let is_beside = holder.parent() == Some(folder);
            if !known.contains(folder) && !name.starts_with('.') {
                let is_systems = || system.iter().any(|it| it.join(bare).exists());
                if !is_beside && !own.contains_key(path) && is_systems() {
                    continue;
                }
                known.insert(folder.to_owned());
                guesses.push(format!("-idirafter{}", folder.display()));
            }
            if seen.insert(path) {
                pending.push(path);
            }
        }
    }
    guesses
}

/// The files that these headers are sure to include, and that no folder has. This costs far less
/// than a compilation that finds the same.
pub fn surely_missing<'a>(
    sources: impl Iterator<Item = &'a Source>,
    flags: &[String],
    triplet: Option<&str>,
) -> BTreeSet<String> {
    let mut folders = system_folders();
    folders.extend(triplet.into_iter().flat_map(host_folders));
    let named = flags.iter().filter_map(|it| Some(&it[it.find('/')?..]));
    folders.extend(named.map(PathBuf::from));
    let (mut asked, mut missing) = (HashSet::new(), BTreeSet::new());
    for source in sources {
        let names = source.text.sure_includes.iter();
        for name in names.filter(|it| asked.insert(*it)) {
            let has = |folder: &Path| folder.join(name).exists();
            let is_found =
                source.path.parent().is_some_and(has) || folders.iter().any(|it| has(it));
            if !is_found && !super::omissions::is_foreign_file(name) {
                missing.insert(name.trim_start_matches(['.', '/']).to_owned());
            }
        }
    }
    missing
}

fn system_folders() -> Vec<PathBuf> {
    let mut folders = files::list(Path::new("/usr/include/c++")).unwrap_or_default();
    folders.extend(["/usr/include", "/usr/local/include"].map(PathBuf::from));
    folders
}

fn includes_of(path: &Path) -> Vec<String> {
    let text = files::read_lossy(path, MAX_BYTES).unwrap_or_default();
    let directives = directives(&text);
    let names = directives.filter_map(|it| included_name(it.strip_prefix("include")?));
    names.map(str::to_owned).collect()
}
