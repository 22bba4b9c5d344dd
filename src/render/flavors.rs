//! debian/helpers, and the data in debian/flavors that they read.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{Tree, shipped_builds};
use crate::buildsystem::{Library, VersionNode};
use crate::debian::MULTIARCH;
use crate::plan::{Build, Plans, Role};
use crate::profile::schema::{BuildSystem, Coinstall, Crates, LibraryKind};
use crate::sys::text::distinct;

const DEBIAN_CRATES: &str = "\
[source.crates-io]
replace-with = \"debian\"

[source.debian]
directory = \"/usr/share/cargo/registry\"
";

pub(super) fn version_script_path(build: &Build, library: &Library) -> Option<String> {
    let has_script = !library.version_nodes.is_empty();
    has_script.then(|| {
        format!(
            "debian/flavors/{}.{}.map",
            build.name, library.declared.name
        )
    })
}

pub(super) fn add(plans: &Plans, tree: &mut Tree) {
    let source = &plans.common().source;
    let builds = shipped_builds(plans);
    tree.add("helpers/Layout.pm", include_str!("templates/Layout.pm"));
    tree.add("helpers/DevFiles.pm", include_str!("templates/DevFiles.pm"));
    tree.add("helpers/arrange", include_str!("templates/arrange.pl"));
    tree.add(
        "helpers/moved-files",
        include_str!("templates/moved-files.pl"),
    );
    tree.add("flavors/layout", format!("{:#}\n", layout(plans)));
    match source.build_system {
        BuildSystem::Cmake => {
            tree.add("helpers/configure", include_str!("templates/configure.pl"));
            tree.add(
                "helpers/libraries.cmake",
                crate::buildsystem::cmake::hook::HELPER,
            );
            for (_, build) in &builds {
                tree.add(&format!("flavors/{}.cmake", build.name), cmake_hook(build));
            }
        }
        BuildSystem::Cargo => {
            tree.add(
                "helpers/cargo-library",
                include_str!("templates/cargo-library.pl"),
            );
            if builds
                .iter()
                .flat_map(|(_, it)| &it.libraries)
                .any(|it| it.declared.cbindgen.is_some())
            {
                tree.add(
                    "helpers/cargo-header",
                    include_str!("templates/cargo-header.sh"),
                );
            }
            if source.declared.crates == Crates::Debian {
                tree.add("flavors/cargo.toml", DEBIAN_CRATES);
            }
        }
    }
    for (index, build) in builds {
        for library in all_libraries(build) {
            let Some(path) = version_script_path(build, library) else {
                continue;
            };
            // A node for a feature that only some architectures have is empty on the others.
            let nodes = plans.group(|plan| {
                let same = all_libraries(plan.build(index)).find(|it| it.index == library.index);
                same.map(|it| it.version_nodes.clone())
            });
            let nodes = distinct(nodes.into_iter().rev().flat_map(|(_, nodes)| nodes));
            tree.add(path.trim_start_matches("debian/"), version_script(&nodes));
        }
    }
}

fn all_libraries(build: &Build) -> impl Iterator<Item = &Library> {
    build.libraries.iter().chain(&build.unshipped)
}

/// Features' nodes come last, because among wildcards the linker takes the last that matches.
fn version_script(nodes: &[VersionNode]) -> String {
    let mut script = String::new();
    for (position, name) in distinct(nodes.iter().map(|it| &it.name))
        .into_iter()
        .enumerate()
    {
        let symbols = distinct(
            nodes
                .iter()
                .filter(|it| it.name == *name)
                .flat_map(|it| &it.symbols),
        );
        let hides_the_rest = position == 0 && !symbols.iter().any(|it| *it == "*");
        let _ = writeln!(script, "{}\n  global:", format!("{name} {{").trim_start());
        script.extend(symbols.iter().map(|symbol| format!("    {symbol};\n")));
        script += if hides_the_rest {
            "  local: *;\n};\n"
        } else {
            "};\n"
        };
    }
    script
}

fn cmake_hook(build: &Build) -> String {
    let mut calls = String::new();
    for library in all_libraries(build) {
        let declared = &library.declared;
        let _ = write!(
            calls,
            "  flavor_library({} NAME {} SOVERSION {}",
            declared.name, library.name, library.soversion
        );
        calls.extend(declared.target.iter().map(|it| format!(" TARGET {it}")));
        calls.extend(library.forces_soversion.then_some(" FORCE_SOVERSION"));
        calls.extend((library.kind == LibraryKind::Plugin).then_some(" PLUGIN"));
        calls.extend(library.binds_itself.then_some(" BIND_ITSELF"));
        calls.extend(
            version_script_path(build, library).map(|it| format!("\n    VERSION_SCRIPT {it}")),
        );
        calls.extend(
            (!declared.link_libraries.is_empty())
                .then(|| format!(" LINK {}", declared.link_libraries.join(" "))),
        );
        calls.extend((library.kind == LibraryKind::Public).then_some(" INSTALL"));
        calls += ")\n";
        for header in &declared.headers {
            let folder = declared.header_folder.as_deref().unwrap_or(".");
            let _ = writeln!(calls, "  flavor_headers({header} {folder})");
        }
    }
    let forced = all_libraries(build)
        .map(|it| &it.declared)
        .filter(|it| it.force_shared);
    let forced: Vec<String> = forced
        .map(|it| it.target.clone().unwrap_or(it.name.clone()))
        .collect();
    let prelude = crate::buildsystem::cmake::hook::prelude(
        &forced,
        &build.options.drop_flags,
        &build.options.leave_out,
    );
    let private = all_libraries(build).find(|it| it.kind == LibraryKind::Private);
    let runpath = private
        .map(|it| format!("/{}", it.folder))
        .unwrap_or_default();
    format!(
        "include_guard(GLOBAL)\n\
         include(\"${{CMAKE_CURRENT_LIST_DIR}}/../helpers/libraries.cmake\")\n{prelude}\n\
         function(flavor_apply)\n{calls}  flavor_runpath(\"{runpath}\")\nendfunction()\n\
         cmake_language(DEFER DIRECTORY \"${{CMAKE_SOURCE_DIR}}\" CALL flavor_apply)\n"
    )
}

/// As with cargo-c, programs include a generated header by its bare name.
fn include_flag(library: &Library) -> Option<String> {
    let folder = library
        .declared
        .cbindgen
        .as_ref()
        .and(library.declared.header_folder.as_ref())?;
    Some(format!("-I${{includedir}}/{folder}"))
}

fn layout(plans: &Plans) -> Value {
    let plan = plans.common();
    let declared = &plan.source.declared;
    let mut builds = serde_json::Map::new();
    for (index, build) in shipped_builds(plans) {
        let is_flavor = index < plan.flavors.len();
        let id = |library: &Library| match plan.source.coinstall {
            Coinstall::Alternatives if is_flavor => format!("{}-{}", library.name, build.name),
            _ => library.name.clone(),
        };
        let libraries = all_libraries(build).map(|it| {
            json!({
                "upstream": it.declared.name,
                "name": it.name,
                "id": id(it),
                "kind": it.kind,
                "soversion": it.soversion,
                "folder": it.folder,
                "module": it.pkg_config,
                "upstream_module": it.declared.pkg_config.as_ref().unwrap_or(&it.declared.name),
                "flags": include_flag(it).iter().chain(&it.declared.public_flags).collect::<Vec<_>>(),
            })
        });
        let is_absent = |position: &usize| {
            plans
                .architectures_where(|it| it.build(index).features[*position].on)
                .is_empty()
        };
        let absent = (0..build.features.len())
            .filter(is_absent)
            .flat_map(|it| &build.features[it].headers);
        let first = build.public_libraries().next();
        let entry = json!({
            "is_flavor": is_flavor,
            "has_dev": first.is_some(),
            "plugins_only": !build.unshipped.is_empty(),
            "upstream_paths": build.keeps_upstream_paths,
            "own_include": first.map(|it| format!("usr/include/{MULTIARCH}/{}", id(it))),
            "absent_headers": absent.collect::<Vec<_>>(),
            "libraries": libraries.collect::<Vec<_>>(),
        });
        builds.insert(build.name.clone(), entry);
    }
    let of_features = plan
        .flavors
        .iter()
        .flat_map(|it| &it.features)
        .flat_map(|it| &it.headers);
    let is_rival = |role| {
        plan.source.coinstall == Coinstall::Conflicts && matches!(role, Role::Library | Role::Dev)
    };
    json!({
        "not_installed": declared.not_installed,
        "shared_include": plan.shared_include,
        "shared_headers": declared.shared_headers,
        "flavor_headers": distinct(declared.flavor_headers.iter().chain(of_features)),
        "conflicting": plan.packages.iter().filter(|it| is_rival(it.role)).map(|it| &it.name).collect::<Vec<_>>(),
        "builds": builds,
    })
}
