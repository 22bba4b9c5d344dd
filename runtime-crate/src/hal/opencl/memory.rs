//! OpenCL's three kinds of memory: Intel's USM, SVM and buffers.

use std::any::Any;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::api::raw::*;
use super::api::{Query, api, call, check, create, query};
use super::context::Context;
use crate::hal::driver::{self, Handle, Native, Span};
use crate::hal::memory::{ALIGNMENT, Mapping};
use crate::{Error, MemoryKind, NativeMemory, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Model {
    Usm,
    Svm,
    Buffers,
}

/// The function type inside one of the header's nullable `*_fn` pointers.
pub(super) trait Nullable {
    type Function;
}

impl<F> Nullable for Option<F> {
    type Function = F;
}

macro_rules! usm_functions {
    ($($field:ident: $pointer:ident = $name:literal,)*) => {
        /// One platform's `cl_intel_unified_shared_memory`, which the loader does not export.
        pub(super) struct Usm {
            $(pub(super) $field: <$pointer as Nullable>::Function,)*
        }

        impl Usm {
            pub(super) fn load(platform: Handle) -> Option<Self> {
                // SAFETY: each address is null, or the function that the header declares.
                unsafe {
                    let api = api().ok()?;
                    let find = |name| api.clGetExtensionFunctionAddressForPlatform(platform.get(), name);
                    Some(Self {
                        $($field: std::mem::transmute::<*mut c_void, $pointer>(find($name.as_ptr()))?,)*
                    })
                }
            }
        }
    };
}

usm_functions! {
    allocate_host: clHostMemAllocINTEL_fn = c"clHostMemAllocINTEL",
    allocate_device: clDeviceMemAllocINTEL_fn = c"clDeviceMemAllocINTEL",
    allocate_shared: clSharedMemAllocINTEL_fn = c"clSharedMemAllocINTEL",
    free: clMemFreeINTEL_fn = c"clMemFreeINTEL",
    info: clGetMemAllocInfoINTEL_fn = c"clGetMemAllocInfoINTEL",
    set_argument: clSetKernelArgMemPointerINTEL_fn = c"clSetKernelArgMemPointerINTEL",
    copy: clEnqueueMemcpyINTEL_fn = c"clEnqueueMemcpyINTEL",
    fill: clEnqueueMemFillINTEL_fn = c"clEnqueueMemFillINTEL",
}

pub(super) enum Storage {
    Usm(&'static Usm),
    Svm,
    /// With host addresses that stand for its bytes. Following them faults.
    Buffer(Mapping),
}

pub(super) struct Block {
    handle: Handle,
    storage: Storage,
    /// Whether a pointer is ours to free. Buffers count their references instead.
    owned: AtomicBool,
    context: Arc<Context>,
}

/// How the driver names the bytes of a [`Span`].
#[derive(Clone, Copy)]
pub(super) enum Place {
    Host,
    Usm(&'static Usm),
    Svm,
    /// With an offset.
    Buffer(cl_mem, usize),
}

impl Place {
    pub(super) fn of(span: &Span) -> Self {
        let block = span
            .block
            .as_deref()
            .and_then(|block| (block as &dyn Any).downcast_ref::<Block>());
        block.map_or(Self::Host, |block| match &block.storage {
            Storage::Usm(usm) => Self::Usm(usm),
            Storage::Svm => Self::Svm,
            Storage::Buffer(range) => {
                Self::Buffer(block.handle.get(), span.address - range.start.0)
            }
        })
    }
}

impl Block {
    pub(super) fn allocate(
        context: Arc<Context>,
        model: Model,
        kind: MemoryKind,
        bytes: usize,
    ) -> Result<Self> {
        let (home, device, alignment) = (context.handle.get(), context.device, ALIGNMENT as u32);
        let (on, mut status) = (device.handle().get(), 0);
        // SAFETY: the context and the device are live, and no host pointer is passed.
        let (handle, storage) = unsafe {
            match (model, &device.usm) {
                (Model::Usm, Some(usm)) => {
                    let pointer = match kind {
                        MemoryKind::Host => {
                            (usm.allocate_host)(home, null(), bytes, alignment, &mut status)
                        }
                        MemoryKind::Device => {
                            (usm.allocate_device)(home, on, null(), bytes, alignment, &mut status)
                        }
                        MemoryKind::Shared => {
                            (usm.allocate_shared)(home, on, null(), bytes, alignment, &mut status)
                        }
                    };
                    check(status, "allocating USM")?;
                    (Handle::of(pointer), Storage::Usm(usm))
                }
                (Model::Svm, _) => {
                    let grain = if kind == MemoryKind::Device {
                        0
                    } else {
                        CL_MEM_SVM_FINE_GRAIN_BUFFER
                    };
                    let flags = (CL_MEM_READ_WRITE | grain).into();
                    (allocate_svm(&context, flags, bytes)?, Storage::Svm)
                }
                _ => {
                    let range = Mapping::reserve(bytes)?;
                    let flags = CL_MEM_READ_WRITE.into();
                    (
                        create!(clCreateBuffer(home, flags, bytes, null_mut()))?,
                        Storage::Buffer(range),
                    )
                }
            }
        };
        if handle.0 == 0 {
            return Err(Error::out_of_memory("the driver has no memory left"));
        }
        Ok(Self {
            handle,
            storage,
            owned: true.into(),
            context,
        })
    }

    /// # Safety
    /// `memory` is live.
    pub(super) unsafe fn adopt(
        context: Arc<Context>,
        memory: NativeMemory,
    ) -> Result<(Self, MemoryKind, usize)> {
        let handle = Handle::of(memory.handle());
        let (storage, kind, bytes) = match memory {
            NativeMemory::OpenClBuffer(_) => {
                let size = |key| query!(clGetMemObjectInfo(handle.get(), key)).value::<usize>();
                context.require_own("cl_mem", size(CL_MEM_CONTEXT)?)?;
                if query!(clGetMemObjectInfo(handle.get(), CL_MEM_TYPE)).value::<u32>()?
                    != CL_MEM_OBJECT_BUFFER
                {
                    return Err(Error::unsupported(
                        "the cl_mem is an image or a pipe, not a buffer",
                    ));
                }
                let range = Mapping::reserve(size(CL_MEM_SIZE)?)?;
                // SAFETY: the caller vouches for the handle.
                unsafe { call!(clRetainMemObject(handle.get())) }?;
                let bytes = range.bytes;
                (Storage::Buffer(range), MemoryKind::Device, bytes)
            }
            NativeMemory::Pointer { bytes, .. } => match usm_kind(&context, handle, bytes)? {
                Some((usm, kind)) => (Storage::Usm(usm), kind, bytes),
                // OpenCL cannot be asked whether a pointer is SVM.
                None if context.device.has_svm => (Storage::Svm, MemoryKind::Device, bytes),
                None => {
                    return Err(Error::unsupported(
                        "the device has neither USM nor SVM; adopt a cl_mem",
                    ));
                }
            },
        };
        Ok((
            Self {
                handle,
                storage,
                owned: false.into(),
                context,
            },
            kind,
            bytes,
        ))
    }
}

/// Gives null when there is no memory. So does NVIDIA's driver now and then while other threads
/// use it, so a few tries are made.
fn allocate_svm(context: &Context, flags: cl_svm_mem_flags, bytes: usize) -> Result<Handle> {
    let api = api()?;
    let mut tries = (0..10).map(|failures| {
        std::thread::sleep(failures * Duration::from_micros(500));
        // SAFETY: the context is live. Zero asks for the alignment of the widest type.
        Handle::of(unsafe { api.clSVMAlloc(context.handle.get(), flags, bytes, 0) })
    });
    Ok(tries.find(|pointer| pointer.0 != 0).unwrap_or(Handle(0)))
}

/// The kind of the USM allocation at `pointer`, if it is one.
fn usm_kind(
    context: &Context,
    pointer: Handle,
    bytes: usize,
) -> Result<Option<(&'static Usm, MemoryKind)>> {
    let Some(usm) = &context.device.usm else {
        return Ok(None);
    };
    // SAFETY: any pointer may be asked about, and `Query` passes room for `size` bytes.
    let ask = |key, size, out, needed| unsafe {
        let status = (usm.info)(context.handle.get(), pointer.get(), key, size, out, needed);
        check(status, "clGetMemAllocInfoINTEL")
    };
    let kind = Query(&|size, out, needed| ask(CL_MEM_ALLOC_TYPE_INTEL, size, out, needed));
    let kind = match kind.value() {
        Ok(CL_MEM_TYPE_HOST_INTEL) => MemoryKind::Host,
        Ok(CL_MEM_TYPE_DEVICE_INTEL) => MemoryKind::Device,
        Ok(CL_MEM_TYPE_SHARED_INTEL) => MemoryKind::Shared,
        _ => return Ok(None),
    };
    let size = |key| Query(&|size, out, needed| ask(key, size, out, needed)).value();
    driver::check_extent(
        pointer,
        bytes,
        size(CL_MEM_ALLOC_BASE_PTR_INTEL)?,
        size(CL_MEM_ALLOC_SIZE_INTEL)?,
    )?;
    Ok(Some((usm, kind)))
}

/// A part of a buffer, for one kernel argument. Commands keep it for as long as they need it.
pub(super) struct SubBuffer(pub(super) Handle);

impl SubBuffer {
    pub(super) fn new(
        context: &Context,
        buffer: cl_mem,
        offset: usize,
        bytes: usize,
    ) -> Result<Self> {
        // An adopted buffer may be a sub-buffer, and those do not nest.
        let size = |key| query!(clGetMemObjectInfo(buffer, key)).value::<usize>();
        let (parent, origin) = match size(CL_MEM_ASSOCIATED_MEMOBJECT)? {
            0 => (buffer, offset),
            parent => (Handle(parent).get(), offset + size(CL_MEM_OFFSET)?),
        };
        let alignment = context.device.buffer_alignment;
        if !origin.is_multiple_of(alignment) {
            return Err(Error::unsupported(format!(
                "it points {origin} bytes into an OpenCL buffer, where kernels can only start at \
                 multiples of {alignment}"
            )));
        }
        let region = cl_buffer_region {
            origin,
            size: bytes,
        };
        let region = (&raw const region).cast();
        // SAFETY: the buffer is live, and the region lies within it.
        unsafe {
            create!(clCreateSubBuffer(
                parent,
                0,
                CL_BUFFER_CREATE_TYPE_REGION,
                region
            ))
        }
        .map(Self)
    }
}

fn release_buffer(buffer: Handle) {
    // SAFETY: a reference is given up: ours on drop, or the one handed over.
    _ = unsafe { call!(clReleaseMemObject(buffer.get())) };
}

impl Drop for SubBuffer {
    fn drop(&mut self) {
        release_buffer(self.0);
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let (context, pointer) = (self.context.handle.get(), self.handle.get());
        let Ok(api) = api() else {
            return;
        };
        match self.storage {
            Storage::Buffer(_) => release_buffer(self.handle),
            _ if !*self.owned.get_mut() => {}
            // SAFETY: the pointer is ours, and commands that use it keep this block.
            Storage::Usm(usm) => _ = unsafe { (usm.free)(context, pointer) },
            // SAFETY: as above.
            Storage::Svm => unsafe { api.clSVMFree(context, pointer) },
        }
    }
}

impl Native for Block {
    fn handle(&self) -> Handle {
        self.handle
    }

    fn take_ownership(&self) {
        match self.storage {
            Storage::Buffer(_) => release_buffer(self.handle),
            _ => self.owned.store(true, Relaxed),
        }
    }
}

impl driver::Block for Block {
    fn address(&self) -> usize {
        match &self.storage {
            Storage::Buffer(range) => range.start.0,
            _ => self.handle.0,
        }
    }

    fn is_buffer(&self) -> bool {
        matches!(self.storage, Storage::Buffer(_))
    }
}
