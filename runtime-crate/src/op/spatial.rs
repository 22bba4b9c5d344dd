use super::rules::{check_images, check_shape, require};
use super::{Arg, Operand, SpatialAxis, Window};
use crate::Result;
use crate::tensor::{TensorDesc, named_enum};

named_enum! {
    /// What pooling makes of a window.
    "pooling" PoolingKind {
        /// The largest element; -∞ if the window holds only padding.
        Max = 1 "max",
        /// The mean of the elements that are not padding; 0 if there are none.
        Average = 2 "average",
        /// The sum divided by the size of the kernel, so that padding counts as zero.
        AveragePadded = 3 "average_padded",
    }
}

/// Pooling in one to three dimensions.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Pooling {
    /// The function of each window.
    pub kind: PoolingKind,
    /// `[N, C, spatial..]`, in any layout.
    pub src: TensorDesc,
    /// `[N, C, spatial..]`.
    pub dst: TensorDesc,
    /// The size of the kernel along each spatial axis.
    pub kernel: Vec<usize>,
    /// Strides, dilations and padding.
    pub window: Window,
}

impl Pooling {
    /// Describes the operation.
    pub fn new(
        kind: PoolingKind,
        src: TensorDesc,
        dst: TensorDesc,
        kernel: &[usize],
        window: Window,
    ) -> Self {
        Self {
            kind,
            src,
            dst,
            kernel: kernel.to_vec(),
            window,
        }
    }

    /// Depth, height and width of a valid pooling, to go with [`TensorDesc::to_5d`].
    pub(crate) fn axes(&self) -> [SpatialAxis; 3] {
        self.window.axes(&self.src, &self.dst, &self.kernel)
    }

    /// What an average divides by, where its window meets so many elements.
    pub(crate) fn divisor(&self, met: usize) -> usize {
        match self.kind {
            PoolingKind::AveragePadded => self.kernel.iter().product(),
            _ => met.max(1),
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
        let Self {
            src,
            dst,
            kernel,
            window,
            ..
        } = self;
        check_images(src, dst)?;
        let rank = src.rank() - 2;
        require!(
            kernel.len() == rank,
            "kernel",
            "{kernel:?} should have {rank} entries"
        );
        window.check(kernel)?;
        let taps = kernel
            .iter()
            .fold(1_usize, |taps, &size| taps.saturating_mul(size));
        require!(
            i32::try_from(taps).is_ok(),
            "kernel",
            "{kernel:?} has more than {} taps",
            i32::MAX
        );
        let mut shape = src.dims().to_vec();
        for (axis, size) in shape[2..].iter_mut().enumerate() {
            *size = window.places(axis, *size, kernel[axis]);
        }
        check_shape(Arg::Dst, dst, &shape)
    }
}

named_enum! {
    /// How resampling reads the input at `x = (o + ½) * input / output - ½`.
    "resampling" ResamplingKind {
        /// The element `⌊x + ½⌋`.
        Nearest = 1 "nearest",
        /// Linear interpolation along each axis, with `x` limited to the input.
        Linear = 2 "linear",
    }
}

/// Scales an image of one to three dimensions to the size of `dst`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Resampling {
    /// The interpolation.
    pub kind: ResamplingKind,
    /// `[N, C, spatial..]`, in any layout.
    pub src: TensorDesc,
    /// `[N, C, spatial..]`.
    pub dst: TensorDesc,
}

impl Resampling {
    /// Describes the operation.
    pub fn new(kind: ResamplingKind, src: TensorDesc, dst: TensorDesc) -> Self {
        Self { kind, src, dst }
    }

    /// The inputs that make up element `o` of an axis, with their weights, none of them zero.
    pub(crate) fn taps(
        &self,
        o: usize,
        input: usize,
        output: usize,
    ) -> impl Iterator<Item = (usize, f64)> + Clone + use<> {
        let (centre, unit) = ((2 * o as u128 + 1) * input as u128, 2 * output as u128);
        let (first, fraction) = match self.kind {
            ResamplingKind::Nearest => (centre / unit, 0),
            ResamplingKind::Linear => {
                let x = centre
                    .saturating_sub(output as u128)
                    .min((input as u128 - 1) * unit);
                (x / unit, x % unit)
            }
        };
        let (first, weight) = (first as usize, fraction as f64 / unit as f64);
        [(first, 1.0 - weight), (first + 1, weight)]
            .into_iter()
            .filter(|&(_, weight)| weight != 0.0)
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
        check_images(src, dst)?;
        check_shape(
            Arg::Dst,
            dst,
            &[&src.dims()[..2], &dst.dims()[2..]].concat(),
        )?;
        require!(
            dst.is_empty() || !src.is_empty(),
            Arg::SRC,
            "{src} has no element to sample"
        );
        Ok(())
    }
}
