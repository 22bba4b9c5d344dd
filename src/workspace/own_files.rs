//! Files in the tree that belong to a run of ours, such as a report or a bundle. They are no source,
//! and so never make the last build stale.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{WORK_FOLDER, Workspace};
use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};

const LIST: &str = "own-files";

/// Files and folders, relative to the tree.
pub fn read() -> BTreeSet<PathBuf> {
    let bytes = std::fs::read(Path::new(WORK_FOLDER).join(LIST)).unwrap_or_default();
    let names = bytes.split(|it| *it == 0).filter(|it| !it.is_empty());
    names.map(|it| OsStr::from_bytes(it).into()).collect()
}

/// Enters those of the paths that lie in the tree, and any file that our output is redirected to.
/// The caller holds the tree's lock.
pub fn add(workspace: &Workspace, paths: &[PathBuf]) -> Result<()> {
    let here = std::env::current_dir().doing("find", Path::new("."))?;
    let streams = [1, 2].map(|it| std::fs::read_link(format!("/proc/self/fd/{it}")));
    let streams = streams.into_iter().flatten().filter(|it| it.is_absolute());
    let inside = paths.iter().cloned().chain(streams).filter_map(|path| {
        let path = here.join(path);
        let (there, real) = path
            .ancestors()
            .find_map(|it| Some((it, it.canonicalize().ok()?)))?;
        let path = real.join(path.strip_prefix(there).ok()?);
        Some(
            path.strip_prefix(&here)
                .ok()?
                .components()
                .collect::<PathBuf>(),
        )
    });
    let old = read();
    let mut new = old.clone();
    // A name that is used again may be that of source.
    new.retain(|it| files::is_present(it));
    new.extend(inside.filter(|it| !it.as_os_str().is_empty() && !it.starts_with(WORK_FOLDER)));
    if new == old {
        return Ok(());
    }
    let names = new
        .iter()
        .map(|it| [it.as_os_str().as_bytes(), b"\0"].concat());
    files::write(&workspace.work(LIST)?, names.collect::<Vec<_>>().concat())
}
