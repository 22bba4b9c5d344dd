//! The primitives of OpenCL and Level Zero devices.
//!
//! A *planner* turns an operation into a [`Recipe`], without touching the device. A [`Pipeline`]
//! builds the recipe's kernels and launches them.

mod contraction;
mod disk_cache;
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

use nvidia::tensor_cores;
use pipeline::Pipeline;
pub(crate) use probe::probe;
use recipe::{Job, Recipe};

use crate::Result;
use crate::compute::plan::Implementation;
use crate::op::Op;

/// Whether an implementation may use inline PTX.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Path {
    Nvidia,
    Portable,
}

type Planner = fn(&Job<'_>, &mut Recipe) -> Result<()>;

macro_rules! implementation {
    ($name:literal, $path:ident, $planner:path) => {
        Implementation {
            name: $name,
            prepare: |request| Pipeline::prepare(request, Path::$path, $planner),
        }
    };
}

/// The implementations of an operation, best first.
pub(crate) fn implementations(op: &Op) -> &'static [Implementation] {
    const DIRECT: Implementation = implementation!("gpu:direct", Portable, spatial::convolution);
    const TENSOR_CORES: Implementation =
        implementation!("nvidia:tensor_cores", Nvidia, tensor_cores::plan);
    const SKINNY: Implementation = implementation!("gpu:skinny", Portable, product::skinny);
    const TILED: Implementation = implementation!("gpu:tiled", Portable, product::tiled);
    match op {
        Op::Matmul(_) => &[TENSOR_CORES, SKINNY, TILED],
        Op::Convolution(_) => &[DIRECT, TENSOR_CORES, SKINNY, TILED],
        Op::Pooling(_) | Op::Resampling(_) => {
            &[implementation!("gpu:window", Portable, spatial::plan)]
        }
        Op::SparseMatmul(_) => &[
            implementation!("nvidia:csr", Nvidia, sparse::plan),
            implementation!("gpu:csr", Portable, sparse::plan),
        ],
        _ if lines::handles(op) => &[
            implementation!("nvidia:lines", Nvidia, lines::plan),
            implementation!("gpu:lines", Portable, lines::plan),
        ],
        _ => &[implementation!("gpu:map", Portable, map::plan)],
    }
}
