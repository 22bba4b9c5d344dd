//! Level Zero, through its loader.

#![allow(unsafe_code)]

mod api;
mod context;
mod device;
mod event;
mod fill;
mod memory;
mod program;
mod quirks;
mod stream;

pub(crate) use device::devices;
