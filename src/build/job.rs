//! What a build is asked for, and how every build begins.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::log::BuildLog;
use super::selection::Selection;
use super::tests_off;
use crate::buildsystem::{Lack, ignored_option};
use crate::plan::{Build, Plan, Plans};
use crate::sys::error::{Error, Faults, Result};
use crate::sys::tree;
use crate::workspace::inputs::{self, Inputs};
use crate::workspace::inventory::Inventory;
use crate::workspace::listing::Listing;
use crate::workspace::record::Record;
use crate::workspace::{Workspace, upstream};

pub struct Job<'a> {
    pub workspace: &'a Workspace,
    pub plans: &'a Plans,
    pub plan: &'a Plan,
    pub selection: Selection<'a>,
}

impl<'a> Job<'a> {
    pub fn log(&self) -> BuildLog<'a> {
        BuildLog::new(self.plan, self.selection.is_nocheck())
    }

    /// Notes what upstream lacks, and tells whether debian/ was made for something else.
    pub fn shows_other_lacks(&self, log: &BuildLog, listing: &Listing) -> Result<bool> {
        let can_tell = log.at("package").is_some() && !upstream::is_settled_by_hand(self.plans);
        let Some(assumed) = self.plans.plain().filter(|_| can_tell) else {
            return Ok(false);
        };
        let shown = match log.has_unreadable_objects {
            true => [Lack::Layout].into(),
            false => upstream::lacks(self.plan, listing, assumed)?,
        };
        Inventory::edit(|it| it.lacks = Some(shown.clone()))?;
        Ok(shown != *assumed)
    }

    /// Refuses the options that no file of the source names, and that nothing can therefore read.
    fn check_words(&self, sources: &BTreeSet<PathBuf>) -> Result<()> {
        let of_build = |build: &&'a Build| {
            let words = self.plan.system().words_to_find(&build.options).into_iter();
            words
                .map(|(name, word)| (build.name.as_str(), name, word))
                .collect::<Vec<_>>()
        };
        let mut unread = Vec::from_iter(self.selection.builds.iter().flat_map(of_build));
        let mut paths = sources
            .iter()
            .filter(|it| !it.starts_with("debian") || it.starts_with("debian/patches"));
        while let Some(path) = paths.next().filter(|_| !unread.is_empty()) {
            let bytes = std::fs::read(path).unwrap_or_default();
            unread.retain(|it| memchr::memmem::find(&bytes, it.2.as_bytes()).is_none());
        }
        let mut faults = Faults::default();
        unread
            .into_iter()
            .for_each(|(flavor, name, _)| faults.add(ignored_option(flavor, name, None)));
        faults.finish(())
    }

    /// Copies the source, and returns the new build's record so far.
    /// The last build is withdrawn, so that it is not taken for this one if this one fails.
    pub fn begin(&self, sources: &BTreeSet<PathBuf>, copy: &Path) -> Result<Record> {
        let folder = self.workspace.work("debs")?;
        let before = Record::read(&folder).unwrap_or_default();
        Record::withdraw(&folder)?;
        self.check_words(sources)?;
        let inputs = Inputs::read(self.workspace, self.plans, sources)?;
        tree::copy(sources, copy)?;
        let after = Inputs::read(self.workspace, self.plans, sources)?;
        if let Some(change) = inputs::difference(&inputs.compiled, &after.compiled) {
            return Err(
                Error::input(format!("{change} while the source was being copied"))
                    .hint("run the command again"),
            );
        }
        let builds = self.selection.names();
        // Compiling the same source again mends no test.
        let is_same = before.inputs.compiled == inputs.compiled
            && before.builds == builds
            && (&before.suite, &before.architecture) == (&self.plan.suite, &self.plan.architecture);
        Ok(Record {
            suite: self.plan.suite.clone(),
            architecture: self.plan.architecture.clone(),
            profiles: self.selection.profiles.clone(),
            builds,
            inputs,
            failed_tests: if is_same {
                before.failed_tests
            } else {
                Default::default()
            },
            tests_off: tests_off::planned(self.plan, &self.selection),
            ..Record::default()
        })
    }
}
