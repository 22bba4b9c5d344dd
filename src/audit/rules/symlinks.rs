//! A library is one file, and its other names are links that lead to it.

use std::collections::BTreeMap;
use std::path::Path;

use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{Package, file_name, folder_of, is_library_path};
use crate::audit::set::{Set, lacking};
use crate::sys::error::Result;

pub fn check(set: &Set) -> Result<Vec<Finding>> {
    let mut findings = copies(set);
    for package in &set.packages {
        let links = package.links().map(|(link, _)| link);
        for link in links.filter(|it| is_library_path(it) && package.follow(it).is_none()) {
            findings.extend(dangling(set, package, link)?);
        }
    }
    Ok(findings)
}

fn copies(set: &Set) -> Vec<Finding> {
    let mut by_soname: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let libraries = set.binaries().filter(|(_, it)| it.elf.is_shared_object);
    for (package, library) in libraries.filter(|(_, it)| it.elf.soname.is_some()) {
        let key = (folder_of(&library.path), library.soname());
        by_soname.entry(key).or_default().push((package, library));
    }
    let mut findings = Vec::new();
    for ((_, soname), files) in by_soname {
        for (package, copy) in files.iter().filter(|(_, it)| soname.starts_with(it.name())) {
            let (path, length) = (copy.path.display(), copy.name().len());
            let mut longer = files.iter().filter(|(_, it)| it.name().len() > length);
            if let Some((_, original)) = longer.find(|it| set.can_coexist(package, it.0)) {
                let original = original.name();
                let message = format!("/{path} is a second file with the soname of {original}");
                let finding =
                    Rule::CopyInsteadOfSymlink.error(package.name(), copy.name(), message);
                findings.push(finding.fix("install it as a symbolic link; `cp` without -P and `install` both follow links"));
            }
        }
    }
    findings
}

fn dangling<'a>(set: &Set<'a>, package: &'a Package, link: &Path) -> Result<Option<Finding>> {
    let closure = set.closure(package);
    let step = |path: &std::path::PathBuf| closure.holder(path)?.target(path);
    let steps = std::iter::successors(Some(link.to_owned()), step);
    let end = steps.take(40).last().unwrap_or_default();
    let is_file = closure.holder(&end).is_some() && step(&end).is_none();
    // A folder on the way may be a link, or an alternative.
    let mut folders = end.ancestors().skip(1);
    let is_indirect =
        end.starts_with("etc/alternatives") || folders.any(|it| step(&it.to_owned()).is_some());
    if is_file || is_indirect || set.dependency_paths(&closure)?.contains(&end) {
        return Ok(None);
    }
    let (name, subject) = (package.name(), file_name(link));
    let leads = format!("/{} leads to /{}", link.display(), end.display());
    let error = |rest: &str| Rule::BrokenSymlink.error(name, subject, format!("{leads}{rest}"));
    let mut others = set.packages.iter().filter(|it| it.name() != name);
    let holder = others.find(|it| it.entries.contains_key(&end));
    Ok(Some(match holder.map(|it| it.name()) {
        Some(holder) => error(&format!(" in {holder}, which it does not depend on"))
            .fix(format!("add {holder} to its Depends"))
            .warning_if(Some(format!("it works where {holder} is installed"))),
        None if !closure.absent.is_empty() => {
            Rule::BrokenSymlink.not_checked(name, subject, lacking(&closure.absent))
        }
        None => error(", which neither the package nor its dependencies install")
            .fix("point it at the library's soname, and depend on the library's package"),
    }))
}
