//! Preparing and executing primitives.

use std::ffi::{CString, c_char, c_void};

use super::entry::{borrow, check, create, entry, prim_status, put, release, slice};
use super::handles::{command, policy_or_par, prim_event, prim_policy, prim_queue};
use super::operations::prim_op;
use super::status::c_string;
use crate::op::{Arg, Concat, Op};
use crate::{Error, Memory, Primitive, Result, SparseState};

/// The result.
pub const PRIM_ARG_DST: i32 = 1;
/// The second factor of a matmul, or a convolution's filter.
pub const PRIM_ARG_WEIGHTS: i32 = 2;
/// The bias of a matmul or convolution.
pub const PRIM_ARG_BIAS: i32 = 3;
/// A normalisation's factor per channel.
pub const PRIM_ARG_SCALE: i32 = 4;
/// A normalisation's offset per channel.
pub const PRIM_ARG_SHIFT: i32 = 5;
/// Batch normalisation's mean per channel.
pub const PRIM_ARG_MEAN: i32 = 6;
/// Batch normalisation's variance per channel.
pub const PRIM_ARG_VARIANCE: i32 = 7;
/// Where each row of a sparse matrix starts, and where the last ends.
pub const PRIM_ARG_ROW_OFFSETS: i32 = 8;
/// The column of each value of a sparse matrix.
pub const PRIM_ARG_COLUMN_INDICES: i32 = 9;
/// The values of a sparse matrix.
pub const PRIM_ARG_VALUES: i32 = 10;
/// Which keys attention sees, or which source a select takes.
pub const PRIM_ARG_MASK: i32 = 11;
/// What a gather takes.
pub const PRIM_ARG_INDICES: i32 = 12;
/// How much of a cache each entry of the batch uses.
pub const PRIM_ARG_LENGTHS: i32 = 13;
/// The cosines of a rotary embedding.
pub const PRIM_ARG_COS: i32 = 14;
/// The sines of a rotary embedding.
pub const PRIM_ARG_SIN: i32 = 15;
/// The row of the cosines and sines for each token.
pub const PRIM_ARG_POSITIONS: i32 = 16;
/// The scales of a matmul's `src`.
pub const PRIM_ARG_SRC_SCALES: i32 = 17;
/// The scales of a matmul's weights.
pub const PRIM_ARG_WEIGHTS_SCALES: i32 = 18;
/// The zero points of a matmul's weights.
pub const PRIM_ARG_WEIGHTS_ZEROS: i32 = 19;
/// The scales of a matmul's `dst`.
pub const PRIM_ARG_DST_SCALES: i32 = 20;
/// `PRIM_ARG_POST_OP + i` is the operand of post-op `i`, counted from zero.
pub const PRIM_ARG_POST_OP: i32 = 512;
/// The first source. Others, such as attention's key and value, are `PRIM_ARG_SRC + i`.
pub const PRIM_ARG_SRC: i32 = 1024;

/// The data of one operand.
#[repr(C)]
pub struct prim_operand {
    /// One of `PRIM_ARG_*`.
    pub arg: i32,
    /// The first element: in memory that the device can reach. Only `dst` is written.
    pub data: *const c_void,
}

/// The size of one variable of an operation.
#[repr(C)]
pub struct prim_size {
    /// Its letter.
    pub name: c_char,
    /// Its size.
    pub size: usize,
}

/// An operation prepared for one context. Threads may execute it at once.
pub struct prim_primitive {
    primitive: Primitive,
    implementation: CString,
}

/// What inspecting one sparse matrix has learned. One thread at a time may use it.
///
/// It notices other descriptions and other index arrays. After rewriting the index arrays in
/// place, or reusing their addresses, make a new state.
pub struct prim_sparse_state(SparseState);

pub(super) fn role(arg: i32) -> Result<Arg> {
    const END: i32 = PRIM_ARG_SRC + Concat::MAX_SOURCES as i32;
    Ok(match arg {
        PRIM_ARG_DST => Arg::Dst,
        PRIM_ARG_WEIGHTS => Arg::Weights,
        PRIM_ARG_BIAS => Arg::Bias,
        PRIM_ARG_SCALE => Arg::Scale,
        PRIM_ARG_SHIFT => Arg::Shift,
        PRIM_ARG_MEAN => Arg::Mean,
        PRIM_ARG_VARIANCE => Arg::Variance,
        PRIM_ARG_ROW_OFFSETS => Arg::RowOffsets,
        PRIM_ARG_COLUMN_INDICES => Arg::ColumnIndices,
        PRIM_ARG_VALUES => Arg::Values,
        PRIM_ARG_MASK => Arg::Mask,
        PRIM_ARG_INDICES => Arg::Indices,
        PRIM_ARG_LENGTHS => Arg::Lengths,
        PRIM_ARG_COS => Arg::Cos,
        PRIM_ARG_SIN => Arg::Sin,
        PRIM_ARG_POSITIONS => Arg::Positions,
        PRIM_ARG_SRC_SCALES => Arg::SrcScales,
        PRIM_ARG_WEIGHTS_SCALES => Arg::WeightsScales,
        PRIM_ARG_WEIGHTS_ZEROS => Arg::WeightsZeros,
        PRIM_ARG_DST_SCALES => Arg::DstScales,
        PRIM_ARG_POST_OP..PRIM_ARG_SRC => Arg::PostOp((arg - PRIM_ARG_POST_OP) as usize),
        PRIM_ARG_SRC..END => Arg::Src((arg - PRIM_ARG_SRC) as usize),
        _ => return Err(Error::invalid(format!("{arg} is none of PRIM_ARG_*"))),
    })
}

pub(super) unsafe fn sizes_of(count: usize, sizes: *const prim_size) -> Result<Vec<(char, usize)>> {
    // SAFETY: the module's contract.
    let sizes = unsafe { slice(sizes, count, "sizes") }?.iter();
    Ok(sizes
        .map(|it| (char::from(it.name.to_ne_bytes()[0]), it.size))
        .collect())
}

/// Calls `body` with a primitive at the sizes given, and with its operands.
pub(super) unsafe fn with_execution<T>(
    primitive: *const prim_primitive,
    (size_count, sizes): (usize, *const prim_size),
    (count, given): (usize, *const prim_operand),
    body: impl FnOnce(&Primitive, &[(Arg, &Memory)]) -> Result<T>,
) -> Result<T> {
    // SAFETY: the module's contract.
    unsafe {
        borrow(primitive, "primitive")?
            .primitive
            .at_sizes(&sizes_of(size_count, sizes)?, |sized| {
                with_memory(
                    |arg| sized.operand_bytes(arg),
                    count,
                    given,
                    |operands| body(sized, operands),
                )
            })
    }
}

fn bytes_in(op: &Op) -> impl Fn(Arg) -> Option<usize> {
    let operands = op.operands();
    move |arg| {
        operands
            .iter()
            .find(|it| it.0 == arg)
            .map(|it| it.1.size_in_bytes())
    }
}

/// Calls `body` with the memory of each operand given.
unsafe fn with_memory<T>(
    bytes_of: impl Fn(Arg) -> Option<usize>,
    count: usize,
    given: *const prim_operand,
    body: impl FnOnce(&[(Arg, &Memory)]) -> Result<T>,
) -> Result<T> {
    let mut owned = Vec::new();
    // SAFETY: the module's contract.
    for operand in unsafe { slice(given, count, "operands") }? {
        let arg = role(operand.arg)?;
        // The primitive refuses a role that the operation lacks.
        let bytes = bytes_of(arg).unwrap_or(0);
        // SAFETY: the module's contract.
        let memory = unsafe { Memory::from_raw(operand.data.cast(), bytes) };
        owned.push((arg, memory.map_err(|error| error.during(arg))?));
    }
    body(
        &owned
            .iter()
            .map(|(arg, memory)| (*arg, memory))
            .collect::<Vec<_>>(),
    )
}

/// Prepares `op` for the context of `queue`: chooses an implementation, and packs the constants.
///
/// `constants` are inputs that never change, such as weights; they may be plain host memory. They
/// are copied before this returns, and are not named again at execution. The row offsets and
/// column indices of a sparse matrix must be among them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_primitive_create(
    queue: *const prim_queue,
    op: *const prim_op,
    constant_count: usize,
    constants: *const prim_operand,
    primitive: *mut *mut prim_primitive,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        create(primitive, "primitive", || {
            let (queue, op) = (&borrow(queue, "queue")?.0, &borrow(op, "op")?.0);
            let primitive = with_memory(bytes_in(op), constant_count, constants, |constants| {
                Primitive::with_constants(queue, op.clone(), constants)
            })?;
            let implementation = c_string(primitive.implementation());
            Ok(prim_primitive {
                primitive,
                implementation,
            })
        })
    })
}

/// Submits the operation to `queue`, naming each operand that is not a constant.
///
/// `dst` may overlap no input, except that eltwise, binary, select, sum, softmax, normalisation
/// and rotary work in place on a source with the same descriptor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_primitive_execute(
    queue: *const prim_queue,
    primitive: *const prim_primitive,
    operand_count: usize,
    operands: *const prim_operand,
    after_count: usize,
    after: *const *mut prim_event,
    event: *mut *mut prim_event,
) -> prim_status {
    // SAFETY: the module's contract.
    unsafe {
        prim_primitive_execute_sized(
            queue,
            primitive,
            0,
            std::ptr::null(),
            operand_count,
            operands,
            after_count,
            after,
            event,
        )
    }
}

/// `prim_primitive_execute` with a size for each variable of the operation; other letters are
/// ignored. All sizes share the constants and the kernels, so nothing is packed or compiled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_primitive_execute_sized(
    queue: *const prim_queue,
    primitive: *const prim_primitive,
    size_count: usize,
    sizes: *const prim_size,
    operand_count: usize,
    operands: *const prim_operand,
    after_count: usize,
    after: *const *mut prim_event,
    event: *mut *mut prim_event,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        command(after_count, after, event, |after| {
            let queue = &borrow(queue, "queue")?.0;
            with_execution(
                primitive,
                (size_count, sizes),
                (operand_count, operands),
                |primitive, operands| primitive.execute(queue, operands, after),
            )
        })
    })
}

/// The name of the implementation that was chosen, valid until the primitive is released. Names
/// may change between releases.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_primitive_implementation(
    primitive: *const prim_primitive,
    name: *mut *const c_char,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        put(
            name,
            "name",
            borrow(primitive, "primitive")?.implementation.as_ptr(),
        )
    })
}

/// The bytes of scratch memory that an execution uses. They were reserved when it was prepared.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_primitive_workspace_bytes(
    primitive: *const prim_primitive,
    bytes: *mut usize,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe {
        put(
            bytes,
            "bytes",
            borrow(primitive, "primitive")?.primitive.workspace_bytes(),
        )
    })
}

/// Releases a primitive. Executions already submitted go on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_primitive_release(primitive: *mut prim_primitive) {
    // SAFETY: the module's contract.
    unsafe { release(primitive) }
}

/// Makes a state that has learned nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_sparse_state_create(
    state: *mut *mut prim_sparse_state,
) -> prim_status {
    // SAFETY: the module's contract.
    entry(|| unsafe { create(state, "state", || Ok(prim_sparse_state(SparseState::new()))) })
}

/// Releases a state.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_sparse_state_release(state: *mut prim_sparse_state) {
    // SAFETY: the module's contract.
    unsafe { release(state) }
}

/// Checks, prepares and submits a `prim_op_sparse_matmul` in one call, where `policy` says.
///
/// `policy` and `state` may be null. With a state, only the first call checks and inspects the
/// structure; the values may change from call to call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_sparse_matmul(
    policy: *const prim_policy,
    state: *mut prim_sparse_state,
    op: *const prim_op,
    row_offsets: *const c_void,
    column_indices: *const c_void,
    values: *const c_void,
    src: *const c_void,
    dst: *mut c_void,
    after_count: usize,
    after: *const *mut prim_event,
    event: *mut *mut prim_event,
) -> prim_status {
    let given = [
        (PRIM_ARG_ROW_OFFSETS, row_offsets),
        (PRIM_ARG_COLUMN_INDICES, column_indices),
        (PRIM_ARG_VALUES, values),
        (PRIM_ARG_SRC, src),
        (PRIM_ARG_DST, dst.cast_const()),
    ]
    .map(|(arg, data)| prim_operand { arg, data });
    // SAFETY: the module's contract.
    entry(|| unsafe {
        command(after_count, after, event, |after| {
            let (policy, op) = (policy_or_par(policy)?, &borrow(op, "op")?.0);
            let Op::SparseMatmul(product) = op else {
                return Err(Error::invalid(format!(
                    "`op` is no sparse product, but `{op}`"
                )));
            };
            if !state.is_null() {
                check(state, "state")?;
            }
            let state = state.as_mut().map(|state| &mut state.0);
            with_memory(bytes_in(op), given.len(), given.as_ptr(), |operands| {
                product.run(policy, state, operands, after)
            })
        })
    })
}
