//! The arithmetic that an operation needs, for its results to be as exact as `dst` allows.
//!
//! It follows from the description alone, by carrying a bound on the numbers through each step.

use super::{
    Activation, ActivationKind, Attributes, BinaryKind, Op, PoolingKind, PostOp, Quantization,
    ReductionKind, ResamplingKind,
};
use crate::tensor::{DataType, TensorDesc};

/// f32 has every integer up to here.
const EXACT_IN_F32: f64 = (1_u64 << 24) as f64;
/// The square of the lowest s32.
const FITS_64_BITS: f64 = (1_u64 << 62) as f64;
/// Adding these cannot bring a number that f32 has rounded back into 8 bits.
const SMALL_ADDENDS: f64 = (1 << 20) as f64;

/// The narrowest numbers that will do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Width {
    Single,
    /// 64-bit integers. f64 is as good, as what it cannot hold saturates `dst`.
    Whole,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Precision {
    /// Of everything but the sums of 8-bit products.
    pub width: Width,
    /// Whether the result is an integer, or a quotient of two, that must be exact.
    pub is_exact: bool,
    pub divides: bool,
    /// Whether a sum of 8-bit products can overflow s32.
    pub has_long_sums: bool,
}

/// What is known of the numbers after some steps.
#[derive(Clone, Copy)]
struct Trace {
    /// No number is further from zero: now, and at any step so far.
    bound: f64,
    largest: f64,
    /// The most that was added, and so could cancel.
    addends: f64,
    /// Whether they are integers, or quotients from the last step.
    is_exact: bool,
    divides: bool,
    /// Whether no step did more than choose among numbers.
    only_chooses: bool,
    has_steps: bool,
    /// Whether a step has told numbers apart, however large they are.
    compares: bool,
}

/// How far an element can be from its zero point; infinite unless it is an integer.
fn reach(data_type: DataType, zero_point: i32) -> f64 {
    let Some([least, most]) = data_type.range() else {
        return f64::INFINITY;
    };
    f64::from(zero_point.abs_diff(least).max(zero_point.abs_diff(most)))
}

/// The size of a parameter; infinite unless it is an integer.
fn integer(parameter: f32) -> f64 {
    match parameter.fract() == 0.0 {
        true => parameter.abs().into(),
        false => f64::INFINITY,
    }
}

impl Trace {
    fn new(bound: f64) -> Self {
        Self {
            bound,
            largest: bound,
            addends: 0.0,
            is_exact: bound.is_finite(),
            divides: false,
            only_chooses: true,
            has_steps: false,
            compares: false,
        }
    }

    fn of(desc: &TensorDesc) -> Self {
        Self::new(reach(desc.data_type(), 0))
    }

    fn choose(self, bound: f64) -> Self {
        Self {
            bound,
            largest: self.largest.max(bound),
            is_exact: self.is_exact && !self.divides && bound.is_finite(),
            has_steps: true,
            ..self
        }
    }

    fn compute(self, bound: f64) -> Self {
        Self {
            only_chooses: false,
            ..self.choose(bound)
        }
    }

    fn inexact(self) -> Self {
        self.compute(f64::INFINITY)
    }

    fn times(self, factor: f64) -> Self {
        self.compute(self.bound * factor.max(1.0))
    }

    fn plus(self, addend: f64) -> Self {
        Self {
            addends: self.addends + addend,
            ..self.compute(self.bound + addend)
        }
    }

    fn over(self, divisor: f64) -> Self {
        let quotient = self.compute(self.bound.max(divisor));
        Self {
            divides: true,
            ..quotient
        }
    }

    fn sum_of(self, terms: usize) -> Self {
        self.plus(self.bound * terms.saturating_sub(1) as f64)
    }

    fn mean_of(self, terms: usize) -> Self {
        self.sum_of(terms).over(terms as f64)
    }

    fn combine(self, kind: BinaryKind, operand: &TensorDesc) -> Self {
        use BinaryKind::{Eq, Ge, Gt, Le, Lt, Ne};
        let other = reach(operand.data_type(), 0);
        match kind {
            BinaryKind::Add | BinaryKind::Sub => self.plus(other),
            BinaryKind::Mul | BinaryKind::Prelu => self.times(other),
            BinaryKind::Div => self.over(other),
            BinaryKind::Max | BinaryKind::Min => self.choose(self.bound.max(other)),
            Eq | Ne | Lt | Le | Gt | Ge => Self {
                bound: 1.0,
                compares: true,
                ..self.choose(self.bound.max(other))
            },
        }
    }

    fn then(self, post_ops: &[PostOp], dst: &TensorDesc) -> Self {
        post_ops.iter().fold(self, |x, it| match it {
            PostOp::Eltwise(activation) => x.activate(*activation),
            PostOp::Sum(factor) => x.plus(integer(*factor).max(1.0) * reach(dst.data_type(), 0)),
            PostOp::Binary(kind, operand) => x.combine(*kind, operand),
        })
    }

    fn activate(self, Activation { kind, alpha, beta }: Activation) -> Self {
        use ActivationKind::*;
        match kind {
            Relu if alpha == 0.0 => self.choose(self.bound),
            Relu => self.times(integer(alpha)),
            Abs | Round => self.choose(self.bound),
            Clip => {
                // Only a lower limit above zero, or an upper one below, moves numbers outward.
                let limits = [alpha, beta].into_iter().filter(|it| it.is_finite());
                let outward = alpha.max(-beta).max(0.0);
                match limits.map(integer).all(f64::is_finite) {
                    true => self.choose(self.bound.max(outward.into())),
                    false => self.inexact(),
                }
            }
            Square => self.times(self.bound),
            Linear => self.times(integer(alpha)).plus(integer(beta)),
            // No driver's `pow` is exact in f32.
            Pow if beta >= 0.0 && beta.fract() == 0.0 => self
                .compute(self.bound.powf(beta.into()))
                .times(integer(alpha))
                .plus(2.0 * EXACT_IN_F32),
            _ => self.inexact(),
        }
    }

    fn scale(self, quantization: &Quantization) -> Self {
        match &quantization.scales[..] {
            [1.0] => self,
            scales if scales.iter().all(|&scale| scale == 1.0) => self.choose(self.bound),
            _ => self.inexact(),
        }
    }

    fn shift(self, quantization: &Quantization) -> Self {
        match quantization.zero_point {
            0 => self,
            zero_point => self.plus(zero_point.unsigned_abs().into()),
        }
    }

    fn after_product(self, attributes: &Attributes, dst: &TensorDesc) -> Self {
        let mut scaled = self.scale(&attributes.src).scale(&attributes.weights);
        if attributes.quantization_operands().next().is_some() {
            scaled = scaled.inexact();
        }
        let bias = attributes.bias.iter();
        let biased = bias.fold(scaled, |x, bias| x.combine(BinaryKind::Add, bias));
        let result = biased.then(&attributes.post_ops, dst);
        result.scale(&attributes.dst).shift(&attributes.dst)
    }

    /// For exact numbers.
    fn width(self, dst: DataType) -> Width {
        let rounding_is_lost = match dst {
            _ if self.compares => false,
            DataType::S8 | DataType::U8 => self.addends <= SMALL_ADDENDS && !self.divides,
            DataType::S32 => false,
            _ => self.only_chooses,
        };
        let fits_f32 = self.largest <= EXACT_IN_F32 && !(self.divides && dst == DataType::S32);
        match self.largest <= FITS_64_BITS {
            true if fits_f32 || rounding_is_lost => Width::Single,
            true => Width::Whole,
            false => Width::Double,
        }
    }
}

/// The bound on a sum of products; infinite for factors that are not integers.
fn sum_of_products(factors: [&TensorDesc; 2], attributes: &Attributes, terms: usize) -> f64 {
    let [src, weights] = factors.map(TensorDesc::data_type);
    let term =
        reach(src, attributes.src.zero_point) * reach(weights, attributes.weights.zero_point);
    term * terms.max(1) as f64
}

impl Op {
    fn sums(&self) -> Option<f64> {
        let (src, weights, attributes, terms) = match self {
            Self::Matmul(op) => (&op.src, &op.weights, &op.attributes, op.sizes()[2]),
            Self::Convolution(op) => {
                let terms = op.weights.narrowed(0, 1).len();
                (&op.src, &op.weights, &op.attributes, terms)
            }
            _ => return None,
        };
        Some(sum_of_products([src, weights], attributes, terms))
    }

    fn trace(&self) -> Trace {
        let inexact = Trace::new(f64::INFINITY).inexact();
        match self {
            Self::Matmul(_) | Self::Convolution(_) => {
                let start = self.sums().map_or(inexact, Trace::new);
                let attributes = self.attributes().into_iter();
                attributes.fold(start, |x, it| x.after_product(it, self.dst()))
            }
            Self::Eltwise(op) => Trace::of(&op.src).activate(op.activation),
            Self::Binary(op) => Trace::of(&op.src)
                .combine(op.kind, &op.src1)
                .then(&op.post_ops, &op.dst),
            Self::Select(op) => {
                // Integers cannot tell whether a fraction is zero.
                let mask = if op.mask.data_type().is_float() {
                    f64::INFINITY
                } else {
                    0.0
                };
                let x = Trace::of(&op.src).combine(BinaryKind::Max, &op.src1);
                x.choose(x.bound.max(mask))
            }
            Self::Sum(op) => op.terms().fold(Trace::new(0.0), |sum, (_, src, scale)| {
                sum.plus(integer(scale).max(1.0) * reach(src.data_type(), 0))
            }),
            Self::Argmax(op) if op.src.data_type() == DataType::S32 => {
                Trace::of(&op.src).combine(BinaryKind::Gt, &op.src)
            }
            Self::Argmax(_) => Trace::new(0.0),
            Self::Gather(op) => Trace::of(&op.src),
            Self::Append(op) => Trace::of(&op.src),
            Self::Pooling(op) => match (op.kind, Trace::of(&op.src)) {
                (PoolingKind::Max, x) => x.choose(x.bound),
                (_, x) => x.mean_of(op.kernel.iter().product()),
            },
            Self::Reduction(op) => match (op.kind, Trace::of(&op.src), op.block().len()) {
                (ReductionKind::Min | ReductionKind::Max, x, _) => x.choose(x.bound),
                (ReductionKind::Sum | ReductionKind::NormL1, x, terms) => x.sum_of(terms),
                (ReductionKind::Mean, x, terms) => x.mean_of(terms),
                (ReductionKind::NormL2, ..) => inexact,
            },
            Self::Resampling(op) if op.kind == ResamplingKind::Nearest => {
                let x = Trace::of(&op.src);
                x.choose(x.bound)
            }
            Self::Reorder(op) => {
                let (from, to) = (&op.src_quantization, &op.dst_quantization);
                let real = Trace::of(&op.src).shift(from).scale(from);
                real.scale(to).shift(to)
            }
            Self::Concat(op) => {
                let bounds = op.srcs.iter().map(|src| reach(src.data_type(), 0));
                Trace::new(bounds.fold(0.0, f64::max))
            }
            Self::Resampling(_)
            | Self::Softmax(_)
            | Self::Normalization(_)
            | Self::Attention(_)
            | Self::Rotary(_)
            | Self::SparseMatmul(_) => inexact,
        }
    }

    /// Whether f32 would lose low bits of an s32 operand that could show in the result.
    fn needs_all_of_s32(&self, trace: Trace) -> bool {
        let has = |desc: &TensorDesc| desc.data_type() == DataType::S32;
        let any = || {
            self.signature()
                .iter()
                .any(|it| !it.is_output() && !it.only_chooses() && has(&it.desc))
        };
        match self {
            Self::SparseMatmul(_) => false,
            _ if has(self.dst()) => !trace.only_chooses || any(),
            Self::Reorder(op) => has(&op.src) && op.src_quantization.zero_point != 0,
            // A scale that is a rounded f32 has spent the low bits.
            _ => {
                let is_scaled = |it: &Attributes| {
                    let mut scales = it.src.scales.iter().chain(&it.weights.scales);
                    scales.any(|&scale| scale != 1.0) || it.outer_scales().next().is_some()
                };
                !self.attributes().is_some_and(is_scaled) && any()
            }
        }
    }

    /// For a valid operation.
    pub(crate) fn precision(&self) -> Precision {
        let (trace, sums, dst) = (self.trace(), self.sums(), self.dst().data_type());
        let has_long_sums = sums.is_some_and(|it| it.is_finite() && it > i32::MAX.into());
        let operands = self.operands();
        let width = if operands.iter().any(|it| it.1.data_type() == DataType::F64) {
            Width::Double
        } else if sums == Some(f64::INFINITY) || !trace.has_steps {
            // A copy, or sums that go to `dst` as they are, needs no arithmetic.
            match has_long_sums && dst == DataType::S32 {
                true => Width::Whole,
                false => Width::Single,
            }
        } else if trace.is_exact {
            // Only a mean has a way from 64-bit integers to a fraction.
            let is_mean = matches!(self, Self::Pooling(_) | Self::Reduction(_));
            match trace.width(dst) {
                Width::Whole if trace.divides && dst.is_float() && !is_mean => Width::Double,
                width => width,
            }
        } else if self.needs_all_of_s32(trace) {
            Width::Double
        } else {
            Width::Single
        };
        Precision {
            width,
            is_exact: trace.is_exact,
            divides: trace.divides,
            has_long_sums,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Width::{self, *};
    use crate::op::Op;

    /// A wider one would be right too, but slower, and out of reach of a GPU without f64.
    #[test]
    fn each_operation_gets_the_narrowest_width() {
        const LAYER: &str = "matmul src=u8:4x4096 weights=s8:4096x4";
        const LONG: &str = "matmul src=u8:4x70000 weights=s8:70000x4";
        let cases: [(&str, &str, Width); 25] = [
            (LAYER, "dst=s32:4x4", Single),
            (LAYER, "dst=f32:4x4 post=relu", Single),
            (LAYER, "dst=u8:4x4 post=sum post=relu dst_zero=9", Single),
            (LAYER, "dst=u8:4x4 bias=s32:4 src_scales=0.5", Single),
            (LAYER, "dst=f32:4x4 bias=f32:4", Single),
            (LAYER, "dst=s32:4x4 post=relu", Whole),
            (LAYER, "dst=s8:4x4 bias=s32:4", Whole),
            (LAYER, "dst=s32:4x4 weights_scales=1,1,1,1", Whole),
            (LAYER, "dst=s32:4x4 src_scales=0.5", Double),
            (LONG, "dst=f32:4x4", Single),
            (LONG, "dst=s32:4x4", Whole),
            ("matmul src=f32:4x4 weights=f32:4x4", "dst=s32:4x4", Single),
            ("reorder src=s32:4", "dst=s32:4", Single),
            ("reorder src=f32:4", "dst=s32:4", Single),
            ("reorder src=s32:4", "dst=u8:4 dst_scales=900", Single),
            ("reorder src=s32:4", "dst=u8:4 src_zero=1", Single),
            ("reorder src=s32:4", "dst=u8:4 src_zero=2000000000", Whole),
            ("binary kind=mul src=u8:4 src1=s8:4", "dst=s32:4", Single),
            ("binary kind=mul src=s32:4 src1=s32:4", "dst=s32:4", Whole),
            ("binary kind=div src=s32:4 src1=s32:4", "dst=f32:4", Double),
            ("reduction kind=sum src=u8:65000", "dst=s32:1", Single),
            ("reduction kind=mean src=u8:70000", "dst=f32:1", Whole),
            ("eltwise kind=sqrt src=u8:4", "dst=u8:4", Single),
            ("eltwise kind=round src=f32:4", "dst=s32:4", Single),
            ("softmax src=s32:4", "dst=f32:4", Double),
        ];
        for (start, end, width) in cases {
            let op: Op = format!("{start} {end}").parse().unwrap();
            assert_eq!(op.precision().width, width, "{op}");
        }
    }
}
