//! A library is one file, and its other names are links that lead to it.

use std::collections::BTreeMap;
use std::path::Path;

use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{Package, file_name, folder_of, is_library_folder};
use crate::audit::set::{Set, lacking};
use crate::sys::error::Result;

pub fn check(set: &Set) -> Result<Vec<Finding>> {
    let mut findings = copies(set);
    for package in &set.packages {
        let is_library =
            |link: &Path| is_library_folder(folder_of(link)) && file_name(link).contains(".so");
        for (link, _) in package
            .links()
            .filter(|(link, _)| is_library(link) && package.follow(link).is_none())
        {
            findings.extend(dangling(set, package, link)?);
        }
    }
    Ok(findings)
}

fn copies(set: &Set) -> Vec<Finding> {
    let mut by_soname: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (package, library) in set
        .binaries()
        .filter(|(_, it)| it.elf.is_shared_object && it.elf.soname.is_some())
    {
        by_soname
            .entry((folder_of(&library.path), library.soname()))
            .or_default()
            .push((package, library));
    }
    let mut findings = Vec::new();
    for ((_, soname), files) in by_soname {
        for (package, copy) in files
            .iter()
            .filter(|(_, it)| it.name() == soname || soname.starts_with(it.name()))
        {
            let mut longer = files
                .iter()
                .filter(|(_, it)| it.name().len() > copy.name().len());
            if let Some((_, original)) = longer.find(|(holder, _)| set.can_coexist(package, holder))
            {
                let message = format!(
                    "/{} is a second file with the soname of {}",
                    copy.path.display(),
                    original.name()
                );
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
    let end = std::iter::successors(Some(link.to_owned()), step)
        .take(40)
        .last()
        .unwrap_or_default();
    let is_file = closure
        .holder(&end)
        .is_some_and(|it| it.target(&end).is_none());
    // A folder on the way may be a link, or an alternative.
    let is_indirect = end.starts_with("etc/alternatives")
        || end
            .ancestors()
            .skip(1)
            .any(|it| step(&it.to_owned()).is_some());
    if is_file || is_indirect || set.host_paths(&closure.installed)?.contains(&end) {
        return Ok(None);
    }
    let (name, message) = (
        file_name(link),
        format!("/{} leads to /{}", link.display(), end.display()),
    );
    let holder = set
        .packages
        .iter()
        .find(|it| it.entries.contains_key(&end) && it.name() != package.name());
    Ok(Some(match holder.map(|it| it.name()) {
        Some(holder) => Rule::BrokenSymlink
            .error(
                package.name(),
                name,
                format!("{message} in {holder}, which it does not depend on"),
            )
            .fix(format!("add {holder} to its Depends"))
            .warning_if(Some(format!("it works where {holder} is installed"))),
        None if !closure.absent.is_empty() => {
            Rule::BrokenSymlink.not_checked(package.name(), name, lacking(&closure.absent))
        }
        None => Rule::BrokenSymlink
            .error(
                package.name(),
                name,
                format!("{message}, which neither the package nor its dependencies install"),
            )
            .fix("point it at the library's soname, and depend on the library's package"),
    }))
}
