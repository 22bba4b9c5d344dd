//! A flavor exports nothing of an experimental feature that it has off.

use crate::audit::finding::{Finding, Rule};
use crate::audit::set::Set;
use crate::debian::symbol::demangle;
use crate::plan::Feature;
use crate::sys::text::fits;

const FIX: &str = "make the build leave it out, or turn the feature on with a reason";

pub fn check(set: &Set) -> Vec<Finding> {
    let mut findings = Vec::new();
    for build in set.plan.iter().flat_map(|plan| &plan.flavors) {
        let mut off = Vec::from_iter(&build.features);
        off.retain(|it| it.experimental && !it.on);
        let is_its =
            |name: &str| !off.is_empty() && build.libraries.iter().any(|it| it.package == name);
        for (package, library) in set.binaries().filter(|it| is_its(it.0.name())) {
            for symbol in &library.elf.exports {
                let readable = demangle(&symbol.name);
                let matches = |glob: &String| fits(glob, &symbol.name) || fits(glob, &readable);
                let adds = |feature: &Feature| feature.symbols.iter().any(matches);
                let is_wanted = || build.features.iter().any(|it| it.on && adds(it));
                if let Some(feature) = off.iter().find(|it| adds(it) && !is_wanted()) {
                    let (file, flavor, feature) = (library.name(), &build.name, &feature.name);
                    let message =
                        format!("{file} exports it, though flavor `{flavor}` has `{feature}` off");
                    let error = Rule::ExperimentalSymbol.error(package.name(), &readable, message);
                    findings.push(error.fix(FIX));
                }
            }
        }
    }
    findings
}
