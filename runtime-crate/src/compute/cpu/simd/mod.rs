//! One vector type per instruction set, so that each kernel is written once.
//!
//! A vector type's methods run its instructions. Only [`multiversion!`] and the tables of
//! microkernels name those types, and only after [`Cpu`](super::arch::Cpu) has allowed them.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod element;
pub(super) mod math;
mod portable;

use std::ops::{Add, Div, Mul, Sub};

#[cfg(target_arch = "x86_64")]
pub(super) use avx2::Avx2;
#[cfg(target_arch = "x86_64")]
pub(super) use avx512::Avx512;
pub(super) use element::{Element, NativeBf16, Stored, with_element};
pub(super) use portable::Portable;

/// What vectors of f32 and of f64 share.
pub(super) trait Real: Copy + Add<Output = Self> + Mul<Output = Self> {
    type Scalar: Scalar;
    const LANES: usize;

    fn splat(value: Self::Scalar) -> Self;
    /// Reads the first `count` lanes, at most all; the others are zero.
    unsafe fn load(from: *const Self::Scalar, count: usize) -> Self;
    /// Writes the first `count` lanes.
    unsafe fn store(self, to: *mut Self::Scalar, count: usize);
    /// The same, in more code that is quicker for a part of a vector.
    #[inline(always)]
    unsafe fn store_soon(self, to: *mut Self::Scalar, count: usize) {
        // SAFETY: the caller's.
        unsafe { self.store(to, count) }
    }
    /// `self * factor + addend`.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// The sum of the lanes.
    fn total(self) -> Self::Scalar;
    /// Turns a block of at most `LANES` rows and columns; steps count elements.
    unsafe fn transpose(
        from: *const Self::Scalar,
        from_step: usize,
        to: *mut Self::Scalar,
        to_step: usize,
        size: [usize; 2],
    ) {
        for row in 0..size[0] {
            for column in 0..size[1] {
                // SAFETY: the caller vouches for both blocks.
                unsafe { *to.add(column * to_step + row) = *from.add(row * from_step + column) };
            }
        }
    }

    /// The sums of the lanes of at most `LANES` vectors, in the first lanes.
    #[inline(always)]
    fn totals<const N: usize>(vectors: [Self; N]) -> Self {
        let mut totals = [Self::Scalar::default(); 16];
        for (total, vector) in totals.iter_mut().zip(vectors) {
            *total = vector.total();
        }
        // SAFETY: no vector has more than 16 lanes.
        unsafe { Self::load(totals.as_ptr(), Self::LANES) }
    }

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(Self::Scalar::default())
    }
}

/// f32 or f64, with its vector for each instruction set.
pub(super) trait Scalar:
    bytemuck::Pod + Default + PartialEq + Add<Output = Self> + Mul<Output = Self> + Send + Sync
{
    type Like<V: Vector>: Real<Scalar = Self>;

    fn from_f64(value: f64) -> Self;
}

impl Scalar for f32 {
    type Like<V: Vector> = V;

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }
}

impl Scalar for f64 {
    type Like<V: Vector> = V::F64;

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }
}

/// Lanes of 32 bits: f32, or s32 where a method says so.
pub(super) trait Vector:
    Real<Scalar = f32> + Sub<Output = Self> + Div<Output = Self>
{
    type F64: Real<Scalar = f64>;
    type Mask: Copy;

    /// `other` where either is NaN.
    fn max(self, other: Self) -> Self;
    /// `other` where either is NaN.
    fn min(self, other: Self) -> Self;
    fn sqrt(self) -> Self;
    /// To the nearest integer, ties to even.
    fn round(self) -> Self;
    /// The largest lane, if none is NaN.
    fn largest(self) -> f32;
    fn less(self, other: Self) -> Self::Mask;
    fn equal(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    /// Rounds to s32; the result is unspecified out of range.
    fn to_int(self) -> Self;
    fn int_to_float(self) -> Self;
    fn add_int(self, other: Self) -> Self;
    fn shift_left(self, bits: u32) -> Self;
    /// Shifts zeros in.
    fn shift_right(self, bits: u32) -> Self;
    /// The s32 sum of the products of each lane's two s16 halves.
    fn multiply_pairs(self, other: Self) -> Self;
    /// The maximum of each byte.
    fn max_bytes<const SIGNED: bool>(self, other: Self) -> Self;
    /// Widens `count` integers of one or two bytes to s32.
    unsafe fn load_narrow<const BYTES: usize, const SIGNED: bool>(
        from: *const u8,
        count: usize,
    ) -> Self;
    /// Stores the low one or two bytes of `count` lanes.
    unsafe fn store_narrow<const BYTES: usize>(self, to: *mut u8, count: usize);
    unsafe fn load_f16(from: *const u8, count: usize) -> Self;
    unsafe fn store_f16(self, to: *mut u8, count: usize);

    /// Moves the byte at `place` of each lane to its top, with zeros below.
    #[inline(always)]
    fn raise_byte(self, place: u32) -> Self {
        self.shift_left(24 - 8 * place).and(Self::bits(0xff << 24))
    }

    /// Widens two s8 for each lane to s16.
    #[inline(always)]
    unsafe fn load_byte_pairs(from: *const u8) -> Self {
        let mut wide = [0_i16; 32];
        // SAFETY: the caller's; no vector has more than 16 lanes.
        unsafe {
            for (i, half) in wide[..2 * Self::LANES].iter_mut().enumerate() {
                *half = from.add(i).cast::<i8>().read().into();
            }
            Self::load(wide.as_ptr().cast(), Self::LANES)
        }
    }

    /// May use the instruction of [`Cpu::native_bf16`](super::arch::Cpu::native_bf16).
    #[inline(always)]
    unsafe fn store_native_bf16(self, to: *mut u8, count: usize) {
        // SAFETY: the caller's.
        unsafe { half::bf16::store(self, to, count) }
    }

    /// The same for two whole vectors.
    #[inline(always)]
    unsafe fn store_two_native_bf16(self, next: Self, to: *mut u8) {
        // SAFETY: the caller's.
        unsafe { half::bf16::store_two([self, next], to) }
    }

    /// `self` times two to the power `exponent`, an integer of at most 250 in size.
    #[inline(always)]
    fn times_power_of_two(self, exponent: Self) -> Self {
        let half = (exponent * Self::splat(0.5)).round();
        let bias = Self::splat(127.0);
        self * (half + bias).to_int().shift_left(23)
            * (exponent - half + bias).to_int().shift_left(23)
    }

    #[inline(always)]
    fn bits(bits: u32) -> Self {
        Self::splat(f32::from_bits(bits))
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self.and(Self::bits(0x7fff_ffff))
    }

    /// NaN stays.
    #[inline(always)]
    fn clamp(self, low: f32, high: f32) -> Self {
        Self::splat(high).min(Self::splat(low).max(self))
    }

    /// NaN where either is.
    #[inline(always)]
    fn max_or_nan(self, other: Self) -> Self {
        Self::select(self.equal(self), self.max(other), self)
    }

    /// NaN where either is.
    #[inline(always)]
    fn min_or_nan(self, other: Self) -> Self {
        Self::select(self.equal(self), self.min(other), self)
    }

    /// The first `count` lanes, and `filler` in the others.
    #[inline(always)]
    fn first_or(self, count: usize, filler: f32) -> Self {
        const PLACES: [f32; 16] = [
            0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.,
        ];
        if count == Self::LANES {
            return self;
        }
        // SAFETY: no vector has more than 16 lanes.
        let places = unsafe { Self::load(PLACES.as_ptr(), Self::LANES) };
        Self::select(
            places.less(Self::splat(count as f32)),
            self,
            Self::splat(filler),
        )
    }
}

/// Asks for a cache line in the first-level cache. Any address will do.
#[inline(always)]
pub(super) fn prefetch(_address: *const u8) {
    // SAFETY: a prefetch never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast())
    }
}

/// The same, in the second-level cache.
#[inline(always)]
pub(super) fn prefetch_far(_address: *const u8) {
    // SAFETY: a prefetch never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast())
    }
}

/// Reads `bytes`, at most the size of `T`, and makes the rest zero.
#[inline(always)]
unsafe fn read_part<T: Copy>(from: *const u8, bytes: usize) -> T {
    // SAFETY: the caller vouches for the bytes; `T` is a vector or an array of numbers.
    unsafe {
        if bytes == size_of::<T>() {
            return from.cast::<T>().read_unaligned();
        }
        let mut value: T = std::mem::zeroed();
        (&raw mut value)
            .cast::<u8>()
            .copy_from_nonoverlapping(from, bytes);
        value
    }
}

/// Writes the first `bytes` of `value`.
#[inline(always)]
unsafe fn write_part<T: Copy>(value: T, to: *mut u8, bytes: usize) {
    // SAFETY: the caller vouches for the bytes.
    unsafe {
        if bytes == size_of::<T>() {
            return to.cast::<T>().write_unaligned(value);
        }
        let copy = value;
        to.copy_from_nonoverlapping((&raw const copy).cast(), bytes);
    }
}

/// Implements arithmetic operators by an expression in `$a` and `$b`.
macro_rules! operators {
    ($type:ident, |$a:ident, $b:ident| $($trait:ident $method:ident $body:expr),+) => {
        $(impl std::ops::$trait for $type {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let ($a, $b) = (self.0, other.0);
                Self($body)
            }
        })+
    };
}
use operators;

/// Implements methods whose body is an expression of intrinsics.
#[cfg(target_arch = "x86_64")]
macro_rules! intrinsics {
    ($(fn $name:ident($($parameters:tt)*) -> $result:ty = $body:expr;)+) => {
        $(#[inline(always)]
        fn $name($($parameters)*) -> $result {
            // SAFETY: the type is used only where its instructions exist.
            unsafe { $body }
        })+
    };
}
#[cfg(target_arch = "x86_64")]
use intrinsics;

/// Declares an unsafe function whose body is compiled for each instruction set, with `V` as the
/// vector type. Closures in the body need `#[inline(always)]`, to share its target features.
macro_rules! multiversion {
    (
        $(#[$meta:meta])*
        $visibility:vis unsafe fn $name:ident<$V:ident $(, $T:ident: $bound:ident)*>
            ($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block
    ) => {
        $(#[$meta])*
        $visibility unsafe fn $name<$($T: $bound),*>($($argument: $type),*) $(-> $result)? {
            use $crate::compute::cpu::simd;

            #[inline(always)]
            unsafe fn generic<$V: simd::Vector, $($T: $bound),*>($($argument: $type),*) $(-> $result)? {
                // SAFETY: the caller's.
                #[allow(unused_unsafe, reason = "a body may be safe")]
                unsafe { $body }
            }

            #[inline(never)]
            unsafe fn portable<$($T: $bound),*>($($argument: $type),*) $(-> $result)? {
                // SAFETY: the caller's.
                unsafe { generic::<simd::Portable, $($T),*>($($argument),*) }
            }

            #[cfg(target_arch = "x86_64")]
            {
                use $crate::compute::cpu::arch::{Cpu, Vectors};

                #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
                unsafe fn avx512<$($T: $bound),*>($($argument: $type),*) $(-> $result)? {
                    // SAFETY: the caller's.
                    unsafe { generic::<simd::Avx512, $($T),*>($($argument),*) }
                }

                #[target_feature(enable = "avx2,fma,f16c")]
                unsafe fn avx2<$($T: $bound),*>($($argument: $type),*) $(-> $result)? {
                    // SAFETY: the caller's.
                    unsafe { generic::<simd::Avx2, $($T),*>($($argument),*) }
                }

                // SAFETY: the processor has the instructions; the rest is the caller's.
                match Cpu::get().vectors {
                    Vectors::Portable => {}
                    Vectors::Avx2 => return unsafe { avx2::<$($T),*>($($argument),*) },
                    Vectors::Avx512 => return unsafe { avx512::<$($T),*>($($argument),*) },
                }
            }
            // SAFETY: the caller's.
            unsafe { portable::<$($T),*>($($argument),*) }
        }
    };
}
pub(super) use multiversion;

/// Runs `$body` for each vector of a line of `$len` elements, with its start and its lanes in use.
macro_rules! for_vectors {
    ($V:ty, $len:expr, |$start:ident, $count:ident| $body:expr) => {{
        let (len, mut $start) = ($len, 0);
        while $start + <$V>::LANES <= len {
            let $count = <$V>::LANES;
            $body;
            $start += $count;
        }
        if $start < len {
            let $count = len - $start;
            $body;
        }
    }};
}
pub(super) use for_vectors;

/// Stores `$result` for each vector of a line of `$len` elements of `$T`, two vectors at a time.
macro_rules! store_line {
    ($V:ty, $T:ty, $to:expr, $len:expr, |$start:ident, $count:ident| $result:expr) => {{
        let (to, len, mut first): (*mut u8, usize, usize) = ($to, $len, 0);
        while first + 2 * <$V>::LANES <= len {
            let mut two = [<$V>::zero(); 2];
            for (i, vector) in two.iter_mut().enumerate() {
                let ($start, $count) = (first + i * <$V>::LANES, <$V>::LANES);
                *vector = $result;
            }
            <$T>::store_two(two, to.add(first * <$T>::SIZE));
            first += 2 * <$V>::LANES;
        }
        while first < len {
            let ($start, $count) = (first, <$V>::LANES.min(len - first));
            <$T>::store($result, to.add(first * <$T>::SIZE), $count);
            first += $count;
        }
    }};
}
pub(super) use store_line;
