//! Plans what takes statistics of lines: softmax, normalisation and reduction.

use super::map::scale_and_shift;
use super::modules::{Arithmetic, Family};
use super::output::{Axis, Output, Steps, Tensor, View, Walk, strided};
use super::recipe::{Job, Launch, Recipe, Slot, real_type, vector_bytes};
use super::words::mirror;
use crate::Result;
use crate::op::{Arg, Normalization, NormalizationKind, Reduction, ReductionKind, Softmax};
use crate::tensor::{DataType, TensorDesc};

const ITEMS: usize = 256;
/// The most quads that a work-item keeps in registers.
const MAX_CACHED: usize = 8;

const SOFTMAX: i32 = 1;
const LOG_SOFTMAX: i32 = 2;
const CENTRED_NORM: i32 = 3;
const RMS_NORM: i32 = 4;

const WHOLE_LINES: i32 = 0;
const MEASURE_PARTS: i32 = 1;
const FINISH_PARTS: i32 = 2;

const AS_IS: i32 = 0;
const NEGATED: i32 = 1;
const ABSOLUTE: i32 = 2;
const SQUARED: i32 = 3;
const ROOT: i32 = 4;
const MEAN: i32 = 5;

mirror!(Plan {
    kind: i32,
    phase: i32,
    lines: usize,
    rows_per_line: usize,
    quads: usize,
    parts: usize,
    turns: usize,
    team_size: usize,
    interleaved_teams: bool,
    interleaved_quads: bool,
    length: usize,
    epsilon: f32,
    maximum: bool,
    before: i32,
    after: i32,
    part_stride: usize,
    src: View,
    out: Output,
});

pub(super) fn softmax(job: &Job<'_>, recipe: &mut Recipe, op: &Softmax) -> Result<()> {
    let kind = if op.log { LOG_SOFTMAX } else { SOFTMAX };
    let axes = along(&op.src, op.axis);
    normalize(
        job,
        recipe,
        [op.src, op.dst],
        axes,
        (kind, 0.0),
        &Steps::default(),
    );
    Ok(())
}

/// For layer, RMS and group normalisation.
pub(super) fn normalization(job: &Job<'_>, recipe: &mut Recipe, op: &Normalization) -> Result<()> {
    let mut steps = Steps::default();
    scale_and_shift(op, &mut steps);
    let axes = match op.kind {
        NormalizationKind::Group => group_axes(&op.src, op.groups),
        _ => along(&op.src, op.channel_axis()),
    };
    let kind = match op.kind {
        NormalizationKind::Rms => RMS_NORM,
        _ => CENTRED_NORM,
    };
    normalize(
        job,
        recipe,
        [op.src, op.dst],
        axes,
        (kind, op.epsilon),
        &steps,
    );
    Ok(())
}

pub(super) fn reduction(job: &Job<'_>, recipe: &mut Recipe, op: &Reduction) -> Result<()> {
    let src = Tensor::operand(Arg::SRC, op.src);
    let dst = Tensor::operand(Arg::Dst, op.dst);
    reduce(job, recipe, op.kind, job.arithmetic(), src, dst);
    Ok(())
}

fn normalize(
    job: &Job<'_>,
    recipe: &mut Recipe,
    [src, dst]: [TensorDesc; 2],
    axes: [Vec<Axis>; 2],
    (kind, epsilon): (i32, f32),
    steps: &Steps,
) {
    let src = Tensor::operand(Arg::SRC, src);
    let dst = Tensor::operand(Arg::Dst, dst);
    let mut lines = Lines::new(
        job,
        job.arithmetic(),
        &src,
        &steps.descs_with(&[&src, &dst]),
        axes,
        Cut::ToFitRegisters,
    );
    let (out, operands) = lines.walk.output(job, &dst, steps);
    lines.plan = Plan {
        kind,
        epsilon,
        out,
        ..lines.plan
    };
    lines.plan.interleaved_quads = lines.plan.out.interleave_unless_vector(&lines.plan.src);
    let (phases, parts): (&[i32], _) = match lines.plan.parts {
        1 => (&[WHOLE_LINES], Slot::Null),
        parts => (
            &[MEASURE_PARTS, FINISH_PARTS],
            recipe.scratch(parts * lines.plan.lines * vector_bytes(real_type(lines.arithmetic))),
        ),
    };
    for &phase in phases {
        lines.plan.phase = phase;
        let launch = lines.launch(job, "normalize_lines", &src, &[parts, dst.slot]);
        recipe.launches.push(launch.with_steps(operands.clone()));
    }
}

/// The axis of the lines, and those that number them.
fn along(src: &TensorDesc, axis: usize) -> [Vec<Axis>; 2] {
    let others = Axis::in_memory_order(src, |other| other != axis);
    [vec![Axis::of(src, axis)], others]
}

/// The axes within a group of channels of an image, and those that number the groups.
fn group_axes(src: &TensorDesc, groups: usize) -> [Vec<Axis>; 2] {
    let size = src.dims()[1] / groups;
    let mut line = Axis::in_memory_order(src, |axis| axis > 0);
    line.iter_mut()
        .filter(|axis| axis.source == 1)
        .for_each(|axis| axis.extent = size);
    [
        line,
        vec![
            Axis {
                extent: groups,
                source: 1,
                scale: size,
            },
            Axis::of(src, 0),
        ],
    ]
}

/// Adds the reduction of `src` along the axes where `dst` has size one.
pub(super) fn reduce(
    job: &Job<'_>,
    recipe: &mut Recipe,
    kind: ReductionKind,
    arithmetic: Arithmetic,
    src: Tensor,
    dst: Tensor,
) {
    let (maximum, before, after) = match kind {
        ReductionKind::Sum => (false, AS_IS, AS_IS),
        ReductionKind::Mean => (false, AS_IS, MEAN),
        ReductionKind::Min => (true, NEGATED, NEGATED),
        ReductionKind::Max => (true, AS_IS, AS_IS),
        ReductionKind::NormL1 => (false, ABSOLUTE, AS_IS),
        ReductionKind::NormL2 => (false, SQUARED, ROOT),
    };
    let length = src.desc.len() / dst.desc.len();
    let dense = TensorDesc::new(DataType::F32, dst.desc.dims()).expect("the shape of dst");
    let lines_of = |src: &Tensor, cut| {
        let reduced = |axis| dst.desc.dims()[axis] == 1;
        let line = Axis::in_memory_order(&src.desc, |axis| reduced(axis) && length > 0);
        let others = Axis::in_memory_order(&src.desc, |axis| !reduced(axis));
        Lines::new(
            job,
            arithmetic,
            src,
            &[src.desc, repeated(&dst.desc), repeated(&dense)],
            [line, others],
            cut,
        )
    };
    let finish = |recipe: &mut Recipe,
                  mut lines: Lines,
                  src: &Tensor,
                  to: Tensor,
                  [before, after]: [i32; 2]| {
        let out = lines
            .walk
            .output(
                job,
                &Tensor {
                    desc: repeated(&to.desc),
                    ..to
                },
                &Steps::default(),
            )
            .0;
        let turns = if length == 0 { 0 } else { lines.plan.turns };
        let (interleaved_quads, part_stride) = (!lines.plan.src.vector, dense.len());
        lines.plan = Plan {
            maximum,
            before,
            after,
            length,
            turns,
            interleaved_quads,
            part_stride,
            out,
            ..lines.plan
        };
        recipe
            .launches
            .push(lines.launch(job, "reduce_lines", src, &[to.slot]));
    };

    let lines = lines_of(&src, Cut::ToFillDevice);
    let (parts, axis) = (lines.plan.parts, lines.walk.column.source);
    if parts == 1 {
        return finish(recipe, lines, &src, dst, [before, after]);
    }
    // The results of the parts lie along one of the reduced axes, for a second pass.
    let real = real_type(arithmetic);
    let (mut dims, mut strides) = (dense.dims().to_vec(), dense.strides().to_vec());
    (dims[axis], strides[axis]) = (parts, dense.len());
    let desc = strided(real, &dims, &strides);
    let partial = Tensor::new(recipe.scratch(desc.size_in_bytes()), desc);
    finish(
        recipe,
        lines,
        &src,
        Tensor::new(partial.slot, dense.with_data_type(real)),
        [before, AS_IS],
    );
    finish(
        recipe,
        lines_of(&partial, Cut::Never),
        &partial,
        dst,
        [AS_IS, after],
    );
}

/// `desc` with a stride of zero along each axis of size one.
fn repeated(desc: &TensorDesc) -> TensorDesc {
    desc.broadcast_to(desc.dims())
        .expect("a tensor broadcasts to its own shape")
}

/// Why a line may be cut into parts, for several work-groups.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    Never,
    ToFillDevice,
    ToFitRegisters,
}

/// How many quads a work-item can keep in registers.
fn cache_capacity(arithmetic: Arithmetic) -> usize {
    MAX_CACHED * 4 / real_type(arithmetic).size()
}

/// Lines, shared out among teams of work-items.
struct Lines {
    walk: Walk,
    plan: Plan,
    items: usize,
    specialized: bool,
    arithmetic: Arithmetic,
}

impl Lines {
    /// Takes the axes within a line, and those that number the lines.
    fn new(
        job: &Job<'_>,
        arithmetic: Arithmetic,
        src: &Tensor,
        tensors: &[TensorDesc],
        axes: [Vec<Axis>; 2],
        cut: Cut,
    ) -> Self {
        let [line, others] = axes.map(|axes| Axis::merged(axes, tensors));
        let mut walk = Walk::new(&line);
        let (rows_per_line, quads, lines) = (
            Axis::volume(&walk.rows),
            walk.quads(),
            Axis::volume(&others),
        );
        walk.rows.extend(&others);

        // Where neighbouring lines are neighbours in memory, neighbouring work-items take one each.
        let neighbours = others
            .first()
            .filter(|axis| axis.stride(&src.desc) == 1 && walk.column.stride(&src.desc) != 1);
        let teams = neighbours.map_or(1, |axis| axis.extent.next_power_of_two().min(32));
        let specialized = job.specializes(src.desc.len());
        let busy = 1024 * job.info.compute_units;
        let turns = job
            .settings
            .tuned("turns", (lines * quads / busy).clamp(1, 4));
        let wanted = quads.div_ceil(turns).next_power_of_two();
        let largest = if specialized {
            1 << job.info.max_work_group_size.clamp(ITEMS, 1024).ilog2()
        } else {
            ITEMS
        };
        let is_long = quads > largest / teams * cache_capacity(arithmetic);
        let items = match (specialized, is_long && cut == Cut::ToFitRegisters) {
            (false, _) => ITEMS,
            (true, true) => job
                .settings
                .tuned("items", (ITEMS * teams.div_ceil(16)).min(largest)),
            (true, false) => job
                .settings
                .tuned("items", (wanted * teams).clamp(ITEMS, largest)),
        };
        let team_size = wanted.min(items / teams);
        let parts = match cut {
            Cut::ToFillDevice => (2 * busy / (lines * team_size))
                .min(quads / (8 * team_size))
                .max(1),
            // Each part reads the statistics of all, which must stay the smaller job.
            Cut::ToFitRegisters if is_long => {
                quads.div_ceil(team_size * turns.max(4)).min(8 * team_size)
            }
            _ => 1,
        };
        let turns = quads.div_ceil(parts * team_size);
        let plan = Plan {
            lines,
            rows_per_line,
            quads,
            parts: quads.div_ceil(turns.max(1) * team_size).max(1),
            turns,
            team_size,
            interleaved_teams: teams > 1,
            length: Axis::volume(&line),
            src: walk.view(job, src),
            ..Plan::default()
        };
        Self {
            walk,
            plan,
            items,
            specialized,
            arithmetic,
        }
    }

    fn launch(
        &self,
        job: &Job<'_>,
        kernel: &'static str,
        src: &Tensor,
        results: &[Slot],
    ) -> Launch {
        let Self {
            plan,
            items,
            specialized,
            ..
        } = self;
        let mut launch = job.launch(Family::Lines, self.arithmetic, kernel, *specialized);
        if *specialized {
            launch.define("ITEMS", items);
            if (1..=cache_capacity(self.arithmetic)).contains(&plan.turns) {
                launch.define("CACHED", plan.turns);
            }
        }
        let groups = plan.lines.div_ceil(items / plan.team_size) * plan.parts;
        launch.over(plan, groups, *items, &[&[src.slot], results].concat())
    }
}
