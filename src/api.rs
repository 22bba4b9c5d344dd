//! The guard and the audit. The crate's page has an example.

use std::ffi::OsString;

use crate::abi::read::headers;
use crate::sys::error::{Error, Result};
use crate::sys::{children, sandbox, signals, ui};

/// Compares two releases of a library, as `debflavor abi diff` does.
pub mod guard {
    pub use crate::abi::guard::diff::{Options, compare};
    pub use crate::abi::report::{Action, Change, Importer, NotChecked, Report};
    pub use crate::abi::report::{SetAside, Sonames, Subject, Verdict};
}

/// Audits binary packages, as `debflavor check` does where there are no profiles.
pub mod audit {
    pub use crate::audit::given::{Options, check};
    pub use crate::audit::{Finding, Report, Rule, Severity};
}

/// Returns at once, unless the guard or the audit has started this process: then it does their job, and exits.
///
/// Call it first in `main`, before anything reads the arguments, prints or starts a thread. A test
/// needs a `main` of its own for that: `harness = false`.
pub fn serve_children() {
    if let Some(job) = children::take_job() {
        std::process::exit(ui::exit_status(signals::watch().and_then(|()| serve(&job))).into());
    }
}

fn serve(job: &[OsString]) -> Result<()> {
    match job {
        [name] if name == children::START => Ok(()),
        [name] if name == headers::JOB => headers::serve(),
        [name, root, mounts, program, arguments @ ..] if name == sandbox::JOB => {
            sandbox::enter(root.as_ref(), mounts.as_ref(), program, arguments)
        }
        _ => Err(Error::input(format!(
            "`{}` is for debflavor's own use",
            children::MARK
        ))),
    }
}
