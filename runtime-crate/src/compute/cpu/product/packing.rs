//! Packs weights into panels: for each step of a microkernel, one row of whole vectors.
//!
//! A lane holds one weight, or those of the two or four inputs that one instruction multiplies.
//! Padding is zero. For dot products a panel is its columns, one after the other.

use std::ops::Range;

use super::super::matrix::{BLOCK, Buffer, Matrix, Plane};
use super::super::simd::{Element, Stored, for_vectors, multiversion, prefetch};
use super::Product;
use super::blocking::Supply;
use super::family::Shape;
use super::problem::unravel;

/// How much of a row of the weights is copied in one go, and how many rows ahead that is fetched.
const RUN_BYTES: usize = 512;
const ROWS_AHEAD: usize = 16;

impl Product {
    /// The columns of a panel that exist, and with their padding.
    #[inline]
    pub(super) fn panel_columns(&self, panel: usize) -> [usize; 2] {
        let width = self.family.width();
        let columns = width.min(self.problem.columns - panel * width);
        // Lanes come in powers of two.
        [
            columns,
            (columns + self.family.lanes - 1) & !(self.family.lanes - 1),
        ]
    }

    /// The bytes of all packed weights. Each panel has its steps, then each class's starting sums.
    pub(in super::super) fn packed_bytes(&self) -> usize {
        match &self.compact {
            Some(compact) => compact.bytes(self.problem.entries()),
            None => self
                .panel_offset(1, 0)
                .saturating_mul(self.problem.entries()),
        }
    }

    #[inline]
    pub(super) fn panel_offset(&self, entry: usize, panel: usize) -> usize {
        let rows = self.steps
            + if self.zero_point == 0 {
                0
            } else {
                self.classes.classes.len()
            };
        let column = entry * self.problem.columns.next_multiple_of(self.family.lanes)
            + panel * self.family.width();
        column
            .saturating_mul(rows)
            .saturating_mul(self.family.packed_lane())
    }

    /// The weights of a panel's first tap, as inputs by columns.
    #[inline]
    pub(super) fn unpacked(&self, weights: *mut u8, entry: usize, panel: usize) -> Matrix {
        let view = &self.problem.weights;
        let offset = view.offset(
            unravel(entry, self.problem.batch),
            [0; 4],
            panel * self.family.width(),
        );
        Matrix {
            stored: view.stored,
            start: weights.wrapping_add(offset),
            steps: [self.problem.weights_input, view.channel],
        }
    }

    /// The same of another tap.
    pub(super) fn of_tap(&self, first: Matrix, tap: usize) -> Matrix {
        let place = unravel(tap, self.problem.axes.map(|axis| axis.kernel));
        let start = first
            .start
            .wrapping_add(self.problem.weights.offset([0; 4], place, 0));
        Matrix { start, ..first }
    }

    /// Packs a whole panel to its place in `packed`.
    pub(super) unsafe fn pack_panel(
        &self,
        weights: *mut u8,
        entry: usize,
        panel: usize,
        packed: *mut u8,
    ) {
        let row_bytes = self.panel_columns(panel)[1] * self.family.packed_lane();
        let steps = self.steps / self.problem.taps();
        // SAFETY: the caller vouches for the weights and the room.
        unsafe {
            let to = packed.add(self.panel_offset(entry, panel));
            for tap in 0..self.problem.taps() {
                let from = self.of_tap(self.unpacked(weights, entry, panel), tap);
                let to = to.add(tap * steps * row_bytes);
                if !self.family.packs_bytes {
                    self.pack_steps(from, panel, 0..steps, to);
                    continue;
                }
                let (mut buffer, most) = (Buffer::new(), 2 * BLOCK / row_bytes);
                for first in (0..steps).step_by(most) {
                    let (wide, count) = (buffer.start().cast::<i16>(), most.min(steps - first));
                    self.pack_steps(from, panel, first..first + count, wide.cast());
                    (0..count * row_bytes)
                        .for_each(|i| *to.add(first * row_bytes + i) = *wide.add(i) as u8);
                }
            }
            if self.zero_point != 0 {
                self.compensate(to, row_bytes / 4);
            }
        }
    }

    /// How many panels a task packs at once. A narrow panel alone would take one cache line from
    /// each row of the weights, which no prefetcher follows.
    pub(super) fn panels_at_once(&self) -> usize {
        let (weights, family) = (&self.problem.weights, &self.family);
        let is_copied =
            weights.stored == family.lane() && weights.channel == 1 && self.problem.small.is_none();
        match self.supply == Supply::Chunks && is_copied {
            true => (RUN_BYTES / (family.width() * family.lane().size())).max(1),
            false => 1,
        }
    }

    /// Packs some steps of panels that [are packed at once](Self::panels_at_once), `apart` bytes
    /// from each other.
    pub(super) unsafe fn pack_together(
        &self,
        from: Matrix,
        panels: Range<usize>,
        steps: Range<usize>,
        to: *mut u8,
        apart: usize,
    ) {
        let (width, size) = (self.family.width(), from.stored.size());
        let whole = panels.end.min(self.problem.columns / width) - panels.start;
        // SAFETY: the caller vouches for the weights and the room.
        unsafe {
            let rows = Plane::dense(
                from.at(steps.start, 0).start.cast(),
                from.steps[0] * size / 4,
            );
            deal(
                rows,
                [steps.len(), whole, width * size / 4],
                to.cast(),
                apart / 4,
            );
            if whole < panels.len() {
                self.pack_steps(
                    from.at(0, whole * width),
                    panels.end - 1,
                    steps,
                    to.add(whole * apart),
                );
            }
        }
    }

    /// Packs some steps of one tap.
    pub(super) unsafe fn pack_steps(
        &self,
        from: Matrix,
        panel: usize,
        steps: Range<usize>,
        to: *mut u8,
    ) {
        let ([columns, padded], lane, group) = (
            self.panel_columns(panel),
            self.family.lane(),
            self.family.group(),
        );
        let inputs = if self.family.shape == Shape::Channelwise {
            1
        } else {
            self.problem.inputs
        };
        let (from, rows) = (
            from.at(steps.start * group, 0),
            inputs.min(steps.end * group) - steps.start * group,
        );
        let to = Matrix {
            stored: lane,
            start: to,
            steps: [padded, 1],
        };
        // SAFETY: the caller vouches for the weights and the room.
        unsafe {
            if self.family.shape == Shape::Dots {
                return from.turned().convert_to(
                    Matrix {
                        steps: [rows, 1],
                        ..to
                    },
                    [columns, rows],
                );
            }
            if columns < padded {
                to.start.write_bytes(0, steps.len() * padded * lane.size());
            }
            if group == 1 {
                from.convert_to(to, [rows, columns]);
                if self.weights_zero_point != 0 {
                    (0..columns).for_each(|i| {
                        *to.start.cast::<f32>().add(i) -= self.weights_zero_point as f32
                    });
                }
                return;
            }
            let mut done = 0;
            if from.stored == self.family.weights && from.steps[1] == 1 {
                return match group {
                    2 => join::<i16>(from, [rows, columns], to),
                    _ => join::<i8>(from, [rows, columns], to),
                };
            }
            if from.stored == self.family.weights
                && from.steps[0] == 1
                && from.steps[1] % group == 0
                && from.start.cast::<u32>().is_aligned()
            {
                // The lanes are there already, and only need turning.
                done = rows / group;
                Matrix {
                    stored: lane,
                    steps: [1, from.steps[1] / group],
                    ..from
                }
                .convert_to(to, [done, columns]);
            }
            let (mut buffer, most) = (Buffer::new(), BLOCK / 64);
            for first in (done * group..rows).step_by(most) {
                let size = [most.min(rows - first), columns];
                let plane = Plane::dense(buffer.start(), padded);
                from.at(first, 0).read(size, plane);
                interleave(
                    plane,
                    size,
                    self.family.weights,
                    self.weights_zero_point as f32,
                    to.at(first / group, 0).start.cast(),
                );
            }
        }
    }

    /// Makes each class's sums start from minus the zero point times the weights that it meets.
    unsafe fn compensate(&self, panel: *mut u8, columns: usize) {
        // SAFETY: the caller vouches for the panel.
        let (weights, starts) = unsafe {
            let words = std::slice::from_raw_parts_mut(
                panel.cast::<i32>(),
                (self.steps + self.classes.classes.len()) * columns,
            );
            words.split_at_mut(self.steps * columns)
        };
        let floats = !self.family.sums_integers();
        for (class, sums) in self.classes.classes.iter().zip(starts.chunks_mut(columns)) {
            sums.fill(0);
            for run in &self.classes.runs[class.runs.clone()] {
                for row in weights[run.first * columns..run.end * columns].chunks(columns) {
                    for (sum, &lane) in sums.iter_mut().zip(row) {
                        let bytes = (lane >> 24)
                            + (lane << 8 >> 24)
                            + (lane << 16 >> 24)
                            + (lane << 24 >> 24);
                        *sum = sum.wrapping_add(if floats {
                            f32::from_bits(lane as u32) as i32
                        } else {
                            bytes
                        });
                    }
                }
            }
            for sum in sums {
                let start = sum.wrapping_mul(-self.zero_point);
                *sum = if floats {
                    (start as f32).to_bits() as i32
                } else {
                    start
                };
            }
        }
    }
}

multiversion! {
    /// Joins each two or four rows into one row of lanes, with the step of `from`.
    unsafe fn interleave<V>(from: Plane, size: [usize; 2], stored: Stored, zero_point: f32, to: *mut f32) {
        let (group, bits) = (4 / stored.size(), 8 * stored.size() as u32);
        for (step, first) in (0..size[0]).step_by(group).enumerate() {
            for i in (0..size[1]).step_by(V::LANES) {
                let (count, mut lanes) = (V::LANES.min(size[1] - i), V::zero());
                for part in 0..group.min(size[0] - first) {
                    let x = V::load(from.row(first + part).add(i), count);
                    let field = match stored {
                        Stored::Bf16 => x.shift_right(16),
                        _ => (x - V::splat(zero_point)).to_int().and(V::bits((1 << bits) - 1)),
                    };
                    lanes = lanes.or(field.shift_left(part as u32 * bits));
                }
                lanes.store(to.add(step * from.row_step + i), count);
            }
        }
    }
}

multiversion! {
    /// The same for dense rows that have the microkernel's type, whose size is that of `T`.
    unsafe fn join<V, T: Element>(from: Matrix, size: [usize; 2], to: Matrix) {
        let (group, step) = (4 / T::SIZE, from.steps[0] * T::SIZE);
        for first in (0..size[0]).step_by(group) {
            let (from, to) = (from.start.add(first * step), to.at(first / group, 0).start.cast::<f32>());
            for_vectors!(V, size[1], |i, count| {
                let mut lanes = V::zero();
                for part in 0..group {
                    if first + part < size[0] {
                        let from = from.add(part * step + i * T::SIZE);
                        let field = match T::SIZE {
                            1 => V::load_narrow::<1, false>(from, count),
                            _ => V::load_narrow::<2, false>(from, count),
                        };
                        lanes = lanes.or(field.shift_left((8 * T::SIZE * part) as u32));
                    }
                }
                lanes.store(to.add(i), count)
            });
        }
    }
}

multiversion! {
    /// Deals each row out to panels; `size` counts the rows, the panels and the words of each.
    unsafe fn deal<V>(from: Plane, size: [usize; 3], to: *mut f32, apart: usize) {
        let [rows, panels, words] = size;
        for row in 0..rows {
            for panel in 0..panels {
                let (start, to) = (from.row(row).add(panel * words), to.add(panel * apart + row * words));
                for word in (0..words).step_by(V::LANES) {
                    prefetch(start.wrapping_add(ROWS_AHEAD * from.row_step + word).cast());
                    V::load(start.add(word), V::LANES).store(to.add(word), V::LANES);
                }
            }
        }
    }
}
