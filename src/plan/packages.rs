//! The binary packages of a plan, with their files and relations.

use indexmap::IndexMap;

use super::STATIC_LIBRARIES;
use super::build::program_package;
use super::names::package_name;
use super::{Build, Package, Plan, Role, TestKind, gpu_targets, stem, test_packages};
use crate::buildsystem::Library;
use crate::debian::{MULTIARCH, is_package_name, package_spelling, relation};
use crate::profile::schema::{self, Coinstall, LibraryKind, PackageRole, Project};
use crate::profile::{Profiles, is_own_reason};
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
        let mut libraries = plan.flavors.iter().flat_map(Build::public_libraries);
        let owns_paths = libraries.any(is_upstream);
        plan.shared_include = Some(match &project.source.shared_header_folder {
            Some(folder) => format!("usr/include/{folder}"),
            None if owns_paths => "usr/include".to_owned(),
            None => format!("usr/include/{}-common", &stem[3..]),
        });
    }
    test_packages::assign(project, plan);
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
    let data = Vec::from_iter(data.map(|it| format!("{} (>= ${{source:Version}})", it.name)));
    for package in &mut packages {
        if package.role == Role::Library {
            package.relate("Depends", data.clone());
        }
        customize(project, plan, package);
        let flavor = package.flavor.as_ref().unwrap_or(&plan.main_flavor);
        if let Ok(build) = plan.named(flavor) {
            gpu_targets::enter(package, build);
        }
        if package.links_rust(plan) {
            let reason = "dpkg has the field, and the lintian of Debian 12 does not know it.";
            package.lintian.insert(
                "unknown-field Static-Built-Using".to_owned(),
                reason.to_owned(),
            );
        }
        if package.is_independent() {
            (package.flavor, package.available) = (None, true);
        }
    }
    check_names(profiles, &packages, faults);
    packages.sort_by_key(|it| {
        project
            .package
            .get_index_of(&it.key)
            .filter(|_| it.is_verbatim)
            .unwrap_or(usize::MAX)
    });

    plan.examples_package = (!project.example.is_empty()).then(|| package_name(project, &examples));
    for build in plan.flavors.iter_mut().chain(&mut plan.standalone) {
        let is_own = |it: &&Package| it.flavor.as_ref() == Some(&build.name);
        let own = packages.iter().filter(is_own);
        build.packages = own.clone().map(|it| it.name.clone()).collect();
        let dev_package = build.dev_package.as_ref();
        build.dev_package = dev_package.map(|it| package_name(project, it));
        for library in build.libraries.iter_mut().chain(&mut build.unshipped) {
            library.package = package_name(project, &library.package);
        }
        let plugins = own.filter(|it| it.role == Role::Plugin).map(|it| &it.name);
        let plugins = Vec::from_iter(plugins);
        build.tests_package = (build.tests_package.as_ref()).map(|it| package_name(project, it));
        for test in &mut build.tests {
            let dev = build.dev_package.iter().filter(|_| test.compiles());
            let runs_examples = test.compiles() && test.kind != TestKind::Link;
            let examples = plan.examples_package.iter().filter(|_| runs_examples);
            let programs = build.tests_package.iter().filter(|_| test.runs_programs());
            let ours = dev.chain(programs).chain(plugins.clone()).chain(examples);
            test.depends = distinct(ours.chain(&test.depends).cloned());
        }
        let of_python = packages
            .iter()
            .filter(|it| it.flavor.as_ref() == Some(&build.name) && !it.imports.is_empty());
        build.tests.extend(of_python.map(super::tests::of_imports));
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
        let name = package_name(self.project, generated);
        format!("{name} (= ${{binary:Version}})")
    }

    fn package(&self, key: &str, role: Role, build: Option<&Build>) -> Package {
        let (label, contents) = purpose(role);
        let mut public = build.into_iter().flat_map(Build::public_libraries);
        let held = public.find(|it| role == Role::Library && it.package == key);
        let soname = held.map_or(String::new(), |it| format!(" {}", it.soname));
        let source = &self.project.source;
        let own = build.and_then(|it| it.libraries.first()?.declared.summary.as_ref());
        let default = format!("{} library", source.name);
        let summary = own.or(source.summary.as_ref()).unwrap_or(&default);
        let is_flavor = |it: &&Build| self.plan.flavors.len() > 1 && !it.summary.is_empty();
        let is_further = role.is_further();
        let flavor = build.filter(is_flavor).filter(|_| !is_further);
        let label = flavor.map_or(label.to_owned(), |it| format!("{}, {label}", it.summary));
        let choices = flavor.into_iter().flat_map(|it| &it.choices);
        let choices = choices.map(|(axis, values)| format!("{axis} {}", values.join(" and ")));
        let choices = Vec::from_iter(choices);
        let of_flavor = match flavor {
            Some(build) if choices.is_empty() => format!(" of the {} flavor", build.name),
            Some(build) => format!(" of the {} flavor ({})", build.name, choices.join(", ")),
            None => String::new(),
        };
        let about = source.description.as_deref().unwrap_or_default().trim();
        let has_any_flavor = self.plan.flavors.iter().any(|it| it.available);
        Package {
            name: package_name(self.project, key),
            key: key.to_owned(),
            role,
            flavor: build.map(|it| it.name.clone()),
            available: build.map_or(has_any_flavor, |it| it.available),
            summary: format!("{summary} ({label})"),
            description: format!("{about}\n\nThis package contains {contents}{soname}{of_flavor}."),
            ..Package::default()
        }
    }

    fn of_build(&self, build: &Build) -> Vec<Package> {
        let keys = distinct(build.libraries.iter().map(|it| &it.package));
        let mut packages = Vec::from_iter(keys.iter().map(|key| self.library(build, key)));
        if let (Some(key), Some(first)) = (&build.dev_package, build.public_libraries().next()) {
            packages.push(self.dev(build, key, first));
        }
        if let (Some(key), Some(folder)) = (&build.tests_package, &build.options.tests_folder) {
            packages.push(self.tests(build, key, folder));
        }
        if let Some(program) = build.programs.first() {
            let key = program_package(self.project, program);
            let mut tools = self.package(&key, Role::Tools, Some(build));
            tools.install.push("usr/*".to_owned());
            tools.relate("Depends", build.depends.clone());
            packages.push(tools);
        }
        packages
    }

    fn library(&self, build: &Build, key: &str) -> Package {
        let libraries = build.libraries.iter().filter(|it| it.package == key);
        let public = build.public_libraries().find(|it| it.package == key);
        let role = public.map_or(Role::Plugin, |_| Role::Library);
        let mut package = self.package(key, role, Some(build));
        let files = libraries.map(|it| match it.kind {
            // A plugin's file need not begin with `lib`.
            LibraryKind::Plugin => format!("{}/*{}.so*", it.folder, it.name),
            _ => format!("{}/{}*", it.folder, it.soname),
        });
        package.install = files.collect();
        for library in build.public_libraries().filter(|it| it.package == key) {
            for soname in &library.declared.implements {
                package.install.push(format!("{}/{soname}", library.folder));
                package.relate("Provides", [package_spelling(soname)]);
            }
        }
        package.relate("Depends", build.depends.clone());
        package.relate("Recommends", build.recommends.clone());
        package.relate("Suggests", build.suggests.clone());
        allow_runpath(&mut package, build);
        let Some(library) = public else {
            let core = build.linked_libraries().next();
            package.relate("Depends", core.map(|it| self.exactly(&it.package)));
            return package;
        };
        let private = self.private_package(build).filter(|it| *it != key);
        package.relate("Depends", private.map(|it| self.exactly(it)));
        if library.dependency.split(' ').next() != Some(&package.name) {
            let tag = "symbols-declares-dependency-on-other-package";
            let reason = "Any flavor will do, so programs depend on the main one or on another.";
            package.lintian.insert(tag.to_owned(), reason.to_owned());
        }
        let shared_name = package_spelling(&library.soname);
        match self.model_of(build) {
            Coinstall::Rename => {}
            Coinstall::Plugins => self.relate_to_plugins(&mut package, build),
            Coinstall::Alternatives => {
                package.relate("Provides", [shared_name]);
                let reason =
                    "The library is reached through an alternative in the public library folder.";
                let tag = "package-has-unnecessary-activation-of-ldconfig-trigger";
                package.lintian.insert(tag.to_owned(), reason.to_owned());
            }
            Coinstall::Conflicts => {
                exclude_others(&mut package, &shared_name);
                if build.name != "default" {
                    let reason = "Several flavors have this soname, so each adds its name.";
                    let tag = "package-name-doesnt-match-sonames";
                    package.lintian.insert(tag.to_owned(), reason.to_owned());
                }
            }
        }
        package
    }

    /// The package of a build's private libraries, whose ABI holds within one version alone.
    fn private_package<'b>(&self, build: &'b Build) -> Option<&'b String> {
        let private = build
            .all_libraries()
            .find(|it| it.kind == LibraryKind::Private);
        private.map(|it| &it.package)
    }

    /// The core needs each required plugin from some flavor, and suggests the others.
    fn relate_to_plugins(&self, package: &mut Package, core: &Build) {
        let mut flavors = Vec::from_iter(self.plan.flavors.iter().filter(|it| it.exists));
        flavors.sort_by_key(|it| it.name != core.name);
        let plugins = |only_available: bool| {
            let flavors = flavors
                .iter()
                .filter(move |it| it.available || !only_available);
            let libraries = flavors.flat_map(|it| &it.libraries);
            let is_apart =
                |it: &&Library| core.public_libraries().all(|own| own.package != it.package);
            libraries
                .filter(|it| it.kind == LibraryKind::Plugin)
                .filter(is_apart)
        };
        let is_first = core
            .public_libraries()
            .take(1)
            .any(|it| it.package == package.key);
        let required = plugins(true).filter(|it| it.declared.required && is_first);
        for index in distinct(required.map(|it| it.index)) {
            let choices = plugins(true).filter(|it| it.index == index);
            let choices = Vec::from_iter(choices.map(|it| self.exactly(&it.package)));
            package.relate("Depends", [choices.join(" | ")]);
        }
        let others = plugins(false).filter(|it| !it.declared.required);
        package.relate(
            "Suggests",
            others.map(|it| package_name(self.project, &it.package)),
        );
    }

    fn tests(&self, build: &Build, key: &str, folder: &str) -> Package {
        let mut package = self.package(key, Role::Tests, Some(build));
        package.install.push(folder.to_owned());
        for file in self.plan.test_files(build) {
            let parent = file.trim_end_matches('/').rsplit_once('/');
            let parent = parent.map_or(String::new(), |it| format!("/{}", it.0));
            package
                .install
                .push(format!("./{file} usr/share/{}{parent}", package.name));
        }
        package.relate(
            "Depends",
            build.all_libraries().map(|it| self.exactly(&it.package)),
        );
        allow_runpath(&mut package, build);
        package
    }

    fn is_flavor(&self, build: &Build) -> bool {
        self.plan.flavors.iter().any(|it| it.name == build.name)
    }

    fn model_of(&self, build: &Build) -> Coinstall {
        match self.is_flavor(build) {
            true => self.plan.source.coinstall,
            false => Coinstall::Rename,
        }
    }

    fn dev(&self, build: &Build, key: &str, first_public: &Library) -> Package {
        let mut package = self.package(key, Role::Dev, Some(build));
        let folders = distinct(build.public_libraries().map(|it| &it.folder));
        let install = &mut package.install;
        install.push("usr/include".to_owned());
        for folder in folders {
            install.push(format!("{folder}/*.so"));
            let may_be_static = self.plan.system().facts().installs;
            install.extend(may_be_static.then(|| format!("{folder}/{STATIC_LIBRARIES}")));
        }
        install.extend(["pkgconfig", "cmake"].map(|it| format!("usr/lib/{MULTIARCH}/{it}")));
        let libraries = build.public_libraries().map(|it| self.exactly(&it.package));
        package.relate("Depends", libraries);
        if self.plan.shared_include.is_some() && self.is_flavor(build) {
            package.relate("Depends", [self.exactly(&self.common)]);
        }
        package.relate("Depends", build.dev_depends.clone());
        let shared_name = package_spelling(&first_public.link);
        match self.model_of(build) {
            Coinstall::Alternatives => package.relate("Provides", [shared_name]),
            Coinstall::Conflicts => exclude_others(&mut package, &shared_name),
            _ => {}
        }
        package
    }

    fn common_dev(&self) -> Package {
        let mut package = self.package(&self.common, Role::CommonDev, None);
        package.install.push("usr/include".to_owned());
        package
    }

    fn examples(&self, key: &str) -> Package {
        let mut package = self.package(key, Role::Examples, None);
        package.available = true;
        let mut flavors: Vec<&Build> = self.plan.flavors.iter().filter(|it| it.exists).collect();
        flavors.sort_by_key(|it| it.name != self.plan.main_flavor);
        let devs = flavors.iter().filter_map(|it| it.dev_package.as_ref());
        let devs = distinct(devs.map(|it| package_name(self.project, it)));
        package.relate("Depends", (!devs.is_empty()).then(|| devs.join(" | ")));
        let examples = &self.project.example;
        let is_cxx = examples.iter().any(|it| super::is_cxx(&it.source));
        let cc = if is_cxx { "g++" } else { "gcc" };
        let tools = [cc, "libc6-dev | libc-dev", "make", "pkgconf | pkg-config"];
        package.relate("Recommends", tools.map(str::to_owned));
        let depends = examples.iter().flat_map(|it| it.run.depends.clone());
        package.relate("Recommends", depends);
        package
    }

    /// Packages that `[package.NAME]` or an installed `[[program]]` asks for.
    fn add_further(&self, profiles: &Profiles, packages: &mut Vec<Package>, faults: &mut Faults) {
        let mut programs: IndexMap<String, Vec<String>> = IndexMap::new();
        if self.plan.system().facts().installs {
            for program in &self.project.program {
                let key = program_package(self.project, program);
                let files = programs.entry(key).or_default();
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
            let is_blank = declared.install.is_empty() && declared.description.is_none();
            if is_blank && !programs.contains_key(key) && !generated.contains(key) {
                let message =
                    format!("`{key}` is no generated package, and has nothing to `install`");
                faults.add(place.error(message).hint(suggest(key, &generated)));
                continue;
            }
            let role = match declared.role {
                PackageRole::Tools => Role::Tools,
                PackageRole::Doc => Role::Doc,
                PackageRole::Data => Role::Data,
                PackageRole::Dev => Role::Dev,
                PackageRole::Python => Role::Python,
            };
            // Data comes from whichever flavor is built, as every library depends on it.
            let main = (role != Role::Data).then_some(&self.plan.main_flavor);
            let flavor = declared.flavor.as_ref().or(main);
            let build = self.plan.flavors.iter().find(|it| Some(&it.name) == flavor);
            let mut package = self.package(key, role, build);
            package.install = programs.get(key).cloned().unwrap_or_default();
            if let Some(build) = build.filter(|_| matches!(role, Role::Tools | Role::Python)) {
                package.relate(
                    "Depends",
                    self.private_package(build).map(|it| self.exactly(it)),
                );
                allow_runpath(&mut package, build);
            }
            packages.push(package);
        }
    }
}

/// What a package's summary calls it, and what its description says that it contains.
fn purpose(role: Role) -> (&'static str, &'static str) {
    let examples =
        "example programs as source, and a Makefile that builds them against any installed flavor";
    match role {
        Role::Library => ("library", "the shared library"),
        Role::Plugin => ("plugin", "the plugins"),
        Role::Dev => ("development", "the development files"),
        Role::CommonDev => ("common headers", "the headers that all flavors share"),
        Role::Examples => ("examples", examples),
        Role::Tests => ("tests", "the test programs"),
        Role::Tools => ("tools", "the command-line tools"),
        Role::Python => ("Python 3", "the Python 3 modules"),
        Role::Doc => ("documentation", "the documentation"),
        Role::Data => ("data", "the data that the library reads"),
    }
}

fn allow_runpath(package: &mut Package, build: &Build) {
    for folder in build.options.library_folders() {
        let reason =
            "The compiler's run-time libraries are there, and the dynamic linker is not told so.";
        let tag = format!("custom-library-search-path RUNPATH {folder} *");
        package.lintian.insert(tag, reason.to_owned());
    }
}

fn exclude_others(package: &mut Package, shared_name: &str) {
    for field in ["Provides", "Conflicts", "Replaces"] {
        package.relate(field, [shared_name.to_owned()]);
    }
}

/// Takes out what a package would get unasked. Several flavors move files, so then our patterns stay.
fn make_verbatim(plan: &Plan, package: &mut Package, declared: &mut Vec<String>) {
    let has_flavors = plan.flavors.len() > 1;
    package.is_verbatim = true;
    match has_flavors && !package.install.is_empty() {
        true => declared.retain(|it| !it.starts_with("usr/include") && !it.starts_with("usr/lib/")),
        false if plan.system().facts().installs || !declared.is_empty() => package.install.clear(),
        false => {}
    }
    if let Some(depends) = package
        .relations
        .get_mut("Depends")
        .filter(|_| !has_flavors)
    {
        depends.retain(|it| !it.contains("${"));
    }
}

fn customize(project: &Project, plan: &Plan, package: &mut Package) {
    let reasoned = |tags: &IndexMap<String, String>| {
        let tags = tags.clone().into_iter();
        tags.filter(|(_, reason)| !is_own_reason(reason) && !reason.trim().is_empty())
    };
    package.lintian.extend(reasoned(&project.source.lintian));
    let Some(declared) = project.package.get(&package.key) else {
        return;
    };
    let mut install = declared.install.clone();
    if declared.verbatim {
        make_verbatim(plan, package, &mut install);
    }
    package.install.extend(install);
    package.imports.clone_from(&declared.imports);
    package.lintian.extend(reasoned(&declared.lintian));
    package.summary = declared.summary.clone().unwrap_or(package.summary.clone());
    let description = declared.description.clone();
    package.description = description.unwrap_or(package.description.clone());
    for (field, value) in &declared.control {
        let mut known = RELATION_FIELDS.iter();
        match known.find(|it| it.eq_ignore_ascii_case(field)) {
            Some(field) => package.relate(field, relation::split(value)),
            None => drop(package.control.insert(field.clone(), value.clone())),
        }
    }
}

fn check_names(profiles: &Profiles, packages: &[Package], faults: &mut Faults) {
    let origin = |package: &Package| {
        let table = profiles.document.key(["package", &package.key]);
        let flavor = package.flavor.as_ref();
        match flavor.and_then(|it| profiles.flavors.get(it)) {
            _ if table.was_written() => table.join("rename"),
            Some((_, file)) => file.key(["library-name"]),
            None => profiles.document.key(["library"]),
        }
    };
    let mut seen: IndexMap<&str, &Package> = IndexMap::new();
    for package in packages {
        let name = &package.name;
        if !is_package_name(name) {
            let message = format!("`{name}` is not a valid Debian package name");
            let hint = "it needs two or more lower-case letters, digits and `+-.`";
            faults.add(origin(package).error(message).hint(hint));
        }
        if let Some(first) = seen.insert(name, package) {
            let error = origin(package).error(format!("two packages are named `{name}`"));
            let error = error.note(format!("the other comes from {}", origin(first).place()));
            faults.add(error.hint("give one another name"));
        }
    }
}
