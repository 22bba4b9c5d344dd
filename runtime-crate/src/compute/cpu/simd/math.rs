//! Transcendental functions on vectors. The polynomials are weighted minimax fits, lowest power
//! first. NaN in gives NaN out.

use std::f32::consts::{LN_2, LOG2_E, SQRT_2};

use super::Vector;

/// ln 2 in two parts, of which the first times a small integer is exact.
const LN_2_PARTS: [f32; 2] = [0.693_359_4, -2.121_944_4e-4];

#[inline(always)]
fn polynomial<V: Vector>(x: V, [a, b, c, d, e]: [f32; 5]) -> V {
    let upper = V::splat(e).mul_add(x, V::splat(d)).mul_add(x, V::splat(c));
    upper.mul_add(x, V::splat(b)).mul_add(x, V::splat(a))
}

/// `n` and `r` with `x = n ln 2 + r` and `|r| ≤ ½ ln 2`.
#[inline(always)]
fn reduce<V: Vector>(x: V) -> (V, V) {
    let integers = V::splat(12_582_912.0);
    let n = x.mul_add(V::splat(LOG2_E), integers) - integers;
    (
        n,
        n.mul_add(
            V::splat(-LN_2_PARTS[1]),
            n.mul_add(V::splat(-LN_2_PARTS[0]), x),
        ),
    )
}

/// For `x` of at most 100.
#[inline(always)]
pub fn bounded_exp<V: Vector>(x: V) -> V {
    let (n, r) = reduce(V::splat(-110.0).max(x));
    let slope = polynomial(
        r,
        [
            0.999_999_7,
            0.499_991_5,
            0.166_676_36,
            0.041_897_945,
            0.008_290_322,
        ],
    );
    slope.mul_add(r, V::splat(1.0)).times_power_of_two(n)
}

#[inline(always)]
pub fn exp<V: Vector>(x: V) -> V {
    bounded_exp(V::splat(100.0).min(x))
}

/// `exp(x) - 1` for `x` of at most zero.
#[inline(always)]
pub fn exp_minus_one<V: Vector>(x: V) -> V {
    let (n, r) = reduce(V::splat(-20.0).max(x));
    let curve = polynomial(
        r,
        [
            0.499_999_97,
            0.166_665_43,
            0.041_667_2,
            0.008_366_517,
            0.001_388_252_8,
        ],
    );
    let power = V::splat(1.0).times_power_of_two(n);
    curve
        .mul_add(r * r, r)
        .mul_add(power, power - V::splat(1.0))
}

/// `x / (1 + exp(-argument))`.
#[inline(always)]
pub fn times_sigmoid<V: Vector>(x: V, argument: V) -> V {
    x / (V::splat(1.0) + exp(V::zero() - argument))
}

#[inline(always)]
pub fn tanh<V: Vector>(x: V) -> V {
    let e = exp_minus_one(x.abs() * V::splat(-2.0));
    (e / (e + V::splat(2.0))).abs().or(x.and(V::splat(-0.0)))
}

/// `log(1 + x)` for `x` from -0.3 to 1, as `2 atanh(x / (2 + x))`.
#[inline(always)]
fn log_one_plus<V: Vector>(x: V) -> V {
    let s = x / (x + V::splat(2.0));
    let (square, twice) = (s * s, s + s);
    let series = polynomial(square, [1.0 / 3.0, 1.0 / 5.0, 1.0 / 7.0, 1.0 / 9.0, 0.1]);
    series.mul_add(square * twice, twice)
}

#[inline(always)]
pub fn log<V: Vector>(x: V) -> V {
    let subnormal = x.less(V::splat(f32::MIN_POSITIVE));
    let normal = V::select(subnormal, x * V::splat(8_388_608.0), x);
    // Moving the bits makes the exponent step at √2, so that the mantissa is near one.
    let half_root = (SQRT_2 / 2.0).to_bits();
    let moved = normal.add_int(V::bits(1.0_f32.to_bits() - half_root));
    let exponent = moved.shift_right(23).int_to_float()
        - V::select(subnormal, V::splat(150.0), V::splat(127.0));
    let mantissa = moved.and(V::bits(0x007f_ffff)).add_int(V::bits(half_root));
    let finite = exponent.mul_add(V::splat(LN_2), log_one_plus(mantissa - V::splat(1.0)));
    let positive = V::select(x.less(V::splat(f32::INFINITY)), finite, x);
    let other = V::select(
        x.equal(V::zero()),
        V::splat(f32::NEG_INFINITY),
        V::splat(f32::NAN),
    );
    V::select(V::zero().less(x), positive, other)
}

#[inline(always)]
pub fn softplus<V: Vector>(x: V) -> V {
    V::zero().max(x) + log_one_plus(bounded_exp(x.or(V::splat(-0.0))))
}

#[inline(always)]
pub fn mish<V: Vector>(x: V) -> V {
    let e = bounded_exp(V::splat(20.0).min(x));
    let n = e * (e + V::splat(2.0));
    x * (n / (n + V::splat(2.0)))
}

/// The normal distribution's tail is fitted as two to the power of a polynomial.
#[inline(always)]
pub fn gelu_erf<V: Vector>(x: V) -> V {
    let size = x.abs().min(V::splat(13.0));
    let slope = polynomial(
        size,
        [
            -1.151_091_3,
            -0.459_254_7,
            -0.052_561_168,
            0.007_397_464_5,
            -0.000_520_448_7,
        ],
    );
    let exponent = slope.mul_add(size, V::splat(-1.0));
    let n = exponent.round();
    let f = exponent - n;
    let slope = polynomial(
        f,
        [
            LN_2 - 1.8e-7,
            0.240_222_42,
            0.055_507_336,
            0.009_671_517,
            0.001_326_473_9,
        ],
    );
    let tail = slope.mul_add(f, V::splat(1.0)).times_power_of_two(n);
    x * V::select(x.less(V::zero()), tail, V::splat(1.0) - tail)
}

#[inline(always)]
pub fn gelu_tanh<V: Vector>(x: V) -> V {
    /// 2 √(2/π).
    const SLOPE: f32 = 1.595_769_2;
    times_sigmoid(
        x,
        x * (x * x).mul_add(V::splat(SLOPE * 0.044_715), V::splat(SLOPE)),
    )
}
