//! Attention and rotary embedding.

use super::Reference;
use super::approx::{Approx, Sum};
use crate::op::{ActivationKind, Arg, Attention, BinaryKind, Rotary};
use crate::tensor::DataType;

impl Reference<'_> {
    pub(super) fn attention(&mut self, op: &Attention, index: &[usize]) -> Approx {
        let row = [index[0], index[1], index[2]];
        let shares = match self.shares.take() {
            Some((known, shares)) if known == row => shares,
            _ => self.shares_of_keys(op, row),
        };
        let first = op
            .value
            .offset(&[row[0], row[1] / op.sharers(), 0, index[3]]);
        let (mut sum, mut error) = (Sum::default(), 0.0);
        for (key, share) in shares.iter().enumerate() {
            let value = self.inputs[Arg::Src(2)](first + key * op.value.strides()[2]);
            sum.add(if share.value == 0.0 {
                0.0
            } else {
                share.value * value
            });
            // A share of about zero may be skipped, or turn an infinite value into NaN.
            let is_small = share.value <= share.error;
            error += match value.is_finite() {
                true if share.error < f64::INFINITY => share.error * value.abs(),
                false if !is_small => 0.0,
                _ => f64::INFINITY,
            };
        }
        let sees_nothing = shares.iter().all(|it| it.value == 0.0 && it.error == 0.0);
        self.shares = Some((row, shares));
        match sees_nothing {
            true => Approx::exact(0.0),
            false => self.rounding.total(sum).widened(error),
        }
    }

    /// The softmax of one query's scores.
    fn shares_of_keys(&self, op: &Attention, row: [usize; 3]) -> Vec<Approx> {
        let (rounding, keys) = (self.rounding, op.key.dims()[2]);
        let length = op
            .lengths
            .map(|it| self.element(Arg::Lengths, &it, &row[..1]));
        let length = length.map_or(keys, |length| (length as usize).min(keys));
        let scores: Vec<_> = (0..length)
            .map(|key| {
                self.score(op, row, key)
                    .filter(|_| key < op.visible(row[2], length))
            })
            .collect();
        let seen = || scores.iter().flatten();
        if seen().any(|it| it.value.is_nan() || it.value == f64::INFINITY) {
            return vec![Approx::exact(f64::NAN); length];
        }
        let largest = seen().fold(f64::NEG_INFINITY, |most, it| most.max(it.value));
        let power = |score: &Approx| (score.value - largest).exp();
        // The share by which a power may be wrong; its argument is rounded too.
        let doubt = |score: &Approx| {
            let rounded = 16.0 + 2.0 * (largest.abs() + score.value.abs()) + (length as f64).sqrt();
            (score.error + rounded * rounding.epsilon).exp_m1()
        };
        let counts = |score: &&Approx| score.value > f64::NEG_INFINITY;
        let total: f64 = seen().filter(counts).map(power).sum();
        let errors = seen().filter(counts).filter(|it| power(it) > 0.0);
        let total_doubt = errors.map(|it| power(it) * doubt(it)).sum::<f64>() / total;
        // A device may round the powers to the type of the values.
        let [narrowing, least] = match op.value.data_type() {
            DataType::Bf16 => [2_f64.powi(-8), 1e-37],
            DataType::F16 => [2_f64.powi(-11), 2_f64.powi(-24)],
            DataType::F32 => [0.0, 1e-37],
            _ => [0.0, 1e-300],
        };
        let share = |score: &Approx| {
            let value = power(score) / total;
            let error = if value > 0.0 {
                value * (doubt(score) + total_doubt + narrowing)
            } else {
                0.0
            };
            Approx::exact(value).widened(error + least)
        };
        let shares = scores
            .iter()
            .map(|it| it.as_ref().filter(counts).map_or(Approx::exact(0.0), share));
        shares.collect()
    }

    /// None if the mask hides the key.
    fn score(
        &self,
        op: &Attention,
        [entry, head, query]: [usize; 3],
        key: usize,
    ) -> Option<Approx> {
        let (rounding, mut sum) = (self.rounding, Sum::default());
        let starts = [
            op.query.offset(&[entry, head, query]),
            op.key.offset(&[entry, head / op.sharers(), key]),
        ];
        for i in 0..op.query.dims()[3] {
            let x = self.inputs[Arg::SRC](starts[0] + i * op.query.strides()[3]);
            sum.add(x * self.inputs[Arg::Src(1)](starts[1] + i * op.key.strides()[3]));
        }
        let mut score = rounding.scaled(rounding.total(sum), op.factor());
        if op.softcap != 0.0 {
            let (cap, tanh) = (f64::from(op.softcap), ActivationKind::Tanh.into());
            score = rounding.scaled(
                rounding.activate(tanh, rounding.scaled(score, 1.0 / cap)),
                cap,
            );
        }
        let Some(mask) = op.broadcast_mask() else {
            return Some(score);
        };
        let entry = self.inputs[Arg::Mask](mask.offset(&[entry, head, query, key]));
        match mask.data_type().is_float() {
            true => (entry != f64::NEG_INFINITY)
                .then(|| rounding.combine(BinaryKind::Add, score, Approx::exact(entry))),
            false => (entry != 0.0).then_some(score),
        }
    }

    pub(super) fn rotary(&self, op: &Rotary, index: &[usize]) -> Approx {
        let (&[entry, head, token, place], pairs) = (index, op.pairs()) else {
            unreachable!("it has four dimensions")
        };
        let (pair, is_second, partner) = match op.interleaved {
            _ if place >= 2 * pairs => return self.converted(Arg::SRC, &op.src, index),
            true => (place / 2, place % 2 == 1, place ^ 1),
            false => (place % pairs, place >= pairs, (place + pairs) % (2 * pairs)),
        };
        let row = op.broadcast_positions().map_or(Some(0), |positions| {
            op.row(self.inputs[Arg::Positions](
                positions.offset(&[entry, token]),
            ))
        });
        let Some(row) = row else {
            return Approx::exact(f64::NAN);
        };
        let [cos, sin] = op
            .table_strides()
            .map(|it| entry * it[0] + token * it[1] + row * it[2] + pair * it[3]);
        let [own, other] =
            [place, partner].map(|i| self.element(Arg::SRC, &op.src, &[entry, head, token, i]));
        let mut sum = Sum::default();
        sum.add(own * self.inputs[Arg::Cos](cos));
        sum.add(if is_second { other } else { -other } * self.inputs[Arg::Sin](sin));
        self.rounding.total(sum)
    }
}
