//! The CMake code that runs inside upstream's project, as `CMAKE_PROJECT_INCLUDE`.

use std::fmt::Write;

use indexmap::IndexMap;

use super::FACTS;
use crate::buildsystem::{Files, Lack, Lacks, Request};
use crate::profile::schema::LibraryKind;
use crate::sys::text::distinct;

pub const FILE: &str = "flavors.cmake";

/// The calls that come before upstream's own commands, and the files of the add-on that define them.
fn remedies(
    forced: &[String],
    dropped: &[String],
    left_out: &[String],
) -> (String, Vec<&'static str>) {
    let (mut calls, mut parts) = (String::new(), Vec::new());
    for (function, words, needs) in [
        ("force_shared", forced, &["force-shared.cmake"][..]),
        (
            "drop_flags",
            dropped,
            &["targets.cmake", "drop-flags.cmake"],
        ),
        ("leave_out", left_out, &["leave-out.cmake"]),
    ] {
        if !words.is_empty() {
            let _ = writeln!(calls, "flavor_{function}({})", words.join(" "));
            parts.extend(needs);
        }
    }
    (calls, parts)
}

/// A whole hook for a trial build.
pub fn for_trial(
    forced: &[String],
    dropped: &[String],
    left_out: &[String],
    is_optimised: bool,
) -> String {
    let (mut calls, mut parts) = remedies(forced, dropped, left_out);
    if !is_optimised {
        calls += include_str!("probe/unoptimised.cmake");
        parts.push("targets.cmake");
    }
    let texts = parts
        .into_iter()
        .filter_map(|it| FACTS.add_on.get_file(it)?.contents_utf8());
    format!(
        "include_guard(GLOBAL)\nset(CMAKE_EXPORT_COMPILE_COMMANDS ON)\n{}{calls}",
        texts.collect::<String>()
    )
}

/// What finds the libraries for the add-on, and installs what upstream does not.
fn libraries(build: &Request) -> String {
    let mut calls = String::new();
    for library in &build.libraries {
        let declared = &library.declared;
        if declared.is_set() {
            let links =
                String::from_iter(declared.link_libraries.iter().map(|it| format!(" {it}")));
            let _ = writeln!(calls, "  flavor_set({}{links})", declared.name);
            continue;
        }
        let _ = write!(
            calls,
            "  flavor_library({} NAME {}",
            declared.name, library.name
        );
        calls.extend(declared.target.iter().map(|it| format!(" TARGET {it}")));
        calls.extend(
            (!declared.link_libraries.is_empty())
                .then(|| format!(" LINK {}", declared.link_libraries.join(" "))),
        );
        calls += match library.kind {
            LibraryKind::Public => " INSTALL)\n",
            LibraryKind::Plugin => " PLUGIN)\n",
            LibraryKind::Private => ")\n",
        };
        let folder = declared.header_folder.as_deref().unwrap_or(".");
        calls.extend(
            declared
                .headers
                .iter()
                .map(|it| format!("  flavor_headers({it} {folder})\n")),
        );
    }
    if let Some(folder) = &build.options.tests_folder {
        let programs = build.options.test_programs.join(" ");
        let _ = writeln!(calls, "  flavor_test_programs(/{folder} {programs})");
    }
    let private = build
        .libraries
        .iter()
        .find(|it| it.kind == LibraryKind::Private);
    calls
        + &format!(
            "  flavor_runpath(\"{}\")\n",
            private
                .map(|it| format!("/{}", it.folder))
                .unwrap_or_default()
        )
}

/// Without the add-on, a library that upstream leaves unversioned is versioned here.
fn soversions(build: &Request) -> String {
    let versioned = build.libraries.iter().map(|library| {
        let target = library.declared.target.as_ref().unwrap_or(&library.name);
        format!(
            "  if(TARGET {target})\n    get_target_property(theirs {target} SOVERSION)\n    if(theirs MATCHES NOTFOUND)\n      \
             set_property(TARGET {target} PROPERTY SOVERSION {})\n    endif()\n  endif()\n",
            library.soversion
        )
    });
    versioned.collect()
}

pub fn files(builds: &[Request], lacks: Option<&Lacks>, add_on: &str) -> Files {
    let mut parts = Vec::from_iter(
        ["targets.cmake", "libraries.cmake"]
            .into_iter()
            .filter(|_| lacks.is_none()),
    );
    let mut texts: IndexMap<String, Vec<&str>> = IndexMap::new();
    for build in builds {
        let forced = build
            .libraries
            .iter()
            .map(|it| &it.declared)
            .filter(|it| it.force_shared);
        let forced = Vec::from_iter(forced.map(|it| it.target.clone().unwrap_or(it.name.clone())));
        let (mut text, needs) =
            remedies(&forced, &build.options.drop_flags, &build.options.leave_out);
        parts.extend(needs);
        parts.extend(
            build
                .options
                .tests_folder
                .as_ref()
                .map(|_| "test-programs.cmake"),
        );
        let late = match lacks {
            None => Some(libraries(build)),
            Some(lacks) => lacks.contains(&Lack::Soversion).then(|| soversions(build)),
        };
        text.extend(late.map(|it| format!("function(flavor_apply)\n{it}endfunction()\n")));
        texts.entry(text).or_default().push(build.name);
    }
    let mut parts = distinct(parts);
    let base = if add_on.starts_with('/') {
        ""
    } else {
        "${CMAKE_CURRENT_LIST_DIR}/../"
    };
    let mut hook: String = parts
        .iter()
        .map(|it| format!("include(\"{base}{add_on}/{it}\")\n"))
        .collect();
    for (text, names) in &texts {
        let (names, indented) = (names.join("|"), text.trim_end().replace('\n', "\n  "));
        hook += &match texts.len() {
            1 => text.clone(),
            _ => format!(
                "if(\"$ENV{{DEBFLAVOR_BUILD}}\" MATCHES \"^({names})$\")\n  {indented}\nendif()\n"
            ),
        };
    }
    if hook.contains("flavor_apply") {
        hook += "cmake_language(DEFER DIRECTORY \"${CMAKE_SOURCE_DIR}\" CALL flavor_apply)\n";
    }
    parts.extend(lacks.is_none().then_some("cmake.mk"));
    Files {
        hook: (!hook.is_empty()).then(|| format!("include_guard(GLOBAL)\n{hook}")),
        add_on: parts,
    }
}
