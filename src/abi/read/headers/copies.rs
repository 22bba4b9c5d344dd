//! A flavor's -dev package holds copies of some headers of the -common-dev package.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};

/// Turns each copy in a scratch tree into a link, so that a header is read once, and under one name.
/// `contents` has the name and the paths of each package in the tree.
pub fn link_copies(root: &Path, contents: &[(&str, Vec<PathBuf>)]) -> Result<()> {
    let root = root.canonicalize().doing("find", root)?;
    // Through no link, so that the way back to the root is known.
    let is_plain = |path: PathBuf| {
        path.canonicalize()
            .is_ok_and(|it| it == path && it.is_file())
    };
    let headers = |is_common: bool| {
        let is_wanted = move |name: &str| name.ends_with("-common-dev") == is_common;
        let packages = contents.iter().filter(move |it| is_wanted(it.0));
        let paths = packages.flat_map(|it| &it.1);
        paths.filter(|it| it.starts_with("usr/include") && is_plain(root.join(it)))
    };
    let mut common: BTreeMap<_, Vec<&PathBuf>> = BTreeMap::new();
    headers(true).for_each(|it| common.entry(it.file_name()).or_default().push(it));
    if common.is_empty() {
        return Ok(());
    }
    let read = |path: &Path| fs::read(root.join(path)).ok();
    for copy in headers(false) {
        let namesakes = common.get(&copy.file_name()).into_iter().flatten();
        let same = namesakes.filter(|it| **it != copy && read(it) == read(copy));
        let shared_end = |it: &&&PathBuf| {
            let parts = it.iter().rev().zip(copy.iter().rev());
            parts.take_while(|(a, b)| a == b).count()
        };
        if let Some(original) = same.max_by_key(shared_end) {
            let target = Path::new(&"../".repeat(copy.iter().count() - 1)).join(original);
            files::remove(&root.join(copy))?;
            symlink(target, root.join(copy)).doing("write", copy)?;
        }
    }
    Ok(())
}
