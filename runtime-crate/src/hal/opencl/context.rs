//! An OpenCL context. Every wrapper in this back end holds one reference to its handle, so taking
//! ownership is releasing the caller's.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::api::raw::*;
use super::api::{call, create, query};
use super::device::Device;
use super::memory::{Block, Model};
use super::program::Program;
use super::stream::{Signal, Stream};
use crate::hal::driver::{self, Device as _, Handle, Input, Native, StreamMode};
use crate::{Error, MemoryKind, NativeMemory, NativeQueue, Result};

pub(super) struct Context {
    pub(super) handle: Handle,
    pub(super) device: &'static Device,
    /// Whether a caller's own commands or events may hold up its queues.
    pub(super) exposed: AtomicBool,
}

impl Context {
    pub(super) fn new(device: &'static Device) -> Result<Self> {
        let properties = [
            CL_CONTEXT_PLATFORM as isize,
            device.platform().0 as isize,
            0,
        ];
        let devices = [device.handle().get()];
        // SAFETY: the properties end in zero, and there is one device.
        let handle = unsafe {
            create!(clCreateContext(
                properties.as_ptr(),
                1,
                devices.as_ptr(),
                None,
                null_mut()
            ))
        }?;
        Ok(Self {
            handle,
            device,
            exposed: false.into(),
        })
    }

    /// # Safety
    /// `handle` is a live `cl_context`.
    pub(super) unsafe fn adopt(device: &'static Device, handle: Handle) -> Result<Self> {
        let devices = query!(clGetContextInfo(handle.get(), CL_CONTEXT_DEVICES)).list()?;
        if !devices.contains(&device.handle().0) {
            return Err(Error::invalid(format!(
                "the cl_context does not have {}",
                device.info.name
            )));
        }
        // SAFETY: the caller vouches for the handle.
        unsafe { call!(clRetainContext(handle.get())) }?;
        Ok(Self {
            handle,
            device,
            exposed: false.into(),
        })
    }

    /// Refuses an object whose context is `owner`, unless that is this one.
    pub(super) fn require_own(&self, what: &str, owner: usize) -> Result<()> {
        if owner != self.handle.0 {
            return Err(Error::invalid(format!(
                "the {what} belongs to another cl_context"
            )));
        }
        Ok(())
    }

    fn release(&self) {
        // SAFETY: a reference is given up: ours on drop, or the one handed over.
        _ = unsafe { call!(clReleaseContext(self.handle.get())) };
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.release();
    }
}

impl Native for Context {
    fn handle(&self) -> Handle {
        self.handle
    }

    fn take_ownership(&self) {
        self.release();
    }
}

impl driver::Context for Context {
    fn allocate(self: Arc<Self>, kind: MemoryKind, bytes: usize) -> Result<Arc<dyn driver::Block>> {
        let model = self.device.model;
        Ok(Arc::new(Block::allocate(self, model, kind, bytes)?))
    }

    /// On NVIDIA's driver, each SVM pointer adds over a microsecond to a launch, and a buffer nothing.
    fn allocate_private(self: Arc<Self>, bytes: usize) -> Result<Arc<dyn driver::Block>> {
        let model = match self.device.model {
            Model::Svm => Model::Buffers,
            other => other,
        };
        Ok(Arc::new(Block::allocate(
            self,
            model,
            MemoryKind::Device,
            bytes,
        )?))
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
        // SAFETY: the caller vouches for the memory.
        let (block, kind, bytes) = unsafe { Block::adopt(self, memory) }?;
        Ok((Arc::new(block), kind, bytes))
    }

    unsafe fn adopt_stream(
        self: Arc<Self>,
        queue: NativeQueue,
        mode: StreamMode,
    ) -> Result<Arc<dyn driver::Stream>> {
        // SAFETY: the caller vouches for the queue.
        Ok(Arc::new(unsafe {
            Stream::adopt(self, Handle::of(queue.handle()), mode)
        }?))
    }

    unsafe fn adopt_signal(self: Arc<Self>, handle: Handle) -> Result<Arc<dyn driver::Signal>> {
        // SAFETY: the caller vouches for the event.
        Ok(Arc::new(unsafe { Signal::adopt(&self, handle) }?))
    }
}
