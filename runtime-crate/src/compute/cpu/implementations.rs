//! Each operation's implementations on the native CPU.

// A new operation must not compile until it has its own list.
#![deny(
    clippy::wildcard_enum_match_arm,
    clippy::match_wildcard_for_single_variants
)]

use std::sync::Arc;

use super::{
    attention, channel_norm, elementwise, indexed, lines, plain, product, reduction, resampling,
    rotary, sparse, wide,
};
use crate::Result;
use crate::compute::plan::{Implementation, Plan, Request};
use crate::op::{NormalizationKind, Op};

const CHANNEL_NORM: &str = "cpu:channel_norm";
const ELEMENTWISE: &str = "cpu:elementwise";
const INDEXED: &str = "cpu:indexed";
const LINES: &str = "cpu:lines";
const PRODUCT: &str = "cpu:product";
const REDUCTION: &str = "cpu:reduction";
const RESAMPLING: &str = "cpu:resampling";
const SPARSE: &str = "cpu:sparse";
const WIDE: &str = "cpu:wide";

type Entry<T> = (&'static str, fn(&Request<'_>, &T) -> Result<Arc<dyn Plan>>);

/// Best first.
pub(in crate::compute) fn implementations(op: &Op) -> Vec<Implementation<'_>> {
    use NormalizationKind::{Batch, Group, Layer, Rms};
    match op {
        Op::Matmul(op) => list(op, &[(PRODUCT, product::matmul)]),
        Op::Convolution(op) => list(op, &[(PRODUCT, product::convolution)]),
        Op::Eltwise(op) => list(
            op,
            &[(ELEMENTWISE, elementwise::eltwise), (WIDE, wide::eltwise)],
        ),
        Op::Binary(op) => list(
            op,
            &[(ELEMENTWISE, elementwise::binary), (WIDE, wide::binary)],
        ),
        Op::Softmax(op) => list(
            op,
            &[(LINES, lines::prepare_softmax), (WIDE, wide::softmax)],
        ),
        Op::Normalization(op) => match op.kind {
            Layer | Rms => list(
                op,
                &[
                    (LINES, lines::prepare_normalization),
                    (WIDE, wide::line_norm),
                ],
            ),
            Batch | Group => list(
                op,
                &[
                    (CHANNEL_NORM, channel_norm::prepare),
                    (WIDE, wide::channel_norm),
                ],
            ),
        },
        Op::Pooling(op) => list(
            op,
            &[
                (REDUCTION, reduction::pooling),
                (PRODUCT, product::pooling),
                (WIDE, wide::pooling),
            ],
        ),
        Op::Reduction(op) => list(
            op,
            &[(REDUCTION, reduction::prepare), (WIDE, wide::reduction)],
        ),
        Op::Resampling(op) => list(op, &[(RESAMPLING, resampling::prepare)]),
        Op::Reorder(op) => list(
            op,
            &[(ELEMENTWISE, elementwise::reorder), (WIDE, wide::reorder)],
        ),
        Op::Concat(op) => list(op, &[(ELEMENTWISE, elementwise::concat)]),
        Op::SparseMatmul(op) => list(op, &[(SPARSE, sparse::prepare)]),
        Op::Attention(op) => list(op, &[("cpu:attention", attention::prepare)]),
        Op::Rotary(op) => list(op, &[("cpu:rotary", rotary::prepare)]),
        Op::Gather(op) => list(op, &[(INDEXED, indexed::gather)]),
        Op::Append(op) => list(op, &[(INDEXED, indexed::append)]),
        Op::Argmax(op) => list(op, &[(WIDE, wide::argmax)]),
        Op::Select(op) => list(
            op,
            &[(ELEMENTWISE, elementwise::select), (WIDE, wide::select)],
        ),
        Op::Sum(op) => list(op, &[(ELEMENTWISE, elementwise::sum), (WIDE, wide::sum)]),
    }
}

/// The entries, and then the reference, which declines nothing.
fn list<'a, T>(op: &'a T, entries: &[Entry<T>]) -> Vec<Implementation<'a>> {
    let own = entries.iter().map(|&(name, prepare)| Implementation {
        name,
        prepare: Box::new(move |request| prepare(request, op)),
    });
    let reference = Implementation {
        name: "cpu:reference",
        prepare: Box::new(plain::prepare),
    };
    own.chain([reference]).collect()
}
