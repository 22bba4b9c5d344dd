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
    pub pocl: Option<Pocl>,
}

#[derive(Debug, Deserialize)]
pub struct Pocl {
    pub package: String,
    pub env: IndexMap<String, String>,
}

pub static APIS: LazyLock<IndexMap<String, Api>> = LazyLock::new(|| {
    toml_edit::de::from_str(include_str!("../../profiles/data/gpu-apis.toml"))
        .expect("the table is valid")
});

/// The back ends that a project need not declare.
pub fn built_in() -> Vec<&'static str> {
    let probed = APIS.iter().filter(|(_, api)| api.loader.is_some());
    probed.map(|(name, _)| name.as_str()).collect()
}

/// One column of the table.
pub fn of_all(column: impl Fn(&Api) -> &Vec<String>) -> Vec<&'static str> {
    distinct(APIS.values().flat_map(column).map(String::as_str))
}
