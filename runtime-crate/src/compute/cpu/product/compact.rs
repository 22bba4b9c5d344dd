//! Constant weights that stay as small as they came, for microkernels that multiply f32.
//!
//! They lie in strips of two vectors of columns: the constant scales and zero points, then each
//! group's rows. A 4-bit lane holds eight rows of its column. A few pixels [stream](super::stream)
//! the strips. For more, each task expands the chunk that it is about to use.

use std::ops::Range;

use super::super::kernel::{Address, Execution};
use super::super::matrix::{BLOCK, Buffer, Matrix, Plane};
use super::super::simd::{Stored, multiversion};
use super::microkernel::Row;
use super::problem::{Problem, unravel};
use super::small::Groups;
use super::stream::{self, CentredNibbles, Code, with_code};
use super::{Constants, Family, Product};
use crate::tensor::DataType;

/// The rows in a lane of 4-bit weights.
pub(super) const NIBBLES: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Compact {
    /// None for 4 bits.
    stored: Option<Stored>,
    /// Added to s4, so that all 4-bit weights are unsigned.
    bias: f32,
    columns: usize,
    /// The type and the offset of each table that is kept.
    tables: [Option<(Stored, usize)>; 2],
    weights_offset: usize,
    group_bytes: usize,
    strip_bytes: usize,
    /// In each entry of the batch.
    strips: usize,
}

/// The weights of one strip.
#[derive(Clone, Copy)]
pub(super) struct Strip {
    pub start: *const u8,
    pub group_bytes: usize,
    pub groups: Groups,
    /// Those that exist.
    pub columns: usize,
}

impl Compact {
    pub fn new(problem: &Problem, family: &Family, steps: usize, constants: Constants) -> Self {
        let (small, columns) = (problem.small.as_ref(), 2 * family.lanes);
        let data_type = small.map(|it| it.weights.data_type);
        let stored =
            Some(problem.weights.stored).filter(|_| data_type.is_none_or(|it| it.bits() >= 8));
        let group_size = small.map_or(steps, |it| it.group_size.min(steps));
        let (groups, mut end) = (steps.div_ceil(group_size), 0);
        let tables = [0, 1].map(|i| {
            let stored = match small?.tables[i].filter(|_| constants.tables[i])?.data_type {
                DataType::S4 | DataType::U4 => Stored::S8,
                other => other.into(),
            };
            let offset = end;
            end += (groups * columns * stored.size()).next_multiple_of(64);
            Some((stored, offset))
        });
        let group_bytes = columns
            * stored.map_or(group_size.div_ceil(NIBBLES) * 4, |it| {
                group_size * it.size()
            });
        Self {
            stored,
            bias: if data_type == Some(DataType::S4) {
                8.0
            } else {
                0.0
            },
            columns,
            tables,
            weights_offset: end,
            group_bytes,
            strip_bytes: end + (groups * group_bytes).next_multiple_of(64),
            strips: problem.columns.div_ceil(columns),
        }
    }

    pub fn bytes(&self, entries: usize) -> usize {
        self.strip_bytes
            .saturating_mul(self.strips)
            .saturating_mul(entries)
    }

    fn table(&self, strip: *mut u8, i: usize) -> Option<Matrix> {
        let (stored, offset) = self.tables[i]?;
        Some(Matrix {
            stored,
            start: strip.wrapping_add(offset),
            steps: [self.columns, 1],
        })
    }
}

impl Product {
    /// Each strip of a panel: its start, and its columns within the entry.
    fn strips(
        &self,
        compact: &Compact,
        packed: Address,
        [entry, panel]: [usize; 2],
    ) -> impl Iterator<Item = (*mut u8, Range<usize>)> {
        let first = panel * self.family.width();
        let end = self.problem.columns.min(first + self.family.width());
        (first..end).step_by(compact.columns).map(move |column| {
            let strip = entry * compact.strips + column / compact.columns;
            (
                packed.at(strip * compact.strip_bytes),
                column..end.min(column + compact.columns),
            )
        })
    }

    /// Packs a panel into zeroed memory, from the weights and the tables that are kept.
    pub(super) unsafe fn compress(
        &self,
        compact: &Compact,
        [weights, tables @ ..]: [Address; 3],
        place: [usize; 2],
        packed: Address,
    ) {
        let ([entry, panel], mut buffer) = (place, Buffer::new());
        let (batch, group_size, tap_steps) = (
            unravel(entry, self.problem.batch),
            self.group_size(),
            self.problem.inputs,
        );
        let (plane, most) = (
            Plane::dense(buffer.start(), compact.columns),
            BLOCK / compact.columns,
        );
        let small = self.problem.small.as_ref();
        for (strip, columns) in self.strips(compact, packed, place) {
            // SAFETY: the caller vouches for the constants and the room.
            unsafe {
                let mut step = 0;
                while step < self.steps {
                    let (within, input) = (step % group_size, step % tap_steps);
                    let size = [
                        most.min(group_size - within).min(tap_steps - input),
                        columns.len(),
                    ];
                    match small {
                        Some(small) => {
                            small
                                .weights
                                .read(weights.0, batch, [step, columns.start], size, plane)
                        }
                        None => {
                            let tap = self
                                .of_tap(self.unpacked(weights.0, entry, panel), step / tap_steps);
                            tap.at(input, columns.start % self.family.width())
                                .read(size, plane)
                        }
                    }
                    let start =
                        strip.add(compact.weights_offset + step / group_size * compact.group_bytes);
                    match compact.stored {
                        Some(stored) => Matrix {
                            stored,
                            start,
                            steps: [compact.columns, 1],
                        }
                        .at(within, 0)
                        .write(size, plane),
                        None => join_nibbles(
                            plane,
                            size,
                            compact.bias,
                            start.cast::<f32>().add(within / NIBBLES * compact.columns),
                        ),
                    }
                    step += size[0];
                }
                for (i, from) in tables.into_iter().enumerate() {
                    let Some((to, grid)) = compact
                        .table(strip, i)
                        .zip(small.and_then(|it| it.tables[i]))
                    else {
                        continue;
                    };
                    let groups = self.steps.div_ceil(group_size);
                    for first in (0..groups).step_by(most) {
                        let size = [most.min(groups - first), columns.len()];
                        grid.read(from.0, batch, [first, columns.start], size, plane);
                        to.at(first, 0).write(size, plane);
                    }
                }
            }
        }
    }

    /// Gives `visit` each strip of a panel, ready for `steps`, and its first column in the panel.
    unsafe fn each_strip(
        &self,
        source: &Source<'_>,
        place: [usize; 2],
        steps: Range<usize>,
        mut visit: impl FnMut(&Strip, usize),
    ) {
        let compact = source.compact;
        for (start, columns) in self.strips(compact, source.packed, place) {
            let kept = [0, 1].map(|i| compact.table(start, i));
            // SAFETY: the caller vouches for the operands and the room.
            let mut groups = unsafe {
                self.groups(
                    source.execution,
                    place[0],
                    [steps.clone(), columns.clone()],
                    kept,
                    source.room,
                )
            };
            groups.zero_point += compact.bias;
            let strip = Strip {
                start: start.wrapping_add(compact.weights_offset),
                group_bytes: compact.group_bytes,
                groups,
                columns: columns.len(),
            };
            visit(&strip, columns.start % self.family.width());
        }
    }

    /// Writes some steps of a panel as the microkernels read them.
    pub(super) unsafe fn expand(
        &self,
        source: &Source<'_>,
        place: [usize; 2],
        steps: Range<usize>,
        to: *mut f32,
    ) {
        let padded = self.panel_columns(place[1])[1];
        // SAFETY: the caller vouches for the operands and the room.
        unsafe {
            self.each_strip(source, place, steps.clone(), |strip, column| {
                let to = Plane::dense(to.add(column), padded);
                with_code!(source.compact.stored, C => expand::<C>(strip, steps.clone(), to))
            })
        }
    }

    /// Leaves the sums of a panel's rows among the partial sums.
    pub(super) unsafe fn stream(
        &self,
        source: &Source<'_>,
        place: [usize; 2],
        src: *const u8,
        rows: &[Row],
        partials: *mut u8,
    ) {
        let has_zeros = self
            .problem
            .small
            .as_ref()
            .is_some_and(|it| it.tables[1].is_some());
        // SAFETY: the caller vouches for the operands and the room.
        unsafe {
            self.each_strip(source, place, 0..self.steps, |strip, column| {
                let sums = partials.add(4 * column);
                let is_centred = source.compact.stored.is_none() && strip.groups.zero_point == 8.0 && !has_zeros;
                if !(is_centred && stream::multiply::<CentredNibbles>(strip, self.steps, src, rows, sums)) {
                    with_code!(source.compact.stored, C => stream::multiply::<C>(strip, self.steps, src, rows, sums));
                }
            })
        }
    }
}

/// Where one task finds compact weights.
pub(super) struct Source<'a> {
    pub compact: &'a Compact,
    pub packed: Address,
    pub execution: &'a Execution<'a>,
    /// For [`Product::groups`].
    pub room: *mut f32,
}

multiversion! {
    /// `to` has the step of `from`.
    unsafe fn join_nibbles<V>(from: Plane, size: [usize; 2], bias: f32, to: *mut f32) {
        for first in (0..size[0]).step_by(NIBBLES) {
            for i in (0..size[1]).step_by(V::LANES) {
                let (count, mut lanes) = (V::LANES.min(size[1] - i), V::zero());
                for part in 0..NIBBLES.min(size[0] - first) {
                    let nibble = (V::load(from.row(first + part).add(i), count) + V::splat(bias)).to_int();
                    lanes = lanes.or(nibble.shift_left(4 * part as u32));
                }
                lanes.store(to.add(first / NIBBLES * from.row_step + i), count);
            }
        }
    }
}

multiversion! {
    unsafe fn expand<V, C: Code>(strip: &Strip, steps: Range<usize>, to: Plane) {
        let size = strip.groups.size;
        for group in steps.start / size..steps.end.div_ceil(size) {
            let start = strip.start.add(group * strip.group_bytes);
            let (first, end) = (steps.start.max(group * size), steps.end.min((group + 1) * size));
            for vector in 0..strip.columns.div_ceil(V::LANES) {
                let column = vector * V::LANES;
                let [scale, zero] = strip.groups.of::<V>(group, column, V::LANES.min(strip.columns - column));
                for step in first..end {
                    let weights = C::any::<V>(start, step - group * size, vector) - zero;
                    (weights * scale).store(to.row(step - steps.start).add(column), V::LANES);
                }
            }
        }
    }
}
