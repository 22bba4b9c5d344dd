//! A .pc file names libraries and folders that are there.

use std::collections::BTreeSet;
use std::path::Path;

use super::{doubts, gist, is_usual_include_folder, misses_own_library, unknown_folder};
use crate::abi::read::headers::{joined, named_folder, pkg_config};
use crate::audit::consumer::{Answer, Consumer};
use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{file_name, is_library_folder, merged};
use crate::audit::set::lacking;
use crate::audit::view::View;
use crate::sys::error::Result;

const RULE: Rule = Rule::BrokenPkgConfig;
const FIX: &str = "correct the template that it is made from, or add the dependency that it needs";

pub fn check(view: &View, consumer: &Consumer, files: &[&Path]) -> Result<Vec<Finding>> {
    let (package, doubts) = (view.package.name(), doubts(view));
    let (mut findings, mut needed, mut all_link) = (Vec::new(), BTreeSet::new(), true);
    for file in files {
        let flags = consumer.pkg_config(file)?;
        let linked = match &flags {
            Ok(flags) => link(consumer, flags)?,
            Err(complaint) => Err(format!("pkg-config refuses it{}", gist(complaint))),
        };
        all_link &= linked.is_ok();
        let words = flags.iter().flatten();
        let (idle, faults): (Vec<_>, Vec<_>) = words
            .filter_map(|flag| Some((flag, wrong_folder(view, flag)?)))
            .partition(|it| named_folder(it.0).is_some_and(|it| is_idle(view, file, it)));
        let mut faults = Vec::from_iter(faults.into_iter().map(|it| it.1));
        // Of several modules, it is not known which one a header is for.
        if let (Some((_, (cause, _))), Ok(flags)) =
            (idle.first().filter(|_| files.len() == 1), &flags)
        {
            let lost = lost_header(view, consumer, flags)?;
            faults.extend(lost.map(|it| {
                (
                    format!("{cause}, and so its headers do not find {it}"),
                    None,
                )
            }));
        }
        let wrong = faults.into_iter().min_by_key(|(_, sign)| sign.is_some());
        let is_beyond_doubt = wrong
            .as_ref()
            .is_some_and(|it| it.1.is_none() && !it.0.contains("`/usr/"));
        let fault = match linked {
            Ok(sonames) => {
                needed.extend(sonames);
                wrong
            }
            Err(_) if is_beyond_doubt => wrong,
            Err(cause) => Some((cause, None)),
        };
        if let Some((cause, sign)) = fault {
            let (name, message) = (file_name(file), format!("/{}: {cause}", file.display()));
            findings.push(match doubts.is_empty() || is_beyond_doubt {
                true => RULE.error(package, name, message).fix(FIX).warning_if(sign),
                false => RULE.not_checked(package, name, lacking(&doubts)),
            });
        }
    }
    if let Some(file) = files.first().filter(|_| all_link)
        && let Some(cause) = misses_own_library(view, &needed)
    {
        let error = RULE.error(package, file_name(file), cause);
        findings.push(error.fix("name the package's library in Libs"));
    }
    Ok(findings)
}

/// Whether a missing include folder shows no wrong prefix: it is in a usual place, or the module also names one that is there.
fn is_idle(view: &View, module: &Path, folder: &str) -> bool {
    let names_another = || {
        let cflags = pkg_config::read(&view.package.on_disk(module)).remove("cflags");
        let words = shlex::split(&cflags.unwrap_or_default()).unwrap_or_default();
        joined(words).any(|flag| {
            named_folder(&flag).is_some_and(|it| it.starts_with('/') && view.has(Path::new(it)))
        })
    };
    is_usual_include_folder(Path::new(folder))
        || folder.starts_with("/usr/") && !folder.starts_with("/usr/local/") && names_another()
}

/// One of the package's headers that another includes, and that these flags do not lead to.
fn lost_header(view: &View, consumer: &Consumer, flags: &[String]) -> Result<Option<String>> {
    let headers = Vec::from_iter(
        view.package
            .files()
            .filter(|it| it.starts_with("usr/include")),
    );
    let flags = Vec::from_iter(
        flags
            .iter()
            .filter(|it| it.starts_with("-I") || it.starts_with("-D"))
            .cloned(),
    );
    let mut unfound = consumer.unfound(&flags, &headers)?.into_iter();
    Ok(unfound.find(|name| headers.iter().any(|it| it.ends_with(name))))
}

/// A folder that no package brings, and why that may do no harm.
fn wrong_folder(view: &View, flag: &str) -> Option<(String, Option<&'static str>)> {
    let folder = named_folder(flag).or(flag.strip_prefix("-L"));
    let folder = folder.filter(|it| !it.is_empty())?;
    if folder.starts_with('/') && view.has(Path::new(folder)) && !folder.starts_with("/tmp") {
        return None;
    }
    let inner = merged(Path::new(folder));
    let is_default = is_library_folder(&inner) && !inner.starts_with("usr/local")
        || inner.starts_with("usr/lib");
    let sign = match flag.starts_with("-L") {
        true => {
            (is_default && folder.starts_with('/')).then_some("the linker finds the library anyway")
        }
        false => (!folder.starts_with('/')).then_some("the compiler passes over it"),
    };
    Some((unknown_folder(folder), sign))
}

fn link(consumer: &Consumer, flags: &[String]) -> Result<Answer<BTreeSet<String>>> {
    let is_unfilled =
        |it: &&String| it.matches('@').count() > 1 || it.contains("$<") || it.contains("-NOTFOUND");
    if let Some(flag) = flags.iter().find(is_unfilled) {
        let cause = format!("it holds `{flag}`, which the build did not fill in");
        return Ok(Err(cause));
    }
    // Other flags may be for another compiler.
    let is_for_linker = |flag: &&String| {
        ["-L", "-l"].iter().any(|it| flag.starts_with(it))
            || ["-pthread", "-fopenmp"].contains(&flag.as_str())
            || flag.starts_with('/') && (flag.ends_with(".a") || flag.contains(".so"))
            || flag.contains("::") && !flag.starts_with(['-', '@'])
    };
    let flags: Vec<String> = flags.iter().filter(is_for_linker).cloned().collect();
    Ok(consumer.link(&flags)?.map_err(|complaint| {
        let absent = complaint.split_once("cannot find -l").and_then(|it| it.1.split([':', '\n']).next());
        match absent.filter(|it| !it.is_empty()) {
            Some(name) => format!("it names -l{name}, and neither the package nor its dependencies install lib{name}.so where the linker looks"),
            None => format!("a program does not link with it{}", gist(&complaint)),
        }
    }))
}
