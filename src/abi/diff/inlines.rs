//! Inline functions, whose old bodies live on in old programs.

use std::collections::BTreeMap;

use super::Diff;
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
        let renamed_types = self.renamed_types.iter().map(|(old, new)| (*old, *new));
        self.synonyms.extend(renamed_types);
        let fresh = new.iter().filter(|it| !old.contains_key(it.0));
        let mut fresh = BTreeMap::from_iter(fresh.map(|(key, it)| (key.as_str(), it)));
        let mut pairs = Vec::new();
        for (key, before) in old {
            // A renamed type changes the key, and a renamed helper keeps its body.
            let successor = || {
                let namesakes = |all: &BTreeMap<String, Inline>| {
                    let from = all.range(name(key).to_owned()..).map(|it| it.0);
                    from.take_while(|it| name(it) == name(key)).count()
                };
                let is_overloaded = namesakes(old) > 1 || namesakes(new) > 1;
                let same_name = fresh.iter().find(|(other, it)| {
                    name(other) == name(key) && (!is_overloaded || it.body == before.body)
                });
                let same_body = || fresh.iter().find(|it| it.1.body == before.body);
                same_name.or_else(same_body).map(|(key, it)| (*key, *it))
            };
            let kept = new.get(key).map(|after| (key.as_str(), after));
            match kept.or_else(successor) {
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
            let [x, y] = [before, after].map(|it| Vec::from_iter(it.body.split(' ')));
            if !before.expansion.is_empty() && before.expansion == after.expansion {
                continue;
            }
            let pairs = x.iter().copied().zip(y.iter().copied());
            let differing = Vec::from_iter(pairs.filter(|it| !self.is_same_token(it.0, it.1)));
            let called =
                words(&before.body).filter(|word| self.old.api.declarations.contains_key(*word));
            let change = Change::doubtful(Subject::Inline, name(key), &after.origin);
            let change = change.reaching(called.map(str::to_owned));
            if x.len() == y.len() && differing.is_empty() {
                self.expansion(change, before, after);
                continue;
            }
            let is_plain = x.len() == y.len() && !before.body.contains('$');
            let support = |(a, b): &(&str, &str)| self.labels.support(name(key), a, b);
            let least = differing.iter().map(support).min().filter(|_| is_plain);
            let rules = [(Rule::ReleaseLabel, least.unwrap_or(Support::None))];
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
        let uses = old.uses.split_whitespace();
        let edited = uses.filter(|it| !new.uses.split(' ').any(|other| other == *it));
        let edited = Vec::from_iter(edited.filter_map(|it| it.split(':').next()));
        let is_cause = |it: &&mut Change| {
            it.is_break() && it.subject == Subject::Macro && edited.contains(&it.name.as_str())
        };
        if let Some(cause) = self.report.changes.iter_mut().find(is_cause) {
            let detail = format!("`{}` changed with it", change.name);
            cause.details.push(detail);
        } else if !edited.is_empty() {
            let edited = edited.join("`, `");
            self.add(change.detail(format!(
                "it expands to other code, since `{edited}` changed"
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
        let mut shown = Vec::from_iter((start > 0).then_some("..."));
        shown.extend(&tokens[start..end]);
        shown.extend((end < tokens.len()).then_some("..."));
        shown.join(" ")
    };
    (excerpt(old), excerpt(new))
}
