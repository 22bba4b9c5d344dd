//! The runtime's opaque handles, and the arguments that every command has.

use std::ffi::CString;

use super::entry::{borrow, check, slice};
use crate::{
    Buffer, Context, Device, Error, Event, Kernel, KernelBundle, Platform, Policy, Queue, Result,
};

/// A device. It lasts as long as the process and is never released. Handles of one device are
/// equal.
pub struct prim_device(pub(super) Device, pub(super) Vec<CString>);

/// The devices of one driver. It lasts as long as the process, and handles of one platform are
/// equal.
pub struct prim_platform(pub(super) Platform, pub(super) CString);

/// The home of memory, queues and kernel bundles on one device.
pub struct prim_context(pub(super) Context);

/// Runs commands on one device.
pub struct prim_queue(pub(super) Queue, pub(super) prim_policy);

/// A submitted command.
pub struct prim_event(pub(super) Event);

/// Says where an operation runs. Policies are borrowed, never released. Null means
/// `prim_policy_par()`.
pub struct prim_policy(pub(super) Policy);

/// Bytes that order the commands that use them, and follow them from device to device.
pub struct prim_buffer(pub(super) Buffer);

/// Kernels built for one context.
pub struct prim_bundle(
    pub(super) KernelBundle,
    pub(super) CString,
    pub(super) Vec<CString>,
);

/// A kernel of a bundle. It holds no arguments, so threads may launch it at once.
pub struct prim_kernel(pub(super) Kernel);

impl From<Queue> for prim_queue {
    fn from(queue: Queue) -> Self {
        Self(queue.clone(), prim_policy(Policy::Queue(queue)))
    }
}

pub(super) static PAR: prim_policy = prim_policy(Policy::Par);
/// What `prim_queue_policy` gives for a null queue. Null itself would mean `par`.
pub(super) static NO_QUEUE: prim_policy = prim_policy(Policy::Host);

/// The policy that the caller lends, or `par` for null.
pub(super) unsafe fn policy_or_par<'a>(policy: *const prim_policy) -> Result<&'a Policy> {
    if policy.is_null() {
        return Ok(&PAR.0);
    }
    if policy == &NO_QUEUE {
        return Err(Error::invalid("`policy` was made from a null queue"));
    }
    // SAFETY: the module's contract.
    Ok(&unsafe { borrow(policy, "policy") }?.0)
}

/// Runs `submit` with the events in `after`, and gives the caller its event unless `event` is
/// null. `*event` is null after a failure.
pub(super) unsafe fn command(
    after_count: usize,
    after: *const *mut prim_event,
    event: *mut *mut prim_event,
    submit: impl FnOnce(&[Event]) -> Result<Event>,
) -> Result<()> {
    // SAFETY: the module's contract.
    unsafe {
        // `event` may point into `after`, so that is read first.
        let needs = slice(after, after_count, "after").and_then(|after| {
            let lent = after.iter().map(|&one| borrow(one, "an event in `after`"));
            lent.map(|one| Ok(one?.0.clone()))
                .collect::<Result<Vec<_>>>()
        });
        if event.is_null() {
            return submit(&needs?).map(drop);
        }
        check(event, "event")?;
        event.write(std::ptr::null_mut());
        event.write(Box::into_raw(Box::new(prim_event(submit(&needs?)?))));
    }
    Ok(())
}
