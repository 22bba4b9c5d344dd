//! Depthwise microkernels that slide along a line, so that each input is loaded once for all the
//! taps of a row. Their sums have the order, and so the bits, of the general ones.

use super::super::simd::{Element, NativeBf16, Stored, Vector, multiversion};
use super::microkernel::{Job, Microkernel, Row, scale_and_shift};
use super::problem::{Fold, Problem};

/// The outputs of a tile.
const TILE: usize = 7;

/// The width of a problem. A job's rows are then whole lines, and its runs rows of taps.
#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    pub inputs: usize,
    pub outputs: usize,
    pub pad: usize,
    /// Bytes between pixels.
    pub src_step: usize,
    pub dst_step: usize,
    pub zero_point: f32,
    pub columns: usize,
}

trait Width {
    const TAPS: usize;
    const STRIDE: usize;
}

struct Taps<const TAPS: usize, const STRIDE: usize>;

impl<const TAPS: usize, const STRIDE: usize> Width for Taps<TAPS, STRIDE> {
    const TAPS: usize = TAPS;
    const STRIDE: usize = STRIDE;
}

/// The microkernel that reads `src` as this type, if the problem's window has one.
pub(super) fn choose(problem: &Problem, src: Stored) -> Option<Microkernel> {
    fn of<W: Width>(src: Stored) -> Microkernel {
        match src {
            Stored::Bf16 => slide::<half::bf16, W>,
            Stored::U8 => slide::<u8, W>,
            Stored::S8 => slide::<i8, W>,
            _ => slide::<f32, W>,
        }
    }
    let width = problem.axes[3];
    match (width.kernel, width.stride) {
        _ if problem.fold != Fold::Depthwise || problem.transposed || width.dilation > 1 => None,
        (3, 1) => Some(of::<Taps<3, 1>>(src)),
        (3, 2) => Some(of::<Taps<3, 2>>(src)),
        (5, 1) => Some(of::<Taps<5, 1>>(src)),
        (5, 2) => Some(of::<Taps<5, 2>>(src)),
        (7, 1) => Some(of::<Taps<7, 1>>(src)),
        _ => None,
    }
}

multiversion! {
    unsafe fn slide<V, T: Element, W: Width>(job: &mut Job<'_>, rows: &[Row]) {
        let line = job.line;
        for row in rows {
            for first in (0..line.outputs).step_by(TILE) {
                let outputs = TILE.min(line.outputs - first);
                for (index, column) in (0..line.columns).step_by(V::LANES).enumerate() {
                    let count = V::LANES.min(line.columns - column);
                    let sums = tile::<V, T, W>(job, row, first, column, count);
                    let (place, size) = ([row.dst + first * line.dst_step, index], [outputs, count]);
                    match job.finish.stored {
                        Stored::Bf16 => finish::<V, NativeBf16>(sums, job, place, size),
                        Stored::U8 => finish::<V, u8>(sums, job, place, size),
                        Stored::S8 => finish::<V, i8>(sums, job, place, size),
                        _ => finish::<V, f32>(sums, job, place, size),
                    }
                }
            }
        }
    }
}

/// The sums of the outputs from `first` on, for `count` columns from `column` on.
#[inline(always)]
unsafe fn tile<V: Vector, T: Element, W: Width>(
    job: &Job<'_>,
    row: &Row,
    first: usize,
    column: usize,
    count: usize,
) -> [V; TILE] {
    let line = &job.line;
    // In the padding before the line, this wraps around.
    let lowest = (first * W::STRIDE).wrapping_sub(line.pad);
    let start = (job.src.wrapping_add(row.src + column * T::SIZE))
        .wrapping_add(lowest.wrapping_mul(line.src_step));
    let mut sums = [V::zero(); TILE];
    for run in job.runs {
        let (mut src, mut weights) = (start.wrapping_add(run.src), [V::zero(); 7]);
        for (tap, weight) in weights[..W::TAPS].iter_mut().enumerate() {
            let offset = (run.first + tap) * job.weights_step + 4 * column;
            // SAFETY: packed weights are whole vectors.
            *weight = unsafe { V::load(job.weights.add(offset).cast(), V::LANES) };
        }
        macro_rules! inputs {
            ($($i:literal)+) => {$(
                if (0..(TILE - 1) * W::STRIDE + W::TAPS).contains(&$i) && lowest.wrapping_add($i) < line.inputs {
                    // SAFETY: the input is within the line.
                    let mut x: V = unsafe { T::load(src, count) };
                    if T::SIZE == 1 {
                        x = x - V::splat(line.zero_point);
                    }
                    for (output, sum) in sums.iter_mut().enumerate() {
                        let tap = usize::wrapping_sub($i, output * W::STRIDE);
                        if tap < W::TAPS {
                            *sum = x.mul_add(weights[tap], *sum);
                        }
                    }
                }
                src = src.wrapping_add(line.src_step);
            )+};
        }
        inputs!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
        let _ = src;
    }
    sums
}

/// Stores vector `index` of `outputs` pixels, the first at `offset`, as `D`.
#[inline(always)]
unsafe fn finish<V: Vector, D: Element>(
    sums: [V; TILE],
    job: &Job<'_>,
    [offset, index]: [usize; 2],
    [outputs, count]: [usize; 2],
) {
    let low = job.finish.low.unwrap_or(f32::NEG_INFINITY);
    let high = job.finish.high.unwrap_or(f32::INFINITY);
    let factor = V::splat(job.finish.addend_factor as f32);
    let mut offset = offset + index * V::LANES * D::SIZE;
    // SAFETY: the caller vouches for the job.
    unsafe {
        let [scale, shift] = scale_and_shift::<V>(job, index, count);
        for (output, sum) in sums.iter().enumerate() {
            if output < outputs {
                let mut x = sum.mul_add(scale, shift);
                if !job.addend.is_null() {
                    x = D::load::<V>(job.addend.add(offset), count).mul_add(factor, x);
                }
                D::store(x.clamp(low, high), job.dst.add(offset), count);
                offset += job.line.dst_step;
            }
        }
    }
}
