//! Building and submitting one command.

use std::sync::Arc;

use super::lane::{Entry, Lane};
use super::node::{Dependency, Node};
use super::transfer::{copy_now, nature_of_copy};
use super::turns::Claims;
use super::work::{Nature, Work};
use crate::hal::cpu::Executor;
use crate::hal::driver::Operation;
use crate::{Aspect, Error, Event, Memory, Queue, Result};

/// What a command follows and uses.
#[derive(Default)]
pub(super) struct Draft {
    pub(super) entry: Entry,
    /// The memory of buffers.
    tracked: Vec<Memory>,
}

impl Draft {
    pub(super) fn add_use(&mut self, memory: &Memory) {
        self.entry.needs.blocks.extend(memory.block().cloned());
        self.track(memory);
    }

    /// For memory that primula itself reads or writes.
    pub(super) fn add_operand(&mut self, memory: &Memory) {
        self.add_use(memory);
        memory.claim(&mut self.entry.needs.claims);
    }

    pub(super) fn track(&mut self, memory: &Memory) {
        if memory.tracker.is_some() {
            self.tracked.push(memory.clone());
        }
    }

    fn push(mut self, lane: &Lane, work: Option<Work>) -> Result<Arc<Node>> {
        lane.make_room();
        // Buffers are locked in one order everywhere. A write is recorded last, so it wins.
        let tracker = |memory: &Memory| memory.tracker.as_ref().map(Arc::as_ptr);
        self.tracked
            .sort_by_key(|memory| (tracker(memory), !memory.read_only));
        let groups = self.tracked.chunk_by(|a, b| tracker(a) == tracker(b));
        let mut buffers: Vec<_> = groups
            .filter_map(|uses| Some((uses[0].tracker.as_ref()?.lock(), uses)))
            .collect();
        for (history, uses) in &mut buffers {
            uses.iter()
                .try_for_each(|it| history.prepare(it, &mut self.entry.needs.dependencies))?;
        }
        let node = lane.push(self.entry, work)?;
        for (history, uses) in &mut buffers {
            uses.iter().for_each(|memory| history.record(memory, &node));
        }
        Ok(node)
    }

    /// Runs `work` on this thread, as a command of `lane`.
    pub(super) fn run_here(
        self,
        lane: &Lane,
        nature: Nature,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<Arc<Node>> {
        let node = self.push(lane, None)?;
        node.run_here(nature, work).map(|()| node)
    }
}

/// A command being put together: SYCL's handler. Name what it follows and uses, then end with
/// what it does.
///
/// That last call checks its arguments, submits, and returns without waiting. If it fails, nothing
/// was submitted.
#[must_use = "a command does nothing until it is given work"]
pub struct Command<'a> {
    pub(super) queue: &'a Queue,
    pub(super) draft: Draft,
}

impl<'a> Command<'a> {
    pub(super) fn new(queue: &'a Queue) -> Self {
        Self {
            queue,
            draft: Draft::default(),
        }
    }

    /// Runs after `events`, which may be of any queue and device. If one fails, this command is
    /// not run, and fails too.
    pub fn after(self, events: &[Event]) -> Self {
        self.follow(events, true)
    }

    pub(super) fn follow(mut self, events: &[Event], vital: bool) -> Self {
        let nodes = events.iter().filter_map(|event| event.node.clone());
        self.draft
            .entry
            .needs
            .dependencies
            .extend(nodes.map(|node| Dependency { node, vital }));
        self
    }

    /// Keeps `memory` allocated until the command is done and, if it is a
    /// [`Buffer`](crate::Buffer)'s, orders the command by it. The operands of copies, fills and
    /// launches need no naming.
    pub fn uses(mut self, memory: &Memory) -> Self {
        self.draft.add_use(memory);
        self
    }

    /// [`Self::uses`], for memory that primula itself reads or writes.
    pub(crate) fn works_on(mut self, memory: &Memory) -> Self {
        self.draft.add_operand(memory);
        self
    }

    /// Copies all of `source` to `destination`, which has the same size and does not overlap it.
    /// Either may be on any device.
    pub fn copy(self, destination: &Memory, source: &Memory) -> Result<Event> {
        destination.require_writable()?;
        if destination.len() != source.len() {
            let (to, from) = (destination.len(), source.len());
            return Err(Error::invalid(format!(
                "cannot copy {from} bytes into {to} bytes"
            )));
        }
        if destination.overlaps(source) {
            return Err(Error::invalid(
                "the source and the destination of a copy overlap",
            ));
        }
        let queue = self.queue;
        let command = self.works_on(destination).works_on(&source.as_input());
        if source.is_empty() {
            return command.marker();
        }
        if let Some(stream) = &queue.lane.stream {
            let (to, from) = (
                destination.span(queue.context()),
                source.span(queue.context()),
            );
            let direct = match (&to.block, &from.block) {
                (Some(_), Some(_)) => stream.can_copy(&to, &from),
                (Some(_), None) => source.is_host_accessible(),
                (None, Some(_)) => destination.is_host_accessible(),
                (None, None) => false,
            };
            if direct {
                let copy = Operation::Copy {
                    destination: to,
                    source: from,
                };
                return command.submit(Work::Device(stream.clone(), copy));
            }
        }
        let (destination, source, preferred) =
            (destination.clone(), source.clone(), queue.preferred());
        let nature = nature_of_copy(&destination, &source, &preferred);
        command.on_host(nature, move || copy_now(&destination, &source, &preferred))
    }

    /// Completes after all earlier commands of the queue, and before all later ones start.
    pub fn barrier(mut self) -> Result<Event> {
        self.draft.entry.is_barrier = true;
        self.marker()
    }

    /// Runs `task` on the host, on any queue. Its error or panic reaches whoever waits.
    pub fn host_task(self, task: impl FnOnce() -> Result<()> + Send + 'static) -> Result<Event> {
        self.on_host(Nature::Task, task)
    }

    pub(super) fn on_host(
        self,
        nature: Nature,
        work: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Result<Event> {
        if self.queue.lane.options.blocking {
            return self.run_here(nature, work);
        }
        self.submit(Work::Host(nature, Box::new(work)))
    }

    /// Runs `task` with the executor of a native CPU queue.
    #[cfg(cpu)]
    pub(crate) fn cpu_task(
        self,
        task: impl FnOnce(Executor) -> Result<()> + Send + 'static,
    ) -> Result<Event> {
        let executor = self.executor()?;
        self.on_host(Nature::Computation, move || task(executor))
    }

    pub(super) fn executor(&self) -> Result<Executor> {
        let device = self.queue.device();
        device.require(
            Aspect::NativeKernels,
            "run closures or callbacks as kernels",
        )?;
        Ok(device.executor().unwrap_or(Executor::SEQ))
    }

    pub(super) fn run_here(
        self,
        nature: Nature,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<Event> {
        self.join(|draft, lane| draft.run_here(lane, nature, work))
    }

    fn join(mut self, push: impl FnOnce(Draft, &Lane) -> Result<Arc<Node>>) -> Result<Event> {
        if self.queue.context().has_adopted_work() {
            // The caller may hold the command up until it has seen to a later turn.
            self.draft.entry.needs.claims = Claims::default();
        }
        Ok(Event {
            node: Some(push(self.draft, &self.queue.lane)?),
            backend: self.queue.device().backend(),
        })
    }

    /// A command that only keeps its place in the order.
    pub(crate) fn marker(self) -> Result<Event> {
        match self.queue.lane.stream.clone() {
            Some(stream) => self.submit(Work::Device(stream, Operation::Marker)),
            None => self.on_host(Nature::Marker, || Ok(())),
        }
    }

    pub(super) fn submit(self, work: Work) -> Result<Event> {
        let blocking = self.queue.lane.options.blocking;
        let event = self.join(|draft, lane| draft.push(lane, Some(work)))?;
        if blocking {
            event.wait()?;
        }
        Ok(event)
    }
}
