//! The C libraries of a Cargo project, from `cargo metadata` and the metadata of cargo-c.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::buildsystem::probe::about::About;
use crate::buildsystem::probe::findings::List;
use crate::buildsystem::probe::headers;
use crate::buildsystem::probe::trial::Trial;
use crate::profile::resolve::check_text;
use crate::profile::schema::{Library, Program};
use crate::sys::error::{Error, Result};
use crate::sys::text::{distinct, some_of};

#[derive(Debug, Deserialize)]
pub struct Metadata {
    packages: Vec<Crate>,
    workspace_members: Vec<String>,
}

#[derive(Debug, Deserialize)]
struct Crate {
    name: String,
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

impl Crate {
    fn library(&self) -> Option<&Target> {
        let is_library = |target: &&Target| target.kind.iter().any(|it| it.ends_with("lib"));
        self.targets.iter().find(is_library)
    }

    fn capi(&self, pointer: &str) -> Option<&Value> {
        self.metadata.pointer(&format!("/capi{pointer}"))
    }

    fn capi_text(&self, pointer: &str) -> Option<&str> {
        self.capi(pointer)?.as_str()
    }

    fn has_cargo_c(&self) -> bool {
        self.capi("").is_some()
    }

    fn is_for_c(&self) -> bool {
        let is_native = |kind: &String| kind == "cdylib" || kind == "staticlib";
        self.library().is_some_and(|it| {
            it.kind.iter().any(is_native) || self.has_cargo_c() || !self.c_features().is_empty()
        })
    }

    /// cargo-c turns on `capi`; others call it `ffi` or `c-api`.
    fn c_features(&self) -> Vec<String> {
        let called = |name| (self.features.keys()).find(|it| it.replace(['-', '_'], "") == name);
        let names = "capi ffi cffi cabi cbindings cinterface clib externc cdylib";
        Vec::from_iter(names.split(' ').find_map(called).cloned())
    }

    /// The one that cargo-c would give this release, so that programs from elsewhere still run.
    fn soversion(&self) -> String {
        let version = self.capi_text("/library/version").unwrap_or(&self.version);
        let parts: Vec<&str> = version.split(['.', '-', '+']).take(3).collect();
        let significant = parts.iter().position(|it| *it != "0");
        let usual = significant.filter(|_| self.has_cargo_c()).unwrap_or(0) + 1;
        let asked = self.capi("/library/version_suffix_components");
        let count = asked.and_then(Value::as_u64).map_or(usual, |it| it as _);
        parts[..count.clamp(1, parts.len())].join(".")
    }

    fn declare(&self, trial: &Trial) -> Library {
        let root = format!("{}/", trial.path("source").display());
        let manifest = self.manifest_path.strip_prefix(&root).unwrap_or_default();
        let folder = manifest.trim_end_matches("Cargo.toml");
        let own_name = self.library().map_or(&self.name, |it| &it.name);
        let name = self.capi_text("/library/name").map(str::to_owned);
        let name = name.unwrap_or(own_name.replace('-', "_"));
        let exists = |path: &String| trial.sources.iter().any(|it| it.starts_with(path));
        let assets = self
            .capi("/install/include/asset")
            .and_then(Value::as_array);
        let assets = assets.into_iter().flatten().filter_map(|asset| {
            let from = asset["from"].as_str()?;
            // A pattern stands for the folder that it begins in.
            let fixed = match from.split_once('*') {
                Some((start, _)) => start.rsplit_once('/').map_or("", |it| it.0),
                None => from,
            };
            Some(format!("{folder}{fixed}"))
        });
        let mut headers = Vec::from_iter(assets.filter(exists));
        let header = self.capi_text("/header/name").unwrap_or(&name);
        let header = format!("{}.h", header.trim_end_matches(".h"));
        let is_cargo_c = self.has_cargo_c();
        let generates = is_cargo_c && self.capi("/header/generation") != Some(&Value::Bool(false));
        if headers.is_empty() && !generates {
            let shipped = ["capi/include", &header].map(|it| format!("{folder}assets/{it}"));
            headers = match shipped.into_iter().find(exists) {
                Some(shipped) => vec![shipped],
                None => headers::guess(&trial.sources, &name, folder),
            };
        }
        let header_folder = match self.capi("/header/subdirectory") {
            Some(Value::String(folder)) => Some(folder.clone()),
            Some(Value::Bool(false)) => None,
            _ => is_cargo_c.then(|| name.clone()),
        };
        let module = self.capi_text("/pkg_config/filename");
        let module = module.or(self.capi_text("/pkg_config/name"));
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

impl Metadata {
    /// A flag of `cargo test` for each target of a crate that holds tests. With no name, it is the only crate.
    pub fn test_targets(&self, name: Option<&str>) -> Vec<String> {
        let crates = (self.packages.iter()).filter(|it| name.is_none_or(|name| it.name == name));
        let flags = crates.flat_map(|it| &it.targets).filter_map(|target| {
            match target.kind.first()?.as_str() {
                kind @ ("test" | "bin") => Some(format!("--{kind}={}", target.name)),
                kind => kind.ends_with("lib").then(|| "--lib".to_owned()),
            }
        });
        distinct(flags)
    }

    /// Its metadata for cargo-c says which headers there are.
    pub fn has_cargo_c(&self) -> bool {
        self.packages.iter().any(Crate::has_cargo_c)
    }

    /// Notes the libraries, programs and features, and what the main crate says of itself.
    pub fn declare(&self, trial: &mut Trial) -> Result<()> {
        let is_member = |it: &&Crate| self.workspace_members.contains(&it.id);
        let members = Vec::from_iter(self.packages.iter().filter(is_member));
        let is_only = |it: &Crate| members.len() == 1 && it.library().is_some();
        let mut chosen = members.clone();
        chosen.retain(|it| it.is_for_c() || is_only(it));
        chosen.sort_by_key(|it| (!it.has_cargo_c(), it.manifest_path.len()));
        let Some((main, rest)) = chosen.split_first() else {
            let error = Error::input("this Cargo project has no library for C programs");
            return Err(error.hint(
                "such a crate has `crate-type = [\"cdylib\"]` or `[package.metadata.capi]`",
            ));
        };
        let name_it = |it: &Crate| (members.len() > 1).then(|| it.name.clone());
        let (standalone, others): (Vec<_>, Vec<_>) = rest.iter().partition(|it| it.has_cargo_c());
        for (index, krate) in [main].into_iter().chain(standalone).enumerate() {
            let mut library = krate.declare(trial);
            library.krate = name_it(krate);
            let features = (index > 0).then(|| (library.name.clone(), krate.c_features()));
            trial.found.standalone.extend(features);
            trial.found.libraries.push(library);
        }

        let found = &mut trial.found;
        found.about = About {
            name: main.name.clone(),
            version: Some(main.version.clone()),
            summary: main.capi_text("/pkg_config/description").map(str::to_owned),
            description: main.description.clone(),
            homepage: main.homepage.clone(),
            repository: main.repository.clone(),
            license: main.license.clone(),
        };
        found.rust_version.clone_from(&main.rust_version);
        found.settings.features = main.c_features();
        let marker = main.has_cargo_c().then(|| "--cfg=cargo_c".to_owned());
        found.settings.add(List::Rustflags, marker);
        let defaults = main.features.get("default").cloned().unwrap_or_default();
        let on = [defaults, main.c_features(), vec!["default".to_owned()]].concat();
        let is_off = |it: &&String| !on.contains(it) && !it.starts_with('_');
        found.features = main.features.keys().filter(is_off).cloned().collect();
        let is_program = |it: &&Target| it.kind == ["bin"] && it.required_features.is_empty();
        for target in main.targets.iter().filter(is_program) {
            found.programs.push(Program {
                name: target.name.clone(),
                krate: name_it(main),
                ..Program::default()
            });
        }
        let others = some_of(others.iter().map(|it: &&&Crate| &it.name));
        if !others.is_empty() {
            found.note(format!("the crates {others} can be built for C too: add a [[library]] for each that you want"));
        }
        let library = &found.libraries[0];
        found.note(format!("the soname is lib{}.so.{}, after this release's number; from now on only `abi bump` moves it", library.name, library.soversion));
        Ok(())
    }
}
