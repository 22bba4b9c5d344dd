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
    let headers = |is_common: bool| {
        let packages = contents
            .iter()
            .filter(move |it| it.0.ends_with("-common-dev") == is_common);
        let paths = packages
            .flat_map(|it| &it.1)
            .filter(|it| it.starts_with("usr/include"));
        // Through no link, so that the way back to the root is known.
        paths.filter(|it| {
            root.join(it)
                .canonicalize()
                .is_ok_and(|real| real == root.join(it) && real.is_file())
        })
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
            it.iter()
                .rev()
                .zip(copy.iter().rev())
                .take_while(|(a, b)| a == b)
                .count()
        };
        if let Some(original) = same.max_by_key(shared_end) {
            let target = Path::new(&"../".repeat(copy.iter().count() - 1)).join(original);
            files::remove(&root.join(copy))?;
            symlink(target, root.join(copy)).doing("write", copy)?;
        }
    }
    Ok(())
}
