//! No relation and no test names a package that the source has stopped building.

use std::collections::BTreeSet;

use crate::audit::finding::{Finding, Rule};
use crate::debian::deb::Deb;
use crate::debian::{control, relation};

const TESTS: &str = "debian/tests/control";

pub fn check(debs: &[Deb], source: &str, gone: &BTreeSet<String>) -> Vec<Finding> {
    let fields = ["Pre-Depends", "Depends", "Recommends", "Suggests"];
    let mut clauses = Vec::new();
    for deb in debs {
        clauses
            .extend(fields.map(|it| (deb.name.as_str(), format!("its {it}"), deb.relations(it))));
    }
    for test in control::as_written(&std::fs::read_to_string(TESTS).unwrap_or_default()) {
        let depends = relation::parse(control::field(&test, "Depends").unwrap_or_default());
        clauses.push((source, TESTS.to_owned(), depends));
    }
    let is_gone = |name: &String| gone.contains(name) && !debs.iter().any(|it| it.offers(name));
    let mut findings = Vec::new();
    for (package, place, all) in clauses {
        for choices in all
            .iter()
            .filter(|it| it.iter().all(|it| is_gone(&it.name)))
        {
            let message = format!(
                "{place} names {}, which is no longer built",
                choices[0].name
            );
            let fix = "name the package that has taken its place, or have that one provide it";
            findings.push(
                Rule::PackageGone
                    .error(package, &choices[0].name, message)
                    .fix(fix),
            );
        }
    }
    findings
}
