//! The .pc file and the CMake config of a source without the add-on, where upstream has none or misplaces it.

use super::Tree;
use super::add_on::SHARED;
use crate::buildsystem::{Lack, Lacks};
use crate::debian::MULTIARCH;
use crate::plan::Plans;

pub const FOLDER: &str = "debian/dev";

/// It leaves `@MULTIARCH@` and `@VERSION@` to debian/rules.
fn template(name: &str, values: &[(&str, &str)]) -> String {
    let text = SHARED
        .get_file(format!("dev/{name}"))
        .and_then(|it| it.contents_utf8());
    let text = text
        .expect("the add-on has it")
        .replace("@FOLDER@", "lib/@MULTIARCH@");
    values
        .iter()
        .fold(text, |text, (name, value)| {
            text.replace(&format!("@{name}@"), value)
        })
        .replace(MULTIARCH, "@MULTIARCH@")
}

/// Each file to write: the folder that it goes to, under the multiarch one, its name and its text.
fn written(plans: &Plans, lacks: &Lacks) -> Vec<(String, String, String)> {
    let build = plans.typical(0);
    let (mut files, mut config) = (Vec::new(), String::new());
    for library in &build.libraries {
        let flags = Vec::from_iter(
            library
                .public_flags()
                .filter(|_| lacks.contains(&Lack::PkgConfig)),
        );
        let spaced: String = flags.iter().map(|it| format!(" {it}")).collect();
        let values = [
            ("MODULE", &*library.pkg_config),
            ("NAME", &library.name),
            ("INCLUDE", "include"),
            ("FLAGS", &spaced),
        ];
        let text = lacks
            .contains(&Lack::PkgConfig)
            .then(|| template("library.pc", &values));
        files.extend(text.map(|it| {
            (
                "pkgconfig".to_owned(),
                format!("{}.pc", library.pkg_config),
                it,
            )
        }));

        let below = flags
            .iter()
            .filter_map(|it| it.strip_prefix("-I${includedir}"));
        let includes = [""]
            .into_iter()
            .chain(below)
            .map(|it| format!("${{_flavor_prefix}}/include{it}"));
        let options = flags
            .iter()
            .filter(|it| !it.starts_with("-I") && !it.contains(['"', '$', '\\']));
        let (includes, options) = (
            Vec::from_iter(includes).join(";"),
            Vec::from_iter(options.cloned()).join(";"),
        );
        config += &template(
            "config.cmake",
            &[
                ("ID", &library.name),
                ("SONAME", &library.soname),
                ("INCLUDES", &includes),
                ("OPTIONS", &options),
            ],
        );
    }
    // Users of the other build systems' libraries expect pkg-config alone.
    if lacks.contains(&Lack::CmakeConfig) && !plans.common().system().facts().is_watched() {
        let name = &build.libraries[0].name;
        for (kind, text) in [
            ("config", config),
            ("config-version", template("config-version.cmake", &[])),
        ] {
            files.push((
                format!("cmake/{name}"),
                format!("{}-{kind}.cmake", name.to_lowercase()),
                text,
            ));
        }
    }
    files
}

/// A pattern for the folder above that of upstream's CMake config.
fn misplaced_config(lacks: &Lacks) -> Option<&'static str> {
    lacks.iter().find_map(|lack| match lack {
        Lack::MultiarchCmakeConfig => Some("usr/*/cmake"),
        Lack::CmakeFolder => Some("usr/*"),
        _ => None,
    })
}

/// Adds the files, and brings the lines of the -dev package's install file into line.
pub(super) fn add(plans: &Plans, lacks: &Lacks, install: &mut Vec<String>, tree: &mut Tree) {
    let (libdir, name) = (
        format!("usr/lib/{MULTIARCH}"),
        &plans.typical(0).libraries[0].name,
    );
    for (lack, folder) in [
        (Lack::PkgConfig, "pkgconfig"),
        (Lack::CmakeConfig, "cmake"),
        (Lack::MultiarchCmakeConfig, "cmake"),
        (Lack::CmakeFolder, "cmake"),
    ] {
        install.retain(|it| !lacks.contains(&lack) || *it != format!("{libdir}/{folder}"));
    }
    if let Some(folder) = misplaced_config(lacks) {
        install.push(format!("{folder}/{name}/*.cmake {libdir}/cmake/{name}"));
    }
    for (folder, name, text) in written(plans, lacks) {
        install.push(format!("{FOLDER}/{name} {libdir}/{folder}"));
        tree.add(
            &format!("{}/{name}", FOLDER.trim_start_matches("debian/")),
            text,
        );
    }
}

/// The commands that follow dh_install.
pub(super) fn commands(plans: &Plans, lacks: &Lacks) -> Vec<String> {
    let build = plans.typical(0);
    let libdir = format!(
        "debian/{}/usr/lib/*",
        build.dev_package.as_deref().unwrap_or_default()
    );
    let mut commands = Vec::new();
    let paths = written(plans, lacks)
        .into_iter()
        .map(|(folder, name, _)| format!(" \\\n\t\t{libdir}/{folder}/{name}"));
    if let paths @ [_, ..] = &Vec::from_iter(paths)[..] {
        let version =
            "$(or $(shell echo $(DEB_VERSION_UPSTREAM) | grep -oE '^[0-9]+(\\.[0-9]+){0,3}'),0)";
        commands.push(format!(
            "sed -i \"1d; s/@MULTIARCH@/$(DEB_HOST_MULTIARCH)/; s/@VERSION@/{version}/\"{}",
            paths.concat()
        ));
    }
    for library in build
        .libraries
        .iter()
        .filter(|_| lacks.contains(&Lack::PkgConfigName))
    {
        let (name, own) = (&library.name, &library.pkg_config);
        commands.push(format!("cd {libdir}/pkgconfig && [ -e {own}.pc ] || cp $$(grep -l '^Libs:.*-l{name}\\( \\|$$\\)' *.pc | head -n1) {own}.pc"));
    }
    if misplaced_config(lacks).is_some() {
        let climbing =
            r#"\$$\{(_IMPORT_PREFIX\}" PATH|CMAKE_CURRENT_LIST_DIR\}(/\.\.)+/?" ABSOLUTE)"#;
        commands.push(format!("sed -Ei 's,{climbing},$${{CMAKE_CURRENT_LIST_DIR}}/../../../..\" ABSOLUTE,' {libdir}/cmake/*/*.cmake"));
    }
    commands
}
