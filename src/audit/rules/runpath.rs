//! No RPATH or RUNPATH leads to where the package was built.

use std::path::{Path, PathBuf};

use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{folder_of, merged};
use crate::audit::set::Set;

const SYSTEM_FOLDERS: [&str; 9] = [
    "usr/lib",
    "usr/lib32",
    "usr/lib64",
    "usr/libexec",
    "usr/bin",
    "usr/sbin",
    "usr/share",
    "usr/local",
    "opt",
];

pub fn check(set: &Set) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (package, binary) in set.binaries() {
        let is_shipped = |folder: &Path| folder.iter().count() > 1 && set.holder(folder).is_some();
        for entry in &binary.elf.runpath {
            let trouble = match resolve(&binary.path, entry) {
                // The dynamic linker ignores a path that is empty as a whole.
                None if entry.is_empty() && binary.elf.runpath.len() == 1 => continue,
                None => "which depends on the folder that a program is started in",
                Some(folder) if is_shipped(&folder) || is_on_systems(&folder) => continue,
                Some(_) => "which is a folder of the machine that built it",
            };
            let path = binary.path.display();
            let message = format!("/{path} looks for libraries in `{entry}`, {trouble}");
            let finding = Rule::BuildRunpath.error(package.name(), binary.name(), message);
            findings.push(finding.fix("install it with the build system and do not copy it from the build folder, or link it without -rpath"));
        }
    }
    findings
}

/// The merged folder that an entry names, unless it is relative.
pub fn resolve(binary: &Path, entry: &str) -> Option<PathBuf> {
    let origin = format!("/{}", folder_of(binary).display());
    let entry = entry
        .replace("${ORIGIN}", &origin)
        .replace("$ORIGIN", &origin);
    let entry = entry.replace("${LIB}", "lib").replace("$LIB", "lib");
    entry.starts_with('/').then(|| merged(Path::new(&entry)))
}

fn is_on_systems(folder: &Path) -> bool {
    let build_folders = ["build", "_build", "tmp", ".libs", "src"];
    let is_build = |part: &std::ffi::OsStr| build_folders.iter().any(|it| part == *it);
    SYSTEM_FOLDERS.iter().any(|it| folder.starts_with(it)) && !folder.iter().any(is_build)
}
