//! debian/rules.

use std::fmt::Write;

use super::flavors::version_script_path;
use super::{by_architecture, recipe, shipped_builds, shipped_packages};
use crate::buildsystem::Library;
use crate::debian::MULTIARCH;
use crate::plan::{Build, Plan, Plans, Role};
use crate::profile::schema::{BuildSystem, Coinstall, Crates, LibraryKind};

/// Where the component tarball of crates is unpacked.
pub const VENDOR_FOLDER: &str = "vendored-crates";

const STEPS: [&str; 4] = ["configure", "build", "test", "install"];

pub(super) fn render(plans: &Plans) -> String {
    let plan = plans.common();
    let builds = shipped_builds(plans);
    let mut rules = include_str!("templates/rules-head.mk").to_owned();
    for (index, build) in &builds {
        let list = if *index < plan.flavors.len() {
            "FLAVORS"
        } else {
            "STANDALONE"
        };
        let _ = writeln!(
            rules,
            "{list} += $(if $(filter {},$(PACKAGES)),{})",
            build.packages[0], build.name
        );
    }
    if builds.iter().any(|(index, _)| {
        plans
            .group(|it| it.build(*index).options.memory_per_job_mib)
            .pop()
            .is_some()
    }) {
        rules += include_str!("templates/rules-memory.mk");
    }
    let is_cargo = plan.source.build_system == BuildSystem::Cargo;
    if is_cargo {
        rules += include_str!("templates/rules-cargo.mk");
        let _ = match plan.source.declared.crates {
            Crates::Vendored => {
                writeln!(rules, "CARGO_FLAGS += --config {VENDOR_FOLDER}/config.toml")
            }
            Crates::Debian => writeln!(rules, "CARGO_FLAGS += --config debian/flavors/cargo.toml"),
        };
        if let Some(directory) = &plan.source.declared.directory {
            let _ = writeln!(
                rules,
                "CARGO_FLAGS += --manifest-path {directory}/Cargo.toml"
            );
        }
    }
    rules += include_str!("templates/rules-targets.mk");
    rules += &packaging(plans);
    if is_cargo {
        rules += "\n# Cargo checks each vendored file.\noverride_dh_clean:\n\tdh_clean -XCargo.toml.orig\n";
    }
    if is_cargo
        || builds
            .iter()
            .any(|(_, it)| it.options.cc.is_some() || it.options.cxx.is_some())
    {
        rules += "\n# dwz cannot read the debug information of compilers built on LLVM.\noverride_dh_dwz:\n";
    }
    for (index, build) in builds {
        let name = &build.name;
        let _ = write!(
            rules,
            "\n# {name}\n.PHONY: {}\n",
            STEPS.map(|step| format!("{step}-{name}")).join(" ")
        );
        for (position, step) in STEPS.into_iter().enumerate() {
            let _ = writeln!(rules, "{step}-{name}:\n\t@echo '== {step} {name}'");
            rules += &by_architecture(plans, index, |plan, build| {
                let steps = if is_cargo {
                    cargo_steps(build)
                } else {
                    cmake_steps(plan, build)
                };
                steps[position]
                    .iter()
                    .map(|command| format!("\t{command}\n"))
                    .collect()
            });
        }
    }
    if let Some(fragment) = &plan.source.declared.rules {
        let _ = write!(
            rules,
            "\n# From `rules` in project.toml.\n{}\n",
            fragment.trim_end()
        );
    }
    rules
}

/// The overrides that hand each package its files and its dependency on libraries.
fn packaging(plans: &Plans) -> String {
    let mut install = String::new();
    if shipped_packages(plans).any(|(_, it)| !it.install_if_built.is_empty()) {
        install += "\ninstall_if_built = $(if $(wildcard debian/tmp/$(1)/$(3)),$(call install_from,$(1),$(2)) '$(3)')";
    }
    install += "\noverride_dh_install:\n";
    for (_, package) in shipped_packages(plans) {
        let folder = match (package.role, &package.flavor) {
            (Role::Examples, _) => continue,
            (Role::CommonDev, _) => "common",
            (_, Some(flavor)) => flavor,
            (_, None) => "$(firstword $(FLAVORS))",
        };
        let _ = writeln!(install, "\t$(call install_from,{folder},{})", package.name);
        for pattern in &package.install_if_built {
            let pattern = pattern.replace(MULTIARCH, "$(DEB_HOST_MULTIARCH)");
            let _ = writeln!(
                install,
                "\t$(call install_if_built,{folder},{},{pattern})",
                package.name
            );
        }
    }
    install += "\tdh_install --remaining-packages\n";

    let model = plans.common().source.coinstall;
    let (mut shlibs, mut folders) = (String::new(), Vec::new());
    for (_, build) in shipped_builds(plans) {
        let hidden = build
            .libraries
            .iter()
            .filter(|it| it.kind != LibraryKind::Public);
        let excluded: String = hidden.map(|it| format!(" -X{}.so", it.name)).collect();
        for package in crate::sys::text::distinct(build.libraries.iter().map(|it| &it.package)) {
            let public = build.public_libraries().find(|it| it.package == *package);
            let dependency = public
                .filter(|it| it.dependency != *package)
                .map(versioned_dependency);
            if dependency.is_some() || !excluded.is_empty() {
                let flags = dependency.unwrap_or_default() + &excluded;
                let _ = writeln!(
                    shlibs,
                    "\t$(if $(filter {package},$(PACKAGES)),dh_makeshlibs -p{package}{flags} $(GENSYMBOLS))"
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
    install += "\n# A symbol that no symbols file lists yet needs this version, or its backport.\n";
    install += "GENSYMBOLS = -- -v$(DEB_VERSION)~\noverride_dh_makeshlibs:\n";
    install += &format!("{shlibs}\tdh_makeshlibs --remaining-packages $(GENSYMBOLS)\n");
    if !folders.is_empty() {
        install += &format!(
            "\noverride_dh_shlibdeps:\n\tdh_shlibdeps {}\n",
            recipe(crate::sys::text::distinct(folders))
        );
    }
    install
}

/// Any flavor will do, and the main one must be as new as the one that a program was built with.
fn versioned_dependency(library: &Library) -> String {
    let bounded = library
        .dependency
        .replacen(" |", " (>= $(DEB_VERSION_EPOCH_UPSTREAM)) |", 1);
    format!(" -V'{bounded}'")
}

/// Assignments that go before each command of a build.
fn environment(build: &Build) -> String {
    let options = &build.options;
    let tools = options
        .tools()
        .map(|(name, tool)| format!("{name}={} ", recipe([tool])));
    let variables = options
        .env
        .iter()
        .map(|(name, value)| format!("{name}={} ", recipe([value])));
    let mut text: String = tools.chain(variables).collect();
    for (name, flags) in options.flags() {
        let lto = match options.lto {
            _ if name == "RUSTFLAGS" => None,
            Some(true) => Some("-flto=auto"),
            Some(false) => Some("-fno-lto"),
            None => None,
        };
        let flags: Vec<&str> = flags.iter().map(String::as_str).chain(lto).collect();
        if !flags.is_empty() {
            // Flags hold nothing that quotes would have to protect.
            let flags = flags
                .join(" ")
                .replace(crate::debian::MULTIARCH, "$(DEB_HOST_MULTIARCH)");
            let _ = write!(text, "{name}=\"$${name} {flags}\" ");
        }
    }
    text
}

fn cmake_steps(plan: &Plan, build: &Build) -> [Vec<String>; 4] {
    let (name, options, environment) = (&build.name, &build.options, environment(build));
    let mut place = format!("-Scmake -Bdebian/build/{name}");
    place.extend(
        plan.source
            .declared
            .directory
            .iter()
            .map(|it| format!(" -D{it}")),
    );
    place.extend(
        options
            .memory_per_job_mib
            .map(|it| format!(" --max-parallel=$(call jobs_within,{it})")),
    );

    let mut defines = vec![format!(
        "-DCMAKE_PROJECT_INCLUDE=$(CURDIR)/debian/flavors/{name}.cmake"
    )];
    // CMake takes a bare name for a file in the current folder.
    defines.extend(
        options
            .ar
            .iter()
            .map(|ar| format!("-DCMAKE_AR=\"$$(command -v {ar} || echo {ar})\"")),
    );
    let check = if options.check { "$(CHECK)" } else { "OFF" };
    defines.extend(
        options
            .check_options
            .iter()
            .map(|option| format!("-D{option}={check}")),
    );
    defines.extend(
        options
            .cmake
            .iter()
            .map(|(option, value)| recipe([format!("-D{option}={value}")])),
    );
    let configure = format!(
        "{environment}debian/helpers/configure {name} dh_auto_configure {place} -- \\\n\t\t{}",
        defines.join(" \\\n\t\t")
    );
    // dh_auto_test would take any target called `check` for the tests.
    let test = format!(
        "cd debian/build/{name} && {environment}ctest --output-on-failure -j$(JOBS) {}",
        recipe(&options.check_args)
    );
    let test = test.trim_end().to_owned();
    [
        vec![configure],
        vec![format!("{environment}dh_auto_build {place}")],
        Vec::from_iter(options.check.then_some(test)),
        vec![format!(
            "{environment}dh_auto_install {place} --destdir=debian/tmp/{name}"
        )],
    ]
}

fn cargo_steps(build: &Build) -> [Vec<String>; 4] {
    let (name, options) = (&build.name, &build.options);
    let mut environment = environment(build);
    environment.extend(options.lto.map(|on| {
        format!(
            "CARGO_PROFILE_RELEASE_LTO={} ",
            if on { "true" } else { "off" }
        )
    }));
    environment.extend(
        options
            .memory_per_job_mib
            .map(|it| format!("CARGO_BUILD_JOBS=$(call jobs_within,{it}) ")),
    );
    let choose = |krate: &Option<String>| {
        let package = krate.iter().map(|it| format!("--package={it}"));
        format!(
            "$(CARGO_FLAGS) {}",
            recipe(package.chain(options.cargo_arguments()))
        )
        .trim_end()
        .to_owned()
    };
    let (folder, root) = (format!("debian/build/{name}"), format!("debian/tmp/{name}"));
    let [configure, mut compile, mut test, mut install]: [Vec<String>; 4] = Default::default();

    for library in &build.libraries {
        let (declared, file) = (&library.declared, &library.file);
        let mut link = vec![format!("-Wl,-soname,{}", library.soname)];
        link.extend(
            library
                .binds_itself
                .then(|| "-Wl,-Bsymbolic-functions".to_owned()),
        );
        link.extend(
            version_script_path(build, library).map(|it| format!("-Wl,--version-script={it}")),
        );
        link.extend(declared.link_libraries.iter().map(|it| format!("-l{it}")));
        compile.push(format!(
            "{environment}debian/helpers/cargo-library {folder}/{file} \\\n\t\t{} \\\n\t\t-- {}",
            link.join(" "),
            choose(&declared.krate)
        ));
        let directory = recipe([format!("{root}/{}", library.folder)]);
        install.push(format!("install -D -m644 -t {directory} {folder}/{file}"));
        if library.kind != LibraryKind::Plugin {
            install.push(format!("ln -s {file} {directory}/{}", library.soname));
            install.push(format!(
                "ln -s {} {directory}/{}",
                library.soname, library.link
            ));
        }
        let mut include = format!("{root}/usr/include");
        include.extend(declared.header_folder.iter().map(|it| format!("/{it}")));
        install.extend(
            (!declared.headers.is_empty() || declared.cbindgen.is_some())
                .then(|| format!("mkdir -p {include}")),
        );
        install.extend(
            declared
                .headers
                .iter()
                .map(|it| format!("cp -RL $(call contents,{it}) {include}/")),
        );
        install.extend(declared.cbindgen.iter().map(|header| {
            let krate: String = declared.krate.iter().map(|it| format!(" --crate {it}")).collect();
            format!("{environment}debian/helpers/cargo-header {include}/{header}{krate} -- $(CARGO_FLAGS)")
        }));
    }
    for program in &build.programs {
        let (program_name, flags) = (&program.name, choose(&program.krate));
        compile.push(format!(
            "{environment}cargo build --release {flags} --bin {program_name}"
        ));
        compile.push(format!(
            "install -D -t {folder} $(CARGO_TARGET_DIR)/release/{program_name}"
        ));
        install.push(format!(
            "install -D -t {root}/usr/bin {folder}/{program_name}"
        ));
        if !program.writes_manual.is_empty() {
            let arguments = program
                .writes_manual
                .iter()
                .map(|it| it.replace("{share}", &format!("{root}/usr/share")));
            install.push(format!("{folder}/{program_name} {}", recipe(arguments)));
        }
    }
    let crates = build.libraries.iter().map(|it| &it.declared.krate);
    for krate in crate::sys::text::distinct(crates.chain(build.programs.iter().map(|it| &it.krate)))
    {
        let command = format!(
            "{environment}cargo test {} {}",
            choose(krate),
            recipe(&options.check_args)
        );
        test.extend(options.check.then(|| command.trim_end().to_owned()));
    }
    [configure, compile, test, install]
}
