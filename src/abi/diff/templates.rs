//! Class templates, which have no layout until a program or the library uses them.

use std::collections::BTreeSet;

use super::Diff;
use super::constants::is_same_value;
use crate::abi::api::Template;
use crate::abi::report::{Action, Change, Subject};
use crate::abi::words;
use crate::debian::symbol::without_arguments;

impl<'a> Diff<'a> {
    pub(super) fn templates(&mut self) {
        let (old, new) = (&self.old.api.templates, &self.new.api.templates);
        let mut fresh = Vec::from_iter(new.iter().filter(|it| !old.contains_key(it.0)));
        for (name, before) in old {
            // A renamed parameter changes the name.
            let successor = || {
                let index = fresh
                    .iter()
                    .position(|it| without_parameters(it.0) == without_parameters(name))?;
                Some(fresh.remove(index).1)
            };
            match new.get(name).or_else(successor) {
                Some(after) => self.template(name, before, after),
                None => {
                    self.add_presence(Subject::Type, Action::Removed, name, &before.origin);
                }
            }
        }
        for (name, after) in fresh.into_iter().filter(|_| !self.old.is_format_1) {
            self.add_presence(Subject::Type, Action::Added, name, &after.origin);
        }
    }

    fn template(&mut self, name: &'a str, old: &'a Template, new: &'a Template) {
        let stem = without_arguments(name);
        let instances = self
            .old
            .api
            .records
            .keys()
            .filter(|it| it.contains('<') && without_arguments(it) == stem);
        let instances = Vec::from_iter(instances);
        let symbols: BTreeSet<String> = instances.iter().flat_map(|it| self.reach.of(it)).collect();
        for (constant, before) in &old.constants {
            if let Some(now) = new
                .constants
                .get(constant)
                .filter(|now| !is_same_value(before, now) && !self.is_same_text(before, now))
            {
                let name = format!("{stem}::{constant}");
                let change = Change::broken(Subject::Constant, &name);
                let rules = [self.as_label(&name, before, now)];
                self.add_unless_set_aside(
                    change.at(&new.origin).between(before, now).certain(false),
                    &rules,
                );
            }
        }
        let mut details = Vec::new();
        if old.fields.len() != new.fields.len() {
            details.push(format!(
                "its fields went from {} to {}",
                old.fields.len(),
                new.fields.len()
            ));
        }
        for (place, (before, after)) in (1..).zip(old.fields.iter().zip(&new.fields)) {
            let moved = new
                .fields
                .iter()
                .position(|it| it.name == before.name && it.name != after.name);
            if let Some(index) = moved {
                details.push(format!(
                    "field `{}` moved from place {place} to {}",
                    before.name,
                    index + 1
                ));
            } else if !self.is_same_text(&before.text, &after.text) {
                details.push(format!(
                    "field `{}` went from {} to {}",
                    after.name, before.text, after.text
                ));
            } else {
                self.synonyms.insert((&before.name, &after.name));
            }
        }
        let (before, after) = (old.frame.join("; "), new.frame.join("; "));
        if !self.old.is_format_1 && !self.is_same_text(&before, &after) {
            details.push(format!("its bases, virtual methods, unions and bit-fields went from ({before}) to ({after})"));
        }
        let is_reported = |it: &Change| it.is_break() && instances.contains(&&it.name);
        if !details.is_empty() && !self.report.changes.iter().any(is_reported) {
            let mut change = Change::broken(Subject::Type, name);
            change.details = details;
            self.add(change.at(&new.origin).reaching(symbols));
        }
    }

    /// Whether two spellings differ only in types that were renamed.
    pub(super) fn is_same_text(&self, old: &str, new: &str) -> bool {
        let marks =
            |text: &str| text.replace(|c: char| crate::abi::is_word_char(c) || c == ' ', "");
        let is_renamed = |(a, b): (&str, &str)| {
            let unqualified = crate::abi::unqualified;
            a == b
                || self
                    .renamed_types
                    .iter()
                    .any(|it| (unqualified(it.0), unqualified(it.1)) == (a, b))
        };
        marks(old) == marks(new)
            && words(old).count() == words(new).count()
            && words(old).zip(words(new)).all(is_renamed)
    }
}

/// `Box<_, _ *>` for `Box<T, U *>`.
fn without_parameters(name: &str) -> (&str, String) {
    let (stem, list) = name.split_once('<').unwrap_or((name, ""));
    (stem, list.replace(crate::abi::is_word_char, ""))
}
