//! This program as its own child: the header reader and the sandbox start it again, with a job.

use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::error::{Error, Result};

/// The first argument of such a child. Its job and the job's arguments follow.
pub const MARK: &str = "--debflavor-child";
/// The job that does nothing, and so shows that the program starts.
pub const START: &str = "start";

static IS_SERVED: AtomicBool = AtomicBool::new(false);

/// This process's job, if it is a child. The caller undertakes to do that.
pub fn take_job() -> Option<Vec<OsString>> {
    IS_SERVED.store(true, Relaxed);
    let mut arguments = std::env::args_os().skip(1);
    (arguments.next()? == MARK).then(|| arguments.collect())
}

/// Fails in a program that would run its own `main` when it is given a job.
pub fn require_served() -> Result<()> {
    IS_SERVED.load(Relaxed).then_some(()).ok_or_else(|| {
        Error::input("this program cannot serve as debflavor's child process")
            .hint("call `debflavor::serve_children()` first in `main`")
    })
}
