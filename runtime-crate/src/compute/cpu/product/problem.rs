//! Matmul, convolution and pooling as one kind of problem: for each pixel of `dst` and each
//! column, fold the inputs that the taps of a window bring.

use super::super::simd::Stored;
use super::small::SmallWeights;
use crate::op::{Arg, Attributes, Convolution, Matmul, Pooling, PoolingKind, SpatialAxis};
use crate::tensor::TensorDesc;

/// Images, depth, height and width. A matmul's rows are the width.
pub(super) const AXES: usize = 4;

/// The most taps whose 8-bit products add up exactly in f32.
const EXACT_TAPS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fold {
    /// Every input meets every column.
    Dense,
    /// Each column has an input of its own, as in the remaining folds.
    Depthwise,
    Pool(PoolingKind),
    /// The maximum of bytes, four to a column.
    MaxBytes {
        signed: bool,
    },
}

/// An operand's strides, in elements.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub stored: Stored,
    pub batch: [usize; AXES],
    /// For weights, between taps.
    pub pixel: [usize; AXES],
    pub channel: usize,
}

impl View {
    pub fn matrix(stored: Stored, [row, channel]: [usize; 2]) -> Self {
        Self {
            stored,
            batch: [0; AXES],
            pixel: [0, 0, 0, row],
            channel,
        }
    }

    /// An image with `per_group` channels in each entry of the batch.
    fn image(desc: TensorDesc, per_group: usize) -> Self {
        let desc = desc.to_5d();
        let &[n, channel, d, h, w] = desc.strides() else {
            unreachable!("it has five dimensions")
        };
        Self {
            stored: desc.data_type().into(),
            batch: [0, 0, 0, channel * per_group],
            pixel: [n, d, h, w],
            channel,
        }
    }

    /// In bytes.
    #[inline]
    pub fn offset(&self, batch: [usize; AXES], pixel: [usize; AXES], channel: usize) -> usize {
        (dot(batch, self.batch) + dot(pixel, self.pixel) + channel * self.channel)
            * self.stored.size()
    }
}

#[inline(always)]
pub(super) fn dot(a: [usize; AXES], b: [usize; AXES]) -> usize {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]
}

/// The place of element `index` in a row-major array.
#[inline]
pub(super) fn unravel(mut index: usize, sizes: [usize; AXES]) -> [usize; AXES] {
    let mut place = [0; AXES];
    for axis in (0..AXES).rev() {
        if index > 0 && sizes[axis] > 1 {
            (place[axis], index) = (index % sizes[axis], index / sizes[axis]);
        }
    }
    place
}

pub(super) const fn plain_axis(size: usize) -> SpatialAxis {
    SpatialAxis {
        input: size,
        output: size,
        kernel: 1,
        stride: 1,
        dilation: 1,
        pad: 0,
    }
}

pub(super) struct Problem {
    pub fold: Fold,
    /// Independent problems, each with weights of its own.
    pub batch: [usize; AXES],
    /// Whether the batch is a convolution's groups, each with its own output channels.
    pub grouped: bool,
    pub axes: [SpatialAxis; AXES],
    pub transposed: bool,
    /// The channels of `src` in each entry of the batch.
    pub inputs: usize,
    pub columns: usize,
    pub src: View,
    pub dst: View,
    pub weights: View,
    /// The stride of the weights between inputs.
    pub weights_input: usize,
    /// The bias, the scales of whole sums and the operands of binary post-ops, with the shape of `dst`.
    pub extras: Vec<(Arg, View)>,
    pub small: Option<SmallWeights>,
}

impl Problem {
    /// A product of two matrices, from the strides of `src`, the weights and `dst`.
    pub fn matrices(
        stored: Stored,
        [m, n, k]: [usize; 3],
        [src, weights, dst]: [[usize; 2]; 3],
    ) -> Self {
        Self {
            fold: Fold::Dense,
            batch: [1; AXES],
            grouped: false,
            axes: [1, 1, 1, m].map(plain_axis),
            transposed: false,
            inputs: k,
            columns: n,
            src: View::matrix(stored, src),
            dst: View::matrix(stored, dst),
            weights: View::matrix(stored, [0, weights[1]]),
            weights_input: weights[0],
            extras: Vec::new(),
            small: None,
        }
    }

    pub fn matmul(op: &Matmul) -> Self {
        let ([src, weights], row) = (op.broadcast_factors(), op.dst.rank() - 2);
        let tables = op.broadcast_groups();
        // Batch dimensions that share their weights are just more rows.
        let (mut pixels, mut batch) = ([None, None, None, Some(row)], [None; AXES]);
        for axis in (0..row).rev().filter(|&axis| op.dst.dims()[axis] > 1) {
            let shared = tables
                .iter()
                .flatten()
                .chain([&weights])
                .all(|it| it.strides()[axis] == 0);
            let free = pixels
                .iter_mut()
                .rev()
                .filter(|_| shared)
                .chain(batch.iter_mut().rev())
                .find(|it| it.is_none());
            *free.expect("there are at most four batch dimensions") = Some(axis);
        }
        let view = |desc: TensorDesc| {
            let [pixel, batch] = [pixels, batch]
                .map(|axes| axes.map(|axis| axis.map_or(0, |axis| desc.strides()[axis])));
            View {
                stored: desc.data_type().into(),
                batch,
                pixel,
                channel: desc.strides()[row + 1],
            }
        };
        let [sizes, batch] =
            [pixels, batch].map(|axes| axes.map(|axis| axis.map_or(1, |axis| op.dst.dims()[axis])));
        let [_, columns, inputs] = op.sizes();
        Self {
            fold: Fold::Dense,
            batch,
            grouped: false,
            axes: sizes.map(plain_axis),
            transposed: false,
            inputs,
            columns,
            src: view(src),
            dst: view(op.dst),
            weights: View {
                pixel: [0; AXES],
                ..view(weights)
            },
            weights_input: weights.strides()[row],
            extras: extras(&op.attributes, op.attributes.bias, &op.dst, view),
            small: op.has_small_weights().then(|| SmallWeights::new(op, view)),
        }
        .merged()
    }

    pub fn convolution(op: &Convolution) -> Self {
        let [d, h, w] = op.axes();
        let (inputs, outputs) = (op.weights.dims()[1], op.weights.dims()[0] / op.groups);
        let weights = View::image(op.weights, 0);
        let fits_f32 = match weights.stored {
            Stored::S8 => d.kernel * h.kernel * w.kernel <= EXACT_TAPS,
            other => other != Stored::F64,
        };
        let (fold, groups, inputs, columns) = match [inputs, outputs] {
            [1, 1] if fits_f32 && op.groups > 1 => (Fold::Depthwise, 1, op.groups, op.groups),
            _ => (Fold::Dense, op.groups, inputs, outputs),
        };
        let [output_stride, kd, kh, kw] = weights.pixel;
        let view = |desc| View::image(desc, columns);
        Self {
            fold,
            batch: [1, 1, 1, groups],
            grouped: true,
            axes: [plain_axis(op.dst.dims()[0]), d, h, w],
            transposed: op.transposed,
            inputs,
            columns,
            src: View::image(op.src, inputs),
            dst: view(op.dst),
            weights: View {
                batch: [0, 0, 0, output_stride * columns],
                pixel: [0, kd, kh, kw],
                channel: output_stride,
                ..weights
            },
            weights_input: weights.channel,
            extras: extras(&op.attributes, op.broadcast_bias(), &op.dst, view),
            small: None,
        }
        .merged()
    }

    pub fn pooling(op: &Pooling) -> Self {
        let ([d, h, w], mut columns, mut fold) = (op.axes(), op.dst.dims()[1], Fold::Pool(op.kind));
        let mut views = [op.src, op.dst].map(|desc| View::image(desc, 0));
        let stored = views[0].stored;
        let in_words = |view: &View| {
            view.stored == stored
                && view.channel == 1
                && view.pixel.iter().all(|step| step % 4 == 0)
        };
        if op.kind == PoolingKind::Max
            && stored.size() == 1
            && columns % 4 == 0
            && views.iter().all(in_words)
        {
            (fold, columns) = (
                Fold::MaxBytes {
                    signed: stored == Stored::S8,
                },
                columns / 4,
            );
            views = views.map(|view| View {
                stored: Stored::F32,
                pixel: view.pixel.map(|step| step / 4),
                ..view
            });
        }
        Self {
            fold,
            axes: [plain_axis(op.dst.dims()[0]), d, h, w],
            src: views[0],
            dst: views[1],
            ..Self::matrices(Stored::F32, [0, columns, columns], [[0; 2]; 3])
        }
    }

    pub fn outputs(&self) -> [usize; AXES] {
        self.axes.map(|axis| axis.output)
    }

    pub fn pixels(&self) -> usize {
        self.outputs().iter().product()
    }

    /// Whether no axis has a window.
    pub fn is_matrix(&self) -> bool {
        self.axes
            .iter()
            .all(|&axis| axis == plain_axis(axis.output))
    }

    pub fn taps(&self) -> usize {
        self.axes.iter().map(|axis| axis.kernel).product()
    }

    pub fn entries(&self) -> usize {
        self.batch.iter().product()
    }

    /// The output channels, which have a scale and a bias each.
    pub fn channels(&self) -> usize {
        self.columns * if self.grouped { self.entries() } else { 1 }
    }

    /// Joins the axes without a window to the width, where every operand allows it.
    fn merged(mut self) -> Self {
        for (axis, stride) in self.axes.iter_mut().zip(&mut self.src.pixel) {
            if !self.transposed
                && axis.kernel == 1
                && axis.pad == 0
                && (axis.output - 1) * axis.stride < axis.input
            {
                *stride *= if axis.output > 1 { axis.stride } else { 0 };
                *axis = plain_axis(axis.output);
            }
        }
        for outer in (0..3).rev() {
            let [rows, width] = [outer, 3].map(|axis| self.axes[axis].output);
            let plain = self.axes[outer] == plain_axis(rows) && self.axes[3] == plain_axis(width);
            let extras = self.extras.iter_mut().map(|(_, view)| view);
            let views: Vec<_> = [&mut self.src, &mut self.dst]
                .into_iter()
                .chain(extras)
                .collect();
            if plain
                && (width == 1
                    || views
                        .iter()
                        .all(|view| view.pixel[outer] == view.pixel[3] * width))
            {
                if width == 1 {
                    views
                        .into_iter()
                        .for_each(|view| view.pixel[3] = view.pixel[outer]);
                }
                (self.axes[outer], self.axes[3]) = (plain_axis(1), plain_axis(rows * width));
            }
        }
        self
    }
}

fn extras(
    attributes: &Attributes,
    bias: Option<TensorDesc>,
    dst: &TensorDesc,
    view: impl Fn(TensorDesc) -> View,
) -> Vec<(Arg, View)> {
    let of_operand = |(arg, desc): (Arg, TensorDesc)| {
        let desc = bias.filter(|_| arg == Arg::Bias).unwrap_or(desc);
        (
            arg,
            view(desc.broadcast_to(dst.dims()).expect("it was validated")),
        )
    };
    attributes.operands().map(of_operand).collect()
}
