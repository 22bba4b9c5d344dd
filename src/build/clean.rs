//! Builds a source package, and builds that with sbuild in a clean chroot.

use super::job::Job;
use super::packages::SUITE_STAMP;
use super::{LastBuild, packing, sbuild, source_package, tests_off, vendor};
use crate::debian::archive::kit::Kit;
use crate::debian::installed::Installed;
use crate::debian::{apt, roots};
use crate::sys::error::Result;
use crate::sys::{files, process};
use crate::workspace::orig::Orig;
use crate::workspace::patches;
use crate::workspace::source::Source;

/// Debian 12's own cargo is too old to read today's lock files.
const CARGO: &str = "cargo-web | cargo (>= 1.85)";

/// `tools` are the packages that the rest of the command needs, so that one message names all.
/// It gives nothing if the build has taught the inventory that debian/ must be otherwise.
pub fn run(job: Job, tools: &[&str], install: bool) -> Result<Option<LastBuild>> {
    let Job {
        workspace,
        plans,
        plan,
        ..
    } = &job;
    let vendors = vendor::is_asked_for(plan);
    let cargo = (vendors && process::find_program("cargo").is_none()).then_some(&CARGO);
    let needed: Vec<String> = sbuild::PACKAGES
        .iter()
        .chain(tools)
        .chain(cargo)
        .map(|it| (*it).to_owned())
        .collect();
    apt::satisfy(
        &crate::sys::text::distinct(Installed::read(&workspace.target.build)?.unmet(&needed)),
        install,
    )?;
    let kit = Kit::new(
        &plan.supply(job.selection.builds.iter().copied()),
        &plan.architecture,
    )?;
    let root = roots::tarball(&plan.suite, &workspace.target.build)?;

    let scratch = workspace.work("source-package")?;
    files::remove(&scratch)?;
    let tree = scratch.join(format!(
        "{}-{}",
        plan.source.name, plan.source.upstream_version
    ));
    let (files, orig) = (Source::list(plans)?, Orig(&plan.source));
    let origin = source_package::gather_orig(workspace, &orig, &files, &scratch)?;
    let mut record = job.begin(&files.released(), &tree)?;
    patches::prepare(&tree, plans)?;
    let crates = vendor::vendor(workspace, plan, &tree)?;
    let dsc = source_package::build(&orig, origin.as_deref(), &tree, crates.as_deref())?;

    let fresh = workspace.work("debs.new")?;
    files::remove(&fresh)?;
    let Some(log) = sbuild::build(&job, &root, kit.as_ref(), &dsc, &fresh)? else {
        return Ok(None);
    };
    files::remove(&scratch)?;
    files::write(&fresh.join(SUITE_STAMP), format!("{}\n", plan.suite))?;
    record.reviews = log.reviews;
    tests_off::add(&mut record.tests_off, log.tests_off);
    let changes = packing::install(workspace, plan, &fresh, Default::default(), &mut record)?;
    let is_final = workspace.plans(&plan.suite)?.breaks == plans.breaks;
    let mut last = LastBuild::new(workspace, record, changes)?;
    let left_out = files
        .left_out()
        .map(|it| format!("the source package leaves out what git does not track: {it}"));
    let new = files.new_packaging().map(|it| {
        format!("the source package holds files of debian/ that git does not track yet: {it}")
    });
    last.notes.extend(left_out.into_iter().chain(new));
    Ok(Some(last).filter(|_| is_final))
}
