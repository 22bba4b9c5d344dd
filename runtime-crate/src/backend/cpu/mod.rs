//! The native CPU: its executors and its primitives.

mod executor;
#[cfg(feature = "tbb")]
mod executor_spare;
#[cfg(feature = "tbb")]
mod executor_tbb;
#[cfg(cpu)]
pub(crate) mod primitives;
#[cfg(feature = "tbb")]
mod shared_loop;

pub(crate) use executor::Executor;
