//! Launches through OpenCL itself, as a C program would.

use std::ffi::c_void;
use std::ptr::null;

use libloading::{Library, Symbol};
use primula::{Backend, Kernel, Memory, NativeMemory, Queue, Result};

type Handle = *mut c_void;
type Sizes = *const usize;

pub struct Raw<'a> {
    set: Symbol<'a, unsafe extern "C" fn(Handle, u32, usize, *const c_void) -> i32>,
    set_pointer: Symbol<'a, unsafe extern "C" fn(Handle, u32, Handle) -> i32>,
    enqueue: Symbol<'a, Enqueue>,
    flush: Symbol<'a, unsafe extern "C" fn(Handle) -> i32>,
    finish: Symbol<'a, unsafe extern "C" fn(Handle) -> i32>,
    queue: Handle,
    kernel: Handle,
    memory: NativeMemory,
}

type Enqueue =
    unsafe extern "C" fn(Handle, Handle, u32, Sizes, Sizes, Sizes, u32, Sizes, Sizes) -> i32;

impl<'a> Raw<'a> {
    /// On the handles of `queue`, `kernel` and `memory`, which must outlive it.
    pub fn new(
        loader: &'a Library,
        queue: &Queue,
        kernel: &Kernel,
        memory: &Memory,
    ) -> Result<Self> {
        const THERE: &str = "the loader has OpenCL 2.0's functions";
        // SAFETY: the types are those of OpenCL's header.
        unsafe {
            Ok(Self {
                set: loader.get(b"clSetKernelArg").expect(THERE),
                set_pointer: loader.get(b"clSetKernelArgSVMPointer").expect(THERE),
                enqueue: loader.get(b"clEnqueueNDRangeKernel").expect(THERE),
                flush: loader.get(b"clFlush").expect(THERE),
                finish: loader.get(b"clFinish").expect(THERE),
                queue: queue.native(Backend::OpenCl)?.handle(),
                kernel: kernel.native(Backend::OpenCl)?,
                memory: memory.native(Backend::OpenCl)?.0,
            })
        }
    }

    /// Sets both arguments, and enqueues one work-group of `size` with no event.
    pub fn launch(&self, size: usize, step: u32) {
        let (kernel, data) = (self.kernel, self.memory.handle());
        // SAFETY: the handles are live, and the memory has room for the range.
        let statuses = unsafe {
            [
                match self.memory {
                    NativeMemory::Pointer { .. } => (self.set_pointer)(kernel, 0, data),
                    _ => (self.set)(kernel, 0, size_of::<Handle>(), (&raw const data).cast()),
                },
                (self.set)(kernel, 1, 4, (&raw const step).cast()),
                (self.enqueue)(
                    self.queue,
                    kernel,
                    1,
                    null(),
                    &size,
                    &size,
                    0,
                    null(),
                    null(),
                ),
            ]
        };
        assert_eq!(statuses, [0; 3]);
    }

    /// Without this, OpenCL need not start a launch until it is waited for.
    pub fn flush(&self) {
        // SAFETY: the queue is live.
        assert_eq!(unsafe { (self.flush)(self.queue) }, 0);
    }

    pub fn finish(&self) {
        // SAFETY: the queue is live.
        assert_eq!(unsafe { (self.finish)(self.queue) }, 0);
    }
}
