//! Cargo.

mod probe;

pub struct Cargo;

impl super::BuildSystem for Cargo {}
