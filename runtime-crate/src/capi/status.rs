//! Status codes and the per-thread message.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};

use crate::{Error, ErrorKind};

/// What a call returns. After anything but `PRIM_SUCCESS`, `prim_last_error` gives the cause.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum prim_status {
    /// The call worked.
    PRIM_SUCCESS = 0,
    /// The caller passed something wrong. Nothing was submitted.
    PRIM_ERROR_INVALID_ARGUMENT = 1,
    /// The request is valid, but this device cannot do it.
    PRIM_ERROR_UNSUPPORTED = 2,
    /// This flavor lacks the runtime needed. The message names the package that has it.
    PRIM_ERROR_RUNTIME_MISSING = 3,
    /// No device matches.
    PRIM_ERROR_NO_DEVICE = 4,
    /// Host or device memory is exhausted.
    PRIM_ERROR_OUT_OF_MEMORY = 5,
    /// A kernel bundle did not build. The message holds the build log.
    PRIM_ERROR_BUILD = 6,
    /// A kernel or host task failed, or a command that it depended on did.
    PRIM_ERROR_EXECUTION = 7,
    /// A native handle of one back end was asked of an object of another.
    PRIM_ERROR_BACKEND_MISMATCH = 8,
    /// A driver failed.
    PRIM_ERROR_DRIVER = 9,
    /// A bug in primula.
    PRIM_ERROR_INTERNAL = 10,
}

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

/// Text as C can hold it.
pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

/// Keeps the message for `prim_last_error`, and gives the status.
pub(super) fn report(error: &Error) -> prim_status {
    use prim_status::*;
    // The message is gone when a destructor calls in while its thread ends.
    let _ = MESSAGE.try_with(|message| message.replace(c_string(error.message())));
    match error.kind() {
        ErrorKind::InvalidArgument => PRIM_ERROR_INVALID_ARGUMENT,
        ErrorKind::Unsupported => PRIM_ERROR_UNSUPPORTED,
        ErrorKind::RuntimeMissing => PRIM_ERROR_RUNTIME_MISSING,
        ErrorKind::NoDevice => PRIM_ERROR_NO_DEVICE,
        ErrorKind::OutOfMemory => PRIM_ERROR_OUT_OF_MEMORY,
        ErrorKind::Build => PRIM_ERROR_BUILD,
        ErrorKind::Execution => PRIM_ERROR_EXECUTION,
        ErrorKind::BackendMismatch => PRIM_ERROR_BACKEND_MISMATCH,
        ErrorKind::Driver => PRIM_ERROR_DRIVER,
        ErrorKind::Internal => PRIM_ERROR_INTERNAL,
    }
}

/// The message of this thread's last failed call, or "". It is valid until the next one fails.
#[unsafe(no_mangle)]
pub extern "C" fn prim_last_error() -> *const c_char {
    MESSAGE
        .try_with(|message| message.borrow().as_ptr())
        .unwrap_or(c"".as_ptr())
}

/// The release of the library that is loaded, such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn prim_version() -> *const c_char {
    let version = concat!(env!("CARGO_PKG_VERSION"), "\0");
    CStr::from_bytes_with_nul(version.as_bytes())
        .unwrap_or_default()
        .as_ptr()
}
