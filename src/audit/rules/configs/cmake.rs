//! `find_package` succeeds, and a program links with each target that it brings.

use std::collections::BTreeSet;
use std::path::Path;

use super::{doubts, gist, misses_own_library};
use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{file_name, folder_of};
use crate::audit::set::lacking;
use crate::audit::view::{View, cmake_package};
use crate::error::Result;
use crate::host::consumer::{Consumer, Targets};

const FIX: &str = "correct the template that it is made from, or ship or depend on what it names";

/// Commands by which a config acts on the machine that reads it.
const ACTING: [&str; 5] = [
    "execute_process(",
    "exec_program(",
    "try_run(",
    "cmake_language(eval",
    "file(download",
];

pub fn check(view: &View, consumer: &Consumer, files: &[&Path]) -> Result<Vec<Finding>> {
    if files.is_empty() {
        return Ok(Vec::new());
    }
    let acting = relocate(view)?;
    let (package, doubts) = (view.package.name(), doubts(view));
    let (mut findings, mut needed, mut offering) = (Vec::new(), BTreeSet::new(), None);
    for file in files {
        let (name, folder) = (cmake_package(file).unwrap_or_default(), folder_of(file));
        let not_checked =
            |why: String| Rule::BrokenCmakeConfig.not_checked(package, file_name(file), why);
        if let Some(actor) = acting.iter().find(|it| it.starts_with(folder)) {
            findings.push(not_checked(format!(
                "{} runs programs, which an audit does not let it",
                file_name(actor)
            )));
            continue;
        }
        let (folder, mut excuse) = (view.tree.root().join(folder), None);
        let cause = match consumer.cmake(name, &folder, Targets::All)? {
            Ok(imported) => {
                needed.extend(imported.needed);
                offering = offering.or(imported.offers_libraries.then_some(file));
                let Some(folder) = imported.include_folders.iter().find(|it| !view.has(it)) else {
                    continue;
                };
                format!(
                    "it names the folder `{}`, which neither the package nor its dependencies install",
                    view.as_installed(&folder.display().to_string())
                )
            }
            Err(complaint)
                if complaint.to_lowercase().contains("component")
                    && !complaint.contains("does not exist") =>
            {
                findings.push(not_checked(format!(
                    "it must be told which components to find{}",
                    gist(view, &complaint)
                )));
                continue;
            }
            Err(complaint) => {
                // Those who want an optional target are expected to find what it needs first.
                if complaint.contains("but the target was not found")
                    && consumer
                        .cmake(name, &folder, Targets::Main)?
                        .is_ok_and(|it| it.offers_libraries)
                {
                    excuse = Some("its main target works");
                }
                format!(
                    "a program that calls find_package({name}) does not build{}",
                    gist(view, &complaint)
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
                .excused(excuse),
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

/// Moves the absolute paths in the tree's configs into the tree. Returns the files that run programs.
fn relocate<'a>(view: &View<'a>) -> Result<Vec<&'a Path>> {
    let mut acting = Vec::new();
    for package in &view.closure.ours {
        for path in package
            .files()
            .filter(|it| file_name(it).ends_with(".cmake"))
        {
            let text = package.text(path);
            let code: String = text
                .lines()
                .filter(|it| !it.trim_start().starts_with('#'))
                .flat_map(str::split_whitespace)
                .collect();
            let code = code.to_lowercase();
            if ACTING.iter().any(|it| code.contains(it)) {
                acting.push(path);
            }
            view.tree.replace(
                path,
                &rooted(&text, &view.tree.root().display().to_string()),
            )?;
        }
    }
    Ok(acting)
}

fn rooted(text: &str, root: &str) -> String {
    let mut result = String::new();
    for (at, character) in text.char_indices() {
        let begins_word = || {
            text[..at].ends_with(['"', ' ', ';', '(', '\t', '\n', ':'])
                || text[..at].ends_with("-I")
                || text[..at].ends_with("-L")
        };
        let begins_path = |top: &&str| {
            text[at..]
                .strip_prefix(top)
                .is_some_and(|rest| rest.starts_with(['/', '"', ')', ' ', ';']))
        };
        if character == '/' && ["/usr", "/lib"].iter().any(begins_path) && begins_word() {
            result += root;
        }
        result.push(character);
    }
    result
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_absolute_paths_move() {
        let moved = super::rooted(
            r#"set(A "/usr" /lib/a.so;-I/usr/b "${P}/lib/c" /usrx)"#,
            "/r",
        );
        assert_eq!(
            moved,
            r#"set(A "/r/usr" /r/lib/a.so;-I/r/usr/b "${P}/lib/c" /usrx)"#
        );
    }
}
