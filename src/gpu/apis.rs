//! The one table of GPU APIs: profiles/data/gpu-apis.toml, which explains the fields.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use crate::sys::text::distinct;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Api {
    pub loader: Option<String>,
    pub suggests: Vec<String>,
    pub drivers: IndexMap<String, String>,
    pub testbed_drivers: Vec<String>,
    pub host_libraries: Vec<String>,
    pub devices: Vec<String>,
    pub pocl: Option<CpuDriver>,
    pub through: IndexMap<String, Route>,
    pub selector: Option<String>,
    pub cxxflags: Vec<String>,
    pub ldflags: Vec<String>,
    pub example_cxxflags: Vec<String>,
    pub header_flags: Vec<String>,
    pub toolchain: IndexMap<String, Toolchain>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct CpuDriver {
    pub package: String,
    #[serde(default)]
    pub env: IndexMap<String, String>,
}

#[derive(Debug, Deserialize)]
pub struct Route {
    pub probe: String,
    pub selector: String,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Toolchain {
    pub cc: String,
    pub cxx: String,
    pub ar: Option<String>,
    pub tool_folder: String,
    pub library_folder: Option<String>,
    pub include_folder: String,
    pub packages: Vec<String>,
    pub runtime: Vec<String>,
    pub non_free: bool,
    pub cpu_driver: Option<CpuDriver>,
}

pub static APIS: LazyLock<IndexMap<String, Api>> = LazyLock::new(|| {
    toml_edit::de::from_str(include_str!("../../profiles/data/gpu-apis.toml"))
        .expect("the table is valid")
});

/// The back ends that a project need not declare.
pub fn built_in() -> Vec<&'static str> {
    let is_probed = |api: &Api| api.loader.is_some() || !api.through.is_empty();
    let probed = APIS.iter().filter(|(_, api)| is_probed(api));
    probed.map(|(name, _)| name.as_str()).collect()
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

/// The toolchain that is among a package's dependencies, with its API.
pub fn toolchain_among(has: impl Fn(&str) -> bool) -> Option<(&'static Api, &'static Toolchain)> {
    let of_api = |api: &'static Api| api.toolchain.values().map(move |it| (api, it));
    let mut all = APIS.values().flat_map(of_api);
    all.find(|(_, toolchain)| toolchain.packages.iter().any(|it| has(it)))
}

/// One column of the table.
pub fn of_all(column: impl Fn(&Api) -> &Vec<String>) -> Vec<&'static str> {
    distinct(APIS.values().flat_map(column).map(String::as_str))
}
