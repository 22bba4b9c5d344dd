//! The oldest processor that a package runs on: Debian's for each architecture, or a later one that it asks for.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

/// An entry of profiles/data/cpu-baselines.toml, which explains the fields.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct CpuBaseline {
    #[serde(skip)]
    pub name: String,
    pub architecture: String,
    above: Option<String>,
    extensions: Vec<String>,
    pub package: Option<String>,
    pub is_awaited: bool,
    pub cflags: Vec<String>,
    pub rustflags: Vec<String>,
    pub qemu: Option<String>,
}

static TABLE: LazyLock<IndexMap<String, CpuBaseline>> = LazyLock::new(|| {
    let text = include_str!("../../profiles/data/cpu-baselines.toml");
    let mut table: IndexMap<String, CpuBaseline> =
        toml_edit::de::from_str(text).expect("the table is valid");
    for (name, baseline) in &mut table {
        baseline.name.clone_from(name);
    }
    table
});

/// An architecture's name gives Debian's own.
pub fn named(name: &str) -> Option<&'static CpuBaseline> {
    TABLE.get(name)
}

/// Each architecture's oldest comes first.
pub fn all() -> impl DoubleEndedIterator<Item = &'static CpuBaseline> {
    TABLE.values()
}

/// The names that a profile may give.
pub fn declarable() -> Vec<&'static str> {
    all().map(|it| it.name.as_str()).collect()
}

impl CpuBaseline {
    /// Itself, and then each that it extends.
    pub fn lineage(&'static self) -> impl Iterator<Item = &'static Self> {
        std::iter::successors(Some(self), |it| named(it.above.as_ref()?))
    }

    pub fn has(&'static self, extension: &str) -> bool {
        let mut extensions = self.lineage().flat_map(|it| &it.extensions);
        extensions.any(|it| it == extension)
    }
}
