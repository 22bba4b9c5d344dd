//! Softmax, layer and RMS normalisation: each line is worked on whole, while it is in cache.

use std::sync::Arc;

use super::arch::Cpu;
use super::blocks::{Block, Blocks};
use super::chain::Chain;
use super::kernel::{Address, Execution, Kernel, plan, require_f32_arithmetic, threads};
use super::matrix::{BLOCK, Matrix, Plane};
use super::simd::{
    Element, NativeBf16, Stored, for_vectors, math, multiversion, prefetch, store_line,
};
use super::steps::{Steps, TENSORS};
use crate::Result;
use crate::compute::plan::{Plan, Request};
use crate::op::{Arg, Normalization, NormalizationKind, Softmax};
use crate::tensor::TensorDesc;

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
        /// The types of the scale and of the shift.
        vectors: [Option<Stored>; 2],
    },
}

struct Lines {
    function: Function,
    blocks: Blocks<TENSORS>,
    /// Of `dst`, `src` and the post-ops' operands.
    types: [Stored; TENSORS],
    post_ops: Steps,
    length: usize,
    /// Whether both are dense lines of one type that the vector code reads and writes itself.
    direct: bool,
    /// Room for a block of f32, unless there is no use for one.
    worker_bytes: usize,
    workers: usize,
}

pub(super) fn prepare_softmax(request: &Request<'_>, op: &Softmax) -> Result<Arc<dyn Plan>> {
    prepare(
        request,
        Function::Softmax { log: op.log },
        [op.dst, op.src],
        op.axis,
    )
}

/// For layer and RMS normalisation.
pub(super) fn prepare_normalization(
    request: &Request<'_>,
    op: &Normalization,
) -> Result<Arc<dyn Plan>> {
    let function = Function::Normalize {
        centred: op.kind == NormalizationKind::Layer,
        epsilon: op.epsilon,
        vectors: [Arg::Scale, Arg::Shift].map(|arg| Some(op.vector(arg)?.data_type().into())),
    };
    prepare(request, function, [op.dst, op.src], op.channel_axis())
}

fn prepare(
    request: &Request<'_>,
    function: Function,
    tensors: [TensorDesc; 2],
    axis: usize,
) -> Result<Arc<dyn Plan>> {
    require_f32_arithmetic(request.op)?;
    let post_ops = Steps::of_post_ops(request.op);
    let (mut others, types) = post_ops.with_tensors(&tensors);
    let line = others.remove(axis);
    let blocks = Blocks::of_lines(line, &others, 2 * BLOCK);
    let direct = types[0] == types[1]
        && matches!(types[0], Stored::F32 | Stored::Bf16)
        && (line.strides[..2] == [1; 2] || line.size == 1)
        && post_ops.is_empty();
    let keeps_powers = matches!(function, Function::Softmax { .. }) && types[0] != Stored::F32;
    let worker_bytes = if direct && !keeps_powers {
        0
    } else {
        (blocks.capacity() * 4).next_multiple_of(64)
    };
    plan(Lines {
        function,
        blocks,
        types,
        post_ops,
        length: line.size,
        direct,
        worker_bytes,
        workers: threads(request).min(blocks.count()),
    })
}

impl Lines {
    /// The scale and the shift as f32: where they are, or after the workers' room.
    unsafe fn vectors(&self, execution: &Execution<'_>) -> [Option<Address>; 2] {
        let Function::Normalize { vectors, .. } = self.function else {
            return [None; 2];
        };
        [(0, Arg::Scale), (1, Arg::Shift)].map(|(i, arg)| {
            let vector = Matrix {
                stored: vectors[i]?,
                start: execution.operand(arg).0,
                steps: [0, 1],
            };
            let spare = execution
                .workspace
                .at(self.worker_bytes * self.workers + i * 4 * self.length);
            // SAFETY: the caller vouches for the vector and the room.
            Some(Address(
                unsafe { vector.view([1, self.length], spare.cast()) }
                    .start
                    .cast(),
            ))
        })
    }

    /// Takes a block's results through the post-ops to `dst`.
    unsafe fn store(&self, results: Plane, block: &Block<TENSORS>, starts: &[Address; TENSORS]) {
        let ([rows, columns], whole) =
            (block.size, |i: usize| block.of(i, self.types[i], starts[i]));
        // SAFETY: the caller vouches for the tensors.
        unsafe {
            if self.post_ops.is_empty() {
                return whole(0).write(block.size, results);
            }
            for first in (0..columns).step_by(BLOCK) {
                let tensor = |i| whole(i).at(0, first);
                let chain = &mut Chain::new(Matrix::of_plane(results).at(0, first));
                self.post_ops
                    .extend(chain, &tensor)
                    .store(tensor(0), [rows, BLOCK.min(columns - first)]);
            }
        }
    }
}

impl Kernel for Lines {
    fn workspace_bytes(&self) -> usize {
        let converts = matches!(self.function, Function::Normalize { vectors, .. }
            if vectors.iter().flatten().any(|&it| it != Stored::F32));
        self.worker_bytes * self.workers + usize::from(converts) * 8 * self.length
    }

    unsafe fn run(&self, execution: &Execution<'_>) {
        let [dst, src] = [Arg::Dst, Arg::SRC].map(|arg| execution.operand(arg));
        let starts = self.post_ops.with_starts(execution, &[dst, src]);
        // SAFETY: the caller's.
        let [scale, shift] = unsafe { self.vectors(execution) };
        self.blocks
            .in_parallel(execution.executor, |worker, block| {
                let columns = block.size[1];
                let (dst, src) = (
                    block.of(0, self.types[0], dst),
                    block.of(1, self.types[1], src),
                );
                let spare = Plane::dense(
                    execution.workspace.at(worker * self.worker_bytes).cast(),
                    columns,
                );
                // SAFETY: the caller vouches for the tensors, and the block fits the worker's room.
                unsafe {
                    let plain_softmax = matches!(self.function, Function::Softmax { log: false });
                    let (function, vectors) = (self.function, [scale, shift]);
                    match src.stored {
                        _ if !self.direct
                            && src.steps[0] == 1
                            && block.size[0] >= 8
                            && plain_softmax =>
                        {
                            let size = [columns, block.size[0]];
                            let spare = Plane::dense(spare.start, size[1]);
                            src.turned().read(size, spare);
                            softmax_down(spare, size);
                            dst.turned().write(size, spare);
                        }
                        _ if !self.direct => {
                            src.read(block.size, spare);
                            let copy = Matrix::of_plane(spare);
                            function.apply::<f32>([copy, copy], spare, block.size, vectors);
                            self.store(spare, block, &starts);
                        }
                        Stored::F32 => {
                            let powers = Plane::dense(dst.start.cast(), dst.steps[0]);
                            function.apply::<f32>([src, dst], powers, block.size, vectors);
                        }
                        _ if Cpu::get().native_bf16 => {
                            function.apply::<NativeBf16>([src, dst], spare, block.size, vectors);
                        }
                        _ => function.apply::<half::bf16>([src, dst], spare, block.size, vectors),
                    }
                }
            });
    }
}

impl Function {
    /// From the first dense rows of `T` to the second. Softmax keeps its powers in `powers`.
    unsafe fn apply<T: Element>(
        self,
        matrices: [Matrix; 2],
        powers: Plane,
        [rows, columns]: [usize; 2],
        [scale, shift]: [Option<Address>; 2],
    ) {
        for first in (0..rows).step_by(TOGETHER) {
            let [from, to] = matrices.map(|matrix| matrix.at(first, 0));
            let size = [TOGETHER.min(rows - first), columns];
            // SAFETY: the caller's.
            unsafe {
                match self {
                    Self::Softmax { log } => {
                        let powers = Plane::dense(powers.row(first), powers.row_step);
                        softmax::<T>(from, powers, to, size, log)
                    }
                    Self::Normalize {
                        centred, epsilon, ..
                    } => {
                        let affine = [(scale, &1.0), (shift, &0.0)].map(|(vector, neutral)| {
                            vector
                                .map_or(Plane::constant(neutral), |it| Plane::dense(it.0.cast(), 0))
                        });
                        normalize::<T>(from, to, size, affine, centred, epsilon);
                    }
                }
            }
        }
    }
}

/// Folds a line of f32 or bf16 into a vector with `$step`, in four chains that `$join` joins.
macro_rules! fold_line {
    ($V:ty, $T:ty, $line:expr, $len:expr, $start:expr, $filler:expr, |$sum:ident, $x:ident| $step:expr, $join:path) => {{
        let (line, len, lanes): (*const u8, usize, usize) = ($line, $len, <$V>::LANES);
        let (mut chains, whole) = ([<$V>::splat($start); 4], len - len % (4 * lanes));
        for first in (0..whole).step_by(4 * lanes) {
            for (i, chain) in chains.iter_mut().enumerate() {
                // The order does not matter, so the two bf16 of a word go to two chains.
                let words = <$V>::load(
                    line.add(first * <$T>::SIZE + i * <$T>::SIZE / 4 * 4 * lanes)
                        .cast(),
                    lanes,
                );
                let ($sum, $x) = match (<$T>::SIZE, i % 2) {
                    (2, 0) => (*chain, words.shift_left(16)),
                    (2, _) => (*chain, words.and(<$V>::bits(0xffff_0000))),
                    _ => (*chain, words),
                };
                *chain = $step;
            }
        }
        for_vectors!($V, len - whole, |i, count| {
            let ($sum, $x) = (
                chains[0],
                <$T>::load::<$V>(line.add((whole + i) * <$T>::SIZE), count)
                    .first_or(count, $filler),
            );
            chains[0] = $step
        });
        $join($join(chains[0], chains[1]), $join(chains[2], chains[3]))
    }};
}
pub(super) use fold_line;

multiversion! {
    unsafe fn softmax<V, T: Element>(from: Matrix, powers: Plane, to: Matrix, size: [usize; 2], log: bool) {
        const LOWEST: f32 = f32::NEG_INFINITY;
        let [rows, len] = size;
        let (mut largest, mut totals) = ([0.0; TOGETHER], [0.0; TOGETHER]);
        // This pass may miss a NaN, but the next does not.
        for (row, largest) in largest[..rows].iter_mut().enumerate() {
            *largest = fold_line!(V, T, from.at(row, 0).start, len, LOWEST, LOWEST, |most, x| x.max(most), V::max).largest();
        }
        for (row, total) in totals[..rows].iter_mut().enumerate() {
            let (from, to, largest, mut sum) = (from.at(row, 0).start, powers.row(row), V::splat(largest[row]), V::zero());
            for_vectors!(V, len, |i, count| {
                let shifted = T::load::<V>(from.add(i * T::SIZE), count).first_or(count, LOWEST) - largest;
                let power = math::bounded_exp(shifted);
                sum = sum + power;
                if log { shifted } else { power }.store(to.add(i), count)
            });
            *total = sum.total();
        }
        for (row, total) in totals[..rows].iter().enumerate() {
            let (factor, shift) = if log { (1.0, -total.ln()) } else { (total.recip(), 0.0) };
            let (from, to, factor, shift) = (powers.row(row), to.at(row, 0).start, V::splat(factor), V::splat(shift));
            store_line!(V, T, to, len, |i, count| V::load(from.add(i), count).mul_add(factor, shift));
        }
    }
}

multiversion! {
    /// In place, along each column.
    unsafe fn softmax_down<V>(plane: Plane, size: [usize; 2]) {
        for_vectors!(V, size[1], |i, count| {
            let (mut largest, mut total) = (V::splat(f32::NEG_INFINITY), V::zero());
            for row in 0..size[0] {
                largest = V::load(plane.row(row).add(i), count).max(largest);
            }
            for row in 0..size[0] {
                let power = math::bounded_exp(V::load(plane.row(row).add(i), count) - largest);
                total = total + power;
                power.store(plane.row(row).add(i), count);
            }
            let factor = V::splat(1.0) / total;
            for row in 0..size[0] {
                (V::load(plane.row(row).add(i), count) * factor).store(plane.row(row).add(i), count);
            }
        });
    }
}

multiversion! {
    unsafe fn normalize<V, T: Element>(from: Matrix, to: Matrix, size: [usize; 2], affine: [Plane; 2], centred: bool, epsilon: f32) {
        let ([rows, len], [scale, shift]) = (size, affine);
        let next = rows * from.steps[0] * T::SIZE;
        let (mut means, mut factors) = ([0.0; TOGETHER], [0.0; TOGETHER]);
        if centred {
            for (row, mean) in means[..rows].iter_mut().enumerate() {
                *mean = fold_line!(V, T, from.at(row, 0).start, len, 0.0, 0.0, |sum, x| sum + x, V::add).total();
            }
            means.iter_mut().for_each(|sum| *sum /= len as f32);
        }
        for (row, factor) in factors[..rows].iter_mut().enumerate() {
            let (line, mean) = (from.at(row, 0).start, V::splat(means[row]));
            let squares = match centred {
                true => fold_line!(V, T, line, len, 0.0, means[row], |sum, x| (x - mean).mul_add(x - mean, sum), V::add),
                false => fold_line!(V, T, line, len, 0.0, 0.0, |sum, x| x.mul_add(x, sum), V::add),
            };
            *factor = squares.total();
        }
        factors.iter_mut().for_each(|sum| *sum = (*sum / len as f32 + epsilon).sqrt().recip());
        for row in 0..rows {
            let (from, to) = (from.at(row, 0).start, to.at(row, 0).start);
            let (mean, factor) = (V::splat(means[row]), V::splat(factors[row]));
            macro_rules! each {
                (|$x:ident, $i:ident, $count:ident| $result:expr) => {
                    store_line!(V, T, to, len, |$i, $count| {
                        let $x = T::load::<V>(from.add($i * T::SIZE), $count);
                        if ($i * T::SIZE).is_multiple_of(64) {
                            prefetch(from.wrapping_add(next + $i * T::SIZE));
                        }
                        $result
                    })
                };
            }
            match (centred, scale.repeats, shift.repeats) {
                (false, false, true) => each!(|x, i, count| x * factor * V::load(scale.start.add(i), count)),
                _ => each!(|x, i, count| ((x - mean) * factor).mul_add(scale.load(0, i, count), shift.load(0, i, count))),
            }
        }
    }
}
