//! Functions of many f64, written without branches so that the compiler makes vectors of them.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LOG2_E};

use super::super::simd::{Vector, multiversion};
use crate::op::{Activation, ActivationKind};
use crate::reference;

/// ln 2 in two parts, of which the first times a small integer is exact.
const LN_2_PARTS: [f64; 2] = [6.931_471_803_691_238e-1, 1.908_214_929_270_587_7e-10];
/// Adding this leaves an integer, in the low bits.
const INTEGERS: f64 = (3_u64 << 51) as f64;
/// The sums and maxima that are kept side by side.
const CHAINS: usize = 16;

/// `1 / n!`, from 2 up.
const TAYLOR: [f64; 12] = {
    let (mut terms, mut i) = ([0.5; 12], 1);
    while i < terms.len() {
        terms[i] = terms[i - 1] / (i + 2) as f64;
        i += 1;
    }
    terms
};

unsafe extern "C" {
    safe fn erf(x: f64) -> f64;
}

#[inline(always)]
fn mul_add<V: Vector>(a: f64, b: f64, c: f64) -> f64 {
    // The portable vectors may have no such instruction.
    if V::LANES > 4 {
        a.mul_add(b, c)
    } else {
        a * b + c
    }
}

/// `p`, and two powers of two, such that `exp(x) = (1 + p) * a * b`.
#[inline(always)]
fn reduce<V: Vector>(x: f64) -> [f64; 3] {
    let x = x.clamp(-800.0, 800.0);
    let n = mul_add::<V>(x, LOG2_E, INTEGERS) - INTEGERS;
    let r = mul_add::<V>(n, -LN_2_PARTS[1], mul_add::<V>(n, -LN_2_PARTS[0], x));
    let (square, mut chains) = (r * r, [TAYLOR[10], TAYLOR[11]]);
    for i in (0..5).rev() {
        chains = [
            mul_add::<V>(chains[0], square, TAYLOR[2 * i]),
            mul_add::<V>(chains[1], square, TAYLOR[2 * i + 1]),
        ];
    }
    let half = (n * 0.5 + INTEGERS) - INTEGERS;
    let p = mul_add::<V>(mul_add::<V>(chains[1], r, chains[0]), square, r);
    [p, two_to(half), two_to(n - half)]
}

#[inline(always)]
fn two_to(n: f64) -> f64 {
    f64::from_bits((n + (INTEGERS + 1023.0)).to_bits() << 52)
}

#[inline(always)]
pub(super) fn exp<V: Vector>(x: f64) -> f64 {
    let [p, a, b] = reduce::<V>(x);
    mul_add::<V>(p, a, a) * b
}

/// For `x` of at most zero.
#[inline(always)]
fn exp_minus_one<V: Vector>(x: f64) -> f64 {
    let [p, a, b] = reduce::<V>(x.clamp(-50.0, 0.0));
    mul_add::<V>(p, a * b, a * b - 1.0)
}

/// Folds `values` in several chains, which `join` joins.
#[inline(always)]
pub(super) fn fold(
    values: &[f64],
    start: f64,
    step: impl Fn(f64, f64) -> f64,
    join: impl Fn(f64, f64) -> f64,
) -> f64 {
    let (chunks, rest) = values.as_chunks::<CHAINS>();
    let mut chains = [start; CHAINS];
    for chunk in chunks {
        for i in 0..CHAINS {
            chains[i] = step(chains[i], chunk[i]);
        }
    }
    let rest = rest.iter().fold(start, |folded, &x| step(folded, x));
    if chunks.is_empty() {
        rest
    } else {
        chains.into_iter().fold(rest, join)
    }
}

#[inline(always)]
pub(super) fn sum_of(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    fold(values, 0.0, |sum, x| sum + term(x), |a, b| a + b)
}

/// NaN is passed over.
#[inline(always)]
pub(super) fn largest_of(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let larger = |most: f64, x: f64| if x > most { x } else { most };
    fold(
        values,
        f64::NEG_INFINITY,
        |most, x| larger(most, term(x)),
        larger,
    )
}

pub(super) fn activate(activation: Activation, values: &mut [f64]) {
    // SAFETY: it asks nothing.
    unsafe { activate_all(activation, values) }
}

multiversion! {
    unsafe fn activate_all<V>(activation: Activation, values: &mut [f64]) {
        use ActivationKind::*;
        macro_rules! each {
            (|$x:ident| $result:expr) => {
                for place in values {
                    let $x = *place;
                    *place = $result;
                }
            };
            ($kind:ident) => { each!(|x| reference::activate(Activation { kind: $kind, ..activation }, x)) };
        }
        let (alpha, slope) = (f64::from(activation.alpha), 2.0 * FRAC_2_PI.sqrt());
        match activation.kind {
            Relu if alpha == 0.0 => each!(|x| if x <= 0.0 { 0.0 } else { x }),
            Relu => each!(|x| if x > 0.0 { x } else { alpha * x }),
            Exp => each!(|x| exp::<V>(x)),
            Sigmoid => each!(|x| 1.0 / (1.0 + exp::<V>(-x))),
            Swish => each!(|x| x / (1.0 + exp::<V>(-alpha * x))),
            GeluTanh => each!(|x| x / (1.0 + exp::<V>(-slope * (x + 0.044715 * x * x * x)))),
            GeluErf => each!(|x| 0.5 * x * (1.0 + erf(x * FRAC_1_SQRT_2))),
            Elu => each!(|x| if x > 0.0 { x } else { alpha * exp_minus_one::<V>(x) }),
            Tanh => each!(|x| {
                let e = exp_minus_one::<V>(-2.0 * x.abs());
                (e / (e + 2.0)).copysign(x)
            }),
            Clip => each!(Clip),
            Abs => each!(Abs),
            Sqrt => each!(Sqrt),
            Square => each!(Square),
            Linear => each!(Linear),
            HardSigmoid => each!(HardSigmoid),
            HardSwish => each!(HardSwish),
            Round => each!(Round),
            Log | Softplus | Mish | Pow => each!(|x| reference::activate(activation, x)),
        }
    }
}
