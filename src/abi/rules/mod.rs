//! The named rules that set a difference aside.
//!
//! `diff` finds each difference and asks the files here how well a rule is supported.

pub mod code;
pub mod configuration;
pub mod labels;
pub mod markers;
pub mod placeholders;

pub use crate::profile::abi_rules::{Override, Rule};

/// How well a rule fits one difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Support {
    /// Only an override applies it.
    None,
    /// A name suggests it, and nothing shows it. The break is not certain.
    Suggested,
    Shown,
}

impl Support {
    pub fn when(is_shown: bool) -> Self {
        if is_shown { Self::Shown } else { Self::None }
    }

    /// For a rule that needs both a name and evidence.
    pub fn of(is_named: bool, has_evidence: impl FnOnce() -> bool) -> Self {
        match is_named {
            true if has_evidence() => Self::Shown,
            true => Self::Suggested,
            false => Self::None,
        }
    }
}

/// The override that decides a rule for a subject: the last one that covers it.
pub fn overriding<'a>(
    overrides: &'a [Override],
    rule: Rule,
    subject: &str,
) -> Option<&'a Override> {
    overrides.iter().rfind(|it| it.covers(rule, subject))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_rule_once() {
        let manual = include_str!("../../../docs/abi.md");
        for rule in Rule::ALL {
            let row = format!("\n| `{}` |", rule.name());
            assert_eq!(manual.matches(&row).count(), 1, "{row}");
        }
    }

    #[test]
    fn only_a_star_is_special_in_a_subject() {
        let covers = |pattern, subject| {
            Override::new("no-harm", pattern, true, "why")
                .unwrap()
                .covers(Rule::NoHarm, subject)
        };
        assert!(covers("a::f[abi:cxx11](int**)", "a::f[abi:cxx11](int**)"));
        assert!(covers("a::*", "a::f(int)") && covers("a::f", "a::f(int)"));
        assert!(!covers("FOO_?", "FOO_A") && !covers("FOO", "FOO_A"));
    }
}
