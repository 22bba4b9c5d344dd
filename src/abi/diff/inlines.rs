//! Inline functions, whose old bodies live on in old programs.

use std::collections::BTreeMap;

use super::Diff;
use super::constants::{is_same_value, values};
use crate::abi::api::Inline;
use crate::abi::report::{Action, Change, Subject};
use crate::abi::rules::{Rule, Support};
use crate::abi::words;

/// The part of a key before the parameters' types.
fn name(key: &str) -> &str {
    key.split('(').next().unwrap_or(key)
}

impl<'a> Diff<'a> {
    pub(super) fn inlines(&mut self) {
        let (old, new) = (&self.old.api.inlines, &self.new.api.inlines);
        let values = (values(&self.old.api), values(&self.new.api));
        let renamed_types = self.renamed_types.iter().map(|(old, new)| (*old, *new));
        self.synonyms.extend(renamed_types);
        let mut fresh: BTreeMap<&str, &Inline> = BTreeMap::new();
        fresh.extend(
            new.iter()
                .filter(|it| !old.contains_key(it.0))
                .map(|(key, it)| (key.as_str(), it)),
        );
        let mut pairs = Vec::new();
        for (key, before) in old {
            // A renamed type changes the key, and a renamed helper keeps its body.
            let successor = || {
                let namesakes = |all: &BTreeMap<String, Inline>| {
                    let from = all.range(name(key).to_owned()..).map(|it| it.0);
                    from.take_while(|it| name(it) == name(key)).count()
                };
                let is_overloaded = namesakes(old) > 1 || namesakes(new) > 1;
                let same_name = fresh.keys().find(|other| {
                    name(other) == name(key)
                        && (!is_overloaded || fresh[**other].body == before.body)
                });
                let same_body = || {
                    fresh
                        .iter()
                        .find(|it| it.1.body == before.body)
                        .map(|it| it.0)
                };
                same_name.or_else(same_body).copied()
            };
            match new
                .get(key)
                .map(|after| (key.as_str(), after))
                .or_else(|| successor().map(|it| (it, fresh[it])))
            {
                Some((other, after)) => {
                    fresh.remove(other);
                    self.synonyms.insert((name(key), name(other)));
                    pairs.push((key, before, after));
                }
                None => {
                    self.add_presence(Subject::Inline, Action::Removed, name(key), &before.origin);
                }
            }
        }
        for (key, before, after) in pairs {
            let same_token = |(a, b): (&str, &str)| {
                let (x, y) = (
                    values.0.get(a).map_or(a, String::as_str),
                    values.1.get(b).map_or(b, String::as_str),
                );
                a == b || self.synonyms.contains(&(a, b)) || is_same_value(x, y)
            };
            let (x, y): (Vec<_>, Vec<_>) = (
                before.body.split(' ').collect(),
                after.body.split(' ').collect(),
            );
            if !before.expansion.is_empty() && before.expansion == after.expansion {
                continue;
            }
            let pairs = x.iter().copied().zip(y.iter().copied());
            let differing = Vec::from_iter(pairs.filter(|it| !same_token(*it)));
            let called =
                words(&before.body).filter(|word| self.old.api.declarations.contains_key(*word));
            let change = Change::broken(Subject::Inline, name(key));
            let change = change
                .at(&after.origin)
                .certain(false)
                .reaching(called.map(str::to_owned));
            if x.len() == y.len() && differing.is_empty() {
                self.expansion(change, before, after);
                continue;
            }
            let is_plain = x.len() == y.len() && !before.body.contains('$');
            let supports = differing
                .iter()
                .map(|(a, b)| self.labels.support(name(key), a, b));
            let rules = [(
                Rule::ReleaseLabel,
                supports.min().filter(|_| is_plain).unwrap_or(Support::None),
            )];
            let (x, y) = excerpts(&x, &y);
            self.add_unless_set_aside(change.between(x, y), &rules);
        }
        for (key, after) in fresh {
            self.add_presence(Subject::Inline, Action::Added, name(key), &after.origin);
        }
    }

    /// For a function that is written as it was, and expands to other code.
    fn expansion(&mut self, change: Change, old: &Inline, new: &Inline) {
        if old.expansion.is_empty() {
            return;
        }
        let edited = old
            .uses
            .split_whitespace()
            .filter(|it| !new.uses.split(' ').any(|other| other == *it));
        let edited = Vec::from_iter(edited.filter_map(|it| it.split(':').next()));
        let is_cause = |it: &&mut Change| {
            it.is_break() && it.subject == Subject::Macro && edited.contains(&it.name.as_str())
        };
        if let Some(cause) = self.report.changes.iter_mut().find(is_cause) {
            cause
                .details
                .push(format!("`{}` changed with it", change.name));
        } else if !edited.is_empty() {
            self.add(change.detail(format!(
                "it expands to other code, since `{}` changed",
                edited.join("`, `")
            )));
        } else if !old.body.contains('{')
            && !words(&old.body).any(|it| self.moved_values.contains_key(it))
        {
            let change = change.detail("it expands to other code");
            self.add_unless_set_aside(change, &[(Rule::DependencyMacro, Support::Shown)]);
        }
    }
}

/// Both bodies around their first difference.
fn excerpts(old: &[&str], new: &[&str]) -> (String, String) {
    let shared = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let start = shared.saturating_sub(12);
    let excerpt = |tokens: &[&str]| {
        let end = tokens.len().min(shared + 24);
        let dots = |is_cut: bool| is_cut.then_some("...");
        let shown = dots(start > 0)
            .into_iter()
            .chain(tokens[start..end].iter().copied());
        shown
            .chain(dots(end < tokens.len()))
            .collect::<Vec<_>>()
            .join(" ")
    };
    (excerpt(old), excerpt(new))
}
