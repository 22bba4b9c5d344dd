//! Enums, and the values that programs have compiled in from them.

use std::collections::{BTreeMap, BTreeSet};

use super::Diff;
use super::constants::{is_same_value, values};
use super::markers::{self, family, gathers_new_flags};
use crate::abi::api::{Enum, Enumerator, Origin};
use crate::abi::names;
use crate::abi::report::{Action, Change, Subject, Verdict, some_of};

fn place(holder: &Enum, enumerator: &Enumerator) -> Origin {
    Origin {
        line: enumerator.line,
        ..holder.origin.clone()
    }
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
        let topic = if name.contains("(enum of ") { "" } else { name };
        let marks_end = |name: &str, family| markers::marks_end(name, family, topic);
        let added: Vec<i128> = fresh.values().map(|it| it.value.into()).collect();
        let is_wider_mask = |name: &str, old: i64, new: &str| {
            let fresh = added.iter().copied();
            new.parse()
                .is_ok_and(|new| gathers_new_flags(name, old.into(), new, fresh))
        };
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
                Some(now) if names::is_reserved(name) || is_wider_mask(name, *value, &now) => {}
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
            let before = some_of(moved.iter().map(|it| format!("{} = {}", it.0, it.1)));
            let after = some_of(moved.iter().map(|it| format!("{} = {}", it.0, it.2)));
            let mut change =
                Change::new(Verdict::Break, Subject::Enum, Action::Changed, name).at(place);
            change = change.between(before, after);
            let rest = moved.iter().skip(8);
            change
                .details
                .extend(rest.map(|(name, old, new, _)| format!("{name} went from {old} to {new}")));
            change.details.extend(
                resized.map(|new| format!("it went from {} to {} bits", old.bits, new.bits)),
            );
            let cause = self.report.changes.len();
            let names = moved
                .iter()
                .map(|it| (format!("{}{}", old.scope, it.0), cause));
            self.broken_values.extend(names);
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
            let verdict =
                if is_known || symbols.is_empty() || names::is_provisional(&enumerator.name) {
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
    let best = scored.filter(|(score, _)| *score > 0).max().map(|it| it.1);
    best.or_else(|| {
        // All was renamed, as with a new prefix.
        let outline = |it: &Enum| Vec::from_iter(it.values.iter().map(|it| it.value));
        let mut alike = candidates.iter().filter(|(_, new)| {
            new.origin.header == old.origin.header && outline(new) == outline(old)
        });
        alike
            .next()
            .filter(|_| alike.next().is_none())
            .map(|it| *it.0)
    })
}
