//! Every symbol that a file imports is supplied by a library that it needs.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::runpath;
use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{Binary, Package, file_name, folder_of};
use crate::audit::set::{Closure, Set, lacking};
use crate::debian::elf::{self, Elf, Import};
use crate::debian::symbol::demangle;
use crate::sys::error::Result;
use crate::sys::text::some_of;

pub fn check(set: &Set) -> Result<Vec<Finding>> {
    let (mut findings, mut host) = (Vec::new(), HashMap::new());
    for package in &set.packages {
        let closure = set.closure(package);
        let is_dynamic = |it: &&Binary| !it.elf.needed.is_empty() || it.elf.is_shared_object;
        for binary in package.loadable().filter(is_dynamic) {
            // Code for a device or an emulator has libraries of its own.
            if binary.is_public || set.architecture.starts_with(&binary.elf.architecture) {
                let scope = Scope::gather(set, &closure, binary, &mut host)?;
                findings.extend(judge(set, package, &closure, binary, &scope));
            }
        }
    }
    Ok(findings)
}

/// The libraries that the dynamic linker would load for a file.
#[derive(Default)]
struct Scope<'a> {
    ours: BTreeMap<String, &'a Elf>,
    hosts: BTreeMap<String, Rc<Elf>>,
    unfound: Vec<String>,
}

impl<'a> Scope<'a> {
    fn gather(
        set: &Set<'a>,
        closure: &Closure<'a>,
        binary: &Binary,
        cache: &mut HashMap<PathBuf, Option<Rc<Elf>>>,
    ) -> Result<Self> {
        let mut scope = Self::default();
        let mut pending = VecDeque::from(binary.elf.needed.clone());
        let mut seen = HashSet::new();
        while let Some(soname) = pending.pop_front() {
            if !seen.insert(soname.clone()) {
                continue;
            }
            if let Some(library) = in_set(set, closure, binary, &soname) {
                pending.extend(library.elf.needed.iter().cloned());
                scope.ours.insert(soname, &library.elf);
                continue;
            }
            let path = match set.host_libraries.get(&soname) {
                Some(path) => Some(path.clone()),
                None => set
                    .host_paths(&closure.installed)?
                    .iter()
                    .find(|it| file_name(it) == soname)
                    .map(|it| Path::new("/").join(it)),
            };
            let read = |path: &PathBuf| elf::read(path).ok().flatten().map(Rc::new);
            match path.and_then(|path| cache.entry(path).or_insert_with_key(read).clone()) {
                Some(library) => {
                    pending.extend(library.needed.iter().cloned());
                    scope.hosts.insert(soname, library);
                }
                None => scope.unfound.push(soname),
            }
        }
        // A module of Python's takes its functions from the interpreter.
        if binary.path.starts_with("usr/lib/python3") && set.can_link {
            let python = Path::new("/usr/bin/python3")
                .canonicalize()
                .ok()
                .and_then(|it| elf::read(&it).ok()?);
            scope
                .hosts
                .extend(python.map(|it| ("python3".to_owned(), Rc::new(it))));
        }
        Ok(scope)
    }

    fn supplies(&self, import: &Import) -> bool {
        let hosts = self.hosts.values().map(Rc::as_ref);
        let mut libraries = self.ours.values().copied().chain(hosts);
        libraries.any(|library| exports(library, import))
    }

    /// Whether a library that is absent, or older here than the package asks, may supply it.
    fn may_supply(&self, import: &Import, closure: &Closure) -> bool {
        let is_host_unsure = !closure.absent.is_empty();
        match &import.library {
            Some(library) => {
                self.unfound.contains(library) || is_host_unsure && self.hosts.contains_key(library)
            }
            // The linker would have noted the version of a symbol that has one.
            None => {
                let has_plain_exports =
                    |it: &Rc<Elf>| it.exports.iter().any(|symbol| symbol.version.is_none());
                let runtimes = ["libc.so", "libm.so", "ld-", "libgcc_s.", "libstdc++."];
                let is_runtime = |name: &String| runtimes.iter().any(|it| name.starts_with(it));
                !self.unfound.iter().all(is_runtime)
                    || is_host_unsure && self.hosts.values().any(has_plain_exports)
            }
        }
    }
}

fn exports(library: &Elf, import: &Import) -> bool {
    let first = library.exports.partition_point(|it| it.name < import.name);
    let rest = library.exports[first..].iter();
    let mut named = rest.take_while(|it| it.name == import.name);
    named.any(|it| import.version.is_none() || it.version.is_none() || it.version == import.version)
}

/// Flavors may share a soname, so the nearest library wins.
fn in_set<'a>(
    set: &Set<'a>,
    closure: &Closure<'a>,
    user: &Binary,
    soname: &str,
) -> Option<&'a Binary> {
    let runpath = user.elf.runpath.iter();
    let searched = Vec::from_iter(runpath.filter_map(|it| runpath::resolve(&user.path, it)));
    let is_searched = |it: &Binary| searched.iter().any(|folder| folder == folder_of(&it.path));
    let answers = |(package, it): &(&Package, &Binary)| {
        let link = || folder_of(&it.path).join(soname);
        it.soname() == soname || package.follow(&link()).is_some_and(|file| file == it.path)
    };
    let nearness =
        |(package, it): &(&Package, &Binary)| (is_searched(it), closure.has(package), it.is_public);
    let (_, library) = set.binaries().filter(answers).max_by_key(nearness)?;
    let is_reached = library.is_public || is_searched(library);
    (is_reached || !set.host_libraries.contains_key(soname)).then_some(library)
}

fn judge(
    set: &Set,
    package: &Package,
    closure: &Closure,
    binary: &Binary,
    scope: &Scope,
) -> Vec<Finding> {
    let (name, path) = (package.name(), binary.path.display());
    let is_plugin = binary.elf.is_shared_object && !binary.is_public;
    let mut findings = Vec::new();
    let is_sure = closure.absent.is_empty() && set.can_link;
    let unfound = scope.unfound.iter();
    for soname in unfound.filter(|it| is_sure && binary.elf.needed.contains(it)) {
        let message = format!(
            "/{path} needs {soname}, which neither the packages nor their dependencies install"
        );
        let finding = Rule::NeededLibraryMissing
            .error(name, soname, message)
            .fix("ship that library, or depend on the package that does");
        let is_optional = !binary.is_public && !binary.path.starts_with("usr/bin");
        findings
            .push(finding.warning_if(is_optional.then_some("the file may be an optional part")));
    }
    let imports = binary.elf.imports.iter();
    let unmet = imports.filter(|it| !it.weak && !scope.supplies(it));
    let (unsure, unmet): (Vec<_>, Vec<_>) = unmet.partition(|it| scope.may_supply(it, closure));
    if !unsure.is_empty() {
        let absent = match closure.absent.is_empty() {
            true => lacking(&scope.unfound),
            false => lacking(&closure.absent),
        };
        let why = format!("{} of its imports: {absent}", unsure.len());
        findings.push(Rule::UndefinedSymbol.not_checked(name, binary.name(), why));
    }
    let binaries = || set.binaries().map(|(_, it)| it);
    let supplier = |import: &Import| binaries().find(|it| exports(&it.elf, import));
    if is_plugin {
        let open = Vec::from_iter(unmet.iter().filter(|it| supplier(it).is_none()));
        if !open.is_empty() {
            let names = some_of(open.iter().map(|it| demangle(&it.name)));
            let why = format!("it is a plugin, and the program that loads it may supply {names}");
            findings.push(Rule::UndefinedSymbol.not_checked(name, binary.name(), why));
        }
        return findings;
    }
    for import in unmet {
        let symbol = demangle(&import.name);
        let message = format!(
            "/{path} uses it, and none of the libraries that it needs ({}) exports it",
            some_of(&binary.elf.needed)
        );
        let finding = Rule::UndefinedSymbol.error(name, &symbol, message);
        findings.push(match supplier(import) {
            Some(program) if !program.elf.is_shared_object => continue,
            Some(library) => finding.fix(format!("link {} with {}", binary.name(), library.soname())),
            None => finding.fix("link the library that defines it, or compile its source in; -Wl,-z,defs makes the linker say so"),
        });
    }
    findings
}
