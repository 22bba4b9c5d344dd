//! Default arguments and the initialisers of members, which programs have compiled in.

use super::Diff;
use super::constants::is_same_value;
use crate::abi::report::{Change, Subject};
use crate::abi::{unqualified, words};

impl Diff<'_> {
    pub(super) fn defaults(&mut self) {
        for (name, old) in &self.old.api.defaults {
            let Some(new) = self.new.api.defaults.get(name) else {
                continue;
            };
            if is_same_value(&old.value, &new.value) || self.is_same_text(&old.value, &new.value) {
                continue;
            }
            let change = Change::broken(Subject::Default, name);
            let change = change
                .at(&new.origin)
                .between(&old.value, &new.value)
                .certain(false);
            let used = Vec::from_iter(words(&old.text).filter(|_| old.text == new.text));
            let leader = self
                .moved_values
                .iter()
                .find(|it| used.contains(&unqualified(it.0)));
            match leader.map(|it| *it.1) {
                Some(fate) => self.follow(fate, change),
                None => {
                    let rules = [self.as_label(name, &old.value, &new.value)];
                    self.add_unless_set_aside(change, &rules);
                }
            }
        }
    }
}
