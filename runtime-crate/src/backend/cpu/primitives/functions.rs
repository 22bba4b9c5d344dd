//! Activations and binary operations on f32 in cache.

use super::simd::{for_vectors, math, multiversion};
use crate::op::{Activation, ActivationKind, BinaryKind};

/// Rows of f32. Steps count elements; a row is dense, or one element repeated.
#[derive(Clone, Copy)]
pub(super) struct Plane {
    pub start: *mut f32,
    pub row_step: usize,
    pub repeats: bool,
}

impl Plane {
    pub fn dense(start: *mut f32, row_step: usize) -> Self {
        Self {
            start,
            row_step,
            repeats: false,
        }
    }

    /// One number everywhere, to be read only.
    pub fn constant(value: &f32) -> Self {
        Self {
            start: std::ptr::from_ref(value).cast_mut(),
            row_step: 0,
            repeats: true,
        }
    }

    #[inline(always)]
    pub fn row(self, row: usize) -> *mut f32 {
        self.start.wrapping_add(row * self.row_step)
    }

    /// `count` elements of a row.
    #[inline(always)]
    pub unsafe fn load<V: super::simd::Vector>(self, row: usize, column: usize, count: usize) -> V {
        // SAFETY: the caller vouches for them.
        unsafe {
            if self.repeats {
                V::splat(*self.row(row))
            } else {
                V::load(self.row(row).add(column), count)
            }
        }
    }
}

multiversion! {
    /// `to = f(from)` for `len` elements. The two may be the same.
    pub(super) unsafe fn activate<V>(activation: Activation, from: *const f32, to: *mut f32, len: usize) {
        use ActivationKind::*;
        macro_rules! each {
            (|$x:ident| $result:expr) => {
                for_vectors!(V, len, |i, count| {
                    let $x = V::load(from.add(i), count);
                    $result.store(to.add(i), count)
                })
            };
        }
        let (alpha, beta, zero) = (V::splat(activation.alpha), V::splat(activation.beta), V::zero());
        match activation.kind {
            Relu if activation.alpha == 0.0 => each!(|x| zero.max(x)),
            Relu => each!(|x| V::select(x.less(zero), alpha * x, x)),
            GeluErf => each!(|x| math::gelu_erf(x)),
            GeluTanh => each!(|x| math::gelu_tanh(x)),
            Tanh => each!(|x| math::tanh(x)),
            Sigmoid => each!(|x| math::times_sigmoid(V::splat(1.0), x)),
            Swish => each!(|x| math::times_sigmoid(x, alpha * x)),
            Exp => each!(|x| math::exp(x)),
            Log => each!(|x| math::log(x)),
            Clip => each!(|x| beta.min(alpha.max(x))),
            Elu => each!(|x| V::select(x.less(zero), alpha * math::exp_minus_one(x.min(zero)), x)),
            Abs => each!(|x| x.abs()),
            Sqrt => each!(|x| x.sqrt()),
            Square => each!(|x| x * x),
            Linear => each!(|x| x.mul_add(alpha, beta)),
            Softplus => each!(|x| math::softplus(x)),
            HardSigmoid => each!(|x| x.mul_add(alpha, beta).clamp(0.0, 1.0)),
            HardSwish => each!(|x| x * x.mul_add(alpha, beta).clamp(0.0, 1.0)),
            Mish => each!(|x| math::mish(x)),
            Round => each!(|x| x.round()),
            Pow if activation.beta == 2.0 => each!(|x| alpha * (x * x)),
            Pow => (0..len).for_each(|i| *to.add(i) = activation.alpha * (*from.add(i)).powf(activation.beta)),
        }
    }
}

multiversion! {
    /// `to = x op y`. `to` may be either.
    pub(super) unsafe fn combine<V>(kind: BinaryKind, x: Plane, y: Plane, to: Plane, size: [usize; 2]) {
        macro_rules! each {
            (|$a:ident, $b:ident| $result:expr) => {
                for row in 0..size[0] {
                    for_vectors!(V, size[1], |i, count| {
                        let ($a, $b) = (x.load::<V>(row, i, count), y.load::<V>(row, i, count));
                        $result.store(to.row(row).add(i), count)
                    })
                }
            };
        }
        match kind {
            BinaryKind::Add => each!(|a, b| a + b),
            BinaryKind::Sub => each!(|a, b| a - b),
            BinaryKind::Mul => each!(|a, b| a * b),
            BinaryKind::Div => each!(|a, b| a / b),
            BinaryKind::Max => each!(|a, b| a.max_or_nan(b)),
            BinaryKind::Min => each!(|a, b| a.min_or_nan(b)),
        }
    }
}

multiversion! {
    /// `to = (x - centre) * factor + shift`. `to` may be `x`.
    pub(super) unsafe fn affine<V>(planes: [Plane; 4], to: Plane, size: [usize; 2]) {
        let [x, centre, factor, shift] = planes;
        for row in 0..size[0] {
            for_vectors!(V, size[1], |i, count| {
                let centred = x.load::<V>(row, i, count) - centre.load(row, i, count);
                let result = centred.mul_add(factor.load(row, i, count), shift.load(row, i, count));
                result.store(to.row(row).add(i), count)
            })
        }
    }
}
