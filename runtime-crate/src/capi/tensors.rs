//! Tensor descriptors.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::entry::{borrow, create, entry, prim_status, put, put_list, release, slice, text};
use super::kinds::{decode, prim_data_type};
use crate::Result;
use crate::tensor::TensorDesc;

/// The element type, shape and strides of a dense tensor; it holds no data. Dimensions are always
/// in logical order (N, C, H, W for an image), and the strides give the layout.
pub struct prim_tensor(pub(super) TensorDesc);

pub(super) unsafe fn tensor(tensor: *const prim_tensor, name: &str) -> Result<TensorDesc> {
    // SAFETY: the module's contract.
    Ok(unsafe { borrow(tensor, name) }?.0)
}

/// None for null.
pub(super) unsafe fn optional(
    pointer: *const prim_tensor,
    name: &str,
) -> Result<Option<TensorDesc>> {
    // SAFETY: the module's contract.
    (!pointer.is_null())
        .then(|| unsafe { tensor(pointer, name) })
        .transpose()
}

/// Reads a tensor as a problem string has it, such as "bf16:8x3x32x32:acdb". A letter stands for a
/// size that is given at execution, as in "f32:Mx576".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_tensor_parse(
    description: *const c_char,
    tensor: *mut *mut prim_tensor,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        create(tensor, "tensor", || {
            text(description, "description")?
                .trim()
                .parse()
                .map(prim_tensor)
        })
    })
}

/// Lists the dimensions. One that is given at execution counts as 1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_tensor_dims(
    tensor: *const prim_tensor,
    capacity: usize,
    dims: *mut usize,
    count: *mut usize,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe { put_list(borrow(tensor, "tensor")?.0.dims(), capacity, dims, count) })
}

/// Describes a tensor of 1 to 6 dimensions. `strides` count elements; null means row-major (NCHW).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_tensor_create(
    data_type: MaybeUninit<prim_data_type>,
    rank: usize,
    dims: *const usize,
    strides: *const usize,
    tensor: *mut *mut prim_tensor,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        create(tensor, "tensor", || {
            let (data_type, dims) = (decode(data_type)?, slice(dims, rank, "dims")?);
            if strides.is_null() {
                return TensorDesc::new(data_type, dims).map(prim_tensor);
            }
            TensorDesc::strided(data_type, dims, slice(strides, rank, "strides")?).map(prim_tensor)
        })
    })
}

/// Describes a dense tensor whose second dimension is innermost (NHWC).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_tensor_create_channels_last(
    data_type: MaybeUninit<prim_data_type>,
    rank: usize,
    dims: *const usize,
    tensor: *mut *mut prim_tensor,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        create(tensor, "tensor", || {
            TensorDesc::channels_last(decode(data_type)?, slice(dims, rank, "dims")?)
                .map(prim_tensor)
        })
    })
}

/// The bytes from the start of the first element to the end of the last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_tensor_bytes(
    tensor: *const prim_tensor,
    bytes: *mut usize,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe { put(bytes, "bytes", borrow(tensor, "tensor")?.0.size_in_bytes()) })
}

/// Releases a descriptor. Operations described with it stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_tensor_release(tensor: *mut prim_tensor) {
    // SAFETY: the module's contract.
    unsafe { release(tensor) }
}
