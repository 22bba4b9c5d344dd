//! Builds on this host, unless the last build's packages are still the right ones.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::last::LastBuild;
use super::selection::Selection;
use super::{stocktaking, tests_off};
use crate::build::{cache, outside};
use crate::error::{Error, Result};
use crate::host::compiler_notes::RECORDS_FOLDER;
use crate::host::installed::Installed;
use crate::host::stage::{self, Stage};
use crate::host::workspace::Workspace;
use crate::host::{apt, export, files, generated, vendor};
use crate::inventory::Change;
use crate::plan::{Build, Plan, Plans};
use crate::profile::schema::BuildSystem;
use crate::text::{distinct, sha256};
use crate::ui;
use crate::workspace::inputs::{self, Inputs};
use crate::workspace::record::{self, Local, Record};
use crate::workspace::source::Source;

pub struct Job<'a> {
    pub workspace: &'a Workspace,
    pub plans: &'a Plans,
    pub plan: &'a Plan,
    pub selection: Selection<'a>,
}

impl Job<'_> {
    /// `tools` are the packages that the rest of the command needs, so that one message names all.
    pub fn run(mut self, tools: &[&str], install: bool) -> Result<LastBuild> {
        let local = self.prepare_host(tools, install)?;
        let source = Source::list(self.plans)?;
        let mut last = match LastBuild::of_source(self.workspace, &source) {
            Ok(last) if self.is_met_by(&last, &local) => last.packed()?,
            _ => self.compile(&source, local)?,
        };
        if last.changes.is_none() {
            ui::progress("Nothing has changed since the last build");
        }
        last.notes.extend(source.unreleased().map(|it| {
            format!("this build saw files that git does not track, and that a source package would lack: {it}")
        }));
        Ok(last)
    }

    fn is_met_by(&self, last: &LastBuild, local: &Local) -> bool {
        last.record.local.as_ref() == Some(local)
            && last.record.suite == self.plan.suite
            && last.record.builds == self.selection.names()
            && last.obstacle_to_packing().is_none()
    }

    /// Withdraws the last build, so that it is not taken for this one if this one fails.
    pub fn begin(&self, sources: &BTreeSet<PathBuf>, copy: &Path) -> Result<Record> {
        let folder = self.workspace.work("debs")?;
        let before = Record::read(&folder).unwrap_or_default();
        Record::withdraw(&folder)?;
        let inputs = Inputs::read(self.workspace, self.plans, sources)?;
        export::copy(sources, copy)?;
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

    fn compile(&self, source: &Source, local: Local) -> Result<LastBuild> {
        let stage = Stage::open(self.workspace)?;
        let tree = self.workspace.work("export")?;
        let mut record = self.begin(&source.files, &tree)?;
        export::anchor_links(&source.files, &tree)?;
        export::prepare(&tree, self.plans)?;
        let crates = vendor::vendor(self.workspace, self.plan, &tree)?;
        stage.fill(&tree, crates.as_deref(), &local)?;
        files::remove(&tree)?;
        let log = stage.build(
            self.workspace,
            &local,
            &stage::search_path(self.plan, &self.selection.builds),
        )?;

        record.outside = inputs::of_outside(&outside::read_by(&stage.build_root(), &local.stage));
        record.reviews = log.reviews;
        tests_off::add(&mut record.tests_off, log.tests_off);
        record.local = Some(local);
        let changes = collect(self.workspace, self.plan, &stage, &mut record)?;
        LastBuild::new(self.workspace, record, changes)
    }

    fn prepare_host(&mut self, tools: &[&str], install: bool) -> Result<Local> {
        let (plan, architecture) = (self.plan, &self.plan.architecture);
        if plan.source.build_system == BuildSystem::Cargo && stage::has_own_rust() {
            let profile = plan.rustup_profile();
            ui::progress(format!(
                "Using the Rust in PATH: the build profile {profile} waives Debian's rustc and cargo"
            ));
            self.selection.profiles.push(profile);
        }
        let build_depends = self.selection.build_depends(self.plans, architecture)?;
        let wants_cache = install && plan.source.build_system == BuildSystem::Cmake;
        let further = tools.iter().chain(wants_cache.then_some(&cache::PACKAGE));
        let all: Vec<String> = build_depends
            .iter()
            .cloned()
            .chain(further.map(|it| (*it).to_owned()))
            .collect();
        let mut installed = Installed::read(architecture)?;
        let unmet = installed.unmet(&all);
        if !unmet.is_empty() {
            apt::satisfy(&distinct(unmet), install)?;
            installed = Installed::read(architecture)?;
        }
        Ok(Local {
            stage: Stage::locate(self.workspace)?,
            profiles: self.selection.profiles.clone(),
            environment: stage::shaping_environment(),
            toolchain: toolchain(&installed, &build_depends, plan, &self.selection.builds)?,
            build_depends,
        })
    }
}

/// Every -dev package counts, since upstream may use whatever it finds.
fn toolchain(
    installed: &Installed,
    build_depends: &[String],
    plan: &Plan,
    builds: &[&Build],
) -> Result<String> {
    let development = installed.names().filter(|it| it.ends_with("-dev"));
    let used: Vec<String> = development
        .map(str::to_owned)
        .chain(build_depends.iter().cloned())
        .collect();
    let all = (installed.closure(&used), stage::tools(plan, builds)?);
    Ok(sha256(format!("{all:?}")))
}

fn builds<'a>(plan: &'a Plan, record: &Record) -> Result<Vec<&'a Build>> {
    record.builds.iter().map(|it| plan.named(it)).collect()
}

/// Why this host cannot pack a build again from what it has compiled.
pub fn obstacle_to_packing(
    workspace: &Workspace,
    plan: &Plan,
    record: &Record,
) -> Result<Option<&'static str>> {
    let Some(local) = &record.local else {
        return Ok(Some("the chroot of a clean build is not kept"));
    };
    if Stage::locate(workspace)? != local.stage || !Stage::is_compiled(workspace)? {
        return Ok(Some("what it compiled is gone"));
    }
    let installed = Installed::read(&plan.architecture)?;
    let now = toolchain(
        &installed,
        &local.build_depends,
        plan,
        &builds(plan, record)?,
    )?;
    Ok((now != local.toolchain).then_some("the toolchain has changed"))
}

/// Makes the packages anew, with the current symbols files and overrides, from what has been compiled.
pub fn pack_again(
    workspace: &Workspace,
    plans: &Plans,
    plan: &Plan,
    record: &mut Record,
) -> Result<Vec<Change>> {
    ui::progress("Packing the last build again");
    let stage = Stage::open(workspace)?;
    let packed = |root: &Path| -> Result<Vec<_>> {
        let names = files::list(&root.join("debian"))?.into_iter();
        let paths = names.map(|it| Path::new("debian").join(it.file_name().unwrap_or_default()));
        Ok(paths
            .filter(|it| inputs::is_packed(it) && root.join(it).is_file())
            .collect())
    };
    let source = stage.source();
    packed(&source)?
        .iter()
        .try_for_each(|it| files::remove(&source.join(it)))?;
    packed(Path::new("."))?
        .iter()
        .try_for_each(|it| files::copy(it, &source.join(it)))?;
    generated::apply(&source, &generated::changes(&source, plans)?)?;
    if let Some(local) = &record.local {
        stage.pack(
            workspace,
            local,
            &stage::search_path(plan, &builds(plan, record)?),
        )?;
    }
    collect(workspace, plan, &stage, record)
}

/// Makes the stage's packages those of the last build.
fn collect(
    workspace: &Workspace,
    plan: &Plan,
    stage: &Stage,
    record: &mut Record,
) -> Result<Vec<Change>> {
    let fresh = workspace.work("debs.new")?;
    files::remove(&fresh)?;
    for product in stage.products()? {
        files::copy(
            &product,
            &fresh.join(product.file_name().unwrap_or_default()),
        )?;
    }
    let builds = builds(plan, record)?;
    keep_command_lines(workspace, &builds, &fresh)?;
    let options = stocktaking::options(workspace, plan, &builds)?;
    install(workspace, plan, &fresh, options, record)
}

/// Takes stock of a folder of packages, and puts it in the last build's place.
pub fn install(
    workspace: &Workspace,
    plan: &Plan,
    fresh: &Path,
    options: stocktaking::Options,
    record: &mut Record,
) -> Result<Vec<Change>> {
    let changes = stocktaking::record(plan, fresh, options)?;
    record.inputs.update_inventory()?;
    record.products = record::checksums_of_packages(fresh)?;
    record.pass = None;
    record.write(fresh)?;
    files::replace_folder(fresh, &workspace.work("debs")?)?;
    Ok(changes)
}

/// The audit reads the compilers' command lines.
fn keep_command_lines(workspace: &Workspace, builds: &[&Build], folder: &Path) -> Result<()> {
    for build in builds {
        let commands = Stage::build_folder(workspace, &build.name)?.join("compile_commands.json");
        let record = folder.join(RECORDS_FOLDER).join(&build.name);
        match commands.exists() {
            true => files::copy(&commands, &record)?,
            // debian/rules sets RUSTFLAGS, so Cargo takes no flags from upstream's settings.
            false => files::write(
                &record,
                format!("rustc {}\n", build.options.rustflags.join(" ")),
            )?,
        }
    }
    Ok(())
}
