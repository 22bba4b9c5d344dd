//! What a build is compared with: its baseline, or else its own release in the archive.

use std::collections::BTreeSet;
use std::path::Path;

use super::baselines::{self, Baseline};
use super::importers::Importers;
use super::listed_symbols;
use super::shipped::Shipped;
use crate::abi::read::published;
use crate::abi::read::release::Suite;
use crate::abi::release::Release;
use crate::abi::report::Report;
use crate::abi::rules::Override;
use crate::debian::archive::{self, Archive};
use crate::debian::changelog;
use crate::plan::Plan;
use crate::sys::error::Result;
use crate::sys::{files, signals, ui};
use crate::workspace::{CHANGELOG, MAX_DEBIAN_FILE_BYTES};

pub enum Earlier {
    Baseline(Baseline),
    /// With its name, such as `libfoo1/trixie`.
    Published(String, Release),
    /// The archive may have one, and could not be asked, for this reason.
    Unknown(String),
    None,
}

impl Earlier {
    pub fn find(plan: &Plan, shipped: &Shipped, overrides: &[Override]) -> Result<Self> {
        if let Some(baseline) = baselines::find(plan, shipped.build)? {
            return Ok(Self::Baseline(baseline));
        }
        match Self::from_archive(plan, shipped, overrides) {
            Err(error) => {
                signals::check()?;
                ui::detail(&error);
                Ok(Self::Unknown(archive::cause(&error)))
            }
            found => found,
        }
    }

    /// A package of the same name is ours only if the changelog has its version.
    fn from_archive(plan: &Plan, shipped: &Shipped, overrides: &[Override]) -> Result<Self> {
        let history = files::read_lossy(Path::new(CHANGELOG), MAX_DEBIAN_FILE_BYTES);
        let entries = changelog::entries(&history.unwrap_or_default());
        if entries.iter().all(|it| it.distribution == "UNRELEASED") {
            return Ok(Self::None);
        }
        let archive = Archive::of_supply(&plan.supply([shipped.build]), &plan.architecture)?;
        let libraries = shipped.build.public_libraries();
        let packages = libraries.filter_map(|it| archive.index.get(&it.package));
        let versions = Vec::from_iter(entries.iter().map(|it| (&*it.source, &*it.version)));
        let ours = packages.filter(|it| versions.contains(&(it.source, it.source_version)));
        let ours = Vec::from_iter(BTreeSet::from_iter(ours));
        let Some(first) = ours.first() else {
            return Ok(Self::None);
        };
        let name = format!("{}/{}", first.name, plan.suite);
        ui::progress(format!(
            "Reading the ABI of {name}, since there is no baseline"
        ));
        let debs = published::fetch(&archive, &ours)?;
        let options = shipped.options(overrides);
        let release =
            shipped.read_packages(&Vec::from_iter(&debs), Suite::Fetched(&archive), &options)?;
        Ok(Self::Published(name, release))
    }

    pub fn release(&self) -> Option<&Release> {
        match self {
            Self::Baseline(baseline) => Some(&baseline.release),
            Self::Published(_, release) => Some(release),
            _ => None,
        }
    }

    pub fn baseline(&self) -> Option<&Baseline> {
        match self {
            Self::Baseline(baseline) => Some(baseline),
            _ => None,
        }
    }

    /// Reads the build, and says how it differs.
    pub fn compare(
        &self,
        plan: &Plan,
        shipped: &Shipped,
        importers: &Importers,
        overrides: &[Override],
    ) -> Result<(Release, Report)> {
        let new = shipped.read(overrides, false)?;
        let mut report = match self.release() {
            // It holds what the compiler's default widths gave.
            Some(old) if old.is_format_1 && !new.wide.is_empty() => {
                importers.compare(old.clone(), &shipped.read(overrides, true)?, overrides)
            }
            Some(old) => importers.compare(old.clone(), &new, overrides),
            None => Report::without_baseline(&new, overrides),
        };
        if let Self::Unknown(why) = self {
            let why = format!("the archive could not be asked for one to compare with: {why}");
            report.add_not_checked(format!("the release in {}", plan.suite), why);
        }
        listed_symbols::compare(shipped, &plan.architecture, self.release(), &mut report)?;
        Ok((new, report))
    }
}
