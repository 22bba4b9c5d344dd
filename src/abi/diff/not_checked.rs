//! Names what could not be compared, so that silence never passes for sameness.

use std::collections::BTreeSet;

use super::Diff;
use super::rulings::Ruling;
use crate::abi::release::{Coverage, Release, Standing};
use crate::abi::report::{IN_OLD_RELEASE, Subject};
use crate::abi::rules::{Rule, Support};
use crate::debian::symbol::demangle;
use crate::sys::text::some_of;

impl Diff<'_> {
    pub(super) fn list_not_checked(&mut self) {
        use Coverage::{Omitted, Parsed, Private, SetAside, Unparsed, Wrapper};
        let is_bare = |it: &Release| {
            let is_unseen = |it: &Coverage| matches!(it, Private | Omitted(_) | SetAside(..));
            it.headers.values().all(is_unseen)
                && (it.exports().any(|it| it.counts())
                    || it.headers.values().any(|it| *it == Private))
        };
        let bare = match (is_bare(self.old), is_bare(self.new)) {
            (true, true) => Some("there are no headers"),
            (true, false) => Some("the old release has no headers"),
            (false, true) => Some("the new release has no headers"),
            (false, false) => None,
        };
        if let Some(bare) = bare {
            let why = format!("{bare}, so only the exports were judged");
            self.report.add_not_checked("types and constants", why);
        }
        for name in BTreeSet::from_iter(self.old.headers.keys().chain(self.new.headers.keys())) {
            let (old, new) = (self.old.headers.get(name), self.new.headers.get(name));
            let unread = match (old, new) {
                (Some(Unparsed(_)), Some(Unparsed(why))) => Some(why.clone()),
                // No rule covers a header that old programs could include.
                (Some(Parsed), Some(SetAside(_, why))) | (_, Some(Unparsed(why))) => {
                    Some(format!("in the new release, {why}"))
                }
                (_, Some(Private)) => None,
                (Some(Unparsed(why)), _) => Some(format!("{IN_OLD_RELEASE}, {why}")),
                _ => None,
            };
            let has_changed = old != new && bare.is_none();
            let left_out = [new, old].into_iter().flatten().find_map(|it| match it {
                Wrapper(_) if has_changed => Some((Rule::CxxWrapper, "it changed")),
                Omitted(rule) => Some((*rule, "it was not read")),
                SetAside(rule, why) => Some((*rule, why.as_str())),
                _ => None,
            });
            if let Some(why) = unread {
                self.report.add_unread(name, why, self.overrides);
            } else if let Some((rule, what)) = left_out {
                // A baseline may hold a header as left out that an override has since brought in.
                let rules = [(rule, Support::Shown)];
                if let Ruling::Doubtful(why) = self.rule_on(Subject::Header, name, what, &rules) {
                    self.report.add_unread(name, why, &[]);
                }
            } else if (old, new) == (Some(&Parsed), Some(&Private)) && bare.is_none() {
                self.report.add_not_checked(name, "it has become private");
            }
        }
        if self.old.is_format_1 && self.old.pointer_bits() == 32 {
            self.report.add_not_checked(
                "the widths of time_t and off_t",
                "the baseline does not hold them; `debflavor abi accept` records them",
            );
        }
        let exports = self.old.exports().chain(self.new.exports());
        let unread =
            exports.filter(|export| export.standing == Standing::Unread && !export.superseded);
        let unread: BTreeSet<String> = unread.map(|export| demangle(&export.name)).collect();
        if !unread.is_empty() && bare.is_none() {
            let why = "no declaration of them could be read";
            let what = format!("the types of {}", some_of(unread));
            self.report.add_not_checked(what, why);
        }
    }
}
