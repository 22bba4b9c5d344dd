//! Every name that follows from a library's name and soversion, and from the coexistence model.

use super::Plan;
use crate::buildsystem::{self, Library, VersionNode};
use crate::debian::{MULTIARCH, package_spelling};
use crate::profile::Profiles;
use crate::profile::resolve::Resolved;
use crate::profile::schema::{self, Coinstall, LibraryKind, Project};
use crate::sys::error::Faults;

#[derive(Debug, PartialEq, Eq)]
pub struct Names {
    pub soname: String,
    pub file: String,
    pub link: String,
    pub package: String,
    pub version_node: String,
}

/// The one place where a soname is made.
pub fn names(name: &str, soversion: &str) -> Names {
    let soname = format!("lib{name}.so.{soversion}");
    let ends_in_digit = name.ends_with(|c: char| c.is_ascii_digit());
    let separator = if ends_in_digit { "-" } else { "" };
    let is_foreign = |c: char| !c.is_ascii_alphanumeric();
    let node = name.to_uppercase().replace(is_foreign, "_");
    let starts_with_digit = name.starts_with(|c: char| c.is_ascii_digit());
    let lead = if starts_with_digit { "LIB" } else { "" };
    Names {
        file: format!("{soname}.0.0"),
        soname,
        link: format!("lib{name}.so"),
        package: package_spelling(&format!("lib{name}{separator}{soversion}")),
        version_node: format!("{lead}{node}_{soversion}"),
    }
}

pub fn first_public(project: &Project) -> Option<(usize, &schema::Library)> {
    let mut libraries = project.library.iter().enumerate();
    libraries.find(|(_, it)| it.kind == LibraryKind::Public && it.standalone.is_none())
}

pub(super) fn main_flavor(profiles: &Profiles) -> &str {
    let upstream = first_public(&profiles.project).map(|(_, it)| &it.name);
    let find = |holds: &dyn Fn(&str) -> bool| profiles.flavor_names().find(|name| holds(name));
    let flavor = |name: &str| &profiles.flavors[name].0;
    find(&|name| Some(name) == profiles.project.source.main_flavor.as_deref())
        .or(find(&|name| name == "default"))
        .or(find(&|name| flavor(name).library_name.as_ref() == upstream))
        .or(find(&|name| flavor(name).opt_in != Some(true)))
        .or(find(&|_| true))
        .unwrap_or_default()
}

/// Whether the build system installs what it builds.
pub(super) fn installs(project: &Project) -> bool {
    let system = buildsystem::of(project.source.build_system);
    system.facts().installs
}

/// A generated package's name, after `rename`.
pub(super) fn package_name(project: &Project, generated: &str) -> String {
    let declared = project.package.get(generated);
    let renamed = declared.and_then(|it| it.rename.clone());
    renamed.unwrap_or_else(|| generated.to_owned())
}

/// Names the libraries of one flavor. Package names are those before `rename`.
pub(super) struct Namer<'a> {
    pub profiles: &'a Profiles,
    pub flavor: &'a str,
    pub main_flavor: &'a str,
}

impl Namer<'_> {
    fn model(&self) -> Coinstall {
        self.profiles.project.source.coinstall
    }

    fn own(&self) -> &schema::Flavor {
        match self.model() {
            Coinstall::Plugins => &self.profiles.flavors[self.main_flavor].0,
            _ => &self.profiles.flavors[self.flavor].0,
        }
    }

    fn upstream_name(&self) -> &str {
        first_public(&self.profiles.project).map_or("", |(_, it)| &it.name)
    }

    /// The first public library's name in this flavor.
    pub fn library_name(&self) -> String {
        match &self.own().library_name {
            Some(name) => name.clone(),
            None if self.model() != Coinstall::Rename || self.flavor == "default" => {
                self.upstream_name().to_owned()
            }
            None => format!("{}-{}", self.upstream_name(), self.flavor),
        }
    }

    pub fn soversion(&self) -> String {
        let declared = first_public(&self.profiles.project).map(|(_, it)| &it.soversion);
        let own = self.own().soversion.as_ref();
        own.or(declared).cloned().unwrap_or_default()
    }

    /// What the other libraries' names gain: the same as the first one's.
    fn suffix(&self) -> String {
        let name = self.library_name();
        let gained = name.strip_prefix(self.upstream_name());
        gained.map_or_else(|| format!("-{}", self.flavor), str::to_owned)
    }

    /// What package names gain where flavors share a soname.
    fn package_suffix(&self, flavor: &str) -> String {
        let shares = matches!(self.model(), Coinstall::Alternatives | Coinstall::Conflicts);
        match shares && flavor != "default" {
            true => format!("-{flavor}"),
            false => String::new(),
        }
    }

    pub fn keeps_upstream_paths(&self) -> bool {
        self.model() != Coinstall::Alternatives && self.library_name() == self.upstream_name()
    }

    pub fn dev_package(&self) -> String {
        let name = package_spelling(&self.library_name());
        format!("lib{name}{}-dev", self.package_suffix(self.flavor))
    }

    pub fn tests_package(&self) -> String {
        let name = package_spelling(&self.library_name());
        match self.model() == Coinstall::Plugins && self.flavor != self.main_flavor {
            true => format!("lib{name}-{}-tests", self.flavor),
            false => format!("lib{name}{}-tests", self.package_suffix(self.flavor)),
        }
    }

    fn first_package(&self) -> String {
        names(&self.library_name(), &self.soversion()).package + &self.package_suffix(self.flavor)
    }

    pub fn plugin_folder(&self) -> String {
        let package = self.first_package();
        format!("usr/lib/{MULTIARCH}/{}", package.trim_start_matches("lib"))
    }

    pub fn library(&self, index: usize, resolved: &Resolved) -> Library {
        let (project, model) = (&self.profiles.project, self.model());
        let declared = &project.library[index];
        let is_first = first_public(project).is_some_and(|(first, _)| first == index);
        let several = self.profiles.flavor_names().count() > 1;
        let is_in_each = model == Coinstall::Plugins
            && several
            && declared.needs.is_empty()
            && !declared.is_set();
        let derived = declared
            .flavor_name
            .as_ref()
            .map(|it| it.replace("{library-name}", &self.library_name()));
        let name = match declared.kind {
            _ if is_first => self.library_name(),
            _ if derived.is_some() => derived.unwrap_or_default(),
            LibraryKind::Plugin if is_in_each => format!("{}-{}", declared.name, self.flavor),
            LibraryKind::Plugin => declared.name.clone(),
            _ => format!("{}{}", declared.name, self.suffix()),
        };
        let soversion = match is_first {
            true => self.soversion(),
            false => declared.soversion.clone(),
        };
        let mut library = plain_library(project, index, name, soversion);
        library.forces_soversion |= is_first && self.own().soversion.is_some();
        library.binds_itself =
            model == Coinstall::Rename && (several || library.name != declared.name);
        if is_first {
            add_feature_nodes(&mut library, resolved);
        }
        match declared.kind {
            LibraryKind::Public => {
                self.place_public(&mut library);
                let is_host = |it: &schema::Library| {
                    Some(&it.name) == declared.beside.as_ref() && it.beside.is_none()
                };
                if let Some(host) = project.library.iter().position(is_host) {
                    let host = self.library(host, resolved);
                    (library.package, library.dependency) = (host.package, host.dependency);
                }
            }
            LibraryKind::Private => {
                library.package = self.first_package();
                library.folder = format!("usr/lib/{MULTIARCH}/{}", library.package);
            }
            LibraryKind::Plugin => {
                library.package = self.first_package();
                // In a package of its own, it and the core would depend on each other.
                let is_in_core =
                    declared.required && self.flavor == self.main_flavor && !is_in_each;
                if model == Coinstall::Plugins && !is_in_core {
                    library.package += &format!("-{}", self.flavor);
                }
                library.folder = self.plugin_folder();
                library.soname.clone_from(&library.link);
                library.file.clone_from(&library.link);
            }
        }
        library
    }

    fn place_public(&self, library: &mut Library) {
        let (project, model) = (&self.profiles.project, self.model());
        if matches!(model, Coinstall::Alternatives | Coinstall::Conflicts) {
            let main = library.package.clone() + &self.package_suffix(self.main_flavor);
            let main = package_name(project, &main);
            library.dependency = format!("{main} | {}", package_spelling(&library.soname));
            library.package += &self.package_suffix(self.flavor);
        }
        if model == Coinstall::Alternatives {
            let name = package_spelling(&self.library_name());
            library.folder += &format!("/{name}-{}", self.flavor);
            library.pkg_config += &format!("-{}", self.flavor);
        } else if library.declared.pkg_config.is_some() {
            library.pkg_config += &self.suffix();
        }
    }
}

/// A library with no regard to flavors.
pub(super) fn plain_library(
    project: &Project,
    index: usize,
    name: String,
    soversion: String,
) -> Library {
    let declared = &project.library[index];
    let names = names(&name, &soversion);
    let is_limited = !declared.exports.is_empty();
    let is_versioned = declared.symbol_versions.unwrap_or(is_limited);
    let node_name = is_versioned.then_some(names.version_node);
    let node = VersionNode {
        name: node_name.unwrap_or_default(),
        symbols: match is_limited {
            true => declared.exports.clone(),
            false => vec!["*".to_owned()],
        },
    };
    Library {
        kind: declared.kind,
        soname: names.soname,
        dependency: package_name(project, &names.package),
        package: names.package,
        folder: format!("usr/lib/{MULTIARCH}"),
        version_nodes: Vec::from_iter((is_limited || is_versioned).then_some(node)),
        pkg_config: declared.pkg_config.clone().unwrap_or(name.clone()),
        name,
        soversion,
        file: names.file,
        link: names.link,
        forces_soversion: declared.force_soversion || !installs(project),
        binds_itself: false,
        index,
        declared: declared.clone(),
    }
}

fn add_feature_nodes(library: &mut Library, resolved: &Resolved) {
    let Some(base) = library.version_nodes.first().map(|node| node.name.clone()) else {
        return;
    };
    let features = resolved.enabled();
    for state in features.filter(|it| !it.feature.symbols.is_empty()) {
        let symbols = state.feature.symbols.clone();
        if base.is_empty() {
            library.version_nodes[0].symbols.extend(symbols);
        } else {
            let name = format!("{base}_{}", state.name.to_uppercase().replace('-', "_"));
            library.version_nodes.push(VersionNode { name, symbols });
        }
    }
}

pub(super) fn check_sonames(profiles: &Profiles, plan: &Plan, faults: &mut Faults) {
    let key = |flavor: &str| profiles.flavors[flavor].1.key(["library-name"]);
    for (position, flavor) in plan.flavors.iter().enumerate() {
        for earlier in &plan.flavors[..position] {
            let mut pairs = earlier.public_libraries().zip(flavor.public_libraries());
            let Some((theirs, ours)) = pairs.next() else {
                continue;
            };
            let (other, soname) = (&theirs.soname, &ours.soname);
            let both = format!("flavors `{}` and `{}`", earlier.name, flavor.name);
            let (message, hint) = match plan.source.coinstall {
                Coinstall::Rename if theirs.name == ours.name => (
                    match other == soname {
                        true => format!("{both} have one soname, {soname}"),
                        false => format!("{both} have one library name, `{}`", ours.name),
                    },
                    "give each its own `library-name`, or set `coinstall` to \"alternatives\" or \"conflicts\"",
                ),
                Coinstall::Alternatives | Coinstall::Conflicts if other != soname => (
                    format!("{both} stand in for each other, yet are {other} and {soname}"),
                    "remove `library-name` and `soversion`, or set `coinstall = \"rename\"`",
                ),
                _ => continue,
            };
            let place = key(&earlier.name).place();
            let note = format!("`{}` is named at {place}", earlier.name);
            faults.add(key(&flavor.name).error(message).note(note).hint(hint));
        }
    }
}
