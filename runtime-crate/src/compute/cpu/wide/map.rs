//! Eltwise, binary, sum, select and reorder in f64.

use std::sync::Arc;

use super::super::blocks::{Blocks, TASK};
use super::super::kernel::{Address, Execution, Kernel, plan};
use super::super::simd::Stored;
use super::super::steps::{Steps, TENSORS};
use super::Piece;
use crate::Result;
use crate::compute::plan::{Plan, Request};
use crate::op::{Arg, Binary, BinaryKind, Eltwise, Reorder, Select, Sum};
use crate::tensor::{DataType, TensorDesc};

/// What comes between `src` and the steps.
enum Function {
    Take,
    Select,
    /// The zero points of `src` and `dst`, and the factor of each channel.
    Quantize([f64; 2], Vec<f64>),
}

struct Map {
    function: Function,
    steps: Steps,
    /// Of `dst`, `src`, the function's other operands, and those of the steps.
    blocks: Blocks<TENSORS>,
    types: [Stored; TENSORS],
}

fn map(function: Function, tensors: &[TensorDesc], steps: Steps) -> Result<Arc<dyn Plan>> {
    let (axes, types) = steps.with_tensors(tensors);
    plan(Map {
        function,
        steps,
        blocks: Blocks::new(&axes, TASK),
        types,
    })
}

pub(in super::super) fn eltwise(_: &Request<'_>, op: &Eltwise) -> Result<Arc<dyn Plan>> {
    map(
        Function::Take,
        &[op.dst, op.src],
        Steps::new(op.dst).activate(op.activation),
    )
}

pub(in super::super) fn binary(_: &Request<'_>, op: &Binary) -> Result<Arc<dyn Plan>> {
    let steps = Steps::of_binary(op);
    map(Function::Take, &[op.dst, steps.broadcast(&op.src)], steps)
}

pub(in super::super) fn sum(_: &Request<'_>, op: &Sum) -> Result<Arc<dyn Plan>> {
    let steps = Steps::of_sum(op);
    map(
        Function::Take,
        &[op.dst, steps.broadcast(&op.srcs[0])],
        steps,
    )
}

pub(in super::super) fn select(_: &Request<'_>, op: &Select) -> Result<Arc<dyn Plan>> {
    map(
        Function::Select,
        &op.broadcast_tensors(),
        Steps::new(op.dst),
    )
}

pub(in super::super) fn reorder(_: &Request<'_>, op: &Reorder) -> Result<Arc<dyn Plan>> {
    let (from, to) = (&op.src_quantization, &op.dst_quantization);
    let factor = |channel| f64::from(from.scale(channel)) / f64::from(to.scale(channel));
    let factors = (0..op.channels()).map(factor).collect();
    let function = Function::Quantize([from, to].map(|it| it.zero_point.into()), factors);
    map(
        function,
        &[op.dst, op.src, op.per_channel(DataType::F64)?],
        Steps::new(op.dst),
    )
}

impl Kernel for Map {
    unsafe fn run(&self, execution: &Execution<'_>) {
        let [dst, src] = [Arg::Dst, Arg::SRC].map(|arg| execution.operand(arg));
        let [other, mask] = match &self.function {
            Function::Take => [src; 2],
            Function::Select => [Arg::Src(1), Arg::Mask].map(|arg| execution.operand(arg)),
            Function::Quantize(_, factors) => [Address(factors.as_ptr().cast_mut().cast()); 2],
        };
        let starts = self.steps.with_starts(execution, &[dst, src, other, mask]);
        self.blocks.in_parallel(execution.executor, |_, block| {
            let tensor = |i: usize| block.of(i, self.types[i], starts[i]);
            // SAFETY: the caller vouches for the tensors, and the factors are only read.
            Piece::new().each(block.size, |piece| unsafe {
                piece.take(tensor(1));
                let piece = match self.function {
                    Function::Take => piece,
                    Function::Select => piece.select(tensor(3), tensor(2)),
                    // Adding zero would lose the sign of a zero.
                    Function::Quantize([0.0, 0.0], _) => {
                        piece.combine(BinaryKind::Mul, 1.0, tensor(2))
                    }
                    Function::Quantize([from, to], _) => (piece.linear(1.0, -from))
                        .combine(BinaryKind::Mul, 1.0, tensor(2))
                        .linear(1.0, to),
                };
                self.steps.apply(piece, &tensor).store(tensor(0));
            });
        });
    }
}
