//! The back ends: the native CPU, and the drivers behind one small interface.

pub(crate) mod cpu;
pub(crate) mod driver;
pub(crate) mod driver_host;
pub(crate) mod driver_info;
pub(crate) mod driver_spirv;
#[cfg(gpu)]
pub(crate) mod gpu;
#[cfg(feature = "level-zero")]
pub(crate) mod level_zero;
#[cfg(feature = "opencl")]
pub(crate) mod opencl;
