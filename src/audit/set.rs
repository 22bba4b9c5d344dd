//! The packages of one architecture, and their dependencies: this host's, or else their suite's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::fetched::{self, Fetched};
use super::package::{Binary, Package, merged};
use crate::debian::archive::{self, Archive};
use crate::debian::deb::Deb;
use crate::debian::deb_fields::outer_depends;
use crate::debian::installed::Installed;
use crate::debian::linker;
use crate::debian::relation::{self, Relation};
use crate::debian::suite;
use crate::debian::target::{self, Target};
use crate::plan::{Build, Plan};
use crate::sys::error::Result;
use crate::sys::signals;

/// What every user of a -dev package has, without a dependency on it.
const TOOLCHAIN: &str = "libc6-dev, gcc, g++";
const FOREIGN_TOOLCHAIN: &str = "libc6-dev, libstdc++-dev";

pub struct Set<'a> {
    pub architecture: String,
    pub packages: Vec<&'a Package>,
    /// The plan that they were built from, if it is known.
    pub plan: Option<&'a Plan>,
    /// This host has the compilers and the C library of their architecture.
    pub can_link: bool,
    /// The GNU type that those compilers are named after, if they are cross compilers.
    pub cross: Option<String>,
    /// The packages of this host's own architecture.
    pub tools: Rc<Installed>,
    /// This host's packages of their architecture.
    pub host: Rc<Installed>,
    pub host_libraries: BTreeMap<String, PathBuf>,
    /// Their suite, or why it cannot be read.
    pub archive: Result<Archive, String>,
    fetched: Vec<Rc<Fetched>>,
}

/// A package with all that it depends on.
#[derive(Clone, Default)]
pub struct Closure<'a> {
    /// Those that are in the set, the package itself first.
    pub ours: Vec<&'a Package>,
    /// Those that this host has.
    pub installed: BTreeSet<String>,
    /// Those that come from the archive.
    pub fetched: Vec<Rc<Fetched>>,
    /// Those that are nowhere in a version that fits.
    pub absent: BTreeSet<String>,
}

impl<'a> Set<'a> {
    pub fn new(
        architecture: &str,
        packages: Vec<&'a Package>,
        plan: Option<&'a Plan>,
    ) -> Result<Self> {
        let native = Target::native()?.build;
        let is_native = architecture == "all" || architecture == native;
        let tools = Rc::new(Installed::read(&native)?);
        let host = match is_native {
            true => Rc::clone(&tools),
            false => Rc::new(Installed::read(architecture)?),
        };
        let cross = target::gnu_type(architecture)?.filter(|it| {
            let has_libraries = host.unmet(&relation::split(FOREIGN_TOOLCHAIN)).is_empty();
            !is_native && has_libraries && Path::new(&format!("/usr/bin/{it}-g++")).exists()
        });
        let host_libraries = match target::multiarch(architecture)? {
            _ if is_native => linker::cached_libraries()?,
            Some(it) if cross.is_some() => linker::foreign_libraries(&it),
            _ => Default::default(),
        };
        let debs = Vec::from_iter(packages.iter().map(|it| &it.deb));
        let archive = open_archive(&debs, if is_native { &native } else { architecture }, plan);
        signals::check()?;
        let mut set = Self {
            architecture: architecture.to_owned(),
            packages,
            plan,
            can_link: is_native || cross.is_some(),
            cross,
            tools,
            host,
            host_libraries,
            archive: archive.map_err(|it| archive::cause(&it)),
            fetched: Vec::new(),
        };
        set.fetched = set.fetch(&debs)?.into_iter().map(Rc::new).collect();
        Ok(set)
    }

    /// Whether the host's packages are of the same release.
    pub fn is_of_hosts_suite(&self) -> bool {
        let mut archive = self.archive.iter();
        archive.all(|it| suite::named(&it.suite).is_of_this_machine())
    }

    /// Whether it is the suite's own, and no build of ours.
    pub fn is_published(&self, package: &Package) -> bool {
        self.plan.is_none()
            && self
                .archive
                .as_ref()
                .is_ok_and(|it| it.index.holds(&package.deb))
    }

    fn fetch(&self, debs: &[&Deb]) -> Result<Vec<Fetched>> {
        let Ok(archive) = &self.archive else {
            return Ok(Vec::new());
        };
        let is_of_hosts_suite = self.is_of_hosts_suite();
        let is_at_hand = |choices: &[Relation], package: &archive::Package| {
            // Another suite's headers of C and C++ would not suit the host's compilers.
            let may_be_hosts =
                is_of_hosts_suite || package.is_of_toolchain() && !package.is_runtime();
            let is_installed =
                |it| self.can_link && may_be_hosts && self.host.satisfier(it).is_some();
            choices
                .iter()
                .any(|it| debs.iter().any(|deb| deb.offers(&it.name)) || is_installed(it))
        };
        fetched::all(archive, outer_depends(debs), is_at_hand)
    }

    pub fn named(&self, name: &str) -> Option<&'a Package> {
        self.packages.iter().copied().find(|it| it.name() == name)
    }

    /// Every ELF file that can be loaded, with its package.
    pub fn binaries(&self) -> impl Iterator<Item = (&'a Package, &'a Binary)> {
        let packages = self.packages.iter();
        packages.flat_map(|package| package.loadable().map(move |it| (*package, it)))
    }

    pub fn closure(&self, package: &'a Package) -> Closure<'a> {
        let mut closure = Closure::default();
        self.add(&mut closure, package);
        closure
    }

    /// Whether installing `from` installs `to`.
    pub fn reaches(&self, from: &'a Package, to: &Package) -> bool {
        self.closure(from).has(to)
    }

    /// Adds a package with what it needs, unless it is there.
    pub fn add(&self, closure: &mut Closure<'a>, package: &'a Package) {
        if !closure.has(package) {
            closure.ours.push(package);
            self.extend(closure, package.deb.depends());
        }
    }

    /// Adds what these clauses need.
    pub fn extend(&self, closure: &mut Closure<'a>, clauses: Vec<Vec<Relation>>) {
        let mut pending = std::collections::VecDeque::from(clauses);
        while let Some(choices) = pending.pop_front() {
            let among = |packages: &[&'a Package]| {
                let offer = |name| packages.iter().copied().find(|it| it.deb.offers(name));
                choices.iter().find_map(|it| offer(&it.name))
            };
            if among(&closure.ours).is_some() {
                continue;
            }
            if let Some(package) = among(&self.packages) {
                closure.ours.push(package);
                pending.extend(package.deb.depends());
            } else if let Some(package) = self
                .fetched
                .iter()
                .find(|it| choices.iter().any(|choice| it.meets(choice)))
            {
                if closure.fetched.iter().all(|it| it.name != package.name) {
                    closure.fetched.push(Rc::clone(package));
                    pending.extend(package.depends.iter().cloned());
                }
            } else if self.can_link
                && let Some((name, depends)) = choices.iter().find_map(|it| self.host.satisfier(it))
            {
                if closure.installed.insert(name.to_owned()) {
                    pending.extend(depends.iter().cloned());
                }
            } else {
                closure.absent.insert(choices[0].name.clone());
            }
        }
    }

    pub fn holder(&self, path: &Path) -> Option<&'a Package> {
        let mut packages = self.packages.iter().copied();
        packages.find(|it| it.entries.contains_key(path))
    }

    /// The merged paths that these packages of the host hold.
    pub fn host_paths(&self, names: &BTreeSet<String>) -> Result<BTreeSet<PathBuf>> {
        let paths = self.host.paths(names)?;
        Ok(paths.iter().map(|it| merged(it)).collect())
    }

    /// The same for all that a closure has beyond the packages under audit.
    pub fn dependency_paths(&self, closure: &Closure) -> Result<BTreeSet<PathBuf>> {
        let mut paths = self.host_paths(&closure.installed)?;
        paths.extend(closure.fetched.iter().flat_map(|it| it.paths()).cloned());
        Ok(paths)
    }

    /// The same for these tools, with what they need.
    pub fn tool_paths(&self, names: &[String]) -> Result<BTreeSet<PathBuf>> {
        let paths = self.tools.paths(&self.tools.forced_closure(names))?;
        Ok(paths.iter().map(|it| merged(it)).collect())
    }

    pub fn toolchain_paths(&self) -> Result<BTreeSet<PathBuf>> {
        let mut closure = Closure::default();
        let wanted = if self.cross.is_some() {
            FOREIGN_TOOLCHAIN
        } else {
            TOOLCHAIN
        };
        self.extend(&mut closure, relation::parse(wanted));
        let mut paths = self.dependency_paths(&closure)?;
        let compilers = self
            .cross
            .iter()
            .map(|it| format!("g++-{}", it.replace('_', "-")));
        paths.extend(self.tool_paths(&Vec::from_iter(compilers))?);
        let ours = closure.ours.iter().flat_map(|it| it.entries.keys());
        paths.extend(ours.cloned());
        Ok(paths)
    }

    /// Whether dpkg lets both be installed, given what each depends on.
    pub fn can_coexist(&self, a: &'a Package, b: &'a Package) -> bool {
        let (first, second) = (self.closure(a).ours, self.closure(b).ours);
        let clashes = |a: &Package| {
            second
                .iter()
                .any(|b| a.name() != b.name() && a.deb.excludes(&b.deb))
        };
        !first.into_iter().any(clashes)
    }
}

impl<'a> Closure<'a> {
    pub fn has(&self, package: &Package) -> bool {
        self.ours.iter().any(|it| it.name() == package.name())
    }

    pub fn holder(&self, path: &Path) -> Option<&'a Package> {
        let mut ours = self.ours.iter().copied();
        ours.find(|it| it.entries.contains_key(path))
    }

    /// The file that a path of its dependencies leads to.
    pub fn locate(&self, path: &Path) -> Option<PathBuf> {
        fetched::locate(&self.fetched, path)
    }

    pub fn has_dependency(&self, name: &str) -> bool {
        self.installed.contains(name) || self.fetched.iter().any(|it| it.name == name)
    }

    /// The absent ones that may hold headers, .pc files or programs: all but runtime libraries.
    pub fn absent_for_building(&self) -> Vec<&str> {
        let is_runtime = |name: &str| {
            let is_numbered = name.contains(|c: char| c.is_ascii_digit());
            let other_kinds = ["-dev", "-headers", "-common", "-bin", "-tools"];
            name.contains("lib") && is_numbered && !other_kinds.iter().any(|it| name.contains(it))
        };
        let absent = self.absent.iter().map(String::as_str);
        absent.filter(|it| !is_runtime(it)).collect()
    }
}

fn open_archive(debs: &[&Deb], architecture: &str, plan: Option<&Plan>) -> Result<Archive> {
    let Some(plan) = plan else {
        return Archive::of_packages(debs, architecture);
    };
    let is_built = |build: &&Build| debs.iter().any(|it| build.packages.contains(&it.name));
    Archive::of_supply(&plan.supply(plan.builds().filter(is_built)), architecture)
}

/// The reason for not judging something.
pub fn lacking<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let names = crate::sys::text::some_of(names);
    format!(
        "this host lacks {names} in a version that fits, and could not fetch it; install that, or give its .deb too"
    )
}
