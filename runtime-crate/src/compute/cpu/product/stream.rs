//! A few rows times [compact](super::compact) weights, which are decoded in registers as they arrive.
//!
//! Every function asks that the strip, the rows and the sums are valid.

use std::marker::PhantomData;

use super::super::simd::{Element, Vector, multiversion, prefetch};
use super::compact::{NIBBLES, Strip};
use super::microkernel::Row;

/// How far ahead the weights are fetched, in bytes.
const LOOKAHEAD: usize = 3072;

/// How the rows of a group are stored. `vector` is the first or the second of the strip.
pub(super) trait Code {
    const BITS: usize;
    /// What [`Self::of_eight`] gives is this many times too large.
    const EXCESS: f32 = 1.0;

    unsafe fn any<V: Vector>(group: *const u8, row: usize, vector: usize) -> V;

    /// One of eight rows, less `zero`, where `row` is known to the compiler.
    #[inline(always)]
    unsafe fn of_eight<V: Vector>(eight: *const u8, row: usize, vector: usize, zero: V) -> V {
        // SAFETY: the module's contract.
        unsafe { Self::any::<V>(eight, row, vector) - zero }
    }
}

pub(super) struct Whole<T>(PhantomData<T>);

impl<T: Element> Code for Whole<T> {
    const BITS: usize = 8 * T::SIZE;

    #[inline(always)]
    unsafe fn any<V: Vector>(group: *const u8, row: usize, vector: usize) -> V {
        // SAFETY: the module's contract.
        unsafe { T::load(group.add((2 * row + vector) * V::LANES * T::SIZE), V::LANES) }
    }
}

pub(super) struct Nibbles;

impl Code for Nibbles {
    const BITS: usize = 4;

    #[inline(always)]
    unsafe fn any<V: Vector>(group: *const u8, row: usize, vector: usize) -> V {
        // SAFETY: the module's contract.
        let lanes = unsafe {
            V::load(
                group.cast::<V>().add(row / NIBBLES * 2 + vector).cast(),
                V::LANES,
            )
        };
        lanes
            .shift_right((row % NIBBLES * 4) as u32)
            .and(V::bits(15))
            .int_to_float()
    }

    /// It converts a nibble where it lies, which saves most shifts.
    #[inline(always)]
    unsafe fn of_eight<V: Vector>(eight: *const u8, row: usize, vector: usize, zero: V) -> V {
        // SAFETY: the module's contract.
        let lanes = unsafe { V::load(eight.cast::<V>().add(vector).cast(), V::LANES) };
        let (half, place) = (
            if row < 4 {
                lanes
            } else {
                lanes.shift_right(16)
            },
            1 << (row % 4 * 4),
        );
        let multiple = half.and(V::bits(15 * place)).int_to_float();
        match place {
            1 => multiple - zero,
            _ => multiple.mul_add(V::splat(1.0 / place as f32), V::zero() - zero),
        }
    }
}

/// 4-bit weights whose zero point is 8. At the top of a lane they are signed integers, which need
/// no subtraction, but their sums may overflow where the true ones would not.
pub(super) struct CentredNibbles;

impl Code for CentredNibbles {
    const BITS: usize = 4;
    const EXCESS: f32 = (1 << 28) as f32;

    #[inline(always)]
    unsafe fn any<V: Vector>(group: *const u8, row: usize, vector: usize) -> V {
        // SAFETY: the module's contract.
        unsafe { Nibbles::any(group, row, vector) }
    }

    #[inline(always)]
    unsafe fn of_eight<V: Vector>(eight: *const u8, row: usize, vector: usize, _: V) -> V {
        // SAFETY: the module's contract.
        let lanes = unsafe { V::load(eight.cast::<V>().add(vector).cast(), V::LANES) };
        let high = if row % 2 == 1 {
            lanes
        } else {
            lanes.shift_left(4)
        };
        // Flipping the top bit of a nibble takes 8 from it.
        let bytes = high.and(V::bits(0xf0f0_f0f0)).xor(V::bits(0x8080_8080));
        bytes.raise_byte(row as u32 / 2).int_to_float()
    }
}

/// Evaluates `$body` with `$C` as the [`Code`] of a stored type, or of none for 4 bits.
macro_rules! with_code {
    ($stored:expr, $C:ident => $body:expr) => {
        with_code!(@ $stored, $C, $body, Bf16 half::bf16, F16 half::f16, S8 i8, U8 u8, F32 f32)
    };
    (@ $stored:expr, $C:ident, $body:expr, $($name:ident $T:ty),+) => {
        match $stored {
            $(Some(Stored::$name) => {
                type $C = stream::Whole<$T>;
                $body
            })+
            _ => {
                type $C = stream::Nibbles;
                $body
            }
        }
    };
}
pub(super) use with_code;

/// `R` rows, each of whose sums has `CHAINS` chains so that the multipliers never wait. Says whether
/// all results are finite.
#[inline(always)]
unsafe fn tile<V: Vector, C: Code, const R: usize, const CHAINS: usize>(
    strip: &Strip,
    steps: usize,
    src: *const u8,
    rows: &[Row],
    sums: *mut u8,
) -> bool {
    let (size, eight_bytes) = (strip.groups.size, 2 * V::LANES * C::BITS);
    let (mut starts, mut totals) = ([src.cast::<f32>(); R], [[V::zero(); 2]; R]);
    // SAFETY: the module's contract.
    unsafe {
        for (r, start) in starts.iter_mut().enumerate() {
            *start = src.add(rows[r.min(rows.len() - 1)].src).cast();
        }
        let (mut group, mut first) = (0, 0);
        while first < steps {
            let (weights, count) = (
                strip.start.add(group * strip.group_bytes),
                size.min(steps - first),
            );
            // Lanes past the last column hold anything, and are dropped.
            let mut zeros = [V::splat(8.0); 2];
            if C::EXCESS == 1.0 {
                for (j, zero) in zeros.iter_mut().enumerate() {
                    *zero = strip.groups.of(group, j * V::LANES, V::LANES)[1];
                }
            }
            let mut chains = [[[V::zero(); 2]; R]; CHAINS];
            for eight in 0..count / 8 {
                let at = weights.add(eight * eight_bytes);
                for line in 0..eight_bytes.div_ceil(64) {
                    prefetch(at.wrapping_add(LOOKAHEAD + 64 * line));
                }
                macro_rules! rows {
                    ($($i:literal)+) => {$(
                        let columns = [C::of_eight(at, $i, 0, zeros[0]), C::of_eight(at, $i, 1, zeros[1])];
                        add(&mut chains[$i % CHAINS], &starts, first + 8 * eight + $i, columns);
                    )+};
                }
                rows!(0 1 2 3 4 5 6 7);
            }
            for row in count - count % 8..count {
                let columns = [
                    (C::any::<V>(weights, row, 0) - zeros[0]) * V::splat(C::EXCESS),
                    (C::any::<V>(weights, row, 1) - zeros[1]) * V::splat(C::EXCESS),
                ];
                add(&mut chains[0], &starts, first + row, columns);
            }
            for (r, total) in totals.iter_mut().enumerate() {
                for j in 0..2 {
                    let mut sum = chains[0][r][j];
                    for chain in &chains[1..] {
                        sum = sum + chain[r][j];
                    }
                    let scale = strip.groups.of(group, j * V::LANES, V::LANES)[0];
                    total[j] = (sum * V::splat(1.0 / C::EXCESS)).mul_add(scale, total[j]);
                }
            }
            (group, first) = (group + 1, first + count);
        }
        let mut probe = V::zero();
        for (r, total) in totals.iter().enumerate() {
            probe = probe
                + total[0].first_or(strip.columns.min(V::LANES), 0.0)
                + total[1].first_or(strip.columns.saturating_sub(V::LANES), 0.0);
            if let Some(row) = rows.get(r) {
                let to = sums.add(row.partial).cast::<f32>();
                total[0].store(to, V::LANES);
                total[1].store(to.add(V::LANES), V::LANES);
            }
        }
        probe.total().is_finite()
    }
}

#[inline(always)]
unsafe fn add<V: Vector, const R: usize>(
    sums: &mut [[V; 2]; R],
    starts: &[*const f32; R],
    step: usize,
    columns: [V; 2],
) {
    for (sums, start) in sums.iter_mut().zip(starts) {
        // SAFETY: the module's contract.
        let x = V::splat(unsafe { *start.add(step) });
        *sums = [
            x.mul_add(columns[0], sums[0]),
            x.mul_add(columns[1], sums[1]),
        ];
    }
}

multiversion! {
    /// Says whether all sums are finite.
    pub(super) unsafe fn multiply<V, C: Code>(strip: &Strip, steps: usize, src: *const u8, rows: &[Row], sums: *mut u8) -> bool {
        let mut finite = true;
        for rows in rows.chunks(4) {
            finite &= match rows.len() {
                1 => tile::<V, C, 1, 2>(strip, steps, src, rows, sums),
                2 => tile::<V, C, 2, 1>(strip, steps, src, rows, sums),
                _ => tile::<V, C, 4, 1>(strip, steps, src, rows, sums),
            };
        }
        finite
    }
}
