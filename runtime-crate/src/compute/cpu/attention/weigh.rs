//! From products to the powers that weigh the values.

use super::super::matrix::Plane;
use super::super::simd::{Vector, math};
use super::ROWS;
use crate::op::Attention;
use crate::tensor::DataType;

pub(super) const HIDDEN: f32 = f32::NEG_INFINITY;

pub(super) struct Weighing {
    factor: f32,
    softcap: f32,
    /// Laid out like the scores, and whether it is added to them.
    mask: Option<(Plane, bool)>,
    /// Whether some row sees only the first `limits` keys of this block.
    pub hides_keys: bool,
    pub limits: [f32; ROWS],
    /// Of each row: the largest score so far, and the sum of the powers below it.
    pub largest: [f32; ROWS],
    pub totals: [f32; ROWS],
}

impl Weighing {
    pub fn new(op: &Attention, mask: Option<(Plane, DataType)>) -> Self {
        Self {
            factor: op.factor() as f32,
            softcap: op.softcap,
            mask: mask.map(|(plane, data_type)| (plane, data_type.is_float())),
            hides_keys: false,
            limits: [0.0; ROWS],
            largest: [HIDDEN; ROWS],
            totals: [0.0; ROWS],
        }
    }

    /// The scores of a vector of products, which lies at `offset` in its plane.
    #[inline(always)]
    pub unsafe fn scores<V: Vector>(&self, products: V, offset: usize) -> V {
        let (mut x, hidden) = (products * V::splat(self.factor), V::splat(HIDDEN));
        if self.softcap != 0.0 {
            x = V::splat(self.softcap) * math::tanh(x / V::splat(self.softcap));
        }
        let Some((mask, is_added)) = self.mask else {
            return x;
        };
        // SAFETY: the caller's.
        let mask = unsafe { V::load(mask.start.add(offset), V::LANES) };
        match is_added {
            true => V::select(mask.equal(hidden), hidden, x + mask),
            false => V::select(mask.equal(V::zero()), hidden, x),
        }
    }
}

/// What scores are taken relative to, given the largest.
#[inline(always)]
pub(super) fn pivot<V: Vector>(largest: V) -> V {
    V::select(largest.equal(V::splat(HIDDEN)), V::zero(), largest)
}

/// Zero where the power would be subnormal, which is slow to multiply.
#[inline(always)]
pub(super) fn power<V: Vector>(score: V, pivot: V) -> V {
    let (x, least) = (score - pivot, V::splat(-87.0));
    V::select(x.less(least), V::zero(), math::bounded_exp(least.max(x)))
}

/// Zero for a row that has seen no key.
#[inline(always)]
pub(super) fn mean<V: Vector>(sum: V, total: V) -> V {
    V::select(
        total.equal(V::zero()),
        V::zero(),
        sum * (V::splat(1.0) / total),
    )
}
