//! OpenCL, through the ICD loader.

mod api;
mod batch;
mod context;
mod device;
mod memory;
mod program;
mod stream;

pub(crate) use device::devices;
