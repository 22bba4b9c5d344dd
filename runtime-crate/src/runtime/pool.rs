//! The threads that run jobs which nobody is waiting for yet.
//!
//! Waking a thread costs more than a small primitive, and whoever submits usually waits at once
//! and so runs the job itself. While jobs keep coming, one thread therefore dozes: it looks for
//! work every [`DOZE`] and needs no waking. Host tasks may block on each other, so the pool grows
//! whenever a job is ready and every thread is busy.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread::ThreadId;
use std::time::Duration;

use super::lock;
use super::node::Node;

const DOZE: Duration = Duration::from_micros(500);
/// After this many dozes without an offer, the thread sleeps until it is woken.
const MAX_IDLE_DOZES: u32 = 40;
const MAX_THREADS: usize = 64;

struct Pool {
    ready: VecDeque<Arc<Node>>,
    /// What each busy thread runs.
    running: Vec<(ThreadId, Weak<Node>)>,
    threads: usize,
    /// Threads that are waiting, the dozing one included.
    idle: usize,
    dozing: bool,
    /// Whether a thread has been woken or started, and has not looked for work yet.
    waking: bool,
    idle_dozes: u32,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    ready: VecDeque::new(),
    running: Vec::new(),
    threads: 0,
    idle: 0,
    dozing: false,
    waking: false,
    idle_dozes: 0,
});
static WAKE: Condvar = Condvar::new();

/// Has `node` run soon.
pub(super) fn offer(node: Arc<Node>) {
    let mut pool = lock(&POOL);
    pool.ready.push_back(node);
    pool.idle_dozes = 0;
    if !pool.dozing {
        wake_one(pool);
    }
}

/// Takes back the latest offer if it is `node`. Any other costs a thread one look.
pub(super) fn withdraw(node: &Arc<Node>) {
    let mut pool = lock(&POOL);
    if pool
        .ready
        .back()
        .is_some_and(|latest| Arc::ptr_eq(latest, node))
    {
        pool.ready.pop_back();
    }
}

/// Starts ready jobs now rather than after the doze.
pub(super) fn hurry() {
    let pool = lock(&POOL);
    if !pool.ready.is_empty() {
        wake_one(pool);
    }
}

/// Makes sure that the pool holds no command that has left the host, and so none of its native
/// events. A caller may destroy its own context as soon as it has released ours.
pub(super) fn let_go() {
    let this = std::thread::current().id();
    loop {
        let mut pool = lock(&POOL);
        pool.ready.retain(|node| node.is_on_host());
        let is_leaving = |(thread, node): &(ThreadId, Weak<Node>)| {
            *thread != this && node.upgrade().is_none_or(|node| !node.is_on_host())
        };
        if !pool.running.iter().any(is_leaving) {
            return;
        }
        drop(pool);
        std::thread::yield_now();
    }
}

fn wake_one(mut pool: MutexGuard<'_, Pool>) {
    if pool.waking {
        return;
    }
    if pool.idle > 0 {
        pool.waking = true;
        drop(pool);
        WAKE.notify_one();
    } else if pool.threads < MAX_THREADS {
        // If no thread can be had, the job still runs when it is waited for.
        pool.waking = std::thread::Builder::new()
            .name("primula".into())
            .spawn(work)
            .is_ok();
        pool.threads += usize::from(pool.waking);
    }
}

fn work() {
    let this = std::thread::current().id();
    let mut pool = lock(&POOL);
    pool.waking = false;
    loop {
        if let Some(node) = pool.ready.pop_front() {
            pool.running.push((this, Arc::downgrade(&node)));
            if pool.ready.is_empty() {
                drop(pool)
            } else {
                wake_one(pool)
            }
            node.run();
            drop(node);
            pool = lock(&POOL);
            pool.running.retain(|(thread, _)| *thread != this);
            continue;
        }
        pool.idle += 1;
        if pool.dozing || pool.idle_dozes >= MAX_IDLE_DOZES {
            pool = WAKE.wait(pool).unwrap_or_else(PoisonError::into_inner);
        } else {
            pool.dozing = true;
            pool.idle_dozes += 1;
            pool = WAKE
                .wait_timeout(pool, DOZE)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
            pool.dozing = false;
        }
        pool.idle -= 1;
        pool.waking = false;
    }
}
