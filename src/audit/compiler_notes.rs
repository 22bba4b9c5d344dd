//! The command lines that compilers leave in the files that they make.

use std::path::{Path, PathBuf};

use crate::debian::elf::NOTE_SECTIONS;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{Run, cmd, find_program};

/// Without binutils there are none to be seen.
pub fn read(path: &Path) -> Result<Vec<String>> {
    if find_program("readelf").is_none() {
        return Ok(Vec::new());
    }
    let dumps = NOTE_SECTIONS.map(|it| format!("--string-dump={it}"));
    let output =
        cmd!("readelf --decompress --debug-dump=no-follow-links {dumps...} {path}").capture()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let is_note = |it: &&str| it.contains("  GNU ") || it.contains("clang") && it.contains(" -");
    Ok(text.lines().filter(is_note).map(str::to_owned).collect())
}

/// Stands among built packages, with a file of compilers' command lines for each build.
pub const RECORDS_FOLDER: &str = ".compiled";

/// Each build's name and file, in a folder of packages.
pub fn records_in(folder: &Path) -> Vec<(String, PathBuf)> {
    let paths = files::list(&folder.join(RECORDS_FOLDER)).unwrap_or_default();
    let named = |it: PathBuf| Some((it.file_name()?.to_str()?.to_owned(), it));
    paths.into_iter().filter_map(named).collect()
}
