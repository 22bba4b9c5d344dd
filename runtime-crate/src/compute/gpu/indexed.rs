//! Plans gather, append and argmax.

use super::modules::Family;
use super::output::{Axis, Output, Steps, Tensor, View, Walk};
use super::recipe::{Job, Recipe, Slot, real_arithmetic};
use super::words::mirror;
use crate::Result;
use crate::op::{Append, Arg, Argmax, Gather};
use crate::tensor::{DataType, TensorDesc};

const ITEMS: usize = 256;

mirror!(Plan {
    length: usize,
    stride: usize,
    count: usize,
    missing: f32,
    team_size: usize,
    sign: i32,
    src: View,
    indices: View,
    places: View,
    out: Output,
});

pub(super) fn gather(job: &Job<'_>, recipe: &mut Recipe, op: &Gather) -> Result<()> {
    let [src, indices] = op.views();
    let plan = Plan {
        length: op.src.dims()[op.axis],
        stride: op.src.strides()[op.axis],
        missing: if op.dst.data_type().is_float() {
            f32::NAN
        } else {
            0.0
        },
        ..Plan::default()
    };
    copy(
        job,
        recipe,
        ("gather", Arg::Indices),
        [op.dst, src, indices, indices],
        plan,
    );
    Ok(())
}

pub(super) fn append(job: &Job<'_>, recipe: &mut Recipe, op: &Append) -> Result<()> {
    let along = |axis: usize, stride: usize| {
        let strides = (0..op.src.rank()).map(|other| if other == axis { stride } else { 0 });
        op.lengths.view(op.src.dims(), &Vec::from_iter(strides))
    };
    let plan = Plan {
        length: op.dst.dims()[op.axis],
        stride: op.dst.strides()[op.axis],
        count: op.src.dims()[op.axis],
        ..Plan::default()
    };
    let lengths = along(0, Axis::of(&op.lengths, 0).stride(&op.lengths));
    let dst = op.dst.view(op.src.dims(), op.dst.strides());
    copy(
        job,
        recipe,
        ("append", Arg::Lengths),
        [dst, op.src, lengths, along(op.axis, 1)],
        plan,
    );
    Ok(())
}

/// `descs` are `dst`, `src`, the indices and the places, all with one shape.
fn copy(
    job: &Job<'_>,
    recipe: &mut Recipe,
    (kernel, indices): (&'static str, Arg),
    mut descs: [TensorDesc; 4],
    mut plan: Plan,
) {
    let types = [0, 1].map(|i| descs[i].data_type());
    if types == [DataType::S32; 2] {
        // Moved as floats, the bits stay as they are.
        (0..2).for_each(|i| descs[i] = descs[i].with_data_type(DataType::F32));
    }
    let walk = Walk::new(&Axis::merged(
        Axis::in_memory_order(&descs[0], |_| true),
        &descs,
    ));
    let view = |arg, desc| walk.view(job, &Tensor::operand(arg, desc));
    (plan.src, plan.indices, plan.places) = (
        view(Arg::SRC, descs[1]),
        view(indices, descs[2]),
        view(indices, descs[3]),
    );
    plan.out = walk
        .output(job, &Tensor::operand(Arg::Dst, descs[0]), &Steps::default())
        .0;
    if !plan.stride.is_multiple_of(4) {
        (plan.src.vector, plan.out.view.vector) = (false, false);
    }
    let launch = job.launch(
        Family::Indexed,
        real_arithmetic(&types),
        kernel,
        job.specializes(descs[0].len()),
    );
    let arguments = [Arg::SRC, indices, Arg::Dst].map(Slot::Operand);
    recipe
        .launches
        .push(launch.over(&plan, walk.quads().div_ceil(ITEMS), ITEMS, &arguments));
}

pub(super) fn argmax(job: &Job<'_>, recipe: &mut Recipe, op: &Argmax) -> Result<()> {
    let lines = Axis::in_memory_order(&op.src, |axis| axis != op.axis);
    let walk = Walk {
        column: Axis::UNIT,
        rows: Axis::merged(lines, &[op.src, op.dst]),
    };
    let (length, stride, count) = (
        op.src.dims()[op.axis],
        op.src.strides()[op.axis],
        op.dst.len(),
    );
    // Along a dense line neighbours read side by side. Across lines they do that without a team.
    let sharers = if stride == 1 {
        ITEMS
    } else {
        (1024 * job.info.compute_units).div_ceil(count)
    };
    let plan = Plan {
        length,
        stride,
        team_size: sharers
            .min(length.div_ceil(4))
            .next_power_of_two()
            .min(ITEMS),
        sign: if op.smallest { -1 } else { 1 },
        src: walk.view(job, &Tensor::operand(Arg::SRC, op.src)),
        out: walk
            .output(job, &Tensor::operand(Arg::Dst, op.dst), &Steps::default())
            .0,
        ..Plan::default()
    };
    let launch = job.launch(
        Family::Indexed,
        job.arithmetic(),
        "argmax",
        job.specializes(op.src.len()),
    );
    let groups = count.div_ceil(ITEMS / plan.team_size);
    recipe.launches.push(launch.over(
        &plan,
        groups,
        ITEMS,
        &[Arg::SRC, Arg::Dst].map(Slot::Operand),
    ));
    Ok(())
}
