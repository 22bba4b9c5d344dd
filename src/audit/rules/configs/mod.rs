//! A package's .pc files and CMake configs, proved by linking a program with each.

mod cmake;
mod pkg_config;

use std::collections::BTreeSet;
use std::path::Path;

use crate::audit::consumer::Consumer;
use crate::audit::finding::{Finding, Rule};
use crate::audit::interface::Interface;
use crate::audit::package::{file_name, folder_of};
use crate::audit::set::Set;
use crate::audit::view::{View, cmake_package, is_pkg_config};
use crate::gpu;
use crate::sys::error::Result;
use crate::sys::sandbox::Sandbox;

const OWN_LIBRARY: &str = "the package's own library";

/// The package's own .pc files and CMake configs.
pub fn files<'a>(view: &View<'a>) -> Vec<&'a Path> {
    let own = view.package.own_paths();
    Vec::from_iter(own.filter(|it| is_pkg_config(it) || cmake_package(it).is_some()))
}

pub fn consumer<'a>(set: &'a Set, view: &View, sandbox: &'a Sandbox) -> Consumer<'a> {
    let modules = view.paths().filter(|it| is_pkg_config(it));
    let folders = modules.map(|it| Path::new("/").join(folder_of(it)));
    Consumer {
        sandbox,
        cross: set.cross.as_deref(),
        pkg_config_folders: crate::sys::text::distinct(folders),
        toolchain: gpu::toolchain_among(|it| view.closure.has_dependency(it)).map(|it| it.1),
    }
}

/// Why no program can be built with this .pc file or CMake config here.
pub fn obstacle(set: &Set, consumer: &Consumer, file: &Path) -> Option<String> {
    if !set.can_link {
        let architecture = &set.architecture;
        return Some(format!(
            "this host cannot link programs for {architecture}: `build --arch {architecture} --install-deps` installs the tools"
        ));
    }
    let lacking = match is_pkg_config(file) {
        true => consumer.missing_tool(&["pkg-config", "cc"]),
        false => consumer.missing_tool(&["cmake", "make", "c++"]),
    };
    lacking.map(|it| format!("this host lacks Debian's `{it}`; add --install-deps"))
}

pub fn check(
    set: &Set,
    view: &View,
    sandbox: Result<&Sandbox, &String>,
    interface: &Interface,
) -> Result<Vec<Finding>> {
    type Check = fn(&View, &Consumer, &[&Path]) -> Result<Vec<Finding>>;
    let (modules, configs): (Vec<_>, Vec<_>) =
        files(view).into_iter().partition(|it| is_pkg_config(it));
    let kinds: [(Rule, Vec<&Path>, Check); 2] = [
        (Rule::BrokenPkgConfig, modules, pkg_config::check),
        (Rule::BrokenCmakeConfig, configs, cmake::check),
    ];
    let (package, mut findings) = (view.package.name(), Vec::new());
    for (rule, files, check) in kinds.into_iter().filter(|it| !it.1.is_empty()) {
        let consumer = sandbox
            .map(|it| consumer(set, view, it))
            .map_err(String::clone);
        match consumer.and_then(|it| obstacle(set, &it, files[0]).map_or(Ok(it), Err)) {
            Ok(consumer) => findings.extend(check(view, &consumer, &files)?),
            Err(why) => {
                let names = files.iter().map(|it| file_name(it));
                findings.extend(names.map(|it| rule.not_checked(package, it, &why)));
            }
        }
    }
    // A plugin's -dev package may offer only its dependencies' flags.
    let mut libraries = view
        .closure
        .ours
        .iter()
        .flat_map(|it| it.public_libraries())
        .peekable();
    if libraries.peek().is_some() && libraries.all(|it| !interface.covers(it)) {
        let unlinked = findings
            .iter_mut()
            .filter(|it| it.message.ends_with(OWN_LIBRARY));
        unlinked.for_each(|it| {
            *it = it
                .clone()
                .warning_if(Some("its headers declare nothing of that library's"))
        });
    }
    Ok(findings)
}

/// The absent dependencies that could be why nothing links.
fn doubts<'a>(view: &'a View) -> Vec<&'a str> {
    let ours = view.closure.ours.iter();
    let mut links = ours.flat_map(|it| it.development_links());
    match links.all(|link| view.tree.has(link)) {
        true => view.closure.absent_for_building(),
        false => view.closure.absent.iter().map(String::as_str).collect(),
    }
}

/// What is wrong if programs that were linked with all of its configs need only these sonames.
fn misses_own_library(view: &View, needed: &BTreeSet<String>) -> Option<String> {
    let own = view.own_sonames();
    let first = own.first().filter(|_| own.is_disjoint(needed))?;
    Some(format!(
        "a program that is linked with it does not get {first}, {OWN_LIBRARY}"
    ))
}

/// The compiler passes over one that is missing. Elsewhere it shows a wrong prefix.
fn is_usual_include_folder(folder: &Path) -> bool {
    let inner = crate::audit::package::merged(folder);
    folder.is_absolute()
        && ["usr/include", "usr/lib", "usr/share"]
            .iter()
            .any(|it| inner.starts_with(it))
}

fn unknown_folder(folder: &str) -> String {
    format!(
        "it names the folder `{folder}`, which neither the package nor its dependencies install"
    )
}

/// The lines of a tool's complaint that tell why.
fn gist(complaint: &str) -> String {
    let is_noise = |line: &str| {
        let starts = ["collect2:", "Call Stack", "CMakeLists.txt"];
        starts.iter().any(|it| line.starts_with(it)) || line.contains("] Error ")
    };
    let lines = complaint.lines().map(str::trim);
    let lines = lines.filter(|it| !it.is_empty() && !is_noise(it));
    lines.take(5).map(|it| format!("\n| {it}")).collect()
}
