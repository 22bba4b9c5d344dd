//! Cuts tensors of one shape into two-dimensional blocks that each can be read efficiently.

use std::ops::Range;

use super::chain::{Chain, is_direct};
use super::kernel::Address;
use super::matrix::{BLOCK, Matrix};
use super::simd::Stored;
use crate::hal::cpu::Executor;

use crate::tensor::{MAX_RANK, TensorDesc};

/// Group normalisation splits one axis in two.
const RANK: usize = MAX_RANK + 1;

/// A task has about this many elements: enough to pay for handing it to a thread.
pub(super) const TASK: usize = 8 << 10;

/// One dimension, with its stride in each of `N` tensors.
#[derive(Clone, Copy)]
pub(super) struct Axis<const N: usize> {
    pub size: usize,
    pub strides: [usize; N],
}

impl<const N: usize> Axis<N> {
    pub const UNIT: Self = Self {
        size: 1,
        strides: [0; N],
    };

    /// The axes of tensors of one shape.
    pub fn all(tensors: [TensorDesc; N]) -> Vec<Self> {
        let axis = |(axis, &size): (usize, &usize)| Self {
            size,
            strides: tensors.map(|it| it.strides()[axis]),
        };
        tensors[0].dims().iter().enumerate().map(axis).collect()
    }
}

/// The blocks of `N` tensors. The first one's layout decides the order.
#[derive(Clone, Copy)]
pub(super) struct Blocks<const N: usize> {
    /// Columns, rows, then the other axes from the inside out.
    axes: [Axis<N>; RANK],
    /// The columns and rows of a whole block.
    most: [usize; 2],
    /// The number of blocks along each axis.
    counts: [usize; RANK],
}

/// One block.
#[derive(Clone, Copy)]
pub(super) struct Block<const N: usize> {
    /// Rows and columns.
    pub size: [usize; 2],
    /// In elements.
    pub offsets: [usize; N],
    pub steps: [[usize; 2]; N],
}

impl<const N: usize> Block<N> {
    #[inline]
    pub fn of(&self, tensor: usize, stored: Stored, start: Address) -> Matrix {
        Matrix {
            stored,
            start: start.at(self.offsets[tensor] * stored.size()),
            steps: self.steps[tensor],
        }
    }
}

impl<const N: usize> Blocks<N> {
    /// Blocks of at most `capacity` elements, whose columns are the first tensor's innermost axis.
    pub fn new(axes: &[Axis<N>], capacity: usize) -> Self {
        let mut axes = merged(axes);
        let turned = bring_rows_forward(&mut axes);
        // Both sides of a transposition want whole cache lines.
        let least_rows = if turned {
            axes[1].size.next_power_of_two().min(32)
        } else {
            1
        };
        let columns = axes[0].size.clamp(1, capacity / least_rows);
        Self::cut(axes, columns, capacity / columns)
    }

    /// Blocks for a [`Chain`]: small ones if a tensor has to go through a buffer.
    pub fn of_types(axes: &[Axis<N>], types: [Stored; N]) -> Self {
        let large = Self::new(axes, TASK);
        match (0..N).all(|tensor| is_direct(types[tensor], large.steps(tensor))) {
            true => large,
            false => Self::new(axes, BLOCK),
        }
    }

    /// Blocks whose rows are whole lines along `line`: one row, or as many as `capacity` allows.
    pub fn of_lines(line: Axis<N>, others: &[Axis<N>], capacity: usize) -> Self {
        let mut axes = merged(others);
        axes.rotate_right(1);
        axes[0] = line;
        let least_rows = if bring_rows_forward(&mut axes) && line.size <= 1 << 14 {
            16
        } else {
            1
        };
        Self::cut(axes, line.size, (capacity / line.size).max(least_rows))
    }

    fn cut(axes: [Axis<N>; RANK], columns: usize, rows: usize) -> Self {
        let rows = if rows > 16 { rows / 16 * 16 } else { rows };
        let most = [columns, rows.min(axes[1].size).max(1)];
        let counts =
            std::array::from_fn(|axis| axes[axis].size.div_ceil(*most.get(axis).unwrap_or(&1)));
        Self { axes, most, counts }
    }

    pub fn count(&self) -> usize {
        self.counts.iter().product()
    }

    /// The elements of a whole block.
    pub fn capacity(&self) -> usize {
        self.most[0] * self.most[1]
    }

    /// The steps between the rows and between the columns of a tensor's blocks.
    pub fn steps(&self, tensor: usize) -> [usize; 2] {
        [self.axes[1].strides[tensor], self.axes[0].strides[tensor]]
    }

    pub fn for_each(&self, range: Range<usize>, mut visit: impl FnMut(&Block<N>)) {
        let (mut index, mut rest) = ([0; RANK], range.start);
        for (place, &count) in index.iter_mut().zip(&self.counts) {
            if rest > 0 {
                (*place, rest) = (rest % count, rest / count);
            }
        }
        let steps = std::array::from_fn(|tensor| self.steps(tensor));
        for _ in range {
            let mut first = index;
            (first[0], first[1]) = (index[0] * self.most[0], index[1] * self.most[1]);
            let mut offsets = [0; N];
            for (place, axis) in first.iter().zip(&self.axes) {
                for (offset, stride) in offsets.iter_mut().zip(&axis.strides) {
                    *offset += place * stride;
                }
            }
            let left = |axis: usize| self.most[axis].min(self.axes[axis].size - first[axis]);
            let size = [left(1), left(0)];
            visit(&Block {
                size,
                offsets,
                steps,
            });
            for (place, &count) in index.iter_mut().zip(&self.counts) {
                *place += 1;
                if *place < count {
                    break;
                }
                *place = 0;
            }
        }
    }

    /// Calls `visit(worker, block)` for each block.
    pub fn in_parallel(&self, executor: Executor, visit: impl Fn(usize, &Block<N>) + Sync) {
        let (count, per_task) = (self.count(), TASK.div_ceil(self.capacity()));
        executor.parallel_for_workers(count.div_ceil(per_task), |worker, task| {
            self.for_each(task * per_task..count.min((task + 1) * per_task), |block| {
                visit(worker, block)
            });
        });
    }
}

/// From the first tensor's smallest stride up, with neighbours joined where all tensors allow.
fn merged<const N: usize>(given: &[Axis<N>]) -> [Axis<N>; RANK] {
    let mut sorted = [Axis::UNIT; RANK];
    sorted[..given.len()].copy_from_slice(given);
    sorted.sort_unstable_by_key(|axis| (axis.strides[0] == 0, axis.strides[0]));
    let (mut axes, mut count) = ([Axis::UNIT; RANK], 0_usize);
    for axis in sorted.into_iter().filter(|axis| axis.size != 1) {
        match count.checked_sub(1).map(|last| &mut axes[last]) {
            Some(inner) if inner.strides.map(|stride| stride * inner.size) == axis.strides => {
                inner.size *= axis.size
            }
            _ => (axes[count], count) = (axis, count + 1),
        }
    }
    axes
}

/// If some tensor's columns are far apart, makes its dense axis the rows, and says so.
fn bring_rows_forward<const N: usize>(axes: &mut [Axis<N>; RANK]) -> bool {
    let mut scattered = (0..N).filter(|&tensor| axes[0].strides[tensor] > 1);
    let dense =
        scattered.find_map(|tensor| (1..RANK).find(|&axis| axes[axis].strides[tensor] == 1));
    dense
        .inspect(|&axis| axes[1..=axis].rotate_right(1))
        .is_some()
}

/// A copy from the second of two tensors to the first, adding `shift` to each element.
#[derive(Clone, Copy)]
pub(super) struct Conversion {
    pub to: Stored,
    pub from: Stored,
    pub shift: f32,
}

impl Conversion {
    /// Copies one of [`Self::blocks`].
    pub unsafe fn block(self, block: &Block<2>, to: Address, from: Address) {
        let (mut to, mut from) = (block.of(0, self.to, to), block.of(1, self.from, from));
        // SAFETY: the caller vouches for the block.
        unsafe {
            if self.to == self.from && self.shift == 0.0 {
                if self.to == Stored::F64 || from.steps[1] == 1 || from.steps[0] != 1 {
                    return from.copy_to(to, block.size);
                }
                (to.stored, from.stored) = (self.to.bitwise(), self.to.bitwise());
            }
            if self.flips_signs() && from.steps[1] == 1 && to.steps[1] == 1 {
                for row in 0..block.size[0] {
                    let (from, to) = (from.at(row, 0).start, to.at(row, 0).start);
                    (0..block.size[1]).for_each(|i| *to.add(i) = *from.add(i) ^ 0x80);
                }
                return;
            }
            Chain::new(from)
                .linear(1.0, self.shift)
                .store(to, block.size);
        }
    }

    fn flips_signs(self) -> bool {
        (self.from, self.to, self.shift) == (Stored::S8, Stored::U8, 128.0)
    }

    pub fn blocks(self, axes: &[Axis<2>]) -> Blocks<2> {
        Blocks::of_types(axes, [self.to, self.from])
    }

    /// Copies whole tensors on this thread.
    pub unsafe fn run(self, axes: &[Axis<2>], to: Address, from: Address) {
        let blocks = self.blocks(axes);
        // SAFETY: the caller vouches for the tensors.
        blocks.for_each(0..blocks.count(), |block| unsafe {
            self.block(block, to, from)
        });
    }
}
