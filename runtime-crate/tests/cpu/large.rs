//! Problems large enough to be cut into blocks and shared by threads.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hasher};

use crate::support::{Case, Fill, Passing, Prepared, Random};
use crate::{count, queue, seed};

const CHECKED_ELEMENTS: usize = 400;

const FIXED: &[&str] = &[
    "eltwise kind=gelu_erf src=bf16:301x1003",
    "eltwise kind=relu src=bf16:301x1003",
    "eltwise kind=relu src=s8:301x1003@1010x1",
    "binary kind=mul src=f32:3x67x41x43:acdb src1=f32:1x67x1x1 dst=f32:3x67x41x43",
    "matmul src=f32:900x900 weights=f32:900x270 dst=f32:900x270",
    "matmul src=bf16:5x1x131 weights=bf16:5x131x203:acb dst=bf16:5x1x203",
    "convolution src=u8:2x3x99x97:acdb weights=s8:32x3x3x3 dst=f32:2x32x50x49:acdb strides=2x2 pad=1x1",
    "convolution src=bf16:2x3x99x97:acdb weights=bf16:32x3x3x3 dst=f32:2x32x50x49:acdb strides=2x2 pad=1x1",
    "pooling kind=average src=u8:3x1100x7x7:acdb dst=u8:3x1100x1x1:acdb kernel=7x7",
    "softmax src=f32:700x131",
    "softmax src=f32:2x21x61x63 axis=1",
    "softmax src=bf16:3x50021",
    "log_softmax src=f32:5x21x61x63 axis=1",
    "layer_norm src=f32:203x771 scale=true shift=true",
    "rms_norm src=bf16:33x4100 scale=true",
    "batch_norm src=f32:3x35x41x43 scale=true",
    "group_norm src=f32:2x96x33x35:acdb groups=8 scale=true shift=true",
    "group_norm src=bf16:2x96x33x35 groups=32",
    "reduction kind=sum src=f32:700001 dst=f32:1",
    "reduction kind=norm_l2 src=f32:9001x37 dst=f32:1x37",
    "reduction kind=max src=bf16:37x9001 dst=bf16:37x1",
    "resampling kind=linear src=f32:2x35x31x33 dst=f32:2x35x70x61",
    "resampling kind=nearest src=u8:2x35x31x33:acdb dst=u8:2x35x62x66:acdb",
    "reorder src=f32:3x67x41x43 dst=u8:3x67x41x43:acdb dst_scales=0.1 dst_zero=100",
    "concat src=f32:40x3001 src=bf16:40x1999 dst=f32:40x5000 axis=1",
    "pooling kind=max src=u8:2x72x57x59:acdb dst=u8:2x72x29x30:acdb kernel=3x3 strides=2x2 pad=1x1",
    "pooling kind=average src=f32:2x37x57x59 dst=f32:2x37x29x30 kernel=3x3 strides=2x2 pad=1x1",
    "pooling kind=average src=f32:3x1000x7x7 dst=f32:3x1000x1x1 kernel=7x7",
    "sparse_matmul matrix=f32:s32:30000x30000x150000 src=f32:30000 dst=f32:30000",
    "sparse_matmul matrix=f64:s64:9000x7000x90000 src=f64:9000 dst=f64:7000 transposed=true beta=2",
    "sparse_matmul matrix=f32:s32:3000x2000x40000 src=f32:2000x70 dst=f32:3000x70",
];

/// The types of `src`, the weights and `dst`, and the fields that follow the operands.
fn types(r: &mut Random, channels: usize) -> ([&'static str; 3], String) {
    let types = r.pick(&[
        ["f32"; 3],
        ["f32"; 3],
        ["f32"; 3],
        ["f64"; 3],
        ["f16"; 3],
        ["bf16"; 3],
        ["bf16", "bf16", "f32"],
        ["u8", "s8", "u8"],
        ["s8", "s8", "f32"],
    ]);
    let post = r.pick(&["", "post=relu", "post=sum post=relu", "post=swish"]);
    let bias = if types[0] == "f64" { "f64" } else { "f32" };
    let mut fields = format!("bias={bias}:{channels} {post}");
    if types[1] == "s8" {
        let zero = r.pick(&[0, 77]);
        write!(
            fields,
            " src_scales=0.01 src_zero={zero} weights_scales=0.003"
        )
        .unwrap();
    }
    (types, fields)
}

fn matmul(r: &mut Random) -> String {
    let [batch, m, n, k] = r
        .pick(&[
            [1, 400, 400, 400],
            [1, 3, 1500, 1500],
            [1, 1, 1500, 1500],
            [1, 30, 900, 2000],
            [1, 3000, 20, 300],
            [1, 2000, 2, 700],
            [1, 70, 150, 9000],
            [1, 2700, 200, 40],
            [9, 130, 130, 70],
        ])
        .map(|most| r.between(most / 3 + 1, most));
    let ([src, weights, dst], fields) = types(r, n);
    let [a, b, c] = [5, 2, 8].map(|rarity| if r.one_in(rarity) { ":acb" } else { "" });
    format!(
        "matmul src={src}:{batch}x{m}x{k}{a} weights={weights}:{batch}x{k}x{n}{b} \
         dst={dst}:{batch}x{m}x{n}{c} {fields}"
    )
}

fn convolution(r: &mut Random) -> String {
    let [images, groups, inputs, outputs, height, width] = r
        .pick(&[
            [2, 1, 4, 70, 120, 120],
            [2, 1, 70, 130, 40, 40],
            [3, 1, 400, 200, 10, 10],
            [1, 1, 150, 150, 30, 30],
            [2, 8, 9, 9, 30, 30],
            [2, 200, 1, 1, 60, 60],
        ])
        .map(|most| r.between(most / 3 + 1, most));
    let (kernel, stride) = (r.pick(&[1, 3, 3, 3, 5]), r.pick(&[1, 1, 2]));
    let pad = r.pick(&[0, kernel / 2, kernel / 2]);
    let large = [height + 2, width + 2];
    let small = large.map(|size| (size + 2 * pad - kernel) / stride + 1);
    let (name, [h, w], [p, q]) = match r.one_in(6) {
        true => ("deconvolution", small, large),
        false => ("convolution", large, small),
    };
    let (ic, oc, layout) = (
        groups * inputs,
        groups * outputs,
        r.pick(&["", ":acdb", ":acdb"]),
    );
    let ([src, weights, dst], fields) = types(r, oc);
    format!(
        "{name} src={src}:{images}x{ic}x{h}x{w}{layout} weights={weights}:{oc}x{inputs}x{kernel}x{kernel} \
         dst={dst}:{images}x{oc}x{p}x{q}{layout} strides={stride}x{stride} pad={pad}x{pad} {fields}"
    )
}

pub fn problems() -> Vec<String> {
    let r = &mut Random::new(seed());
    let random = (0..count() / 2).flat_map(|_| [matmul(r), convolution(r)]);
    let fixed = FIXED.iter().map(|&problem| problem.to_owned());
    fixed.chain(random).collect()
}

/// With `PRIMULA_TEST_DIGESTS`, it writes a hash of each result to that file, for comparing the
/// bits of executors.
#[test]
fn samples_agree_with_the_reference() {
    let (queue, mut digests) = (queue(), String::new());
    for problem in problems() {
        let case = Case::new(&problem, Fill::Ordinary);
        for constant_weights in [false, true] {
            let passing = Passing {
                constant_weights,
                in_place: constant_weights,
            };
            let dst = Prepared::new(&queue, &case, passing).and_then(|it| it.run(&queue));
            let dst = dst.unwrap_or_else(|error| panic!("{error}\n{problem}"));
            if let Err(fault) = case.verify_sample(&dst, CHECKED_ELEMENTS) {
                panic!("{passing:?}: {fault}\n{problem}");
            }
            let mut hasher = DefaultHasher::new();
            hasher.write(&dst);
            writeln!(digests, "{:016x} {problem}", hasher.finish()).unwrap();
        }
    }
    if let Some(path) = std::env::var_os("PRIMULA_TEST_DIGESTS") {
        std::fs::write(path, digests).unwrap();
    }
}

/// The quick way to decode 4-bit weights makes sums that are 2²⁸ times too large.
#[test]
fn huge_sources_of_4_bit_weights_do_not_overflow() {
    use primula::op::{Arg, Op};
    let (queue, problem) = (crate::queue(), "matmul src=f32:1x8 weights=s4:8x2");
    let weights = queue.upload(&[0xf3_u8; 8]).unwrap();
    let product = primula::Primitive::with_constants(
        &queue,
        problem.parse::<Op>().unwrap(),
        &[(Arg::Weights, &weights)],
    );
    let huge = 2_f32.powi(120);
    let [src, dst] = [&[huge; 8][..], &[0.0; 2]].map(|it| queue.upload(it).unwrap());
    product
        .unwrap()
        .execute(&queue, &[(Arg::SRC, &src), (Arg::Dst, &dst)], &[])
        .unwrap();
    assert_eq!(
        queue.to_vec::<f32>(&dst).unwrap(),
        [24.0 * huge, -8.0 * huge]
    );
}
