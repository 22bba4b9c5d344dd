//! Plans matmul and convolution on NVIDIA's tensor cores.

use super::sm_90a::{LOCAL_MEMORY, registers};
use crate::compute::gpu::contraction::{CHANNELS, Contraction, Factor, Plan, Product};
use crate::compute::gpu::lines::reduce;
use crate::compute::gpu::modules::{Arithmetic, Family};
use crate::compute::gpu::output::{Tensor, strided};
use crate::compute::gpu::packing::Packing;
use crate::compute::gpu::recipe::{Job, Recipe, Slot, check_size, require};
use crate::op::ReductionKind;
use crate::tensor::DataType;
use crate::{Error, Result};

/// Bytes of one asynchronous copy, and of one line of a slice.
const CHUNK_BYTES: usize = 16;
const SLICE_BYTES: usize = 128;
/// Bytes of local memory that each row of results leaves through.
const STAGING_BYTES: usize = 288;
const HOPPER_TILES: &[[usize; 2]] = &[
    [64, 32],
    [64, 64],
    [64, 96],
    [64, 128],
    [128, 32],
    [128, 64],
    [128, 96],
    [128, 128],
    [128, 160],
    [128, 192],
    [128, 224],
    [128, 256],
];
/// Up to this many products and elements, a kernel takes little longer than its launch. So it gains
/// little from knowing its sizes, and all such problems share it.
const SHARED: [usize; 2] = [1 << 28, 1 << 22];
/// The most ranges of `k` that the last work-group to finish adds up itself.
const MAX_JOINED: usize = 8;

pub(in crate::compute::gpu) fn plan(
    job: &Job<'_>,
    recipe: &mut Recipe,
    op: &Product,
) -> Result<()> {
    require(job.nvidia() >= 80, "it needs compute capability 8.0")?;
    let mut contraction = Contraction::new(job, recipe, op, false);
    let (data_type, [a_zero, b_zero]) = (contraction.a.desc.data_type(), contraction.zero_points);
    let allow_tf32 = job
        .op
        .attributes()
        .is_some_and(|attributes| attributes.allow_tf32);
    require(
        !contraction.has_small_weights,
        "the weights are of another type, or have groups",
    )?;
    require(
        data_type != DataType::F64 || job.nvidia() == 90,
        "f64 needs compute capability 9.0",
    )?;
    require(
        data_type != DataType::F32 || allow_tf32,
        "f32 would be rounded to tf32, and allow_tf32 is not set",
    )?;
    require(b_zero == 0, "the weights have a zero point")?;
    let plan = contraction.plan(job);
    require(
        !contraction.a.desc.is_empty() && plan.k > 0,
        "a factor is empty",
    )?;
    require(
        (plan.n >= 8 || contraction.window.is_some()) && plan.m * plan.n > 256,
        "the matrices are smaller than its instructions",
    )?;
    require(
        job.compiles_for(plan.products() / 16),
        "the problem gets no kernel of its own",
    )?;
    require(
        a_zero == 0 || !job.op.precision().has_long_sums,
        "k is too long for a zero point",
    )?;

    let extras = prepare_factors(job, recipe, &mut contraction, &plan)?;
    let mut plan = contraction.plan(job);
    let elements = contraction.a.desc.len() + contraction.b.desc.len() + plan.out.rows * plan.n;
    let is_small = plan.products() <= SHARED[0] && elements <= SHARED[1] && plan.k <= 8192;
    let is_shared = job.varies || job.settings.tuned("share", is_small.into()) == 1;
    let shape = Shape::choose(job, &plan, data_type, is_shared)?;
    let joins = is_shared && !plan.two_stages;
    if joins {
        contraction.complete_usual_steps();
        plan = contraction.plan(job);
    }
    plan.split(shape.splits, SLICE_BYTES / data_type.size());
    plan.two_stages &= !joins;
    let tiles = plan.tiles(shape.m, shape.n);
    let [tile_sums, arrivals] = match joins && plan.splits > 1 {
        true => [
            tiles * plan.splits * shape.m * shape.n * data_type.size().max(4),
            4 * tiles,
        ]
        .map(|bytes| recipe.scratch(bytes)),
        false => [Slot::Null; 2],
    };
    check_size(
        "the list of partial sums",
        plan.splits * plan.out.rows * plan.n.div_ceil(4),
    )?;

    // With no more slices than stages, all are fetched at the start.
    let slices = if is_shared {
        usize::MAX
    } else {
        (plan.split_k * data_type.size()).div_ceil(SLICE_BYTES)
    };
    let ahead = if slices <= shape.stages {
        slices
    } else {
        shape.stages - 1 - shape.in_flight
    };
    let mut launch = job.launch(
        Family::Contraction,
        contraction.arithmetic(),
        "product",
        true,
    );
    launch.appendix = concat!(
        include_str!("../../../../kernels/nvidia/copies.cl"),
        include_str!("../../../../kernels/nvidia/tensor_gemm.cl")
    );
    for (name, value) in [
        ("TILE_M", shape.m),
        ("TILE_N", shape.n),
        ("ELEMENT_BYTES", data_type.size()),
        ("STAGES", shape.stages.min(slices)),
        ("AHEAD", ahead),
        ("IN_FLIGHT", shape.in_flight),
        ("JOINS", joins.into()),
    ] {
        launch.define(name, value);
    }
    launch.define(
        "MMA",
        format_args!("\"{}\"", instruction(data_type, &shape, &plan.b)),
    );
    if shape.warpgroup {
        launch.define("WARPGROUP", 1);
    }
    launch.for_sm_90a = shape.warpgroup || data_type == DataType::F64;
    let arguments = [extras[0], extras[1], tile_sums, arrivals];
    launch = launch.over(&plan, tiles * plan.splits, 2 * shape.m, &arguments);
    if is_shared {
        let steps = plan.out.steps[..plan.out.step_count].iter().enumerate();
        launch.define(
            "EACH_STEP(X)",
            String::from_iter(steps.map(|(i, step)| format!("X({i}, {}) ", step.op))),
        );
        launch.define("MAX_STEPS", plan.out.step_count.max(1));
        launch = launch.open(&plan.opened());
    }
    contraction.finish(job, recipe, &plan, launch);
    Ok(())
}

/// Packs the factors that asynchronous copies cannot read. Gives the kernel's `padding` and `column_sums`.
fn prepare_factors(
    job: &Job<'_>,
    recipe: &mut Recipe,
    contraction: &mut Contraction,
    plan: &Plan,
) -> Result<[Slot; 2]> {
    let size = contraction.a.desc.data_type().size();
    let (chunk, zero_point) = (CHUNK_BYTES / size, contraction.zero_points[0]);
    let is_readable = |factor: &Factor, lines| {
        plan.channels.is_multiple_of(chunk) && factor.has_runs_of(chunk, plan.channels, lines)
    };
    let a_fits = plan.a.along_k && is_readable(&plan.a, plan.m);
    let b_fits = (plan.b.along_k || matches!(size, 2 | 8) && !plan.b.windowed)
        && is_readable(&plan.b, plan.n)
        && zero_point == 0;
    let constant = job.is_constant_weights(contraction.b.slot);
    require(
        b_fits || constant || plan.m > 8,
        "packing the weights would take longer than so few rows",
    )?;

    let packing = |tensor: &Tensor| Packing {
        data_type: tensor.desc.data_type(),
        width: chunk,
        is_matmul: contraction.window.is_none(),
    };
    let [for_a, for_b] = [&contraction.a, &contraction.b].map(packing);
    if !(a_fits && job.is_aligned(contraction.a.slot)) {
        for_a.apply(job, recipe, &mut contraction.a)?;
    }
    if b_fits && job.is_aligned(contraction.b.slot) {
        return Ok([Slot::Null; 2]);
    }
    let packed = for_b.apply(job, recipe, &mut contraction.b)?;
    if zero_point == 0 {
        return Ok([Slot::Null; 2]);
    }
    let k = plan.k / plan.channels * packed.dims()[CHANNELS];
    let lines = packed.len() / k;
    // Sums that s32 holds have so few bytes that floats are exact. The kernel reads four at once.
    let column_sums = recipe.computed(constant, (lines + 3) * 4, |recipe, slot| {
        let weights = Tensor::new(
            contraction.b.slot,
            strided(DataType::S8, &[lines, k], &[k, 1]),
        );
        reduce(
            job,
            recipe,
            ReductionKind::Sum,
            Arithmetic::Float,
            weights,
            Tensor::new(slot, strided(DataType::S32, &[lines, 1], &[1, 1])),
        );
    });
    Ok([recipe.table(&[zero_point as u8; CHUNK_BYTES]), column_sums])
}

/// How the kernel is laid out.
#[derive(Clone, Copy, Debug)]
struct Shape {
    m: usize,
    n: usize,
    stages: usize,
    in_flight: usize,
    splits: usize,
    /// Whether it uses Hopper's `wgmma`.
    warpgroup: bool,
}

impl Shape {
    fn choose(job: &Job<'_>, plan: &Plan, data_type: DataType, is_shared: bool) -> Result<Self> {
        let tuned = |name, own| job.settings.tuned(name, own);
        let is_double = data_type == DataType::F64;
        let warpgroup = job.nvidia() == 90 && !is_double && tuned("warpgroup", 1) == 1;
        let (tiles, memory) = match warpgroup {
            true => (HOPPER_TILES, LOCAL_MEMORY),
            false if is_double => (&[[64, 64]][..], LOCAL_MEMORY),
            false => (&[[64, 64]][..], job.info.local_memory - 1024),
        };
        let new = |[m, n]: [usize; 2], stages: usize, splits| {
            let stages = stages.min(memory / ((m + n) * SLICE_BYTES));
            let in_flight = tuned("in_flight", usize::from(stages > 3))
                .min(usize::from(warpgroup && stages > 2));
            Self {
                m,
                n,
                stages,
                in_flight,
                splits,
                warpgroup,
            }
        };
        let (units, slice) = (job.info.compute_units, SLICE_BYTES / data_type.size());
        let mut choices = Vec::new();
        // B that is read across its columns comes in whole panels.
        let fits = |[m, n]: [usize; 2]| n.is_multiple_of(if plan.b.along_k { m / 4 } else { 64 });
        // A short product is mostly stores, which small tiles overlap better.
        for &[m, n] in tiles
            .iter()
            .filter(|&&[m, n]| fits([m, n]) && (plan.k > 2 * slice || m * n <= 64 * 128))
        {
            for splits in plan.split_choices(plan.tiles(m, n), units, 4 * slice) {
                choices.extend([8, 4, 3].map(|stages| new([m, n], stages, splits)));
            }
        }
        let cost = |shape: &Self| shape.microseconds(plan, slice, units);
        let best = choices
            .into_iter()
            .min_by(|a, b| cost(a).total_cmp(&cost(b)));
        let best = match best.expect("the smallest tile is always a choice") {
            _ if is_shared && job.varies && warpgroup && plan.tiles(128, 128) >= units => {
                new([128, 128], 3, 1)
            }
            _ if is_shared => {
                let splits = (units / plan.tiles(64, 64)).min(plan.k / (3 * slice));
                new([64, 64], 4, splits.clamp(1, MAX_JOINED))
            }
            best if is_double => {
                if plan.tiles(64, 128) >= 2 * units {
                    new([64, 128], 3, 1)
                } else {
                    new([64, 64], 4, best.splits)
                }
            }
            best => best,
        };
        let (m, n) = (tuned("tile_m", best.m), tuned("tile_n", best.n));
        let shape = new(
            [m, n],
            tuned("stages", best.stages),
            tuned("splits", best.splits),
        );
        if !matches!(m, 64 | 128 | 256) || !fits([m, n]) || m * n > 128 * 256 || shape.stages < 2 {
            return Err(Error::invalid(format!(
                "PRIMULA_GPU_TUNE asks for {shape:?}, which tensor cores cannot run"
            )));
        }
        Ok(shape)
    }

    /// The time of the busiest compute unit. Work-groups that it holds at once hide each other's latency.
    fn microseconds(&self, plan: &Plan, slice: usize, units: usize) -> f64 {
        let Self { m, n, splits, .. } = *self;
        let slices = plan.k.div_ceil(slice * splits);
        let memory = (self.stages.min(slices) * (m + n) * SLICE_BYTES).max(m * STAGING_BYTES);
        let resident = ((228 << 10) / (memory + 2048))
            .min(65536 / (m * (n + 96)))
            .max(1);
        let groups = (plan.tiles(m, n) * splits).div_ceil(units);
        let [m, n, slices, rounds, groups] =
            [m, n, slices, groups.div_ceil(resident), groups].map(|count| count as f64);
        let work = slices * (1.0e-5 * m * n + 7.2e-4 * (m + n)) + 7.5e-5 * m * n;
        let latency = 0.4 + slices * if plan.a.windowed { 0.17 } else { 0.055 };
        plan.estimate(4.0 + groups * work + rounds * latency, splits)
    }
}

/// The PTX of one multiplication: for `wgmma` with its operands, for `mma` without.
fn instruction(data_type: DataType, shape: &Shape, b: &Factor) -> String {
    let (sums, factors, options) = match data_type {
        DataType::F64 => return "mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64".into(),
        DataType::F32 => ("f32", "tf32.tf32".into(), ", 1, 1".into()),
        DataType::S8 | DataType::U8 => ("s32", format!("{data_type}.s8"), String::new()),
        _ => (
            "f32",
            format!("{data_type}.{data_type}"),
            format!(", 1, 1, 0, {}", u8::from(!b.along_k)),
        ),
    };
    let (k, count) = (32 / data_type.size(), shape.n / 2);
    if !shape.warpgroup {
        return format!("mma.sync.aligned.m16n8k{k}.row.col.{sums}.{factors}.{sums}");
    }
    let (n, registers) = (shape.n, registers(0..count));
    format!(
        "wgmma.mma_async.sync.aligned.m64n{n}k{k}.{sums}.{factors} {registers}, %{count}, %{}, 1{options};",
        count + 1
    )
}
