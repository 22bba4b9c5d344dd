//! Attention of a few rows, as in decoding: the lanes run along each key and each value.
//!
//! Every function asks that the planes have room for whole vectors.

use super::super::matrix::Plane;
use super::super::simd::{Vector, for_vectors, multiversion};
use super::weigh::{HIDDEN, Weighing, mean, pivot, power};
use super::{Block, Room};

/// The keys whose products, and the vectors whose sums, are in registers together.
const TOGETHER: usize = 4;

#[inline(always)]
unsafe fn products<V: Vector>(query: *const f32, block: &Block, scores: *mut f32) {
    for first in (0..block.count).step_by(TOGETHER) {
        let (mut sums, mut keys) = ([V::zero(); TOGETHER], [query; TOGETHER]);
        for (j, key) in keys.iter_mut().enumerate() {
            *key = block
                .keys
                .at((first + j).min(block.count - 1), 0)
                .start
                .cast();
        }
        // SAFETY: the module's contract.
        unsafe {
            for_vectors!(V, block.widths[0], |i, count| {
                let x = V::load(query.add(i), V::LANES);
                for (sum, key) in sums.iter_mut().zip(keys) {
                    *sum = x.mul_add(V::load(key.add(i), count), *sum);
                }
            });
            V::totals(sums).store(scores.add(first), TOGETHER);
        }
    }
}

/// Turns a row's products into powers, and says how much of its earlier results to keep.
#[inline(always)]
unsafe fn weigh<V: Vector>(scores: Plane, row: usize, count: usize, weighing: &mut Weighing) -> V {
    let visible = if weighing.hides_keys {
        count.min(weighing.limits[row] as usize)
    } else {
        count
    };
    let (before, mut total) = (V::splat(weighing.largest[row]), V::zero());
    let (mut largest, line) = (before, scores.row(row));
    // SAFETY: the module's contract.
    unsafe {
        for key in (0..count).step_by(V::LANES) {
            let score = weighing.scores(
                V::load(line.add(key), V::LANES),
                row * scores.row_step + key,
            );
            let score = score.first_or(visible.saturating_sub(key).min(V::LANES), HIDDEN);
            largest = score.max(largest);
            score.store(line.add(key), V::LANES);
        }
        weighing.largest[row] = largest.largest();
        let pivot = pivot(V::splat(weighing.largest[row]));
        for key in (0..count).step_by(V::LANES) {
            let power = power(V::load(line.add(key), V::LANES), pivot);
            total = total + power;
            power.store(line.add(key), V::LANES);
        }
        let share = power(before, pivot);
        weighing.totals[row] = weighing.totals[row] * share.largest() + total.total();
        share
    }
}

/// For `N` vectors from `first` on, of which the last has `lanes`.
#[inline(always)]
unsafe fn add_values<V: Vector, const N: usize>(
    powers: *const f32,
    block: &Block,
    [first, lanes]: [usize; 2],
    kept: V,
    results: *mut f32,
) {
    let mut sums = [V::zero(); N];
    // SAFETY: the module's contract.
    unsafe {
        for key in 0..block.count {
            let (power, value) = (
                V::splat(*powers.add(key)),
                block.values.at(key, 0).start.cast::<f32>().add(first),
            );
            for (j, sum) in sums.iter_mut().enumerate() {
                *sum = power.mul_add(
                    V::load(
                        value.add(j * V::LANES),
                        if j + 1 == N { lanes } else { V::LANES },
                    ),
                    *sum,
                );
            }
        }
        for (j, sum) in sums.into_iter().enumerate() {
            let at = results.add(first + j * V::LANES);
            V::load(at, V::LANES).mul_add(kept, sum).store(at, V::LANES);
        }
    }
}

multiversion! {
    pub(super) unsafe fn attend<V>(room: &Room, block: &Block, weighing: &mut Weighing) {
        let width = block.widths[1];
        let whole = width - width % (TOGETHER * V::LANES);
        for row in 0..block.rows {
            let (scores, results) = (room.scores.row(row), room.results.row(row));
            products::<V>(room.queries.row(row), block, scores);
            let kept = weigh::<V>(room.scores, row, block.count, weighing);
            for first in (0..whole).step_by(TOGETHER * V::LANES) {
                add_values::<V, TOGETHER>(scores, block, [first, V::LANES], kept, results);
            }
            for_vectors!(V, width - whole, |i, count| add_values::<V, 1>(scores, block, [whole + i, count], kept, results));
        }
    }
}

multiversion! {
    pub(super) unsafe fn normalize<V>(results: Plane, size: [usize; 2], weighing: &Weighing) {
        for row in 0..size[0] {
            for column in (0..size[1]).step_by(V::LANES) {
                let at = results.row(row).add(column);
                mean(V::load(at, V::LANES), V::splat(weighing.totals[row])).store(at, V::LANES);
            }
        }
    }
}
