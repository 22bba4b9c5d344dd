//! The names of the guard's rules, and the overrides that a person gives them.

use serde::{Deserialize, Serialize};

use crate::sys::error::{Error, Result, suggest};
use crate::sys::text::{fits, one_line};

macro_rules! rules {
    ($($rule:ident = $name:literal,)*) => {
        /// docs/abi.md says what each covers, and what evidence it needs.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Rule { $(#[serde(rename = $name)] $rule,)* }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$rule,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$rule => $name,)* }
            }
        }
    };
}

rules! {
    LeakedSymbol = "leaked-symbol",
    PrivateMember = "private-member",
    OtherLibrary = "other-library",
    PrivateHeader = "private-header",
    OtherPlatform = "other-platform",
    UnusableHeader = "unusable-header",
    CxxWrapper = "cxx-wrapper",
    ReleaseLabel = "release-label",
    ConfigureResult = "configure-result",
    EndMarker = "end-marker",
    AllFlags = "all-flags",
    WiderRange = "wider-range",
    Placeholder = "placeholder",
    SelfSized = "self-sized",
    LibraryAllocated = "library-allocated",
    NeverDerived = "never-derived",
    RewrittenMacro = "rewritten-macro",
    DependencyMacro = "dependency-macro",
    NoHarm = "no-harm",
}

/// A person's decision for the subjects that a pattern names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Override {
    pub rule: Rule,
    pub subject: String,
    pub sets_aside: bool,
    pub reason: String,
}

impl Override {
    pub fn new(rule: &str, subject: &str, sets_aside: bool, reason: &str) -> Result<Self> {
        let is_named = |it: &&Rule| it.name().eq_ignore_ascii_case(rule.trim());
        let Some(&rule) = Rule::ALL.iter().find(is_named) else {
            let error = Error::input(format!("the ABI guard has no rule `{rule}`"));
            return Err(error.hint(suggest(rule, Rule::ALL.iter().map(|it| it.name()))));
        };
        let (name, subject) = (rule.name(), subject.trim());
        if subject.is_empty() {
            let error = Error::input(format!("the override of `{name}` has no subject"));
            return Err(error.hint("give a name as the report prints it, in which `*` may stand"));
        } else if reason.trim().is_empty() {
            let message = format!("the override of `{name}` for `{subject}` has no reason");
            return Err(Error::input(message).hint("say how you know"));
        }
        Ok(Self {
            rule,
            subject: subject.to_owned(),
            sets_aside,
            reason: one_line(reason),
        })
    }

    pub fn covers(&self, rule: Rule, subject: &str) -> bool {
        // The report prints a C++ function with its parameters, and a macro with parameters as `NAME()`.
        let names = [subject, subject.split('(').next().unwrap_or(subject)];
        self.rule == rule && names.iter().any(|it| fits(&self.subject, it))
    }
}

impl Rule {
    /// Those that leave whole headers out.
    pub const OF_HEADERS: [Self; 5] = [
        Self::OtherLibrary,
        Self::PrivateHeader,
        Self::OtherPlatform,
        Self::UnusableHeader,
        Self::CxxWrapper,
    ];

    /// Whether what it sets aside is no part of this ABI at all, so that the releases are the same.
    pub fn is_outside_the_abi(self) -> bool {
        use Rule::*;
        matches!(
            self,
            LeakedSymbol
                | OtherLibrary
                | PrivateHeader
                | OtherPlatform
                | UnusableHeader
                | ReleaseLabel
                | DependencyMacro
        )
    }

    /// Its key in the report's `ignored`.
    pub fn counted_as(self) -> String {
        match self {
            Self::LeakedSymbol => "leaked_symbols_removed".to_owned(),
            Self::OtherLibrary => "changes_of_other_libraries".to_owned(),
            Self::ReleaseLabel => "version_labels".to_owned(),
            Self::EndMarker => "end_markers".to_owned(),
            other => other.name().replace('-', "_"),
        }
    }
}
