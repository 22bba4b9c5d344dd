//! Has a build system probe somebody else's source, and writes the first profiles from what it finds.

mod adopt;
mod draft;
pub mod examples;
mod packages;
pub mod recipes;
pub mod run;
mod tree;
