//! Execution policies.

use std::ffi::c_void;

use super::entry::{borrow, create, entry, prim_status, slice};
use super::handles::{NO_QUEUE, PAR, policy_or_par, prim_policy, prim_queue};
use crate::{Memory, Policy, Result};

/// Runs where the operands are. Plain host memory means the native CPU.
#[unsafe(no_mangle)]
pub extern "C" fn prim_policy_par() -> *const prim_policy {
    &PAR
}

/// Runs on the device of `PRIM_SELECT_DEFAULT`.
#[unsafe(no_mangle)]
pub extern "C" fn prim_policy_device() -> *const prim_policy {
    static DEVICE: prim_policy = prim_policy(Policy::Device);
    &DEVICE
}

/// Runs on the device of `PRIM_SELECT_CPU`.
#[unsafe(no_mangle)]
pub extern "C" fn prim_policy_host() -> *const prim_policy {
    static HOST: prim_policy = prim_policy(Policy::Host);
    &HOST
}

/// Runs on `queue`, and is valid while that handle is. For a null queue, it is a policy that every
/// call refuses.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_policy(queue: *const prim_queue) -> *const prim_policy {
    unsafe { borrow(queue, "queue") }.map_or(&NO_QUEUE, |queue| &queue.1)
}

/// Gives the queue that a policy chooses for operands at these pointers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_policy_resolve(
    policy: *const prim_policy,
    operand_count: usize,
    operands: *const *const c_void,
    queue: *mut *mut prim_queue,
) -> prim_status {
    entry(|| unsafe {
        create(queue, "queue", || {
            let named = |(index, pointer): (usize, &*const c_void)| {
                let (name, found) = (
                    format!("operands[{index}]"),
                    Memory::look_up(pointer.cast()),
                );
                let memory = found.map_or_else(|| Memory::from_raw(pointer.cast(), 1), Ok);
                Ok((memory.map_err(|error| error.during(&name))?, name))
            };
            let operands = slice(operands, operand_count, "operands")?
                .iter()
                .enumerate();
            let operands = operands.map(named).collect::<Result<Vec<_>>>()?;
            let operands: Vec<_> = operands
                .iter()
                .map(|(memory, name)| (name.as_str(), memory))
                .collect();
            Ok(policy_or_par(policy)?.resolve(&operands)?.into())
        })
    })
}
