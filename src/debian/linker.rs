//! The shared libraries that this host's dynamic linker finds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{Run, cmd};

/// Each soname of the linker's cache, with the file that a native program gets.
pub fn cached_libraries() -> Result<BTreeMap<String, PathBuf>> {
    let listing = cmd!("/sbin/ldconfig -p").read()?;
    let entries = listing.lines().filter_map(|line| {
        let (name, path) = line.split_once(" => ")?;
        Some((name.split_whitespace().next()?.to_owned(), path.into()))
    });
    // The preferred file comes first, and the last insertion wins.
    Ok(entries.rev().collect())
}

/// The same for another architecture, which the cache leaves out.
pub fn foreign_libraries(multiarch: &str) -> BTreeMap<String, PathBuf> {
    let listed = ["/lib", "/usr/lib"].map(|it| files::list(&Path::new(it).join(multiarch)));
    let paths = listed.into_iter().flatten().flatten();
    paths
        .filter_map(|it| Some((it.file_name()?.to_str()?.to_owned(), it.clone())))
        .collect()
}
