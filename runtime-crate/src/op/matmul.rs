use super::attributes::groups;
use super::rules::{check_broadcast, check_float, check_shape, require};
use super::{Arg, Attributes, Convolution, Op, Operand, PostOp, Window};
use crate::Result;
use crate::tensor::{MAX_RANK, Size, TensorDesc};

/// `dst[.., M, N] = src[.., M, K] × weights[.., K, N]`.
///
/// The batch dimensions of both factors broadcast to those of `dst`. A transposed or padded matrix
/// is a matter of strides: see [`TensorDesc::transposed`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Matmul {
    /// The left factor: f32, f64, bf16, f16, s8 or u8.
    pub src: TensorDesc,
    /// The right factor: of the same type, or s8 for an 8-bit `src`. Under f32, bf16 or f16 it may
    /// also be bf16, f16, s8, u8, s4 or u4.
    pub weights: TensorDesc,
    /// The result.
    pub dst: TensorDesc,
    /// Bias, post-ops and quantisation.
    pub attributes: Attributes,
}

impl Matmul {
    /// Describes the operation.
    pub fn new(
        src: TensorDesc,
        weights: TensorDesc,
        dst: TensorDesc,
        attributes: Attributes,
    ) -> Self {
        Self {
            src,
            weights,
            dst,
            attributes,
        }
    }

    /// `[M, N, K]` of a valid matmul.
    pub(crate) fn sizes(&self) -> [usize; 3] {
        let [m, k] = matrix(&self.src);
        [m, matrix(&self.weights)[1], k]
    }

    /// `src` and `weights` of a valid matmul with the batch dimensions of `dst`.
    pub(crate) fn broadcast_factors(&self) -> [TensorDesc; 2] {
        [&self.src, &self.weights].map(|factor| {
            factor
                .broadcast_to(&self.with_batch(matrix(factor))[..self.dst.rank()])
                .expect("the matmul was validated")
        })
    }

    /// Whether a floating-point `src` meets weights of another type, or ones with groups or zero
    /// points.
    pub(crate) fn has_small_weights(&self) -> bool {
        let src = self.src.data_type();
        let differs = src != self.weights.data_type();
        src.is_float() && (differs || self.group_operands().iter().any(Option::is_some))
    }

    /// The rows of the weights in a group; at least 1.
    pub(crate) fn group_size(&self) -> usize {
        let own = || self.sizes()[2] / self.described_groups().max(1);
        self.attributes.group_size.unwrap_or_else(own).max(1)
    }

    fn described_groups(&self) -> usize {
        let operands = [
            self.attributes.weights_scales,
            self.attributes.weights_zeros,
        ];
        let mut counts = operands.iter().flatten().map(groups);
        counts.find(|&count| count != 1).unwrap_or(1)
    }

    /// The scales and the zero points that apply to weights before they are multiplied.
    fn group_operands(&self) -> [Option<TensorDesc>; 2] {
        [
            self.attributes.grouped_scales(),
            self.attributes.weights_zeros,
        ]
    }

    /// The same of a valid matmul, as `[.., groups, N]` with the batch dimensions of `dst`.
    pub(crate) fn broadcast_groups(&self) -> [Option<TensorDesc>; 2] {
        let [_, n, k] = self.sizes();
        let shape = self.with_batch([k.div_ceil(self.group_size()), n]);
        let operands = self.group_operands();
        operands.map(|it| it?.broadcast_to(&shape[..self.dst.rank()]))
    }

    /// The batch dimensions of `dst`, then `matrix`, in the first `dst.rank()` places.
    fn with_batch(&self, matrix: [usize; 2]) -> [usize; MAX_RANK] {
        let (mut dims, batch) = ([0; MAX_RANK], self.dst.rank() - 2);
        dims[..batch].copy_from_slice(&self.dst.dims()[..batch]);
        dims[batch..batch + 2].copy_from_slice(&matrix);
        dims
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
            attributes,
        } = self;
        for (arg, desc) in [(Arg::SRC, src), (Arg::Weights, weights), (Arg::Dst, dst)] {
            require!(
                desc.rank() >= 2,
                arg,
                "{desc} is no matrix; write a vector as 1xK or Kx1"
            );
        }
        let ([m, n, k], [rows, _]) = (self.sizes(), matrix(weights));
        require!(
            rows == k,
            Arg::Weights,
            "{weights} has {rows} rows, but src has {k} columns"
        );
        check_shape(Arg::Dst, dst, &self.with_batch([m, n])[..dst.rank()])?;
        check_broadcast(Arg::SRC, src, &self.with_batch([m, k])[..dst.rank()])?;
        check_broadcast(
            Arg::Weights,
            weights,
            &self.with_batch([k, n])[..dst.rank()],
        )?;
        if let Some(bias) = &attributes.bias {
            check_broadcast(Arg::Bias, bias, dst.dims())?;
        }
        attributes.check([src, weights, dst], n, true)?;
        self.check_quantization_operands()
    }

    fn check_quantization_operands(&self) -> Result<()> {
        let ([m, n, k], count) = (self.sizes(), self.described_groups());
        match self.attributes.group_size {
            Some(size) => require!(
                size > 0 && k.div_ceil(size) == count,
                "group_size",
                "{k} rows in groups of {size} do not make the {count} that the scales and zero points are for"
            ),
            None => require!(
                count == 1 || (k > 0 && k.is_multiple_of(count)),
                Arg::Weights,
                "{k} rows do not form {count} equal groups; give group_size"
            ),
        }
        for Operand { arg, desc, .. } in self.attributes.quantization_operands() {
            let matrix = match arg {
                Arg::SrcScales => [m, 1],
                Arg::DstScales => [m, n],
                _ => [count, n],
            };
            check_broadcast(arg, &desc, &self.with_batch(matrix)[..self.dst.rank()])?;
            if arg != Arg::WeightsZeros {
                check_float(arg, &desc)?;
            }
        }
        let is_grouped = self.group_operands().iter().any(Option::is_some);
        require!(
            !is_grouped || (self.src.data_type().is_float() && self.src.data_type().size() <= 4),
            Arg::SRC,
            "scales by group, and zero points as operands, need f32, bf16 or f16"
        );
        Ok(())
    }

    pub(super) fn tensors(&mut self) -> Vec<&mut TensorDesc> {
        let own = [&mut self.src, &mut self.weights, &mut self.dst];
        own.into_iter().chain(self.attributes.tensors()).collect()
    }
}

fn matrix(desc: &TensorDesc) -> [usize; 2] {
    [desc.dims()[desc.rank() - 2], desc.dims()[desc.rank() - 1]]
}

impl Op {
    /// A fully connected layer: `dst[N, OC] = src[N, C, ..] · weights[OC, C, ..]`, with a bias `[OC]`.
    ///
    /// It is a matmul where both factors flatten alike, and else a convolution over the whole image.
    pub fn inner_product(
        src: TensorDesc,
        weights: TensorDesc,
        dst: TensorDesc,
        mut attributes: Attributes,
    ) -> Result<Self> {
        require!(
            (2..=5).contains(&src.rank()),
            Arg::SRC,
            "{src} should have 2 to 5 dimensions"
        );
        let (batch, channels) = (src.dims()[0], weights.dims()[0]);
        check_shape(
            Arg::Weights,
            &weights,
            &[&[channels], &src.dims()[1..]].concat(),
        )?;
        check_shape(Arg::Dst, &dst, &[batch, channels])?;
        if let Some(bias) = &attributes.bias {
            check_shape(Arg::Bias, bias, &[channels])?;
        }
        if let Some([src, weights]) = flatten_alike(src, weights) {
            return Ok(Matmul::new(src, weights.transposed(), dst, attributes).into());
        }
        let as_image =
            |desc: TensorDesc| (2..src.rank()).fold(desc, |desc, _| desc.with_unit_axis(2));
        for (i, post_op) in attributes.post_ops.iter_mut().enumerate() {
            if let PostOp::Binary(_, desc) = post_op {
                check_broadcast(Arg::PostOp(i), desc, dst.dims())?;
                *desc = as_image(if desc.rank() == 1 {
                    desc.with_unit_axis(0)
                } else {
                    *desc
                });
            }
        }
        let window = Window::new(src.rank() - 2);
        Ok(Convolution::new(src, weights, as_image(dst), window, attributes).into())
    }
}

/// Both tensors as matrices, if all their dimensions but the first are dense in the same order.
fn flatten_alike(src: TensorDesc, weights: TensorDesc) -> Option<[TensorDesc; 2]> {
    if src.rank() == 2 {
        return Some([src, weights]);
    }
    let is_fixed = |desc: &TensorDesc| (1..desc.rank()).all(|axis| desc.variable(axis).is_none());
    let has_whole_rows = |desc: &TensorDesc| !desc.has_variables() || desc.order()[0] == 0;
    [src, weights]
        .iter()
        .all(|it| is_fixed(it) && has_whole_rows(it))
        .then_some(())?;
    let mut columns = 1;
    for axis in src
        .order()
        .into_iter()
        .rev()
        .filter(|&axis| axis > 0 && src.dims()[axis] != 1)
    {
        (src.strides()[axis] == columns && weights.strides()[axis] == columns).then_some(())?;
        columns *= src.dims()[axis];
    }
    let flatten = |desc: TensorDesc| {
        TensorDesc::spread(
            desc.data_type(),
            &[desc.sizes()[0], Size::Fixed(columns)],
            &[desc.strides()[0], 1],
        )
        .ok()
    };
    Some([flatten(src)?, flatten(weights)?])
}
