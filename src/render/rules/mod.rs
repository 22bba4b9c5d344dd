//! debian/rules.

mod flavors;
mod plain;

use super::{add_on, shipped_builds};
use crate::buildsystem::{GNU_TYPE, Options, recipe};
use crate::debian::MULTIARCH;
use crate::plan::{Build, Plan, Plans};
use crate::profile::schema::{Coinstall, LibraryKind};
use crate::sys::text::distinct;

pub(super) fn render(plans: &Plans) -> String {
    let (plan, mut rules) = (plans.common(), "#!/usr/bin/make -f\n\n".to_owned());
    match plan
        .source
        .declared
        .maint_options
        .as_deref()
        .unwrap_or("hardening=+all")
    {
        "" => {}
        options => rules += &format!("export DEB_BUILD_MAINT_OPTIONS = {options}\n"),
    }
    rules += &match plans.plain() {
        Some(lacks) => plain::render(plans, lacks),
        None => flavors::render(plans),
    };
    rules += &shared_libraries(plans);
    rules += &unless_overridden(plan, "dh_dwz", debug_information(plans).to_owned());
    if let Some(fragment) = plan.source.declared.rules.as_deref().map(str::trim_end) {
        rules += &format!("\n# From `rules` in project.toml.\n{fragment}\n");
    }
    rules
}

/// Our override of a command, unless `rules` has one.
fn unless_overridden(plan: &Plan, command: &str, ours: String) -> String {
    match plan.source.declared.overrides(command) {
        true => String::new(),
        false => ours,
    }
}

fn in_make(text: &str) -> String {
    text.replace(MULTIARCH, "$(DEB_HOST_MULTIARCH)")
        .replace(GNU_TYPE, "$(DEB_HOST_GNU_TYPE)")
}

/// Its tools and its own variables, as assignments before a command.
fn environment(options: &Options) -> Vec<String> {
    let own = options.env.iter().map(|it| (it.0.as_str(), it.1));
    let assign = |(name, value)| format!("{name}={}", recipe([value]));
    let path = options
        .tool_folders()
        .map(|it| format!("PATH=\"{it}:$$PATH\""));
    let implied = options.toolchains.iter().flat_map(|it| &it.build_env);
    let implied = implied.filter(|it| !options.env.contains_key(it.0));
    let implied = implied.map(|(name, make)| format!("{name}=\"{make}\""));
    options
        .tools()
        .chain(own)
        .map(assign)
        .chain(path)
        .chain(implied)
        .collect()
}

/// Each variable that it adds to, with its flags. They hold nothing that quotes would have to protect.
fn flags(options: &Options) -> Vec<(&'static str, String)> {
    let mut variables = Vec::new();
    for (name, flags) in options.flags() {
        let mut flags = Vec::from_iter(flags.iter().map(String::as_str));
        let lto = options.lto.filter(|_| name != "RUSTFLAGS");
        flags.extend(lto.map(|on| if on { "-flto=auto" } else { "-fno-lto" }));
        variables.extend((!flags.is_empty()).then(|| (name, in_make(&flags.join(" ")))));
    }
    variables
}

/// The add-on tells this of each file.
fn debug_information(plans: &Plans) -> &'static str {
    let has_own = |it: &(usize, &Build)| it.1.options.cc.is_some() || it.1.options.cxx.is_some();
    match plans.plain().is_some() && shipped_builds(plans).iter().any(has_own) {
        true => {
            "\n# dwz cannot read the debug information of compilers built on LLVM.\noverride_dh_dwz:\n"
        }
        false => "",
    }
}

/// The overrides that give each package its dependency on libraries.
fn shared_libraries(plans: &Plans) -> String {
    // A symbol that no symbols file lists yet needs this version, or its backport.
    const VERSION: &str = "-- -v$(DEB_VERSION)~";
    let are_all_apart = plans.common().source.coinstall == Coinstall::Alternatives;
    const LOCAL: &str = "debian/.debhelper/shlibs.local";
    let (mut own, mut folders, mut rest) = (String::new(), Vec::new(), "");
    let mut private = Vec::new();
    for (_, build) in shipped_builds(plans) {
        let mut excluded = String::new();
        for library in &build.libraries {
            if library.declared.is_set() {
                excluded += &format!(" -X{}/", in_make(&library.folder));
            } else if library.kind != LibraryKind::Public {
                excluded += &format!(" -X{}.so", library.name);
            }
            excluded.extend(
                library
                    .declared
                    .implements
                    .iter()
                    .map(|it| format!(" -X/{it}")),
            );
            if library.kind == LibraryKind::Private {
                private.push(format!("lib{} {}", library.name, library.soversion));
            }
            if library.kind == LibraryKind::Private || are_all_apart {
                folders.push(format!("-l/{}", library.folder));
            }
        }
        for package in distinct(build.libraries.iter().map(|it| &it.package)) {
            let public = build.public_libraries().find(|it| it.package == *package);
            let dependency = public.map(|it| &it.dependency).filter(|it| *it != package);
            // Any flavor will do, and the main one must be as new as the one that a program was built with.
            let bounded =
                |it: &String| it.replacen(" |", " (>= $(DEB_VERSION_EPOCH_UPSTREAM)) |", 1);
            let flags =
                String::from_iter(dependency.map(|it| format!(" -V'{}'", bounded(it)))) + &excluded;
            if !flags.is_empty() {
                let command = format!("dh_makeshlibs -p{package}{flags} {VERSION}");
                own += &format!("\t$(if $(filter {package},$(PACKAGES)),{command})\n");
                rest = " --remaining-packages";
            }
        }
    }
    let ours = format!("\noverride_dh_makeshlibs:\n{own}\tdh_makeshlibs{rest} {VERSION}\n");
    let mut rules = unless_overridden(plans.common(), "dh_makeshlibs", ours);
    let (mut arguments, mut before) = (distinct(folders), String::new());
    if add_on::links_vendors(plans) {
        before = format!("\t{}/{}\n", add_on::folder(plans), add_on::VENDOR_SHLIBS);
    } else if !private.is_empty() {
        before = format!("\tcat /dev/null $(wildcard debian/shlibs.local) >{LOCAL}\n");
    }
    if !private.is_empty() {
        let lines = recipe(distinct(private));
        before += "\t# debian/control has the exact dependency on a private library.\n";
        before += &format!("\tprintf '\\n%s\\n' {lines} >>{LOCAL}\n");
    }
    if !before.is_empty() {
        arguments.extend(["--".to_owned(), format!("-L{LOCAL}")]);
    }
    if !arguments.is_empty() {
        let arguments = recipe(arguments);
        let ours = format!("\noverride_dh_shlibdeps:\n{before}\tdh_shlibdeps {arguments}\n");
        rules += &unless_overridden(plans.common(), "dh_shlibdeps", ours);
    }
    rules
}
