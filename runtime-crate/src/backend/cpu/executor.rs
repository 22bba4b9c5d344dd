//! One `parallel_for`, run in sequence or on TBB.

/// Runs the iterations of a loop. Callers split work by shape alone, never by which thread takes
/// an iteration, so that every executor gives the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Executor {
    kind: Kind,
    threads: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Seq,
    #[cfg(feature = "tbb")]
    Tbb,
}

impl Executor {
    pub(crate) const SEQ: Self = Self {
        kind: Kind::Seq,
        threads: 1,
    };

    /// TBB where this flavor has it.
    pub(crate) fn best() -> Self {
        #[cfg(feature = "tbb")]
        return Self {
            kind: Kind::Tbb,
            threads: super::executor_tbb::threads(),
        };
        #[cfg(not(feature = "tbb"))]
        Self::SEQ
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
        match self.kind {
            #[cfg(feature = "tbb")]
            Kind::Tbb if count > 1 && self.threads > 1 => {
                super::executor_tbb::run(self.threads.min(count), count, body);
            }
            _ => (0..count).for_each(|index| body(0, index)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::SeqCst};

    use super::*;

    #[test]
    fn each_index_runs_once_and_workers_are_exclusive() {
        let executor = Executor::best();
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
        Executor::best().parallel_for(64, |index| assert!(index != 63, "index {index}"));
    }
}
