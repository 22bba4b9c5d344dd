//! What follows the sums: scales, bias, post-ops, quantisation.
//!
//! The usual chain (a residual, then ReLU or clipping) happens in the microkernel's registers. Any
//! other, and any `dst` that it cannot store, goes through a block in the first-level cache.

use super::super::chain::{Action, Chain};
use super::super::kernel::{Address, Execution};
use super::super::matrix::Matrix;
use super::super::simd::Stored;
use super::super::workspace::Aligned;
use super::family::Family;
use super::microkernel::Finish;
use super::problem::{AXES, Fold, Problem, View};
use crate::op::{Activation, ActivationKind, Arg, Attributes, BinaryKind, PoolingKind, PostOp};
use crate::{Result, reference};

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

    pub fn new(problem: &Problem, family: &Family, attributes: &Attributes) -> Result<Self> {
        let view = |arg| {
            problem
                .extras
                .iter()
                .find(|extra| extra.0 == arg)
                .map(|extra| extra.1)
        };
        let per_channel =
            |bias: &View| bias.pixel == [0; AXES] && (problem.grouped || bias.batch == [0; AXES]);
        let bias = view(Arg::Bias).filter(per_channel);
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
        let mut epilogue = Self::with_steps(
            problem,
            family,
            other_bias
                .into_iter()
                .chain(post_ops)
                .chain(quantize)
                .collect(),
        );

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

    fn with_steps(problem: &Problem, family: &Family, mut steps: Vec<Step>) -> Self {
        let stored = family.lane();
        let finish = Finish {
            raw: false,
            stored,
            scale: 1.0,
            bias_factor: 1.0,
            shift: 0.0,
            addend_factor: 0.0,
            low: None,
            high: None,
        };
        let fusable = family.stores(problem.dst.stored) && is_dense(problem);
        let whole = fuse(&steps, finish, &problem.dst).filter(|_| fusable);
        let (mut finish, addend) = whole.unwrap_or((finish, None));
        if whole.is_some() {
            steps.clear();
        } else if let [Step::Activate(activation), ..] = steps[..]
            && let Some(limits) = limits(activation).filter(|_| stored == Stored::F32)
        {
            (finish.low, finish.high) = limits;
            steps.remove(0);
        }
        Self {
            finish,
            scales: None,
            bias: None,
            addend,
            fused: whole.is_some(),
            exact: false,
            steps,
        }
    }

    /// Takes rows of the lanes' type through the steps and into `dst`. They are the pixels from
    /// `pixel` on along the width, and the columns from `column` on.
    pub unsafe fn apply(
        &self,
        execution: &Execution<'_>,
        dst: &View,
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
        let dst = matrix(Arg::Dst, dst);
        // SAFETY: the caller vouches for the block in each operand.
        unsafe {
            if self.exact {
                return Matrix {
                    stored: dst.stored,
                    ..sums
                }
                .copy_to(dst, [rows, columns]);
            }
            if dst.stored == Stored::F64 {
                self.apply_double(&matrix, sums, [rows, columns]);
                return sums.copy_to(dst, [rows, columns]);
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

    unsafe fn apply_double(
        &self,
        matrix: &dyn Fn(Arg, &View) -> Matrix,
        sums: Matrix,
        [rows, columns]: [usize; 2],
    ) {
        for step in &self.steps {
            let operand = match step {
                Step::Add(_, arg, view) | Step::Combine(_, arg, view) => matrix(*arg, view),
                _ => sums,
            };
            for (row, column) in
                (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column)))
            {
                let [x, y] =
                    [sums, operand].map(|matrix| matrix.at(row, column).start.cast::<f64>());
                // SAFETY: the caller vouches for the block in each operand.
                unsafe {
                    *x = match *step {
                        Step::Activate(activation) => reference::activate(activation, *x),
                        Step::Add(factor, ..) => *x + factor * *y,
                        Step::Combine(kind, ..) => reference::combine(kind, *x, *y),
                        Step::Quantize(factor, shift) => *x * factor + shift,
                    };
                }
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
