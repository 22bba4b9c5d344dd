//! The further components and repositories that a build's dependencies come from.

use indexmap::IndexMap;

use super::{Build, Plan};
use crate::debian::suite::Suite;
use crate::debian::supply::{Repository, Supply, is_free};
use crate::profile::resolve::Resolved;
use crate::sys::error::{Faults, suggest};
use crate::sys::text::distinct;

pub(super) fn apply(build: &mut Build, resolved: &Resolved, suite: &Suite, faults: &mut Faults) {
    let (known, mut repositories) = (&suite.vendor.further, IndexMap::new());
    for layer in &resolved.layers {
        for (index, name) in layer.settings.apt_components.iter().enumerate() {
            if !is_free(name) && !add_component(build, name, suite) {
                let key = layer.key.join("apt-components").join(index);
                let error = key.error(format!("{} has no component `{name}`", suite.name));
                faults.add(error.hint(suggest(name, known.keys())));
            }
        }
        let declared = layer.settings.apt_repository.iter();
        repositories.extend(
            declared.map(|(name, it)| (name, (it, layer.key.join("apt-repository").join(name)))),
        );
    }
    for (name, (declared, key)) in repositories {
        let suite = declared.suite.clone().unwrap_or(suite.series.clone());
        let mut components = declared.components.clone();
        match (suite.ends_with('/'), components.is_empty()) {
            (false, true) => components.push("main".to_owned()),
            (true, false) => {
                let error = key
                    .join("components")
                    .error("a flat repository has no components");
                faults.add(error.hint("remove them, or the `/` that ends `suite`"));
            }
            _ => {}
        }
        build.is_outside_main |= !declared.for_main;
        build.apt_repositories.push(Repository {
            name: name.clone(),
            uri: declared.uri.clone(),
            suite,
            components,
            key: declared.key.clone().into(),
            place: key.place(),
        });
    }
}

/// Adds one beyond main, and tells whether the suite may have it.
pub(super) fn add_component(build: &mut Build, name: &String, suite: &Suite) -> bool {
    let known = &suite.vendor.further;
    let any = known.is_empty().then(|| vec![name.clone()]);
    let Some(names) = known.get(name).cloned().or(any) else {
        return false;
    };
    build.apt_components = distinct([&build.apt_components[..], &names].concat());
    build.is_outside_main = true;
    true
}

impl Plan {
    /// What these builds draw on, together.
    pub fn supply<'a>(&self, builds: impl IntoIterator<Item = &'a Build>) -> Supply {
        let (mut components, mut repositories) = (Vec::new(), IndexMap::new());
        for build in builds {
            components.extend(build.apt_components.clone());
            for it in &build.apt_repositories {
                let identity = (&it.uri, &it.suite, &it.components, &it.key);
                repositories.entry(identity).or_insert(it.clone());
            }
        }
        Supply {
            suite: self.suite.clone(),
            components: distinct(components),
            repositories: repositories.into_values().collect(),
        }
    }
}
