//! Allocations, pointer queries and buffers.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::Mutex;

use super::device::device_handle;
use super::entry::{
    borrow, check, choice, create, encode, entry, prim_status, put, release, slice,
};
use super::handles::{prim_buffer, prim_context, prim_device, prim_queue};
use crate::hal::sync::lock;
use crate::{Buffer, Context, Error, Memory, MemoryKind, Result};

/// Where memory lives, and who can touch it.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum prim_memory_kind {
    /// Plain host memory, of no context. It cannot be allocated.
    PRIM_MEMORY_PLAIN = 0,
    /// On the host; the device can reach it.
    PRIM_MEMORY_HOST = 1,
    /// On the device; the host reaches it by copies.
    PRIM_MEMORY_DEVICE = 2,
    /// Wherever it was last used; both can reach it.
    PRIM_MEMORY_SHARED = 3,
}

const KINDS: &[(prim_memory_kind, MemoryKind)] = &[
    (prim_memory_kind::PRIM_MEMORY_HOST, MemoryKind::Host),
    (prim_memory_kind::PRIM_MEMORY_DEVICE, MemoryKind::Device),
    (prim_memory_kind::PRIM_MEMORY_SHARED, MemoryKind::Shared),
];

/// The memory that callers hold by its address alone.
static LENT: Mutex<BTreeMap<usize, Memory>> = Mutex::new(BTreeMap::new());

/// Gives the caller memory to `prim_free`. `*pointer` is null after a failure.
pub(super) unsafe fn lend(
    pointer: *mut *mut c_void,
    make: impl FnOnce() -> Result<Memory>,
) -> Result<()> {
    unsafe { put(pointer, "pointer", std::ptr::null_mut()) }?;
    let memory = make()?;
    let start = memory.as_ptr();
    lock(&LENT).insert(start.addr(), memory);
    unsafe { put(pointer, "pointer", start.cast()) }
}

/// The rest of the allocation of some context that `pointer` points into.
pub(super) fn allocated(pointer: *const c_void) -> Result<(Memory, Context)> {
    let found = Memory::look_up(pointer.cast())
        .and_then(|memory| Some((memory.context()?.clone(), memory)));
    let (context, memory) = found.ok_or_else(|| {
        Error::invalid(format!("{pointer:p} is plain host memory, of no context"))
    })?;
    Ok((memory, context))
}

/// Allocates in a queue's context, aligned to at least 64. The contents are unspecified.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_malloc(
    queue: *const prim_queue,
    kind: MaybeUninit<prim_memory_kind>,
    bytes: usize,
    pointer: *mut *mut c_void,
) -> prim_status {
    entry(|| unsafe {
        lend(pointer, || {
            borrow(queue, "queue")?
                .0
                .allocate(choice(kind, "kind", KINDS)?, bytes)
        })
    })
}

/// `prim_malloc` for a context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_malloc_in(
    context: *const prim_context,
    kind: MaybeUninit<prim_memory_kind>,
    bytes: usize,
    pointer: *mut *mut c_void,
) -> prim_status {
    entry(|| unsafe {
        lend(pointer, || {
            borrow(context, "context")?
                .0
                .allocate(choice(kind, "kind", KINDS)?, bytes)
        })
    })
}

/// Frees an allocation, or ends an adoption, once the commands submitted so far are done with it.
/// It does not wait for them. Null is allowed.
#[unsafe(no_mangle)]
pub extern "C" fn prim_free(pointer: *mut c_void) -> prim_status {
    entry(|| {
        let memory = lock(&LENT).remove(&pointer.addr());
        match memory {
            Some(memory) => memory.free_when_idle(),
            None if pointer.is_null() => {}
            None => {
                return Err(Error::invalid(format!(
                    "{pointer:p} is not the start of an allocation, or was freed before"
                )));
            }
        }
        Ok(())
    })
}

/// Says what any pointer points into, and how many bytes lie from there to the end of the
/// allocation: 0 where that is unknown.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_pointer_kind(
    pointer: *const c_void,
    kind: *mut prim_memory_kind,
    bytes_left: *mut usize,
) -> prim_status {
    entry(|| unsafe {
        let memory = Memory::look_up(pointer.cast());
        let found = memory.as_ref().and_then(Memory::kind);
        put(
            kind,
            "kind",
            found.map_or(prim_memory_kind::PRIM_MEMORY_PLAIN, |found| {
                encode(found, KINDS)
            }),
        )?;
        put(
            bytes_left,
            "bytes_left",
            memory.map_or(0, |memory| memory.len()),
        )
    })
}

/// Gives the device of any pointer into an allocation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_pointer_device(
    pointer: *const c_void,
    device: *mut *const prim_device,
) -> prim_status {
    entry(|| unsafe {
        put(
            device,
            "device",
            device_handle(allocated(pointer)?.1.device()),
        )
    })
}

/// Gives the context of any pointer into an allocation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_pointer_context(
    pointer: *const c_void,
    context: *mut *mut prim_context,
) -> prim_status {
    entry(|| unsafe {
        create(context, "context", || {
            Ok(prim_context(allocated(pointer)?.1))
        })
    })
}

/// Makes a buffer that starts as a copy of `data`, or as zeros if that is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_buffer_create(
    data: *const c_void,
    bytes: usize,
    buffer: *mut *mut prim_buffer,
) -> prim_status {
    entry(|| unsafe {
        create(buffer, "buffer", || {
            let made = if data.is_null() {
                Buffer::new(bytes)
            } else {
                Buffer::from_slice(slice(data.cast::<u8>(), bytes, "data")?)
            };
            made.map(prim_buffer)
        })
    })
}

/// Gives the buffer's address for commands in a queue's context: SYCL's accessor. A command that
/// is given the address, or one inside the buffer, runs after those that it conflicts with, and
/// finds the latest contents there. It is valid while the buffer's handle is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_buffer_on(
    buffer: *const prim_buffer,
    queue: *const prim_queue,
    pointer: *mut *mut c_void,
) -> prim_status {
    entry(|| unsafe {
        let memory = borrow(buffer, "buffer")?.0.on(&borrow(queue, "queue")?.0)?;
        put(pointer, "pointer", memory.as_ptr().cast())
    })
}

/// Gives the buffer's address for host tasks, which must name it among their `uses`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_buffer_on_host(
    buffer: *const prim_buffer,
    pointer: *mut *mut c_void,
) -> prim_status {
    entry(|| unsafe {
        put(
            pointer,
            "pointer",
            borrow(buffer, "buffer")?.0.on_host().as_ptr().cast(),
        )
    })
}

/// Waits for the commands that write the buffer, and copies it to `data`. `bytes` is its size.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_buffer_read(
    buffer: *const prim_buffer,
    data: *mut c_void,
    bytes: usize,
) -> prim_status {
    entry(|| unsafe {
        let buffer = &borrow(buffer, "buffer")?.0;
        if bytes > 0 {
            check(data.cast::<u8>(), "data")?;
        }
        buffer.read_raw(data.cast(), bytes)
    })
}

/// Releases a handle. Commands that use the buffer keep it until they are done.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_buffer_release(buffer: *mut prim_buffer) {
    unsafe { release(buffer) }
}
