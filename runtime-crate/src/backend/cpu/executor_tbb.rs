//! The TBB executor, over the shim in `shim/`.
//!
//! Each worker starts on its own contiguous share of the indices, which stays in its cache from
//! call to call, and then helps with the others' shares.

use std::any::Any;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, PoisonError};

unsafe extern "C" {
    safe fn primula_tbb_threads() -> usize;
    fn primula_tbb_run(
        workers: usize,
        body: unsafe extern "C" fn(*const c_void, usize),
        state: *const c_void,
    );
}

/// Workers beyond this many start on a share together, so that the cursors fit on the stack.
const MAX_SHARES: usize = 32;

/// How many indices of one share are taken. It has a cache line to itself.
#[repr(align(64))]
struct Cursor(AtomicUsize);

struct Loop<'a> {
    cursors: [Cursor; MAX_SHARES],
    shares: usize,
    count: usize,
    body: &'a (dyn Fn(usize, usize) + Sync),
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Loop<'_> {
    fn start_of(&self, share: usize) -> usize {
        share * (self.count / self.shares) + share.min(self.count % self.shares)
    }

    fn work(&self, worker: usize) {
        for share in (worker..worker + self.shares).map(|share| share % self.shares) {
            let (start, end) = (self.start_of(share), self.start_of(share + 1));
            let taken = &self.cursors[share].0;
            while start + taken.load(Relaxed) < end {
                let index = start + taken.fetch_add(1, Relaxed);
                if index < end {
                    (self.body)(worker, index);
                }
            }
        }
    }
}

unsafe extern "C" fn work(state: *const c_void, worker: usize) {
    // SAFETY: `run` passes its own `Loop`, and outlives every worker.
    let state = unsafe { &*state.cast::<Loop<'_>>() };
    if let Err(payload) = catch_unwind(AssertUnwindSafe(|| state.work(worker))) {
        state
            .panic
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get_or_insert(payload);
    }
}

pub(super) fn threads() -> usize {
    static THREADS: LazyLock<usize> = LazyLock::new(|| primula_tbb_threads().max(1));
    *THREADS
}

pub(super) fn run(workers: usize, count: usize, body: &(dyn Fn(usize, usize) + Sync)) {
    let state = Loop {
        cursors: [const { Cursor(AtomicUsize::new(0)) }; MAX_SHARES],
        shares: workers.min(MAX_SHARES),
        count,
        body,
        panic: Mutex::new(None),
    };
    // SAFETY: `work` expects a `Loop`, which is `Sync`; the shim returns once all workers have.
    unsafe { primula_tbb_run(workers, work, (&raw const state).cast()) };
    if let Ok(Some(payload)) = state.panic.into_inner() {
        resume_unwind(payload);
    }
}
