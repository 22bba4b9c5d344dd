//! What of this host shapes a build: its tools, its packages and its environment.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::debian::installed::Installed;
use crate::debian::target;
use crate::plan::{Build, Plan};
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{Run, SYSTEM_PATH, find_program, rust_tool};
use crate::sys::text::sha256;

/// The part of our environment that may shape packages. A stray `CFLAGS` or `CC` would make them unlike a buildd's.
pub fn shaping_environment() -> BTreeMap<String, String> {
    variables(&["SOURCE_DATE_EPOCH"], &["DEB_", "DH_"])
}

pub fn variables(names: &[&str], prefixes: &[&str]) -> BTreeMap<String, String> {
    let all = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    all.filter(|(name, _)| {
        names.contains(&name.as_str()) || prefixes.iter().any(|it| name.starts_with(it))
    })
    .collect()
}

/// The PATH of a build. CMake searches it, and would take a private Python for the one that Build-Depends names.
pub fn search_path(plan: &Plan, builds: &[&Build]) -> String {
    if takes_own_rust(plan) {
        return std::env::var("PATH").unwrap_or_default();
    }
    let named = builds.iter().flat_map(|it| it.options.tools());
    let found = named.filter_map(|(_, tool)| find_program(tool));
    let folders = found.filter_map(|it| Some(it.parent()?.display().to_string()));
    crate::sys::text::distinct(folders.chain(SYSTEM_PATH.split(':').map(str::to_owned))).join(":")
}

/// Whether the build takes a rustc in PATH that is none of Debian's. It must know the architecture.
pub fn takes_own_rust(plan: &Plan) -> bool {
    let real = find_program("rustc").and_then(|it| it.canonicalize().ok());
    let has_library = || {
        let gnu_type = target::gnu_type(&plan.architecture).ok()??;
        let (cpu, system) = gnu_type.split_once('-')?;
        let sysroot = rust_tool("rustc").arg("--print=sysroot").read().ok()?;
        let all = files::list(&Path::new(sysroot.trim()).join("lib/rustlib")).ok()?;
        let mut names = all.iter().filter_map(|it| it.file_name()?.to_str());
        Some(names.any(|it| it.starts_with(cpu) && it.ends_with(system)))
    };
    plan.system().uses_rust()
        && real.is_some_and(|it| it != Path::new("/usr/bin/rustc"))
        && has_library() != Some(false)
}

/// A checksum of the versions of the packages and tools that a build asks for.
pub fn checksum(
    installed: &Installed,
    build_depends: &[String],
    plan: &Plan,
    builds: &[&Build],
) -> Result<String> {
    // dpkg knows nothing of these.
    let mut tools = Vec::new();
    if takes_own_rust(plan) {
        tools.push(rust_tool("rustc").arg("-V").read()?);
    }
    for build in builds {
        // A compiler may take options from there.
        tools.push(format!("{} {:?}", build.name, build.options.env));
        let named = build.options.tools().map(|(_, it)| it.as_str());
        for name in ["cc", "c++"].into_iter().chain(named) {
            let file = find_program(name).and_then(|it| it.metadata().ok());
            let identity = file.map(|it| (it.size(), it.mtime(), it.mtime_nsec()));
            tools.push(format!("{name} {identity:?}"));
        }
    }
    Ok(sha256(format!(
        "{:?}",
        (installed.closure(build_depends), tools)
    )))
}

/// The same of every -dev package, since upstream may use whatever it finds.
pub fn findable(installed: &Installed) -> String {
    let names = installed.names().filter(|it| it.ends_with("-dev"));
    let versions = installed.closure(&Vec::from_iter(names.map(str::to_owned)));
    sha256(format!("{versions:?}"))
}
