//! A SYCL-style runtime with oneDNN-style primitives.

mod backend;
mod capi;
mod error;
mod verbose;

pub use error::{Error, ErrorKind, Result};
