//! The whole resolved build, serialisable. Nothing here touches the machine.

mod backends;
mod build;
mod cpu_baseline;
mod display;
mod examples;
pub mod gpu_targets;
mod model;
pub mod names;
mod options;
mod overrides;
mod packages;
mod requirements;
mod suites;
mod supply;
mod test_packages;
mod tests;

use std::path::Path;

pub use examples::{is_cxx, is_source};
pub use model::*;
pub use packages::RELATION_FIELDS;
pub use suites::Suites;

use crate::buildsystem::{self, Lack, Lacks};
use crate::debian::suite::Calendar;
use crate::debian::{self, ARCHITECTURES, changelog};
use crate::profile::resolve::Conditions;
use crate::profile::schema::{Coinstall, LibraryKind};
use crate::profile::{File, Profiles};
use crate::sys::error::{Error, Faults, Place, Result, suggest};
use crate::sys::text::distinct;

/// What a plan depends on, beside the profiles.
#[derive(Clone, Debug)]
pub struct Context {
    pub suite: String,
    pub calendar: Calendar,
    pub changelog: Option<changelog::Entry>,
    /// The maintainer, unless the profiles name one.
    pub maintainer: Option<String>,
}

/// The plan of every architecture. All have the same flavors and packages, available or not.
#[derive(Clone, Debug)]
pub struct Plans {
    classes: Vec<(Vec<&'static str>, Plan)>,
    /// The suites that have the same plans, unless all do.
    pub suites: Option<Suites>,
    /// Each suite that the profiles name.
    pub named_suites: Vec<(String, Place)>,
    /// What upstream lacks. Until that is known, the add-on mends everything.
    pub lacks: Lacks,
    /// By package, the older packages whose files it has taken.
    pub breaks: Vec<(String, String)>,
    /// The `librust-*` packages that Cargo.toml calls for.
    pub crates: Vec<String>,
    /// debian/ holds the files that an adoption has replaced.
    pub has_saved_files: bool,
}

impl Plans {
    pub fn new(folder: &Path, files: &[File], context: &Context) -> Result<Self> {
        let mut faults = Faults::default();
        let (mut plans, mut suites, mut named_suites) = (Vec::new(), None, Vec::new());
        if let Some(profiles) = Profiles::load(folder, files, &mut faults) {
            buildsystem::keys::check(&profiles, &mut faults);
            named_suites = profiles.named_suites();
            suites = Suites::like(&context.suite, &context.calendar, &profiles, &named_suites);
            let suite = context.calendar.describe(&context.suite);
            let source = source(&profiles, context, &mut faults);
            for architectures in architecture_classes(&profiles) {
                let target = Conditions {
                    project: &profiles.project,
                    architecture: architectures[0],
                    suite: &suite,
                    version: &source.upstream_version,
                };
                plans.push((architectures, plan(&profiles, &source, target, &mut faults)));
            }
        }
        faults.finish(Self {
            classes: plans,
            suites,
            named_suites,
            lacks: [Lack::Layout].into(),
            breaks: Vec::new(),
            crates: Vec::new(),
            has_saved_files: false,
        })
    }

    pub fn on(&self, architecture: &str) -> Result<Plan> {
        let mut classes = self.classes.iter();
        let Some((_, plan)) = classes.find(|(class, _)| class.contains(&architecture)) else {
            let error = Error::input(format!("unknown architecture `{architecture}`"));
            return Err(error.hint(suggest(architecture, ARCHITECTURES)));
        };
        Ok(Plan {
            architecture: architecture.to_owned(),
            is_plain: self.plain().is_some(),
            ..plan.clone()
        })
    }

    /// What upstream lacks, if plain debhelper can package it all the same.
    pub fn plain(&self) -> Option<&Lacks> {
        (self.may_be_plain() && !self.lacks.contains(&Lack::Layout)).then_some(&self.lacks)
    }

    /// Whether the profiles ask for nothing that only the add-on does.
    pub fn may_be_plain(&self) -> bool {
        let names = |plan: &Plan| {
            let libraries = plan.builds().flat_map(|it| &it.libraries);
            Vec::from_iter(libraries.map(|it| it.soname.clone()))
        };
        let is_plain = |plan: &Plan| {
            let ([build], []) = (&plan.flavors[..], &plan.standalone[..]) else {
                return false;
            };
            let is_upstreams = |it: &buildsystem::Library| {
                it.kind == LibraryKind::Public
                    && it.name == it.declared.name
                    && !it.forces_soversion
                    && it.version_nodes.is_empty()
                    && it.declared.link_libraries.is_empty()
                    && it.declared.headers.is_empty()
            };
            let mut unwanted = plan.source.declared.not_installed.iter();
            let system = plan.system();
            plan.source.coinstall == Coinstall::Rename
                && !build.opt_in
                && build.libraries.iter().all(is_upstreams)
                && build.features.iter().all(|it| it.headers.is_empty())
                && build.options.memory_per_job_mib.is_none()
                && build.options.gpu_targets_command.is_empty()
                && build.options.test_programs.is_empty()
                && build
                    .options
                    .toolchains
                    .iter()
                    .all(|it| it.language.is_none())
                && !unwanted.any(|it| it.contains([' ', ',']))
                && system.plain(&plan.request(build), &self.lacks).is_some()
        };
        let mut plans = self.classes.iter().map(|(_, plan)| plan);
        plans.all(|plan| is_plain(plan) && names(plan) == names(self.common()))
            && !self.available_builds().is_empty()
    }

    /// For what no architecture changes: the source, names and layout.
    pub fn common(&self) -> &Plan {
        &self.classes[0].1
    }

    /// Each answer that some architecture gives, with those that give it; the commonest comes last.
    pub fn group<T: PartialEq>(
        &self,
        answer: impl Fn(&Plan) -> Option<T>,
    ) -> Vec<(Vec<&'static str>, T)> {
        let mut groups: Vec<(Vec<&str>, T)> = Vec::new();
        for (class, plan) in &self.classes {
            let Some(answer) = answer(plan) else { continue };
            match groups.iter_mut().find(|(_, seen)| *seen == answer) {
                Some((architectures, _)) => architectures.extend(class),
                None => groups.push((class.clone(), answer)),
            }
        }
        groups.iter_mut().for_each(|it| it.0.sort_unstable());
        groups.sort_by_key(|(class, _)| class.len());
        groups
    }

    pub fn architectures_where(&self, holds: impl Fn(&Plan) -> bool) -> Vec<&'static str> {
        let group = self.group(|plan| holds(plan).then_some(())).pop();
        group.map(|(class, ())| class).unwrap_or_default()
    }

    /// A build as the largest class of architectures that has it sees it.
    pub fn typical(&self, index: usize) -> &Build {
        let classes = self.classes.iter();
        let best = classes.max_by_key(|(class, plan)| (plan.build(index).available, class.len()));
        best.map_or(self.common(), |(_, plan)| plan).build(index)
    }

    /// The positions in `Plan::builds` of those that some architecture has.
    pub fn available_builds(&self) -> Vec<usize> {
        let indexes = 0..self.common().builds().count();
        indexes.filter(|it| self.typical(*it).available).collect()
    }
}

/// Each architecture that the profiles name stands alone; the others share one plan.
fn architecture_classes(profiles: &Profiles) -> Vec<Vec<&'static str>> {
    let all = profiles.all_settings().into_iter();
    let named = all.flat_map(|(it, _)| {
        let of_baseline = cpu_baseline::declared(it).map(|it| &it.architecture);
        it.arch
            .keys()
            .chain(profiles.project.architectures_of(it))
            .chain(of_baseline)
    });
    let named = distinct(named.map(String::as_str));
    let (alone, rest): (Vec<_>, Vec<_>) = ARCHITECTURES.iter().partition(|it| named.contains(it));
    let classes = alone.into_iter().map(|it| vec![it]).chain([rest]);
    classes.filter(|class| !class.is_empty()).collect()
}

fn source(profiles: &Profiles, context: &Context, faults: &mut Faults) -> Source {
    let (declared, key) = (&profiles.project.source, profiles.document.key(["source"]));
    let entry = context.changelog.as_ref();
    let first = declared.version.as_ref().map(|it| format!("{it}-1"));
    let version = entry.map(|it| it.version.clone()).or(first);
    let name = &declared.name;
    if let Some(entry) = entry.filter(|it| it.source != *name && !name.is_empty()) {
        let message = format!("debian/changelog is of `{}`, not of `{name}`", entry.source);
        faults.add(key.join("name").error(message).hint("make the two agree"));
    }
    Source {
        name: declared.name.clone(),
        upstream_version: changelog::upstream_version(version.as_deref().unwrap_or("0")).to_owned(),
        version: version.unwrap_or_else(|| "0-1".to_owned()),
        build_system: declared.build_system,
        coinstall: declared.coinstall,
        distribution: entry.map(|it| it.distribution.clone()),
        maintainer: declared.maintainer.clone().or(context.maintainer.clone()),
        declared: declared.clone(),
    }
}

fn plan(profiles: &Profiles, source: &Source, target: Conditions, faults: &mut Faults) -> Plan {
    let project = &profiles.project;
    let main_flavor = names::main_flavor(profiles);
    let planner = build::Planner {
        profiles,
        target,
        main_flavor,
    };
    let names = profiles.flavor_names();
    let mut plan = Plan {
        format: 1,
        source: source.clone(),
        suite: target.suite.name.clone(),
        series: target.suite.series.clone(),
        architecture: target.architecture.to_owned(),
        flavors: names.map(|name| planner.flavor(name, faults)).collect(),
        standalone: planner.standalone(faults),
        packages: Vec::new(),
        is_plain: false,
        main_flavor: main_flavor.to_owned(),
        shared_include: None,
        examples: project.example.clone(),
        examples_package: None,
        waivers: project.waiver.clone(),
        abi: project.abi.clone(),
    };
    names::check_sonames(profiles, &plan, faults);
    packages::add(profiles, &mut plan, faults);
    examples::check(profiles, faults);
    overrides::check(profiles, &plan, faults);
    plan
}

/// The name that the packages shared by all flavors begin with.
fn stem(profiles: &Profiles) -> String {
    let first = names::first_public(&profiles.project).map_or("", |(_, it)| &it.name);
    format!("lib{}", debian::package_spelling(first))
}

#[cfg(test)]
pub mod cases {
    use super::*;
    use crate::profile::cases::{self, Case};

    pub fn plans(case: &Case) -> Result<Plans> {
        let context = Context {
            suite: case.value("suite").unwrap_or("bookworm").to_owned(),
            calendar: crate::debian::suite::tests::calendar(),
            changelog: None,
            maintainer: None,
        };
        Plans::new(Path::new(""), &case.files, &context)
    }

    #[test]
    fn profiles_give_their_plans() {
        cases::run("plan.txt", |case| {
            let plan = plans(case).and_then(|it| it.on(case.value("arch").unwrap_or("amd64")));
            plan.map_or_else(|it| it.to_string(), |it| it.to_string())
        });
    }
}
