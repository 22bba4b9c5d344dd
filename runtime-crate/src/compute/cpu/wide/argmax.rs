//! Argmax and argmin, in f64 because that holds every element exactly.

use std::sync::Arc;

use super::super::blocks::{Axis, Blocks, TASK};
use super::super::kernel::{Execution, Kernel, plan};
use super::super::simd::{Stored, multiversion};
use super::math::{largest_of, sum_of};
use super::piece::{CAPACITY, Piece};
use crate::Result;
use crate::compute::plan::{Plan, Request};
use crate::op::{Arg, Argmax};

struct Search {
    /// Of `src`, and of `dst` as repeated along each line.
    blocks: Blocks<2>,
    stored: Stored,
    sign: f64,
}

pub(in super::super) fn argmax(_: &Request<'_>, op: &Argmax) -> Result<Arc<dyn Plan>> {
    let mut others = Axis::all([op.src, op.dst]);
    let mut line = others.remove(op.axis);
    line.strides[1] = 0;
    plan(Search {
        blocks: Blocks::of_lines(line, &others, TASK),
        stored: op.src.data_type().into(),
        sign: if op.smallest { -1.0 } else { 1.0 },
    })
}

impl Kernel for Search {
    unsafe fn run(&self, execution: &Execution<'_>) {
        let [src, dst] = [Arg::SRC, Arg::Dst].map(|arg| execution.operand(arg));
        self.blocks.in_parallel(execution.executor, |_, block| {
            let (src, dst) = (block.of(0, self.stored, src), block.of(1, Stored::S32, dst));
            let mut leaders = [(0.0, 0); CAPACITY];
            // SAFETY: the caller vouches for the tensors.
            Piece::new().each(block.size, |piece| unsafe {
                let ([row, column], width) = (piece.corner, piece.size[1]);
                for (i, part) in piece.take(src).values().chunks(width).enumerate() {
                    if column == 0 {
                        leaders[i] = (f64::NEG_INFINITY, 0);
                    }
                    if let Some(place) = challenge(part, self.sign, leaders[i].0) {
                        leaders[i] = (self.sign * part[place], column + place);
                    }
                    if column + width == block.size[1] {
                        dst.at(row + i, 0)
                            .start
                            .cast::<i32>()
                            .write(leaders[i].1 as i32);
                    }
                }
            });
        });
    }
}

multiversion! {
    /// The place of the best of `values`, if it beats the best so far.
    unsafe fn challenge<_V>(values: &[f64], sign: f64, best: f64) -> Option<usize> {
        let largest = largest_of(values, |x| sign * x);
        if best.is_nan() {
            None
        } else if sum_of(values, |x| if x.is_nan() { 1.0 } else { 0.0 }) > 0.0 {
            values.iter().position(|x| x.is_nan())
        } else if largest > best {
            values.iter().position(|x| sign * x == largest)
        } else {
            None
        }
    }
}
