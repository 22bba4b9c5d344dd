//! debian/rules.

mod flavors;
mod plain;

use super::{add_on, shipped_builds};
use crate::buildsystem::{Options, recipe};
use crate::debian::MULTIARCH;
use crate::plan::{Build, Plans};
use crate::profile::schema::{Coinstall, LibraryKind};
use crate::sys::text::distinct;

const HEAD: &str = "#!/usr/bin/make -f\n\nexport DEB_BUILD_MAINT_OPTIONS = hardening=+all\n";

pub(super) fn render(plans: &Plans) -> String {
    let (plan, mut rules) = (plans.common(), HEAD.to_owned());
    rules += &match plans.plain() {
        Some(lacks) => plain::render(plans, lacks),
        None => flavors::render(plans),
    };
    rules += &shared_libraries(plans);
    rules += &debug_information(plans);
    if let Some(fragment) = plan.source.declared.rules.as_deref().map(str::trim_end) {
        rules += &format!("\n# From `rules` in project.toml.\n{fragment}\n");
    }
    rules
}

fn in_make(text: &str) -> String {
    text.replace(MULTIARCH, "$(DEB_HOST_MULTIARCH)")
}

/// Its tools and its own variables, as assignments before a command.
fn environment(options: &Options) -> Vec<String> {
    let own = options.env.iter().map(|it| (it.0.as_str(), it.1));
    let assign = |(name, value)| format!("{name}={}", recipe([value]));
    let path = options
        .toolchain
        .map(|it| format!("PATH=\"{}:$$PATH\"", it.tool_folder));
    options.tools().chain(own).map(assign).chain(path).collect()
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

fn debug_information(plans: &Plans) -> String {
    let builds = Vec::from_iter(shipped_builds(plans).into_iter().map(|it| it.1));
    let (own, usual): (Vec<&Build>, Vec<_>) = builds
        .iter()
        .partition(|it| it.options.cc.is_some() || it.options.cxx.is_some());
    if own.is_empty() || plans.common().system().uses_rust() {
        return String::new();
    }
    let packages = own.iter().flat_map(|it| &it.packages);
    let excluded = String::from_iter(packages.map(|it| format!(" -N{it}")));
    let others = (!usual.is_empty()).then(|| format!("\tdh_dwz{excluded}\n"));
    "\n# dwz cannot read the debug information of compilers built on LLVM.\noverride_dh_dwz:\n"
        .to_owned()
        + &others.unwrap_or_default()
}

/// The overrides that give each package its dependency on libraries.
fn shared_libraries(plans: &Plans) -> String {
    // A symbol that no symbols file lists yet needs this version, or its backport.
    const VERSION: &str = "-- -v$(DEB_VERSION)~";
    let are_all_apart = plans.common().source.coinstall == Coinstall::Alternatives;
    let (mut own, mut folders, mut rest) = (String::new(), Vec::new(), "");
    for (_, build) in shipped_builds(plans) {
        let mut excluded = String::new();
        for library in &build.libraries {
            if library.kind != LibraryKind::Public {
                excluded += &format!(" -X{}.so", library.name);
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
    let mut rules = format!("\noverride_dh_makeshlibs:\n{own}\tdh_makeshlibs{rest} {VERSION}\n");
    let (mut arguments, mut before) = (distinct(folders), String::new());
    if add_on::links_vendors(plans) {
        before = format!("\t{}/{}\n", add_on::folder(plans), add_on::VENDOR_SHLIBS);
        arguments.push("--".to_owned());
        arguments.push("-Ldebian/.debhelper/shlibs.local".to_owned());
    }
    if !arguments.is_empty() {
        let arguments = recipe(arguments);
        rules += &format!("\noverride_dh_shlibdeps:\n{before}\tdh_shlibdeps {arguments}\n");
    }
    rules
}
