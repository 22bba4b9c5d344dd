//! A SYCL-style runtime with oneDNN-style primitives.

mod backend;
mod capi;
mod error;
pub mod op;
mod primitive;
pub mod reference;
mod runtime;
pub mod tensor;
mod verbose;

/// For the `primula-cblas` package alone.
#[cfg(cpu)]
#[doc(hidden)]
pub use backend::cpu::primitives::product::blas;
#[cfg(all(cpu, feature = "ukernel"))]
pub use backend::cpu::primitives::product::ukernel;
pub use error::{Error, ErrorKind, Result};
pub use primitive::{Primitive, SparseState};
pub use runtime::*;
