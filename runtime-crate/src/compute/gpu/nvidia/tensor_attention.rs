//! Plans attention on Hopper's tensor cores.

use super::sm_90a::{LOCAL_MEMORY, registers};
use crate::compute::gpu::attention::{self, Plan};
use crate::compute::gpu::modules::{Arithmetic, Family};
use crate::compute::gpu::recipe::{Job, OPEN, Recipe, Slot, require};
use crate::op::Attention;
use crate::tensor::DataType;
use crate::{Error, Result};

/// The elements of an asynchronous copy, and of a panel's row.
const CHUNK: usize = 8;
const PANEL: usize = 64;
const MAX_WIDTH: usize = 256;

pub(in crate::compute::gpu) fn plan(
    job: &Job<'_>,
    recipe: &mut Recipe,
    op: &Attention,
) -> Result<()> {
    require(job.nvidia() == 90, "it needs compute capability 9.0")?;
    let (mut plan, data_type) = (Plan::new(job, op), op.query.data_type());
    require(
        matches!(data_type, DataType::Bf16 | DataType::F16)
            && [op.key, op.value]
                .iter()
                .all(|it| it.data_type() == data_type),
        "query, key and value must all be bf16, or all f16",
    )?;
    let units = job.info.compute_units;
    require(
        plan.rows() > 8 || 2 * plan.groups(64) >= units,
        "so few rows and heads would not fill the device",
    )?;
    let widths = [plan.width, plan.value_width];
    require(
        widths.iter().all(|width| (1..=MAX_WIDTH).contains(width)),
        format_args!("heads are at most {MAX_WIDTH} wide"),
    )?;
    let inputs = [
        (plan.query, plan.width),
        (plan.key, plan.width),
        (plan.value, plan.value_width),
    ];
    require(
        inputs
            .iter()
            .all(|(heads, width)| heads.has_runs_of(CHUNK, *width)),
        "it copies eight elements at once, along each head",
    )?;
    require(
        job.compiles_for(plan.products() / 16),
        "the problem gets no kernel of its own",
    )?;
    if !inputs.iter().all(|(heads, _)| heads.vector) {
        return attention::plan(job, recipe, op);
    }
    plan.dst.vector &=
        op.dst.data_type() == data_type && plan.dst.has_runs_of(CHUNK, plan.value_width);

    let [width, value_width] = widths.map(|width| width.next_multiple_of(PANEL));
    let is_tall = plan.rows() > 64 && (job.varies || plan.groups(128) >= units);
    let rows = job.settings.tuned(
        "tile_m",
        // Narrow heads leave room for several small work-groups, which hide each other's waits.
        if is_tall && (128..=192).contains(&width.max(value_width)) {
            128
        } else {
            64
        },
    );
    let keys = job.settings.tuned(
        "tile_n",
        if width.max(value_width) == 128 && rows == 128 {
            128
        } else {
            64
        },
    );
    let bytes = 2 * (rows * width.max(value_width) + keys * (2 * width + 3 * value_width));
    if !matches!(rows, 64 | 128) || !keys.is_multiple_of(64) || bytes > LOCAL_MEMORY {
        return Err(Error::invalid(format!(
            "PRIMULA_GPU_TUNE asks for {rows} queries by {keys} keys, which attention cannot run"
        )));
    }
    let mut launch = job.launch(Family::Attention, Arithmetic::Float, "attend", true);
    launch.appendix = concat!(
        include_str!("../../../../kernels/nvidia/copies.cl"),
        include_str!("../../../../kernels/nvidia/tensor_attention.cl")
    );
    launch.for_sm_90a = true;
    for (name, value) in [
        ("ROWS", rows),
        ("KEYS", keys),
        ("WIDTH", width),
        ("VALUE_WIDTH", value_width),
    ] {
        launch.define(name, value);
    }
    let is_plain = op.mask.is_none() && op.softcap == 0.0 && plan.factor[0] >= f32::MIN_POSITIVE;
    launch.define("IS_PLAIN", u8::from(is_plain));
    launch.define(
        "PACK",
        format_args!("\"cvt.rn.{data_type}x2.f32 %0, %2, %1;\""),
    );
    let product = |n: usize, operands: String| {
        format!(
            "\"wgmma.mma_async.sync.aligned.m64n{n}k16.f32.{data_type}.{data_type} {}, {operands};\"",
            registers(0..n / 2)
        )
    };
    for (name, adds) in [("FIRST_SCORES", 0), ("MORE_SCORES", 1)] {
        launch.define(
            name,
            product(
                keys,
                format!("%{}, %{}, {adds}, 1, 1, 0, 0", keys / 2, keys / 2 + 1),
            ),
        );
    }
    let first = value_width / 2;
    launch.define(
        "ADD_VALUES",
        product(
            value_width,
            format!(
                "{}, %{}, 1, 1, 1, 1",
                registers(first..first + 4),
                first + 4
            ),
        ),
    );
    let launch = launch.over(
        &plan,
        plan.groups(rows),
        2 * rows,
        &plan.arguments(Slot::Null),
    );
    recipe.launches.push(launch.open(&opened(plan)));
    Ok(())
}

/// One kernel serves all lengths, and any number of heads.
fn opened(mut plan: Plan) -> Plan {
    (plan.batch, plan.key_heads, plan.queries, plan.keys) = (OPEN, OPEN, OPEN, OPEN);
    for heads in [
        &mut plan.query,
        &mut plan.key,
        &mut plan.value,
        &mut plan.dst,
    ] {
        heads.strides[..3].fill(OPEN);
    }
    for heads in [&mut plan.mask, &mut plan.lengths]
        .into_iter()
        .filter(|it| it.data_type.is_some())
    {
        heads.strides.fill(OPEN);
    }
    plan
}
