//! Element-wise operations on more than two sources.

use super::rules::{check_broadcast, require};
use super::{Arg, Operand};
use crate::Result;
use crate::tensor::TensorDesc;

/// `dst` is `src` where `mask` is not zero, and `src1` elsewhere. All three broadcast to `dst`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Select {
    /// The operand [`Arg::Mask`].
    pub mask: TensorDesc,
    /// Taken where the mask is not zero.
    pub src: TensorDesc,
    /// Taken where it is zero: `Arg::Src(1)`.
    pub src1: TensorDesc,
    /// The result.
    pub dst: TensorDesc,
}

impl Select {
    /// Describes the operation.
    pub fn new(mask: TensorDesc, src: TensorDesc, src1: TensorDesc, dst: TensorDesc) -> Self {
        Self {
            mask,
            src,
            src1,
            dst,
        }
    }

    /// `dst`, the two sources and the mask of a valid select, all with one shape.
    #[cfg(cpu)]
    pub(crate) fn broadcast_tensors(&self) -> [TensorDesc; 4] {
        let [src, src1, mask] = [self.src, self.src1, self.mask]
            .map(|it| it.broadcast_to(self.dst.dims()).expect("it was validated"));
        [self.dst, src, src1, mask]
    }

    pub(super) fn tensors(&mut self) -> Vec<&mut TensorDesc> {
        vec![&mut self.mask, &mut self.src, &mut self.src1, &mut self.dst]
    }

    pub(super) fn signature(&self) -> Vec<Operand> {
        let dst = Operand::output(Arg::Dst, self.dst);
        let input = |arg, desc| Operand::input(arg, desc).overwritable_by(dst);
        vec![
            input(Arg::SRC, self.src),
            input(Arg::Src(1), self.src1),
            input(Arg::Mask, self.mask),
            dst,
        ]
    }

    pub(super) fn check(&self) -> Result<()> {
        let fits = |it: &Operand| check_broadcast(it.arg, &it.desc, self.dst.dims());
        self.signature().iter().try_for_each(fits)
    }
}

/// `dst = Σ scales[i] * srcs[i]`, with each source broadcast to `dst`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sum {
    /// The operands `Arg::Src(0)`, `Arg::Src(1)` and so on: 1 to 16 of them.
    pub srcs: Vec<TensorDesc>,
    /// One for each source.
    pub scales: Vec<f32>,
    /// The result.
    pub dst: TensorDesc,
}

impl Sum {
    const MAX_SOURCES: usize = 16;

    /// Describes a sum whose scales are 1.
    pub fn new(srcs: &[TensorDesc], dst: TensorDesc) -> Self {
        Self {
            srcs: srcs.to_vec(),
            scales: vec![1.0; srcs.len()],
            dst,
        }
    }

    /// Each source with its role and its scale.
    pub(crate) fn terms(&self) -> impl Iterator<Item = (Arg, &TensorDesc, f32)> {
        let numbered = self.srcs.iter().zip(&self.scales).enumerate();
        numbered.map(|(i, (src, &scale))| (Arg::Src(i), src, scale))
    }

    pub(super) fn tensors(&mut self) -> Vec<&mut TensorDesc> {
        self.srcs.iter_mut().chain([&mut self.dst]).collect()
    }

    pub(super) fn signature(&self) -> Vec<Operand> {
        let dst = Operand::output(Arg::Dst, self.dst);
        let source = |(i, &src)| Operand::input(Arg::Src(i), src).overwritable_by(dst);
        self.srcs
            .iter()
            .enumerate()
            .map(source)
            .chain([dst])
            .collect()
    }

    pub(super) fn check(&self) -> Result<()> {
        let (count, most, scales) = (self.srcs.len(), Self::MAX_SOURCES, self.scales.len());
        require!(
            (1..=most).contains(&count),
            Arg::SRC,
            "a sum takes 1 to {most} sources, not {count}; add the others to its result, in place"
        );
        require!(
            scales == count,
            "scales",
            "{count} sources take {count}, not {scales}"
        );
        self.terms().try_for_each(|(arg, src, scale)| {
            require!(scale.is_finite(), arg, "the scale {scale} is not finite");
            check_broadcast(arg, src, self.dst.dims())
        })
    }
}
