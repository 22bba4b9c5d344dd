//! The audit of packages that are named, and so need not be the last build's.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use super::{Context, Report, check_waivers};
use crate::debian::deb::Deb;
use crate::plan::Plan;
use crate::profile::schema::Waiver;
use crate::sys::children;
use crate::sys::error::{Error, Result};
use crate::workspace::{self, Workspace};

/// What `check` takes as flags. Start from `default()`.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Leave lintian out.
    pub no_lintian: bool,
    waivers: Vec<Waiver>,
}

impl Options {
    /// Accepts `FINDING` or `FINDING:SUBJECT`. It fails for an unknown finding or an empty reason.
    pub fn waive(&mut self, what: &str, reason: &str) -> Result<()> {
        let waiver = [Waiver::of(what, reason)];
        check_waivers(&waiver).map(|()| self.waivers.extend(waiver))
    }
}

/// `paths` are .debs, or folders of them. Dependencies that are not among them are the host's.
///
/// An error means that there is no report, as for a damaged package.
pub fn check(paths: &[PathBuf], options: &Options) -> Result<Report> {
    children::require_served()?;
    waived(&open(paths)?, None, !options.no_lintian, &options.waivers)
}

/// The same, and the profiles here apply if the packages are theirs.
pub fn check_with_profiles(paths: &[PathBuf], lintian: bool) -> Result<Report> {
    let debs = open(paths)?;
    let plan = plan_of(&debs)?;
    let waivers = plan.as_ref().map_or(&[][..], |it| &it.waivers);
    check_waivers(waivers)?;
    waived(&debs, plan.as_ref(), lintian, waivers)
}

fn waived(debs: &[Deb], plan: Option<&Plan>, lintian: bool, waivers: &[Waiver]) -> Result<Report> {
    super::run(debs, &Context::new(plan, None, lintian), waivers)
}

pub fn open(paths: &[PathBuf]) -> Result<Vec<Deb>> {
    let mut debs: BTreeMap<_, Deb> = BTreeMap::new();
    for path in paths {
        for deb in Deb::open_given(path)? {
            deb.check_identity()?;
            let (name, path) = (deb.name.clone(), deb.path.clone());
            let other = debs.insert((name.clone(), deb.architecture.clone()), deb);
            if let Some(other) = other.filter(|it| fs::read(&it.path).ok() != fs::read(&path).ok())
            {
                let (first, second) = (other.path.display(), path.display());
                let message = format!("{name} is given twice, as {first} and {second}");
                let hint = "check one release at a time; `debflavor abi diff` compares two";
                return Err(Error::input(message).hint(hint));
            }
        }
    }
    Ok(debs.into_values().collect())
}

/// The plan of the profiles here, if these are its packages.
fn plan_of(debs: &[Deb]) -> Result<Option<Plan>> {
    let mut architectures = debs.iter().map(|it| &it.architecture);
    let specific = architectures.find(|it| *it != "all");
    let Some(architecture) = specific.filter(|_| Workspace::exists()) else {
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
