//! Nothing of the machine that built the packages is in them.

pub mod paths;
pub mod version;

use std::path::Path;

use crate::audit::package::{Package, folder_of};
use crate::audit::view::{cmake_package, is_pkg_config};

/// A package's .pc files, its CMake configs, and the CMake files beside those.
pub fn config_files(package: &Package) -> Vec<&Path> {
    let folders = Vec::from_iter(
        package
            .files()
            .filter(|it| cmake_package(it).is_some())
            .map(folder_of),
    );
    let is_of_cmake =
        |it: &Path| it.extension() == Some("cmake".as_ref()) && folders.contains(&folder_of(it));
    package
        .files()
        .filter(|it| is_pkg_config(it) || is_of_cmake(it))
        .collect()
}
