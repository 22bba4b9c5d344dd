//! Reduction and pooling in f64.

use std::sync::Arc;

use super::super::blocks::{Axis, Block, Blocks, TASK};
use super::super::kernel::{Address, Execution, Kernel, plan};
use super::super::matrix::Matrix;
use super::super::reduction::split_axes;
use super::piece::{CAPACITY, Piece};
use super::totals::Totals;
use crate::Result;
use crate::compute::plan::{Plan, Request};
use crate::op::{Arg, Pooling, PoolingKind, Reduction, ReductionKind};
use crate::reference::for_each_tap;
use crate::tensor::{DataType, TensorDesc};

struct Reducer {
    kind: ReductionKind,
    types: [DataType; 2],
    /// Over `src` and `dst`.
    kept: Blocks<2>,
    reduced: Blocks<1>,
    terms: usize,
    /// Whether a piece is of one result's terms, rather than of one term of many results.
    across: bool,
}

pub(in super::super) fn reduction(_: &Request<'_>, op: &Reduction) -> Result<Arc<dyn Plan>> {
    let ((kept, reduced), terms) = (split_axes(op), op.block().len());
    let is_dense = |axis: &Axis<2>| axis.size >= 8 && axis.strides[0] == 1;
    let across = terms >= CAPACITY && !kept.iter().any(is_dense);
    plan(Reducer {
        kind: op.kind,
        types: [op.src, op.dst].map(|tensor| tensor.data_type()),
        kept: Blocks::new(&kept, if across { 32 } else { CAPACITY }),
        reduced: Blocks::new(&reduced, TASK),
        terms,
        across,
    })
}

impl Reducer {
    fn for_each_block(&self, first: *mut u8, mut visit: impl FnMut(Matrix, [usize; 2])) {
        self.reduced.for_each(0..self.reduced.count(), |block| {
            visit(
                block.of(0, self.types[0].into(), Address(first)),
                block.size,
            )
        });
    }

    /// # Safety
    /// The block lies within both tensors.
    unsafe fn run_block(&self, block: &Block<2>, starts: [Address; 2]) {
        let [src, dst] = [0, 1].map(|i| block.of(i, self.types[i].into(), starts[i]));
        let (mut results, mut terms) = (Piece::new(), Piece::new());
        let mut totals = Totals::new(self.kind, self.types[0], self.terms);
        // SAFETY: the caller's promise. A kept block is one piece.
        results.each(block.size, |results| unsafe {
            if self.across {
                for (place, result) in results.values().iter_mut().enumerate() {
                    totals.restart(CAPACITY);
                    let first = src.at(place / block.size[1], place % block.size[1]);
                    self.for_each_block(first.start, |line, size| {
                        terms.each(size, |terms| totals.add(terms.take(line).values()));
                    });
                    *result = totals.of_all(self.terms);
                }
                return results.store(dst);
            }
            totals.restart(results.values().len());
            self.for_each_block(src.start, |terms, [rows, columns]| {
                for place in 0..rows * columns {
                    let start = terms.at(place / columns, place % columns).start;
                    totals.add(results.take(Matrix { start, ..src }).values());
                }
            });
            totals.of_each(results, self.terms).store(dst);
        });
    }
}

impl Kernel for Reducer {
    unsafe fn run(&self, execution: &Execution<'_>) {
        let starts = [Arg::SRC, Arg::Dst].map(|arg| execution.operand(arg));
        execution.executor.parallel_for(self.kept.count(), |index| {
            // SAFETY: the caller vouches for the tensors.
            let run = |block: &Block<2>| unsafe { self.run_block(block, starts) };
            self.kept.for_each(index..index + 1, run);
        });
    }
}

struct Pooler(Pooling);

pub(in super::super) fn pooling(_: &Request<'_>, op: &Pooling) -> Result<Arc<dyn Plan>> {
    plan(Pooler(op.clone()))
}

impl Kernel for Pooler {
    /// A piece is of one pixel's images and channels.
    unsafe fn run(&self, execution: &Execution<'_>) {
        let Self(op) = self;
        let (src, dst, axes) = (op.src.to_5d(), op.dst.to_5d(), op.axes());
        let at_pixel = |arg, desc: &TensorDesc, [d, h, w]: [usize; 3]| Matrix {
            stored: desc.data_type().into(),
            start: (execution.operand(arg))
                .at(desc.offset(&[0, 0, d, h, w]) * desc.data_type().size()),
            steps: [desc.strides()[0], desc.strides()[1]],
        };
        let kind = match op.kind {
            PoolingKind::Max => ReductionKind::Max,
            _ => ReductionKind::Mean,
        };
        let [depth, height, width] = axes.map(|axis| axis.output);
        execution.executor.parallel_for(depth * height, |line| {
            let (mut piece, mut totals) = (
                Piece::new(),
                Totals::new(kind, src.data_type(), op.kernel.iter().product()),
            );
            for pixel in (0..width).map(|w| [line / height, line % height, w]) {
                // SAFETY: the caller vouches for the tensors.
                piece.each([dst.dims()[0], dst.dims()[1]], |piece| unsafe {
                    totals.restart(piece.values().len());
                    let mut met = 0;
                    for_each_tap(axes, pixel, false, |_, input| {
                        totals.add(piece.take(at_pixel(Arg::SRC, &src, input)).values());
                        met += 1;
                    });
                    let results = totals.of_each(piece, op.divisor(met));
                    results.store(at_pixel(Arg::Dst, &dst, pixel));
                });
            }
        });
    }
}
