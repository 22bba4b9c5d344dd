//! Native kernels: C callbacks with work-groups, sub-groups and collectives.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use super::entry::{borrow, check, choice, entry, prim_status, put};
use super::handles::{command, prim_event, prim_queue};
use super::kernel::{prim_kernel_arg, range, with_uses};
use super::queue::returned;
use crate::hal::driver::Handle;
use crate::runtime::Cancel;
use crate::{Error, Group, GroupOp, Item, Number, Result};

/// One work-item of a native kernel. It is valid only during the kernel's call, on its thread.
pub struct prim_item {}

/// A native kernel. Anything but 0 fails the command.
pub type prim_kernel_fn =
    Option<unsafe extern "C" fn(item: *const prim_item, user: *mut c_void) -> c_int>;

/// Which of a work-item's groups is meant.
#[repr(C)]
pub enum prim_scope {
    /// Its work-group.
    PRIM_WORK_GROUP = 1,
    /// Its sub-group: 16 work-items with consecutive linear ids, or fewer in the last one.
    PRIM_SUB_GROUP = 2,
}

/// The type of a collective's value.
#[repr(C)]
pub enum prim_scalar {
    /// `int8_t`.
    PRIM_SCALAR_I8 = 1,
    /// `uint8_t`.
    PRIM_SCALAR_U8 = 2,
    /// `int16_t`.
    PRIM_SCALAR_I16 = 3,
    /// `uint16_t`.
    PRIM_SCALAR_U16 = 4,
    /// `int32_t`.
    PRIM_SCALAR_I32 = 5,
    /// `uint32_t`.
    PRIM_SCALAR_U32 = 6,
    /// `int64_t`.
    PRIM_SCALAR_I64 = 7,
    /// `uint64_t`.
    PRIM_SCALAR_U64 = 8,
    /// IEEE 754 binary16. It is combined in `float` and rounded once.
    PRIM_SCALAR_F16 = 9,
    /// `float`.
    PRIM_SCALAR_F32 = 10,
    /// `double`.
    PRIM_SCALAR_F64 = 11,
}

/// How a reduction or a scan combines values. Integers wrap.
#[repr(C)]
pub enum prim_group_op {
    /// The sum.
    PRIM_GROUP_PLUS = 1,
    /// The product.
    PRIM_GROUP_MULTIPLIES = 2,
    /// The least, ignoring NaN.
    PRIM_GROUP_MINIMUM = 3,
    /// The greatest, ignoring NaN.
    PRIM_GROUP_MAXIMUM = 4,
    /// Bitwise and, of integers.
    PRIM_GROUP_BIT_AND = 5,
    /// Bitwise or, of integers.
    PRIM_GROUP_BIT_OR = 6,
    /// Bitwise exclusive or, of integers.
    PRIM_GROUP_BIT_XOR = 7,
}

#[derive(Clone, Copy)]
enum Request {
    Shuffle(usize),
    Reduce(GroupOp),
    Inclusive(GroupOp),
    Exclusive(GroupOp),
}

unsafe fn group<'a>(item: *const prim_item, scope: MaybeUninit<prim_scope>) -> Result<Group<'a>> {
    let table = [
        (prim_scope::PRIM_WORK_GROUP, true),
        (prim_scope::PRIM_SUB_GROUP, false),
    ];
    let (item, whole) = unsafe {
        (
            borrow(item.cast::<Item<'a>>(), "item")?,
            choice(scope, "scope", &table)?,
        )
    };
    Ok(if whole {
        item.work_group()
    } else {
        item.sub_group()
    })
}

unsafe fn operation(op: MaybeUninit<prim_group_op>) -> Result<GroupOp> {
    use prim_group_op::*;
    let table = [
        (PRIM_GROUP_PLUS, GroupOp::Plus),
        (PRIM_GROUP_MULTIPLIES, GroupOp::Multiplies),
        (PRIM_GROUP_MINIMUM, GroupOp::Minimum),
        (PRIM_GROUP_MAXIMUM, GroupOp::Maximum),
        (PRIM_GROUP_BIT_AND, GroupOp::BitAnd),
        (PRIM_GROUP_BIT_OR, GroupOp::BitOr),
        (PRIM_GROUP_BIT_XOR, GroupOp::BitXor),
    ];
    unsafe { choice(op, "op", &table) }
}

unsafe fn exchange<T: Number>(
    group: Group<'_>,
    request: Request,
    value: *mut c_void,
) -> Result<()> {
    let own = *unsafe { borrow(value.cast::<T>(), "value") }?;
    let result = match request {
        Request::Shuffle(from) => group.shuffle(own, from),
        Request::Reduce(op) => group.reduce(own, op),
        Request::Inclusive(op) => group.inclusive_scan(own, op),
        Request::Exclusive(op) => group.exclusive_scan(own, op),
    };
    unsafe { put(value.cast(), "value", result) }
}

unsafe fn collective(
    item: *const prim_item,
    scope: MaybeUninit<prim_scope>,
    scalar: MaybeUninit<prim_scalar>,
    value: *mut c_void,
    request: impl FnOnce() -> Result<Request>,
) -> prim_status {
    use prim_scalar::*;
    type Exchange = unsafe fn(Group<'_>, Request, *mut c_void) -> Result<()>;
    const TABLE: &[(prim_scalar, Exchange)] = &[
        (PRIM_SCALAR_I8, exchange::<i8>),
        (PRIM_SCALAR_U8, exchange::<u8>),
        (PRIM_SCALAR_I16, exchange::<i16>),
        (PRIM_SCALAR_U16, exchange::<u16>),
        (PRIM_SCALAR_I32, exchange::<i32>),
        (PRIM_SCALAR_U32, exchange::<u32>),
        (PRIM_SCALAR_I64, exchange::<i64>),
        (PRIM_SCALAR_U64, exchange::<u64>),
        (PRIM_SCALAR_F16, exchange::<half::f16>),
        (PRIM_SCALAR_F32, exchange::<f32>),
        (PRIM_SCALAR_F64, exchange::<f64>),
    ];
    entry(|| unsafe { choice(scalar, "scalar", TABLE)?(group(item, scope)?, request()?, value) })
}

/// A command that calls `kernel(item, user)` for each work-item, on a native CPU queue. The range
/// is that of `prim_queue_launch`, and `uses` that of `prim_queue_host_task`. Each work-group has
/// `local_bytes` of local memory, and each work-item 256 KiB of stack.
///
/// The command fails unless all work-items of a group reach the same barriers and collectives.
/// When it fails, work-items that wait in one never return from it, as if by `longjmp`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_parallel_for(
    queue: *const prim_queue,
    kernel: prim_kernel_fn,
    user: *mut c_void,
    dimensions: usize,
    global: *const usize,
    local: *const usize,
    local_bytes: usize,
    use_count: usize,
    uses: *const prim_kernel_arg,
    after_count: usize,
    after: *const *mut prim_event,
    event: *mut *mut prim_event,
) -> prim_status {
    entry(|| unsafe {
        command(after_count, after, event, |after| {
            let command = with_uses(
                borrow(queue, "queue")?.0.command().after(after),
                use_count,
                uses,
            )?;
            let (kernel, user) = (
                kernel.ok_or_else(|| Error::invalid("`kernel` is null"))?,
                Handle::of(user),
            );
            command.launch_native(
                range(dimensions, global, local)?,
                local_bytes,
                Cancel::Abandon,
                move |item| {
                    returned(
                        "the kernel",
                        kernel(std::ptr::from_ref(item).cast(), user.get()),
                    )
                },
            )
        })
    })
}

unsafe fn ask(item: *const prim_item, question: impl FnOnce(&Item<'_>) -> usize) -> usize {
    unsafe { borrow(item.cast(), "item") }.map_or(0, question)
}

/// A work-item's place among all work-items. This and the next five give 0 for a null item.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_item_global_id(item: *const prim_item, dimension: usize) -> usize {
    unsafe { ask(item, |item| item.global_id(dimension)) }
}

/// A work-item's place in its work-group.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_item_local_id(item: *const prim_item, dimension: usize) -> usize {
    unsafe { ask(item, |item| item.local_id(dimension)) }
}

/// Its work-group's place among the work-groups.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_item_group_id(item: *const prim_item, dimension: usize) -> usize {
    unsafe { ask(item, |item| item.group_id(dimension)) }
}

/// How many work-items the launch has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_item_global_range(item: *const prim_item, dimension: usize) -> usize {
    unsafe { ask(item, |item| item.global_range(dimension)) }
}

/// How many work-items a work-group has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_item_local_range(item: *const prim_item, dimension: usize) -> usize {
    unsafe { ask(item, |item| item.local_range(dimension)) }
}

/// How many work-groups the launch has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_item_group_range(item: *const prim_item, dimension: usize) -> usize {
    unsafe { ask(item, |item| item.group_range(dimension)) }
}

/// The work-group's local memory, aligned to 128; null for a null item.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_item_local_memory(item: *const prim_item) -> *mut c_void {
    Handle(unsafe { ask(item, |item| item.local::<u8>().as_ptr().expose_provenance()) }).get()
}

/// Gives the group's linear id among its kind, the work-item's place in the group, and the group's
/// size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_group_place(
    item: *const prim_item,
    scope: MaybeUninit<prim_scope>,
    id: *mut usize,
    local_id: *mut usize,
    size: *mut usize,
) -> prim_status {
    entry(|| unsafe {
        let group = group(item, scope)?;
        put(id, "id", group.id())?;
        put(local_id, "local_id", group.local_id())?;
        put(size, "size", group.size())
    })
}

/// Waits for the whole group. What each work-item wrote before is then visible to all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_group_barrier(
    item: *const prim_item,
    scope: MaybeUninit<prim_scope>,
) -> prim_status {
    entry(|| unsafe { group(item, scope) }.map(Group::barrier))
}

/// Replaces `*value` by that of the work-item at the place `from`, which is the same for all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_group_broadcast(
    item: *const prim_item,
    scope: MaybeUninit<prim_scope>,
    scalar: MaybeUninit<prim_scalar>,
    value: *mut c_void,
    from: usize,
) -> prim_status {
    unsafe { collective(item, scope, scalar, value, || Ok(Request::Shuffle(from))) }
}

/// Replaces `*value` by that of the work-item at the place `from`, which each chooses. A place
/// outside the group leaves the value as it is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_group_shuffle(
    item: *const prim_item,
    scope: MaybeUninit<prim_scope>,
    scalar: MaybeUninit<prim_scalar>,
    value: *mut c_void,
    from: usize,
) -> prim_status {
    unsafe { collective(item, scope, scalar, value, || Ok(Request::Shuffle(from))) }
}

/// Replaces `*value` by all of the group's, combined.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_group_reduce(
    item: *const prim_item,
    scope: MaybeUninit<prim_scope>,
    scalar: MaybeUninit<prim_scalar>,
    value: *mut c_void,
    op: MaybeUninit<prim_group_op>,
) -> prim_status {
    unsafe {
        collective(item, scope, scalar, value, || {
            operation(op).map(Request::Reduce)
        })
    }
}

/// Replaces `*value` by those up to and with it, combined.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_group_inclusive_scan(
    item: *const prim_item,
    scope: MaybeUninit<prim_scope>,
    scalar: MaybeUninit<prim_scalar>,
    value: *mut c_void,
    op: MaybeUninit<prim_group_op>,
) -> prim_status {
    unsafe {
        collective(item, scope, scalar, value, || {
            operation(op).map(Request::Inclusive)
        })
    }
}

/// Replaces `*value` by those before it, combined. The first gets the operation's identity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_group_exclusive_scan(
    item: *const prim_item,
    scope: MaybeUninit<prim_scope>,
    scalar: MaybeUninit<prim_scalar>,
    value: *mut c_void,
    op: MaybeUninit<prim_group_op>,
) -> prim_status {
    unsafe {
        collective(item, scope, scalar, value, || {
            operation(op).map(Request::Exclusive)
        })
    }
}

/// Says whether `condition` holds for any of the group's work-items, and whether for all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_group_vote(
    item: *const prim_item,
    scope: MaybeUninit<prim_scope>,
    condition: bool,
    any: *mut bool,
    all: *mut bool,
) -> prim_status {
    entry(|| unsafe {
        let group = group(item, scope)?;
        check(any, "any").and(check(all, "all"))?;
        let votes = group.reduce(u32::from(condition), GroupOp::Plus) as usize;
        put(any, "any", votes > 0)?;
        put(all, "all", votes == group.size())
    })
}
