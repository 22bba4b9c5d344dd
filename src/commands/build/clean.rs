//! Builds a source package, and builds that with sbuild in a clean chroot.

use super::local::Job;
use super::{Built, stocktaking};
use crate::commands::debs::SUITE_STAMP;
use crate::debian::changelog;
use crate::error::Result;
use crate::host::installed::Installed;
use crate::host::workspace::MAX_DEBIAN_FILE_BYTES;
use crate::host::{apt, export, files, process, roots, sbuild, source_package, vendor};
use crate::profile::schema::{BuildSystem, Crates};

/// Debian 12's own cargo is too old to read today's lock files.
const CARGO: &str = "cargo-web | cargo (>= 1.85)";

/// `tools` are the packages that the rest of the command needs, so that one message names all.
pub fn run(job: Job, tools: &[&str], install: bool) -> Result<Built> {
    let Job {
        workspace,
        plans,
        plan,
        selection,
    } = job;
    let source = &plan.source.declared;
    let vendors = source.build_system == BuildSystem::Cargo && source.crates == Crates::Vendored;
    let cargo = (vendors && process::find_program("cargo").is_none()).then_some(&CARGO);
    let needed: Vec<String> = sbuild::PACKAGES
        .iter()
        .chain(tools)
        .chain(cargo)
        .map(|it| (*it).to_owned())
        .collect();
    apt::satisfy(
        &crate::text::distinct(Installed::read(&plan.architecture)?.unmet(&needed)),
        install,
    )?;
    let root = roots::tarball(&plan.suite)?;

    let scratch = workspace.work("source-package")?;
    files::remove(&scratch)?;
    let tree = scratch.join(format!(
        "{}-{}",
        plan.source.name, plan.source.upstream_version
    ));
    export::copy(&export::source_files(plans)?, &tree)?;
    export::prepare(&tree, plans)?;
    let crates = vendor::vendor(workspace, plan, &tree)?;
    let dsc = source_package::build(&plan.source, &tree, crates.as_deref())?;

    let (fresh, folder) = (workspace.work("debs.new")?, workspace.work("debs")?);
    files::remove(&fresh)?;
    let log = workspace.work("build.log")?;
    let changelog = files::read_text(&tree.join("debian/changelog"), MAX_DEBIAN_FILE_BYTES)?;
    let entry = changelog::newest(&changelog);
    let target = sbuild::Target {
        suite: &plan.suite,
        distribution: entry.as_ref().map_or(&plan.suite, |it| &it.distribution),
    };
    let reviews = sbuild::build(&root, &dsc, target, &selection.profiles, &fresh, &log)?;
    files::remove(&scratch)?;
    let changes = stocktaking::record(plan, &fresh, Default::default())?;
    files::write(&fresh.join(SUITE_STAMP), format!("{}\n", plan.suite))?;
    files::replace_folder(&fresh, &folder)?;
    Ok(Built {
        folder,
        reused: false,
        changes,
        reviews,
    })
}
