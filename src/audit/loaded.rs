//! Each program and library, with the libraries that the dynamic linker would load for it.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::package::{Binary, Package, file_name, folder_of, is_library_folder};
use super::rules::runpath;
use super::set::{Closure, Set};
use crate::debian::elf::{self, Elf};
use crate::sys::error::Result;

pub struct Loaded<'a> {
    pub package: &'a Package,
    pub closure: Rc<Closure<'a>>,
    pub binary: &'a Binary,
    pub scope: Scope<'a>,
}

/// Libraries by their sonames.
#[derive(Default)]
pub struct Scope<'a> {
    pub ours: BTreeMap<String, &'a Binary>,
    pub others: BTreeMap<String, Rc<Elf>>,
    pub unfound: Vec<String>,
}

pub fn all<'a>(set: &Set<'a>) -> Result<Vec<Loaded<'a>>> {
    let (mut all, mut known) = (Vec::new(), HashMap::new());
    for package in set.packages.iter().copied() {
        let is_dynamic = |it: &&Binary| !it.elf.needed.is_empty() || it.elf.is_shared_object;
        // Code for a device or an emulator has libraries of its own.
        let is_for_hosts =
            |it: &&Binary| it.is_public || set.architecture.starts_with(&it.elf.architecture);
        let binaries = Vec::from_iter(package.loadable().filter(is_dynamic).filter(is_for_hosts));
        if binaries.is_empty() {
            continue;
        }
        let closure = Rc::new(set.closure(package));
        let mut paths = Vec::from_iter(set.dependency_paths(&closure)?);
        paths.retain(|it| file_name(it).contains(".so"));
        paths.sort_by_key(|it| !is_library_folder(folder_of(it)));
        let mut read = |soname: &str, architecture: &str| {
            let declared = paths.iter().filter(|it| file_name(it) == soname);
            let mut files = declared
                .filter_map(|it| closure.locate(it))
                .chain(set.host_libraries.get(soname).cloned());
            files.find_map(|path: PathBuf| {
                let library = known
                    .entry(path)
                    .or_insert_with_key(|it| elf::read(it).ok()?.map(Rc::new));
                library.clone().filter(|it| it.architecture == architecture)
            })
        };
        for binary in binaries {
            let mut scope = Scope::gather(set, &closure, binary, &mut read);
            // A module of Python's takes its functions from the interpreter.
            if binary.path.starts_with("usr/lib/python3") && set.can_link {
                let python = closure.locate(Path::new("usr/bin/python3"));
                let python = python.and_then(|it| elf::read(&it).ok()?);
                scope
                    .others
                    .extend(python.map(|it| ("python3".to_owned(), Rc::new(it))));
            }
            let closure = Rc::clone(&closure);
            all.push(Loaded {
                package,
                closure,
                binary,
                scope,
            });
        }
    }
    Ok(all)
}

impl<'a> Scope<'a> {
    fn gather(
        set: &Set<'a>,
        closure: &Closure<'a>,
        binary: &Binary,
        read: &mut impl FnMut(&str, &str) -> Option<Rc<Elf>>,
    ) -> Self {
        let mut scope = Self::default();
        let mut pending = VecDeque::from(binary.elf.needed.clone());
        let mut seen = HashSet::new();
        while let Some(soname) = pending.pop_front() {
            if !seen.insert(soname.clone()) {
                continue;
            }
            if let Some(library) = in_set(set, closure, binary, &soname) {
                pending.extend(library.elf.needed.iter().cloned());
                scope.ours.insert(soname, library);
            } else if let Some(library) = read(&soname, &binary.elf.architecture) {
                pending.extend(library.needed.iter().cloned());
                scope.others.insert(soname, library);
            } else {
                scope.unfound.push(soname);
            }
        }
        scope
    }

    pub fn libraries(&self) -> impl Iterator<Item = (&str, &Elf)> {
        let ours = self.ours.iter().map(|it| (it.0.as_str(), &it.1.elf));
        ours.chain(self.others.iter().map(|it| (it.0.as_str(), it.1.as_ref())))
    }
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
    let (_, library) = set
        .binaries()
        .filter(|it| it.1.elf.architecture == user.elf.architecture)
        .filter(answers)
        .max_by_key(nearness)?;
    let is_reached = library.is_public || is_searched(library);
    (is_reached || !set.host_libraries.contains_key(soname)).then_some(library)
}
