//! Numbers that carry a bound on their rounding error.

use super::{activate, combine};
use crate::op::{Activation, ActivationKind, BinaryKind, Quantization};

#[derive(Clone, Copy, Debug)]
pub(super) struct Approx {
    pub value: f64,
    /// Infinite where nothing can be said about the result.
    pub error: f64,
}

impl Approx {
    pub fn exact(value: f64) -> Self {
        Self { value, error: 0.0 }
    }

    pub fn widened(self, error: f64) -> Self {
        let error = if self.value.is_finite() || error == f64::INFINITY {
            error
        } else {
            0.0
        };
        Self {
            value: self.value,
            error: self.error + error,
        }
    }

    /// How far `f` moves when this number does.
    pub fn spread(self, f: impl Fn(f64) -> f64) -> f64 {
        if self.error == 0.0 || self.error == f64::INFINITY {
            return self.error;
        }
        let middle = f(self.value);
        let distance = |end: f64| match f(end) {
            y if y == middle || (y.is_nan() && middle.is_nan()) => 0.0,
            y if y.is_nan() || middle.is_nan() => f64::INFINITY,
            y => (y - middle).abs(),
        };
        distance(self.value - self.error).max(distance(self.value + self.error))
    }
}

/// A sum that keeps what each addition rounds off, and so is exact for integers.
#[derive(Clone, Copy, Default)]
pub(crate) struct ExactSum {
    rounded: f64,
    rest: f64,
}

impl ExactSum {
    #[inline]
    pub fn add(&mut self, term: f64) {
        let sum = self.rounded + term;
        let added = sum - self.rounded;
        self.rest += (self.rounded - (sum - added)) + (term - added);
        self.rounded = sum;
    }

    pub fn total(parts: &[Self]) -> f64 {
        let mut all = Self::default();
        for part in parts {
            all.add(part.rounded);
            all.rest += part.rest;
        }
        all.rounded + if all.rest.is_finite() { all.rest } else { 0.0 }
    }
}

/// A sum whose terms may be added in any order.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    exact: ExactSum,
    pub magnitude: f64,
    pub terms: usize,
}

impl Sum {
    pub fn add(&mut self, term: f64) {
        self.exact.add(term);
        self.magnitude += term.abs();
        self.terms += 1;
    }

    pub fn value(&self) -> f64 {
        ExactSum::total(&[self.exact])
    }
}

/// The arithmetic that an implementation uses.
#[derive(Clone, Copy)]
pub(super) struct Rounding {
    pub epsilon: f64,
    /// Anything smaller may be flushed to zero.
    tiny: f64,
    largest: f64,
    /// Integers up to here have no error.
    exact_up_to: f64,
}

impl Rounding {
    pub const F32: Self = Self {
        epsilon: f32::EPSILON as f64,
        tiny: 4.0 * f32::MIN_POSITIVE as f64,
        largest: f32::MAX as f64,
        exact_up_to: -1.0,
    };
    pub const F64: Self = Self {
        epsilon: f64::EPSILON,
        tiny: 4.0 * f64::MIN_POSITIVE,
        largest: f64::MAX,
        exact_up_to: -1.0,
    };
    pub const INTEGERS: Self = Self {
        exact_up_to: (1_u64 << 53) as f64,
        ..Self::F64
    };

    /// `value`, wrong by at most `ulps` units in the last place of `magnitude`.
    pub fn rounded(self, value: f64, ulps: f64, magnitude: f64) -> Approx {
        if value.is_nan() || value.abs() > self.largest {
            return Approx::exact(value * f64::INFINITY);
        }
        if magnitude.abs() <= self.exact_up_to && value.fract() == 0.0 {
            return Approx::exact(value);
        }
        let magnitude = if magnitude.is_finite() {
            magnitude.abs()
        } else {
            0.0
        };
        Approx {
            value,
            error: ulps * self.epsilon * magnitude + self.tiny,
        }
    }

    /// A stored element: exact, unless it has too many digits or is subnormal.
    pub fn load(self, value: f64) -> Approx {
        let exact = f64::from(value as f32) == value && (value == 0.0 || value.abs() >= self.tiny);
        if exact {
            Approx::exact(value)
        } else {
            self.rounded(value, 0.5, value)
        }
    }

    /// The errors of `n` additions behave like a random walk: they grow with `√n`.
    pub fn total(self, sum: Sum) -> Approx {
        match sum.value() {
            value if value.abs() <= self.exact_up_to => Approx::exact(value),
            value => self.after_additions(value, sum.magnitude, sum.terms),
        }
    }

    pub fn after_additions(self, value: f64, magnitude: f64, additions: usize) -> Approx {
        self.rounded(value, 2.0 + (additions as f64).sqrt(), magnitude)
    }

    pub fn mean(self, sum: Sum, count: usize) -> Approx {
        let count = Approx::exact(count as f64);
        self.combine(BinaryKind::Div, self.total(sum), count)
    }

    pub fn scaled(self, x: Approx, factor: f64) -> Approx {
        let value = x.value * factor;
        self.rounded(value, 3.0, value)
            .widened(x.spread(|x| x * factor))
    }

    pub fn combine(self, kind: BinaryKind, x: Approx, y: Approx) -> Approx {
        let value = combine(kind, x.value, y.value);
        if kind.compares() {
            let errors = x.error + y.error;
            let is_close =
                errors == f64::INFINITY || (errors > 0.0 && (x.value - y.value).abs() <= errors);
            return Approx::exact(value).widened(is_close.into());
        }
        let result = match kind {
            BinaryKind::Max | BinaryKind::Min => Approx::exact(value),
            BinaryKind::Div => self.rounded(value, 3.0, value),
            _ => self.rounded(value, 1.0, value),
        };
        result.widened(
            x.spread(|x| combine(kind, x, y.value)) + y.spread(|y| combine(kind, x.value, y)),
        )
    }

    pub fn activate(self, activation: Activation, x: Approx) -> Approx {
        use ActivationKind::*;
        let (alpha, beta) = (f64::from(activation.alpha), f64::from(activation.beta));
        let (value, size) = (activate(activation, x.value), x.value.abs());
        // The argument of an exponential is itself rounded.
        let exponential = |argument: f64| 8.0 + argument.abs().min(800.0);
        let result = match activation.kind {
            Abs | Clip | Round => Approx::exact(value),
            Relu | Square => self.rounded(value, 1.0, value),
            Sqrt | Log | Tanh => self.rounded(value, 8.0, value),
            Exp | Sigmoid => self.rounded(value, exponential(size), value),
            Swish => self
                .rounded(value, exponential(alpha * size), value)
                .widened(self.tiny * size.min(1e3)),
            Pow => self.rounded(value, 2.0 * exponential(beta * size.ln()), value),
            Linear | HardSigmoid => self.rounded(value, 2.0, (alpha * size).abs() + beta.abs()),
            HardSwish => self.rounded(value, 3.0, size * ((alpha * size).abs() + beta.abs())),
            GeluErf | GeluTanh | Mish => self.rounded(value, 8.0, size),
            Elu => self.rounded(value, 8.0, value.abs() + alpha.abs()),
            Softplus => self.rounded(value, 8.0, value.abs() + 1.0),
        };
        // A function that is not monotonic can turn between the ends of the range.
        let turn = if matches!(activation.kind, Abs | Square) {
            1.0
        } else {
            1.01
        };
        result.widened(turn * x.spread(|x| activate(activation, x)))
    }

    pub fn quantize(self, real: Approx, quantization: &Quantization, channel: usize) -> Approx {
        if quantization.is_identity() {
            return real;
        }
        let scaled = self.scaled(real, 1.0 / f64::from(quantization.scale(channel)));
        self.combine(
            BinaryKind::Add,
            scaled,
            self.load(quantization.zero_point.into()),
        )
    }
}
