//! Matmul and convolution.

use super::approx::{Approx, Sum};
use super::window::for_each_tap;
use super::{Reference, index_5d};
use crate::op::{Arg, Attributes, BinaryKind, Convolution, Matmul};
use crate::tensor::{DataType, TensorDesc};

/// Truncating two factors to tf32 changes their product by at most this share.
const TF32_ERROR: f64 = 1.0 / 512.0;

impl Reference<'_> {
    pub(super) fn matmul(&self, op: &Matmul, index: &[usize]) -> Approx {
        let [src, weights] = op.broadcast_factors();
        let last = index.len() - 1;
        let (batch, row, column) = (&index[..last - 1], index[last - 1], index[last]);
        let src_start = src.offset(batch) + row * src.strides()[last - 1];
        let weights_start = weights.offset(batch) + column * weights.strides()[last];
        let (mut sum, mut is_determined) = (Sum::default(), true);
        let runs = [
            (src_start, src.strides()[last]),
            (weights_start, weights.strides()[last - 1]),
        ];
        let ([scales, zeros], size, k) = (op.broadcast_groups(), op.group_size(), op.sizes()[2]);
        for (group, first) in (0..k).step_by(size).enumerate() {
            let of_group = |arg, desc: Option<TensorDesc>| {
                desc.map(|desc| self.inputs[arg](desc.offset(&[batch, &[group, column]].concat())))
            };
            let scale = of_group(Arg::WeightsScales, scales).unwrap_or(1.0);
            let zero = of_group(Arg::WeightsZeros, zeros).unwrap_or(0.0);
            let runs = runs.map(|(start, stride)| (start + first * stride, stride));
            self.add_products(
                &mut sum,
                &op.attributes,
                runs,
                size.min(k - first),
                [scale, zero],
            );
            // A scale may apply to each weight, or to the sum of its group.
            is_determined &= scale.is_finite();
        }
        let result = self.finish(sum, src.data_type(), op.attributes.bias, index, column);
        result.widened(if is_determined { 0.0 } else { f64::INFINITY })
    }

    pub(super) fn convolution(&self, op: &Convolution, index: &[usize]) -> Approx {
        let (src, weights) = (op.src.to_5d(), op.weights.to_5d());
        let [image, channel, pixel @ ..] = index_5d(index);
        let inputs = weights.dims()[1];
        let first_input = channel / (weights.dims()[0] / op.groups) * inputs;
        let mut sum = Sum::default();
        for_each_tap(
            op.axes(),
            pixel,
            op.transposed,
            |[kd, kh, kw], [d, h, w]| {
                let runs = [
                    (src.offset(&[image, first_input, d, h, w]), src.strides()[1]),
                    (
                        weights.offset(&[channel, 0, kd, kh, kw]),
                        weights.strides()[1],
                    ),
                ];
                self.add_products(&mut sum, &op.attributes, runs, inputs, [1.0, 0.0]);
            },
        );
        let result = self.finish(sum, src.data_type(), op.broadcast_bias(), index, channel);
        // Padding may be skipped, or be zeros that an infinite weight turns into NaN.
        let (filter, mut is_finite) = (weights.narrowed(0, 1), true);
        if sum.terms < filter.len() {
            let (start, read) = (weights.offset(&[channel]), &self.inputs[Arg::Weights]);
            filter.for_each_index(|at| is_finite &= read(start + filter.offset(at)).is_finite());
        }
        result.widened(if is_finite { 0.0 } else { f64::INFINITY })
    }

    /// `runs` holds the start and stride in `src` and in `weights`.
    fn add_products(
        &self,
        sum: &mut Sum,
        attributes: &Attributes,
        runs: [(usize, usize); 2],
        count: usize,
        [scale, zero]: [f64; 2],
    ) {
        let (src, src_zero) = (&self.inputs[Arg::SRC], f64::from(attributes.src.zero_point));
        let (weights, weights_zero) = (
            &self.inputs[Arg::Weights],
            f64::from(attributes.weights.zero_point),
        );
        for k in 0..count {
            let [a, b] = runs.map(|(start, stride)| start + k * stride);
            sum.add((src(a) - src_zero) * ((weights(b) - weights_zero - zero) * scale));
        }
    }

    fn finish(
        &self,
        sum: Sum,
        factors: DataType,
        bias: Option<TensorDesc>,
        index: &[usize],
        channel: usize,
    ) -> Approx {
        let (rounding, attributes) = (
            self.rounding,
            self.op.attributes().expect("a matmul or convolution"),
        );
        let mut x = match factors {
            DataType::F32 if attributes.allow_tf32 => rounding
                .total(sum)
                .widened(TF32_ERROR * sum.magnitude.min(f64::MAX)),
            DataType::S8 | DataType::U8 => rounding.load(sum.value()),
            _ => rounding.total(sum),
        };
        let scale =
            f64::from(attributes.src.scale(0)) * f64::from(attributes.weights.scale(channel));
        if scale != 1.0 {
            x = rounding.scaled(x, scale);
        }
        for (arg, desc) in attributes.outer_scales() {
            x = rounding.combine(BinaryKind::Mul, x, self.operand(arg, &desc, index));
        }
        if let Some(bias) = &bias {
            x = self.add_to_sum(x, self.operand(Arg::Bias, bias, index), sum.terms);
        }
        x = self.post_ops(x, index, sum.terms);
        if let Some(scales) = &attributes.dst_scales {
            x = rounding.combine(
                BinaryKind::Div,
                x,
                self.operand(Arg::DstScales, scales, index),
            );
        }
        rounding.quantize(x, &attributes.dst, 0)
    }
}
