//! Descriptions of matmul, inner product and convolution, and their attributes.

use std::mem::MaybeUninit;

use super::entry::{borrow, check, create, entry, prim_status, release};
use super::kinds::{decode, prim_activation, prim_binary};
use super::operations::{describe, describe_from, prim_op, quantization, window};
use super::primitives::role;
use super::tensors::{optional, prim_tensor, tensor};
use crate::op::{Activation, Arg, Attributes, Convolution, Matmul, Op, PostOp};
use crate::tensor::TensorDesc;
use crate::{Error, Result};

/// What a matmul or convolution does around its sums of products:
///
/// ```text
/// x   = src_scale * weights_scale[channel] * sum((src - src_zero) * (weights - weights_zero)) + bias
/// dst = post_ops(x) / dst_scale + dst_zero
/// ```
///
/// It is checked, and copied, when an operation is described with it.
pub struct prim_attributes(Attributes);

unsafe fn edit(
    attributes: *mut prim_attributes,
    change: impl FnOnce(&mut Attributes) -> Result<()>,
) -> Result<()> {
    check(attributes, "attributes")?;
    // SAFETY: the module's contract.
    change(unsafe { &mut (*attributes).0 })
}

unsafe fn append(attributes: *mut prim_attributes, post_op: PostOp) -> Result<()> {
    // SAFETY: the module's contract.
    unsafe {
        edit(attributes, |attributes| {
            attributes.post_ops.push(post_op);
            Ok(())
        })
    }
}

/// The weights, and the attributes with the bias.
unsafe fn weights_with(
    weights: *const prim_tensor,
    bias: *const prim_tensor,
    attributes: *const prim_attributes,
) -> Result<(TensorDesc, Attributes)> {
    let mut all = Attributes::default();
    // SAFETY: the module's contract.
    unsafe {
        if !attributes.is_null() {
            all.clone_from(&borrow(attributes, "attributes")?.0);
        }
        all.bias = optional(bias, "bias")?;
        Ok((tensor(weights, "weights")?, all))
    }
}

/// Makes attributes that change nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_attributes_create(
    attributes: *mut *mut prim_attributes,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        create(attributes, "attributes", || {
            Ok(prim_attributes(Attributes::default()))
        })
    })
}

/// Appends the post-op `f(x)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_attributes_append_eltwise(
    attributes: *mut prim_attributes,
    kind: MaybeUninit<prim_activation>,
    alpha: f32,
    beta: f32,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        let activation = Activation::new(decode(kind)?, alpha, beta);
        append(attributes, PostOp::Eltwise(activation))
    })
}

/// Appends the post-op `x + factor * dst`, with the number stored in `dst` before.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_attributes_append_sum(
    attributes: *mut prim_attributes,
    factor: f32,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe { append(attributes, PostOp::Sum(factor)) })
}

/// Appends the post-op `x op y`. `y` is broadcast to the shape of `dst`, and is the operand
/// `PRIM_ARG_POST_OP + i` if `i` post-ops came before.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_attributes_append_binary(
    attributes: *mut prim_attributes,
    kind: MaybeUninit<prim_binary>,
    y: *const prim_tensor,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe { append(attributes, PostOp::Binary(decode(kind)?, tensor(y, "y")?)) })
}

/// Says that the numbers of `PRIM_ARG_SRC`, `PRIM_ARG_WEIGHTS` or `PRIM_ARG_DST` stand for
/// `scale * (stored - zero_point)`. Weights may have one scale per output channel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_attributes_set_quantization(
    attributes: *mut prim_attributes,
    arg: i32,
    scale_count: usize,
    scales: *const f32,
    zero_point: i32,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        edit(attributes, |attributes| {
            let side = match role(arg)? {
                Arg::SRC => &mut attributes.src,
                Arg::Weights => &mut attributes.weights,
                Arg::Dst => &mut attributes.dst,
                other => {
                    let fault = "only src, weights and dst have scales";
                    return Err(Error::invalid(format!("{other}: {fault}")));
                }
            };
            *side = quantization(scale_count, scales, zero_point)?;
            Ok(())
        })
    })
}

/// Gives a matmul an operand of scales, which multiply those given as numbers, or of zero points,
/// which add to theirs. `arg` names it, and says what it broadcasts to:
///
/// ```text
/// PRIM_ARG_SRC_SCALES                               [..., M, 1]
/// PRIM_ARG_WEIGHTS_SCALES, PRIM_ARG_WEIGHTS_ZEROS   [..., groups, N]
/// PRIM_ARG_DST_SCALES                               [..., M, N]
/// ```
///
/// Groups are runs of rows of the weights. They and zero points need a floating-point `src`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_attributes_set_operand(
    attributes: *mut prim_attributes,
    arg: i32,
    operand: *const prim_tensor,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        edit(attributes, |attributes| {
            let place = match role(arg)? {
                Arg::SrcScales => &mut attributes.src_scales,
                Arg::WeightsScales => &mut attributes.weights_scales,
                Arg::WeightsZeros => &mut attributes.weights_zeros,
                Arg::DstScales => &mut attributes.dst_scales,
                other => {
                    return Err(Error::invalid(format!(
                        "{other}: holds neither scales nor zero points"
                    )));
                }
            };
            *place = Some(tensor(operand, "operand")?);
            Ok(())
        })
    })
}

/// Gives the rows of the weights in each group but the last. That is needless if all are equal.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_attributes_set_group_size(
    attributes: *mut prim_attributes,
    rows: usize,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        edit(attributes, |attributes| {
            attributes.group_size = Some(rows);
            Ok(())
        })
    })
}

/// Describes the binary operation or normalisation `op`, followed by the post-ops of `attributes`,
/// which hold nothing else.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_with_post_ops(
    op: *const prim_op,
    attributes: *const prim_attributes,
    changed: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe(changed, || {
            let (mut op, mut rest) = (
                borrow(op, "op")?.0.clone(),
                borrow(attributes, "attributes")?.0.clone(),
            );
            match &mut op {
                Op::Binary(op) => op.post_ops.append(&mut rest.post_ops),
                Op::Normalization(op) => op.post_ops.append(&mut rest.post_ops),
                other => {
                    return Err(Error::invalid(format!(
                        "`op` is neither binary nor a normalisation, but `{other}`"
                    )));
                }
            }
            match rest == Attributes::default() {
                true => Ok(op),
                false => Err(Error::invalid("`attributes` may hold only post-ops here")),
            }
        })
    })
}

/// Lets a device round f32 factors to the 10-bit mantissa of tf32.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_attributes_allow_tf32(
    attributes: *mut prim_attributes,
    allow: bool,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        edit(attributes, |attributes| {
            attributes.allow_tf32 = allow;
            Ok(())
        })
    })
}

/// Releases attributes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_attributes_release(attributes: *mut prim_attributes) {
    // SAFETY: the module's contract.
    unsafe { release(attributes) }
}

/// Describes `dst[..., M, N] = src[..., M, K] * weights[..., K, N]`. Batch dimensions and the bias
/// broadcast; a transposed matrix is a matter of strides. `bias` and `attributes` may be null.
///
/// Under an f32, bf16 or f16 `src`, the weights may be bf16, f16, s8, u8, s4 or u4.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_matmul(
    src: *const prim_tensor,
    weights: *const prim_tensor,
    bias: *const prim_tensor,
    dst: *const prim_tensor,
    attributes: *const prim_attributes,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [src, dst], |src, dst| {
            let (weights, attributes) = weights_with(weights, bias, attributes)?;
            Ok(Matmul::new(src, weights, dst, attributes))
        })
    })
}

/// Describes a fully connected layer: `dst[N, OC]` from `src[N, C, ...]`, `weights[OC, C, ...]` and
/// `bias[OC]`. `bias` and `attributes` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_inner_product(
    src: *const prim_tensor,
    weights: *const prim_tensor,
    bias: *const prim_tensor,
    dst: *const prim_tensor,
    attributes: *const prim_attributes,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe(op, || {
            let (src, (weights, attributes)) = (
                tensor(src, "src")?,
                weights_with(weights, bias, attributes)?,
            );
            let inferred = || attributes.inner_product_dst(&src, &weights, None);
            Op::inner_product(
                src,
                weights,
                optional(dst, "dst")?.map_or_else(inferred, Ok)?,
                attributes,
            )
        })
    })
}

/// Describes a convolution of `src[N, IC, spatial...]` with `weights[OC, IC / groups, kernel...]`
/// and `bias[OC]`; the number of groups follows from the shapes. Each array has one entry per
/// spatial dimension. Null means 1 for `strides` and `dilations`, 0 for the paddings, and none for
/// `bias` and `attributes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_convolution(
    src: *const prim_tensor,
    weights: *const prim_tensor,
    bias: *const prim_tensor,
    dst: *const prim_tensor,
    strides: *const usize,
    dilations: *const usize,
    pad_before: *const usize,
    pad_after: *const usize,
    attributes: *const prim_attributes,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [src, dst], |src, dst| {
            let (weights, attributes) = weights_with(weights, bias, attributes)?;
            let window = window(&src, [strides, dilations, pad_before, pad_after])?;
            Ok(Convolution::new(src, weights, dst, window, attributes))
        })
    })
}

/// Describes a deconvolution, with the arguments of `prim_op_convolution`. Tap `k` brings input `i`
/// to output `i * stride + k * dilation - pad_before`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_deconvolution(
    src: *const prim_tensor,
    weights: *const prim_tensor,
    bias: *const prim_tensor,
    dst: *const prim_tensor,
    strides: *const usize,
    dilations: *const usize,
    pad_before: *const usize,
    pad_after: *const usize,
    attributes: *const prim_attributes,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [src, dst], |src, dst| {
            let (weights, attributes) = weights_with(weights, bias, attributes)?;
            let window = window(&src, [strides, dilations, pad_before, pad_after])?;
            Ok(Convolution::new(src, weights, dst, window, attributes).transposed())
        })
    })
}
