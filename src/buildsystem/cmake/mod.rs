//! CMake.

pub mod hook;
mod probe;

pub struct Cmake;

impl super::BuildSystem for Cmake {}
