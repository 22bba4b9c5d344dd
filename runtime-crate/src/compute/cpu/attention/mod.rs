//! Attention, a block of keys at a time: a running maximum and total stand in for the scores so far.
//!
//! A task has up to 64 rows, which are some queries of some heads that share their keys. Keys and
//! values are read where they lie, unless they need converting.

mod few_rows;
mod many_rows;
mod weigh;

use std::sync::Arc;

use weigh::Weighing;

use super::kernel::{Execution, Kernel, plan, require_f32_arithmetic, threads};
use super::matrix::{Matrix, Plane};
use super::simd::Stored;
use crate::compute::plan::{Plan, Request};
use crate::op::{self, Arg};
use crate::tensor::TensorDesc;
use crate::{Error, Result};

const ROWS: usize = 64;
const KEYS: usize = 96;
/// From this many rows on, they fill the lanes. Fewer leave those to the keys and the columns.
const MANY_ROWS: usize = 9;
/// Products that pay for waking another thread.
const PARALLEL_WORK: usize = 40_000;

struct Attention {
    op: op::Attention,
    mask: Option<TensorDesc>,
    /// The heads and the queries of a whole task.
    task: [usize; 2],
    /// The tasks of each key head along those two.
    counts: [usize; 2],
    workers: usize,
}

pub(super) fn prepare(request: &Request<'_>, op: &op::Attention) -> Result<Arc<dyn Plan>> {
    require_f32_arithmetic(request.op)?;
    if op.query.is_empty() {
        return Err(Error::unsupported("there is nothing to add up"));
    }
    let (length, sharers) = (op.query.dims()[2], op.sharers());
    let queries = length.min(ROWS);
    let heads = sharers.div_ceil(sharers.div_ceil(ROWS / queries));
    let mut kernel = Attention {
        op: op.clone(),
        mask: op.broadcast_mask(),
        task: [heads, queries],
        counts: [sharers.div_ceil(heads), length.div_ceil(queries)],
        workers: 0,
    };
    kernel.workers = threads(request).min(kernel.tasks());
    plan(kernel)
}

/// One task's memory. With many rows, a row is a column of each plane but the keys and the values.
struct Room {
    queries: Plane,
    results: Plane,
    scores: Plane,
    mask: Plane,
    keys: *mut f32,
    values: *mut f32,
}

impl Attention {
    fn tasks(&self) -> usize {
        self.op.key.dims()[0] * self.op.key.dims()[1] * self.counts[0] * self.counts[1]
    }

    /// Those of the keys and of the values.
    fn widths(&self) -> [usize; 2] {
        [self.op.key.dims()[3], self.op.value.dims()[3]]
    }

    /// The f32 of each part of a [`Room`].
    fn room_sizes(&self) -> [usize; 6] {
        let [width, value_width] = self.widths().map(|it| it.next_multiple_of(16));
        [
            ROWS * width,
            ROWS * value_width,
            ROWS * KEYS,
            ROWS * KEYS,
            KEYS * width,
            KEYS * value_width,
        ]
    }

    fn worker_bytes(&self) -> usize {
        self.room_sizes()
            .into_iter()
            .fold(0, usize::saturating_add)
            .saturating_mul(4)
    }

    fn room(&self, start: *mut f32, is_turned: bool) -> Room {
        let mut next = start;
        let [queries, results, scores, mask, keys, values] = self.room_sizes().map(|size| {
            next = next.wrapping_add(size);
            next.wrapping_sub(size)
        });
        let plane = |start, width: usize| {
            Plane::dense(
                start,
                if is_turned {
                    ROWS
                } else {
                    width.next_multiple_of(16)
                },
            )
        };
        let [width, value_width] = self.widths();
        Room {
            queries: plane(queries, width),
            results: plane(results, value_width),
            scores: plane(scores, KEYS),
            mask: plane(mask, KEYS),
            keys,
            values,
        }
    }

    /// How many keys an entry of the batch has.
    unsafe fn length(&self, execution: &Execution<'_>, entry: usize) -> usize {
        let keys = self.op.key.dims()[2];
        self.op.lengths.map_or(keys, |lengths| {
            let offset = entry % lengths.len() * lengths.strides()[0];
            // SAFETY: the caller vouches for the lengths.
            keys.min(
                unsafe { execution.element(Arg::Lengths, lengths.data_type(), offset) } as usize,
            )
        })
    }

    unsafe fn run_task(&self, execution: &Execution<'_>, room: *mut f32, task: usize) {
        let (op, [width, value_width]) = (&self.op, self.widths());
        let (rest, block) = (task / self.counts[1], task % self.counts[1]);
        let (rest, first_sharer) = (rest / self.counts[0], rest % self.counts[0] * self.task[0]);
        let (entry, key_head) = (rest / op.key.dims()[1], rest % op.key.dims()[1]);
        // The last queries see the most keys, so they go first.
        let first_query = (self.counts[1] - 1 - block) * self.task[1];
        let heads = self.task[0].min(op.sharers() - first_sharer);
        let queries = self.task[1].min(op.query.dims()[2] - first_query);
        let (rows, is_turned) = (heads * queries, heads * queries >= MANY_ROWS);
        let room = self.room(room, is_turned);
        let matrix = |arg, desc: &TensorDesc, head, row| Matrix {
            stored: desc.data_type().into(),
            start: execution
                .operand(arg)
                .at(desc.offset(&[entry, head, row]) * desc.data_type().size()),
            steps: [desc.strides()[2], desc.strides()[3]],
        };
        // Gives `visit` each head's rows of a tensor, and their place in a plane, both as the room has them.
        let each_head = |arg,
                         desc,
                         [first, columns]: [usize; 2],
                         plane: Plane,
                         visit: unsafe fn(Matrix, [usize; 2], Plane)| {
            for i in 0..heads {
                let head = key_head * op.sharers() + first_sharer + i;
                let part = matrix(arg, desc, head, first_query).at(0, first);
                let from = |start| Plane::dense(start, plane.row_step);
                // SAFETY: the caller vouches for the tensor and the room.
                unsafe {
                    match is_turned {
                        true => visit(
                            part.turned(),
                            [columns, queries],
                            from(plane.start.add(i * queries)),
                        ),
                        false => visit(part, [queries, columns], from(plane.row(i * queries))),
                    }
                }
            }
        };
        // SAFETY: the caller vouches for the tensors and the room.
        unsafe {
            let length = self.length(execution, entry);
            let mut weighing = Weighing::new(op, self.mask.map(|it| (room.mask, it.data_type())));
            let used = |plane: Plane, width| plane.row_step * if is_turned { width } else { rows };
            room.queries.start.write_bytes(0, used(room.queries, width));
            room.results
                .start
                .write_bytes(0, used(room.results, value_width));
            each_head(Arg::SRC, &op.query, [0, width], room.queries, Matrix::read);
            let [least, most] = [0, queries - 1].map(|i| op.visible(first_query + i, length));
            for first in (0..most).step_by(KEYS) {
                let count = KEYS.min(most - first);
                weighing.hides_keys = least < first + count;
                for (row, limit) in weighing
                    .limits
                    .iter_mut()
                    .enumerate()
                    .take(if weighing.hides_keys { rows } else { 0 })
                {
                    *limit = op
                        .visible(first_query + row % queries, length)
                        .saturating_sub(first) as f32;
                }
                if let Some(mask) = &self.mask {
                    each_head(Arg::Mask, mask, [first, count], room.mask, Matrix::read);
                }
                let [keys, values] = [(1, &op.key, room.keys), (2, &op.value, room.values)].map(
                    |(i, desc, spare)| {
                        let (block, width) =
                            (matrix(Arg::Src(i), desc, key_head, first), desc.dims()[3]);
                        match block.stored == Stored::F32 && (is_turned || block.steps[1] == 1) {
                            true => block,
                            false => block.copied([count, width], Plane::dense(spare, width)),
                        }
                    },
                );
                let block = Block {
                    keys,
                    values,
                    rows,
                    count,
                    widths: [width, value_width],
                };
                match is_turned {
                    true => many_rows::attend(&room, &block, &mut weighing),
                    false => few_rows::attend(&room, &block, &mut weighing),
                }
            }
            match is_turned {
                true => many_rows::normalize(room.results, [rows, value_width], &weighing),
                false => few_rows::normalize(room.results, [rows, value_width], &weighing),
            }
            each_head(
                Arg::Dst,
                &op.dst,
                [0, value_width],
                room.results,
                Matrix::write,
            );
        }
    }
}

/// Some keys and their values, as f32, for the rows of a task.
#[derive(Clone, Copy)]
struct Block {
    keys: Matrix,
    values: Matrix,
    rows: usize,
    count: usize,
    widths: [usize; 2],
}

impl Kernel for Attention {
    fn workspace_bytes(&self) -> usize {
        self.worker_bytes().saturating_mul(self.workers)
    }

    unsafe fn run(&self, execution: &Execution<'_>) {
        let dims = self.op.dst.dims();
        // SAFETY: the caller's; each worker has a room.
        unsafe {
            let keys: usize = (0..dims[0])
                .map(|entry| self.length(execution, entry))
                .sum();
            let work = keys.saturating_mul(dims[1] * dims[2] * self.widths().iter().sum::<usize>());
            let executor = execution
                .executor
                .limited(self.workers.min(work / PARALLEL_WORK).max(1));
            executor.parallel_for_workers(self.tasks(), |worker, task| {
                self.run_task(
                    execution,
                    execution.workspace.at(worker * self.worker_bytes()).cast(),
                    task,
                );
            });
        }
    }
}
