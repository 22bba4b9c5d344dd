//! One row times a matrix that is read where it lies, a few of its dense lines at a time.

use half::{bf16, f16};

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

/// An element that is multiplied as f32.
struct Widened<T>(T);

impl<T: Element + Copy + Into<f32>> Factor for Widened<T> {
    type Sum = f32;

    #[inline(always)]
    unsafe fn one(from: *const Self) -> f32 {
        // SAFETY: the caller's.
        unsafe { (*from).0.into() }
    }

    #[inline(always)]
    unsafe fn load<V: Vector>(from: *const Self, count: usize) -> V {
        // SAFETY: the caller's.
        unsafe { T::load(from.cast(), count) }
    }
}

/// The types of the row and of the matrix.
trait Factors {
    type Sum: Scalar;
    type Row: Factor<Sum = Self::Sum>;
    type Matrix: Factor<Sum = Self::Sum>;
}

impl<R: Factor, M: Factor<Sum = R::Sum>> Factors for (R, M) {
    type Sum = R::Sum;
    type Row = R;
    type Matrix = M;
}

/// `size` is that of the matrix, whose rows or columns are dense. The row is f32, unless both are
/// f64 or bf16. `sums` has room for whole vectors.
pub(super) unsafe fn sweep(
    (src, stored): (*const u8, Stored),
    matrix: Matrix,
    size: [usize; 2],
    sums: *mut u8,
) {
    type Sweep = unsafe fn([*const u8; 2], usize, [usize; 2], *mut u8);
    fn of<T: Factors>() -> [Sweep; 2] {
        [add_rows::<T>, dot_columns::<T>]
    }
    let functions = match matrix.stored {
        Stored::F64 => of::<(f64, f64)>(),
        Stored::Bf16 if stored == Stored::Bf16 => of::<(Widened<bf16>, Widened<bf16>)>(),
        Stored::Bf16 => of::<(f32, Widened<bf16>)>(),
        Stored::F16 => of::<(f32, Widened<f16>)>(),
        Stored::S8 => of::<(f32, Widened<i8>)>(),
        Stored::U8 => of::<(f32, Widened<u8>)>(),
        _ => of::<(f32, f32)>(),
    };
    let axis = usize::from(matrix.steps[1] != 1);
    // SAFETY: the caller's.
    unsafe { functions[axis]([src, matrix.start], matrix.steps[axis], size, sums) }
}

#[inline(always)]
unsafe fn add<V: Vector, T: Factors, const ROWS: usize>(
    (src, weights): (*const T::Row, *const T::Matrix),
    step: usize,
    columns: usize,
    sums: *mut T::Sum,
) {
    let lanes = <T::Sum as Scalar>::Like::<V>::LANES;
    let mut factors = [<T::Sum as Scalar>::Like::<V>::zero(); ROWS];
    // SAFETY: the caller's.
    unsafe {
        for (row, factor) in factors.iter_mut().enumerate() {
            *factor = Real::splat(T::Row::one(src.add(row)));
        }
        for_vectors!(<T::Sum as Scalar>::Like<V>, columns, |column, count| {
            let mut sum = Real::load(sums.add(column), lanes);
            for (row, factor) in factors.iter().enumerate() {
                sum = factor.mul_add(
                    T::Matrix::load::<V>(weights.add(row * step + column), count),
                    sum,
                );
            }
            sum.store(sums.add(column), lanes)
        });
    }
}

multiversion! {
    unsafe fn add_rows<V, T: Factors>(factors: [*const u8; 2], step: usize, size: [usize; 2], sums: *mut u8) {
        let ([rows, columns], sums) = (size, sums.cast::<T::Sum>());
        let at = |row: usize| (factors[0].cast::<T::Row>().add(row), factors[1].cast::<T::Matrix>().add(row * step));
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
    unsafe fn dot_columns<V, T: Factors>(factors: [*const u8; 2], step: usize, size: [usize; 2], sums: *mut u8) {
        let ([rows, columns], sums) = (size, sums.cast::<T::Sum>());
        let (src, together) = (factors[0].cast::<T::Row>(), <T::Sum as Scalar>::Like::<V>::LANES.min(4));
        for first in (0..columns).step_by(together) {
            let mut starts = [factors[1].cast::<T::Matrix>(); 4];
            for (j, start) in starts.iter_mut().enumerate() {
                *start = start.add((first + j).min(columns - 1) * step);
            }
            let mut dots = [<T::Sum as Scalar>::Like::<V>::zero(); 4];
            for_vectors!(<T::Sum as Scalar>::Like<V>, rows, |row, count| {
                let x = T::Row::load::<V>(src.add(row), count);
                for j in 0..together {
                    dots[j] = x.mul_add(T::Matrix::load::<V>(starts[j].add(row), count), dots[j]);
                }
            });
            Real::totals(dots).store(sums.add(first), together);
        }
    }
}
