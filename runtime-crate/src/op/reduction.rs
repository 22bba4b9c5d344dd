use super::rules::{check_axis, check_not_index, check_shape, require};
use super::{Arg, Operand};
use crate::Result;
use crate::tensor::{DataType, TensorDesc, named_enum};

named_enum! {
    /// What a reduction makes of its elements.
    "reduction" ReductionKind {
        /// The sum; 0 for no element.
        Sum = 1 "sum",
        /// The mean; NaN for no element.
        Mean = 2 "mean",
        /// The smallest; +∞ for no element.
        Min = 3 "min",
        /// The largest; -∞ for no element.
        Max = 4 "max",
        /// The sum of absolute values.
        NormL1 = 5 "norm_l1",
        /// The square root of the sum of squares.
        NormL2 = 6 "norm_l2",
    }
}

/// Reduces `src` along every axis where `dst` has size one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reduction {
    /// The function.
    pub kind: ReductionKind,
    /// The input.
    pub src: TensorDesc,
    /// The result, of the same rank.
    pub dst: TensorDesc,
}

impl Reduction {
    /// Describes the operation.
    pub fn new(kind: ReductionKind, src: TensorDesc, dst: TensorDesc) -> Self {
        Self { kind, src, dst }
    }

    /// The part of `src` that makes up one result.
    pub(crate) fn block(&self) -> TensorDesc {
        let kept = (0..self.src.rank()).filter(|&axis| self.dst.dims()[axis] != 1);
        kept.fold(self.src, |block, axis| block.narrowed(axis, 1))
    }

    pub(super) fn tensors(&mut self) -> Vec<&mut TensorDesc> {
        vec![&mut self.src, &mut self.dst]
    }

    pub(super) fn signature(&self) -> Vec<Operand> {
        vec![
            Operand::input(Arg::SRC, self.src),
            Operand::output(Arg::Dst, self.dst),
        ]
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { src, dst, .. } = self;
        let fits = dst.rank() == src.rank() && dst.broadcast_to(src.dims()).is_some();
        require!(
            fits,
            Arg::Dst,
            "{dst} should be the shape of {src} with 1 for each reduced axis"
        );
        Ok(())
    }
}

/// The index of the largest, or of the smallest, element of each line along one axis.
///
/// Of equal elements the first wins, and NaN beats all numbers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Argmax {
    /// The input.
    pub src: TensorDesc,
    /// s32, with the shape of `src` but for size 1 along `axis`.
    pub dst: TensorDesc,
    /// The axis of the lines.
    pub axis: usize,
    /// Whether this is argmin.
    pub smallest: bool,
}

impl Argmax {
    /// Describes an argmax.
    pub fn new(src: TensorDesc, dst: TensorDesc, axis: usize) -> Self {
        Self {
            src,
            dst,
            axis,
            smallest: false,
        }
    }

    /// Describes an argmin.
    pub fn smallest(src: TensorDesc, dst: TensorDesc, axis: usize) -> Self {
        Self {
            smallest: true,
            ..Self::new(src, dst, axis)
        }
    }

    pub(super) fn tensors(&mut self) -> Vec<&mut TensorDesc> {
        vec![&mut self.src, &mut self.dst]
    }

    pub(super) fn signature(&self) -> Vec<Operand> {
        vec![
            Operand::input(Arg::SRC, self.src),
            Operand::output(Arg::Dst, self.dst),
        ]
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { src, dst, axis, .. } = self;
        check_axis(Arg::SRC, src, *axis)?;
        check_not_index(Arg::SRC, src)?;
        let length = src.dims()[*axis];
        require!(
            dst.is_empty() || (1..=i32::MAX as usize).contains(&length),
            Arg::SRC,
            "a line must have 1 to {} elements, not {length}",
            i32::MAX
        );
        require!(
            dst.data_type() == DataType::S32,
            Arg::Dst,
            "{dst} should be s32"
        );
        check_shape(Arg::Dst, dst, src.narrowed(*axis, 1).dims())
    }
}
