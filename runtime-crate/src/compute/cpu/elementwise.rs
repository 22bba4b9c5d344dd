//! Eltwise, binary, sum, select, reorder and concat: each result depends on one place of each source.

use std::sync::Arc;

use super::blocks::{Axis, Block, Blocks, Conversion};
use super::chain::{Action, Chain};
use super::kernel::{Address, Execution, Kernel, plan, require_f32_arithmetic};
use super::matrix::{BLOCK, Buffer, Matrix, Plane};
use super::simd::{Stored, for_vectors, multiversion};
use super::steps::{Steps, TENSORS};
use crate::compute::plan::{Plan, Request};
use crate::op::{self, Activation, Arg, BinaryKind, Concat, Quantization, Reorder};
use crate::tensor::{DataType, TensorDesc};
use crate::{Error, Result};

pub(super) fn eltwise(request: &Request<'_>, op: &op::Eltwise) -> Result<Arc<dyn Plan>> {
    require_f32_arithmetic(request.op)?;
    let map = Map::new([op.dst, op.src]);
    let plain = op.activation == Activation::RELU
        && map.types[0] == map.types[1]
        && matches!(map.types[0], Stored::S8 | Stored::Bf16 | Stored::F32)
        && (0..2).all(|tensor| map.blocks.steps(tensor)[1] == 1);
    if plain {
        return plan(PlainRelu(map));
    }
    plan(Eltwise(op.activation, map))
}

pub(super) fn binary(request: &Request<'_>, op: &op::Binary) -> Result<Arc<dyn Plan>> {
    require_f32_arithmetic(request.op)?;
    let steps = Steps::of_binary(op);
    if op.post_ops.is_empty() {
        let [x, y] = [op.src, op.src1].map(|it| steps.broadcast(&it));
        return plan(Binary(op.kind, Map::new([op.dst, x, y])));
    }
    plan(Fused::new(op.dst, &op.src, steps))
}

pub(super) fn sum(request: &Request<'_>, op: &op::Sum) -> Result<Arc<dyn Plan>> {
    require_f32_arithmetic(request.op)?;
    plan(Fused::new(op.dst, &op.srcs[0], Steps::of_sum(op)))
}

pub(super) fn select(request: &Request<'_>, op: &op::Select) -> Result<Arc<dyn Plan>> {
    require_f32_arithmetic(request.op)?;
    let tensors = op.broadcast_tensors();
    plan(Select(Map {
        blocks: Blocks::new(&Axis::all(tensors), BLOCK),
        types: tensors.map(|tensor| tensor.data_type().into()),
    }))
}

pub(super) fn reorder(request: &Request<'_>, op: &Reorder) -> Result<Arc<dyn Plan>> {
    if op.src_quantization.is_identity() && op.dst_quantization.is_identity() {
        return plan(Copies(vec![Part::new(0, op)?]));
    }
    require_f32_arithmetic(request.op)?;
    plan(Quantize::new(op)?)
}

pub(super) fn concat(_: &Request<'_>, op: &Concat) -> Result<Arc<dyn Plan>> {
    let parts = op.parts().map(|(offset, op)| Part::new(offset, &op));
    plan(Copies(parts.collect::<Result<_>>()?))
}

/// The blocks and types of a result, which comes first, and of its sources.
pub(super) struct Map<const N: usize> {
    pub blocks: Blocks<N>,
    pub types: [Stored; N],
}

impl<const N: usize> Map<N> {
    fn new(tensors: [TensorDesc; N]) -> Self {
        Self::over(
            &Axis::all(tensors),
            tensors.map(|tensor| tensor.data_type().into()),
        )
    }

    pub fn over(axes: &[Axis<N>], types: [Stored; N]) -> Self {
        Self {
            blocks: Blocks::of_types(axes, types),
            types,
        }
    }

    /// Takes each block of the second tensor to the first, through the links that `extend` adds.
    pub unsafe fn run(
        &self,
        execution: &Execution<'_>,
        starts: [Address; N],
        extend: impl for<'a> Fn(&'a mut Chain, &dyn Fn(usize) -> Matrix) -> &'a mut Chain + Sync,
    ) {
        self.blocks
            .in_parallel(execution.executor, |_, block: &Block<N>| {
                let tensor = |i: usize| block.of(i, self.types[i], starts[i]);
                // SAFETY: the caller vouches for the tensors.
                unsafe { extend(&mut Chain::new(tensor(1)), &tensor).store(tensor(0), block.size) }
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
                .run(execution, starts, |chain, _| chain.activate(self.0))
        }
    }
}

/// ReLU on dense rows of s8, bf16 or f32, which needs no conversion.
struct PlainRelu(Map<2>);

impl Kernel for PlainRelu {
    unsafe fn run(&self, execution: &Execution<'_>) {
        let (map, starts) = (
            &self.0,
            [Arg::Dst, Arg::SRC].map(|arg| execution.operand(arg)),
        );
        map.blocks.in_parallel(execution.executor, |_, block| {
            let [to, from] = [0, 1].map(|i| block.of(i, map.types[i], starts[i]));
            // SAFETY: the caller vouches for the tensors.
            unsafe { plain_relu(from, to, block.size) }
        });
    }
}

multiversion! {
    unsafe fn plain_relu<V>(from: Matrix, to: Matrix, size: [usize; 2]) {
        /// As integers, the NaN with a sign lie above this.
        const MINUS_INFINITY: i16 = 0xff80_u16 as i16;
        let bytes = size[1] * to.stored.size();
        for row in 0..size[0] {
            let (from, to, stored) = (from.at(row, 0).start, to.at(row, 0).start, to.stored);
            // A copy in between lets the compiler use vectors though the two may be the same.
            macro_rules! each {
                ($T:ty, |$x:ident| $result:expr) => {{
                    const LINE: usize = 64 / size_of::<$T>();
                    let relu = |$x: $T| $result;
                    for offset in (0..bytes / 64).map(|line| 64 * line) {
                        let mut line = from.add(offset).cast::<[$T; LINE]>().read();
                        for x in &mut line {
                            *x = relu(*x);
                        }
                        to.add(offset).cast::<[$T; LINE]>().write(line);
                    }
                    for i in size[1] - size[1] % LINE..size[1] {
                        *to.cast::<$T>().add(i) = relu(*from.cast::<$T>().add(i));
                    }
                }};
            }
            match stored {
                Stored::S8 => each!(i8, |x| x.max(0)),
                Stored::F32 => for_vectors!(V, size[1], |i, count| {
                    V::zero().max(V::load(from.cast::<f32>().add(i), count)).store(to.cast::<f32>().add(i), count)
                }),
                _ => each!(i16, |x| if x > MINUS_INFINITY { x } else { 0 }),
            }
        }
    }
}

struct Binary(BinaryKind, Map<3>);

impl Kernel for Binary {
    unsafe fn run(&self, execution: &Execution<'_>) {
        let starts = [Arg::Dst, Arg::SRC, Arg::Src(1)].map(|arg| execution.operand(arg));
        // SAFETY: the caller vouches for the tensors.
        unsafe {
            self.1.run(execution, starts, |chain, tensor| {
                chain.then(Action::Combine(self.0), tensor(2))
            })
        }
    }
}

/// Any steps after the first source.
struct Fused(Steps, Map<TENSORS>);

impl Fused {
    fn new(dst: TensorDesc, src: &TensorDesc, steps: Steps) -> Self {
        let (axes, types) = steps.with_tensors(&[dst, steps.broadcast(src)]);
        Self(steps, Map::over(&axes, types))
    }
}

impl Kernel for Fused {
    unsafe fn run(&self, execution: &Execution<'_>) {
        let own = [Arg::Dst, Arg::SRC].map(|arg| execution.operand(arg));
        let starts = self.0.with_starts(execution, &own);
        // SAFETY: the caller vouches for the tensors.
        unsafe {
            self.1.run(execution, starts, |chain, tensor| {
                self.0.extend(chain, tensor)
            })
        }
    }
}

struct Select(Map<4>);

impl Kernel for Select {
    unsafe fn run(&self, execution: &Execution<'_>) {
        let starts = [Arg::Dst, Arg::SRC, Arg::Src(1), Arg::Mask].map(|arg| execution.operand(arg));
        self.0.blocks.in_parallel(execution.executor, |_, block| {
            let tensor = |i: usize| block.of(i, self.0.types[i], starts[i]);
            let mut buffers = [const { Buffer::new() }; 4];
            let results = Plane::dense(buffers[0].start(), block.size[1]);
            // SAFETY: the caller vouches for the tensors, and a block fits a buffer.
            unsafe {
                let inputs = [1, 2, 3].map(|i| tensor(i).view(block.size, buffers[i].start()));
                blend(inputs, results, block.size);
                tensor(0).write(block.size, results);
            }
        });
    }
}

multiversion! {
    unsafe fn blend<V>(inputs: [Plane; 3], to: Plane, size: [usize; 2]) {
        let [yes, no, mask] = inputs;
        for row in 0..size[0] {
            for_vectors!(V, size[1], |i, count| {
                let is_zero = mask.load::<V>(row, i, count).equal(V::zero());
                V::select(is_zero, no.load(row, i, count), yes.load(row, i, count)).store(to.row(row).add(i), count)
            });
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
        let factors: Vec<f32> = (0..op.channels())
            .map(|channel| from.scale(channel) / to.scale(channel))
            .collect();
        if !factors.iter().all(|factor| factor.is_finite()) {
            return Err(Error::unsupported("the ratio of the scales overflows f32"));
        }
        let view = op.per_channel(DataType::F32)?;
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
            self.map.run(execution, starts, |chain, tensor| {
                let [from, to] = self.zero_points;
                match self.factors[..] {
                    [factor] => chain.linear(1.0, -from).linear(factor, to),
                    _ => (chain.linear(1.0, -from))
                        .then(Action::Combine(BinaryKind::Mul), tensor(2))
                        .linear(1.0, to),
                }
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
