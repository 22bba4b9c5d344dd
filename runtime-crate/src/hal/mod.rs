//! What lies under the runtime: the drivers, the native CPU, and the process that primula is a
//! guest in, with its forks, its exit, its cores and its threads.

pub(crate) mod cores;
pub(crate) mod cpu;
pub(crate) mod driver;
pub(crate) mod exit;
pub(crate) mod fork;
pub(crate) mod info;
#[cfg(feature = "level-zero")]
pub(crate) mod level_zero;
pub(crate) mod limit;
pub(crate) mod memory;
#[cfg(feature = "opencl")]
pub(crate) mod opencl;
pub(crate) mod process;
pub(crate) mod seat;
pub(crate) mod spirv;
pub(crate) mod sync;
pub(crate) mod thread;

/// Changes in a child, and when the process begins to exit. Commands of an earlier era run only
/// if they are asked for.
pub(crate) fn era() -> u32 {
    2 * fork::generation() + u32::from(exit::has_begun())
}
