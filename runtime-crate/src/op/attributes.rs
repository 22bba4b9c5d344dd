use super::rules::{check_broadcast, require};
use super::{Activation, Arg, BinaryKind, Operand};
use crate::Result;
use crate::tensor::{DataType, TensorDesc};

const MAX_POST_OPS: usize = 16;

/// A step applied to each result `x` of a matmul or convolution before it is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum PostOp {
    /// `f(x)`.
    Eltwise(Activation),
    /// `x + factor * dst`, with the number stored in `dst` before, not dequantised.
    Sum(f32),
    /// `x op y`, where `y` is the operand [`Arg::PostOp`], broadcast to the shape of `dst`.
    Binary(BinaryKind, TensorDesc),
}

/// How stored numbers stand for real ones: `real = scale * (stored - zero_point)`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Quantization {
    /// One scale for the tensor, or one per channel where the operation allows it.
    pub scales: Vec<f32>,
    /// The stored number that stands for zero. It must fit the type, and be zero for floats.
    pub zero_point: i32,
}

impl Quantization {
    /// One scale and zero point for the whole tensor.
    pub fn per_tensor(scale: f32, zero_point: i32) -> Self {
        Self::per_channel(vec![scale], zero_point)
    }

    /// One scale for each channel.
    pub fn per_channel(scales: Vec<f32>, zero_point: i32) -> Self {
        Self { scales, zero_point }
    }

    /// The scale that applies to a channel.
    pub fn scale(&self, channel: usize) -> f32 {
        self.scales[if self.scales.len() == 1 { 0 } else { channel }]
    }

    /// Whether stored numbers are the real ones.
    pub fn is_identity(&self) -> bool {
        self.scales == [1.0] && self.zero_point == 0
    }

    pub(super) fn check(&self, arg: Arg, data_type: DataType, channels: usize) -> Result<()> {
        let (count, zero_point) = (self.scales.len(), self.zero_point);
        if channels == 1 {
            require!(count == 1, arg, "takes one scale, not {count}");
        }
        require!(
            count == 1 || count == channels,
            arg,
            "takes one scale or {channels}, not {count}"
        );
        for &scale in &self.scales {
            require!(scale.is_finite(), arg, "the scale {scale} is not finite");
            require!(
                arg != Arg::Dst || scale.is_normal(),
                arg,
                "cannot divide by the scale {scale}"
            );
        }
        let fits = match data_type {
            DataType::S8 => i8::try_from(zero_point).is_ok(),
            DataType::U8 => u8::try_from(zero_point).is_ok(),
            DataType::S32 => true,
            _ => zero_point == 0,
        };
        require!(
            fits,
            arg,
            "{data_type} cannot have the zero point {zero_point}"
        );
        Ok(())
    }
}

impl Default for Quantization {
    fn default() -> Self {
        Self::per_tensor(1.0, 0)
    }
}

/// What a matmul or convolution does around its sums of products:
///
/// ```text
/// x   = src_scale * weights_scale[channel] * Σ (src - src_zero) * (weights - weights_zero) + bias
/// dst = post_ops(x) / dst_scale + dst_zero
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Attributes {
    /// The operand [`Arg::Bias`]. A matmul broadcasts it to `dst`; a convolution's is `[OC]`.
    pub bias: Option<TensorDesc>,
    /// At most 16 steps, applied in order.
    pub post_ops: Vec<PostOp>,
    /// One scale.
    pub src: Quantization,
    /// One scale, or one per output channel (a matmul's column).
    pub weights: Quantization,
    /// One scale.
    pub dst: Quantization,
    /// Lets a device round f32 factors to the 10-bit mantissa of tf32.
    pub allow_tf32: bool,
}

impl Attributes {
    /// Adds a bias.
    #[must_use]
    pub fn with_bias(mut self, bias: TensorDesc) -> Self {
        self.bias = Some(bias);
        self
    }

    /// Appends a post-op.
    #[must_use]
    pub fn then(mut self, post_op: PostOp) -> Self {
        self.post_ops.push(post_op);
        self
    }

    pub(crate) fn has_sum(&self) -> bool {
        self.post_ops
            .iter()
            .any(|post_op| matches!(post_op, PostOp::Sum(_)))
    }

    pub(crate) fn operands(&self) -> impl Iterator<Item = (Arg, TensorDesc)> {
        let binary = self
            .post_ops
            .iter()
            .enumerate()
            .filter_map(|(i, post_op)| match post_op {
                PostOp::Binary(_, desc) => Some((Arg::PostOp(i), *desc)),
                _ => None,
            });
        self.bias
            .map(|bias| (Arg::Bias, bias))
            .into_iter()
            .chain(binary)
    }

    /// That of a product with these attributes.
    pub(super) fn signature(&self, [src, weights, dst]: [TensorDesc; 3]) -> Vec<Operand> {
        let factors = [(Arg::SRC, src), (Arg::Weights, weights)];
        let inputs = factors.into_iter().chain(self.operands());
        let inputs = inputs.map(|(arg, desc)| Operand::input(arg, desc));
        let dst = Operand::output(Arg::Dst, dst).read_if(self.has_sum());
        inputs.chain([dst]).collect()
    }

    /// Checks all but the bias, whose shape depends on the operation.
    pub(super) fn check(
        &self,
        [src, weights, dst]: [&TensorDesc; 3],
        channels: usize,
    ) -> Result<()> {
        let (src_type, weights_type) = (src.data_type(), weights.data_type());
        let wanted = match src_type {
            DataType::S8 | DataType::U8 => DataType::S8,
            _ => src_type,
        };
        require!(
            wanted.is_float() || wanted == DataType::S8,
            Arg::SRC,
            "{src_type} cannot be a factor"
        );
        require!(
            weights_type == wanted,
            Arg::Weights,
            "{src_type} src needs {wanted}, not {weights_type}"
        );
        self.src.check(Arg::SRC, src_type, 1)?;
        self.weights.check(Arg::Weights, weights_type, channels)?;
        self.dst.check(Arg::Dst, dst.data_type(), 1)?;

        let count = self.post_ops.len();
        require!(
            count <= MAX_POST_OPS,
            "post-ops",
            "at most {MAX_POST_OPS} can be fused, not {count}"
        );
        for (i, post_op) in self.post_ops.iter().enumerate() {
            match post_op {
                PostOp::Eltwise(activation) => activation.check(Arg::PostOp(i))?,
                PostOp::Sum(factor) => {
                    require!(factor.is_finite(), Arg::PostOp(i), "{factor} is not finite")
                }
                PostOp::Binary(_, desc) => check_broadcast(Arg::PostOp(i), desc, dst.dims())?,
            }
        }
        Ok(())
    }
}
