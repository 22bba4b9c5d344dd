//! Recordings and variables, on any device.

use primula::op::{Arg, Op};
use primula::{Memory, Primitive, Queue, QueueOptions, Recording, Result};

use super::{Case, Fill, is_weights};

/// Operations with variables. Their sizes cross the places where planners change their minds.
pub const WITH_VARIABLES: &[&str] = &[
    "matmul src=f32:Lx72 weights=f32:72x40:ba bias=f32:40 post=relu",
    "matmul src=bf16:BxLx64 weights=bf16:64x96 post=add:bf16:BxLx96",
    "matmul src=f32:Lx64 weights=u4:64x70 weights_scales=f16:2x70 weights_zero=u4:2x70 post=sum",
    "matmul src=s8:Lx48 weights=s8:48x33 src_scales=f32:Lx1 weights_scales=f32:33",
    "matmul src=f64:Lx96 weights=f64:96x2",
    "matmul src=f32:BxLx8 weights=f32:Bx8xL",
    "inner_product src=f32:Lx4x2x2 weights=f32:5x4x2x2",
    "convolution src=u8:Bx8x5x5:acdb weights=s8:16x8x3x3 pad=1x1 src_zero=3",
    "convolution src=s8:Bx4xL:acb weights=s8:8x4x3 pad=1",
    "convolution src=f16:Bx8xL:acb weights=f16:8x8x3 pad=1",
    "attention query=bf16:Bx4xLx16:acbd key=bf16:Bx2xLx16@9600x4800x16x1 value=bf16:Bx2xLx16 causal=true",
    "rotary src=f32:Bx2xLx8 cos=f32:50x4 positions=s32:L",
    "gather src=bf16:30x12 indices=s64:BxL dst=f32",
    "append src=f32:Bx2xLx4 lengths=s32:B dst=f32:Bx2x200x4",
    "rms_norm src=f32:Lx48 scale=bf16",
    "softmax src=f32:BxL",
    "argmax src=f32:BxL",
    "reduction kind=mean src=f32:BxLx3 axes=1",
    "reorder src=f32:BxLx20 dst=bf16:BxLx20:acb",
];
pub const SIZES: [[usize; 2]; 7] = [[1, 1], [2, 7], [1, 16], [0, 3], [3, 45], [1, 130], [2, 7]];

/// Runs one primitive at each size, and panics if the reference disagrees. `between` is called after
/// it is prepared. Gives the implementations that ran.
pub fn check_sizes(queue: &Queue, problem: &str, between: impl Fn()) -> Result<String> {
    let op: Op = problem.parse()?;
    assert_eq!(op, op.to_string().parse()?);
    let sized = |[batch, length]: [usize; 2]| [('B', batch), ('l', length), ('Z', 9)];
    let case = |sizes| {
        Ok(Case::new(
            &op.with_sizes(&sized(sizes))?.to_string(),
            Fill::Ordinary,
        ))
    };
    let is_fixed = |desc: &primula::tensor::TensorDesc| {
        (0..desc.rank()).all(|axis| desc.variable(axis).is_none())
    };
    let (first, mut constants): (Case, Vec<(Arg, Memory)>) = (case(SIZES[0])?, Vec::new());
    for (arg, _) in op
        .operands()
        .iter()
        .filter(|it| is_weights(it.0) && is_fixed(&it.1))
    {
        constants.push((*arg, queue.upload(first.bytes(*arg))?));
    }
    let primitive = Primitive::with_constants(queue, op.clone(), &super::borrowed(&constants))?;
    between();
    let mut names = Vec::new();
    for sizes in SIZES {
        let (mut case, mut operands): (Case, _) = (case(sizes)?, Vec::new());
        for (arg, bytes) in &mut case.operands {
            match constants.iter().any(|it| it.0 == *arg) {
                true => *bytes = first.bytes(*arg).to_vec(),
                false => operands.push((*arg, queue.upload(bytes)?)),
            }
        }
        let primitive = primitive.with_sizes(&sized(sizes))?;
        primitive
            .execute(queue, &super::borrowed(&operands), &[])?
            .wait()?;
        let dst = queue.to_vec(&operands[operands.len() - 1].1)?;
        case.verify(&dst)
            .unwrap_or_else(|fault| panic!("{primitive:?}: {fault}"));
        names.push(primitive.implementation().to_owned());
    }
    names.sort();
    names.dedup();
    Ok(names.join(" "))
}

/// Each step of a replay follows the last, on a queue of any order, and reads what is there now.
pub fn check_replays(queue: &Queue) -> Result<()> {
    const LENGTH: usize = 2048;
    let prepare = |problem: &str, constants: &[(Arg, &Memory)]| {
        Primitive::with_constants(queue, problem.parse::<Op>()?, constants)
    };
    let ones = queue.upload(&[1.0_f32; LENGTH])?;
    // On a GPU its sum is split, so that it has scratch memory and two launches.
    let total = prepare(
        &format!("matmul src=f32:1x{LENGTH} weights=f32:{LENGTH}x1"),
        &[(Arg::Weights, &ones)],
    )?;
    let add = prepare("binary kind=add src=f32:N src1=f32:1 post=linear:0.5", &[])?;
    let (xs, sum) = (queue.upload(&[0.0_f32; LENGTH])?, queue.upload(&[0.0_f32])?);
    let mut recording = Recording::new(queue);
    recording.replay(queue, &[])?.wait()?;
    let adding = [(Arg::SRC, &xs), (Arg::Src(1), &sum), (Arg::Dst, &xs)];
    for _ in 0..2 {
        recording.add(&total, &[(Arg::SRC, &xs), (Arg::Dst, &sum)])?;
        recording.add(&add.with_sizes(&[('N', 2)])?, &adding)?;
        let error = recording.add(&add, &adding).expect_err("it has no size");
        assert!(error.message().contains("N was given no size"), "{error}");
    }
    drop((total, add, ones));
    let unordered = Queue::with_options(queue.context(), QueueOptions::new().out_of_order(true))?;
    for (queue, start) in [(queue, 16.0_f32), (&unordered, 32.0)] {
        queue.write(&xs.slice(..8)?, &[start; 2])?;
        let first = recording.replay(queue, &[])?;
        recording.replay(queue, &[first])?.wait()?;
        assert_eq!(
            queue.to_vec::<f32>(&xs.slice(..12)?)?,
            [start * 1.5_f32.powi(4), start * 1.5_f32.powi(4), 0.0]
        );
    }
    Ok(())
}
