//! OpenCL, through the ICD loader.

#![allow(unsafe_code)]

mod api;
mod batch;
mod context;
mod device;
mod memory;
mod program;
mod stream;

pub(crate) use device::devices;
