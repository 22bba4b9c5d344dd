//! Plans what slides a window over an image: pooling, resampling, and convolution with tiny groups.

use super::map::copy;
use super::modules::Family;
use super::output::{Axis, Output, Steps, Tensor, Walk, strided};
use super::recipe::{Job, Launch, OPEN, Recipe, Slot, require};
use super::words::mirror;
use crate::Result;
use crate::op::{Arg, Convolution, Pooling, Resampling, SpatialAxis};
use crate::tensor::{DataType, TensorDesc};

const ITEMS: usize = 128;
/// Sums of more 8-bit products than this may not be exact in a float.
const MAX_INTEGER_TERMS: usize = 256;
/// The pixels of a work-item of `convolve_strips`, and the most source pixels that it holds.
const STRIP: usize = 4;
const MAX_SPAN: usize = 16;

mirror!(Window {
    source: [usize; 3],
    result: [usize; 3],
    taps: [usize; 3],
    stride: [usize; 3],
    dilation: [i32; 3],
    padding: [i32; 3],
    upsampling: [usize; 3],
});
mirror!(Image { data_type: Option<DataType>, vector: bool, outer: usize, channel: usize, spatial: [usize; 3], zero_point: i32 });
mirror!(Plan {
    kind: i32,
    pixels_first: bool,
    group_inputs: usize,
    group_outputs: usize,
    window: Window,
    src: Image,
    weights: Image,
    out: Output,
});

impl Window {
    /// Marks the first `axes` for [`Launch::open`](super::recipe::Launch::open).
    pub fn open(&mut self, axes: usize) {
        for sizes in [
            &mut self.source,
            &mut self.result,
            &mut self.taps,
            &mut self.stride,
        ] {
            sizes[..axes].fill(OPEN);
        }
        self.dilation[..axes].fill(OPEN as i32);
        self.padding[..axes].fill(OPEN as i32);
    }

    /// A deconvolution is a mirrored window over a source with holes.
    pub fn new([depth, height, width]: [SpatialAxis; 3], transposed: bool) -> Self {
        let (axes, sign) = ([width, height, depth], if transposed { -1 } else { 1 });
        let strides = axes.map(|axis| axis.stride);
        Self {
            source: axes.map(|axis| axis.input),
            result: axes.map(|axis| axis.output),
            taps: axes.map(|axis| axis.kernel),
            stride: if transposed { [1; 3] } else { strides },
            dilation: axes.map(|axis| sign * axis.dilation as i32),
            padding: axes.map(|axis| sign * axis.pad as i32),
            upsampling: if transposed { strides } else { [1; 3] },
        }
    }

    /// Whether each result has just the source pixel of its own place.
    pub fn is_pointwise(&self) -> bool {
        self.source == self.result
            && [self.taps, self.stride, self.upsampling] == [[1; 3]; 3]
            && self.padding == [0; 3]
    }
}

impl Image {
    /// Vectors run along the dimension `vector_axis`.
    fn new(job: &Job<'_>, tensor: &Tensor, vector_axis: usize, zero_point: i32) -> Self {
        let desc = tensor.desc.to_5d();
        let strides: [usize; 5] = std::array::from_fn(|axis| Axis::of(&desc, axis).stride(&desc));
        let in_fours = (0..5).all(|axis| {
            if axis == vector_axis {
                desc.dims()[axis]
            } else {
                strides[axis]
            }
            .is_multiple_of(4)
        });
        let vector = strides[vector_axis] == 1 && in_fours && job.is_aligned(tensor.slot);
        let [outer, channel, depth, height, width] = strides;
        Self {
            data_type: Some(desc.data_type()),
            vector,
            outer,
            channel,
            spatial: [width, height, depth],
            zero_point,
        }
    }
}

/// The axes that number the pixels of all images, fastest first.
pub(super) fn pixel_axes(image: &TensorDesc) -> impl Iterator<Item = Axis> {
    (2..image.rank())
        .rev()
        .chain([0])
        .map(|axis| Axis::of(image, axis))
}

/// The steps after the sums of a convolution.
pub(super) fn convolution_steps(job: &Job<'_>, recipe: &mut Recipe, op: &Convolution) -> Steps {
    let bias = op
        .broadcast_bias()
        .map(|bias| Tensor::operand(Arg::Bias, bias));
    Steps::after_product(job, recipe, &op.attributes, bias, &op.dst, 1)
}

pub(super) fn pooling(job: &Job<'_>, recipe: &mut Recipe, op: &Pooling) -> Result<()> {
    let window = Window::new(op.axes(), false);
    slide(job, recipe, "pool", op.kind as i32, &op.src, window);
    Ok(())
}

pub(super) fn resampling(job: &Job<'_>, recipe: &mut Recipe, op: &Resampling) -> Result<()> {
    let [source, result] =
        [op.src, op.dst].map(|image| [4, 3, 2].map(|axis| image.to_5d().dims()[axis]));
    let window = Window {
        source,
        result,
        ..Window::default()
    };
    slide(job, recipe, "resample", op.kind as i32, &op.src, window);
    Ok(())
}

fn slide(
    job: &Job<'_>,
    recipe: &mut Recipe,
    kernel: &'static str,
    kind: i32,
    src: &TensorDesc,
    window: Window,
) {
    let plan = Plan {
        kind,
        window,
        src: Image::new(job, &Tensor::operand(Arg::SRC, *src), 1, 0),
        ..Plan::default()
    };
    let launch = launch(
        job,
        kernel,
        plan,
        &[Slot::Operand(Arg::SRC)],
        &Steps::default(),
        1,
    );
    recipe.launches.push(Launch {
        step_operands: None,
        ..launch
    });
}

pub(super) fn convolution(job: &Job<'_>, recipe: &mut Recipe, op: &Convolution) -> Result<()> {
    let (group_inputs, group_outputs) = (op.weights.dims()[1], op.weights.dims()[0] / op.groups);
    require(
        op.groups > 1 && group_inputs * group_outputs <= 16,
        "it is for groups of a few channels",
    )?;
    require(
        op.src.data_type().is_float()
            || op.weights.len() / op.weights.dims()[0] <= MAX_INTEGER_TERMS,
        "its sums of 8-bit products would not be exact",
    )?;
    let (src, window) = (
        Tensor::operand(Arg::SRC, op.src),
        Window::new(op.axes(), op.transposed),
    );
    let specialized = specializes(job, &window);
    let weights = match specialized && op.src.strides()[1] == 1 {
        true => with_outputs_innermost(job, recipe, &op.weights),
        false => Tensor::operand(Arg::Weights, op.weights),
    };
    let plan = Plan {
        group_inputs,
        group_outputs,
        window,
        src: Image::new(job, &src, 1, op.attributes.src.zero_point),
        weights: Image::new(job, &weights, 0, op.attributes.weights.zero_point),
        ..Plan::default()
    };
    let (inputs, steps) = ([src.slot, weights.slot], convolution_steps(job, recipe, op));
    let span = (STRIP - 1) * window.stride[1] + window.taps[1];
    let has_strips = specialized
        && group_inputs * group_outputs == 1
        && window.dilation[1] == 1
        && window.result[1] >= STRIP
        && span <= MAX_SPAN;
    recipe.launches.push(if has_strips {
        let mut launch = launch(job, "convolve_strips", plan, &inputs, &steps, STRIP);
        launch.define("STRIP", STRIP);
        launch.define("SPAN", span);
        launch
    } else {
        launch(job, "convolve", plan, &inputs, &steps, 1)
    });
    Ok(())
}

/// The weights as work-items that take neighbouring channels read them best.
fn with_outputs_innermost(job: &Job<'_>, recipe: &mut Recipe, desc: &TensorDesc) -> Tensor {
    let given = Tensor::operand(Arg::Weights, *desc);
    if desc.strides()[0] == 1 || desc.is_empty() {
        return given;
    }
    let dims = desc.dims();
    let strides: Vec<usize> = (0..dims.len())
        .map(|axis| dims[..axis].iter().product())
        .collect();
    let packed = strided(desc.data_type(), dims, &strides);
    let constant = job.is_constant_weights(given.slot);
    let slot = recipe.computed(constant, packed.size_in_bytes(), |recipe, slot| {
        copy(job, recipe, given, Tensor::new(slot, packed));
    });
    Tensor::new(slot, packed)
}

fn specializes(job: &Job<'_>, window: &Window) -> bool {
    let taps = window.taps.iter().product::<usize>().max(1);
    job.specializes(job.op.dst().len().saturating_mul(taps))
}

fn launch(
    job: &Job<'_>,
    kernel: &'static str,
    plan: Plan,
    inputs: &[Slot],
    steps: &Steps,
    strip: usize,
) -> Launch {
    let dst = Tensor::operand(Arg::Dst, *job.op.dst());
    let rows = Axis::merged(pixel_axes(&dst.desc), &steps.descs_with(&[&dst]));
    let walk = Walk {
        column: Axis::of(&dst.desc, 1),
        rows,
    };
    let (out, operands) = walk.output(job, &dst, steps);
    let plan = Plan {
        pixels_first: plan.src.channel != 1,
        out,
        ..plan
    };
    let (arguments, height) = ([inputs, &[dst.slot]].concat(), plan.window.result[1]);
    let items = walk.quads() / height * height.div_ceil(strip);
    job.launch(
        Family::Spatial,
        job.arithmetic(),
        kernel,
        specializes(job, &plan.window),
    )
    .over(&plan, items.div_ceil(ITEMS), ITEMS, &arguments)
    .with_steps(operands)
}
