use super::rules::{check_axis, check_shape, require};
use super::{Arg, Operand};
use crate::Result;
use crate::tensor::{DataType, TensorDesc, named_enum};

/// `dst = exp(src - max) / Σ exp(src - max)` along one axis, or its logarithm.
///
/// A line that holds NaN or +∞, or nothing but -∞, becomes NaN.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Softmax {
    /// The input.
    pub src: TensorDesc,
    /// The result, of the same shape.
    pub dst: TensorDesc,
    /// The axis along which results add up to one.
    pub axis: usize,
    /// Whether this is log-softmax.
    pub log: bool,
}

impl Softmax {
    /// Describes a softmax.
    pub fn new(src: TensorDesc, dst: TensorDesc, axis: usize) -> Self {
        Self {
            src,
            dst,
            axis,
            log: false,
        }
    }

    /// Describes a log-softmax.
    pub fn log(src: TensorDesc, dst: TensorDesc, axis: usize) -> Self {
        Self {
            src,
            dst,
            axis,
            log: true,
        }
    }

    pub(super) fn signature(&self) -> Vec<Operand> {
        let dst = Operand::output(Arg::Dst, self.dst);
        vec![Operand::input(Arg::SRC, self.src).overwritable_by(dst), dst]
    }

    pub(super) fn check(&self) -> Result<()> {
        check_axis(Arg::SRC, &self.src, self.axis)?;
        check_shape(Arg::Dst, &self.dst, self.src.dims())
    }
}

named_enum! {
    /// Where a normalisation's mean and variance come from.
    "normalisation" NormalizationKind {
        /// From each line along the last axis, which is the channel axis.
        Layer = 1 "layer_norm",
        /// As `Layer`, with the mean taken to be zero.
        Rms = 2 "rms_norm",
        /// From the operands [`Arg::Mean`] and [`Arg::Variance`]; channels are axis 1.
        Batch = 3 "batch_norm",
        /// From each group of channels (axis 1) of each image, over all its pixels.
        Group = 4 "group_norm",
    }
}

/// `dst = (src - mean) / √(variance + epsilon) * scale + shift`.
///
/// Scale, shift, mean and variance are dense vectors with one f32 per channel (f64 for f64 `src`).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Normalization {
    /// Where the statistics come from.
    pub kind: NormalizationKind,
    /// The input.
    pub src: TensorDesc,
    /// The result, of the same shape.
    pub dst: TensorDesc,
    /// Added to the variance.
    pub epsilon: f32,
    /// The number of groups of a group normalisation; 1 for the other kinds.
    pub groups: usize,
    /// Whether there is an operand [`Arg::Scale`].
    pub scale: bool,
    /// Whether there is an operand [`Arg::Shift`].
    pub shift: bool,
}

impl Normalization {
    /// Describes a normalisation with one group and neither scale nor shift.
    pub fn new(kind: NormalizationKind, src: TensorDesc, dst: TensorDesc, epsilon: f32) -> Self {
        Self {
            kind,
            src,
            dst,
            epsilon,
            groups: 1,
            scale: false,
            shift: false,
        }
    }

    /// The axis that scale and shift run along.
    pub(crate) fn channel_axis(&self) -> usize {
        match self.kind {
            NormalizationKind::Layer | NormalizationKind::Rms => self.src.rank() - 1,
            NormalizationKind::Batch | NormalizationKind::Group => 1,
        }
    }

    pub(super) fn signature(&self) -> Vec<Operand> {
        let channels = self
            .src
            .dims()
            .get(self.channel_axis())
            .copied()
            .unwrap_or(0);
        let data_type = if self.src.data_type() == DataType::F64 {
            DataType::F64
        } else {
            DataType::F32
        };
        let vector = TensorDesc::new(data_type, &[channels]).expect("no larger than src");
        let batch = self.kind == NormalizationKind::Batch;
        let vectors = [
            (Arg::Scale, self.scale),
            (Arg::Shift, self.shift),
            (Arg::Mean, batch),
            (Arg::Variance, batch),
        ];
        let present = vectors
            .into_iter()
            .filter(|&(_, present)| present)
            .map(|(arg, _)| Operand::input(arg, vector));
        let dst = Operand::output(Arg::Dst, self.dst);
        let src = Operand::input(Arg::SRC, self.src).overwritable_by(dst);
        [src].into_iter().chain(present).chain([dst]).collect()
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self {
            kind,
            src,
            dst,
            epsilon,
            groups,
            ..
        } = self;
        check_axis(Arg::SRC, src, self.channel_axis())?;
        require!(
            epsilon.is_finite() && *epsilon >= 0.0,
            "epsilon",
            "{epsilon} must be finite and not negative"
        );
        require!(
            *groups == 1 || *kind == NormalizationKind::Group,
            "groups",
            "{kind} has no groups"
        );
        let channels = src.dims()[self.channel_axis()];
        require!(
            *groups > 0 && channels % groups == 0,
            Arg::SRC,
            "{channels} channels do not form {groups} groups"
        );
        check_shape(Arg::Dst, dst, src.dims())
    }
}
