//! Lets a rare writer wait for readers that pay for no fence.
//!
//! A reader notes on its thread's seat what it is at, and only then checks that it may be. The
//! writer forbids, has the kernel put a fence into every thread, and waits for those seats.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicUsize, compiler_fence};

use super::sync::{Lazy, lock};
use super::thread::{ThreadMark, wait_until};

/// What its thread is at, or zero. It has a cache line to itself.
#[repr(align(64))]
struct Seat(AtomicUsize);

/// Each with its thread, unless that has ended.
static SEATS: Mutex<Vec<(&'static Seat, Option<ThreadMark>)>> = Mutex::new(Vec::new());
static KERNEL_FENCES: Lazy<bool> =
    Lazy::new(|| membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED));

thread_local! {
    static OWN: Cell<Option<&'static Seat>> = const { Cell::new(None) };
    static TENANT: Tenant = const { Tenant };
}

struct Tenant;

impl Drop for Tenant {
    fn drop(&mut self) {
        OWN.set(None);
        let this = Some(ThreadMark::current());
        let mut seats = lock(&SEATS);
        let own = seats.iter_mut().filter(|seat| seat.1 == this);
        own.for_each(|seat| seat.1 = None);
    }
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Gives this thread a seat, unless it is ending or the kernel has no `membarrier`.
pub(crate) fn take() {
    if OWN.get().is_some() || !*KERNEL_FENCES || TENANT.try_with(|_| ()).is_err() {
        return;
    }
    let mut seats = lock(&SEATS);
    let free = seats.iter().position(|seat| seat.1.is_none());
    let seat = match free {
        Some(place) => seats.swap_remove(place).0,
        None => Box::leak(Box::new(Seat(AtomicUsize::new(0)))),
    };
    seats.push((seat, Some(ThreadMark::current())));
    OWN.set(Some(seat));
}

/// Calls `brief` at `place`, if this thread has a seat. It must neither block nor panic.
#[inline]
pub(crate) fn sit<T>(place: usize, brief: impl FnOnce() -> T) -> Option<T> {
    let seat = OWN.get()?;
    seat.0.store(place, Release);
    compiler_fence(SeqCst);
    let result = brief();
    seat.0.store(0, Release);
    Some(result)
}

/// Returns when every thread has left `places`, or will see what this one stored before.
pub(crate) fn wait_until_left(places: &[usize]) {
    let seats = lock(&SEATS);
    let is_other = |thread: ThreadMark| thread != ThreadMark::current() && !thread.is_lost();
    let others = seats.iter().filter(|seat| seat.1.is_some_and(is_other));
    if others.clone().next().is_some() {
        // It fails only for want of memory.
        wait_until(|| membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED));
    }
    others.for_each(|(seat, _)| wait_until(|| !places.contains(&seat.0.load(Acquire))));
}
