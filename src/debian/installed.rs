//! The packages on this host: which build dependencies they leave unmet, and which ones a build rests on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::OnceLock;

use super::deb::Deb;
use super::relation::{self, Relation};
use super::supply::is_free;
use crate::sys::error::Result;
use crate::sys::process::{Run, cmd};

struct Package {
    name: String,
    architecture: String,
    version: String,
    section: String,
    provides: Field,
    depends: Field,
}

/// Most are never looked at, so each is parsed on first use.
struct Field(String, OnceLock<Vec<Vec<Relation>>>);

impl Field {
    fn clauses(&self) -> &[Vec<Relation>] {
        self.1.get_or_init(|| relation::parse(&self.0))
    }
}

#[derive(Default)]
pub struct Installed(Vec<Package>);

impl Installed {
    pub fn read(architecture: &str) -> Result<Self> {
        Self::among(&[architecture])
    }

    /// Those that a build may use.
    pub fn of(target: &super::target::Target) -> Result<Self> {
        Self::among(&[&target.build, &target.host])
    }

    fn among(architectures: &[&str]) -> Result<Self> {
        let columns = "${db:Status-Status}\t${Architecture}\t${Multi-Arch}\t${Package}\t${Version}\t${Section}\t${Provides}\t${Depends},${Pre-Depends}\n";
        let listing = cmd!("dpkg-query -W -f {columns}").read()?;
        let package = |line: &str| {
            let cells = Vec::from_iter(line.split('\t'));
            let [
                "installed",
                on,
                multi_arch,
                name,
                version,
                section,
                provides,
                depends,
            ] = cells[..]
            else {
                return None;
            };
            (on == "all" || multi_arch == "foreign" || architectures.contains(&on)).then(|| {
                Package {
                    name: name.to_owned(),
                    architecture: on.to_owned(),
                    version: version.to_owned(),
                    section: section.to_owned(),
                    provides: Field(provides.to_owned(), OnceLock::new()),
                    depends: Field(depends.to_owned(), OnceLock::new()),
                }
            })
        };
        Ok(Self(listing.lines().filter_map(package).collect()))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|it| it.name.as_str())
    }

    /// The area of the packages that meet a relation here, if none of them is in main.
    pub fn area_outside_main<'a>(&'a self, relation: &'a Relation) -> Option<&'a str> {
        let area = |it: &'a Package| {
            it.section
                .split_once('/')
                .map(|it| it.0)
                .filter(|it| !is_free(it))
        };
        let areas: Option<Vec<&str>> = self.satisfying(relation).map(area).collect();
        areas?.pop()
    }

    fn satisfying<'a>(&'a self, relation: &'a Relation) -> impl Iterator<Item = &'a Package> {
        self.0.iter().filter(move |package| {
            let is_provided =
                |it: &Relation| relation.matches(&it.name, it.version().unwrap_or_default());
            relation.matches(&package.name, &package.version)
                || package.provides.0.contains(&relation.name)
                    && package.provides.clauses().iter().flatten().any(is_provided)
        })
    }

    /// A package that meets a relation, with its own dependencies.
    pub fn satisfier<'a>(
        &'a self,
        relation: &'a Relation,
    ) -> Option<(&'a str, &'a [Vec<Relation>])> {
        let package = self.satisfying(relation).next()?;
        Some((&package.name, package.depends.clauses()))
    }

    /// The files, links and folders of these packages.
    pub fn paths(&self, names: &BTreeSet<String>) -> Result<Vec<PathBuf>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let named = self.0.iter().filter(|it| names.contains(&it.name));
        let named = named.map(|it| format!("{}:{}", it.name, it.architecture));
        let listing = cmd!("dpkg-query --listfiles -- {named...}").read()?;
        let paths = listing.lines().filter(|line| line.starts_with('/'));
        Ok(paths.map(PathBuf::from).collect())
    }

    /// Those relations, such as `a (>= 1) | b`, that nothing installed meets.
    pub fn unmet<'a>(&self, relations: &'a [String]) -> Vec<&'a str> {
        let is_met = |it: &Relation| self.satisfying(it).next().is_some();
        let is_unmet = |text: &&str| !relation::parse(text).iter().flatten().any(is_met);
        let texts = relations.iter().map(String::as_str);
        texts.filter(is_unmet).collect()
    }

    /// These packages and what they need, with one choice for each dependency.
    pub fn forced_closure(&self, names: &[String]) -> BTreeSet<String> {
        let mut closure = BTreeSet::new();
        let first = relation::parse(&names.join(","));
        let mut pending: Vec<&Vec<Relation>> = first.iter().collect();
        while let Some(choices) = pending.pop() {
            if let Some((name, depends)) = choices.iter().find_map(|it| self.satisfier(it))
                && closure.insert(name.to_owned())
            {
                pending.extend(depends);
            }
        }
        closure
    }

    /// The version of each package that meets these relations, and of all that those depend on.
    pub fn closure(&self, relations: &[String]) -> BTreeMap<String, String> {
        let mut versions = BTreeMap::new();
        let first = relation::parse(&relations.join(",")).concat();
        let mut pending: Vec<&Relation> = first.iter().collect();
        let mut seen = BTreeSet::new();
        while let Some(relation) = pending.pop() {
            if !seen.insert(&relation.name) {
                continue;
            }
            for package in self.satisfying(relation) {
                versions.insert(package.name.clone(), package.version.clone());
                pending.extend(package.depends.clauses().iter().flatten());
            }
        }
        versions
    }
}

/// The host's packages that hold these absolute paths, each after its path and as dpkg names it. Diverted ones are left out.
pub fn holders(paths: &[String]) -> Result<Vec<(String, String)>> {
    let mut found = Vec::new();
    for some in paths.chunks(2000) {
        let patterns = some.iter().map(|it| it.replace(['*', '?', '[', '\\'], "?"));
        let listing = cmd!("dpkg-query --search -- {patterns...}")
            .env("LC_ALL", "C")
            .capture()?
            .stdout;
        let listing = String::from_utf8_lossy(&listing);
        let rows = listing.lines().filter_map(|it| it.split_once(": "));
        let (diverted, held): (Vec<_>, Vec<_>) = rows.partition(|it| it.0.contains("diversion "));
        for (packages, path) in held {
            if some.iter().any(|it| it == path) && diverted.iter().all(|it| it.1 != path) {
                found.extend(
                    packages
                        .split(", ")
                        .map(|it| (path.to_owned(), it.to_owned())),
                );
            }
        }
    }
    Ok(found)
}

/// The fields of one of the host's packages.
pub fn describe(name: &str) -> Result<Option<Deb>> {
    Ok(Deb::described(
        &cmd!("dpkg-query --status -- {name}").read()?,
    ))
}
