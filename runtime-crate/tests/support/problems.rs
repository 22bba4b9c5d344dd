//! Random problem strings, small enough for the reference: ragged, sometimes empty, in any layout.

use primula::op::{
    ActivationKind, BinaryKind, NormalizationKind, PoolingKind, ReductionKind, ResamplingKind,
};
use primula::tensor::DataType::{self, *};
use primula::tensor::TensorDesc;

use super::{Random, decoding};

pub type Generator = fn(&mut Random) -> String;

pub const GENERATORS: &[(&str, Generator)] = &[
    ("matmul", matmul),
    ("inner_product", inner_product),
    ("convolution", convolution),
    ("depthwise", depthwise),
    ("deconvolution", deconvolution),
    ("eltwise", eltwise),
    ("binary", binary),
    ("softmax", softmax),
    ("normalization", normalization),
    ("pooling", pooling),
    ("reduction", reduction),
    ("resampling", resampling),
    ("reorder", reorder),
    ("concat", concat),
    // From here on, they are not compared with oneDNN.
    ("sparse", sparse),
    ("select", select),
    ("sum", sum),
    ("small_weights", decoding::small_weights),
    ("attention", decoding::attention),
    ("rotary", decoding::rotary),
    ("gather", decoding::gather),
    ("append", decoding::append),
    ("argmax", decoding::argmax),
];

/// `count` problems of the generator with this name.
pub fn named(name: &str, seed: u64, count: usize) -> Vec<String> {
    let (_, generate) = GENERATORS
        .iter()
        .find(|entry| entry.0 == name)
        .expect("a generator's name");
    let mut random = Random::from_text(&format!("{name}{seed}"));
    (0..count).map(|_| generate(&mut random)).collect()
}

/// `count` problems of each generator.
pub fn all(seed: u64, count: usize) -> Vec<String> {
    GENERATORS
        .iter()
        .flat_map(|(name, _)| named(name, seed, count))
        .collect()
}

/// At most `most`; often at or next to a multiple of a vector, and now and then zero.
pub(super) fn size(r: &mut Random, most: usize) -> usize {
    let size = match r.between(0, 79) {
        0 => 0,
        1..=9 => 1,
        10..=22 => r.between(2, 8),
        23..=45 => 16 * r.between(1, most.div_ceil(16)) + r.pick(&[0, 1, 1, 1, 2]) - 1,
        _ => r.between(1, most),
    };
    size.min(most)
}

/// Up to `rank` dimensions, of which one can be long.
pub(super) fn shape(r: &mut Random, least_rank: usize, rank: usize) -> Vec<usize> {
    let rank = r.between(least_rank, rank);
    let mut dims: Vec<usize> = (0..rank)
        .map(|_| size(r, [1, 40, 18, 6, 4, 3][rank - 1]))
        .collect();
    let any = r.between(0, rank - 1);
    let (axis, most) = (
        r.pick(&[any, rank - 1]),
        r.pick(&[70, 70, 300, 3000 / rank.pow(2)]),
    );
    dims[axis] = size(r, most);
    dims
}

/// A tensor that is row-major, channels-last, permuted or padded.
pub(super) fn tensor(r: &mut Random, data_type: DataType, dims: &[usize]) -> TensorDesc {
    let mut order: Vec<usize> = (0..dims.len()).collect();
    match r.between(0, 9) {
        0..=2 if dims.len() > 1 => order[1..].rotate_left(1),
        3..=4 => (1..dims.len()).for_each(|i| order.swap(i, r.between(0, i))),
        _ => {}
    }
    let (padded, mut strides) = (r.one_in(5), vec![0; dims.len()]);
    let mut stride = if r.one_in(25) { 2 } else { 1 };
    for &axis in order.iter().rev() {
        strides[axis] = stride;
        stride *= dims[axis].max(1) + if padded { r.between(0, 2) } else { 0 };
    }
    TensorDesc::strided(data_type, dims, &strides).unwrap()
}

/// A shape that broadcasts to `dims`, with at least `kept` dimensions, the last `kept` unchanged.
pub(super) fn narrower(r: &mut Random, dims: &[usize], kept: usize) -> Vec<usize> {
    let free = dims.len() - kept;
    let skipped = if r.one_in(3) {
        r.between(0, free.min(dims.len() - 1))
    } else {
        0
    };
    (skipped..dims.len())
        .map(|axis| {
            if axis < free && r.one_in(3) {
                1
            } else {
                dims[axis]
            }
        })
        .collect()
}

pub(super) fn any_type(r: &mut Random) -> DataType {
    r.pick(&[
        F32, F32, F32, F32, F32, F32, Bf16, Bf16, Bf16, F16, F16, S8, U8, S32, F64,
    ])
}

/// A type that may stand beside `data_type`.
pub(super) fn partner(r: &mut Random, data_type: DataType) -> DataType {
    if data_type == F64 || !r.one_in(3) {
        data_type
    } else {
        r.pick(&[F32, F32, Bf16, F16, S8, U8, S32])
    }
}

fn src_and_dst(r: &mut Random, from: &[usize], to: &[usize]) -> String {
    let src_type = any_type(r);
    let (src, dst_type) = (tensor(r, src_type, from), partner(r, src_type));
    let dst = if from == to && !r.one_in(3) {
        src.with_data_type(dst_type)
    } else {
        tensor(r, dst_type, to)
    };
    format!("src={src} dst={dst}")
}

fn activation(r: &mut Random) -> String {
    use ActivationKind::*;
    match r.pick(ActivationKind::ALL) {
        kind @ (Relu | Swish | Elu | Linear) if r.one_in(2) => {
            format!("{kind}:{}:0.25", r.pick(&[0.125, 1.7, -0.5]))
        }
        Clip if r.one_in(2) => "clip:-1.5:0.75".to_owned(),
        Pow => format!("pow:0.5:{}", r.pick(&[2.0, 3.0, 0.5, -1.0, 1.5])),
        kind => kind.to_string(),
    }
}

fn list(sizes: &[usize]) -> String {
    sizes
        .iter()
        .map(usize::to_string)
        .collect::<Vec<_>>()
        .join("x")
}

/// Scales near `scale`, and perhaps a zero point.
pub(super) fn quantization(
    r: &mut Random,
    operand: &str,
    data_type: DataType,
    channels: usize,
    scale: f64,
) -> String {
    let count = if channels > 0 && r.one_in(2) {
        channels
    } else {
        1
    };
    let scales: Vec<String> = (0..count)
        .map(|_| format!("{:.4}", scale * r.real(0.5, 1.5)))
        .collect();
    let zero = match data_type {
        _ if !r.one_in(if operand == "weights" { 6 } else { 2 }) => 0,
        U8 => r.between(0, 255) as i32,
        S8 | S32 => r.between(0, 255) as i32 - 128,
        _ => 0,
    };
    format!(
        " {operand}_scales={} {operand}_zero={zero}",
        scales.join(",")
    )
}

/// None, the usual ones, or any; their operands may stand beside `float`.
pub(super) fn post_ops(r: &mut Random, float: DataType, dst: &[usize]) -> String {
    let mut text = String::new();
    text += r.pick(&[
        "",
        "",
        "",
        " post=relu",
        " post=sum post=relu",
        " post=clip",
        " post=sum:0.5",
    ]);
    for _ in 0..r.pick(&[0, 0, 0, 1, 1, 2]) {
        let (operand_type, dims) = (partner(r, float), narrower(r, dst, 0));
        text += &match r.one_in(2) {
            true => format!(" post={}", activation(r)),
            false => format!(
                " post={}:{}",
                r.pick(BinaryKind::ALL),
                tensor(r, operand_type, &dims)
            ),
        };
    }
    text
}

/// The operands and attributes of a matmul or convolution.
fn product(
    r: &mut Random,
    [src, weights, dst]: [&[usize]; 3],
    channels: usize,
    bias: &[usize],
) -> String {
    let src_type = r.pick(&[F32, F32, F32, F32, Bf16, Bf16, F16, F64, U8, U8, S8]);
    let (weights_type, float) = if src_type.is_float() {
        (src_type, src_type)
    } else {
        (S8, F32)
    };
    let dst_type = if src_type.is_float() {
        partner(r, src_type)
    } else {
        r.pick(&[F32, U8, U8, S8, S32, Bf16])
    };
    let mut text = format!(
        "src={} weights={} dst={}",
        tensor(r, src_type, src),
        tensor(r, weights_type, weights),
        tensor(r, dst_type, dst)
    );
    if !r.one_in(3) {
        let bias_type = partner(r, float);
        text += &format!(" bias={}", tensor(r, bias_type, bias));
    }
    text += &post_ops(r, float, dst);
    if (weights_type == S8) != r.one_in(8) {
        let scale = if weights_type == S8 { 0.01 } else { 1.0 };
        text += &quantization(r, "src", src_type, 1, scale);
        text += &quantization(r, "weights", weights_type, channels, scale);
    }
    if !dst_type.is_float() && !r.one_in(4) {
        text += &quantization(r, "dst", dst_type, 1, 0.1);
    }
    text
}

fn matmul(r: &mut Random) -> String {
    let limits = r.pick(&[
        [40, 70, 70],
        [40, 70, 70],
        [140, 140, 40],
        [3, 300, 200],
        [150, 5, 200],
        [14, 40, 1300],
    ]);
    let [m, n, k] = limits.map(|most| size(r, most));
    let batch: Vec<usize> = (0..r.pick(&[0, 0, 0, 1, 1, 2]))
        .map(|_| size(r, 3))
        .collect();
    let [src, weights, dst] = [[m, k], [k, n], [m, n]].map(|matrix| [&batch[..], &matrix].concat());
    let (src, weights) = (narrower(r, &src, 2), narrower(r, &weights, 2));
    let bias = if r.one_in(4) {
        narrower(r, &dst, 0)
    } else {
        vec![n]
    };
    format!("matmul {}", product(r, [&src, &weights, &dst], n, &bias))
}

fn inner_product(r: &mut Random) -> String {
    let (batch, outputs) = (size(r, 14), size(r, 70));
    let mut features = vec![size(r, 40)];
    features.extend((0..r.between(0, 3)).map(|_| r.between(1, 3)));
    let [src, weights] = [batch, outputs].map(|first| [&[first], &features[..]].concat());
    format!(
        "inner_product {}",
        product(r, [&src, &weights, &[batch, outputs]], outputs, &[outputs])
    )
}

/// A window's fields, and the sizes of its input, kernel and output.
fn window(r: &mut Random) -> (String, [Vec<usize>; 3]) {
    let (rank, pointwise) = (r.pick(&[1, 2, 2, 2, 3]), r.one_in(6));
    let axes: Vec<[usize; 7]> = (0..rank)
        .map(|_| {
            let kernel = if pointwise {
                1
            } else {
                r.pick(&[1, 2, 3, 3, 3, 7 - rank])
            };
            let (stride, dilation) = (r.pick(&[1, 1, 1, 2, 2, 3]), r.pick(&[1, 1, 1, 1, 2, 3]));
            let extent: usize = (kernel - 1) * dilation + 1;
            let [before, after] =
                [(); 2].map(|()| r.pick(&[0, 0, extent / 2, extent / 2, extent / 2, extent]));
            let input = extent.saturating_sub(before + after) + r.between(1, [36, 11, 3][rank - 1]);
            [
                input,
                kernel,
                (input + before + after - extent) / stride + 1,
                stride,
                dilation,
                before,
                after,
            ]
        })
        .collect();
    let column = |i: usize| axes.iter().map(|axis| axis[i]).collect::<Vec<_>>();
    let [strides, dilations, before, after] = [3, 4, 5, 6].map(|i| list(&column(i)));
    (
        format!("strides={strides} dilations={dilations} pad={before} pad_after={after}"),
        [0, 1, 2].map(column),
    )
}

fn image(first: usize, channels: usize, spatial: &[usize]) -> Vec<usize> {
    [&[first, channels], spatial].concat()
}

/// `channels` holds the groups, and the inputs and outputs of each.
fn grouped(r: &mut Random, name: &str, [groups, inputs, outputs]: [usize; 3]) -> String {
    let (window, [mut from, kernel, mut to]) = window(r);
    if name == "deconvolution" {
        std::mem::swap(&mut from, &mut to);
    }
    let (batch, outputs) = (size(r, 2), groups * outputs);
    let shapes = [
        image(batch, groups * inputs, &from),
        image(outputs, inputs, &kernel),
        image(batch, outputs, &to),
    ];
    let operands = product(r, shapes.each_ref().map(Vec::as_slice), outputs, &[outputs]);
    format!("{name} {operands} groups={groups} {window}")
}

fn channels(r: &mut Random) -> [usize; 3] {
    let groups = r.pick(&[1, 1, 1, 1, 2, 3]);
    [groups, size(r, 20 / groups), size(r, 72 / groups)]
}

fn convolution(r: &mut Random) -> String {
    let channels = channels(r);
    grouped(r, "convolution", channels)
}

fn deconvolution(r: &mut Random) -> String {
    let channels = channels(r);
    grouped(r, "deconvolution", channels)
}

fn depthwise(r: &mut Random) -> String {
    let channels = [size(r, 90).max(1), 1, r.pick(&[1, 1, 1, 1, 1, 2])];
    let name = if r.one_in(6) {
        "deconvolution"
    } else {
        "convolution"
    };
    grouped(r, name, channels)
}

fn eltwise(r: &mut Random) -> String {
    let dims = shape(r, 1, 6);
    format!(
        "eltwise kind={} {}",
        activation(r),
        src_and_dst(r, &dims, &dims)
    )
}

fn binary(r: &mut Random) -> String {
    let (dims, data_type) = (shape(r, 1, 6), any_type(r));
    let dst = tensor(r, data_type, &dims);
    let [src, src1] = [2, 4].map(|rarity| {
        let (dims, data_type) = (narrower(r, &dims, 0), partner(r, data_type));
        if r.one_in(rarity) {
            dst.with_data_type(data_type)
        } else {
            tensor(r, data_type, &dims)
        }
    });
    format!(
        "binary kind={} src={src} src1={src1} dst={dst}{}",
        r.pick(BinaryKind::ALL),
        post_ops(r, data_type, &dims)
    )
}

/// A source that broadcasts to `dst`.
fn source_for(r: &mut Random, dst: &TensorDesc) -> TensorDesc {
    let (dims, data_type) = (narrower(r, dst.dims(), 0), partner(r, dst.data_type()));
    if r.one_in(2) {
        dst.with_data_type(data_type)
    } else {
        tensor(r, data_type, &dims)
    }
}

fn select(r: &mut Random) -> String {
    let (dims, data_type) = (shape(r, 1, 6), any_type(r));
    let dst = tensor(r, data_type, &dims);
    let [mask, src, src1] = [(); 3].map(|()| source_for(r, &dst));
    let mask = mask.with_data_type(r.pick(&[U8, U8, mask.data_type()]));
    format!("select mask={mask} src={src} src1={src1} dst={dst}")
}

fn sum(r: &mut Random) -> String {
    let (dims, data_type, count) = (shape(r, 1, 6), any_type(r), r.pick(&[1, 2, 3, 3, 5, 16]));
    let (dst, choices) = (tensor(r, data_type, &dims), r.between(1, 4));
    let srcs: String = (0..count)
        .map(|_| format!(" src={}", source_for(r, &dst)))
        .collect();
    let scales: Vec<_> = (0..count)
        .map(|_| r.pick(&["1", "-1", "3", "0.25"][..choices]))
        .collect();
    format!("sum{srcs} dst={dst} scales={}", scales.join(","))
}

fn softmax(r: &mut Random) -> String {
    let dims = shape(r, 1, 5);
    let axis = if r.one_in(2) {
        dims.len() - 1
    } else {
        r.between(0, dims.len() - 1)
    };
    format!(
        "{} {} axis={axis}",
        r.pick(&["softmax", "softmax", "log_softmax"]),
        src_and_dst(r, &dims, &dims)
    )
}

fn normalization(r: &mut Random) -> String {
    let (kind, dims) = (r.pick(NormalizationKind::ALL), shape(r, 2, 5));
    let divisors: Vec<usize> = (1..=dims[1].max(1))
        .filter(|&groups| dims[1].is_multiple_of(groups))
        .collect();
    let groups = if kind == NormalizationKind::Group {
        r.pick(&divisors)
    } else {
        1
    };
    let operands = src_and_dst(r, &dims, &dims);
    let (float, vectors): (_, &[_]) = match operands.contains("f64") {
        true => (F64, &["false", "true", "f64"]),
        false => (
            F32,
            &["false", "false", "true", "true", "true", "bf16", "f16"],
        ),
    };
    let (scale, shift) = (r.pick(vectors), r.pick(vectors));
    let post_ops = if r.one_in(2) {
        post_ops(r, float, &dims)
    } else {
        String::new()
    };
    format!(
        "{kind} {operands} epsilon={} groups={groups} scale={scale} shift={shift}{post_ops}",
        r.pick(&[1e-5, 0.1])
    )
}

fn pooling(r: &mut Random) -> String {
    let ((window, [from, kernel, to]), batch, channels) = (window(r), size(r, 2), size(r, 90));
    let operands = src_and_dst(
        r,
        &image(batch, channels, &from),
        &image(batch, channels, &to),
    );
    format!(
        "pooling kind={} {operands} kernel={} {window}",
        r.pick(PoolingKind::ALL),
        list(&kernel)
    )
}

fn reduction(r: &mut Random) -> String {
    let from = shape(r, 1, 6);
    let to: Vec<usize> = from
        .iter()
        .map(|&dim| if r.one_in(2) { 1 } else { dim })
        .collect();
    format!(
        "reduction kind={} {}",
        r.pick(ReductionKind::ALL),
        src_and_dst(r, &from, &to)
    )
}

fn resampling(r: &mut Random) -> String {
    let (rank, batch, channels) = (r.between(1, 3), size(r, 2), size(r, 70));
    let [from, to] = [(); 2].map(|()| {
        (0..rank)
            .map(|_| r.between(1, [40, 12, 5][rank - 1]))
            .collect::<Vec<_>>()
    });
    let operands = src_and_dst(
        r,
        &image(batch, channels, &from),
        &image(batch, channels, &to),
    );
    format!("resampling kind={} {operands}", r.pick(ResamplingKind::ALL))
}

fn reorder(r: &mut Random) -> String {
    let (dims, from) = (shape(r, 1, 6), any_type(r));
    let (to, axis) = (
        if r.one_in(3) { from } else { any_type(r) },
        r.between(0, dims.len() - 1),
    );
    let mut text = format!(
        "reorder src={} dst={} axis={axis}",
        tensor(r, from, &dims),
        tensor(r, to, &dims)
    );
    for (operand, data_type) in [("src", from), ("dst", to)] {
        if r.one_in(if data_type.is_float() { 10 } else { 2 }) {
            text += &quantization(r, operand, data_type, dims[axis], 0.05);
        }
    }
    text
}

fn concat(r: &mut Random) -> String {
    let (mut dims, data_type) = (shape(r, 1, 5), any_type(r));
    let (axis, mut text, mut total) = (r.between(0, dims.len() - 1), "concat".to_owned(), 0);
    for _ in 0..r.between(1, 4) {
        dims[axis] = size(r, 18);
        total += dims[axis];
        let src_type = partner(r, data_type);
        text += &format!(" src={}", tensor(r, src_type, &dims));
    }
    dims[axis] = total;
    format!("{text} dst={} axis={axis}", tensor(r, data_type, &dims))
}

fn sparse(r: &mut Random) -> String {
    let (values, indices, transposed) = (r.pick(&[F32, F64]), r.pick(&[S32, S64]), r.one_in(3));
    let (rows, columns) = (size(r, 600), size(r, 600));
    let nonzeros = match r.one_in(2) {
        _ if rows * columns == 0 => 0,
        true => rows * r.between(1, 9),
        false => size(r, 9000),
    };
    let width: &[usize] = if r.one_in(3) { &[size(r, 80)] } else { &[] };
    let lengths = if transposed {
        [rows, columns]
    } else {
        [columns, rows]
    };
    let [src, dst] = lengths.map(|length| tensor(r, values, &[&[length], width].concat()));
    format!(
        "sparse_matmul matrix={values}:{indices}:{rows}x{columns}x{nonzeros} src={src} dst={dst} \
         transposed={transposed} alpha={} beta={}",
        r.pick(&[1.0, 1.0, -0.75]),
        r.pick(&[0.0, 0.0, 1.0, 0.5])
    )
}
