//! What keeps a rebuild quick, and still equal to a clean build.

pub mod cache;
pub mod outside;
