//! The eleven types of collectives and views.

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::Relaxed};

use half::f16;

/// A signed or unsigned integer of 8, 16, 32 or 64 bits, [`f16`](half::f16), `f32` or `f64`.
pub trait Number: Sealed + bytemuck::Pod + Send + Sync {}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Signed { bits: u8 },
    Unsigned,
    Half,
    Float,
    Double,
}

/// It cannot be named outside the crate, and so neither called nor implemented there.
pub trait Sealed: Copy {
    #[doc(hidden)]
    const KIND: Kind;
    #[doc(hidden)]
    type Atomic: Sync;

    /// Integers are extended to 64 bits; floating-point values keep their bits.
    #[doc(hidden)]
    fn to_slot(self) -> u64;
    #[doc(hidden)]
    fn from_slot(slot: u64) -> Self;
    #[doc(hidden)]
    fn load(cell: &Self::Atomic) -> Self;
    #[doc(hidden)]
    fn store(cell: &Self::Atomic, value: Self);
    /// Stores `new` if the cell has the bits of `old`. Otherwise gives what it has.
    #[doc(hidden)]
    fn exchange(cell: &Self::Atomic, old: Self, new: Self) -> Result<(), Self>;
}

macro_rules! numbers {
    ($($number:ty: $kind:expr, $bits:ty, $atomic:ty;)*) => {$(
        impl Number for $number {}

        impl Sealed for $number {
            const KIND: Kind = $kind;
            type Atomic = $atomic;

            #[inline]
            fn to_slot(self) -> u64 {
                bytemuck::cast::<Self, $bits>(self) as u64
            }

            #[inline]
            fn from_slot(slot: u64) -> Self {
                bytemuck::cast(slot as $bits)
            }

            #[inline]
            fn load(cell: &$atomic) -> Self {
                bytemuck::cast(cell.load(Relaxed))
            }

            #[inline]
            fn store(cell: &$atomic, value: Self) {
                cell.store(bytemuck::cast(value), Relaxed);
            }

            #[inline]
            fn exchange(cell: &$atomic, old: Self, new: Self) -> Result<(), Self> {
                let (old, new) = (bytemuck::cast(old), bytemuck::cast(new));
                let found = cell.compare_exchange_weak(old, new, Relaxed, Relaxed);
                found.map(drop).map_err(bytemuck::cast)
            }
        }
    )*};
}

numbers! {
    i8: Kind::Signed { bits: 8 }, i8, AtomicU8;
    i16: Kind::Signed { bits: 16 }, i16, AtomicU16;
    i32: Kind::Signed { bits: 32 }, i32, AtomicU32;
    i64: Kind::Signed { bits: 64 }, i64, AtomicU64;
    u8: Kind::Unsigned, u8, AtomicU8;
    u16: Kind::Unsigned, u16, AtomicU16;
    u32: Kind::Unsigned, u32, AtomicU32;
    u64: Kind::Unsigned, u64, AtomicU64;
    f16: Kind::Half, u16, AtomicU16;
    f32: Kind::Float, u32, AtomicU32;
    f64: Kind::Double, u64, AtomicU64;
}
