//! TBB's threads, over the shim in `shim/`.

#![allow(unsafe_code)]

use std::ffi::c_void;

use super::shared_loop::Loop;

unsafe extern "C" {
    fn primula_tbb_run(
        width: usize,
        workers: usize,
        body: unsafe extern "C" fn(*const c_void, usize),
        state: *const c_void,
    );
}

unsafe extern "C" fn work(state: *const c_void, worker: usize) {
    // SAFETY: `run` passes its `Loop`, and outlives every worker.
    unsafe { &*state.cast::<Loop<'_>>() }.work(worker);
}

pub(super) fn run(shared: &Loop<'_>) {
    let (crew, state) = (shared.crew, std::ptr::from_ref(shared).cast());
    // SAFETY: `work` expects a `Loop`, which is `Sync`; the shim returns once all workers have.
    unsafe { primula_tbb_run(crew.width, crew.size, work, state) };
}
