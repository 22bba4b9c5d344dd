//! Plans the portable matrix products.

use super::contraction::{Contraction, Plan, Product};
use super::modules::{Arithmetic, Family, Tile};
use super::packing::pack_for_tiles;
use super::recipe::{Job, Recipe, check_size, require};
use crate::op::Matmul;
use crate::{Error, Result};

const SKINNY_ITEMS: usize = 128;
/// The weights that a work-item of `rows.cl` takes at once.
const EIGHT: usize = 8;
/// A split of `k` that is shorter than this costs more than it gains.
const MIN_SPLIT: usize = 128;

/// For a few rows against weights that are small, or that serve many sizes.
pub(super) fn rows(job: &Job<'_>, recipe: &mut Recipe, op: &Matmul) -> Result<()> {
    require(
        op.has_small_weights() || job.varies,
        "it is for small weights, and for variables",
    )?;
    let contraction = Contraction::new(job, recipe, &Product::Matmul(op.clone()), false);
    let mut plan = contraction.plan(job);
    require(
        contraction.arithmetic() == Arithmetic::Float,
        "it computes in f32",
    )?;
    require(plan.m <= 8, "it is for at most 8 rows")?;
    let runs = [(&plan.a, 4), (&plan.b, EIGHT)]
        .map(|(it, width)| it.along_k && it.has_runs_of(width, plan.k, 0));
    require(
        runs == [true; 2] && plan.k > 0 && plan.group_size.is_multiple_of(EIGHT),
        "it reads eight weights at once, along k",
    )?;
    if !job.is_aligned(contraction.a.slot) || !job.is_aligned(contraction.b.slot) {
        return skinny(job, recipe, &Product::Matmul(op.clone()));
    }
    let (blocks, steps) = (plan.tiles(4, 4), plan.k / EIGHT);
    let sharers = (1024 * job.info.compute_units)
        .div_ceil(blocks)
        .next_power_of_two();
    let lanes = sharers
        .clamp(32, SKINNY_ITEMS)
        .min(steps.div_ceil(2).next_power_of_two());
    plan.k_lanes = job.settings.tuned("lanes", lanes);
    let specialized = job.specializes(plan.products());
    let mut launch = job.launch(Family::Rows, Arithmetic::Float, "product", specialized);
    if job.compiles_for(plan.products()) {
        for (name, factor) in [
            ("A", plan.a),
            ("B", plan.b),
            ("SCALES", plan.scales),
            ("ZEROS", plan.zeros),
        ] {
            launch.define(
                &format!("{name}_TYPE"),
                factor.data_type.map_or(0, |it| it as i32),
            );
        }
    }
    let groups = blocks.div_ceil(SKINNY_ITEMS / plan.k_lanes);
    contraction.finish(
        job,
        recipe,
        &plan,
        launch.over(&plan, groups, SKINNY_ITEMS, &contraction.group_slots()),
    );
    Ok(())
}

/// For a few rows or columns, and for tiny matrices.
pub(super) fn skinny(job: &Job<'_>, recipe: &mut Recipe, op: &Product) -> Result<()> {
    let contraction = Contraction::new(job, recipe, op, true);
    let mut plan = contraction.plan(job);
    require(
        plan.m <= 8 || plan.m * plan.n <= 256,
        "it is for at most 8 rows, or 256 results a batch",
    )?;
    require(
        plan.a.along_k || plan.m == 1 || plan.m * plan.n <= 256,
        "it would gather its few rows for every column",
    )?;
    if !plan.a.along_k {
        (plan.a.along_k, plan.a.vector) = (true, false);
    }
    let (blocks, steps) = (plan.tiles(4, 4), plan.k.div_ceil(4));
    let sharers = (1024 * job.info.compute_units).div_ceil(blocks);
    // Work-items that read along k want a whole cache line between them; across, they leave room for that.
    let (least, most) = if plan.b.along_k {
        (8, SKINNY_ITEMS)
    } else {
        (1, 32)
    };
    let lanes = sharers
        .next_power_of_two()
        .clamp(least, most)
        .min(steps.div_ceil(2).next_power_of_two());
    plan.k_lanes = job.settings.tuned("lanes", lanes);
    let splits = (sharers / (2 * plan.k_lanes)).min(steps / (8 * plan.k_lanes));
    plan.split(job.settings.tuned("splits", splits), 4);
    check_size("the list of partial sums", plan.splits * blocks * 4)?;

    let groups = (blocks * plan.splits).div_ceil(SKINNY_ITEMS / plan.k_lanes);
    let launch = job.launch(
        Family::Skinny,
        contraction.arithmetic(),
        "product",
        job.specializes(plan.products()),
    );
    contraction.finish(
        job,
        recipe,
        &plan,
        launch.over(&plan, groups, SKINNY_ITEMS, &contraction.group_slots()),
    );
    Ok(())
}

pub(super) fn tiled(job: &Job<'_>, recipe: &mut Recipe, op: &Product) -> Result<()> {
    let mut contraction = Contraction::new(job, recipe, op, true);
    let specialized = job.specializes(contraction.plan(job).products() / 16);
    pack_for_tiles(job, recipe, &mut contraction, specialized)?;
    let (mut plan, arithmetic) = (contraction.plan(job), contraction.arithmetic());
    let (mut tile, splits) = choose_tile(job, &plan, arithmetic, specialized)?;
    if specialized {
        let tuned = |name, own| job.settings.tuned(name, own);
        let item = [tuned("item_m", tile.item[0]), tuned("item_n", tile.item[1])];
        tile = Tile::new(
            tuned("tile_m", tile.m),
            tuned("tile_n", tile.n),
            tuned("tile_k", tile.k),
            item,
        );
        if !is_well_formed(tile) {
            return Err(Error::invalid(format!(
                "PRIMULA_GPU_TUNE asks for {tile:?}, which work-items cannot share evenly"
            )));
        }
    }
    plan.split(job.settings.tuned("splits", splits), tile.k);
    check_size(
        "the list of partial sums",
        plan.splits * plan.out.rows * plan.n.div_ceil(4),
    )?;
    let launch = |tile| job.launch(Family::Gemm(tile), arithmetic, "product", specialized);
    if job.varies {
        recipe
            .spares
            .extend(tiles(job, arithmetic, false).map(launch));
    }
    let launch = launch(tile);
    contraction.finish(
        job,
        recipe,
        &plan,
        launch.over(
            &plan,
            plan.tiles(tile.m, tile.n) * plan.splits,
            items(tile),
            &contraction.group_slots(),
        ),
    );
    Ok(())
}

fn items(tile: Tile) -> usize {
    tile.m / tile.item[0] * (tile.n / tile.item[1])
}

fn is_well_formed(tile: Tile) -> bool {
    tile.m.is_multiple_of(4 * tile.item[0])
        && tile.n.is_multiple_of(8 * tile.item[1])
        && [tile.m, tile.n]
            .iter()
            .all(|lines| (lines * tile.k).is_multiple_of(4 * items(tile)))
}

/// Those that fit the device.
fn tiles(job: &Job<'_>, arithmetic: Arithmetic, specialized: bool) -> impl Iterator<Item = Tile> {
    const SPECIALIZED: &[Tile] = &[
        Tile::new(128, 128, 8, [16, 8]),
        Tile::new(128, 128, 8, [8, 8]),
        Tile::new(64, 128, 16, [8, 8]),
        Tile::new(64, 64, 16, [8, 4]),
        Tile::FLAT,
        Tile::NARROW,
    ];
    let info = job.info;
    let sum_bytes = if arithmetic == Arithmetic::Double {
        8
    } else {
        4
    };
    // Only NVIDIA's work-items are known to have the registers for more.
    let most_bytes = if info.nvidia_compute_capability.is_some() {
        512
    } else {
        256
    };
    let fits = move |tile: &Tile| {
        tile.item[0] * tile.item[1] * sum_bytes <= most_bytes
            && items(*tile) <= info.max_work_group_size
            && 2 * tile.k * (tile.m + tile.n + 8) * sum_bytes <= info.local_memory
    };
    let tiles = match arithmetic {
        _ if specialized => SPECIALIZED,
        // Each is compiled beforehand.
        Arithmetic::Float if job.varies => &[Tile::LARGE, Tile::FLAT],
        _ => Tile::shipped(arithmetic),
    };
    tiles.iter().copied().filter(fits)
}

/// The tile that fits the device and should finish first, and into how many parts to split `k`.
fn choose_tile(
    job: &Job<'_>,
    plan: &Plan,
    arithmetic: Arithmetic,
    specialized: bool,
) -> Result<(Tile, usize)> {
    let info = job.info;
    let choices = tiles(job, arithmetic, specialized).flat_map(|tile| {
        let splits = plan.split_choices(plan.tiles(tile.m, tile.n), info.compute_units, MIN_SPLIT);
        splits.map(move |splits| (tile, splits))
    });
    let cost =
        |&(tile, splits): &(Tile, usize)| microseconds(plan, tile, splits, info.compute_units);
    choices
        .min_by(|a, b| cost(a).total_cmp(&cost(b)))
        .ok_or_else(|| {
            Error::unsupported(format!(
                "no tile fits work-groups of {} and {} bytes of local memory",
                info.max_work_group_size, info.local_memory
            ))
        })
}

/// The time of the busiest compute unit, which runs as many work-groups at once as its registers hold.
fn microseconds(plan: &Plan, tile: Tile, splits: usize, units: usize) -> f64 {
    let groups = (plan.tiles(tile.m, tile.n) * splits).div_ceil(units);
    let registers = tile.item[0] * tile.item[1] * 3 / 2 + 52;
    let resident = (65536 / (items(tile) * registers)).max(2);
    let [m, n, k, item_m, item_n] =
        [tile.m, tile.n, tile.k, tile.item[0], tile.item[1]].map(|size| size as f64);
    // Local loads, barriers and global loads take their share of each step along k.
    let work = 3.9e-6 * m * n * (1.0 + 0.8 / item_m + 0.8 / item_n + 0.6 / k) + 2.8e-5 * (m + n);
    let latency = 0.058 + 2.7e-4 * item_m * item_n;
    let step = |together: usize| match together {
        0 => 0.0,
        _ => ((together as f64 * work).powi(3) + latency.powi(3)).cbrt(),
    };
    let step = (groups / resident) as f64 * step(resident) + step(groups % resident);
    plan.estimate(4.0 + step * (plan.k.div_ceil(splits) + 12) as f64, splits)
}
