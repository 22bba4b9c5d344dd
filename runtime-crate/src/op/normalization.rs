use super::operands::optional_inputs;
use super::rules::{check_axis, check_float, check_shape, require};
use super::{Arg, Operand, PostOp, post_ops};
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

    pub(super) fn tensors(&mut self) -> Vec<&mut TensorDesc> {
        vec![&mut self.src, &mut self.dst]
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

/// `dst = post_ops((src - mean) / √(variance + epsilon) * scale + shift)`.
///
/// Scale, shift, mean and variance are dense vectors with one number per channel. It is f32 (f64
/// for f64 `src`), unless the scale or the shift is given a type.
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
    /// The floating-point type of the scale.
    pub scale_type: Option<DataType>,
    /// That of the shift.
    pub shift_type: Option<DataType>,
    /// At most 16 steps, applied in order.
    pub post_ops: Vec<PostOp>,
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
            scale_type: None,
            shift_type: None,
            post_ops: Vec::new(),
        }
    }

    /// The axis that scale and shift run along.
    pub(crate) fn channel_axis(&self) -> usize {
        match self.kind {
            NormalizationKind::Layer | NormalizationKind::Rms => self.src.rank() - 1,
            NormalizationKind::Batch | NormalizationKind::Group => 1,
        }
    }

    pub(super) fn tensors(&mut self) -> Vec<&mut TensorDesc> {
        let own = [&mut self.src, &mut self.dst];
        own.into_iter()
            .chain(post_ops::tensors(&mut self.post_ops))
            .collect()
    }

    /// With the shape of `dst`, a dense table that has a number for each channel of a batch
    /// normalisation, or for each channel of each image of a group normalisation.
    #[cfg(cpu)]
    pub(crate) fn table(&self, data_type: DataType) -> TensorDesc {
        let mut strides = vec![0; self.dst.rank()];
        strides[0] = usize::from(self.kind == NormalizationKind::Group) * self.dst.dims()[1];
        strides[1] = 1;
        self.dst
            .view(self.dst.dims(), &strides)
            .with_data_type(data_type)
    }

    /// The scale, shift, mean or variance, if it has that operand.
    pub(crate) fn vector(&self, arg: Arg) -> Option<TensorDesc> {
        let (present, own_type) = match arg {
            Arg::Scale => (self.scale, self.scale_type),
            Arg::Shift => (self.shift, self.shift_type),
            _ => (self.kind == NormalizationKind::Batch, None),
        };
        let usual = match self.src.data_type() {
            DataType::F64 => DataType::F64,
            _ => DataType::F32,
        };
        let channels = self.src.sizes().get(self.channel_axis()).copied();
        let sizes = [channels.filter(|_| present)?];
        TensorDesc::row_major(own_type.unwrap_or(usual), &sizes).ok()
    }

    pub(super) fn signature(&self) -> Vec<Operand> {
        let vectors = [Arg::Scale, Arg::Shift, Arg::Mean, Arg::Variance];
        let dst = Operand::output(Arg::Dst, self.dst);
        [Operand::input(Arg::SRC, self.src).overwritable_by(dst)]
            .into_iter()
            .chain(optional_inputs(vectors.map(|arg| (arg, self.vector(arg)))))
            .chain(post_ops::signature(&self.post_ops, self.dst))
            .collect()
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
        for arg in [Arg::Scale, Arg::Shift] {
            self.vector(arg)
                .map_or(Ok(()), |it| check_float(arg, &it))?;
        }
        check_shape(Arg::Dst, dst, src.dims())?;
        post_ops::check(&self.post_ops, dst)
    }
}
