//! Which paths an earlier `generate` wrote, as the files that it left tell.

use crate::gpu;

const FIXED: [&str; 16] = [
    "control",
    "rules",
    "not-installed",
    "source/options",
    "examples/Makefile",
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
    "tests/common.sh",
];

/// Paths under debian/. `read` gives the text of one, which is empty if there is none.
/// A copy of a generated file has its mark too, so only the path shows which is ours.
pub fn paths(read: impl Fn(&str) -> String) -> Vec<String> {
    let values = |file: &str, field: &str| -> Vec<String> {
        let text = read(file);
        let values = text.lines().filter_map(|line| line.strip_prefix(field));
        values.map(|it| it.trim().to_owned()).collect()
    };
    let mut paths = FIXED.map(str::to_owned).to_vec();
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
