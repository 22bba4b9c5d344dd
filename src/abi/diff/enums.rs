//! Enums, and the values that programs have compiled in from them.

use std::collections::{BTreeMap, BTreeSet};

use super::Diff;
use super::constants::{Fate, is_same_value};
use super::rulings::Ruling;
use crate::abi::api::{Enum, Enumerator, Origin};
use crate::abi::report::{Action, Change, Subject, Verdict};
use crate::abi::rules::markers::{self, family, may_mark_end};
use crate::abi::rules::placeholders::{may_be_provisional, may_hold_place, surely_holds_place};
use crate::abi::rules::{Rule, Support};
use crate::sys::text::some_of;

fn place(holder: &Enum, enumerator: &Enumerator) -> Origin {
    Origin {
        line: enumerator.line,
        ..holder.origin.clone()
    }
}

impl<'a> Diff<'a> {
    pub(super) fn enums(&mut self) {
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
            self.enumerators(name, old, new);
        }
        for (name, new) in unpaired {
            let mut names = new.values.iter().map(|it| new.qualify(&it.name));
            if names.any(|it| !self.old_values.contains_key(&it)) {
                self.add_presence(Subject::Enum, Action::Added, name, &new.origin);
            }
        }
    }

    fn enumerators(&mut self, name: &'a str, old: &'a Enum, new: Option<&'a Enum>) {
        let (before, after) = (family(old), new.map(family).unwrap_or_default());
        let enumerators = new.iter().flat_map(|it| &it.values);
        let by_name = BTreeMap::from_iter(enumerators.map(|it| (it.name.as_str(), it)));
        let mut fresh = by_name.clone();
        fresh.retain(|name, _| !self.old_values.contains_key(&old.qualify(name)));
        let symbols = self.reach.of(name);
        let topic = if name.contains("(enum of ") { "" } else { name };
        let marks_end = |name: &str, family| markers::marks_end(name, family, topic);
        let is_flag = |it: &&(&str, i64)| !markers::may_be_union(it.0) || fresh.contains_key(it.0);
        let flags = Vec::from_iter(after.iter().filter(is_flag).map(|it| i128::from(it.1)));
        let (mut moved, mut lost, mut doubts) = (Vec::new(), Vec::new(), Vec::new());
        // What the numbers that old programs pass mean now.
        let mut mistaken: Vec<&(&str, i64)> = Vec::new();
        for enumerator in &old.values {
            let Enumerator { name, value, .. } = enumerator;
            let (inside, qualified) = (by_name.get(name.as_str()), old.qualify(name));
            let elsewhere = || self.new_values.get(&qualified).cloned();
            match inside.map(|it| it.value.to_string()).or_else(elsewhere) {
                Some(now) if is_same_value(&value.to_string(), &now) => {}
                Some(now) => {
                    let is_last = || {
                        marks_end(name, &before) && (inside.is_none() || marks_end(name, &after))
                    };
                    let was = value.to_string();
                    let as_union = markers::as_union(name, &was, &now, flags.iter().copied());
                    let as_spare = Support::of(may_hold_place(name), || surely_holds_place(name));
                    let rules = [
                        self.as_label(name, &was, &now),
                        (Rule::EndMarker, Support::of(may_mark_end(name), is_last)),
                        (Rule::AllFlags, as_union),
                        (Rule::Placeholder, as_spare),
                    ];
                    let what = format!("it went from {was} to {now}");
                    match self.rule_on(Subject::Enumerator, &qualified, &what, &rules) {
                        Ruling::SetAside(rule) => {
                            self.moved_values.insert(qualified, Fate::SetAside(rule));
                            continue;
                        }
                        Ruling::Doubtful(why) => doubts.push(why),
                        Ruling::Stands => mistaken.extend(after.iter().find(|it| it.1 == *value)),
                    }
                    let (holder, found) = new.zip(inside.copied()).unwrap_or((old, enumerator));
                    moved.push((name, *value, now, place(holder, found)));
                }
                None => {
                    let renamed = fresh.values().copied().find(|it| {
                        it.value == *value
                            && marks_end(&it.name, &after) == marks_end(name, &before)
                    });
                    if let Some(renamed) = renamed.filter(|_| !may_hold_place(name)) {
                        fresh.remove(renamed.name.as_str());
                        self.synonyms.insert((name, &renamed.name));
                    } else {
                        lost.push(enumerator);
                    }
                }
            }
        }
        let resized = new.filter(|new| new.bits != old.bits && !name.contains("(enum of "));
        // One that has left its place to a new name may have been renamed, unless it was only pushed on.
        let is_pushed = moved
            .iter()
            .any(|it| it.2.parse() == Ok(i128::from(it.1) + 1));
        let old_names: BTreeSet<&str> = before.iter().map(|it| it.0).collect();
        let is_mistaken = mistaken.len() > usize::from(!is_pushed)
            || mistaken.iter().any(|it| old_names.contains(it.0));
        if let Some((_, _, _, place)) = moved.first() {
            let before = some_of(moved.iter().map(|it| format!("{} = {}", it.0, it.1)));
            let after = some_of(moved.iter().map(|it| format!("{} = {}", it.0, it.2)));
            let change = Change::broken(Subject::Enum, name).between(before, after);
            let mut change = change.at(place).certain(is_mistaken || resized.is_some());
            let details = &mut change.details;
            for (name, old, new, _) in moved.iter().skip(8) {
                details.push(format!("{name} went from {old} to {new}"));
            }
            if let Some(new) = resized {
                details.push(format!("it went from {} to {} bits", old.bits, new.bits));
            }
            details.extend(doubts);
            for Enumerator { name, value, .. } in lost.drain(..) {
                details.push(format!("{name} = {value} is gone"));
            }
            let fate = Fate::Broken(self.report.changes.len());
            let fates = moved.iter().map(|it| (old.qualify(it.0), fate));
            self.moved_values.extend(fates);
            self.add(change.reaching(symbols.clone()));
        } else if let Some(new) = resized {
            let [before, after] = [old, new].map(|it| format!("{} bits", it.bits));
            let change = Change::broken(Subject::Enum, name).between(before, after);
            self.add(change.at(&new.origin).reaching(symbols.clone()));
        }
        let Some(new) = new else {
            if !lost.is_empty() {
                self.add_presence(Subject::Enum, Action::Removed, name, &old.origin);
            }
            return;
        };
        for enumerator in lost {
            // Old programs still pass the value, to a library that no longer knows it.
            let mut same_value = after.iter().filter(|it| it.1 == enumerator.value);
            let is_known = same_value.any(|it| !marks_end(it.0, &after));
            let verdict = Verdict::of(!is_known && !symbols.is_empty());
            let name = &enumerator.name;
            let mut change = Change::new(verdict, Subject::Enumerator, Action::Removed, name);
            change.old = Some(enumerator.value.to_string());
            let change = change.at(&place(old, enumerator)).reaching(symbols.clone());
            let is_numbered = name.ends_with(|c: char| c.is_ascii_digit());
            let is_sure = || surely_holds_place(name) || is_numbered;
            let as_end = Support::of(may_mark_end(name), || marks_end(name, &before));
            let as_spare = Support::of(may_hold_place(name) || may_be_provisional(name), is_sure);
            let rules = [(Rule::EndMarker, as_end), (Rule::Placeholder, as_spare)];
            let rules = if change.is_break() { &rules[..] } else { &[] };
            self.add_unless_set_aside(change.certain(false), rules);
        }
        for (name, enumerator) in fresh.into_iter().filter(|it| !old_names.contains(it.0)) {
            let mut change = Change::compatible(Subject::Enumerator, Action::Added, name);
            change.new = Some(enumerator.value.to_string());
            self.add(change.at(&place(new, enumerator)));
        }
    }
}

/// The new enum that shares most enumerators with an old one.
fn successor<'a>(old: &Enum, candidates: &BTreeMap<&'a str, &Enum>) -> Option<&'a str> {
    let names: BTreeSet<&str> = old.values.iter().map(|it| it.name.as_str()).collect();
    let shared = |new: &Enum| {
        let enumerators = new.values.iter().map(|it| it.name.as_str());
        enumerators.filter(|it| names.contains(it)).count()
    };
    let scored = candidates.iter().map(|(name, new)| {
        let is_comparable =
            new.scope == old.scope || shared(new) == names.len() && !new.scope.contains('<');
        (if is_comparable { shared(new) } else { 0 }, *name)
    });
    let best = scored.filter(|(score, _)| *score > 0).max().map(|it| it.1);
    best.or_else(|| {
        // All was renamed, as with a new prefix.
        let outline = |it: &Enum| Vec::from_iter(it.values.iter().map(|it| it.value));
        let mut alike = candidates.iter().filter(|(_, new)| {
            new.origin.header == old.origin.header
                && outline(new) == outline(old)
                && !new.scope.contains('<')
        });
        let (first, _) = alike.next()?;
        alike.next().is_none().then_some(*first)
    })
}
