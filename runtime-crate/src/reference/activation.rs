//! The functions of one and two elements.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, FRAC_2_SQRT_PI};

use crate::op::{Activation, ActivationKind, BinaryKind};

#[inline(always)]
pub(crate) fn activate(activation: Activation, x: f64) -> f64 {
    use ActivationKind::*;
    let (alpha, beta) = (f64::from(activation.alpha), f64::from(activation.beta));
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let softplus = || combine(BinaryKind::Max, x, 0.0) + (-x.abs()).exp().ln_1p();
    let hard_sigmoid = || (alpha * x + beta).clamp(0.0, 1.0);
    match activation.kind {
        Relu | Elu if x > 0.0 || x.is_nan() => x,
        Relu if alpha == 0.0 => 0.0,
        Relu => alpha * x,
        Elu => alpha * x.exp_m1(),
        GeluErf => 0.5 * x * (1.0 + erf(x * FRAC_1_SQRT_2)),
        GeluTanh => x * sigmoid(2.0 * FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)),
        Tanh => x.tanh(),
        Sigmoid => sigmoid(x),
        Swish => x * sigmoid(alpha * x),
        Exp => x.exp(),
        Log => x.ln(),
        Clip => x.clamp(alpha, beta),
        Abs => x.abs(),
        Sqrt => x.sqrt(),
        Square => x * x,
        Linear => alpha * x + beta,
        Softplus => softplus(),
        HardSigmoid => hard_sigmoid(),
        HardSwish => x * hard_sigmoid(),
        Mish => x * softplus().tanh(),
        Round => x.round_ties_even(),
        Pow => alpha * x.powf(beta),
    }
}

#[inline(always)]
pub(crate) fn combine(kind: BinaryKind, x: f64, y: f64) -> f64 {
    match kind {
        BinaryKind::Add => x + y,
        BinaryKind::Sub => x - y,
        BinaryKind::Mul => x * y,
        BinaryKind::Div => x / y,
        BinaryKind::Max | BinaryKind::Min if x.is_nan() || y.is_nan() => f64::NAN,
        BinaryKind::Max => x.max(y),
        BinaryKind::Min => x.min(y),
        BinaryKind::Prelu if x < 0.0 => x * y,
        BinaryKind::Prelu => x,
        BinaryKind::Eq => (x == y).into(),
        BinaryKind::Ne => (x != y).into(),
        BinaryKind::Lt => (x < y).into(),
        BinaryKind::Le => (x <= y).into(),
        BinaryKind::Gt => (x > y).into(),
        BinaryKind::Ge => (x >= y).into(),
    }
}

/// `erf x = 2/√π · exp(-x²) · Σ x (2x²)ⁿ / (2n + 1)!!`, a series without cancellation.
fn erf(x: f64) -> f64 {
    if x.abs() >= 6.0 {
        return x.signum();
    }
    let (mut sum, mut term, mut odd) = (x, x, 1.0);
    while term.abs() > sum.abs() * 1e-18 {
        odd += 2.0;
        term *= 2.0 * x * x / odd;
        sum += term;
    }
    FRAC_2_SQRT_PI * (-x * x).exp() * sum
}

#[cfg(test)]
mod tests {
    use super::erf;

    #[test]
    fn erf_has_its_tabulated_values() {
        for (x, value) in [
            (0.5, 0.520_499_877_813_046_5),
            (-1.0, -0.842_700_792_949_714_9),
            (3.0, 0.999_977_909_503_001_4),
        ] {
            assert!((erf(x) - value).abs() < 2e-15, "erf({x}) = {}", erf(x));
        }
    }
}
