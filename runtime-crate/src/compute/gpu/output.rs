//! How kernels walk over a result, and the steps that they apply before storing it.

use super::modules::{Arithmetic, MAX_OPERANDS};
use super::recipe::{Job, OPEN, Recipe, Slot};
use super::words::mirror;
use crate::op::{Activation, ActivationKind, Arg, Attributes, BinaryKind, PostOp, Quantization};
use crate::tensor::{DataType, TensorDesc};

const ROW_RANK: usize = 6;
const MAX_STEPS: usize = 21;

// The functions of two arguments in `functions.cl`.
const BINARY_BASE: i32 = 32;
const ADD_SCALED: i32 = 64;
const DIVIDE_BY_DEVIATION: i32 = 65;
const WHERE: i32 = 66;
const OTHERWISE: i32 = 67;

mirror!(View { data_type: Option<DataType>, vector: bool, offset: usize, row: [usize; ROW_RANK], column: usize });
mirror!(Step {
    op: i32,
    skipped: usize,
    alpha: f32,
    beta: f32,
    operand: i32,
    view: View
});
mirror!(Output {
    rows: usize,
    columns: usize,
    rank: usize,
    extent: [usize; ROW_RANK],
    view: View,
    step_count: usize,
    steps: [Step; MAX_STEPS],
});

/// A tensor that a kernel is given.
#[derive(Clone, Copy)]
pub(super) struct Tensor {
    pub slot: Slot,
    pub desc: TensorDesc,
    /// Of its first element, in elements.
    pub offset: usize,
}

impl Tensor {
    pub fn new(slot: Slot, desc: TensorDesc) -> Self {
        Self {
            slot,
            desc,
            offset: 0,
        }
    }

    pub fn operand(arg: Arg, desc: TensorDesc) -> Self {
        Self::new(Slot::Operand(arg), desc)
    }

    /// An operand that the operation was checked to broadcast to `shape`.
    pub fn broadcast(arg: Arg, desc: &TensorDesc, shape: &TensorDesc) -> Self {
        Self::operand(
            arg,
            desc.broadcast_to(shape.dims())
                .expect("the operation was validated"),
        )
    }

    /// A dense vector that runs along `axis` of `shape`.
    pub fn along(slot: Slot, data_type: DataType, shape: &TensorDesc, axis: usize) -> Self {
        let strides: Vec<usize> = (0..shape.rank())
            .map(|other| usize::from(other == axis))
            .collect();
        Self::new(slot, strided(data_type, shape.dims(), &strides))
    }
}

/// A view of a tensor that has been checked, and so cannot overflow.
pub(super) fn strided(data_type: DataType, dims: &[usize], strides: &[usize]) -> TensorDesc {
    TensorDesc::strided(data_type, dims, strides).expect("a view of a valid tensor")
}

/// `extent` steps along the dimension `source`, each of `scale` elements.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub extent: usize,
    pub source: usize,
    pub scale: usize,
}

impl Axis {
    pub const UNIT: Self = Self {
        extent: 1,
        source: 0,
        scale: 0,
    };

    pub fn of(desc: &TensorDesc, source: usize) -> Self {
        Self {
            extent: desc.dims()[source],
            source,
            scale: 1,
        }
    }

    /// Those of the dimensions of `desc` that are `wanted`, fastest first.
    pub fn in_memory_order(desc: &TensorDesc, wanted: impl Fn(usize) -> bool) -> Vec<Self> {
        desc.order()
            .into_iter()
            .rev()
            .filter(|&axis| wanted(axis))
            .map(|axis| Self::of(desc, axis))
            .collect()
    }

    pub fn stride(&self, desc: &TensorDesc) -> usize {
        if self.extent > 1 {
            desc.strides()[self.source].saturating_mul(self.scale)
        } else {
            0
        }
    }

    /// The same walk with fewer axes: neighbours are joined where all `tensors` allow it.
    pub fn merged(axes: impl IntoIterator<Item = Self>, tensors: &[TensorDesc]) -> Vec<Self> {
        let mut merged: Vec<Self> = Vec::new();
        for axis in axes.into_iter().filter(|axis| axis.extent != 1) {
            match merged.last_mut() {
                Some(last)
                    if tensors
                        .iter()
                        .all(|desc| axis.stride(desc) == last.stride(desc) * last.extent) =>
                {
                    last.extent *= axis.extent;
                }
                _ => merged.push(axis),
            }
        }
        merged
    }

    pub fn volume(axes: &[Self]) -> usize {
        axes.iter().map(|axis| axis.extent).product()
    }
}

/// A numbering of elements by row and column.
#[derive(Clone)]
pub(super) struct Walk {
    pub column: Axis,
    /// Fastest first.
    pub rows: Vec<Axis>,
}

impl Walk {
    /// The first axis gives the columns.
    pub fn new(axes: &[Axis]) -> Self {
        let (column, rows) = axes.split_first().unwrap_or((&Axis::UNIT, &[]));
        Self {
            column: *column,
            rows: rows.to_vec(),
        }
    }

    pub fn quads_per_row(&self) -> usize {
        self.column.extent.div_ceil(4)
    }

    pub fn quads(&self) -> usize {
        Axis::volume(&self.rows) * self.quads_per_row()
    }

    pub fn view(&self, job: &Job<'_>, tensor: &Tensor) -> View {
        let Tensor { slot, desc, offset } = *tensor;
        let row =
            std::array::from_fn(|axis| self.rows.get(axis).map_or(0, |axis| axis.stride(&desc)));
        let column = self.column.stride(&desc);
        let in_fours = row
            .iter()
            .chain([&offset, &self.column.extent])
            .all(|count| count.is_multiple_of(4));
        let vector = column == 1 && in_fours && job.is_aligned(slot);
        View {
            data_type: Some(desc.data_type()),
            vector,
            offset,
            row,
            column,
        }
    }

    /// The plan of the output, and the operands that its steps read.
    pub fn output(&self, job: &Job<'_>, dst: &Tensor, steps: &Steps) -> (Output, Vec<Slot>) {
        let mut output = Output {
            rows: Axis::volume(&self.rows),
            columns: self.column.extent,
            rank: self.rows.len(),
            extent: std::array::from_fn(|axis| self.rows.get(axis).map_or(1, |axis| axis.extent)),
            view: self.view(job, dst),
            step_count: steps.0.len(),
            ..Output::default()
        };
        let mut operands = Vec::new();
        for (planned, (step, tensor)) in output.steps.iter_mut().zip(&steps.0) {
            *planned = Step {
                operand: -1,
                ..*step
            };
            if let Some(tensor) = tensor {
                planned.view = self.view(job, tensor);
                // Any number past the operands stands for `dst`.
                planned.operand = if tensor.slot == dst.slot {
                    MAX_OPERANDS
                } else {
                    operands.len()
                } as i32;
                operands.extend((tensor.slot != dst.slot).then_some(tensor.slot));
            }
        }
        (output, operands)
    }
}

impl Output {
    /// Marks its sizes and strides for [`Launch::open`](super::recipe::Launch::open).
    pub fn open(&mut self) {
        (self.rows, self.columns) = (OPEN, OPEN);
        self.extent[..self.rank].fill(OPEN);
        self.steps[..self.step_count]
            .iter_mut()
            .for_each(|step| step.skipped = OPEN);
        let operands = self.steps[..self.step_count]
            .iter_mut()
            .filter(|step| step.operand >= 0);
        for view in operands.map(|step| &mut step.view).chain([&mut self.view]) {
            view.row[..self.rank].fill(OPEN);
            view.column = if view.column > 1 { OPEN } else { view.column };
        }
    }

    /// Whether neighbouring quads should interleave, as neither `src` nor `dst` moves as vectors.
    /// If so, nothing else may.
    pub fn interleave_unless_vector(&mut self, src: &View) -> bool {
        let interleaved = !src.vector && !self.view.vector;
        if interleaved {
            self.steps
                .iter_mut()
                .for_each(|step| step.view.vector = false);
        }
        interleaved
    }
}

/// A chain of element-wise steps. Their tensors have the shape of the result.
#[derive(Clone, Default)]
pub(super) struct Steps(Vec<(Step, Option<Tensor>)>);

impl Steps {
    /// What follows the sums of a matmul or convolution, whose channels are along `axis`.
    pub fn after_product(
        job: &Job<'_>,
        recipe: &mut Recipe,
        attributes: &Attributes,
        bias: Option<Tensor>,
        dst: &TensorDesc,
        axis: usize,
    ) -> Self {
        let mut steps = Self::default();
        let (src, weights) = (attributes.src.scale(0), &attributes.weights.scales);
        if job.arithmetic() == Arithmetic::Double {
            // The product of two scales is exact only in doubles.
            steps.scale(recipe, BinaryKind::Mul, &[src], dst, axis);
            steps.scale(recipe, BinaryKind::Mul, weights, dst, axis);
        } else {
            let scales: Vec<f32> = weights.iter().map(|scale| scale * src).collect();
            steps.scale(recipe, BinaryKind::Mul, &scales, dst, axis);
        }
        for (arg, desc) in attributes.outer_scales() {
            steps.combine(BinaryKind::Mul, Tensor::broadcast(arg, &desc, dst));
        }
        if let Some(bias) = bias {
            steps.combine(BinaryKind::Add, bias);
        }
        steps.then(&attributes.post_ops, dst);
        if let Some(scales) = &attributes.dst_scales {
            steps.combine(
                BinaryKind::Div,
                Tensor::broadcast(Arg::DstScales, scales, dst),
            );
        }
        steps.quantize(recipe, &attributes.dst, dst, axis);
        steps
    }

    pub fn then(&mut self, post_ops: &[PostOp], dst: &TensorDesc) {
        for (place, post_op) in post_ops.iter().enumerate() {
            match post_op {
                PostOp::Eltwise(activation) => self.activate(*activation),
                PostOp::Sum(factor) => self.add(*factor, Tensor::operand(Arg::Dst, *dst)),
                PostOp::Binary(kind, desc) => {
                    self.combine(*kind, Tensor::broadcast(Arg::PostOp(place), desc, dst))
                }
            }
        }
    }

    pub fn add(&mut self, factor: f32, operand: Tensor) {
        self.push(ADD_SCALED, factor, 0.0, Some(operand));
    }

    /// Most layers add a bias, perhaps a residual, and perhaps end with ReLU. This gives them all
    /// three steps, so that they can share an open kernel.
    pub fn complete_usual_chain(&mut self, dst: &Tensor) {
        let ops = Vec::from_iter(
            self.0
                .iter()
                .map(|(step, tensor)| (step.op, tensor.is_some())),
        );
        let (add, relu) = (
            (BINARY_BASE + BinaryKind::Add as i32, true),
            (ActivationKind::Relu as i32, false),
        );
        let skipped = |op| Step {
            op,
            skipped: 1,
            ..Step::default()
        };
        if ops == [add] || ops == [add, relu] {
            self.0.insert(
                1,
                (
                    skipped(add.0),
                    Some(Tensor {
                        slot: Slot::Null,
                        ..*dst
                    }),
                ),
            );
        }
        if ops == [add] || ops == [add, add] {
            self.0.push((skipped(relu.0), None));
        }
    }

    /// Takes `other` where `mask` is zero.
    pub fn select(&mut self, mask: Tensor, other: Tensor) {
        self.push(WHERE, 0.0, 0.0, Some(mask));
        self.push(OTHERWISE, 0.0, 0.0, Some(other));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The descriptors of `tensors` and of all that the steps read.
    pub fn descs_with(&self, tensors: &[&Tensor]) -> Vec<TensorDesc> {
        let own = self.0.iter().filter_map(|step| step.1.as_ref());
        tensors
            .iter()
            .copied()
            .chain(own)
            .map(|tensor| tensor.desc)
            .collect()
    }

    pub fn activate(&mut self, Activation { kind, alpha, beta }: Activation) {
        self.push(kind as i32, alpha, beta, None);
    }

    pub fn combine(&mut self, kind: BinaryKind, operand: Tensor) {
        self.push(BINARY_BASE + kind as i32, 0.0, 0.0, Some(operand));
    }

    pub fn divide_by_deviation(&mut self, variance: Tensor, epsilon: f32) {
        self.push(DIVIDE_BY_DEVIATION, epsilon, 0.0, Some(variance));
    }

    pub fn dequantize(
        &mut self,
        recipe: &mut Recipe,
        from: &Quantization,
        shape: &TensorDesc,
        axis: usize,
    ) {
        self.shift(BinaryKind::Sub, from.zero_point);
        self.scale(recipe, BinaryKind::Mul, &from.scales, shape, axis);
    }

    pub fn quantize(
        &mut self,
        recipe: &mut Recipe,
        to: &Quantization,
        shape: &TensorDesc,
        axis: usize,
    ) {
        self.scale(recipe, BinaryKind::Div, &to.scales, shape, axis);
        self.shift(BinaryKind::Add, to.zero_point);
    }

    fn shift(&mut self, kind: BinaryKind, zero_point: i32) {
        let rounded = zero_point as f32;
        let rest = f64::from(zero_point) - f64::from(rounded);
        if zero_point != 0 {
            self.push(BINARY_BASE + kind as i32, rest as f32, rounded, None);
        }
    }

    fn scale(
        &mut self,
        recipe: &mut Recipe,
        kind: BinaryKind,
        scales: &[f32],
        shape: &TensorDesc,
        axis: usize,
    ) {
        match *scales {
            [1.0] => {}
            [scale] => self.push(BINARY_BASE + kind as i32, 0.0, scale, None),
            _ => self.combine(
                kind,
                Tensor::along(recipe.table(scales), DataType::F32, shape, axis),
            ),
        }
    }

    fn push(&mut self, op: i32, alpha: f32, beta: f32, tensor: Option<Tensor>) {
        assert!(
            self.0.len() < MAX_STEPS,
            "an operation has at most {MAX_STEPS} steps"
        );
        self.0.push((
            Step {
                op,
                alpha,
                beta,
                ..Step::default()
            },
            tensor,
        ));
    }
}
