//! The innermost loops. Each keeps a tile of `R` pixels by `N` vectors of columns in registers.
//!
//! Every sum is one chain in the order of its steps, so that tiles, blocks and threads never
//! change a bit of the result. All functions ask that the job's addresses are valid for its rows.

use std::marker::PhantomData;

use super::super::simd::{Element, Real, Stored, Vector, prefetch, prefetch_far};
use super::finish::{
    finish_bf16, finish_bytes, finish_double, finish_integers, finish_wide, store,
};
use super::sliding::Line;

/// Steps of the weights that meet consecutive bytes of `src`.
#[derive(Clone, Copy)]
pub(super) struct Run {
    /// Bytes from the pixel's first input.
    pub src: usize,
    pub first: usize,
    pub end: usize,
}

/// One pixel's offsets in bytes.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub src: usize,
    pub dst: usize,
    pub partial: usize,
}

/// `dst = clamp(sum * scale + bias * bias_factor + shift + addend * addend_factor)`.
#[derive(Clone, Copy)]
pub(super) struct Finish {
    /// Stores the sums' bits and does nothing else.
    pub raw: bool,
    pub stored: Stored,
    pub scale: f64,
    pub bias_factor: f64,
    pub shift: f64,
    pub addend_factor: f64,
    pub low: Option<f32>,
    pub high: Option<f32>,
}

/// What a channelwise microkernel folds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Channelwise {
    Weighted(Stored),
    Max(Stored),
    MaxBytes { signed: bool },
}

/// The work on one panel of columns. Addresses are those of its first column; null means none.
pub(super) struct Job<'a> {
    pub src: *const u8,
    pub runs: &'a [Run],
    /// Only these steps of the runs are taken; `weights` is at the first.
    pub steps: [usize; 2],
    pub weights: *const u8,
    /// Bytes between steps, or for dot products between columns.
    pub weights_step: usize,
    /// Bytes from the weights in use to those worth fetching.
    pub lookahead: usize,
    /// The next weights, of which each step fetches `upcoming_step` bytes.
    pub upcoming: *const u8,
    pub upcoming_step: usize,
    pub channelwise: Channelwise,
    pub line: Line,
    /// The lanes in use in the last vector.
    pub lanes: usize,
    /// What each column's sum starts from.
    pub start: *const u8,
    pub partials: *mut u8,
    /// Whether the sums come from `partials`, and whether they go there.
    pub resumes: bool,
    pub suspends: bool,
    pub finish: Finish,
    pub scales: *const u8,
    pub bias: *const u8,
    /// Has the type and layout of `dst`.
    pub addend: *const u8,
    pub dst: *mut u8,
    /// The cache lines of each row of `dst` that are worth fetching early.
    pub dst_lines: usize,
}

pub(super) type Microkernel = unsafe fn(&mut Job<'_>, &[Row]);

pub(super) type Tile<V, const R: usize, const N: usize> = [[V; N]; R];

/// Runs `$body` for each vector of a tile, with the lanes that it uses.
macro_rules! each {
    ($V:ty, $lanes:expr, |$r:ident, $j:ident, $count:ident| $body:expr) => {
        for $r in 0..R {
            for $j in 0..N {
                let $count = if $j + 1 == N { $lanes } else { <$V>::LANES };
                $body;
            }
        }
    };
}

pub(super) use each;

/// How one step multiplies, and what becomes of the sums.
pub(super) trait Arithmetic {
    type V: Real;
    /// Whether a step is one instruction, which leaves registers to spare.
    const UNROLLS: bool = false;

    /// The vector at `index` in one step of the weights.
    #[inline(always)]
    unsafe fn weights(step: *const u8, index: usize) -> Self::V {
        // SAFETY: the module's contract.
        unsafe { vector(step, index, Self::V::LANES) }
    }

    unsafe fn step(sum: Self::V, src: Self::V, weights: Self::V) -> Self::V;
    unsafe fn finish<const R: usize, const N: usize>(
        sums: Tile<Self::V, R, N>,
        job: &Job<'_>,
        rows: &[Row; R],
        lanes: usize,
    );
}

pub(super) struct Single<V>(PhantomData<V>);
pub(super) struct Double<V>(PhantomData<V>);
/// Two s16 in each lane.
pub(super) struct Pairs<V>(PhantomData<V>);
/// The same, with weights that are stored as s8.
pub(super) struct BytePairs<V>(PhantomData<V>);
/// Two bf16 in each lane.
#[cfg(target_arch = "x86_64")]
pub(super) struct Bf16Pairs;
/// Four u8 times four s8 in each lane.
#[cfg(target_arch = "x86_64")]
pub(super) struct Bytes;

macro_rules! arithmetic {
    (<$($V:ident)?> $type:ty, $vector:ty, $unrolls:literal, |$sum:ident, $a:ident, $b:ident| $step:expr, $($finish:tt)+) => {
        impl<$($V: Vector)?> Arithmetic for $type {
            type V = $vector;
            const UNROLLS: bool = $unrolls;

            #[inline(always)]
            #[allow(unused_unsafe, reason = "only some steps have instructions of their own")]
            unsafe fn step($sum: Self::V, $a: Self::V, $b: Self::V) -> Self::V {
                // SAFETY: a family is chosen only where its instructions exist.
                unsafe { $step }
            }

            #[inline(always)]
            unsafe fn finish<const R: usize, const N: usize>(sums: Tile<Self::V, R, N>, job: &Job<'_>, rows: &[Row; R], lanes: usize) {
                // SAFETY: the module's contract.
                unsafe { $($finish)+(sums, job, rows, lanes) }
            }
        }
    };
}

arithmetic!(<V> Single<V>, V, true, |sum, a, b| a.mul_add(b, sum), finish_wide::<V, R, N>);
arithmetic!(<V> Double<V>, V::F64, true, |sum, a, b| a.mul_add(b, sum), finish_double::<V::F64, R, N>);
arithmetic!(<V> Pairs<V>, V, false, |sum, a, b| sum.add_int(a.multiply_pairs(b)), finish_integers::<V, R, N>);
#[cfg(target_arch = "x86_64")]
arithmetic!(<> Bf16Pairs, super::super::simd::Avx512, false, |sum, a, b| sum.add_bf16_products(b, a), finish_bf16::<_, R, N>);
#[cfg(target_arch = "x86_64")]
arithmetic!(<> Bytes, super::super::simd::Avx512, false, |sum, a, b| sum.add_byte_products(a, b), finish_integers::<_, R, N>);

impl<V: Vector> Arithmetic for BytePairs<V> {
    type V = V;

    #[inline(always)]
    unsafe fn weights(step: *const u8, index: usize) -> V {
        // SAFETY: the module's contract.
        unsafe { V::load_byte_pairs(step.add(2 * index * V::LANES)) }
    }

    #[inline(always)]
    unsafe fn step(sum: V, src: V, weights: V) -> V {
        // SAFETY: the module's contract.
        unsafe { Pairs::step(sum, src, weights) }
    }

    #[inline(always)]
    unsafe fn finish<const R: usize, const N: usize>(
        sums: Tile<V, R, N>,
        job: &Job<'_>,
        rows: &[Row; R],
        lanes: usize,
    ) {
        // SAFETY: the module's contract.
        unsafe { Pairs::finish(sums, job, rows, lanes) }
    }
}

#[inline(always)]
pub(super) unsafe fn vector<V: Real>(from: *const u8, index: usize, count: usize) -> V {
    // SAFETY: the module's contract.
    unsafe { V::load(from.add(index * size_of::<V>()).cast(), count) }
}

#[inline(always)]
unsafe fn starting_sums<V: Real, const R: usize, const N: usize>(job: &Job<'_>) -> Tile<V, R, N> {
    let mut row = [V::zero(); N];
    if !job.start.is_null() {
        for (j, sum) in row.iter_mut().enumerate() {
            // SAFETY: the module's contract.
            *sum = unsafe { vector(job.start, j, V::LANES) };
        }
    }
    [row; R]
}

/// Hides how an address came about, so that the compiler keeps it in one register.
#[inline(always)]
fn opaque(address: *const u8) -> *const u8 {
    #[cfg(target_arch = "x86_64")]
    {
        let mut bits = address.expose_provenance();
        // SAFETY: it is no instruction at all.
        unsafe {
            std::arch::asm!("/* {} */", inout(reg) bits, options(pure, nomem, nostack, preserves_flags))
        };
        std::ptr::with_exposed_provenance(bits)
    }
    #[cfg(not(target_arch = "x86_64"))]
    address
}

/// Fetches the lines that the tile will end in, while it is being summed.
#[inline(always)]
fn for_later<const R: usize, const N: usize>(job: &Job<'_>, rows: &[Row; R]) {
    let start = if job.addend.is_null() {
        job.dst
    } else {
        job.addend
    };
    for line in 0..job.dst_lines.min(N) {
        for row in rows {
            prefetch(start.wrapping_add(row.dst + 64 * line));
        }
    }
}

/// Fixes the place of the next loop within a cache line. Left to the linker, that place changes
/// the speed of int8 by a tenth on Zen 3.
#[inline(always)]
fn align_loop() {
    // SAFETY: the padding does nothing.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!(".p2align 6", options(nomem, nostack, preserves_flags))
    };
}

/// Every element of `src` meets a row of the weights.
#[inline(always)]
pub(super) unsafe fn outer<A: Arithmetic, const R: usize, const N: usize>(
    job: &mut Job<'_>,
    rows: &[Row],
) {
    let step_bytes = size_of::<<A::V as Real>::Scalar>();
    let mut upcoming = job.upcoming;
    // SAFETY: the module's contract.
    unsafe {
        for rows in rows.as_chunks::<R>().0 {
            let mut sums: Tile<A::V, R, N> = starting_sums(job);
            if job.resumes {
                each!(A::V, A::V::LANES, |r, j, all| sums[r][j] =
                    vector(job.partials.add(rows[r].partial), j, all));
            }
            for_later::<R, N>(job, rows);
            let mut starts = [job.src; R];
            for r in 0..R {
                starts[r] = opaque(job.src.wrapping_add(rows[r].src));
            }
            for run in job.runs {
                let (first, end) = (run.first.max(job.steps[0]), run.end.min(job.steps[1]));
                let mut weights = job
                    .weights
                    .wrapping_add((first - job.steps[0]) * job.weights_step);
                let mut offset = run.src + (first - run.first) * step_bytes;
                let end = offset + end.saturating_sub(first) * step_bytes;
                macro_rules! step {
                    ($ahead:expr) => {
                        let mut columns = [A::V::zero(); N];
                        for (j, column) in columns.iter_mut().enumerate() {
                            *column = A::weights(weights, j);
                            if (j * size_of::<A::V>()).is_multiple_of(64) {
                                prefetch(
                                    weights
                                        .wrapping_add(job.lookahead)
                                        .wrapping_add(j * size_of::<A::V>()),
                                );
                            }
                        }
                        if N * size_of::<A::V>() > 128 {
                            prefetch_far(upcoming);
                            upcoming = upcoming.wrapping_add(job.upcoming_step);
                        }
                        for r in 0..R {
                            let element = starts[r].add(offset + $ahead * step_bytes);
                            let x = A::V::splat(
                                element.cast::<<A::V as Real>::Scalar>().read_unaligned(),
                            );
                            for j in 0..N {
                                sums[r][j] = A::step(sums[r][j], x, columns[j]);
                            }
                        }
                        weights = weights.wrapping_add(job.weights_step);
                    };
                }
                // A step of AVX2 is so short that the loop around it counts.
                if A::UNROLLS && [N, size_of::<A::V>()] == [2, 32] && R > 3 {
                    let (last, far_step) = (
                        end - (end - offset) % (4 * step_bytes),
                        (4 * job.upcoming_step).min(64),
                    );
                    while offset != last {
                        step!(0);
                        step!(1);
                        prefetch_far(upcoming);
                        upcoming = upcoming.wrapping_add(far_step);
                        step!(2);
                        step!(3);
                        offset =
                            opaque(std::ptr::without_provenance(offset + 4 * step_bytes)).addr();
                    }
                }
                align_loop();
                while offset != end {
                    step!(0);
                    offset = opaque(std::ptr::without_provenance(offset + step_bytes)).addr();
                }
            }
            if job.suspends {
                each!(A::V, A::V::LANES, |r, j, all| {
                    sums[r][j].store(
                        job.partials
                            .add(rows[r].partial + j * size_of::<A::V>())
                            .cast(),
                        all,
                    )
                });
            } else {
                A::finish(sums, job, rows, job.lanes);
            }
        }
    }
    job.upcoming = upcoming;
}

/// Dot products of `R` rows with `N` single columns, where both are dense along the sum.
#[inline(always)]
pub(super) unsafe fn dots<A: Arithmetic, const R: usize, const N: usize>(
    job: &mut Job<'_>,
    rows: &[Row],
) {
    let (len, lanes) = (job.steps[1], A::V::LANES);
    // SAFETY: the module's contract.
    unsafe {
        for rows in rows.as_chunks::<R>().0 {
            let mut sums = [[A::V::zero(); N]; R];
            macro_rules! step {
                ($index:expr, $count:expr) => {{
                    let mut columns = [A::V::zero(); N];
                    for (j, column) in columns.iter_mut().enumerate() {
                        let weights = job.weights.add(j * job.weights_step);
                        *column = vector(weights, $index, $count);
                        prefetch(weights.wrapping_add($index * size_of::<A::V>() + job.lookahead));
                    }
                    for r in 0..R {
                        let x = vector(job.src.add(rows[r].src), $index, $count);
                        for j in 0..N {
                            sums[r][j] = A::step(sums[r][j], x, columns[j]);
                        }
                    }
                }};
            }
            for index in 0..len / lanes {
                step!(index, lanes);
            }
            if len % lanes > 0 {
                step!(len / lanes, len % lanes);
            }
            let mut totals = [[A::V::zero(); 1]; R];
            for r in 0..R {
                totals[r][0] = A::V::totals(sums[r]);
            }
            A::finish(totals, job, rows, N);
        }
    }
}

/// Each column folds an input of its own.
#[inline(always)]
pub(super) unsafe fn channelwise<V: Vector, const R: usize, const N: usize>(
    job: &mut Job<'_>,
    rows: &[Row],
) {
    // SAFETY: the module's contract.
    unsafe {
        for rows in rows.as_chunks::<R>().0 {
            let mut sums: Tile<V, R, N>;
            macro_rules! fold {
                ($T:ty, $start:expr, |$sum:ident, $x:ident, $weight:ident| $step:expr) => {{
                    sums = $start;
                    for run in job.runs {
                        let (src, weights) = (
                            job.src.wrapping_add(run.src),
                            job.weights.wrapping_add(run.first * job.weights_step),
                        );
                        for j in 0..N {
                            let count = if j + 1 == N { job.lanes } else { V::LANES };
                            let $weight: V = vector(weights, j, V::LANES);
                            for r in 0..R {
                                let from =
                                    src.wrapping_add(rows[r].src).add(j * V::LANES * <$T>::SIZE);
                                let ($sum, $x) =
                                    (sums[r][j], <$T as Element>::load::<V>(from, count));
                                sums[r][j] = $step;
                            }
                        }
                    }
                }};
            }
            let lowest = [[V::splat(f32::NEG_INFINITY); N]; R];
            match job.channelwise {
                Channelwise::Weighted(Stored::U8) => {
                    fold!(u8, starting_sums(job), |sum, x, weight| x
                        .mul_add(weight, sum))
                }
                Channelwise::Weighted(Stored::S8) => {
                    fold!(i8, starting_sums(job), |sum, x, weight| x
                        .mul_add(weight, sum))
                }
                Channelwise::Weighted(Stored::Bf16) => {
                    fold!(half::bf16, [[V::zero(); N]; R], |sum, x, weight| x
                        .mul_add(weight, sum))
                }
                Channelwise::Weighted(_) => fold!(f32, [[V::zero(); N]; R], |sum, x, weight| x
                    .mul_add(weight, sum)),
                Channelwise::Max(Stored::Bf16) => {
                    fold!(half::bf16, lowest, |most, x, _weight| most.max_or_nan(x))
                }
                Channelwise::Max(_) => fold!(f32, lowest, |most, x, _weight| most.max_or_nan(x)),
                Channelwise::MaxBytes { signed: false } => {
                    fold!(f32, [[V::zero(); N]; R], |most, x, _weight| most
                        .max_bytes::<false>(x))
                }
                Channelwise::MaxBytes { signed: true } => {
                    fold!(f32, [[V::bits(0x8080_8080); N]; R], |most, x, _weight| most
                        .max_bytes::<true>(x))
                }
            }
            match job.finish.stored {
                _ if job.finish.raw => store(sums, job, rows, job.lanes),
                Stored::U8 | Stored::S8 => finish_bytes(sums, job, rows, job.lanes),
                _ => finish_bf16(sums, job, rows, job.lanes),
            }
        }
    }
}
