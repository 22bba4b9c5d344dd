//! Matmul and convolution.

use super::approx::{Approx, Sum};
use super::window::for_each_tap;
use super::{Reference, index_5d};
use crate::op::{Arg, Attributes, BinaryKind, Convolution, Matmul, PostOp};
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
        let mut sum = Sum::default();
        let runs = [
            (src_start, src.strides()[last]),
            (weights_start, weights.strides()[last - 1]),
        ];
        self.add_products(&mut sum, &op.attributes, runs, op.sizes()[2]);
        self.finish(sum, src.data_type(), op.attributes.bias, index, column)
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
                self.add_products(&mut sum, &op.attributes, runs, inputs);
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
    ) {
        let (src, src_zero) = (&self.inputs[Arg::SRC], f64::from(attributes.src.zero_point));
        let (weights, weights_zero) = (
            &self.inputs[Arg::Weights],
            f64::from(attributes.weights.zero_point),
        );
        for k in 0..count {
            let [a, b] = runs.map(|(start, stride)| start + k * stride);
            sum.add((src(a) - src_zero) * (weights(b) - weights_zero));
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
        // What is added to the sum may as well be its first term, and suffer every rounding.
        let add = |x, y: Approx| {
            let first_term = rounding.after_additions(y.value, y.value, sum.terms);
            rounding.combine(BinaryKind::Add, x, first_term.widened(y.error))
        };
        if let Some(bias) = &bias {
            x = add(x, self.operand(Arg::Bias, bias, index));
        }
        for (i, post_op) in attributes.post_ops.iter().enumerate() {
            x = match post_op {
                PostOp::Eltwise(activation) => rounding.activate(*activation, x),
                PostOp::Sum(factor) => add(
                    x,
                    rounding.scaled(
                        self.operand(Arg::Dst, self.op.dst(), index),
                        f64::from(*factor),
                    ),
                ),
                PostOp::Binary(kind, desc) => {
                    rounding.combine(*kind, x, self.operand(Arg::PostOp(i), desc, index))
                }
            };
        }
        rounding.quantize(x, &attributes.dst, 0)
    }
}
