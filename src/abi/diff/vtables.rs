//! The order and the types of virtual methods.

use super::Diff;
use super::records::Findings;
use super::shapes::Likeness;
use crate::abi::api::{Record, Virtual};
use crate::abi::report::Subject;
use crate::abi::rules::{Rule, Support};
use crate::abi::unqualified;

impl<'a> Diff<'a> {
    pub(super) fn vtable(
        &mut self,
        class: &str,
        old: &'a Record,
        new: &'a Record,
        findings: &mut Findings,
    ) {
        let (before, after) = (&old.virtuals, &new.virtuals);
        let has = |slots: &[Virtual], name: &str| slots.iter().any(|it| it.name == name);
        for (index, slot) in before.iter().enumerate() {
            let name = &slot.name;
            let stands_for_it =
                |now: &&Virtual| now.name == *name || !has(after, name) && !has(before, &now.name);
            let is_in_place = after.get(index).filter(stands_for_it);
            let detail = match (is_in_place, after.iter().position(|it| it.name == *name)) {
                (Some(now), _) if self.likeness(&slot.shape, &now.shape) <= Likeness::Alike => {
                    self.synonyms
                        .insert((unqualified(name), unqualified(&now.name)));
                    continue;
                }
                (Some(now), _) => {
                    format!("virtual `{name}` went from {} to {}", slot.shape, now.shape)
                }
                (None, Some(moved)) => {
                    format!("virtual `{name}` moved from place {index} to {moved} in the vtable")
                }
                (None, None) => format!("virtual `{name}` is gone"),
            };
            findings.breaks.push(detail);
        }
        if after.len() > before.len() {
            let (count, other) = (before.len(), after.len());
            let detail = format!("its own virtual methods went from {count} to {other}");
            // The vtable of a program's own subclass ends before the new slots.
            let is_never_derived =
                old.is_final || old.is_sealed || self.reach.is_only_handed_out(class);
            let support = Support::when(is_never_derived && !self.reach.is_part(class));
            let rules = [(Rule::NeverDerived, support)];
            self.weigh((Subject::Type, class), vec![detail], &rules, findings);
        }
    }
}
