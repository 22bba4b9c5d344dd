//! `abi check`: compares a build with its baselines. `build` runs it too.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::importers::Importers;
use super::listed_symbols;
use super::shipped::{self, Choice, Shipped};
use crate::abi::report::{self, Gap, Report, Verdict};
use crate::error::{Error, Result};
use crate::host::baselines;
use crate::host::deb::Deb;
use crate::host::workspace::Workspace;
use crate::plan::Plan;
use crate::ui;

const EXAMPLE: &str = "\
Example:
  debflavor abi check openmp --rdeps users/

It exits 1 for a break under an unchanged soname.";

/// Compare the last build with the baselines in debian/abi
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    /// A reverse dependency's .deb, or a folder of them: say which import what broke
    #[arg(long, value_name = "PATH")]
    rdeps: Vec<PathBuf>,
}

#[derive(Serialize)]
pub struct Outcome {
    format: u32,
    architecture: String,
    flavors: Vec<Flavor>,
    /// Of all flavors, with each cause once.
    #[serde(flatten)]
    report: Report,
}

#[derive(Serialize)]
struct Flavor {
    name: String,
    baseline: Option<PathBuf>,
    verdict: Verdict,
    /// The experimental features that it turns on.
    experimental: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    let (workspace, _lock) = Workspace::open_locked()?;
    let plans = workspace.plans(&workspace.recorded_suite())?;
    let (debs, plan) = args.choice.open(&workspace, &plans)?;
    let shipped = shipped::require(&plan, &debs, &args.choice.flavors)?;
    let outcome = Outcome::compare(&plan, &shipped, &Importers::read(&args.rdeps)?)?;
    ui::report(&outcome)?;
    outcome.judge()
}

/// The guard's part in `build`.
pub fn guard(plan: &Plan, debs: &[Deb]) -> Result<Outcome> {
    let shipped = shipped::find(plan, debs, &[])?;
    Outcome::compare(plan, &shipped, &Importers::default())
}

impl Outcome {
    pub(super) fn new(plan: &Plan) -> Self {
        Self {
            format: report::FORMAT,
            architecture: plan.architecture.clone(),
            flavors: Vec::new(),
            report: Report::without_baseline(),
        }
    }

    fn compare(plan: &Plan, all: &[Shipped], importers: &Importers) -> Result<Self> {
        let mut outcome = Self::new(plan);
        for shipped in all {
            let old = baselines::find(plan, shipped.build)?;
            let mut report = match &old {
                Some(old) => importers.compare(old.release.clone(), &shipped.read()?),
                None => Report::without_baseline(),
            };
            listed_symbols::compare(
                shipped,
                &plan.architecture,
                old.as_ref().map(|it| &it.release),
                &mut report,
            )?;
            outcome.add(shipped, old.map(|it| it.path), report);
        }
        let unchecked = outcome.flavors.iter().filter(|it| it.baseline.is_none());
        let what = report::some_of(unchecked.map(|it| &it.name));
        if !what.is_empty() {
            let why = format!(
                "there is no baseline for {}; `debflavor abi accept` records one",
                plan.architecture
            );
            outcome.report.not_checked.push(Gap { what, why });
            if outcome.report.verdict == Verdict::Same {
                outcome.report.verdict = Verdict::Compatible;
            }
        }
        Ok(outcome)
    }

    /// Enters a flavor, with its baseline's path and how it differs from that.
    pub(super) fn add(&mut self, shipped: &Shipped, baseline: Option<PathBuf>, report: Report) {
        let features = shipped.build.features.iter();
        let features = features.filter(|it| it.on && it.experimental);
        self.flavors.push(Flavor {
            name: shipped.build.name.clone(),
            baseline,
            verdict: report.verdict,
            experimental: features.map(|it| it.name.clone()).collect(),
        });
        self.report.merge(report);
    }

    pub(super) fn report(&self) -> &Report {
        &self.report
    }

    pub fn judge(&self) -> Result<()> {
        self.report.judge().map_err(|error: Error| {
            error.hint(
                "undo the change, or move the soname with `debflavor abi bump`; if no program can \
                 be harmed, say why with `debflavor abi accept --reason TEXT`",
            )
        })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "ABI on {}:", self.architecture)?;
        for flavor in &self.flavors {
            writeln!(f, "  {}: {}", flavor.name, flavor.verdict)?;
            for feature in &flavor.experimental {
                writeln!(
                    f,
                    "    it turns on the experimental `{feature}`: once that has shipped, a change to it is a break"
                )?;
            }
        }
        write!(f, "\n{}", self.report)?;
        let mut libraries = self.report.libraries.iter();
        if libraries.any(|it| it.new.is_some() && it.old != it.new) {
            writeln!(
                f,
                "A new soname is not guarded until `debflavor abi accept` records it."
            )?;
        } else if !self.report.changes.is_empty() && self.report.verdict != Verdict::Break {
            writeln!(
                f,
                "`debflavor abi accept` enters the changes in the baselines and symbols files."
            )?;
        }
        Ok(())
    }
}
