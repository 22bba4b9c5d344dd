//! The C ABI. `include/primula.h` is generated from these files, doc comments included.
//!
//! Every function has one safety contract, stated at the top of the header: each pointer is null
//! or valid for what its type and its count say.

#![allow(unsafe_code)]
#![allow(non_camel_case_types, clippy::missing_safety_doc)]

mod context;
mod decoding;
mod device;
mod entry;
mod group;
mod handles;
mod interop;
mod kernel;
mod kinds;
mod memory;
mod operations;
mod policy;
mod primitives;
mod products;
mod queue;
mod recording;
mod status;
mod tensors;
#[cfg(all(cpu, feature = "ukernel"))]
mod ukernel;
