//! debian/control.

use indexmap::IndexMap;

use super::{add_on, architecture_field, shipped_builds, shipped_packages};
use crate::debian::control::Stanza;
use crate::debian::{ARCHITECTURES, relation};
use crate::plan::{Build, Package, Plan, Plans, RELATION_FIELDS, Role, Suites};
use crate::sys::text::{control_text, distinct, wrap};

const SUITE_COMMENT: &str = "# Suite: ";

pub fn recorded_suites(control: &str) -> Option<Suites> {
    let mut lines = control.lines();
    lines.find_map(|line| line.strip_prefix(SUITE_COMMENT).map(Suites::parse))
}

pub fn recorded_maintainer(control: &str) -> Option<String> {
    let mut fields = control.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = fields.find(|(name, _)| name.eq_ignore_ascii_case("Maintainer"))?;
    Some(value.trim().replace("${}{", "${")).filter(|it| !it.is_empty())
}

pub(super) fn render(plans: &Plans, maintainer: &str, uses_add_on: bool) -> String {
    let mut stanzas = vec![source(plans, maintainer, uses_add_on)];
    stanzas.extend(shipped_packages(plans).map(|(index, package)| binary(plans, index, package)));
    let stanzas: Vec<String> = stanzas.iter().map(Stanza::text).collect();
    let suites = plans
        .suites
        .as_ref()
        .map(|it| format!("{SUITE_COMMENT}{it}\n"));
    suites.unwrap_or_default() + &stanzas.join("\n")
}

fn source(plans: &Plans, maintainer: &str, uses_add_on: bool) -> Stanza {
    let plan = plans.common();
    let declared = &plan.source.declared;
    let mut stanza = Stanza::default();
    stanza.set("Source", &plan.source.name);
    stanza.set("Section", "libs");
    stanza.set("Priority", "optional");
    stanza.set("Maintainer", control_text(maintainer));
    let add_on = (uses_add_on && add_on::is_packaged(plans)).then_some(add_on::PACKAGE);
    let compat = format!("debhelper-compat (= {})", declared.compat.unwrap_or(13));
    let has_python = plan.packages.iter().any(|it| it.role == Role::Python);
    let python = ["dh-sequence-python3", "python3:any"]
        .into_iter()
        .filter(|_| has_python);
    let always = [compat.as_str()]
        .into_iter()
        .chain(add_on)
        .chain(python)
        .map(str::to_owned);
    let libraries = plan
        .builds()
        .flat_map(|it| &it.libraries)
        .map(|it| &it.declared);
    let toolchain = plan
        .system()
        .toolchain(declared, &Vec::from_iter(libraries), &plan.series);
    let mut lists = IndexMap::from([
        ("Build-Depends", always.collect()),
        (
            "Build-Depends-Arch",
            [toolchain, plans.crates.clone(), build_depends(plans)].concat(),
        ),
    ]);
    let mut others = Vec::new();
    for (field, value) in &declared.control {
        match lists
            .iter_mut()
            .find(|(ours, _)| ours.eq_ignore_ascii_case(field))
        {
            Some((_, list)) => list.extend(relation::split(value)),
            None => others.push((field, value)),
        }
    }
    lists
        .into_iter()
        .for_each(|(field, list)| stanza.set_list(field, list));
    stanza.set("Standards-Version", "4.7.2");
    stanza.set("Rules-Requires-Root", "no");
    stanza.set(
        "Homepage",
        control_text(declared.homepage.as_deref().unwrap_or_default()),
    );
    others
        .into_iter()
        .for_each(|(field, value)| stanza.set(field, value));
    stanza.set("Section", source_section(plans));
    stanza
}

fn declared_section(fields: &IndexMap<String, String>) -> Option<&str> {
    let found = fields
        .iter()
        .find(|it| it.0.eq_ignore_ascii_case("Section"));
    found.map(|it| it.1.trim())
}

fn is_outside_main(plans: &Plans, is_meant: impl Fn(&Build) -> bool) -> bool {
    let holds = |plan: &Plan| {
        plan.builds()
            .any(|it| it.available && it.is_outside_main && is_meant(it))
    };
    !plans.architectures_where(holds).is_empty()
}

/// A source stays in main as long as a build with no profile needs nothing else.
fn source_section(plans: &Plans) -> String {
    let section = declared_section(&plans.common().source.declared.control).unwrap_or("libs");
    let has_usual = shipped_builds(plans).iter().any(|it| !it.1.opt_in);
    match !section.contains('/') && is_outside_main(plans, |it| !it.opt_in || !has_usual) {
        true => format!("contrib/{section}"),
        false => section.to_owned(),
    }
}

/// With its area. It is empty where the source's serves.
fn package_section(plans: &Plans, package: &Package, usual: &str) -> String {
    let source = source_section(plans);
    let (area, inherited) = source.split_once('/').unwrap_or(("", &source));
    let own = declared_section(&package.control).unwrap_or(usual);
    let is_outside = is_outside_main(plans, |it| Some(&it.name) == package.flavor.as_ref());
    match (area, own) {
        (_, own) if own.contains('/') => own.to_owned(),
        ("", "") if is_outside => format!("contrib/{inherited}"),
        ("", own) if is_outside => format!("contrib/{own}"),
        ("", own) | (_, own @ "") => own.to_owned(),
        (area, own) => format!("{area}/{own}"),
    }
}

/// The term of a restriction formula under which a build is made. A sole one is always made.
fn profile_term(plans: &Plans, build: &Build) -> Option<String> {
    let is_optional = build.opt_in || plans.common().builds().count() > 1;
    let profile = build.build_profile.as_ref().filter(|_| is_optional)?;
    Some(format!("{}{profile}", if build.opt_in { "" } else { "!" }))
}

/// A formula that holds when one of the lists of terms does. It is empty if that is always.
fn formula(lists: impl IntoIterator<Item = Vec<String>>) -> String {
    let lists = distinct(lists);
    match lists.iter().any(Vec::is_empty) {
        true => String::new(),
        false => lists
            .iter()
            .map(|terms| format!(" <{}>", terms.join(" ")))
            .collect(),
    }
}

fn build_depends(plans: &Plans) -> Vec<String> {
    let mut needed: IndexMap<(String, Vec<&str>), Vec<Vec<String>>> = IndexMap::new();
    for (index, build) in shipped_builds(plans) {
        for only_for_check in [false, true] {
            let relations = per_architecture(plans, |plan| {
                let build = plan.build(index);
                let checks = if build.options.check {
                    &build.check_depends[..]
                } else {
                    &[]
                };
                build.available.then(|| {
                    if only_for_check {
                        checks
                    } else {
                        &build.build_depends
                    }
                    .to_vec()
                })
            });
            let nocheck = only_for_check.then(|| "!nocheck".to_owned());
            let terms: Vec<String> = profile_term(plans, build)
                .into_iter()
                .chain(nocheck)
                .collect();
            for relation in relations {
                needed.entry(relation).or_default().push(terms.clone());
            }
        }
    }
    let lines = needed
        .into_iter()
        .map(|((relation, architectures), lists)| {
            qualify(
                &relation,
                &(architecture_list(&architectures, ARCHITECTURES.len()) + &formula(lists)),
            )
        });
    let mut lines: Vec<String> = lines.collect();
    lines.sort();
    lines
}

/// Each relation that some architecture has, with all that have it.
fn per_architecture(
    plans: &Plans,
    relations: impl Fn(&Plan) -> Option<Vec<String>>,
) -> IndexMap<String, Vec<&'static str>> {
    let mut found: IndexMap<String, Vec<&str>> = IndexMap::new();
    for (architectures, relations) in plans.group(relations).into_iter().rev() {
        for relation in relations {
            found.entry(relation).or_default().extend(&architectures);
        }
    }
    found.values_mut().for_each(|list| list.sort_unstable());
    found
}

/// The `[...]` that limits a relation to these architectures, out of `possible` ones.
fn architecture_list(architectures: &[&str], possible: usize) -> String {
    if architectures.len() == possible {
        return String::new();
    }
    let others = ARCHITECTURES
        .iter()
        .filter(|it| !architectures.contains(it));
    match architectures.len() * 2 > ARCHITECTURES.len() {
        true => format!(
            " [{}]",
            others
                .map(|it| format!("!{it}"))
                .collect::<Vec<_>>()
                .join(" ")
        ),
        false => format!(" [{}]", architectures.join(" ")),
    }
}

fn qualify(relation: &str, qualifiers: &str) -> String {
    let alternatives = relation
        .split('|')
        .map(|it| format!("{}{qualifiers}", it.trim()));
    alternatives.collect::<Vec<_>>().join(" | ")
}

fn binary(plans: &Plans, index: usize, package: &Package) -> Stanza {
    let architectures = plans.architectures_where(|plan| plan.packages[index].available);
    let (section, multi_arch) = match package.role {
        _ if package.is_verbatim => ("", ""),
        Role::Library | Role::Plugin | Role::Data => ("", "same"),
        Role::Dev | Role::CommonDev => ("libdevel", "same"),
        Role::Examples | Role::Tests => ("devel", ""),
        Role::Tools => ("utils", "foreign"),
        Role::Doc => ("doc", "foreign"),
        Role::Python => ("python", ""),
    };
    let is_independent = package.is_independent();
    let mut stanza = Stanza::default();
    stanza.set("Package", &package.name);
    stanza.set("Section", package_section(plans, package, section));
    stanza.set(
        "Architecture",
        if is_independent {
            "all".to_owned()
        } else {
            architecture_field(&architectures)
        },
    );
    stanza.set("Multi-Arch", multi_arch);

    let flavors = plans.common().flavors.len();
    let builds = shipped_builds(plans)
        .into_iter()
        .filter(|(position, build)| match &package.flavor {
            Some(name) => *name == build.name,
            None => *position < flavors,
        });
    stanza.set(
        "Build-Profiles",
        formula(builds.map(|(_, it)| Vec::from_iter(profile_term(plans, it)))).trim(),
    );

    for field in RELATION_FIELDS {
        let relations = per_architecture(plans, |plan| {
            let package = &plan.packages[index];
            package
                .available
                .then(|| package.relations.get(field).cloned().unwrap_or_default())
        });
        let ours = relations.iter().map(|(relation, on)| match is_independent {
            true if package.role == Role::Examples => of_this_release(plans, relation),
            true => relation.clone(),
            false => qualify(relation, &architecture_list(on, architectures.len())),
        });
        let has_code = matches!(
            package.role,
            Role::Library | Role::Plugin | Role::Tools | Role::Tests
        );
        let substituted: &[&str] = match field {
            _ if package.is_verbatim => &[],
            "Depends" if package.role == Role::Python => {
                &["${misc:Depends}", "${python3:Depends}", "${shlibs:Depends}"]
            }
            "Depends" if has_code => &["${misc:Depends}", "${shlibs:Depends}"],
            "Depends" => &["${misc:Depends}"],
            _ => &[],
        };
        let moved = plans
            .breaks
            .iter()
            .filter(|it| it.0 == package.name && ["Breaks", "Replaces"].contains(&field));
        stanza.set_list(
            field,
            ours.chain(moved.map(|it| it.1.clone()))
                .chain(substituted.iter().map(|it| (*it).to_owned())),
        );
    }
    if package.links_rust(plans.common()) {
        stanza.set("Static-Built-Using", "${cargo:Static-Built-Using}");
    }
    for (field, value) in package
        .control
        .iter()
        .filter(|it| !it.0.eq_ignore_ascii_case("Section"))
    {
        stanza.set(field, value);
    }
    let text = match package.is_verbatim {
        true => format!("{}\n{}", package.summary, package.description),
        false => control_text(&description(package)),
    };
    stanza.set("Description", text);
    stanza
}

/// The archive may have an earlier package of one of our names, which the examples' Makefile cannot use.
fn of_this_release(plans: &Plans, relation: &str) -> String {
    let bounded = |name: &str| match plans.common().package(name) {
        Some(_) => format!("{name} (>= ${{source:Version}})"),
        None => name.to_owned(),
    };
    Vec::from_iter(relation.split(" | ").map(bounded)).join(" | ")
}

/// Paragraphs are filled, but for those with indented lines, such as lists.
fn description(package: &Package) -> String {
    let text = package.description.replace('\t', "    ");
    let paragraphs = text.split("\n\n").filter(|it| !it.trim().is_empty());
    let paragraphs = paragraphs.map(|it| match it.lines().any(|line| line.starts_with(' ')) {
        true => it.trim_matches('\n').to_owned(),
        false => wrap(it, 78).join("\n"),
    });
    format!(
        "{}\n{}",
        package.summary,
        paragraphs.collect::<Vec<_>>().join("\n\n")
    )
}
