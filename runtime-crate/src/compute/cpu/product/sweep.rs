//! One row times a matrix that is read where it lies, a few of its dense lines at a time.

use super::super::matrix::Matrix;
use super::super::simd::{Element, Real, Scalar, Stored, Vector, for_vectors, multiversion};

/// The rows of the matrix that are added at once.
const STREAMS: usize = 8;

trait Factor {
    type Sum: Scalar;

    unsafe fn one(from: *const Self) -> Self::Sum;
    unsafe fn load<V: Vector>(from: *const Self, count: usize) -> <Self::Sum as Scalar>::Like<V>;
}

impl<T: Scalar> Factor for T {
    type Sum = T;

    #[inline(always)]
    unsafe fn one(from: *const T) -> T {
        // SAFETY: the caller's.
        unsafe { *from }
    }

    #[inline(always)]
    unsafe fn load<V: Vector>(from: *const T, count: usize) -> T::Like<V> {
        // SAFETY: the caller's.
        unsafe { Real::load(from, count) }
    }
}

struct Bf16(u16);

impl Factor for Bf16 {
    type Sum = f32;

    #[inline(always)]
    unsafe fn one(from: *const Self) -> f32 {
        // SAFETY: the caller's.
        f32::from_bits(u32::from(unsafe { (*from).0 }) << 16)
    }

    #[inline(always)]
    unsafe fn load<V: Vector>(from: *const Self, count: usize) -> V {
        // SAFETY: the caller's.
        unsafe { half::bf16::load(from.cast(), count) }
    }
}

/// `size` is that of the matrix, whose rows or columns are dense. Both factors are f32, f64 or
/// bf16, and `sums` has room for whole vectors.
pub(super) unsafe fn sweep(src: *const u8, matrix: Matrix, size: [usize; 2], sums: *mut u8) {
    type Sweep = unsafe fn([*const u8; 2], usize, [usize; 2], *mut u8);
    let functions: [Sweep; 2] = match matrix.stored {
        Stored::F64 => [add_rows::<f64>, dot_columns::<f64>],
        Stored::Bf16 => [add_rows::<Bf16>, dot_columns::<Bf16>],
        _ => [add_rows::<f32>, dot_columns::<f32>],
    };
    let axis = usize::from(matrix.steps[1] != 1);
    // SAFETY: the caller's.
    unsafe { functions[axis]([src, matrix.start], matrix.steps[axis], size, sums) }
}

#[inline(always)]
unsafe fn add<V: Vector, T: Factor, const ROWS: usize>(
    [src, weights]: [*const T; 2],
    step: usize,
    columns: usize,
    sums: *mut T::Sum,
) {
    let lanes = <T::Sum as Scalar>::Like::<V>::LANES;
    let mut factors = [<T::Sum as Scalar>::Like::<V>::zero(); ROWS];
    // SAFETY: the caller's.
    unsafe {
        for (row, factor) in factors.iter_mut().enumerate() {
            *factor = Real::splat(T::one(src.add(row)));
        }
        for_vectors!(<T::Sum as Scalar>::Like<V>, columns, |column, count| {
            let mut sum = Real::load(sums.add(column), lanes);
            for (row, factor) in factors.iter().enumerate() {
                sum = factor.mul_add(T::load::<V>(weights.add(row * step + column), count), sum);
            }
            sum.store(sums.add(column), lanes)
        });
    }
}

multiversion! {
    unsafe fn add_rows<V, T: Factor>(factors: [*const u8; 2], step: usize, size: [usize; 2], sums: *mut u8) {
        let ([rows, columns], sums) = (size, sums.cast::<T::Sum>());
        let at = |row: usize| [factors[0].cast::<T>().add(row), factors[1].cast::<T>().add(row * step)];
        sums.write_bytes(0, columns.next_multiple_of(<T::Sum as Scalar>::Like::<V>::LANES));
        for group in 0..rows / STREAMS {
            add::<V, T, STREAMS>(at(group * STREAMS), step, columns, sums);
        }
        for row in rows - rows % STREAMS..rows {
            add::<V, T, 1>(at(row), step, columns, sums);
        }
    }
}

multiversion! {
    unsafe fn dot_columns<V, T: Factor>(factors: [*const u8; 2], step: usize, size: [usize; 2], sums: *mut u8) {
        let ([rows, columns], sums) = (size, sums.cast::<T::Sum>());
        let (src, together) = (factors[0].cast::<T>(), <T::Sum as Scalar>::Like::<V>::LANES.min(4));
        for first in (0..columns).step_by(together) {
            let mut starts = [factors[1].cast::<T>(); 4];
            for (j, start) in starts.iter_mut().enumerate() {
                *start = start.add((first + j).min(columns - 1) * step);
            }
            let mut dots = [<T::Sum as Scalar>::Like::<V>::zero(); 4];
            for_vectors!(<T::Sum as Scalar>::Like<V>, rows, |row, count| {
                let x = T::load::<V>(src.add(row), count);
                for j in 0..together {
                    dots[j] = x.mul_add(T::load::<V>(starts[j].add(row), count), dots[j]);
                }
            });
            Real::totals(dots).store(sums.add(first), together);
        }
    }
}
