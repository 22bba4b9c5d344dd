//! The upstream tree that `init` stands in: its build file and its surroundings.

use std::path::{Path, PathBuf};

use crate::buildsystem::probe::about::{Surroundings, are_akin, split_folder};
use crate::buildsystem::probe::trial::Trial;
use crate::buildsystem::probe::{self, matches, starts_with_any, text_of};
use crate::debian::changelog::{self, Entry};
use crate::profile::resolve::check_text;
use crate::profile::schema::BuildSystem;
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, cmd};
use crate::sys::tree;
use crate::workspace::{WORK_FOLDER, patches};

const DEEPEST_BUILD_FILE: usize = 3;

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().display().to_string()
}

fn is_apart(path: &Path) -> bool {
    let marks = probe::all_conventions().map(|it| path.join(it.built_mark));
    let is_built = path.components().count() == 1 && marks.iter().any(|it| it.exists());
    path.ends_with(".git") || path == Path::new(WORK_FOLDER) || is_built
}

/// Gives the trial a copy of the current folder, with its patches applied, unless it has one.
pub fn copy_into(trial: &mut Trial) -> Result<()> {
    let copy = &trial.path("source");
    if copy.exists() {
        return Ok(());
    }
    let paths = tree::walk(Path::new("."), &is_apart)?;
    tree::copy(&paths, copy)?;
    tree::anchor_links(&paths, copy)?;
    let listed = |file| matches(&text_of(copy.join(file)), r"(?m)^\s*([^#\s]\S*)");
    let (series, applied) = (
        listed("debian/patches/series"),
        listed(".pc/applied-patches"),
    );
    for patch in series.iter().filter(|it| !applied.contains(it)) {
        // A git checkout may have them applied, with no record of it.
        let mut undo = cmd!("patch -p1 --reverse --force --dry-run --input debian/patches/{patch}");
        if let Err(error) = patches::run_patch(copy, patch, "--forward")
            && undo.current_dir(copy).run().is_err()
        {
            let hint = format!("refresh or drop debian/patches/{patch}");
            return Err(error.blame_input().hint(hint));
        }
    }
    let sources = paths.iter().map(|it| it.display().to_string());
    trial.sources = Vec::from_iter(sources.filter(|it| !starts_with_any(it, "debian/ .pc/")));
    Ok(())
}

/// The build system, and its folder if that is not the root: the shallowest build file wins.
pub fn find_build_system() -> Result<(BuildSystem, Option<String>)> {
    let depth = |path: &Path| path.components().count();
    let is_aside = |path: &Path| {
        let others = "test example doc debian . third vendor fuzz bench ossfuzz";
        let is_other = starts_with_any(&name_of(path).to_lowercase(), others);
        is_other || is_apart(path) || depth(path) > DEEPEST_BUILD_FILE
    };
    let names = probe::all_conventions().map(|it| it.build_file);
    let paths = tree::walk(Path::new("."), &is_aside)?;
    let candidates = paths.iter().filter_map(|path| {
        let system = crate::buildsystem::ALL[names.iter().position(|it| path.ends_with(it))?].0;
        let (rank, length) = (
            crate::buildsystem::of(system).rank(path),
            path.as_os_str().len(),
        );
        let order = (path.starts_with("contrib"), depth(path), rank, length);
        Some((order, system, path))
    });
    let Some((_, system, path)) = candidates.min_by_key(|it| it.0) else {
        let error = Error::input(format!("there is no {} here", names.join(" or ")));
        return Err(
            error.hint("run `init` in an unpacked upstream source; -C names another folder")
        );
    };
    let folder = path.parent().unwrap_or(path).display().to_string();
    if !folder.is_empty() && check_text("path", &folder).is_err() {
        let fault = format!("the build file is in `{folder}`, a name that make cannot work with");
        return Err(Error::input(fault).hint("rename that folder"));
    }
    Ok((system, Some(folder).filter(|it| !it.is_empty())))
}

/// The name and version of the orig tarball beside the tree that suits the folder's name best.
fn orig_tarball(folder: &str) -> Option<(String, String)> {
    let (stem, in_folder) = split_folder(folder);
    let tarball = probe::pattern(r"^([^_]+)_(.+)\.orig\.tar\.(?:gz|xz|bz2)$");
    let neighbours = files::list(Path::new("..")).ok()?;
    let ours = neighbours.iter().filter_map(|path| {
        let file = name_of(path);
        let (_, [name, version]) = tarball.captures(&file)?.extract();
        let valid = check_text("package", name).and(check_text("version", version));
        let is_this = [version, version.split('+').next()?].contains(&in_folder.as_deref()?);
        (valid.is_ok() && is_this && are_akin(name, stem)).then(|| (name.into(), version.into()))
    });
    ours.min_by_key(|it: &(String, String)| it.0.len().abs_diff(stem.len()))
}

fn git(words: &str) -> Option<String> {
    let words = words.split(' ');
    let answer = (|| cmd!("git {words...}").read())().ok()?;
    Some(answer.trim().to_owned()).filter(|it| !it.is_empty())
}

/// "Name <address>" as git knows the user.
pub fn git_user() -> Option<String> {
    let (name, address) = (git("config user.name")?, git("config user.email")?);
    Some(format!("{name} <{address}>"))
}

pub fn surroundings(entry: Option<&Entry>) -> Result<Surroundings> {
    let folder = name_of(&std::env::current_dir().doing("find", Path::new("."))?);
    let logged = entry.map(|it| {
        (
            it.source.clone(),
            changelog::upstream_version(&it.version).into(),
        )
    });
    let is_readme = |path: &PathBuf| {
        path.is_file() && (path.file_stem()).is_some_and(|it| it.eq_ignore_ascii_case("readme"))
    };
    let readmes = files::list(Path::new("."))?.into_iter().filter(is_readme);
    let readme = readmes.min_by_key(|it| it.as_os_str().len()).map(text_of);
    let readme = readme.unwrap_or_default().replace("\r\n", "\n");
    let of_checkout = |words| Path::new(".git").exists().then(|| git(words))?;
    Ok(Surroundings {
        packaged_as: logged.or(orig_tarball(&folder)),
        git_remote: of_checkout("remote get-url origin"),
        git_tag: of_checkout("describe --tags --abbrev=0"),
        readme: readme.trim_start_matches('\u{feff}').to_owned(),
        folder,
    })
}
