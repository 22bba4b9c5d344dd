//! A library that is opened by its name is there for those who install the package.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::audit::code::texts::{Mention, Tracer};
use crate::audit::debug_info::DebugInfo;
use crate::audit::finding::{Finding, Rule};
use crate::audit::loaded::Loaded;
use crate::audit::package::{file_name, merged};
use crate::audit::set::{Set, lacking};
use crate::audit::suite_paths;
use crate::debian::target;
use crate::sys::error::Result;
use crate::sys::text::{distinct, some_of};

const LOADERS: [&str; 6] = [
    "dlopen",
    "g_module_open",
    "g_module_open_full",
    "lt_dlopen",
    "SDL_LoadObject",
    "uv_dlopen",
];
/// A file that opens so many libraries takes those that it finds.
const MANY: usize = 3;

pub fn loads_library(import: &str) -> bool {
    LOADERS.contains(&import) || import == "dlmopen"
}

/// `libz` of `libz.so.1`, `/usr/lib/libz.so` or `libz.so.%d`.
fn stem(text: &str) -> Option<&str> {
    let (stem, version) = text.rsplit('/').next()?.split_once(".so")?;
    let is_plain = |text: &str, more: &str| {
        text.chars()
            .all(|c| c.is_ascii_alphanumeric() || more.contains(c))
    };
    let is_version = version.is_empty() || version.starts_with('.') && is_plain(version, ".%");
    let is_whole = !text.contains('/') || text.starts_with("/usr/") || text.starts_with("/lib");
    (stem.len() > 3
        && stem.starts_with("lib")
        && is_plain(text, "/+-_.%")
        && !stem.contains('%')
        && is_version
        && is_whole)
        .then_some(stem)
}

pub fn check(set: &Set, loaded: &Loaded) -> Result<Vec<Finding>> {
    let binary = loaded.binary;
    let loads = binary.elf.imports.iter().any(|it| loads_library(&it.name));
    let code = loads.then(|| binary.code().ok()).flatten();
    let sink = |name: &str| loads_library(name).then_some(usize::from(name == "dlmopen"));
    let Some((code, mut tracer)) = code.and_then(|it| Some((it, Tracer::new(it, sink)?))) else {
        return Ok(Vec::new());
    };
    let mut by_library: BTreeMap<String, Vec<Mention>> = BTreeMap::new();
    for mention in code.mentions(|it| stem(it).is_some()) {
        let stem = stem(&mention.text).unwrap_or_default();
        let library = stem.trim_end_matches(|c: char| c.is_ascii_digit() || ".-".contains(c));
        by_library
            .entry(library.to_owned())
            .or_default()
            .push(mention);
    }
    for mentions in by_library.values_mut() {
        match mentions.iter().position(|it| tracer.receiver(it).is_some()) {
            Some(opened) => mentions.swap(0, opened),
            None => mentions.clear(),
        }
    }
    by_library.retain(|_, it| !it.is_empty());
    if by_library.is_empty() {
        return Ok(Vec::new());
    }
    let mut paths = set.dependency_paths(&loaded.closure)?;
    paths.extend(
        loaded
            .closure
            .ours
            .iter()
            .flat_map(|it| it.entries.keys())
            .cloned(),
    );
    let names = BTreeSet::from_iter(paths.iter().map(|it| file_name(it)));
    let is_installed = |it: &Mention| match it.text.split_once('%') {
        _ if it.text.starts_with('/') => paths.contains(&merged(Path::new(&it.text))),
        Some((start, _)) => names.iter().any(|name| name.starts_with(start)),
        None => names.contains(it.text.as_str()),
    };
    let tried = |function: usize| {
        by_library
            .values()
            .filter(|all| all.iter().any(|it| it.function == function))
            .count()
    };
    let mut findings = Vec::new();
    for mentions in by_library
        .values()
        .filter(|all| !all.iter().any(is_installed))
    {
        let chooses = by_library.len() >= MANY || tried(mentions[0].function) > 1;
        findings.extend(judge(set, loaded, mentions, chooses)?);
    }
    Ok(findings)
}

fn judge(
    set: &Set,
    loaded: &Loaded,
    mentions: &[Mention],
    chooses: bool,
) -> Result<Option<Finding>> {
    let (binary, package) = (loaded.binary, loaded.package);
    let names = distinct(mentions.iter().map(|it| it.text.as_str()));
    let multiarch = target::multiarch(&binary.elf.architecture)?.unwrap_or_default();
    let places = |name: &&str| match name.starts_with('/') {
        true => vec![merged(Path::new(name))],
        false => vec![
            Path::new("usr/lib").join(&multiarch).join(name),
            Path::new("usr/lib").join(name),
        ],
    };
    let paths = BTreeSet::from_iter(names.iter().flat_map(places));
    let found = suite_paths::holders(set, paths.iter().map(|it| it.as_path()))?;
    let mut holders = Vec::from_iter(found.rows.into_iter().map(|it| it.package));
    let has_one = |it: &&&crate::audit::package::Package| {
        it.entries.keys().any(|it| names.contains(&file_name(it)))
    };
    holders.extend(
        set.packages
            .iter()
            .filter(has_one)
            .map(|it| it.name().to_owned()),
    );
    let holders = distinct(holders);
    let (for_building, for_running): (Vec<_>, Vec<_>) =
        holders.iter().partition(|it| it.ends_with("-dev"));
    let optional = package.deb.optional_relations().concat();
    let is_of_it = |name: &str| {
        names
            .iter()
            .filter_map(|it| stem(it))
            .any(|it| name.starts_with(&it.to_lowercase().replace('_', "-")))
    };
    let is_offered = |it: &crate::debian::relation::Relation| {
        for_running.contains(&&it.name) || for_building.is_empty() && is_of_it(&it.name)
    };
    if optional.iter().any(is_offered) {
        return Ok(None);
    }
    let address = binary
        .code()
        .map_or(0, |it| it.functions[mentions[0].function].range.start);
    let opens = format!(
        "/{}: {} opens {}",
        binary.path.display(),
        DebugInfo::of(set, binary).describe(address),
        some_of(&names)
    );
    let is_dev_name = for_running.is_empty() && !for_building.is_empty();
    let finding = match (is_dev_name, holders.is_empty(), found.obstacle) {
        (true, ..) => {
            let message = format!(
                "{opens}, which only {} holds, so it fails for those who have no -dev package",
                some_of(&holders)
            );
            let is_suggested = optional.iter().any(|it| holders.contains(&it.name));
            let finding = Rule::OpensDevName.error(package.name(), names[0], message);
            let finding = finding.fix("open it by its soname, and depend on the package that holds that (`depends` in a profile)");
            finding.warning_if(is_suggested.then_some("the package recommends or suggests that"))
        }
        _ if !loaded.closure.absent.is_empty() => Rule::OpensUndeclaredLibrary.not_checked(
            package.name(),
            names[0],
            lacking(&loaded.closure.absent),
        ),
        (_, true, Some(why)) => {
            Rule::OpensUndeclaredLibrary.not_checked(package.name(), names[0], why)
        }
        (_, true, None) => {
            let finding = Rule::OpensUndeclaredLibrary.error(
                package.name(),
                names[0],
                format!("{opens}, which nothing that it depends on holds"),
            );
            let sign = "no package of the suite holds it either, so it may be a vendor's or another system's";
            finding
                .fix("ship that library, or open it by the name that the system has")
                .warning_if(Some(sign))
        }
        _ => {
            let holder = some_of(for_running);
            let message = format!(
                "{opens}, and the package neither depends on {holder} nor recommends or suggests it"
            );
            let finding = Rule::OpensUndeclaredLibrary.error(package.name(), names[0], message);
            finding.fix(format!("name {holder} in Depends (`depends` in a profile), or in Recommends or Suggests if it is optional"))
        }
    };
    Ok(Some(
        finding
            .warning_if(
                chooses.then_some("it tries several libraries, and may do without this one"),
            )
            .within(binary.name()),
    ))
}

#[cfg(test)]
mod tests {
    use super::stem;

    #[test]
    fn only_whole_names_of_libraries_count() {
        for name in ["libz.so", "libz.so.1", "/usr/lib/libz.so", "libz.so.%d"] {
            assert_eq!(stem(name), Some("libz"), "{name}");
        }
        for text in [
            "lib%s.so",
            "%s/libz.so",
            "/libz.so.1 is missing",
            "cannot open libz.so",
            "libz.sock",
            "./libz.so",
            "lib.so",
        ] {
            assert_eq!(stem(text), None, "{text}");
        }
    }
}
