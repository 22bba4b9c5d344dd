//! Counts the threads that compute, so that all queues together keep to the [`Limit`].
//!
//! A command waits in line for one core. Each of its loops then borrows those that are free.
//!
//! [`Limit`]: super::limit::Limit

use std::cell::Cell;
use std::sync::Mutex;

use super::fork::generation;
use super::sync::{Bell, Guard, lock};
use super::thread::ThreadMark;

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
    /// Those who wait, from the first to come.
    line: Vec<(ThreadMark, Share)>,
}

static LEDGER: Mutex<Ledger> = Mutex::new(Ledger {
    generation: 0,
    busy: Vec::new(),
    line: Vec::new(),
});
static FREED: Bell = Bell::new();

thread_local! {
    /// The share that this thread computes for.
    static HELD: Cell<Option<Share>> = const { Cell::new(None) };
}

fn ledger() -> Guard<'static, Ledger> {
    let mut ledger = lock(&LEDGER);
    if ledger.generation != generation() {
        ledger.generation = generation();
        ledger.line.clear();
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

    /// Whether a core is free, and nobody who came earlier has room for one in their share.
    fn is_next(&self, thread: ThreadMark, share: Share, limit: usize) -> bool {
        let mut earlier = self.line.iter().take_while(|it| it.0 != thread);
        self.free(share, limit) > 0 && earlier.all(|it| self.free(it.1, usize::MAX) == 0)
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
    tell_the_line(ledger);
}

fn tell_the_line(ledger: Guard<'_, Ledger>) {
    let is_empty = ledger.line.is_empty();
    drop(ledger);
    if !is_empty {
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
    let (mut ledger, this) = (ledger(), ThreadMark::current());
    ledger.line.push((this, share));
    while !ledger.is_next(this, share, limit) {
        ledger = FREED.wait(ledger, None);
    }
    ledger.line.retain(|it| it.0 != this);
    ledger.take(share, 1);
    tell_the_line(ledger);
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
    let mut ledger = ledger();
    ledger.take(share, 1);
    // Those behind this share's waiters may be next now.
    tell_the_line(ledger);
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
        let free = ledger.free(share, limit.saturating_sub(ledger.line.len() + caller));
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

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    use super::*;

    #[test]
    fn a_thread_that_comes_back_at_once_goes_to_the_end_of_the_line() {
        let (queue, most) = (u64::MAX, 1);
        let take = || take(Share { queue, most }, usize::MAX);
        let (first, was_served) = (take(), AtomicBool::new(false));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let _core = take();
                was_served.store(true, SeqCst);
            });
            crate::hal::thread::wait_until(|| ledger().line.iter().any(|it| it.1.queue == queue));
            drop(first);
            let _again = take();
            assert!(was_served.load(SeqCst));
        });
    }
}
