//! What follows the sums: scales, bias, post-ops, quantisation.
//!
//! The usual chain (a residual, then ReLU or clipping) happens in the microkernel's registers. Any
//! other, and any `dst` that it cannot store, goes through a block in the first-level cache. So
//! do sums that f32 is too narrow for, which leave the microkernel as they are.

use super::super::chain::{Action, Chain};
use super::super::kernel::{Address, Execution};
use super::super::matrix::Matrix;
use super::super::simd::Stored;
use super::super::wide::Piece;
use super::super::workspace::Aligned;
use super::family::Family;
use super::microkernel::Finish;
use super::problem::{AXES, Fold, Problem, View};
use crate::Result;
use crate::op::{Activation, ActivationKind, Arg, Attributes, BinaryKind, PoolingKind, PostOp};
use crate::op::{Precision, Width};

#[derive(Clone, Copy)]
enum Step {
    Activate(Activation),
    /// With a factor of the operand.
    Add(f64, Arg, View),
    Combine(BinaryKind, Arg, View),
    /// A factor, then a shift.
    Quantize(f64, f64),
}

pub(super) struct Epilogue {
    pub finish: Finish,
    /// A scale per channel, in the type of the lanes.
    pub scales: Option<Aligned>,
    /// A bias per channel.
    pub bias: Option<View>,
    pub addend: Option<Arg>,
    /// Whether the microkernel writes `dst`. If not, `steps` follow it.
    pub fused: bool,
    /// Whether `dst` takes the s32 sums as they are.
    exact: bool,
    /// For sums of 8-bit products that go on in f64: the scale of each channel, or of all.
    wide_scales: Option<Vec<f64>>,
    /// Whether the sums of the chunks are added up in f64, as s32 could overflow.
    pub adds_chunks: bool,
    steps: Vec<Step>,
}

impl Epilogue {
    /// `alpha * sum + beta * dst`.
    pub fn linear(problem: &Problem, family: &Family, alpha: f64, beta: f64) -> Self {
        let steps = if beta == 0.0 {
            Vec::new()
        } else {
            vec![Step::Add(beta, Arg::Dst, problem.dst)]
        };
        let mut epilogue = Self::with_steps(problem, family, steps);
        epilogue.finish.scale = alpha;
        epilogue.finish.raw = alpha == 1.0 && epilogue.stores_sums(problem);
        epilogue
    }

    pub fn new(
        problem: &Problem,
        family: &Family,
        attributes: &Attributes,
        precision: Precision,
    ) -> Result<Self> {
        let is_wide = family.lane() != Stored::F64
            && (precision.width != Width::Single || precision.has_long_sums);
        let view = |arg| {
            problem
                .extras
                .iter()
                .find(|extra| extra.0 == arg)
                .map(|extra| extra.1)
        };
        let per_channel =
            |bias: &View| bias.pixel == [0; AXES] && (problem.grouped || bias.batch == [0; AXES]);
        let by_operand = |kind, arg| view(arg).map(|view| Step::Combine(kind, arg, view));
        let scales =
            [Arg::SrcScales, Arg::WeightsScales].map(|arg| by_operand(BinaryKind::Mul, arg));
        let is_next = !is_wide && scales.iter().all(Option::is_none);
        let bias = view(Arg::Bias).filter(|bias| per_channel(bias) && is_next);
        let other_bias = view(Arg::Bias)
            .filter(|_| bias.is_none())
            .map(|bias| Step::Add(1.0, Arg::Bias, bias));
        let post_ops = attributes.post_ops.iter().enumerate().map(|(i, post_op)| {
            let operand = || view(Arg::PostOp(i)).expect("each operand has a view");
            match *post_op {
                PostOp::Eltwise(activation) => Step::Activate(activation),
                PostOp::Sum(factor) => Step::Add(factor.into(), Arg::Dst, problem.dst),
                PostOp::Binary(BinaryKind::Add, _) => Step::Add(1.0, Arg::PostOp(i), operand()),
                PostOp::Binary(kind, _) => Step::Combine(kind, Arg::PostOp(i), operand()),
            }
        });
        let dst = &attributes.dst;
        let quantize = (!dst.is_identity())
            .then(|| Step::Quantize(f64::from(dst.scale(0)).recip(), dst.zero_point.into()));
        let steps = scales
            .into_iter()
            .flatten()
            .chain(other_bias)
            .chain(post_ops);
        let steps = steps
            .chain(by_operand(BinaryKind::Div, Arg::DstScales))
            .chain(quantize);
        if is_wide {
            let scales = attributes.weights.scales.iter();
            let scales = scales.map(|&it| f64::from(it) * f64::from(attributes.src.scale(0)));
            let mut epilogue = Self::plain(family, steps.collect());
            (epilogue.finish.raw, epilogue.adds_chunks) = (true, precision.has_long_sums);
            epilogue.wide_scales = Some(scales.collect());
            return Ok(epilogue);
        }
        let mut epilogue = Self::with_steps(problem, family, steps.collect());

        let factor = epilogue.finish.scale * f64::from(attributes.src.scale(0));
        let scales = attributes
            .weights
            .scales
            .iter()
            .map(|&scale| factor * f64::from(scale));
        if scales.len() > 1 {
            epilogue.scales = Some(match family.lane() {
                Stored::F64 => Aligned::of(scales)?,
                _ => Aligned::of(scales.map(|scale| scale as f32))?,
            });
        }
        epilogue.finish.scale = factor * f64::from(attributes.weights.scale(0));
        epilogue.bias = bias;

        let averages = matches!(problem.fold, Fold::Pool(kind) if kind != PoolingKind::Max);
        let unscaled = epilogue.finish.scale == 1.0
            && epilogue.scales.is_none()
            && bias.is_none()
            && !averages;
        if unscaled && family.sums_integers() {
            // Through f32, sums would lose their low bits.
            let exact = problem.dst.stored == Stored::S32
                && epilogue.steps.is_empty()
                && epilogue.finish.low.is_none();
            (epilogue.exact, epilogue.finish.raw) = (exact, exact);
            epilogue.fused |= exact && is_dense(problem);
        } else if unscaled {
            epilogue.finish.raw = epilogue.stores_sums(problem);
        }
        Ok(epilogue)
    }

    fn stores_sums(&self, problem: &Problem) -> bool {
        let Finish {
            low, high, shift, ..
        } = self.finish;
        let wide = !self.fused || problem.dst.stored.size() >= 4;
        wide && self.addend.is_none() && low.is_none() && high.is_none() && shift == 0.0
    }

    /// With all steps after the microkernel.
    fn plain(family: &Family, steps: Vec<Step>) -> Self {
        let finish = Finish {
            raw: false,
            stored: family.lane(),
            scale: 1.0,
            bias_factor: 1.0,
            shift: 0.0,
            addend_factor: 0.0,
            low: None,
            high: None,
        };
        Self {
            finish,
            scales: None,
            bias: None,
            addend: None,
            fused: false,
            exact: false,
            wide_scales: None,
            adds_chunks: false,
            steps,
        }
    }

    fn with_steps(problem: &Problem, family: &Family, steps: Vec<Step>) -> Self {
        let mut this = Self::plain(family, steps);
        let fusable = family.stores(problem.dst.stored) && is_dense(problem);
        if let Some(whole) = fuse(&this.steps, this.finish, &problem.dst).filter(|_| fusable) {
            ((this.finish, this.addend), this.fused) = (whole, true);
            this.steps.clear();
        } else if let [Step::Activate(activation), ..] = this.steps[..]
            && let Some(limits) = limits(activation).filter(|_| family.lane() == Stored::F32)
        {
            (this.finish.low, this.finish.high) = limits;
            this.steps.remove(0);
        }
        this
    }

    /// The type of the sums that [`Self::apply`] is given.
    pub fn sums(&self, family: &Family) -> Stored {
        match self.finish.raw && family.sums_integers() {
            _ if self.adds_chunks => Stored::F64,
            true => Stored::S32,
            false => family.lane(),
        }
    }

    /// Takes rows of sums through the steps and into `dst`. They are the pixels from
    /// `pixel` on along the width, and the columns from `column` on.
    pub unsafe fn apply(
        &self,
        execution: &Execution<'_>,
        problem: &Problem,
        place: Place,
        sums: Matrix,
        [rows, columns]: [usize; 2],
    ) {
        let matrix = |arg, view: &View| {
            let start =
                execution
                    .operand(arg)
                    .at(view.offset(place.batch, place.pixel, place.column));
            Matrix {
                stored: view.stored,
                start,
                steps: [view.pixel[3], view.channel],
            }
        };
        let dst = matrix(Arg::Dst, &problem.dst);
        // SAFETY: the caller vouches for the block in each operand.
        unsafe {
            if self.exact {
                return sums.copy_to(dst, [rows, columns]);
            }
            if dst.stored == Stored::F64 || self.wide_scales.is_some() {
                let group = usize::from(problem.grouped) * place.batch[AXES - 1];
                let channel = group * problem.columns + place.column;
                return Piece::new().each([rows, columns], |piece| {
                    self.apply_wide(piece.take(sums), &matrix, channel);
                    piece.store(dst);
                });
            }
            let mut chain = Chain::new(sums);
            for step in &self.steps {
                match *step {
                    Step::Activate(activation) => chain.activate(activation),
                    Step::Add(factor, arg, ref view) => {
                        chain.then(Action::Add(factor as f32), matrix(arg, view))
                    }
                    Step::Combine(kind, arg, ref view) => {
                        chain.then(Action::Combine(kind), matrix(arg, view))
                    }
                    Step::Quantize(factor, shift) => chain.linear(factor as f32, shift as f32),
                };
            }
            chain.store(dst, [rows, columns]);
        }
    }

    /// `channel` is that of the block's first column.
    unsafe fn apply_wide(
        &self,
        piece: &mut Piece,
        matrix: &dyn Fn(Arg, &View) -> Matrix,
        channel: usize,
    ) {
        // SAFETY: the caller vouches for the block in each operand, and the scales are only read.
        unsafe {
            match self.wide_scales.as_deref() {
                None | Some([1.0]) => &mut *piece,
                Some(&[scale]) => piece.linear(scale, 0.0),
                Some(scales) => {
                    let scales = Matrix {
                        stored: Stored::F64,
                        start: scales[channel..].as_ptr().cast_mut().cast(),
                        steps: [0, 1],
                    };
                    piece.combine(BinaryKind::Mul, 1.0, scales)
                }
            };
            for step in &self.steps {
                match *step {
                    Step::Activate(activation) => piece.activate(activation),
                    Step::Add(factor, arg, ref view) => {
                        piece.combine(BinaryKind::Add, factor, matrix(arg, view))
                    }
                    Step::Combine(kind, arg, ref view) => {
                        piece.combine(kind, 1.0, matrix(arg, view))
                    }
                    Step::Quantize(factor, shift) => piece.linear(factor, shift),
                };
            }
        }
    }

    /// The bias as a dense vector of the lanes' type, if it is not one, takes this much room.
    pub fn bias_bytes(&self, problem: &Problem, lane: Stored) -> usize {
        let converted = self
            .bias
            .is_some_and(|bias| bias.stored != lane || bias.channel != 1);
        usize::from(converted) * problem.channels() * lane.size()
    }

    /// The bias as a dense vector of the lanes' type, or null.
    pub unsafe fn dense_bias(
        &self,
        execution: &Execution<'_>,
        problem: &Problem,
        lane: Stored,
        room: Address,
    ) -> Address {
        let Some(bias) = self.bias else {
            return Address(std::ptr::null_mut());
        };
        let start = execution.operand(Arg::Bias);
        if self.bias_bytes(problem, lane) == 0 {
            return start;
        }
        let from = Matrix {
            stored: bias.stored,
            start: start.0,
            steps: [0, bias.channel],
        };
        // SAFETY: the caller vouches for the bias and the room.
        unsafe {
            from.convert_to(
                Matrix {
                    stored: lane,
                    start: room.0,
                    steps: [0, 1],
                },
                [1, problem.channels()],
            )
        };
        room
    }
}

/// Where a block starts in `dst`.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub batch: [usize; AXES],
    pub pixel: [usize; AXES],
    pub column: usize,
}

fn is_dense(problem: &Problem) -> bool {
    problem.dst.channel == 1 || problem.columns == 1
}

/// The lower and upper limit, if that is all that the activation does.
fn limits(activation: Activation) -> Option<(Option<f32>, Option<f32>)> {
    match activation.kind {
        ActivationKind::Relu if activation.alpha == 0.0 => Some((Some(0.0), None)),
        ActivationKind::Clip => Some((Some(activation.alpha), Some(activation.beta))),
        _ => None,
    }
}

/// Folds the steps into the microkernel's own, if they are an addition, a clamp and a quantisation.
fn fuse(mut steps: &[Step], mut finish: Finish, dst: &View) -> Option<(Finish, Option<Arg>)> {
    let mut addend = None;
    let like_dst = |view: &View| {
        (view.stored, view.batch, view.pixel, view.channel)
            == (dst.stored, dst.batch, dst.pixel, dst.channel)
    };
    if let [Step::Add(factor, arg, view), rest @ ..] = steps
        && like_dst(view)
    {
        (addend, finish.addend_factor, steps) = (Some(*arg), *factor, rest);
    }
    if let [Step::Activate(activation), rest @ ..] = steps {
        (finish.low, finish.high) = limits(*activation).filter(|_| dst.stored != Stored::F64)?;
        steps = rest;
    }
    if let [Step::Quantize(factor, shift)] = *steps
        && dst.stored.size() == 1
        && (1e-9..1e9).contains(&factor)
    {
        let quantize = |limit: f32| (f64::from(limit) * factor + shift) as f32;
        (finish.low, finish.high) = (finish.low.map(quantize), finish.high.map(quantize));
        (finish.scale, finish.bias_factor, finish.shift, steps) = (factor, factor, shift, &[]);
        finish.addend_factor *= factor;
    }
    if dst.stored.size() == 1 {
        let [least, most] = if dst.stored == Stored::U8 {
            [0.0, 255.0]
        } else {
            [-128.0, 127.0]
        };
        finish.low = Some(finish.low.unwrap_or(least).clamp(least, most));
        finish.high = Some(finish.high.unwrap_or(most).clamp(least, most));
    }
    steps.is_empty().then_some((
        Finish {
            stored: dst.stored,
            ..finish
        },
        addend,
    ))
}
