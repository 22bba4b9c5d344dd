//! Eltwise, binary, reorder and concat: each result depends on one place of each source.

use std::sync::Arc;

use super::blocks::{Axis, Block, Blocks, Conversion, TASK};
use super::functions::{Plane, activate, affine, combine};
use super::kernel::{Address, Execution, Kernel, plan, require_f32_arithmetic};
use super::matrix::{BLOCK, Buffer, Matrix};
use super::simd::Stored;
use crate::op::{Activation, Arg, BinaryKind, Op, Quantization, Reorder};
use crate::primitive::plan::{Plan, Request};
use crate::tensor::{DataType, MAX_RANK, TensorDesc};
use crate::{Error, Result};

pub(super) fn prepare(request: &Request<'_>) -> Result<Arc<dyn Plan>> {
    match request.op {
        Op::Eltwise(op) => {
            require_f32_arithmetic(request.op)?;
            plan(Eltwise(op.activation, Map::new([op.dst, op.src])))
        }
        Op::Binary(op) => {
            require_f32_arithmetic(request.op)?;
            let [x, y] = [op.src, op.src1]
                .map(|src| src.broadcast_to(op.dst.dims()).expect("it was validated"));
            plan(Binary(op.kind, Map::new([op.dst, x, y])))
        }
        Op::Reorder(op)
            if op.src_quantization.is_identity() && op.dst_quantization.is_identity() =>
        {
            plan(Copies(vec![Part::new(0, op)?]))
        }
        Op::Reorder(op) => {
            require_f32_arithmetic(request.op)?;
            plan(Quantize::new(op)?)
        }
        Op::Concat(op) => plan(Copies(
            op.parts()
                .map(|(offset, op)| Part::new(offset, &op))
                .collect::<Result<_>>()?,
        )),
        _ => Err(Error::unsupported(
            "it is for eltwise, binary, reorder and concat",
        )),
    }
}

/// The blocks and types of a result, which comes first, and of its sources.
pub(super) struct Map<const N: usize> {
    pub blocks: Blocks<N>,
    types: [Stored; N],
}

impl<const N: usize> Map<N> {
    fn new(tensors: [TensorDesc; N]) -> Self {
        Self::over(
            &Axis::all(tensors),
            tensors.map(|tensor| tensor.data_type().into()),
        )
    }

    pub fn over(axes: &[Axis<N>], types: [Stored; N]) -> Self {
        let large = Blocks::new(axes, TASK);
        let needs_no_buffer =
            (0..N).all(|tensor| types[tensor] == Stored::F32 && large.steps(tensor)[1] <= 1);
        Self {
            blocks: if needs_no_buffer {
                large
            } else {
                Blocks::new(axes, BLOCK)
            },
            types,
        }
    }

    /// Calls `compute(planes, size)` for each block. The first plane is the result's.
    pub unsafe fn run(
        &self,
        execution: &Execution<'_>,
        starts: [Address; N],
        compute: impl Fn([Plane; N], [usize; 2]) + Sync,
    ) {
        self.blocks
            .in_parallel(execution.executor, |_, block: &Block<N>| {
                let mut buffers = [const { Buffer::new() }; N];
                let matrices: [Matrix; N] =
                    std::array::from_fn(|i| block.of(i, self.types[i], starts[i]));
                let direct = matrices[0].as_plane(block.size[1]);
                // SAFETY: the caller vouches for the tensors, and a block that is copied fits a buffer.
                unsafe {
                    let planes = std::array::from_fn(|i| match i {
                        0 => direct.unwrap_or(Plane::dense(buffers[0].start(), block.size[1])),
                        _ => matrices[i].view(block.size, buffers[i].start()),
                    });
                    compute(planes, block.size);
                    if direct.is_none() {
                        matrices[0].write(block.size, planes[0]);
                    }
                }
            });
    }
}

struct Eltwise(Activation, Map<2>);

impl Kernel for Eltwise {
    unsafe fn run(&self, execution: &Execution<'_>) {
        let starts = [Arg::Dst, Arg::SRC].map(|arg| execution.operand(arg));
        // SAFETY: the caller vouches for the tensors.
        unsafe {
            self.1
                .run(execution, starts, |[to, mut from], [rows, columns]| {
                    if from.repeats {
                        (0..rows).for_each(|row| {
                            (0..columns).for_each(|i| *to.row(row).add(i) = *from.row(row))
                        });
                        from = to;
                    }
                    if from.row_step == columns && to.row_step == columns {
                        return activate(self.0, from.start, to.start, rows * columns);
                    }
                    (0..rows).for_each(|row| activate(self.0, from.row(row), to.row(row), columns));
                });
        }
    }
}

struct Binary(BinaryKind, Map<3>);

impl Kernel for Binary {
    unsafe fn run(&self, execution: &Execution<'_>) {
        let starts = [Arg::Dst, Arg::SRC, Arg::Src(1)].map(|arg| execution.operand(arg));
        // SAFETY: the caller vouches for the tensors.
        unsafe {
            self.1.run(execution, starts, |[to, x, y], size| {
                combine(self.0, x, y, to, size)
            })
        }
    }
}

/// A reorder with scales or zero points.
struct Quantize {
    map: Map<3>,
    factors: Vec<f32>,
    zero_points: [f32; 2],
}

impl Quantize {
    fn new(op: &Reorder) -> Result<Self> {
        let (from, to) = (&op.src_quantization, &op.dst_quantization);
        let channels = from.scales.len().max(to.scales.len());
        let factors: Vec<f32> = (0..channels)
            .map(|channel| from.scale(channel) / to.scale(channel))
            .collect();
        if !factors.iter().all(|factor| factor.is_finite()) {
            return Err(Error::unsupported("the ratio of the scales overflows f32"));
        }
        let mut strides = [0; MAX_RANK];
        strides[op.axis] = usize::from(channels > 1);
        let view = TensorDesc::strided(DataType::F32, op.dst.dims(), &strides[..op.dst.rank()])?;
        let zero_points = [from, to].map(|side: &Quantization| side.zero_point as f32);
        Ok(Self {
            map: Map::new([op.dst, op.src, view]),
            factors,
            zero_points,
        })
    }
}

impl Kernel for Quantize {
    unsafe fn run(&self, execution: &Execution<'_>) {
        let factors = Address(self.factors.as_ptr().cast_mut().cast());
        let starts = [
            execution.operand(Arg::Dst),
            execution.operand(Arg::SRC),
            factors,
        ];
        // SAFETY: the caller vouches for the tensors, and the factors are only read.
        unsafe {
            self.map.run(execution, starts, |[to, x, factor], size| {
                let [centre, shift] = self.zero_points.each_ref().map(Plane::constant);
                affine([x, centre, factor, shift], to, size);
            });
        }
    }
}

/// The copy of one source to its place in `dst`.
struct Part {
    conversion: Conversion,
    blocks: Blocks<2>,
    offset: usize,
}

impl Part {
    fn new(offset: usize, op: &Reorder) -> Result<Self> {
        let [to, from] = [op.dst, op.src].map(|tensor| Stored::from(tensor.data_type()));
        if (to == Stored::F64) != (from == Stored::F64) {
            return Err(Error::unsupported("it does not convert to or from f64"));
        }
        let conversion = Conversion {
            to,
            from,
            shift: 0.0,
        };
        Ok(Self {
            conversion,
            blocks: conversion.blocks(&Axis::all([op.dst, op.src])),
            offset: offset * to.size(),
        })
    }
}

struct Copies(Vec<Part>);

impl Kernel for Copies {
    unsafe fn run(&self, execution: &Execution<'_>) {
        let dst = execution.operand(Arg::Dst);
        for (i, part) in self.0.iter().enumerate() {
            let (to, from) = (Address(dst.at(part.offset)), execution.operand(Arg::Src(i)));
            // SAFETY: the caller vouches for the tensors.
            part.blocks
                .in_parallel(execution.executor, |_, block| unsafe {
                    part.conversion.block(block, to, from)
                });
        }
    }
}
