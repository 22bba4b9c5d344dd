//! Everything that touches the machine: files, processes, dpkg and apt.

pub mod apt;
pub mod files;
pub mod process;
pub mod signals;
pub mod system;
