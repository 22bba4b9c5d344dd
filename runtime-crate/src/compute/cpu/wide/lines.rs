//! Softmax, layer and RMS normalisation in f64: a few lines at a time, in a copy that stays in cache.

use std::sync::Arc;

use super::super::blocks::Blocks;
use super::super::kernel::{Execution, Kernel, plan, threads};
use super::super::matrix::{BLOCK, Matrix};
use super::super::simd::{Stored, multiversion};
use super::super::steps::{Steps, TENSORS};
use super::math::{exp, largest_of, sum_of};
use super::piece::{Piece, load};
use crate::Result;
use crate::compute::plan::{Plan, Request};
use crate::op::{Arg, Normalization, NormalizationKind, Softmax};
use crate::tensor::TensorDesc;

#[derive(Clone, Copy)]
enum Function {
    Softmax { log: bool },
    Normalize { centred: bool, epsilon: f64 },
}

struct Lines {
    function: Function,
    steps: Steps,
    /// Of `dst`, `src` and the operands of the steps.
    blocks: Blocks<TENSORS>,
    types: [Stored; TENSORS],
    workers: usize,
}

pub(in super::super) fn softmax(request: &Request<'_>, op: &Softmax) -> Result<Arc<dyn Plan>> {
    let function = Function::Softmax { log: op.log };
    prepare(
        request,
        function,
        [op.dst, op.src],
        op.axis,
        Steps::new(op.dst),
    )
}

/// For layer and RMS normalisation.
pub(in super::super) fn line_norm(
    request: &Request<'_>,
    op: &Normalization,
) -> Result<Arc<dyn Plan>> {
    let function = Function::Normalize {
        centred: op.kind == NormalizationKind::Layer,
        epsilon: op.epsilon.into(),
    };
    prepare(
        request,
        function,
        [op.dst, op.src],
        op.channel_axis(),
        Steps::of_normalization(op),
    )
}

fn prepare(
    request: &Request<'_>,
    function: Function,
    tensors: [TensorDesc; 2],
    axis: usize,
    steps: Steps,
) -> Result<Arc<dyn Plan>> {
    let (mut others, types) = steps.with_tensors(&tensors);
    let line = others.remove(axis);
    let blocks = Blocks::of_lines(line, &others, BLOCK);
    plan(Lines {
        function,
        steps,
        blocks,
        types,
        workers: threads(request).min(blocks.count()),
    })
}

impl Lines {
    fn worker_bytes(&self) -> usize {
        (8 * self.blocks.capacity()).next_multiple_of(64)
    }
}

impl Kernel for Lines {
    fn workspace_bytes(&self) -> usize {
        self.worker_bytes() * self.workers
    }

    unsafe fn run(&self, execution: &Execution<'_>) {
        let own = [Arg::Dst, Arg::SRC].map(|arg| execution.operand(arg));
        let starts = self.steps.with_starts(execution, &own);
        self.blocks
            .in_parallel(execution.executor, |worker, block| {
                let ([rows, length], tensor) =
                    (block.size, |i: usize| block.of(i, self.types[i], starts[i]));
                let start = execution.workspace.at(worker * self.worker_bytes());
                let copy = Matrix {
                    stored: Stored::F64,
                    start,
                    steps: [length, 1],
                };
                // SAFETY: the caller vouches for the tensors, and the block fits the worker's room.
                unsafe {
                    let values = std::slice::from_raw_parts_mut(start.cast(), rows * length);
                    load(tensor(1), length, values);
                    apply(self.function, length, values);
                    Piece::new().each(block.size, |piece| {
                        self.steps.apply(piece.take(copy), &tensor).store(tensor(0))
                    });
                }
            });
    }
}

multiversion! {
    unsafe fn apply<V>(function: Function, length: usize, values: &mut [f64]) {
        for line in values.chunks_mut(length) {
            let (centre, factor, shift) = match function {
                Function::Softmax { log: true } => {
                    let largest = largest_of(line, |x| x);
                    (largest, 1.0, -sum_of(line, #[inline(always)] |x| exp::<V>(x - largest)).ln())
                }
                Function::Softmax { log: false } => {
                    let largest = largest_of(line, |x| x);
                    for x in line.iter_mut() {
                        *x = exp::<V>(*x - largest);
                    }
                    (0.0, sum_of(line, |x| x).recip(), 0.0)
                }
                Function::Normalize { centred, epsilon } => {
                    let mean = if centred { sum_of(line, |x| x) / length as f64 } else { 0.0 };
                    let variance = sum_of(line, |x| (x - mean) * (x - mean)) / length as f64;
                    (mean, (variance + epsilon).sqrt().recip(), 0.0)
                }
            };
            for x in line {
                *x = (*x - centre) * factor + shift;
            }
        }
    }
}
