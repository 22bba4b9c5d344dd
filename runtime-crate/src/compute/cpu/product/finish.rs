//! The end of a microkernel: its sums are scaled, clamped and stored while they are in registers.
//!
//! All functions ask that the job's addresses are valid for its rows.

use super::super::simd::{Element, NativeBf16, Real, Scalar, Stored, Vector};
use super::microkernel::{Finish, Job, Row, Tile, each, vector};

#[inline(always)]
pub(super) unsafe fn store<V: Real, const R: usize, const N: usize>(
    sums: Tile<V, R, N>,
    job: &Job<'_>,
    rows: &[Row; R],
    lanes: usize,
) {
    // SAFETY: the module's contract.
    each!(V, lanes, |r, j, count| unsafe {
        sums[r][j].store(job.dst.add(rows[r].dst + j * size_of::<V>()).cast(), count)
    });
}

/// What vector `index` of the sums is multiplied by, and what is added then.
#[inline(always)]
pub(super) unsafe fn scale_and_shift<V: Real>(job: &Job<'_>, index: usize, count: usize) -> [V; 2] {
    let mut shift = V::splat(Scalar::from_f64(job.finish.shift));
    let mut scale = V::splat(Scalar::from_f64(job.finish.scale));
    // SAFETY: the module's contract.
    unsafe {
        if !job.scales.is_null() {
            scale = vector(job.scales, index, count);
        }
        if !job.bias.is_null() {
            shift = vector::<V>(job.bias, index, count)
                .mul_add(V::splat(Scalar::from_f64(job.finish.bias_factor)), shift);
        }
    }
    [scale, shift]
}

#[inline(always)]
unsafe fn scale<V: Real, const R: usize, const N: usize>(
    sums: &mut Tile<V, R, N>,
    job: &Job<'_>,
    lanes: usize,
) {
    for j in 0..N {
        let count = if j + 1 == N { lanes } else { V::LANES };
        // SAFETY: the module's contract.
        let [scale, shift] = unsafe { scale_and_shift::<V>(job, j, count) };
        for row in sums.iter_mut() {
            row[j] = row[j].mul_add(scale, shift);
        }
    }
}

/// Adds the addend, whose elements are `T`.
#[inline(always)]
unsafe fn add<V: Vector, T: Element, const R: usize, const N: usize>(
    sums: &mut Tile<V, R, N>,
    job: &Job<'_>,
    rows: &[Row; R],
    lanes: usize,
) {
    let factor = V::splat(job.finish.addend_factor as f32);
    each!(V, lanes, |r, j, count| {
        // SAFETY: the module's contract.
        let addend: V =
            unsafe { T::load(job.addend.add(rows[r].dst + j * V::LANES * T::SIZE), count) };
        sums[r][j] = addend.mul_add(factor, sums[r][j])
    });
}

/// NaN stays.
#[inline(always)]
fn clamp<V: Vector, const R: usize, const N: usize>(sums: &mut Tile<V, R, N>, finish: &Finish) {
    if let Some(low) = finish.low {
        each!(V, 0, |r, j, _count| sums[r][j] =
            V::splat(low).max(sums[r][j]));
    }
    if let Some(high) = finish.high {
        each!(V, 0, |r, j, _count| sums[r][j] =
            V::splat(high).min(sums[r][j]));
    }
}

#[inline(always)]
pub(super) unsafe fn finish_double<V: Real<Scalar = f64>, const R: usize, const N: usize>(
    mut sums: Tile<V, R, N>,
    job: &Job<'_>,
    rows: &[Row; R],
    lanes: usize,
) {
    // SAFETY: the module's contract.
    unsafe {
        scale(&mut sums, job, lanes);
        if !job.addend.is_null() {
            let factor = V::splat(job.finish.addend_factor);
            each!(V, lanes, |r, j, count| sums[r][j] =
                vector::<V>(job.addend.add(rows[r].dst), j, count)
                    .mul_add(factor, sums[r][j]));
        }
        store(sums, job, rows, lanes);
    }
}

/// Into f32.
#[inline(always)]
pub(super) unsafe fn finish_wide<V: Vector, const R: usize, const N: usize>(
    mut sums: Tile<V, R, N>,
    job: &Job<'_>,
    rows: &[Row; R],
    lanes: usize,
) {
    // SAFETY: the module's contract.
    unsafe {
        if !job.finish.raw {
            scale(&mut sums, job, lanes);
            if !job.addend.is_null() {
                add::<V, f32, R, N>(&mut sums, job, rows, lanes);
            }
            clamp(&mut sums, &job.finish);
        }
        store(sums, job, rows, lanes);
    }
}

/// Into f32, or into bf16 where there is an instruction for that.
#[inline(always)]
pub(super) unsafe fn finish_bf16<V: Vector, const R: usize, const N: usize>(
    mut sums: Tile<V, R, N>,
    job: &Job<'_>,
    rows: &[Row; R],
    lanes: usize,
) {
    // SAFETY: the module's contract.
    unsafe {
        if V::LANES < 16 || job.finish.stored != Stored::Bf16 {
            return finish_wide(sums, job, rows, lanes);
        }
        scale(&mut sums, job, lanes);
        if !job.addend.is_null() {
            add::<V, NativeBf16, R, N>(&mut sums, job, rows, lanes);
        }
        clamp(&mut sums, &job.finish);
        each!(V, lanes, |r, j, count| sums[r][j].store_native_bf16(
            job.dst.add(rows[r].dst + j * V::LANES * 2),
            count
        ));
    }
}

/// Into u8 or s8, whose range the clamp holds. The low byte of a converted NaN is zero.
#[inline(always)]
pub(super) unsafe fn finish_bytes<V: Vector, const R: usize, const N: usize>(
    mut sums: Tile<V, R, N>,
    job: &Job<'_>,
    rows: &[Row; R],
    lanes: usize,
) {
    // SAFETY: the module's contract.
    unsafe {
        scale(&mut sums, job, lanes);
        match job.finish.stored {
            _ if job.addend.is_null() => {}
            Stored::U8 => add::<V, u8, R, N>(&mut sums, job, rows, lanes),
            _ => add::<V, i8, R, N>(&mut sums, job, rows, lanes),
        }
        clamp(&mut sums, &job.finish);
        each!(V, lanes, |r, j, count| sums[r][j]
            .to_int()
            .store_narrow::<1>(
                job.dst.add(rows[r].dst + j * V::LANES),
                count
            ));
    }
}

/// From s32 into f32, u8 or s8.
#[inline(always)]
pub(super) unsafe fn finish_integers<V: Vector, const R: usize, const N: usize>(
    mut sums: Tile<V, R, N>,
    job: &Job<'_>,
    rows: &[Row; R],
    lanes: usize,
) {
    if !job.finish.raw {
        each!(V, 0, |r, j, _count| sums[r][j] = sums[r][j].int_to_float());
    }
    // SAFETY: the module's contract.
    unsafe {
        match job.finish.stored {
            Stored::U8 | Stored::S8 => finish_bytes(sums, job, rows, lanes),
            _ => finish_wide(sums, job, rows, lanes),
        }
    }
}
