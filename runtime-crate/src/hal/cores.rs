//! Counts the threads that compute, so that all queues together keep to the [`Limit`].
//!
//! A command waits for one core. Each of its loops then borrows those that are free.
//!
//! [`Limit`]: super::limit::Limit

use std::cell::Cell;
use std::sync::Mutex;

use super::fork::generation;
use super::sync::{Bell, Guard, lock};

/// A queue, and the most cores that its commands may have together.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    pub(crate) queue: u64,
    pub(crate) most: usize,
}

#[cfg(feature = "tbb")]
impl Share {
    /// For what belongs to no queue.
    const ANY: Self = Self {
        queue: 0,
        most: usize::MAX,
    };
}

struct Ledger {
    generation: u32,
    /// The queue of each core that is busy.
    busy: Vec<u64>,
    waiting: usize,
}

static LEDGER: Mutex<Ledger> = Mutex::new(Ledger {
    generation: 0,
    busy: Vec::new(),
    waiting: 0,
});
static FREED: Bell = Bell::new();

thread_local! {
    /// The share that this thread computes for.
    static HELD: Cell<Option<Share>> = const { Cell::new(None) };
}

fn ledger() -> Guard<'static, Ledger> {
    let mut ledger = lock(&LEDGER);
    if ledger.generation != generation() {
        (ledger.generation, ledger.waiting) = (generation(), 0);
        ledger.busy.clear();
    }
    ledger
}

impl Ledger {
    fn free(&self, share: Share, limit: usize) -> usize {
        let own = self.busy.iter().filter(|&&queue| queue == share.queue);
        let in_share = share.most.saturating_sub(own.count());
        in_share.min(limit.saturating_sub(self.busy.len()))
    }

    fn take(&mut self, share: Share, count: usize) {
        self.busy.extend(std::iter::repeat_n(share.queue, count));
    }
}

fn give_back(share: Share, mut count: usize) {
    let mut ledger = ledger();
    ledger.busy.retain(|&queue| {
        let goes = count > 0 && queue == share.queue;
        count -= usize::from(goes);
        !goes
    });
    let wakes = ledger.waiting > 0;
    drop(ledger);
    if wakes {
        FREED.ring_all();
    }
}

/// The core that this thread computes on. It is empty inside a kernel, which has one already.
pub(crate) struct Core(Option<Share>);

/// Waits until fewer than `limit` cores are busy, and fewer than its share allows.
pub(crate) fn take(share: Share, limit: usize) -> Core {
    if is_held() {
        return Core(None);
    }
    let mut ledger = ledger();
    while ledger.free(share, limit) == 0 {
        ledger.waiting += 1;
        ledger = FREED.wait(ledger, None);
        ledger.waiting -= 1;
    }
    ledger.take(share, 1);
    HELD.set(Some(share));
    Core(Some(share))
}

impl Drop for Core {
    fn drop(&mut self) {
        if let Some(share) = self.0 {
            HELD.set(None);
            give_back(share, 1);
        }
    }
}

pub(crate) fn is_held() -> bool {
    HELD.get().is_some()
}

/// Lets others have this thread's core while it sleeps: it may be waiting for one of them.
pub(crate) fn lend<T>(sleep: impl FnOnce() -> T) -> T {
    let Some(share) = HELD.get() else {
        return sleep();
    };
    give_back(share, 1);
    let outcome = sleep();
    ledger().take(share, 1);
    outcome
}

/// The cores of one loop.
#[cfg(feature = "tbb")]
pub(crate) struct Crew {
    share: Share,
    taken: usize,
    /// How many threads may work, the caller among them.
    pub(crate) size: usize,
    /// The most that any loop of this queue can have.
    pub(crate) width: usize,
}

#[cfg(feature = "tbb")]
impl Crew {
    /// Never waits. It leaves a core for each command that does, and counts a caller that has
    /// none, as one of CBLAS.
    pub(crate) fn hire(wanted: usize, limit: usize) -> Self {
        let (share, caller) = (HELD.get().unwrap_or(Share::ANY), usize::from(!is_held()));
        let mut ledger = ledger();
        let free = ledger.free(share, limit.saturating_sub(ledger.waiting + caller));
        let helpers = free.min(wanted - 1);
        ledger.take(share, caller + helpers);
        Self {
            share,
            taken: caller + helpers,
            size: 1 + helpers,
            width: limit.min(share.most),
        }
    }

    /// Runs `work` on this thread as one of the crew.
    pub(crate) fn join(&self, work: impl FnOnce()) {
        let before = HELD.replace(Some(self.share));
        work();
        HELD.set(before);
    }
}

#[cfg(feature = "tbb")]
impl Drop for Crew {
    fn drop(&mut self) {
        if self.taken > 0 {
            give_back(self.share, self.taken);
        }
    }
}
