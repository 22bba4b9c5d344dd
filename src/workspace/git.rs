//! What git knows of the files under the current folder, which may lie anywhere in a checkout.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::sys::error::Result;
use crate::sys::files::{self, IoContext};
use crate::sys::process::{Run, cmd, failed};

const SUBMODULE_MODE: &[u8] = b"160000";

/// Paths are relative to the current folder, and reach into submodules.
#[derive(Default)]
pub struct Checkout {
    pub tracked: BTreeSet<PathBuf>,
    /// Neither tracked nor ignored.
    pub new: BTreeSet<PathBuf>,
    /// Submodules that are not checked out.
    pub hollow: Vec<PathBuf>,
}

impl Checkout {
    /// A tarball that was unpacked somewhere inside a checkout is no part of it.
    pub fn read() -> Result<Option<Self>> {
        let here = std::env::current_dir().doing("find", Path::new("."))?;
        let is_top =
            |folder: &Path| folder.join(".git/HEAD").exists() || folder.join(".git").is_file();
        if !here.ancestors().any(is_top) {
            return Ok(None);
        }
        let mut checkout = Self::default();
        checkout.add(Path::new(""), true)?;
        Ok(Some(checkout).filter(|it| is_top(&here) || !it.tracked.is_empty()))
    }

    fn add(&mut self, folder: &Path, is_tracked: bool) -> Result<()> {
        let path = |name: &[u8]| folder.join(OsStr::from_bytes(name));
        for entry in list(folder, &["--stage"])? {
            let name = path(
                entry
                    .splitn(2, |it| *it == b'\t')
                    .last()
                    .unwrap_or_default(),
            );
            match entry.starts_with(SUBMODULE_MODE) {
                true if files::is_present(&name.join(".git")) => self.add(&name, is_tracked)?,
                true => self.hollow.push(name),
                false if is_tracked => drop(self.tracked.insert(name)),
                false => drop(self.new.insert(name)),
            }
        }
        for entry in list(folder, &["--others", "--exclude-standard"])? {
            match entry.strip_suffix(b"/") {
                Some(other_checkout) => self.add(&path(other_checkout), false)?,
                None => drop(self.new.insert(path(&entry))),
            }
        }
        Ok(())
    }
}

fn list(folder: &Path, flags: &[&str]) -> Result<Vec<Vec<u8>>> {
    let mut git = cmd!("git ls-files -z {flags...}");
    let output = git.current_dir(Path::new(".").join(folder)).capture()?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(
            failed(&git, output.status, &Vec::from_iter(complaint.lines()))
                .note("in a git checkout, git tells which files are source"),
        );
    }
    let entries = output.stdout.split(|it| *it == 0);
    Ok(entries
        .filter(|it| !it.is_empty())
        .map(<[u8]>::to_vec)
        .collect())
}
