//! Contexts.

use super::device::device_handle;
use super::entry::{borrow, create, entry, prim_status, put, release};
use super::handles::{prim_context, prim_device, prim_queue};
use crate::Context;

/// Gives a device's default context, which `prim_queue_create` and policies use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_device_context(
    device: *const prim_device,
    context: *mut *mut prim_context,
) -> prim_status {
    entry(|| unsafe {
        create(context, "context", || {
            borrow(device, "device")?.0.context().map(prim_context)
        })
    })
}

/// Makes a context apart from the device's default one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_context_create(
    device: *const prim_device,
    context: *mut *mut prim_context,
) -> prim_status {
    entry(|| unsafe {
        create(context, "context", || {
            Context::new(&borrow(device, "device")?.0).map(prim_context)
        })
    })
}

/// Gives a context's device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_context_device(
    context: *const prim_context,
    device: *mut *const prim_device,
) -> prim_status {
    entry(|| unsafe {
        put(
            device,
            "device",
            device_handle(borrow(context, "context")?.0.device()),
        )
    })
}

/// Gives the in-order queue that policies use in a context. It is always the same queue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_context_queue(
    context: *const prim_context,
    queue: *mut *mut prim_queue,
) -> prim_status {
    entry(|| unsafe {
        create(queue, "queue", || {
            Ok(borrow(context, "context")?.0.queue()?.into())
        })
    })
}

/// Says whether two handles are of one context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_context_equal(
    first: *const prim_context,
    second: *const prim_context,
    equal: *mut bool,
) -> prim_status {
    entry(|| unsafe {
        put(
            equal,
            "equal",
            borrow(first, "first")?.0 == borrow(second, "second")?.0,
        )
    })
}

/// Releases a handle. The context lives on while it has queues or memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_context_release(context: *mut prim_context) {
    unsafe { release(context) }
}
