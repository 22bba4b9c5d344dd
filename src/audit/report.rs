//! The audit's result, with waivers applied.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::finding::{Finding, Rule, Severity};
use super::rules::gpu_targets::Held;
use crate::profile::is_own_reason;
use crate::profile::schema::Waiver;
use crate::sys::error::{Error, Result, suggest};
use crate::sys::text::{fits, shell_word, some_of};

/// How many findings of one kind in one package the text spells out.
const SPELLED_OUT: usize = 5;
const SPELLED_OUT_ERRORS: usize = 20;
/// So many like warnings become one.
const SMALLEST_GROUP: usize = 4;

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
    #[serde(skip_serializing_if = "Held::is_empty")]
    gpu_targets: Held,
    /// The packages from before an adoption.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) compared_with: Option<String>,
}

/// Refuses a waiver that could never apply, or that gives no reason.
pub fn check_waivers(waivers: &[Waiver]) -> Result<()> {
    for waiver in waivers {
        let finding = &waiver.finding;
        if !Rule::NAMES.contains(&finding.as_str()) {
            let message = format!("a waiver names `{finding}`, which is no finding");
            return Err(Error::input(message).hint(suggest(finding, Rule::NAMES)));
        }
        if waiver.reason.trim().is_empty() {
            let message = format!("the waiver of `{finding}` gives no reason");
            return Err(Error::input(message));
        }
    }
    Ok(())
}

/// Whether a lintian tag, with or without a context, takes in this hint of lintian's.
pub fn names_hint(tag: &str, hint: &str) -> bool {
    fits(tag, hint) || hint.split(' ').next() == Some(tag)
}

fn covers(waiver: &Waiver, finding: &Finding) -> bool {
    let is_hint = finding.rule == Rule::Lintian;
    let matches = if is_hint { names_hint } else { fits };
    let names_all = |pattern| {
        !finding.subjects.is_empty() && finding.subjects.iter().all(|it| matches(pattern, it))
    };
    let mut subject = waiver.subject.iter();
    waiver.finding == finding.rule.name()
        && subject.all(|it| matches(it, &finding.subject) || names_all(it))
}

/// Makes one of the warnings that have one kind, package, place and reason.
fn grouped(findings: Vec<Finding>) -> Vec<Finding> {
    let is_single = |it: &Finding| {
        it.severity == Severity::Warning && it.place.is_some() && it.subjects.is_empty()
    };
    let (singles, mut findings): (Vec<_>, Vec<_>) = findings.into_iter().partition(is_single);
    let mut groups: BTreeMap<_, Vec<Finding>> = BTreeMap::new();
    for it in singles {
        groups
            .entry((
                it.rule,
                it.package.clone(),
                it.place.clone(),
                it.reason.clone(),
            ))
            .or_default()
            .push(it);
    }
    for ((_, _, place, _), group) in groups {
        if group.len() < SMALLEST_GROUP {
            findings.extend(group);
            continue;
        }
        let subjects = Vec::from_iter(group.iter().map(|it| it.subject.clone()));
        findings.push(Finding {
            subject: place.unwrap_or_default(),
            message: format!("{}\nlikewise {}", group[0].message, some_of(&subjects[1..])),
            subjects,
            ..group[0].clone()
        });
    }
    findings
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
        gpu_targets: Held,
        has_profiles: bool,
    ) -> Self {
        let is_error = |it: &&mut Finding| it.severity == Severity::Error;
        for error in findings.iter_mut().filter(is_error) {
            error.waive = Some(how_to_waive(error, has_profiles));
        }
        findings.sort();
        let mut seen = std::collections::BTreeSet::new();
        findings.retain(|it| seen.insert((it.rule, it.package.clone(), it.subject.clone())));
        let is_not_checked = |it: &Finding| it.severity == Severity::NotChecked;
        let (not_checked, findings) = findings.into_iter().partition(is_not_checked);
        Self {
            format: 1,
            packages,
            errors: 0,
            findings,
            not_checked,
            gpu_targets,
            compared_with: None,
        }
    }

    /// Applies waivers, and then groups the warnings that are left.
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
        self.findings = grouped(std::mem::take(&mut self.findings));
        self.findings.sort();
        self.errors = self.with(Severity::Error).count();
    }

    fn with(&self, severity: Severity) -> impl Iterator<Item = &Finding> {
        let findings = self.findings.iter();
        findings.filter(move |it| it.severity == severity)
    }

    fn summary(&self) -> String {
        let counted = |count: usize, noun: &str| {
            format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
        };
        format!(
            "{}: {}, {}, {} waived, {} not checked",
            counted(self.packages.len(), "package"),
            counted(self.errors, "error"),
            counted(self.with(Severity::Warning).count(), "warning"),
            self.with(Severity::Waived).count(),
            self.not_checked.len()
        )
    }

    /// Fails if there is an error that is not waived.
    pub fn judge(&self) -> Result<()> {
        let names = crate::sys::text::distinct(self.with(Severity::Error).map(|it| it.rule.name()));
        if names.is_empty() {
            return Ok(());
        }
        let hint = "mend each fault, or waive it as the report shows, with your reason as TEXT";
        Err(Error::judged(format!("the audit failed: {}", names.join(", "))).hint(hint))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        let alike = |a: &Finding, b: &Finding| {
            (a.severity, a.rule, &a.package) == (b.severity, b.rule, &b.package)
        };
        let groups = self.findings.chunk_by(alike);
        for group in groups.chain(self.not_checked.chunk_by(alike)) {
            write_group(&mut text, group)?;
        }
        for (package, targets) in &self.gpu_targets {
            let targets = Vec::from_iter(targets.iter().map(String::as_str));
            text += &format!("{package} has device code for {}\n", targets.join(", "));
        }
        text.extend(
            self.compared_with
                .iter()
                .map(|it| format!("Compared by files, fields and ABI with {it}\n")),
        );
        // A package's file names must not drive the terminal.
        let text = text.replace(|c: char| c.is_control() && c != '\n', "?");
        writeln!(f, "{text}Audited {}", self.summary())
    }
}

fn write_group(text: &mut impl fmt::Write, group: &[Finding]) -> fmt::Result {
    let (severity, name, package) = (group[0].severity, group[0].rule.name(), &group[0].package);
    let is_waived = severity == Severity::Waived;
    let (label, shown) = match severity {
        Severity::Error => ("error", SPELLED_OUT_ERRORS),
        Severity::Warning => ("warning", SPELLED_OUT),
        Severity::Waived => ("waived", SPELLED_OUT),
        Severity::NotChecked => ("not checked", SPELLED_OUT),
    };
    let (first, rest) = group.split_at(group.len().min(shown));
    for (index, finding) in first.iter().enumerate() {
        let (subject, message) = (&finding.subject, finding.message.replace('\n', "\n  "));
        writeln!(text, "{label}: {name}: {package}: {subject}\n  {message}")?;
        if let Some(reason) = &finding.reason {
            let lead = if is_waived { "reason" } else { "not an error" };
            writeln!(text, "  {lead}: {reason}")?;
        }
        let next = first.get(index + 1);
        let comes_again = next.is_some_and(|it| it.fix == finding.fix && finding.waive.is_none());
        if let Some(fix) = finding.fix.as_ref().filter(|_| !is_waived && !comes_again) {
            writeln!(text, "  fix: {fix}")?;
        }
        if let Some(waive) = &finding.waive {
            writeln!(text, "  or waive it: {waive}")?;
        }
    }
    if !rest.is_empty() {
        let subjects = some_of(rest.iter().map(|it| &it.subject));
        writeln!(text, "  likewise (--json has each): {subjects}")?;
        if severity == Severity::Error {
            writeln!(text, "  in a waiver's subject, `*` stands for any text")?;
        }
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
