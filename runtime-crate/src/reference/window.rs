//! Pooling and resampling.

use super::approx::{Approx, Sum};
use super::{Reference, combine, index_5d};
use crate::op::{Arg, BinaryKind, Pooling, PoolingKind, Resampling, SpatialAxis};

/// Calls `visit(tap, input)` for each tap of the kernel that meets the input at this output pixel.
pub(crate) fn for_each_tap(
    axes: [SpatialAxis; 3],
    pixel: [usize; 3],
    transposed: bool,
    mut visit: impl FnMut([usize; 3], [usize; 3]),
) {
    for (kd, d) in axes[0].taps(pixel[0], transposed) {
        for (kh, h) in axes[1].taps(pixel[1], transposed) {
            for (kw, w) in axes[2].taps(pixel[2], transposed) {
                visit([kd, kh, kw], [d, h, w]);
            }
        }
    }
}

impl Reference<'_> {
    pub(super) fn pooling(&self, op: &Pooling, index: &[usize]) -> Approx {
        let (src, [image, channel, pixel @ ..]) = (op.src.to_5d(), index_5d(index));
        let (mut sum, mut largest) = (Sum::default(), f64::NEG_INFINITY);
        for_each_tap(op.axes(), pixel, false, |_, [d, h, w]| {
            let x = self.inputs[Arg::SRC](src.offset(&[image, channel, d, h, w]));
            sum.add(x);
            largest = combine(BinaryKind::Max, largest, x);
        });
        match op.kind {
            PoolingKind::Max => self.rounding.load(largest),
            _ => self.rounding.mean(sum, op.divisor(sum.terms)),
        }
    }

    pub(super) fn resampling(&self, op: &Resampling, index: &[usize]) -> Approx {
        let (src, dst, index) = (op.src.to_5d(), op.dst.to_5d(), index_5d(index));
        let taps = |axis: usize| op.taps(index[axis], src.dims()[axis], dst.dims()[axis]);
        let (mut sum, mut largest) = (Sum::default(), 0.0_f64);
        for (d, depth_weight) in taps(2) {
            for (h, height_weight) in taps(3) {
                for (w, width_weight) in taps(4) {
                    let x = self.inputs[Arg::SRC](src.offset(&[index[0], index[1], d, h, w]));
                    sum.add(x * depth_weight * height_weight * width_weight);
                    largest = largest.max(x.abs());
                }
            }
        }
        if sum.terms == 1 {
            self.rounding.load(sum.value())
        } else {
            self.rounding.rounded(sum.value(), 12.0, largest)
        }
    }
}
