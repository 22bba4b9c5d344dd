//! A SYCL-style runtime with oneDNN-style primitives.
//!
//! Choose a [`Device`], make a [`Queue`] on it, allocate [`Memory`], and submit [`Command`]s:
//! copies, fills, host tasks, closures as kernels on the native CPU, and the kernels of a
//! [`KernelBundle`] on OpenCL and Level Zero. A [`Primitive`] is a prepared [operation](op), such
//! as a matrix product or a convolution, for any of them.
//!
//! ```
//! use primula::{Device, MemoryKind, Queue};
//! # if Device::all()?.is_empty() { return Ok(()) }
//! let queue = Queue::new(&Device::preferred()?)?;
//! let memory = queue.allocate(MemoryKind::Device, 4 * 1000)?;
//! queue.command().fill(&memory, 1.5_f32)?;
//! assert_eq!(queue.to_vec::<f32>(&memory)?, [1.5; 1000]);
//! # Ok::<(), primula::Error>(())
//! ```
//!
//! # Features
//!
//! Features add back ends, and never change the items. A call that needs a missing one fails with
//! [`ErrorKind::RuntimeMissing`]. Drivers are loaded at run time, and need not be there.
//!
//! | Feature | Back end | Needs to build, on Debian |
//! |---|---|---|
//! | `seq` (default) | the native CPU, on one thread | |
//! | `tbb` | the native CPU, on TBB's threads | `cmake`, `libtbb-dev` |
//! | `opencl` | OpenCL | `opencl-c-headers`, `libclang-dev` |
//! | `level-zero` | Level Zero | `libze-dev`, `libclang-dev`, `clang-N`, `llvm-spirv-N` |
//!
//! The feature `ukernel` adds experimental microkernels, which may change in any release.

mod capi;
mod compute;
mod error;
mod hal;
pub mod op;
mod primitive;
pub mod reference;
mod runtime;
mod selection;
pub mod tensor;
mod verbose;

/// For the `primula-cblas` package alone.
#[cfg(cpu)]
#[doc(hidden)]
pub use compute::cpu::product::blas;
#[cfg(all(cpu, feature = "ukernel"))]
pub use compute::cpu::product::ukernel;
pub use error::{Error, ErrorKind, Result};
pub use hal::driver::{NativeMemory, NativeQueue};
pub use hal::info::{Aspect, Backend, DeviceInfo, DeviceType, KernelInfo, MemoryKind, Profile};
pub use primitive::{Primitive, Recording, SparseState};
pub use runtime::*;
pub use selection::Policy;
// Their types and traits are in our signatures.
pub use {bytemuck, half};
