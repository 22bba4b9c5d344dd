//! Values that programs have compiled in: enumerators and constant macros.

use std::collections::{BTreeMap, BTreeSet};

use super::Diff;
use crate::abi::api::{Api, Constant, Enum, Enumerator, Origin};
use crate::abi::names::{self, Marker};
use crate::abi::report::{Action, Change, Subject, Verdict};

/// Named numbers that belong together.
type Family<'a> = Vec<(&'a str, i64)>;

/// The value of every constant and enumerator, so that one may become the other.
pub(super) fn values(api: &Api) -> BTreeMap<String, String> {
    let constants = api
        .constants
        .iter()
        .map(|(name, it)| (name.clone(), it.value.clone()));
    let enumerators = api.enums.values().flat_map(|holder| {
        let values = holder.values.iter();
        values.map(|it| (format!("{}{}", holder.scope, it.name), it.value.to_string()))
    });
    constants.chain(enumerators).collect()
}

/// `-1` and `0xffffffff` are the same argument, and so are `2` and `2.0` in source.
pub(super) fn is_same_value(old: &str, new: &str) -> bool {
    let (Ok(a), Ok(b)) = (old.parse::<i128>(), new.parse::<i128>()) else {
        return old.trim_end_matches(".0") == new.trim_end_matches(".0");
    };
    let wraps =
        |bits: u32| a.min(b) >= -(1 << (bits - 1)) && a.min(b) < 0 && a.abs_diff(b) == 1 << bits;
    a == b || wraps(32) || wraps(64)
}

fn family(holder: &Enum) -> Family<'_> {
    holder
        .values
        .iter()
        .map(|it| (it.name.as_str(), it.value))
        .collect()
}

fn place(holder: &Enum, enumerator: &Enumerator) -> Origin {
    Origin {
        line: enumerator.line,
        ..holder.origin.clone()
    }
}

/// Whether a value only marks where its family ends, or where a group in it does.
fn marks_end(name: &str, family: &Family) -> bool {
    let (Some(marker), Some(&(_, value))) =
        (names::marker(name), family.iter().find(|it| it.0 == name))
    else {
        return false;
    };
    let real = || {
        family
            .iter()
            .filter(|it| it.0 != name && names::marker(it.0) != Some(Marker::Width))
    };
    let below = real().map(|it| it.1).filter(|other| *other <= value).max();
    // Values far above, such as `CUSTOM = 1000`, and other markers do not hide the end.
    let is_next = |other: i64| other > value && other.abs_diff(value) <= 2;
    let is_followed = real().any(|it| is_next(it.1) && names::marker(it.0).is_none());
    let is_alias = below == Some(value);
    match (marker, below) {
        (Marker::Width, _) => value >= 0x7f && !is_followed,
        (_, None) => false,
        (Marker::Sure, Some(_)) => is_alias || !is_followed,
        (Marker::Likely, Some(below)) => {
            let is_close = value.abs_diff(below) <= 1 || below.checked_mul(2) == Some(value);
            let is_cap = value >= 0x7f && real().count() > 2 && real().all(|it| it.1 < value);
            (is_close || is_cap) && !is_followed && !has_opposite(name, family)
        }
    }
}

/// `OP_MAX` beside `OP_MIN`, or `SEEK_END` beside `SEEK_START`, is a value like any other.
fn has_opposite(name: &str, family: &Family) -> bool {
    let parts = names::parts(name);
    family.iter().any(|(other, value)| {
        let other_parts = names::parts(other);
        let mut pairs = parts.iter().zip(&other_parts).filter(|(a, b)| a != b);
        let opposes = matches!(
            (
                pairs.next().map(|(a, b)| (a.as_str(), b.as_str())),
                pairs.next()
            ),
            (
                Some(
                    ("max", "min")
                        | ("maximum", "minimum")
                        | ("end", "begin" | "start" | "set")
                        | ("count", "sum")
                ),
                None
            )
        );
        let is_alias = family.iter().any(|it| it.1 == *value && it.0 != *other);
        opposes && parts.len() == other_parts.len() && !is_alias
    })
}

impl<'a> Diff<'a> {
    pub(super) fn enums(&mut self) {
        let (old_values, new_values) = (values(&self.old.api), values(&self.new.api));
        let mut unpaired: BTreeMap<&'a str, &'a Enum> = (self.new.api.enums.iter())
            .filter(|(name, _)| !self.old.api.enums.contains_key(*name))
            .map(|(name, it)| (name.as_str(), it))
            .collect();
        for (name, old) in &self.old.api.enums {
            let new = self.new.api.enums.get(name).or_else(|| {
                let successor = successor(old, &unpaired)?;
                self.renamed_types.insert(name, successor);
                unpaired.remove(successor)
            });
            self.enumerators(name, old, new, &old_values, &new_values);
        }
        for (name, new) in unpaired {
            if new
                .values
                .iter()
                .any(|it| !old_values.contains_key(&format!("{}{}", new.scope, it.name)))
            {
                let change = Change::new(Verdict::Compatible, Subject::Enum, Action::Added, name);
                self.add_if_visible(self.old, &new.origin, change);
            }
        }
    }

    fn enumerators(
        &mut self,
        name: &'a str,
        old: &'a Enum,
        new: Option<&'a Enum>,
        old_values: &BTreeMap<String, String>,
        new_values: &BTreeMap<String, String>,
    ) {
        let (before, after) = (family(old), new.map(family).unwrap_or_default());
        let by_name: BTreeMap<&str, &Enumerator> = new
            .iter()
            .flat_map(|it| &it.values)
            .map(|it| (it.name.as_str(), it))
            .collect();
        let mut fresh = by_name.clone();
        fresh.retain(|name, _| !old_values.contains_key(&format!("{}{name}", old.scope)));
        let all_label = before
            .iter()
            .all(|it| names::is_version(it.0) && !it.0.ends_with(char::is_numeric));
        let symbols = self.reach.of(name);
        let (mut moved, mut lost) = (Vec::new(), Vec::new());
        for enumerator in &old.values {
            let Enumerator { name, value, .. } = enumerator;
            let inside = by_name.get(name.as_str());
            let elsewhere = || new_values.get(&format!("{}{name}", old.scope)).cloned();
            match inside.map(|it| it.value.to_string()).or_else(elsewhere) {
                Some(now) if is_same_value(&value.to_string(), &now) => {}
                Some(_) if all_label || names::is_current_version(name) => {
                    self.ignore("version_labels")
                }
                Some(_)
                    if marks_end(name, &before)
                        && (inside.is_none() || marks_end(name, &after)) =>
                {
                    self.ignore("end_markers")
                }
                Some(_) if names::is_reserved(name) => {}
                Some(now) => {
                    let place = new
                        .zip(inside)
                        .map_or(place(old, enumerator), |(new, it)| place(new, it));
                    moved.push((name, *value, now, place));
                }
                None if marks_end(name, &before) || names::is_reserved(name) => {}
                None => match fresh
                    .values()
                    .find(|it| it.value == *value && !marks_end(&it.name, &after))
                    .copied()
                {
                    Some(renamed) => {
                        fresh.remove(renamed.name.as_str());
                        self.synonyms.insert((name, &renamed.name));
                    }
                    None => lost.push(enumerator),
                },
            }
        }
        let resized = new.filter(|new| new.bits != old.bits && !name.contains("(enum of "));
        if let Some((_, _, _, place)) = moved.first() {
            let side = |value: &dyn Fn(&(&String, i64, String, Origin)) -> String| {
                crate::abi::report::some_of(
                    moved.iter().map(|it| format!("{} = {}", it.0, value(it))),
                )
            };
            let mut change =
                Change::new(Verdict::Break, Subject::Enum, Action::Changed, name).at(place);
            change = change.between(side(&|it| it.1.to_string()), side(&|it| it.2.clone()));
            let rest = moved.iter().skip(8);
            change
                .details
                .extend(rest.map(|(name, old, new, _)| format!("{name} went from {old} to {new}")));
            change.details.extend(
                resized.map(|new| format!("it went from {} to {} bits", old.bits, new.bits)),
            );
            change.details.extend(
                lost.drain(..)
                    .map(|it| format!("{} = {} is gone", it.name, it.value)),
            );
            self.add(change.reaching(symbols.clone()));
        } else if let Some(new) = resized {
            let change =
                Change::new(Verdict::Break, Subject::Enum, Action::Changed, name).at(&new.origin);
            let bits = |it: &Enum| format!("{} bits", it.bits);
            self.add(
                change
                    .between(bits(old), bits(new))
                    .reaching(symbols.clone()),
            );
        }
        let Some(new) = new else {
            if !lost.is_empty() {
                let change = Change::new(Verdict::Compatible, Subject::Enum, Action::Removed, name);
                self.add_if_visible(self.new, &old.origin, change);
            }
            return;
        };
        for enumerator in lost {
            // Old programs still pass the value, to a library that no longer knows it.
            let is_known = after
                .iter()
                .any(|it| it.1 == enumerator.value && !marks_end(it.0, &after));
            let verdict = if is_known || symbols.is_empty() {
                Verdict::Compatible
            } else {
                Verdict::Break
            };
            let mut change = Change::new(
                verdict,
                Subject::Enumerator,
                Action::Removed,
                &enumerator.name,
            );
            change.old = Some(enumerator.value.to_string());
            self.add(change.at(&place(old, enumerator)).reaching(symbols.clone()));
        }
        let old_names: BTreeSet<&str> = before.iter().map(|it| it.0).collect();
        for enumerator in fresh
            .into_values()
            .filter(|it| !old_names.contains(it.name.as_str()))
        {
            let mut change = Change::new(
                Verdict::Compatible,
                Subject::Enumerator,
                Action::Added,
                &enumerator.name,
            );
            change.new = Some(enumerator.value.to_string());
            self.add(change.at(&place(new, enumerator)));
        }
    }

    pub(super) fn constants(&mut self) {
        let (old_values, new_values) = (values(&self.old.api), values(&self.new.api));
        let is_enumerator = |api: &Api, name: &str| {
            api.enums
                .values()
                .any(|it| it.values.iter().any(|it| it.name == name))
        };
        for (name, old) in &self.old.api.constants {
            let change = |verdict, action| Change::new(verdict, Subject::Constant, action, name);
            let origin = self
                .new
                .api
                .constants
                .get(name)
                .map_or(&old.origin, |it| &it.origin);
            match new_values.get(name) {
                Some(now) if is_same_value(&old.value, now) => {}
                // `#define A A` only announces an enumerator.
                _ if is_enumerator(&self.old.api, name) => {}
                _ if is_label(name, old) => self.ignore("version_labels"),
                None => self.add_if_visible(
                    self.new,
                    origin,
                    change(Verdict::Compatible, Action::Removed),
                ),
                Some(_) if self.is_moved_end(name) => self.ignore("end_markers"),
                Some(now) => {
                    let is_switch = |value: &str| value == "0" || value == "1";
                    let is_capability =
                        names::is_capability(name) && is_switch(&old.value) && is_switch(now);
                    let verdict = if is_capability {
                        Verdict::Compatible
                    } else {
                        Verdict::Break
                    };
                    let mut change = change(verdict, Action::Changed)
                        .at(origin)
                        .between(&old.value, now);
                    if name.ends_with("()") {
                        change =
                            change.detail("these are its results on the same sample arguments");
                    }
                    self.add(change);
                }
            }
        }
        for (name, new) in &self.new.api.constants {
            if !old_values.contains_key(name) && !is_label(name, new) {
                let mut change =
                    Change::new(Verdict::Compatible, Subject::Constant, Action::Added, name);
                change.new = Some(new.value.clone());
                self.add_if_visible(self.old, &new.origin, change);
            }
        }
    }

    /// Whether a macro ends a list of macros with its prefix, and the list has grown.
    fn is_moved_end(&self, name: &'a str) -> bool {
        let Some(own) = self
            .old
            .api
            .constants
            .get(name)
            .filter(|_| names::marker(name).is_some())
        else {
            return false;
        };
        let mut topic = names::parts(name);
        topic.retain(|part| names::marker(part).is_none());
        let relatives = |api: &'a Api| -> Family<'a> {
            let constants = api
                .constants
                .iter()
                .filter(|(_, it)| it.origin.header == own.origin.header);
            let numbers =
                constants.filter_map(|(name, it)| Some((name.as_str(), it.value.parse().ok()?)));
            let shares_topic = |other: &str| {
                let other = names::parts(other);
                let singular = |part: &str| part.trim_end_matches('s').to_owned();
                topic
                    .iter()
                    .all(|part| other.iter().any(|it| singular(it) == singular(part)))
            };
            numbers
                .chain(api.enums.values().flat_map(family))
                .filter(|it| shares_topic(it.0))
                .collect()
        };
        let (before, after) = (relatives(&self.old.api), relatives(&self.new.api));
        let value = after.iter().find(|it| it.0 == name).map_or(0, |it| it.1);
        let is_newcomer = |it: &(&str, i64)| !before.iter().any(|old| old.0 == it.0);
        let ends_newcomer = after
            .iter()
            .any(|it| is_newcomer(it) && it.1 <= value && it.1.abs_diff(value) <= 1);
        ends_newcomer && marks_end(name, &before) && marks_end(name, &after)
    }
}

/// It describes the release or its build, and no call depends on it.
fn is_label(name: &str, constant: &Constant) -> bool {
    let is_string = constant.value.starts_with('"');
    let holds_version = || {
        let text = constant.value.as_bytes();
        text.windows(3)
            .any(|it| it[0].is_ascii_digit() && it[1] == b'.' && it[2].is_ascii_digit())
    };
    names::is_version(name)
        || names::is_current_version(name)
        || is_string && (names::is_build_label(name) || holds_version())
}

/// The new enum that shares most enumerators with an old one.
fn successor<'a>(old: &Enum, candidates: &BTreeMap<&'a str, &Enum>) -> Option<&'a str> {
    let names: BTreeSet<&str> = old.values.iter().map(|it| it.name.as_str()).collect();
    let shared = |new: &Enum| {
        new.values
            .iter()
            .filter(|it| names.contains(it.name.as_str()))
            .count()
    };
    let scored = candidates.iter().map(|(name, new)| {
        let is_comparable = new.scope == old.scope || shared(new) == names.len();
        (if is_comparable { shared(new) } else { 0 }, *name)
    });
    scored.filter(|(score, _)| *score > 0).max().map(|it| it.1)
}
