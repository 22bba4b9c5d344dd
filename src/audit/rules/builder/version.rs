//! A .pc file or CMake config states a version, and not what a build says when git does not answer.

use std::path::Path;

use crate::abi::read::headers::pkg_config;
use crate::audit::finding::{Finding, Rule};
use crate::audit::package::{Package, file_name};
use crate::audit::view::is_pkg_config;
use crate::debian::stated_version::{self, is_unknown};

pub fn check(package: &Package) -> Vec<Finding> {
    let version = &package.deb.version;
    let upstream = version.split_once(':').map_or(version.as_str(), |it| it.1);
    // A snapshot of something that has had no release has no better number.
    if is_unknown(upstream.split(['~', '+', '-']).next().unwrap_or_default()) {
        return Vec::new();
    }
    let stated = |path: &Path| match is_pkg_config(path) {
        true => Some(
            pkg_config::read(&package.on_disk(path))
                .remove("version")
                .unwrap_or_default(),
        ),
        false => stated_version::in_cmake(&package.text(path)),
    };
    let finding = |path: &Path| {
        let stated = stated(path).filter(|it| is_unknown(it))?;
        let stated = match stated.trim() {
            "" => "no version".to_owned(),
            _ => format!("the version `{stated}`"),
        };
        let message = format!(
            "/{} states {stated}, and the package is {version}, so a program that asks for a version does not find it",
            path.display()
        );
        let fix = "upstream may ask git, which a source package lacks: set its option for the version to \"{version}\" in the profile, or patch it";
        Some(
            Rule::UnknownVersion
                .error(package.name(), file_name(path), message)
                .fix(fix),
        )
    };
    super::config_files(package)
        .into_iter()
        .filter_map(finding)
        .collect()
}
