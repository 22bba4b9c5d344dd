//! Loading any element type as f32 lanes, and rounding f32 lanes into it.

use half::{bf16, f16};

use super::Vector;
use crate::tensor::DataType;

/// The element types of tensors, and of the kernels' own copies of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in super::super) enum Stored {
    F32,
    Bf16,
    F16,
    S8,
    U8,
    S16,
    S32,
    /// Not an [`Element`]: it is only copied, and multiplied by kernels of its own.
    F64,
}

impl Stored {
    pub const fn size(self) -> usize {
        match self {
            Self::S8 | Self::U8 => 1,
            Self::Bf16 | Self::F16 | Self::S16 => 2,
            Self::F32 | Self::S32 => 4,
            Self::F64 => 8,
        }
    }

    /// The type of the same size whose values all survive a trip through f32 lanes.
    pub const fn bitwise(self) -> Self {
        match self.size() {
            1 => Self::U8,
            2 => Self::S16,
            4 => Self::F32,
            _ => Self::F64,
        }
    }
}

impl From<DataType> for Stored {
    fn from(data_type: DataType) -> Self {
        match data_type {
            DataType::F32 => Self::F32,
            DataType::Bf16 => Self::Bf16,
            DataType::F16 => Self::F16,
            DataType::S8 => Self::S8,
            // Their bytes; `product::small` reads the halves.
            DataType::U8 | DataType::S4 | DataType::U4 => Self::U8,
            DataType::S32 => Self::S32,
            DataType::F64 | DataType::S64 => Self::F64,
        }
    }
}

/// Evaluates `$body` with `$T` as the [`Element`] of a [`Stored`].
macro_rules! with_element {
    ($stored:expr, $T:ident => $body:expr) => {{
        use $crate::compute::cpu::arch::Cpu;
        use $crate::compute::cpu::simd::{NativeBf16, Stored};
        match $stored {
            Stored::F32 => {
                type $T = f32;
                $body
            }
            Stored::Bf16 if Cpu::get().native_bf16 => {
                type $T = NativeBf16;
                $body
            }
            Stored::Bf16 => {
                type $T = half::bf16;
                $body
            }
            Stored::F16 => {
                type $T = half::f16;
                $body
            }
            Stored::S8 => {
                type $T = i8;
                $body
            }
            Stored::U8 => {
                type $T = u8;
                $body
            }
            Stored::S16 => {
                type $T = i16;
                $body
            }
            Stored::S32 => {
                type $T = i32;
                $body
            }
            Stored::F64 => unreachable!("f64 has no vector conversion"),
        }
    }};
}
pub(in super::super) use with_element;

/// `load` and `store` touch `count` elements, at most a vector's lanes.
pub(in super::super) trait Element: Sized {
    const SIZE: usize = size_of::<Self>();
    /// A type that loads alike, so that code that only loads is compiled once.
    type Loaded: Element;

    unsafe fn load<V: Vector>(from: *const u8, count: usize) -> V;
    /// Rounds to nearest even. Integers saturate, and NaN becomes zero.
    unsafe fn store<V: Vector>(x: V, to: *mut u8, count: usize);

    /// Stores two whole vectors, one after the other.
    #[inline(always)]
    unsafe fn store_two<V: Vector>([x, y]: [V; 2], to: *mut u8) {
        // SAFETY: the caller vouches for the elements.
        unsafe {
            Self::store(x, to, V::LANES);
            Self::store(y, to.add(V::LANES * Self::SIZE), V::LANES);
        }
    }
}

/// bf16 on a processor that has an instruction to round to it.
pub(in super::super) struct NativeBf16;

macro_rules! element {
    ($type:ty, $loaded:ty, |$from:ident, $x:ident, $to:ident, $count:ident| $load:expr, $store:expr $(, $more:item)?) => {
        impl Element for $type {
            const SIZE: usize = size_of::<$loaded>();
            type Loaded = $loaded;

            #[inline(always)]
            unsafe fn load<V: Vector>($from: *const u8, $count: usize) -> V {
                // SAFETY: the caller vouches for the elements.
                unsafe { $load }
            }

            #[inline(always)]
            unsafe fn store<V: Vector>($x: V, $to: *mut u8, $count: usize) {
                // SAFETY: the caller vouches for the elements.
                unsafe { $store }
            }

            $($more)?
        }
    };
}

element!(
    f32,
    f32,
    |from, x, to, count| V::load(from.cast(), count),
    x.store(to.cast(), count)
);
element!(
    f16,
    f16,
    |from, x, to, count| V::load_f16(from, count),
    x.store_f16(to, count)
);
element!(
    bf16,
    bf16,
    |from, x, to, count| V::load_narrow::<2, false>(from, count).shift_left(16),
    round_to_bf16(x).store_narrow::<2>(to, count)
);
element!(
    NativeBf16,
    bf16,
    |from, x, to, count| bf16::load(from, count),
    x.store_native_bf16(to, count),
    #[inline(always)]
    unsafe fn store_two<V: Vector>([x, y]: [V; 2], to: *mut u8) {
        // SAFETY: the caller vouches for the elements.
        unsafe { x.store_two_native_bf16(y, to) }
    }
);
element!(
    u8,
    u8,
    |from, x, to, count| V::load_narrow::<1, false>(from, count).int_to_float(),
    x.max(V::zero())
        .min(V::splat(255.0))
        .to_int()
        .store_narrow::<1>(to, count)
);
element!(
    i8,
    i8,
    |from, x, to, count| V::load_narrow::<1, true>(from, count).int_to_float(),
    without_nan(x)
        .clamp(-128.0, 127.0)
        .to_int()
        .store_narrow::<1>(to, count)
);
// Only the kernels' own copies have this type, and their values are in range.
element!(
    i16,
    i16,
    |from, x, to, count| V::load_narrow::<2, true>(from, count).int_to_float(),
    x.to_int().store_narrow::<2>(to, count)
);
element!(
    i32,
    i32,
    |from, x, to, count| V::load(from.cast(), count).int_to_float(),
    saturate_to_s32(without_nan(x)).store(to.cast(), count)
);

#[inline(always)]
fn without_nan<V: Vector>(x: V) -> V {
    V::select(x.equal(x), x, V::zero())
}

#[inline(always)]
fn saturate_to_s32<V: Vector>(x: V) -> V {
    const LIMIT: f32 = 2_147_483_648.0;
    V::select(
        x.less(V::splat(LIMIT)),
        x.max(V::splat(-LIMIT)).to_int(),
        V::bits(i32::MAX as u32),
    )
}

#[inline(always)]
fn round_to_bf16<V: Vector>(x: V) -> V {
    let odd = x.shift_right(16).and(V::bits(1));
    let rounded = x.add_int(V::bits(0x7fff)).add_int(odd);
    V::select(x.equal(x), rounded, V::splat(f32::NAN)).shift_right(16)
}
