//! Builds on this host, unless the last build's packages are still the right ones.

use super::job::Job;
use super::last::LastBuild;
use super::stage::Stage;
use super::{cache, outside, packing, tests_off, toolchain, vendor};
use crate::buildsystem::cargo;
use crate::debian::installed::Installed;
use crate::debian::{apt, archive};
use crate::sys::error::Result;
use crate::sys::text::distinct;
use crate::sys::{files, tree, ui};
use crate::workspace::listing::Listing;
use crate::workspace::record::Local;
use crate::workspace::source::Source;
use crate::workspace::{inputs, patches};

impl Job<'_> {
    /// `tools` are the packages that the rest of the command needs, so that one message names all.
    /// It gives nothing if the build has taught the inventory that debian/ must be otherwise.
    pub fn run(mut self, tools: &[&str], install: bool) -> Result<Option<LastBuild>> {
        let local = self.prepare_host(tools, install)?;
        let source = Source::list(self.plans)?;
        let mut last = match LastBuild::of_source(self.workspace, &source) {
            Ok(last) if self.is_met_by(&last, &local) => last.packed()?,
            _ => match self.compile(&source, local)? {
                Some(last) => last,
                None => return Ok(None),
            },
        };
        if last.changes.is_none() {
            ui::progress("Nothing has changed since the last build");
        }
        last.notes.extend(source.unreleased().map(|it| {
            format!("this build saw files that git does not track, and that a source package would lack: {it}")
        }));
        Ok(Some(last))
    }

    fn is_met_by(&self, last: &LastBuild, local: &Local) -> bool {
        last.record.local.as_ref() == Some(local)
            && last.record.suite == self.plan.suite
            && last.record.architecture == self.plan.architecture
            && last.record.builds == self.selection.names()
            && last.obstacle_to_packing().is_none()
    }

    fn compile(&self, source: &Source, local: Local) -> Result<Option<LastBuild>> {
        let stage = Stage::open(self.workspace)?;
        let tree = self.workspace.work("export")?;
        let mut record = self.begin(&source.files, &tree)?;
        tree::anchor_links(&source.files, &tree)?;
        patches::prepare(&tree, self.plans)?;
        let crates = vendor::vendor(self.workspace, self.plan, &tree)?;
        stage.fill(&tree, crates.as_deref(), &local)?;
        files::remove(&tree)?;
        let (path, file) = (
            toolchain::search_path(self.plan, &self.selection.builds),
            self.workspace.work("build.log")?,
        );
        let mut log = self.log();
        let has_succeeded = stage.build(&local, &path, &mut log, &file)?;
        if self.shows_other_lacks(&log, &Listing::of(&stage.source().join("debian/tmp"))?)? {
            return Ok(None);
        }
        if !has_succeeded {
            return Err(log.failure(&file));
        }
        record.outside = inputs::of_outside(&outside::read_by(&stage.build_root(), &local.stage));
        record.reviews = log.reviews;
        tests_off::add(&mut record.tests_off, log.tests_off);
        record.local = Some(local);
        let changes = packing::collect(self.workspace, self.plans, self.plan, stage, &mut record)?;
        LastBuild::new(self.workspace, record, changes).map(Some)
    }

    fn prepare_host(&mut self, tools: &[&str], install: bool) -> Result<Local> {
        let (plan, architecture) = (self.plan, &self.plan.architecture);
        if toolchain::takes_own_rust(plan) {
            let profile = cargo::rustup_profile(&plan.source.declared);
            ui::progress(format!(
                "Using the Rust in PATH: the build profile {profile} waives Debian's rustc and cargo"
            ));
            self.selection.profiles.push(profile);
        }
        let build_depends = self.selection.build_depends(self.plans, architecture)?;
        let wants_cache = install && plan.system().facts().hook.is_some();
        let further = tools.iter().chain(wants_cache.then_some(&cache::PACKAGE));
        let target = &self.workspace.target;
        if target.is_cross() {
            apt::satisfy_for(architecture, &build_depends, install)?;
        }
        let all: Vec<String> = build_depends
            .iter()
            .filter(|_| !target.is_cross())
            .cloned()
            .chain(further.map(|it| (*it).to_owned()))
            .collect();
        let mut installed = Installed::of(target)?;
        let unmet = installed.unmet(&all);
        if !unmet.is_empty() {
            let supply = plan.supply(self.selection.builds.iter().copied());
            let lists = || match supply.is_suite_alone() {
                true => Ok(None),
                false => Ok(Some(
                    archive::host_lists(&supply, &target.build)?.arguments(),
                )),
            };
            apt::satisfy_from(&distinct(unmet), install, lists).map_err(|error| {
                match error.message().contains("not installable") {
                    true => error.note(crate::debian::supply::ADVICE),
                    false => error,
                }
            })?;
            installed = Installed::of(target)?;
        }
        Ok(Local {
            stage: self.workspace.stage()?,
            profiles: self.selection.profiles.clone(),
            environment: toolchain::shaping_environment(),
            toolchain: toolchain::checksum(
                &installed,
                &build_depends,
                plan,
                &self.selection.builds,
            )?,
            findable: toolchain::findable(&installed),
            build_depends,
        })
    }
}
