//! Gather, append and argmax.

use super::approx::Approx;
use super::{Reference, padded};
use crate::op::{Append, Arg, Argmax, Gather};

impl Reference<'_> {
    pub(super) fn gather(&self, op: &Gather, index: &[usize]) -> Approx {
        let [src, indices] = op.views();
        let slice = op.slice_offset(self.inputs[Arg::Indices](indices.offset(index)));
        let value = slice.map_or(f64::NAN, |slice| {
            self.inputs[Arg::SRC](slice + src.offset(index))
        });
        self.on_its_way(value, src.data_type())
    }

    pub(super) fn append(&self, op: &Append, index: &[usize]) -> Approx {
        let (end, count) = (
            self.element(Arg::Lengths, &op.lengths, &index[..1]),
            op.src.dims()[op.axis] as f64,
        );
        let place = index[op.axis] as f64 - (end - count);
        if !(0.0..count).contains(&place) {
            return Approx::exact(self.element(Arg::Dst, &op.dst, index));
        }
        let mut from = padded(index);
        from[op.axis] = place as usize;
        self.converted(Arg::SRC, &op.src, &from[..index.len()])
    }

    pub(super) fn argmax(&self, op: &Argmax, index: &[usize]) -> Approx {
        let (start, stride) = (op.src.offset(index), op.src.strides()[op.axis]);
        let sign = if op.smallest { -1.0 } else { 1.0 };
        let at = |place: usize| sign * self.inputs[Arg::SRC](start + place * stride);
        let better = |best, place| match (at(best), at(place)) {
            (old, new) if new > old || (new.is_nan() && !old.is_nan()) => place,
            _ => best,
        };
        Approx::exact((1..op.src.dims()[op.axis]).fold(0, better) as f64)
    }
}
