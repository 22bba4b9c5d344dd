//! The back ends: the native CPU, and the drivers behind one small interface.

pub(crate) mod cpu;
