//! Problems on integers, and their answers in exact arithmetic that owes nothing to the reference.

use primula::op::{
    Activation, ActivationKind, Arg, Attributes, BinaryKind, Op, PoolingKind, PostOp, Quantization,
    ReductionKind, ResamplingKind, Window,
};
use primula::tensor::DataType::{self, *};
use primula::tensor::TensorDesc;
use primula::{Queue, Result};

use super::{Case, Fill, Passing, Prepared, Random, problems};

/// Sums that overflow s32 or f32, in each way that a back end takes them.
const LONG_SUMS: &[&str] = &[
    "matmul src=u8:2x70000 weights=s8:70000x3 dst=f32:2x3",
    "matmul src=u8:2x70000 weights=s8:70000x3 dst=s32:2x3 bias=s32:3",
    "matmul src=s8:17x140000 weights=s8:140000x19:ba dst=s32:17x19",
    "matmul src=u8:17x70000 weights=s8:70000x19:ba dst=f32:17x19 post=abs",
    "matmul src=u8:17x40000 weights=s8:40000x19 dst=f32:17x19 src_zero=255 weights_zero=127",
    "matmul src=u8:24x65000 weights=s8:65000x16:ba dst=s32:24x16 src_zero=1 bias=s32:16",
    "convolution src=u8:1x8000x4x4:acdb weights=s8:5x8000x3x3 dst=f32:1x5x4x4 pad=1x1",
    "convolution src=u8:1x2x70001 weights=s8:2x1x70000 dst=f32:1x2x2",
    "deconvolution src=u8:1x70000x3 weights=s8:2x70000x2 dst=s32:1x2x6 strides=2 post=div:s32:1",
    "reduction kind=sum src=u8:3x300000 dst=s32:3x1",
    "reduction kind=mean src=s32:300000x9 dst=s32:1x9",
    "reduction kind=mean src=s8:400000 dst=f32:1",
    "reduction kind=mean src=s32:9000000 dst=s32:1",
    "pooling kind=average src=u8:1x2x70003 dst=u8:1x2x4 kernel=70000",
];

/// `count` problems of each kind that has exact answers, and the long sums.
pub fn problems(seed: u64, count: usize) -> Vec<String> {
    let random = problems::all(seed, count)
        .into_iter()
        .filter_map(|problem| {
            let op = on_integers(&mut Random::from_text(&problem), problem.parse().unwrap());
            op.map(|op| op.to_string())
        });
    random
        .chain(LONG_SUMS.iter().map(|&it| it.into()))
        .collect()
}

fn retype(desc: &mut TensorDesc, data_type: DataType) {
    *desc = desc.with_data_type(data_type);
}

fn any_integer(r: &mut Random, desc: &mut TensorDesc) {
    retype(desc, r.pick(&[S32, S32, S32, S8, U8]));
}

fn integer_activation(r: &mut Random) -> Activation {
    use ActivationKind::*;
    let (kind, alpha, beta) = r.pick(&[
        (Relu, 0.0, 0.0),
        (Relu, -3.0, 0.0),
        (Clip, -33_554_436.0, 2_000_000_000.0),
        (Clip, 5.0, f32::INFINITY),
        (Abs, 0.0, 0.0),
        (Round, 0.0, 0.0),
        (Square, 0.0, 0.0),
        (Linear, 1.0, 0.0),
        (Linear, -1.0, 2_147_483_648.0),
        (Linear, 3.0, 1.0),
        (Pow, -1.0, 2.0),
    ]);
    Activation::new(kind, alpha, beta)
}

fn zero_point(r: &mut Random, desc: &TensorDesc, channels: usize) -> Quantization {
    let zero_point = match desc.data_type() {
        _ if r.one_in(2) => 0,
        S8 => r.pick(&[-128, 127, 3]),
        U8 => r.pick(&[255, 128, 1]),
        S32 => r.pick(&[i32::MIN, i32::MAX, 16_777_217, -5]),
        _ => 0,
    };
    Quantization::per_channel(vec![1.0; r.pick(&[1, 1, 1, channels.max(1)])], zero_point)
}

fn on_bytes(r: &mut Random, [src, weights, dst]: [&mut TensorDesc; 3], to: &mut Attributes) {
    retype(src, r.pick(&[U8, S8]));
    retype(weights, S8);
    to.bias.iter_mut().for_each(|bias| any_integer(r, bias));
    to.post_ops.truncate(2);
    // One step may multiply, so that the numbers stay within 64 bits.
    for (place, post_op) in to.post_ops.iter_mut().enumerate() {
        match post_op {
            PostOp::Eltwise(activation) if place == 0 => *activation = Activation::RELU,
            PostOp::Eltwise(activation) => *activation = integer_activation(r),
            PostOp::Sum(factor) => *factor = r.pick(&[1.0, -1.0, 2.0]),
            PostOp::Binary(kind, desc) => {
                any_integer(r, desc);
                let multiplies = matches!(kind, BinaryKind::Mul | BinaryKind::Prelu);
                if *kind == BinaryKind::Div || multiplies && place == 0 {
                    *kind = BinaryKind::Sub;
                }
            }
            _ => unreachable!(),
        }
    }
    if to.post_ops.iter().any(|it| matches!(it, PostOp::Sum(_))) {
        any_integer(r, dst);
    }
    [
        to.src_scales,
        to.weights_scales,
        to.weights_zeros,
        to.dst_scales,
    ] = [None; 4];
    to.group_size = None;
    let channels = to.weights.scales.len();
    [to.src, to.weights, to.dst] =
        [(src, 1), (weights, channels), (dst, 1)].map(|(desc, scales)| zero_point(r, desc, scales));
}

/// The same shapes and layouts, with integers and no scales.
fn on_integers(r: &mut Random, mut op: Op) -> Option<Op> {
    let dst_type = r.pick(&[S32, S32, S32, S32, S8, U8, F32]);
    let mut both = |src: &mut TensorDesc, dst: &mut TensorDesc| {
        any_integer(r, src);
        retype(dst, dst_type);
    };
    match &mut op {
        Op::Matmul(op) => {
            both(&mut op.src, &mut op.dst);
            on_bytes(
                r,
                [&mut op.src, &mut op.weights, &mut op.dst],
                &mut op.attributes,
            );
        }
        Op::Convolution(op) => {
            both(&mut op.src, &mut op.dst);
            on_bytes(
                r,
                [&mut op.src, &mut op.weights, &mut op.dst],
                &mut op.attributes,
            );
        }
        Op::Eltwise(op) => {
            both(&mut op.src, &mut op.dst);
            op.activation = integer_activation(r);
        }
        Op::Binary(op) => {
            both(&mut op.src, &mut op.dst);
            any_integer(r, &mut op.src1);
            op.post_ops.clear();
        }
        Op::Sum(op) => {
            op.srcs.iter_mut().for_each(|src| both(src, &mut op.dst));
            op.scales.iter_mut().for_each(|scale| *scale = scale.ceil());
        }
        Op::Pooling(op) => both(&mut op.src, &mut op.dst),
        Op::Reduction(op) if op.kind != ReductionKind::NormL2 => both(&mut op.src, &mut op.dst),
        Op::Resampling(op) => {
            both(&mut op.src, &mut op.dst);
            op.kind = ResamplingKind::Nearest;
        }
        Op::Reorder(op) => {
            both(&mut op.src, &mut op.dst);
            let channels = op.src.dims()[op.axis];
            [op.src_quantization, op.dst_quantization] =
                [op.src, op.dst].map(|desc| zero_point(r, &desc, channels));
        }
        Op::Concat(op) => op.srcs.iter_mut().for_each(|src| both(src, &mut op.dst)),
        _ => return None,
    }
    Some(op)
}

/// A numerator and a denominator. Infinity and NaN have zero for that.
type Fraction = (i128, i128);

fn activate(
    Activation {
        kind, alpha, beta, ..
    }: Activation,
    x: i128,
) -> i128 {
    let (alpha, beta) = (alpha as i128, beta as i128);
    match kind {
        ActivationKind::Relu if x < 0 => alpha * x,
        ActivationKind::Relu | ActivationKind::Round => x,
        ActivationKind::Clip => x.clamp(alpha, beta),
        ActivationKind::Abs => x.abs(),
        ActivationKind::Square => x * x,
        ActivationKind::Linear => alpha * x + beta,
        ActivationKind::Pow => alpha * x.pow(beta as u32),
        _ => panic!("{kind} gives no integer"),
    }
}

fn combine(kind: BinaryKind, x: i128, y: i128) -> Fraction {
    match kind {
        BinaryKind::Add => (x + y, 1),
        BinaryKind::Sub => (x - y, 1),
        BinaryKind::Mul => (x * y, 1),
        BinaryKind::Max => (x.max(y), 1),
        BinaryKind::Min => (x.min(y), 1),
        BinaryKind::Prelu => (if x < 0 { x * y } else { x }, 1),
        BinaryKind::Eq => ((x == y).into(), 1),
        BinaryKind::Ne => ((x != y).into(), 1),
        BinaryKind::Lt => ((x < y).into(), 1),
        BinaryKind::Le => ((x <= y).into(), 1),
        BinaryKind::Gt => ((x > y).into(), 1),
        BinaryKind::Ge => ((x >= y).into(), 1),
        _ => (if y < 0 { -x } else { x }, y.abs()),
    }
}

/// Calls `visit(tap, input)` for each tap that meets the image at `pixel`.
fn for_each_tap(
    window: &Window,
    [kernel, image, pixel]: [&[usize]; 3],
    transposed: bool,
    mut visit: impl FnMut(&[usize], &[usize]),
) {
    TensorDesc::new(U8, kernel).unwrap().for_each_index(|tap| {
        let input = (0..tap.len()).map(|axis| {
            let [stride, pad] = [window.strides[axis], window.pad_before[axis]];
            let reach = tap[axis] * window.dilations[axis];
            match transposed {
                true => (0..image[axis]).find(|i| i * stride + reach == pixel[axis] + pad),
                false => (pixel[axis] * stride + reach).checked_sub(pad),
            }
            .filter(|&input| input < image[axis])
        });
        if let Some(input) = input.collect::<Option<Vec<_>>>() {
            visit(tap, &input);
        }
    });
}

impl Case {
    /// The element of an operand that broadcasts to `index`.
    fn integer(&self, arg: Arg, desc: &TensorDesc, index: &[usize]) -> i128 {
        let axes = desc.dims().iter().zip(desc.strides()).rev();
        let steps = axes.zip(index.iter().rev());
        let offset = steps.map(|((&dim, stride), i)| i % dim * stride).sum();
        desc.data_type().read(self.bytes(arg), offset) as i128
    }

    fn after_sum(&self, sum: i128, bias_index: &[usize], index: &[usize]) -> Fraction {
        let attributes = self.op.attributes().unwrap();
        let bias = attributes
            .bias
            .map(|it| self.integer(Arg::Bias, &it, bias_index));
        let steps = attributes.post_ops.iter().enumerate();
        let (x, over) = steps.fold(
            (sum + bias.unwrap_or(0), 1),
            |(x, _), (i, step)| match step {
                PostOp::Eltwise(activation) => (activate(*activation, x), 1),
                PostOp::Sum(factor) => (
                    x + *factor as i128 * self.integer(Arg::Dst, self.op.dst(), index),
                    1,
                ),
                PostOp::Binary(kind, desc) => {
                    combine(*kind, x, self.integer(Arg::PostOp(i), desc, index))
                }
                _ => unreachable!(),
            },
        );
        (x + over * i128::from(attributes.dst.zero_point), over)
    }

    fn product(&self, factors: [&TensorDesc; 2], src: &[usize], weights: &[usize]) -> i128 {
        let Attributes {
            src: a, weights: b, ..
        } = self.op.attributes().unwrap();
        (self.integer(Arg::SRC, factors[0], src) - i128::from(a.zero_point))
            * (self.integer(Arg::Weights, factors[1], weights) - i128::from(b.zero_point))
    }

    fn answer(&self, index: &[usize]) -> Fraction {
        let src = |desc, index: &[usize]| self.integer(Arg::SRC, desc, index);
        let extreme = |it: Option<i128>, sign| it.map_or((sign, 0), |x| (x, 1));
        match &self.op {
            Op::Matmul(op) => {
                let (mut left, mut right, last) = (index.to_vec(), index.to_vec(), index.len() - 1);
                let terms = (0..*op.src.dims().last().unwrap()).map(|k| {
                    (left[last], right[last - 1]) = (k, k);
                    self.product([&op.src, &op.weights], &left, &right)
                });
                self.after_sum(terms.sum(), index, index)
            }
            Op::Convolution(op) => {
                let (inputs, mut sum) = (op.weights.dims()[1], 0);
                let first = index[1] / (op.dst.dims()[1] / op.groups) * inputs;
                let shapes = [op.weights.dims(), op.src.dims(), index].map(|it| &it[2..]);
                for_each_tap(&op.window, shapes, op.transposed, |tap, pixel| {
                    let [mut left, mut right] = [pixel, tap].map(|it| [&index[..2], it].concat());
                    for input in 0..inputs {
                        (left[1], right[0], right[1]) = (first + input, index[1], input);
                        sum += self.product([&op.src, &op.weights], &left, &right);
                    }
                });
                self.after_sum(sum, &index[1..2], index)
            }
            Op::Eltwise(op) => (activate(op.activation, src(&op.src, index)), 1),
            Op::Binary(op) => combine(
                op.kind,
                src(&op.src, index),
                self.integer(Arg::Src(1), &op.src1, index),
            ),
            Op::Sum(op) => {
                let terms = op.srcs.iter().zip(&op.scales).enumerate();
                (
                    terms
                        .map(|(i, (src, &scale))| {
                            scale as i128 * self.integer(Arg::Src(i), src, index)
                        })
                        .sum(),
                    1,
                )
            }
            Op::Pooling(op) => {
                let (shapes, mut met) =
                    ([&op.kernel, &op.src.dims()[2..], &index[2..]], Vec::new());
                for_each_tap(&op.window, shapes, false, |_, pixel| {
                    met.push(src(&op.src, &[&index[..2], pixel].concat()));
                });
                let count = match op.kind {
                    PoolingKind::Max => return extreme(met.into_iter().max(), -1),
                    PoolingKind::Average => met.len().max(1),
                    _ => op.kernel.iter().product(),
                };
                (met.iter().sum(), count as i128)
            }
            Op::Reduction(op) => {
                let sizes = op.src.dims().iter().zip(op.dst.dims());
                let block: Vec<_> = sizes
                    .map(|(&from, &to)| if to == 1 { from } else { 1 })
                    .collect();
                let (mut terms, mut at) = (Vec::new(), index.to_vec());
                TensorDesc::new(U8, &block)
                    .unwrap()
                    .for_each_index(|within| {
                        (0..at.len()).for_each(|axis| at[axis] = index[axis] + within[axis]);
                        terms.push(src(&op.src, &at));
                    });
                match op.kind {
                    ReductionKind::Sum => (terms.iter().sum(), 1),
                    ReductionKind::Mean => (terms.iter().sum(), terms.len() as i128),
                    ReductionKind::Min => extreme(terms.into_iter().min(), 1),
                    ReductionKind::Max => extreme(terms.into_iter().max(), -1),
                    _ => (terms.iter().map(|x| x.abs()).sum(), 1),
                }
            }
            Op::Resampling(op) => {
                let sizes = op.src.dims().iter().zip(op.dst.dims()).zip(index);
                let nearest = sizes.map(|((from, to), i)| (2 * i + 1) * from / (2 * to));
                (src(&op.src, &nearest.collect::<Vec<_>>()), 1)
            }
            Op::Reorder(op) => {
                let [from, to] = [&op.src_quantization, &op.dst_quantization]
                    .map(|it| i128::from(it.zero_point));
                (src(&op.src, index) - from + to, 1)
            }
            Op::Concat(op) => {
                let (mut at, mut part) = (index.to_vec(), 0);
                while at[op.axis] >= op.srcs[part].dims()[op.axis] {
                    (at[op.axis], part) = (at[op.axis] - op.srcs[part].dims()[op.axis], part + 1);
                }
                (self.integer(Arg::Src(part), &op.srcs[part], &at), 1)
            }
            op => panic!("{op} has no exact answers"),
        }
    }
}

/// Whether `actual` is the answer, as nearly as `dst` can hold it.
fn is_right(dst: DataType, (x, over): Fraction, actual: f64) -> bool {
    let stored = |value: f64| {
        let mut bytes = [0; 8];
        dst.write(&mut bytes, 0, value);
        dst.read(&bytes, 0)
    };
    if over == 0 {
        let wanted = stored(x as f64 / 0.0);
        return wanted == actual || wanted.is_nan() && actual.is_nan();
    }
    let (below, twice_rest) = (x.div_euclid(over), 2 * x.rem_euclid(over));
    match dst {
        F32 if over == 1 => actual == f64::from(x as f32) || actual == stored(x as f64),
        F32 => (actual * over as f64 - x as f64).abs() <= 4e-7 * x.abs() as f64,
        _ => {
            twice_rest <= over && actual == stored(below as f64)
                || twice_rest >= over && actual == stored((below + 1) as f64)
        }
    }
}

/// Runs a problem on integers near their limits, and panics unless each result is exact and the
/// reference takes no other. Gives the implementation's name.
pub fn check(queue: &Queue, problem: &str) -> Result<String> {
    let (case, flag) = (
        Case::new(problem, Fill::Limits),
        Random::from_text(problem).one_in(2),
    );
    let passing = Passing {
        constant_weights: flag,
        in_place: flag,
    };
    let prepared = Prepared::new(queue, &case, passing)?;
    let (name, bytes) = (prepared.primitive.implementation(), prepared.run(queue)?);
    let (dst, mut reference) = (case.op.dst(), case.reference());
    dst.for_each_index(|index| {
        let (actual, answer) = (
            dst.data_type().read(&bytes, dst.offset(index)),
            case.answer(index),
        );
        let expected = reference.at(index);
        let is_whole = answer.1 == 1 && answer.0.abs() <= 1 << 53 && !dst.data_type().is_float();
        assert!(
            is_right(dst.data_type(), answer, actual)
                && expected.accepts(actual)
                && (!is_whole || expected.low == expected.high),
            "{name} on {}: dst{index:?} is {actual}, of {answer:?} and {expected:?}\n{problem}",
            queue.device()
        );
    });
    Ok(name.to_owned())
}
