use super::operands::optional_inputs;
use super::post_ops::{self, MAX_POST_OPS};
use super::rules::require;
use super::{Arg, Operand, PostOp};
use crate::Result;
use crate::tensor::{DataType, TensorDesc};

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
        let [least, most] = data_type.range().unwrap_or_default();
        let fits = (least..=most).contains(&zero_point);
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
///
/// A matmul may also take scales as operands, which multiply those given as numbers, and zero
/// points of its weights, which add to theirs.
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
    /// The operand [`Arg::SrcScales`], which broadcasts to `[.., M, 1]`: up to one for each row.
    pub src_scales: Option<TensorDesc>,
    /// The operand [`Arg::WeightsScales`], which broadcasts to `[.., groups, N]`. More than one
    /// group needs a floating-point `src`.
    pub weights_scales: Option<TensorDesc>,
    /// The operand [`Arg::WeightsZeros`], of such a shape. It needs a floating-point `src`.
    pub weights_zeros: Option<TensorDesc>,
    /// The operand [`Arg::DstScales`], which broadcasts to `dst`.
    pub dst_scales: Option<TensorDesc>,
    /// The rows of the weights in each group but the last. It may be left out if all are equal.
    pub group_size: Option<usize>,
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

    /// Those scales of the weights that change along a sum, and so must come before it.
    pub(crate) fn grouped_scales(&self) -> Option<TensorDesc> {
        self.weights_scales.filter(|scales| groups(scales) != 1)
    }

    /// The operands that multiply whole sums.
    pub(crate) fn outer_scales(&self) -> impl Iterator<Item = (Arg, TensorDesc)> + use<> {
        let by_channel = self.weights_scales.filter(|scales| groups(scales) == 1);
        let scales = [
            (Arg::SrcScales, self.src_scales),
            (Arg::WeightsScales, by_channel),
        ];
        optional_inputs(scales).map(|it| (it.arg, it.desc))
    }

    /// The operands that broadcast to `dst`.
    #[cfg(cpu)]
    pub(crate) fn operands(&self) -> impl Iterator<Item = (Arg, TensorDesc)> {
        let own = optional_inputs([(Arg::Bias, self.bias), (Arg::DstScales, self.dst_scales)]);
        own.map(|it| (it.arg, it.desc))
            .chain(self.outer_scales())
            .chain(post_ops::operands(&self.post_ops))
    }

    pub(super) fn quantization_operands(&self) -> impl Iterator<Item = Operand> + use<> {
        optional_inputs([
            (Arg::SrcScales, self.src_scales),
            (Arg::WeightsScales, self.weights_scales),
            (Arg::WeightsZeros, self.weights_zeros),
            (Arg::DstScales, self.dst_scales),
        ])
    }

    pub(super) fn tensors(&mut self) -> impl Iterator<Item = &mut TensorDesc> {
        let own = [
            &mut self.bias,
            &mut self.src_scales,
            &mut self.weights_scales,
            &mut self.weights_zeros,
            &mut self.dst_scales,
        ];
        let own = own.into_iter().flatten();
        own.chain(post_ops::tensors(&mut self.post_ops))
    }

    /// That of a product with these attributes.
    pub(super) fn signature(&self, [src, weights, dst]: [TensorDesc; 3]) -> Vec<Operand> {
        let (src, weights) = ((Arg::SRC, Some(src)), (Arg::Weights, Some(weights)));
        optional_inputs([src, weights, (Arg::Bias, self.bias)])
            .chain(self.quantization_operands())
            .chain(post_ops::signature(&self.post_ops, dst))
            .collect()
    }

    /// Checks all but the shapes of the bias and of the scales, which depend on the operation.
    pub(super) fn check(
        &self,
        [src, weights, dst]: [&TensorDesc; 3],
        channels: usize,
        takes_small_weights: bool,
    ) -> Result<()> {
        use DataType::*;
        let (src_type, weights_type) = (src.data_type(), weights.data_type());
        let wanted: &[DataType] = match src_type {
            S8 | U8 => &[S8],
            F32 if takes_small_weights => &[F32, Bf16, F16, S8, U8, S4, U4],
            Bf16 | F16 if takes_small_weights => &[Bf16, F16, S8, U8, S4, U4],
            F32 | Bf16 | F16 | F64 => &[src_type],
            S32 | S64 | S4 | U4 => &[],
        };
        require!(
            !wanted.is_empty(),
            Arg::SRC,
            "{src_type} cannot be a factor"
        );
        require!(
            wanted.contains(&weights_type),
            Arg::Weights,
            "{src_type} src needs {}, not {weights_type}",
            Vec::from_iter(wanted.iter().map(|it| it.name())).join(" or ")
        );
        self.src.check(Arg::SRC, src_type, 1)?;
        self.weights.check(Arg::Weights, weights_type, channels)?;
        self.dst.check(Arg::Dst, dst.data_type(), 1)?;
        post_ops::check(&self.post_ops, dst)?;
        let count = self.post_ops.len() + self.quantization_operands().count();
        require!(
            count <= MAX_POST_OPS,
            "post-ops",
            "with the operands of scales and zero points, at most {MAX_POST_OPS} can be fused, not {count}"
        );
        Ok(())
    }
}

/// The groups that scales or zero points of weights are for.
pub(super) fn groups(desc: &TensorDesc) -> usize {
    desc.rank()
        .checked_sub(2)
        .map_or(1, |axis| desc.dims()[axis])
}
