//! The audit's result, with waivers applied.

use std::fmt;

use serde::Serialize;

use super::finding::{Finding, Rule, Severity, some_of};
use crate::error::{Error, Result, suggest};
use crate::profile::schema::Waiver;

/// How many findings of one kind in one package the text spells out.
const SPELLED_OUT: usize = 5;

#[derive(Debug, Serialize)]
pub struct Report {
    format: u32,
    packages: Vec<String>,
    errors: usize,
    findings: Vec<Finding>,
    not_checked: Vec<Finding>,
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

/// Whether a text fits a pattern in which only `*` is special.
pub fn fits(pattern: &str, text: &str) -> bool {
    let parts: Vec<String> = pattern.split('*').map(glob::Pattern::escape).collect();
    let mut pattern = parts.join("*");
    while pattern.contains("**") {
        pattern = pattern.replace("**", "*");
    }
    glob::Pattern::new(&pattern).is_ok_and(|it| it.matches(text))
}

fn covers(waiver: &Waiver, finding: &Finding) -> bool {
    waiver.finding == finding.rule.name()
        && waiver
            .subject
            .as_ref()
            .is_none_or(|it| fits(it, &finding.subject))
}

impl Report {
    pub(super) fn new(packages: Vec<String>, mut findings: Vec<Finding>) -> Self {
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

    pub fn waive(&mut self, waivers: &[Waiver]) {
        for finding in &mut self.findings {
            if let Some(waiver) = waivers.iter().find(|it| covers(it, finding)) {
                finding.severity = Severity::Waived;
                finding.reason = Some(waiver.reason.clone());
            }
        }
        self.findings.sort();
        self.errors = self.errors().count();
    }

    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(|it| it.severity == Severity::Error)
    }

    /// A waiver for just each of the errors that no profile can mend.
    pub fn waivers_of_upstreams_faults(&self, reason: &str) -> Vec<Waiver> {
        let faults = self.errors().filter(|it| it.rule.is_upstreams());
        let waiver = |(name, subject): (&str, &String)| Waiver {
            finding: name.to_owned(),
            subject: Some(subject.clone()),
            reason: reason.to_owned(),
        };
        let distinct = crate::text::distinct(faults.map(|it| (it.rule.name(), &it.subject)));
        distinct.into_iter().map(waiver).collect()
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

    pub fn judge(&self) -> Result<()> {
        let Some(first) = self.errors().next() else {
            return Ok(());
        };
        let names = crate::text::distinct(self.errors().map(|it| it.rule.name()));
        Err(Error::judged(format!("the audit failed: {}", names.join(", "))).hint(format!(
            "mend each fault, or waive it in project.toml:\n  [[waiver]]\n  finding = {:?}\n  subject = {:?}\n  reason = \"...\"",
            first.rule.name(),
            first.subject
        )))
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
        Severity::Error => ("error", 10 * SPELLED_OUT),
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
            .is_some_and(|next| next.fix == finding.fix);
        if let Some(fix) = finding
            .fix
            .as_ref()
            .filter(|_| *severity != Severity::Waived && !comes_again)
        {
            writeln!(text, "  fix: {fix}")?;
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
