//! Descriptions of the operations that a language model adds.

use super::entry::{entry, prim_status};
use super::operations::{describe_from, prim_op};
use super::tensors::{optional, prim_tensor, tensor};
use crate::op::{Append, Argmax, Attention, Gather, Rotary};

/// Describes `dst[B, H, L, E] = softmax(scale * query * key' + mask) * value`, from `query[B, H, L, D]`,
/// `key[B, heads, T, D]` and `value[B, heads, T, E]`, which are `PRIM_ARG_SRC` + 0, 1 and 2.
/// Consecutive query heads share a key head. A query that sees no key gives zeros.
///
/// `mask` may be null. It broadcasts to `[B, H, L, T]`: floats are added, and in u8 or s8 zero hides
/// a key. `lengths` may be null: s32 or s64 `[B]`, how many of the keys each entry has. With `causal`,
/// the last query sees all keys, the one before it all but the last, and so on. A null `scale` is
/// `1 / sqrt(D)`. Unless `softcap` is 0, a scaled score `x` becomes `softcap * tanh(x / softcap)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_attention(
    query: *const prim_tensor,
    key: *const prim_tensor,
    value: *const prim_tensor,
    mask: *const prim_tensor,
    lengths: *const prim_tensor,
    dst: *const prim_tensor,
    causal: bool,
    scale: *const f32,
    softcap: f32,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [query, dst], |query, dst| {
            Ok(Attention {
                mask: optional(mask, "mask")?,
                lengths: optional(lengths, "lengths")?,
                causal,
                scale: (!scale.is_null()).then(|| scale.read_unaligned()),
                softcap,
                ..Attention::new(query, tensor(key, "key")?, tensor(value, "value")?, dst)
            })
        })
    })
}

/// Describes turning pairs `(x, y)` of each head of `src[B, H, L, D]` into
/// `(x cos - y sin, x sin + y cos)`. With `R` cosines to a row, the pairs are elements `i` and `R + i`,
/// or `2i` and `2i + 1` if `interleaved`; the rest is copied.
///
/// With `positions`, s32 or s64 `[B, L]`, `cosines` and `sines` are tables `[P, R]`, and a position
/// that they lack gives NaN. If that is null, they broadcast to `[B, L, R]`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_rotary(
    src: *const prim_tensor,
    cosines: *const prim_tensor,
    sines: *const prim_tensor,
    positions: *const prim_tensor,
    dst: *const prim_tensor,
    interleaved: bool,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [src, dst], |src, dst| {
            Ok(Rotary {
                positions: optional(positions, "positions")?,
                interleaved,
                ..Rotary::new(
                    src,
                    tensor(cosines, "cosines")?,
                    tensor(sines, "sines")?,
                    dst,
                )
            })
        })
    })
}

/// Describes `dst[a..., i..., b...] = src[a..., indices[i...], b...]` along `axis`. Indices are s32 or
/// s64. A negative one counts from the end, and one out of range gives NaN, or 0 in an integer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_gather(
    src: *const prim_tensor,
    indices: *const prim_tensor,
    dst: *const prim_tensor,
    axis: usize,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [src, dst], |src, dst| {
            Ok(Gather::new(src, tensor(indices, "indices")?, dst, axis))
        })
    })
}

/// Describes writing `src` into the cache `dst`, so that along `axis` it ends at `lengths[b]` in
/// entry `b` of axis 0. Lengths are s32 or s64. What would lie outside `dst` is dropped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_append(
    src: *const prim_tensor,
    lengths: *const prim_tensor,
    dst: *const prim_tensor,
    axis: usize,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [src, dst], |src, dst| {
            Ok(Append::new(src, tensor(lengths, "lengths")?, dst, axis))
        })
    })
}

/// Describes finding the index of the largest element along `axis`, or of the `smallest`. `dst` is
/// s32, with size 1 there. Of equal elements the first wins, and NaN beats all numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_argmax(
    src: *const prim_tensor,
    dst: *const prim_tensor,
    axis: usize,
    smallest: bool,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [src, dst], |src, dst| {
            Ok(Argmax {
                src,
                dst,
                axis,
                smallest,
            })
        })
    })
}
