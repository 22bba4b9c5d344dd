//! `debflavor check`: the audit of any set of .debs.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use super::debs;
use crate::audit::{self, Context};
use crate::error::{Error, Result};
use crate::host::apt;
use crate::host::deb::Deb;
use crate::host::workspace::{self, Workspace};
use crate::plan::Plan;
use crate::profile::schema::Waiver;
use crate::ui;

const EXAMPLES: &str = "\
Examples:
  debflavor check
  debflavor check --no-lintian libfoo1_1.0-1_amd64.deb libfoo-dev_1.0-1_amd64.deb
  debflavor check debs/ --waive 'declared-not-exported:foo_old_*=gone since 2.0'";

/// Audit packages for the faults that lintian does not see, and run lintian
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Packages, or folders of them [default: those of the last build, if it is of the current source]
    #[arg(value_name = "DEB")]
    debs: Vec<PathBuf>,
    /// Leave lintian out
    #[arg(long)]
    no_lintian: bool,
    /// Accept a finding, as a `[[waiver]]` in project.toml does; may be repeated
    #[arg(long, value_name = "NAME[:SUBJECT]=REASON", value_parser = waiver)]
    waive: Vec<Waiver>,
    /// Install the tools without which some rules are not checked
    #[arg(long)]
    install_deps: bool,
}

fn waiver(text: &str) -> Result<Waiver, &'static str> {
    let (what, reason) = text.rsplit_once('=').ok_or("add `=` and the reason")?;
    Ok(Waiver::of(what, reason))
}

pub fn run(args: Args) -> Result<()> {
    audit::check_waivers(&args.waive)?;
    let lintian = !args.no_lintian;
    if args.install_deps {
        apt::require(
            &[audit::tools(lintian), vec![audit::SECOND_COMPILER]].concat(),
            true,
        )?;
    }
    let mut report = if args.debs.is_empty() {
        let (last, _lock) = debs::last_build(&[])?;
        last.audit(lintian)?
    } else {
        let debs = open(&args.debs)?;
        let plan = plan_of(&debs)?;
        let waivers = plan.as_ref().map_or(&[][..], |it| &it.waivers);
        audit::check_waivers(waivers)?;
        let mut report = audit::run(&debs, &Context::new(plan.as_ref(), None, lintian))?;
        report.waive(waivers);
        report
    };
    report.waive(&args.waive);
    ui::report(&report)?;
    report.judge()
}

fn open(paths: &[PathBuf]) -> Result<Vec<Deb>> {
    let mut debs: BTreeMap<_, Deb> = BTreeMap::new();
    for path in paths {
        let found = if path.is_dir() {
            Deb::open_all(path)?
        } else {
            vec![Deb::open(path)?]
        };
        if found.is_empty() {
            return Err(Error::input(format!("{} holds no .deb", path.display())));
        }
        for deb in found {
            deb.check_identity()?;
            let (name, path) = (deb.name.clone(), deb.path.clone());
            let other = debs.insert((name.clone(), deb.architecture.clone()), deb);
            if let Some(other) = other.filter(|it| fs::read(&it.path).ok() != fs::read(&path).ok())
            {
                let (first, second) = (other.path.display(), path.display());
                return Err(Error::input(format!(
                    "{name} is given twice, as {first} and {second}"
                ))
                .hint("check one release at a time; `debflavor abi diff` compares two"));
            }
        }
    }
    Ok(debs.into_values().collect())
}

/// The plan of the profiles here, if these are its packages.
fn plan_of(debs: &[Deb]) -> Result<Option<Plan>> {
    let mut architectures = debs.iter().map(|it| &it.architecture);
    let Some(architecture) = architectures
        .find(|it| *it != "all")
        .filter(|_| Workspace::exists())
    else {
        return Ok(None);
    };
    let are_of = |source: &str| debs.iter().any(|it| it.source() == source);
    // Broken profiles are no obstacle to the packages of another source.
    if workspace::read_changelog()?.is_some_and(|it| !are_of(&it.source)) {
        return Ok(None);
    }
    let workspace = Workspace::open()?;
    let plans = workspace.plans(&workspace.recorded_suite())?;
    let is_theirs = are_of(&plans.common().source.name);
    is_theirs.then(|| plans.on(architecture)).transpose()
}
