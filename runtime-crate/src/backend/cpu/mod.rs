//! The native CPU: its executors and its primitives.

mod executor;
#[cfg(feature = "tbb")]
mod executor_tbb;

pub(crate) use executor::Executor;
