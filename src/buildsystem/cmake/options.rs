//! What became of a build's options.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::buildsystem::probe::starts_with_any;
use crate::buildsystem::probe::switches::spelled;
use crate::buildsystem::{GPU_TARGETS, Request, VERSION, ignored_option};
use crate::debian::MULTIARCH;
use crate::sys::error::{Error, Result};
use crate::sys::process::{Run, cmd};
use crate::sys::text::fits;

/// The type and value of each line `NAME:TYPE=VALUE`.
fn entries(cache: &str) -> BTreeMap<&str, (&str, &str)> {
    let entries = cache.lines().filter_map(|line| {
        let (declared, value) = line.split_once('=')?;
        let (name, kind) = declared.split_once(':')?;
        (!name.contains([' ', '/'])).then_some((name, (kind, value)))
    });
    entries.collect()
}

pub fn offered(folder: &Path) -> Result<BTreeSet<String>> {
    // An adopted source's own rules may build elsewhere.
    if !folder.join("CMakeCache.txt").exists() {
        return Ok(BTreeSet::new());
    }
    let listing = cmd!("cmake -N -L {folder}").read()?;
    let options = entries(&listing).into_iter();
    let options = options.filter(|(name, (kind, _))| {
        ["BOOL", "STRING"].contains(kind) && !name.starts_with("CMAKE_")
    });
    Ok(options.map(|(name, _)| name.to_owned()).collect())
}

fn meaning(value: &str) -> String {
    let quoted = value
        .strip_prefix('\'')
        .and_then(|it| it.strip_suffix('\''));
    match quoted.unwrap_or(value).to_uppercase().as_str() {
        "YES" | "TRUE" | "Y" | "1" => "ON".to_owned(),
        "NO" | "FALSE" | "N" | "0" | "" => "OFF".to_owned(),
        other => other.to_owned(),
    }
}

pub fn check(build: &Request, log: &str, cache: &str) -> Vec<Error> {
    let after = log.split_once("Manually-specified variables were not used by the project:");
    let listed = after.map_or("", |it| it.1).trim_start_matches('\n').lines();
    let unused = Vec::from_iter(listed.map_while(|it| it.strip_prefix("    ")));
    let (flavor, options, cached) = (build.name, build.options, entries(cache));
    let check = spelled(options.fixed_check().unwrap_or(!build.is_nocheck));
    let given = options.check_options.iter().map(|it| (it, check));
    let given =
        BTreeMap::from_iter(given.chain(options.cmake.iter().map(|it| (it.0, it.1.as_str()))));

    let fault = |(name, value): (&String, &str)| {
        // Upstream may turn a language on only for its tests.
        if build.is_nocheck && starts_with_any(name, "CMAKE_C_ CMAKE_CXX_") {
            return None;
        }
        if unused.contains(&name.as_str()) {
            // Upstream's own may differ in its first word, or in case.
            let rest = |name: &str| name.split_once('_').map_or(name, |it| it.1).to_uppercase();
            let forms = |name: &str| [name.to_uppercase(), rest(name)];
            let mut declared = cached
                .keys()
                .filter(|it| !unused.contains(it) && !it.starts_with("CMAKE_"));
            let relative = declared.find(|it| forms(it).iter().any(|it| forms(name).contains(it)));
            return Some(ignored_option(flavor, name, relative.copied()));
        }
        let (kind, real) = cached.get(name.as_str())?;
        let open = value
            .replace(MULTIARCH, "*")
            .replace(GPU_TARGETS, "*")
            .replace(VERSION, "*");
        let is_kept = meaning(&open) == meaning(real)
            || open != value && fits(&meaning(&open), &meaning(real));
        (!is_kept && !name.starts_with("CMAKE_") && !kind.contains("PATH")).then(|| {
            Error::input(format!("flavor `{flavor}`: the build overrode the option `{name}`: it is `{real}`, not `{value}`"))
                .hint("see where upstream sets it with FORCE; it may depend on another option")
        })
    };
    given.into_iter().filter_map(fault).collect()
}
