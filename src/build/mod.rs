//! Builds packages: on this host, where a rebuild is quick and still equal to a clean one, or with sbuild.

mod cache;
mod clean;
mod crates;
mod inventory;
mod job;
mod last;
mod local;
mod log;
mod outside;
mod packages;
mod packing;
mod report;
mod run;
pub mod sbuild;
mod selection;
mod source_package;
mod stage;
mod tests_off;
mod toolchain;
pub mod vendor;

pub use self::last::LastBuild;
pub use self::packages::{Packages, last_build};
pub use self::run::{Request, run};
