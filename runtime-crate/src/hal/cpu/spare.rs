//! Threads of our own, for where TBB's cannot be trusted: in a child, and during `exit`.

#![allow(unsafe_code)]

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::shared_loop::Loop;
use crate::hal::driver::Handle;
use crate::hal::fork::generation;
use crate::hal::sync::{Bell, Guard, lock};
use crate::hal::thread::{spawn, wait_until};

struct Opening<'a> {
    shared: &'a Loop<'a>,
    /// The helpers that have joined and not yet left.
    inside: AtomicUsize,
}

struct Spares {
    generation: u32,
    /// An [`Opening`] and a worker's number, for each place that no helper has taken.
    places: Vec<(Handle, usize)>,
    threads: usize,
}

static SPARES: Mutex<Spares> = Mutex::new(Spares {
    generation: 0,
    places: Vec::new(),
    threads: 0,
});
static OPENED: Bell = Bell::new();

fn spares() -> Guard<'static, Spares> {
    let mut spares = lock(&SPARES);
    if spares.generation != generation() {
        (spares.generation, spares.threads) = (generation(), 0);
        spares.places.clear();
    }
    spares
}

/// The caller does whatever no helper comes in time for.
pub(super) fn run(shared: &Loop<'_>) {
    let inside = AtomicUsize::new(0);
    let opening = Opening { shared, inside };
    let handle = Handle::of(std::ptr::from_ref(&opening).cast_mut());
    let mut state = spares();
    let workers = 1..shared.crew.size;
    state.places.extend(workers.map(|worker| (handle, worker)));
    while state.threads + 1 < shared.crew.size && spawn(help) {
        state.threads += 1;
    }
    drop(state);
    OPENED.ring_all();
    shared.work(0);
    spares().places.retain(|place| place.0 != handle);
    wait_until(|| opening.inside.load(Acquire) == 0);
}

fn help() {
    let mut state = spares();
    loop {
        let Some((handle, worker)) = state.places.pop() else {
            state = OPENED.wait(state, None);
            continue;
        };
        // SAFETY: `run` returns only when its places are gone and nobody is inside.
        let opening = unsafe { &*handle.get::<Opening<'_>>() };
        opening.inside.fetch_add(1, Relaxed);
        drop(state);
        opening.shared.work(worker);
        opening.inside.fetch_sub(1, Release);
        state = spares();
    }
}
