//! Softmax, normalisation and reduction.

use super::approx::{Approx, Sum};
use super::{Reference, combine, padded};
use crate::op::{
    ActivationKind, Arg, BinaryKind, Normalization, NormalizationKind, Reduction, ReductionKind,
    Softmax,
};
use crate::tensor::{MAX_RANK, TensorDesc};

impl Reference<'_> {
    /// Visits the part of `src` that has the shape and strides of `block` and starts at `first`.
    fn for_each_in(&self, block: &TensorDesc, first: &[usize], mut visit: impl FnMut(f64)) {
        let (src, start) = (&self.inputs[Arg::SRC], block.offset(first));
        block.for_each_index(|index| visit(src(start + block.offset(index))));
    }

    fn cached(
        &mut self,
        first: [usize; MAX_RANK],
        compute: impl FnOnce(&Self) -> [Approx; 2],
    ) -> [Approx; 2] {
        match self.line {
            Some((line, statistics)) if line == first => statistics,
            _ => self.line.insert((first, compute(self))).1,
        }
    }

    pub(super) fn softmax(&mut self, op: &Softmax, index: &[usize]) -> Approx {
        let rounding = self.rounding;
        let mut first = padded(index);
        first[op.axis] = 0;
        let [largest, total] = self.cached(first, |this| {
            let others = (0..index.len()).filter(|&axis| axis != op.axis);
            let line = others.fold(op.src, |line, axis| line.narrowed(axis, 1));
            let (mut largest, mut sum) = (f64::NEG_INFINITY, Sum::default());
            this.for_each_in(&line, &first, |x| {
                largest = combine(BinaryKind::Max, largest, x)
            });
            this.for_each_in(&line, &first, |x| sum.add((x - largest).exp()));
            [
                rounding.load(largest),
                rounding
                    .total(sum)
                    .widened(12.0 * rounding.epsilon * sum.value()),
            ]
        });
        let shifted = rounding.combine(
            BinaryKind::Sub,
            self.operand(Arg::SRC, &op.src, index),
            largest,
        );
        if op.log {
            let logarithm = rounding.activate(ActivationKind::Log.into(), total);
            rounding.combine(BinaryKind::Sub, shifted, logarithm)
        } else {
            rounding.combine(
                BinaryKind::Div,
                rounding.activate(ActivationKind::Exp.into(), shifted),
                total,
            )
        }
    }

    pub(super) fn normalization(&mut self, op: &Normalization, index: &[usize]) -> Approx {
        let (rounding, channel) = (self.rounding, index[op.channel_axis()]);
        let [mean, variance] = match op.kind {
            NormalizationKind::Batch => {
                [Arg::Mean, Arg::Variance].map(|arg| Approx::exact(self.inputs[arg](channel)))
            }
            NormalizationKind::Group => {
                let size = op.src.dims()[1] / op.groups;
                let first = padded(&[index[0], channel / size * size]);
                self.cached(first, |this| {
                    this.moments(op, &op.src.narrowed(0, 1).narrowed(1, size), &first)
                })
            }
            NormalizationKind::Layer | NormalizationKind::Rms => {
                let line = (0..index.len() - 1).fold(op.src, |line, axis| line.narrowed(axis, 1));
                let first = padded(&index[..index.len() - 1]);
                self.cached(first, |this| this.moments(op, &line, &first))
            }
        };
        let variance =
            rounding.combine(BinaryKind::Add, variance, Approx::exact(op.epsilon.into()));
        let deviation = rounding.activate(ActivationKind::Sqrt.into(), variance);
        // The mean may be folded into the shift, and is then rounded once more.
        let mean = rounding.scaled(mean, 1.0);
        let centred = rounding.combine(
            BinaryKind::Sub,
            self.operand(Arg::SRC, &op.src, index),
            mean,
        );
        let mut x = rounding.combine(BinaryKind::Div, centred, deviation);
        for (arg, kind) in [(Arg::Scale, BinaryKind::Mul), (Arg::Shift, BinaryKind::Add)] {
            if let Some(vector) = self.inputs.get(arg) {
                x = rounding.combine(
                    kind,
                    x,
                    rounding.scaled(Approx::exact(vector(channel)), 1.0),
                );
            }
        }
        x
    }

    fn moments(&self, op: &Normalization, block: &TensorDesc, first: &[usize]) -> [Approx; 2] {
        let average = |sum| {
            self.rounding
                .scaled(self.rounding.total(sum), 1.0 / block.len() as f64)
        };
        let (mut sum, mut squares) = (Sum::default(), Sum::default());
        if op.kind != NormalizationKind::Rms {
            self.for_each_in(block, first, |x| sum.add(x));
        }
        let mean = average(sum);
        self.for_each_in(block, first, |x| squares.add((x - mean.value).powi(2)));
        [
            mean,
            self.rounding
                .scaled(average(squares), 1.0)
                .widened(mean.error.powi(2)),
        ]
    }

    pub(super) fn reduction(&self, op: &Reduction, index: &[usize]) -> Approx {
        let (rounding, block) = (self.rounding, op.block());
        let extreme = |kind, mut best| {
            self.for_each_in(&block, index, |x| best = combine(kind, best, x));
            rounding.load(best)
        };
        let sum = |term: fn(f64) -> f64| {
            let mut sum = Sum::default();
            self.for_each_in(&block, index, |x| sum.add(term(x)));
            sum
        };
        let total = |term| rounding.total(sum(term));
        match op.kind {
            ReductionKind::Min => extreme(BinaryKind::Min, f64::INFINITY),
            ReductionKind::Max => extreme(BinaryKind::Max, f64::NEG_INFINITY),
            ReductionKind::Sum => total(|x| x),
            ReductionKind::Mean => rounding.mean(sum(|x| x), block.len()),
            ReductionKind::NormL1 => total(f64::abs),
            ReductionKind::NormL2 => {
                let squares = total(|x| x * x);
                let root = squares.value.sqrt();
                rounding
                    .rounded(root, 4.0, root)
                    .widened(squares.spread(|x| x.max(0.0).sqrt()))
            }
        }
    }
}
