//! Building and submitting one command.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;

use super::lane::{Entry, Lane};
use super::node::{Dependency, Node, Work};
use super::transfer::copy_now;
use crate::backend::cpu::Executor;
use crate::backend::driver::{Operation, Value};
use crate::{Aspect, Error, Event, Memory, Queue, Result};

const MAX_PATTERN_BYTES: usize = 16;

/// What a command follows and uses.
#[derive(Default)]
pub(super) struct Draft {
    pub(super) entry: Entry,
    /// The memory of buffers.
    tracked: Vec<Memory>,
}

impl Draft {
    pub(super) fn add_use(&mut self, memory: &Memory) {
        self.entry.blocks.extend(memory.block().cloned());
        self.track(memory);
    }

    pub(super) fn track(&mut self, memory: &Memory) {
        if memory.tracker.is_some() {
            self.tracked.push(memory.clone());
        }
    }

    fn push(mut self, lane: &Lane, work: Option<Work>) -> Result<(Arc<Node>, Vec<Dependency>)> {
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
                .try_for_each(|it| history.prepare(it, &mut self.entry.dependencies))?;
        }
        let (node, dependencies) = lane.push(self.entry, work)?;
        for (history, uses) in &mut buffers {
            uses.iter().for_each(|memory| history.record(memory, &node));
        }
        Ok((node, dependencies))
    }

    /// Runs `work` on this thread, as a command of `lane`.
    pub(super) fn run_here(
        self,
        lane: &Lane,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<Arc<Node>> {
        let (node, dependencies) = self.push(lane, None)?;
        node.reported.store(true, Relaxed);
        node.run_here(dependencies, work).map(|()| node)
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
        let command = self.uses(destination).uses(&source.read_only());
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
        command.host_task(move || copy_now(&destination, &source, &preferred))
    }

    /// Repeats `value` over `destination`. The value has 1, 2, 4, 8 or 16 bytes, and the
    /// destination's address and size are multiples of that.
    pub fn fill<T: Pod>(self, destination: &Memory, value: T) -> Result<Event> {
        self.fill_bytes(destination, bytemuck::bytes_of(&value))
    }

    pub(crate) fn fill_bytes(self, destination: &Memory, pattern: &[u8]) -> Result<Event> {
        destination.require_writable()?;
        let (size, len) = (pattern.len(), destination.len());
        if !size.is_power_of_two() || size > MAX_PATTERN_BYTES {
            return Err(Error::invalid(format!(
                "a pattern has 1, 2, 4, 8 or 16 bytes, not {size}"
            )));
        }
        if !(len | destination.as_ptr().addr()).is_multiple_of(size) {
            return Err(Error::invalid(format!(
                "the address and size of {destination:?}, are not multiples of the pattern's {size}"
            )));
        }
        let (queue, pattern) = (self.queue, Value::new(pattern));
        let span = destination.span(queue.context());
        let command = self.uses(destination);
        match &queue.lane.stream {
            _ if len == 0 => command.marker(),
            Some(stream) if span.block.is_some() => {
                let fill = Operation::Fill {
                    destination: span,
                    pattern,
                };
                command.submit(Work::Device(stream.clone(), fill))
            }
            _ => {
                if !destination.is_host_accessible() {
                    queue.check_operand("destination", destination)?;
                }
                command.host_task(move || {
                    // SAFETY: the host can reach the span, and the command keeps it allocated.
                    unsafe { fill_host(span.pointer().cast(), len, pattern.bytes()) };
                    Ok(())
                })
            }
        }
    }

    /// Completes after all earlier commands of the queue, and before all later ones start.
    pub fn barrier(mut self) -> Result<Event> {
        self.draft.entry.is_barrier = true;
        self.marker()
    }

    /// Runs `task` on the host, on any queue. Its error or panic reaches whoever waits.
    pub fn host_task(self, task: impl FnOnce() -> Result<()> + Send + 'static) -> Result<Event> {
        if self.queue.lane.options.blocking {
            let node = self.draft.run_here(&self.queue.lane, task)?;
            return Ok(Event {
                node: Some(node),
                backend: self.queue.device().backend(),
            });
        }
        self.submit(Work::Host(Box::new(task)))
    }

    /// Runs `task` with the executor of a native CPU queue.
    #[cfg(cpu)]
    pub(crate) fn cpu_task(
        self,
        task: impl FnOnce(Executor) -> Result<()> + Send + 'static,
    ) -> Result<Event> {
        let executor = self.executor()?;
        self.host_task(move || task(executor))
    }

    pub(super) fn executor(&self) -> Result<Executor> {
        let device = self.queue.device();
        device.require(
            Aspect::NativeKernels,
            "run closures or callbacks as kernels",
        )?;
        Ok(device.executor().unwrap_or(Executor::SEQ))
    }

    pub(super) fn run_here(self, task: impl FnOnce() -> Result<()>) -> Result<()> {
        self.draft.run_here(&self.queue.lane, task).map(drop)
    }

    /// A command that only keeps its place in the order.
    pub(super) fn marker(self) -> Result<Event> {
        match self.queue.lane.stream.clone() {
            Some(stream) => self.submit(Work::Device(stream, Operation::Marker)),
            None => self.host_task(|| Ok(())),
        }
    }

    pub(super) fn submit(self, work: Work) -> Result<Event> {
        let (node, _) = self.draft.push(&self.queue.lane, Some(work))?;
        let event = Event {
            node: Some(node),
            backend: self.queue.device().backend(),
        };
        if self.queue.lane.options.blocking {
            event.wait()?;
        }
        Ok(event)
    }
}

/// # Safety
/// `start` is writable for `len` bytes, a non-zero multiple of the pattern's size.
unsafe fn fill_host(start: *mut u8, len: usize, pattern: &[u8]) {
    /// The filled start is copied onward in pieces that stay in the first-level cache.
    const PIECE: usize = 16 << 10;
    // SAFETY: each copy ends within `len`, and reads only bytes already filled.
    unsafe {
        start.copy_from_nonoverlapping(pattern.as_ptr(), pattern.len());
        let mut filled = pattern.len();
        while filled < len {
            let piece = filled.min(PIECE).min(len - filled);
            start.add(filled).copy_from_nonoverlapping(start, piece);
            filled += piece;
        }
    }
}
