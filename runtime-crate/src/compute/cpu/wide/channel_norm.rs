//! Batch and group normalisation in f64: a mean and a factor per channel, then one pass.

use std::sync::Arc;

use super::super::blocks::{Axis, Blocks, TASK};
use super::super::kernel::{Address, Execution, Kernel, plan};
use super::super::simd::Stored;
use super::super::steps::{Steps, TENSORS};
use super::Piece;
use super::math::sum_of;
use crate::Result;
use crate::compute::plan::{Plan, Request};
use crate::op::{Arg, BinaryKind, Normalization, NormalizationKind};
use crate::tensor::DataType;

struct ChannelNorm {
    op: Normalization,
    steps: Steps,
    /// Of `dst`, `src`, the tables of means and of factors, and the operands of the steps.
    blocks: Blocks<TENSORS>,
    types: [Stored; TENSORS],
    /// Of one group of one image, in a group normalisation.
    group: Option<Blocks<1>>,
    /// Those of each table.
    entries: usize,
}

pub(in super::super) fn channel_norm(_: &Request<'_>, op: &Normalization) -> Result<Arc<dyn Plan>> {
    let (steps, table) = (Steps::of_normalization(op), op.table(DataType::F64));
    let (axes, types) = steps.with_tensors(&[op.dst, op.src, table, table]);
    let group = op
        .src
        .narrowed(0, 1)
        .narrowed(1, op.src.dims()[1] / op.groups);
    plan(ChannelNorm {
        op: op.clone(),
        steps,
        blocks: Blocks::new(&axes, TASK),
        types,
        group: (op.kind == NormalizationKind::Group)
            .then(|| Blocks::new(&Axis::all([group]), TASK)),
        entries: table.span(),
    })
}

impl ChannelNorm {
    /// The mean and the variance of the group that starts at this entry of the tables.
    unsafe fn moments(&self, execution: &Execution<'_>, entry: usize) -> [f64; 2] {
        let Some(group) = &self.group else {
            return [Arg::Mean, Arg::Variance].map(|arg| {
                let data_type = self
                    .op
                    .vector(arg)
                    .map_or(DataType::F64, |it| it.data_type());
                // SAFETY: the caller vouches for the vectors.
                unsafe { execution.element(arg, data_type, entry) }
            });
        };
        let (src, channels) = (&self.op.src, self.op.src.dims()[1]);
        let first = src.offset(&[entry / channels, entry % channels]) * src.data_type().size();
        let start = Address(execution.operand(Arg::SRC).at(first));
        let count = (src.len() / src.dims()[0] / self.op.groups) as f64;
        let mean_of = |centre: Option<f64>| {
            let mut sum = 0.0;
            group.for_each(0..group.count(), |block| {
                Piece::new().each(block.size, |piece| {
                    // SAFETY: the caller vouches for `src`.
                    let values = unsafe { piece.take(block.of(0, self.types[1], start)) }.values();
                    sum += match centre {
                        Some(mean) => sum_of(values, |x| (x - mean) * (x - mean)),
                        None => sum_of(values, |x| x),
                    };
                });
            });
            sum / count
        };
        let mean = mean_of(None);
        [mean, mean_of(Some(mean))]
    }
}

impl Kernel for ChannelNorm {
    fn workspace_bytes(&self) -> usize {
        16 * self.entries
    }

    unsafe fn run(&self, execution: &Execution<'_>) {
        let [means, factors] = [0, 8 * self.entries].map(|at| Address(execution.workspace.at(at)));
        let together = self
            .group
            .map_or(1, |_| self.op.src.dims()[1] / self.op.groups);
        // SAFETY: the caller vouches for the tensors, and each task has its own entries.
        execution
            .executor
            .parallel_for(self.entries / together, |task| unsafe {
                let [mean, variance] = self.moments(execution, task * together);
                let factor = (variance + f64::from(self.op.epsilon)).sqrt().recip();
                for entry in task * together..(task + 1) * together {
                    means.at(8 * entry).cast::<f64>().write(mean);
                    factors.at(8 * entry).cast::<f64>().write(factor);
                }
            });
        let [dst, src] = [Arg::Dst, Arg::SRC].map(|arg| execution.operand(arg));
        let starts = self
            .steps
            .with_starts(execution, &[dst, src, means, factors]);
        self.blocks.in_parallel(execution.executor, |_, block| {
            let tensor = |i: usize| block.of(i, self.types[i], starts[i]);
            // SAFETY: the caller vouches for the tensors.
            Piece::new().each(block.size, |piece| unsafe {
                piece
                    .take(tensor(1))
                    .combine(BinaryKind::Sub, 1.0, tensor(2));
                piece.combine(BinaryKind::Mul, 1.0, tensor(3));
                self.steps.apply(piece, &tensor).store(tensor(0));
            });
        });
    }
}
