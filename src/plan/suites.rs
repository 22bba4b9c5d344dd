//! Which suites one debian/ suits.

use std::collections::BTreeSet;
use std::fmt;

use super::requirements::is_backend;
use super::{backends, cpu_baseline};
use crate::buildsystem;
use crate::debian::suite::{self, Calendar, Suite};
use crate::profile::Profiles;
use crate::sys::error::Place;

const ALL_BUT: &str = "any but ";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Suites {
    Only(Vec<String>),
    AllBut(Vec<String>),
}

impl Suites {
    /// Those for which the profiles, the toolchain, isa-support and the GPU drivers are as for this one, unless that is all.
    pub(super) fn like(
        suite: &str,
        calendar: &Calendar,
        profiles: &Profiles,
        named: &[(String, Place)],
    ) -> Option<Self> {
        let (project, settings) = (&profiles.project, profiles.all_settings());
        let values = project.axis.values().flat_map(|it| it.values());
        let parts = Vec::from_iter(values.chain(project.feature.values().map(|it| &it.part)));
        let system = buildsystem::of(project.source.build_system);
        let is_tested = !project.example.is_empty() || !project.test.is_empty();
        let provided = settings.iter().flat_map(|it| &it.0.provides);
        let provided = provided.filter(|it| is_tested && is_backend(project, it));
        let drivers = Vec::from_iter(provided.map(|it| backends::drivers(project, it)));
        let shape = |name: &str| {
            let suite = calendar.describe(name);
            let drivers = Vec::from_iter(drivers.iter().map(|it| it.for_probe(&suite)));
            let Suite { names, series, .. } = suite;
            let own = settings
                .iter()
                .map(|it| Vec::from_iter(names.iter().filter_map(|name| it.0.suite.get(name))));
            let lacking = parts
                .iter()
                .map(|it| names.iter().any(|name| it.unavailable.contains_key(name)));
            let toolchain = system.toolchain(&project.source, &[], &series);
            let has_add_on = suite::traits(&series).has_add_on;
            let baselines = settings
                .iter()
                .filter_map(|it| cpu_baseline::declared(it.0));
            let checks =
                Vec::from_iter(baselines.map(|it| cpu_baseline::nearest_package(it, &series)));
            format!(
                "{:?}",
                (
                    Vec::from_iter(own),
                    Vec::from_iter(lacking),
                    toolchain,
                    has_add_on,
                    drivers,
                    checks
                )
            )
        };
        let named = named
            .iter()
            .flat_map(|(it, _)| [calendar.describe(it).series, it.clone()]);
        let known = BTreeSet::from_iter(named.chain(suite::TABLE.suite.keys().cloned()));
        let own = shape(suite);
        let (alike, others): (Vec<_>, Vec<_>) = known.into_iter().partition(|it| shape(it) == own);
        match own == shape("") {
            true => (!others.is_empty()).then_some(Self::AllBut(others)),
            false => Some(Self::Only(alike)),
        }
    }

    pub fn parse(text: &str) -> Self {
        let names = |text: &str| text.split_whitespace().map(str::to_owned).collect();
        match text.strip_prefix(ALL_BUT) {
            Some(rest) => Self::AllBut(names(rest)),
            None => Self::Only(names(text)),
        }
    }

    /// The preferred suite if it is among them, or else another that is.
    pub fn choose(&self, preferred: String) -> String {
        let other = match self {
            Self::Only(names) if !names.contains(&preferred) => names.first().cloned(),
            Self::AllBut(names) if names.contains(&preferred) => {
                let others = ["sid", "testing", "stable"].map(str::to_owned);
                others.into_iter().find(|it| !names.contains(it))
            }
            _ => None,
        };
        other.unwrap_or(preferred)
    }
}

impl fmt::Display for Suites {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Only(names) => f.write_str(&names.join(" ")),
            Self::AllBut(names) => write!(f, "{ALL_BUT}{}", names.join(" ")),
        }
    }
}
