use super::rules::require;
use crate::Result;
use crate::tensor::TensorDesc;

/// No window parameter may pass this, which keeps coordinates far from overflow.
const LIMIT: usize = 1 << 24;

/// How a kernel slides over an image. Each list has one entry per spatial dimension.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Window {
    /// The step between neighbouring outputs.
    pub strides: Vec<usize>,
    /// The step between neighbouring taps of the kernel; 1 is a dense kernel.
    pub dilations: Vec<usize>,
    /// Padding before the first element.
    pub pad_before: Vec<usize>,
    /// Padding after the last element.
    pub pad_after: Vec<usize>,
}

impl Window {
    /// Unit strides, a dense kernel and no padding.
    pub fn new(spatial_rank: usize) -> Self {
        Self::uniform(spatial_rank, 1, 0)
    }

    /// A dense kernel with the same stride and padding on every side.
    pub fn uniform(spatial_rank: usize, stride: usize, padding: usize) -> Self {
        let all = |value| vec![value; spatial_rank];
        Self {
            strides: all(stride),
            dilations: all(1),
            pad_before: all(padding),
            pad_after: all(padding),
        }
    }

    pub(super) fn check(&self, kernel: &[usize]) -> Result<()> {
        let lists = [
            ("kernel", kernel, 1),
            ("strides", &self.strides, 1),
            ("dilations", &self.dilations, 1),
            ("pad_before", &self.pad_before, 0),
            ("pad_after", &self.pad_after, 0),
        ];
        for (name, list, least) in lists {
            let rank = kernel.len();
            require!(
                list.len() == rank,
                name,
                "{list:?} should have {rank} entries, one per spatial dimension"
            );
            let in_range = list.iter().all(|value| (least..=LIMIT).contains(value));
            require!(
                in_range,
                name,
                "each of {list:?} must be from {least} to {LIMIT}"
            );
        }
        Ok(())
    }

    /// How many places the kernel can take along an axis of this size.
    pub(super) fn places(&self, axis: usize, size: usize, kernel: usize) -> usize {
        let padded = size + self.pad_before[axis] + self.pad_after[axis];
        let extent = (kernel - 1) * self.dilations[axis] + 1;
        padded
            .checked_sub(extent)
            .map_or(0, |room| room / self.strides[axis] + 1)
    }

    /// Depth, height and width; those that the image lacks come first and have size one.
    pub(super) fn axes(
        &self,
        src: &TensorDesc,
        dst: &TensorDesc,
        kernel: &[usize],
    ) -> [SpatialAxis; 3] {
        let unit = SpatialAxis {
            input: 1,
            output: 1,
            kernel: 1,
            stride: 1,
            dilation: 1,
            pad: 0,
        };
        let mut axes = [unit; 3];
        for (i, axis) in axes[3 - kernel.len()..].iter_mut().enumerate() {
            *axis = SpatialAxis {
                input: src.dims()[2 + i],
                output: dst.dims()[2 + i],
                kernel: kernel[i],
                stride: self.strides[i],
                dilation: self.dilations[i],
                pad: self.pad_before[i],
            };
        }
        axes
    }
}

/// One spatial dimension of a convolution or pooling.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SpatialAxis {
    pub input: usize,
    pub output: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Padding before the first element.
    pub pad: usize,
}

impl SpatialAxis {
    /// The input that `tap` of the kernel brings to `output`, unless it is padding.
    pub fn source(&self, output: usize, tap: usize, transposed: bool) -> Option<usize> {
        let input = if transposed {
            let stretched = (output + self.pad).checked_sub(tap * self.dilation)?;
            (stretched % self.stride == 0).then_some(stretched / self.stride)?
        } else {
            (output * self.stride + tap * self.dilation).checked_sub(self.pad)?
        };
        (input < self.input).then_some(input)
    }

    /// The taps that meet the input at `output`, each with its input.
    pub fn taps(
        self,
        output: usize,
        transposed: bool,
    ) -> impl Iterator<Item = (usize, usize)> + Clone {
        (0..self.kernel).filter_map(move |tap| Some((tap, self.source(output, tap, transposed)?)))
    }
}
