//! A library can be loaded into any process, finds what it loads itself, and leaves that process as it was.

pub mod bundled;
pub mod dlopen;
pub mod opens;
pub mod process;
