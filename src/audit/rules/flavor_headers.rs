//! With all flavors installed, a program that asks for one compiles against no header of another.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::configs;
use crate::abi::read::headers::{PREPROCESSOR_OPTIONS, joined, named_folder};
use crate::audit::consumer::{Answer, Consumer, Targets};
use crate::audit::finding::{Finding, Rule};
use crate::audit::machine;
use crate::audit::package::{Package, file_name, folder_of, merged};
use crate::audit::set::Set;
use crate::audit::view::{View, cmake_package, is_pkg_config};
use crate::plan::Role;
use crate::sys::error::Result;

const FIX: &str = "have it name the flavor's own include folder, before any other; a header that includes one which differs belongs in `flavor-headers`";

pub fn check(set: &Set, view: &View, tools: &BTreeSet<PathBuf>) -> Result<Vec<Finding>> {
    let foreign = foreign_headers(set, view);
    let configs = configs::files(view);
    if configs.is_empty() || foreign.is_empty() {
        return Ok(Vec::new());
    }
    let package = view.package.name();
    let not_checked =
        |subject: &str, why: &str| Rule::FlavorHeaderMixup.not_checked(package, subject, why);
    let crowded = view.with(set, foreign.values().copied())?;
    let sandbox = match machine::make(set, &crowded, tools)? {
        Ok(sandbox) => sandbox,
        Err(why) => return Ok(vec![not_checked("headers", &why)]),
    };
    let consumer = configs::consumer(set, view, &sandbox);
    let mut findings = Vec::new();
    let numbered = (10..100).rev().map(|it| format!("clang-{it}"));
    let mut clangs = ["clang".to_owned()].into_iter().chain(numbered);
    let clang = clangs.find(|it| consumer.missing_tool(&[it]).is_none());
    if clang.is_none() {
        let why = "this host lacks clang, so only GCC was tried; add --install-deps";
        findings.push(not_checked("clang", why));
    }
    let compilers = ["gcc"].into_iter().chain(clang.as_deref());

    for file in configs {
        if let Some(why) = configs::obstacle(set, &consumer, file) {
            findings.push(not_checked(file_name(file), &why));
            continue;
        }
        let Ok(flags) = compile_flags(&consumer, file)? else {
            findings.push(not_checked(file_name(file), "no program builds with it"));
            continue;
        };
        let names = include_names(view, &flags);
        for compiler in compilers.clone().filter(|_| !names.is_empty()) {
            let Ok(opened) = consumer.opened(compiler, &flags, &names)? else {
                let why = format!("{compiler} refuses its flags");
                findings.push(not_checked(file_name(file), &why));
                continue;
            };
            let mut paths = opened.iter().map(|it| merged(it));
            let wrong = paths.find_map(|it| foreign.get_key_value(it.as_path()));
            findings.extend(wrong.map(|(header, holder)| {
                let message = format!(
                    "with {} installed too, {compiler} compiles a program that uses /{} against that package's /{}",
                    holder.name(),
                    file.display(),
                    header.display()
                );
                Rule::FlavorHeaderMixup.error(package, file_name(file), message).fix(FIX)
            }));
        }
    }
    Ok(findings)
}

fn is_header(path: &Path) -> bool {
    path.starts_with("usr/include")
}

/// The headers of other flavors that this one has in another form or, to judge by the plan, not at all.
fn foreign_headers<'a>(set: &Set<'a>, view: &View<'a>) -> BTreeMap<&'a Path, &'a Package> {
    let is_flavors = |package: &Package| {
        set.plan.is_some_and(|plan| {
            let is_flavor = |name: &String| plan.flavors.iter().any(|it| it.name == *name);
            let planned = plan.package(package.name());
            planned.is_some_and(|it| it.role == Role::Dev && it.flavor.iter().any(is_flavor))
        })
    };
    let mut own: BTreeMap<&str, Vec<&Path>> = BTreeMap::new();
    for path in view.package.files().filter(|it| is_header(it)) {
        own.entry(file_name(path)).or_default().push(path);
    }
    let others = set.packages.iter().copied().filter(|it| {
        it.deb.source() == view.package.deb.source()
            && it.files().any(is_header)
            && !set.reaches(view.package, it)
            && !set.reaches(it, view.package)
            && set.can_coexist(view.package, it)
    });
    let mut foreign = BTreeMap::new();
    for other in others {
        let headers = other.files().filter(|it| is_header(it));
        for path in headers.filter(|it| view.closure.holder(it).is_none()) {
            let is_unlike = |twin: &&Path| view.package.text(twin) != other.text(path);
            let differs = match own.get(file_name(path)) {
                Some(twins) => twins.iter().all(is_unlike),
                None => is_flavors(view.package) && is_flavors(other),
            };
            foreign.extend(differs.then_some((path, other)));
        }
    }
    foreign
}

/// The flags of a .pc file or a CMake config that decide which headers are read, each in one word.
fn compile_flags(consumer: &Consumer, file: &Path) -> Result<Answer<Vec<String>>> {
    let words = match cmake_package(file).filter(|_| !is_pkg_config(file)) {
        Some(name) => consumer
            .cmake(name, folder_of(file), Targets::All)?
            .map(|it| it.compile_command),
        None => consumer.pkg_config(file)?,
    };
    let decides = |flag: &String| PREPROCESSOR_OPTIONS.iter().any(|it| flag.starts_with(it));
    Ok(words.map(|words| joined(words).filter(decides).collect()))
}

/// Each name by which a program with these flags can include a header of the flavor's, or a shared one.
fn include_names(view: &View, flags: &[String]) -> Vec<String> {
    let named = flags.iter().filter_map(|it| named_folder(it));
    let mut folders: Vec<PathBuf> = named.map(|it| merged(Path::new(it))).collect();
    folders.push("usr/include".into());
    let (ours, source) = (view.closure.ours.iter(), view.package.deb.source());
    let holders = ours.filter(|it| it.deb.source() == source);
    let paths = holders.flat_map(|it| it.entries.keys());
    let headers = paths.filter(|it| is_header(it) && view.tree.root().join(it).is_file());
    let names = headers.filter_map(|path| {
        let name_in = |folder: &PathBuf| path.strip_prefix(folder).ok()?.to_str();
        let names = folders.iter().filter_map(name_in);
        names.min_by_key(|it| it.len()).map(str::to_owned)
    });
    crate::sys::text::distinct(names)
}
