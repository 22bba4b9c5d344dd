//! The upstream tree that `init` stands in: its build file and its surroundings.

use std::path::{Path, PathBuf};

use super::read_lossy;
use crate::debian::changelog::{self, Entry};
use crate::init::about::{Surroundings, are_akin, split_folder};
use crate::profile::resolve::check_text;
use crate::profile::schema::BuildSystem;
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, tool};
use crate::sys::tree;
use crate::workspace::{WORK_FOLDER, patches};

const COMPRESSIONS: [&str; 3] = ["gz", "xz", "bz2"];
const DEEPEST_BUILD_FILE: usize = 3;

fn is_apart(path: &Path) -> bool {
    let is_built = || {
        path.parent() == Some(Path::new(""))
            && ["CACHEDIR.TAG", "CMakeCache.txt"]
                .iter()
                .any(|it| path.join(it).exists())
    };
    path.ends_with(".git") || path == Path::new(WORK_FOLDER) || is_built()
}

/// Copies the current folder, applies the copy's patches, and lists its files.
pub(super) fn copy_patched(to: &Path) -> Result<Vec<String>> {
    let paths = tree::walk(Path::new("."), &is_apart)?;
    tree::copy(&paths, to)?;
    tree::anchor_links(&paths, to)?;
    let applied = read_lossy(&to.join(".pc/applied-patches")).unwrap_or_default();
    for patch in patches(to)
        .iter()
        .filter(|patch| !applied.lines().any(|it| it == *patch))
    {
        let outcome = patches::run_patch(to, patch, "--forward");
        // A git checkout may have them applied, with no record of it.
        if outcome.is_err()
            && tool("patch")
                .current_dir(to)
                .args(["-p1", "--reverse", "--force", "--dry-run", "--input"])
                .arg(format!("debian/patches/{patch}"))
                .run()
                .is_err()
        {
            outcome.map_err(|error| {
                error
                    .blame_input()
                    .hint(format!("refresh or drop debian/patches/{patch}"))
            })?;
        }
    }
    Ok(paths
        .iter()
        .map(|it| it.to_string_lossy().into_owned())
        .filter(|it| !it.starts_with("debian/") && !it.starts_with(".pc/"))
        .collect())
}

fn patches(root: &Path) -> Vec<String> {
    let series = read_lossy(&root.join("debian/patches/series")).unwrap_or_default();
    series
        .lines()
        .filter_map(|it| it.split_whitespace().next())
        .filter(|it| !it.starts_with('#'))
        .map(str::to_owned)
        .collect()
}

/// The build system, and its folder if that is not the root: the shallowest build file wins.
pub fn find_build_system() -> Result<(BuildSystem, Option<String>)> {
    let is_aside = |path: &Path| {
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let is_other = [
            "test", "example", "doc", "debian", ".", "third", "vendor", "fuzz", "bench", "ossfuzz",
        ]
        .iter()
        .any(|it| name.starts_with(it));
        is_other || is_apart(path) || path.components().count() > DEEPEST_BUILD_FILE
    };
    let found = tree::walk(Path::new("."), &is_aside)?;
    let is_project = |path: &Path| {
        read_lossy(path).is_ok_and(|it| {
            it.to_lowercase()
                .replace([' ', '\t'], "")
                .contains("project(")
        })
    };
    let candidates = found
        .iter()
        .filter_map(|path| match path.file_name()?.to_str()? {
            "CMakeLists.txt" => Some((
                path.components().count(),
                u8::from(!is_project(path)) * 2 + 1,
                BuildSystem::Cmake,
                path,
            )),
            // Beside CMake, Cargo is for bindings, unless there is Rust source for CMake to drive.
            "Cargo.toml" => Some((
                path.components().count(),
                if path.with_file_name("src/lib.rs").exists() {
                    0
                } else {
                    2
                },
                BuildSystem::Cargo,
                path,
            )),
            _ => None,
        });
    let Some((_, _, system, path)) = candidates.min_by_key(|(depth, rank, _, path)| {
        (
            path.starts_with("contrib"),
            *depth,
            *rank,
            path.as_os_str().len(),
        )
    }) else {
        return Err(
            Error::input("there is no CMakeLists.txt or Cargo.toml here")
                .hint("run `init` in an unpacked upstream source; -C names another folder"),
        );
    };
    let folder = path.parent().unwrap_or(path).to_string_lossy().into_owned();
    if !folder.is_empty() && check_text("path", &folder).is_err() {
        return Err(Error::input(format!(
            "the build file is in `{folder}`, a name that make cannot work with"
        ))
        .hint("rename that folder"));
    }
    Ok((system, Some(folder).filter(|it| !it.is_empty())))
}

fn here() -> Result<PathBuf> {
    std::env::current_dir().doing("find", Path::new("."))
}

/// The name and version of each orig tarball beside the tree.
fn orig_tarballs() -> Vec<(String, String)> {
    let neighbours = files::list(Path::new("..")).unwrap_or_default();
    let parsed = neighbours.iter().filter_map(|path| {
        let (stem, compression) = path.file_name()?.to_str()?.split_once(".orig.tar.")?;
        let (name, version) = stem
            .split_once('_')
            .filter(|_| COMPRESSIONS.contains(&compression))?;
        Some((name.to_owned(), version.to_owned())).filter(|_| {
            check_text("package", name)
                .and(check_text("version", version))
                .is_ok()
        })
    });
    parsed.collect()
}

fn git(arguments: &[&str]) -> Option<String> {
    Some(tool("git").args(arguments).read().ok()?.trim().to_owned()).filter(|it| !it.is_empty())
}

/// "Name <address>" as git knows the user.
pub fn git_user() -> Option<String> {
    Some(format!(
        "{} <{}>",
        git(&["config", "user.name"])?,
        git(&["config", "user.email"])?
    ))
}

pub fn surroundings(entry: Option<&Entry>) -> Result<Surroundings> {
    let folder = here()?
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let (stem, in_folder) = split_folder(&folder);
    let is_ours = |(name, version): &(String, String)| {
        let release = version.split('+').next().unwrap_or_default();
        are_akin(name, stem)
            && in_folder
                .as_ref()
                .is_some_and(|it| it == version || it == release)
    };
    let logged = entry.map(|it| {
        (
            it.source.clone(),
            changelog::upstream_version(&it.version).to_owned(),
        )
    });
    let is_readme = |path: &PathBuf| {
        path.is_file()
            && path
                .file_stem()
                .is_some_and(|it| it.eq_ignore_ascii_case("readme"))
    };
    let readme = files::list(Path::new("."))?
        .into_iter()
        .filter(is_readme)
        .min_by_key(|it| it.as_os_str().len());
    let is_checkout = Path::new(".git").exists();
    Ok(Surroundings {
        packaged_as: logged.or(orig_tarballs()
            .into_iter()
            .filter(is_ours)
            .min_by_key(|(name, _)| name.len().abs_diff(stem.len()))),
        git_remote: is_checkout
            .then(|| git(&["remote", "get-url", "origin"]))
            .flatten(),
        git_tag: is_checkout
            .then(|| git(&["describe", "--tags", "--abbrev=0"]))
            .flatten(),
        readme: readme
            .and_then(|it| read_lossy(&it).ok())
            .unwrap_or_default()
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n"),
        folder,
    })
}
