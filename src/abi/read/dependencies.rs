//! Reads a tree's headers with those that they need from the archive.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::headers::{self, Headers, Options};
use super::{suppliers, sysroot};
use crate::abi::release::Coverage;
use crate::debian::archive::{Archive, Package, cause};
use crate::debian::deb::Deb;
use crate::debian::deb_fields::outer_depends;
use crate::debian::relation::{self, Relation};
use crate::debian::suite;
use crate::debian::supply::Supply;
use crate::debian::target;
use crate::sys::error::Result;
use crate::sys::sandbox::Sandbox;
use crate::sys::{signals, ui};

/// An undeclared package may lack another in its turn.
const MAX_SEARCHES: usize = 4;

/// The suite that a release is of.
#[derive(Clone, Copy)]
pub enum Suite<'a> {
    /// It was fetched from there.
    Fetched(&'a Archive),
    /// It was built for this one.
    Named(&'a Supply),
    Unknown,
}

pub struct Reader<'a> {
    pub root: &'a Path,
    pub architecture: &'a str,
    pub debs: &'a [&'a Deb],
    pub exports: BTreeSet<String>,
    pub options: &'a Options,
    pub sandbox: Option<&'a Sandbox>,
}

/// One reading, and the other packages' headers that it had.
struct Reading {
    headers: Headers,
    sysroot: Option<PathBuf>,
}

/// What is known of the files that are still missing.
struct Lack {
    advice: String,
    /// Nothing, unless the archive holds these very packages.
    uninstalled: Option<BTreeSet<String>>,
}

impl Reader<'_> {
    /// The host's headers serve first, unless the release is known to be of another suite.
    pub fn read(&self, suite: Suite) -> Result<Headers> {
        let is_foreign = match suite {
            Suite::Fetched(_) => true,
            Suite::Named(supply) => {
                !suite::named(&supply.suite).is_of_this_machine() && !self.declared_dev().is_empty()
            }
            Suite::Unknown => false,
        };
        let mut last = None;
        if !is_foreign {
            let first = self.try_with(None)?;
            let is_whole = first.headers.unread().next().is_none();
            if first.headers.missing.is_empty() && (is_whole || self.declared_dev().is_empty()) {
                return Ok(first.headers);
            }
            last = Some(first);
        }
        let fetched = match suite {
            Suite::Fetched(archive) => self.read_from(archive, &mut last),
            Suite::Named(supply) => Archive::of_supply(supply, self.architecture)
                .and_then(|it| self.read_from(&it, &mut last)),
            Suite::Unknown => Archive::of_packages(self.debs, self.architecture)
                .and_then(|it| self.read_from(&it, &mut last)),
        };
        signals::check()?;
        let lack = fetched.unwrap_or_else(|error| {
            ui::detail(&error);
            let mut packages = self.declared_dev().join(", ");
            if packages.is_empty() {
                packages += "the package that has it";
            }
            let cause = cause(&error);
            Lack {
                advice: format!("install {packages}, which could not be fetched: {cause}"),
                uninstalled: None,
            }
        });
        let mut headers = match last {
            Some(reading) if reading.headers.missing.is_empty() => reading.headers,
            cut_short => self.read_with(&Options {
                sysroot: cut_short.and_then(|it| it.sysroot),
                is_published: lack.uninstalled.is_some(),
                uninstalled: lack.uninstalled.unwrap_or_default(),
                ..self.options.clone()
            })?,
        };
        for header in headers.files.values_mut() {
            if let Coverage::Unparsed(why) = &mut header.coverage
                && headers::missing_file(why).is_some()
            {
                *why += &format!("; {}", lack.advice);
            }
        }
        Ok(headers)
    }

    fn read_with(&self, options: &Options) -> Result<Headers> {
        let exports = self.exports.clone();
        headers::read(self.root, self.architecture, exports, options, self.sandbox)
    }

    /// Reads until a file is missing.
    fn try_with(&self, sysroot: Option<PathBuf>) -> Result<Reading> {
        let headers = self.read_with(&Options {
            sysroot: sysroot.clone(),
            stops_at_missing_file: true,
            ..self.options.clone()
        })?;
        Ok(Reading { headers, sysroot })
    }

    fn declared_dev(&self) -> Vec<String> {
        let names = outer_depends(self.debs)
            .into_iter()
            .map(|it| it[0].name.clone());
        names.filter(|it| it.ends_with("-dev")).collect()
    }

    /// Reads with the declared packages, and then with those that have what is missing.
    fn read_from(&self, archive: &Archive, last: &mut Option<Reading>) -> Result<Lack> {
        let mut wanted = outer_depends(self.debs);
        if !headers::host_has_c_library(target::multiarch(self.architecture)?.as_deref()) {
            wanted.extend(relation::parse("libc6-dev | libc-dev, libstdc++-dev"));
        }
        let mut pending = development_suppliers(archive, &wanted);
        pending.retain(|it| archive.is_for_development(it));
        let mut packages = BTreeSet::new();
        for searches in 0.. {
            let known = packages.len();
            self.close(archive, pending, &mut packages);
            if packages.len() > known || last.is_none() {
                let sysroot = (!packages.is_empty()).then(|| sysroot::of(archive, &packages));
                *last = Some(self.try_with(sysroot.transpose()?)?);
            } else if searches > 0 {
                break;
            }
            let missing = last.as_ref().map(|it| &it.headers.missing);
            match missing.filter(|it| !it.is_empty() && searches < MAX_SEARCHES) {
                Some(missing) => pending = suppliers::find(archive, self.debs, missing, &packages)?,
                None => break,
            }
        }
        // Of what the archive does not hold, it cannot tell what its users have.
        let is_held = self.debs.iter().all(|it| archive.index.holds(it));
        let headers = last.as_ref().map(|it| &it.headers);
        let lacking = headers.filter(|it| !it.missing.is_empty() && is_held);
        let uninstalled = lacking.map(|it| suppliers::uninstalled(archive, self.debs, it));
        Ok(Lack {
            advice: format!("no package of {} has it in a usual place", archive.suite),
            uninstalled: uninstalled.transpose()?,
        })
    }

    /// Adds the packages and all that programs are built with among their dependencies. The C and
    /// C++ libraries stay the host's, which its libclang knows, unless it has none for the target.
    fn close<'a>(
        &self,
        archive: &'a Archive,
        mut pending: Vec<Package<'a>>,
        packages: &mut BTreeSet<Package<'a>>,
    ) {
        let triplet = target::multiarch(self.architecture).unwrap_or_default();
        let is_native = headers::host_has_c_library(triplet.as_deref());
        while let Some(package) = pending.pop() {
            let is_standard = package.source == "glibc" || package.name.starts_with("libstdc++");
            let is_compilers = ["libgcc-", "libc++", "libclang-common", "libclang-rt"]
                .iter()
                .any(|it| package.name.starts_with(it));
            let is_ours = self.debs.iter().any(|it| it.name == package.name);
            if !(is_standard && is_native || is_compilers || is_ours) && packages.insert(package) {
                let mut next = development_suppliers(archive, &package.depends());
                next.retain(|it| archive.is_for_development(it) || it.is_tool_of(&package));
                pending.extend(next);
            }
        }
    }
}

fn development_suppliers<'a>(archive: &'a Archive, clauses: &[Vec<Relation>]) -> Vec<Package<'a>> {
    let supplier = |it: &Vec<Relation>| archive.index.development_supplier(it);
    clauses.iter().filter_map(supplier).collect()
}
