//! A flavor exports nothing of an experimental feature that it has off.

use crate::audit::finding::{Finding, Rule};
use crate::audit::set::Set;
use crate::debian::symbol::demangle;
use crate::plan::Feature;
use crate::sys::text::fits;

pub fn check(set: &Set) -> Vec<Finding> {
    let mut findings = Vec::new();
    for build in set.plan.iter().flat_map(|plan| &plan.flavors) {
        let off: Vec<&Feature> = build
            .features
            .iter()
            .filter(|it| it.experimental && !it.on)
            .collect();
        let is_its = |name: &str| build.libraries.iter().any(|it| it.package == name);
        for (package, library) in set
            .binaries()
            .filter(|(package, _)| !off.is_empty() && is_its(package.name()))
        {
            for symbol in &library.elf.exports {
                let readable = demangle(&symbol.name);
                let adds = |feature: &Feature| {
                    feature
                        .symbols
                        .iter()
                        .any(|it| fits(it, &symbol.name) || fits(it, &readable))
                };
                let is_wanted = || build.features.iter().any(|it| it.on && adds(it));
                if let Some(feature) = off.iter().find(|it| adds(it) && !is_wanted()) {
                    let message = format!(
                        "{} exports it, though flavor `{}` has `{}` off",
                        library.name(),
                        build.name,
                        feature.name
                    );
                    let finding =
                        Rule::ExperimentalSymbol.error(package.name(), &readable, message);
                    findings.push(
                        finding.fix(
                            "make the build leave it out, or turn the feature on with a reason",
                        ),
                    );
                }
            }
        }
    }
    findings
}
