//! Carries the old debian/control and install files into packages that are just as they were.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::buildsystem::probe::about::are_akin;
use crate::buildsystem::probe::findings::Findings;
use crate::buildsystem::probe::installed::{module_of, split_file};
use crate::buildsystem::probe::{file_name, is_among, matches, pattern, text_of};
use crate::debian::control::field;
use crate::debian::deb::{Deb, EntryKind};
use crate::debian::{MULTIARCH, elf, relation};
use crate::plan::names::names;
use crate::profile::resolve::check_text;
use crate::profile::schema::{Library, Package, PackageRole};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::text::one_line;

pub type Stanza = IndexMap<String, String>;

/// A field's value, on one line unless it is prose.
fn flat(name: &str, value: &str) -> String {
    match is_among(&name.to_lowercase(), "description x-comment") {
        true => value.to_owned(),
        false => one_line(value).trim_end_matches(',').to_owned(),
    }
}

/// The compatibility level that a source stanza or debian/compat gives.
pub fn compat(source: &Stanza) -> Option<u32> {
    let declared = matches(
        field(source, "Build-Depends").unwrap_or_default(),
        r"debhelper-compat\s*\(\s*=\s*(\d+)",
    );
    declared
        .into_iter()
        .next()
        .unwrap_or(text_of("debian/compat"))
        .trim()
        .parse()
        .ok()
}

pub fn carry_source(source: &Stanza, found: &mut Findings) {
    // What dpkg takes where one of these is missing.
    let implied = [
        ("Section", "", "libs"),
        ("Priority", "", "optional"),
        ("Rules-Requires-Root", "binary-targets", "no"),
    ];
    for (name, absent, ours) in implied {
        let value = field(source, name).unwrap_or(absent);
        found
            .control
            .extend((value != ours).then(|| (name.to_owned(), value.to_owned())));
    }
    for (name, value) in source
        .iter()
        .filter(|it| !implied.iter().any(|own| own.0.eq_ignore_ascii_case(it.0)))
    {
        let kept = match name.to_lowercase().as_str() {
            "source" | "maintainer" => continue,
            "testsuite" if value == "autopkgtest" => continue,
            "homepage" => {
                found.about.homepage = Some(one_line(value));
                continue;
            }
            "build-depends" => {
                let relations = relation::split(value).into_iter();
                Vec::from_iter(relations.filter(|it| !it.starts_with("debhelper-compat")))
                    .join(", ")
            }
            _ => flat(name, value),
        };
        found
            .control
            .extend((!kept.is_empty()).then(|| (name.clone(), kept)));
    }
}

/// The lines of a package's install file, if `install` can say them all. If not, the file stays.
fn install_lines(package: &str) -> Option<Vec<String>> {
    let path = PathBuf::from(format!("debian/{package}.install"));
    path.metadata()
        .ok()
        .filter(|it| it.permissions().mode() & 0o111 == 0)?;
    let line = |line: &String| {
        let words = line.split_whitespace().map(|word| {
            let word = word
                .trim_start_matches('/')
                .replace("${DEB_HOST_MULTIARCH}", MULTIARCH);
            word.strip_prefix("debian/tmp/")
                .filter(|it| it.starts_with("usr/"))
                .map_or(word.clone(), str::to_owned)
        });
        Some(Vec::from_iter(words).join(" "))
            .filter(|it| check_text("pattern", it).is_ok() && it.split(' ').count() <= 2)
    };
    let lines: Option<Vec<String>> = matches(&text_of(path), r"(?m)^\s*([^#\s].*?)\s*$")
        .iter()
        .map(line)
        .collect();
    lines.filter(|it| !it.is_empty())
}

pub fn package(stanza: &Stanza) -> Package {
    let mut package = Package {
        verbatim: true,
        ..Package::default()
    };
    for (name, value) in stanza {
        match name.to_lowercase().as_str() {
            "package" => package.install = install_lines(value).unwrap_or_default(),
            "description" => {
                let (summary, rest) = value.split_once('\n').unwrap_or((value, ""));
                (package.summary, package.description) =
                    (Some(summary.to_owned()), Some(rest.to_owned()));
            }
            _ => drop(package.control.insert(name.clone(), flat(name, value))),
        }
    }
    package
}

/// What the old packages hold for programmers.
#[derive(Default)]
pub struct Shipped {
    /// Each with its package.
    libraries: Vec<(Library, String)>,
    /// The package of each development link.
    links: IndexMap<String, String>,
    modules: Vec<(String, String)>,
    has_cmake_config: bool,
    names: Vec<String>,
}

impl Shipped {
    pub fn read(debs: &[Deb]) -> Result<Self> {
        let (scratch, mut shipped) = (files::temporary_dir()?, Self::default());
        let is_public = pattern(r"^(usr/)?lib(/[^/]+-linux-[^/]+)?/lib[^/]+\.so[^/]*$");
        let is_wanted = |path: &Path| {
            is_public.is_match(&path.to_string_lossy()) || path.extension() == Some("pc".as_ref())
        };
        for deb in debs {
            shipped.names.push(deb.name.clone());
            for entry in deb.unpack_only(scratch.path(), |it| {
                it.kind == EntryKind::File && is_wanted(&it.path)
            })? {
                let (text, file) = (
                    entry.path.to_string_lossy(),
                    scratch.path().join(&entry.path),
                );
                shipped.has_cmake_config |= text.to_lowercase().ends_with("config.cmake");
                if !is_wanted(&entry.path) {
                    continue;
                } else if let Some(module) = file_name(&text).strip_suffix(".pc") {
                    shipped.modules.push((module.to_owned(), text_of(&file)));
                } else if text.ends_with(".so") {
                    shipped
                        .links
                        .insert(split_file(file_name(&text)).0.to_owned(), deb.name.clone());
                } else if entry.kind == EntryKind::File
                    && let Ok(Some(elf::Elf {
                        soname: Some(soname),
                        ..
                    })) = elf::read(&file)
                {
                    let (name, soversion) = split_file(&soname);
                    let is_usable = soname.starts_with("lib")
                        && check_text("word", name)
                            .and(check_text("soversion", soversion))
                            .is_ok();
                    let library = Library {
                        name: name.to_owned(),
                        soversion: soversion.to_owned(),
                        ..Library::default()
                    };
                    if is_usable && shipped.libraries.iter().all(|it| it.0.name != name) {
                        shipped.libraries.push((library, deb.name.clone()));
                    }
                }
            }
        }
        Ok(shipped)
    }

    /// Notes the libraries, and gives each old package's key if a generated one takes its place.
    fn declare_libraries(&self, found: &mut Findings) -> Result<IndexMap<String, String>> {
        let mut libraries = self.libraries.clone();
        libraries.sort_by_key(|(it, package)| {
            (
                !are_akin(&it.name, package),
                !are_akin(&it.name, &found.about.name),
                it.name.len(),
            )
        });
        let modules = Vec::from_iter(self.modules.iter().map(|it| (it.0.as_str(), it.1.clone())));
        let (mut keys, mut hosts) = (IndexMap::new(), IndexMap::new());
        for (library, package) in &mut libraries {
            library.pkg_config = module_of(&library.name, &modules);
            library.beside = hosts.get(package).cloned();
            hosts.entry(package.clone()).or_insert(library.name.clone());
            keys.entry(package.clone())
                .or_insert(names(&library.name, &library.soversion).package);
        }
        if found.libraries.is_empty() {
            found.libraries = libraries.into_iter().map(|it| it.0).collect();
        }
        let Some(first) = found.libraries.first() else {
            return Err(Error::input(
                "the old packages hold no public library with a soname such as libNAME.so.1",
            )
            .hint(
                "debflavor packages only those; `init` without --adopt gives a library a soversion",
            ));
        };
        let named = self.names.iter().find(|it| it.ends_with("-dev"));
        let dev = self
            .links
            .get(&first.name)
            .filter(|it| !keys.contains_key(*it))
            .or(named)
            .ok_or_else(|| {
                Error::input("the old packages have no -dev package")
                    .hint("add one to debian/control, and run `init --adopt` again")
            })?;
        keys.insert(dev.clone(), crate::init::packages::dev(found));
        Ok(keys)
    }

    /// Notes every package, in the old order: debhelper gives the first one the files that name none.
    pub fn carry(&self, binaries: &[Stanza], found: &mut Findings) -> Result<()> {
        let keys = self.declare_libraries(found)?;
        for stanza in binaries {
            let (name, mut package) = (
                field(stanza, "Package").unwrap_or_default(),
                package(stanza),
            );
            let key = match keys.get(name) {
                Some(key) => key.clone(),
                None if keys.values().any(|it| it == name) => format!("former-{name}"),
                None => name.to_owned(),
            };
            if !keys.contains_key(name)
                && self.links.values().any(|it| it == name)
                && name.ends_with("-dev")
            {
                package.role = PackageRole::Dev;
            }
            package.rename = (key != name).then(|| name.to_owned());
            found.packages.insert(key, package);
        }
        let absent = [
            (self.modules.is_empty(), "a .pc file"),
            (
                !self.has_cmake_config
                    && !crate::buildsystem::of(found.build_system)
                        .facts()
                        .is_watched(),
                "a CMake config",
            ),
        ];
        let absent = Vec::from_iter(absent.iter().filter(|it| it.0).map(|it| it.1)).join(" and ");
        if !absent.is_empty() {
            found.note(format!("the old packages lack {absent}, so none is added: for that, take out `dh-args`, and `verbatim` of the -dev package"));
        }
        Ok(())
    }
}
