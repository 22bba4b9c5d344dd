//! Everything that touches the machine: files, processes, dpkg and apt.

pub mod apt;
pub mod deb;
pub mod elf;
pub mod files;
pub mod process;
pub mod signals;
pub mod system;
