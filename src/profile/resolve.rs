//! Stacks up the settings that apply to one flavor on one architecture, suite and version.

use indexmap::IndexMap;
use serde_json::Value;

use super::schema::{Feature, Flavor, Part, Project, Settings};
use super::{Key, MAX_INHERITANCE, Profiles};
use crate::debian::suite::Suite;
use crate::debian::{relation, version_satisfies};
use crate::sys::error::{Error, Faults, Result, suggest};
use crate::sys::text::{distinct, one_line};

pub use super::kinds::{check as check_text, mebibytes};

/// The values of an axis, by name.
type Axis = IndexMap<String, Part>;

#[derive(Clone, Copy, Debug)]
pub struct Conditions<'a> {
    pub project: &'a Project,
    pub architecture: &'a str,
    pub suite: &'a Suite,
    /// The upstream version.
    pub version: &'a str,
}

#[derive(Clone, Debug)]
pub struct Layer<'a> {
    pub settings: &'a Settings,
    pub key: Key<'a>,
    /// The axis choice or feature that brought it in.
    pub cause: Option<Cause<'a>>,
}

#[derive(Clone, Debug)]
pub struct Cause<'a> {
    /// The axis, or nothing for a feature.
    pub axis: Option<&'a str>,
    pub name: &'a str,
    /// Where it is chosen.
    pub key: Key<'a>,
}

#[derive(Clone, Debug)]
pub struct FeatureState<'a> {
    pub name: &'a str,
    pub feature: &'a Feature,
    pub on: bool,
    /// The flavor's reason to have it, or why it is off.
    pub reason: Option<String>,
    /// This upstream version knows its options.
    pub exists: bool,
    pub key: Key<'a>,
}

#[derive(Clone, Debug, Default)]
pub struct Resolved<'a> {
    /// The flavor's own file comes last.
    pub lineage: Vec<(&'a Flavor, Key<'a>)>,
    /// Later layers win.
    pub layers: Vec<Layer<'a>>,
    pub choices: Vec<Cause<'a>>,
    pub features: Vec<FeatureState<'a>>,
    /// Why this suite or upstream version cannot build it.
    pub unavailable: Option<String>,
    /// Settings whose condition does not hold, and why.
    pub left_out: Vec<(Key<'a>, String)>,
}

impl Cause<'_> {
    /// As a profile spells it.
    pub fn spelling(&self) -> String {
        match self.axis {
            Some(axis) => format!("{axis} = \"{}\"", self.name),
            None => self.name.to_owned(),
        }
    }
}

impl<'a> Resolved<'a> {
    /// Settings that stand apart from the flavors.
    pub fn standalone(settings: &'a Settings, key: Key<'a>, target: Conditions) -> Self {
        let mut resolved = Self::default();
        resolved.layers = resolved.expand(settings, key, None, target);
        resolved
    }

    pub fn flavor(
        profiles: &'a Profiles,
        name: &str,
        target: Conditions,
        faults: &mut Faults,
    ) -> Self {
        let (project, root) = (&profiles.project, profiles.document.root());
        let mut resolved = Self::standalone(&project.build, root.join("build"), target);
        resolved.lineage = lineage(profiles, name, faults);
        let mut own = Vec::new();
        for (flavor, key) in resolved.lineage.clone() {
            own.extend(resolved.expand(&flavor.settings, key, None, target));
        }
        let last_set = |path: &[&str]| {
            let mut layers = own.iter().rev();
            layers.find_map(|layer| {
                let key = path.iter().fold(layer.key.clone(), |key, it| key.join(it));
                key.value().map(|_| key)
            })
        };

        for (axis, values) in &project.axis {
            let declared = root.join("axis").join(axis);
            let written = last_set(&[axis]).map(|key| (texts(&key), key));
            let default = values.iter().find(|(_, part)| part.default);
            let default = default.map(|(it, _)| (vec![&it[..]], declared.join(it).join("default")));
            let Some((names, key)) = written.filter(|it| !it.0.is_empty()).or(default) else {
                faults.keep(resolved.check_unchosen(name, axis, values));
                continue;
            };
            for (value, part) in names.into_iter().filter_map(|it| values.get_key_value(it)) {
                let cause = Cause {
                    axis: Some(axis),
                    name: value,
                    key: key.clone(),
                };
                if let Some(reason) = &part.refused {
                    faults.add(refusal(name, &cause, reason, values));
                }
                if let Some(why) = absence(part, target) {
                    resolved.unavailable = Some(format!("`{}` {why}", cause.spelling()));
                }
                resolved.choices.push(cause.clone());
                let key = declared.join(value);
                let layers = resolved.expand(&part.settings, key, Some(cause), target);
                resolved.layers.extend(layers);
            }
        }
        for (feature_name, feature) in &project.feature {
            let declared = root.join("feature").join(feature_name);
            let asked = last_set(&["features", feature_name]);
            let mut state = FeatureState {
                name: feature_name,
                feature,
                on: feature.part.default && !feature.experimental,
                reason: None,
                exists: outside_versions(&feature.part, target).is_none(),
                key: asked.clone().unwrap_or(declared.clone()),
            };
            faults.keep(state.decide(name, asked.and_then(|key| key.value()), target));
            if state.on {
                let cause = Cause {
                    axis: None,
                    name: feature_name,
                    key: state.key.clone(),
                };
                let layers = resolved.expand(&feature.part.settings, declared, Some(cause), target);
                resolved.layers.extend(layers);
            }
            resolved.features.push(state);
        }
        resolved.layers.extend(own);
        resolved
    }

    fn check_unchosen(&self, flavor: &str, axis: &str, values: &Axis) -> Result<()> {
        // A choice that was dropped as invalid has been reported already.
        let was_dropped = self.lineage.iter().any(|it| it.1.join(axis).was_written());
        let Some((_, file)) = self.lineage.last().filter(|_| !was_dropped) else {
            return Ok(());
        };
        let error = file.error(format!("flavor `{flavor}` chooses no `{axis}`"));
        Err(error.hint(format!("add {}", alternatives(axis, values))))
    }

    /// The settings, followed by those nested in them whose conditions hold.
    fn expand(
        &mut self,
        settings: &'a Settings,
        key: Key<'a>,
        cause: Option<Cause<'a>>,
        target: Conditions,
    ) -> Vec<Layer<'a>> {
        let mut layers = vec![Layer {
            settings,
            key: key.clone(),
            cause: cause.clone(),
        }];
        for (table, nested) in settings.conditional() {
            let mut nested = Vec::from_iter(nested);
            // Those of a release go before those of its backports.
            nested.sort_by_key(|(name, _)| target.suite.names.iter().position(|it| it == *name));
            for (condition, settings) in nested {
                let (holds, actual) = match table {
                    "arch" => (condition == target.architecture, target.architecture),
                    "suite" => (target.suite.names.contains(condition), &*target.suite.name),
                    _ => (target.meets(condition), target.version),
                };
                let key = key.join(table).join(condition);
                if holds {
                    layers.extend(self.expand(settings, key, cause.clone(), target));
                } else {
                    let why = format!("for {table} {condition}, and this is {actual}");
                    self.left_out.push((key, why));
                }
            }
        }
        layers
    }

    /// Those of each layer. Later ones win.
    pub fn settings(&self) -> impl DoubleEndedIterator<Item = &'a Settings> {
        self.layers.iter().map(|layer| layer.settings)
    }

    /// The features that are on.
    pub fn enabled(&self) -> impl Iterator<Item = &FeatureState<'a>> {
        self.features.iter().filter(|it| it.on)
    }

    /// The last value set.
    pub fn last<T: Clone>(&self, get: impl Fn(&Settings) -> &Option<T>) -> Option<T> {
        self.settings().rev().find_map(|it| get(it).clone())
    }

    /// All layers' lists, joined.
    pub fn all(&self, get: impl Fn(&Settings) -> &Vec<String>) -> Vec<String> {
        self.settings().flat_map(|it| get(it).clone()).collect()
    }

    pub fn inherited<T: Clone>(&self, get: impl Fn(&Flavor) -> &Option<T>) -> Option<(T, Key<'a>)> {
        let mut nearest_first = self.lineage.iter().rev();
        nearest_first.find_map(|(flavor, file)| Some((get(flavor).clone()?, file.clone())))
    }
}

impl Conditions<'_> {
    /// Compares with upstream's own number, so that `3.9+ds` is 3.9.
    fn has(&self, operator: &str, bound: &str) -> bool {
        let version = self.version.split('+').next().unwrap_or_default();
        version_satisfies(version, operator, bound)
    }

    fn meets(&self, condition: &str) -> bool {
        relation::bound(condition).is_some_and(|(operator, bound)| self.has(&operator, &bound))
    }

    /// Why these settings are not for this architecture.
    pub fn exclusion(&self, settings: &Settings) -> Option<String> {
        let only = self.project.architectures_of(settings);
        let excludes = !only.is_empty() && !only.iter().any(|it| it == self.architecture);
        excludes.then(|| format!("is only for {}", only.join(", ")))
    }
}

impl FeatureState<'_> {
    fn decide(&mut self, flavor: &str, asked: Option<&Value>, target: Conditions) -> Result<()> {
        let (name, part) = (self.name, &self.feature.part);
        match asked {
            Some(Value::Bool(on)) => self.on = *on,
            Some(Value::String(reason)) => {
                self.on = true;
                self.reason = Some(one_line(reason)).filter(|reason| !reason.is_empty());
            }
            _ => {}
        }
        if !self.on {
            return Ok(());
        }
        let turns_on = format!("flavor `{flavor}` turns on `{name}`");
        let impossible = match &part.refused {
            Some(reason) => Some(format!("is refused: {}", one_line(reason))),
            None => outside_versions(part, target).filter(|_| asked.is_some()),
        };
        if let Some(why) = impossible {
            self.on = false;
            let error = self.key.error(format!("{turns_on}, which {why}"));
            return Err(error.hint(format!("remove `{name}`")));
        }
        if self.feature.experimental && self.reason.is_none() {
            let message = format!("{turns_on}, which is experimental, without a reason");
            let note =
                "its ABI is not promised, yet a change to it breaks the programs that use it";
            let hint = format!("say who needs it: `features.{name} = \"...\"`");
            return Err(self.key.error(message).note(note).hint(hint));
        }
        if let Some(why) = absence(part, target).or(target.exclusion(&part.settings)) {
            self.on = false;
            self.reason = Some(format!("it {why}"));
        }
        Ok(())
    }
}

fn texts<'a>(key: &Key<'a>) -> Vec<&'a str> {
    match key.value() {
        Some(Value::Array(items)) => distinct(items.iter().filter_map(Value::as_str)),
        other => other.and_then(Value::as_str).into_iter().collect(),
    }
}

fn outside_versions(part: &Part, target: Conditions) -> Option<String> {
    let bound = match (&part.since, &part.before) {
        (Some(since), _) if target.has("<<", since) => format!("needs upstream {since} or later"),
        (_, Some(before)) if target.has(">=", before) => {
            format!("is obsolete from upstream {before}")
        }
        _ => return None,
    };
    let note = part.note.as_ref().map(|it| format!(": {}", one_line(it)));
    let (version, note) = (target.version, note.unwrap_or_default());
    Some(format!("{bound}, and this is {version}{note}"))
}

fn absence(part: &Part, target: Conditions) -> Option<String> {
    let on_suite = target
        .suite
        .names
        .iter()
        .find_map(|it| part.unavailable.get(it));
    let on_suite =
        on_suite.map(|why| format!("is unavailable on {}: {}", target.suite.name, one_line(why)));
    outside_versions(part, target).or(on_suite)
}

/// The choices of an axis that a flavor may make.
pub fn alternatives(axis: &str, values: &Axis) -> String {
    let allowed = values.iter().filter(|(_, part)| part.refused.is_none());
    let quoted: Vec<String> = allowed.map(|(name, _)| format!("\"{name}\"")).collect();
    format!("`{axis} =` {}", quoted.join(" or "))
}

fn refusal(flavor: &str, cause: &Cause, reason: &str, values: &Axis) -> Error {
    let choice = cause.spelling();
    let message = format!("flavor `{flavor}` chooses `{choice}`, which is refused");
    let others = alternatives(cause.axis.unwrap_or_default(), values);
    let error = cause.key.error(message).note(one_line(reason));
    error.hint(format!("choose {others}"))
}

fn lineage<'a>(
    profiles: &'a Profiles,
    name: &str,
    faults: &mut Faults,
) -> Vec<(&'a Flavor, Key<'a>)> {
    let mut chain: IndexMap<&str, (&Flavor, Key)> = IndexMap::new();
    let mut next = profiles.flavors.get_key_value(name);
    while let Some((name, (flavor, document))) = next.take() {
        chain.insert(name, (flavor, document.root()));
        let Some(parent) = &flavor.inherits else {
            break;
        };
        let key = document.key(["inherits"]);
        if let Some(start) = chain.get_index_of(parent.as_str()) {
            let cycle: Vec<&str> = chain.keys().skip(start).copied().collect();
            let message = format!("inheritance cycle: {} -> {parent}", cycle.join(" -> "));
            faults.add(key.error(message).hint("remove one `inherits`"));
        } else if chain.len() > MAX_INHERITANCE {
            let message = format!("inheritance is deeper than the limit of {MAX_INHERITANCE}");
            faults.add(key.error(message).hint("merge some of these profiles"));
        } else {
            next = profiles.flavors.get_key_value(parent);
            if next.is_none() {
                let error = key.error(format!("there is no profile `{parent}` to inherit from"));
                faults.add(error.hint(suggest(parent, profiles.flavors.keys())));
            }
        }
    }
    chain.into_values().rev().collect()
}
