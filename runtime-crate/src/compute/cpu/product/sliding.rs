//! Depthwise microkernels that slide along a line, so that each input is loaded once for all the
//! taps of a row. Their sums have the order, and so the bits, of the general ones.

use super::super::arch::{Cpu, Vectors};
use super::super::simd::{Element, NativeBf16, Stored, Vector, multiversion};
use super::epilogue::Epilogue;
use super::finish::scale_and_shift;
use super::microkernel::{Job, Microkernel, Row};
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
pub(super) fn choose(problem: &Problem, src: Stored, epilogue: &Epilogue) -> Option<Microkernel> {
    fn of<W: Width>(src: Stored) -> Microkernel {
        match src {
            Stored::Bf16 => slide::<NativeBf16, W>,
            Stored::U8 => slide::<u8, W>,
            Stored::S8 => slide::<i8, W>,
            _ => slide::<f32, W>,
        }
    }
    let (width, dst) = (problem.axes[3], epilogue.finish.stored);
    let has_kernel = match Cpu::get().vectors {
        Vectors::Portable => false,
        Vectors::Avx2 => problem.columns.is_multiple_of(8),
        Vectors::Avx512 => true,
    };
    if !has_kernel || epilogue.addend.is_some() || ![src, Stored::F32].contains(&dst) {
        return None;
    }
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
        // The variants that `choose` does not ask for would only take time to compile.
        if const { V::LANES < 8 } {
            return;
        }
        let (job, line) = (&*job, job.line);
        let whole = line.columns / V::LANES;
        for row in rows {
            for first in (0..line.outputs).step_by(TILE) {
                let (outputs, centre) = (TILE.min(line.outputs - first), first * W::STRIDE + W::TAPS / 2);
                let dst = job.dst.add(row.dst + first * line.dst_step);
                let inside = outputs == TILE && centre >= line.pad && centre + (TILE - 1) * W::STRIDE < line.inputs + line.pad;
                let mut quick = 0;
                if const { V::LANES == 16 } && inside {
                    quick = whole;
                    for index in 0..whole {
                        let sums = tile::<V, T, W, true>(job, row, first, index * V::LANES, V::LANES);
                        finish::<V, T>(sums, job, dst, index, [TILE, V::LANES]);
                    }
                }
                for index in quick..line.columns.div_ceil(V::LANES) {
                    let count = if V::LANES == 8 { 8 } else { V::LANES.min(line.columns - index * V::LANES) };
                    let sums = tile::<V, T, W, false>(job, row, first, index * V::LANES, count);
                    finish::<V, T>(sums, job, dst, index, [outputs, count]);
                }
            }
        }
    }
}

/// The sums of the outputs from `first` on, for `count` columns from `column` on. `INSIDE` says
/// that the middle tap of each output is within the line.
#[inline(always)]
unsafe fn tile<V: Vector, T: Element, W: Width, const INSIDE: bool>(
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
        let mut from = job
            .weights
            .wrapping_add(run.first * job.weights_step + 4 * column);
        for weight in &mut weights[..W::TAPS] {
            // SAFETY: packed weights are whole vectors.
            *weight = unsafe { V::load(from.cast(), V::LANES) };
            from = from.wrapping_add(job.weights_step);
        }
        macro_rules! inputs {
            ($($i:literal)+) => {$(
                if (0..(TILE - 1) * W::STRIDE + W::TAPS).contains(&$i)
                    && (INSIDE && (W::TAPS / 2..=W::TAPS / 2 + (TILE - 1) * W::STRIDE).contains(&$i)
                        || lowest.wrapping_add($i) < line.inputs)
                {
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

/// Stores vector `index` of `outputs` pixels from `dst` on, as `T` or f32.
#[inline(always)]
unsafe fn finish<V: Vector, T: Element>(
    sums: [V; TILE],
    job: &Job<'_>,
    dst: *mut u8,
    index: usize,
    [outputs, count]: [usize; 2],
) {
    let low = job.finish.low.unwrap_or(f32::NEG_INFINITY);
    let high = job.finish.high.unwrap_or(f32::INFINITY);
    // SAFETY: the caller vouches for the job.
    unsafe {
        let [scale, shift] = scale_and_shift::<V>(job, index, count);
        macro_rules! each {
            ($size:expr, |$x:ident, $to:ident| $store:expr) => {{
                let mut $to = dst.add(index * V::LANES * $size);
                for (output, sum) in sums.iter().enumerate() {
                    if output < outputs {
                        let $x = sum.mul_add(scale, shift).clamp(low, high);
                        $store;
                        $to = $to.wrapping_add(job.line.dst_step);
                    }
                }
            }};
        }
        match T::SIZE {
            // The clamp holds the range of the bytes.
            1 if job.finish.stored != Stored::F32 => {
                each!(1, |x, to| x.to_int().store_narrow::<1>(to, count))
            }
            2 if job.finish.stored != Stored::F32 => each!(2, |x, to| T::store(x, to, count)),
            _ => each!(4, |x, to| x.store(to.cast(), count)),
        }
    }
}
