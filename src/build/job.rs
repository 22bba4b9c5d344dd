//! What a build is asked for, and how every build begins.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::log::BuildLog;
use super::selection::Selection;
use super::tests_off;
use crate::buildsystem::Lack;
use crate::plan::{Plan, Plans};
use crate::sys::error::{Error, Result};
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
        BuildLog::new(self.plans, self.plan, self.selection.is_nocheck())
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

    /// Copies the source, and returns the new build's record so far.
    /// The last build is withdrawn, so that it is not taken for this one if this one fails.
    pub fn begin(&self, sources: &BTreeSet<PathBuf>, copy: &Path) -> Result<Record> {
        let folder = self.workspace.work("debs")?;
        let before = Record::read(&folder).unwrap_or_default();
        Record::withdraw(&folder)?;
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
            && before.suite == self.plan.suite;
        Ok(Record {
            suite: self.plan.suite.clone(),
            builds,
            inputs,
            failed_tests: if is_same {
                before.failed_tests
            } else {
                Default::default()
            },
            tests_off: tests_off::planned(&self.selection),
            ..Record::default()
        })
    }
}
