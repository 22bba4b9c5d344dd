//! The experimental batch-reduce microkernel.

use std::ffi::c_void;

use super::entry::{borrow, check, create, entry, prim_status, put, release, slice};
use super::tensors::{prim_tensor, tensor};
use crate::ukernel::Brgemm;
use crate::{Error, Result};

/// c = sum over i of a[i] x b[i], plus beta * c. It runs on the calling thread, with no queue.
pub struct prim_ukernel_brgemm(Brgemm);

/// The bytes that the caller lends for writing, which overlap none of `inputs`.
unsafe fn output<'a>(
    start: *mut c_void,
    bytes: usize,
    name: &str,
    inputs: &[&[u8]],
) -> Result<&'a mut [u8]> {
    check(start.cast::<u8>(), name)?;
    let overlaps = |input: &&[u8]| {
        input.as_ptr().addr() < start.addr() + bytes
            && start.addr() < input.as_ptr_range().end.addr()
    };
    if inputs.iter().any(overlaps) {
        return Err(Error::invalid(format!("`{name}` overlaps an input")));
    }
    // SAFETY: the module's contract.
    Ok(unsafe { std::slice::from_raw_parts_mut(start.cast(), bytes) })
}

/// `a` is [batch, M, K], `b` is [batch, K, N] and `c` is [M, N], with any strides and the types of
/// a matmul. With `beta` zero, c is not read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_ukernel_brgemm_create(
    a: *const prim_tensor,
    b: *const prim_tensor,
    c: *const prim_tensor,
    beta: f32,
    kernel: *mut *mut prim_ukernel_brgemm,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        create(kernel, "kernel", || {
            Brgemm::new(tensor(a, "a")?, tensor(b, "b")?, tensor(c, "c")?, beta)
                .map(prim_ukernel_brgemm)
        })
    })
}

/// The size of a packed b. It depends on the processor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_ukernel_brgemm_packed_bytes(
    kernel: *const prim_ukernel_brgemm,
    bytes: *mut usize,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe { put(bytes, "bytes", borrow(kernel, "kernel")?.0.packed_bytes()) })
}

/// Packs b. `packed` is aligned to 8 bytes, and is fastest when aligned to 64.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_ukernel_brgemm_pack(
    kernel: *const prim_ukernel_brgemm,
    b: *const c_void,
    packed: *mut c_void,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        let kernel = &borrow(kernel, "kernel")?.0;
        let b = slice(b.cast::<u8>(), kernel.tensors()[1].size_in_bytes(), "b")?;
        kernel.pack(b, output(packed, kernel.packed_bytes(), "packed", &[b])?)
    })
}

/// Computes c from a and the packed b, and returns when it is done.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_ukernel_brgemm_execute(
    kernel: *const prim_ukernel_brgemm,
    a: *const c_void,
    packed: *const c_void,
    c: *mut c_void,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        let kernel = &borrow(kernel, "kernel")?.0;
        let a = slice(a.cast::<u8>(), kernel.tensors()[0].size_in_bytes(), "a")?;
        let packed = slice(packed.cast::<u8>(), kernel.packed_bytes(), "packed")?;
        kernel.execute(
            a,
            packed,
            output(c, kernel.tensors()[2].size_in_bytes(), "c", &[a, packed])?,
        )
    })
}

/// Releases a kernel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_ukernel_brgemm_release(kernel: *mut prim_ukernel_brgemm) {
    // SAFETY: the module's contract.
    unsafe { release(kernel) }
}
