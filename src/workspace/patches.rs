//! Makes a copy of the source ready to build: its debian/, and its patches.

use std::fs;
use std::path::Path;

use super::{CHANGELOG, generated};
use crate::plan::Plans;
use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, cmd};

/// Gives a copy the debian/ of these plans, which may be for another suite, and applies its patches.
pub fn prepare(copy: &Path, plans: &Plans) -> Result<()> {
    generated::apply(copy, &generated::changes(copy, plans)?)?;
    apply(copy)
}

pub fn apply(copy: &Path) -> Result<()> {
    // dpkg cannot read past a byte-order mark.
    let changelog = copy.join(CHANGELOG);
    if let Some(rest) = fs::read(&changelog)
        .doing("read", &changelog)?
        .strip_prefix("\u{feff}".as_bytes())
    {
        files::write(&changelog, rest)?;
    }
    if !copy.join("debian/patches/series").exists() {
        return Ok(());
    }
    let applied = cmd!("dpkg-source --before-build {copy}").run();
    applied.map_err(|error| {
        error
            .blame_input()
            .hint("refresh or drop the patch in debian/patches")
    })?;
    // With this mark, dpkg-buildpackage would take the patches out, and packing again would compile.
    files::remove(&copy.join(".pc/.dpkg-source-unapply"))
}

/// `direction` is `--forward` or `--reverse`.
pub fn run_patch(root: &Path, patch: &str, direction: &str) -> Result<()> {
    let input = format!("debian/patches/{patch}");
    cmd!("patch -p1 --force --remove-empty-files --no-backup-if-mismatch --reject-file=- {direction} --input {input}").current_dir(root).run()
}
