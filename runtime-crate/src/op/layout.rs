use super::rules::{check_axis, check_not_index, check_shape, require};
use super::{Arg, Operand, Quantization};
use crate::Result;
use crate::tensor::TensorDesc;

/// Copies a tensor into another layout and type:
/// `dst = src_scale * (src - src_zero) / dst_scale + dst_zero`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reorder {
    /// The input.
    pub src: TensorDesc,
    /// The result, of the same shape.
    pub dst: TensorDesc,
    /// What the numbers of `src` stand for.
    pub src_quantization: Quantization,
    /// What the numbers of `dst` stand for.
    pub dst_quantization: Quantization,
    /// The axis that per-channel scales run along.
    pub axis: usize,
}

impl Reorder {
    /// Describes a copy without quantisation.
    pub fn new(src: TensorDesc, dst: TensorDesc) -> Self {
        let (src_quantization, dst_quantization) = Default::default();
        Self {
            src,
            dst,
            src_quantization,
            dst_quantization,
            axis: 0,
        }
    }

    /// How many different scales there can be.
    #[cfg(cpu)]
    pub(crate) fn channels(&self) -> usize {
        let [from, to] = [&self.src_quantization, &self.dst_quantization];
        from.scales.len().max(to.scales.len())
    }

    /// A dense vector of [`Self::channels`] numbers, with the shape of `dst`.
    #[cfg(cpu)]
    pub(crate) fn per_channel(&self, data_type: crate::tensor::DataType) -> Result<TensorDesc> {
        let mut strides = vec![0; self.dst.rank()];
        strides[self.axis] = usize::from(self.channels() > 1);
        TensorDesc::strided(data_type, self.dst.dims(), &strides)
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
        check_shape(Arg::Dst, &self.dst, self.src.dims())?;
        check_axis(Arg::SRC, &self.src, self.axis)?;
        let sides = [
            (Arg::SRC, &self.src, &self.src_quantization),
            (Arg::Dst, &self.dst, &self.dst_quantization),
        ];
        sides.into_iter().try_for_each(|(arg, desc, quantization)| {
            check_not_index(arg, desc)?;
            quantization.check(arg, desc.data_type(), desc.dims()[self.axis])
        })
    }
}

/// Joins tensors along one axis, converting each to the type and layout of `dst`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Concat {
    /// The operands `Arg::Src(0)`, `Arg::Src(1)` and so on: 1 to 1024 of them.
    pub srcs: Vec<TensorDesc>,
    /// The result.
    pub dst: TensorDesc,
    /// The only axis along which the shapes differ.
    pub axis: usize,
}

impl Concat {
    pub(crate) const MAX_SOURCES: usize = 1024;

    /// Describes the operation.
    pub fn new(srcs: &[TensorDesc], dst: TensorDesc, axis: usize) -> Self {
        Self {
            srcs: srcs.to_vec(),
            dst,
            axis,
        }
    }

    /// For each source of a valid concat, its offset in elements within `dst` and the copy to there.
    pub(crate) fn parts(&self) -> impl Iterator<Item = (usize, Reorder)> {
        self.srcs.iter().scan(0, |start, src| {
            let (offset, size) = (
                *start * self.dst.strides()[self.axis],
                src.dims()[self.axis],
            );
            *start += size;
            Some((
                offset,
                Reorder::new(*src, self.dst.narrowed(self.axis, size)),
            ))
        })
    }

    pub(super) fn tensors(&mut self) -> Vec<&mut TensorDesc> {
        self.srcs.iter_mut().chain([&mut self.dst]).collect()
    }

    pub(super) fn signature(&self) -> Vec<Operand> {
        let sources = self.srcs.iter().enumerate();
        let sources = sources.map(|(i, src)| Operand::input(Arg::Src(i), *src));
        sources
            .chain([Operand::output(Arg::Dst, self.dst)])
            .collect()
    }

    pub(super) fn check(&self) -> Result<()> {
        let (count, most) = (self.srcs.len(), Self::MAX_SOURCES);
        require!(
            (1..=most).contains(&count),
            Arg::SRC,
            "concat takes 1 to {most} sources, not {count}"
        );
        check_axis(Arg::Dst, &self.dst, self.axis)?;
        check_not_index(Arg::Dst, &self.dst)?;
        let mut shape = self.dst.dims().to_vec();
        let mut total = 0_usize;
        for (i, src) in self.srcs.iter().enumerate() {
            check_axis(Arg::Src(i), src, self.axis)?;
            check_not_index(Arg::Src(i), src)?;
            shape[self.axis] = src.dims()[self.axis];
            check_shape(Arg::Src(i), src, &shape)?;
            total = total.saturating_add(shape[self.axis]);
        }
        shape[self.axis] = total;
        check_shape(Arg::Dst, &self.dst, &shape)
    }
}
