//! The types of the functions and variables that both releases export.

use std::collections::BTreeSet;

use super::Diff;
use super::shapes::Likeness;
use crate::abi::api::Declaration;
use crate::abi::release::Release;
use crate::abi::report::{Action, Change, Subject, Verdict};
use crate::abi::shape::{Shape, Signature};
use crate::debian::symbol::demangle;

impl<'a> Diff<'a> {
    pub(super) fn declarations(&mut self) {
        let names = |it: &'a Release| BTreeSet::from_iter(it.exports().map(|it| it.name.as_str()));
        let (old, new) = (&self.old.api.declarations, &self.new.api.declarations);
        for name in names(self.old).intersection(&names(self.new)) {
            match (old.get(*name), new.get(*name)) {
                (Some(old), Some(new)) => self.declaration(name, old, new),
                (Some(old), None) if self.new.is_only_kept(name) => {
                    let change = Change::compatible(subject(old), Action::Changed, &demangle(name));
                    let detail = "it is still exported, and no longer declared";
                    self.add_if_visible(&old.origin, change.detail(detail));
                }
                _ => {}
            }
        }
    }

    fn declaration(&mut self, symbol: &'a str, old: &'a Declaration, new: &'a Declaration) {
        let (name, symbols) = (demangle(symbol), BTreeSet::from([symbol.to_owned()]));
        let [before, after] = [old, new].map(|it| it.text.replace("const ", ""));
        if before == after
            && new.is_const == old.is_const
            && self.blame_typedef(&old.text, &symbols)
        {
            return;
        }
        let mut findings = match (&old.shape, &new.shape) {
            (Shape::Function(old), Shape::Function(new)) => self.signature(old, new),
            (old, new) => {
                let detail = format!("its type went from {old} to {new}");
                vec![(self.likeness(old, new), detail)]
            }
        };
        let mut differs = |likeness, detail: &str| findings.push((likeness, detail.to_owned()));
        if old.this.is_some() != new.this.is_some() {
            differs(Likeness::Different, "only one of the two is static");
        }
        if new.is_const && !old.is_const {
            differs(Likeness::Doubtful, "programs can no longer write it");
        }
        let is_layout = subject(old) == Subject::Variable;
        findings.retain(|&(it, _)| {
            it != Likeness::Same && !self.blame_constant(it, &name, &symbols, is_layout)
        });
        let Some(worst) = findings.iter().map(|it| it.0).max() else {
            return;
        };
        let is_preserved = self.preserved.contains(symbol);
        let verdict = Verdict::of(worst > Likeness::Alike && !is_preserved);
        let mut change = Change::new(verdict, subject(old), Action::Changed, &name)
            .certain(worst == Likeness::Different);
        change.details = findings.into_iter().map(|it| it.1).collect();
        if is_preserved {
            change = change.detail("its old symbol version is still exported");
        }
        let change = change.at(&new.origin).between(&old.text, &new.text);
        self.add(change.reaching(symbols));
    }

    fn signature(&mut self, old: &'a Signature, new: &'a Signature) -> Vec<(Likeness, String)> {
        use Shape::{Enum, Float, Integer, Pointer, Void};
        let mut findings = Vec::new();
        let mut differs = |likeness, detail: &str| findings.push((likeness, detail.to_owned()));
        let (before, after) = (old.parameters.len(), new.parameters.len());
        let is_known = !old.is_open() && !new.is_open();
        // The library overlooks arguments at the end, though old programs mean something by them.
        let is_cut = after < before && old.parameters[..after] == new.parameters[..];
        if before != after && is_known {
            let detail = format!("its parameters went from {before} to {after}");
            match is_cut {
                true => differs(Likeness::Doubtful, &detail),
                false => differs(Likeness::Different, &detail),
            }
        }
        if old.variadic != new.variadic && is_known {
            differs(Likeness::Different, "only one of the two takes `...`");
        }
        if old.convention != new.convention {
            differs(Likeness::Different, "its calling convention changed");
        }
        if before == after && is_reordered(old, new) {
            differs(Likeness::Doubtful, "its parameters changed places");
        }
        let pairs = old.parameters.iter().zip(&new.parameters);
        for (((_, old), (_, new)), number) in pairs.filter(|_| before == after).zip(1..) {
            let detail = format!("parameter {number} went from {old} to {new}");
            differs(self.likeness_in_call(old, new), &detail);
        }
        let (old, new) = (&old.result, &new.result);
        let likeness = match (old, new) {
            // Old callers overlook a result in a register.
            (Void, Integer { .. } | Float { .. } | Enum { .. } | Pointer(_)) => Likeness::Alike,
            // They read the low part of the register, which is enough while the values fit.
            (Integer { bits, .. } | Enum { bits, .. }, Integer { bits: wider, .. })
                if bits < wider && *wider <= 64 =>
            {
                Likeness::Doubtful
            }
            _ => self.likeness_in_call(old, new),
        };
        differs(likeness, &format!("its result went from {old} to {new}"));
        findings
    }
}

/// The same names in another order: `(width, height)` became `(height, width)`.
fn is_reordered(old: &Signature, new: &Signature) -> bool {
    let names = |it: &Signature| Vec::from_iter(it.parameters.iter().map(|it| it.0.clone()));
    let (mut old, mut new) = (names(old), names(new));
    let moved = old != new && !old.contains(&String::new());
    old.sort();
    new.sort();
    moved && old == new
}

fn subject(declaration: &Declaration) -> Subject {
    match declaration.shape {
        Shape::Function(_) => Subject::Function,
        _ => Subject::Variable,
    }
}
