//! Level Zero, through its loader.

mod api;
mod context;
mod device;
mod event;
mod memory;
mod program;
mod stream;

pub(crate) use device::devices;
