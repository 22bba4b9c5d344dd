//! Each operation's implementations on OpenCL and Level Zero.

// A new operation must not compile until it has its own list. An empty one declines it.
#![deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]

use std::sync::Arc;

use super::any_size::Kernels;
use super::contraction::Product;
use super::nvidia::{tensor_attention, tensor_cores};
use super::pipeline::Pipeline;
use super::recipe::{Job, Path, Planner, Recipe};
use super::{attention, indexed, lines, map, product, rotary, sparse, spatial};
use crate::Result;
use crate::compute::plan::{Implementation, Request};
use crate::op::{NormalizationKind, Op};

#[derive(Clone)]
pub(super) struct Entry {
    pub name: &'static str,
    pub path: Path,
    pub planner: Planner,
    /// Whether no other follows it in its list.
    pub is_last: bool,
}

/// Best first.
pub(super) fn entries(op: &Op) -> Vec<Entry> {
    let mut entries = list(op);
    entries
        .iter_mut()
        .rev()
        .take(1)
        .for_each(|entry| entry.is_last = true);
    entries
}

fn list(op: &Op) -> Vec<Entry> {
    use NormalizationKind::{Batch, Group, Layer, Rms};
    match op {
        Op::Matmul(op) => [portable("gpu:rows", op, product::rows)]
            .into_iter()
            .chain(products(&Product::Matmul(op.clone())))
            .collect(),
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
        Op::Select(op) => by_elements(op, map::select),
        Op::Sum(op) => by_elements(op, map::sum),
        Op::Attention(op) => vec![
            nvidia("nvidia:attention", op, tensor_attention::plan),
            portable("gpu:attention", op, attention::plan),
        ],
        Op::Rotary(op) => vec![portable("gpu:rotary", op, rotary::plan)],
        Op::Gather(op) => vec![portable("gpu:indexed", op, indexed::gather)],
        Op::Append(op) => vec![portable("gpu:indexed", op, indexed::append)],
        Op::Argmax(op) => vec![portable("gpu:indexed", op, indexed::argmax)],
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
        is_last: false,
        planner: Arc::new(move |job, recipe| plan(job, recipe, &op)),
    }
}

fn nvidia<T: Description>(name: &'static str, op: &T, plan: PlanOf<T>) -> Entry {
    Entry {
        path: Path::Nvidia,
        ..portable(name, op, plan)
    }
}

pub(in crate::compute) fn implementations(
    request: &Request<'_>,
) -> Result<Vec<Implementation<'static>>> {
    let kernels = request
        .template
        .map(|template| Kernels::new(request.context, template));
    Ok(with_kernels(request.op, kernels.transpose()?.map(Arc::new)))
}

pub(super) fn with_kernels(op: &Op, kernels: Option<Arc<Kernels>>) -> Vec<Implementation<'static>> {
    let on_device = |entry: Entry| {
        let kernels = kernels.clone();
        Implementation {
            name: entry.name,
            prepare: Box::new(move |request| {
                Pipeline::prepare(request, entry.clone(), kernels.clone())
            }),
        }
    };
    entries(op).into_iter().map(on_device).collect()
}
