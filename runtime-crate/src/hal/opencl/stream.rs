//! OpenCL command queues and events.

use std::any::Any;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::api::raw::*;
use super::api::{call, check, create, error, query};
use super::batch::{Batch, MAX_COMMANDS, Open};
use super::context::Context;
use super::memory::Place;
use super::program::Kernel;
use crate::hal::driver::{self, Handle, Native, Operation, Span, StreamMode, command_failed};
use crate::hal::sync::lock;
use crate::{Error, NativeQueue, Profile, Result};

const OUT_OF_ORDER: u64 = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE as u64;
const PROFILING: u64 = CL_QUEUE_PROFILING_ENABLE as u64;

pub(super) struct Stream {
    handle: Handle,
    properties: u64,
    /// Locked while a command joins it.
    pub(super) open: Mutex<Open>,
    context: Arc<Context>,
}

/// The last three arguments of every `clEnqueue*`: the events to wait for, and the event to give.
type Tail = (u32, *const cl_event, *mut cl_event);

impl Stream {
    pub(super) fn new(context: Arc<Context>, mode: StreamMode) -> Result<Self> {
        let unordered = mode.out_of_order && context.device.has_out_of_order;
        let properties =
            u64::from(unordered) * OUT_OF_ORDER + u64::from(mode.profiling) * PROFILING;
        let (home, device) = (context.handle.get(), context.device.handle().get());
        // SAFETY: both handles are live.
        let handle = unsafe { create!(clCreateCommandQueue(home, device, properties)) }?;
        Ok(Self {
            handle,
            properties,
            open: Mutex::default(),
            context,
        })
    }

    /// # Safety
    /// `handle` is a live `cl_command_queue`.
    pub(super) unsafe fn adopt(
        context: Arc<Context>,
        handle: Handle,
        mode: StreamMode,
    ) -> Result<Self> {
        let owner = |key| query!(clGetCommandQueueInfo(handle.get(), key)).value::<usize>();
        context.require_own("cl_command_queue", owner(CL_QUEUE_CONTEXT)?)?;
        if owner(CL_QUEUE_DEVICE)? != context.device.handle().0 {
            return Err(Error::invalid(
                "the cl_command_queue is for another device of the context",
            ));
        }
        let properties =
            query!(clGetCommandQueueInfo(handle.get(), CL_QUEUE_PROPERTIES)).value::<u64>()?;
        if mode.profiling && properties & PROFILING == 0 {
            return Err(Error::invalid(
                "profiling needs a cl_command_queue with CL_QUEUE_PROFILING_ENABLE",
            ));
        }
        // SAFETY: the caller vouches for the handle.
        unsafe { call!(clRetainCommandQueue(handle.get())) }?;
        context.exposed.store(true, Relaxed);
        Ok(Self {
            handle,
            properties,
            open: Mutex::default(),
            context,
        })
    }

    fn release(&self) {
        // SAFETY: a reference is given up: ours on drop, or the one handed over.
        _ = unsafe { call!(clReleaseCommandQueue(self.handle.get())) };
    }

    /// An event for all that has been enqueued so far.
    pub(super) fn marker(&self) -> Result<Signal> {
        // SAFETY: a marker uses nothing.
        unsafe { self.start_with_event(&Operation::Marker, &[]) }
    }

    pub(super) fn finish(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(clFinish(self.handle.get())) }.map_err(command_failed)
    }

    /// Ends the open batch, so that waiting for it does not wait for what comes next.
    fn end_batch(&self) {
        let (batch, _) = std::mem::take(&mut *lock(&self.open));
        if let Some(batch) = batch.upgrade() {
            batch.mark();
        }
    }

    /// # Safety
    /// As for `submit`. `event` is null, or has room for an event.
    unsafe fn start(
        &self,
        operation: &Operation,
        waits: &[Arc<dyn driver::Signal>],
        event: *mut cl_event,
    ) -> Result<()> {
        let waits: Vec<cl_event> = waits.iter().map(|signal| signal.handle().get()).collect();
        let first = waits.first().map_or(null(), |_| waits.as_ptr());
        // SAFETY: the caller keeps the operation and the waits alive.
        unsafe {
            self.enqueue(operation, (waits.len() as u32, first, event))?;
            // Unflushed work need never start, and other queues may wait for it. The command is
            // in the queue whatever this says, so a failure is left for a wait to report.
            _ = call!(clFlush(self.handle.get()));
        }
        Ok(())
    }

    /// # Safety
    /// As for `submit`.
    unsafe fn start_with_event(
        &self,
        operation: &Operation,
        waits: &[Arc<dyn driver::Signal>],
    ) -> Result<Signal> {
        let mut event = null_mut();
        // SAFETY: the caller's promise.
        unsafe { self.start(operation, waits, &mut event) }.map(|()| Signal(Handle::of(event)))
    }

    unsafe fn copy(&self, to: &Span, from: &Span, (count, waits, event): Tail) -> Result<()> {
        let (queue, len, target, source) =
            (self.handle.get(), to.len, to.pointer(), from.pointer());
        // SAFETY: the contract of `submit`.
        unsafe {
            match (Place::of(to), Place::of(from)) {
                (Place::Buffer(to, at), Place::Buffer(from, start)) => call!(clEnqueueCopyBuffer(
                    queue, from, to, start, at, len, count, waits, event
                )),
                (Place::Buffer(to, at), _) => call!(clEnqueueWriteBuffer(
                    queue, to, CL_FALSE, at, len, source, count, waits, event
                )),
                (_, Place::Buffer(from, start)) => call!(clEnqueueReadBuffer(
                    queue, from, CL_FALSE, start, len, target, count, waits, event
                )),
                (Place::Usm(usm), _) | (_, Place::Usm(usm)) => check(
                    (usm.copy)(queue, CL_FALSE, target, source, len, count, waits, event),
                    "clEnqueueMemcpyINTEL",
                ),
                _ => call!(clEnqueueSVMMemcpy(
                    queue, CL_FALSE, target, source, len, count, waits, event
                )),
            }
        }
    }

    unsafe fn fill(&self, to: &Span, pattern: &[u8], (count, waits, event): Tail) -> Result<()> {
        let (queue, len, target) = (self.handle.get(), to.len, to.pointer());
        let (pattern, size) = (pattern.as_ptr().cast(), pattern.len());
        // SAFETY: the contract of `submit`.
        unsafe {
            match Place::of(to) {
                Place::Buffer(to, at) => call!(clEnqueueFillBuffer(
                    queue, to, pattern, size, at, len, count, waits, event
                )),
                Place::Usm(usm) => check(
                    (usm.fill)(queue, target, pattern, size, len, count, waits, event),
                    "clEnqueueMemFillINTEL",
                ),
                _ => call!(clEnqueueSVMMemFill(
                    queue, target, pattern, size, len, count, waits, event
                )),
            }
        }
    }

    /// Only a queue that is out of order needs events between them.
    unsafe fn enqueue_in_turn(
        &self,
        launches: &[Arc<Operation>],
        (count, waits, event): Tail,
    ) -> Result<()> {
        let is_chained = self.properties & OUT_OF_ORDER != 0;
        let mut previous: Option<Signal> = None;
        for (place, launch) in launches.iter().enumerate() {
            let (before, mut own) = (previous.as_ref().map(|it| it.0.get()), null_mut());
            let (count, waits) = match &before {
                Some(before) => (1, std::ptr::from_ref(before)),
                None if place == 0 => (count, waits),
                None => (0, null()),
            };
            let event = match is_chained {
                _ if place + 1 == launches.len() => event,
                true => &raw mut own,
                false => null_mut(),
            };
            // SAFETY: the contract of `submit`.
            unsafe { self.enqueue(launch, (count, waits, event)) }?;
            previous = (!own.is_null()).then(|| Signal(Handle::of(own)));
        }
        Ok(())
    }

    unsafe fn enqueue(&self, operation: &Operation, tail: Tail) -> Result<()> {
        let (queue, (count, waits, event)) = (self.handle.get(), tail);
        // SAFETY: the contract of `submit`.
        unsafe {
            match operation {
                Operation::Copy {
                    destination,
                    source,
                } => self.copy(destination, source, tail),
                Operation::Fill {
                    destination,
                    pattern,
                } => self.fill(destination, pattern.bytes(), tail),
                Operation::Launches(launches) => {
                    self.enqueue_in_turn(launches, tail).inspect_err(|_| {
                        // An error leaves unheld what the earlier launches use.
                        _ = self.finish();
                    })
                }
                Operation::Marker => call!(clEnqueueMarkerWithWaitList(queue, count, waits, event)),
                Operation::Launch {
                    kernel,
                    grid,
                    arguments,
                } => {
                    let kernel: &Kernel = (&**kernel as &dyn Any)
                        .downcast_ref()
                        .expect("it is of this context");
                    let _bound = kernel.bind(arguments)?;
                    let (kernel, rank, global) = (
                        kernel.handle().get(),
                        grid.dimensions as u32,
                        grid.global.as_ptr(),
                    );
                    let local = grid.local.as_ref().map_or(null(), |local| local.as_ptr());
                    call!(clEnqueueNDRangeKernel(
                        queue,
                        kernel,
                        rank,
                        null(),
                        global,
                        local,
                        count,
                        waits,
                        event
                    ))
                }
            }
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.release();
    }
}

impl Native for Stream {
    fn handle(&self) -> Handle {
        self.handle
    }

    fn take_ownership(&self) {
        self.release();
    }
}

impl driver::Stream for Stream {
    fn share(&self) -> NativeQueue {
        self.context.exposed.store(true, Relaxed);
        self.end_batch();
        NativeQueue::OpenCl(self.handle.get())
    }

    fn is_in_order(&self) -> bool {
        self.properties & OUT_OF_ORDER == 0
    }

    fn can_copy(&self, destination: &Span, source: &Span) -> bool {
        std::mem::discriminant(&Place::of(destination))
            == std::mem::discriminant(&Place::of(source))
    }

    unsafe fn submit(
        &self,
        operation: &Operation,
        waits: &[Arc<dyn driver::Signal>],
    ) -> Result<Arc<dyn driver::Signal>> {
        self.end_batch();
        // SAFETY: the caller's promise.
        Ok(Arc::new(unsafe {
            self.start_with_event(operation, waits)
        }?))
    }

    unsafe fn submit_batched(
        self: Arc<Self>,
        operation: &Operation,
    ) -> Result<Arc<dyn driver::Signal>> {
        // `clFinish` may also wait for later commands, which must not depend on the caller.
        if self.properties != 0 || self.context.exposed.load(Relaxed) {
            // SAFETY: the caller's promise.
            return unsafe { self.submit(operation, &[]) };
        }
        let mut open = lock(&self.open);
        let (batch, count) = match open.0.upgrade() {
            Some(batch) => (batch, open.1 + 1),
            None => (Batch::new(self.clone()), 1),
        };
        if count < MAX_COMMANDS {
            // SAFETY: the caller's promise.
            unsafe { self.start(operation, &[], null_mut()) }?;
            *open = (Arc::downgrade(&batch), count);
        } else {
            // SAFETY: as above.
            let event = unsafe { self.start_with_event(operation, &[]) }?;
            batch.event.get_or_init(|| Ok(event));
            *open = Open::default();
        }
        Ok(batch)
    }
}

pub(super) struct Signal(Handle);

impl Signal {
    /// # Safety
    /// `handle` is a live `cl_event`.
    pub(super) unsafe fn adopt(context: &Context, handle: Handle) -> Result<Self> {
        let owner = |key| query!(clGetEventInfo(handle.get(), key)).value::<usize>();
        context.require_own("cl_event", owner(CL_EVENT_CONTEXT)?)?;
        // SAFETY: the caller vouches for the event, which keeps its queue alive.
        unsafe {
            if let queue @ 1.. = owner(CL_EVENT_COMMAND_QUEUE)? {
                call!(clFlush(Handle(queue).get()))?;
            }
            call!(clRetainEvent(handle.get()))?;
        }
        context.exposed.store(true, Relaxed);
        Ok(Self(handle))
    }

    fn release(&self) {
        // SAFETY: a reference is given up: ours on drop, or the one handed over.
        _ = unsafe { call!(clReleaseEvent(self.0.get())) };
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        self.release();
    }
}

impl Native for Signal {
    fn handle(&self) -> Handle {
        self.0
    }

    fn take_ownership(&self) {
        self.release();
    }
}

impl driver::Signal for Signal {
    fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        let waited = unsafe { call!(clWaitForEvents(1, &self.0.get())) };
        waited.map_err(|error| {
            self.poll()
                .and_then(Result::err)
                .unwrap_or_else(|| command_failed(error))
        })
    }

    fn poll(&self) -> Option<Result<()>> {
        match query!(clGetEventInfo(
            self.0.get(),
            CL_EVENT_COMMAND_EXECUTION_STATUS
        ))
        .value()
        {
            Ok(1..) => None,
            Ok(0) => Some(Ok(())),
            Ok(status) => Some(Err(command_failed(error(status, "its event")))),
            Err(error) => Some(Err(command_failed(error))),
        }
    }

    fn profile(&self) -> Result<Profile> {
        let time = |key| query!(clGetEventProfilingInfo(self.0.get(), key)).value();
        let started = time(CL_PROFILING_COMMAND_START)?;
        Ok(Profile {
            submitted: match time(CL_PROFILING_COMMAND_QUEUED)? {
                // Intel's CPU driver does not record it for a marker.
                0 => started,
                queued => queued,
            },
            started,
            ended: time(CL_PROFILING_COMMAND_END)?,
        })
    }
}
