//! Descriptions of operations, all but the products.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use super::entry::{borrow, create, entry, prim_status, put, release, slice, text};
use super::kinds::*;
use super::primitives::{prim_size, role, sizes_of};
use super::status::c_string;
use super::tensors::{optional, prim_tensor, tensor};
use crate::op::*;
use crate::tensor::{CsrDesc, DataType, TensorDesc};
use crate::{Error, Result};

/// The description of one valid operation. It holds no data and belongs to no device.
///
/// Where a function that describes one is given a null `dst`, that is inferred as in a problem
/// string. A reduction, a resampling and an append need theirs.
pub struct prim_op(pub(super) Op, CString);

/// Validates an operation, and makes its handle.
pub(super) unsafe fn describe<T: Into<Op>>(
    out: *mut *mut prim_op,
    make: impl FnOnce() -> Result<T>,
) -> Result<()> {
    let valid = || {
        let op = make()?.into();
        op.validate()?;
        let problem = c_string(&op.to_string());
        Ok(prim_op(op, problem))
    };
    // SAFETY: the module's contract.
    unsafe { create(out, "op", valid) }
}

/// [`describe`] of an operation that is made from `src` and `dst`, which is inferred if it is null.
pub(super) unsafe fn describe_from<T: Into<Op>>(
    out: *mut *mut prim_op,
    [src, dst]: [*const prim_tensor; 2],
    make: impl FnOnce(TensorDesc, TensorDesc) -> Result<T>,
) -> Result<()> {
    // SAFETY: the module's contract.
    unsafe {
        describe(out, || {
            let src = tensor(src, "src")?;
            inferring(dst, |dst| make(src, dst))
        })
    }
}

/// The same for a list of sources.
unsafe fn describe_sources<T: Into<Op>>(
    out: *mut *mut prim_op,
    (count, srcs): (usize, *const *mut prim_tensor),
    dst: *const prim_tensor,
    make: impl FnOnce(&[TensorDesc], TensorDesc) -> Result<T>,
) -> Result<()> {
    // SAFETY: the module's contract.
    unsafe {
        describe(out, || {
            let srcs = slice(srcs, count, "srcs")?
                .iter()
                .map(|&src| tensor(src, "src"));
            let srcs = srcs.collect::<Result<Vec<_>>>()?;
            inferring(dst, |dst| make(&srcs, dst))
        })
    }
}

unsafe fn inferring<T: Into<Op>>(
    dst: *const prim_tensor,
    make: impl FnOnce(TensorDesc) -> Result<T>,
) -> Result<Op> {
    // SAFETY: the module's contract.
    match unsafe { optional(dst, "dst") }? {
        Some(dst) => Ok(make(dst)?.into()),
        None => make(TensorDesc::new(DataType::F32, &[1])?)?
            .into()
            .with_inferred_dst(None),
    }
}

/// Strides, dilations and the two paddings of an image like `src`; null is the usual.
pub(super) unsafe fn window(src: &TensorDesc, given: [*const usize; 4]) -> Result<Window> {
    let mut window = Window::new(src.rank().saturating_sub(2));
    let lists = [
        ("strides", &mut window.strides),
        ("dilations", &mut window.dilations),
        ("pad_before", &mut window.pad_before),
        ("pad_after", &mut window.pad_after),
    ];
    for ((name, list), given) in lists.into_iter().zip(given).filter(|it| !it.1.is_null()) {
        // SAFETY: the module's contract.
        *list = unsafe { slice(given, list.len(), name) }?.to_vec();
    }
    Ok(window)
}

/// No scale at all means a scale of one.
pub(super) unsafe fn quantization(
    scale_count: usize,
    scales: *const f32,
    zero_point: i32,
) -> Result<Quantization> {
    // SAFETY: the module's contract.
    Ok(match unsafe { slice(scales, scale_count, "scales") }? {
        [] => Quantization::per_tensor(1.0, zero_point),
        scales => Quantization::per_channel(scales.to_vec(), zero_point),
    })
}

/// Reads a problem string, such as
/// "matmul src=f32:8x32 weights=f32:32x16 dst=f32:8x16 bias=f32:16 post=relu".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_parse(
    problem: *const c_char,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe { describe(op, || text(problem, "problem")?.parse::<Op>()) })
}

/// Describes `dst = f(src)`, element by element.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_eltwise(
    kind: MaybeUninit<prim_activation>,
    alpha: f32,
    beta: f32,
    src: *const prim_tensor,
    dst: *const prim_tensor,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [src, dst], |src, dst| {
            Ok(Eltwise::new(
                Activation::new(decode(kind)?, alpha, beta),
                src,
                dst,
            ))
        })
    })
}

/// Describes `dst = src op src1`, with both sources broadcast to the shape of `dst`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_binary(
    kind: MaybeUninit<prim_binary>,
    src: *const prim_tensor,
    src1: *const prim_tensor,
    dst: *const prim_tensor,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [src, dst], |src, dst| {
            Ok(Binary::new(decode(kind)?, src, tensor(src1, "src1")?, dst))
        })
    })
}

/// Describes a softmax along `axis`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_softmax(
    src: *const prim_tensor,
    dst: *const prim_tensor,
    axis: usize,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe { describe_from(op, [src, dst], |src, dst| Ok(Softmax::new(src, dst, axis))) })
}

/// Describes the logarithm of a softmax along `axis`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_log_softmax(
    src: *const prim_tensor,
    dst: *const prim_tensor,
    axis: usize,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe { describe_from(op, [src, dst], |src, dst| Ok(Softmax::log(src, dst, axis))) })
}

/// Describes `dst = (src - mean) / sqrt(variance + epsilon) * scale + shift`.
///
/// `groups` is 1 except for `PRIM_GROUP_NORM`. `scale` and `shift` say whether there are such
/// operands. They, the mean and the variance hold one f32 per channel (f64 for an f64 `src`),
/// unless `prim_op_with_vector_types` says otherwise.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_normalization(
    kind: MaybeUninit<prim_normalization>,
    src: *const prim_tensor,
    dst: *const prim_tensor,
    epsilon: f32,
    groups: usize,
    scale: bool,
    shift: bool,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [src, dst], |src, dst| {
            let plain = Normalization::new(decode(kind)?, src, dst, epsilon);
            Ok(Normalization {
                groups,
                scale,
                shift,
                ..plain
            })
        })
    })
}

/// Describes pooling of images `[N, C, spatial...]`. Each array has one entry per spatial
/// dimension. Null means 1 for `strides` and `dilations`, and 0 for the paddings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_pooling(
    kind: MaybeUninit<prim_pooling>,
    src: *const prim_tensor,
    dst: *const prim_tensor,
    kernel: *const usize,
    strides: *const usize,
    dilations: *const usize,
    pad_before: *const usize,
    pad_after: *const usize,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [src, dst], |src, dst| {
            let window = window(&src, [strides, dilations, pad_before, pad_after])?;
            let kernel = slice(kernel, window.strides.len(), "kernel")?;
            Ok(Pooling::new(decode(kind)?, src, dst, kernel, window))
        })
    })
}

/// Describes a reduction along every axis where `dst` has size one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_reduction(
    kind: MaybeUninit<prim_reduction>,
    src: *const prim_tensor,
    dst: *const prim_tensor,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [src, dst], |src, dst| {
            Ok(Reduction::new(decode(kind)?, src, dst))
        })
    })
}

/// Describes scaling images `[N, C, spatial...]` to the size of `dst`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_resampling(
    kind: MaybeUninit<prim_resampling>,
    src: *const prim_tensor,
    dst: *const prim_tensor,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [src, dst], |src, dst| {
            Ok(Resampling::new(decode(kind)?, src, dst))
        })
    })
}

/// Describes a copy into another layout and type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_reorder(
    src: *const prim_tensor,
    dst: *const prim_tensor,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe { describe_from(op, [src, dst], |src, dst| Ok(Reorder::new(src, dst))) })
}

/// Describes the reorder `dst = src_scale * (src - src_zero) / dst_scale + dst_zero`. Each side has
/// no scale, one, or one for each index along `axis`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_quantize(
    src: *const prim_tensor,
    dst: *const prim_tensor,
    axis: usize,
    src_scale_count: usize,
    src_scales: *const f32,
    src_zero: i32,
    dst_scale_count: usize,
    dst_scales: *const f32,
    dst_zero: i32,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [src, dst], |src, dst| {
            let src_quantization = quantization(src_scale_count, src_scales, src_zero)?;
            let dst_quantization = quantization(dst_scale_count, dst_scales, dst_zero)?;
            Ok(Reorder {
                src,
                dst,
                src_quantization,
                dst_quantization,
                axis,
            })
        })
    })
}

/// Describes joining tensors along `axis`. Source `i` is the operand `PRIM_ARG_SRC + i`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_concat(
    count: usize,
    srcs: *const *mut prim_tensor,
    dst: *const prim_tensor,
    axis: usize,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_sources(op, (count, srcs), dst, |srcs, dst| {
            Ok(Concat::new(srcs, dst, axis))
        })
    })
}

/// Describes `dst = sum(scales[i] * srcs[i])` of at most 16 sources, which broadcast to `dst`. Source
/// `i` is the operand `PRIM_ARG_SRC + i`. Null `scales` are all 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_sum(
    count: usize,
    srcs: *const *mut prim_tensor,
    scales: *const f32,
    dst: *const prim_tensor,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_sources(op, (count, srcs), dst, |srcs, dst| {
            let mut sum = Sum::new(srcs, dst);
            if !scales.is_null() {
                sum.scales = slice(scales, count, "scales")?.to_vec();
            }
            Ok(sum)
        })
    })
}

/// Describes taking `src` where `mask` is not zero, and `src1` elsewhere. All broadcast to `dst`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_select(
    mask: *const prim_tensor,
    src: *const prim_tensor,
    src1: *const prim_tensor,
    dst: *const prim_tensor,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [src, dst], |src, dst| {
            Ok(Select::new(
                tensor(mask, "mask")?,
                src,
                tensor(src1, "src1")?,
                dst,
            ))
        })
    })
}

/// Describes `dst = alpha * matrix * src + beta * dst` for a CSR matrix with indices counted from
/// zero, or for its transpose. `src` and `dst` are vectors or matrices of `PRIM_F32` or `PRIM_F64`,
/// like the values; indices are `PRIM_S32` or `PRIM_S64`. With `beta` zero, `dst` is not read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_sparse_matmul(
    index_type: MaybeUninit<prim_data_type>,
    rows: usize,
    columns: usize,
    nonzeros: usize,
    transposed: bool,
    alpha: f64,
    src: *const prim_tensor,
    beta: f64,
    dst: *const prim_tensor,
    op: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe_from(op, [src, dst], |src, dst| {
            let matrix = CsrDesc::new(
                src.data_type(),
                decode(index_type)?,
                rows,
                columns,
                nonzeros,
            )?;
            Ok(SparseMatmul {
                matrix,
                transposed,
                src,
                dst,
                alpha,
                beta,
            })
        })
    })
}

/// The problem string of `op`, valid until it is released.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_problem(
    op: *const prim_op,
    problem: *mut *const c_char,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe { put(problem, "problem", borrow(op, "op")?.1.as_ptr()) })
}

/// Describes the normalisation `op` with a scale and a shift of these floating-point types.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_with_vector_types(
    op: *const prim_op,
    scale_type: MaybeUninit<prim_data_type>,
    shift_type: MaybeUninit<prim_data_type>,
    changed: *mut *mut prim_op,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        describe(changed, || match &borrow(op, "op")?.0 {
            Op::Normalization(op) => Ok(Normalization {
                scale_type: Some(decode(scale_type)?),
                shift_type: Some(decode(shift_type)?),
                ..op.clone()
            }),
            other => Err(Error::invalid(format!(
                "`op` is no normalisation, but `{other}`"
            ))),
        })
    })
}

/// Gives the descriptor of one of the operands of `op`, such as a `dst` that was inferred, with a
/// size for each variable that it has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_tensor(
    op: *const prim_op,
    arg: i32,
    size_count: usize,
    sizes: *const prim_size,
    tensor: *mut *mut prim_tensor,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        create(tensor, "tensor", || {
            let (op, arg, sizes) = (
                &borrow(op, "op")?.0,
                role(arg)?,
                sizes_of(size_count, sizes)?,
            );
            let found = op.operands().into_iter().find(|it| it.0 == arg);
            let (_, desc) =
                found.ok_or_else(|| Error::invalid(format!("{arg}: is no operand of `{op}`")))?;
            match desc.has_variables() {
                true => desc
                    .resolved(|name| size_of_variable(name, &sizes))
                    .map(prim_tensor),
                false => Ok(prim_tensor(desc)),
            }
        })
    })
}

/// Releases a description. Primitives prepared from it stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_op_release(op: *mut prim_op) {
    // SAFETY: the module's contract.
    unsafe { release(op) }
}
