//! Gather and append: copies whose places are data.

use std::sync::Arc;

use super::blocks::{Axis, Blocks, Conversion, TASK};
use super::kernel::{Address, Execution, Kernel, plan};
use super::simd::Stored;
use crate::Result;
use crate::compute::plan::{Plan, Request};
use crate::op::{self, Arg};
use crate::tensor::{MAX_RANK, TensorDesc};

fn conversion(to: &TensorDesc, from: &TensorDesc) -> Conversion {
    Conversion {
        to: to.data_type().into(),
        from: from.data_type().into(),
        shift: 0.0,
    }
}

struct Gather {
    op: op::Gather,
    /// The copy of the slice for one index, and the same from NaN.
    slices: [(Conversion, Blocks<2>); 2],
    /// The axes of the indices, with their strides in `dst` and in the indices.
    index_axes: Vec<Axis<2>>,
}

pub(super) fn gather(_: &Request<'_>, op: &op::Gather) -> Result<Arc<dyn Plan>> {
    let ([src, indices], places) = (op.views(), op.axis..op.axis + op.indices.rank());
    let mut axes = Axis::all([op.dst, src]);
    axes.drain(places.clone());
    let copy = conversion(&op.dst, &op.src);
    let fill = Conversion {
        from: if copy.to == Stored::F64 {
            Stored::F64
        } else {
            Stored::F32
        },
        ..copy
    };
    let repeated = axes.iter().map(|axis| Axis {
        strides: [axis.strides[0], 0],
        ..*axis
    });
    plan(Gather {
        op: op.clone(),
        slices: [
            (copy, copy.blocks(&axes)),
            (fill, fill.blocks(&Vec::from_iter(repeated))),
        ],
        index_axes: Axis::all([op.dst, indices])[places].to_vec(),
    })
}

impl Kernel for Gather {
    unsafe fn run(&self, execution: &Execution<'_>) {
        static NAN: (f32, f64) = (f32::NAN, f64::NAN);
        let (op, [src, dst]) = (
            &self.op,
            [Arg::SRC, Arg::Dst].map(|arg| execution.operand(arg)),
        );
        let (count, slice) = (op.indices.len(), op.dst.len() / op.indices.len());
        let per_task = TASK.div_ceil(slice + 32);
        execution
            .executor
            .parallel_for(count.div_ceil(per_task), |task| {
                for mut rest in task * per_task..count.min((task + 1) * per_task) {
                    let mut offsets = [0; 2];
                    for axis in self.index_axes.iter().rev() {
                        offsets = [0, 1].map(|i| offsets[i] + rest % axis.size * axis.strides[i]);
                        rest /= axis.size;
                    }
                    // SAFETY: the caller vouches for the tensors, and the slice was checked to be one of `src`.
                    unsafe {
                        let index =
                            execution.element(Arg::Indices, op.indices.data_type(), offsets[1]);
                        let ((conversion, blocks), from) =
                            match (op.slice_offset(index), self.slices[1].0.from) {
                                (Some(offset), _) => {
                                    (&self.slices[0], src.at(offset * op.src.data_type().size()))
                                }
                                (None, Stored::F64) => {
                                    (&self.slices[1], (&raw const NAN.1).cast_mut().cast())
                                }
                                (None, _) => {
                                    (&self.slices[1], (&raw const NAN.0).cast_mut().cast())
                                }
                            };
                        let to = Address(dst.at(offsets[0] * conversion.to.size()));
                        blocks.for_each(0..blocks.count(), |block| {
                            conversion.block(block, to, Address(from))
                        });
                    }
                }
            });
    }
}

struct Append {
    op: op::Append,
    /// Of one entry of the batch in `dst` and `src`.
    axes: [Axis<2>; MAX_RANK],
}

pub(super) fn append(_: &Request<'_>, op: &op::Append) -> Result<Arc<dyn Plan>> {
    let mut axes = [Axis::UNIT; MAX_RANK];
    axes[1..op.dst.rank()].copy_from_slice(&Axis::all([op.dst, op.src])[1..]);
    plan(Append {
        op: op.clone(),
        axes,
    })
}

impl Kernel for Append {
    unsafe fn run(&self, execution: &Execution<'_>) {
        let op::Append {
            src,
            lengths,
            dst,
            axis,
        } = &self.op;
        let (copy, [count, capacity]) = (
            conversion(dst, src),
            [src, dst].map(|it| it.dims()[*axis] as f64),
        );
        for entry in 0..src.dims()[0] {
            let offset = entry % lengths.len() * lengths.strides()[0];
            // SAFETY: the caller vouches for the lengths.
            let end = unsafe { execution.element(Arg::Lengths, lengths.data_type(), offset) };
            let [first, last] = [end - count, end].map(|place| place.clamp(0.0, capacity));
            if first == last {
                continue;
            }
            let start = |arg, desc: &TensorDesc, place: f64| {
                let offset = entry * desc.strides()[0] + place as usize * desc.strides()[*axis];
                Address(execution.operand(arg).at(offset * desc.data_type().size()))
            };
            let (to, from) = (
                start(Arg::Dst, dst, first),
                start(Arg::SRC, src, first - (end - count)),
            );
            let mut axes = self.axes;
            axes[*axis].size = (last - first) as usize;
            // SAFETY: the caller vouches for the tensors, and the range lies within both.
            copy.blocks(&axes)
                .in_parallel(execution.executor, |_, block| unsafe {
                    copy.block(block, to, from)
                });
        }
    }
}
