//! Products of BLAS that need no plan: the matrices are read where they lie, and nothing is packed.
//!
//! Every unsafe function asks what [`gemm`](super::blas::gemm) asks, and that [`suits`] holds.

use std::mem::MaybeUninit;

use super::super::arch::second_level_cache;
use super::super::simd::{Real, Scalar, multiversion};
use super::blas::Strided;
use crate::hal::cpu::Executor;
use crate::tensor::DataType;

/// Up to this many rows, columns and steps, a product stays on the calling thread.
const MAX_SIDE: usize = 64;
/// The longest sum that is short.
const MAX_STEPS: usize = 128;
/// The bytes of each row of `b` that are turned at once.
const TURNED_BYTES: usize = 256;
/// Products that pay for waking a thread.
const PARALLEL_PRODUCTS: usize = 1 << 17;
/// Whole tiles of every height.
const BAND: usize = 24;

/// A small product would not repay a plan. A larger one suits if `b` stays in cache, and a plan
/// would spend much on the ends of its short sums, or would copy `a`.
#[inline(always)]
pub(super) fn suits(data_type: DataType, [m, n, k]: [usize; 3], [a, b, c]: &[Strided; 3]) -> bool {
    let is_short = k <= MAX_STEPS && b.1.contains(&1);
    let is_small = m.max(n).max(k) <= MAX_SIDE;
    let fits_cache =
        || n >= 4 && n.saturating_mul(k) <= second_level_cache() / 8 / data_type.size();
    // Each band turns `b` anew, if it must be turned.
    let pays = || {
        if b.1[1] == 1 {
            is_short || a.1[1] != 1
        } else {
            is_short && (2 * BAND..=8 * BAND).contains(&m)
        }
    };
    m.min(n) > 1 && c.1[1] == 1 && (is_small && is_short || pays() && fits_cache())
}

#[derive(Clone, Copy)]
pub(super) struct Job<T> {
    sizes: [usize; 3],
    alpha: T,
    beta: T,
    matrices: [Strided; 3],
}

// SAFETY: threads share `a` and `b` only to read them, and have their own rows of `c`.
unsafe impl<T: Scalar> Sync for Job<T> {}

impl<T: Scalar> Job<T> {
    #[inline]
    pub fn new(sizes: [usize; 3], factors: [f64; 2], matrices: [Strided; 3]) -> Self {
        let [alpha, beta] = factors.map(T::from_f64);
        Self {
            sizes,
            alpha,
            beta,
            matrices,
        }
    }

    #[inline(always)]
    pub unsafe fn run(&mut self, executor: fn() -> Executor) {
        // SAFETY: the module's contract.
        unsafe {
            match self.matrices[1].1[1] {
                _ if self.sizes.iter().any(|&size| size > MAX_SIDE) => {
                    self.run_by_bands(executor())
                }
                1 if self.sizes[0] <= 8 && self.sizes[1] * size_of::<T>() <= 32 => {
                    multiply_one_tile(self)
                }
                1 => multiply(self),
                _ => multiply_turned(self),
            }
        }
    }

    unsafe fn run_by_bands(&self, executor: Executor) {
        let [m, n, k] = self.sizes;
        let executor =
            executor.limited((m.saturating_mul(n.max(16) * k) / PARALLEL_PRODUCTS).max(1));
        let most = (4 * BAND).max(PARALLEL_PRODUCTS / (n.max(16) * k));
        let bands = m.div_ceil(most).next_multiple_of(executor.threads());
        let rows = m
            .div_ceil(bands)
            .next_multiple_of(if m >= bands * 2 * BAND { BAND } else { 2 });
        executor.parallel_for(m.div_ceil(rows), |band| {
            let mut job = *self;
            job.sizes[0] = rows.min(m - band * rows);
            for (start, steps) in job.matrices.iter_mut().step_by(2) {
                *start = start.wrapping_add(band * rows * steps[0] * size_of::<T>());
            }
            // SAFETY: the module's contract.
            unsafe {
                if job.matrices[1].1[1] == 1 {
                    multiply(&job)
                } else {
                    multiply_turned(&mut job)
                }
            }
        });
    }
}

#[repr(C, align(64))]
struct Turned([u8; TURNED_BYTES * MAX_STEPS]);

multiversion! {
    /// For a `b` whose columns are dense.
    unsafe fn multiply_turned<V, T: Scalar>(job: &mut Job<T>) {
        let ([_, n, k], [_, (b, [_, step]), (c, _)]) = (job.sizes, job.matrices);
        let (lanes, mut room) = (T::Like::<V>::LANES, MaybeUninit::<Turned>::uninit());
        let (copy, most) = (room.as_mut_ptr().cast::<T>(), TURNED_BYTES / size_of::<T>());
        for first in (0..n).step_by(most) {
            let (b, columns) = (b.cast::<T>().add(first * step), most.min(n - first));
            let width = columns.next_multiple_of(lanes);
            for column in (0..columns).step_by(lanes) {
                for row in (0..k).step_by(lanes) {
                    let size = [lanes.min(columns - column), lanes.min(k - row)];
                    T::Like::<V>::transpose(b.add(column * step + row), step, copy.add(row * width + column), width, size);
                }
            }
            (job.sizes[1], job.matrices[1], job.matrices[2].0) = (columns, (copy.cast(), [width, 1]), c.add(first * size_of::<T>()));
            multiply(job);
        }
    }
}

multiversion! {
    unsafe fn multiply<V, T: Scalar>(job: &Job<T>) {
        // Vectors of 16 lanes come with twice the registers.
        let (lanes, has_room) = (T::Like::<V>::LANES, V::LANES == 16);
        let (n, mut column) = (job.sizes[1], 0);
        while column < n {
            let columns = (n - column).min(lanes * if has_room { 4 } else { 2 });
            match (columns.div_ceil(lanes), has_room) {
                (1, _) => strip::<T::Like<V>, 8, 1>(job, column, columns),
                (_, false) => strip::<T::Like<V>, 6, 2>(job, column, columns),
                (2, true) => strip::<T::Like<V>, 8, 2>(job, column, columns),
                (3, true) => strip::<T::Like<V>, 6, 3>(job, column, columns),
                (_, true) => strip::<T::Like<V>, 6, 4>(job, column, columns),
            }
            column += columns;
        }
    }
}

multiversion! {
    /// For at most eight rows of 32 bytes. Setting up the loops of [`multiply`] would take longer.
    unsafe fn multiply_one_tile<V, T: Scalar>(job: &Job<T>) {
        match job.sizes {
            [_, n, _] if n > T::Like::<V>::LANES => multiply(job),
            [m @ ..=4, n, _] => tile::<T::Like<V>, 4, 1>(job, [0; 2], m, n),
            [m, n, _] => tile::<T::Like<V>, 8, 1>(job, [0; 2], m, n),
        }
    }
}

/// All rows of `N` vectors of columns, in tiles of `R` rows or of four.
#[inline(always)]
unsafe fn strip<V: Real, const R: usize, const N: usize>(
    job: &Job<V::Scalar>,
    column: usize,
    columns: usize,
) {
    let (m, last, mut row) = (job.sizes[0], columns - (N - 1) * V::LANES, 0);
    // SAFETY: the module's contract.
    unsafe {
        while m - row > 4 && (R == 8 || m - row > 8 || m - row <= R) {
            let rows = R.min(m - row);
            tile::<V, R, N>(job, [row, column], rows, last);
            row += rows;
        }
        while row < m {
            let rows = 4.min(m - row);
            tile::<V, 4, N>(job, [row, column], rows, last);
            row += rows;
        }
    }
}

/// `last` counts the lanes of the last vector. Rows past `rows` repeat the last, and are dropped.
#[inline(always)]
unsafe fn tile<V: Real, const R: usize, const N: usize>(
    job: &Job<V::Scalar>,
    [row, column]: [usize; 2],
    rows: usize,
    last: usize,
) {
    let [(a, a_steps), (b, b_steps), (c, c_steps)] = job.matrices;
    let [a, b, c] = [a, b, c].map(<*mut u8>::cast::<V::Scalar>);
    let mut counts = [V::LANES; N];
    counts[N - 1] = last;
    let (mut starts, mut sums) = ([a; R], [[V::zero(); N]; R]);
    // SAFETY: the module's contract.
    unsafe {
        for (r, start) in starts.iter_mut().enumerate() {
            *start = a.add((row + r.min(rows - 1)) * a_steps[0]);
        }
        macro_rules! add_up {
            ($counts:expr) => {
                for step in 0..job.sizes[2] {
                    let (line, mut factors) = (b.add(step * b_steps[0] + column), [V::zero(); N]);
                    for j in 0..N {
                        factors[j] = V::load(line.add(j * V::LANES), $counts[j]);
                    }
                    for r in 0..R {
                        let x = V::splat(*starts[r].add(step * a_steps[1]));
                        for j in 0..N {
                            sums[r][j] = x.mul_add(factors[j], sums[r][j]);
                        }
                    }
                }
            };
        }
        if last == V::LANES {
            add_up!([V::LANES; N]);
        } else {
            add_up!(counts);
        }
        let (c, alpha) = (c.add(row * c_steps[0] + column), V::splat(job.alpha));
        for sum in sums.as_flattened_mut() {
            *sum = *sum * alpha;
        }
        // All is read before any is written: a read would wait for a partial store near it.
        if job.beta != V::Scalar::default() {
            for (r, sums) in sums.iter_mut().enumerate() {
                for j in 0..N {
                    let at = c.add(r.min(rows - 1) * c_steps[0] + j * V::LANES);
                    sums[j] = V::load(at, counts[j]).mul_add(V::splat(job.beta), sums[j]);
                }
            }
        }
        for (r, sums) in sums.iter().enumerate() {
            if r < rows {
                for j in 0..N {
                    sums[j].store_soon(c.add(r * c_steps[0] + j * V::LANES), counts[j]);
                }
            }
        }
    }
}
