//! Constant macros and constant variables, whose values programs have compiled in.

use std::collections::{BTreeMap, BTreeSet};

use super::Diff;
use super::markers::{Family, family, gathers_new_flags, marks_end};
use crate::abi::api::{Api, Constant};
use crate::abi::report::{Action, Change, Subject, Verdict};
use crate::abi::{names, words};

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
        let (old_values, new_values) = (values(&self.old.api), values(&self.new.api));
        let enumerators = self.old.api.enums.values().flat_map(|it| &it.values);
        let enumerators: BTreeSet<&String> = enumerators.map(|it| &it.name).collect();
        let has_moved = |name: &str| match (old_values.get(name), new_values.get(name)) {
            (Some(old), Some(new)) => !is_same_value(old, new),
            _ => false,
        };
        let mut fresh: BTreeMap<&String, &Constant> = new.iter().collect();
        fresh.retain(|name, it| !old_values.contains_key(*name) && !is_label(name, it, new));
        // Those that moved only with what they are defined by.
        let mut followers: BTreeMap<&'a str, Vec<String>> = BTreeMap::new();
        for (name, before) in old {
            let (now, after) = (new_values.get(name), new.get(name));
            // `#define A A` only announces an enumerator.
            if now.is_some_and(|it| is_same_value(&before.value, it)) || enumerators.contains(name)
            {
                continue;
            }
            let text = after.map(|it| &it.text).filter(|it| **it == before.text);
            let used = text.into_iter().flat_map(|it| words(it));
            let leaders = used
                .clone()
                .flat_map(|it| [it.to_owned(), format!("{it}()")]);
            let leaders: Vec<String> = leaders.filter(|it| has_moved(it) && it != name).collect();
            if is_label(name, before, old) {
                self.ignore("version_labels");
            } else if !leaders.is_empty() {
                followers.insert(name, leaders);
            } else if used.clone().any(|it| self.is_resized(it)) {
                // The type has a report of its own.
            } else if let Some(now) = now {
                self.changed_constant(name, before, now);
            } else if let Some(renamed) = successor(name, before, &fresh) {
                fresh.remove(renamed);
            } else {
                let change = Change::new(
                    Verdict::Compatible,
                    Subject::Constant,
                    Action::Removed,
                    name,
                );
                self.add_if_visible(self.new, &before.origin, change);
            }
        }
        for name in followers.keys() {
            let (mut pending, mut seen) = (vec![*name], BTreeSet::new());
            while let Some(leader) = pending.pop() {
                if let Some(cause) = self.broken_values.get(leader) {
                    let (old, new) = (&old_values[*name], &new_values[*name]);
                    let detail = format!("`{name}` went with it from {old} to {new}");
                    self.report.changes[*cause].details.push(detail);
                    break;
                } else if seen.insert(leader) {
                    pending.extend(
                        followers
                            .get(leader)
                            .into_iter()
                            .flatten()
                            .map(String::as_str),
                    );
                }
            }
        }
        for (name, after) in fresh {
            let mut change =
                Change::new(Verdict::Compatible, Subject::Constant, Action::Added, name);
            change.new = Some(after.value.clone());
            self.add_if_visible(self.old, &after.origin, change);
        }
    }

    fn changed_constant(&mut self, name: &'a str, old: &'a Constant, now: &str) {
        if self.is_moved_end(name) {
            return self.ignore("end_markers");
        }
        let numbers = old.value.parse::<i128>().ok().zip(now.parse::<i128>().ok());
        let excuse = numbers.and_then(|(before, after)| {
            let is_switch = |value: i128| value == 0 || value == 1;
            let fresh = (self.new.api.constants.iter())
                .filter(|it| !self.old.api.constants.contains_key(it.0))
                .filter_map(|it| it.1.value.parse().ok());
            if names::is_capability(name) && is_switch(before) && is_switch(after) {
                Some("it tells what the build can do")
            } else if names::widens_by_rising(name) == Some(after > before) {
                Some("the range that it bounds has only widened")
            } else {
                gathers_new_flags(name, before, after, fresh)
                    .then_some("it has only gained new flags")
            }
        });
        let verdict = excuse.map_or(Verdict::Break, |_| Verdict::Compatible);
        let origin = self
            .new
            .api
            .constants
            .get(name)
            .map_or(&old.origin, |it| &it.origin);
        let change = Change::new(verdict, Subject::Constant, Action::Changed, name);
        let mut change = change.at(origin).between(&old.value, now);
        change.details.extend(excuse.map(str::to_owned));
        if name.ends_with("()") {
            change = change.detail("these are its results on the same sample arguments");
        }
        if change.is_break() {
            self.broken_values
                .insert(name.to_owned(), self.report.changes.len());
        }
        self.add(change);
    }

    /// Whether a word names a record, or a typedef of one, whose size has changed.
    fn is_resized(&self, word: &str) -> bool {
        let size = |api: &Api| {
            let aliased = api.typedefs.get(word).and_then(|it| it.shape.type_name());
            api.records.get(aliased.unwrap_or(word))?.size
        };
        size(&self.old.api)
            .zip(size(&self.new.api))
            .is_some_and(|(old, new)| old != new)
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
        ends_newcomer && marks_end(name, &before, "") && marks_end(name, &after, "")
    }
}

/// It describes the release or its build, and no call depends on it.
fn is_label(name: &str, constant: &Constant, all: &BTreeMap<String, Constant>) -> bool {
    let is_string = constant.value.starts_with('"');
    let holds_version = || {
        let text = constant.value.as_bytes();
        text.windows(3)
            .any(|it| it[0].is_ascii_digit() && it[1] == b'.' && it[2].is_ascii_digit())
    };
    names::is_version(name)
        || names::is_current_version(name)
        || is_string
            && (names::is_build_label(name) || names::may_be_version(name) || holds_version())
        || constant.value == "1" && names::is_include_guard(name)
        || names::is_stamp(name) && constant.value.parse().is_ok_and(|it: u64| it >= 1900)
        || names::may_be_version(name) && all.keys().any(|it| names::is_version_beside(name, it))
}

/// The new constant that is an old one under a longer or shorter name.
fn successor<'a>(
    name: &str,
    old: &Constant,
    fresh: &BTreeMap<&'a String, &Constant>,
) -> Option<&'a String> {
    let last = names::parts(name).pop();
    let mut same_value = fresh.iter().filter(|it| it.1.value == old.value);
    same_value
        .find(|it| names::parts(it.0).pop() == last)
        .map(|it| *it.0)
}
