//! The C libraries of a Cargo project, from `cargo metadata` and the metadata of cargo-c.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::Survey;
use super::about::About;
use super::layout::guess_headers;
use crate::profile::resolve::check_text;
use crate::profile::schema::{BuildSystem, Library, Program, Settings};
use crate::sys::error::{Error, Result};
use crate::sys::text::some_of;

#[derive(Debug, Deserialize)]
pub struct Metadata {
    pub packages: Vec<Crate>,
    workspace_members: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct Crate {
    pub name: String,
    id: String,
    version: String,
    description: Option<String>,
    homepage: Option<String>,
    repository: Option<String>,
    license: Option<String>,
    rust_version: Option<String>,
    manifest_path: String,
    features: BTreeMap<String, Vec<String>>,
    targets: Vec<Target>,
    metadata: Value,
}

#[derive(Debug, Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
    #[serde(default, rename = "required-features")]
    required_features: Vec<String>,
}

/// Crates that build scripts use, and the Debian package that each runs.
pub const BUILD_TOOLS: [(&str, &str); 6] = [
    ("pkg-config", "pkgconf"),
    ("cmake", "cmake"),
    ("bindgen", "libclang-dev"),
    ("nasm-rs", "nasm"),
    ("prost-build", "protobuf-compiler"),
    ("autotools", "autoconf"),
];

impl Crate {
    fn library(&self) -> Option<&Target> {
        self.targets
            .iter()
            .find(|it| it.kind.iter().any(|kind| kind.ends_with("lib")))
    }

    fn capi(&self, pointer: &str) -> Option<&Value> {
        self.metadata.pointer(&format!("/capi{pointer}"))
    }

    fn capi_text(&self, pointer: &str) -> Option<&str> {
        self.capi(pointer)?.as_str()
    }

    fn is_for_c(&self) -> bool {
        let is_native = |target: &Target| {
            target
                .kind
                .iter()
                .any(|it| it == "cdylib" || it == "staticlib")
        };
        self.library().is_some_and(|it| {
            is_native(it) || self.capi("").is_some() || !self.c_features().is_empty()
        })
    }

    /// cargo-c turns on `capi`; others call it `ffi` or `c-api`.
    fn c_features(&self) -> Vec<String> {
        let is_called = |name: &str| {
            self.features
                .keys()
                .find(|it| it.replace(['-', '_'], "") == name)
        };
        let names = "capi ffi cffi cabi cbindings cinterface clib externc cdylib";
        Vec::from_iter(names.split(' ').find_map(is_called).cloned())
    }

    /// The one that cargo-c would give this release, so that programs from elsewhere still run.
    fn soversion(&self) -> String {
        let version = self.capi_text("/library/version").unwrap_or(&self.version);
        let parts: Vec<&str> = version.split(['.', '-', '+']).take(3).collect();
        let significant = parts
            .iter()
            .position(|it| *it != "0")
            .map_or(1, |at| at + 1);
        let asked = self
            .capi("/library/version_suffix_components")
            .and_then(Value::as_u64);
        let count = asked.map_or(
            if self.capi("").is_some() {
                significant
            } else {
                1
            },
            |it| it as usize,
        );
        parts[..count.clamp(1, parts.len())].join(".")
    }

    fn declare(&self, root: &str, sources: &[String]) -> Library {
        let folder = self
            .manifest_path
            .strip_prefix(root)
            .unwrap_or_default()
            .trim_end_matches("Cargo.toml")
            .trim_start_matches('/');
        let own_name = self
            .library()
            .map_or(&self.name, |it| &it.name)
            .replace('-', "_");
        let name = self
            .capi_text("/library/name")
            .unwrap_or(&own_name)
            .to_owned();
        let assets = self
            .capi("/install/include/asset")
            .and_then(Value::as_array)
            .into_iter()
            .flatten();
        let assets = assets.filter_map(|it| it["from"].as_str()).map(|from| {
            // A pattern stands for the folder that it begins in.
            let fixed = from.split('*').next().unwrap_or(from);
            format!(
                "{folder}{}",
                if fixed == from {
                    from
                } else {
                    fixed.rsplit_once('/').map_or("", |it| it.0)
                }
            )
        });
        let mut headers: Vec<String> = assets
            .filter(|it| sources.iter().any(|source| source.starts_with(it)))
            .collect();
        let header = self
            .capi_text("/header/name")
            .unwrap_or(&name)
            .trim_end_matches(".h")
            .to_owned()
            + ".h";
        let is_cargo_c = self.capi("").is_some();
        let generates = is_cargo_c && self.capi("/header/generation") != Some(&Value::Bool(false));
        if headers.is_empty() && !generates {
            let shipped = [
                format!("{folder}assets/capi/include"),
                format!("{folder}assets/{header}"),
            ];
            let shipped = shipped
                .into_iter()
                .find(|it| sources.iter().any(|source| source.starts_with(it)));
            headers = shipped.map_or_else(
                || guess_headers(sources, &name, folder.trim_end_matches('/')),
                |it| vec![it],
            );
        }
        let header_folder = match self.capi("/header/subdirectory") {
            Some(Value::String(folder)) => Some(folder.clone()),
            Some(Value::Bool(false)) => None,
            _ => is_cargo_c.then(|| name.clone()),
        };
        let module = self
            .capi_text("/pkg_config/filename")
            .or(self.capi_text("/pkg_config/name"));
        Library {
            soversion: self.soversion(),
            cbindgen: (generates || headers.is_empty()).then_some(header),
            header_folder: header_folder.filter(|it| check_text("path", it).is_ok()),
            pkg_config: module.filter(|it| *it != name).map(str::to_owned),
            headers,
            name,
            ..Library::default()
        }
    }
}

/// The tests that failed in a log of `cargo test`, but for those of the documentation.
pub fn failed_tests(log: &str) -> Vec<String> {
    let names = log
        .lines()
        .filter_map(|it| it.strip_prefix("test ")?.strip_suffix(" ... FAILED"));
    let names = names.map(|it| it.trim_end_matches(" - should panic"));
    names
        .filter(|it| !it.contains(' '))
        .map(str::to_owned)
        .collect()
}

impl Metadata {
    /// A flag of `cargo test` for each target of a crate that holds tests. With no name, it is the only crate.
    pub fn test_targets(&self, name: Option<&str>) -> Vec<String> {
        let crates = self
            .packages
            .iter()
            .filter(|it| name.is_none_or(|name| it.name == name));
        let flags = crates.flat_map(|it| &it.targets).filter_map(|target| {
            match target.kind.first()?.as_str() {
                kind @ ("test" | "bin") => Some(format!("--{kind}={}", target.name)),
                kind => kind.ends_with("lib").then(|| "--lib".to_owned()),
            }
        });
        crate::sys::text::distinct(flags)
    }

    /// Its metadata for cargo-c says which headers there are.
    pub fn has_cargo_c(&self) -> bool {
        self.packages.iter().any(|it| it.capi("").is_some())
    }

    /// `sources` are the files under `root`, relative to it.
    pub fn survey(&self, root: &str, sources: &[String]) -> Result<Survey> {
        let members: Vec<&Crate> = self
            .packages
            .iter()
            .filter(|it| self.workspace_members.contains(&it.id))
            .collect();
        let mut chosen: Vec<&Crate> = members.iter().copied().filter(|it| it.is_for_c()).collect();
        chosen.sort_by_key(|it| (it.capi("").is_none(), it.manifest_path.len()));
        let only = members
            .iter()
            .copied()
            .find(|it| members.len() == 1 && it.library().is_some());
        let Some(main) = chosen.first().copied().or(only) else {
            return Err(
                Error::input("this Cargo project has no library for C programs").hint(
                    "such a crate has `crate-type = [\"cdylib\"]` or `[package.metadata.capi]`",
                ),
            );
        };
        let name_it = |it: &Crate| (members.len() > 1).then(|| it.name.clone());
        let mut survey = Survey {
            build_system: BuildSystem::Cargo,
            ..Survey::default()
        };
        survey.about = About {
            name: main.name.clone(),
            version: Some(main.version.clone()),
            summary: main.capi_text("/pkg_config/description").map(str::to_owned),
            description: main.description.clone(),
            homepage: main.homepage.clone(),
            repository: main.repository.clone(),
            license: main.license.clone(),
        };
        survey.rust_version.clone_from(&main.rust_version);
        survey.settings.cargo_features = main.c_features();
        survey
            .settings
            .rustflags
            .extend(main.capi("").map(|_| "--cfg=cargo_c".to_owned()));
        let is_on = |name: &String| {
            name == "default"
                || main.c_features().contains(name)
                || main
                    .features
                    .get("default")
                    .is_some_and(|it| it.contains(name))
        };
        survey.features = main
            .features
            .keys()
            .filter(|it| !is_on(it) && !it.starts_with('_'))
            .cloned()
            .collect();
        survey.libraries.push(Library {
            krate: name_it(main),
            ..main.declare(root, sources)
        });
        for other in chosen.iter().skip(1).filter(|it| it.capi("").is_some()) {
            let standalone = Some(Settings {
                cargo_features: other.c_features(),
                ..Settings::default()
            });
            survey.libraries.push(Library {
                krate: name_it(other),
                standalone,
                ..other.declare(root, sources)
            });
        }
        let others: Vec<&str> = chosen
            .iter()
            .skip(1)
            .filter(|it| it.capi("").is_none())
            .map(|it| it.name.as_str())
            .collect();
        if !others.is_empty() {
            survey.review.push(format!(
                "the crates {} can be built for C too: add a [[library]] for each that you want",
                some_of(others)
            ));
        }
        let programs = main
            .targets
            .iter()
            .filter(|it| it.kind == ["bin"] && it.required_features.is_empty());
        survey.programs = programs
            .map(|it| Program {
                name: it.name.clone(),
                krate: name_it(main),
                ..Program::default()
            })
            .collect();
        let library = &survey.libraries[0];
        survey.review.push(format!("the soname is lib{}.so.{}, after this release's number; from now on only `abi bump` moves it", library.name, library.soversion));
        Ok(survey)
    }
}
