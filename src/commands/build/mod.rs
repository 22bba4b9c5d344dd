//! `build`: from profiles to packages that have passed the guard and the audit.

mod clean;
mod job;
mod last;
mod local;
mod packing;
mod report;
mod selection;
mod stocktaking;
mod tests_off;

use std::path::{Path, PathBuf};

pub use self::last::{AUDIT_FILE, LastBuild};
use self::report::Report;
use self::selection::Selection;
use super::test;
use crate::error::Result;
use crate::host::workspace::Workspace;
use crate::host::{files, generated, system};
use crate::ui;
use crate::workspace::{own_files, record};

const EXAMPLES: &str = "\
Examples:
  debflavor build --install-deps --test
  debflavor build openmp --out ../debs
  debflavor build --suite trixie --out ../upload";

/// Build the packages, then run the ABI guard and the audit on them
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Build only these [default: all that are not opt-in]
    #[arg(value_name = "FLAVOR")]
    flavors: Vec<String>,
    /// Also copy the packages to this folder, once they have passed the guard, the audit and any tests
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Install the build dependencies, and the tools that this command needs
    #[arg(long)]
    install_deps: bool,
    /// Then run the autopkgtests
    #[arg(long)]
    test: bool,
    /// Make a source package, and build it with sbuild in a clean chroot of this Debian release
    #[arg(long)]
    suite: Option<String>,
    /// Leave lintian out of the audit
    #[arg(long)]
    no_lintian: bool,
}

pub fn run(args: Args) -> Result<()> {
    let (workspace, _lock) = Workspace::open_locked()?;
    own_files::add(&workspace, &[])?;
    let plans = workspace.plans(&args.suite.clone().unwrap_or_else(system::suite))?;
    let plan = plans.on(&system::architecture()?)?;
    let selection = Selection::new(&plan, &args.flavors)?;
    crate::audit::check_waivers(&plan.waivers)?;
    generate(&workspace)?;

    let mut tools = Vec::new();
    tools.extend(crate::audit::tools(!args.no_lintian));
    let compares_flavors = args.install_deps && selection.builds.len() > 1;
    tools.extend(compares_flavors.then_some(crate::audit::SECOND_COMPILER));
    tools.extend(test::PACKAGES.iter().filter(|_| args.test));
    let job = job::Job {
        workspace: &workspace,
        plans: &plans,
        plan: &plan,
        selection,
    };
    let mut last = match args.suite {
        Some(_) => clean::run(job, &tools, args.install_deps)?,
        None => job.run(&tools, args.install_deps)?,
    };
    let mut report = Report::new(&last);
    let verdict = finish(&args, &workspace, &mut last, &mut report);
    ui::report(&report)?;
    verdict
}

/// Brings debian/ up to date.
pub fn generate(workspace: &Workspace) -> Result<()> {
    let here = Path::new(".");
    let changes = generated::changes(here, &workspace.plans(&workspace.recorded_suite())?)?;
    generated::check_nothing_is_lost(&changes)?;
    if !changes.is_empty() {
        ui::progress("Generating debian/");
    }
    generated::apply(here, &changes)
}

fn finish(
    args: &Args,
    workspace: &Workspace,
    last: &mut LastBuild,
    report: &mut Report,
) -> Result<()> {
    last.judge(!args.no_lintian, &mut report.sections)?;
    if args.test {
        let tests = test::run_all(last)?;
        report.sections.add("tests", &tests)?;
        tests.judge()?;
    }
    if let Err(failed) = last.require_no_failed_test() {
        if args.test || args.out.is_some() {
            return Err(failed);
        }
        ui::warn(&failed.faults[0].message);
    }
    if let Some(out) = &args.out {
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
