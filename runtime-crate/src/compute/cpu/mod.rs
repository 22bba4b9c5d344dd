//! The native CPU's primitives.

mod blocks;
mod chain;
mod channel_norm;
mod elementwise;

mod isa;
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

use crate::compute::plan::Implementation;

macro_rules! implementations {
    ($($name:literal $prepare:path,)+) => {
        &[$(Implementation { name: $name, prepare: $prepare },)+]
    };
}

pub(crate) const IMPLEMENTATIONS: &[Implementation] = implementations![
    "cpu:product" product::prepare,
    "cpu:sparse" sparse::prepare,
    "cpu:elementwise" elementwise::prepare,
    "cpu:lines" lines::prepare,
    "cpu:channel_norm" channel_norm::prepare,
    "cpu:reduction" reduction::prepare,
    "cpu:resampling" resampling::prepare,
    "cpu:wide" wide::prepare,
    "cpu:reference" plain::prepare,
];
