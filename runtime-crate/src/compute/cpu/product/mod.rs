//! Matmul, convolution and pooling, on one engine.
//!
//! [`problem`] describes all three alike, [`classes`] sorts the pixels by the taps they meet, and
//! [`blocking`] cuts the work into tasks. A [`task`] runs a [`family`] of microkernels over packed
//! weights and over `src` where it lies, or over a copy of the few rows that it needs.

pub mod blas;
mod blocking;
mod classes;
mod compact;
mod direct;
mod epilogue;
mod family;
mod finish;
mod microkernel;
mod packing;
mod problem;
mod room;
mod sliding;
mod small;
mod staging;
mod stream;
mod sweep;
mod task;
#[cfg(feature = "ukernel")]
pub mod ukernel;

use std::sync::Arc;

use blocking::{Blocking, Supply};
use classes::{Classes, reach};
use compact::Compact;
use epilogue::Epilogue;
use family::{Family, Shape};
use microkernel::Microkernel;
use problem::{AXES, Fold, Problem, plain_axis};
use room::Room;
use small::TABLES;
use staging::Staging;

use super::arch::second_level_cache;
use super::kernel::{Address, Execution, Kernel, plan, require_f32_arithmetic, threads};
use super::simd::Stored;
use super::workspace::Aligned;
use crate::compute::plan::{Plan, Request};
use crate::hal::cpu::Executor;
use crate::op::{Arg, Attributes, Convolution, Matmul, Op, Pooling};
use crate::{Error, Result};

pub(super) fn matmul(request: &Request<'_>, op: &Matmul) -> Result<Arc<dyn Plan>> {
    prepare(request, Problem::matmul(op))
}

pub(super) fn convolution(request: &Request<'_>, op: &Convolution) -> Result<Arc<dyn Plan>> {
    prepare(request, Problem::convolution(op))
}

pub(super) fn pooling(request: &Request<'_>, op: &Pooling) -> Result<Arc<dyn Plan>> {
    require_f32_arithmetic(request.op)?;
    prepare(request, Problem::pooling(op))
}

/// The most pixels for which compact weights are decoded in registers, and not expanded.
const MAX_STREAMED: usize = 12;

/// The operands that are packed beforehand.
#[derive(Clone, Copy, Default)]
struct Constants {
    weights: bool,
    /// Those of [`TABLES`].
    tables: [bool; 2],
}

impl Constants {
    const WEIGHTS: Self = Self {
        weights: true,
        tables: [false; 2],
    };

    fn of(request: &Request<'_>, problem: &Problem) -> Self {
        // What makes up for a zero point depends on the size of an image.
        let varies = matches!(request.template, Some(Op::Convolution(op))
            if !op.src.data_type().is_float() && (2..op.src.rank()).any(|axis| op.src.variable(axis).is_some()));
        if varies || request.constants.get(Arg::Weights).is_none() {
            return Self::default();
        }
        let is_used = |i: usize| {
            problem
                .small
                .as_ref()
                .is_some_and(|it| it.tables[i].is_some())
        };
        let tables = [0, 1].map(|i| is_used(i) && request.constants.get(TABLES[i]).is_some());
        Self {
            tables,
            ..Self::WEIGHTS
        }
    }
}

fn prepare(request: &Request<'_>, problem: Problem) -> Result<Arc<dyn Plan>> {
    let constants = Constants::of(request, &problem);
    let mut product = Product::of(request.op, problem, constants, threads(request))?;
    if constants.weights {
        let (mut packed, mut aligned) = (Aligned::new(product.packed_bytes())?, Vec::new());
        let mut from = [Address(std::ptr::null_mut()); 3];
        for (start, arg) in from.iter_mut().zip([Arg::Weights, TABLES[0], TABLES[1]]) {
            let bytes = request.constants.get(arg).map_or(&[][..], Vec::as_slice);
            *start = Address(bytes.as_ptr().cast_mut());
            // The copy of a constant has no alignment.
            if !bytes.as_ptr().cast::<f64>().is_aligned() {
                let mut copy = Aligned::of(bytes.iter().copied())?;
                *start = Address(copy.as_mut_ptr());
                aligned.push(copy);
            }
        }
        let executor = request.context.device().executor().unwrap_or(Executor::SEQ);
        // SAFETY: the constants have the sizes of their descriptors, and are only read.
        unsafe { product.pack(executor, from, Address(packed.as_mut_ptr())) };
        product.packed = Some(Arc::new(packed));
    }
    plan(product)
}

struct Product {
    problem: Problem,
    family: Family,
    /// Takes the place of the family's microkernels, on whole lines.
    sliding: Option<Microkernel>,
    supply: Supply,
    /// With [`Supply::Packed`] and none of these, the operand itself is packed.
    packed: Option<Arc<Aligned>>,
    constants: Constants,
    compact: Option<Compact>,
    /// The steps of the microkernel over all taps.
    steps: usize,
    staging: Option<Staging>,
    /// Between the pixels that the microkernels read, in bytes.
    src_strides: [usize; AXES],
    /// What the microkernels read for zero.
    zero_point: i32,
    weights_zero_point: i32,
    classes: Classes,
    blocking: Blocking,
    epilogue: Epilogue,
    room: Room,
}

impl Product {
    fn of(op: &Op, problem: Problem, constants: Constants, threads: usize) -> Result<Self> {
        if problem.inputs == 0 || problem.axes.iter().any(|axis| axis.input == 0) {
            return Err(Error::unsupported("there is nothing to add up"));
        }
        let none = Attributes::default();
        let (attributes, precision) = (op.attributes().unwrap_or(&none), op.precision());
        let widened = attributes.weights.zero_point != 0 || precision.has_long_sums;
        let family = Family::choose(&problem, constants.weights, widened);
        let epilogue = Epilogue::new(&problem, &family, attributes, precision)?;
        Self::new(
            problem,
            family,
            epilogue,
            [attributes.src.zero_point, attributes.weights.zero_point],
            constants,
            threads,
        )
    }

    fn new(
        problem: Problem,
        family: Family,
        epilogue: Epilogue,
        zero_points: [i32; 2],
        constants: Constants,
        threads: usize,
    ) -> Result<Self> {
        let channels = problem.inputs.next_multiple_of(family.group());
        let tap_steps = if family.shape == Shape::Channelwise {
            1
        } else {
            channels / family.group()
        };
        let steps = tap_steps * problem.taps();
        let shift = match (problem.src.stored, family.src) {
            (Stored::S8, Stored::U8) => 128,
            (_, Stored::S16) => -zero_points[0],
            _ => 0,
        };
        let dense = problem.src.channel == 1 || channels == 1;
        let staged = !dense || problem.src.stored != family.src || channels != problem.inputs;
        let pixel_bytes = channels * family.src.size();
        let supply = supply(&problem, &family, constants.weights, zero_points[1]);
        let is_compact = matches!(supply, Supply::Expanded | Supply::Streamed);
        let compact = is_compact.then(|| Compact::new(&problem, &family, steps, constants));
        let blocking = Blocking::new(
            &problem,
            &family,
            supply,
            steps,
            usize::from(staged) * pixel_bytes,
            threads,
        );

        let mut src_strides = problem
            .src
            .pixel
            .map(|stride| stride * problem.src.stored.size());
        let mut staged_bytes = 0;
        let staging = staged.then(|| {
            let size: [usize; AXES] = std::array::from_fn(|axis| {
                reach(problem.axes[axis], blocking.size[axis], problem.transposed)
            });
            staged_bytes = pixel_bytes;
            for axis in (0..AXES).rev() {
                (src_strides[axis], staged_bytes) = (staged_bytes, staged_bytes * size[axis]);
            }
            Staging {
                size,
                channels,
                shift,
            }
        });
        let joins_taps = (family.shape == Shape::Outer).then_some(family.lane().size());
        let (mut axes, mut run_steps) = (problem.axes, tap_steps);
        let sliding =
            sliding::choose(&problem, family.src, &epilogue).filter(|_| blocking.counts[3] == 1);
        if sliding.is_some() {
            (run_steps, axes[3]) = (axes[3].kernel, plain_axis(1));
        }
        let classes = Classes::new(axes, problem.transposed, src_strides, run_steps, joins_taps)?;
        let mut product = Self {
            problem,
            family,
            sliding,
            supply,
            packed: None,
            constants,
            compact,
            steps,
            staging,
            src_strides,
            zero_point: zero_points[0] + shift,
            weights_zero_point: zero_points[1],
            classes,
            blocking,
            epilogue,
            room: Room::default(),
        };
        product.room = Room::new(&product, staged_bytes)?;
        Ok(product)
    }

    /// Packs all weights into [`Self::packed_bytes`] at `to`. `from` has the weights, then those
    /// of [`TABLES`] that are constant.
    unsafe fn pack(&self, executor: Executor, from: [Address; 3], to: Address) {
        let panels = self.blocking.panels;
        // SAFETY: the caller vouches for both, and each panel has its own place.
        executor.parallel_for(self.problem.entries() * panels, |i| unsafe {
            match &self.compact {
                Some(compact) => self.compress(compact, from, [i / panels, i % panels], to),
                None => self.pack_panel(from[0].at(0), i / panels, i % panels, to.at(0)),
            }
        });
    }
}

fn supply(problem: &Problem, family: &Family, constant: bool, weights_zero: i32) -> Supply {
    let same_type = problem.weights.stored == family.lane();
    let weights_bytes = problem
        .inputs
        .saturating_mul(problem.weights_input * family.lane().size());
    let widens = family.weights == Stored::F32 && (!same_type || problem.small.is_some());
    let is_plain = weights_zero == 0 && problem.small.as_ref().is_none_or(|it| it.is_plain());
    match family.shape {
        _ if !matches!(problem.fold, Fold::Dense | Fold::Depthwise) => Supply::Ones,
        Shape::Outer
            if constant && widens && problem.is_matrix() && problem.pixels() <= MAX_STREAMED =>
        {
            Supply::Streamed
        }
        Shape::Outer if constant && widens => Supply::Expanded,
        _ if constant => Supply::Packed,
        _ if !is_plain && problem.small.is_some() => Supply::Chunks,
        Shape::Dots if problem.weights_input == 1 => Supply::InPlace,
        Shape::Outer
            if problem.pixels() == 1
                && (problem.weights.channel == 1 || problem.weights_input == 1)
                && problem.is_matrix()
                && (problem.weights.stored == family.src || widens)
                && (problem.columns >= family.width() || problem.weights_input == 1) =>
        {
            Supply::Swept
        }
        Shape::Outer if problem.taps() == 1 && !family.sums_integers() => {
            // Packing pays when many tiles use the copy, unless the original is as good.
            let (cache, pixels) = (second_level_cache(), problem.pixels());
            let brief = pixels <= 4 * family.height()
                || weights_bytes <= cache / 4
                || problem.weights_input <= family.width();
            // With one shared copy, a block of a large `src` stays in cache while all panels pass.
            let [src_bytes, packed_bytes] =
                [pixels, problem.columns.saturating_mul(problem.entries())]
                    .map(|lines| lines.saturating_mul(problem.inputs * family.lane().size()));
            let large = src_bytes >= 3 * cache / 2 && problem.columns >= 4 * family.width();
            if same_type && problem.weights.channel == 1 && brief {
                Supply::InPlace
            } else if large && pixels >= 512 && packed_bytes <= 16 * cache {
                Supply::Shared
            } else {
                Supply::Chunks
            }
        }
        _ => Supply::Shared,
    }
}

impl Kernel for Product {
    fn workspace_bytes(&self) -> usize {
        self.room.bytes
    }

    fn keeps(&self, constant: Arg) -> bool {
        let table = TABLES.iter().position(|&table| table == constant);
        table.map_or(constant == Arg::Weights && self.constants.weights, |i| {
            self.constants.tables[i]
        })
    }

    fn resized(&self, request: &Request<'_>) -> Option<Result<Arc<dyn Plan>>> {
        let (packed, problem) = match (self.packed.clone()?, request.op) {
            (packed, Op::Matmul(op)) => (packed, Problem::matmul(op)),
            (packed, Op::Convolution(op)) => (packed, Problem::convolution(op)),
            _ => return None,
        };
        // Nothing that lays out packed weights depends on the number of pixels.
        let product = Self::of(request.op, problem, self.constants, threads(request));
        Some(product.and_then(|product| {
            assert!(product.packed_bytes() <= packed.len());
            plan(Self {
                packed: Some(packed),
                ..product
            })
        }))
    }

    unsafe fn run(&self, execution: &Execution<'_>) {
        // SAFETY: the caller's.
        unsafe { task::run_all(self, execution) }
    }
}
