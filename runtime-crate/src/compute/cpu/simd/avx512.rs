//! AVX-512 vectors.

use std::arch::asm;
use std::arch::x86_64::*;

use super::{Real, Vector, intrinsics, operators};

#[derive(Clone, Copy)]
pub(in super::super) struct Avx512(pub __m512);

#[derive(Clone, Copy)]
pub(in super::super) struct Avx512F64(__m512d);

// SAFETY: the types are used only where their instructions exist.
operators!(Avx512, |a, b| Add add unsafe { _mm512_add_ps(a, b) }, Sub sub unsafe { _mm512_sub_ps(a, b) },
    Mul mul unsafe { _mm512_mul_ps(a, b) }, Div div unsafe { _mm512_div_ps(a, b) });
operators!(Avx512F64, |a, b| Add add unsafe { _mm512_add_pd(a, b) }, Mul mul unsafe { _mm512_mul_pd(a, b) });

#[inline(always)]
fn first(count: usize) -> u16 {
    ((1_u32 << count) - 1) as u16
}

impl Avx512 {
    intrinsics! {
        fn int(self) -> __m512i = _mm512_castps_si512(self.0);
        fn of_int(lanes: __m512i) -> Self = Self(_mm512_castsi512_ps(lanes));
    }

    /// Adds the products of each lane's four u8 in `a` and four s8 in `b`. It needs VNNI.
    #[inline(always)]
    pub unsafe fn add_byte_products(self, a: Self, b: Self) -> Self {
        // SAFETY: the caller's.
        Self::of_int(unsafe { _mm512_dpbusd_epi32(self.int(), a.int(), b.int()) })
    }

    /// Adds the products of each lane's two bf16 in `a` and in `b`. It needs AVX512-BF16.
    #[inline(always)]
    pub unsafe fn add_bf16_products(self, a: Self, b: Self) -> Self {
        // SAFETY: the caller's; any bits are valid bf16.
        unsafe {
            let a = std::mem::transmute::<__m512, __m512bh>(a.0);
            Self(_mm512_dpbf16_ps(
                self.0,
                a,
                std::mem::transmute::<__m512, __m512bh>(b.0),
            ))
        }
    }
}

/// Written as assembly so that code compiled for plain AVX-512 can inline it.
#[inline]
#[target_feature(enable = "avx512f")]
unsafe fn narrow_to_bf16(x: __m512) -> __m256i {
    let narrow;
    // SAFETY: the caller has checked for the instruction.
    unsafe {
        asm!("vcvtneps2bf16 {}, {}", lateout(ymm_reg) narrow, in(zmm_reg) x, options(pure, nomem, nostack, preserves_flags));
    }
    narrow
}

#[inline]
#[target_feature(enable = "avx512f")]
unsafe fn narrow_two_to_bf16(low: __m512, high: __m512) -> __m512 {
    let narrow;
    // SAFETY: the caller has checked for the instruction.
    unsafe {
        asm!("vcvtne2ps2bf16 {}, {}, {}", lateout(zmm_reg) narrow, in(zmm_reg) high, in(zmm_reg) low, options(pure, nomem, nostack, preserves_flags));
    }
    narrow
}

/// Exchanges the 128-bit quarters of four vectors like a 4 × 4 matrix.
#[inline(always)]
unsafe fn turn_quarters([a, b, c, d]: [__m512; 4]) -> [__m512; 4] {
    // SAFETY: the caller is compiled for AVX-512.
    unsafe {
        let (even_ab, odd_ab) = (
            _mm512_shuffle_f32x4::<0x88>(a, b),
            _mm512_shuffle_f32x4::<0xdd>(a, b),
        );
        let (even_cd, odd_cd) = (
            _mm512_shuffle_f32x4::<0x88>(c, d),
            _mm512_shuffle_f32x4::<0xdd>(c, d),
        );
        [
            _mm512_shuffle_f32x4::<0x88>(even_ab, even_cd),
            _mm512_shuffle_f32x4::<0x88>(odd_ab, odd_cd),
            _mm512_shuffle_f32x4::<0xdd>(even_ab, even_cd),
            _mm512_shuffle_f32x4::<0xdd>(odd_ab, odd_cd),
        ]
    }
}

// SAFETY, for every method: the caller vouches for `count` lanes, and masks spare the others.
impl Real for Avx512 {
    type Scalar = f32;
    const LANES: usize = 16;

    intrinsics! {
        fn splat(value: f32) -> Self = Self(_mm512_set1_ps(value));
        fn mul_add(self, factor: Self, addend: Self) -> Self = Self(_mm512_fmadd_ps(self.0, factor.0, addend.0));
        fn total(self) -> f32 = _mm512_reduce_add_ps(self.0);
    }

    #[inline(always)]
    fn totals<const N: usize>(vectors: [Self; N]) -> Self {
        const { assert!(N <= 4) };
        let mut four = [Self::zero().0; 4];
        for (to, from) in four.iter_mut().zip(&vectors) {
            *to = from.0;
        }
        let [a, b, c, d] = four;
        Self(unsafe {
            let ab = _mm512_add_ps(_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
            let cd = _mm512_add_ps(_mm512_unpacklo_ps(c, d), _mm512_unpackhi_ps(c, d));
            let all = _mm512_add_ps(
                _mm512_shuffle_ps::<0x44>(ab, cd),
                _mm512_shuffle_ps::<0xee>(ab, cd),
            );
            let half = _mm512_add_ps(all, _mm512_shuffle_f32x4::<0x4e>(all, all));
            _mm512_add_ps(half, _mm512_shuffle_f32x4::<0xb1>(half, half))
        })
    }

    #[inline(always)]
    unsafe fn load(from: *const f32, count: usize) -> Self {
        Self(unsafe { _mm512_maskz_loadu_ps(first(count), from) })
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32, count: usize) {
        unsafe { _mm512_mask_storeu_ps(to, first(count), self.0) }
    }

    #[inline(always)]
    unsafe fn transpose(
        from: *const f32,
        from_step: usize,
        to: *mut f32,
        to_step: usize,
        [rows, columns]: [usize; 2],
    ) {
        unsafe {
            let mut quads = [[_mm512_setzero_ps(); 4]; 4];
            #[allow(clippy::needless_range_loop, reason = "it is the inner index")]
            for group in 0..4 {
                let mut lines = [_mm512_setzero_ps(); 4];
                for (i, line) in lines.iter_mut().enumerate() {
                    *line =
                        Self::load(from.add((4 * group + i).min(rows - 1) * from_step), columns).0;
                }
                let [a, b, c, d] = lines;
                let (low_ab, high_ab) = (_mm512_unpacklo_ps(a, b), _mm512_unpackhi_ps(a, b));
                let (low_cd, high_cd) = (_mm512_unpacklo_ps(c, d), _mm512_unpackhi_ps(c, d));
                quads[0][group] = _mm512_shuffle_ps::<0x44>(low_ab, low_cd);
                quads[1][group] = _mm512_shuffle_ps::<0xee>(low_ab, low_cd);
                quads[2][group] = _mm512_shuffle_ps::<0x44>(high_ab, high_cd);
                quads[3][group] = _mm512_shuffle_ps::<0xee>(high_ab, high_cd);
            }
            for (i, &quad) in quads.iter().enumerate() {
                for (quarter, &line) in turn_quarters(quad).iter().enumerate() {
                    if 4 * quarter + i < columns {
                        Self(line).store(to.add((4 * quarter + i) * to_step), rows);
                    }
                }
            }
        }
    }
}

// SAFETY: as above.
impl Real for Avx512F64 {
    type Scalar = f64;
    const LANES: usize = 8;

    intrinsics! {
        fn splat(value: f64) -> Self = Self(_mm512_set1_pd(value));
        fn mul_add(self, factor: Self, addend: Self) -> Self = Self(_mm512_fmadd_pd(self.0, factor.0, addend.0));
        fn total(self) -> f64 = _mm512_reduce_add_pd(self.0);
    }

    #[inline(always)]
    unsafe fn load(from: *const f64, count: usize) -> Self {
        Self(unsafe { _mm512_maskz_loadu_pd(first(count) as u8, from) })
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f64, count: usize) {
        unsafe { _mm512_mask_storeu_pd(to, first(count) as u8, self.0) }
    }

    #[inline(always)]
    unsafe fn transpose(
        from: *const f64,
        from_step: usize,
        to: *mut f64,
        to_step: usize,
        [rows, columns]: [usize; 2],
    ) {
        unsafe {
            let mut pairs = [[_mm512_setzero_ps(); 4]; 2];
            #[allow(clippy::needless_range_loop, reason = "it is the inner index")]
            for group in 0..4 {
                let a = Self::load(from.add((2 * group).min(rows - 1) * from_step), columns).0;
                let b = Self::load(from.add((2 * group + 1).min(rows - 1) * from_step), columns).0;
                pairs[0][group] = _mm512_castpd_ps(_mm512_unpacklo_pd(a, b));
                pairs[1][group] = _mm512_castpd_ps(_mm512_unpackhi_pd(a, b));
            }
            for (i, &pair) in pairs.iter().enumerate() {
                for (quarter, &line) in turn_quarters(pair).iter().enumerate() {
                    if 2 * quarter + i < columns {
                        Self(_mm512_castps_pd(line))
                            .store(to.add((2 * quarter + i) * to_step), rows);
                    }
                }
            }
        }
    }
}

// SAFETY: as above.
impl Vector for Avx512 {
    type F64 = Avx512F64;
    type Mask = __mmask16;

    intrinsics! {
        fn max(self, other: Self) -> Self = Self(_mm512_max_ps(self.0, other.0));
        fn min(self, other: Self) -> Self = Self(_mm512_min_ps(self.0, other.0));
        fn sqrt(self) -> Self = Self(_mm512_sqrt_ps(self.0));
        fn round(self) -> Self = Self(_mm512_roundscale_ps::<_MM_FROUND_NO_EXC>(self.0));
        fn largest(self) -> f32 = _mm512_reduce_max_ps(self.0);
        fn less(self, other: Self) -> __mmask16 = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, other.0);
        fn equal(self, other: Self) -> __mmask16 = _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(self.0, other.0);
        fn select(mask: __mmask16, yes: Self, no: Self) -> Self = Self(_mm512_mask_blend_ps(mask, no.0, yes.0));
        fn and(self, other: Self) -> Self = Self(_mm512_and_ps(self.0, other.0));
        fn or(self, other: Self) -> Self = Self(_mm512_or_ps(self.0, other.0));
        fn xor(self, other: Self) -> Self = Self(_mm512_xor_ps(self.0, other.0));
        fn to_int(self) -> Self = Self::of_int(_mm512_cvtps_epi32(self.0));
        fn int_to_float(self) -> Self = Self(_mm512_cvtepi32_ps(self.int()));
        fn add_int(self, other: Self) -> Self = Self::of_int(_mm512_add_epi32(self.int(), other.int()));
        fn shift_left(self, bits: u32) -> Self = Self::of_int(_mm512_sllv_epi32(self.int(), Self::bits(bits).int()));
        fn shift_right(self, bits: u32) -> Self = Self::of_int(_mm512_srlv_epi32(self.int(), Self::bits(bits).int()));
        fn multiply_pairs(self, other: Self) -> Self = Self::of_int(_mm512_madd_epi16(self.int(), other.int()));
        fn times_power_of_two(self, exponent: Self) -> Self = Self(_mm512_scalef_ps(self.0, exponent.0));
    }

    #[inline(always)]
    fn max_bytes<const SIGNED: bool>(self, other: Self) -> Self {
        let (a, b) = (self.int(), other.int());
        Self::of_int(unsafe {
            if SIGNED {
                _mm512_max_epi8(a, b)
            } else {
                _mm512_max_epu8(a, b)
            }
        })
    }

    #[inline(always)]
    unsafe fn load_narrow<const BYTES: usize, const SIGNED: bool>(
        from: *const u8,
        count: usize,
    ) -> Self {
        Self::of_int(unsafe {
            if BYTES == 1 {
                let narrow = _mm_maskz_loadu_epi8(first(count), from.cast());
                if SIGNED {
                    _mm512_cvtepi8_epi32(narrow)
                } else {
                    _mm512_cvtepu8_epi32(narrow)
                }
            } else {
                let narrow = _mm256_maskz_loadu_epi16(first(count), from.cast());
                if SIGNED {
                    _mm512_cvtepi16_epi32(narrow)
                } else {
                    _mm512_cvtepu16_epi32(narrow)
                }
            }
        })
    }

    #[inline(always)]
    unsafe fn store_narrow<const BYTES: usize>(self, to: *mut u8, count: usize) {
        unsafe {
            if BYTES == 1 {
                _mm_mask_storeu_epi8(to.cast(), first(count), _mm512_cvtepi32_epi8(self.int()));
            } else {
                _mm256_mask_storeu_epi16(
                    to.cast(),
                    first(count),
                    _mm512_cvtepi32_epi16(self.int()),
                );
            }
        }
    }

    #[inline(always)]
    unsafe fn load_f16(from: *const u8, count: usize) -> Self {
        Self(unsafe { _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(first(count), from.cast())) })
    }

    #[inline(always)]
    unsafe fn store_f16(self, to: *mut u8, count: usize) {
        unsafe {
            let narrow = _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0);
            _mm256_mask_storeu_epi16(to.cast(), first(count), narrow);
        }
    }

    #[inline(always)]
    unsafe fn store_native_bf16(self, to: *mut u8, count: usize) {
        unsafe { _mm256_mask_storeu_epi16(to.cast(), first(count), narrow_to_bf16(self.0)) }
    }

    #[inline(always)]
    unsafe fn store_two_native_bf16(self, next: Self, to: *mut u8) {
        unsafe { _mm512_storeu_ps(to.cast(), narrow_two_to_bf16(self.0, next.0)) }
    }
}
