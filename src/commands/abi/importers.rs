//! Which reverse dependencies import what broke.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::abi::release::{self, Release, Standing};
use crate::abi::report::{Importer, Report};
use crate::abi::{diff, symbol};
use crate::error::{Error, Result};
use crate::host::deb::{Deb, EntryKind};
use crate::host::elf::{self, Elf};
use crate::host::files;

/// Each package's name, with its ELF files.
#[derive(Default)]
pub struct Importers(Vec<(String, Vec<Elf>)>);

impl Importers {
    /// Each path is a .deb or a folder of them.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut packages = Vec::new();
        for path in paths {
            let debs = if path.is_dir() {
                Deb::open_all(path)?
            } else {
                vec![Deb::open(path)?]
            };
            if debs.is_empty() {
                return Err(Error::input(format!("{} holds no .deb", path.display())));
            }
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
                        ..file
                    }));
                }
                packages.push((deb.name, programs));
            }
        }
        Ok(Self(packages))
    }

    /// Compares the releases. A leaked symbol that a package imports counts as if it were declared.
    pub fn compare(&self, mut old: Release, new: &Release) -> Report {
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
                export.standing = Standing::Unread;
            }
        }
        let mut report = diff::compare(&old, new);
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
