//! Class templates, which have no layout until a program or the library uses them.

use std::collections::BTreeSet;

use super::Diff;
use super::constants::is_same_value;
use crate::abi::api::{Template, TemplateField};
use crate::abi::report::{Action, Change, Subject};
use crate::abi::{is_word_char, unqualified, words};
use crate::debian::symbol::without_arguments;

impl<'a> Diff<'a> {
    pub(super) fn templates(&mut self) {
        let (old, new) = (&self.old.api.templates, &self.new.api.templates);
        let mut fresh = Vec::from_iter(new.iter().filter(|it| !old.contains_key(it.0)));
        for (name, before) in old {
            // A renamed parameter changes the name.
            let successor = || {
                let mut outlines = fresh.iter().map(|it| without_parameters(it.0));
                let index = outlines.position(|it| it == without_parameters(name))?;
                Some(fresh.remove(index).1)
            };
            match new.get(name).or_else(successor) {
                Some(after) => self.template(name, before, after),
                None => self.add_presence(Subject::Type, Action::Removed, name, &before.origin),
            }
        }
        for (name, after) in fresh.into_iter().filter(|_| !self.old.is_format_1) {
            self.add_presence(Subject::Type, Action::Added, name, &after.origin);
        }
    }

    fn template(&mut self, name: &'a str, old: &'a Template, new: &'a Template) {
        let stem = without_arguments(name);
        let mut instances = Vec::from_iter(self.old.api.records.keys());
        instances.retain(|it| it.contains('<') && without_arguments(it) == stem);
        let symbols: BTreeSet<String> = instances.iter().flat_map(|it| self.reach.of(it)).collect();
        for (constant, before) in &old.constants {
            if let Some(now) = new.constants.get(constant)
                && self.differs(before, now)
            {
                let name = format!("{stem}::{constant}");
                let change = Change::doubtful(Subject::Constant, &name, &new.origin);
                let rules = [self.as_label(&name, before, now)];
                self.add_unless_set_aside(change.between(before, now), &rules);
            }
        }
        let mut details = Vec::new();
        let (count, other) = (old.fields.len(), new.fields.len());
        if count != other {
            details.push(format!("its fields went from {count} to {other}"));
        }
        for (place, (before, after)) in (1..).zip(old.fields.iter().zip(&new.fields)) {
            let has_moved = |it: &TemplateField| it.name == before.name && it.name != after.name;
            if let Some(index) = new.fields.iter().position(has_moved) {
                let (name, now) = (&before.name, index + 1);
                details.push(format!("field `{name}` moved from place {place} to {now}"));
            } else if !self.is_same_text(&before.text, &after.text) {
                let (name, was, now) = (&after.name, &before.text, &after.text);
                details.push(format!("field `{name}` went from {was} to {now}"));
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

    /// Whether two values, or the expressions that stand for them, are really different.
    pub(super) fn differs(&self, old: &str, new: &str) -> bool {
        !is_same_value(old, new) && !self.is_same_text(old, new)
    }

    /// Whether two spellings differ only in types that were renamed.
    fn is_same_text(&self, old: &str, new: &str) -> bool {
        let marks = |text: &str| text.replace(|c: char| is_word_char(c) || c == ' ', "");
        let is_renamed = |(a, b): (&str, &str)| {
            let mut renamed = self.renamed_types.iter();
            a == b || renamed.any(|it| (unqualified(it.0), unqualified(it.1)) == (a, b))
        };
        marks(old) == marks(new)
            && words(old).count() == words(new).count()
            && words(old).zip(words(new)).all(is_renamed)
    }
}

/// `Box<_, _ *>` for `Box<T, U *>`.
fn without_parameters(name: &str) -> (&str, String) {
    let (stem, list) = name.split_once('<').unwrap_or((name, ""));
    (stem, list.replace(is_word_char, ""))
}
