//! `build`: from profiles to packages that have passed the guard and the audit.

mod audit;
mod clean;
mod local;
mod report;
mod selection;
mod stocktaking;

use std::path::{Path, PathBuf};

use self::report::{Report, Sections};
use self::selection::Selection;
use super::test;
use crate::error::Result;
use crate::host::deb::Deb;
use crate::host::workspace::{ACCEPTED_STAMP, Workspace};
use crate::host::{export, files, generated, system};
use crate::inventory::Change;
use crate::plan::Plan;
use crate::text::sha256;
use crate::ui;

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
    /// Also copy the packages to this folder, once they have passed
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

/// Packages that are yet to be judged.
#[derive(Default)]
struct Built {
    folder: PathBuf,
    reused: bool,
    changes: Vec<Change>,
    reviews: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    let (workspace, lock) = Workspace::open_locked()?;
    let plans = workspace.plans(&args.suite.clone().unwrap_or_else(system::suite))?;
    let plan = plans.on(&system::architecture()?)?;
    let selection = Selection::new(&plan, &args.flavors)?;
    crate::audit::check_waivers(&plan.waivers)?;
    generate(&workspace)?;

    let mut tools = Vec::new();
    tools.extend(crate::audit::tools(!args.no_lintian));
    tools.extend(test::PACKAGES.iter().filter(|_| args.test));
    let job = local::Job {
        workspace: &workspace,
        plans: &plans,
        plan: &plan,
        selection,
    };
    let built = match args.suite {
        Some(_) => clean::run(job, &tools, args.install_deps)?,
        None => job.run(&tools, args.install_deps)?,
    };

    let folder = built.folder.clone();
    let debs = Deb::open_all(&folder)?;
    let mut report = Report::new(built, &debs);
    let verdict = finish(&args, &workspace, &plan, &folder, &debs, &mut report);
    if report.is_outdated {
        drop(lock);
        return run(args);
    }
    ui::report(&report)?;
    verdict
}

fn generate(workspace: &Workspace) -> Result<()> {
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
    plan: &Plan,
    folder: &Path,
    debs: &[Deb],
    report: &mut Report,
) -> Result<()> {
    let stamp = folder.join(ACCEPTED_STAMP);
    let saved = std::fs::read(&stamp).unwrap_or_default();
    match serde_json::from_slice::<(String, Sections)>(&saved) {
        Ok((passed, sections)) if passed == criteria(args)? => report.sections = sections,
        _ => {
            files::remove(&stamp)?;
            judge(args, workspace, plan, debs, report)?;
            if report.is_outdated {
                return Ok(());
            }
            files::write(&stamp, ui::json(&(criteria(args)?, &report.sections))?)?;
        }
    }
    if let Some(out) = &args.out {
        let products = files::list(folder)?;
        let names = products.iter().filter_map(|it| it.file_name());
        for name in names.filter(|it| !it.as_encoded_bytes().starts_with(b".")) {
            files::copy(&folder.join(name), &out.join(name))?;
        }
        report.moved_to(out.clone());
    }
    if args.test {
        let tests = test::run_tests(
            Path::new("debian"),
            debs,
            &plan.suite,
            &test::Options::default(),
        )?;
        report.add("tests", &tests)?;
        tests.judge()?;
    }
    Ok(())
}

/// Runs the ABI guard and the audit, and adds what they say to the report.
fn judge(
    args: &Args,
    workspace: &Workspace,
    plan: &Plan,
    debs: &[Deb],
    report: &mut Report,
) -> Result<()> {
    let abi = super::abi::guard(plan, debs)?;
    report.add("abi", &abi)?;
    abi.judge()?;
    let Some(audit) = audit::run(workspace, plan, debs, !args.no_lintian)? else {
        report.is_outdated = true;
        return Ok(());
    };
    report.add("audit", &audit)?;
    audit.judge()
}

/// A checksum of what packages are judged by, so that those which passed are not judged again.
fn criteria(args: &Args) -> Result<String> {
    let baselines = Path::new("debian/abi");
    let baselines = match baselines.exists() {
        true => export::fingerprint(baselines, &export::walk(baselines, &|_| false)?)?,
        false => String::new(),
    };
    let profiles = Workspace::open()?.profiles;
    let all = (
        env!("CARGO_PKG_VERSION"),
        args.no_lintian,
        profiles,
        baselines,
    );
    Ok(sha256(format!("{all:?}")))
}
