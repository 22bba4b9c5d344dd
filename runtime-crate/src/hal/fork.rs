//! `fork` waits until no other thread is in the middle of changing primula's state.
//!
//! So a child finds every lock free and every result whole. What it lacks is the other threads:
//! state that counts them compares its [`generation`], and starts afresh.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::thread::{ThreadMark, wait_until};
use crate::{Error, ErrorKind, Result};

/// The threads that have a [`Hold`], plus [`FORKING`] for each thread that is forking.
static HOLDERS: AtomicUsize = AtomicUsize::new(0);
const FORKING: usize = 1 << 24;
static GENERATION: AtomicU32 = AtomicU32::new(0);

thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });

/// A first call could race with a fork, so the handlers are there from the start.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    // SAFETY: the handlers only wait and change atomics, and the library stays loaded.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    super::exit::watch();
}

/// How many forks lie between the process that loaded primula and this one.
#[inline]
pub(crate) fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

/// The process that something was made in. A driver's threads and mappings stay there.
#[derive(Clone, Copy)]
pub(crate) struct Home(u32);

impl Home {
    pub(crate) fn here() -> Self {
        Self(generation())
    }

    #[inline]
    pub(crate) fn is_here(self) -> bool {
        self.0 == generation()
    }

    /// Refuses a driver's object in a child.
    #[inline]
    pub(crate) fn require(self) -> Result<()> {
        if self.is_here() {
            return Ok(());
        }
        let why = "the driver was loaded before this process was forked, and works only in the \
                   parent; fork before the first use of a GPU, or start a new program";
        Err(Error::new(ErrorKind::Driver, why))
    }
}

/// Keeps other threads from forking. Its thread must not wait for users' code, or for a thread
/// that has yet to get a hold.
pub(crate) struct Hold(PhantomData<*const ()>);

#[inline]
pub(crate) fn hold() -> Hold {
    if DEPTH.replace(DEPTH.get() + 1) == 0 {
        while HOLDERS.fetch_add(1, Acquire) >= FORKING {
            HOLDERS.fetch_sub(1, Relaxed);
            wait_until(|| HOLDERS.load(Relaxed) < FORKING);
        }
    }
    Hold(PhantomData)
}

impl Drop for Hold {
    #[inline]
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get() - 1) == 1 {
            HOLDERS.fetch_sub(1, Release);
        }
    }
}

pub(super) fn is_held() -> bool {
    DEPTH.get() > 0
}

/// Whether a fork is waiting for this thread, and so keeps the others from going on.
pub(crate) fn awaits_this_thread() -> bool {
    is_held() && HOLDERS.load(Relaxed) >= FORKING
}

extern "C" fn before() {
    // A driver may fork inside one of our calls, and other handlers may call us.
    let own = usize::from(DEPTH.replace(DEPTH.get() + 1) > 0);
    HOLDERS.fetch_add(FORKING, AcqRel);
    wait_until(|| HOLDERS.load(Acquire) % FORKING == own);
}

extern "C" fn in_parent() {
    DEPTH.set(DEPTH.get() - 1);
    HOLDERS.fetch_sub(FORKING, Release);
}

extern "C" fn in_child() {
    DEPTH.set(DEPTH.get() - 1);
    HOLDERS.store(usize::from(DEPTH.get() > 0), Relaxed);
    GENERATION.fetch_add(1, Relaxed);
    ThreadMark::lose_all_others();
    super::exit::forget_delays();
}
