//! Which paths an earlier `generate` wrote, as the files that it left tell.

use super::{add_on, dev_files};
use crate::{buildsystem, gpu};

const FIXED: [&str; 7] = [
    "control",
    "rules",
    "not-installed",
    "source/options",
    "examples/Makefile",
    "tests/common.sh",
    add_on::CONFIGURATION,
];

/// Those of release 0.1.0, beside its files for each flavor.
const FORMER: [&str; 10] = [
    "flavors/layout",
    "flavors/cargo.toml",
    "helpers/Layout.pm",
    "helpers/DevFiles.pm",
    "helpers/arrange",
    "helpers/moved-files",
    "helpers/configure",
    "helpers/libraries.cmake",
    "helpers/cargo-library",
    "helpers/cargo-header",
];

/// Paths under debian/. `read` gives the text of one, which is empty if there is none.
/// A copy of a generated file has its mark too, so only the path shows which is ours.
pub fn paths(read: impl Fn(&str) -> String) -> Vec<String> {
    let values = |file: &str, field: &str| -> Vec<String> {
        let text = read(file);
        let values = text.lines().filter_map(|line| line.strip_prefix(field));
        values.map(|it| it.trim().to_owned()).collect()
    };
    let mut paths = Vec::from_iter(FIXED.into_iter().chain(FORMER).map(str::to_owned));
    let under_debian = |path: &str| path.trim_start_matches("debian/").to_owned();
    paths.extend(
        buildsystem::ALL
            .iter()
            .filter_map(|it| it.1.facts().hook.map(str::to_owned)),
    );
    paths.extend(
        add_on::parts()
            .iter()
            .map(|it| under_debian(&format!("{}/{}", add_on::COPY, it.0))),
    );
    paths.extend(
        gpu::test_sources(|_| true)
            .iter()
            .map(|it| format!("tests/{}", it.0)),
    );
    paths.extend(
        values("tests/control", "Tests:")
            .iter()
            .map(|it| format!("tests/{it}")),
    );
    for package in values("control", "Package:") {
        let names = values(&format!("{package}.install"), dev_files::FOLDER);
        paths.extend(
            names
                .iter()
                .filter_map(|it| it.split(' ').next())
                .map(|it| under_debian(dev_files::FOLDER) + it),
        );
        let kinds = ["install", "lintian-overrides", "postinst", "prerm"];
        paths.extend(kinds.map(|it| format!("{package}.{it}")));
    }
    let layout = read("flavors/layout");
    let layout = layout.split_once('\n').map_or("", |(_mark, rest)| rest);
    let layout: serde_json::Value = serde_json::from_str(layout).unwrap_or_default();
    for (name, build) in layout["builds"].as_object().into_iter().flatten() {
        paths.push(format!("flavors/{name}.cmake"));
        let libraries = build["libraries"].as_array().into_iter().flatten();
        let libraries = libraries.filter_map(|it| it["upstream"].as_str());
        paths.extend(libraries.map(|it| format!("flavors/{name}.{it}.map")));
    }
    paths.retain(|it| !it.contains(".."));
    paths.sort();
    paths.dedup();
    paths
}
