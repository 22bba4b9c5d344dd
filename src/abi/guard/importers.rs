//! Which reverse dependencies import what broke.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::abi::diff;
use crate::abi::read::published;
use crate::abi::release::{self, Release, Standing};
use crate::abi::report::{Importer, Report};
use crate::abi::rules::Override;
use crate::debian::archive::{self, Archive};
use crate::debian::deb::{Deb, EntryKind};
use crate::debian::elf::{self, Elf};
use crate::debian::symbol;
use crate::sys::error::Result;
use crate::sys::files;

/// Each package's name, with its ELF files.
#[derive(Default)]
pub struct Importers(Vec<(String, Vec<Elf>)>);

impl Importers {
    /// Each argument is a .deb, a folder of them, `PACKAGE/SUITE`, or a suite, which stands for its
    /// packages that depend on one of `libraries`.
    pub fn read(arguments: &[PathBuf], libraries: &[&str], architecture: &str) -> Result<Self> {
        let mut packages = Vec::new();
        for path in arguments {
            let suite = path
                .to_str()
                .filter(|it| archive::is_suite_name(it) && !it.ends_with(".deb") && !path.exists());
            let debs = if let Some((name, suite)) = published::named(path) {
                let archive = Archive::open(suite, architecture)?;
                published::open(&archive, &[published::package(&archive, name)?])?
            } else if let Some(suite) = suite {
                published::dependents(&Archive::open(suite, architecture)?, libraries)?
            } else {
                Deb::open_given(path)?
            };
            for deb in debs {
                let tree = files::temporary_dir()?;
                let mut programs = Vec::new();
                for entry in deb
                    .unpack(tree.path())?
                    .iter()
                    .filter(|it| it.kind == EntryKind::File)
                {
                    // Packages ship damaged ELF files as test data, and those import nothing.
                    let file = elf::read(&tree.path().join(&entry.path)).ok().flatten();
                    programs.extend(file.map(|file| Elf {
                        exports: Vec::new(),
                        interposable: BTreeSet::new(),
                        ..file
                    }));
                }
                packages.push((deb.name, programs));
            }
        }
        Ok(Self(packages))
    }

    /// Compares the releases. A leaked symbol that a package imports counts as if it were declared.
    pub fn compare(&self, mut old: Release, new: &Release, overrides: &[Override]) -> Report {
        let sonames: BTreeSet<String> = old
            .libraries
            .keys()
            .map(|key| release::soname(key).to_owned())
            .collect();
        let uses: Vec<(&String, Option<BTreeSet<&String>>)> = self
            .0
            .iter()
            .map(|(package, programs)| {
                let linked: Vec<&Elf> = programs
                    .iter()
                    .filter(|it| it.needed.iter().any(|it| sonames.contains(it)))
                    .collect();
                let imports = linked.iter().flat_map(|it| &it.imports);
                let ours =
                    imports.filter(|it| it.library.as_ref().is_none_or(|it| sonames.contains(it)));
                (
                    package,
                    (!linked.is_empty()).then(|| ours.map(|it| &it.name).collect()),
                )
            })
            .collect();
        for export in old.libraries.values_mut().flat_map(|it| &mut it.symbols) {
            let is_imported = uses
                .iter()
                .flat_map(|it| &it.1)
                .any(|names| names.contains(&export.name));
            if !export.counts() && is_imported {
                export.standing = Standing::Imported;
            }
        }
        let mut report = diff::compare(&old, new, overrides);
        let breaks = report.changes.iter().filter(|change| change.is_break());
        let broken: BTreeSet<&String> = breaks.flat_map(|change| &change.symbols).collect();
        let importers = uses.into_iter().map(|(package, imports)| Importer {
            package: package.clone(),
            links: imports.is_some(),
            imports: imports
                .unwrap_or_default()
                .intersection(&broken)
                .map(|name| symbol::demangle(name))
                .collect(),
        });
        report.importers = importers.collect();
        report
    }
}
