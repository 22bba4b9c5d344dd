//! The files that a build read from beyond its source and the system's packages.

use std::collections::BTreeSet;
use std::path::Path;

use walkdir::WalkDir;

/// As the compilers' dependency files and CMake's own lists in `folder` name them. `stage` holds the source.
pub fn read_by(folder: &Path, stage: &Path) -> BTreeSet<String> {
    let is_list = |path: &Path| {
        path.extension().is_some_and(|it| it == "d")
            || path.ends_with("link.txt")
            || path.ends_with("Makefile.cmake")
    };
    let is_outside = |path: &Path| {
        let is_systems = ["/usr", "/lib", "/lib64", "/etc", "/proc", "/sys"]
            .iter()
            .any(|it| path.starts_with(it));
        path.is_absolute()
            && !path.starts_with(stage)
            && (!is_systems || path.starts_with("/usr/local"))
    };
    let mut found = BTreeSet::new();
    for entry in WalkDir::new(folder).into_iter().flatten() {
        if entry.file_type().is_file() && is_list(entry.path()) {
            let text = std::fs::read_to_string(entry.path()).unwrap_or_default();
            let words = text
                .lines()
                .filter_map(|it| shlex::split(it.trim_end_matches('\\')));
            found.extend(words.flatten().filter(|it| is_outside(Path::new(it))));
        }
    }
    found.retain(|it| Path::new(it).is_file());
    found
}
