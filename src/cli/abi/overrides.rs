//! Overrides of the guard's rules, from flags.

use crate::abi::rules::Override;
use crate::sys::error::{Error, Result};

#[derive(Debug, clap::Args)]
pub struct Flags {
    /// Apply a rule to a subject, in which `*` may stand, though nothing shows that it fits
    #[arg(long, value_name = "RULE:SUBJECT", requires = "reason")]
    set_aside: Vec<String>,
    /// Keep a rule from setting a subject aside
    #[arg(long, value_name = "RULE:SUBJECT", requires = "reason")]
    keep: Vec<String>,
    /// Why; the report repeats it
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Flags {
    pub fn read(&self) -> Result<Vec<Override>> {
        let reason = self.reason.as_deref().unwrap_or_default();
        let given = self.set_aside.iter().map(|it| (it, true));
        let read = |(text, sets_aside): (&String, bool)| {
            let (rule, subject) = text.split_once(':').unwrap_or((text, ""));
            Override::new(rule, subject, sets_aside, reason)
        };
        let overrides = given
            .chain(self.keep.iter().map(|it| (it, false)))
            .map(read);
        match overrides.collect::<Result<Vec<_>>>()? {
            none if none.is_empty() && self.reason.is_some() => {
                Err(Error::input("--reason is given for nothing")
                    .hint("add --set-aside RULE:SUBJECT or --keep RULE:SUBJECT"))
            }
            overrides => Ok(overrides),
        }
    }
}
