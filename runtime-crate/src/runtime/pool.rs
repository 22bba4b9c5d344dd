//! The threads that run jobs which nobody is waiting for yet.
//!
//! Waking a thread costs more than a small primitive, and whoever submits usually waits at once
//! and so runs the job itself. While jobs keep coming, one thread therefore dozes: it looks for
//! work every [`DOZE`] and needs no waking. Host tasks may block on each other, so the pool grows
//! whenever one is ready and every thread is busy. For jobs that compute, it grows only up to the
//! limit of cores.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::node::Node;
use super::work::Nature;
use crate::hal::exit::{self, Until};
use crate::hal::fork;
use crate::hal::limit::QUEUES;
use crate::hal::sync::{Bell, Guard, lock};
use crate::hal::thread::{ThreadMark, spawn};

const DOZE: Duration = Duration::from_micros(500);
/// After this many dozes without an offer, the thread sleeps until it is woken.
const MAX_IDLE_DOZES: u32 = 40;
/// Besides one for each core.
const MAX_BLOCKED_THREADS: usize = 64;

struct Runner {
    thread: ThreadMark,
    node: Weak<Node>,
    /// The lane that it computes for.
    computing: Option<u64>,
}

struct Pool {
    generation: u32,
    /// Jobs that may block.
    waiters: VecDeque<(Arc<Node>, Nature)>,
    computers: VecDeque<(Arc<Node>, Nature)>,
    running: Vec<Runner>,
    /// Threads that are waiting, the dozing one included.
    idle: usize,
    dozing: bool,
    /// Whether a thread has been woken or started, and has not looked for work yet.
    waking: bool,
    idle_dozes: u32,
}

static POOL: Mutex<Pool> = Mutex::new(Pool::new(0));
static WAKE: Bell = Bell::new();

fn pool() -> Guard<'static, Pool> {
    let mut pool = lock(&POOL);
    if pool.generation != fork::generation() {
        // Dropping the parent's jobs could run users' destructors.
        std::mem::forget(std::mem::replace(&mut *pool, Pool::new(fork::generation())));
    }
    pool
}

impl Pool {
    const fn new(generation: u32) -> Self {
        Self {
            generation,
            waiters: VecDeque::new(),
            computers: VecDeque::new(),
            running: Vec::new(),
            idle: 0,
            dozing: false,
            waking: false,
            idle_dozes: 0,
        }
    }

    fn computing(&self) -> impl Iterator<Item = u64> {
        self.running.iter().filter_map(|runner| runner.computing)
    }

    fn can_start_waiter(&self) -> bool {
        !self.waiters.is_empty()
            && self.running.len() - self.computing().count() < MAX_BLOCKED_THREADS
    }

    /// The place of the first job that there is a core for.
    fn next_computer(&self) -> Option<usize> {
        if self.computers.is_empty() || self.computing().count() >= QUEUES.cores() {
            return None;
        }
        self.computers.iter().position(|(node, _)| {
            let share = node.origin.share();
            self.computing().filter(|&lane| lane == share.queue).count() < share.most
        })
    }

    fn start_next(&mut self, thread: ThreadMark) -> Option<(Arc<Node>, Nature)> {
        let computes = !self.can_start_waiter();
        let (node, nature) = match computes {
            true => self.computers.remove(self.next_computer()?),
            false => self.waiters.pop_front(),
        }?;
        self.running.push(Runner {
            thread,
            node: Arc::downgrade(&node),
            computing: computes.then_some(node.origin.lane),
        });
        Some((node, nature))
    }
}

/// Has `node` run soon. With `waits`, a driver has yet to finish something that it follows.
pub(super) fn offer(node: Arc<Node>, nature: Nature, waits: bool) {
    let mut pool = pool();
    match nature {
        Nature::Kernel | Nature::Computation | Nature::Marker if !waits => {
            pool.computers.push_back((node, nature))
        }
        _ => pool.waiters.push_back((node, nature)),
    }
    pool.idle_dozes = 0;
    if !pool.dozing {
        wake_one(pool);
    }
}

/// Takes back the latest offer if it is `node`. Any other costs a thread one look.
pub(super) fn withdraw(node: &Arc<Node>) {
    let pool = &mut *pool();
    for offers in [&mut pool.waiters, &mut pool.computers] {
        if offers.back().is_some_and(|it| Arc::ptr_eq(&it.0, node)) {
            offers.pop_back();
        }
    }
}

/// Starts ready jobs now rather than after the doze.
pub(super) fn hurry() {
    wake_one(pool());
}

/// Makes sure that the pool holds no command that has left the host, and so none of its native
/// events. A caller may destroy its own context as soon as it has released ours.
pub(super) fn let_go() {
    let this = ThreadMark::current();
    while !fork::awaits_this_thread() {
        let mut pool = pool();
        pool.waiters.retain(|(node, _)| node.is_on_host());
        pool.computers.retain(|(node, _)| node.is_on_host());
        let is_leaving = |runner: &Runner| {
            runner.thread != this && runner.node.upgrade().is_none_or(|it| !it.is_on_host())
        };
        if !pool.running.iter().any(is_leaving) {
            return;
        }
        drop(pool);
        std::thread::yield_now();
    }
}

/// Has one more thread look for work, if there is some that may start.
fn wake_one(mut pool: Guard<'_, Pool>) {
    if pool.waking || !pool.can_start_waiter() && pool.next_computer().is_none() {
        return;
    }
    if pool.idle > 0 {
        pool.waking = true;
        drop(pool);
        WAKE.ring_one();
    } else {
        // If no thread can be had, the job still runs when it is waited for.
        pool.waking = spawn(work);
    }
}

fn work() {
    let this = ThreadMark::current();
    let mut state = pool();
    state.waking = false;
    loop {
        if let Some((node, nature)) = state.start_next(this) {
            wake_one(state);
            let delay = (nature != Nature::Task).then(|| exit::delay(Until::OutOfPatience));
            if !node.set_aside_if_stale() {
                node.run();
            }
            drop((node, delay));
            state = pool();
            state.running.retain(|runner| runner.thread != this);
            continue;
        }
        state.idle += 1;
        if state.dozing || state.idle_dozes >= MAX_IDLE_DOZES {
            state = WAKE.wait(state, None);
        } else {
            state.dozing = true;
            state.idle_dozes += 1;
            state = WAKE.wait(state, Some(DOZE));
            state.dozing = false;
        }
        state.idle -= 1;
        state.waking = false;
    }
}
