use super::rules::{check_images, check_shape, require};
use super::{Arg, Attributes, Operand, SpatialAxis, Window};
use crate::Result;
use crate::tensor::TensorDesc;

/// A convolution or deconvolution in one to three dimensions.
///
/// Along each spatial axis, tap `k` of a convolution brings input `o * stride + k * dilation - pad`
/// to output `o`. A deconvolution brings input `i` to output `i * stride + k * dilation - pad`; its
/// output may have any size that a convolution with the same window would turn into the input's.
/// Padding adds nothing to a sum, whatever the zero point.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Convolution {
    /// `[N, IC, spatial..]`, in any layout: f32, f64, bf16, f16, s8 or u8.
    pub src: TensorDesc,
    /// `[OC, IC / groups, kernel..]`, for a deconvolution too: of the same type, or s8 under 8 bits.
    pub weights: TensorDesc,
    /// `[N, OC, spatial..]`.
    pub dst: TensorDesc,
    /// Strides, dilations and padding.
    pub window: Window,
    /// Channels are split into this many independent groups; `IC` makes it depthwise.
    pub groups: usize,
    /// Whether this is a deconvolution.
    pub transposed: bool,
    /// Bias, post-ops and quantisation.
    pub attributes: Attributes,
}

impl Convolution {
    /// Describes a convolution. The number of groups follows from the shapes.
    pub fn new(
        src: TensorDesc,
        weights: TensorDesc,
        dst: TensorDesc,
        window: Window,
        attributes: Attributes,
    ) -> Self {
        let channels = |desc: &TensorDesc| desc.dims().get(1).copied().unwrap_or(0);
        let groups = channels(&src)
            .checked_div(channels(&weights))
            .unwrap_or(1)
            .max(1);
        Self {
            src,
            weights,
            dst,
            window,
            groups,
            transposed: false,
            attributes,
        }
    }

    /// Makes it a deconvolution.
    #[must_use]
    pub fn transposed(mut self) -> Self {
        self.transposed = true;
        self
    }

    /// Depth, height and width of a valid convolution, to go with [`TensorDesc::to_5d`].
    pub(crate) fn axes(&self) -> [SpatialAxis; 3] {
        self.window
            .axes(&self.src, &self.dst, &self.weights.dims()[2..])
    }

    /// The bias of a valid convolution as a view with the shape of `dst`.
    pub(crate) fn broadcast_bias(&self) -> Option<TensorDesc> {
        let bias =
            (2..self.dst.rank()).fold(self.attributes.bias?, |bias, _| bias.with_unit_axis(1));
        bias.broadcast_to(self.dst.dims())
    }

    pub(super) fn signature(&self) -> Vec<Operand> {
        self.attributes
            .signature([self.src, self.weights, self.dst])
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self {
            src,
            weights,
            dst,
            window,
            groups,
            transposed,
            attributes,
        } = self;
        check_images(src, dst)?;
        let rank = src.rank();
        require!(
            weights.rank() == rank,
            Arg::Weights,
            "{weights} should have {rank} dimensions, like src"
        );
        let (inputs, outputs, kernel) = (src.dims()[1], weights.dims()[0], &weights.dims()[2..]);
        require!(
            *groups > 0
                && weights.dims()[1].checked_mul(*groups) == Some(inputs)
                && outputs % groups == 0,
            Arg::Weights,
            "{weights} does not fit {inputs} input channels in {groups} group(s); \
             the shape is OC, IC / groups, kernel, and OC is a multiple of groups"
        );
        window.check(kernel)?;

        let mut shape = vec![src.dims()[0], outputs];
        for (axis, &taps) in kernel.iter().enumerate() {
            let (input, output) = (src.dims()[2 + axis], dst.dims()[2 + axis]);
            if *transposed {
                let places = window.places(axis, output, taps);
                require!(
                    places == input,
                    Arg::Dst,
                    "size {output} along spatial axis {axis} needs an input of {places}, but src has {input}"
                );
            }
            shape.push(if *transposed {
                output
            } else {
                window.places(axis, input, taps)
            });
        }
        check_shape(Arg::Dst, dst, &shape)?;
        if let Some(bias) = &attributes.bias {
            check_shape(Arg::Bias, bias, &[outputs])?;
        }
        if let Some(Operand { arg, .. }) = attributes.quantization_operands().next() {
            require!(
                false,
                arg,
                "only a matmul takes it as an operand; give numbers, or a post-op"
            );
        }
        require!(
            attributes.group_size.is_none(),
            "group_size",
            "only a matmul has it"
        );
        attributes.check([src, weights, dst], outputs, false)
    }

    pub(super) fn tensors(&mut self) -> Vec<&mut TensorDesc> {
        let own = [&mut self.src, &mut self.weights, &mut self.dst];
        own.into_iter().chain(self.attributes.tensors()).collect()
    }
}
