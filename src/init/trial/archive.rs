//! The host's own sources, for a trial: which package holds a file, and that package's .deb.

use std::cell::OnceCell;
use std::fs::File;
use std::path::{Path, PathBuf};

use crate::debian::archive::lists::Lists;
use crate::debian::contents::Need;
use crate::debian::suite;
use crate::sys::error::Result;
use crate::sys::process::Run;
use crate::sys::{files, system};

#[derive(Default)]
pub struct Archive(OnceCell<(Lists, File)>);

impl Archive {
    /// Fetches the lists on first use, unless they are fresh.
    fn lists(&self) -> Result<&Lists> {
        if let Some((lists, _)) = self.0.get() {
            return Ok(lists);
        }
        let folder = system::cache_dir()?
            .join("apt")
            .join(suite::of_this_machine());
        let lists = Lists::new(folder, Vec::new());
        let lock = lists.lock()?;
        // One source that cannot be reached must not stop us; a real lack shows later.
        let _ = lists.update_contents("Fetching apt's lists into the cache");
        Ok(&self.0.get_or_init(|| (lists, lock)).0)
    }

    /// The .debs that apt would install to meet the relations on this host.
    pub fn download(&self, relations: &[String], into: &Path) -> Result<Vec<PathBuf>> {
        files::create_dir(&into.join("partial"))?;
        let (wanted, lists) = (relations.join(", "), self.lists()?);
        let mut get = lists.apt("apt-get");
        get.arg(format!("-oDir::Cache::archives={}", into.display()));
        get.args([
            "satisfy",
            "--download-only",
            "--yes",
            "--no-install-recommends",
            "--",
            &wanted,
        ]);
        get.run_logged(
            &format!("Borrowing {wanted} for the trial; nothing is installed"),
            &lists.log(),
        )?;
        files::list_with_extension(into, "deb")
    }

    /// For each need, the packages that meet it, each with its distance from the usual place.
    pub fn holders(&self, needs: &[Need], multiarch: &str) -> Result<Vec<Vec<(usize, String)>>> {
        if needs.is_empty() {
            return Ok(Vec::new());
        }
        let found = self
            .lists()?
            .search(&Vec::from_iter(needs.iter().map(Need::mark)))?;
        let holders = |need: &Need| {
            let placed = found.iter().filter_map(|(path, package)| {
                Some((need.distance(path, multiarch)?, package.clone()))
            });
            placed.collect()
        };
        Ok(needs.iter().map(holders).collect())
    }
}
