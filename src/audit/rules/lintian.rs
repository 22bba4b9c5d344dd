//! lintian's errors and warnings.

use crate::audit::finding::{Finding, Rule, Severity};
use crate::audit::{Context, lintian};
use crate::debian::apt;
use crate::debian::deb::Deb;
use crate::debian::suite::Calendar;
use crate::plan::Plan;
use crate::sys::error::Result;
use crate::sys::{process, signals};

pub fn check(debs: &[Deb], context: &Context) -> Result<Vec<Finding>> {
    let not_checked = |why: String| Ok(vec![Rule::Lintian.not_checked("all", "lintian", why)]);
    if !context.lintian {
        return Ok(Vec::new());
    }
    if process::find_program("lintian").is_none() {
        let command = apt::install_command(&["lintian"]);
        return not_checked(format!("this host lacks it: {command}"));
    }
    let files = match &context.upload {
        Some(changes) => vec![changes.clone()],
        None => debs.iter().map(|deb| deb.path.clone()).collect(),
    };
    let calendar = Calendar::of_host();
    // The changelog decides where an upload goes.
    let bound_for = |plan: &Plan| {
        plan.source
            .distribution
            .as_ref()
            .and_then(|it| calendar.find(it))
    };
    let suite = context.plan.and_then(bound_for);
    let mut hints = match lintian::run(&files, suite.as_ref().map(|it| it.vendor.name.as_str())) {
        Ok(hints) => hints,
        Err(error) => {
            return signals::check().and_then(|()| not_checked(error.message().to_owned()));
        }
    };
    // lintian's own list of suites is as old as it is, and has no derivative's.
    hints.retain(|it| it.tag != "bad-distribution-in-changes-file" || suite.is_none());
    // Debug symbols get the fields of their package, which answers for them, and can hold no override.
    hints.retain(|it| it.tag != "unknown-field" || !it.package.ends_with("-dbgsym"));
    let finding = |hint: lintian::Hint| {
        let subject = format!("{} {}", hint.tag, hint.context);
        let mut finding =
            Rule::Lintian.error(&hint.package, subject.trim_end(), "lintian reports it");
        if !hint.is_error {
            finding.severity = Severity::Warning;
        }
        finding.fix(format!("see `lintian-explain-tags {}`", hint.tag))
    };
    Ok(hints.into_iter().map(finding).collect())
}
