//! Which reverse dependencies import what broke.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::abi::diff;
use crate::abi::read::published;
use crate::abi::release::{Release, Standing};
use crate::abi::report::{Importer, Report};
use crate::abi::rules::Override;
use crate::debian::archive::Archive;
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
            let is_suite = |it: &&str| crate::debian::suite::is_name(it) && !it.ends_with(".deb");
            let suite = path.to_str().filter(|it| is_suite(it) && !path.exists());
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
                let entries = deb.unpack(tree.path())?;
                for entry in entries.iter().filter(|it| it.kind == EntryKind::File) {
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
        let sonames = BTreeSet::from_iter(old.sonames());
        let is_ours = |soname: &String| sonames.contains(soname.as_str());
        let mut uses: Vec<(&String, bool, BTreeSet<&String>)> = Vec::new();
        for (package, programs) in &self.0 {
            let linked = Vec::from_iter(programs.iter().filter(|it| it.needed.iter().any(is_ours)));
            let imports = linked.iter().flat_map(|it| &it.imports);
            let ours = imports.filter(|it| it.library.as_ref().is_none_or(is_ours));
            let names = ours.map(|it| &it.name).collect();
            uses.push((package, !linked.is_empty(), names));
        }
        for export in old.libraries.values_mut().flat_map(|it| &mut it.symbols) {
            if !export.counts() && uses.iter().any(|it| it.2.contains(&export.name)) {
                export.standing = Standing::Imported;
            }
        }
        let mut report = diff::compare(&old, new, overrides);
        let breaks = report.changes.iter().filter(|change| change.is_break());
        let broken: BTreeSet<&String> = breaks.flat_map(|change| &change.symbols).collect();
        for (package, links, imports) in uses {
            let imports = imports.intersection(&broken).map(|it| symbol::demangle(it));
            report.importers.push(Importer {
                package: package.clone(),
                links,
                imports: imports.collect(),
            });
        }
        report
    }
}
