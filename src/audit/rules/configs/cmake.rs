//! `find_package` succeeds, and a program links with each target that it brings.

use std::collections::BTreeSet;
use std::path::Path;

use super::{doubts, gist, misses_own_library};
use crate::audit::consumer::{Consumer, Targets};
use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{file_name, folder_of};
use crate::audit::set::lacking;
use crate::audit::view::{View, cmake_package};
use crate::sys::error::Result;

const FIX: &str = "correct the template that it is made from, or ship or depend on what it names";

pub fn check(view: &View, consumer: &Consumer, files: &[&Path]) -> Result<Vec<Finding>> {
    let (package, doubts) = (view.package.name(), doubts(view));
    let (mut findings, mut needed, mut offering) = (Vec::new(), BTreeSet::new(), None);
    for file in files {
        let (name, folder) = (cmake_package(file).unwrap_or_default(), folder_of(file));
        let not_checked =
            |why: String| Rule::BrokenCmakeConfig.not_checked(package, file_name(file), why);
        let mut sign = None;
        let cause = match consumer.cmake(name, folder, Targets::All)? {
            Ok(imported) => {
                needed.extend(imported.needed);
                offering = offering.or(imported.offers_libraries.then_some(file));
                let Some(folder) = imported.include_folders.iter().find(|it| !view.has(it)) else {
                    continue;
                };
                format!(
                    "it names the folder `{}`, which neither the package nor its dependencies install",
                    folder.display()
                )
            }
            Err(complaint)
                if complaint.to_lowercase().contains("component")
                    && !complaint.contains("does not exist") =>
            {
                findings.push(not_checked(format!(
                    "it must be told which components to find{}",
                    gist(&complaint)
                )));
                continue;
            }
            Err(complaint) => {
                // Those who want an optional target are expected to find what it needs first.
                if complaint.contains("but the target was not found")
                    && consumer
                        .cmake(name, folder, Targets::Main)?
                        .is_ok_and(|it| it.offers_libraries)
                {
                    sign = Some("its main target works");
                }
                format!(
                    "a program that calls find_package({name}) does not build{}",
                    gist(&complaint)
                )
            }
        };
        findings.push(match doubts.is_empty() {
            true => Rule::BrokenCmakeConfig
                .error(
                    package,
                    file_name(file),
                    format!("/{}: {cause}", file.display()),
                )
                .fix(FIX)
                .warning_if(sign),
            false => not_checked(lacking(&doubts)),
        });
    }
    if let (Some(file), Some(cause)) = (
        offering.filter(|_| findings.is_empty()),
        misses_own_library(view, &needed),
    ) {
        findings.push(
            Rule::BrokenCmakeConfig
                .error(package, file_name(file), cause)
                .fix("point its targets at the package's library"),
        );
    }
    Ok(findings)
}
