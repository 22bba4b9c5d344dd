//! The log that `PRIMULA_VERBOSE` turns on.

use std::fmt;
use std::io::Write;
use std::sync::LazyLock;

static ENABLED: LazyLock<bool> = LazyLock::new(|| {
    let off = ["", "0", "off", "no", "none", "false"];
    std::env::var("PRIMULA_VERBOSE").is_ok_and(|value| {
        !off.iter()
            .any(|word| value.trim().eq_ignore_ascii_case(word))
    })
});

pub(crate) fn enabled() -> bool {
    *ENABLED
}

/// Writes one line to stderr, in one piece so that threads do not interleave.
pub(crate) fn log(line: fmt::Arguments<'_>) {
    if enabled() {
        // A closed stderr must not fail the work that is being logged.
        let _ = std::io::stderr().write_all(format!("primula: {line}\n").as_bytes());
    }
}
