//! Tensor descriptors.

use std::mem::MaybeUninit;

use super::entry::{borrow, create, entry, prim_status, put, release, slice};
use super::kinds::{decode, prim_data_type};
use crate::Result;
use crate::tensor::TensorDesc;

/// The element type, shape and strides of a dense tensor; it holds no data. Dimensions are always
/// in logical order (N, C, H, W for an image), and the strides give the layout.
pub struct prim_tensor(TensorDesc);

pub(super) unsafe fn tensor(tensor: *const prim_tensor, name: &str) -> Result<TensorDesc> {
    // SAFETY: the module's contract.
    Ok(unsafe { borrow(tensor, name) }?.0)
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
