//! Reductions over any axes.
//!
//! Where `src` is dense along a reduced axis, lines are folded across; otherwise they are added
//! down, many results at once. Long reductions with few results are cut into parts by shape alone.

use std::sync::Arc;

use super::blocks::{Axis, Block, Blocks, TASK};
use super::kernel::{Address, Execution, Kernel, plan, require_f32_arithmetic};
use super::lines::fold_line;
use super::matrix::{BLOCK, Buffer, Matrix, Plane};
use super::simd::{Element, Stored, Vector, for_vectors, multiversion, with_element};
use crate::compute::plan::{Plan, Request};
use crate::op::{self, Arg, Pooling, PoolingKind, ReductionKind, SpatialAxis};
use crate::tensor::DataType;
use crate::{Error, Result};

/// Enough tasks for any machine to share.
const ENOUGH_TASKS: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fold {
    Sum,
    Absolutes,
    /// Of the distances from a centre.
    Squares,
    Min,
    Max,
}

impl Fold {
    fn start(self) -> f32 {
        match self {
            Self::Min => f32::INFINITY,
            Self::Max => f32::NEG_INFINITY,
            _ => 0.0,
        }
    }

    /// The fold that joins results of this one.
    fn joining(self) -> Self {
        if matches!(self, Self::Min | Self::Max) {
            self
        } else {
            Self::Sum
        }
    }
}

/// Folds a tensor along some of its axes.
pub(super) struct Reducer {
    stored: Stored,
    /// Over `src` and the results.
    kept: Blocks<2>,
    reduced: Blocks<1>,
    across: bool,
    /// The reduced blocks of each part.
    per_part: usize,
    parts: usize,
    /// Whether it is too small to pay for other threads.
    brief: bool,
}

impl Reducer {
    /// The kept axes have their strides in `src` and in the results.
    pub fn new(stored: Stored, kept: &[Axis<2>], reduced: &[Axis<1>]) -> Self {
        let kept_dense = kept
            .iter()
            .find(|axis| axis.size > 1 && axis.strides[0] == 1);
        let line = reduced
            .iter()
            .filter(|axis| axis.strides[0] == 1)
            .map(|axis| axis.size)
            .max();
        let across = kept_dense.is_none_or(|axis| axis.size < 4 && line.is_some());
        let depth: usize = reduced.iter().map(|axis| axis.size).product();
        let results = if across {
            (TASK / depth.max(1)).clamp(1, 256)
        } else {
            BLOCK
        };
        let brief = depth.saturating_mul(kept.iter().map(|axis| axis.size).product()) < 16 * TASK;
        let (kept, reduced) = (
            Blocks::new(kept, results.max(32)),
            Blocks::new(reduced, BLOCK),
        );
        let per_task = (4 * TASK).div_ceil(kept.capacity() * reduced.capacity());
        let per_part = reduced
            .count()
            .div_ceil(ENOUGH_TASKS.div_ceil(kept.count()))
            .max(per_task);
        Self {
            stored,
            kept,
            reduced,
            across,
            per_part,
            brief,
            parts: reduced.count().div_ceil(per_part).max(1),
        }
    }

    pub fn workspace_bytes(&self) -> usize {
        if self.parts == 1 {
            0
        } else {
            self.parts * self.kept.count() * self.kept.capacity() * 4
        }
    }

    /// Gives `finish` each block of results, as dense rows. `centres` is laid out like the results.
    pub unsafe fn run(
        &self,
        execution: &Execution<'_>,
        fold: Fold,
        src: Address,
        centres: Option<Address>,
        finish: &(dyn Fn(&Block<2>, &mut [f32]) + Sync),
    ) {
        let executor = execution
            .executor
            .limited(if self.brief { 1 } else { usize::MAX });
        let capacity = self.kept.capacity();
        let partial = |block: usize, part: usize| {
            execution
                .workspace
                .at((block * self.parts + part) * capacity * 4)
                .cast::<f32>()
        };
        // SAFETY: the caller vouches for the tensors; each task has its own part of the workspace.
        unsafe {
            executor.parallel_for(self.kept.count() * self.parts, |task| {
                let (index, part) = (task / self.parts, task % self.parts);
                self.kept.for_each(index..index + 1, |block| {
                    let mut buffer = Buffer::new();
                    let sums = buffer.filled(fold.start(), block.size[0] * block.size[1]);
                    self.fold_part(fold, block, part, src, centres, sums);
                    match self.parts {
                        1 => finish(block, sums),
                        _ => {
                            partial(index, part).copy_from_nonoverlapping(sums.as_ptr(), sums.len())
                        }
                    }
                });
            });
            let mut index = 0;
            self.kept.for_each(
                0..if self.parts == 1 {
                    0
                } else {
                    self.kept.count()
                },
                |block| {
                    let mut buffer = Buffer::new();
                    let sums = buffer.filled(fold.start(), block.size[0] * block.size[1]);
                    let parts = Plane::dense(partial(index, 0), capacity);
                    fold_down(
                        fold.joining(),
                        parts,
                        Plane::constant(&0.0),
                        [self.parts, sums.len()],
                        sums.as_mut_ptr(),
                    );
                    finish(block, sums);
                    index += 1;
                },
            );
        }
    }

    unsafe fn fold_part(
        &self,
        fold: Fold,
        kept: &Block<2>,
        part: usize,
        src: Address,
        centres: Option<Address>,
        sums: &mut [f32],
    ) {
        let [rows, columns] = kept.size;
        let (mut buffer, mut centre_buffer) = (Buffer::new(), Buffer::new());
        let first = kept.of(0, self.stored, src);
        let range = part * self.per_part..self.reduced.count().min((part + 1) * self.per_part);
        // SAFETY: the caller vouches for the tensors, and what is copied fits a buffer.
        unsafe {
            let centres = centres.map_or(Plane::constant(&0.0), |centres| {
                kept.of(1, Stored::F32, centres)
                    .view(kept.size, centre_buffer.start())
            });
            self.reduced.for_each(range, |block| {
                for (row, sums) in (0..rows).zip(sums.chunks_mut(columns)) {
                    let centres = Plane {
                        start: centres.row(row),
                        ..centres
                    };
                    let part =
                        |column| block.of(0, self.stored, Address(first.at(row, column).start));
                    if self.across {
                        let len = block.size[1];
                        let in_place = self.stored == Stored::F32 && block.steps[0][1] == 1;
                        let most = if in_place { columns } else { BLOCK / len };
                        for line in 0..block.size[0] {
                            for start in (0..columns).step_by(most) {
                                let steps = [first.steps[1], block.steps[0][1]];
                                let size = [most.min(columns - start), len];
                                let plane = dense(Matrix { steps, ..part(start).at(line, 0) }, size, &mut buffer);
                                let step = usize::from(!centres.repeats);
                                let centres = Plane::dense(centres.start.add(start * step), step);
                                fold_across(fold, plane, centres, len, &mut sums[start..][..size[0]]);
                            }
                        }
                        continue;
                    }
                    let adds_in_place = fold == Fold::Sum && first.steps[1] == 1;
                    // Few long rows at a time are streams that the processor fetches ahead.
                    let most = match adds_in_place || (self.stored == Stored::F32 && first.steps[1] == 1) {
                        true => (16 * BLOCK / (columns * self.stored.size())).clamp(4, 32),
                        false => BLOCK / columns,
                    };
                    for line in 0..block.size[0] {
                        for start in (0..block.size[1]).step_by(most) {
                            let steps = [block.steps[0][1], first.steps[1]];
                            let size = [most.min(block.size[1] - start), columns];
                            let rows = Matrix { steps, ..part(0).at(line, start) };
                            if adds_in_place {
                                with_element!(self.stored, T => add_down::<<T as Element>::Loaded>(rows, size[0], sums));
                                continue;
                            }
                            let plane = dense(rows, size, &mut buffer);
                            fold_down(fold, plane, centres, size, sums.as_mut_ptr());
                        }
                    }
                }
            });
        }
    }
}

unsafe fn dense(matrix: Matrix, size: [usize; 2], buffer: &mut Buffer) -> Plane {
    matrix
        .as_plane(size[1])
        .filter(|plane| !plane.repeats)
        .unwrap_or_else(|| {
            let copy = Plane::dense(buffer.start(), size[1]);
            // SAFETY: the caller vouches for the block, which fits the buffer.
            unsafe { matrix.read(size, copy) };
            copy
        })
}

/// Expands `$each!(|sum, x| step, join)` for the fold.
macro_rules! with_fold {
    ($fold:expr, $centre:expr, $each:ident) => {
        match $fold {
            Fold::Sum => $each!(|sum, x| sum + x, V::add),
            Fold::Absolutes => $each!(|sum, x| sum + x.abs(), V::add),
            Fold::Squares => $each!(|sum, x| (x - $centre).mul_add(x - $centre, sum), V::add),
            Fold::Min => $each!(|sum, x| x.min_or_nan(sum), V::min_or_nan),
            Fold::Max => $each!(|sum, x| x.max_or_nan(sum), V::max_or_nan),
        }
    };
}

#[inline(always)]
fn extreme<V: Vector>(lanes: V) -> f32 {
    let nan_or_zero = V::select(lanes.equal(lanes), V::zero(), lanes).total();
    if nan_or_zero.is_nan() {
        nan_or_zero
    } else {
        lanes.largest()
    }
}

multiversion! {
    /// Folds each row into its element of `sums`, with the one centre in its row of `centres`.
    unsafe fn fold_across<V>(fold: Fold, from: Plane, centres: Plane, len: usize, sums: &mut [f32]) {
        for (row, result) in sums.iter_mut().enumerate() {
            let centre = *centres.row(row);
            let filler = if fold == Fold::Squares { centre } else { fold.start() };
            macro_rules! each {
                (|$sum:ident, $x:ident| $step:expr, $join:path) => {{
                    let line = fold_line!(V, f32, from.row(row).cast(), len, fold.start(), filler, |$sum, $x| $step, $join);
                    $join(V::splat(*result).first_or(1, fold.start()), line)
                }};
            }
            let lanes = with_fold!(fold, V::splat(centre), each);
            *result = match fold {
                Fold::Max => extreme(lanes),
                Fold::Min => -extreme(lanes * V::splat(-1.0)),
                _ => lanes.total(),
            };
        }
    }
}

multiversion! {
    /// Folds each column into its element of `sums`.
    unsafe fn fold_down<V>(fold: Fold, from: Plane, centres: Plane, size: [usize; 2], sums: *mut f32) {
        for i in (0..size[1]).step_by(V::LANES) {
            let count = V::LANES.min(size[1] - i);
            let centre = centres.load::<V>(0, i, count);
            macro_rules! each {
                (|$sum:ident, $x:ident| $step:expr, $join:path) => {{
                    let mut $sum = V::splat(fold.start());
                    for row in 0..size[0] {
                        let $x = V::load(from.row(row).add(i), count);
                        $sum = $step;
                    }
                    $join($sum, V::load(sums.add(i), count))
                }};
            }
            with_fold!(fold, centre, each).store(sums.add(i), count);
        }
    }
}

multiversion! {
    /// Adds each column of dense rows to its element of `sums`.
    unsafe fn add_down<V, T: Element>(from: Matrix, rows: usize, sums: &mut [f32]) {
        let (step, mut done) = (from.steps[0] * T::SIZE, 0);
        macro_rules! add {
            ($vectors:literal, $count:expr) => {{
                let mut totals = [V::zero(); $vectors];
                for row in 0..rows {
                    for (j, total) in totals.iter_mut().enumerate() {
                        *total = *total + T::load(from.start.add(row * step + (done + j * V::LANES) * T::SIZE), $count);
                    }
                }
                for total in totals {
                    let (sum, count) = (sums.as_mut_ptr().add(done), $count);
                    (total + V::load(sum, count)).store(sum, count);
                    done += count;
                }
            }};
        }
        while V::LANES > 4 && done + 4 * V::LANES <= sums.len() {
            add!(4, V::LANES);
        }
        while done < sums.len() {
            add!(1, V::LANES.min(sums.len() - done));
        }
    }
}

struct Reduction {
    kind: ReductionKind,
    reducer: Reducer,
    dst: Stored,
    depth: f32,
}

/// The axes that are kept, with their strides in `src` and `dst`, and those that are reduced.
pub(super) fn split_axes(op: &op::Reduction) -> (Vec<Axis<2>>, Vec<Axis<1>>) {
    let (mut kept, mut reduced) = (Vec::new(), Vec::new());
    for (axis, &results) in Axis::all([op.src, op.dst]).into_iter().zip(op.dst.dims()) {
        match results {
            1 => reduced.push(Axis {
                size: axis.size,
                strides: [axis.strides[0]],
            }),
            _ => kept.push(axis),
        }
    }
    (kept, reduced)
}

pub(super) fn pooling(request: &Request<'_>, op: &Pooling) -> Result<Arc<dyn Plan>> {
    let whole = |axis: &SpatialAxis| {
        (axis.kernel, axis.output, axis.dilation, axis.pad) == (axis.input, 1, 1, 0)
    };
    if !op.axes().iter().all(whole) {
        return Err(Error::unsupported(
            "it is for a window over the whole image",
        ));
    }
    let kind = match op.kind {
        PoolingKind::Max if op.src.data_type() != DataType::F32 && op.src.strides()[1] == 1 => {
            return Err(Error::unsupported(
                "its maximum of a channels-last image is for f32",
            ));
        }
        PoolingKind::Max => ReductionKind::Max,
        _ => ReductionKind::Mean,
    };
    prepare(request, &op::Reduction::new(kind, op.src, op.dst))
}

pub(super) fn prepare(request: &Request<'_>, op: &op::Reduction) -> Result<Arc<dyn Plan>> {
    require_f32_arithmetic(request.op)?;
    let (kept, reduced) = split_axes(op);
    let reducer = Reducer::new(op.src.data_type().into(), &kept, &reduced);
    plan(Reduction {
        kind: op.kind,
        reducer,
        dst: op.dst.data_type().into(),
        depth: op.block().len() as f32,
    })
}

impl Kernel for Reduction {
    fn workspace_bytes(&self) -> usize {
        self.reducer.workspace_bytes()
    }

    unsafe fn run(&self, execution: &Execution<'_>) {
        let fold = match self.kind {
            ReductionKind::Sum | ReductionKind::Mean => Fold::Sum,
            ReductionKind::Min => Fold::Min,
            ReductionKind::Max => Fold::Max,
            ReductionKind::NormL1 => Fold::Absolutes,
            ReductionKind::NormL2 => Fold::Squares,
        };
        let dst = execution.operand(Arg::Dst);
        // SAFETY: the caller vouches for the tensors.
        unsafe {
            self.reducer.run(
                execution,
                fold,
                execution.operand(Arg::SRC),
                None,
                &|block, sums| {
                    match self.kind {
                        ReductionKind::Mean => sums.iter_mut().for_each(|sum| *sum /= self.depth),
                        ReductionKind::NormL2 => sums.iter_mut().for_each(|sum| *sum = sum.sqrt()),
                        _ => {}
                    }
                    block
                        .of(1, self.dst, dst)
                        .write(block.size, Plane::dense(sums.as_mut_ptr(), block.size[1]));
                },
            );
        }
    }
}
