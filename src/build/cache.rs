//! The compiled code that outlives a build: objects in ccache, and the crates of other people.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::buildsystem::cargo::VENDOR_FOLDER;
use crate::sys::error::Result;
use crate::sys::process::SYSTEM_PATH;
use crate::sys::{files, tree};

/// It is used where it is installed, and `--install-deps` installs it.
pub const PACKAGE: &str = "ccache";

/// The variables with which CMake compiles through ccache, which keeps its objects in `stage`.
pub fn for_cmake(stage: &Path, toolchain: &str) -> Result<Vec<(String, String)>> {
    if !SYSTEM_PATH
        .split(':')
        .any(|it| Path::new(it).join(PACKAGE).is_file())
    {
        return Ok(Vec::new());
    }
    let launcher = stage.join("cached-compiler");
    files::write_with_mode(&launcher, include_str!("cached-compiler.sh"), 0o755)?;
    let folder = std::env::var_os("CCACHE_DIR").map_or_else(|| stage.join(PACKAGE), PathBuf::from);
    let variables = [
        ("CMAKE_C_COMPILER_LAUNCHER", launcher.display().to_string()),
        (
            "CMAKE_CXX_COMPILER_LAUNCHER",
            launcher.display().to_string(),
        ),
        ("CCACHE_DIR", folder.display().to_string()),
        ("DEBFLAVOR_TOOLCHAIN", toolchain.to_owned()),
    ];
    Ok(variables
        .map(|(name, value)| (name.to_owned(), value))
        .into())
}

/// Empties Cargo's `target` folder, which served `tree`, of all but the work on crates from a registry.
/// Those never change, whereas a build script of the tree's own leaves old files behind.
pub fn keep_foreign_crates(target: &Path, tree: &Path) -> Result<()> {
    let mut locks = tree::walk(tree, &|it| {
        it.starts_with(VENDOR_FOLDER) || it.starts_with("debian")
    })?;
    locks.retain(|it| it.ends_with("Cargo.lock"));
    let read = |path: &PathBuf| {
        toml_edit::de::from_slice::<Lock>(&std::fs::read(tree.join(path)).ok()?).ok()
    };
    let crates = locks.iter().filter_map(read).flat_map(|it| it.package);
    let own: BTreeSet<String> = crates
        .filter(|it| it.source.is_none())
        .map(|it| it.name)
        .collect();
    if own.is_empty() {
        return files::remove(target);
    }
    let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
    for profile in files::list(target)? {
        if !["release", "debug"].contains(&name(&profile).as_str()) {
            files::remove(&profile)?;
            continue;
        }
        for part in files::list(&profile)? {
            if ![".fingerprint", "build", "deps"].contains(&name(&part).as_str()) {
                files::remove(&part)?;
                continue;
            }
            // Without its fingerprint, Cargo writes a crate's files in `deps` again.
            for unit in files::list(&part)? {
                if name(&unit)
                    .rsplit_once('-')
                    .is_some_and(|it| own.contains(it.0))
                {
                    files::remove(&unit)?;
                }
            }
        }
    }
    Ok(())
}

#[derive(Deserialize)]
struct Lock {
    package: Vec<Crate>,
}

#[derive(Deserialize)]
struct Crate {
    name: String,
    /// A crate that is found by its path has none.
    source: Option<String>,
}
