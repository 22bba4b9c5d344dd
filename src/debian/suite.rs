//! Debian's suites: those that there are, and what sets each apart.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

/// An entry of profiles/data/suites.toml, which explains the fields.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Suite {
    pub rust_suffix: String,
    pub narrow_time: bool,
    pub no_security: bool,
    pub has_add_on: bool,
}

pub static LISTED: LazyLock<IndexMap<String, Suite>> = LazyLock::new(|| {
    toml_edit::de::from_str(include_str!("../../profiles/data/suites.toml"))
        .expect("the table is valid")
});

pub fn named(name: &str) -> Suite {
    LISTED.get(name).cloned().unwrap_or_default()
}

/// This machine's code name, such as `bookworm`; `sid` where it has none.
pub fn of_this_machine() -> String {
    let release = std::fs::read_to_string("/etc/os-release").unwrap_or_default();
    let mut lines = release.lines();
    let name = lines.find_map(|line| line.strip_prefix("VERSION_CODENAME="));
    name.unwrap_or("sid").trim_matches('"').to_owned()
}

/// The code names of oldstable and stable, if distro-info-data is installed.
pub fn released() -> Vec<String> {
    let table = std::fs::read_to_string("/usr/share/distro-info/debian.csv").unwrap_or_default();
    // A row has a fifth column once it has a date of release.
    let lines = table.lines().skip(1);
    let rows = lines.map(|it| Vec::from_iter(it.split(',')));
    let mut names = Vec::from_iter(rows.filter(|it| it.len() > 4).map(|it| it[2].to_owned()));
    names.split_off(names.len().saturating_sub(2))
}
