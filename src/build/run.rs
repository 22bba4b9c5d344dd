//! From profiles to packages that have passed the guard and the audit.

use std::path::{Path, PathBuf};

use super::{clean, job, last::LastBuild, report::Report, selection::Selection};
use crate::debian::target::Target;
use crate::debian::{archive, suite};
use crate::sys::error::Result;
use crate::sys::{files, ui};
use crate::testbed::{self, test_tree::TestTree};
use crate::workspace::inventory::Inventory;
use crate::workspace::{Workspace, generated, own_files, record};

pub struct Request {
    /// With none, all that are not opt-in.
    pub flavors: Vec<String>,
    /// It gets a copy of packages that have passed.
    pub out: Option<PathBuf>,
    pub install_deps: bool,
    pub test: bool,
    /// That of a clean chroot. With none, the build runs on this host.
    pub suite: Option<String>,
    /// With none, that of this machine.
    pub architecture: Option<String>,
    pub lintian: bool,
}

/// The report of packages that were built, and whether they have passed.
pub fn run(request: &Request) -> Result<(Report, Result<()>)> {
    let (mut workspace, _lock) = Workspace::open_locked()?;
    workspace.target = Target::for_host(
        request
            .architecture
            .as_ref()
            .map(|it| it.to_lowercase())
            .as_deref(),
    )?;
    if let Some(name) = &request.suite {
        archive::require_suite(name, request.install_deps)?;
    }
    own_files::add(&workspace, &[])?;
    let lacked = Inventory::read()?.lacks;
    let mut outcome = attempt(request, &workspace)?;
    let mut last = loop {
        if let Some(last) = outcome {
            break last;
        }
        ui::progress("Building again, with the debian/ that suits what upstream installs");
        outcome = attempt(request, &workspace).or_else(|error| {
            // The fault may be the profiles', and so tell nothing of upstream.
            Inventory::edit(|it| it.lacks.clone_from(&lacked))?;
            generated::refresh(&workspace).and(Err(error))
        })?;
    };
    let mut report = Report::new(&last);
    let verdict = finish(request, &workspace, &mut last, &mut report);
    Ok((report, verdict))
}

fn attempt(request: &Request, workspace: &Workspace) -> Result<Option<LastBuild>> {
    if let Some(entry) = &workspace.changelog {
        Inventory::edit(|it| it.date_moves(&entry.version))?;
    }
    let plans = workspace.plans(&request.suite.clone().unwrap_or_else(suite::of_this_machine))?;
    archive::warn_of_unknown_suites(&plans.named_suites);
    let plan = plans.on(&workspace.target.host)?;
    let selection = Selection::new(&plan, &request.flavors, workspace.target.is_cross())?;
    super::crates::require_in_suite(&plans, &plan)?;
    crate::audit::check_waivers(&plan.waivers)?;
    generated::refresh(workspace)?;

    let mut tools = Vec::new();
    tools.extend(crate::audit::tools(request.lintian));
    let compares_flavors = request.install_deps && selection.builds.len() > 1;
    tools.extend(compares_flavors.then_some(crate::audit::SECOND_COMPILER));
    tools.extend(testbed::run::PACKAGES.iter().filter(|_| request.test));
    let has_new_licences = Inventory::read()?
        .licences
        .is_some_and(|it| it.0 != plan.source.upstream_version);
    tools.extend((request.install_deps && has_new_licences).then_some("licensecheck"));
    let job = job::Job {
        workspace,
        plans: &plans,
        plan: &plan,
        selection,
    };
    match request.suite {
        Some(_) => clean::run(job, &tools, request.install_deps),
        None => job.run(&tools, request.install_deps),
    }
}

fn finish(
    request: &Request,
    workspace: &Workspace,
    last: &mut LastBuild,
    report: &mut Report,
) -> Result<()> {
    last.judge(request.lintian, &mut report.sections)?;
    if request.test {
        let debs = last.debs()?;
        let supply = super::packages::supply(&last.plan, &debs);
        let mut tree = TestTree::load(Path::new("debian"), &debs)?;
        testbed::run::prepare_emulation(&mut tree, request.install_deps)?;
        let tests = testbed::run::tests(&tree, &debs, &supply, &Default::default(), &mut |it| {
            last.enter_tests(it)
        })?;
        report.sections.add("tests", &tests)?;
        tests.judge()?;
    }
    if let Err(failed) = last.require_no_failed_test() {
        if request.test || request.out.is_some() {
            return Err(failed);
        }
        ui::warn(&failed.faults[0].message);
    }
    if let Some(out) = &request.out {
        let products = record::products(&last.folder)?;
        let copies = Vec::from_iter(
            products
                .iter()
                .map(|it| out.join(it.file_name().unwrap_or_default())),
        );
        own_files::add(workspace, &copies)?;
        products
            .iter()
            .zip(&copies)
            .try_for_each(|(from, to)| files::copy(from, to))?;
        report.moved_to(out.clone());
    }
    Ok(())
}
