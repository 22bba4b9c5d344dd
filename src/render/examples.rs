//! The examples package: its files, and the Makefile that builds them against any flavor.

use std::fmt::Write;
use std::path::Path;

use super::{Tree, by_architecture, shipped_builds};
use crate::buildsystem::recipe;
use crate::debian::MULTIARCH;
use crate::gpu;
use crate::plan::{Build, Plan, Plans, is_cxx, is_source};
use crate::profile::schema::{Coinstall, Example};
use crate::sys::text::distinct;

const MAKEFILE: &str = "examples/Makefile";

/// A file's path in the package: its path in the source, without the folders that all share.
fn shipped_path<'a>(plan: &Plan, file: &'a str) -> &'a Path {
    let mut all = Path::new(file).ancestors().skip(1);
    let holds_all = |folder: &&Path| {
        plan.examples
            .iter()
            .flat_map(Example::sources)
            .all(|it| Path::new(it).starts_with(folder))
    };
    let common = all.find(holds_all).unwrap_or(Path::new(""));
    Path::new(file)
        .strip_prefix(common)
        .unwrap_or(Path::new(file))
}

fn shipped_folder(plan: &Plan, file: &str) -> String {
    let parent = shipped_path(plan, file)
        .parent()
        .filter(|it| *it != Path::new(""));
    parent
        .map(|it| format!("/{}", it.display()))
        .unwrap_or_default()
}

pub(super) fn install_lines(plan: &Plan, package: &str) -> Vec<String> {
    let files = distinct(plan.examples.iter().flat_map(Example::sources)).into_iter();
    let lines =
        files.map(|file| format!("{file} usr/share/{package}{}", shipped_folder(plan, file)));
    std::iter::once(format!("debian/{MAKEFILE} usr/share/{package}"))
        .chain(lines)
        .collect()
}

pub(super) fn add(plans: &Plans, tree: &mut Tree) {
    let plan = plans.common();
    let Some(package) = &plan.examples_package else {
        return;
    };
    let mut flavors = shipped_builds(plans);
    flavors.retain(|(index, _)| *index < plan.flavors.len());
    flavors.sort_by_key(|(_, build)| build.name != plan.main_flavor);
    let names: Vec<&str> = flavors.iter().map(|(_, it)| it.name.as_str()).collect();
    let mut make = include_str!("templates/examples-head.mk")
        .replace("@PACKAGE@", package)
        .replace("@FLAVORS@", &names.join(" "));
    for (_, build) in &flavors {
        let modules: Vec<&str> = build
            .linked_libraries()
            .map(|it| it.pkg_config.as_str())
            .collect();
        let _ = writeln!(make, "MODULES.{} = {}", build.name, modules.join(" "));
    }
    make += include_str!("templates/examples-choice.mk");
    for (index, build) in &flavors {
        let _ = write!(
            make,
            "\nifeq ($(FLAVOR),{})\n{}endif\n",
            build.name,
            by_architecture(plans, *index, settings)
        );
    }
    make += "\nall: $(EXAMPLES)\n$(EXAMPLES): %: $(FLAVOR)/%\n.PHONY: all $(EXAMPLES)\n";
    for example in &plan.examples {
        make += &rule(plan, example);
    }
    tree.add(MAKEFILE, make);
}

fn settings(plan: &Plan, build: &Build) -> String {
    let included = build.examples.iter().filter(|it| it.included);
    let mut make = format!(
        "EXAMPLES = {}\n",
        included
            .map(|it| it.name.as_str())
            .collect::<Vec<_>>()
            .join(" ")
    );
    make.extend(
        build
            .options
            .tools()
            .map(|(name, tool)| format!("{name} = {tool}\nexport {name}\n")),
    );
    for folder in build.options.tool_folders() {
        let _ = writeln!(make, "export PATH := $(DEBFLAVOR_ROOT){folder}:$(PATH)");
    }
    let toolchains = gpu::toolchains().filter(|it| build.options.toolchains.contains(&it.1));
    for flag in toolchains.flat_map(|it| &gpu::APIS[it.0].example_cxxflags) {
        let _ = writeln!(make, "override CXXFLAGS += {flag}");
    }
    let mut flags = build.options.example_flags.clone();
    if plan.source.coinstall == Coinstall::Alternatives {
        flags.extend(
            build
                .public_libraries()
                .take(1)
                .map(|it| format!("-Wl,-rpath,/{}", it.folder)),
        );
    }
    make.extend((!flags.is_empty()).then(|| {
        format!(
            "FLAVOR_FLAGS = {}\n",
            flags.join(" ").replace(MULTIARCH, "$(DEB_HOST_MULTIARCH)")
        )
    }));
    // In a variable, `#` would begin a comment.
    let env = build.options.example_env();
    let variables = env
        .iter()
        .map(|(name, value)| format!(" {name}={}", recipe([value]).replace('#', "$(hash)")));
    make.extend(
        (!env.is_empty()).then(|| format!("FLAVOR_ENV ={}\n", variables.collect::<String>())),
    );
    make
}

fn rule(plan: &Plan, example: &Example) -> String {
    let path = |file: &String| format!("$(here)/{}", shipped_path(plan, file).display());
    let is_source = |file: &&String| is_source(file);
    let is_header = |file: &&String| {
        [".h", ".hh", ".hpp", ".hxx", ".inc"]
            .iter()
            .any(|it| file.ends_with(it))
    };
    let all: Vec<String> = example.sources().map(path).collect();
    let sources: Vec<String> = example.sources().filter(is_source).map(path).collect();
    let folders = example
        .sources()
        .filter(is_header)
        .map(|it| format!(" -I$(here){}", shipped_folder(plan, it)));
    let compiler = match example.sources().find_map(|it| gpu::language_of(it)) {
        Some((_, command)) => format!("{command} $(CXXFLAGS)"),
        None if example.sources().any(|it| is_cxx(it)) => "$(CXX) $(CXXFLAGS)".to_owned(),
        None => "$(CC) $(CFLAGS)".to_owned(),
    };
    let flags: String = example
        .flags
        .iter()
        .map(|it| format!(" {}", recipe([it])))
        .collect();
    let mut make = format!(
        "\n$(FLAVOR)/{}: {}\n\t@mkdir -p $(@D)\n\t$(FLAVOR_ENV) {compiler}{} -o $@ {} $(LIBRARY){flags}\n",
        example.name(),
        all.join(" "),
        distinct(folders).concat(),
        sources.join(" "),
    );
    // Data goes beside the program, where it runs.
    let data = example
        .sources()
        .filter(|it| !is_source(it) && !is_header(it));
    make.extend(data.map(|it| format!("\tcp -R {} $(@D)/\n", path(it))));
    make
}
