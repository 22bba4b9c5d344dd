//! Constant macros and constant variables, whose values programs have compiled in.

use std::collections::{BTreeMap, BTreeSet};

use super::Diff;
use crate::abi::api::{Api, Constant};
use crate::abi::report::{Action, Change, Subject};
use crate::abi::rules::markers::{self, Family, family, marks_end, may_mark_end};
use crate::abi::rules::{Rule, Support, configuration, labels};
use crate::abi::{names, words};

/// What became of a value that changed. Those that are defined by it share that.
#[derive(Clone, Copy)]
pub(super) enum Fate {
    /// With the index of its change in the report.
    Broken(usize),
    SetAside(Rule),
}

/// The value of every constant and enumerator, so that one may become the other.
pub(super) type Values = BTreeMap<String, String>;

pub(super) fn values(api: &Api) -> Values {
    let constants = api.constants.iter();
    let constants = constants.map(|(name, it)| (name.clone(), it.value.clone()));
    let enumerators = api.enums.values().flat_map(|holder| {
        let values = holder.values.iter();
        values.map(|it| (holder.qualify(&it.name), it.value.to_string()))
    });
    constants.chain(enumerators).collect()
}

/// `-1` and `0xffffffff` are the same argument, and so are `2` and `2.0` in source.
pub(super) fn is_same_value(old: &str, new: &str) -> bool {
    // The results of a macro with parameters.
    if let (Some((a, old)), Some((b, new))) = (old.split_once(", "), new.split_once(", "))
        && !a.starts_with('"')
    {
        return is_same_value(a, b)
            && (old == new || !old.contains(", ") && is_same_value(old, new));
    }
    let (Ok(a), Ok(b)) = (old.parse::<i128>(), new.parse::<i128>()) else {
        return old.trim_end_matches(".0") == new.trim_end_matches(".0");
    };
    let wraps =
        |bits: u32| a.min(b) >= -(1 << (bits - 1)) && a.min(b) < 0 && a.abs_diff(b) == 1 << bits;
    a == b || wraps(32) || wraps(64)
}

impl<'a> Diff<'a> {
    pub(super) fn constants(&mut self) {
        let (old, new) = (&self.old.api.constants, &self.new.api.constants);
        let (old_values, new_values) = (self.old_values, self.new_values);
        let enumerators = self.old.api.enums.values().flat_map(|it| &it.values);
        let enumerators: BTreeSet<&String> = enumerators.map(|it| &it.name).collect();
        let has_moved = |name: &str| match (old_values.get(name), new_values.get(name)) {
            (Some(old), Some(new)) => !is_same_value(old, new),
            _ => false,
        };
        let mut fresh: BTreeMap<&String, &Constant> = new.iter().collect();
        fresh.retain(|name, _| !old_values.contains_key(*name));
        let flags = new_values.iter().filter(|(name, now)| {
            let old = old_values.get(*name);
            old.is_none_or(|old| old != *now && !markers::may_be_union(name))
        });
        let flags = Vec::from_iter(flags.filter_map(|it| it.1.parse().ok()));
        // Those that moved only with what they are defined by.
        let mut followers: Vec<(&'a str, Vec<String>)> = Vec::new();
        for (name, before) in old {
            let (now, after) = (new_values.get(name), new.get(name));
            // `#define A A` only announces an enumerator.
            if now.is_some_and(|it| is_same_value(&before.value, it)) || enumerators.contains(name)
            {
                continue;
            }
            let text = after.map(|it| &it.text).filter(|it| **it == before.text);
            let used = text.into_iter().flat_map(|it| words(it));
            let spellings = |word: &str| [word.to_owned(), format!("{word}()")];
            let mut leaders = Vec::from_iter(used.clone().flat_map(spellings));
            leaders.retain(|it| has_moved(it) && it != name);
            if !leaders.is_empty() && !self.labels.is_sure(name) {
                followers.push((name, leaders));
            } else if used.clone().any(|it| self.is_resized(it)) {
                // The type has a report of its own.
            } else if let Some(now) = now {
                self.changed_constant(name, now, &flags);
            } else if let Some(renamed) = successor(name, before, &fresh) {
                fresh.remove(renamed);
            } else if !is_bookkeeping(name, before) {
                self.add_presence(Subject::Constant, Action::Removed, name, &before.origin);
            }
        }
        while !followers.is_empty() {
            let is_ready =
                |it: &(&str, Vec<String>)| it.1.iter().all(|it| self.moved_values.contains_key(it));
            let (name, leaders) =
                followers.remove(followers.iter().position(is_ready).unwrap_or(0));
            let fates = leaders.iter().filter_map(|it| self.moved_values.get(it));
            match fates.max_by_key(|it| matches!(it, Fate::Broken(_))) {
                Some(&fate) => self.follow(fate, self.change_of(name, &new_values[name])),
                None => self.changed_constant(name, &new_values[name], &flags),
            }
        }
        for (name, after) in fresh.into_iter().filter(|it| !is_bookkeeping(it.0, it.1)) {
            let mut change = Change::compatible(Subject::Constant, Action::Added, name);
            change.new = Some(after.value.clone());
            self.add_if_visible(&after.origin, change);
        }
    }

    /// Gives a value the fate of the one that it is defined by.
    pub(super) fn follow(&mut self, fate: Fate, change: Change) {
        match fate {
            Fate::Broken(cause) => {
                let [old, new] =
                    [&change.old, &change.new].map(|it| it.as_deref().unwrap_or_default());
                let detail = format!("`{}` went with it from {old} to {new}", change.name);
                self.report.changes[cause].details.push(detail);
                self.moved_values.insert(change.name, fate);
            }
            Fate::SetAside(rule) => self.add_value(change, &[(rule, Support::Shown)]),
        }
    }

    fn add_value(&mut self, change: Change, rules: &[(Rule, Support)]) {
        let (name, index) = (change.name.clone(), self.report.changes.len());
        let rule = self.add_unless_set_aside(change, rules);
        self.moved_values
            .insert(name, rule.map_or(Fate::Broken(index), Fate::SetAside));
    }

    fn change_of(&self, name: &str, now: &str) -> Change {
        let old = &self.old.api.constants[name];
        let origin = &self.new.api.constants.get(name).unwrap_or(old).origin;
        let change = Change::doubtful(Subject::Constant, name, origin).between(&old.value, now);
        match name.ends_with("()") {
            true => change.detail("these are its results on the same sample arguments"),
            false => change,
        }
    }

    /// `flags` are the values that are new, or have moved.
    fn changed_constant(&mut self, name: &'a str, now: &str, flags: &[i128]) {
        let (before, api) = (&self.old.api.constants[name].value, &self.new.api);
        let after = api.constants.get(name);
        let named = after.into_iter().flat_map(|it| words(&it.text));
        let named = named.filter_map(|it| api.constants.get(it)?.value.parse().ok());
        let configured = after.map(|it| configuration::support(name, before, it, api));
        let as_end = Support::of(may_mark_end(name), || self.is_moved_end(name));
        let as_union = markers::as_union(name, before, now, flags.iter().copied().chain(named));
        let rules = [
            self.as_label(name, before, now),
            (Rule::ConfigureResult, configured.unwrap_or(Support::None)),
            (Rule::WiderRange, markers::as_bound(name, before, now)),
            (Rule::EndMarker, as_end),
            (Rule::AllFlags, as_union),
        ];
        self.add_value(self.change_of(name, now), &rules);
    }

    /// Whether a word names a record, or a typedef of one, whose size has changed.
    fn is_resized(&self, word: &str) -> bool {
        let size = |api: &Api| {
            let aliased = api.typedefs.get(word).and_then(|it| it.shape.type_name());
            api.records.get(aliased.unwrap_or(word))?.size
        };
        matches!((size(&self.old.api), size(&self.new.api)), (Some(old), Some(new)) if old != new)
    }

    /// Whether a macro ends a list of macros with its prefix, and the list has grown.
    fn is_moved_end(&self, name: &'a str) -> bool {
        let header = &self.old.api.constants[name].origin.header;
        let mut topic = names::parts(name);
        topic.retain(|part| !may_mark_end(part));
        let singular = |part: &String| part.trim_end_matches('s').to_owned();
        let shares_topic = |other: &str| {
            let other = Vec::from_iter(names::parts(other).iter().map(singular));
            topic.iter().all(|part| other.contains(&singular(part)))
        };
        let relatives = |api: &'a Api| -> Family<'a> {
            let beside = api.constants_in(header);
            let numbers = beside.filter_map(|it| Some((it.0.as_str(), it.1.value.parse().ok()?)));
            let all = numbers.chain(api.enums.values().flat_map(family));
            all.filter(|it| shares_topic(it.0)).collect()
        };
        let (before, after) = (relatives(&self.old.api), relatives(&self.new.api));
        let value = after.iter().find(|it| it.0 == name).map_or(0, |it| it.1);
        let is_newcomer = |it: &(&str, i64)| !before.iter().any(|old| old.0 == it.0);
        let is_at_end = |it: &&(&str, i64)| it.1 <= value && it.1.abs_diff(value) <= 1;
        let ends_newcomer = after.iter().filter(is_at_end).any(is_newcomer);
        ends_newcomer && marks_end(name, &before, "") && marks_end(name, &after, "")
    }
}

/// That it comes or goes is not worth a line.
fn is_bookkeeping(name: &str, constant: &Constant) -> bool {
    labels::may_be_label(name) || constant.value == "1" && names::is_include_guard(name)
}

/// The new constant that is an old one under a longer or shorter name.
fn successor<'a>(
    name: &str,
    old: &Constant,
    fresh: &BTreeMap<&'a String, &Constant>,
) -> Option<&'a String> {
    let last = names::parts(name).pop();
    let same_value = fresh.iter().filter(|it| it.1.value == old.value);
    let mut candidates = same_value.map(|it| *it.0);
    candidates.find(|it| names::parts(it).pop() == last)
}
