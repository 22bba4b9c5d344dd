//! Applies the rules and their overrides to a difference that has been found.

use super::Diff;
use crate::abi::report::{Change, SetAside, Subject};
use crate::abi::rules::{Override, Rule, Support, overriding};

/// The rules that could cover a difference, each with how well it does.
pub(super) type Candidates<'a> = &'a [(Rule, Support)];

pub(super) enum Ruling {
    SetAside(Rule),
    /// A break that is not certain, with the reason for the doubt.
    Doubtful(String),
    Stands,
}

impl Diff<'_> {
    /// Enters the difference in the report if a rule sets it aside.
    pub(super) fn rule_on(
        &mut self,
        subject: Subject,
        name: &str,
        what: &str,
        candidates: Candidates,
    ) -> Ruling {
        let (mut doubt, mut chosen) = (None, None);
        for &(rule, support) in candidates {
            let label = rule.name();
            match (overriding(self.overrides, rule, name), support) {
                (Some(it), _) if it.sets_aside => chosen = Some((rule, Some(it.reason.clone()))),
                (Some(Override { reason, .. }), Support::Shown) => {
                    doubt = Some(format!("`{label}` is overridden for `{name}`: {reason}"));
                }
                (None, Support::Shown) => chosen = chosen.or(Some((rule, None))),
                (None, Support::Suggested) if doubt.is_none() => {
                    let why =
                        format!("a name suggests `{label}` for `{name}`, but nothing shows that");
                    doubt = Some(why);
                }
                _ => {}
            }
        }
        let Some((rule, reason)) = chosen else {
            return doubt.map_or(Ruling::Stands, Ruling::Doubtful);
        };
        self.report.set_aside.insert(SetAside {
            rule,
            name: name.to_owned(),
            subject,
            what: what.to_owned(),
            reason,
        });
        Ruling::SetAside(rule)
    }

    /// Reports a break, or returns the rule that sets it aside.
    pub(super) fn add_unless_set_aside(
        &mut self,
        change: Change,
        candidates: Candidates,
    ) -> Option<Rule> {
        match self.rule_on(change.subject, &change.name, &change.summary(), candidates) {
            Ruling::SetAside(rule) => return Some(rule),
            Ruling::Doubtful(why) => self.add(change.certain(false).detail(why)),
            Ruling::Stands => self.add(change),
        }
        None
    }
}
