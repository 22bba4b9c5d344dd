//! A flavor links the runtimes that its settings name, and none that belong to other settings.

use crate::audit::finding::{Finding, Rule};
use crate::audit::set::Set;
use crate::sys::text::fits;

pub fn check(set: &Set) -> Vec<Finding> {
    let mut findings = Vec::new();
    for build in set.plan.iter().flat_map(|plan| &plan.flavors) {
        let names = crate::sys::text::distinct(build.libraries.iter().map(|it| &it.package));
        let packages = Vec::from_iter(names.into_iter().filter_map(|name| set.named(name)));
        let Some(first) = packages.first() else {
            continue;
        };
        let linking = |runtime: &str| {
            let all = packages
                .iter()
                .flat_map(|package| package.loadable().map(move |it| (package, it)));
            Vec::from_iter(all.filter(|(_, it)| it.elf.needed.iter().any(|it| fits(runtime, it))))
        };
        let flavor = &build.name;
        for runtime in build.links.iter().filter(|it| linking(it).is_empty()) {
            let message = format!("flavor `{flavor}` must link it, and none of its libraries does");
            let finding = Rule::RuntimeMissing.error(first.name(), runtime, message);
            findings.push(finding.fix("see in the build's log why upstream left it out, or correct `links` in the profile"));
        }
        for runtime in &build.forbidden_links {
            for (package, library) in linking(runtime) {
                let message = format!(
                    "{} links it, though no setting of flavor `{flavor}` asks for it",
                    library.name()
                );
                let finding = Rule::RuntimeUnwanted.error(package.name(), runtime, message);
                findings.push(finding.fix("turn it off in this flavor's options, since upstream finds it by itself, or add it to `links`"));
            }
        }
    }
    findings
}
