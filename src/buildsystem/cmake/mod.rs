//! CMake.

pub mod hook;
mod options;
mod probe;

use std::collections::BTreeSet;
use std::path::Path;

use include_dir::include_dir;

use super::probe::switches::spelled;
use super::{BuildSystem, Facts, Files, Lack, Lacks, Options, Plain, Request, Step, recipe};
use crate::profile::schema::{self, Source};
use crate::sys::error::{Error, Result};

pub struct Cmake;

static FACTS: Facts = Facts {
    title: "CMake",
    debhelper: "cmake",
    keys: [
        &["cmake", "check-options"],
        &["force-shared", "force-soversion", "target", "implements"],
        &[],
        &[],
    ],
    builds_in_source: false,
    installs: true,
    add_on: include_dir!("$CARGO_MANIFEST_DIR/src/buildsystem/cmake/dh"),
    hook: Some(hook::FILE),
    configuration: Some("CMakeCache.txt"),
    written_to_source: None,
};

impl BuildSystem for Cmake {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn toolchain(&self, _: &Source, _: &[&schema::Library], _: &str) -> Vec<String> {
        vec!["cmake (>= 3.19)".to_owned()]
    }

    fn arguments(&self, step: Step, options: &Options) -> Vec<String> {
        if step != Step::Configure {
            return options.test_words(step);
        }
        let path = String::from_iter(
            options
                .tool_folders()
                .map(|it| format!("PATH={it}:$$PATH; ")),
        );
        // CMake takes a bare name for a file in the current folder.
        let archiver = options
            .ar
            .iter()
            .map(|ar| format!("-DCMAKE_AR=\"$$({path}command -v {ar} || echo {ar})\""));
        let check = options.fixed_check().map_or("$(CHECK)", spelled);
        let checks = options
            .check_options
            .iter()
            .filter(|it| !options.cmake.contains_key(*it))
            .map(|it| format!("-D{it}={check}"));
        let own = options
            .cmake
            .iter()
            .chain(&options.implied_cmake)
            .map(|(name, value)| recipe([format!("-D{name}={value}")]));
        own.chain(archiver).chain(checks).collect()
    }

    fn files(&self, builds: &[Request], lacks: Option<&Lacks>, add_on: &str) -> Files {
        hook::files(builds, lacks, add_on)
    }

    fn plain(&self, build: &Request, lacks: &Lacks) -> Option<Plain> {
        let adds_options = build.source.dh_args.is_none();
        let runpaths = "-DCMAKE_BUILD_RPATH_USE_ORIGIN=ON -DCMAKE_SKIP_INSTALL_RPATH=ON";
        let mut options = Vec::from_iter(adds_options.then(|| runpaths.to_owned()));
        let has_hook = hook::files(std::slice::from_ref(build), Some(lacks), "")
            .hook
            .is_some();
        options.extend(
            has_hook.then(|| format!("-DCMAKE_PROJECT_INCLUDE=$(CURDIR)/debian/{}", hook::FILE)),
        );
        // dh_auto_test would take any target called `check` for the tests.
        let ctest = "ctest --output-on-failure -j$(or $(DEB_BUILD_OPTION_PARALLEL),1)";
        let test = (Step::Test, ctest.to_owned(), Some(build.plain_folder()));
        let commands =
            Vec::from_iter((adds_options || !build.options.check_args.is_empty()).then_some(test));
        Some(Plain {
            options,
            commands,
            ..Plain::default()
        })
    }

    fn is_build_file(&self, path: &Path) -> bool {
        path.ends_with("CMakeLists.txt") || path.extension() == Some("cmake".as_ref())
    }

    fn seems_to_lack(&self, build: &Request, text: &str) -> Lacks {
        let has = |regex: &str| super::probe::pattern(&format!("(?i){regex}")).is_match(text);
        let is_flat = has(r#"install\s*\(\s*TARGETS[^)]*DESTINATION\s+"?lib/?["\s)]"#);
        let has_own_folder = !is_flat
            && !has(r"CMAKE_INSTALL_(FULL_)?LIBDIR")
            && has(r"install\s*\(\s*TARGETS[^)]*DESTINATION\s+[^b\s]");
        let has_odd_folder = has(
            r#"DESTINATION\s+"?(/usr|lib(32|64|\$)|(doc|man|info|etc|lib/pkgconfig|share/pkgconfig)\b)"#,
        );
        let has_flat_config = has(
            r#"install\s*\(\s*EXPORT[^)]*DESTINATION\s+"?(lib/|share/|\$\{CMAKE_INSTALL_DATA)"#,
        );
        let has_cmake_folder = has(r"install\s*\(\s*EXPORT[^)]*DESTINATION\s+[^\s)]*/cmake/");
        Lack::those_of([
            (
                Lack::Soversion,
                !has(r"SOVERSION|set_target_properties\s*\([^)]*\sVERSION\s|PROPERTY\s+VERSION"),
            ),
            (Lack::MultiarchLibraries, is_flat),
            (Lack::PkgConfig, !has(r#"\.pc["\s)]"#)),
            (
                Lack::PkgConfigName,
                has(r"\blib[\w$\{}-]+\.pc\b") && !build.libraries[0].pkg_config.starts_with("lib"),
            ),
            (
                Lack::CmakeConfig,
                !has(r#"config\.cmake["\s)]|install\s*\(\s*EXPORT[^)]*config"#),
            ),
            (
                Lack::MultiarchCmakeConfig,
                has_flat_config && has_cmake_folder,
            ),
            (Lack::CmakeFolder, has_flat_config && !has_cmake_folder),
            (
                Lack::Layout,
                !has(r"install\s*\(\s*TARGETS")
                    || has_own_folder
                    || has_odd_folder
                    || has(r"\.(hsaco|cubin)\b"),
            ),
        ])
    }

    fn check_options(&self, build: &Request, log: &str, cache: &str) -> Vec<Error> {
        options::check(build, log, cache)
    }

    fn offered_options(&self, _: &Request, folder: &Path) -> Result<BTreeSet<String>> {
        options::offered(folder)
    }
}
