//! Eltwise, binary and reorder in f64.

use std::sync::Arc;

use super::super::blocks::{Axis, Blocks, TASK};
use super::super::kernel::{Address, Execution, Kernel, plan};
use super::super::simd::Stored;
use super::Piece;
use crate::Result;
use crate::compute::plan::{Plan, Request};
use crate::op::{Activation, Arg, Binary, BinaryKind, Eltwise, Reorder};
use crate::tensor::{DataType, TensorDesc};

enum Function {
    Unary(Activation),
    Binary(BinaryKind),
    /// The zero points of `src` and `dst`, and the factor of each channel.
    Quantize([f64; 2], Vec<f64>),
}

struct Map {
    function: Function,
    /// Of `dst`, `src`, and the function's other operand.
    blocks: Blocks<3>,
    types: [Stored; 3],
}

fn map(function: Function, tensors: [TensorDesc; 3]) -> Result<Arc<dyn Plan>> {
    plan(Map {
        function,
        blocks: Blocks::new(&Axis::all(tensors), TASK),
        types: tensors.map(|tensor| tensor.data_type().into()),
    })
}

pub(in super::super) fn eltwise(_: &Request<'_>, op: &Eltwise) -> Result<Arc<dyn Plan>> {
    map(Function::Unary(op.activation), [op.dst, op.src, op.src])
}

pub(in super::super) fn binary(_: &Request<'_>, op: &Binary) -> Result<Arc<dyn Plan>> {
    let [x, y] = op.broadcast_sources();
    map(Function::Binary(op.kind), [op.dst, x, y])
}

pub(in super::super) fn reorder(_: &Request<'_>, op: &Reorder) -> Result<Arc<dyn Plan>> {
    let (from, to) = (&op.src_quantization, &op.dst_quantization);
    let factor = |channel| f64::from(from.scale(channel)) / f64::from(to.scale(channel));
    let factors = (0..op.channels()).map(factor).collect();
    let function = Function::Quantize([from, to].map(|it| it.zero_point.into()), factors);
    map(function, [op.dst, op.src, op.per_channel(DataType::F64)?])
}

impl Kernel for Map {
    unsafe fn run(&self, execution: &Execution<'_>) {
        let other = match &self.function {
            Function::Unary(_) => execution.operand(Arg::SRC),
            Function::Binary(_) => execution.operand(Arg::Src(1)),
            Function::Quantize(_, factors) => Address(factors.as_ptr().cast_mut().cast()),
        };
        let [dst, src] = [Arg::Dst, Arg::SRC].map(|arg| execution.operand(arg));
        self.blocks.in_parallel(execution.executor, |_, block| {
            let [dst, src, other] =
                [0, 1, 2].map(|i| block.of(i, self.types[i], [dst, src, other][i]));
            // SAFETY: the caller vouches for the tensors, and the factors are only read.
            Piece::new().each(block.size, |piece| unsafe {
                piece.take(src);
                match self.function {
                    Function::Unary(activation) => piece.activate(activation),
                    Function::Binary(kind) => piece.combine(kind, 1.0, other),
                    // Adding zero would lose the sign of a zero.
                    Function::Quantize([0.0, 0.0], _) => piece.combine(BinaryKind::Mul, 1.0, other),
                    Function::Quantize([from, to], _) => (piece.linear(1.0, -from))
                        .combine(BinaryKind::Mul, 1.0, other)
                        .linear(1.0, to),
                }
                .store(dst);
            });
        });
    }
}
