//! The implementations of each operation, on the runtime's queues.

mod choice;
#[cfg(cpu)]
pub(crate) mod cpu;
#[cfg(gpu)]
pub(crate) mod gpu;
pub(crate) mod plan;

pub(crate) use choice::{choose, settle};
