//! Macros that are code. Their text is not the compiler's reading of it, so only a changed value
//! or field in code of the same form counts as a break.

use super::Diff;
use super::constants::{is_same_value, values};
use crate::abi::names;
use crate::abi::report::{Action, Change, Subject, Verdict};

impl Diff<'_> {
    pub(super) fn macros(&mut self) {
        let values = (values(&self.old.api), values(&self.new.api));
        for (name, old) in &self.old.api.macros {
            let Some(new) = self.new.api.macros.get(name) else {
                continue;
            };
            let [before, after] = [old, new].map(|it| {
                Vec::from_iter(it.body.split(' ').filter(|it| !matches!(*it, "(" | ")")))
            });
            let (mut breaks, mut differs) = (false, before.len() != after.len());
            for (index, (a, b)) in before
                .iter()
                .copied()
                .zip(after.iter().copied())
                .enumerate()
            {
                let x = values.0.get(a).map_or(a, String::as_str);
                let y = values.1.get(b).map_or(b, String::as_str);
                if a == b || self.synonyms.contains(&(a, b)) || is_same_value(x, y) {
                    continue;
                }
                let is_value =
                    |it: &str| it.starts_with(|c: char| c.is_ascii_digit() || "-$".contains(c));
                let is_field = index > 0 && matches!(before[index - 1], "." | "->");
                // Another of the library's named values is a new default, and the old one still holds.
                let is_choice = x != a && y != b && values.1.contains_key(a);
                match is_field || is_value(x) && is_value(y) && !is_choice {
                    true => breaks = true,
                    false => differs = true,
                }
            }
            if (breaks || differs) && !names::is_version(name) {
                let verdict = if differs {
                    Verdict::Compatible
                } else {
                    Verdict::Break
                };
                let called = before
                    .iter()
                    .filter(|it| self.old.api.declarations.contains_key(**it));
                let change = Change::new(verdict, Subject::Macro, Action::Changed, name);
                let change = change.at(&new.origin).between(&old.body, &new.body);
                self.add(change.reaching(called.map(|it| (*it).to_owned())));
            }
        }
    }
}
