//! A flavor for later processors: its flags, and the dependency that keeps it off older ones.

use super::Build;
use crate::debian::cpu_baseline::{self, CpuBaseline};
use crate::debian::suite;
use crate::profile::resolve::{Conditions, Resolved};

pub(super) fn apply(build: &mut Build, resolved: &Resolved, target: Conditions) {
    let declared = resolved
        .last(|it| &it.cpu_baseline)
        .and_then(|it| cpu_baseline::named(&it));
    let fits = |it: &&CpuBaseline| it.architecture == target.architecture;
    let Some((baseline, own)) = declared
        .filter(fits)
        .and_then(|it| Some((it, it.package.as_ref()?)))
    else {
        return;
    };
    let options = &mut build.options;
    options.cflags.splice(..0, baseline.cflags.clone());
    options.cxxflags.splice(..0, baseline.cflags.clone());
    if target.project.source.build_system == crate::profile::schema::BuildSystem::Cargo {
        options.rustflags.splice(..0, baseline.rustflags.clone());
    }
    let (lacking, name) = (
        suite::traits(&target.suite.series).lacks_packages,
        &target.suite.name,
    );
    let mut offered = baseline
        .lineage()
        .filter(|it| !it.is_awaited)
        .flat_map(|it| &it.package);
    // The first choice tells what is meant, and the last is the most that the suite can check.
    let (relation, check) = match offered.find(|it| !lacking.contains(it)) {
        Some(nearest) if nearest == own => (own.clone(), None),
        Some(nearest) => (
            format!("{own} | {nearest}"),
            Some(format!("only {nearest} is checked")),
        ),
        None => (
            format!("{own} | libc6"),
            Some("nothing is checked".to_owned()),
        ),
    };
    build.depends.push(relation);
    build.notes.extend(
        check.map(|it| format!("{name} has no {own}, so {it} as the packages are installed")),
    );
    build.cpu_baseline = Some(&baseline.name);
}
