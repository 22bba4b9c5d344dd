//! The interface that OpenCL and Level Zero implement. The runtime validates every request and
//! keeps what a command uses alive, so implementations only translate.

#![allow(unsafe_code)]
// A flavor without drivers has the interface but nothing behind it.
#![cfg_attr(not(all(feature = "opencl", feature = "level-zero")), allow(dead_code))]

use std::any::Any;
use std::ffi::{CString, c_void};
use std::sync::Arc;

use super::info::{Backend, DeviceInfo, KernelInfo, MemoryKind, Profile};
use crate::{Error, ErrorKind, Result};

/// The width of the sub-groups that `primula/collectives.cl` emulates.
pub(crate) const EMULATED_SUB_GROUP_SIZE: usize = 32;

/// A driver's handle. Drivers are thread-safe, but for the calls that implementations lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Handle(pub(crate) usize);

impl Handle {
    pub(crate) fn of<T>(pointer: *mut T) -> Self {
        Self(pointer.expose_provenance())
    }

    #[inline]
    pub(crate) fn get<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

/// A driver's queue, in one of the forms that back ends have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NativeQueue {
    /// A `cl_command_queue`.
    OpenCl(*mut c_void),
    /// A `ze_command_queue_handle_t`.
    LevelZeroQueue {
        /// The command queue.
        handle: *mut c_void,
        /// The queue group that it was made in. Level Zero cannot be asked for it.
        ordinal: u32,
    },
    /// A `ze_command_list_handle_t` from `zeCommandListCreateImmediate`.
    LevelZeroImmediateList(*mut c_void),
}

impl NativeQueue {
    /// The handle itself.
    pub fn handle(self) -> *mut c_void {
        match self {
            Self::OpenCl(handle)
            | Self::LevelZeroQueue { handle, .. }
            | Self::LevelZeroImmediateList(handle) => handle,
        }
    }

    pub(crate) fn backend(self) -> Backend {
        match self {
            Self::OpenCl(_) => Backend::OpenCl,
            Self::LevelZeroQueue { .. } | Self::LevelZeroImmediateList(_) => Backend::LevelZero,
        }
    }
}

/// A driver's memory, in one of the forms that back ends have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NativeMemory {
    /// A `cl_mem`.
    OpenClBuffer(*mut c_void),
    /// USM of either back end, or OpenCL's SVM.
    Pointer {
        /// The start of the allocation.
        address: *mut c_void,
        /// Its size.
        bytes: usize,
    },
}

impl NativeMemory {
    /// The `cl_mem` or the address.
    pub fn handle(self) -> *mut c_void {
        match self {
            Self::OpenClBuffer(handle)
            | Self::Pointer {
                address: handle, ..
            } => handle,
        }
    }
}

/// A native object. One adopted from a caller stays the caller's until `take_ownership`, so that
/// a failed adoption destroys nothing.
pub(crate) trait Native: Any + Send + Sync {
    fn handle(&self) -> Handle;
    fn take_ownership(&self) {}
}

pub(crate) trait Device: Native {
    fn info(&self) -> &DeviceInfo;
    fn platform(&self) -> Handle;
    fn sub_devices(&self) -> Vec<Box<dyn Device>>;
    /// The language that its compiler takes unasked.
    fn opencl_c_version(&self) -> Option<(u32, u32)> {
        None
    }
    fn create_context(&'static self) -> Result<Arc<dyn Context>>;
    /// # Safety
    /// `handle` is a live context of this back end.
    unsafe fn adopt_context(&'static self, handle: Handle) -> Result<Arc<dyn Context>>;
}

pub(crate) trait Context: Native {
    fn allocate(self: Arc<Self>, kind: MemoryKind, bytes: usize) -> Result<Arc<dyn Block>>;
    /// Device memory whose address no caller needs.
    fn allocate_private(self: Arc<Self>, bytes: usize) -> Result<Arc<dyn Block>> {
        self.allocate(MemoryKind::Device, bytes)
    }
    fn create_stream(self: Arc<Self>, mode: StreamMode) -> Result<Arc<dyn Stream>>;
    fn build(self: Arc<Self>, input: Input<'_>, options: &str) -> Result<Arc<dyn Program>>;
    /// Gives the block with its kind and size.
    ///
    /// # Safety
    /// `memory` is live, and of this back end.
    unsafe fn adopt_memory(
        self: Arc<Self>,
        memory: NativeMemory,
    ) -> Result<(Arc<dyn Block>, MemoryKind, usize)>;
    /// # Safety
    /// `queue` is live, and of this back end.
    unsafe fn adopt_stream(
        self: Arc<Self>,
        queue: NativeQueue,
        mode: StreamMode,
    ) -> Result<Arc<dyn Stream>>;
    /// # Safety
    /// `handle` is a live event of this context.
    unsafe fn adopt_signal(self: Arc<Self>, handle: Handle) -> Result<Arc<dyn Signal>>;
}

/// An allocation, freed on drop.
pub(crate) trait Block: Native {
    /// Its first address. An OpenCL buffer has a reserved range of host addresses stand for it.
    fn address(&self) -> usize {
        self.handle().0
    }

    fn is_buffer(&self) -> bool {
        false
    }
}

/// Bytes of a block of the stream's context or, with no block, of host memory.
#[derive(Clone)]
pub(crate) struct Span {
    pub(crate) block: Option<Arc<dyn Block>>,
    pub(crate) address: usize,
    pub(crate) len: usize,
}

impl Span {
    pub(crate) fn pointer(&self) -> *mut c_void {
        Handle(self.address).get()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StreamMode {
    pub(crate) out_of_order: bool,
    pub(crate) profiling: bool,
}

pub(crate) enum Operation {
    Copy {
        destination: Span,
        source: Span,
    },
    Fill {
        destination: Span,
        pattern: Value,
    },
    Launch {
        kernel: Arc<dyn Kernel>,
        grid: Grid,
        arguments: Vec<Argument>,
    },
    /// At least one launch. Each follows the one before, and they share a signal.
    Launches(Arc<Vec<Arc<Operation>>>),
    /// Does nothing but wait.
    Marker,
}

impl Operation {
    /// Whether it reads host memory that is not the driver's.
    pub(crate) fn is_upload(&self) -> bool {
        matches!(self, Self::Copy { source, .. } if source.block.is_none())
    }

    /// Whether it writes such memory.
    pub(crate) fn is_download(&self) -> bool {
        matches!(self, Self::Copy { destination, .. } if destination.block.is_none())
    }
}

/// The shape of a launch. Unused dimensions are one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    pub(crate) dimensions: usize,
    pub(crate) global: [usize; 3],
    pub(crate) local: Option<[usize; 3]>,
}

pub(crate) enum Argument {
    Memory(Span),
    Null,
    Local(usize),
    Value(Value),
}

/// Bytes that are passed by value. Scalars need no allocation.
#[derive(Clone, Debug)]
pub(crate) enum Value {
    Small([u8; 16], u8),
    Large(Box<[u8]>),
}

impl Value {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        let mut small = [0; 16];
        match small.get_mut(..bytes.len()) {
            Some(start) => {
                start.copy_from_slice(bytes);
                Self::Small(small, bytes.len() as u8)
            }
            None => Self::Large(bytes.into()),
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Self::Small(bytes, len) => &bytes[..usize::from(*len)],
            Self::Large(bytes) => bytes,
        }
    }
}

/// A driver's queue.
pub(crate) trait Stream: Native {
    /// Its handle, which a caller may submit to from now on.
    fn share(&self) -> NativeQueue;
    /// Whether operations run one after another without being told to wait.
    fn is_in_order(&self) -> bool;
    /// Whether `submit` may itself wait for its `waits`. It is then given none of other streams.
    fn submit_may_block(&self) -> bool {
        false
    }
    fn can_copy(&self, _destination: &Span, _source: &Span) -> bool {
        true
    }
    /// Starts `operation` once `waits`, which are of this context, have been signalled.
    ///
    /// # Safety
    /// The stream, `operation`, `waits` and the signal returned stay alive, and the operation's
    /// memory valid, until that signal is done.
    unsafe fn submit(
        &self,
        operation: &Operation,
        waits: &[Arc<dyn Signal>],
    ) -> Result<Arc<dyn Signal>>;
    /// [`Self::submit`] with nothing to wait for, where nobody will wait for the previous command
    /// alone. The two may then share a signal.
    ///
    /// # Safety
    /// As for [`Self::submit`].
    unsafe fn submit_batched(self: Arc<Self>, operation: &Operation) -> Result<Arc<dyn Signal>> {
        // SAFETY: the caller's promise.
        unsafe { self.submit(operation, &[]) }
    }
}

/// A driver's event.
pub(crate) trait Signal: Native {
    fn wait(&self) -> Result<()>;
    /// The outcome, once there is one.
    fn poll(&self) -> Option<Result<()>>;
    fn profile(&self) -> Result<Profile>;
}

#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Source(&'a str),
    Spirv(&'a [u8]),
    Binary(&'a [u8]),
}

pub(crate) trait Program: Native {
    fn log(&self) -> &str;
    fn kernel_names(&self) -> Result<Vec<String>>;
    fn binary(&self) -> Result<Vec<u8>>;
    fn kernel(self: Arc<Self>, name: &str) -> Result<Arc<dyn Kernel>>;
}

/// What a kernel takes in one position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parameter {
    Pointer,
    Local,
    /// With its size, where that is known.
    Value(Option<usize>),
    /// An image or a sampler, which cannot be passed.
    Opaque,
}

pub(crate) trait Kernel: Native {
    fn info(&self) -> &KernelInfo;
    /// What the driver knows of the parameters.
    fn parameters(&self) -> Option<Vec<Parameter>>;
    /// The sub-group size in work-groups of this shape.
    fn sub_group_size(&self, local: &[usize]) -> Result<usize>;
    /// How many sub-groups they have, if the driver says.
    fn sub_group_count(&self, _local: &[usize]) -> Option<usize> {
        None
    }
}

/// A driver's text, which ends at its first zero.
pub(crate) fn text_of(bytes: &[u8]) -> String {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim().to_owned()
}

pub(crate) fn c_text(text: &str, what: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::invalid(format!("there is a zero byte in {what}")))
}

pub(crate) fn build_error(cause: &Error, log: &str) -> Error {
    let kind = match cause.kind() {
        ErrorKind::OutOfMemory => ErrorKind::OutOfMemory,
        _ => ErrorKind::Build,
    };
    Error::new(
        kind,
        format!("the bundle did not build: {cause}\n{log}").trim_end(),
    )
}

pub(crate) fn command_failed(cause: Error) -> Error {
    let why = format!("a command failed on the device: {cause}");
    Error::new(ErrorKind::Execution, why)
}

/// Checks a caller's `bytes` at `pointer` against the allocation that the driver reports there.
pub(crate) fn check_extent(pointer: Handle, bytes: usize, base: usize, size: usize) -> Result<()> {
    if pointer.0 != base || bytes > size {
        return Err(Error::invalid(format!(
            "{bytes} bytes at {:#x} are not the start of their allocation, {size} bytes at {base:#x}",
            pointer.0
        )));
    }
    Ok(())
}
