//! Pieces of primula's own work that run one after another, as one command.

use std::sync::Arc;

use super::work::{Nature, Work};
use crate::hal::cpu::Executor;
use crate::hal::driver::Operation;
use crate::{Command, Event, Result};

type Computation = Arc<dyn Fn(Executor) -> Result<()> + Send + Sync>;

/// Those of one context, so either all for the host or all for its driver. The commands in flight
/// share the lists.
#[derive(Default)]
pub(crate) struct Sequence {
    computations: Arc<Vec<Computation>>,
    launches: Arc<Vec<Arc<Operation>>>,
}

impl Sequence {
    #[cfg(cpu)]
    pub(crate) fn compute(
        &mut self,
        work: impl Fn(Executor) -> Result<()> + Send + Sync + 'static,
    ) {
        Arc::make_mut(&mut self.computations).push(Arc::new(work));
    }

    /// Takes what [`Queue::checked_launch`](crate::Queue::checked_launch) gives.
    #[cfg(gpu)]
    pub(crate) fn launch(&mut self, launches: Vec<Operation>) {
        Arc::make_mut(&mut self.launches).extend(launches.into_iter().map(Arc::new));
    }
}

impl Command<'_> {
    /// The sequence is of the queue's context, and the command works on its operands.
    pub(crate) fn run_all(self, sequence: &Sequence) -> Result<Event> {
        if let (Some(stream), false) =
            (self.queue.lane.stream.clone(), sequence.launches.is_empty())
        {
            return self.submit(Work::Device(
                stream,
                Operation::Launches(sequence.launches.clone()),
            ));
        }
        if sequence.computations.is_empty() {
            return self.marker();
        }
        let (executor, computations) = (self.executor()?, sequence.computations.clone());
        self.on_host(Nature::Computation, move || {
            computations.iter().try_for_each(|work| work(executor))
        })
    }
}
