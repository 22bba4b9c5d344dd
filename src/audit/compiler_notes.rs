//! The command lines that compilers leave in the files that they make.

use std::path::{Path, PathBuf};

use crate::abi::names::{has_any, parts};
use crate::abi::read::headers::joined;
use crate::debian::elf::NOTE_SECTIONS;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{Run, cmd, find_program};
use crate::sys::text::distinct;

pub const MAX_RECORD_BYTES: u64 = 1 << 30;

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

/// The `-D` options of the commands that compile a library, in such a file, as `NAME` or `NAME=VALUE`.
pub fn definitions(record: &Path) -> Result<Vec<String>> {
    #[derive(serde::Deserialize)]
    struct Entry {
        command: String,
    }
    let text = files::read_lossy(record, MAX_RECORD_BYTES)?;
    let commands = match serde_json::from_str::<Vec<Entry>>(&text) {
        Ok(entries) => Vec::from_iter(entries.into_iter().map(|it| it.command)),
        Err(_) => text
            .lines()
            .filter(|it| it.contains(" -c "))
            .map(str::to_owned)
            .collect(),
    };
    let is_beside = |output: &String| {
        has_any(
            &parts(&output.replace(['/', '.', '-'], "_")),
            "test tests example examples bench benchmarks",
        )
    };
    let of_command = |command: &String| {
        let words = Vec::from_iter(joined(shlex::split(command).unwrap_or_default()));
        let is_of_library = words.iter().any(|it| it.eq_ignore_ascii_case("-fPIC"))
            && !words
                .windows(2)
                .any(|it| it[0] == "-o" && is_beside(&it[1]));
        let mut defined = Vec::new();
        for word in words.iter().filter(|_| is_of_library) {
            defined.extend(word.strip_prefix("-D").map(str::to_owned));
            defined.retain(|it: &String| word.strip_prefix("-U") != it.split('=').next());
        }
        defined
    };
    Ok(distinct(commands.iter().flat_map(of_command)))
}
