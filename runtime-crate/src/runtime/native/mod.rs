//! nd-range kernels on the native CPU.
//!
//! One thread runs a whole work-group. Its work-items run one after another on a fiber, and one
//! that meets a barrier or a collective keeps that fiber while the next starts on another. So a
//! kernel without barriers is a plain loop.

mod collective;
mod group;
mod item;
mod number;
mod stack;
mod team;
mod view;

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use collective::GroupOp;
pub use group::Group;
pub use item::Item;
pub use number::Number;
pub use view::View;

use self::team::{Launch, Team};
use super::lock;
use super::work::Nature;
use crate::hal::cpu::Executor;
use crate::{Command, Error, Event, NdRange, Result};

/// The size of the work-groups that the runtime chooses.
const CHOSEN_GROUP_SIZE: usize = 256;
/// Each thread takes work-groups in about this many batches.
const BATCHES_PER_THREAD: usize = 8;

/// What becomes of waiting work-items when another one fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cancel {
    Unwind,
    /// For C, which cannot be unwound: their stacks are dropped, as by `longjmp`.
    Abandon,
}

impl Command<'_> {
    /// Runs `kernel` once for each work-item of `range`, on a native CPU queue. Each work-group
    /// has `local_bytes` of [local memory](Item::local). A work-item has 256 KiB of stack.
    ///
    /// The command fails when a work-item returns an error or panics, and when the work-items of a
    /// group do not all reach the same barriers and collectives.
    ///
    /// ```
    /// use primula::{Device, GroupOp, MemoryKind, NdRange, Queue};
    /// # if primula::Backend::NativeCpu.devices().is_err() { return Ok(()) }
    /// let queue = Queue::new(&Device::cpu()?)?;
    /// let memory = queue.allocate(MemoryKind::Shared, 4 * 64)?;
    /// let sums = memory.view::<u32>()?;
    /// queue.command().uses(&memory).parallel_for(NdRange::new([64], [32]), 0, move |item| {
    ///     let sum = item.work_group().reduce(item.local_id(0) as u32, GroupOp::Plus);
    ///     sums.set(item.global_id(0), sum);
    ///     Ok(())
    /// })?;
    /// assert_eq!(queue.to_vec::<u32>(&memory)?, [496; 64]);
    /// # Ok::<(), primula::Error>(())
    /// ```
    pub fn parallel_for(
        self,
        range: NdRange,
        local_bytes: usize,
        kernel: impl Fn(&Item<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Event> {
        self.launch_native(range, local_bytes, Cancel::Unwind, kernel)
    }

    pub(crate) fn launch_native(
        self,
        range: NdRange,
        local_bytes: usize,
        cancel: Cancel,
        kernel: impl Fn(&Item<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Event> {
        let (executor, device) = (self.executor()?, self.queue.device());
        let work_items = range.check(device)?;
        device.check_local_memory(local_bytes)?;
        if work_items == 0 {
            return self.marker();
        }
        let global = range.0.global;
        let local = range
            .0
            .local
            .unwrap_or_else(|| choose_local(global, work_items / executor.threads()));
        let launch = Launch::new(global, local, local_bytes, cancel);
        self.on_host(Nature::Kernel, move || {
            run(executor, &launch, &|item| item.run_each(&kernel))
        })
    }
}

/// The largest work-group that divides `global` and leaves work for every thread.
fn choose_local(global: [usize; 3], per_thread: usize) -> [usize; 3] {
    let mut room = CHOSEN_GROUP_SIZE.min(per_thread);
    global.map(|size| {
        let local = (1..=room.min(size))
            .rfind(|local| size.is_multiple_of(*local))
            .unwrap_or(1);
        room /= local;
        local
    })
}

fn run(executor: Executor, launch: &Launch, body: &team::Body<'_>) -> Result<()> {
    let groups = launch.group_count();
    let teams = executor
        .threads()
        .min(groups)
        .min(stack::MAX_IN_USE / launch.group_size());
    let batch = groups.div_ceil(teams * BATCHES_PER_THREAD);
    let (next, failure) = (AtomicUsize::new(0), Mutex::new(None::<Error>));
    executor.parallel_for(teams, |_| {
        let batches = std::iter::repeat_with(|| next.fetch_add(1, Relaxed).saturating_mul(batch));
        let batches = batches.take_while(|first| *first < groups && lock(&failure).is_none());
        let share = batches.flat_map(|first| first..groups.min(first.saturating_add(batch)));
        if let Err(error) = Team::new(launch).and_then(|team| team.run(share, body)) {
            lock(&failure).get_or_insert(error);
        }
    });
    lock(&failure).take().map_or(Ok(()), Err)
}
