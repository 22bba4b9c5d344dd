//! The report as people read it.

use std::fmt;

use serde::Serialize;

use super::{Action, Change, NotChecked, Report, Subject, Verdict};
use crate::abi::rules::Rule;
use crate::abi::shorten;
use crate::sys::text::{distinct, shell_word, some_of};

// Words are those of the JSON, where those are words.
impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotChecked => f.write_str("not checked"),
            _ => self.serialize(f),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SymbolVersion => f.write_str("symbol version"),
            Self::Inline => f.write_str("inline function"),
            _ => self.serialize(f),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_DETAILS: usize = 12;
        write!(f, "  {}", self.title())?;
        match (&self.header, self.line) {
            (Some(header), Some(line)) => write!(f, " ({header}:{line})")?,
            (Some(header), None) => write!(f, " ({header})")?,
            _ => {}
        }
        if let Some(feature) = &self.feature {
            write!(f, " [{feature}]")?;
        }
        writeln!(f)?;
        if self.action == Action::Added && !self.is_break() {
            return Ok(());
        }
        for (label, text) in [("old", &self.old), ("new", &self.new)] {
            if let Some(text) = text {
                writeln!(f, "    {label}: {text}")?;
            }
        }
        for detail in self.details.iter().take(SHOWN_DETAILS) {
            writeln!(f, "    {}", shorten(detail))?;
        }
        if self.details.len() > SHOWN_DETAILS {
            let more = self.details.len() - SHOWN_DETAILS;
            writeln!(f, "    and {more} more, which --json lists")?;
        }
        if self.reaches.iter().any(|name| *name != self.name) {
            writeln!(f, "    reaches: {}", some_of(&self.reaches))?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (heading, certain, experimental) in [
            ("Breaks", Some(true), false),
            (
                "Breaks in experimental API that has shipped",
                Some(true),
                true,
            ),
            ("Breaks that are not certain", Some(false), false),
            (
                "Breaks that are not certain, in experimental API that has shipped",
                Some(false),
                true,
            ),
            ("Compatible changes", None, false),
            ("Compatible changes in experimental API", None, true),
        ] {
            let belongs = |it: &&Change| (it.certain, it.experimental) == (certain, experimental);
            let changes = self.changes.iter().filter(belongs);
            section(f, heading, changes.map(Change::to_string))?;
            if (certain, experimental) == (Some(false), true) {
                self.how_to_accept(f)?;
            }
        }
        let set_aside = Rule::ALL.iter().map(|it| self.set_aside_by(*it));
        section(f, "Set aside", set_aside)?;
        let line = |it: &NotChecked| format!("  {}: {}\n", it.what, it.why);
        section(f, "Not checked", self.not_checked.iter().map(line))?;
        if let Some(header) = self.unread.first() {
            writeln!(
                f,
                "If a header needs a macro or a folder, give it with --cflags (in a profile, `abi.flags`).\n\
                 If programs are not meant to include it, give --private-header {} (`abi.private-headers`).\n",
                shell_word(header)
            )?;
        }
        let mut changes = self.changes.iter();
        let unreached = changes.any(|it| it.is_break() && it.symbols.is_empty());
        let importers = self.importers.iter().map(|importer| {
            let state = if !importer.links {
                "does not link the library"
            } else if !importer.imports.is_empty() {
                &format!("imports {}", some_of(&importer.imports))
            } else if unreached {
                "imports nothing that broke, but may have the old values or code compiled in"
            } else {
                "imports nothing that broke"
            };
            format!("  {}: {state}\n", importer.package)
        });
        section(f, "Reverse dependencies", importers)?;
        write!(f, "Verdict: {}", self.verdict)?;
        let broken = self.broken_sonames();
        if !broken.is_empty() {
            write!(f, ", under the old soname {}", some_of(broken))?;
        } else if self.verdict == Verdict::Break {
            write!(f, ", under a new soname")?;
        } else if self.verdict == Verdict::Incomplete {
            write!(f, ", since {} could not be read", some_of(&self.unread))?;
        } else if !self.not_checked.is_empty() && self.verdict != Verdict::NotChecked {
            write!(f, ", as far as it was checked")?;
        }
        writeln!(f)
    }
}

impl Report {
    fn how_to_accept(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_doubt = |it: &&Change| it.certain == Some(false) && !it.sonames.is_empty();
        self.changes.iter().find(is_doubt).map_or(Ok(()), |first| {
            writeln!(
                f,
                "Headers cannot show whether those do harm. If you know that one does not, accept it:\n  \
                 --set-aside {} --reason TEXT\n  \
                 or, for a build, `debflavor abi accept --reason TEXT`\n",
                shell_word(&format!("{}:{}", Rule::NoHarm.name(), first.name))
            )
        })
    }

    /// A line for what the rule's evidence covers, and one for each reason that was given.
    fn set_aside_by(&self, rule: Rule) -> String {
        let entries = self.set_aside.iter().filter(|it| it.rule == rule);
        let line = |reason: &Option<String>| {
            let covered = entries.clone().filter(|it| it.reason == *reason);
            let names = some_of(distinct(covered.map(|it| shorten(&it.name))));
            let reason = reason.as_ref().map(|it| format!(" ({it})"));
            format!("  {}: {names}{}\n", rule.name(), reason.unwrap_or_default())
        };
        let reasons = distinct(entries.clone().map(|it| &it.reason));
        reasons.into_iter().map(line).collect()
    }
}

fn section(
    f: &mut fmt::Formatter<'_>,
    heading: &str,
    entries: impl Iterator<Item = String>,
) -> fmt::Result {
    match entries.collect::<String>() {
        text if text.is_empty() => Ok(()),
        text => writeln!(f, "{heading}:\n{text}"),
    }
}
