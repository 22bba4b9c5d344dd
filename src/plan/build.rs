//! Plans one flavor, or one standalone library or package of programs.

use indexmap::IndexMap;

use super::names::{Namer, installs, package_name, plain_library};
use super::{
    Build, Feature, backends, cpu_baseline, examples, gpu_targets, options, requirements, supply,
    tests,
};
use crate::debian::package_spelling;
use crate::profile::Profiles;
use crate::profile::resolve::{Conditions, Resolved};
use crate::profile::schema::{Coinstall, Library, LibraryKind, Program, Project};
use crate::sys::error::Faults;
use crate::sys::text::distinct;

pub(super) struct Planner<'a> {
    pub profiles: &'a Profiles,
    pub target: Conditions<'a>,
    pub main_flavor: &'a str,
}

pub(super) fn program_package(project: &Project, program: &Program) -> String {
    let default = || format!("{}-tools", project.source.name);
    program.package.clone().unwrap_or_else(default)
}

impl Planner<'_> {
    pub fn flavor(&self, name: &str, faults: &mut Faults) -> Build {
        let (profiles, project) = (self.profiles, &self.profiles.project);
        let resolved = Resolved::flavor(profiles, name, self.target, faults);
        let namer = Namer {
            profiles,
            flavor: name,
            main_flavor: self.main_flavor,
        };
        let (own, file) = &profiles.flavors[name];
        let is_main = name == self.main_flavor;
        let has_plugins = project.source.coinstall == Coinstall::Plugins;
        let opt_in = matches!(resolved.inherited(|it| &it.opt_in), Some((true, _)));

        let mut build = self.begin(name, &resolved, opt_in, faults);
        build.provides = requirements::capabilities(profiles, &resolved);
        requirements::check(profiles, &build, &resolved, faults);
        let placeholders = [
            ("{library-name}", namer.library_name()),
            ("{soversion}", namer.soversion()),
            ("{plugin-dir}", format!("/{}", namer.plugin_folder())),
        ];
        build.options = options::resolve(profiles, &resolved, &placeholders, faults);
        for (index, declared) in project.library.iter().enumerate() {
            let suits = declared.needs.iter().all(|it| build.provides.contains(it));
            let is_of_main = has_plugins && !is_main && self.is_main_flavors(declared);
            if suits && declared.standalone.is_none() && !is_of_main {
                let library = namer.library(index, &resolved);
                match has_plugins && !is_main && library.kind != LibraryKind::Plugin {
                    true => build.unshipped.push(library),
                    false => build.libraries.push(library),
                }
            }
        }
        if build.libraries.is_empty() || build.linked_libraries().next().is_none() {
            let message = format!("flavor `{name}` ships no library");
            let hint = "it must provide what some [[library]] `needs`";
            faults.add(file.root().error(message).hint(hint));
        }
        if has_plugins && is_main {
            build.build_profile = None;
        }
        cpu_baseline::apply(&mut build, &resolved, self.target);
        backends::apply(project, &mut build, &resolved, self.target.suite);
        gpu_targets::apply(profiles, &mut build.options, &resolved, faults);
        let all = profiles.all_settings();
        let elsewhere = all.iter().flat_map(|(it, _)| it.links.clone());
        build.forbidden_links = distinct(elsewhere.filter(|it| !build.links.contains(it)));
        build.dev_package = Some(namer.dev_package());
        build.keeps_upstream_paths = namer.keeps_upstream_paths();
        build.summary = own.summary.clone().unwrap_or(format!("{name} flavor"));
        let priority = resolved.inherited(|it| &it.priority).map(|it| it.0);
        build.priority = priority.unwrap_or(if is_main { 50 } else { 10 });
        let chosen = examples::choose(profiles, &mut build, &resolved, faults);
        build.tests_package = (!build.test_programs.is_empty()).then(|| namer.tests_package());
        build.tests = tests::of(&build, &resolved, self.target, chosen);
        build
    }

    /// Whether a plugin comes from the main flavor alone, since it has one name in all that build it.
    fn is_main_flavors(&self, plugin: &Library) -> bool {
        if !plugin.is_set() && (!plugin.required || plugin.needs.is_empty()) {
            return false;
        }
        let main = Resolved::flavor(
            self.profiles,
            self.main_flavor,
            self.target,
            &mut Faults::default(),
        );
        let provides = requirements::capabilities(self.profiles, &main);
        plugin.needs.iter().all(|it| provides.contains(it))
    }

    pub fn standalone(&self, faults: &mut Faults) -> Vec<Build> {
        let (project, root) = (&self.profiles.project, self.profiles.document.root());
        let mut builds = Vec::new();
        if installs(project) {
            return builds;
        }
        let mut begin = |name: &str, resolved: &Resolved, key: crate::profile::Key| {
            let source_prefix = format!("{}-", project.source.name);
            let name = package_spelling(name.strip_prefix(&source_prefix).unwrap_or(name));
            let mut build = self.begin(&name, resolved, false, faults);
            build.options = options::resolve(self.profiles, resolved, &[], faults);
            gpu_targets::apply(self.profiles, &mut build.options, resolved, faults);
            cpu_baseline::apply(&mut build, resolved, self.target);
            build.keeps_upstream_paths = true;
            if self.profiles.flavors.contains_key(&name) {
                let error = key.error(format!("this is built as `{name}`, and so is a flavor"));
                faults.add(error.hint("rename one of them"));
            }
            build
        };
        for (index, declared) in project.library.iter().enumerate() {
            let Some(settings) = &declared.standalone else {
                continue;
            };
            let key = root.join("library").join(index).join("standalone");
            let resolved = Resolved::standalone(settings, key.clone(), self.target);
            let mut build = begin(&declared.name, &resolved, key);
            let (name, soversion) = (declared.name.clone(), declared.soversion.clone());
            build.dev_package = Some(format!("lib{}-dev", package_spelling(&name)));
            build.libraries = vec![plain_library(project, index, name, soversion)];
            build.tests = tests::of(&build, &resolved, self.target, Vec::new());
            builds.push(build);
        }
        let mut by_package: IndexMap<String, (Resolved, Vec<Program>, usize)> = IndexMap::new();
        for (index, program) in project.program.iter().enumerate() {
            let key = root.join("program").join(index).join("build");
            let entry = by_package.entry(program_package(project, program));
            let (resolved, programs, _) = entry.or_insert((Resolved::default(), Vec::new(), index));
            let own = Resolved::standalone(&program.build, key, self.target);
            resolved.layers.extend(own.layers);
            programs.push(program.clone());
        }
        for (package, (resolved, programs, first)) in by_package {
            let key = root.join("program").join(first);
            let build = begin(&package_name(project, &package), &resolved, key);
            builds.push(Build { programs, ..build });
        }
        builds
    }

    /// What flavors and standalone builds have in common.
    fn begin(&self, name: &str, resolved: &Resolved, opt_in: bool, faults: &mut Faults) -> Build {
        let source = &self.profiles.project.source.name;
        let mut settings = resolved.settings();
        let exclusion = settings.find_map(|it| self.target.exclusion(it));
        let off_architecture = exclusion.map(|why| format!("it {why}"));
        let reason = resolved.unavailable.clone().or(off_architecture);
        let mut choices: IndexMap<String, Vec<String>> = IndexMap::new();
        for choice in &resolved.choices {
            let axis = choice.axis.unwrap_or_default().to_owned();
            choices.entry(axis).or_default().push(choice.name.into());
        }
        let features = resolved.features.iter().map(|state| Feature {
            name: state.name.to_owned(),
            on: state.on,
            experimental: state.feature.experimental,
            reason: state.reason.clone(),
            symbols: state.feature.symbols.clone(),
            headers: state.feature.headers.clone(),
        });
        let experiments = resolved.enabled().filter(|it| it.feature.experimental);
        let caveat = "its ABI is not promised, yet once it has shipped, a change to it is a break that needs a new soname";
        let notes = experiments.map(|it| format!("`{}` is experimental: {caveat}", it.name));
        let negation = if opt_in { "" } else { "no" };
        let mut build = Build {
            name: name.to_owned(),
            available: reason.is_none(),
            exists: resolved.unavailable.is_none(),
            reason,
            opt_in,
            build_profile: Some(format!("pkg.{source}.{negation}{name}")),
            choices,
            features: features.collect(),
            notes: notes.collect(),
            origins: options::origins(resolved),
            build_depends: distinct(resolved.all(|it| &it.build_depends)),
            check_depends: distinct(resolved.all(|it| &it.check_depends)),
            depends: distinct(resolved.all(|it| &it.depends)),
            dev_depends: distinct(resolved.all(|it| &it.dev_depends)),
            links: distinct(resolved.all(|it| &it.links)),
            ..Build::default()
        };
        supply::apply(&mut build, resolved, self.target.suite, faults);
        build
    }
}
