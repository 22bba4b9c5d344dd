//! What an installed header includes is installed too.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::{owner, signs};
use crate::abi::read::headers::{Header, Headers, Include, Target};
use crate::abi::release::Coverage;
use crate::audit::finding::{Finding, Rule};
use crate::audit::package::file_name;
use crate::audit::set::{Closure, Set, lacking};
use crate::audit::view::View;
use crate::debian::symbol::qualified_name;
use crate::sys::error::Result;
use crate::sys::graph::reachable;

/// Headers that only other systems have.
const FOREIGN: &str =
    "windows.h winsock2.h io.h intrin.h d3d dxgi TargetConditionals.h CoreFoundation/";

/// `fuller` is a reading with all that the suite has.
pub fn check(
    set: &Set,
    view: &View,
    headers: &Headers,
    fuller: Option<&Headers>,
    exports: &BTreeSet<String>,
) -> Result<Vec<Finding>> {
    let mut by_name: HashMap<&str, Vec<&PathBuf>> = HashMap::new();
    let mut companions = set.packages.clone();
    companions.retain(|it| set.can_coexist(view.package, it));
    let theirs = companions.iter().flat_map(|it| it.entries.keys());
    for path in view.paths().chain(theirs) {
        by_name.entry(file_name(path)).or_default().push(path);
    }
    let is_clangs =
        |path: &Path| path.starts_with("/usr/lib") && path.iter().any(|it| it == "clang");
    let is_installed = |include: &Include| match &include.target {
        Target::InTree(_) => true,
        Target::OnHost(path) if view.has(path) || is_clangs(path) => true,
        // The right -I flag would find it.
        _ => by_name
            .get(file_name(Path::new(&include.name)))
            .is_some_and(|paths| paths.iter().any(|it| it.ends_with(&include.name))),
    };
    let mut findings = Vec::new();
    let files = headers.files.iter();
    for (name, header) in files.filter(|(_, it)| it.coverage != Coverage::Private) {
        for include in header.includes.iter().filter(|it| !is_installed(it)) {
            let again = fuller
                .and_then(|it| it.files.get(name))
                .into_iter()
                .flat_map(|it| &it.includes);
            let is_of_another = again
                .filter(|it| it.name == include.name)
                .any(|it| matches!(it.target, Target::OnHost(_)));
            findings.push(judge(
                set,
                view,
                headers,
                exports,
                (name, header),
                include,
                is_of_another,
            )?);
        }
    }
    Ok(findings)
}

fn judge(
    set: &Set,
    view: &View,
    headers: &Headers,
    exports: &BTreeSet<String>,
    (name, header): (&String, &Header),
    include: &Include,
    is_of_another: bool,
) -> Result<Finding> {
    let (package, wanted) = (owner(view, header), &include.name);
    let text = package.text(&header.path);
    let index = (include.line as usize).saturating_sub(1);
    let directive = text.lines().nth(index).unwrap_or_default();
    let top = |name: &str| name.split_once('/').map(|it| it.0.to_owned());
    let looks_own = directive.contains('"') || top(wanted).is_some_and(|it| Some(it) == top(name));
    let is_own = looks_own && !is_of_another;
    let absent = view.closure.absent_for_building();
    if !set.can_link && !is_own || absent.iter().any(|it| !is_own || !is_toolchain(it)) {
        let why = lacking(&view.closure.absent);
        return Ok(Rule::MissingInclude.not_checked(package.name(), wanted, why));
    }
    let includers = headers.inclusions(true);
    let reached = reachable([name], |it| includers[it].clone());
    let is_public = reached.iter().any(|it| signs::of_header(it).is_none());
    let is_optional = || !is_main(view, headers, &reached, exports);
    let sign = if let Some(sign) = signs::of_header(name).filter(|_| !is_public) {
        Some(sign)
    } else if FOREIGN.split(' ').any(|it| wanted.starts_with(it)) && is_optional() {
        Some("the header is for another platform".to_owned())
    } else if is_suggested(set, view, include)? {
        Some("the package recommends or suggests what holds it".to_owned())
    } else if (!is_own || is_for_gpu_api(name)) && is_optional() {
        Some("the header is an optional part, for those who use that other library".to_owned())
    } else {
        None
    };
    let message = format!(
        "{name}:{} includes it, and neither the packages nor their dependencies install it",
        include.line
    );
    let fix = match is_own {
        true => "install that file too, or do not install the header that includes it",
        false => {
            "make the -dev package depend on the package that holds it (`dev-depends` in a profile)"
        }
    };
    let error = Rule::MissingInclude.error(package.name(), wanted, message);
    Ok(error.fix(fix).warning_if(sign).within("headers"))
}

fn is_for_gpu_api(header: &str) -> bool {
    crate::abi::words(header).any(|it| crate::gpu::APIS.contains_key(it))
}

fn is_toolchain(package: &str) -> bool {
    ["libc6-dev", "libc-dev", "pkg-config", "pkgconf"].contains(&package)
}

/// Whether most of the library is out of reach without these headers.
fn is_main(
    view: &View,
    headers: &Headers,
    broken: &BTreeSet<&String>,
    exports: &BTreeSet<String>,
) -> bool {
    let names = BTreeSet::from_iter(exports.iter().filter_map(|it| qualified_name(it).pop()));
    let (mut lost, mut kept) = (BTreeSet::new(), BTreeSet::new());
    for (name, header) in &headers.files {
        let text = owner(view, header).text(&header.path);
        let named = crate::abi::words(&text).filter_map(|it| names.get(it));
        if broken.contains(name) {
            lost.extend(named)
        } else {
            kept.extend(named)
        }
    }
    broken.len() == headers.files.len()
        || !lost.is_empty() && lost.difference(&kept).count() >= kept.len()
}

fn is_suggested(set: &Set, view: &View, include: &Include) -> Result<bool> {
    let mut optional = Closure::default();
    set.extend(&mut optional, view.package.deb.optional_relations());
    let paths = set.dependency_paths(&optional)?;
    let holders = match &set.archive {
        Ok(archive) if optional.absent.iter().any(|it| it.ends_with("-dev")) => archive
            .holders(std::slice::from_ref(&include.name))
            .unwrap_or_default(),
        _ => Vec::new(),
    };
    Ok(paths.iter().any(|it| it.ends_with(&include.name))
        || holders.iter().any(|it| optional.absent.contains(&it.1)))
}
