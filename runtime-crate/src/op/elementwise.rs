use super::rules::{check_broadcast, check_shape, require};
use super::{Arg, Operand, PostOp, post_ops};
use crate::Result;
use crate::tensor::{TensorDesc, named_enum};

named_enum! {
    /// A function of one element `x`, with the parameters of its [`Activation`].
    "activation" ActivationKind {
        /// `x` if positive, else `alpha * x` (zero when `alpha` is zero).
        Relu = 1 "relu",
        /// `x / 2 * (1 + erf(x / √2))`.
        GeluErf = 2 "gelu_erf",
        /// `x / 2 * (1 + tanh(√(2/π) * (x + 0.044715 x³)))`.
        GeluTanh = 3 "gelu_tanh",
        /// The hyperbolic tangent.
        Tanh = 4 "tanh",
        /// `1 / (1 + exp(-x))`.
        Sigmoid = 5 "sigmoid",
        /// `x * sigmoid(alpha * x)`.
        Swish = 6 "swish",
        /// `e` to the power `x`.
        Exp = 7 "exp",
        /// The natural logarithm.
        Log = 8 "log",
        /// `x`, limited to the range from `alpha` to `beta`.
        Clip = 9 "clip",
        /// `x` if positive, else `alpha * (exp(x) - 1)`.
        Elu = 10 "elu",
        /// The absolute value.
        Abs = 11 "abs",
        /// The square root.
        Sqrt = 12 "sqrt",
        /// `x * x`.
        Square = 13 "square",
        /// `alpha * x + beta`.
        Linear = 14 "linear",
        /// `log(1 + exp(x))`.
        Softplus = 15 "softplus",
        /// `alpha * x + beta`, limited to the range from 0 to 1.
        HardSigmoid = 16 "hardsigmoid",
        /// `x * hardsigmoid(x)`.
        HardSwish = 17 "hardswish",
        /// `x * tanh(softplus(x))`.
        Mish = 18 "mish",
        /// The nearest integer, ties to even.
        Round = 19 "round",
        /// `alpha * x` to the power `beta`, the power taken first.
        Pow = 20 "pow",
    }
}

/// A function of one element, with its parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Activation {
    /// The function.
    pub kind: ActivationKind,
    /// The first parameter, if the function has one.
    pub alpha: f32,
    /// The second parameter, if the function has one.
    pub beta: f32,
}

impl Activation {
    /// `max(x, 0)`.
    pub const RELU: Self = Self::new(ActivationKind::Relu, 0.0, 0.0);

    /// A function with the given parameters. `ActivationKind::into` gives the usual ones.
    pub const fn new(kind: ActivationKind, alpha: f32, beta: f32) -> Self {
        Self { kind, alpha, beta }
    }

    pub(super) fn check(&self, subject: impl std::fmt::Display) -> Result<()> {
        let Self { kind, alpha, beta } = *self;
        if kind == ActivationKind::Clip {
            require!(
                alpha <= beta,
                subject,
                "cannot clip to the range from {alpha} to {beta}"
            );
        } else {
            require!(
                alpha.is_finite() && beta.is_finite(),
                subject,
                "the parameters of {kind} must be finite"
            );
        }
        Ok(())
    }
}

impl From<ActivationKind> for Activation {
    fn from(kind: ActivationKind) -> Self {
        use ActivationKind::*;
        match kind {
            Swish | Elu | Linear => Self::new(kind, 1.0, 0.0),
            Clip => Self::new(kind, 0.0, 6.0),
            HardSigmoid | HardSwish => Self::new(kind, 1.0 / 6.0, 0.5),
            Pow => Self::new(kind, 1.0, 1.0),
            _ => Self::new(kind, 0.0, 0.0),
        }
    }
}

/// `dst = f(src)`, element by element.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Eltwise {
    /// The function.
    pub activation: Activation,
    /// The input.
    pub src: TensorDesc,
    /// The result, of the same shape.
    pub dst: TensorDesc,
}

impl Eltwise {
    /// Describes the operation.
    pub fn new(activation: impl Into<Activation>, src: TensorDesc, dst: TensorDesc) -> Self {
        Self {
            activation: activation.into(),
            src,
            dst,
        }
    }

    pub(super) fn tensors(&mut self) -> Vec<&mut TensorDesc> {
        vec![&mut self.src, &mut self.dst]
    }

    pub(super) fn signature(&self) -> Vec<Operand> {
        let dst = Operand::output(Arg::Dst, self.dst);
        vec![Operand::input(Arg::SRC, self.src).overwritable_by(dst), dst]
    }

    pub(super) fn check(&self) -> Result<()> {
        self.activation.check("activation")?;
        check_shape(Arg::Dst, &self.dst, self.src.dims())
    }
}

named_enum! {
    /// A function of two elements.
    "binary operation" BinaryKind {
        /// `x + y`.
        Add = 1 "add",
        /// `x - y`.
        Sub = 2 "sub",
        /// `x * y`.
        Mul = 3 "mul",
        /// `x / y`.
        Div = 4 "div",
        /// The larger, or NaN if either is.
        Max = 5 "max",
        /// The smaller, or NaN if either is.
        Min = 6 "min",
        /// `x` if it is not negative, else `x * y`.
        Prelu = 7 "prelu",
        /// 1 if `x == y`, else 0. All comparisons but `Ne` are false of NaN.
        Eq = 8 "eq",
        /// 1 if `x != y`, else 0.
        Ne = 9 "ne",
        /// 1 if `x < y`, else 0.
        Lt = 10 "lt",
        /// 1 if `x <= y`, else 0.
        Le = 11 "le",
        /// 1 if `x > y`, else 0.
        Gt = 12 "gt",
        /// 1 if `x >= y`, else 0.
        Ge = 13 "ge",
    }
}

impl BinaryKind {
    pub(crate) fn compares(self) -> bool {
        use BinaryKind::*;
        matches!(self, Eq | Ne | Lt | Le | Gt | Ge)
    }
}

/// `dst = post_ops(src op src1)`, with both sources broadcast to the shape of `dst`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Binary {
    /// The function.
    pub kind: BinaryKind,
    /// The left operand.
    pub src: TensorDesc,
    /// The right operand, `Arg::Src(1)`.
    pub src1: TensorDesc,
    /// The result.
    pub dst: TensorDesc,
    /// At most 16 steps, applied in order.
    pub post_ops: Vec<PostOp>,
}

impl Binary {
    /// Describes the operation.
    pub fn new(kind: BinaryKind, src: TensorDesc, src1: TensorDesc, dst: TensorDesc) -> Self {
        Self {
            kind,
            src,
            src1,
            dst,
            post_ops: Vec::new(),
        }
    }

    pub(super) fn tensors(&mut self) -> Vec<&mut TensorDesc> {
        let own = [&mut self.src, &mut self.src1, &mut self.dst];
        own.into_iter()
            .chain(post_ops::tensors(&mut self.post_ops))
            .collect()
    }

    pub(super) fn signature(&self) -> Vec<Operand> {
        let dst = Operand::output(Arg::Dst, self.dst);
        let source = |i, desc| Operand::input(Arg::Src(i), desc).overwritable_by(dst);
        let sources = [source(0, self.src), source(1, self.src1)].into_iter();
        sources
            .chain(post_ops::signature(&self.post_ops, self.dst))
            .collect()
    }

    pub(super) fn check(&self) -> Result<()> {
        check_broadcast(Arg::SRC, &self.src, self.dst.dims())?;
        check_broadcast(Arg::Src(1), &self.src1, self.dst.dims())?;
        post_ops::check(&self.post_ops, &self.dst)
    }
}
