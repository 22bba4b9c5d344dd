//! The primitives of OpenCL and Level Zero devices.
//!
//! A *planner* turns an operation into a [`recipe`], without touching the device. A [`pipeline`]
//! builds the recipe's kernels and launches them.

mod any_size;
mod attention;
mod contraction;
mod disk_cache;
mod implementations;
mod indexed;
mod lines;
mod map;
#[path = "../../../kernels/modules.rs"]
mod modules;
mod nvidia;
mod output;
mod packing;
mod pipeline;
mod probe;
mod product;
mod program;
mod programs;
mod recipe;
mod rotary;
mod settings;
mod sparse;
mod spatial;
mod words;

pub(super) use any_size::settle_weights;
pub(super) use implementations::implementations;
pub(crate) use probe::probe;
