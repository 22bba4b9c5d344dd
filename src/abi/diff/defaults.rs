//! Default arguments and the initialisers of members, which programs have compiled in.

use super::Diff;
use crate::abi::report::{Change, Subject};
use crate::abi::{unqualified, words};

impl Diff<'_> {
    pub(super) fn defaults(&mut self) {
        for (name, old) in &self.old.api.defaults {
            let Some(new) = self.new.api.defaults.get(name) else {
                continue;
            };
            if !self.differs(&old.value, &new.value) {
                continue;
            }
            let change = Change::doubtful(Subject::Default, name, &new.origin);
            let change = change.between(&old.value, &new.value);
            let used = Vec::from_iter(words(&old.text).filter(|_| old.text == new.text));
            let mut moved = self.moved_values.iter();
            let leader = moved.find(|it| used.contains(&unqualified(it.0)));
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
