//! Random problems of the operations that a language model adds.

use primula::tensor::DataType::{self, *};

use super::Random;
use super::problems::{any_type, narrower, partner, post_ops, quantization, shape, size, tensor};

fn float(r: &mut Random) -> DataType {
    r.pick(&[F32, F32, F32, Bf16, Bf16, F16])
}

/// Floats that may stand beside each other, and mostly are of one type.
fn floats<const N: usize>(r: &mut Random) -> [DataType; N] {
    let usual = if r.one_in(12) { F64 } else { float(r) };
    [(); N].map(|()| {
        if usual != F64 && r.one_in(8) {
            float(r)
        } else {
            usual
        }
    })
}

fn indices(r: &mut Random, dims: &[usize]) -> String {
    let data_type = r.pick(&[S32, S32, S64]);
    tensor(r, data_type, dims).to_string()
}

pub fn small_weights(r: &mut Random) -> String {
    let limits = r.pick(&[
        [1, 200, 300],
        [4, 140, 200],
        [14, 70, 500],
        [70, 70, 70],
        [20, 40, 1700],
    ]);
    let [m, n, mut k] = limits.map(|most| size(r, most));
    let group = r.pick(&[1, 5, 8, 32, 32, 32, 64]);
    if r.one_in(2) {
        k = k.next_multiple_of(group.max(8));
    }
    let batch: Vec<usize> = (0..r.pick(&[0, 0, 0, 1, 2])).map(|_| size(r, 3)).collect();
    let with_batch =
        |r: &mut Random, matrix: [usize; 2]| narrower(r, &[&batch[..], &matrix].concat(), 2);
    let (src_type, dst) = (
        r.pick(&[F32, F32, F32, Bf16, F16, U8]),
        [&batch[..], &[m, n]].concat(),
    );
    let weights_type = if src_type == U8 {
        S8
    } else {
        r.pick(&[Bf16, F16, S8, S8, U8, S4, U4, U4])
    };
    let (dst_type, [src, weights]) = (
        partner(r, F32),
        [[m, k], [k, n]].map(|it| with_batch(r, it)),
    );
    let mut text = format!(
        "matmul src={} weights={} dst={}",
        tensor(r, src_type, &src),
        tensor(r, weights_type, &weights),
        tensor(r, dst_type, &dst)
    );
    let groups = if src_type != U8 && k > 0 && !r.one_in(3) {
        k.div_ceil(group)
    } else {
        1
    };
    let zero_type = r.pick(&[weights_type, U8, F16]);
    for (key, data_type, matrix, is_wanted) in [
        (
            "weights_scales",
            float(r),
            [groups, n],
            groups > 1 || r.one_in(2),
        ),
        (
            "weights_zero",
            zero_type,
            [r.pick(&[groups, groups, 1]), n],
            src_type != U8 && r.one_in(3),
        ),
        ("src_scales", float(r), [m, 1], r.one_in(4)),
        ("dst_scales", float(r), [m, 1], r.one_in(10)),
        ("bias", F32, [1, n], r.one_in(2)),
    ] {
        if is_wanted {
            let dims = with_batch(r, matrix);
            text += &format!(" {key}={}", tensor(r, data_type, &dims));
        }
    }
    if groups > 1 && (k % group != 0 || r.one_in(2)) {
        text += &format!(" group_size={group}");
    }
    match weights_type {
        _ if !r.one_in(3) => {}
        U4 => text += " weights_zero=8",
        _ => text += &quantization(r, "weights", weights_type, n, 0.01),
    }
    text + &post_ops(r, F32, &dst)
}

pub fn attention(r: &mut Random) -> String {
    let limits = r.pick(&[
        [1, 700, 70],
        [3, 200, 140],
        [40, 40, 40],
        [90, 200, 20],
        [140, 140, 8],
    ]);
    let [queries, keys, width] = limits.map(|most| size(r, most));
    let value_width = if r.one_in(4) {
        size(r, limits[2] + 20)
    } else {
        width
    };
    let (batch, key_heads, sharers) = (size(r, 2), r.between(1, 2), r.pick(&[1, 1, 2, 3]));
    let (heads, types) = (key_heads * sharers, floats::<5>(r));
    let mut text = "attention".to_owned();
    for (key, data_type, dims) in [
        ("query", types[0], [batch, heads, queries, width]),
        ("key", types[1], [batch, key_heads, keys, width]),
        ("value", types[2], [batch, key_heads, keys, value_width]),
        ("dst", types[3], [batch, heads, queries, value_width]),
    ] {
        text += &format!(" {key}={}", tensor(r, data_type, &dims));
    }
    if r.one_in(3) {
        let (data_type, dims) = (
            r.pick(&[types[4], U8]),
            narrower(r, &[batch, heads, queries, keys], 0),
        );
        text += &format!(" mask={}", tensor(r, data_type, &dims));
    }
    if r.one_in(3) {
        let dims = narrower(r, &[batch], 0);
        text += &format!(" lengths={}", indices(r, &dims));
    }
    text += r.pick(&["", " causal=true"]);
    text + r.pick(&["", "", "", " scale=0.7", " scale=-0.3", " softcap=2.5"])
}

pub fn rotary(r: &mut Random) -> String {
    let dims = [
        size(r, 2),
        size(r, 9),
        size(r, 20),
        r.pick(&[2, 7, 64, 64, 130, 2200]),
    ];
    let (pairs, types) = (
        if r.one_in(3) {
            size(r, dims[3] / 2)
        } else {
            dims[3] / 2
        },
        floats::<4>(r),
    );
    let (table, positions) = match r.one_in(2) {
        true => (narrower(r, &[dims[0], dims[2], pairs], 1), String::new()),
        false => {
            let each = narrower(r, &[dims[0], dims[2]], 0);
            (
                vec![size(r, 30), pairs],
                format!(" positions={}", indices(r, &each)),
            )
        }
    };
    let src = tensor(r, types[0], &dims);
    let dst = if r.one_in(2) {
        src
    } else {
        tensor(r, types[1], &dims)
    };
    let [cos, sin] = [2, 3].map(|i| tensor(r, types[i], &table));
    format!(
        "rotary src={src} cos={cos} sin={sin} dst={dst}{positions} interleaved={}",
        r.one_in(2)
    )
}

pub fn gather(r: &mut Random) -> String {
    let (from, data_type) = (shape(r, 1, 4), any_type(r));
    let places: Vec<usize> = (0..r.pick(&[1, 1, 2, 3])).map(|_| size(r, 6)).collect();
    let (axis, dst_type) = (r.between(0, from.len() - 1), partner(r, data_type));
    let to = [&from[..axis], &places, &from[axis + 1..]].concat();
    let (src, dst) = (tensor(r, data_type, &from), tensor(r, dst_type, &to));
    format!(
        "gather src={src} indices={} dst={dst} axis={axis}",
        indices(r, &places)
    )
}

pub fn append(r: &mut Random) -> String {
    let (to, data_type) = (shape(r, 2, 5), any_type(r));
    let (axis, src_type, mut from) = (
        r.between(1, to.len() - 1),
        partner(r, data_type),
        to.clone(),
    );
    from[axis] = size(r, to[axis] + 1);
    let (src, dst, each) = (
        tensor(r, src_type, &from),
        tensor(r, data_type, &to),
        narrower(r, &to[..1], 0),
    );
    format!(
        "append src={src} lengths={} dst={dst} axis={axis}",
        indices(r, &each)
    )
}

pub fn argmax(r: &mut Random) -> String {
    let (mut dims, data_type) = (shape(r, 1, 5), any_type(r));
    let any = r.between(0, dims.len() - 1);
    let axis = r.pick(&[any, dims.len() - 1]);
    dims[axis] = dims[axis].max(1);
    let src = tensor(r, data_type, &dims);
    dims[axis] = 1;
    format!(
        "{} src={src} dst={} axis={axis}",
        r.pick(&["argmax", "argmin"]),
        tensor(r, S32, &dims)
    )
}
