//! The upstream tree that `init` stands in: its build file and its surroundings.

use std::path::{Path, PathBuf};

use crate::buildsystem;
use crate::buildsystem::probe::about::{Surroundings, are_akin, split_folder};
use crate::buildsystem::probe::trial::Trial;
use crate::buildsystem::probe::{self, Standing, matches, starts_with_any, text_of};
use crate::debian::changelog::{self, Entry};
use crate::profile::resolve::check_text;
use crate::profile::schema::BuildSystem;
use crate::sys::error::{Error, Result};
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, cmd};
use crate::sys::text::fits;
use crate::sys::tree;
use crate::workspace::{WORK_FOLDER, patches};

const DEEPEST_BUILD_FILE: usize = 3;
const OTHER_BUILD_FILES: [(&str, &str); 7] = [
    ("*.pro", "qmake"),
    ("SConstruct", "SCons"),
    ("wscript", "Waf"),
    ("*.gpr", "GPRbuild"),
    ("WORKSPACE*", "Bazel"),
    ("Imakefile", "imake"),
    ("setup.py", "setuptools"),
];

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

/// A build system, and the folder of its top file if that is not the root.
pub type Candidate = (BuildSystem, Option<String>);

/// Those that the tree has, the one that upstream means first: by depth, by what its instructions name, and by standing.
pub fn find_build_systems(only: Option<BuildSystem>) -> Result<Vec<Candidate>> {
    let depth = |path: &Path| path.components().count();
    let is_aside = |path: &Path| {
        let others = "test example doc debian . third vendor fuzz bench ossfuzz";
        let is_other = starts_with_any(&name_of(path).to_lowercase(), others);
        is_other || is_apart(path) || depth(path) > DEEPEST_BUILD_FILE
    };
    let systems = Vec::from_iter(
        buildsystem::ALL
            .into_iter()
            .filter(|it| only.is_none_or(|only| it.0 == only)),
    );
    let (paths, instructions, mut found) = (
        tree::walk(Path::new("."), &is_aside)?,
        instructions()?,
        Vec::new(),
    );
    for (name, system) in &systems {
        let conventions = system.conventions();
        let is_named = probe::pattern(conventions.command).is_match(&instructions);
        let own = paths
            .iter()
            .filter(|path| conventions.build_files.iter().any(|it| path.ends_with(it)));
        let placed = own.map(|path| {
            let standing = system.standing(path);
            // The instructions of other build systems end in `make` too.
            let is_unsung =
                !is_named && standing != Standing::Certain || standing >= Standing::Last;
            let depth = depth(path) + usize::from(standing == Standing::Doubtful);
            (
                (
                    path.starts_with("contrib"),
                    depth,
                    is_unsung,
                    standing,
                    path.as_os_str().len(),
                ),
                *name,
                path,
            )
        });
        found.extend(placed.min_by_key(|it| it.0));
    }
    found.sort_by_key(|it| it.0);
    // A Makefile below such a file is of some part, such as the manual.
    let is_foreign = |pattern: &str, path: &Path| {
        fits(pattern, &name_of(path))
            && found
                .iter()
                .all(|it| depth(it.2) > depth(path) && it.0.3 >= Standing::Last)
    };
    let foreign = OTHER_BUILD_FILES
        .iter()
        .find(|it| paths.iter().any(|path| is_foreign(it.0, path)));
    if let Some((_, title)) = foreign.filter(|_| only.is_none()) {
        return Err(Error::input(format!(
            "this source builds with {title}, which debflavor does not drive"
        ))
        .hint("add a Makefile that calls it"));
    } else if found.is_empty() {
        let names = Vec::from_iter(systems.iter().map(|it| it.1.conventions().build_files[0]));
        return Err(
            Error::input(format!("there is no {} here", names.join(" or ")))
                .hint("run `init` in an unpacked upstream source; -C names another folder"),
        );
    }
    let candidate = |(_, system, path): (_, BuildSystem, &PathBuf)| {
        let folder = path.parent().unwrap_or(path).display().to_string();
        if !folder.is_empty() && check_text("path", &folder).is_err() {
            let fault =
                format!("the build file is in `{folder}`, a name that make cannot work with");
            return Err(Error::input(fault).hint("rename that folder"));
        }
        Ok((system, Some(folder).filter(|it| !it.is_empty())))
    };
    let mut candidates = found.into_iter().map(candidate);
    let first = candidates.next().transpose()?;
    Ok(first.into_iter().chain(candidates.flatten()).collect())
}

/// What upstream says of building it. Automake's own INSTALL is in many a tree that has left Automake.
fn instructions() -> Result<String> {
    let is_instruction =
        |path: &PathBuf| starts_with_any(&name_of(path).to_uppercase(), "README INSTALL BUILD");
    let texts = files::list(Path::new("."))?
        .into_iter()
        .filter(is_instruction)
        .map(text_of);
    Ok(texts
        .filter(|it| !it.contains("Basic Installation\n===="))
        .collect())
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

/// The files that a git checkout needs and lacks, so that a clone of it builds.
pub fn git_files(adopts: bool) -> Vec<(PathBuf, String)> {
    if !Path::new(".git").exists() {
        return Vec::new();
    }
    let ignore = "# Upstream's patterns are not meant for this folder.\n!*\n\n# What a build leaves.\n\
                  /build/\n/tmp/\n/files\n/.debhelper/\n/debhelper-build-stamp\n/autoreconf.*\n*.substvars\n*.debhelper\n*.debhelper.log\n";
    let mut own = vec![(PathBuf::from("debian/.gitignore"), ignore.to_owned())];
    let has_tarballs =
        git("for-each-ref refs/heads/pristine-tar refs/remotes/*/pristine-tar").is_some();
    if let Some(branch) = git("branch --show-current").filter(|_| has_tarballs && !adopts) {
        own.push((
            "debian/gbp.conf".into(),
            format!("[DEFAULT]\ndebian-branch = {branch}\npristine-tar = True\n"),
        ));
    }
    own.retain(|it| !files::is_present(&it.0));
    own
}
