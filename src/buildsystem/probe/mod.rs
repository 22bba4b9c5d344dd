//! What `init` asks of a build system.

pub trait Probe {}
