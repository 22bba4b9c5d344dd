//! Native handles in and out: SYCL's `make_*` and `get_native`.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::Arc;

use super::node::{Node, Origin};
use crate::hal::driver::{self, Handle, Native};
use crate::{
    Backend, Context, Device, Error, ErrorKind, Event, Kernel, KernelBundle, Memory, NativeMemory,
    NativeQueue, Platform, Queue, QueueOptions, Result,
};

/// Who destroys an adopted handle. After a failed adoption it is always still the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ownership {
    /// The caller, once primula is done with it. OpenCL's counted handles may be released at once,
    /// as primula retains them.
    Keep,
    /// primula, when the last use ends. For OpenCL, one of the caller's references passes over.
    Transfer,
}

impl Ownership {
    fn apply(self, adopted: &dyn Native) {
        if self == Self::Transfer {
            adopted.take_ownership();
        }
    }
}

fn require_backend(wanted: Backend, actual: Backend, what: &str) -> Result<()> {
    if wanted != actual {
        let why = format!("the handle is for {wanted}, but the {what} belongs to {actual}");
        return Err(Error::new(ErrorKind::BackendMismatch, why));
    }
    Ok(())
}

fn no_handles() -> Error {
    Error::unsupported(format!("{} has no native handles", Backend::NativeCpu))
}

fn not_null(handle: *mut c_void, what: &str) -> Result<Handle> {
    if handle.is_null() {
        return Err(Error::invalid(format!("the native {what} is null")));
    }
    Ok(Handle::of(handle))
}

/// The first of `devices` or their parts that `is_wanted`.
fn search(devices: &[Device], is_wanted: &dyn Fn(&dyn driver::Device) -> bool) -> Option<Device> {
    let found = devices
        .iter()
        .find(|device| device.driver().is_some_and(is_wanted))
        .cloned();
    found.or_else(|| {
        devices
            .iter()
            .find_map(|device| search(device.sub_devices(), is_wanted))
    })
}

fn find_device(
    backend: Backend,
    what: &str,
    handle: *mut c_void,
    key: fn(&dyn driver::Device) -> Handle,
) -> Result<Device> {
    let handle = not_null(handle, what)?;
    if backend == Backend::NativeCpu {
        return Err(no_handles());
    }
    search(backend.roots()?, &|device| key(device) == handle).ok_or_else(|| {
        Error::invalid(format!(
            "{backend} has no {what} with the handle {:#x}",
            handle.0
        ))
    })
}

impl Platform {
    /// The platform of a `cl_platform_id` or a `ze_driver_handle_t`.
    pub fn from_native(backend: Backend, handle: *mut c_void) -> Result<Self> {
        find_device(backend, "platform", handle, |device| device.platform()).map(Self)
    }

    /// Its `cl_platform_id` or `ze_driver_handle_t`.
    pub fn native(&self, backend: Backend) -> Result<*mut c_void> {
        require_backend(backend, self.backend(), "platform")?;
        Ok(self.0.driver().ok_or_else(no_handles)?.platform().get())
    }
}

impl Device {
    /// The device of a `cl_device_id` or a `ze_device_handle_t`, even if `ONEAPI_DEVICE_SELECTOR`
    /// hides it. An OpenCL sub-device must be one of [`Self::sub_devices`].
    pub fn from_native(backend: Backend, handle: *mut c_void) -> Result<Self> {
        find_device(backend, "device", handle, |device| device.handle())
    }

    /// Its `cl_device_id` or `ze_device_handle_t`.
    ///
    /// Like every `native` method, it lends the handle for as long as `self` lives, and fails with
    /// [`ErrorKind::BackendMismatch`] unless `backend` is the object's own.
    pub fn native(&self, backend: Backend) -> Result<*mut c_void> {
        require_backend(backend, self.backend(), "device")?;
        Ok(self.driver().ok_or_else(no_handles)?.handle().get())
    }
}

impl Context {
    /// Adopts a `cl_context` or a `ze_context_handle_t`, for `device`. A handle that is already
    /// a context on that device gives the same context.
    ///
    /// # Safety
    /// `handle` is a live context of the device's back end and platform, and stays so as
    /// `ownership` says.
    pub unsafe fn from_native(
        device: &Device,
        handle: *mut c_void,
        ownership: Ownership,
    ) -> Result<Self> {
        let (driver, handle) = (
            device.driver().ok_or_else(no_handles)?,
            not_null(handle, "context")?,
        );
        // SAFETY: the caller vouches for the handle.
        let context = Self::over(device, Some(unsafe { driver.adopt_context(handle) }?));
        ownership.apply(&*context.native_driver()?);
        Ok(context)
    }

    /// Its `cl_context` or `ze_context_handle_t`.
    pub fn native(&self, backend: Backend) -> Result<*mut c_void> {
        require_backend(backend, self.device().backend(), "context")?;
        Ok(self.native_driver()?.handle().get())
    }

    fn native_driver(&self) -> Result<Arc<dyn driver::Context>> {
        self.require_home()?;
        self.driver().cloned().ok_or_else(no_handles)
    }
}

impl Queue {
    /// Adopts a driver's queue. Unless it is out of order, commands for the device keep their
    /// place among the caller's own. To have host tasks follow the caller's work too, submit a
    /// [`barrier`](crate::Command::barrier) first.
    ///
    /// # Safety
    /// `queue` is live, belongs to `context`, and stays so as `ownership` says. Level Zero's are
    /// not thread-safe: the caller uses one only while this queue is idle, or after
    /// [`Self::native`] and before the next submission. From now on, the caller orders the
    /// context's commands that would clash in memory: they no longer take turns by themselves.
    pub unsafe fn from_native(
        context: &Context,
        queue: NativeQueue,
        options: QueueOptions,
        ownership: Ownership,
    ) -> Result<Self> {
        queue.backend().require_built()?;
        require_backend(queue.backend(), context.device().backend(), "context")?;
        not_null(queue.handle(), "queue")?;
        // SAFETY: the caller vouches for the queue.
        let stream = unsafe { context.native_driver()?.adopt_stream(queue, options.mode) }?;
        ownership.apply(&*stream);
        context.note_adopted_work();
        Ok(Self {
            lane: context.add_lane(options, Some(stream)),
            context: context.clone(),
        })
    }

    /// The driver's queue. It first waits until every command so far has reached the driver, so
    /// that on an in-order queue the caller's own work comes after them. A Level Zero queue that
    /// primula made has either form: it depends on the GPU and its driver.
    pub fn native(&self, backend: Backend) -> Result<NativeQueue> {
        require_backend(backend, self.device().backend(), "queue")?;
        let stream = self.lane.stream.as_ref().ok_or_else(no_handles)?;
        self.context.require_home()?;
        let native = stream.share();
        if !stream.is_in_order() {
            self.command().barrier()?;
        }
        self.lane
            .in_flight()
            .iter()
            .try_for_each(Node::push_through)?;
        Ok(native)
    }
}

impl Memory {
    /// Adopts a driver's memory. It then has an address, and works wherever an allocation does.
    ///
    /// # Safety
    /// `memory` is live, belongs to `context`, has the size given, and stays so as `ownership`
    /// says.
    pub unsafe fn from_native(
        context: &Context,
        memory: NativeMemory,
        ownership: Ownership,
    ) -> Result<Self> {
        if let NativeMemory::OpenClBuffer(_) = memory {
            Backend::OpenCl.require_built()?;
            require_backend(Backend::OpenCl, context.device().backend(), "context")?;
        }
        not_null(memory.handle(), "memory")?;
        // SAFETY: the caller vouches for the memory.
        let (block, kind, bytes) = unsafe { context.native_driver()?.adopt_memory(memory) }?;
        let adopted = Self::register(block.clone(), Some(context.clone()), kind, bytes)?;
        ownership.apply(&*block);
        Ok(adopted)
    }

    /// The driver's form of its whole allocation, and the offset of this memory in it.
    pub fn native(&self, backend: Backend) -> Result<(NativeMemory, usize)> {
        let actual = self
            .context()
            .map_or(Backend::NativeCpu, |context| context.device().backend());
        require_backend(backend, actual, "memory")?;
        let allocation = self
            .allocation
            .as_ref()
            .filter(|_| actual != Backend::NativeCpu);
        let allocation = allocation.ok_or_else(no_handles)?;
        let block = &allocation.block;
        let native = if block.is_buffer() {
            NativeMemory::OpenClBuffer(block.handle().get())
        } else {
            NativeMemory::Pointer {
                address: block.handle().get(),
                bytes: allocation.len,
            }
        };
        Ok((native, self.as_ptr().addr() - block.address()))
    }
}

impl Event {
    /// Adopts a `cl_event` or a host-visible `ze_event_handle_t`, for commands to follow.
    ///
    /// # Safety
    /// `handle` is a live event of `context`, and stays so as `ownership` says. From now on, the
    /// caller orders the context's commands, as for [`Queue::from_native`].
    pub unsafe fn from_native(
        context: &Context,
        handle: *mut c_void,
        ownership: Ownership,
    ) -> Result<Self> {
        let handle = not_null(handle, "event")?;
        // SAFETY: the caller vouches for the event.
        let signal = unsafe { context.native_driver()?.adopt_signal(handle) }?;
        ownership.apply(&*signal);
        context.note_adopted_work();
        let origin = Origin {
            context: context.id(),
            ..Origin::default()
        };
        Ok(Self {
            node: Some(Node::adopt(origin, signal)),
            backend: context.device().backend(),
        })
    }

    /// Its `cl_event` or `ze_event_handle_t`, once the command has reached the driver. A command
    /// that the host runs has none: that gives null, after it is done.
    pub fn native(&self, backend: Backend) -> Result<*mut c_void> {
        require_backend(backend, self.backend, "event")?;
        let node = self
            .node
            .as_ref()
            .filter(|_| backend != Backend::NativeCpu)
            .ok_or_else(no_handles)?;
        node.push_through()?;
        match node.signal()? {
            Some(signal) => Ok(signal.handle().get()),
            None => self.wait().map(|()| std::ptr::null_mut()),
        }
    }
}

impl KernelBundle {
    /// Its `cl_program` or `ze_module_handle_t`.
    pub fn native(&self, backend: Backend) -> Result<*mut c_void> {
        require_backend(backend, self.device.backend(), "kernel bundle")?;
        Ok(self.program.handle().get())
    }
}

impl Kernel {
    /// Its `cl_kernel` or `ze_kernel_handle_t`. Every launch sets its arguments anew.
    pub fn native(&self, backend: Backend) -> Result<*mut c_void> {
        require_backend(backend, self.0.device.backend(), "kernel")?;
        Ok(self.0.driver.handle().get())
    }
}
