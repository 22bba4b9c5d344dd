//! Recording executions, and replaying them.

use super::entry::{borrow, check, create, entry, prim_status, release};
use super::handles::{command, prim_event, prim_queue};
use super::primitives::{prim_operand, prim_primitive, prim_size, with_execution};
use crate::Recording;

/// Executions that are checked once, and then run as one command as often as wanted.
///
/// It holds the places of the operands, not their contents: each replay reads what is there then.
/// It keeps its primitives and primula's allocations alive; plain host memory must last while
/// replays run. Threads may replay it at once, but not while one adds to it.
pub struct prim_recording(Recording);

/// Makes an empty recording for the context of `queue`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_recording_create(
    queue: *const prim_queue,
    recording: *mut *mut prim_recording,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        create(recording, "recording", || {
            Ok(prim_recording(Recording::new(&borrow(queue, "queue")?.0)))
        })
    })
}

/// Adds what `prim_primitive_execute_sized` would submit, to follow the executions before it.
/// Nothing runs now. After a failure the recording is unchanged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_recording_add(
    recording: *mut prim_recording,
    primitive: *const prim_primitive,
    size_count: usize,
    sizes: *const prim_size,
    operand_count: usize,
    operands: *const prim_operand,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        check(recording, "recording")?;
        with_execution(
            primitive,
            (size_count, sizes),
            (operand_count, operands),
            |primitive, operands| (*recording).0.add(primitive, operands),
        )
    })
}

/// Submits all its executions to `queue`, which is of the recording's context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_recording_replay(
    queue: *const prim_queue,
    recording: *const prim_recording,
    after_count: usize,
    after: *const *mut prim_event,
    event: *mut *mut prim_event,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        command(after_count, after, event, |after| {
            let queue = &borrow(queue, "queue")?.0;
            borrow(recording, "recording")?.0.replay(queue, after)
        })
    })
}

/// Releases a recording. Replays already submitted go on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_recording_release(recording: *mut prim_recording) {
    // SAFETY: the module's contract.
    unsafe { release(recording) }
}
