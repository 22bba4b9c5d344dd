//! The primitives of OpenCL and Level Zero devices.
//!
//! A *planner* turns an operation into a [`recipe`], without touching the device. A [`pipeline`]
//! builds the recipe's kernels and launches them.

mod contraction;
mod disk_cache;
mod implementations;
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
mod programs;
mod recipe;
mod settings;
mod sparse;
mod spatial;
mod words;

pub(super) use implementations::implementations;
pub(crate) use probe::probe;
