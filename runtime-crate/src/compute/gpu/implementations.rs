//! Each operation's implementations on OpenCL and Level Zero.

// A new operation must not compile until it has its own list. An empty one declines it.
#![deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]

use std::sync::Arc;

use super::contraction::Product;
use super::nvidia::tensor_cores;
use super::pipeline::Pipeline;
use super::recipe::{Job, Path, Planner, Recipe};
use super::{lines, map, product, sparse, spatial};
use crate::Result;
use crate::compute::plan::Implementation;
use crate::op::{NormalizationKind, Op};

pub(super) struct Entry {
    pub name: &'static str,
    path: Path,
    pub planner: Planner,
}

/// Best first.
pub(super) fn entries(op: &Op) -> Vec<Entry> {
    use NormalizationKind::{Batch, Group, Layer, Rms};
    match op {
        Op::Matmul(op) => products(&Product::Matmul(op.clone())).into(),
        Op::Convolution(op) => [portable("gpu:direct", op, spatial::convolution)]
            .into_iter()
            .chain(products(&Product::Convolution(op.clone())))
            .collect(),
        Op::Eltwise(op) => by_elements(op, map::eltwise),
        Op::Binary(op) => by_elements(op, map::binary),
        Op::Softmax(op) => by_lines(op, lines::softmax),
        Op::Normalization(op) => match op.kind {
            Layer | Rms | Group => by_lines(op, lines::normalization),
            Batch => by_elements(op, map::batch_normalization),
        },
        Op::Pooling(op) => vec![portable("gpu:window", op, spatial::pooling)],
        Op::Reduction(op) => by_lines(op, lines::reduction),
        Op::Resampling(op) => vec![portable("gpu:window", op, spatial::resampling)],
        Op::Reorder(op) => by_elements(op, map::reorder),
        Op::Concat(op) => by_elements(op, map::concat),
        Op::SparseMatmul(op) => vec![
            nvidia("nvidia:csr", op, sparse::plan),
            portable("gpu:csr", op, sparse::plan),
        ],
    }
}

fn products(op: &Product) -> [Entry; 3] {
    [
        nvidia("nvidia:tensor_cores", op, tensor_cores::plan),
        portable("gpu:skinny", op, product::skinny),
        portable("gpu:tiled", op, product::tiled),
    ]
}

fn by_lines<T: Description>(op: &T, plan: PlanOf<T>) -> Vec<Entry> {
    vec![
        nvidia("nvidia:lines", op, plan),
        portable("gpu:lines", op, plan),
    ]
}

fn by_elements<T: Description>(op: &T, plan: PlanOf<T>) -> Vec<Entry> {
    vec![portable("gpu:map", op, plan)]
}

type PlanOf<T> = fn(&Job<'_>, &mut Recipe, &T) -> Result<()>;

/// What a [`Planner`] can keep.
trait Description: Clone + Send + Sync + 'static {}

impl<T: Clone + Send + Sync + 'static> Description for T {}

fn portable<T: Description>(name: &'static str, op: &T, plan: PlanOf<T>) -> Entry {
    let op = op.clone();
    Entry {
        name,
        path: Path::Portable,
        planner: Arc::new(move |job, recipe| plan(job, recipe, &op)),
    }
}

fn nvidia<T: Description>(name: &'static str, op: &T, plan: PlanOf<T>) -> Entry {
    Entry {
        path: Path::Nvidia,
        ..portable(name, op, plan)
    }
}

pub(in crate::compute) fn implementations(op: &Op) -> Vec<Implementation<'static>> {
    let on_device = |entry: Entry| Implementation {
        name: entry.name,
        prepare: Box::new(move |request| {
            Pipeline::prepare(request, entry.path, entry.planner.clone())
        }),
    };
    entries(op).into_iter().map(on_device).collect()
}
