//! AVX2 vectors.

use std::arch::x86_64::*;

use super::{Real, Vector, intrinsics, operators, read_part, write_part};

#[derive(Clone, Copy)]
pub(in super::super) struct Avx2(__m256);

#[derive(Clone, Copy)]
pub(in super::super) struct Avx2F64(__m256d);

// SAFETY: the types are used only where their instructions exist.
operators!(Avx2, |a, b| Add add unsafe { _mm256_add_ps(a, b) }, Sub sub unsafe { _mm256_sub_ps(a, b) },
    Mul mul unsafe { _mm256_mul_ps(a, b) }, Div div unsafe { _mm256_div_ps(a, b) });
operators!(Avx2F64, |a, b| Add add unsafe { _mm256_add_pd(a, b) }, Mul mul unsafe { _mm256_mul_pd(a, b) });

/// The compiler would see through the intrinsic, and repeat for each byte what made `bytes`.
#[inline]
#[target_feature(enable = "avx2")]
fn shuffle_bytes(bytes: __m256i, places: __m256i) -> __m256i {
    let shuffled;
    // SAFETY: it touches only these registers.
    unsafe {
        std::arch::asm!("vpshufb {}, {}, {}", lateout(ymm_reg) shuffled, in(ymm_reg) bytes, in(ymm_reg) places,
            options(pure, nomem, nostack, preserves_flags))
    };
    shuffled
}

impl Avx2 {
    intrinsics! {
        fn int(self) -> __m256i = _mm256_castps_si256(self.0);
        fn of_int(lanes: __m256i) -> Self = Self(_mm256_castsi256_ps(lanes));
        fn first(count: usize) -> __m256i = _mm256_cmpgt_epi32(Self::bits(count as u32).int(), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        fn halves(self) -> [__m128; 2] = [_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0)];
    }
}

// SAFETY, for every method: the caller vouches for `count` lanes, and no other is touched.
impl Real for Avx2 {
    type Scalar = f32;
    const LANES: usize = 8;

    intrinsics! {
        fn splat(value: f32) -> Self = Self(_mm256_set1_ps(value));
        fn mul_add(self, factor: Self, addend: Self) -> Self = Self(_mm256_fmadd_ps(self.0, factor.0, addend.0));
        fn total(self) -> f32 = {
            let [low, high] = self.halves();
            let four = _mm_add_ps(low, high);
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        };
    }

    #[inline(always)]
    unsafe fn load(from: *const f32, count: usize) -> Self {
        Self(unsafe {
            if count == 8 {
                _mm256_loadu_ps(from)
            } else {
                _mm256_maskload_ps(from, Self::first(count))
            }
        })
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32, count: usize) {
        unsafe {
            if count == 8 {
                _mm256_storeu_ps(to, self.0)
            } else {
                _mm256_maskstore_ps(to, Self::first(count), self.0)
            }
        }
    }

    /// AMD's masked stores take tens of cycles.
    #[inline(always)]
    unsafe fn store_soon(self, mut to: *mut f32, count: usize) {
        let [mut rest, high] = self.halves();
        unsafe {
            if count == 8 {
                return _mm256_storeu_ps(to, self.0);
            }
            if count & 4 != 0 {
                _mm_storeu_ps(to, rest);
                (rest, to) = (high, to.add(4));
            }
            if count & 2 != 0 {
                _mm_storeu_si64(to.cast(), _mm_castps_si128(rest));
                (rest, to) = (_mm_movehl_ps(rest, rest), to.add(2));
            }
            if count & 1 != 0 {
                _mm_store_ss(to, rest);
            }
        }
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
            let mut pairs = [[_mm256_setzero_ps(); 2]; 4];
            #[allow(clippy::needless_range_loop, reason = "it is the inner index")]
            for group in 0..2 {
                let mut lines = [_mm256_setzero_ps(); 4];
                for (i, line) in lines.iter_mut().enumerate() {
                    *line =
                        Self::load(from.add((4 * group + i).min(rows - 1) * from_step), columns).0;
                }
                let [a, b, c, d] = lines;
                let (low_ab, high_ab) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                let (low_cd, high_cd) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                pairs[0][group] = _mm256_shuffle_ps::<0x44>(low_ab, low_cd);
                pairs[1][group] = _mm256_shuffle_ps::<0xee>(low_ab, low_cd);
                pairs[2][group] = _mm256_shuffle_ps::<0x44>(high_ab, high_cd);
                pairs[3][group] = _mm256_shuffle_ps::<0xee>(high_ab, high_cd);
            }
            for (i, &[a, b]) in pairs.iter().enumerate() {
                if i < columns {
                    Self(_mm256_permute2f128_ps::<0x20>(a, b)).store(to.add(i * to_step), rows);
                }
                if i + 4 < columns {
                    Self(_mm256_permute2f128_ps::<0x31>(a, b))
                        .store(to.add((i + 4) * to_step), rows);
                }
            }
        }
    }
}

// SAFETY: as above.
impl Real for Avx2F64 {
    type Scalar = f64;
    const LANES: usize = 4;

    intrinsics! {
        fn splat(value: f64) -> Self = Self(_mm256_set1_pd(value));
        fn mul_add(self, factor: Self, addend: Self) -> Self = Self(_mm256_fmadd_pd(self.0, factor.0, addend.0));
        fn total(self) -> f64 = {
            let two = _mm_add_pd(_mm256_castpd256_pd128(self.0), _mm256_extractf128_pd::<1>(self.0));
            _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)))
        };
    }

    #[inline(always)]
    unsafe fn load(from: *const f64, count: usize) -> Self {
        Self(unsafe { _mm256_castps_pd(Avx2::load(from.cast(), 2 * count).0) })
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f64, count: usize) {
        unsafe { Avx2(_mm256_castpd_ps(self.0)).store(to.cast(), 2 * count) }
    }

    #[inline(always)]
    unsafe fn store_soon(self, to: *mut f64, count: usize) {
        unsafe { Avx2(_mm256_castpd_ps(self.0)).store_soon(to.cast(), 2 * count) }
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
            let mut lines = [_mm256_setzero_pd(); 4];
            for (i, line) in lines.iter_mut().enumerate() {
                *line = Self::load(from.add(i.min(rows - 1) * from_step), columns).0;
            }
            let [a, b, c, d] = lines;
            let pairs = [
                [_mm256_unpacklo_pd(a, b), _mm256_unpacklo_pd(c, d)],
                [_mm256_unpackhi_pd(a, b), _mm256_unpackhi_pd(c, d)],
            ];
            for (i, &[a, b]) in pairs.iter().enumerate() {
                if i < columns {
                    Self(_mm256_permute2f128_pd::<0x20>(a, b))
                        .store_soon(to.add(i * to_step), rows);
                }
                if i + 2 < columns {
                    Self(_mm256_permute2f128_pd::<0x31>(a, b))
                        .store_soon(to.add((i + 2) * to_step), rows);
                }
            }
        }
    }
}

// SAFETY: as above.
impl Vector for Avx2 {
    type F64 = Avx2F64;
    type Mask = __m256;

    intrinsics! {
        fn max(self, other: Self) -> Self = Self(_mm256_max_ps(self.0, other.0));
        fn min(self, other: Self) -> Self = Self(_mm256_min_ps(self.0, other.0));
        fn sqrt(self) -> Self = Self(_mm256_sqrt_ps(self.0));
        fn round(self) -> Self = Self(_mm256_round_ps::<_MM_FROUND_NO_EXC>(self.0));
        fn less(self, other: Self) -> __m256 = _mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0);
        fn equal(self, other: Self) -> __m256 = _mm256_cmp_ps::<_CMP_EQ_OQ>(self.0, other.0);
        fn select(mask: __m256, yes: Self, no: Self) -> Self = Self(_mm256_blendv_ps(no.0, yes.0, mask));
        fn and(self, other: Self) -> Self = Self(_mm256_and_ps(self.0, other.0));
        fn or(self, other: Self) -> Self = Self(_mm256_or_ps(self.0, other.0));
        fn xor(self, other: Self) -> Self = Self(_mm256_xor_ps(self.0, other.0));
        fn to_int(self) -> Self = Self::of_int(_mm256_cvtps_epi32(self.0));
        fn int_to_float(self) -> Self = Self(_mm256_cvtepi32_ps(self.int()));
        fn add_int(self, other: Self) -> Self = Self::of_int(_mm256_add_epi32(self.int(), other.int()));
        fn shift_left(self, bits: u32) -> Self = Self::of_int(_mm256_sllv_epi32(self.int(), Self::bits(bits).int()));
        fn shift_right(self, bits: u32) -> Self = Self::of_int(_mm256_srlv_epi32(self.int(), Self::bits(bits).int()));
        fn multiply_pairs(self, other: Self) -> Self = Self::of_int(_mm256_madd_epi16(self.int(), other.int()));
        fn raise_byte(self, place: u32) -> Self = {
            let [a, b, c, d] = [place, place + 4, place + 8, place + 12].map(|byte| (byte << 24 | 0x80_8080) as i32);
            Self::of_int(shuffle_bytes(self.int(), _mm256_setr_epi32(a, b, c, d, a, b, c, d)))
        };
        fn largest(self) -> f32 = {
            let [low, high] = self.halves();
            let four = _mm_max_ps(low, high);
            let two = _mm_max_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)))
        };
    }

    #[inline(always)]
    fn max_bytes<const SIGNED: bool>(self, other: Self) -> Self {
        let (a, b) = (self.int(), other.int());
        Self::of_int(unsafe {
            if SIGNED {
                _mm256_max_epi8(a, b)
            } else {
                _mm256_max_epu8(a, b)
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
                let narrow = _mm_cvtsi64_si128(read_part(from, count));
                if SIGNED {
                    _mm256_cvtepi8_epi32(narrow)
                } else {
                    _mm256_cvtepu8_epi32(narrow)
                }
            } else {
                let narrow = read_part(from, 2 * count);
                if SIGNED {
                    _mm256_cvtepi16_epi32(narrow)
                } else {
                    _mm256_cvtepu16_epi32(narrow)
                }
            }
        })
    }

    #[inline(always)]
    unsafe fn store_narrow<const BYTES: usize>(self, to: *mut u8, count: usize) {
        unsafe {
            let [low, high] = self.and(Self::bits((1 << (8 * BYTES)) - 1)).halves();
            let words = _mm_packus_epi32(_mm_castps_si128(low), _mm_castps_si128(high));
            if BYTES == 1 {
                write_part(_mm_cvtsi128_si64(_mm_packus_epi16(words, words)), to, count);
            } else {
                write_part(words, to, 2 * count);
            }
        }
    }

    #[inline(always)]
    unsafe fn load_byte_pairs(from: *const u8) -> Self {
        Self::of_int(unsafe { _mm256_cvtepi8_epi16(_mm_loadu_si128(from.cast())) })
    }

    #[inline(always)]
    unsafe fn load_f16(from: *const u8, count: usize) -> Self {
        Self(unsafe { _mm256_cvtph_ps(read_part(from, 2 * count)) })
    }

    #[inline(always)]
    unsafe fn store_f16(self, to: *mut u8, count: usize) {
        unsafe {
            write_part(
                _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(self.0),
                to,
                2 * count,
            )
        }
    }
}
