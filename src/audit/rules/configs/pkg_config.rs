//! A .pc file names libraries and folders that are there.

use std::collections::BTreeSet;
use std::path::Path;

use super::{doubts, gist, misses_own_library};
use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{file_name, folder_of, is_library_folder};
use crate::audit::set::lacking;
use crate::audit::view::View;
use crate::error::Result;
use crate::host::consumer::{Answer, Consumer};

const FIX: &str = "correct the template that it is made from, or add the dependency that it needs";

pub fn check(view: &View, consumer: &Consumer, files: &[&Path]) -> Result<Vec<Finding>> {
    let (package, doubts) = (view.package.name(), doubts(view));
    let (mut findings, mut needed, mut all_link) = (Vec::new(), BTreeSet::new(), true);
    for file in files {
        let error = |cause: String| {
            Rule::BrokenPkgConfig
                .error(
                    package,
                    file_name(file),
                    format!("/{}: {cause}", file.display()),
                )
                .fix(FIX)
        };
        let flags = consumer.pkg_config(&view.tree.root().join(file))?;
        let linked = match &flags {
            Ok(flags) => link(view, consumer, flags)?,
            Err(complaint) => Err(format!("pkg-config refuses it{}", gist(view, complaint))),
        };
        all_link &= linked.is_ok();
        let faults = flags
            .iter()
            .flatten()
            .filter_map(|flag| wrong_folder(view, flag));
        let wrong = faults.min_by_key(|(_, excuse)| excuse.is_some());
        let is_beyond_doubt = wrong
            .as_ref()
            .is_some_and(|(cause, _)| !cause.contains("`/usr/"));
        let fault = match linked {
            Ok(sonames) => {
                needed.extend(sonames);
                wrong
            }
            Err(_) if is_beyond_doubt => wrong,
            Err(cause) => Some((cause, None)),
        };
        findings.extend(fault.map(
            |(cause, excuse)| match doubts.is_empty() || is_beyond_doubt {
                true => error(cause).excused(excuse),
                false => {
                    Rule::BrokenPkgConfig.not_checked(package, file_name(file), lacking(&doubts))
                }
            },
        ));
    }
    if let (Some(file), Some(cause)) = (
        files.first().filter(|_| all_link),
        misses_own_library(view, &needed),
    ) {
        findings.push(
            Rule::BrokenPkgConfig
                .error(package, file_name(file), cause)
                .fix("name the package's library in Libs"),
        );
    }
    Ok(findings)
}

/// A folder that no package brings, and why that may do no harm.
fn wrong_folder(view: &View, flag: &str) -> Option<(String, Option<&'static str>)> {
    let folder = ["-I", "-L", "-isystem"]
        .iter()
        .find_map(|it| flag.strip_prefix(it))
        .filter(|it| !it.is_empty())?;
    let shown = view.as_installed(folder);
    if folder.starts_with('/') && view.has(Path::new(folder)) && !shown.starts_with("/tmp") {
        return None;
    }
    let inner = view.inner(Path::new(folder));
    let is_default =
        flag.starts_with("-L") && is_library_folder(&inner) && !inner.starts_with("usr/local");
    let excuse =
        (is_default && folder.starts_with('/')).then_some("the linker finds the library anyway");
    Some((
        format!(
            "it names the folder `{shown}`, which neither the package nor its dependencies install"
        ),
        excuse,
    ))
}

fn link(view: &View, consumer: &Consumer, flags: &[String]) -> Result<Answer<BTreeSet<String>>> {
    if let Some(flag) = flags
        .iter()
        .find(|it| it.matches('@').count() > 1 || it.contains("$<") || it.contains("-NOTFOUND"))
    {
        return Ok(Err(format!(
            "it holds `{flag}`, which the build did not fill in"
        )));
    }
    let moved = |path: &str| {
        view.tree
            .root()
            .join(view.inner(Path::new(path)))
            .display()
            .to_string()
    };
    let mut safe = Vec::new();
    for flag in flags {
        if let Some(folder) = flag.strip_prefix("-L") {
            safe.push(format!("-L{}", moved(folder)));
        } else if let Some(name) = flag.strip_prefix("-l") {
            // The host's linker would also find libraries that users of the package do not get.
            let names = [
                format!("lib{name}.so"),
                format!("lib{name}.a"),
                name.trim_start_matches(':').to_owned(),
            ];
            let is_it = |path: &Path| {
                names[..2].iter().any(|it| it == file_name(path))
                    || name.starts_with(':') && names[2] == file_name(path)
            };
            if !view
                .paths()
                .any(|it| is_it(it) && folder_of(it).starts_with("usr"))
            {
                return Ok(Err(format!(
                    "it names {flag}, and neither the package nor its dependencies install {}",
                    names[0]
                )));
            }
            safe.push(flag.clone());
        } else if flag.starts_with('/') && (flag.ends_with(".a") || flag.contains(".so")) {
            safe.push(moved(flag));
        } else if ["-pthread", "-fopenmp"].contains(&flag.as_str())
            || flag.contains("::") && !flag.starts_with(['-', '@'])
        {
            safe.push(flag.clone());
        }
        // Other flags are dropped: a package's file may not make the compiler load or write anything.
    }
    Ok(consumer
        .link(&safe)?
        .map_err(|complaint| format!("a program does not link with it{}", gist(view, &complaint))))
}
