//! The loader's functions, and checked ways to call them.

use std::ffi::c_void;
use std::ptr::null_mut;

use bytemuck::Pod;

use crate::hal::fork::Home;
use crate::hal::sync::Once;
use crate::{Error, ErrorKind, Result};

#[allow(nonstandard_style, dead_code, unsafe_op_in_unsafe_fn, clippy::all)]
pub(super) mod raw {
    include!(concat!(env!("OUT_DIR"), "/opencl.rs"));
}
use raw::*;

const LOADER: &str = "libOpenCL.so.1";
static API: Once<(Api, Home)> = Once::new();

pub(super) fn load() -> Result<()> {
    // SAFETY: the loader's initialisers are sound, and it is never unloaded.
    let api = unsafe { Api::new(LOADER) }.map_err(|error| {
        let why = format!("no loader: {error}; install ocl-icd-libopencl1");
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

/// Calls a function that returns a status.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        match super::api::api() {
            Ok(api) => super::api::check(api.$function($($argument),*), stringify!($function)),
            Err(error) => Err(error),
        }
    };
}

/// Calls a function that returns a handle, and puts its status in a last argument.
macro_rules! create {
    ($function:ident($($argument:expr),* $(,)?)) => {
        super::api::api().and_then(|api| {
            let mut status = 0;
            let handle = api.$function($($argument,)* &mut status);
            super::api::check(status, stringify!($function)).map(|()| Handle::of(handle))
        })
    };
}

/// A `clGet*Info` call, with its last three arguments left for [`Query`] to fill.
macro_rules! query {
    ($function:ident($($argument:expr),* $(,)?)) => {
        super::api::Query(&|size, value, needed| {
            // SAFETY: wrappers keep their handles alive, and `Query` passes room for `size` bytes.
            unsafe { super::api::call!($function($($argument,)* size, value, needed)) }
        })
    };
}
pub(super) use {call, create, query};

pub(super) struct Query<'a>(pub(super) &'a dyn Fn(usize, *mut c_void, *mut usize) -> Result<()>);

impl Query<'_> {
    /// A value of fixed size. Handles are read as `usize`.
    pub(super) fn value<T: Pod>(self) -> Result<T> {
        let mut value = T::zeroed();
        self.0(size_of::<T>(), (&raw mut value).cast(), null_mut()).map(|()| value)
    }

    pub(super) fn list<T: Pod>(self) -> Result<Vec<T>> {
        let mut bytes = 0;
        self.0(0, null_mut(), &mut bytes)?;
        let mut list = vec![T::zeroed(); bytes.div_ceil(size_of::<T>())];
        if bytes > 0 {
            self.0(bytes, list.as_mut_ptr().cast(), null_mut())?;
        }
        Ok(list)
    }

    pub(super) fn text(self) -> Result<String> {
        Ok(crate::hal::driver::text_of(&self.list()?))
    }
}

#[inline]
pub(super) fn check(status: cl_int, function: &str) -> Result<()> {
    if status == 0 {
        Ok(())
    } else {
        Err(error(status, function))
    }
}

#[cold]
pub(super) fn error(status: cl_int, function: &str) -> Error {
    macro_rules! kinds {
        ($($kind:ident: $($name:ident)*;)*) => {
            match status {
                $($($name => (ErrorKind::$kind, stringify!($name)),)*)*
                _ => (ErrorKind::Driver, "an error"),
            }
        };
    }
    let (kind, name) = kinds! {
        OutOfMemory: CL_MEM_OBJECT_ALLOCATION_FAILURE CL_OUT_OF_RESOURCES CL_OUT_OF_HOST_MEMORY
            CL_INVALID_BUFFER_SIZE;
        Build: CL_BUILD_PROGRAM_FAILURE CL_INVALID_BINARY CL_INVALID_BUILD_OPTIONS;
        Unsupported: CL_COMPILER_NOT_AVAILABLE CL_MISALIGNED_SUB_BUFFER_OFFSET;
        Execution: CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
        InvalidArgument: CL_INVALID_VALUE CL_INVALID_DEVICE CL_INVALID_CONTEXT
            CL_INVALID_COMMAND_QUEUE CL_INVALID_MEM_OBJECT CL_INVALID_KERNEL_NAME
            CL_INVALID_ARG_INDEX CL_INVALID_ARG_VALUE CL_INVALID_ARG_SIZE CL_INVALID_KERNEL_ARGS
            CL_INVALID_WORK_GROUP_SIZE CL_INVALID_WORK_ITEM_SIZE CL_INVALID_GLOBAL_WORK_SIZE
            CL_INVALID_EVENT CL_MEM_COPY_OVERLAP;
        Driver: CL_DEVICE_NOT_AVAILABLE CL_INVALID_OPERATION CL_PROFILING_INFO_NOT_AVAILABLE
            CL_INVALID_PROGRAM_EXECUTABLE;
    };
    Error::new(kind, format!("{function} gave {name} ({status})"))
}
