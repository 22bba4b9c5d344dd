//! Attention with a row in each lane, so that no step crosses the lanes.
//!
//! Every function asks that the planes have room for whole vectors of rows.

use std::ptr::NonNull;

use super::super::matrix::{Matrix, Plane};
use super::super::simd::{Vector, multiversion};
use super::weigh::{HIDDEN, Weighing, mean, pivot, power};
use super::{Block, ROWS, Room};

/// `sums = sums * kept + left × right`, of `R` rows and `N` vectors. Without `kept` they start at zero.
#[inline(always)]
unsafe fn tile<V: Vector, const R: usize, const N: usize>(
    left: Matrix,
    right: *const f32,
    depth: usize,
    to: *mut f32,
    kept: Option<NonNull<f32>>,
) {
    let mut sums = [[V::zero(); N]; R];
    // SAFETY: the module's contract.
    unsafe {
        if let Some(kept) = kept {
            for (r, row) in sums.iter_mut().enumerate() {
                for (j, sum) in row.iter_mut().enumerate() {
                    *sum = V::load(to.add(r * ROWS + j * V::LANES), V::LANES)
                        * V::load(kept.as_ptr().add(j * V::LANES), V::LANES);
                }
            }
        }
        for k in 0..depth {
            let mut columns = [V::zero(); N];
            for (j, column) in columns.iter_mut().enumerate() {
                *column = V::load(right.add(k * ROWS + j * V::LANES), V::LANES);
            }
            let first = left.start.cast::<f32>().add(k * left.steps[1]);
            for (r, row) in sums.iter_mut().enumerate() {
                let x = V::splat(*first.add(r * left.steps[0]));
                for (sum, column) in row.iter_mut().zip(columns) {
                    *sum = x.mul_add(column, *sum);
                }
            }
        }
        for (r, row) in sums.iter().enumerate() {
            for (j, sum) in row.iter().enumerate() {
                sum.store(to.add(r * ROWS + j * V::LANES), V::LANES);
            }
        }
    }
}

#[inline(always)]
unsafe fn tiles<V: Vector, const N: usize>(
    left: Matrix,
    right: *const f32,
    [height, depth]: [usize; 2],
    to: *mut f32,
    kept: Option<NonNull<f32>>,
) {
    let mut row = 0;
    while row < height {
        // SAFETY: the module's contract.
        unsafe {
            let (left, to) = (left.at(row, 0), to.add(row * ROWS));
            row += match height - row {
                1..=3 => {
                    tile::<V, 1, N>(left, right, depth, to, kept);
                    1
                }
                4 | 5 | 8 => {
                    tile::<V, 4, N>(left, right, depth, to, kept);
                    4
                }
                _ => {
                    tile::<V, 6, N>(left, right, depth, to, kept);
                    6
                }
            };
        }
    }
}

multiversion! {
    /// `size` is that of `left`, and the other two have `lanes` columns.
    unsafe fn multiply<V>(left: Matrix, right: Plane, size: [usize; 2], lanes: usize, to: Plane, kept: Option<NonNull<f32>>) {
        if const { V::LANES == 16 } && lanes > 32 {
            return tiles::<V, 4>(left, right.start, size, to.start, kept);
        }
        for first in (0..lanes).step_by(2 * V::LANES) {
            tiles::<V, 2>(left, right.start.add(first), size, to.start.add(first), kept.map(|it| it.add(first)));
        }
    }
}

pub(super) unsafe fn attend(room: &Room, block: &Block, weighing: &mut Weighing) {
    let (
        Block {
            rows,
            count,
            widths,
            ..
        },
        mut kept,
    ) = (*block, [0.0; ROWS]);
    // SAFETY: the module's contract.
    unsafe {
        multiply(
            block.keys,
            room.queries,
            [count, widths[0]],
            rows,
            room.scores,
            None,
        );
        weigh(room.scores, [rows, count], weighing, &mut kept);
        multiply(
            block.values.turned(),
            room.scores,
            [widths[1], count],
            rows,
            room.results,
            Some(NonNull::from(&kept).cast()),
        );
    }
}

multiversion! {
    /// Turns products into powers, and says how much of the earlier results to keep.
    unsafe fn weigh<V>(scores: Plane, size: [usize; 2], weighing: &mut Weighing, kept: &mut [f32; ROWS]) {
        let ([rows, count], all) = (size, V::LANES);
        for lane in (0..rows).step_by(all) {
            let before = V::load(weighing.largest.as_ptr().add(lane), all);
            let limits = V::load(weighing.limits.as_ptr().add(lane), all);
            let (mut largest, mut total) = (before, V::zero());
            for key in 0..count {
                let at = scores.row(key).add(lane);
                let mut score = weighing.scores(V::load(at, all), key * ROWS + lane);
                if weighing.hides_keys {
                    score = V::select(V::splat(key as f32).less(limits), score, V::splat(HIDDEN));
                }
                largest = score.max(largest);
                score.store(at, all);
            }
            let pivot = pivot(largest);
            for key in 0..count {
                let at = scores.row(key).add(lane);
                let power = power(V::load(at, all), pivot);
                total = total + power;
                power.store(at, all);
            }
            let (share, totals) = (power(before, pivot), weighing.totals.as_mut_ptr().add(lane));
            V::load(totals, all).mul_add(share, total).store(totals, all);
            largest.store(weighing.largest.as_mut_ptr().add(lane), all);
            share.store(kept.as_mut_ptr().add(lane), all);
        }
    }
}

multiversion! {
    pub(super) unsafe fn normalize<V>(results: Plane, size: [usize; 2], weighing: &Weighing) {
        for lane in (0..size[0]).step_by(V::LANES) {
            let total = V::load(weighing.totals.as_ptr().add(lane), V::LANES);
            for column in 0..size[1] {
                let at = results.row(column).add(lane);
                mean(V::load(at, V::LANES), total).store(at, V::LANES);
            }
        }
    }
}
