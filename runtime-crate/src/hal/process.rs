//! The process's user and stderr.

#![allow(unsafe_code)]

#[cfg(gpu)]
pub(crate) fn user() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::geteuid() }
}

/// Without the standard library's lock, which a child may find taken.
pub(crate) fn write_to_stderr(text: &str) {
    // SAFETY: the text comes with its length. A closed stderr must not fail the work.
    unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
}
