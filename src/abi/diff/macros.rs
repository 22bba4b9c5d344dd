//! Macros that are code, compared as tokens.

use std::collections::BTreeMap;

use super::Diff;
use super::constants::{is_same_value, values};
use crate::abi::report::{Change, Subject};
use crate::abi::rules::{Rule, Support, code};

impl Diff<'_> {
    pub(super) fn macros(&mut self) {
        let values = (values(&self.old.api), values(&self.new.api));
        for (name, old) in &self.old.api.macros {
            let Some(new) = self
                .new
                .api
                .macros
                .get(name)
                .filter(|it| it.body != old.body)
            else {
                continue;
            };
            let [before, after] = [old, new].map(|it| {
                Vec::from_iter(it.body.split(' ').filter(|it| !matches!(*it, "(" | ")")))
            });
            let is_same = |(a, b): (&&str, &&str)| {
                a == b
                    || self.synonyms.contains(&(*a, *b))
                    || is_same_value(value(&values.0, a), value(&values.1, b))
            };
            if before.len() == after.len() && before.iter().zip(&after).all(is_same) {
                continue;
            }
            // Another of the library's named values is a new default, and the old one still holds.
            let is_choice = |(a, b): (&&str, &&str)| {
                is_same((a, b)) || [a, b].iter().all(|it| values.1.contains_key(**it))
            };
            let only_chooses =
                before.len() == after.len() && before.iter().zip(&after).all(is_choice);
            let [needed, present] =
                [(&values.0, &before), (&values.1, &after)].map(|(values, tokens)| {
                    Vec::from_iter(tokens.iter().map(|it| value(values, it).to_owned()))
                });
            let rules = [
                (Rule::ReleaseLabel, Support::when(self.labels.is_sure(name))),
                (
                    Rule::RewrittenMacro,
                    Support::when(only_chooses || code::keeps_its_values(&needed, &present)),
                ),
            ];
            let called = before
                .iter()
                .filter(|it| self.old.api.declarations.contains_key(**it));
            let change = Change::broken(Subject::Macro, name);
            let change = change
                .at(&new.origin)
                .between(&old.body, &new.body)
                .certain(false);
            self.add_unless_set_aside(change.reaching(called.map(|it| (*it).to_owned())), &rules);
        }
    }
}

fn value<'a>(values: &'a BTreeMap<String, String>, token: &'a str) -> &'a str {
    values.get(token).map_or(token, String::as_str)
}
