//! Batch and group normalisation: a mean, a factor and a shift per channel, then one pass.

use std::slice;
use std::sync::Arc;

use super::arch::Cpu;
use super::blocks::{Axis, Block};
use super::chain::Action;
use super::elementwise::Map;
use super::kernel::{Address, Execution, Kernel, plan, require_f32_arithmetic};
use super::matrix::{Matrix, Plane};
use super::reduction::{Fold, Reducer};
use super::simd::{Element, NativeBf16, Stored, multiversion, store_line};
use super::steps::{Steps, TENSORS};
use crate::Result;
use crate::compute::plan::{Plan, Request};
use crate::op::{Arg, BinaryKind, Normalization, NormalizationKind};
use crate::tensor::DataType;

struct ChannelNorm {
    op: Normalization,
    /// Over `dst`, `src`, the tables of means, factors and shifts, and the post-ops' operands.
    map: Map<TENSORS>,
    post_ops: Steps,
    /// Sums each channel of each image of a group normalisation.
    reducer: Option<Reducer>,
    /// The entries of each table: one per channel, or per channel of each image.
    entries: usize,
}

/// For batch and group normalisation.
pub(super) fn prepare(request: &Request<'_>, op: &Normalization) -> Result<Arc<dyn Plan>> {
    require_f32_arithmetic(request.op)?;
    let (images, channels, grouped) = (
        op.src.dims()[0],
        op.src.dims()[1],
        op.kind == NormalizationKind::Group,
    );
    let (post_ops, table) = (Steps::of_post_ops(request.op), op.table(DataType::F32));
    let (axes, types) = post_ops.with_tensors(&[op.dst, op.src, table, table, table]);
    let reducer = grouped.then(|| {
        let kept = [0, 1].map(|i| Axis {
            size: axes[i].size,
            strides: [axes[i].strides[1], table.strides()[i]],
        });
        let pixels = axes[2..].iter().map(|axis| Axis {
            size: axis.size,
            strides: [axis.strides[1]],
        });
        Reducer::new(types[1], &kept, &pixels.collect::<Vec<_>>())
    });
    plan(ChannelNorm {
        op: op.clone(),
        map: Map::over(&axes, types),
        post_ops,
        reducer,
        entries: if grouped { images * channels } else { channels },
    })
}

impl ChannelNorm {
    fn table_offset(&self, table: usize) -> usize {
        let reducer = self.reducer.as_ref().map_or(0, Reducer::workspace_bytes);
        reducer.next_multiple_of(64) + table * (4 * self.entries).next_multiple_of(64)
    }

    /// Fills `table` with the mean of the fold over each group.
    unsafe fn group_means(
        &self,
        reducer: &Reducer,
        execution: &Execution<'_>,
        fold: Fold,
        centres: Option<Address>,
        table: Address,
    ) {
        let group = self.op.src.dims()[1] / self.op.groups;
        let count = (self.op.src.len() / self.entries * group) as f64;
        // SAFETY: the caller vouches for the tensors and tables.
        unsafe {
            let keep = |block: &Block<2>, sums: &mut [f32]| {
                block
                    .of(1, Stored::F32, table)
                    .write(block.size, Plane::dense(sums.as_mut_ptr(), block.size[1]));
            };
            reducer.run(execution, fold, execution.operand(Arg::SRC), centres, &keep);
            for sums in
                slice::from_raw_parts_mut(table.0.cast::<f32>(), self.entries).chunks_mut(group)
            {
                let total: f64 = sums.iter().copied().map(f64::from).sum();
                sums.fill((total / count) as f32);
            }
        }
    }
}

impl Kernel for ChannelNorm {
    fn workspace_bytes(&self) -> usize {
        self.table_offset(3)
    }

    unsafe fn run(&self, execution: &Execution<'_>) {
        let [mut means, factors, shifts] =
            [0, 1, 2].map(|table| Address(execution.workspace.at(self.table_offset(table))));
        let channels = self.op.src.dims()[1];
        // SAFETY: the caller vouches for the tensors, and the tables are in the workspace.
        unsafe {
            let variances = if let Some(reducer) = &self.reducer {
                self.group_means(reducer, execution, Fold::Sum, None, means);
                self.group_means(reducer, execution, Fold::Squares, Some(means), factors);
                factors
            } else {
                means = execution.operand(Arg::Mean);
                execution.operand(Arg::Variance)
            };
            // The last table holds the scales, until the factors are known.
            let fill_last_table = |arg, neutral: f32| {
                let vector = self.op.vector(arg).map(|it| Matrix {
                    stored: it.data_type().into(),
                    start: execution.operand(arg).0,
                    steps: [0, 1],
                });
                let (size, table) = ([self.entries / channels, channels], shifts.0.cast::<f32>());
                match vector {
                    Some(vector) => vector.read(size, Plane::dense(table, channels)),
                    None => (0..self.entries).for_each(|entry| table.add(entry).write(neutral)),
                }
            };
            fill_last_table(Arg::Scale, 1.0);
            for entry in 0..self.entries {
                let deviation = (*variances.0.cast::<f32>().add(entry) + self.op.epsilon).sqrt();
                *factors.0.cast::<f32>().add(entry) =
                    *shifts.0.cast::<f32>().add(entry) / deviation;
            }
            fill_last_table(Arg::Shift, 0.0);
            let [dst, src] = [Arg::Dst, Arg::SRC].map(|arg| execution.operand(arg));
            let starts = self
                .post_ops
                .with_starts(execution, &[dst, src, means, factors, shifts]);
            let Map { blocks, types } = &self.map;
            if types[0] == types[1]
                && self.post_ops.is_empty()
                && (0..2).all(|tensor| blocks.steps(tensor)[1] == 1)
                && blocks.steps(2)[1] <= 1
                && matches!(types[0], Stored::F32 | Stored::Bf16)
            {
                return blocks.in_parallel(execution.executor, |_, block| {
                    let matrices = std::array::from_fn(|i| block.of(i, types[i], starts[i]));
                    match types[0] {
                        Stored::F32 => apply_tables::<f32>(matrices, block.size),
                        _ if Cpu::get().native_bf16 => {
                            apply_tables::<NativeBf16>(matrices, block.size)
                        }
                        _ => apply_tables::<half::bf16>(matrices, block.size),
                    }
                });
            }
            self.map.run(execution, starts, |chain, tensor| {
                chain
                    .then(Action::Combine(BinaryKind::Sub), tensor(2))
                    .then(Action::Combine(BinaryKind::Mul), tensor(3))
                    .then(Action::Combine(BinaryKind::Add), tensor(4));
                self.post_ops.extend(chain, tensor)
            });
        }
    }
}

multiversion! {
    /// The last pass over dense rows of `T`, along which the channel changes at each step or never.
    unsafe fn apply_tables<V, T: Element>(matrices: [Matrix; 5], size: [usize; 2]) {
        let [dst, src, means, factors, shifts] = matrices;
        for row in 0..size[0] {
            let (to, from) = (dst.at(row, 0).start, src.at(row, 0).start);
            let [mean, factor, shift] = [means, factors, shifts].map(|table| table.at(row, 0).start.cast::<f32>());
            if means.steps[1] == 0 {
                let (mean, factor, shift) = (V::splat(*mean), V::splat(*factor), V::splat(*shift));
                store_line!(V, T, to, size[1], |i, count| (T::load::<V>(from.add(i * T::SIZE), count) - mean).mul_add(factor, shift));
            } else {
                store_line!(V, T, to, size[1], |i, count| {
                    (T::load::<V>(from.add(i * T::SIZE), count) - V::load(mean.add(i), count))
                        .mul_add(V::load(factor.add(i), count), V::load(shift.add(i), count))
                });
            }
        }
    }
}
