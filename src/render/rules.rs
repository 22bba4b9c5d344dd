//! debian/rules: plain debhelper for a well-behaved upstream in one flavor, or else variables for the add-on.

use std::fmt::Write;

use super::{add_on, by_architecture, dev_files, shipped_builds, shipped_packages};
use crate::buildsystem::{Lacks, Library, Options, recipe};
use crate::debian::MULTIARCH;
use crate::plan::{Build, Plan, Plans};
use crate::profile::schema::{Coinstall, LibraryKind};
use crate::sys::text::distinct;

pub(super) fn render(plans: &Plans) -> String {
    let mut rules =
        "#!/usr/bin/make -f\n\nexport DEB_BUILD_MAINT_OPTIONS = hardening=+all\n".to_owned();
    rules += &match plans.plain() {
        Some(lacks) => plain(plans, lacks),
        None => with_add_on(plans),
    };
    rules += &shared_libraries(plans);
    let names_compiler =
        |(_, build): &(usize, &Build)| build.options.cc.is_some() || build.options.cxx.is_some();
    if shipped_builds(plans).iter().any(names_compiler) && !plans.common().system().uses_rust() {
        rules += "\n# dwz cannot read the debug information of compilers built on LLVM.\noverride_dh_dwz:\n";
    }
    if let Some(fragment) = &plans.common().source.declared.rules {
        let _ = write!(
            rules,
            "\n# From `rules` in project.toml.\n{}\n",
            fragment.trim_end()
        );
    }
    rules
}

/// Its tools and its own variables, as assignments before a command.
fn environment(options: &Options) -> Vec<String> {
    let variables = options
        .tools()
        .chain(options.env.iter().map(|it| (it.0.as_str(), it.1)));
    variables
        .map(|(name, value)| format!("{name}={}", recipe([value])))
        .collect()
}

/// Each variable that it adds to, with its flags. They hold nothing that quotes would have to protect.
fn flags(options: &Options) -> impl Iterator<Item = (&'static str, String)> {
    let lto = options
        .lto
        .map(|on| if on { "-flto=auto" } else { "-fno-lto" });
    let flags = options.flags().into_iter().map(move |(name, flags)| {
        let flags = flags
            .iter()
            .map(String::as_str)
            .chain(lto.filter(|_| name != "RUSTFLAGS"));
        (
            name,
            Vec::from_iter(flags)
                .join(" ")
                .replace(MULTIARCH, "$(DEB_HOST_MULTIARCH)"),
        )
    });
    flags.filter(|it| !it.1.is_empty())
}

fn plain(plans: &Plans, lacks: &Lacks) -> String {
    let (plan, build) = (plans.common(), plans.typical(0));
    let per_architecture = |text: &dyn Fn(&Plan, &Build) -> String| by_architecture(plans, 0, text);
    let mut rules = per_architecture(&|_, it| {
        flags(&it.options)
            .map(|(name, flags)| format!("export DEB_{name}_MAINT_APPEND = {flags}\n"))
            .collect()
    });
    if !per_architecture(&|plan, it| {
        plan.system()
            .arguments(&it.options)
            .concat()
            .matches("$(CHECK)")
            .collect()
    })
    .is_empty()
    {
        rules +=
            "CHECK = $(if $(filter nocheck,$(DEB_BUILD_OPTIONS) $(DEB_BUILD_PROFILES)),OFF,ON)\n";
    }
    let directory: String = plan
        .source
        .declared
        .directory
        .iter()
        .map(|it| format!(" -D{it}"))
        .collect();
    let (system, folder) = (
        plan.source.build_system.name(),
        format!("debian/build/{}", build.name),
    );
    let _ = write!(
        rules,
        "include $(addprefix /usr/share/dpkg/,architecture.mk buildopts.mk pkg-info.mk)\n\n\
         %:\n\tdh $@ -S{system} -B{folder}{directory} --without autoreconf\n"
    );

    let has_independent = shipped_packages(plans).any(|it| it.1.is_independent());
    let suffix = if has_independent { "-arch" } else { "" };
    let steps = ["configure", "build", "test", "install"];
    for step in steps {
        let commands = per_architecture(&|plan, build| {
            plain_step(plan, build, lacks, step)
                .iter()
                .map(|it| format!("\t{it}\n"))
                .collect()
        });
        if commands != format!("\tdh_auto_{step}\n") {
            let _ = write!(rules, "\noverride_dh_auto_{step}{suffix}:\n{commands}");
        }
    }
    if has_independent {
        let targets = steps
            .map(|it| format!("override_dh_auto_{it}-indep"))
            .join(" ");
        let _ = write!(
            rules,
            "\n# Packages of Architecture: all hold only source files.\n{targets}:\n"
        );
    }
    if let commands @ [_, ..] = &dev_files::commands(build, lacks)[..] {
        let _ = write!(
            rules,
            "\n# Complete the .pc files and the CMake config for their new place.\noverride_dh_install-arch:\n\tdh_install\n\t{}\n",
            commands.join("\n\t")
        );
    }
    rules
}

fn plain_step(plan: &Plan, build: &Build, lacks: &Lacks, step: &str) -> Vec<String> {
    let (system, options) = (plan.system(), &build.options);
    let plain = system
        .plain(&plan.request(build), lacks)
        .expect("only such a plan is plain");
    let before: String = environment(options)
        .iter()
        .map(|it| format!("{it} "))
        .collect();
    let auto = format!("{before}dh_auto_{step}");
    match step {
        "configure" => {
            let lines = [plain.options, system.arguments(options)].concat();
            vec![format!("{auto} -- {}", lines.join(" \\\n\t\t"))]
        }
        "test" => {
            let test = format!(
                "cd debian/build/{} && {before}{} {}",
                build.name,
                plain.test,
                recipe(&options.check_args)
            );
            Vec::from_iter(options.check.then(|| test.trim_end().to_owned()))
        }
        "install" => {
            let unwanted = plan.source.declared.not_installed.iter();
            let removals = unwanted.map(|it| {
                format!(
                    "rm -rf debian/tmp/{}",
                    it.replace(MULTIARCH, "$(DEB_HOST_MULTIARCH)")
                )
            });
            [auto].into_iter().chain(removals).collect()
        }
        _ => vec![auto],
    }
}

/// A build's words for each variable of flavors.mk.
fn variables(plan: &Plan, build: &Build) -> [(&'static str, Vec<String>); 5] {
    let (system, options) = (plan.system(), &build.options);
    let flags = flags(options).map(|(name, flags)| format!("{name}=\"$${name} {flags}\""));
    [
        ("OPTIONS", system.arguments(options)),
        (
            "ENVIRONMENT",
            [
                environment(options),
                flags.collect(),
                system.environment(options),
            ]
            .concat(),
        ),
        (
            "CHECK_ARGS",
            options
                .check_args
                .iter()
                .filter(|_| options.check)
                .map(|it| recipe([it]))
                .collect(),
        ),
        (
            "UNCHECKED",
            Vec::from_iter((!options.check).then(|| "yes".to_owned())),
        ),
        (
            "MEMORY",
            Vec::from_iter(options.memory_per_job_mib.map(|it| it.to_string())),
        ),
    ]
}

fn assignment(name: &str, words: &[String]) -> String {
    let is_short = words.iter().map(|it| it.len() + 1).sum::<usize>() < 80;
    // In a variable, `#` would begin a comment.
    let value = words
        .join(if is_short { " " } else { " \\\n\t" })
        .replace('#', "$(hash)");
    if words.is_empty() {
        String::new()
    } else {
        format!("{name} = {value}\n")
    }
}

fn with_add_on(plans: &Plans) -> String {
    let (plan, folder, builds) = (plans.common(), add_on::folder(plans), shipped_builds(plans));
    let mut rules = String::new();
    if !add_on::is_packaged(plans) {
        let _ = write!(
            rules,
            "\n# A copy of {}, until the suite has that package.\n\
             export PATH := $(CURDIR)/{folder}:$(PATH)\nexport PERL5LIB := $(CURDIR)/{folder}$(PERL5LIB:%=:%)\n",
            add_on::PACKAGE
        );
    }
    let _ = writeln!(
        rules,
        "include {folder}/flavors.mk {folder}/{}.mk",
        plan.source.build_system.name()
    );
    rules.extend(
        plan.system()
            .variables(&plan.source.declared)
            .iter()
            .map(|it| format!("{it}\n")),
    );

    // What every build begins with, on every architecture, is written once.
    let all = builds.iter().flat_map(|(index, _)| {
        plans.group(|it| {
            it.build(*index)
                .available
                .then(|| variables(it, it.build(*index)))
        })
    });
    let common = all.map(|it| it.1).reduce(|mut common, own| {
        for ((_, common), (_, own)) in common.iter_mut().zip(&own) {
            common.truncate(common.iter().zip(own).take_while(|it| it.0 == it.1).count());
        }
        common
    });
    let common = common.unwrap_or_default();
    let mut blocks = vec![
        common
            .iter()
            .map(|(name, words)| assignment(name, words))
            .collect::<String>(),
    ];
    blocks.extend(builds.iter().map(|(index, _)| {
        by_architecture(plans, *index, |plan, build| {
            let own = variables(plan, build).into_iter().zip(&common);
            own.map(|((name, words), (_, common))| {
                assignment(&format!("{name}.{}", build.name), &words[common.len()..])
            })
            .collect()
        })
    }));
    rules.extend(
        blocks
            .iter()
            .filter(|it| !it.is_empty())
            .map(|it| format!("\n{it}")),
    );
    rules
        + if add_on::is_packaged(plans) {
            "\n%:\n\tdh $@\n"
        } else {
            "\n%:\n\tdh $@ --with debflavor\n"
        }
}

/// The overrides that give each package its dependency on libraries.
fn shared_libraries(plans: &Plans) -> String {
    // A symbol that no symbols file lists yet needs this version, or its backport.
    const VERSION: &str = "-- -v$(DEB_VERSION)~";
    let model = plans.common().source.coinstall;
    let (mut own, mut folders) = (String::new(), Vec::new());
    for (_, build) in shipped_builds(plans) {
        let hidden = build
            .libraries
            .iter()
            .filter(|it| it.kind != LibraryKind::Public);
        let excluded: String = hidden.map(|it| format!(" -X{}.so", it.name)).collect();
        for package in distinct(build.libraries.iter().map(|it| &it.package)) {
            let public = build.public_libraries().find(|it| it.package == *package);
            let dependency = public
                .filter(|it| it.dependency != *package)
                .map(versioned_dependency);
            let flags = dependency.unwrap_or_default() + &excluded;
            if !flags.is_empty() {
                let _ = writeln!(
                    own,
                    "\t$(if $(filter {package},$(PACKAGES)),dh_makeshlibs -p{package}{flags} {VERSION})"
                );
            }
        }
        let apart =
            |it: &&Library| it.kind == LibraryKind::Private || model == Coinstall::Alternatives;
        folders.extend(
            build
                .libraries
                .iter()
                .filter(apart)
                .map(|it| format!("-l/{}", it.folder)),
        );
    }
    let rest = if own.is_empty() {
        ""
    } else {
        " --remaining-packages"
    };
    let mut rules = format!("\noverride_dh_makeshlibs:\n{own}\tdh_makeshlibs{rest} {VERSION}\n");
    if !folders.is_empty() {
        let _ = write!(
            rules,
            "\noverride_dh_shlibdeps:\n\tdh_shlibdeps {}\n",
            recipe(distinct(folders))
        );
    }
    rules
}

/// Any flavor will do, and the main one must be as new as the one that a program was built with.
fn versioned_dependency(library: &Library) -> String {
    let bounded = library
        .dependency
        .replacen(" |", " (>= $(DEB_VERSION_EPOCH_UPSTREAM)) |", 1);
    format!(" -V'{bounded}'")
}
