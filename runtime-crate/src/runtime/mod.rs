//! SYCL's model, the same on every back end. Everything is validated here, above the drivers.

mod binary;
mod buffer;
mod collectives;
mod command;
mod context;
mod device;
mod discovery;
mod event;
mod fill;
mod filter;
mod interop;
mod kernel;
mod lane;
mod launch;
mod memory;
mod native;
mod node;
mod pool;
mod queue;
mod range;
mod sequence;
mod stopwatch;
mod transfer;
mod turns;
mod work;

use std::sync::atomic::{AtomicU64, Ordering};

pub use buffer::Buffer;
pub use collectives::COLLECTIVES_HEADER;
pub use command::Command;
pub use context::Context;
pub use device::{Device, Platform};
pub(crate) use discovery::{permission_hint, require_gpu_runtime, runtime_missing};
pub use event::Event;
pub(crate) use filter::Filter;
pub use interop::Ownership;
pub use kernel::{Kernel, KernelBundle};
pub use launch::Arg;
pub use memory::Memory;
pub(crate) use native::Cancel;
pub use native::{Group, GroupOp, Item, Number, View};
pub use queue::{Queue, QueueOptions};
pub use range::NdRange;
pub(crate) use sequence::Sequence;

use crate::hal::sync::lock;

/// A number above zero that no other call gives.
fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
