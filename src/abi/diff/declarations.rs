//! The types of the functions and variables that both releases export.

use std::collections::BTreeSet;

use super::Diff;
use super::shapes::Likeness;
use crate::abi::api::Declaration;
use crate::abi::report::{Action, Change, Subject, Verdict};
use crate::abi::shape::{Shape, Signature};
use crate::debian::symbol::demangle;

impl<'a> Diff<'a> {
    pub(super) fn declarations(&mut self) {
        let names = |release: &'a crate::abi::release::Release| -> BTreeSet<&'a str> {
            release
                .exports()
                .map(|export| export.name.as_str())
                .collect()
        };
        for name in names(self.old).intersection(&names(self.new)) {
            match (
                self.old.api.declarations.get(*name),
                self.new.api.declarations.get(*name),
            ) {
                (Some(old), Some(new)) => self.declaration(name, old, new),
                (Some(old), None) if self.new.is_only_kept(name) => {
                    let change = Change::compatible(subject(old), Action::Changed, &demangle(name));
                    self.add_if_visible(
                        self.new,
                        &old.origin,
                        change.detail("it is still exported, and no longer declared"),
                    );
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
            (old, new) => vec![(
                self.likeness(old, new),
                format!("its type went from {old} to {new}"),
            )],
        };
        if old.this.is_some() != new.this.is_some() {
            findings.push((
                Likeness::Different,
                "only one of the two is static".to_owned(),
            ));
        }
        if new.is_const && !old.is_const {
            findings.push((
                Likeness::Doubtful,
                "programs can no longer write it".to_owned(),
            ));
        }
        findings.retain(|(likeness, _)| {
            *likeness != Likeness::Same
                && !self.blame_constant(
                    *likeness,
                    &name,
                    &symbols,
                    subject(old) == Subject::Variable,
                )
        });
        let Some(worst) = findings.iter().map(|it| it.0).max() else {
            return;
        };
        let is_preserved = self.preserved.contains(symbol);
        let verdict = if worst > Likeness::Alike && !is_preserved {
            Verdict::Break
        } else {
            Verdict::Compatible
        };
        let mut change = Change::new(verdict, subject(old), Action::Changed, &name)
            .certain(worst == Likeness::Different);
        change.details = findings.into_iter().map(|it| it.1).collect();
        if is_preserved {
            change = change.detail("its old symbol version is still exported");
        }
        self.add(
            change
                .at(&new.origin)
                .between(&old.text, &new.text)
                .reaching(symbols),
        );
    }

    fn signature(&mut self, old: &'a Signature, new: &'a Signature) -> Vec<(Likeness, String)> {
        let mut findings = Vec::new();
        let mut differs = |likeness, detail: &str| findings.push((likeness, detail.to_owned()));
        let (before, after) = (old.parameters.len(), new.parameters.len());
        let is_known = !old.is_open() && !new.is_open();
        // The library overlooks arguments at the end, though old programs mean something by them.
        let is_cut = after < before && old.parameters[..after] == new.parameters[..];
        if before != after && is_known {
            let likeness = if is_cut {
                Likeness::Doubtful
            } else {
                Likeness::Different
            };
            differs(
                likeness,
                &format!("its parameters went from {before} to {after}"),
            );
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
        let pairs = old
            .parameters
            .iter()
            .zip(&new.parameters)
            .filter(|_| before == after);
        for (((_, old), (_, new)), number) in pairs.zip(1..) {
            let likeness = self.likeness_in_call(old, new);
            findings.push((
                likeness,
                format!("parameter {number} went from {old} to {new}"),
            ));
        }
        let likeness = match (&old.result, &new.result) {
            // Old callers overlook a result in a register.
            (
                Shape::Void,
                Shape::Integer { .. }
                | Shape::Float { .. }
                | Shape::Enum { .. }
                | Shape::Pointer(_),
            ) => Likeness::Alike,
            // They read the low part of the register, which is enough while the values fit.
            (
                Shape::Integer { bits, .. } | Shape::Enum { bits, .. },
                Shape::Integer { bits: wider, .. },
            ) if bits < wider && *wider <= 64 => Likeness::Doubtful,
            (old, new) => self.likeness_in_call(old, new),
        };
        findings.push((
            likeness,
            format!("its result went from {} to {}", old.result, new.result),
        ));
        findings
    }
}

/// The same names in another order: `(width, height)` became `(height, width)`.
fn is_reordered(old: &Signature, new: &Signature) -> bool {
    let names =
        |it: &Signature| -> Vec<String> { it.parameters.iter().map(|it| it.0.clone()).collect() };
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
