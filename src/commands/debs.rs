//! The `--debs` flag, which `test`, `bundle` and `publish` share.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::host::deb::Deb;

#[derive(Debug, clap::Args)]
pub struct DebsArg {
    /// The folder of .debs [default: those of the last build]
    #[arg(long, value_name = "DIR")]
    debs: Option<PathBuf>,
}

impl DebsArg {
    pub fn open(&self) -> Result<Vec<Deb>> {
        let folder = self
            .debs
            .as_deref()
            .unwrap_or(Path::new("target/debflavor/debs"));
        let debs = match folder.exists() {
            true => Deb::open_all(folder)?,
            false => Vec::new(),
        };
        if debs.is_empty() {
            return Err(Error::input(format!("{} holds no .deb", folder.display()))
                .hint("run `debflavor build` first, or name a folder with --debs"));
        }
        Ok(debs)
    }

    /// The suite that the packages were built for.
    pub fn suite(&self) -> String {
        crate::host::system::suite()
    }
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
