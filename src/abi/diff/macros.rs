//! Macros that are code, compared as tokens.

use super::Diff;
use super::constants::{Values, is_same_value};
use crate::abi::report::{Change, Subject};
use crate::abi::rules::{Rule, Support, code};

impl Diff<'_> {
    pub(super) fn macros(&mut self) {
        for (name, old) in &self.old.api.macros {
            let new = self.new.api.macros.get(name);
            let Some(new) = new.filter(|it| it.body != old.body) else {
                continue;
            };
            let [before, after] = [old, new].map(|it| {
                Vec::from_iter(it.body.split(' ').filter(|it| !matches!(*it, "(" | ")")))
            });
            let all_pairs = |test: &dyn Fn(&str, &str) -> bool| {
                before.len() == after.len() && before.iter().zip(&after).all(|(a, b)| test(a, b))
            };
            if all_pairs(&|a, b| self.is_same_token(a, b)) {
                continue;
            }
            // Another of the library's named values is a new default, and the old one still holds.
            let is_named = |token: &str| self.new_values.contains_key(token);
            let only_chooses =
                all_pairs(&|a, b| self.is_same_token(a, b) || is_named(a) && is_named(b));
            let needed = Vec::from_iter(before.iter().map(|it| value(self.old_values, it)));
            let present = Vec::from_iter(after.iter().map(|it| value(self.new_values, it)));
            let is_rewritten = only_chooses || code::keeps_its_values(&needed, &present);
            let rules = [
                (Rule::ReleaseLabel, Support::when(self.labels.is_sure(name))),
                (Rule::RewrittenMacro, Support::when(is_rewritten)),
            ];
            let tokens = before.into_iter().map(str::to_owned);
            let called = tokens.filter(|it| self.old.api.declarations.contains_key(it));
            let change = Change::doubtful(Subject::Macro, name, &new.origin).reaching(called);
            self.add_unless_set_aside(change.between(&old.body, &new.body), &rules);
        }
    }

    /// Whether a token of new code means what one of the old code did.
    pub(super) fn is_same_token(&self, old: &str, new: &str) -> bool {
        old == new
            || self.synonyms.contains(&(old, new))
            || is_same_value(value(self.old_values, old), value(self.new_values, new))
    }
}

fn value<'a>(values: &'a Values, token: &'a str) -> &'a str {
    values.get(token).map_or(token, String::as_str)
}
