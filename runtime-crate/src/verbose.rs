//! The log that `PRIMULA_VERBOSE` turns on.

use std::fmt;

use crate::hal::process;
use crate::hal::sync::Lazy;

static ENABLED: Lazy<bool> = Lazy::new(|| {
    let off = ["", "0", "off", "no", "none", "false"];
    std::env::var("PRIMULA_VERBOSE").is_ok_and(|value| {
        !off.iter()
            .any(|word| value.trim().eq_ignore_ascii_case(word))
    })
});

pub(crate) fn enabled() -> bool {
    *ENABLED
}

pub(crate) fn log(line: fmt::Arguments<'_>) {
    if enabled() {
        warn(line);
    }
}

/// Writes one line to stderr, in one piece so that threads do not interleave.
pub(crate) fn warn(line: fmt::Arguments<'_>) {
    process::write_to_stderr(&format!("primula: {line}\n"));
}
