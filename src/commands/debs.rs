//! The packages that a command works on: those of `--debs`, or else the last build's.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::build::{self, LastBuild};
use crate::error::{Error, Result};
use crate::host::deb::Deb;
use crate::host::workspace::Workspace;
use crate::host::{files, system};
use crate::workspace::{own_files, record};

/// Stands among the packages of a clean build, and names their suite.
pub const SUITE_STAMP: &str = ".suite";

#[derive(Debug, clap::Args)]
pub struct DebsArg {
    /// The folder of .debs [default: those of the last build, if it is of the current source]
    #[arg(long, value_name = "DIR")]
    debs: Option<PathBuf>,
}

pub struct Packages {
    pub debs: Vec<Deb>,
    /// The suite that they were built for.
    pub suite: String,
    pub last: Option<LastBuild>,
    /// No build replaces the last one meanwhile.
    pub lock: Option<File>,
}

impl DebsArg {
    /// `own` are the paths that the command writes, or reads as something other than source.
    pub fn open(&self, own: &[PathBuf]) -> Result<Packages> {
        let Some(folder) = &self.debs else {
            let (last, lock) = last_build(own)?;
            return Ok(Packages {
                debs: last.debs()?,
                suite: last.record.suite.clone(),
                last: Some(last),
                lock: Some(lock),
            });
        };
        if let Ok((workspace, _lock)) = Workspace::open_locked() {
            own_files::add(&workspace, own)?;
        }
        let debs = Deb::open_all(folder)?;
        if debs.is_empty() {
            return Err(Error::input(format!("{} holds no .deb", folder.display()))
                .hint("run `debflavor build` first, or name another folder with --debs"));
        }
        Ok(Packages {
            debs,
            suite: suite_of(folder),
            last: None,
            lock: None,
        })
    }
}

impl Packages {
    /// Named packages may be just those of the last build, and then what is found of them holds for it.
    pub fn recognise_last_build(&mut self) -> Result<()> {
        let folder = self.debs.first().and_then(|it| it.path.parent());
        if let (None, Some(folder)) = (&self.last, folder)
            && let Ok((workspace, lock)) = Workspace::open_locked()
            && let Ok(last) = LastBuild::open(&workspace)
            && record::checksums_of_packages(folder)? == last.record.products
        {
            (self.last, self.lock) = (Some(last), Some(lock));
        }
        Ok(())
    }
}

/// The last build, packed again if it must be, and the lock on its tree.
pub fn last_build(own: &[PathBuf]) -> Result<(LastBuild, File)> {
    if !Workspace::exists() {
        return Err(
            Error::input("there are no profiles here, and so no last build")
                .hint("name the packages, or run `debflavor build` in a source tree"),
        );
    }
    let (workspace, lock) = Workspace::open_locked()?;
    own_files::add(&workspace, own)?;
    let last = LastBuild::open(&workspace)?;
    // The tests are read from there.
    build::generate(&workspace)?;
    Ok((last.packed()?, lock))
}

fn suite_of(folder: &Path) -> String {
    let stamp = files::read_text(&folder.join(SUITE_STAMP), 1 << 10);
    stamp.map_or_else(|_| system::suite(), |it| it.trim().to_owned())
}

/// Refuses a set that no one system could install from: two files of one package.
pub fn require_one_of_each(debs: &[Deb]) -> Result<()> {
    let mut seen = std::collections::BTreeMap::new();
    for deb in debs {
        if let Some(other) = seen.insert(&deb.name, &deb.path) {
            let (first, second) = (other.display(), deb.path.display());
            return Err(
                Error::input(format!("{first} and {second} are both `{}`", deb.name))
                    .hint("keep the packages of one build in the folder"),
            );
        }
    }
    Ok(())
}
