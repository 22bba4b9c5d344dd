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

pub use error::{Error, ErrorKind, Result};
pub use primitive::{Primitive, SparseState};
pub use runtime::*;
