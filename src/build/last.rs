//! The last build, which commands take only while it is of the current source, profiles and changelog.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::packing;
use crate::abi::guard::check;
use crate::audit::{self, Context};
use crate::debian::deb::Deb;
use crate::plan::{Plan, Plans};
use crate::sys::error::{Error, Result};
use crate::sys::text::sha256;
use crate::sys::{files, tree};
use crate::testbed::{self, Status};
use crate::workspace::inputs::{self, Inputs};
use crate::workspace::inventory::Change;
use crate::workspace::record::{self, Pass, Record, Sections};
use crate::workspace::source::Source;
use crate::workspace::{BASELINE_FOLDER, Workspace, adoption};

/// Whoever has one holds the tree's lock.
pub struct LastBuild {
    workspace: Workspace,
    plans: Plans,
    pub plan: Plan,
    pub folder: PathBuf,
    pub record: Record,
    /// The symbols files and overrides as they are now.
    packed: inputs::Checksums,
    /// What came and went, if this command made the packages.
    pub changes: Option<Vec<Change>>,
    /// What a person should know of this run.
    pub notes: Vec<String>,
}

fn stale(change: &str) -> Error {
    Error::judged(format!("the last build is stale: {change} since the last build"))
        .hint("run `debflavor build`, or name packages yourself; keep what is no source out of the tree, or have git ignore it")
}

impl LastBuild {
    /// A build that has just ended.
    pub(super) fn new(workspace: &Workspace, record: Record, changes: Vec<Change>) -> Result<Self> {
        Ok(Self {
            changes: Some(changes),
            ..Self::recorded(workspace, record)?
        })
    }

    fn recorded(workspace: &Workspace, record: Record) -> Result<Self> {
        let (plans, mut workspace) = (workspace.plans(&record.suite)?, workspace.clone());
        workspace.target.host.clone_from(&record.architecture);
        Ok(Self {
            plan: plans.on(&workspace.target.host)?,
            plans,
            folder: workspace.work("debs")?,
            packed: record.inputs.packed.clone(),
            record,
            workspace,
            changes: None,
            notes: Vec::new(),
        })
    }

    /// The last build, if nothing has changed since that would have to be compiled.
    pub fn open(workspace: &Workspace) -> Result<Self> {
        let plans = workspace.plans(&workspace.recorded_suite())?;
        workspace.built_debs()?;
        Self::of_source(workspace, &Source::list(&plans)?)
    }

    pub(super) fn of_source(workspace: &Workspace, source: &Source) -> Result<Self> {
        let record = Record::read(&workspace.built_debs()?).ok_or_else(|| {
            Error::judged("the last build failed, did not finish, or was made by another release of debflavor")
                .hint("run `debflavor build`")
        })?;
        let mut last = Self::recorded(workspace, record)?;
        let record = &last.record;
        let sources = match record.local {
            Some(_) => &source.files,
            None => &source.released(),
        };
        let now = Inputs::read(workspace, &last.plans, sources)?;
        let change = inputs::difference(&record.inputs.compiled, &now.compiled).or_else(|| {
            inputs::difference(&record.outside, &inputs::of_outside(record.outside.keys()))
        });
        let products = record::checksums_of_packages(&last.folder)?;
        if let Some(change) = change.or_else(|| inputs::difference(&record.products, &products)) {
            return Err(stale(&change));
        }
        last.packed = now.packed;
        Ok(last)
    }

    /// Why its packages, if they are outdated, cannot be packed again.
    pub(super) fn obstacle_to_packing(&self) -> Option<Error> {
        let change = inputs::difference(&self.record.inputs.packed, &self.packed)?;
        match packing::obstacle(&self.workspace, &self.plan, &self.record) {
            Ok(why) => {
                Some(stale(&change).note(format!("it cannot be packed again, since {}", why?)))
            }
            Err(error) => Some(error),
        }
    }

    /// The same build, in packages that have the current symbols files and overrides.
    pub fn packed(mut self) -> Result<Self> {
        if self.record.inputs.packed == self.packed {
            return Ok(self);
        }
        if let Some(error) = self.obstacle_to_packing() {
            return Err(error);
        }
        self.record.inputs.packed.clone_from(&self.packed);
        self.changes = Some(packing::pack_again(
            &self.workspace,
            &self.plans,
            &self.plan,
            &mut self.record,
        )?);
        self.packed.clone_from(&self.record.inputs.packed);
        Ok(self)
    }

    pub fn debs(&self) -> Result<Vec<Deb>> {
        Deb::open_all(&self.folder)
    }

    /// A hand-written debian/control may lack what a file that moved calls for.
    fn require_breaks(&self) -> Result<()> {
        if !crate::render::is_hand_written(&self.plans, "debian/control") {
            return Ok(());
        }
        for deb in self.debs()? {
            for (_, relation) in self.plans.breaks.iter().filter(|it| it.0 == deb.name) {
                let old = relation.split(' ').next().unwrap_or_default();
                if !deb
                    .relations("Replaces")
                    .concat()
                    .iter()
                    .any(|it| it.name == old)
                {
                    return Err(Error::judged(format!(
                        "{} has taken files of {old}, and does not replace that",
                        deb.name
                    ))
                    .hint(format!(
                        "add `{relation}` to its Breaks and Replaces in debian/control"
                    )));
                }
            }
        }
        Ok(())
    }

    /// Audits the packages, with the profiles' waivers.
    pub fn audit(&self, lintian: bool) -> Result<audit::Report> {
        audit::check_waivers(&self.plan.waivers)?;
        let (context, debs) = (
            Context::new(Some(&self.plan), Some(&self.folder), lintian),
            self.debs()?,
        );
        let mut context =
            context.with_history(&self.workspace, &self.plans, &self.record.profiles, &debs)?;
        context
            .folders
            .extend(self.record.local.iter().map(|it| it.stage.clone()));
        let report = audit::run(&debs, &context, &self.plan.waivers)?;
        files::write(
            &self.folder.join(audit::AUDIT_FILE),
            crate::sys::ui::json(&report)?,
        )?;
        Ok(report)
    }

    /// Adds what the guard and the audit say to `sections`, and fails if either does.
    pub fn judge(&mut self, lintian: bool, sections: &mut Sections) -> Result<()> {
        self.require_breaks()?;
        let criteria = self.criteria(lintian)?;
        if let Some(pass) = self
            .record
            .pass
            .as_ref()
            .filter(|it| it.criteria == criteria)
        {
            sections.clone_from(&pass.sections);
            return Ok(());
        }
        (self.record.lintian, self.record.pass) = (lintian, None);
        self.record.write(&self.folder)?;
        let abi = check::guard(&self.plan, &self.debs()?)?;
        sections.add("abi", &abi)?;
        let audit = self.audit(lintian)?;
        sections.add("audit", &audit)?;
        let errors = [abi.judge(), audit.judge()]
            .into_iter()
            .filter_map(Result::err);
        // A fault that was found goes before a check that could not be made.
        let mut errors = Vec::from_iter(errors);
        errors.sort_by_key(|it| it.kind as u8);
        if let Some(error) = errors.into_iter().reduce(Error::and) {
            return Err(error);
        }
        adoption::enter_proof()?;
        if abi.is_provisional() {
            return Ok(());
        }
        self.record.pass = Some(Pass {
            criteria,
            sections: sections.clone(),
        });
        self.record.write(&self.folder)
    }

    /// A checksum of what packages are judged by, so that those which passed are not judged again.
    fn criteria(&self, lintian: bool) -> Result<String> {
        let folder = Path::new(BASELINE_FOLDER);
        let mut baselines = Vec::new();
        if files::is_present(folder) {
            for name in tree::walk(folder, &|_| false)? {
                baselines.push((std::fs::read(folder.join(&name)).ok().map(sha256), name));
            }
        }
        // What was not checked may be so with another tool, or with another release of ours.
        let judges = ["/proc/self/exe", "/var/lib/dpkg/status"].map(|it| {
            std::fs::metadata(it)
                .ok()
                .map(|it| (it.size(), it.mtime(), it.mtime_nsec()))
        });
        let all = (judges, lintian, &self.workspace.profiles, baselines);
        Ok(sha256(format!("{all:?}")))
    }

    /// Remembers each failure until that test passes. A skip mends nothing.
    pub fn enter_tests(&mut self, outcomes: &[testbed::Outcome]) -> Result<()> {
        for test in outcomes {
            match test.status {
                Status::Passed => drop(self.record.failed_tests.remove(&test.recorded_name())),
                Status::Failed => drop(self.record.failed_tests.insert(test.recorded_name())),
                Status::Skipped => {}
            }
        }
        self.record.write(&self.folder)
    }

    pub fn require_no_failed_test(&self) -> Result<()> {
        let names = Vec::from_iter(self.record.failed_tests.iter().map(String::as_str));
        match names.is_empty() {
            true => Ok(()),
            false => Err(Error::judged(format!(
                "the last build failed its tests: {}",
                names.join(", ")
            ))
            .hint("mend that and build again, or have `debflavor test` pass them")),
        }
    }
}
