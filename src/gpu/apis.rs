//! The one table of GPU APIs: profiles/data/gpu-apis.toml, which explains the fields.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use super::drivers::Driver;
use crate::sys::text::distinct;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Api {
    pub loader: Option<String>,
    pub recommends: Vec<String>,
    pub suggests: Vec<String>,
    pub vendors: Vec<String>,
    pub driver: Vec<Driver>,
    pub testbed_drivers: Vec<String>,
    pub host_libraries: Vec<String>,
    pub host_libraries_need: Vec<String>,
    pub devices: Vec<String>,
    pub cpu_driver: Option<CpuDriver>,
    pub through: IndexMap<String, Route>,
    pub selector: Option<String>,
    pub cxxflags: Vec<String>,
    pub ldflags: Vec<String>,
    pub example_cxxflags: Vec<String>,
    pub header_packages: Vec<String>,
    pub header_flags: Vec<String>,
    pub toolchain: IndexMap<String, Toolchain>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct CpuDriver {
    pub test: String,
    pub package: String,
    #[serde(default)]
    pub env: IndexMap<String, String>,
}

#[derive(Debug, Deserialize)]
pub struct Route {
    pub probe: String,
    pub selector: String,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Language {
    pub extension: String,
    pub command: String,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Toolchain {
    pub cc: Option<String>,
    pub cxx: Option<String>,
    pub ar: Option<String>,
    pub language: Option<Language>,
    pub tool_folder: Option<String>,
    pub library_folder: Option<String>,
    pub include_folder: Option<String>,
    pub packages: Vec<String>,
    pub runtime: Vec<String>,
    pub dev: Vec<String>,
    pub architectures: Vec<String>,
    pub components: Vec<String>,
    pub non_free: bool,
    pub lto: Option<bool>,
    pub env: IndexMap<String, String>,
    pub cmake: IndexMap<String, String>,
    pub build_env: IndexMap<String, String>,
    pub targets: Vec<String>,
    pub cpu_driver: Option<CpuDriver>,
}

pub static APIS: LazyLock<IndexMap<String, Api>> = LazyLock::new(|| {
    let mut apis: IndexMap<String, Api> =
        toml_edit::de::from_str(include_str!("../../profiles/data/gpu-apis.toml"))
            .expect("the table is valid");
    for api in apis.values_mut() {
        for value in (api.toolchain.values_mut()).flat_map(|it| it.build_env.values_mut()) {
            *value = value.replace("{cxxflags}", &api.cxxflags.join(" "));
        }
    }
    apis
});

/// The back ends that a project need not declare.
pub fn built_in() -> Vec<&'static str> {
    APIS.keys().map(String::as_str).collect()
}

/// The APIs that have drivers of their own.
pub fn with_drivers() -> Vec<&'static str> {
    let own = APIS.iter().filter(|(_, api)| api.through.is_empty());
    own.map(|(name, _)| name.as_str()).collect()
}

/// The APIs whose drivers get a back end's work: its own, or those that it runs through.
/// For a back end that is named after none, any.
pub fn drivers_of(backend: &str) -> Vec<&'static str> {
    let mut drivers = with_drivers();
    if let Some(api) = APIS.get(backend) {
        drivers.retain(|it| *it == backend || api.through.contains_key(*it));
    }
    drivers
}

/// What gpu-probe is told, to find a built-in back end's GPUs under these of its drivers.
pub fn probe_argument(backend: &str, drivers: &[&str]) -> String {
    let routes = APIS[backend].through.iter();
    let routes = routes.filter(|(name, _)| drivers.contains(&name.as_str()));
    match Vec::from_iter(routes.map(|(_, it)| it.probe.as_str())) {
        probes if probes.is_empty() => backend.to_owned(),
        probes => probes.join(","),
    }
}

/// Every toolchain, with the name of its API.
pub fn toolchains() -> impl Iterator<Item = (&'static str, &'static Toolchain)> {
    let apis = APIS.iter();
    apis.flat_map(|(name, api)| api.toolchain.values().map(|it| (name.as_str(), it)))
}

/// The C++ compiler that is among a package's dependencies, with its API.
pub fn toolchain_among(has: impl Fn(&str) -> bool) -> Option<(&'static Api, &'static Toolchain)> {
    let mut compilers = toolchains().filter(|it| it.1.cxx.is_some());
    let (name, found) = compilers.find(|it| it.1.packages.iter().any(|name| has(name)))?;
    Some((&APIS[name], found))
}

/// The API in whose own language a file is written, and the command that compiles it.
pub fn language_of(file: &str) -> Option<(&'static str, &'static str)> {
    let mut languages = toolchains().filter_map(|(api, it)| Some((api, it.language.as_ref()?)));
    let (api, language) = languages.find(|it| file.ends_with(&it.1.extension))?;
    Some((api, &language.command))
}

/// One column of the table.
pub fn of_all(column: impl Fn(&Api) -> &Vec<String>) -> Vec<&'static str> {
    distinct(APIS.values().flat_map(column).map(String::as_str))
}
