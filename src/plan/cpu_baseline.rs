//! A flavor for later processors: its flags, and the dependency that keeps it off older ones.

use indexmap::IndexMap;

use super::Build;
use crate::debian::cpu_baseline::{self, CpuBaseline};
use crate::debian::suite;
use crate::profile::resolve::{Conditions, Resolved};
use crate::profile::schema::{BuildSystem, Settings};

pub(super) fn declared(settings: &Settings) -> Option<&'static CpuBaseline> {
    cpu_baseline::named(settings.cpu_baseline.as_ref()?)
}

/// The latest one, up to this, that a release's isa-support can check.
pub(super) fn nearest_package(
    baseline: &'static CpuBaseline,
    series: &str,
) -> Option<&'static String> {
    let lacking = suite::traits(series).lacks_packages;
    let mut offered = baseline
        .lineage()
        .filter(|it| !it.is_awaited)
        .flat_map(|it| &it.package);
    offered.find(|it| !lacking.contains(it))
}

pub(super) fn apply(build: &mut Build, resolved: &Resolved, target: Conditions) {
    let all = resolved.settings().filter_map(declared);
    let by_architecture = IndexMap::<_, _>::from_iter(all.map(|it| (it.architecture.as_str(), it)));
    build.cpu_baselines = by_architecture.values().copied().collect();
    let last = by_architecture.get(target.architecture).copied();
    let Some((baseline, own)) = last.and_then(|it| Some((it, it.package.as_ref()?))) else {
        return;
    };
    let options = &mut build.options;
    options.cflags.splice(..0, baseline.cflags.clone());
    options.cxxflags.splice(..0, baseline.cflags.clone());
    if target.project.source.build_system == BuildSystem::Cargo {
        options.rustflags.splice(..0, baseline.rustflags.clone());
    }
    let name = &target.suite.name;
    // The first choice tells what is meant, and the last is the most that the suite can check.
    let (relation, check) = match nearest_package(baseline, &target.suite.series) {
        Some(nearest) if nearest == own => (Some(own.clone()), None),
        Some(nearest) => (
            Some(format!("{own} | {nearest}")),
            Some(format!("only {nearest} is checked")),
        ),
        None => (None, Some("nothing is checked".to_owned())),
    };
    build.depends.extend(relation);
    build.notes.extend(
        check.map(|it| format!("{name} has no {own}, so {it} as the packages are installed")),
    );
    build.cpu_baseline = Some(&baseline.name);
}
