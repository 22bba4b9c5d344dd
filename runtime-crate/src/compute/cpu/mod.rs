//! The native CPU's primitives.

#![allow(unsafe_code)]

mod arch;
mod attention;
mod blocks;
mod chain;
mod channel_norm;
mod elementwise;
mod implementations;
mod indexed;
mod kernel;
mod lines;
mod matrix;
mod plain;
pub(crate) mod product;
mod reduction;
mod resampling;
mod rotary;
mod simd;
mod sparse;
mod steps;
mod wide;
mod workspace;

pub(super) use implementations::implementations;
