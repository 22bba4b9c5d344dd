//! Compares a build with its baselines.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::earlier::Earlier;
use super::importers::Importers;
use super::shipped::{self, Built, Shipped};
use crate::abi::report::{self, Report, Verdict};
use crate::abi::rules::Override;
use crate::debian::deb::Deb;
use crate::plan::Plan;
use crate::sys::error::Result;
use crate::sys::text;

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
    /// The release in the archive that stood in for a baseline.
    archive: Option<String>,
    #[serde(skip)]
    is_offline: bool,
    verdict: Verdict,
    /// The experimental features that it turns on.
    experimental: Vec<String>,
}

pub(super) fn overrides_of(plan: &Plan) -> Result<Vec<Override>> {
    plan.abi.r#override.iter().map(|it| it.read()).collect()
}

/// `overrides` follow those of the profiles.
pub fn run(built: &Built, rdeps: &[PathBuf], overrides: Vec<Override>) -> Result<Outcome> {
    let (plan, shipped) = (&built.plan, built.shipped()?);
    let overrides = [overrides_of(plan)?, overrides].concat();
    let libraries = shipped.iter().flat_map(|it| it.build.public_libraries());
    let libraries = Vec::from_iter(libraries.map(|it| it.package.as_str()));
    let importers = Importers::read(rdeps, &libraries, &plan.architecture)?;
    Outcome::compare(plan, &shipped, &importers, &overrides)
}

/// The guard's part in `build`.
pub fn guard(plan: &Plan, debs: &[Deb]) -> Result<Outcome> {
    let shipped = shipped::find(plan, debs, &[])?;
    Outcome::compare(plan, &shipped, &Importers::default(), &overrides_of(plan)?)
}

impl Outcome {
    pub(super) fn new(plan: &Plan) -> Self {
        Self {
            format: report::FORMAT,
            architecture: plan.architecture.clone(),
            flavors: Vec::new(),
            report: Report::nothing_checked(),
        }
    }

    fn compare(
        plan: &Plan,
        all: &[Shipped],
        importers: &Importers,
        overrides: &[Override],
    ) -> Result<Self> {
        let mut outcome = Self::new(plan);
        for shipped in all {
            let earlier = Earlier::find(plan, shipped, overrides)?;
            let (_, report) = earlier.compare(plan, shipped, importers, overrides)?;
            outcome.add(shipped, &earlier, report);
        }
        let flavors = outcome.flavors.iter();
        let unchecked = flavors.filter(|it| it.baseline.is_none() && it.archive.is_none());
        let what = text::some_of(unchecked.map(|it| &it.name));
        if !what.is_empty() {
            let why = format!(
                "there is no baseline for {}; `debflavor abi accept` records one",
                plan.architecture
            );
            outcome.report.add_not_checked(what, why);
            if outcome.report.verdict == Verdict::Same {
                outcome.report.verdict = Verdict::Compatible;
            }
        }
        Ok(outcome)
    }

    /// Enters a flavor, with what it was compared with and how it differs from that.
    pub(super) fn add(&mut self, shipped: &Shipped, earlier: &Earlier, report: Report) {
        let features = shipped.build.features.iter();
        let features = features.filter(|it| it.on && it.experimental);
        self.flavors.push(Flavor {
            name: shipped.build.name.clone(),
            baseline: earlier.baseline().map(|it| it.path.clone()),
            archive: match earlier {
                Earlier::Published(name, _) => Some(name.clone()),
                _ => None,
            },
            is_offline: matches!(earlier, Earlier::Unknown(_)),
            verdict: report.verdict,
            experimental: features.map(|it| it.name.clone()).collect(),
        });
        self.report.merge(report);
    }

    pub(super) fn report(&self) -> &Report {
        &self.report
    }

    /// Whether the same packages may be judged otherwise once the archive can be asked.
    pub fn is_provisional(&self) -> bool {
        self.flavors.iter().any(|it| it.is_offline)
    }

    pub(super) fn require_no_break(&self) -> Result<()> {
        self.report.require_no_break().map_err(|error| {
            error.hint(
                "undo the change, or move the soname with `debflavor abi bump`; if no program can \
                 be harmed, say why with `debflavor abi accept --reason TEXT`",
            )
        })
    }

    pub fn judge(&self) -> Result<()> {
        self.require_no_break()?;
        self.require_all_read()
    }

    pub(super) fn require_all_read(&self) -> Result<()> {
        self.report.require_all_read().map_err(|error| match self.report.has_read_new_release() {
            true => error.hint("this build's can be read; `debflavor abi accept` records them"),
            false => error.hint(
                "add what the headers need to the -dev package's dependencies or to `abi.flags`; name \
                 those that programs are not meant to include in `abi.private-headers`",
            ),
        })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "ABI on {}:", self.architecture)?;
        for flavor in &self.flavors {
            let against = flavor.archive.as_ref().map(|it| format!(", against {it}"));
            let against = against.unwrap_or_default();
            writeln!(f, "  {}: {}{against}", flavor.name, flavor.verdict)?;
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
            f.write_str("A new soname is not guarded until `debflavor abi accept` records it.\n")?;
        } else if !self.report.changes.is_empty() && self.report.verdict < Verdict::Incomplete {
            writeln!(
                f,
                "`debflavor abi accept` enters the changes in the baselines and symbols files."
            )?;
        }
        Ok(())
    }
}
