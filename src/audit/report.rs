//! The audit's result, with waivers applied.

use std::fmt;

use serde::Serialize;

use super::finding::{Finding, Rule, Severity};
use crate::profile::is_own_reason;
use crate::profile::schema::Waiver;
use crate::sys::error::{Error, Result, suggest};
use crate::sys::text::some_of;
use crate::sys::text::{fits, shell_word};

/// How many findings of one kind in one package the text spells out. Errors have no limit.
const SPELLED_OUT: usize = 5;

/// What the audit found. It displays as `check` prints it.
#[derive(Debug, Serialize)]
pub struct Report {
    format: u32,
    /// The names of those that were audited.
    pub packages: Vec<String>,
    errors: usize,
    /// Errors, then warnings, then what is waived.
    pub findings: Vec<Finding>,
    /// What this host could not judge.
    pub not_checked: Vec<Finding>,
}

/// Refuses a waiver that could never apply, or that gives no reason.
pub fn check_waivers(waivers: &[Waiver]) -> Result<()> {
    for Waiver {
        finding, reason, ..
    } in waivers
    {
        if !Rule::NAMES.contains(&finding.as_str()) {
            let message = format!("a waiver names `{finding}`, which is no finding");
            return Err(Error::input(message).hint(suggest(finding, Rule::NAMES)));
        }
        if reason.trim().is_empty() {
            return Err(Error::input(format!(
                "the waiver of `{finding}` gives no reason"
            )));
        }
    }
    Ok(())
}

/// Whether a lintian tag, with or without a context, takes in this hint of lintian's.
pub fn names_hint(tag: &str, hint: &str) -> bool {
    fits(tag, hint) || hint.split(' ').next() == Some(tag)
}

fn covers(waiver: &Waiver, finding: &Finding) -> bool {
    let matches = if finding.rule == Rule::Lintian {
        names_hint
    } else {
        fits
    };
    let mut subject = waiver.subject.iter();
    waiver.finding == finding.rule.name() && subject.all(|it| matches(it, &finding.subject))
}

/// Without profiles, there is nowhere to write a waiver.
fn how_to_waive(finding: &Finding, has_profiles: bool) -> String {
    let what = format!("{}:{}", finding.rule.name(), finding.subject);
    match has_profiles {
        true => format!("debflavor waive {} --reason TEXT", shell_word(&what)),
        false => format!("--waive {}", shell_word(&format!("{what}=TEXT"))),
    }
}

impl Report {
    pub(super) fn new(
        packages: Vec<String>,
        mut findings: Vec<Finding>,
        has_profiles: bool,
    ) -> Self {
        for error in findings
            .iter_mut()
            .filter(|it| it.severity == Severity::Error)
        {
            error.waive = Some(how_to_waive(error, has_profiles));
        }
        findings.sort();
        let mut seen = std::collections::BTreeSet::new();
        findings.retain(|it| seen.insert((it.rule, it.package.clone(), it.subject.clone())));
        let (not_checked, findings) = findings
            .into_iter()
            .partition(|it| it.severity == Severity::NotChecked);
        let mut report = Self {
            format: 1,
            packages,
            errors: 0,
            findings,
            not_checked,
        };
        report.waive(&[]);
        report
    }

    pub(crate) fn waive(&mut self, waivers: &[Waiver]) {
        for finding in &mut self.findings {
            let (void, valid): (Vec<_>, Vec<_>) = (waivers.iter().filter(|it| covers(it, finding)))
                .partition(|it| is_own_reason(&it.reason));
            if let Some(waiver) = valid.first() {
                finding.severity = Severity::Waived;
                (finding.reason, finding.waive) = (Some(waiver.reason.clone()), None);
            } else if !void.is_empty() {
                finding.message +=
                    "\nits waiver does not count, since the reason still begins with `Review:`";
            }
        }
        self.findings.sort();
        self.errors = self.errors().count();
    }

    fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(|it| it.severity == Severity::Error)
    }

    fn summary(&self) -> String {
        let count = |severity| {
            self.findings
                .iter()
                .filter(|it| it.severity == severity)
                .count()
        };
        let counted = |count: usize, noun: &str| {
            format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
        };
        format!(
            "{}: {}, {}, {} waived, {} not checked",
            counted(self.packages.len(), "package"),
            counted(self.errors, "error"),
            counted(count(Severity::Warning), "warning"),
            count(Severity::Waived),
            self.not_checked.len()
        )
    }

    /// Fails if there is an error that is not waived.
    pub fn judge(&self) -> Result<()> {
        let names = crate::sys::text::distinct(self.errors().map(|it| it.rule.name()));
        if names.is_empty() {
            return Ok(());
        }
        Err(
            Error::judged(format!("the audit failed: {}", names.join(", ")))
                .hint("mend each fault, or waive it as the report shows, with your reason as TEXT"),
        )
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        let alike = |a: &Finding, b: &Finding| {
            (a.severity, a.rule, &a.package) == (b.severity, b.rule, &b.package)
        };
        for group in self
            .findings
            .chunk_by(alike)
            .chain(self.not_checked.chunk_by(alike))
        {
            write_group(&mut text, group)?;
        }
        // A package's file names must not drive the terminal.
        let text = text.replace(|c: char| c.is_control() && c != '\n', "?");
        writeln!(f, "{text}Audited {}", self.summary())
    }
}

fn write_group(text: &mut impl fmt::Write, group: &[Finding]) -> fmt::Result {
    let Finding {
        severity,
        rule,
        package,
        ..
    } = &group[0];
    let (label, shown) = match severity {
        Severity::Error => ("error", group.len()),
        Severity::Warning => ("warning", SPELLED_OUT),
        Severity::Waived => ("waived", SPELLED_OUT),
        Severity::NotChecked => ("not checked", SPELLED_OUT),
    };
    let (first, rest) = group.split_at(group.len().min(shown));
    for (index, finding) in first.iter().enumerate() {
        let (name, subject, message) = (rule.name(), &finding.subject, &finding.message);
        writeln!(
            text,
            "{label}: {name}: {package}: {subject}\n  {}",
            message.replace('\n', "\n  ")
        )?;
        if let Some(reason) = &finding.reason {
            let lead = if *severity == Severity::Waived {
                "reason"
            } else {
                "not an error"
            };
            writeln!(text, "  {lead}: {reason}")?;
        }
        let comes_again = first
            .get(index + 1)
            .is_some_and(|next| next.fix == finding.fix && finding.waive.is_none());
        if let Some(fix) = finding
            .fix
            .as_ref()
            .filter(|_| *severity != Severity::Waived && !comes_again)
        {
            writeln!(text, "  fix: {fix}")?;
        }
        if let Some(waive) = &finding.waive {
            writeln!(text, "  or waive it: {waive}")?;
        }
    }
    if !rest.is_empty() {
        writeln!(
            text,
            "  likewise (--json has each): {}",
            some_of(rest.iter().map(|it| &it.subject))
        )?;
    }
    writeln!(text)
}

#[cfg(test)]
mod tests {
    use super::fits;

    #[test]
    fn only_a_star_is_special() {
        assert!(fits("a[1]?*", "a[1]?/b") && fits("**.h", "a/b.h") && fits("f(char*)", "f(char*)"));
        assert!(!fits("a?", "ab") && !fits("a", "ab"));
    }
}
