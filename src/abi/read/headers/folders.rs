//! Include folders that no .pc file or CMake config names, found by following `#include` lines.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::text::included_name;
use super::unit::Source;
use crate::abi::read::sysroot;
use crate::sys::files;

const MAX_BYTES: u64 = 4 << 20;

/// Flags for the folders, of the tree and of `sysroot`, that make `#include` lines work. They come
/// after the system's folders, so that a `foo/time.h` hides nothing.
pub fn guess(sources: &[Source], sysroot: Option<&Path>, flags: &[String]) -> Vec<String> {
    let paths = |root: &Path| {
        Vec::from_iter(
            sysroot::listed(root)
                .into_iter()
                .flatten()
                .map(|it| root.join(it)),
        )
    };
    let others = sysroot.map(paths).unwrap_or_default();
    let own: HashMap<&Path, &Source> = sources.iter().map(|it| (it.path.as_path(), it)).collect();
    let mut by_name: HashMap<&OsStr, Vec<&Path>> = HashMap::new();
    for path in sources.iter().map(|it| &it.path).chain(&others) {
        by_name
            .entry(path.file_name().unwrap_or_default())
            .or_default()
            .push(path);
    }
    let named = flags
        .iter()
        .filter_map(|it| it.strip_prefix("-I").or(it.strip_prefix("-isystem")));
    let mut known: HashSet<PathBuf> = named
        .map(|it| Path::new(it).components().collect())
        .collect();

    let mut pending = Vec::from_iter(
        sources
            .iter()
            .rev()
            .filter(|it| it.is_public)
            .map(|it| it.path.as_path()),
    );
    let mut seen: HashSet<&Path> = pending.iter().copied().collect();
    let system = system_folders();
    let (mut guesses, mut asked) = (Vec::new(), HashSet::new());
    while let Some(holder) = pending.pop() {
        let names = own
            .get(holder)
            .map_or_else(|| includes_of(holder), |it| it.text.includes.clone());
        for name in names {
            if !asked.insert((holder.parent(), name.clone())) {
                continue;
            }
            let bare = Path::new(name.trim_start_matches(['.', '/']));
            let namesakes = by_name
                .get(bare.file_name().unwrap_or_default())
                .into_iter()
                .flatten();
            let candidates = namesakes.filter(|it| it.ends_with(bare) && **it != holder);
            let candidates =
                candidates.filter_map(|it| Some((*it, it.ancestors().nth(bare.iter().count())?)));
            let shared = |path: &Path| path.iter().zip(holder).take_while(|(a, b)| a == b).count();
            let rank = |(path, folder): &(&Path, &Path)| {
                (
                    !known.contains(*folder),
                    usize::MAX - shared(path),
                    path.iter().count(),
                    // Some packages have a folder for each system.
                    !folder
                        .file_name()
                        .is_some_and(|it| it.to_string_lossy().starts_with("linux")),
                    path.as_os_str().len(),
                )
            };
            // Many packages have one, and it is of no use to another.
            let is_anothers_config = |path: &Path| {
                bare == Path::new("config.h") && own.contains_key(holder) && !own.contains_key(path)
            };
            let Some((path, folder)) = candidates
                .filter(|it| !is_anothers_config(it.0))
                .min_by_key(rank)
            else {
                continue;
            };
            // Angle brackets do not look beside the header.
            let is_beside = holder.parent() == Some(folder);
            if !known.contains(folder) && !name.starts_with('.') {
                if !is_beside
                    && !own.contains_key(path)
                    && system.iter().any(|it| it.join(bare).exists())
                {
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
    folders.extend(
        triplet
            .into_iter()
            .flat_map(|it| [format!("/usr/include/{it}"), format!("/usr/{it}/include")])
            .map(PathBuf::from),
    );
    folders.extend(
        flags
            .iter()
            .filter_map(|it| Some(PathBuf::from(&it[it.find('/')?..]))),
    );
    let (mut asked, mut missing) = (HashSet::new(), BTreeSet::new());
    for source in sources {
        for name in source
            .text
            .sure_includes
            .iter()
            .filter(|it| asked.insert(*it))
        {
            let mut places = source
                .path
                .parent()
                .into_iter()
                .chain(folders.iter().map(PathBuf::as_path));
            if !places.any(|it| it.join(name).exists()) && !super::omissions::is_foreign_file(name)
            {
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
    let directives = text
        .lines()
        .filter_map(|it| it.trim_start().strip_prefix('#'));
    let names = directives.filter_map(|it| included_name(it.trim_start().strip_prefix("include")?));
    names.map(str::to_owned).collect()
}
