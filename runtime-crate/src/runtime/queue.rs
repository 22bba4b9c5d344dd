//! Queues.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;

use super::lane::Lane;
use crate::hal::cores::Core;
use crate::hal::driver::StreamMode;
use crate::hal::limit::QUEUES;
use crate::{Aspect, Command, Context, Device, Error, Memory, MemoryKind, Result};

/// How a queue behaves. The default is in order, asynchronous and without profiling.
#[derive(Clone, Copy, Debug, Default)]
pub struct QueueOptions {
    pub(super) mode: StreamMode,
    pub(super) blocking: bool,
}

impl QueueOptions {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets commands run in any order that their dependencies allow.
    pub fn out_of_order(mut self, on: bool) -> Self {
        self.mode.out_of_order = on;
        self
    }

    /// Records times for [`Event::profile`](crate::Event::profile).
    pub fn profiling(mut self, on: bool) -> Self {
        self.mode.profiling = on;
        self
    }

    /// Makes each submission finish before it returns, and return the command's own failure. Work
    /// for the host then runs on the calling thread.
    pub fn blocking(mut self, on: bool) -> Self {
        self.blocking = on;
        self
    }
}

/// Runs commands on one device. Clones are the same queue, and any thread may use it.
///
/// Dropping the queue neither waits for its commands nor cancels them.
#[derive(Clone)]
pub struct Queue {
    pub(super) lane: Arc<Lane>,
    pub(super) context: Context,
}

impl Queue {
    /// A new in-order queue in the device's default context.
    pub fn new(device: &Device) -> Result<Self> {
        Self::with_options(&device.context()?, QueueOptions::new())
    }

    /// A new queue in `context`.
    pub fn with_options(context: &Context, options: QueueOptions) -> Result<Self> {
        Ok(Self {
            lane: context.create_lane(options)?,
            context: context.clone(),
        })
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        self.context.device()
    }

    /// Its context.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Whether each command waits for the one before.
    pub fn is_in_order(&self) -> bool {
        !self.lane.options.mode.out_of_order
    }

    /// Whether its events have times.
    pub fn is_profiling(&self) -> bool {
        self.lane.options.mode.profiling
    }

    /// Lets the commands submitted from now on keep at most `count` cores busy together. Zero
    /// lifts that, and no count raises the limit of all queues.
    ///
    /// # Errors
    /// Unless it is a queue of the native CPU.
    pub fn set_threads(&self, count: usize) -> Result<()> {
        self.require_threads()?;
        self.lane.threads.store(count, Relaxed);
        Ok(())
    }

    /// The most cores that its commands keep busy together. It fails as [`Self::set_threads`] does.
    pub fn threads(&self) -> Result<usize> {
        self.require_threads()?;
        Ok(self.lane.origin().share().most.min(QUEUES.cores()))
    }

    fn require_threads(&self) -> Result<()> {
        let purpose = "count the threads of its driver";
        self.device().require(Aspect::NativeKernels, purpose)
    }

    /// A core for work that is no command, if the queue's work is the host's.
    pub(crate) fn take_core(&self) -> Option<Core> {
        let origin = self.lane.origin();
        self.lane.stream.is_none().then(|| origin.take_core())
    }

    /// Begins a command.
    pub fn command(&self) -> Command<'_> {
        Command::new(self)
    }

    /// Blocks until every command submitted so far is done.
    ///
    /// # Errors
    /// The first failure since the last call that no wait for an event has seen. The queue stays
    /// usable.
    pub fn wait(&self) -> Result<()> {
        self.lane.wait()
    }

    /// [`Context::allocate`] in its context.
    pub fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Memory> {
        self.context.allocate(kind, bytes)
    }

    /// New device memory that holds a copy of `data`.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Memory> {
        let memory = self.allocate(MemoryKind::Device, size_of_val(data))?;
        self.write(&memory, data).map(|()| memory)
    }

    /// [`Self::upload`] to [private](Context::allocate_private) memory.
    pub(crate) fn upload_private<T: Pod>(&self, data: &[T]) -> Result<Memory> {
        let memory = self.context.allocate_private(size_of_val(data))?;
        self.write(&memory, data).map(|()| memory.as_input())
    }

    /// Refuses memory that this queue's kernels cannot reach.
    pub(crate) fn check_operand(&self, name: impl fmt::Display, memory: &Memory) -> Result<()> {
        let reachable = match memory.context() {
            Some(context) if *context == self.context => true,
            _ if self.context.driver().is_none() => memory.is_host_accessible(),
            context => context.is_none() && memory.is_empty(),
        };
        if reachable {
            return Ok(());
        }
        let (whereabouts, context) = (memory.whereabouts(), &self.context);
        Err(Error::invalid(format!(
            "`{name}` is {whereabouts}, but the queue is in {context:?}"
        )))
    }
}

impl PartialEq for Queue {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.lane, &other.lane)
    }
}

impl Eq for Queue {}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "queue in {:?}", self.context)
    }
}
