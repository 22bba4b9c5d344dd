//! The native CPU: its description, and its executors.

mod device;
mod executor;
#[cfg(feature = "tbb")]
mod shared_loop;
#[cfg(feature = "tbb")]
mod spare;
#[cfg(feature = "tbb")]
mod tbb;

pub(crate) use device::{SUB_GROUP_SIZE, describe};
pub(crate) use executor::Executor;
