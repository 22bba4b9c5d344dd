//! The problems. They were fixed before any tuning; add to them, but take none away.

use primula::tensor::DataType::{self, Bf16, F32, U8};

/// A name, and what a worker is asked to prepare.
pub type Named = (String, String);

/// The types and quantisation of a product with `channels` outputs.
fn operands(
    data_type: DataType,
    [src, weights, dst]: [String; 3],
    channels: usize,
    depth: usize,
) -> String {
    if data_type != U8 {
        return format!(
            "src={data_type}:{src} weights={data_type}:{weights} dst={data_type}:{dst}"
        );
    }
    let scales: Vec<String> = (0..channels)
        .map(|i| format!("{:.4}", 0.008 + 0.0001 * (i % 40) as f64))
        .collect();
    let (scales, dst_scale) = (scales.join(","), 0.02 * (depth as f64).sqrt());
    format!(
        "src=u8:{src} weights=s8:{weights} dst=u8:{dst} src_scales=0.01 weights_scales={scales} dst_scales={dst_scale:.3}"
    )
}

/// One image in NHWC. No inputs means depthwise.
fn convolution(
    name: &str,
    data_type: DataType,
    [size, inputs, outputs, kernel, stride]: [usize; 5],
    post: &str,
) -> Named {
    let (out, pad, per_group) = (size / stride, kernel / 2, inputs.max(1));
    let inputs = if inputs == 0 { outputs } else { inputs };
    let shapes = [
        format!("1x{inputs}x{size}x{size}:acdb"),
        format!("{outputs}x{per_group}x{kernel}x{kernel}"),
        format!("1x{outputs}x{out}x{out}:acdb"),
    ];
    let operands = operands(data_type, shapes, outputs, per_group * kernel * kernel);
    (
        format!("{name} {kernel}×{kernel}/{stride}, {size}², {inputs}→{outputs}, {data_type}"),
        format!(
            "convolution {operands} bias=f32:{outputs} strides={stride}x{stride} pad={pad}x{pad} {post}"
        ),
    )
}

fn linear(name: &str, data_type: DataType, [m, n, k]: [usize; 3], post: &str) -> Named {
    let operands = operands(
        data_type,
        [format!("{m}x{k}"), format!("{k}x{n}"), format!("{m}x{n}")],
        n,
        k,
    );
    (
        format!("{name} {m}×{n}×{k}, {data_type}"),
        format!("matmul {operands} bias=f32:{n} {post}"),
    )
}

fn other(name: &str, problem: &str) -> Named {
    (name.to_owned(), problem.to_owned())
}

/// Weights are constants, but for those of attention, which have a batch.
pub fn suite() -> Vec<Named> {
    let (relu, residual, relu6) = ("post=relu", "post=sum post=relu", "post=clip:0:6");
    let pooling = |data_type: &str| {
        let tensors = format!("src={data_type}:1x64x112x112:acdb dst={data_type}:1x64x56x56:acdb");
        other(
            &format!("ResNet max pooling, {data_type}"),
            &format!("pooling kind=max {tensors} kernel=3x3 strides=2x2 pad=1x1"),
        )
    };
    vec![
        convolution("ResNet", F32, [224, 3, 64, 7, 2], relu),
        convolution("ResNet", F32, [56, 64, 64, 3, 1], relu),
        convolution("ResNet", F32, [56, 64, 256, 1, 1], residual),
        convolution("ResNet", F32, [28, 256, 256, 3, 2], relu),
        convolution("ResNet", F32, [14, 1024, 256, 1, 1], relu),
        convolution("ResNet", F32, [7, 512, 512, 3, 1], relu),
        convolution("ResNet", Bf16, [28, 128, 128, 3, 1], relu),
        convolution("ResNet", Bf16, [28, 512, 1024, 1, 2], ""),
        convolution("ResNet", Bf16, [7, 512, 2048, 1, 1], residual),
        convolution("ResNet", U8, [224, 3, 64, 7, 2], relu),
        convolution("ResNet", U8, [56, 256, 64, 1, 1], relu),
        convolution("ResNet", U8, [28, 128, 512, 1, 1], residual),
        convolution("ResNet", U8, [14, 256, 256, 3, 1], relu),
        convolution("MobileNet depthwise", F32, [112, 0, 32, 3, 1], relu6),
        convolution("MobileNet depthwise", F32, [56, 0, 144, 3, 2], relu6),
        convolution("MobileNet depthwise", Bf16, [28, 0, 192, 3, 1], relu6),
        convolution("MobileNet depthwise", U8, [14, 0, 576, 3, 1], relu6),
        convolution("MobileNet", F32, [56, 24, 144, 1, 1], relu6),
        convolution("MobileNet", U8, [14, 576, 96, 1, 1], ""),
        linear("ResNet classifier", F32, [1, 1000, 2048], ""),
        linear("BERT projection", F32, [128, 768, 768], ""),
        linear("BERT with GELU", F32, [128, 3072, 768], "post=gelu_erf"),
        linear("BERT with GELU", Bf16, [384, 3072, 768], "post=gelu_erf"),
        linear("BERT output", U8, [128, 768, 3072], ""),
        other(
            "BERT attention scores, f32",
            "matmul src=f32:12x128x64 weights=f32:12x64x128:acb dst=f32:12x128x128",
        ),
        other(
            "BERT attention values, bf16",
            "matmul src=bf16:12x128x128 weights=bf16:12x128x64 dst=bf16:12x128x64",
        ),
        linear("Decoding", F32, [4, 2048, 2048], ""),
        linear("Decoding", Bf16, [1, 4096, 4096], ""),
        linear("Decoding with SiLU", Bf16, [8, 5632, 2048], "post=swish"),
        linear("Decoding", U8, [1, 11008, 4096], ""),
        linear("Decoding", U8, [16, 4096, 4096], ""),
        other("BERT softmax, f32", "softmax src=f32:12x128x128"),
        other("Decoding softmax 8×32000, bf16", "softmax src=bf16:8x32000"),
        other(
            "BERT layer norm, f32",
            "layer_norm src=f32:384x768 scale=true shift=true",
        ),
        other(
            "Decoding RMS norm 32×4096, bf16",
            "rms_norm src=bf16:32x4096 scale=true",
        ),
        pooling("f32"),
        pooling("u8"),
        other(
            "ResNet average pooling, f32",
            "pooling kind=average src=f32:4x2048x7x7:acdb dst=f32:4x2048x1x1:acdb kernel=7x7",
        ),
        other("BERT GELU, f32", "eltwise kind=gelu_erf src=f32:128x3072"),
        other(
            "ResNet ReLU, f32",
            "eltwise kind=relu src=f32:1x256x56x56:acdb",
        ),
    ]
}

/// Other sizes, layouts and operations than the suite has, to show where a rule does not carry over.
pub fn wider() -> Vec<Named> {
    let (relu, residual) = ("post=relu", "post=sum post=relu");
    let mut cases = Vec::new();
    for data_type in [F32, Bf16, U8] {
        cases.extend([
            convolution("Stem", data_type, [224, 3, 32, 3, 2], relu),
            convolution("Patches", data_type, [96, 3, 192, 5, 4], ""),
            convolution("Dense", data_type, [80, 16, 16, 3, 1], relu),
            convolution("Dense", data_type, [35, 48, 96, 5, 1], relu),
            convolution("Dense", data_type, [20, 160, 160, 3, 1], "post=swish"),
            convolution("Dense", data_type, [112, 32, 16, 1, 1], ""),
            convolution("Dense", data_type, [112, 16, 96, 1, 1], "post=hardswish"),
            convolution("Dense", data_type, [14, 256, 1024, 1, 1], residual),
            convolution("Dense", data_type, [7, 960, 160, 1, 1], ""),
            convolution("Depthwise", data_type, [112, 0, 96, 3, 2], relu),
            convolution("Depthwise", data_type, [56, 0, 72, 3, 1], relu),
            convolution("Depthwise", data_type, [28, 0, 240, 5, 1], "post=hardswish"),
            convolution("Depthwise", data_type, [14, 0, 384, 7, 1], ""),
            convolution("Depthwise", data_type, [7, 0, 960, 3, 1], relu),
            linear("Linear", data_type, [1, 768, 768], ""),
            linear("Linear", data_type, [2, 2560, 1024], ""),
            linear("Linear", data_type, [32, 1024, 4096], ""),
            linear("Linear", data_type, [77, 512, 512], residual),
            linear("Linear", data_type, [197, 1536, 384], "post=gelu_tanh"),
            linear("Linear", data_type, [2000, 10, 300], ""),
            linear("Linear", data_type, [24, 40, 56], relu),
        ]);
    }
    cases.extend(OTHERS.map(|problem| other(problem, problem)));
    cases
}

const OTHERS: [&str; 45] = [
    "convolution src=f32:8x128x14x14:acdb weights=f32:128x128x3x3 dst=f32:8x128x14x14:acdb pad=1x1",
    "convolution src=f32:1x64x56x56 weights=f32:64x64x3x3 dst=f32:1x64x56x56 pad=1x1",
    "convolution src=f32:1x128x28x28 weights=f32:256x128x1x1 dst=f32:1x256x28x28",
    "convolution src=f32:1x128x56x56:acdb weights=f32:128x4x3x3 dst=f32:1x128x56x56:acdb pad=1x1",
    "convolution src=f32:1x256x28x28:acdb weights=f32:256x8x3x3 dst=f32:1x256x28x28:acdb pad=1x1",
    "convolution src=f32:1x96x33x33:acdb weights=f32:96x96x3x3 dst=f32:1x96x33x33:acdb pad=4x4 dilations=4x4",
    "convolution src=f32:1x80x1000:acb weights=f32:256x80x3 dst=f32:1x256x1000:acb pad=1",
    "convolution src=f32:1x32x8x16x16:acdeb weights=f32:32x32x3x3x3 dst=f32:1x32x8x16x16:acdeb pad=1x1x1",
    "deconvolution src=f32:1x128x16x16:acdb weights=f32:64x128x4x4 dst=f32:1x64x32x32:acdb strides=2x2 pad=1x1",
    "matmul src=f32:32x1x128 weights=f32:32x128x512:acb dst=f32:32x1x512",
    "matmul src=f32:32x1x512 weights=f32:32x512x128 dst=f32:32x1x128",
    "matmul src=bf16:32x1x128 weights=bf16:32x128x512:acb dst=bf16:32x1x512",
    "matmul src=bf16:32x1x512 weights=bf16:32x512x128 dst=bf16:32x1x128",
    "matmul src=bf16:6x197x64 weights=bf16:6x64x197:acb dst=bf16:6x197x197",
    "matmul src=u8:12x128x64 weights=s8:12x64x128:acb dst=f32:12x128x128",
    "matmul src=u8:12x128x128 weights=s8:12x128x64 dst=f32:12x128x64",
    "matmul src=s8:64x1024 weights=s8:1024x1024 dst=f32:64x1024",
    "matmul src=f32:256x16x16 weights=f32:256x16x16 dst=f32:256x16x16",
    "softmax src=f32:1x1000",
    "softmax src=f32:4096x49",
    "softmax src=bf16:12x197x197",
    "softmax src=f32:1x50257",
    "log_softmax src=f32:64x4000",
    "softmax src=f32:1x21x128x128 axis=1",
    "layer_norm src=f32:3136x96 scale=true shift=true",
    "layer_norm src=bf16:128x1024 scale=true shift=true",
    "rms_norm src=f32:1x4096 scale=true",
    "batch_norm src=f32:1x64x56x56:acdb scale=true shift=true",
    "batch_norm src=bf16:1x256x28x28 scale=true shift=true",
    "group_norm src=f32:1x320x32x32:acdb groups=32 scale=true shift=true",
    "pooling kind=max src=bf16:1x128x56x56:acdb dst=bf16:1x128x28x28:acdb kernel=2x2 strides=2x2",
    "pooling kind=max src=f32:1x64x56x56 dst=f32:1x64x28x28 kernel=3x3 strides=2x2 pad=1x1",
    "pooling kind=average src=f32:1x192x35x35:acdb dst=f32:1x192x35x35:acdb kernel=3x3 pad=1x1",
    "pooling kind=average src=u8:1x1280x7x7:acdb dst=u8:1x1280x1x1:acdb kernel=7x7",
    "pooling kind=average src=f32:1x2048x7x7 dst=f32:1x2048x1x1 kernel=7x7",
    "eltwise kind=relu src=bf16:128x3072",
    "eltwise kind=relu src=s8:128x3072",
    "eltwise kind=swish src=bf16:8x11008",
    "eltwise kind=tanh src=f32:64x1024",
    "binary kind=add src=bf16:128x768 src1=bf16:128x768",
    "binary kind=mul src=f32:1x96x28x28:acdb src1=f32:1x96x1x1",
    "reduction kind=mean src=f32:512x768 dst=f32:512x1",
    "resampling kind=linear src=f32:1x64x32x32:acdb dst=f32:1x64x64x64:acdb",
    "reorder src=f32:1x64x56x56 dst=f32:1x64x56x56:acdb",
    "reorder src=f32:128x3072 dst=u8:128x3072 dst_scales=0.05",
];

pub fn square() -> Vec<Named> {
    vec![other(
        "matmul 1024³, f32",
        "matmul src=f32:1024x1024 weights=f32:1024x1024 dst=f32:1024x1024",
    )]
}

/// Row-major; `T` marks a transposed factor.
pub fn sgemm() -> Vec<Named> {
    let squares = [64, 100, 128, 256, 500, 1024, 2048].map(|side| ([side; 3], "NN"));
    let others = [
        ([512, 512, 512], "NT"),
        ([512, 512, 512], "TN"),
        ([1, 3072, 3072], "NN"),
        ([1, 1000, 1024], "NT"),
        ([12, 3072, 1024], "NN"),
        ([12, 3072, 1024], "NT"),
        ([8192, 64, 64], "NN"),
        ([4096, 16, 512], "NN"),
        ([4096, 4, 1024], "NN"),
        ([64, 64, 8192], "NN"),
    ];
    sgemms(&[&squares[..], &others].concat())
}

fn sgemms(shapes: &[([usize; 3], &str)]) -> Vec<Named> {
    let named = |&([m, n, k], turns): &([usize; 3], &str)| {
        let [a, b] = [0, 1].map(|i| {
            if turns.as_bytes()[i] == b'T' {
                ":ba"
            } else {
                ""
            }
        });
        (
            format!("{m}×{n}×{k} {turns}"),
            format!("matmul src=f32:{m}x{k}{a} weights=f32:{k}x{n}{b} dst=f32:{m}x{n}"),
        )
    };
    shapes.iter().map(named).collect()
}

pub fn sgemm_wider() -> Vec<Named> {
    sgemms(&[
        ([16, 16, 16], "NN"),
        ([32, 32, 32], "NN"),
        ([72, 72, 72], "NN"),
        ([96, 96, 96], "NT"),
        ([200, 200, 200], "NN"),
        ([333, 333, 333], "TT"),
        ([768, 768, 768], "NN"),
        ([1500, 1500, 1500], "NN"),
        ([1, 512, 512], "NN"),
        ([1, 1000, 2000], "NN"),
        ([1, 4096, 1024], "NT"),
        ([3, 2000, 2000], "NN"),
        ([11, 1000, 3000], "NN"),
        ([13, 4096, 512], "NN"),
        ([14, 700, 700], "NT"),
        ([40, 2048, 1024], "NN"),
        ([3000, 1, 1000], "NN"),
        ([3000, 12, 1000], "NN"),
        ([2048, 32, 2048], "NN"),
        ([10000, 8, 8], "NN"),
        ([5000, 24, 100], "NN"),
        ([2000, 32, 500], "TN"),
        ([1000, 1000, 16], "NN"),
    ])
}

/// `cblas_sgemm` and `cblas_dgemm`.
pub fn small() -> Vec<Named> {
    let plain = [3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 28, 32].map(|side| ([side; 3], "NN"));
    let turned = [4, 9, 16, 32].map(|side| [([side; 3], "NT"), ([side; 3], "TN")]);
    let singles = sgemms(&[&plain[..], turned.as_flattened()].concat());
    let typed = |data_type| {
        let named = move |(name, problem): &Named| {
            (
                format!("{name}, {data_type}"),
                problem.replace("f32", data_type),
            )
        };
        singles.iter().map(named)
    };
    ["f32", "f64"].into_iter().flat_map(typed).collect()
}

/// With constant values, as MKL's optimised handle has them, and with values given on each call.
pub fn spmv() -> Vec<Named> {
    let mut cases = Vec::new();
    for (name, matrix) in [
        ("7-point stencil on 100³", "stencil"),
        ("power-law rows, 200,000²", "uneven"),
    ] {
        for data_type in ["f32", "f64"] {
            for values in ["constant", "changing"] {
                cases.push((
                    format!("{name}, {data_type}, {values} values"),
                    format!("{matrix} {data_type} {values}"),
                ));
            }
        }
    }
    cases
}
