//! The loader's functions, and checked ways to call them.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::hal::driver::Handle;
use crate::hal::fork::Home;
use crate::hal::sync::Once;
use crate::{Error, ErrorKind, Result};

#[allow(nonstandard_style, unused, unsafe_op_in_unsafe_fn, clippy::all)]
pub(super) mod raw {
    include!(concat!(env!("OUT_DIR"), "/level_zero.rs"));
}
use raw::*;

const LOADER: &str = "libze_loader.so.1";
/// The timeout that never passes.
pub(super) const FOREVER: u64 = u64::MAX;
static API: Once<(Api, Home)> = Once::new();

pub(super) fn load() -> Result<()> {
    // SAFETY: the loader's initialisers are sound, and it is never unloaded.
    let api = unsafe { Api::new(LOADER) }.map_err(|error| {
        let why = format!("no loader: {error}; install libze1");
        Error::new(ErrorKind::NoDevice, why)
    })?;
    API.get_or_init(|| (api, Home::here()));
    Ok(())
}

/// Fails in a child, where a call could wait for a lock or a thread of the parent's.
#[inline]
pub(super) fn api() -> Result<&'static Api> {
    let (api, home) = API.get().expect("handles come from a loaded loader");
    home.require().map(|()| api)
}

/// Calls a function.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        match super::api::api() {
            Ok(api) => super::api::check(api.$function($($argument),*), stringify!($function)),
            Err(error) => Err(error),
        }
    };
}

/// Calls a function that puts a handle in a last argument.
macro_rules! create {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut handle = std::ptr::null_mut();
        super::api::call!($function($($argument,)* &mut handle)).map(|()| Handle::of(handle))
    }};
}

/// Calls a function that fills `$blank`, its last argument.
macro_rules! read {
    ($function:ident($($argument:expr),*), $blank:expr) => {{
        let mut value = $blank;
        super::api::call!($function($($argument,)* &mut value)).map(|()| value)
    }};
}

/// Calls a function that ends in a count and an array, whose elements start as `$blank`.
macro_rules! list {
    ($function:ident($($argument:expr),*), $blank:expr) => {
        super::api::two_calls($blank, |count, out| super::api::call!($function($($argument,)* count, out)))
    };
}

/// A structure with its `stype`, the fields given, and zeros.
macro_rules! tagged {
    ($structure:ident: $tag:expr $(, $field:ident: $value:expr)* $(,)?) => {
        $structure { stype: $tag, $($field: $value,)* ..Default::default() }
    };
}
pub(super) use {call, create, list, read, tagged};

pub(super) fn two_calls<T: Clone, N: Copy + Default + TryInto<usize>>(
    blank: T,
    fill: impl Fn(*mut N, *mut T) -> Result<()>,
) -> Result<Vec<T>> {
    let mut count = N::default();
    fill(&mut count, null_mut())?;
    let mut values = vec![blank; count.try_into().unwrap_or(0)];
    if !values.is_empty() {
        fill(&mut count, values.as_mut_ptr())?;
        values.truncate(count.try_into().unwrap_or(0));
    }
    Ok(values)
}

/// A handle that is destroyed on drop, unless it is still a caller's.
pub(super) struct Owned<T> {
    handle: Handle,
    ours: AtomicBool,
    destroy: Destroy<T>,
}

type Destroy<T> = unsafe fn(&Api, *mut T) -> ze_result_t;

impl<T> Owned<T> {
    /// # Safety
    /// `destroy` may be called on `handle` when the result is dropped.
    pub(super) unsafe fn new(handle: Handle, destroy: Destroy<T>) -> Self {
        Self {
            handle,
            ours: true.into(),
            destroy,
        }
    }

    /// # Safety
    /// As for [`Self::new`], once [`Self::take`] has been called.
    pub(super) unsafe fn lent(handle: Handle, destroy: Destroy<T>) -> Self {
        Self {
            handle,
            ours: false.into(),
            destroy,
        }
    }

    pub(super) fn take(&self) {
        self.ours.store(true, Relaxed);
    }

    pub(super) fn is_ours(&self) -> bool {
        self.ours.load(Relaxed)
    }

    pub(super) fn handle(&self) -> Handle {
        self.handle
    }

    pub(super) fn get(&self) -> *mut T {
        self.handle.get()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if let (true, Ok(api)) = (self.is_ours(), api()) {
            // SAFETY: the constructors' contract.
            unsafe { (self.destroy)(api, self.get()) };
        }
    }
}

#[inline]
pub(super) fn check(status: ze_result_t, function: &str) -> Result<()> {
    match status {
        ZE_RESULT_SUCCESS => Ok(()),
        _ => Err(error(status, function)),
    }
}

#[cold]
fn error(status: ze_result_t, function: &str) -> Error {
    macro_rules! kinds {
        ($($kind:ident: $($name:ident)*;)*) => {
            match status {
                $($($name => (ErrorKind::$kind, stringify!($name)),)*)*
                _ => (ErrorKind::Driver, "an error"),
            }
        };
    }
    let (kind, name) = kinds! {
        OutOfMemory: ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
            ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
        Build: ZE_RESULT_ERROR_MODULE_BUILD_FAILURE ZE_RESULT_ERROR_MODULE_LINK_FAILURE
            ZE_RESULT_ERROR_INVALID_NATIVE_BINARY ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED;
        Unsupported: ZE_RESULT_ERROR_UNSUPPORTED_FEATURE ZE_RESULT_ERROR_UNSUPPORTED_VERSION
            ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT;
        InvalidArgument: ZE_RESULT_ERROR_INVALID_ARGUMENT ZE_RESULT_ERROR_INVALID_SIZE
            ZE_RESULT_ERROR_INVALID_NULL_HANDLE ZE_RESULT_ERROR_INVALID_KERNEL_NAME
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE
            ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION
            ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE ZE_RESULT_ERROR_OVERLAPPING_REGIONS;
        Driver: ZE_RESULT_ERROR_DEVICE_LOST ZE_RESULT_ERROR_UNINITIALIZED
            ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE;
    };
    Error::new(kind, format!("{function} gave {name} ({status:#x})"))
}
