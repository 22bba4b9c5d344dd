//! What the headers declare, a library exports.

use std::collections::{BTreeMap, BTreeSet};

use super::{owner, signs};
use crate::abi::api::Declaration;
use crate::abi::read::headers::Headers;
use crate::audit::code::texts::Tracer;
use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{file_name, folder_of, is_library_path};
use crate::audit::set::{Set, lacking};
use crate::audit::view::View;
use crate::debian::symbol::{demangle, qualified_name};
use crate::debian::{elf, static_library};
use crate::sys::error::Result;

const RULE: Rule = Rule::DeclaredNotExported;
const FIX: &str =
    "export it (see its visibility and the version script), or remove the declaration";

/// So many absent functions in one header of an interface so large are taken for an optional part.
const SMALLEST_PART: usize = 3;
const LARGE_INTERFACE: usize = 50;
/// In a smaller interface, a header or class of which nothing is exported has been forgotten.
const SMALL_INTERFACE: usize = 12;

pub fn check(
    set: &Set,
    view: &View,
    headers: &Headers,
    exports: &BTreeSet<String>,
) -> Result<Vec<Finding>> {
    let declarations = headers.api.declarations.iter();
    let (exported, mut missing): (BTreeMap<_, _>, _) =
        declarations.partition(|(name, _)| exports.contains(*name));
    // A header of C with no `extern "C"` may have been read as C++.
    missing.retain(
        |symbol, _| !matches!(&qualified_name(symbol)[..], [name] if exports.contains(name)),
    );
    if !missing.is_empty() {
        drop_those_found_elsewhere(set, view, &mut missing);
        drop_those_of_programs(view, headers, &mut missing);
    }
    if missing.is_empty() {
        return Ok(Vec::new());
    }
    if let Some(why) = obstacle(view, exports) {
        let finding = RULE.not_checked(view.package.name(), "declarations", why);
        return Ok(vec![finding]);
    }
    let mut by_header: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for (symbol, declaration) in missing {
        let peers = by_header.entry(&declaration.origin.header).or_default();
        peers.push((symbol, declaration));
    }
    let live_headers = BTreeSet::from_iter(exported.values().map(|it| it.origin.header.as_str()));
    let live_scopes = BTreeSet::from_iter(exported.keys().map(|name| scope(name)));
    let is_small = exported.len() < SMALL_INTERFACE;
    let has_dead_parts = by_header
        .keys()
        .filter(|it| !live_headers.contains(*it))
        .count()
        >= SMALLEST_PART;
    let optional = view.package.deb.optional_relations();
    let has_optional_parts = optional.concat().iter().any(|it| it.name.ends_with("-dev"));
    let is_published = set.is_published(view.package);
    let imports = view
        .closure
        .ours
        .iter()
        .flat_map(|it| it.public_libraries())
        .flat_map(|it| &it.elf.imports);
    let called = BTreeSet::from_iter(imports.filter(|_| is_published).map(|it| &it.name));
    let mut findings = Vec::new();
    for (name, mut missing) in by_header {
        let Some(header) = headers.files.get(name) else {
            continue;
        };
        let package = owner(view, header);
        let text = package.text(&header.path);
        let lines: Vec<&str> = text.lines().collect();
        missing.retain(|it| !headers.out_of_reach.contains(it.0));
        let is_dead = !is_small && !live_headers.contains(name);
        let dead = (is_dead && (missing.len() > 1 || has_dead_parts)).then(|| "nothing in its header is exported, so that is for another build, or for programs to define".to_owned());
        // With a plan, the maintainer knows which parts are on, and waives the rest.
        let is_part = set.plan.is_none()
            && missing.len() >= SMALLEST_PART
            && (exported.len() >= LARGE_INTERFACE || has_optional_parts);
        let dead = dead.or(is_part.then(|| format!("{} in this header are absent together, as when a build leaves out an optional part", missing.len())));
        for (symbol, declaration) in missing {
            let elsewhere = set.binaries().find(|(_, it)| it.exports(symbol));
            let sign = elsewhere.map(|(holder, _)| format!("{} exports it", holder.name()));
            // Nothing would link with the library otherwise, and the suite's programs do.
            let sign = sign.or(called
                .contains(symbol)
                .then(|| format!("the suite's library calls it, {}", signs::IS_THEIRS)));
            let sign = sign.or_else(|| signs::of_header(name)).or(dead.clone());
            let sign = sign.or_else(|| {
                let has_peers = is_small || live_scopes.contains(&scope(symbol));
                let switch = headers.switched_off.get(symbol);
                signs::of_declaration(symbol, declaration, &lines, has_peers, switch)
            });
            let message = format!(
                "{} declares `{}`, and no library exports it, so a program that uses it will not link",
                declaration.origin, declaration.text
            );
            let error = RULE.error(package.name(), demangle(symbol), message);
            findings.push(error.fix(FIX).warning_if(sign).within(name));
        }
    }
    Ok(findings)
}

/// The classes and namespaces around a symbol.
fn scope(symbol: &str) -> Vec<String> {
    let mut scopes = qualified_name(symbol);
    scopes.pop();
    scopes
}

fn obstacle(view: &View, exports: &BTreeSet<String>) -> Option<String> {
    let closure = &view.closure;
    let leads_nowhere = |package: &&crate::audit::package::Package| {
        package.development_links().any(|link| {
            !view.tree.has(link) && !package.target(link).is_some_and(|it| view.has(&it))
        })
    };
    let siblings = closure.ours.iter().flat_map(|package| {
        let version = &package.deb.version;
        let exact = package.deb.depends().into_iter().flatten();
        exact.filter(|it| it.is_exactly(version)).map(|it| it.name)
    });
    let absent: Vec<String> = siblings.filter(|it| closure.absent.contains(it)).collect();
    if !absent.is_empty() {
        Some(lacking(absent))
    } else if !closure.absent.is_empty() && closure.ours.iter().any(leads_nowhere) {
        Some(lacking(&closure.absent))
    } else {
        let why = "these headers come with no shared library";
        exports.is_empty().then(|| why.to_owned())
    }
}

/// Forgets what a library that is only static defines, or one that the package depends on.
fn drop_those_found_elsewhere(
    set: &Set,
    view: &View,
    missing: &mut BTreeMap<&String, &Declaration>,
) {
    for package in &view.closure.ours {
        let has_shared_twin = |path: &std::path::Path| {
            let stem = file_name(path)
                .trim_end_matches(".a")
                .trim_end_matches("_pic")
                .trim_end_matches("_static")
                .trim_end_matches("-static");
            view.tree.has(&folder_of(path).join(format!("{stem}.so")))
        };
        let archives = package.files().filter(|it| file_name(it).ends_with(".a"));
        for path in archives.filter(|it| !has_shared_twin(it)) {
            for symbol in static_library::symbols(&package.on_disk(path)) {
                missing.remove(&symbol);
            }
        }
    }
    let mut paths = Vec::from_iter(
        view.dependency_paths
            .iter()
            .filter(|it| is_library_path(it)),
    );
    let of_c = ["libc.so.6", "libm.so.6", "libstdc++.so.6"];
    paths.extend(of_c.iter().filter_map(|it| set.host_libraries.get(*it)));
    let files = BTreeSet::from_iter(paths.iter().filter_map(|it| view.closure.locate(it)));
    for library in files.iter().filter_map(|it| elf::read(it).ok()?) {
        for symbol in &library.exports {
            missing.remove(&symbol.name);
        }
    }
}

/// Forgets what is shown to be a program's or a plugin's to define: its `main`, or what a library asks for as it runs.
fn drop_those_of_programs(
    view: &View,
    headers: &Headers,
    missing: &mut BTreeMap<&String, &Declaration>,
) {
    let binaries = Vec::from_iter(view.closure.ours.iter().flat_map(|it| it.loadable()));
    for import in binaries
        .iter()
        .flat_map(|it| &it.elf.imports)
        .filter(|it| it.weak)
    {
        missing.remove(&import.name);
    }
    for code in binaries
        .iter()
        .filter(|it| it.elf.imports.iter().any(|it| looks_up(&it.name).is_some()))
        .flat_map(|it| it.code())
    {
        let mentions = code.mentions(|it| missing.contains_key(&it.to_owned()));
        let Some(mut tracer) = mentions.first().and_then(|_| Tracer::new(code, looks_up)) else {
            continue;
        };
        for mention in mentions.iter().filter(|it| tracer.receiver(it).is_some()) {
            missing.remove(&mention.text);
        }
    }
    let homes = BTreeSet::from_iter(missing.values().map(|it| &it.origin.header));
    for header in homes.into_iter().filter_map(|it| headers.files.get(it)) {
        for line in owner(view, header).text(&header.path).lines() {
            if let ["define", "main", name] = Vec::from_iter(crate::abi::words(line))[..] {
                missing.remove(&name.to_owned());
            }
        }
    }
}

/// For an import that finds a symbol by its name, the argument that is the name.
fn looks_up(import: &str) -> Option<usize> {
    [
        "dlsym",
        "dlvsym",
        "g_module_symbol",
        "lt_dlsym",
        "SDL_LoadFunction",
    ]
    .contains(&import)
    .then_some(1)
}
