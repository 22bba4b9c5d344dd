//! Softmax, layer and RMS normalisation: each line is worked on whole, while it is in cache.

use std::sync::Arc;

use super::blocks::{Axis, Blocks};
use super::functions::Plane;
use super::kernel::{Execution, Kernel, plan, require_f32_arithmetic, threads};
use super::matrix::BLOCK;
use super::simd::{Stored, for_vectors, math, multiversion};
use crate::op::{Arg, NormalizationKind, Op};
use crate::primitive::plan::{Plan, Request};
use crate::{Error, Result};

/// Each pass goes over this many lines before the next starts, so that their latencies overlap.
const TOGETHER: usize = 8;

#[derive(Clone, Copy)]
enum Function {
    Softmax {
        log: bool,
    },
    Normalize {
        centred: bool,
        epsilon: f32,
        scale: bool,
        shift: bool,
    },
}

struct Lines {
    function: Function,
    blocks: Blocks<2>,
    /// Of `dst` and `src`.
    types: [Stored; 2],
    /// Room for a block of f32, if either tensor is not rows of f32.
    worker_bytes: usize,
    workers: usize,
}

pub(super) fn prepare(request: &Request<'_>) -> Result<Arc<dyn Plan>> {
    use NormalizationKind::{Layer, Rms};
    let (function, tensors, axis) = match request.op {
        Op::Softmax(op) => (Function::Softmax { log: op.log }, [op.dst, op.src], op.axis),
        Op::Normalization(op) if matches!(op.kind, Layer | Rms) => {
            let (centred, epsilon, scale, shift) =
                (op.kind == Layer, op.epsilon, op.scale, op.shift);
            (
                Function::Normalize {
                    centred,
                    epsilon,
                    scale,
                    shift,
                },
                [op.dst, op.src],
                op.channel_axis(),
            )
        }
        _ => {
            return Err(Error::unsupported(
                "it is for softmax, and layer and RMS normalisation",
            ));
        }
    };
    require_f32_arithmetic(request.op)?;
    let mut others = Axis::all(tensors);
    let line = others.remove(axis);
    let blocks = Blocks::of_lines(line, &others, 2 * BLOCK);
    let types = tensors.map(|tensor| Stored::from(tensor.data_type()));
    let direct = types == [Stored::F32; 2] && (line.strides == [1; 2] || line.size == 1);
    let worker_bytes = if direct {
        0
    } else {
        (blocks.capacity() * 4).next_multiple_of(64)
    };
    plan(Lines {
        function,
        blocks,
        types,
        worker_bytes,
        workers: threads(request).min(blocks.count()),
    })
}

impl Kernel for Lines {
    fn workspace_bytes(&self) -> usize {
        self.worker_bytes * self.workers
    }

    unsafe fn run(&self, execution: &Execution<'_>) {
        let [dst, src] = [Arg::Dst, Arg::SRC].map(|arg| execution.operand(arg));
        let [scale, shift] = match self.function {
            Function::Normalize { scale, shift, .. } => [(scale, Arg::Scale), (shift, Arg::Shift)]
                .map(|(present, arg)| present.then(|| execution.operand(arg))),
            Function::Softmax { .. } => [None; 2],
        };
        self.blocks
            .in_parallel(execution.executor, |worker, block| {
                let [rows, columns] = block.size;
                let (dst, src) = (
                    block.of(0, self.types[0], dst),
                    block.of(1, self.types[1], src),
                );
                let spare = Plane::dense(
                    execution.workspace.at(worker * self.worker_bytes).cast(),
                    columns,
                );
                let direct = dst.as_plane(columns);
                let to = direct.unwrap_or(spare);
                // SAFETY: the caller vouches for the tensors, and the block fits the worker's room.
                unsafe {
                    let from = src
                        .as_plane(columns)
                        .filter(|plane| !plane.repeats)
                        .unwrap_or_else(|| {
                            src.read(block.size, spare);
                            spare
                        });
                    for first in (0..rows).step_by(TOGETHER) {
                        let [from, to] =
                            [from, to].map(|plane| Plane::dense(plane.row(first), plane.row_step));
                        let size = [TOGETHER.min(rows - first), columns];
                        match self.function {
                            Function::Softmax { log } => softmax(from, to, size, log),
                            Function::Normalize {
                                centred, epsilon, ..
                            } => {
                                let affine =
                                    [(scale, &1.0), (shift, &0.0)].map(|(vector, neutral)| {
                                        vector.map_or(Plane::constant(neutral), |it| {
                                            Plane::dense(it.0.cast(), 0)
                                        })
                                    });
                                normalize(from, to, size, affine, centred, epsilon);
                            }
                        }
                    }
                    if direct.is_none() {
                        dst.write(block.size, to);
                    }
                }
            });
    }
}

/// Folds a line of f32 into a vector with `$step`, in four chains that `$join` joins.
macro_rules! fold_line {
    ($V:ty, $line:expr, $len:expr, $start:expr, $filler:expr, |$sum:ident, $x:ident| $step:expr, $join:path) => {{
        let (line, len, lanes): (*const f32, usize, usize) = ($line, $len, <$V>::LANES);
        let (mut chains, whole) = ([<$V>::splat($start); 4], len - len % (4 * lanes));
        for first in (0..whole).step_by(4 * lanes) {
            for (i, chain) in chains.iter_mut().enumerate() {
                let ($sum, $x) = (*chain, <$V>::load(line.add(first + i * lanes), lanes));
                *chain = $step;
            }
        }
        for_vectors!($V, len - whole, |i, count| {
            let ($sum, $x) = (
                chains[0],
                <$V>::load(line.add(whole + i), count).first_or(count, $filler),
            );
            chains[0] = $step
        });
        $join($join(chains[0], chains[1]), $join(chains[2], chains[3]))
    }};
}
pub(super) use fold_line;

multiversion! {
    unsafe fn softmax<V>(from: Plane, to: Plane, size: [usize; 2], log: bool) {
        const LOWEST: f32 = f32::NEG_INFINITY;
        let [rows, len] = size;
        let (mut largest, mut totals) = ([0.0; TOGETHER], [0.0; TOGETHER]);
        // This pass may miss a NaN, but the next does not.
        for (row, largest) in largest[..rows].iter_mut().enumerate() {
            *largest = fold_line!(V, from.row(row), len, LOWEST, LOWEST, |most, x| x.max(most), V::max).largest();
        }
        for (row, total) in totals[..rows].iter_mut().enumerate() {
            let (from, to, largest, mut sum) = (from.row(row), to.row(row), V::splat(largest[row]), V::zero());
            for_vectors!(V, len, |i, count| {
                let shifted = V::load(from.add(i), count).first_or(count, LOWEST) - largest;
                let power = math::bounded_exp(shifted);
                sum = sum + power;
                if log { shifted } else { power }.store(to.add(i), count)
            });
            *total = sum.total();
        }
        for (row, total) in totals[..rows].iter().enumerate() {
            let (factor, shift) = if log { (1.0, -total.ln()) } else { (total.recip(), 0.0) };
            let (line, factor, shift) = (to.row(row), V::splat(factor), V::splat(shift));
            for_vectors!(V, len, |i, count| V::load(line.add(i), count).mul_add(factor, shift).store(line.add(i), count));
        }
    }
}

multiversion! {
    unsafe fn normalize<V>(from: Plane, to: Plane, size: [usize; 2], affine: [Plane; 2], centred: bool, epsilon: f32) {
        let ([rows, len], [scale, shift]) = (size, affine);
        let (mut means, mut factors) = ([0.0; TOGETHER], [0.0; TOGETHER]);
        if centred {
            for (row, mean) in means[..rows].iter_mut().enumerate() {
                *mean = fold_line!(V, from.row(row), len, 0.0, 0.0, |sum, x| sum + x, V::add).total() / len as f32;
            }
        }
        for (row, factor) in factors[..rows].iter_mut().enumerate() {
            let mean = V::splat(means[row]);
            let squares = fold_line!(V, from.row(row), len, 0.0, means[row], |sum, x| (x - mean).mul_add(x - mean, sum), V::add);
            *factor = (squares.total() / len as f32 + epsilon).sqrt().recip();
        }
        for row in 0..rows {
            let (from, to, mean, factor) = (from.row(row), to.row(row), V::splat(means[row]), V::splat(factors[row]));
            for_vectors!(V, len, |i, count| {
                let standard = (V::load(from.add(i), count) - mean) * factor;
                standard.mul_add(scale.load(0, i, count), shift.load(0, i, count)).store(to.add(i), count)
            });
        }
    }
}
