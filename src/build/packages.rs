//! The packages that a command works on: those of `--debs`, or else the last build's.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::LastBuild;
use crate::debian::deb::Deb;
use crate::debian::suite;
use crate::debian::supply::Supply;
use crate::plan::Plan;
use crate::sys::error::{Error, Result};
use crate::sys::{files, ui};
use crate::workspace::{Workspace, own_files, record};

/// Stands among the packages of a clean build, and names their suite.
pub const SUITE_STAMP: &str = ".suite";

pub struct Packages {
    pub debs: Vec<Deb>,
    /// The suite that they were built for.
    pub suite: String,
    pub last: Option<LastBuild>,
    /// No build replaces the last one meanwhile.
    pub lock: Option<File>,
}

impl Packages {
    /// `own` are the paths that the command writes, or reads as something other than source.
    pub fn open(folder: Option<&Path>, own: &[PathBuf]) -> Result<Packages> {
        let Some(folder) = folder else {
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

    /// Where the packages' dependencies come from in a suite, as far as profiles tell.
    pub fn supply(&self, suite: &str) -> Supply {
        let plan = || Workspace::open().and_then(|it| it.plans(suite)?.on(&it.target.host));
        match Workspace::exists().then(plan) {
            Some(Ok(plan)) => return supply(&plan, &self.debs),
            Some(Err(error)) => ui::warn(format!(
                "going on without the profiles: {}",
                error.message()
            )),
            None => {}
        }
        Supply::of(suite)
    }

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

/// That of the builds which these packages are of.
pub(super) fn supply(plan: &Plan, debs: &[Deb]) -> Supply {
    plan.supply(
        plan.builds()
            .filter(|build| debs.iter().any(|it| build.packages.contains(&it.name))),
    )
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
    crate::workspace::generated::refresh(&workspace)?;
    Ok((last.packed()?, lock))
}

fn suite_of(folder: &Path) -> String {
    let stamp = files::read_text(&folder.join(SUITE_STAMP), 1 << 10);
    stamp.map_or_else(|_| suite::of_this_machine(), |it| it.trim().to_owned())
}
