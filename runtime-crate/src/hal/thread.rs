//! Starting threads, telling them apart, and waiting for them where no lock may be taken.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// A thread. No other gets the same mark, not in a child either.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct ThreadMark(usize);

static NEXT: AtomicUsize = AtomicUsize::new(1);
/// In a child: the thread that forked, and the first mark given since.
static SURVIVOR: AtomicUsize = AtomicUsize::new(0);
static FIRST_NEW: AtomicUsize = AtomicUsize::new(0);

impl ThreadMark {
    pub(crate) fn current() -> Self {
        thread_local!(static MARK: Cell<usize> = const { Cell::new(0) });
        if MARK.get() == 0 {
            MARK.set(NEXT.fetch_add(1, Relaxed));
        }
        Self(MARK.get())
    }

    /// Whether the thread stayed behind in a parent process.
    pub(crate) fn is_lost(self) -> bool {
        self.0 < FIRST_NEW.load(Relaxed) && self.0 != SURVIVOR.load(Relaxed)
    }

    pub(super) fn lose_all_others() {
        SURVIVOR.store(Self::current().0, Relaxed);
        FIRST_NEW.store(NEXT.load(Relaxed), Relaxed);
    }
}

/// Starts a thread that nobody joins, and says whether there was one to be had. The standard
/// library's threads start under a lock that a fork can leave taken.
pub(crate) fn spawn(body: fn()) -> bool {
    extern "C" fn start(body: *mut c_void) -> *mut c_void {
        // SAFETY: the name is short enough, and `spawn` passes a `fn()`.
        let body = unsafe {
            libc::pthread_setname_np(libc::pthread_self(), c"primula".as_ptr());
            std::mem::transmute::<*mut c_void, fn()>(body)
        };
        body();
        null_mut()
    }
    let mut thread = 0;
    // SAFETY: the thread is detached only if it was made.
    unsafe {
        libc::pthread_create(&mut thread, null(), start, body as *mut c_void) == 0
            && libc::pthread_detach(thread) == 0
    }
}

/// Polls for something that is usually near.
#[cold]
pub(crate) fn wait_until(mut is_reached: impl FnMut() -> bool) {
    const YIELDS: usize = 200;
    for attempt in 0.. {
        match attempt {
            _ if is_reached() => return,
            ..YIELDS => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(50)),
        }
    }
}
