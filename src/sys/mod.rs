//! The machine, apart from Debian.

pub mod sandbox;
