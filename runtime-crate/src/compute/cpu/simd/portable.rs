//! Vectors as small arrays, for the compiler to map onto whatever the target has.

use half::f16;

use super::{Real, Vector, operators, read_part, write_part};

#[derive(Clone, Copy)]
pub(in super::super) struct Portable([f32; 4]);

#[derive(Clone, Copy)]
pub(in super::super) struct PortableF64([f64; 2]);

/// An array of `$body` for each lane `$i`.
macro_rules! lanes {
    (|$i:ident| $body:expr) => {
        [
            {
                let $i = 0;
                $body
            },
            {
                let $i = 1;
                $body
            },
            {
                let $i = 2;
                $body
            },
            {
                let $i = 3;
                $body
            },
        ]
    };
}

operators!(Portable, |a, b| Add add lanes!(|i| a[i] + b[i]), Sub sub lanes!(|i| a[i] - b[i]),
    Mul mul lanes!(|i| a[i] * b[i]), Div div lanes!(|i| a[i] / b[i]));
operators!(PortableF64, |a, b| Add add [a[0] + b[0], a[1] + b[1]], Mul mul [a[0] * b[0], a[1] * b[1]]);

/// Elsewhere `mul_add` would be a library call.
const HAS_FMA: bool = cfg!(any(target_arch = "aarch64", target_feature = "fma"));

macro_rules! real {
    ($type:ident, $scalar:ty, $($i:literal)+) => {
        impl Real for $type {
            type Scalar = $scalar;
            const LANES: usize = [$($i),+].len();

            #[inline(always)]
            fn splat(value: $scalar) -> Self {
                Self([value; Self::LANES])
            }

            #[inline(always)]
            unsafe fn load(from: *const $scalar, count: usize) -> Self {
                // SAFETY: the caller vouches for `count` lanes.
                Self([$(if $i < count { unsafe { from.add($i).read_unaligned() } } else { 0.0 }),+])
            }

            #[inline(always)]
            unsafe fn store(self, to: *mut $scalar, count: usize) {
                // SAFETY: the caller vouches for `count` lanes.
                $(if $i < count { unsafe { to.add($i).write_unaligned(self.0[$i]) } })+
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                if HAS_FMA {
                    return Self([$(self.0[$i].mul_add(factor.0[$i], addend.0[$i])),+]);
                }
                self * factor + addend
            }

            #[inline(always)]
            fn total(self) -> $scalar {
                0.0 $(+ self.0[$i])+
            }
        }
    };
}

real!(Portable, f32, 0 1 2 3);
real!(PortableF64, f64, 0 1);

/// Implements methods lane by lane.
macro_rules! lanewise {
    ($(fn $name:ident($($parameters:tt)*) = |$i:ident| $body:expr;)+) => {
        $(#[inline(always)]
        fn $name($($parameters)*) -> Self {
            Self(lanes!(|$i| $body))
        })+
    };
}

impl Portable {
    #[inline(always)]
    fn word(self, lane: usize) -> u32 {
        self.0[lane].to_bits()
    }
}

/// Adding this to a smaller number leaves no fraction.
const INTEGERS: f32 = 8_388_608.0;

impl Vector for Portable {
    type F64 = PortableF64;
    type Mask = [bool; 4];

    lanewise! {
        fn max(self, other: Self) = |i| if self.0[i] > other.0[i] { self.0[i] } else { other.0[i] };
        fn min(self, other: Self) = |i| if self.0[i] < other.0[i] { self.0[i] } else { other.0[i] };
        fn sqrt(self) = |i| self.0[i].sqrt();
        fn select(mask: [bool; 4], yes: Self, no: Self) = |i| if mask[i] { yes.0[i] } else { no.0[i] };
        fn and(self, other: Self) = |i| f32::from_bits(self.word(i) & other.word(i));
        fn or(self, other: Self) = |i| f32::from_bits(self.word(i) | other.word(i));
        fn xor(self, other: Self) = |i| f32::from_bits(self.word(i) ^ other.word(i));
        fn int_to_float(self) = |i| self.word(i) as i32 as f32;
        fn add_int(self, other: Self) = |i| f32::from_bits(self.word(i).wrapping_add(other.word(i)));
        fn shift_left(self, bits: u32) = |i| f32::from_bits(self.word(i) << bits);
        fn shift_right(self, bits: u32) = |i| f32::from_bits(self.word(i) >> bits);
        fn multiply_pairs(self, other: Self) = |i| {
            let (a, b) = (self.word(i) as i32, other.word(i) as i32);
            f32::from_bits(((a >> 16) * (b >> 16) + i32::from(a as i16) * i32::from(b as i16)) as u32)
        };
    }

    #[inline(always)]
    fn round(self) -> Self {
        let (size, integers) = (self.abs(), Self::splat(INTEGERS));
        let rounded = (size + integers - integers).or(self.and(Self::splat(-0.0)));
        Self::select(size.less(integers), rounded, self)
    }

    #[inline(always)]
    fn to_int(self) -> Self {
        let rounded = self.round();
        Self(lanes!(|i| f32::from_bits(rounded.0[i] as i32 as u32)))
    }

    #[inline(always)]
    fn max_bytes<const SIGNED: bool>(self, other: Self) -> Self {
        let [a, b]: [[u8; 16]; 2] = bytemuck::cast([self.0, other.0]);
        let larger = |i: usize| {
            if SIGNED {
                (a[i] as i8).max(b[i] as i8) as u8
            } else {
                a[i].max(b[i])
            }
        };
        Self(bytemuck::cast(std::array::from_fn::<u8, 16, _>(larger)))
    }

    #[inline(always)]
    fn largest(self) -> f32 {
        self.0[0].max(self.0[1]).max(self.0[2].max(self.0[3]))
    }

    #[inline(always)]
    fn less(self, other: Self) -> [bool; 4] {
        lanes!(|i| self.0[i] < other.0[i])
    }

    #[inline(always)]
    fn equal(self, other: Self) -> [bool; 4] {
        lanes!(|i| self.0[i] == other.0[i])
    }

    #[inline(always)]
    unsafe fn load_narrow<const BYTES: usize, const SIGNED: bool>(
        from: *const u8,
        count: usize,
    ) -> Self {
        // SAFETY: the caller vouches for `count` lanes.
        let words = if BYTES == 1 {
            let narrow: [u8; 4] = unsafe { read_part(from, count) };
            lanes!(|i| if SIGNED {
                narrow[i] as i8 as u32
            } else {
                u32::from(narrow[i])
            })
        } else {
            let narrow: [u16; 4] = unsafe { read_part(from, 2 * count) };
            lanes!(|i| if SIGNED {
                narrow[i] as i16 as u32
            } else {
                u32::from(narrow[i])
            })
        };
        Self(lanes!(|i| f32::from_bits(words[i])))
    }

    #[inline(always)]
    unsafe fn store_narrow<const BYTES: usize>(self, to: *mut u8, count: usize) {
        // SAFETY: the caller vouches for `count` lanes.
        if BYTES == 1 {
            unsafe { write_part(lanes!(|i| self.word(i) as u8), to, count) }
        } else {
            unsafe { write_part(lanes!(|i| self.word(i) as u16), to, 2 * count) }
        }
    }

    unsafe fn load_f16(from: *const u8, count: usize) -> Self {
        // SAFETY: the caller vouches for `count` lanes.
        Self(unsafe { read_part::<[f16; 4]>(from, 2 * count) }.map(f16::to_f32))
    }

    unsafe fn store_f16(self, to: *mut u8, count: usize) {
        // SAFETY: the caller vouches for `count` lanes.
        unsafe { write_part(self.0.map(f16::from_f32), to, 2 * count) }
    }
}
