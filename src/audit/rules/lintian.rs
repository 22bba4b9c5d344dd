//! lintian's errors and warnings.

use crate::audit::finding::{Finding, Rule, Severity};
use crate::audit::{Context, lintian};
use crate::debian::apt;
use crate::debian::deb::Deb;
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
    let hints = match lintian::run(&files) {
        Ok(hints) => hints,
        Err(error) => {
            return signals::check().and_then(|()| not_checked(error.message().to_owned()));
        }
    };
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
