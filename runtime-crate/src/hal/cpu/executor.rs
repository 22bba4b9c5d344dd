//! One `parallel_for`, run in sequence or on TBB.

use crate::hal::limit::Limit;

/// Runs the iterations of a loop. Callers split work by shape alone, never by which thread takes
/// an iteration, so that every executor gives the same bits.
#[derive(Clone, Copy)]
pub(crate) struct Executor {
    /// What TBB's threads keep to; none in sequence.
    limit: Option<&'static Limit>,
    threads: usize,
}

impl Executor {
    pub(crate) const SEQ: Self = Self {
        limit: None,
        threads: 1,
    };

    /// TBB where this flavor has it.
    pub(crate) fn best(limit: &'static Limit) -> Self {
        let limit = Some(limit).filter(|_| cfg!(feature = "tbb"));
        let threads = limit.map_or(1, Limit::cores);
        Self { limit, threads }
    }

    pub(crate) fn name(self) -> &'static str {
        self.limit.map_or("seq", |_| "TBB")
    }

    /// The most iterations that run at once.
    pub(crate) fn threads(self) -> usize {
        self.threads
    }

    /// The same executor with at most this many threads.
    #[cfg(cpu)]
    pub(crate) fn limited(self, threads: usize) -> Self {
        Self {
            threads: self.threads.min(threads),
            ..self
        }
    }

    /// Calls `body(index)` for each index below `count`. A panic reaches the caller.
    pub(crate) fn parallel_for(self, count: usize, body: impl Fn(usize) + Sync) {
        self.run(count, &|_, index| body(index));
    }

    /// Calls `body(worker, index)`. No two calls that overlap in time share a `worker`, which is
    /// below both `count` and [`Self::threads`], so it can index scratch memory.
    #[cfg(any(cpu, test))]
    pub(crate) fn parallel_for_workers(self, count: usize, body: impl Fn(usize, usize) + Sync) {
        self.run(count, &body);
    }

    fn run(self, count: usize, body: &(dyn Fn(usize, usize) + Sync)) {
        #[cfg(feature = "tbb")]
        if let (Some(limit), wanted @ 2..) = (self.limit, self.threads.min(count)) {
            let crew = crate::hal::cores::Crew::hire(wanted, limit.cores());
            if crew.size > 1 {
                return super::shared_loop::run(&crew, count, body);
            }
            // While the crew lasts, the caller's core is counted.
            return (0..count).for_each(|index| body(0, index));
        }
        (0..count).for_each(|index| body(0, index));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::SeqCst};

    use super::*;
    use crate::hal::limit::QUEUES;

    #[test]
    fn each_index_runs_once_and_workers_are_exclusive() {
        let executor = Executor::best(&QUEUES);
        for count in [0, 1, 2, 3, 17, 1000] {
            let runs: Vec<_> = (0..count).map(|_| AtomicU8::new(0)).collect();
            let busy: Vec<_> = (0..executor.threads())
                .map(|_| AtomicBool::new(false))
                .collect();
            executor.parallel_for_workers(count, |worker, index| {
                assert!(!busy[worker].swap(true, SeqCst));
                runs[index].fetch_add(1, SeqCst);
                busy[worker].store(false, SeqCst);
            });
            assert!(runs.iter().all(|run| run.load(SeqCst) == 1));
        }
    }

    #[test]
    #[should_panic(expected = "index 63")]
    fn a_panic_reaches_the_caller() {
        Executor::best(&QUEUES).parallel_for(64, |index| assert!(index != 63, "index {index}"));
    }
}
