//! Queues, their plain commands, and events.

use std::ffi::{c_int, c_void};

use super::device::device_handle;
use super::entry::{borrow, create, entry, prim_status, put, release, slice};
use super::handles::{command, prim_context, prim_device, prim_event, prim_queue};
use super::kernel::{prim_kernel_arg, with_uses};
use crate::hal::driver::Handle;
use crate::{Error, ErrorKind, Memory, Queue, QueueOptions, Result};

/// How a queue behaves. Flags combine with `|`; 0 is in order, asynchronous and without profiling.
#[repr(C)]
pub enum prim_queue_flag {
    /// Commands run in any order that their dependencies allow.
    PRIM_QUEUE_OUT_OF_ORDER = 1,
    /// Events have times.
    PRIM_QUEUE_PROFILING = 2,
    /// Each command finishes before its call returns, and that call gives its failure.
    PRIM_QUEUE_BLOCKING = 4,
}

/// A host task. Anything but 0 fails the command.
pub type prim_task_fn = Option<unsafe extern "C" fn(user: *mut c_void) -> c_int>;

pub(super) fn options(flags: u32) -> Result<QueueOptions> {
    use prim_queue_flag::*;
    let known = [
        PRIM_QUEUE_OUT_OF_ORDER,
        PRIM_QUEUE_PROFILING,
        PRIM_QUEUE_BLOCKING,
    ]
    .map(|flag| flag as u32);
    if flags & !known.iter().sum::<u32>() != 0 {
        return Err(Error::invalid(format!(
            "`flags` is {flags:#x}, which has bits of no prim_queue_flag"
        )));
    }
    let [out_of_order, profiling, blocking] = known.map(|flag| flags & flag != 0);
    Ok(QueueOptions::new()
        .out_of_order(out_of_order)
        .profiling(profiling)
        .blocking(blocking))
}

/// The outcome of a callback that returned `code`.
pub(super) fn returned(what: &str, code: c_int) -> Result<()> {
    match code {
        0 => Ok(()),
        _ => Err(Error::new(
            ErrorKind::Execution,
            format!("{what} returned {code}"),
        )),
    }
}

/// Makes a queue in the device's default context. `flags` are `prim_queue_flag`s.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_create(
    device: *const prim_device,
    flags: u32,
    queue: *mut *mut prim_queue,
) -> prim_status {
    entry(|| unsafe {
        create(queue, "queue", || {
            Ok(
                Queue::with_options(&borrow(device, "device")?.0.context()?, options(flags)?)?
                    .into(),
            )
        })
    })
}

/// Makes a queue in a context. `flags` are `prim_queue_flag`s.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_create_in(
    context: *const prim_context,
    flags: u32,
    queue: *mut *mut prim_queue,
) -> prim_status {
    entry(|| unsafe {
        create(queue, "queue", || {
            Ok(Queue::with_options(&borrow(context, "context")?.0, options(flags)?)?.into())
        })
    })
}

/// Gives a queue's device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_device(
    queue: *const prim_queue,
    device: *mut *const prim_device,
) -> prim_status {
    entry(|| unsafe {
        put(
            device,
            "device",
            device_handle(borrow(queue, "queue")?.0.device()),
        )
    })
}

/// Gives a queue's context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_context(
    queue: *const prim_queue,
    context: *mut *mut prim_context,
) -> prim_status {
    entry(|| unsafe {
        create(context, "context", || {
            Ok(prim_context(borrow(queue, "queue")?.0.context().clone()))
        })
    })
}

/// Lets the commands submitted from now on keep at most `count` cores busy together. 0 lifts that,
/// and no count raises the limit of all queues. Only a queue of the native CPU has a count.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_set_threads(
    queue: *const prim_queue,
    count: usize,
) -> prim_status {
    entry(|| unsafe { borrow(queue, "queue") }?.0.set_threads(count))
}

/// Gives the most cores that the commands of a native CPU queue keep busy together.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_threads(
    queue: *const prim_queue,
    count: *mut usize,
) -> prim_status {
    entry(|| unsafe { put(count, "count", borrow(queue, "queue")?.0.threads()?) })
}

/// Says whether two handles are of one queue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_equal(
    first: *const prim_queue,
    second: *const prim_queue,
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

/// Waits for every command so far. It gives the first failure since the last call that no wait for
/// an event has seen. The queue stays usable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_wait(queue: *const prim_queue) -> prim_status {
    entry(|| unsafe { borrow(queue, "queue") }?.0.wait())
}

/// Releases a handle. That neither waits for the queue's commands nor cancels them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_release(queue: *mut prim_queue) {
    unsafe { release(queue) }
}

unsafe fn operand(name: &str, pointer: *const c_void, bytes: usize) -> Result<Memory> {
    unsafe { Memory::from_raw(pointer.cast(), bytes) }
        .map_err(|error| error.during(format_args!("`{name}`")))
}

/// A command that copies bytes. Each side is plain host memory or of any device; they do not
/// overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_copy(
    queue: *const prim_queue,
    destination: *mut c_void,
    source: *const c_void,
    bytes: usize,
    after_count: usize,
    after: *const *mut prim_event,
    event: *mut *mut prim_event,
) -> prim_status {
    entry(|| unsafe {
        command(after_count, after, event, |after| {
            let command = borrow(queue, "queue")?.0.command().after(after);
            command.copy(
                &operand("destination", destination, bytes)?,
                &operand("source", source, bytes)?,
            )
        })
    })
}

/// A command that repeats a pattern of 1, 2, 4, 8 or 16 bytes. `destination` and `bytes` are
/// multiples of that. The pattern is copied at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_fill(
    queue: *const prim_queue,
    destination: *mut c_void,
    pattern: *const c_void,
    pattern_bytes: usize,
    bytes: usize,
    after_count: usize,
    after: *const *mut prim_event,
    event: *mut *mut prim_event,
) -> prim_status {
    entry(|| unsafe {
        command(after_count, after, event, |after| {
            let command = borrow(queue, "queue")?.0.command().after(after);
            let pattern = slice(pattern.cast(), pattern_bytes, "pattern")?;
            command.fill_bytes(&operand("destination", destination, bytes)?, pattern)
        })
    })
}

/// A command that completes after all earlier ones of the queue, and before all later ones start.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_barrier(
    queue: *const prim_queue,
    after_count: usize,
    after: *const *mut prim_event,
    event: *mut *mut prim_event,
) -> prim_status {
    entry(|| unsafe {
        command(after_count, after, event, |after| {
            borrow(queue, "queue")?.0.command().after(after).barrier()
        })
    })
}

/// A command that calls `task(user)` on some thread of the host, on any queue. `uses` are pointer
/// arguments that name the buffers which the task reads and writes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_host_task(
    queue: *const prim_queue,
    task: prim_task_fn,
    user: *mut c_void,
    use_count: usize,
    uses: *const prim_kernel_arg,
    after_count: usize,
    after: *const *mut prim_event,
    event: *mut *mut prim_event,
) -> prim_status {
    entry(|| unsafe {
        command(after_count, after, event, |after| {
            let command = with_uses(
                borrow(queue, "queue")?.0.command().after(after),
                use_count,
                uses,
            )?;
            let (task, user) = (
                task.ok_or_else(|| Error::invalid("`task` is null"))?,
                Handle::of(user),
            );
            command.host_task(move || returned("the host task", task(user.get())))
        })
    })
}

/// Waits for a command, and gives its outcome, each time it is called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_event_wait(event: *const prim_event) -> prim_status {
    entry(|| unsafe { borrow(event, "event") }?.0.wait())
}

/// Says whether a command is done, well or badly. It never blocks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_event_is_complete(
    event: *const prim_event,
    complete: *mut bool,
) -> prim_status {
    entry(|| unsafe {
        put(
            complete,
            "complete",
            borrow(event, "event")?.0.is_complete(),
        )
    })
}

/// Waits, and gives the command's times in nanoseconds. It needs `PRIM_QUEUE_PROFILING`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_event_profile(
    event: *const prim_event,
    submitted: *mut u64,
    started: *mut u64,
    ended: *mut u64,
) -> prim_status {
    entry(|| unsafe {
        let times = borrow(event, "event")?.0.profile()?;
        put(submitted, "submitted", times.submitted)?;
        put(started, "started", times.started)?;
        put(ended, "ended", times.ended)
    })
}

/// Releases a handle. That neither waits for the command nor cancels it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_event_release(event: *mut prim_event) {
    unsafe { release(event) }
}
