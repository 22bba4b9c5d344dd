//! What a collective computes, once its whole group has arrived.

use super::number::{Kind, Sealed};
use crate::{Error, ErrorKind, Result};

/// How a reduction or a scan combines values.
///
/// Integers wrap. `f16` is combined in `f32` and rounded once. The minimum and the maximum ignore
/// NaN. A bitwise operation on floating-point values fails the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GroupOp {
    /// The sum.
    Plus,
    /// The product.
    Multiplies,
    /// The least.
    Minimum,
    /// The greatest.
    Maximum,
    /// Bitwise and.
    BitAnd,
    /// Bitwise or.
    BitOr,
    /// Bitwise exclusive or.
    BitXor,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fold {
    Reduce,
    Inclusive,
    Exclusive,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Collective {
    Barrier,
    Shuffle,
    Fold(Fold, GroupOp, Kind),
}

/// What one work-item brings and takes away. Values are widened as [`Sealed::to_slot`] says.
#[derive(Clone, Copy, Default)]
pub(super) struct Slot {
    pub(super) input: u64,
    pub(super) from: usize,
    pub(super) output: u64,
}

impl Collective {
    pub(super) fn apply(self, slots: &mut [Slot]) -> Result<()> {
        match self {
            Self::Barrier => {}
            Self::Shuffle => {
                for own in 0..slots.len() {
                    slots[own].output = slots.get(slots[own].from).unwrap_or(&slots[own]).input;
                }
            }
            Self::Fold(fold, op, kind) => match kind {
                Kind::Signed { bits } => {
                    let most = i64::MAX >> (64 - bits);
                    fold.integers(slots, op, (!most as u64, most as u64), 1 << 63);
                }
                Kind::Unsigned => fold.integers(slots, op, (0, u64::MAX), 0),
                Kind::Half => fold.floats::<Widened>(slots, op)?,
                Kind::Float => fold.floats::<f32>(slots, op)?,
                Kind::Double => fold.floats::<f64>(slots, op)?,
            },
        }
        Ok(())
    }
}

/// A floating-point type in a slot, and the type that it is combined in.
trait Real {
    type Wide: Copy
        + From<f32>
        + PartialOrd
        + std::ops::Add<Output = Self::Wide>
        + std::ops::Mul<Output = Self::Wide>;
    fn load(slot: u64) -> Self::Wide;
    fn store(value: Self::Wide) -> u64;
}

impl<T: Sealed + From<f32> + PartialOrd + std::ops::Add<Output = T> + std::ops::Mul<Output = T>>
    Real for T
{
    type Wide = T;

    fn load(slot: u64) -> T {
        T::from_slot(slot)
    }

    fn store(value: T) -> u64 {
        value.to_slot()
    }
}

/// `f16`, combined in `f32`.
struct Widened;

impl Real for Widened {
    type Wide = f32;

    fn load(slot: u64) -> f32 {
        half::f16::from_slot(slot).to_f32()
    }

    fn store(value: f32) -> u64 {
        half::f16::from_f32(value).to_slot()
    }
}

impl Fold {
    /// `sign` is the bit whose flipping makes unsigned order the type's own.
    fn integers(self, slots: &mut [Slot], op: GroupOp, (least, most): (u64, u64), sign: u64) {
        let (identity, combine): (u64, fn(u64, u64, u64) -> u64) = match op {
            GroupOp::Plus => (0, |a, b, _| a.wrapping_add(b)),
            GroupOp::Multiplies => (1, |a, b, _| a.wrapping_mul(b)),
            GroupOp::Minimum => (most, |a, b, sign| (a ^ sign).min(b ^ sign) ^ sign),
            GroupOp::Maximum => (least, |a, b, sign| (a ^ sign).max(b ^ sign) ^ sign),
            GroupOp::BitAnd => (u64::MAX, |a, b, _| a & b),
            GroupOp::BitOr => (0, |a, b, _| a | b),
            GroupOp::BitXor => (0, |a, b, _| a ^ b),
        };
        self.run(
            slots,
            identity,
            |slot| slot,
            |value| value,
            |a, b| combine(a, b, sign),
        );
    }

    fn floats<R: Real>(self, slots: &mut [Slot], op: GroupOp) -> Result<()> {
        let is_nan = |value: R::Wide| value.partial_cmp(&value).is_none();
        let identity = match op {
            GroupOp::Plus => 0.0,
            GroupOp::Multiplies => 1.0,
            GroupOp::Minimum => f32::INFINITY,
            GroupOp::Maximum => f32::NEG_INFINITY,
            _ => {
                return Err(Error::new(
                    ErrorKind::Execution,
                    format!("{op:?} needs an integer type"),
                ));
            }
        };
        self.run(slots, identity.into(), R::load, R::store, |a, b| match op {
            GroupOp::Plus => a + b,
            GroupOp::Multiplies => a * b,
            GroupOp::Minimum if b < a => b,
            GroupOp::Maximum if b > a => b,
            _ if is_nan(a) => b,
            _ => a,
        });
        Ok(())
    }

    fn run<T: Copy>(
        self,
        slots: &mut [Slot],
        identity: T,
        load: impl Fn(u64) -> T,
        store: impl Fn(T) -> u64,
        combine: impl Fn(T, T) -> T,
    ) {
        let mut total = identity;
        for (index, slot) in slots.iter_mut().enumerate() {
            let (before, own) = (total, load(slot.input));
            // The identity stays out of it, so that -0 and NaN come through alone.
            total = if index == 0 {
                own
            } else {
                combine(before, own)
            };
            match self {
                Self::Reduce => {}
                Self::Inclusive => slot.output = store(total),
                Self::Exclusive => slot.output = store(before),
            }
        }
        if self == Self::Reduce {
            let total = store(total);
            slots.iter_mut().for_each(|slot| slot.output = total);
        }
    }
}
