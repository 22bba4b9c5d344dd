//! A Level Zero context. Its handles are not counted, so every object made in it holds it.

use std::sync::{Arc, Mutex, Weak};

use super::api::raw::*;
use super::api::{Owned, call, create, tagged};
use super::device::Device;
use super::event::{Events, ForeignSignal};
use super::memory::Block;
use super::program::Program;
use super::stream::Stream;
use crate::hal::driver::{self, Device as _, Handle, Input, Native, StreamMode};
use crate::{MemoryKind, NativeMemory, NativeQueue, Result};

pub(super) struct Context {
    pub(super) device: &'static Device,
    /// Before the handle, so that they are destroyed first.
    pub(super) events: Events,
    pub(super) fill_kernel: Mutex<Option<Weak<dyn driver::Kernel>>>,
    handle: Owned<_ze_context_handle_t>,
}

impl Context {
    pub(super) fn new(device: &'static Device) -> Result<Self> {
        let wish = tagged!(ze_context_desc_t: ZE_STRUCTURE_TYPE_CONTEXT_DESC);
        // SAFETY: the driver lasts as long as the process, and the context is ours.
        let context = unsafe {
            let handle = create!(zeContextCreate(device.platform().get(), &wish))?;
            Owned::new(handle, Api::zeContextDestroy)
        };
        Ok(Self::over(device, context))
    }

    /// # Safety
    /// `handle` is a live context.
    pub(super) unsafe fn adopt(device: &'static Device, handle: Handle) -> Result<Self> {
        // SAFETY: the caller vouches for the handle.
        unsafe {
            call!(zeContextGetStatus(handle.get()))?;
            Ok(Self::over(
                device,
                Owned::lent(handle, Api::zeContextDestroy),
            ))
        }
    }

    fn over(device: &'static Device, handle: Owned<_ze_context_handle_t>) -> Self {
        Self {
            device,
            events: Events::default(),
            fill_kernel: Mutex::default(),
            handle,
        }
    }

    /// The first two arguments of most functions that create.
    pub(super) fn place(&self) -> (ze_context_handle_t, ze_device_handle_t) {
        (self.handle.get(), self.device.handle().get())
    }
}

impl Native for Context {
    fn handle(&self) -> Handle {
        self.handle.handle()
    }

    fn take_ownership(&self) {
        self.handle.take();
    }
}

impl driver::Context for Context {
    fn allocate(self: Arc<Self>, kind: MemoryKind, bytes: usize) -> Result<Arc<dyn driver::Block>> {
        Ok(Arc::new(Block::allocate(self, kind, bytes)?))
    }

    fn create_stream(self: Arc<Self>, mode: StreamMode) -> Result<Arc<dyn driver::Stream>> {
        Ok(Arc::new(Stream::new(self, mode)?))
    }

    fn build(self: Arc<Self>, input: Input<'_>, options: &str) -> Result<Arc<dyn driver::Program>> {
        Ok(Arc::new(Program::build(self, input, options)?))
    }

    unsafe fn adopt_memory(
        self: Arc<Self>,
        memory: NativeMemory,
    ) -> Result<(Arc<dyn driver::Block>, MemoryKind, usize)> {
        let NativeMemory::Pointer { address, bytes } = memory else {
            unreachable!("the runtime refuses another back end's memory");
        };
        let (block, kind) = Block::adopt(self, Handle::of(address), bytes)?;
        Ok((Arc::new(block), kind, bytes))
    }

    unsafe fn adopt_stream(
        self: Arc<Self>,
        queue: NativeQueue,
        mode: StreamMode,
    ) -> Result<Arc<dyn driver::Stream>> {
        // SAFETY: the caller vouches for the queue.
        Ok(Arc::new(unsafe { Stream::adopt(self, queue, mode) }?))
    }

    unsafe fn adopt_signal(self: Arc<Self>, handle: Handle) -> Result<Arc<dyn driver::Signal>> {
        // SAFETY: the caller vouches for the event.
        Ok(Arc::new(unsafe { ForeignSignal::adopt(self, handle) }))
    }
}
