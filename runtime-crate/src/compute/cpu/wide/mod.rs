//! What f32 is too narrow for, in f64: operations on s32 and on f64, and long sums of bytes.

mod fold;
mod map;
mod piece;
mod totals;

use std::sync::Arc;

pub(super) use piece::Piece;

use crate::compute::plan::{Plan, Request};
use crate::op::Op;
use crate::{Error, Result};

pub(super) fn prepare(request: &Request<'_>) -> Result<Arc<dyn Plan>> {
    match request.op {
        Op::Eltwise(op) => map::eltwise(op),
        Op::Binary(op) => map::binary(op),
        Op::Reorder(op) => map::reorder(op),
        Op::Reduction(op) => fold::reduction(op),
        Op::Pooling(op) => fold::pooling(op),
        _ => Err(Error::unsupported(
            "it is for eltwise, binary, reorder, reduction and pooling",
        )),
    }
}
