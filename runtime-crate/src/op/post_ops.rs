//! The steps that follow a product, a binary operation or a normalisation.

use super::rules::{check_broadcast, require};
use super::{Activation, Arg, BinaryKind, Operand};
use crate::Result;
use crate::tensor::TensorDesc;

pub(crate) const MAX_POST_OPS: usize = 16;

/// A step applied to each result `x` before it is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum PostOp {
    /// `f(x)`.
    Eltwise(Activation),
    /// `x + factor * dst`, with the number stored in `dst` before, not dequantised.
    Sum(f32),
    /// `x op y`, where `y` is the operand [`Arg::PostOp`], broadcast to the shape of `dst`.
    Binary(BinaryKind, TensorDesc),
}

pub(super) fn operands(post_ops: &[PostOp]) -> impl Iterator<Item = (Arg, TensorDesc)> {
    let numbered = post_ops.iter().enumerate();
    numbered.filter_map(|(i, post_op)| match post_op {
        PostOp::Binary(_, desc) => Some((Arg::PostOp(i), *desc)),
        _ => None,
    })
}

pub(super) fn tensors(post_ops: &mut [PostOp]) -> impl Iterator<Item = &mut TensorDesc> {
    post_ops.iter_mut().filter_map(|post_op| match post_op {
        PostOp::Binary(_, desc) => Some(desc),
        _ => None,
    })
}

/// The end of a signature: their operands, then `dst`.
pub(super) fn signature(post_ops: &[PostOp], dst: TensorDesc) -> impl Iterator<Item = Operand> {
    let has_sum = post_ops.iter().any(|it| matches!(it, PostOp::Sum(_)));
    let inputs = operands(post_ops).map(|(arg, desc)| Operand::input(arg, desc));
    inputs.chain([Operand::output(Arg::Dst, dst).read_if(has_sum)])
}

pub(super) fn check(post_ops: &[PostOp], dst: &TensorDesc) -> Result<()> {
    let count = post_ops.len();
    require!(
        count <= MAX_POST_OPS,
        "post-ops",
        "at most {MAX_POST_OPS} can be fused, not {count}"
    );
    for (i, post_op) in post_ops.iter().enumerate() {
        match post_op {
            PostOp::Eltwise(activation) => activation.check(Arg::PostOp(i))?,
            PostOp::Sum(factor) => {
                require!(factor.is_finite(), Arg::PostOp(i), "{factor} is not finite")
            }
            PostOp::Binary(_, desc) => check_broadcast(Arg::PostOp(i), desc, dst.dims())?,
        }
    }
    Ok(())
}
