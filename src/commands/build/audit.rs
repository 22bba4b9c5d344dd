//! The audit's part in a build.

use std::path::Path;

use crate::audit::{self, Context, Report, Rule};
use crate::error::Result;
use crate::host::compiler_notes::RECORDS_FOLDER;
use crate::host::deb::Deb;
use crate::host::files;
use crate::host::stage::Stage;
use crate::host::workspace::Workspace;
use crate::plan::{Build, Plan};
use crate::profile::edit::Editor;
use crate::profile::schema::Waiver;
use crate::text::distinct;
use crate::ui;

const FIRST_BUILD_REASON: &str =
    "Review: the first build found this. Mend it, or say why it may stay.";

/// Keeps the compilers' command lines of a local build beside its packages.
pub fn keep_records(workspace: &Workspace, builds: &[&Build], folder: &Path) -> Result<()> {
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

/// Audits the packages of a build, with its waivers. There is no report if they must be built again.
pub fn run(
    workspace: &Workspace,
    plan: &Plan,
    debs: &[Deb],
    lintian: bool,
) -> Result<Option<Report>> {
    let context = Context::new(Some(plan), Some(&workspace.built_debs()?), lintian);
    let mut report = audit::run(debs, &context)?;
    report.waive(&plan.waivers);
    if plan.source.declared.waive_first_build {
        if override_lintian(workspace, plan, &report)? {
            return Ok(None);
        }
        let waivers = report.waivers_of_upstreams_faults(FIRST_BUILD_REASON);
        enter(workspace, plan, &waivers, lintian)?;
        report.waive(&waivers);
    }
    Ok(Some(report))
}

/// Overrides lintian's errors, so that the packages tell their reason to whoever runs it. Tells whether any was new.
fn override_lintian(workspace: &Workspace, plan: &Plan, report: &Report) -> Result<bool> {
    let errors = report.errors().filter(|it| it.rule == Rule::Lintian);
    let new = distinct(errors.filter_map(|it| {
        let (package, tag) = (plan.package(&it.package)?, it.subject.split(' ').next()?);
        (!package.lintian.contains_key(tag)).then_some((&package.key, tag))
    }));
    if new.is_empty() {
        return Ok(false);
    }
    let current = Workspace::open()?;
    let mut editor = Editor::open(current.profile("project")?)?;
    for (package, tag) in &new {
        editor.set(&["package", package, "lintian", tag], FIRST_BUILD_REASON)?;
    }
    let edited = editor.finish();
    workspace.with_profile(edited.clone()).plans(&plan.suite)?;
    files::write(&edited.path, &edited.text)?;
    let tags = distinct(new.iter().map(|(_, tag)| *tag)).join(", ");
    ui::warn(format!(
        "{} now overrides lintian's {tags}; review that",
        edited.path.display()
    ));
    Ok(true)
}

/// Writes the waivers into project.toml. Once lintian has had its say too, the first build is over.
fn enter(workspace: &Workspace, plan: &Plan, waivers: &[Waiver], is_complete: bool) -> Result<()> {
    // The user may have edited it during the build.
    let current = Workspace::open()?;
    let mut editor = Editor::open(current.profile("project")?)?;
    for Waiver {
        finding,
        subject,
        reason,
    } in waivers
    {
        let subject = subject.as_deref().unwrap_or("*");
        editor.append(
            "waiver",
            &[
                ("finding", finding.as_str()),
                ("subject", subject),
                ("reason", reason),
            ],
        );
    }
    if is_complete {
        editor.unset(&["source", "waive-first-build"])?;
    }
    let edited = editor.finish();
    workspace.with_profile(edited.clone()).plans(&plan.suite)?;
    files::write(&edited.path, &edited.text)?;
    if !waivers.is_empty() {
        ui::warn(format!(
            "{} now waives {} of upstream's own faults; review them",
            edited.path.display(),
            waivers.len()
        ));
    }
    Ok(())
}
