//! A package in main needs nothing from contrib or non-free, to be built or to be installed.

use crate::audit::finding::{Finding, Rule};
use crate::audit::set::Set;
use crate::debian::relation;
use crate::debian::supply::is_free;

pub fn check(set: &Set) -> Vec<Finding> {
    let mut findings = Vec::new();
    for package in &set.packages {
        let section = package.deb.control.get("Section").unwrap_or_default();
        if section.split_once('/').is_some_and(|it| !is_free(it.0)) {
            continue;
        }
        let builds = set.plan.iter().flat_map(|it| it.builds());
        let own = builds.filter(|it| it.packages.iter().any(|name| name == package.name()));
        let mut clauses = package.deb.depends();
        clauses.extend(own.flat_map(|it| relation::parse(&it.build_depends.join(", "))));
        // Policy lets a later choice lie outside main, and any package may provide a virtual one.
        for first in clauses.iter().filter_map(|it| it.first()) {
            let is_real = set.host.names().any(|it| it == first.name);
            if let Some(area) = set.host.area_outside_main(first).filter(|_| is_real) {
                let message = format!(
                    "its section is in main, and it needs {}, which is in {area}",
                    first.name
                );
                let finding = Rule::WrongSection.error(package.name(), &first.name, message);
                let sign = set
                    .plan
                    .is_none()
                    .then_some("it may not be meant for Debian's archive");
                findings.push(
                    finding
                        .fix(format!(
                            "add `apt-components = [\"{area}\"]` beside that dependency"
                        ))
                        .warning_if(sign),
                );
            }
        }
    }
    findings.sort();
    findings.dedup();
    findings
}
