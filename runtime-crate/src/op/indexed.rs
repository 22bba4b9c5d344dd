//! Copies whose places are data, so that a decoder never asks the host.

use super::rules::{check_axis, check_index, check_lengths, check_shape, require};
use super::{Arg, Operand};
use crate::Result;
use crate::tensor::TensorDesc;

/// Takes slices of `src` along one axis: `dst[a.., i.., b..] = src[a.., indices[i..], b..]`.
///
/// A negative index counts from the end. One that is out of range gives NaN, or 0 in an integer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gather {
    /// The table.
    pub src: TensorDesc,
    /// The operand [`Arg::Indices`]: s32 or s64.
    pub indices: TensorDesc,
    /// The shape of `src`, with that of the indices in place of `axis`.
    pub dst: TensorDesc,
    /// The axis that is indexed.
    pub axis: usize,
}

impl Gather {
    /// Describes the operation.
    pub fn new(src: TensorDesc, indices: TensorDesc, dst: TensorDesc, axis: usize) -> Self {
        Self {
            src,
            indices,
            dst,
            axis,
        }
    }

    /// What goes with the axes of `dst`, from what goes with those of `src` and of the indices.
    pub(crate) fn splice<T: Clone>(&self, of_src: &[T], of_indices: &[T]) -> Vec<T> {
        [&of_src[..self.axis], of_indices, &of_src[self.axis + 1..]].concat()
    }

    /// Of a valid gather, the slices for index 0, and the indices, each with the shape of `dst`.
    pub(crate) fn views(&self) -> [TensorDesc; 2] {
        let [src, indices] = [self.src, self.indices];
        let none = |desc: TensorDesc| vec![0; desc.rank()];
        [
            src.view(self.dst.dims(), &self.splice(src.strides(), &none(indices))),
            indices.view(self.dst.dims(), &self.splice(&none(src), indices.strides())),
        ]
    }

    /// The offset in `src` of the slice for an index.
    pub(crate) fn slice_offset(&self, index: f64) -> Option<usize> {
        let place = place_in(index, self.src.dims()[self.axis]);
        place.map(|place| place * self.src.strides()[self.axis])
    }

    pub(super) fn tensors(&mut self) -> Vec<&mut TensorDesc> {
        vec![&mut self.src, &mut self.indices, &mut self.dst]
    }

    pub(super) fn signature(&self) -> Vec<Operand> {
        vec![
            Operand::input(Arg::SRC, self.src),
            Operand::input(Arg::Indices, self.indices),
            Operand::output(Arg::Dst, self.dst),
        ]
    }

    pub(super) fn check(&self) -> Result<()> {
        check_axis(Arg::SRC, &self.src, self.axis)?;
        check_index(Arg::Indices, &self.indices)?;
        let shape = self.splice(self.src.dims(), self.indices.dims());
        check_shape(Arg::Dst, &self.dst, &shape)
    }
}

/// The place of an index, which may count from the end.
fn place_in(index: f64, size: usize) -> Option<usize> {
    let place = if index < 0.0 {
        index + size as f64
    } else {
        index
    };
    (0.0..size as f64)
        .contains(&place)
        .then_some(place as usize)
}

/// Writes `src` into a cache, so that along `axis` it ends at `lengths[b]` in entry `b` of axis 0.
///
/// The rest of `dst` stays as it is. What would lie outside `dst` is dropped.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Append {
    /// The new keys or values.
    pub src: TensorDesc,
    /// The operand [`Arg::Lengths`], s32 or s64: one for each entry, or one for all. They count
    /// the new elements, as those of [`Attention`](super::Attention) do.
    pub lengths: TensorDesc,
    /// The cache, with the shape of `src` but along `axis`.
    pub dst: TensorDesc,
    /// The axis of the sequence; not 0.
    pub axis: usize,
}

impl Append {
    /// Describes the operation.
    pub fn new(src: TensorDesc, lengths: TensorDesc, dst: TensorDesc, axis: usize) -> Self {
        Self {
            src,
            lengths,
            dst,
            axis,
        }
    }

    pub(super) fn tensors(&mut self) -> Vec<&mut TensorDesc> {
        vec![&mut self.src, &mut self.lengths, &mut self.dst]
    }

    pub(super) fn signature(&self) -> Vec<Operand> {
        vec![
            Operand::input(Arg::SRC, self.src),
            Operand::input(Arg::Lengths, self.lengths),
            Operand::output(Arg::Dst, self.dst).read_if(true),
        ]
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self {
            src,
            lengths,
            dst,
            axis,
        } = self;
        check_axis(Arg::SRC, src, *axis)?;
        check_axis(Arg::Dst, dst, *axis)?;
        require!(
            *axis > 0,
            "axis",
            "axis 0 is the batch; give src and dst one of size 1"
        );
        check_lengths(lengths, src.dims()[0])?;
        check_shape(Arg::Dst, dst, src.narrowed(*axis, dst.dims()[*axis]).dims())
    }
}
