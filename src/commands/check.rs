//! `debflavor check`: the audit of any set of .debs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::audit::{self, Context};
use crate::error::{Error, Result};
use crate::host::deb::Deb;
use crate::host::workspace::Workspace;
use crate::host::{apt, system};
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
    /// Packages, or folders of them [default: those of the last build]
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
    let (finding, subject) = what
        .split_once(':')
        .map_or((what, None), |(name, it)| (name, Some(it)));
    Ok(Waiver {
        finding: finding.to_owned(),
        subject: subject.map(str::to_owned),
        reason: reason.to_owned(),
    })
}

pub fn run(args: Args) -> Result<()> {
    let (debs, plan, built) = match args.debs.is_empty() {
        true => {
            let workspace =
                Workspace::open().map_err(|error| error.hint("name the .debs to check"))?;
            let folder = workspace.built_debs()?;
            let plans = workspace.plans(&super::debs::suite_of(&folder))?;
            (
                Deb::open_all(&folder)?,
                Some(plans.on(&system::architecture()?)?),
                Some(folder),
            )
        }
        false => {
            let debs = open(&args.debs)?;
            let plan = plan_of(&debs);
            (debs, plan, None)
        }
    };
    let mut waivers = args.waive;
    waivers.extend(plan.iter().flat_map(|it| it.waivers.clone()));
    audit::check_waivers(&waivers)?;
    if args.install_deps {
        apt::require(&audit::tools(!args.no_lintian), true)?;
    }
    let context = Context::new(plan.as_ref(), built.as_deref(), !args.no_lintian);
    let mut report = audit::run(&debs, &context)?;
    report.waive(&waivers);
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
            let (name, version) = (deb.name.clone(), deb.version.clone());
            let other = debs.insert((name.clone(), deb.architecture.clone()), deb);
            if let Some(Deb { version: other, .. }) = other.filter(|it| it.version != version) {
                return Err(Error::input(format!(
                    "{name} is given twice, as {other} and {version}"
                ))
                .hint("check one release at a time; `debflavor abi diff` compares two"));
            }
        }
    }
    Ok(debs.into_values().collect())
}

/// The plan of the profiles here, if these are its packages.
fn plan_of(debs: &[Deb]) -> Option<Plan> {
    let architecture = &debs
        .iter()
        .find(|it| it.architecture != "all")?
        .architecture;
    let workspace = Workspace::exists().then(Workspace::open)?;
    match workspace.and_then(|it| it.plans(&it.recorded_suite())?.on(architecture)) {
        Ok(plan) => debs
            .iter()
            .any(|it| it.source() == plan.source.name)
            .then_some(plan),
        Err(error) => {
            ui::warn(format!(
                "the profiles here are left out: {}",
                error.faults[0].message
            ));
            None
        }
    }
}
