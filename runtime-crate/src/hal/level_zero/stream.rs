//! Level Zero's two ways to submit: an immediate command list, or command lists on a queue.
//!
//! Neither keeps any order by itself, so the runtime passes every dependency as an event. The
//! events of a caller's own commands are unknown: once a caller has the handle, barriers before
//! and after each of our commands keep an in-order queue in order.

use std::any::Any;
use std::collections::VecDeque;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::api::raw::*;
use super::api::{FOREVER, Owned, call, create, tagged};
use super::context::Context;
use super::event::{Event, Signal};
use super::fill::Filler;
use super::program::Kernel;
use crate::hal::driver::{self, Handle, Native, Operation, StreamMode};
use crate::hal::sync::lock;
use crate::{Error, NativeQueue, Result};

type List = Owned<_ze_command_list_handle_t>;

/// A command list that a queue executes, and the fence that says when it can be used again.
struct Batch {
    fence: Owned<_ze_fence_handle_t>,
    list: List,
}

enum Engine {
    Immediate(List),
    Queue(Owned<_ze_command_queue_handle_t>, u32),
}

pub(super) struct Stream {
    /// The batches executed, oldest first. The lock is also that of the engine's handle.
    batches: Mutex<VecDeque<Batch>>,
    engine: Engine,
    mode: StreamMode,
    filler: Filler,
    /// Whether a caller has the handle.
    shared: AtomicBool,
    context: Arc<Context>,
}

/// # Safety
/// `list` is open, and no other thread uses it.
unsafe fn barrier(list: ze_command_list_handle_t, signal: ze_event_handle_t) -> Result<()> {
    // SAFETY: the caller's promise. With no events to wait for, it waits for the whole queue.
    unsafe { call!(zeCommandListAppendBarrier(list, signal, 0, null_mut())) }
}

impl Stream {
    pub(super) fn new(context: Arc<Context>, mode: StreamMode) -> Result<Self> {
        let ((home, device), ordinal) = (context.place(), context.device.compute_groups[0]);
        let wish = tagged!(ze_command_queue_desc_t: ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
            ordinal: ordinal, mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
        // SAFETY: the context is live, and commands hold their stream.
        let engine = unsafe {
            if context.device.quirks.avoids_immediate_lists {
                let queue = create!(zeCommandQueueCreate(home, device, &wish))?;
                Engine::Queue(Owned::new(queue, Api::zeCommandQueueDestroy), ordinal)
            } else {
                let list = create!(zeCommandListCreateImmediate(home, device, &wish))?;
                Engine::Immediate(Owned::new(list, Api::zeCommandListDestroy))
            }
        };
        Ok(Self::over(context, engine, mode, false))
    }

    fn over(context: Arc<Context>, engine: Engine, mode: StreamMode, shared: bool) -> Self {
        Self {
            batches: Mutex::default(),
            engine,
            mode,
            filler: Filler::default(),
            shared: shared.into(),
            context,
        }
    }

    /// # Safety
    /// `queue` is live, and of `context`.
    pub(super) unsafe fn adopt(
        context: Arc<Context>,
        queue: NativeQueue,
        mode: StreamMode,
    ) -> Result<Self> {
        let handle = Handle::of(queue.handle());
        let groups = &context.device.compute_groups;
        let engine = match queue {
            NativeQueue::LevelZeroQueue { ordinal, .. } if !groups.contains(&ordinal) => {
                return Err(Error::invalid(format!(
                    "the device has no queue group {ordinal} that runs kernels; its first is {}",
                    groups[0]
                )));
            }
            NativeQueue::LevelZeroQueue { ordinal, .. } => {
                // SAFETY: commands hold their stream.
                Engine::Queue(
                    unsafe { Owned::lent(handle, Api::zeCommandQueueDestroy) },
                    ordinal,
                )
            }
            // SAFETY: as above.
            _ => Engine::Immediate(unsafe { Owned::lent(handle, Api::zeCommandListDestroy) }),
        };
        Ok(Self::over(context, engine, mode, true))
    }

    /// An open, empty batch: the oldest if that has run, else a new one.
    fn open_batch(&self, batches: &mut VecDeque<Batch>, ordinal: u32) -> Result<Batch> {
        let (home, device) = self.context.place();
        let list = tagged!(ze_command_list_desc_t: ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
            commandQueueGroupOrdinal: ordinal);
        let fence = tagged!(ze_fence_desc_t: ZE_STRUCTURE_TYPE_FENCE_DESC);
        // SAFETY: the lock is held, and a batch is reset or dropped only while it is not running.
        unsafe {
            let has_run = |batch: &Batch| call!(zeFenceQueryStatus(batch.fence.get())).is_ok();
            if batches.front().is_some_and(has_run)
                && let Some(batch) = batches.pop_front()
            {
                call!(zeFenceReset(batch.fence.get()))?;
                call!(zeCommandListReset(batch.list.get()))?;
                return Ok(batch);
            }
            let list = create!(zeCommandListCreate(home, device, &list))?;
            let list = Owned::new(list, Api::zeCommandListDestroy);
            let fence = create!(zeFenceCreate(self.handle().get(), &fence))?;
            let fence = Owned::new(fence, Api::zeFenceDestroy);
            Ok(Batch { fence, list })
        }
    }

    /// Has the device run what `append` puts in a list.
    fn execute(&self, append: impl FnOnce(ze_command_list_handle_t) -> Result<()>) -> Result<()> {
        let mut batches = lock(&self.batches);
        match &self.engine {
            Engine::Immediate(list) => append(list.get()),
            Engine::Queue(queue, ordinal) => {
                let batch = self.open_batch(&mut batches, *ordinal)?;
                let (mut list, fence) = (batch.list.get(), batch.fence.get());
                append(list)?;
                // SAFETY: the lock is held, and the batch is kept until its fence is signalled.
                unsafe {
                    call!(zeCommandListClose(list))?;
                    call!(zeCommandQueueExecuteCommandLists(
                        queue.get(),
                        1,
                        &mut list,
                        fence
                    ))?;
                }
                batches.push_back(batch);
                Ok(())
            }
        }
    }

    /// # Safety
    /// As for `submit` and for [`barrier`].
    unsafe fn append(
        &self,
        list: ze_command_list_handle_t,
        operation: &Operation,
        signal: ze_event_handle_t,
        waits: &mut [ze_event_handle_t],
    ) -> Result<()> {
        let count = waits.len() as u32;
        let waits = if count == 0 {
            null_mut()
        } else {
            waits.as_mut_ptr()
        };
        // SAFETY: the caller's promise.
        unsafe {
            match operation {
                Operation::Copy {
                    destination,
                    source,
                } => {
                    let (to, from, len) = (destination.pointer(), source.pointer(), source.len);
                    call!(zeCommandListAppendMemoryCopy(
                        list, to, from, len, signal, count, waits
                    ))
                }
                Operation::Fill {
                    destination,
                    pattern,
                } => {
                    // The filler has taken every pattern whose bytes differ.
                    let byte = pattern.bytes().as_ptr().cast();
                    let (to, len) = (destination.pointer(), destination.len);
                    call!(zeCommandListAppendMemoryFill(
                        list, to, byte, 1, len, signal, count, waits
                    ))
                }
                Operation::Launch {
                    kernel,
                    grid,
                    arguments,
                } => {
                    let kernel: &Kernel = (&**kernel as &dyn Any)
                        .downcast_ref()
                        .expect("it is of this context");
                    let (_bound, groups) = kernel.bind(grid, arguments)?;
                    let kernel = kernel.handle().get();
                    call!(zeCommandListAppendLaunchKernel(
                        list, kernel, &groups, signal, count, waits
                    ))
                }
                Operation::Launches(_) => unreachable!("`submit` takes them apart"),
                Operation::Marker => call!(zeCommandListAppendBarrier(list, signal, count, waits)),
            }
        }
    }

    /// Waits for everything on the engine, a caller's commands too.
    fn drain(&self) -> Result<()> {
        let done = Event::take(&self.context, false)?;
        // SAFETY: `execute` gives an open list under its lock, and the event outlives the wait.
        unsafe {
            self.execute(|list| barrier(list, done.get()))?;
            call!(zeEventHostSynchronize(done.get(), FOREVER))
        }
    }
}

impl Drop for Stream {
    /// Our commands are done. A caller's need not be, and a list runs on past its last event.
    fn drop(&mut self) {
        let ours = match &self.engine {
            Engine::Immediate(list) => list.is_ours(),
            Engine::Queue(queue, _) => queue.is_ours(),
        };
        if ours && self.shared.load(Relaxed) {
            _ = self.drain();
        }
        for batch in lock(&self.batches).iter() {
            // SAFETY: the fence is live. If the device is lost, nothing runs any more.
            _ = unsafe { call!(zeFenceHostSynchronize(batch.fence.get(), FOREVER)) };
        }
    }
}

impl Native for Stream {
    fn handle(&self) -> Handle {
        match &self.engine {
            Engine::Immediate(list) => list.handle(),
            Engine::Queue(queue, _) => queue.handle(),
        }
    }

    fn take_ownership(&self) {
        match &self.engine {
            Engine::Immediate(list) => list.take(),
            Engine::Queue(queue, _) => queue.take(),
        }
    }
}

impl driver::Stream for Stream {
    fn share(&self) -> NativeQueue {
        self.shared.store(true, Relaxed);
        let handle = self.handle().get();
        match self.engine {
            Engine::Immediate(_) => NativeQueue::LevelZeroImmediateList(handle),
            Engine::Queue(_, ordinal) => NativeQueue::LevelZeroQueue { handle, ordinal },
        }
    }

    fn is_in_order(&self) -> bool {
        false
    }

    fn submit_may_block(&self) -> bool {
        matches!(self.engine, Engine::Immediate(_))
            && self.context.device.quirks.avoids_immediate_lists
    }

    unsafe fn submit(
        &self,
        operation: &Operation,
        waits: &[Arc<dyn driver::Signal>],
    ) -> Result<Arc<dyn driver::Signal>> {
        let mut waits: Vec<_> = waits.iter().map(|it| it.handle().get()).collect();
        let (context, profiling) = (&self.context, self.mode.profiling);
        let launch = self.filler.launch(context, operation)?;
        let operation = launch.as_ref().unwrap_or(operation);
        let shared = self.shared.load(Relaxed);
        let fenced = shared && (!self.mode.out_of_order || matches!(operation, Operation::Marker));
        let parts = match operation {
            Operation::Launches(launches) => launches.iter().map(Arc::as_ref).collect(),
            single => vec![single],
        };
        let earlier = parts[1..].iter().map(|_| Event::take(context, false));
        let signal = Signal {
            operation: Event::take(context, profiling)?,
            earlier: earlier.collect::<Result<_>>()?,
            barrier: fenced.then(|| Event::take(context, false)).transpose()?,
            submitted: if profiling { context.device.now()? } else { 0 },
        };
        // SAFETY: `execute` gives an open list under its lock. The caller keeps the operation, the
        // waits and the signal until that is done.
        self.execute(|list| unsafe {
            let (closing, mut last) = (signal.barrier.as_ref(), None);
            closing.map_or(Ok(()), |_| barrier(list, null_mut()))?;
            let mut steps = parts
                .iter()
                .zip(signal.earlier.iter().chain([&signal.operation]));
            let appended = steps.try_for_each(|(part, event)| {
                self.append(list, part, event.get(), &mut waits)?;
                (waits, last) = (vec![event.get()], Some(event));
                Ok(())
            });
            let closed =
                appended.and_then(|()| closing.map_or(Ok(()), |event| barrier(list, event.get())));
            // An immediate list already runs what it was given, which an error would leave unheld.
            if let (Err(_), Some(last), Engine::Immediate(_)) = (&closed, last, &self.engine) {
                _ = call!(zeEventHostSynchronize(last.get(), FOREVER));
            }
            closed
        })?;
        Ok(Arc::new(signal))
    }
}
