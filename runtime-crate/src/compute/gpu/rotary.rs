//! Plans the rotary embedding.

use super::attention::Heads;
use super::modules::Family;
use super::recipe::{Job, Recipe, Slot};
use super::words::mirror;
use crate::Result;
use crate::op::{Arg, Rotary};

const ITEMS: usize = 256;

mirror!(Plan {
    extent: [usize; 4],
    pairs: usize,
    interleaved: bool,
    rows: usize,
    src: Heads,
    dst: Heads,
    cos: Heads,
    sin: Heads,
    positions: Heads,
});

pub(super) fn plan(job: &Job<'_>, recipe: &mut Recipe, op: &Rotary) -> Result<()> {
    let (pairs, [cos, sin]) = (op.pairs(), op.table_strides());
    let heads = |desc: &crate::tensor::TensorDesc, strides| Heads {
        data_type: Some(desc.data_type()),
        vector: false,
        strides,
    };
    let positions = op
        .broadcast_positions()
        .map(|it| heads(&it, [it.strides()[0], it.strides()[1], 0, 0]));
    let mut extent: [usize; 4] = std::array::from_fn(|axis| op.src.dims()[axis]);
    extent[3] -= pairs;
    let plan = Plan {
        extent,
        pairs,
        interleaved: op.interleaved,
        rows: op.cos.dims()[0],
        src: Heads::new(job, Arg::SRC, &op.src),
        dst: Heads::new(job, Arg::Dst, &op.dst),
        cos: heads(&op.cos, cos),
        sin: heads(&op.sin, sin),
        positions: positions.unwrap_or_default(),
    };
    let launch = job.launch(
        Family::Rotary,
        job.arithmetic(),
        "rotary",
        job.specializes(op.src.len()),
    );
    let [src, cos, sin, dst] = [Arg::SRC, Arg::Cos, Arg::Sin, Arg::Dst].map(Slot::Operand);
    let arguments = [
        src,
        cos,
        sin,
        positions.map_or(Slot::Null, |_| Slot::Operand(Arg::Positions)),
        dst,
    ];
    recipe.launches.push(launch.over(
        &plan,
        extent.iter().product::<usize>().div_ceil(ITEMS),
        ITEMS,
        &arguments,
    ));
    Ok(())
}
