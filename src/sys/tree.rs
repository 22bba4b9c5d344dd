//! Trees of files: listing, copying, and keeping one equal to another.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::error::Result;
use super::files::{self, IoContext};
use super::text::sha256;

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

/// A path as text that no other path has.
pub fn printable(path: &Path) -> String {
    let plain = path.to_str().filter(|it| !it.contains(char::is_control));
    plain.map_or_else(|| format!("{path:?}"), str::to_owned)
}

/// Where a link of the current folder leads, if a copy of the folder would not hold that.
pub fn target_outside(link: &Path) -> Option<PathBuf> {
    let written = fs::read_link(link).ok()?;
    let mut depth = link.components().count() - 1;
    let leaves = written.components().any(|part| {
        let next = match part {
            Component::ParentDir => depth.checked_sub(1),
            Component::Normal(_) => Some(depth + 1),
            Component::CurDir => Some(depth),
            Component::RootDir | Component::Prefix(_) => None,
        };
        next.inspect(|it| depth = *it).is_none()
    });
    link.canonicalize().ok().filter(|_| leaves)
}

/// Has the relative links of a copy that leave the tree lead where the originals do.
pub fn anchor_links(paths: &BTreeSet<PathBuf>, copy: &Path) -> Result<()> {
    let is_relative = |it: &&PathBuf| fs::read_link(it).is_ok_and(|to| to.is_relative());
    for path in paths.iter().filter(is_relative) {
        if let Some(target) = target_outside(path) {
            Content::Link(target).write(&copy.join(path), SystemTime::now())?;
        }
    }
    Ok(())
}

/// All that tells one file from another: whether it is a link or a program, and its bytes.
#[derive(PartialEq, Eq)]
pub enum Content {
    Link(PathBuf),
    File { is_program: bool, bytes: Vec<u8> },
}

impl Content {
    pub fn read(path: &Path) -> Result<Self> {
        let metadata = path.symlink_metadata().doing("read", path)?;
        if metadata.is_symlink() {
            return fs::read_link(path).map(Self::Link).doing("read", path);
        }
        Ok(Self::File {
            is_program: metadata.permissions().mode() & 0o100 != 0,
            bytes: fs::read(path).doing("read", path)?,
        })
    }

    pub fn checksum(&self) -> String {
        match self {
            Self::Link(target) => format!("link {}", sha256(target.as_os_str().as_bytes())),
            Self::File { is_program, bytes } => format!("{is_program} {}", sha256(bytes)),
        }
    }

    /// The files of one copy get one `date`, so that make takes none of them for outdated by another.
    fn write(&self, path: &Path, date: SystemTime) -> Result<()> {
        files::remove(path)?;
        files::create_dir(path.parent().unwrap_or(path))?;
        match self {
            Self::Link(target) => symlink(target, path),
            Self::File { is_program, bytes } => fs::write(path, bytes).and_then(|()| {
                let mode = if *is_program { 0o755 } else { 0o644 };
                fs::set_permissions(path, fs::Permissions::from_mode(mode))?;
                fs::File::open(path)?.set_modified(date)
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
        let content = Content::read(&root.join(path))?.checksum();
        listing.extend([OsStr::as_bytes(path.as_ref()), b"\0", content.as_bytes()].concat());
    }
    Ok(sha256(listing))
}

/// Copies these files of the current folder into a new one.
pub fn copy(paths: &BTreeSet<PathBuf>, to: &Path) -> Result<()> {
    files::remove(to)?;
    let date = SystemTime::now();
    let copy_one = |path: &PathBuf| Content::read(path)?.write(&to.join(path), date);
    paths.iter().try_for_each(copy_one)
}

/// Empties a folder, but for the paths in `kept`.
pub fn remove_all_but(folder: &Path, kept: &[&str]) -> Result<()> {
    for path in files::list(folder).unwrap_or_default() {
        let name = path.file_name().unwrap_or_default();
        let inside = |it| Path::new(it).strip_prefix(name).ok()?.to_str();
        match Vec::from_iter(kept.iter().copied().filter_map(inside)) {
            below if below.is_empty() || path.is_symlink() => files::remove(&path)?,
            below if below.contains(&"") => {}
            below => remove_all_but(&path, &below)?,
        }
    }
    Ok(())
}

/// Makes `to` hold just what `from` holds, and the folders in `kept`.
/// Only files that differ are written, so the others keep their dates.
pub fn synchronize(from: &Path, to: &Path, kept: &[&str]) -> Result<()> {
    let is_kept = |path: &Path| kept.iter().any(|it| path.starts_with(it));
    let is_real_folder = |path: &Path| path.symlink_metadata().is_ok_and(|it| it.is_dir());
    let leads_to_kept = |path: &Path| kept.iter().any(|it| Path::new(it).starts_with(path));
    let wanted = walk(from, &is_kept)?;
    files::create_dir(to)?;
    let mut entries = WalkDir::new(to).min_depth(1).into_iter();
    while let Some(entry) = entries.next() {
        let entry = entry.doing("list", to)?;
        let path = entry.path().strip_prefix(to).unwrap_or(entry.path());
        let is_folder = entry.file_type().is_dir();
        let is_wanted = match is_folder {
            true => leads_to_kept(path) || is_real_folder(&from.join(path)),
            false => wanted.contains(path),
        };
        if is_folder && (is_kept(path) || !is_wanted) {
            entries.skip_current_dir();
        }
        if !is_wanted && !is_kept(path) {
            files::remove(entry.path())?;
        }
    }
    let date = SystemTime::now();
    for path in wanted {
        let (content, target) = (Content::read(&from.join(&path))?, to.join(&path));
        if Content::read(&target).ok().as_ref() != Some(&content) {
            content.write(&target, date)?;
        }
    }
    Ok(())
}
