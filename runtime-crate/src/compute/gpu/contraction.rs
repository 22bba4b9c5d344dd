//! Matmul and convolution as one batched matrix product.

use super::modules::{Arithmetic, Family};
use super::output::{Axis, Output, Steps, Tensor, Walk, strided};
use super::recipe::{Job, Launch, OPEN, Recipe, Slot, real_arithmetic};
use super::spatial::{Window, convolution_steps, pixel_axes};
use super::words::mirror;
use crate::op::{Arg, Convolution, Matmul};
use crate::tensor::{DataType, TensorDesc};

pub(super) const BATCH_RANK: usize = 4;
/// The last dimension of a factor: `k` of a matmul, or the input channels of a group.
pub(super) const CHANNELS: usize = 5;
/// The axis of a convolution's batch that comes after the phases.
const GROUPS: usize = 2;
const ADD_SPLITS_ITEMS: usize = 128;
/// So many 8-bit products add up in s32, whatever their zero points.
const MAX_INTEGER_SPLIT: usize = 1 << 15;

mirror!(Factor {
    data_type: Option<DataType>,
    along_k: bool,
    vector: bool,
    line: usize,
    k: usize,
    windowed: bool,
    spatial: [usize; 3],
    batch: [usize; BATCH_RANK],
    zero_point: i32,
});
mirror!(Plan {
    m: usize,
    n: usize,
    k: usize,
    batches: usize,
    batch_extent: [usize; BATCH_RANK],
    splits: usize,
    split_k: usize,
    two_stages: bool,
    k_lanes: usize,
    channels: usize,
    window: Window,
    phased: bool,
    all_pixels: [usize; 2],
    all_taps: [usize; 2],
    a: Factor,
    b: Factor,
    group_size: usize,
    scales: Factor,
    zeros: Factor,
    out: Output,
});

impl Factor {
    /// Whether runs of `width` elements, in the direction that it is read, are aligned wholes.
    /// `lines` is how many lines lie evenly apart.
    pub fn has_runs_of(&self, width: usize, channels: usize, lines: usize) -> bool {
        let (step, other, length) = if self.along_k {
            (self.k, self.line, channels)
        } else {
            (self.line, self.k, lines)
        };
        step == 1
            && [other, length]
                .iter()
                .chain(&self.spatial)
                .chain(&self.batch)
                .all(|count| count.is_multiple_of(width))
    }
}

impl Plan {
    pub fn products(&self) -> usize {
        (self.batches * self.m * self.n).saturating_mul(self.k)
    }

    /// The work-groups that tiles of this size make, before any split.
    pub fn tiles(&self, m: usize, n: usize) -> usize {
        self.batches * self.m.div_ceil(m) * self.n.div_ceil(n)
    }

    /// The ways worth trying to split `k` for so many tiles, into ranges no shorter than `least`.
    pub fn split_choices(
        &self,
        tiles: usize,
        units: usize,
        least: usize,
    ) -> impl Iterator<Item = usize> {
        let most = (self.k / least).min(8 * units / tiles).max(1);
        [1, 2, 3, 4, 6, 8, 12, 16, 32, 64, 128, 256]
            .into_iter()
            .take_while(move |&splits| splits <= most)
    }

    /// The microseconds of the whole product, if the kernel that sums the ranges takes `kernel`.
    ///
    /// This and the planners' estimates are fitted to an H100. They only rank the choices.
    pub fn estimate(&self, kernel: f64, splits: usize) -> f64 {
        // A stream of launches gets no quicker than this, however small they are.
        const LAUNCH: f64 = 12.0;
        if splits == 1 {
            return kernel;
        }
        let partial_sums = (splits * self.batches * self.m * self.n) as f64;
        (kernel + 6.0 + 2e-6 * partial_sums).max(2.0 * LAUNCH)
    }

    /// The same with its sizes and strides marked for [`Launch::open`]. The kernel still knows which
    /// axes there are, and which are dense.
    pub fn opened(mut self) -> Self {
        let used = |size: usize| if size > 1 { OPEN } else { size };
        (self.m, self.n, self.k, self.channels) = (OPEN, OPEN, OPEN, OPEN);
        (self.splits, self.split_k, self.batches) = (OPEN, OPEN, used(self.batches));
        self.batch_extent = self.batch_extent.map(used);
        let axes = if self.window.source[2] > 1 || self.window.taps[2] > 1 {
            3
        } else {
            2
        };
        for factor in [&mut self.a, &mut self.b] {
            (factor.line, factor.k) = (used(factor.line), used(factor.k));
            factor.batch =
                std::array::from_fn(|axis| if self.batch_extent[axis] > 1 { OPEN } else { 0 });
            factor.spatial[..axes * usize::from(factor.windowed)].fill(OPEN);
        }
        if self.a.windowed || self.b.windowed {
            self.a.line = OPEN;
            self.window.open(axes);
        } else {
            self.window = Window::default();
        }
        if !self.phased {
            (self.all_pixels, self.all_taps) = ([0; 2], [0; 2]);
        }
        self.out.open();
        self
    }

    /// Cuts `k` into about `splits` ranges, each a multiple of `step`.
    pub fn split(&mut self, splits: usize, step: usize) {
        self.split_k = self.k.div_ceil(splits.max(1)).max(1).next_multiple_of(step);
        if self.two_stages {
            self.split_k = self.split_k.min(MAX_INTEGER_SPLIT / step * step);
        }
        self.splits = self.k.div_ceil(self.split_k).max(1);
        self.two_stages |= self.splits > 1;
    }
}

/// The operations that are contractions.
#[derive(Clone)]
pub(super) enum Product {
    Matmul(Matmul),
    Convolution(Convolution),
}

/// The factors have six dimensions. In a matmul they are four of batches, the line and `k`. In a
/// convolution A is `N, D, H, W, G, C` and B is `G, O, D, H, W, C`.
pub(super) struct Contraction {
    pub a: Tensor,
    pub b: Tensor,
    pub zero_points: [i32; 2],
    pub window: Option<Window>,
    pub has_small_weights: bool,
    /// The scales and the zero points of groups of B, laid out like it.
    groups: [Option<Tensor>; 2],
    group_size: usize,
    /// Into how many phases the columns and the rows of a deconvolution are sorted.
    phases: [usize; 2],
    dst: Tensor,
    walk: Walk,
    steps: Steps,
}

impl Contraction {
    /// With `may_swap`, a matmul that suits the kernels better as its transpose becomes that.
    pub fn new(job: &Job<'_>, recipe: &mut Recipe, op: &Product, may_swap: bool) -> Self {
        let mut contraction = match op {
            Product::Matmul(op) => Self::matmul(job, recipe, op, may_swap),
            Product::Convolution(op) => Self::convolution(job, recipe, op),
        };
        let tensors = contraction.steps.descs_with(&[&contraction.dst]);
        contraction.walk.rows = Axis::merged(contraction.walk.rows, &tensors);
        contraction
    }

    fn matmul(job: &Job<'_>, recipe: &mut Recipe, op: &Matmul, may_swap: bool) -> Self {
        let (attributes, last) = (&op.attributes, op.dst.rank() - 1);
        let bias = attributes
            .bias
            .map(|bias| Tensor::broadcast(Arg::Bias, &bias, &op.dst));
        let in_six =
            |desc: TensorDesc| (last..CHANNELS).fold(desc, |desc, _| desc.with_unit_axis(0));
        let ([src, weights], [scales, zeros]) =
            (op.broadcast_factors().map(in_six), op.broadcast_groups());
        let mut sides = [
            (
                Tensor::operand(Arg::SRC, src),
                attributes.src.zero_point,
                Axis::of(&op.dst, last - 1),
            ),
            (
                Tensor::operand(Arg::Weights, weights.transposed()),
                attributes.weights.zero_point,
                Axis::of(&op.dst, last),
            ),
        ];
        let [m, n, _] = op.sizes();
        if may_swap
            && !op.has_small_weights()
            && if m.min(n) <= 16 {
                n < m
            } else {
                op.dst.strides()[last - 1] == 1
            }
        {
            sides.reverse();
        }
        let [(a, a_zero, row), (b, b_zero, column)] = sides;
        let batches = (0..last - 1).rev().map(|axis| Axis::of(&op.dst, axis));
        Self {
            a,
            b,
            zero_points: [a_zero, b_zero],
            window: None,
            has_small_weights: op.has_small_weights(),
            groups: [(Arg::WeightsScales, scales), (Arg::WeightsZeros, zeros)]
                .map(|(arg, desc)| Some(Tensor::operand(arg, in_six(desc?).transposed()))),
            group_size: op.group_size(),
            phases: [1; 2],
            dst: Tensor::operand(Arg::Dst, op.dst),
            walk: Walk {
                column,
                rows: [row].into_iter().chain(batches).collect(),
            },
            steps: Steps::after_product(job, recipe, attributes, bias, &op.dst, last),
        }
    }

    fn convolution(job: &Job<'_>, recipe: &mut Recipe, op: &Convolution) -> Self {
        let (inputs, outputs) = (op.weights.dims()[1], op.weights.dims()[0] / op.groups);
        let view = |desc: &TensorDesc, axes: [Axis; 6]| {
            strided(
                desc.data_type(),
                &axes.map(|axis| axis.extent),
                &axes.map(|axis| axis.stride(desc)),
            )
        };
        let groups = |source, scale| Axis {
            extent: op.groups,
            source,
            scale,
        };
        let within_group = |source, extent| Axis {
            extent,
            source,
            scale: 1,
        };
        let (src, weights) = (op.src.to_5d(), op.weights.to_5d());
        let [images, depth, height, width] = [0, 2, 3, 4].map(|axis| Axis::of(&src, axis));
        let a = view(
            &src,
            [
                images,
                depth,
                height,
                width,
                groups(1, inputs),
                within_group(1, inputs),
            ],
        );
        let [channels, depth, height, width] = [1, 2, 3, 4].map(|axis| Axis::of(&weights, axis));
        let b = view(
            &weights,
            [
                groups(0, outputs),
                within_group(0, outputs),
                depth,
                height,
                width,
                channels,
            ],
        );
        let window = Window::new(op.axes(), op.transposed);
        // The kernels number rows by six axes, and tensor cores subtract a zero point for every tap.
        let may_sort =
            (op.groups == 1 || window.result[2] == 1) && op.attributes.src.zero_point == 0;
        let phases = [0, 1].map(|axis| match window.dilation[axis] {
            -1 if may_sort && window.upsampling[axis] <= window.result[axis] => {
                window.upsampling[axis]
            }
            _ => 1,
        });
        let mut rows: Vec<Axis> = pixel_axes(&op.dst).collect();
        for (axis, count) in phases.into_iter().enumerate().filter(|it| it.1 > 1) {
            let whole = rows[axis];
            (rows[axis].extent, rows[axis].scale) = (whole.extent.div_ceil(count), count);
            rows.push(Axis {
                extent: count,
                ..whole
            });
        }
        rows.push(groups(1, outputs));
        Self {
            a: Tensor::operand(Arg::SRC, a),
            b: Tensor::operand(Arg::Weights, b),
            zero_points: [
                op.attributes.src.zero_point,
                op.attributes.weights.zero_point,
            ],
            window: Some(window),
            has_small_weights: false,
            groups: [None; 2],
            group_size: 0,
            phases,
            dst: Tensor::operand(Arg::Dst, op.dst),
            walk: Walk {
                column: within_group(1, outputs),
                rows,
            },
            steps: convolution_steps(job, recipe, op),
        }
    }

    /// For an open kernel.
    pub fn complete_usual_steps(&mut self) {
        self.steps.complete_usual_chain(&self.dst);
    }

    pub fn arithmetic(&self) -> Arithmetic {
        let factors = self.a.desc.data_type();
        if factors.is_float() {
            real_arithmetic(&[factors])
        } else {
            Arithmetic::Integer
        }
    }

    /// That of adding up the splits, and of the steps after it.
    fn second_arithmetic(&self, job: &Job<'_>) -> Arithmetic {
        match job.arithmetic() {
            Arithmetic::Float => self.arithmetic(),
            wider => wider,
        }
    }

    /// The plan, with `k` in one piece.
    pub fn plan(&self, job: &Job<'_>) -> Plan {
        let factor = |tensor: &Tensor, zero_point| Factor {
            data_type: Some(tensor.desc.data_type()),
            k: stride(&tensor.desc, CHANNELS),
            zero_point,
            ..Factor::default()
        };
        let channels = self.b.desc.dims()[CHANNELS];
        let mut plan = Plan {
            n: self.walk.column.extent,
            k: channels,
            batch_extent: [1; BATCH_RANK],
            splits: 1,
            two_stages: self.second_arithmetic(job) != self.arithmetic()
                || job.op.precision().has_long_sums,
            channels: channels.max(1),
            a: factor(&self.a, self.zero_points[0]),
            b: factor(&self.b, self.zero_points[1]),
            out: self.walk.output(job, &self.dst, &self.steps).0,
            ..Plan::default()
        };
        match self.window {
            Some(window) => self.describe_convolution(window, &mut plan),
            None => self.describe_matmul(&mut plan),
        }
        plan.batches = plan.batch_extent.iter().product();
        for (factor, tensor, lines, is_a) in [
            (&mut plan.a, &self.a, plan.m, true),
            (&mut plan.b, &self.b, plan.n, false),
        ] {
            let is_image = is_a && factor.windowed;
            let across = if is_image {
                factor.spatial[0]
            } else {
                factor.line
            };
            factor.along_k = factor.k == 1 || across == 0 || (1..across).contains(&factor.k);
            factor.vector = job.is_aligned(tensor.slot)
                && if is_image && !factor.along_k {
                    self.has_runs_of_pixels(factor)
                } else {
                    factor.has_runs_of(4, channels, lines)
                };
        }
        plan.b.vector &= plan.group_size == 0;
        plan
    }

    /// Whether four neighbouring lines of the source of a convolution are neighbours in memory.
    fn has_runs_of_pixels(&self, a: &Factor) -> bool {
        let pixels = Axis::merged(
            (1..4).rev().map(|axis| Axis::of(&self.a.desc, axis)),
            &[self.a.desc],
        );
        self.window.is_some_and(|window| window.is_pointwise())
            && matches!(pixels[..], [axis] if axis.stride(&self.a.desc) == 1 && axis.extent.is_multiple_of(4))
            && [a.line, a.k, a.batch[GROUPS]]
                .iter()
                .all(|stride| stride.is_multiple_of(4))
    }

    fn describe_matmul(&self, plan: &mut Plan) {
        let (a, b) = (&self.a.desc, &self.b.desc);
        let of_b = Vec::from_iter(self.groups.iter().flatten().map(|it| it.desc).chain([*b]));
        let batch_axes = (0..BATCH_RANK).rev().map(|axis| Axis::of(a, axis));
        let mut batches = Axis::merged(batch_axes, &[&of_b[..], &[*a]].concat());
        let mut lines = Axis::of(a, BATCH_RANK);
        // Batches that share B are just more rows.
        if let Some(&first) = batches
            .first()
            .filter(|axis| of_b.iter().all(|desc| axis.stride(desc) == 0))
            && let [joined] = Axis::merged([lines, first], &[*a])[..]
        {
            lines = joined;
            batches.remove(0);
        }
        (plan.m, plan.a.line, plan.b.line) = (lines.extent, lines.stride(a), stride(b, BATCH_RANK));
        for (place, axis) in batches.iter().enumerate() {
            plan.batch_extent[place] = axis.extent;
            (plan.a.batch[place], plan.b.batch[place]) = (axis.stride(a), axis.stride(b));
        }
        [plan.scales, plan.zeros] = self.groups.map(|table| {
            table.map_or(Factor::default(), |Tensor { desc, .. }| Factor {
                data_type: Some(desc.data_type()),
                line: stride(&desc, BATCH_RANK),
                k: stride(&desc, CHANNELS),
                batch: std::array::from_fn(|place| {
                    batches.get(place).map_or(0, |axis| axis.stride(&desc))
                }),
                ..Factor::default()
            })
        });
        if of_b.len() > 1 || b.data_type().bits() < 8 {
            plan.group_size = self.group_size.min(plan.channels);
        }
    }

    /// The arguments of the portable kernels for the scales and the zero points of groups.
    pub fn group_slots(&self) -> [Slot; 2] {
        self.groups
            .map(|table| table.map_or(Slot::Null, |it| it.slot))
    }

    fn describe_convolution(&self, window: Window, plan: &mut Plan) {
        let (a, b) = (&self.a.desc, &self.b.desc);
        (plan.window, plan.phased) = (window, self.phases != [1; 2]);
        for (axis, phases) in self.phases.into_iter().enumerate() {
            (plan.all_pixels[axis], plan.all_taps[axis]) = (window.result[axis], window.taps[axis]);
            plan.window.result[axis] = window.result[axis].div_ceil(phases);
            plan.window.taps[axis] = window.taps[axis].div_ceil(phases);
            plan.batch_extent[axis] = phases;
        }
        plan.m = a.dims()[0] * plan.window.result.iter().product::<usize>();
        plan.k *= plan.window.taps.iter().product::<usize>();
        plan.batch_extent[GROUPS] = b.dims()[0];
        (plan.a.batch[GROUPS], plan.b.batch[GROUPS], plan.b.line) =
            (stride(a, 4), stride(b, 0), stride(b, 1));
        match single_stride(a, [3, 2, 1, 0]).filter(|_| window.is_pointwise()) {
            Some(line) => plan.a.line = line,
            None => {
                (plan.a.windowed, plan.a.line, plan.a.spatial) =
                    (true, stride(a, 0), [3, 2, 1].map(|axis| stride(a, axis)))
            }
        }
        match single_stride(b, [5, 4, 3, 2]).filter(|_| !plan.phased) {
            Some(k) => plan.b.k = k,
            None => {
                (plan.b.windowed, plan.b.spatial) = (true, [4, 3, 2].map(|axis| stride(b, axis)))
            }
        }
    }

    /// Adds `product`, whose arguments come between the factors and the result, and what adds up its splits.
    pub fn finish(&self, job: &Job<'_>, recipe: &mut Recipe, plan: &Plan, mut product: Launch) {
        let operands = self.walk.output(job, &self.dst, &self.steps).1;
        let quads = self.walk.quads();
        let sum_bytes = if self.arithmetic() == Arithmetic::Double {
            8
        } else {
            4
        };
        let partial_sums = if plan.two_stages {
            recipe.scratch(plan.splits * quads * 4 * sum_bytes)
        } else {
            Slot::Null
        };
        let result = [partial_sums, self.dst.slot];
        product.arguments = [&[self.a.slot, self.b.slot], &product.arguments[..], &result].concat();
        let addition = job.launch(
            Family::Contraction,
            self.second_arithmetic(job),
            "add_splits",
            product.specialized && product.open_words.is_empty(),
        );
        if job.varies && !product.specialized {
            recipe.spares.push(addition.clone());
        }
        recipe.launches.push(product.with_steps(operands.clone()));
        if plan.two_stages {
            let groups = quads.div_ceil(ADD_SPLITS_ITEMS);
            recipe.launches.push(
                addition
                    .over(plan, groups, ADD_SPLITS_ITEMS, &result)
                    .with_steps(operands),
            );
        }
    }
}

fn stride(desc: &TensorDesc, axis: usize) -> usize {
    Axis::of(desc, axis).stride(desc)
}

/// The one stride that walks these dimensions, fastest first, if there is one.
fn single_stride(desc: &TensorDesc, axes: [usize; 4]) -> Option<usize> {
    match Axis::merged(axes.map(|axis| Axis::of(desc, axis)), &[*desc])[..] {
        [] => Some(0),
        [axis] => Some(axis.stride(desc)),
        _ => None,
    }
}
