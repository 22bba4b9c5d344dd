//! Typedefs. One that changes is the cause for all that is written with it.

use std::collections::BTreeSet;

use super::Diff;
use super::shapes::Likeness;
use crate::abi::api::Typedef;
use crate::abi::report::{Change, Subject};
use crate::abi::shape::Shape;
use crate::abi::{unqualified, words};

impl<'a> Diff<'a> {
    pub(super) fn typedefs(&mut self) {
        let (old, new) = (&self.old.api.typedefs, &self.new.api.typedefs);
        let pairs = old
            .iter()
            .filter_map(|(name, old)| Some((name, old, new.get(name)?)));
        // One whose text is as it was may only follow another, which then goes first.
        let (mut same_text, other_text): (Vec<_>, Vec<_>) =
            pairs.partition(|it| it.1.text == it.2.text);
        for (name, old, new) in other_text {
            self.typedef(name, old, new);
        }
        loop {
            let count = same_text.len();
            same_text.retain(|(name, old, _)| {
                let cause = self.typedef_cause(&old.text);
                let entry = cause.map(|it| (unqualified(name), it));
                self.broken_typedefs.extend(entry);
                cause.is_none()
            });
            if same_text.len() == count {
                break;
            }
        }
        for (name, old, new) in same_text {
            self.typedef(name, old, new);
        }
    }

    fn typedef(&mut self, name: &'a str, old: &'a Typedef, new: &'a Typedef) {
        // Records, enums and array bounds are judged where they are defined or used.
        let is_named = |it: &Typedef| it.shape.core().type_name().is_some();
        let detail = if old.align != new.align {
            "its alignment changed".to_owned()
        } else if is_named(old) && is_named(new)
            || matches!(old.shape, Shape::Array(..))
            || self.likeness(&old.shape, &new.shape) < Likeness::Doubtful
        {
            return;
        } else {
            format!("it went from {} to {}", old.shape, new.shape)
        };
        self.broken_typedefs
            .insert(unqualified(name), self.report.changes.len());
        let change = Change::broken(Subject::Type, name);
        let change = change.at(&new.origin).between(&old.text, &new.text);
        let symbols = old.shape.type_name().map(|it| self.reach.of(it));
        self.add(change.detail(detail).reaching(symbols.unwrap_or_default()));
    }

    fn typedef_cause(&self, text: &str) -> Option<usize> {
        words(text).find_map(|it| self.broken_typedefs.get(it).copied())
    }

    /// Files symbols under the broken typedefs in a text. Returns whether it has any.
    pub(super) fn blame_typedef(&mut self, text: &str, symbols: &BTreeSet<String>) -> bool {
        for cause in words(text).filter_map(|it| self.broken_typedefs.get(it)) {
            self.report.changes[*cause].symbols.extend(symbols.clone());
        }
        self.typedef_cause(text).is_some()
    }
}
