//! Everything that touches the machine: files, processes, dpkg and apt.

pub mod apt;
pub mod autopkgtest;
pub mod deb;
mod deb_fields;
pub mod elf;
pub mod export;
pub mod files;
pub mod generated;
pub mod gpu;
pub mod headers;
pub mod installed;
pub mod linker;
pub mod process;
pub mod release;
pub mod repository;
pub mod roots;
pub mod sbuild;
pub mod signals;
pub mod signing;
pub mod solver;
pub mod stage;
pub mod system;
pub mod test_tree;
pub mod vendor;
pub mod workspace;
