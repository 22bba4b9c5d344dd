//! Plans what works element by element: eltwise, binary, select, sum, batch normalisation, reorder and concat.

use super::modules::Family;
use super::output::{Axis, Output, Steps, Tensor, View, Walk};
use super::recipe::{Job, Recipe, Slot, real_arithmetic};
use super::words::mirror;
use crate::Result;
use crate::op::{Activation, ActivationKind};
use crate::op::{Arg, Binary, BinaryKind, Concat, Eltwise, Normalization, Reorder, Select, Sum};
use crate::tensor::DataType;

const ITEMS: usize = 256;
/// The rows and columns of a work-group of `transpose`.
const TILE: [usize; 2] = [64, 32];

mirror!(Plan {
    interleaved: bool,
    src: View,
    out: Output
});

pub(super) fn eltwise(job: &Job<'_>, recipe: &mut Recipe, op: &Eltwise) -> Result<()> {
    let mut steps = Steps::default();
    steps.activate(op.activation);
    let src = Tensor::operand(Arg::SRC, op.src);
    map(job, recipe, src, Tensor::operand(Arg::Dst, op.dst), &steps);
    Ok(())
}

pub(super) fn binary(job: &Job<'_>, recipe: &mut Recipe, op: &Binary) -> Result<()> {
    let mut steps = Steps::default();
    steps.combine(op.kind, Tensor::broadcast(Arg::Src(1), &op.src1, &op.dst));
    steps.then(&op.post_ops, &op.dst);
    let src = Tensor::broadcast(Arg::SRC, &op.src, &op.dst);
    map(job, recipe, src, Tensor::operand(Arg::Dst, op.dst), &steps);
    Ok(())
}

pub(super) fn select(job: &Job<'_>, recipe: &mut Recipe, op: &Select) -> Result<()> {
    let (mut steps, input) = (Steps::default(), |arg, desc| {
        Tensor::broadcast(arg, desc, &op.dst)
    });
    steps.select(input(Arg::Mask, &op.mask), input(Arg::Src(1), &op.src1));
    map(
        job,
        recipe,
        input(Arg::SRC, &op.src),
        Tensor::operand(Arg::Dst, op.dst),
        &steps,
    );
    Ok(())
}

pub(super) fn sum(job: &Job<'_>, recipe: &mut Recipe, op: &Sum) -> Result<()> {
    let (mut steps, input) = (Steps::default(), |arg, desc| {
        Tensor::broadcast(arg, desc, &op.dst)
    });
    if op.scales[0] != 1.0 {
        steps.activate(Activation::new(ActivationKind::Linear, op.scales[0], 0.0));
    }
    op.terms()
        .skip(1)
        .for_each(|(arg, src, scale)| steps.add(scale, input(arg, src)));
    map(
        job,
        recipe,
        input(Arg::SRC, &op.srcs[0]),
        Tensor::operand(Arg::Dst, op.dst),
        &steps,
    );
    Ok(())
}

pub(super) fn batch_normalization(
    job: &Job<'_>,
    recipe: &mut Recipe,
    op: &Normalization,
) -> Result<()> {
    let mut steps = Steps::default();
    steps.combine(BinaryKind::Sub, per_channel(op, Arg::Mean));
    steps.divide_by_deviation(per_channel(op, Arg::Variance), op.epsilon);
    scale_and_shift(op, &mut steps);
    let src = Tensor::operand(Arg::SRC, op.src);
    map(job, recipe, src, Tensor::operand(Arg::Dst, op.dst), &steps);
    Ok(())
}

pub(super) fn reorder(job: &Job<'_>, recipe: &mut Recipe, op: &Reorder) -> Result<()> {
    let mut steps = Steps::default();
    steps.dequantize(recipe, &op.src_quantization, &op.dst, op.axis);
    steps.quantize(recipe, &op.dst_quantization, &op.dst, op.axis);
    let src = Tensor::operand(Arg::SRC, op.src);
    map(job, recipe, src, Tensor::operand(Arg::Dst, op.dst), &steps);
    Ok(())
}

pub(super) fn concat(job: &Job<'_>, recipe: &mut Recipe, op: &Concat) -> Result<()> {
    for (place, (offset, part)) in op.parts().enumerate() {
        let to = Tensor {
            offset,
            ..Tensor::operand(Arg::Dst, part.dst)
        };
        copy(job, recipe, Tensor::operand(Arg::Src(place), part.src), to);
    }
    Ok(())
}

fn per_channel(op: &Normalization, arg: Arg) -> Tensor {
    let data_type = op.vector(arg).expect("it has that operand").data_type();
    Tensor::along(Slot::Operand(arg), data_type, &op.dst, op.channel_axis())
}

/// Adds those, then the post-ops.
pub(super) fn scale_and_shift(op: &Normalization, steps: &mut Steps) {
    if op.scale {
        steps.combine(BinaryKind::Mul, per_channel(op, Arg::Scale));
    }
    if op.shift {
        steps.combine(BinaryKind::Add, per_channel(op, Arg::Shift));
    }
    steps.then(&op.post_ops, &op.dst);
}

/// Adds `dst = src` to the recipe.
pub(super) fn copy(job: &Job<'_>, recipe: &mut Recipe, src: Tensor, dst: Tensor) {
    map(job, recipe, src, dst, &Steps::default());
}

/// Adds `dst = steps(src)` to the recipe.
fn map(job: &Job<'_>, recipe: &mut Recipe, mut src: Tensor, mut dst: Tensor, steps: &Steps) {
    if dst.desc.is_empty() {
        return;
    }
    let types = [src, dst].map(|tensor| tensor.desc.data_type());
    if steps.is_empty() && types == [DataType::S32; 2] {
        // Moved as floats, the bits stay as they are.
        for tensor in [&mut src, &mut dst] {
            tensor.desc = tensor.desc.with_data_type(DataType::F32);
        }
    }
    let axes = Axis::in_memory_order(&dst.desc, |_| true);
    let mut walk = Walk::new(&Axis::merged(axes, &steps.descs_with(&[&src, &dst])));
    let across = walk
        .rows
        .iter()
        .position(|axis| axis.stride(&src.desc) == 1 && axis.extent >= 16);
    let across = across.filter(|_| walk.column.stride(&src.desc) > 1 && walk.column.extent >= 8);
    if let Some(axis) = across {
        walk.rows[..=axis].rotate_right(1);
    }

    let (mut out, operands) = walk.output(job, &dst, steps);
    let view = walk.view(job, &src);
    let specialized = job.specializes(dst.desc.len());
    let kernel = if across.is_some() { "transpose" } else { "map" };
    let arithmetic = match steps.is_empty() {
        true => real_arithmetic(&types),
        false => job.arithmetic(),
    };
    let mut launch = job.launch(Family::Map, arithmetic, kernel, specialized);
    let groups = if across.is_some() {
        out.rows.div_ceil(TILE[0]) * out.columns.div_ceil(TILE[1])
    } else if specialized {
        // Narrow types need more loads in flight to fill the memory's pipeline.
        let wanted = (4 / types[0].size()).min(walk.quads() / (8 * ITEMS * job.info.compute_units));
        let turns = job.settings.tuned("turns", wanted.max(1));
        launch.define("TURNS", turns);
        walk.quads().div_ceil(ITEMS * turns)
    } else {
        walk.quads().div_ceil(ITEMS)
    };
    let plan = Plan {
        interleaved: across.is_none() && out.interleave_unless_vector(&view),
        src: view,
        out,
    };
    recipe.launches.push(
        launch
            .over(&plan, groups, ITEMS, &[src.slot, dst.slot])
            .with_steps(operands),
    );
}
