//! The `librust-*` packages that hold a source's crates.

use serde::Deserialize;

use crate::debian::package_spelling;
use crate::profile::schema::Source;
use crate::sys::error::{Error, Result};
use crate::sys::process::{Run, rust_tool};
use crate::sys::text::distinct;

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Member>,
}

#[derive(Deserialize)]
struct Member {
    dependencies: Vec<Dependency>,
    /// Each may turn on features of dependencies, as `name/feature`.
    features: indexmap::IndexMap<String, Vec<String>>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    rename: Option<String>,
    /// One that is found by its path has none.
    source: Option<String>,
    req: String,
    uses_default_features: bool,
    features: Vec<String>,
}

/// The relations for one feature of a crate, by the names that debcargo has packages provide.
fn relations(name: &str, requirement: &str, feature: Option<&str>) -> Vec<String> {
    let feature = String::from_iter(feature.map(|it| format!("+{}", package_spelling(it))));
    let package = |series: &[&str]| {
        let series =
            String::from_iter((!series.is_empty()).then(|| format!("-{}", series.join("."))));
        format!("librust-{}{series}{feature}-dev", package_spelling(name))
    };
    let bound = |comparison: &str| {
        let (operator, version) = comparison
            .trim()
            .split_at(comparison.trim().find(|c: char| c.is_ascii_digit())?);
        let version = version.split(['-', '+']).next()?.trim_end_matches(".*");
        let parts = Vec::from_iter(version.split('.'));
        let series = match operator.trim() {
            "^" => parts
                .iter()
                .position(|it| *it != "0")
                .map_or(parts.len(), |it| it + 1),
            "~" => parts.len().min(2),
            "=" | "" => parts.len(),
            "<" => return Some(format!("{} (<< {version}-~~)", package(&[]))),
            "<=" => return None,
            _ => 0,
        };
        let is_implied = parts[series..].iter().all(|it| *it == "0");
        Some(
            package(&parts[..series])
                + &String::from_iter((!is_implied).then(|| format!(" (>= {version}-~~)"))),
        )
    };
    let all = Vec::from_iter(requirement.split(',').filter_map(bound));
    if all.is_empty() {
        vec![package(&[])]
    } else {
        all
    }
}

/// Cargo resolves every dependency of the workspace, whether or not a build uses it.
pub fn build_depends(source: &Source) -> Result<Vec<String>> {
    let mut cargo = rust_tool("cargo");
    cargo.current_dir(source.directory.as_deref().unwrap_or("."));
    let listing = cargo
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .read();
    let listing =
        listing.map_err(|it| it.note("`crates = \"debian\"` has cargo read Cargo.toml"))?;
    let metadata: Metadata = serde_json::from_str(&listing)
        .map_err(|cause| Error::host(format!("cannot read cargo's metadata: {cause}")))?;
    let mut all = Vec::new();
    for member in &metadata.packages {
        for it in member.dependencies.iter().filter(|it| it.source.is_some()) {
            let turned_on = member.features.values().flatten().filter_map(|word| {
                let (name, feature) = word.split_once('/')?;
                (name.trim_end_matches('?') == it.rename.as_ref().unwrap_or(&it.name))
                    .then_some(feature)
            });
            let own = it
                .features
                .iter()
                .map(String::as_str)
                .chain(it.uses_default_features.then_some("default"));
            let features = Vec::from_iter(own.chain(turned_on).map(Some));
            let features = if features.is_empty() {
                vec![None]
            } else {
                features
            };
            all.extend(
                features
                    .into_iter()
                    .flat_map(|feature| relations(&it.name, &it.req, feature)),
            );
        }
    }
    all.sort();
    Ok(distinct(all))
}

#[test]
fn requirements_become_relations() {
    for (requirement, expected) in [
        ("^1", "librust-a-b-1+x-dev"),
        ("^1.2.0", "librust-a-b-1+x-dev (>= 1.2.0-~~)"),
        ("^0.2.15", "librust-a-b-0.2+x-dev (>= 0.2.15-~~)"),
        ("^0.0.3", "librust-a-b-0.0.3+x-dev"),
        ("~1.4", "librust-a-b-1.4+x-dev"),
        ("=1.4.2", "librust-a-b-1.4.2+x-dev"),
        ("0.3.*", "librust-a-b-0.3+x-dev"),
        ("*", "librust-a-b+x-dev"),
        (
            ">=0.4, <0.7",
            "librust-a-b+x-dev (>= 0.4-~~), librust-a-b+x-dev (<< 0.7-~~)",
        ),
    ] {
        assert_eq!(
            relations("A_b", requirement, Some("x")).join(", "),
            expected
        );
    }
}
