//! The native CPU's primitives.

#![allow(unsafe_code)]

mod arch;
mod blocks;
mod chain;
mod channel_norm;
mod elementwise;
mod implementations;
mod kernel;
mod lines;
mod matrix;
mod plain;
pub(crate) mod product;
mod reduction;
mod resampling;
mod simd;
mod sparse;
mod wide;
mod workspace;

pub(super) use implementations::implementations;
