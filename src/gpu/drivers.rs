//! The packages that drive each vendor's GPUs in a suite.

use serde::Deserialize;

use super::APIS;
use crate::debian::suite::{self, Suite};
use crate::sys::text::distinct;

/// Each vendor's name in profiles, and its PCI id.
pub const VENDORS: [(&str, &str); 3] = [("intel", "8086"), ("amd", "1002"), ("nvidia", "10de")];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Driver {
    pub vendors: Vec<String>,
    pub package: String,
    pub suites: Vec<String>,
    pub architectures: Option<String>,
    pub non_free: bool,
}

impl Driver {
    pub fn is_in(&self, suite: &Suite) -> bool {
        let is_newer =
            suite.vendor.name == suite::DEBIAN && !suite::TABLE.suite.contains_key(&suite.series);
        let series = if is_newer { "sid" } else { &suite.series };
        self.suites.is_empty() || self.suites.iter().any(|it| it == series)
    }

    /// As a test depends on it. Profiles' own relations name no architectures, so this is known as ours.
    fn relation(&self) -> Option<String> {
        Some(format!(
            "{} [{}]",
            self.package,
            self.architectures.as_ref()?
        ))
    }
}

/// A vendor's name, from that or from its PCI id.
pub fn vendor_named(word: &str) -> Option<&'static str> {
    let word = word.to_lowercase();
    let word = word.trim_start_matches("0x");
    let found = VENDORS.iter().find(|it| it.0 == word || it.1 == word);
    found.map(|it| it.0)
}

/// Whether a clause of a test's `Depends` is one that `Drivers::relations` gives in some suite.
pub fn is_relation(clause: &str) -> bool {
    let mut all = APIS.values().flat_map(|it| &it.driver);
    all.any(|it| it.relation().as_deref() == Some(clause))
}

/// The drivers of a back end in any suite, each with a vendor that it is for.
#[derive(Debug, Default)]
pub struct Drivers(pub Vec<(&'static str, &'static Driver)>);

impl Drivers {
    /// Of a built-in back end, under these of its APIs. `only` is a vendor as a profile names it.
    pub fn of(backend: &str, apis: &[&str], only: Option<&str>) -> Self {
        let served = &APIS[backend].vendors;
        let own = super::drivers_of(backend).into_iter();
        let drivers = own.filter(|it| apis.contains(it));
        let drivers = drivers.flat_map(|it| &APIS[it].driver);
        let pairs = drivers.flat_map(|it| it.vendors.iter().map(move |name| (name.as_str(), it)));
        let suits = |(vendor, _): &(&str, _)| {
            (served.is_empty() || served.iter().any(|it| it == vendor))
                && only.is_none_or(|it| vendor_named(it) == Some(vendor))
        };
        Self(pairs.filter(suits).collect())
    }

    /// Those of these back ends that a testbed can install for itself.
    pub fn installable(backends: &[&str]) -> Self {
        let all = backends
            .iter()
            .flat_map(|it| Self::of(it, &super::drivers_of(it), None).0);
        Self(all.filter(|it| it.1.architectures.is_some()).collect())
    }

    /// What a GPU test depends on.
    pub fn relations(&self, suite: &Suite) -> Vec<String> {
        let drivers = self.0.iter().filter(|it| it.1.is_in(suite));
        distinct(drivers.filter_map(|it| it.1.relation()))
    }

    /// What gpu-probe is told: `VENDOR=PACKAGE` for each vendor, with no package where the suite has none.
    pub fn for_probe(&self, suite: &Suite) -> String {
        let word = |vendor: &str| {
            let mut own = self.0.iter().filter(|it| it.0 == vendor);
            let package = own.find(|it| it.1.is_in(suite));
            format!("{vendor}={}", package.map_or("", |it| &it.1.package))
        };
        let vendors = distinct(self.0.iter().map(|it| it.0));
        Vec::from_iter(vendors.into_iter().map(word)).join(" ")
    }
}
