//! The native CPU: its executors and its primitives.

mod executor;
#[cfg(feature = "tbb")]
mod executor_tbb;
#[cfg(cpu)]
pub(crate) mod primitives;

pub(crate) use executor::Executor;
