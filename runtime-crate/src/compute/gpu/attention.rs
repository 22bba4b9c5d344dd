//! Plans the portable attention.

use super::modules::{Arithmetic, Family};
use super::output::Axis;
use super::recipe::{Job, Launch, Recipe, Slot, check_size, real_type};
use super::words::mirror;
use crate::Result;
use crate::op::{Arg, Attention};
use crate::tensor::{DataType, TensorDesc};

/// The rows and the work-items of a group of `attend_few`, and of `attend_many`.
const FEW: [usize; 2] = [8, 128];
const MANY: [usize; 2] = [64, 256];
/// The columns of the values that one work-group takes.
const COLUMNS: usize = 128;
/// Fewer keys than this do not repay a work-group of their own.
const MIN_SPLIT: usize = 256;

mirror!(Heads { data_type: Option<DataType>, vector: bool, strides: [usize; 4] });
mirror!(Plan {
    batch: usize,
    key_heads: usize,
    sharers: usize,
    queries: usize,
    keys: usize,
    width: usize,
    value_width: usize,
    causal: bool,
    factor: [f32; 3],
    softcap: f32,
    splits: usize,
    query: Heads,
    key: Heads,
    value: Heads,
    dst: Heads,
    mask: Heads,
    lengths: Heads,
});

impl Heads {
    /// Of up to four dimensions.
    pub fn new(job: &Job<'_>, arg: Arg, desc: &TensorDesc) -> Self {
        let stride = |axis| {
            if axis < desc.rank() {
                Axis::of(desc, axis).stride(desc)
            } else {
                0
            }
        };
        let heads = Self {
            data_type: Some(desc.data_type()),
            vector: false,
            strides: std::array::from_fn(stride),
        };
        let vector = job.is_aligned(Slot::Operand(arg))
            && heads.has_runs_of(4, desc.dims()[desc.rank() - 1]);
        Self { vector, ..heads }
    }

    /// Whether rows of this `width` are aligned runs of `run` elements.
    pub fn has_runs_of(&self, run: usize, width: usize) -> bool {
        self.strides[3] == 1
            && self.strides[..3]
                .iter()
                .chain([&width])
                .all(|it| it.is_multiple_of(run))
    }
}

impl Plan {
    pub fn new(job: &Job<'_>, op: &Attention) -> Self {
        let optional = |arg, desc: Option<TensorDesc>| {
            desc.map_or(Heads::default(), |desc| Heads {
                vector: false,
                ..Heads::new(job, arg, &desc)
            })
        };
        let mut rest = op.factor();
        let factor = [(); 3].map(|()| {
            let part = rest as f32;
            rest -= f64::from(part);
            part
        });
        Self {
            batch: op.key.dims()[0],
            key_heads: op.key.dims()[1],
            sharers: op.sharers(),
            queries: op.query.dims()[2],
            keys: op.key.dims()[2],
            width: op.key.dims()[3],
            value_width: op.value.dims()[3],
            causal: op.causal,
            factor,
            softcap: op.softcap,
            splits: 1,
            query: Heads::new(job, Arg::SRC, &op.query),
            key: Heads::new(job, Arg::Src(1), &op.key),
            value: Heads::new(job, Arg::Src(2), &op.value),
            dst: Heads::new(job, Arg::Dst, &op.dst),
            mask: optional(Arg::Mask, op.broadcast_mask()),
            lengths: optional(Arg::Lengths, op.lengths),
        }
    }

    /// The queries of all heads that share one key head.
    pub fn rows(&self) -> usize {
        self.queries * self.sharers
    }

    pub fn groups(&self, rows: usize) -> usize {
        self.batch * self.key_heads * self.rows().div_ceil(rows)
    }

    pub fn products(&self) -> usize {
        self.groups(1)
            .saturating_mul(self.keys * (self.width + self.value_width))
    }

    /// What follows the plan.
    pub fn arguments(&self, parts: Slot) -> [Slot; 7] {
        let optional =
            |arg, heads: Heads| heads.data_type.map_or(Slot::Null, |_| Slot::Operand(arg));
        let [query, key, value, dst] =
            [Arg::SRC, Arg::Src(1), Arg::Src(2), Arg::Dst].map(Slot::Operand);
        [
            query,
            key,
            value,
            optional(Arg::Mask, self.mask),
            optional(Arg::Lengths, self.lengths),
            parts,
            dst,
        ]
    }
}

pub(super) fn plan(job: &Job<'_>, recipe: &mut Recipe, op: &Attention) -> Result<()> {
    let (mut plan, arithmetic) = (Plan::new(job, op), job.arithmetic());
    let specialized = job.specializes(plan.products() / 16);
    let launch = |kernel| job.launch(Family::Attention, arithmetic, kernel, specialized);
    // f64 would not fit 32 KiB of local memory.
    let has_tiles = arithmetic == Arithmetic::Float;
    let (panels, units) = (plan.value_width.div_ceil(COLUMNS), job.info.compute_units);
    let over = |launch: Launch, plan: &Plan, [rows, items]: [usize; 2], parts| {
        launch.over(
            plan,
            plan.groups(rows) * panels * plan.splits,
            items,
            &plan.arguments(parts),
        )
    };
    if has_tiles && plan.rows() > 2 * FEW[0] && 4 * plan.groups(MANY[0]) >= units {
        recipe
            .launches
            .push(over(launch("attend_many"), &plan, MANY, Slot::Null));
        return Ok(());
    }
    let splits = (4 * units / (plan.groups(FEW[0]) * panels)).min(plan.keys / MIN_SPLIT);
    plan.splits = job.settings.tuned("splits", splits.max(1));
    if plan.splits == 1 {
        recipe
            .launches
            .push(over(launch("attend_few"), &plan, FEW, Slot::Null));
        return Ok(());
    }
    let quads = plan.groups(1) * plan.value_width.div_ceil(4);
    let numbers = 4 * plan.splits * (quads + plan.groups(1));
    check_size("the list of partial results", numbers)?;
    let parts = recipe.scratch(numbers * real_type(arithmetic).size());
    recipe
        .launches
        .push(over(launch("attend_few"), &plan, FEW, parts));
    let join = launch("join_parts").over(
        &plan,
        quads.div_ceil(FEW[1]),
        FEW[1],
        &[parts, Slot::Operand(Arg::Dst)],
    );
    recipe.launches.push(join);
    Ok(())
}
