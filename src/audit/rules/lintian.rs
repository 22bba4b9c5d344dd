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
        return not_checked(format!(
            "this host lacks it: {}",
            apt::install_command(&["lintian"])
        ));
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
    let finding = |hint: lintian::Hint| Finding {
        severity: if hint.is_error {
            Severity::Error
        } else {
            Severity::Warning
        },
        ..Rule::Lintian
            .error(
                &hint.package,
                format!("{} {}", hint.tag, hint.context).trim_end(),
                "lintian reports it",
            )
            .fix(format!("see `lintian-explain-tags {}`", hint.tag))
    };
    Ok(hints.into_iter().map(finding).collect())
}
