//! A package's .pc files and CMake configs, proved by linking a program with each.

mod cmake;
mod pkg_config;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{file_name, folder_of, is_library_folder};
use crate::audit::set::Set;
use crate::audit::view::{View, cmake_package, is_pkg_config};
use crate::error::Result;
use crate::host::consumer::{self, Consumer};

pub fn check(set: &Set, view: &View) -> Result<Vec<Finding>> {
    let files = || {
        view.package
            .entries
            .keys()
            .map(PathBuf::as_path)
            .filter(|it| !view.package.alternatives.contains_key(*it))
    };
    let modules: Vec<&Path> = files().filter(|it| is_pkg_config(it)).collect();
    let configs: Vec<&Path> = files().filter(|it| cmake_package(it).is_some()).collect();
    if modules.is_empty() && configs.is_empty() {
        return Ok(Vec::new());
    }
    view.add_host_files()?;
    let folders = |test: &dyn Fn(&Path) -> bool| {
        let found = view
            .paths()
            .filter(|it| test(it))
            .map(|it| view.tree.root().join(folder_of(it)));
        crate::text::distinct(found)
    };
    let consumer = Consumer {
        root: view.tree.root(),
        pkg_config_folders: folders(&is_pkg_config),
        library_folders: folders(&|it| is_library_folder(folder_of(it))),
    };
    let obstacle = |tools: &[&str]| match set.is_native {
        true => consumer::missing_tool(tools)
            .map(|it| format!("this host lacks `{it}`; add --install-deps")),
        false => Some(format!(
            "this host cannot link programs for {}",
            set.architecture
        )),
    };
    let skip = |rule: Rule, paths: &[&Path], why: String| -> Vec<Finding> {
        paths
            .iter()
            .map(|it| rule.not_checked(view.package.name(), file_name(it), &why))
            .collect()
    };
    let mut findings = match obstacle(&["pkg-config", "cc"]) {
        Some(why) => skip(Rule::BrokenPkgConfig, &modules, why),
        None => pkg_config::check(view, &consumer, &modules)?,
    };
    findings.extend(match obstacle(&["cmake", "make", "c++"]) {
        Some(why) => skip(Rule::BrokenCmakeConfig, &configs, why),
        None => cmake::check(view, &consumer, &configs)?,
    });
    Ok(findings)
}

/// The absent dependencies that could be why nothing links.
fn doubts<'a>(view: &'a View) -> Vec<&'a str> {
    let links = view
        .closure
        .ours
        .iter()
        .flat_map(|it| it.development_links());
    match links.into_iter().all(|link| view.tree.has(link)) {
        true => view.closure.absent_for_building(),
        false => view.closure.absent.iter().map(String::as_str).collect(),
    }
}

/// What is wrong if programs that were linked with all of its configs need only these sonames.
fn misses_own_library(view: &View, needed: &BTreeSet<String>) -> Option<String> {
    let own = view.own_sonames();
    let first = own.first().filter(|_| own.is_disjoint(needed))?;
    Some(format!(
        "a program that is linked with it does not get {first}, the package's own library"
    ))
}

/// The lines of a tool's complaint that tell why.
fn gist(view: &View, complaint: &str) -> String {
    let is_noise = |line: &str| {
        let starts = ["collect2:", "Call Stack", "CMakeLists.txt"];
        starts.iter().any(|it| line.starts_with(it)) || line.contains("] Error ")
    };
    let lines = complaint
        .lines()
        .map(str::trim)
        .filter(|it| !it.is_empty() && !is_noise(it));
    view.as_installed(
        &lines
            .take(5)
            .map(|it| format!("\n| {it}"))
            .collect::<String>(),
    )
}
