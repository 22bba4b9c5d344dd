//! Element-wise steps that end a kernel, with operands that are cut into blocks like its own tensors.

use super::blocks::Axis;
use super::chain::{Action, Chain};
use super::kernel::{Address, Execution};
use super::matrix::Matrix;
use super::simd::Stored;
use super::wide::Piece;
use crate::op::{
    Activation, ActivationKind, Arg, Binary, BinaryKind, Normalization, Op, PostOp, Sum,
};
use crate::tensor::TensorDesc;

/// Six of a normalisation, and those of 16 post-ops. The kernel's come first, from `dst` on, and
/// the steps' are counted from the last.
pub(super) const TENSORS: usize = 22;

/// With the number of its operand among the tensors.
#[derive(Clone, Copy)]
enum Step {
    Activate(Activation),
    Add(f32, usize),
    Combine(BinaryKind, usize),
}

pub(super) struct Steps {
    steps: Vec<Step>,
    operands: Vec<(Arg, TensorDesc)>,
    dst: TensorDesc,
}

impl Steps {
    pub fn new(dst: TensorDesc) -> Self {
        Self {
            steps: Vec::new(),
            operands: Vec::new(),
            dst,
        }
    }

    pub fn of_post_ops(op: &Op) -> Self {
        Self::new(*op.dst()).then(op.post_ops())
    }

    /// All that follows the first source.
    pub fn of_binary(op: &Binary) -> Self {
        Self::new(op.dst)
            .combine(op.kind, Arg::Src(1), &op.src1)
            .then(&op.post_ops)
    }

    /// The scale, the shift and the post-ops.
    pub fn of_normalization(op: &Normalization) -> Self {
        let mut this = Self::new(op.dst);
        for (kind, arg) in [(BinaryKind::Mul, Arg::Scale), (BinaryKind::Add, Arg::Shift)] {
            if let Some(vector) = op.vector(arg) {
                let later = op.channel_axis() + 1..op.dst.rank();
                this = this.combine(kind, arg, &later.fold(vector, |it, _| it.with_unit_axis(1)));
            }
        }
        this.then(&op.post_ops)
    }

    /// All that follows the first source.
    pub fn of_sum(op: &Sum) -> Self {
        let mut this = Self::new(op.dst);
        if op.scales[0] != 1.0 {
            this = this.activate(Activation::new(ActivationKind::Linear, op.scales[0], 0.0));
        }
        for (arg, src, scale) in op.terms().skip(1) {
            let operand = this.operand(arg, src);
            this.steps.push(Step::Add(scale, operand));
        }
        this
    }

    pub fn activate(mut self, activation: Activation) -> Self {
        self.steps.push(Step::Activate(activation));
        self
    }

    fn combine(mut self, kind: BinaryKind, arg: Arg, desc: &TensorDesc) -> Self {
        let operand = self.operand(arg, desc);
        self.steps.push(Step::Combine(kind, operand));
        self
    }

    fn then(self, post_ops: &[PostOp]) -> Self {
        post_ops
            .iter()
            .enumerate()
            .fold(self, |mut this, (i, post_op)| match post_op {
                PostOp::Eltwise(activation) => this.activate(*activation),
                PostOp::Binary(kind, desc) => this.combine(*kind, Arg::PostOp(i), desc),
                PostOp::Sum(factor) => {
                    this.steps.push(Step::Add(*factor, 0));
                    this
                }
            })
    }

    fn operand(&mut self, arg: Arg, desc: &TensorDesc) -> usize {
        self.operands.push((arg, self.broadcast(desc)));
        TENSORS - self.operands.len()
    }

    /// An operand with the shape of `dst`.
    pub fn broadcast(&self, desc: &TensorDesc) -> TensorDesc {
        desc.broadcast_to(self.dst.dims())
            .expect("it was validated")
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// The axes and the types of all tensors, from the kernel's own.
    pub fn with_tensors(&self, own: &[TensorDesc]) -> (Vec<Axis<TENSORS>>, [Stored; TENSORS]) {
        let unused = TensorDesc::new(crate::tensor::DataType::F32, &[1]).expect("one element");
        let operands = self.operands.iter().map(|it| it.1);
        let all = all_of(own, operands, self.broadcast(&unused));
        (Axis::all(all), all.map(|it| it.data_type().into()))
    }

    /// The same for their starts.
    pub fn with_starts(&self, execution: &Execution<'_>, own: &[Address]) -> [Address; TENSORS] {
        all_of(
            own,
            self.operands.iter().map(|it| execution.operand(it.0)),
            own[0],
        )
    }

    pub fn extend<'a>(
        &self,
        chain: &'a mut Chain,
        tensor: &dyn Fn(usize) -> Matrix,
    ) -> &'a mut Chain {
        self.steps.iter().fold(chain, |chain, step| match *step {
            Step::Activate(activation) => chain.activate(activation),
            Step::Add(factor, i) => chain.then(Action::Add(factor), tensor(i)),
            Step::Combine(kind, i) => chain.then(Action::Combine(kind), tensor(i)),
        })
    }

    /// The piece's block lies within each tensor.
    pub unsafe fn apply<'a>(
        &self,
        piece: &'a mut Piece,
        tensor: &dyn Fn(usize) -> Matrix,
    ) -> &'a mut Piece {
        // SAFETY: the caller's.
        self.steps.iter().fold(piece, |piece, step| unsafe {
            match *step {
                Step::Activate(activation) => piece.activate(activation),
                Step::Add(factor, i) => piece.combine(BinaryKind::Add, factor.into(), tensor(i)),
                Step::Combine(kind, i) => piece.combine(kind, 1.0, tensor(i)),
            }
        })
    }
}

fn all_of<T: Copy>(own: &[T], operands: impl Iterator<Item = T>, unused: T) -> [T; TENSORS] {
    let mut all = [unused; TENSORS];
    all[..own.len()].copy_from_slice(own);
    all.iter_mut()
        .rev()
        .zip(operands)
        .for_each(|(place, operand)| *place = operand);
    all
}
