//! The binary packages of a plan, with their files and relations.

use indexmap::IndexMap;

use super::build::program_package;
use super::names::package_name;
use super::{Build, Package, Plan, Role, TestKind, stem};
use crate::buildsystem::Library;
use crate::debian::{MULTIARCH, is_package_name, package_spelling, relation};
use crate::gpu;
use crate::profile::schema::{self, Coinstall, LibraryKind, PackageRole, Project};
use crate::profile::{Key, Profiles, is_own_reason};
use crate::sys::error::{Faults, suggest};
use crate::sys::text::distinct;

pub const RELATION_FIELDS: [&str; 9] = [
    "Pre-Depends",
    "Depends",
    "Recommends",
    "Suggests",
    "Enhances",
    "Provides",
    "Conflicts",
    "Breaks",
    "Replaces",
];

pub(super) fn add(profiles: &Profiles, plan: &mut Plan, faults: &mut Faults) {
    let project = &profiles.project;
    let stem = stem(profiles);
    let has_own_dev = |build: &&Build| build.public_libraries().next().is_some();
    if plan.flavors.iter().filter(has_own_dev).count() > 1 {
        // Upstream's paths may belong to the distribution's package unless a flavor here is that package.
        let is_upstream = |library: &Library| library.name == library.declared.name;
        let owns_paths = plan
            .flavors
            .iter()
            .any(|it| it.public_libraries().any(is_upstream));
        plan.shared_include = Some(match &project.source.shared_header_folder {
            Some(folder) => format!("usr/include/{folder}"),
            None if owns_paths => "usr/include".to_owned(),
            None => format!("usr/include/{}-common", &stem[3..]),
        });
    }
    let packager = Packager {
        project,
        plan,
        common: format!("{stem}-common-dev"),
    };
    let mut packages: Vec<Package> = plan.builds().flat_map(|it| packager.of_build(it)).collect();
    packages.extend(plan.shared_include.is_some().then(|| packager.common_dev()));
    let examples = format!("{stem}-examples");
    packages.extend((!project.example.is_empty()).then(|| packager.examples(&examples)));
    packager.add_further(profiles, &mut packages, faults);

    let data = packages.iter().filter(|it| it.role == Role::Data);
    let data: Vec<String> = data
        .map(|it| format!("{} (>= ${{source:Version}})", it.name))
        .collect();
    for package in &mut packages {
        if package.role == Role::Library {
            package.relate("Depends", data.clone());
        }
        customize(project, package);
        if package.is_independent() {
            (package.flavor, package.available) = (None, true);
        }
    }
    check_names(profiles, &packages, faults);

    plan.examples_package = (!project.example.is_empty()).then(|| package_name(project, &examples));
    for build in plan.flavors.iter_mut().chain(&mut plan.standalone) {
        let own = packages
            .iter()
            .filter(|it| it.flavor.as_ref() == Some(&build.name));
        build.packages = own.clone().map(|it| it.name.clone()).collect();
        build.dev_package = build
            .dev_package
            .as_ref()
            .map(|it| package_name(project, it));
        for library in build.libraries.iter_mut().chain(&mut build.unshipped) {
            library.package = package_name(project, &library.package);
        }
        let plugins = own.filter(|it| it.role == Role::Plugin).map(|it| &it.name);
        let ours: Vec<String> = build.dev_package.iter().chain(plugins).cloned().collect();
        for test in &mut build.tests {
            let examples = plan
                .examples_package
                .iter()
                .filter(|_| test.kind != TestKind::Link);
            test.depends = distinct(ours.iter().chain(examples).chain(&test.depends).cloned());
        }
    }
    plan.packages = packages;
}

struct Packager<'a> {
    project: &'a Project,
    plan: &'a Plan,
    common: String,
}

impl Packager<'_> {
    fn exactly(&self, generated: &str) -> String {
        format!(
            "{} (= ${{binary:Version}})",
            package_name(self.project, generated)
        )
    }

    fn package(
        &self,
        key: &str,
        role: Role,
        build: Option<&Build>,
        label: &str,
        contents: &str,
    ) -> Package {
        let source = &self.project.source;
        let own = build
            .and_then(|it| it.libraries.first())
            .and_then(|it| it.declared.summary.as_ref());
        let default = format!("{} library", source.name);
        let summary = own.or(source.summary.as_ref()).unwrap_or(&default);
        let is_flavor = |it: &&Build| self.plan.flavors.len() > 1 && !it.summary.is_empty();
        let flavor = build
            .filter(is_flavor)
            .filter(|_| !matches!(role, Role::Tools | Role::Doc | Role::Data));
        let label = flavor.map_or(label.to_owned(), |it| format!("{}, {label}", it.summary));
        let choices = flavor.into_iter().flat_map(|it| &it.choices);
        let choices: Vec<String> = choices
            .map(|(axis, values)| format!("{axis} {}", values.join(" and ")))
            .collect();
        let of_flavor = match flavor {
            Some(build) if choices.is_empty() => format!(" of the {} flavor", build.name),
            Some(build) => format!(" of the {} flavor ({})", build.name, choices.join(", ")),
            None => String::new(),
        };
        let about = source.description.as_deref().unwrap_or_default().trim();
        Package {
            name: package_name(self.project, key),
            key: key.to_owned(),
            role,
            flavor: build.map(|it| it.name.clone()),
            available: build.map_or(self.plan.flavors.iter().any(|it| it.available), |it| {
                it.available
            }),
            summary: format!("{summary} ({label})"),
            description: format!("{about}\n\nThis package contains {contents}{of_flavor}."),
            ..Package::default()
        }
    }

    fn of_build(&self, build: &Build) -> Vec<Package> {
        let mut by_package: IndexMap<&str, Vec<&Library>> = IndexMap::new();
        for library in &build.libraries {
            by_package
                .entry(&library.package)
                .or_default()
                .push(library);
        }
        let libraries = by_package
            .iter()
            .map(|(key, all)| self.library(build, key, all));
        let mut packages: Vec<Package> = libraries.collect();
        if let Some(key) = build
            .dev_package
            .as_ref()
            .filter(|_| build.public_libraries().next().is_some())
        {
            packages.push(self.dev(build, key));
        }
        if let Some(program) = build.programs.first() {
            let key = program_package(self.project, program);
            let mut tools = self.package(
                &key,
                Role::Tools,
                Some(build),
                "tools",
                "the command-line tools",
            );
            tools.install.push("usr/*".to_owned());
            tools.relate("Depends", build.depends.clone());
            packages.push(tools);
        }
        packages
    }

    fn library(&self, build: &Build, key: &str, libraries: &[&Library]) -> Package {
        let public = libraries.iter().find(|it| it.kind == LibraryKind::Public);
        let mut package = match public {
            Some(it) => self.package(
                key,
                Role::Library,
                Some(build),
                "library",
                &format!("the shared library {}", it.soname),
            ),
            None => self.package(key, Role::Plugin, Some(build), "plugin", "the plugins"),
        };
        let files = libraries.iter().map(|it| match it.kind {
            // A plugin's file need not begin with `lib`.
            LibraryKind::Plugin => format!("{}/*{}.so*", it.folder, it.name),
            _ => format!("{}/{}*", it.folder, it.soname),
        });
        package.install = files.collect();
        package.relate("Depends", build.depends.clone());
        let Some(library) = public else {
            package.relate(
                "Depends",
                build
                    .linked_libraries()
                    .take(1)
                    .map(|it| self.exactly(&it.package)),
            );
            return package;
        };
        let first = &build.libraries[0].package;
        let has_private = build
            .libraries
            .iter()
            .any(|it| it.kind == LibraryKind::Private);
        package.relate(
            "Depends",
            (has_private && first != key).then(|| self.exactly(first)),
        );
        let apis = build.provides.iter().filter_map(|it| gpu::APIS.get(it));
        package.relate("Suggests", apis.flat_map(|it| it.suggests.clone()));
        if library.dependency.split(' ').next() != Some(&package.name) {
            package.lintian.insert(
                "symbols-declares-dependency-on-other-package".to_owned(),
                "Any flavor will do, so programs depend on the main one or on another.".to_owned(),
            );
        }
        let shared_name = package_spelling(&library.soname);
        match self.model_of(build) {
            Coinstall::Rename => {}
            Coinstall::Plugins => {
                let flavors = self.plan.flavors.iter().filter(|it| it.exists);
                let plugins = flavors
                    .flat_map(|it| &it.libraries)
                    .filter(|it| it.kind == LibraryKind::Plugin);
                package.relate(
                    "Suggests",
                    plugins.map(|it| package_name(self.project, &it.package)),
                );
            }
            Coinstall::Alternatives => {
                package.relate("Provides", [shared_name]);
                let reason =
                    "The library is reached through an alternative in the public library folder.";
                package.lintian.insert(
                    "package-has-unnecessary-activation-of-ldconfig-trigger".to_owned(),
                    reason.to_owned(),
                );
            }
            Coinstall::Conflicts => {
                exclude_others(&mut package, &shared_name);
                if build.name != "default" {
                    let reason = "Several flavors have this soname, so each adds its name.";
                    package.lintian.insert(
                        "package-name-doesnt-match-sonames".to_owned(),
                        reason.to_owned(),
                    );
                }
            }
        }
        package
    }

    fn is_flavor(&self, build: &Build) -> bool {
        self.plan.flavors.iter().any(|it| it.name == build.name)
    }

    fn model_of(&self, build: &Build) -> Coinstall {
        if self.is_flavor(build) {
            self.plan.source.coinstall
        } else {
            Coinstall::Rename
        }
    }

    fn dev(&self, build: &Build, key: &str) -> Package {
        let mut package = self.package(
            key,
            Role::Dev,
            Some(build),
            "development",
            "the development files",
        );
        let folders = distinct(build.public_libraries().map(|it| &it.folder));
        package.install.push("usr/include".to_owned());
        package
            .install
            .extend(folders.iter().map(|folder| format!("{folder}/*.{{a,so}}")));
        package
            .install
            .extend(["pkgconfig", "cmake"].map(|it| format!("usr/lib/{MULTIARCH}/{it}")));
        package.relate(
            "Depends",
            build.public_libraries().map(|it| self.exactly(&it.package)),
        );
        if self.plan.shared_include.is_some() && self.is_flavor(build) {
            package.relate("Depends", [self.exactly(&self.common)]);
        }
        package.relate("Depends", build.dev_depends.clone());
        if let Some(library) = build.public_libraries().next() {
            let shared_name = package_spelling(&library.link);
            match self.model_of(build) {
                Coinstall::Alternatives => package.relate("Provides", [shared_name]),
                Coinstall::Conflicts => exclude_others(&mut package, &shared_name),
                _ => {}
            }
        }
        package
    }

    fn common_dev(&self) -> Package {
        let contents = "the headers that all flavors share";
        let mut package = self.package(
            &self.common,
            Role::CommonDev,
            None,
            "common headers",
            contents,
        );
        package.install.push("usr/include".to_owned());
        package
    }

    fn examples(&self, key: &str) -> Package {
        let contents = "example programs as source, and a Makefile that builds them against any installed flavor";
        let mut package = self.package(key, Role::Examples, None, "examples", contents);
        package.available = true;
        let mut flavors: Vec<&Build> = self.plan.flavors.iter().filter(|it| it.exists).collect();
        flavors.sort_by_key(|it| it.name != self.plan.main_flavor);
        let devs = flavors.iter().filter_map(|it| it.dev_package.as_ref());
        let devs = distinct(devs.map(|it| package_name(self.project, it)));
        package.relate("Depends", (!devs.is_empty()).then(|| devs.join(" | ")));
        let examples = &self.project.example;
        let is_cxx = examples.iter().any(|it| super::is_cxx(&it.source));
        let tools = [
            if is_cxx { "g++" } else { "gcc" },
            "libc6-dev | libc-dev",
            "make",
            "pkgconf | pkg-config",
        ];
        package.relate("Recommends", tools.map(str::to_owned));
        package.relate(
            "Recommends",
            examples.iter().flat_map(|it| it.depends.clone()),
        );
        package
    }

    /// Packages that `[package.NAME]` or an installed `[[program]]` asks for.
    fn add_further(&self, profiles: &Profiles, packages: &mut Vec<Package>, faults: &mut Faults) {
        let mut programs: IndexMap<String, Vec<String>> = IndexMap::new();
        if self.plan.system().facts().installs {
            for program in &self.project.program {
                let files = programs
                    .entry(program_package(self.project, program))
                    .or_default();
                files.push(format!("usr/bin/{}", program.name));
            }
        }
        let generated: Vec<String> = packages.iter().map(|it| it.key.clone()).collect();
        let default = schema::Package::default();
        for key in distinct(self.project.package.keys().chain(programs.keys())) {
            let declared = self.project.package.get(key).unwrap_or(&default);
            let place = profiles.document.key(["package", key]);
            let asks_for_own = programs.contains_key(key) || place.join("role").was_written();
            if generated.contains(key) && !asks_for_own {
                continue;
            }
            if declared.install.is_empty()
                && declared.description.is_none()
                && !programs.contains_key(key)
                && !generated.contains(key)
            {
                let error = place.error(format!(
                    "`{key}` is no generated package, and has nothing to `install`"
                ));
                faults.add(error.hint(suggest(key, &generated)));
                continue;
            }
            let (role, label, contents) = match declared.role {
                PackageRole::Tools => (Role::Tools, "tools", "the command-line tools"),
                PackageRole::Doc => (Role::Doc, "documentation", "the documentation"),
                PackageRole::Data => (Role::Data, "data", "the data that the library reads"),
            };
            // Data comes from whichever flavor is built, as every library depends on it.
            let main = (role != Role::Data).then_some(&self.plan.main_flavor);
            let flavor = declared.flavor.as_ref().or(main);
            let build = self.plan.flavors.iter().find(|it| Some(&it.name) == flavor);
            let mut package = self.package(key, role, build, label, contents);
            package.install = programs.get(key).cloned().unwrap_or_default();
            packages.push(package);
        }
    }
}

fn exclude_others(package: &mut Package, shared_name: &str) {
    for field in ["Provides", "Conflicts", "Replaces"] {
        package.relate(field, [shared_name.to_owned()]);
    }
}

fn customize(project: &Project, package: &mut Package) {
    let reasoned = |tags: &IndexMap<String, String>| {
        let tags = tags.clone().into_iter();
        tags.filter(|(_, reason)| !is_own_reason(reason) && !reason.trim().is_empty())
    };
    package.lintian.extend(reasoned(&project.source.lintian));
    let Some(declared) = project.package.get(&package.key) else {
        return;
    };
    package.install.extend(declared.install.clone());
    package.lintian.extend(reasoned(&declared.lintian));
    package.summary = declared.summary.clone().unwrap_or(package.summary.clone());
    package.description = declared
        .description
        .clone()
        .unwrap_or(package.description.clone());
    for (field, value) in &declared.control {
        match RELATION_FIELDS
            .iter()
            .find(|it| it.eq_ignore_ascii_case(field))
        {
            Some(field) => package.relate(field, relation::split(value)),
            None => drop(package.control.insert(field.clone(), value.clone())),
        }
    }
}

fn check_names(profiles: &Profiles, packages: &[Package], faults: &mut Faults) {
    let origin = |package: &Package| -> Key {
        let table = profiles.document.key(["package", &package.key]);
        let flavor = package
            .flavor
            .as_ref()
            .and_then(|it| profiles.flavors.get(it));
        match flavor {
            _ if table.was_written() => table.join("rename"),
            Some((_, file)) => file.key(["library-name"]),
            None => profiles.document.key(["library"]),
        }
    };
    let mut seen: IndexMap<&str, &Package> = IndexMap::new();
    for package in packages {
        let name = &package.name;
        if !is_package_name(name) {
            let error =
                origin(package).error(format!("`{name}` is not a valid Debian package name"));
            faults.add(error.hint("it needs two or more lower-case letters, digits and `+-.`"));
        }
        if let Some(first) = seen.insert(name, package) {
            let error = origin(package).error(format!("two packages are named `{name}`"));
            let error = error.note(format!("the other comes from {}", origin(first).place()));
            faults.add(error.hint("give one another name"));
        }
    }
}
