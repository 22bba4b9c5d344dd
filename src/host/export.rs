//! A clean copy of the source tree, and keeping a build's copy equal to it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::files::{self, IoContext, UNFINISHED_SUFFIX};
use super::generated::{self, BACKUP_SUFFIX};
use super::process::{Run, tool};
use super::workspace::WORK_FOLDER;
use crate::error::Result;
use crate::plan::Plans;
use crate::text::sha256;

/// Files and links under `root`, relative to it, but for what `skips` and all below that.
pub fn walk(root: &Path, skips: &dyn Fn(&Path) -> bool) -> Result<BTreeSet<PathBuf>> {
    let relative = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
    let entries = WalkDir::new(root).min_depth(1).into_iter();
    let mut found = BTreeSet::new();
    for entry in entries.filter_entry(|it| !skips(&relative(it.path()))) {
        let entry = entry.doing("list", root)?;
        if entry.file_type().is_file() || entry.file_type().is_symlink() {
            found.insert(relative(entry.path()));
        }
    }
    Ok(found)
}

/// The files of the current folder that are source: not git's, not ignored by it, and not built.
pub fn source_files(plans: &Plans) -> Result<BTreeSet<PathBuf>> {
    let known = known_to_git()?;
    let is_ignored = |path: &Path| {
        // Upstream's .gitignore knows nothing of debian/ and quilt. A submodule is listed as a whole.
        let is_packaging = path.starts_with("debian") || path.starts_with(".pc");
        known.as_ref().is_some_and(|known| {
            let holds_known = known
                .range(path.to_owned()..)
                .next()
                .is_some_and(|it| it.starts_with(path));
            !is_packaging && !holds_known && !path.ancestors().any(|it| known.contains(it))
        })
    };
    walk(Path::new("."), &|path| {
        is_product(path, plans) || is_ignored(path)
    })
}

fn known_to_git() -> Result<Option<BTreeSet<PathBuf>>> {
    if !Path::new(".git").exists() {
        return Ok(None);
    }
    let mut git = tool("git");
    git.args([
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ]);
    let listing = git.read()?;
    Ok(Some(
        listing.split_terminator('\0').map(PathBuf::from).collect(),
    ))
}

/// What a build, a tool or we ourselves left in the tree.
fn is_product(path: &Path, plans: &Plans) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let ends = |suffixes: &[&str]| suffixes.iter().any(|it| name.ends_with(it));
    let plan = plans.common();
    let is_debhelpers = || {
        [
            "build",
            "tmp",
            "files",
            ".debhelper",
            "debhelper-build-stamp",
        ]
        .contains(&name.as_ref())
            || ends(&[".substvars", ".debhelper", ".debhelper.log"])
            || plan.package(&name).is_some()
    };
    let is_build_folder = || {
        ["CACHEDIR.TAG", "CMakeCache.txt"]
            .iter()
            .any(|it| path.join(it).exists())
    };
    let is_package = || {
        let mut names = plan
            .packages
            .iter()
            .map(|it| &it.name)
            .chain([&plan.source.name]);
        ends(&[".deb", ".changes", ".buildinfo"]) && names.any(|it| name.starts_with(it))
    };
    name == ".git"
        || path == Path::new(WORK_FOLDER)
        || ends(&[UNFINISHED_SUFFIX, BACKUP_SUFFIX])
        || (path.parent() == Some(Path::new("debian")) && is_debhelpers())
        || (path.parent() == Some(Path::new("")) && is_build_folder())
        || is_package()
}

/// All that tells one file from another: whether it is a link or a program, and its bytes.
#[derive(PartialEq, Eq)]
enum Content {
    Link(PathBuf),
    File { is_program: bool, bytes: Vec<u8> },
}

impl Content {
    fn read(path: &Path) -> Result<Self> {
        let metadata = path.symlink_metadata().doing("read", path)?;
        if metadata.is_symlink() {
            return fs::read_link(path).map(Self::Link).doing("read", path);
        }
        Ok(Self::File {
            is_program: metadata.permissions().mode() & 0o100 != 0,
            bytes: fs::read(path).doing("read", path)?,
        })
    }

    fn write(&self, path: &Path) -> Result<()> {
        files::remove(path)?;
        files::create_dir(path.parent().unwrap_or(path))?;
        match self {
            Self::Link(target) => symlink(target, path),
            Self::File { is_program, bytes } => fs::write(path, bytes).and_then(|()| {
                let mode = if *is_program { 0o755 } else { 0o644 };
                fs::set_permissions(path, fs::Permissions::from_mode(mode))
            }),
        }
        .doing("write", path)
    }
}

/// A checksum of these files under `root`, with their names.
pub fn fingerprint<'a>(
    root: &Path,
    paths: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<String> {
    let mut listing = Vec::new();
    for path in paths {
        let content = match Content::read(&root.join(path))? {
            Content::Link(target) => format!("link {}", sha256(target.as_os_str().as_bytes())),
            Content::File { is_program, bytes } => format!("{is_program} {}", sha256(bytes)),
        };
        listing.extend([OsStr::as_bytes(path.as_ref()), b"\0", content.as_bytes()].concat());
    }
    Ok(sha256(listing))
}

/// Copies these files of the current folder into a new one.
pub fn copy(paths: &BTreeSet<PathBuf>, to: &Path) -> Result<()> {
    files::remove(to)?;
    paths
        .iter()
        .try_for_each(|path| Content::read(path)?.write(&to.join(path)))
}

/// Gives a copy the debian/ of these plans, which may be for another suite, and applies its patches.
pub fn prepare(copy: &Path, plans: &Plans) -> Result<()> {
    generated::apply(copy, &generated::changes(copy, plans)?)?;
    if !copy.join("debian/patches/series").exists() {
        return Ok(());
    }
    let applied = tool("dpkg-source").arg("--before-build").arg(copy).run();
    applied.map_err(|error| {
        error
            .blame_input()
            .hint("refresh or drop the patch in debian/patches")
    })?;
    // With this mark, dpkg-buildpackage would take the patches out again, and all would compile anew.
    files::remove(&copy.join(".pc/.dpkg-source-unapply"))
}

/// Makes `to` hold just what `from` holds, and the folders in `kept`.
/// Only files that differ are written, so compilers see what changed.
pub fn synchronize(from: &Path, to: &Path, kept: &[&str]) -> Result<()> {
    let is_kept = |path: &Path| kept.iter().any(|it| path.starts_with(it));
    let wanted = walk(from, &is_kept)?;
    files::create_dir(to)?;
    let mut entries = WalkDir::new(to).min_depth(1).into_iter();
    while let Some(entry) = entries.next() {
        let entry = entry.doing("list", to)?;
        let path = entry.path().strip_prefix(to).unwrap_or(entry.path());
        let is_folder = entry.file_type().is_dir();
        let is_wanted = match is_folder {
            true => from
                .join(path)
                .symlink_metadata()
                .is_ok_and(|it| it.is_dir()),
            false => wanted.contains(path),
        };
        if is_folder && (is_kept(path) || !is_wanted) {
            entries.skip_current_dir();
        }
        if !is_wanted && !is_kept(path) {
            files::remove(entry.path())?;
        }
    }
    for path in wanted {
        let (content, target) = (Content::read(&from.join(&path))?, to.join(&path));
        if Content::read(&target).ok().as_ref() != Some(&content) {
            content.write(&target)?;
        }
    }
    Ok(())
}
