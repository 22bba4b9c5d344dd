//! `find_package` succeeds, and a program links with each target that it brings.

use std::collections::BTreeSet;
use std::path::Path;

use super::{doubts, gist, is_usual_include_folder, misses_own_library, unknown_folder};
use crate::audit::consumer::{Consumer, Targets};
use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{file_name, folder_of};
use crate::audit::set::lacking;
use crate::audit::view::{View, cmake_package};
use crate::sys::error::Result;

const RULE: Rule = Rule::BrokenCmakeConfig;
const FIX: &str = "correct the template that it is made from, or ship or depend on what it names";

pub fn check(view: &View, consumer: &Consumer, files: &[&Path]) -> Result<Vec<Finding>> {
    let (package, doubts) = (view.package.name(), doubts(view));
    let (mut findings, mut needed, mut offering) = (Vec::new(), BTreeSet::new(), None);
    for file in files {
        let (name, folder) = (cmake_package(file).unwrap_or_default(), folder_of(file));
        let not_checked = |why: String| RULE.not_checked(package, file_name(file), why);
        let mut sign = None;
        let mut answer = consumer.cmake(name, folder, Targets::All)?;
        if answer.as_ref().is_err_and(|it| asks_for_components(it)) {
            let components = components(view, name);
            answer = consumer
                .cmake(name, folder, Targets::Of(&components))?
                .or(answer);
        }
        let cause = match answer {
            Ok(imported) => {
                needed.extend(imported.needed);
                offering = offering.or(imported.offers_shared_library.then_some(file));
                let mut folders = imported.include_folders.iter();
                let Some(folder) = folders.find(|it| !view.has(it) && !is_usual_include_folder(it))
                else {
                    continue;
                };
                unknown_folder(&folder.to_string_lossy())
            }
            Err(complaint) if asks_for_components(&complaint) => {
                let why = "it must be told which components to find".to_owned() + &gist(&complaint);
                findings.push(not_checked(why));
                continue;
            }
            Err(complaint) => {
                // Those who want an optional target are expected to find what it needs first.
                if complaint.contains("but the target was not found")
                    && let Ok(main) = consumer.cmake(name, folder, Targets::Main)?
                    && main.offers_libraries
                {
                    sign = Some("its main target works");
                }
                if complaint.contains("Unknown CMake command \"_") {
                    sign =
                        Some("it needs a private command of another config, which is to find it");
                }
                let gist = gist(&complaint);
                format!("a program that calls find_package({name}) does not build{gist}")
            }
        };
        let message = format!("/{}: {cause}", file.display());
        let error = RULE.error(package, file_name(file), message);
        findings.push(match doubts.is_empty() {
            true => error.fix(FIX).warning_if(sign),
            false => not_checked(lacking(&doubts)),
        });
    }
    if let Some(file) = offering.filter(|_| findings.is_empty())
        && let Some(cause) = misses_own_library(view, &needed)
    {
        let error = RULE.error(package, file_name(file), cause);
        findings.push(error.fix("point its targets at the package's library"));
    }
    Ok(findings)
}

fn asks_for_components(complaint: &str) -> bool {
    let other_causes = ["does not exist", "could not be found", "could not find"];
    let complaint = crate::sys::text::one_line(complaint).to_lowercase();
    complaint.contains("component") && !other_causes.iter().any(|it| complaint.contains(it))
}

/// They are usually named as the libraries are: `window` for libsfml-window.so, and `Core` for libQt5Core.so.
fn components(view: &View, package: &str) -> Vec<String> {
    let component = |link: &Path| {
        let stem = file_name(link).strip_prefix("lib")?.strip_suffix(".so")?;
        let (start, rest) = stem.split_at_checked(package.len())?;
        let rest = rest.trim_start_matches(['-', '_']);
        let is_config = |it: &Path| cmake_package(it) == Some(stem);
        let is_apart = view.package.files().filter_map(cmake_package).count() > 1;
        (start.eq_ignore_ascii_case(package)
            && !rest.is_empty()
            && (!is_apart || view.package.files().any(is_config)))
        .then(|| rest.to_owned())
    };
    view.package
        .development_links()
        .filter_map(component)
        .collect()
}
