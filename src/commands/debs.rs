//! The `--debs` flag, which `test`, `bundle` and `publish` share.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::host::deb::Deb;
use crate::host::workspace::Workspace;
use crate::host::{files, system};

/// Stands among the packages of a clean build, and names their suite.
pub const SUITE_STAMP: &str = ".suite";

#[derive(Debug, clap::Args)]
pub struct DebsArg {
    /// The folder of .debs [default: those of the last build]
    #[arg(long, value_name = "DIR")]
    debs: Option<PathBuf>,
}

impl DebsArg {
    pub fn open(&self) -> Result<Vec<Deb>> {
        read(&self.folder(Workspace::built_debs)?)
    }

    /// For packages that reach users: those of the last build must have passed the guard and the audit.
    pub fn open_accepted(&self) -> Result<Vec<Deb>> {
        read(&self.folder(Workspace::accepted_debs)?)
    }

    /// The suite that the packages were built for.
    pub fn suite(&self) -> String {
        self.folder(Workspace::built_debs)
            .map_or_else(|_| system::suite(), |it| suite_of(&it))
    }

    fn folder(&self, of_workspace: fn(&Workspace) -> Result<PathBuf>) -> Result<PathBuf> {
        match &self.debs {
            Some(folder) => Ok(folder.clone()),
            None if Workspace::exists() => of_workspace(&Workspace::open()?),
            None => Err(Error::input("there are no profiles here, and so no last build")
                .hint("name a folder of packages with --debs, or run `debflavor build` in a source tree")),
        }
    }
}

fn read(folder: &Path) -> Result<Vec<Deb>> {
    let debs = Deb::open_all(folder)?;
    if debs.is_empty() {
        return Err(Error::input(format!("{} holds no .deb", folder.display()))
            .hint("run `debflavor build` first, or name another folder with --debs"));
    }
    Ok(debs)
}

pub fn suite_of(folder: &Path) -> String {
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
