//! Native handles in and out. They are `void *`, so that the header needs no driver's.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::device::{BACKENDS, device_handle, platform_handle, prim_backend};
use super::entry::{borrow, choice, create, entry, prim_status, put};
use super::handles::{
    prim_bundle, prim_context, prim_device, prim_event, prim_kernel, prim_platform, prim_queue,
};
use super::memory::{allocated, lend};
use super::queue::options;
use crate::{
    Backend, Context, Device, Event, Memory, NativeMemory, NativeQueue, Ownership, Platform, Queue,
    Result,
};

/// Who destroys an adopted handle. After a failed adoption it is always still the caller.
#[repr(C)]
pub enum prim_ownership {
    /// The caller, after waiting for the commands and releasing all that was made from it.
    /// OpenCL's counted handles may be released at once, as primula retains them.
    PRIM_OWNERSHIP_KEEP = 1,
    /// primula, when the last use ends. For OpenCL, one of the caller's references passes over.
    PRIM_OWNERSHIP_TRANSFER = 2,
}

/// The forms of a driver's queue.
#[repr(C)]
pub enum prim_native_queue {
    /// A `cl_command_queue`.
    PRIM_NATIVE_OPENCL_QUEUE = 1,
    /// A `ze_command_queue_handle_t`.
    PRIM_NATIVE_LEVEL_ZERO_QUEUE = 2,
    /// A `ze_command_list_handle_t` from `zeCommandListCreateImmediate`.
    PRIM_NATIVE_LEVEL_ZERO_IMMEDIATE_LIST = 3,
}

/// The forms of a driver's memory.
#[repr(C)]
pub enum prim_native_memory {
    /// A `cl_mem`.
    PRIM_NATIVE_OPENCL_BUFFER = 1,
    /// The start of USM of either back end, or of OpenCL's SVM.
    PRIM_NATIVE_POINTER = 2,
}

unsafe fn owner(ownership: MaybeUninit<prim_ownership>) -> Result<Ownership> {
    let table = [
        (prim_ownership::PRIM_OWNERSHIP_KEEP, Ownership::Keep),
        (prim_ownership::PRIM_OWNERSHIP_TRANSFER, Ownership::Transfer),
    ];
    unsafe { choice(ownership, "ownership", &table) }
}

unsafe fn hand_out<T>(
    object: *const T,
    name: &str,
    backend: MaybeUninit<prim_backend>,
    handle: *mut *mut c_void,
    native: impl FnOnce(&T, Backend) -> Result<*mut c_void>,
) -> prim_status {
    entry(|| unsafe {
        put(
            handle,
            "handle",
            native(borrow(object, name)?, choice(backend, "backend", BACKENDS)?)?,
        )
    })
}

/// Gives the platform of a `cl_platform_id` or a `ze_driver_handle_t`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_platform_from_native(
    backend: MaybeUninit<prim_backend>,
    handle: *mut c_void,
    platform: *mut *const prim_platform,
) -> prim_status {
    entry(|| unsafe {
        let found = Platform::from_native(choice(backend, "backend", BACKENDS)?, handle)?;
        put(platform, "platform", platform_handle(&found))
    })
}

/// Gives the device of a `cl_device_id` or a `ze_device_handle_t`, even if
/// `ONEAPI_DEVICE_SELECTOR` hides it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_device_from_native(
    backend: MaybeUninit<prim_backend>,
    handle: *mut c_void,
    device: *mut *const prim_device,
) -> prim_status {
    entry(|| unsafe {
        let found = Device::from_native(choice(backend, "backend", BACKENDS)?, handle)?;
        put(device, "device", device_handle(&found))
    })
}

/// Adopts a `cl_context` or a `ze_context_handle_t`, for one of its devices.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_context_from_native(
    device: *const prim_device,
    handle: *mut c_void,
    ownership: MaybeUninit<prim_ownership>,
    context: *mut *mut prim_context,
) -> prim_status {
    entry(|| unsafe {
        create(context, "context", || {
            Context::from_native(&borrow(device, "device")?.0, handle, owner(ownership)?)
                .map(prim_context)
        })
    })
}

/// Adopts a driver's queue. `ordinal` is the queue group of a `PRIM_NATIVE_LEVEL_ZERO_QUEUE`, and
/// otherwise ignored. `flags` are `prim_queue_flag`s. Level Zero's queues are not thread-safe: use
/// one only while primula's is idle, or between `prim_queue_native` and the next command.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_from_native(
    context: *const prim_context,
    form: MaybeUninit<prim_native_queue>,
    handle: *mut c_void,
    ordinal: u32,
    flags: u32,
    ownership: MaybeUninit<prim_ownership>,
    queue: *mut *mut prim_queue,
) -> prim_status {
    use prim_native_queue::*;
    let table = [
        (PRIM_NATIVE_OPENCL_QUEUE, NativeQueue::OpenCl(handle)),
        (
            PRIM_NATIVE_LEVEL_ZERO_QUEUE,
            NativeQueue::LevelZeroQueue { handle, ordinal },
        ),
        (
            PRIM_NATIVE_LEVEL_ZERO_IMMEDIATE_LIST,
            NativeQueue::LevelZeroImmediateList(handle),
        ),
    ];
    entry(|| unsafe {
        create(queue, "queue", || {
            let (context, native) = (
                &borrow(context, "context")?.0,
                choice(form, "form", &table)?,
            );
            Ok(Queue::from_native(context, native, options(flags)?, owner(ownership)?)?.into())
        })
    })
}

/// Adopts a driver's memory, and gives an address that works like one from `prim_malloc`, until
/// `prim_free`. `bytes` is the size of a `PRIM_NATIVE_POINTER`, and otherwise ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_memory_from_native(
    context: *const prim_context,
    form: MaybeUninit<prim_native_memory>,
    handle: *mut c_void,
    bytes: usize,
    ownership: MaybeUninit<prim_ownership>,
    pointer: *mut *mut c_void,
) -> prim_status {
    use prim_native_memory::*;
    let table = [
        (
            PRIM_NATIVE_OPENCL_BUFFER,
            NativeMemory::OpenClBuffer(handle),
        ),
        (
            PRIM_NATIVE_POINTER,
            NativeMemory::Pointer {
                address: handle,
                bytes,
            },
        ),
    ];
    entry(|| unsafe {
        lend(pointer, || {
            Memory::from_native(
                &borrow(context, "context")?.0,
                choice(form, "form", &table)?,
                owner(ownership)?,
            )
        })
    })
}

/// Adopts a `cl_event` or a host-visible `ze_event_handle_t`, for commands to follow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_event_from_native(
    context: *const prim_context,
    handle: *mut c_void,
    ownership: MaybeUninit<prim_ownership>,
    event: *mut *mut prim_event,
) -> prim_status {
    entry(|| unsafe {
        create(event, "event", || {
            Event::from_native(&borrow(context, "context")?.0, handle, owner(ownership)?)
                .map(prim_event)
        })
    })
}

/// Gives a platform's `cl_platform_id` or `ze_driver_handle_t`. Like every `_native` function, it
/// lends the handle while the object lives, and gives `PRIM_ERROR_BACKEND_MISMATCH` unless
/// `backend` is the object's own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_platform_native(
    platform: *const prim_platform,
    backend: MaybeUninit<prim_backend>,
    handle: *mut *mut c_void,
) -> prim_status {
    unsafe {
        hand_out(platform, "platform", backend, handle, |it, backend| {
            it.0.native(backend)
        })
    }
}

/// Gives a device's `cl_device_id` or `ze_device_handle_t`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_device_native(
    device: *const prim_device,
    backend: MaybeUninit<prim_backend>,
    handle: *mut *mut c_void,
) -> prim_status {
    unsafe {
        hand_out(device, "device", backend, handle, |it, backend| {
            it.0.native(backend)
        })
    }
}

/// Gives a context's `cl_context` or `ze_context_handle_t`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_context_native(
    context: *const prim_context,
    backend: MaybeUninit<prim_backend>,
    handle: *mut *mut c_void,
) -> prim_status {
    unsafe {
        hand_out(context, "context", backend, handle, |it, backend| {
            it.0.native(backend)
        })
    }
}

/// Gives the driver's queue and its form, once every command so far has reached it.
/// A Level Zero command queue that primula made is in the first queue group that runs kernels.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_native(
    queue: *const prim_queue,
    backend: MaybeUninit<prim_backend>,
    form: *mut prim_native_queue,
    handle: *mut *mut c_void,
) -> prim_status {
    use prim_native_queue::*;
    unsafe {
        hand_out(queue, "queue", backend, handle, |queue, backend| {
            let native = queue.0.native(backend)?;
            let found = match native {
                NativeQueue::OpenCl(_) => PRIM_NATIVE_OPENCL_QUEUE,
                NativeQueue::LevelZeroQueue { .. } => PRIM_NATIVE_LEVEL_ZERO_QUEUE,
                NativeQueue::LevelZeroImmediateList(_) => PRIM_NATIVE_LEVEL_ZERO_IMMEDIATE_LIST,
            };
            put(form, "form", found).map(|()| native.handle())
        })
    }
}

/// Gives the driver's form of the allocation that `pointer` points into, and its offset there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_pointer_native(
    pointer: *const c_void,
    backend: MaybeUninit<prim_backend>,
    form: *mut prim_native_memory,
    handle: *mut *mut c_void,
    offset: *mut usize,
) -> prim_status {
    entry(|| unsafe {
        let (native, at) = allocated(pointer)?
            .0
            .native(choice(backend, "backend", BACKENDS)?)?;
        let found = match native {
            NativeMemory::OpenClBuffer(_) => prim_native_memory::PRIM_NATIVE_OPENCL_BUFFER,
            NativeMemory::Pointer { .. } => prim_native_memory::PRIM_NATIVE_POINTER,
        };
        put(form, "form", found)?;
        put(handle, "handle", native.handle())?;
        put(offset, "offset", at)
    })
}

/// Gives a command's `cl_event` or `ze_event_handle_t`. A command that the host runs has none:
/// that gives null, after it is done.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_event_native(
    event: *const prim_event,
    backend: MaybeUninit<prim_backend>,
    handle: *mut *mut c_void,
) -> prim_status {
    unsafe {
        hand_out(event, "event", backend, handle, |it, backend| {
            it.0.native(backend)
        })
    }
}

/// Gives a bundle's `cl_program` or `ze_module_handle_t`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_bundle_native(
    bundle: *const prim_bundle,
    backend: MaybeUninit<prim_backend>,
    handle: *mut *mut c_void,
) -> prim_status {
    unsafe {
        hand_out(bundle, "bundle", backend, handle, |it, backend| {
            it.0.native(backend)
        })
    }
}

/// Gives a kernel's `cl_kernel` or `ze_kernel_handle_t`. Every launch sets its arguments anew.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_kernel_native(
    kernel: *const prim_kernel,
    backend: MaybeUninit<prim_backend>,
    handle: *mut *mut c_void,
) -> prim_status {
    unsafe {
        hand_out(kernel, "kernel", backend, handle, |it, backend| {
            it.0.native(backend)
        })
    }
}
