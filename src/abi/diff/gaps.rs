//! Names what could not be compared, so that silence never passes for sameness.

use std::collections::BTreeSet;

use super::Diff;
use crate::abi::release::{Coverage, Release, Standing};
use crate::abi::report::{Gap, some_of};
use crate::abi::symbol::demangle;

impl Diff<'_> {
    fn gap(&mut self, what: impl Into<String>, why: impl Into<String>) {
        let (what, why) = (what.into(), why.into());
        self.report.not_checked.push(Gap { what, why });
    }

    pub(super) fn gaps(&mut self) {
        let is_bare = |it: &Release| it.headers.values().all(|it| *it == Coverage::Private);
        let bare = match (is_bare(self.old), is_bare(self.new)) {
            (true, true) => Some("there are no headers"),
            (true, false) => Some("the old release has no headers"),
            (false, true) => Some("the new release has no headers"),
            (false, false) => None,
        };
        if let Some(bare) = bare {
            self.gap(
                "types and constants",
                format!("{bare}, so only the exports were judged"),
            );
        }
        let names: BTreeSet<&String> = self
            .old
            .headers
            .keys()
            .chain(self.new.headers.keys())
            .collect();
        let mut wrappers = Vec::new();
        for name in names {
            match (self.old.headers.get(name), self.new.headers.get(name)) {
                (Some(Coverage::Unparsed(_)), Some(Coverage::Unparsed(why))) => self.gap(name, why),
                (Some(Coverage::Unparsed(why)), _) => {
                    self.gap(name, format!("in the old release, {why}"))
                }
                (_, Some(Coverage::Unparsed(why))) => {
                    self.gap(name, format!("in the new release, {why}"))
                }
                (old, new) if old == new || bare.is_some() => {}
                (Some(Coverage::Wrapper(_)), _) | (_, Some(Coverage::Wrapper(_))) => {
                    wrappers.push(name)
                }
                (Some(Coverage::Parsed), Some(Coverage::Private)) => {
                    self.gap(name, "it has become private")
                }
                _ => {}
            }
        }
        if !wrappers.is_empty() {
            self.gap(
                some_of(wrappers),
                "changed, but C++ wrappers of a C library are no part of its ABI",
            );
        }
        let exports = self.old.exports().chain(self.new.exports());
        let unread =
            exports.filter(|export| export.standing == Standing::Unread && !export.superseded);
        let unread: BTreeSet<String> = unread.map(|export| demangle(&export.name)).collect();
        if !unread.is_empty() && bare.is_none() {
            self.gap(
                format!("the types of {}", some_of(unread)),
                "no declaration of them could be read",
            );
        }
    }
}
