//! Rotary embedding: the heads of one token share its cosines and sines.

use std::sync::Arc;

use super::blocks::TASK;
use super::chain::Chain;
use super::kernel::{Execution, Kernel, plan, require_f32_arithmetic};
use super::matrix::{BLOCK, Buffer, Matrix, Plane};
use super::simd::{for_vectors, multiversion};
use crate::Result;
use crate::compute::plan::{Plan, Request};
use crate::op::{self, Arg};
use crate::tensor::TensorDesc;

struct Rotary {
    op: op::Rotary,
    positions: Option<TensorDesc>,
    table_strides: [[usize; 4]; 2],
}

pub(super) fn prepare(request: &Request<'_>, op: &op::Rotary) -> Result<Arc<dyn Plan>> {
    require_f32_arithmetic(request.op)?;
    plan(Rotary {
        op: op.clone(),
        positions: op.broadcast_positions(),
        table_strides: op.table_strides(),
    })
}

impl Rotary {
    /// The cosines and the sines of a token, as a row for each head.
    unsafe fn tables(&self, execution: &Execution<'_>, entry: usize, token: usize) -> [Matrix; 2] {
        static NAN: f32 = f32::NAN;
        let row = self.positions.map_or(Some(0), |positions| {
            let offset = positions.offset(&[entry, token]);
            // SAFETY: the caller vouches for the positions.
            self.op
                .row(unsafe { execution.element(Arg::Positions, positions.data_type(), offset) })
        });
        let Some(row) = row else {
            return [Matrix {
                steps: [0; 2],
                ..Matrix::of_plane(Plane::constant(&NAN))
            }; 2];
        };
        [(0, Arg::Cos, &self.op.cos), (1, Arg::Sin, &self.op.sin)].map(|(i, arg, desc)| {
            let (strides, data_type) = (self.table_strides[i], desc.data_type());
            let offset = entry * strides[0] + token * strides[1] + row * strides[2];
            let start = execution.operand(arg).at(offset * data_type.size());
            Matrix {
                stored: data_type.into(),
                start,
                steps: [0, strides[3]],
            }
        })
    }

    unsafe fn turn_token(&self, execution: &Execution<'_>, entry: usize, token: usize) {
        let (op, pairs) = (&self.op, self.op.pairs());
        let [src, dst] = [(Arg::SRC, &op.src), (Arg::Dst, &op.dst)].map(|(arg, desc)| Matrix {
            stored: desc.data_type().into(),
            start: execution
                .operand(arg)
                .at(desc.offset(&[entry, 0, token]) * desc.data_type().size()),
            steps: [desc.strides()[1], desc.strides()[3]],
        });
        let halves = |whole: Matrix| match op.interleaved {
            true => [0, 1].map(|i| Matrix {
                steps: [whole.steps[0], 2 * whole.steps[1]],
                ..whole.at(0, i)
            }),
            false => [whole, whole.at(0, pairs)],
        };
        let (heads, width) = (op.src.dims()[1], op.src.dims()[3]);
        let mut buffers = [const { Buffer::new() }; 4];
        let buffers = buffers.each_mut().map(Buffer::start);
        // SAFETY: the caller vouches for the tensors, and each piece fits a buffer.
        unsafe {
            let tables = self.tables(execution, entry, token);
            for first in (0..pairs).step_by(BLOCK) {
                let columns = BLOCK.min(pairs - first);
                let angles = [0, 1].map(|i| tables[i].at(0, first).view([1, columns], buffers[i]));
                let values = [2, 3].map(|i| Plane::dense(buffers[i], columns));
                for head in (0..heads).step_by(BLOCK / columns) {
                    let size = [(BLOCK / columns).min(heads - head), columns];
                    (0..2).for_each(|i| halves(src)[i].at(head, first).read(size, values[i]));
                    turn(values, angles, size);
                    (0..2).for_each(|i| halves(dst)[i].at(head, first).write(size, values[i]));
                }
            }
            for first in (2 * pairs..width).step_by(BLOCK) {
                Chain::new(src.at(0, first))
                    .store(dst.at(0, first), [heads, BLOCK.min(width - first)]);
            }
        }
    }
}

impl Kernel for Rotary {
    unsafe fn run(&self, execution: &Execution<'_>) {
        let dims = self.op.src.dims();
        let (tokens, per_task) = (dims[0] * dims[2], TASK.div_ceil(dims[1] * dims[3]));
        execution
            .executor
            .parallel_for(tokens.div_ceil(per_task), |task| {
                for token in task * per_task..tokens.min((task + 1) * per_task) {
                    // SAFETY: the caller's.
                    unsafe { self.turn_token(execution, token / dims[2], token % dims[2]) };
                }
            });
    }
}

multiversion! {
    unsafe fn turn<V>(values: [Plane; 2], angles: [Plane; 2], size: [usize; 2]) {
        for row in 0..size[0] {
            let (xs, ys) = (values[0].row(row), values[1].row(row));
            for_vectors!(V, size[1], |i, count| {
                let (x, y) = (V::load(xs.add(i), count), V::load(ys.add(i), count));
                let (cos, sin): (V, V) = (angles[0].load(0, i, count), angles[1].load(0, i, count));
                (x * cos - y * sin).store(xs.add(i), count);
                (x * sin + y * cos).store(ys.add(i), count)
            });
        }
    }
}
