//! Kernel bundles, kernel queries and launches.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use super::entry::{
    borrow, choice, create, entry, prim_status, put, put_list, release, slice, text,
};
use super::handles::{command, prim_bundle, prim_context, prim_event, prim_kernel, prim_queue};
use super::status::c_string;
use crate::{Arg, Command, Context, Error, KernelBundle, Memory, NdRange, Result};

/// What a `prim_kernel_arg` is.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum prim_kernel_arg_kind {
    /// `pointer` is null or points into an allocation. `bytes` is ignored.
    PRIM_KERNEL_ARG_POINTER = 1,
    /// The same, with a promise that the command only reads it.
    PRIM_KERNEL_ARG_CONST_POINTER = 2,
    /// The `bytes` at `pointer` are passed by value. They are copied at once.
    PRIM_KERNEL_ARG_VALUE = 3,
    /// `bytes` of local memory for each work-group. `pointer` is ignored.
    PRIM_KERNEL_ARG_LOCAL = 4,
}

/// One argument of a kernel.
#[repr(C)]
pub struct prim_kernel_arg {
    /// What it is.
    pub kind: MaybeUninit<prim_kernel_arg_kind>,
    /// The memory, or where the value is.
    pub pointer: *const c_void,
    /// The size of the value or of the local memory.
    pub bytes: usize,
}

/// What a kernel needs and allows on its device. It is known before any launch.
#[repr(C)]
pub enum prim_kernel_number {
    /// How many arguments it takes.
    PRIM_KERNEL_ARGUMENT_COUNT = 1,
    /// The most work-items in one of its work-groups.
    PRIM_KERNEL_MAX_WORK_GROUP_SIZE = 2,
    /// Work-group sizes that are multiples of this run best.
    PRIM_KERNEL_PREFERRED_WORK_GROUP_MULTIPLE = 3,
    /// Bytes of local memory that it declares, without local arguments.
    PRIM_KERNEL_LOCAL_MEMORY = 4,
    /// Bytes of private memory for each work-item.
    PRIM_KERNEL_PRIVATE_MEMORY = 5,
    /// The widest sub-group of any launch; on a device without sub-groups, the emulated width.
    PRIM_KERNEL_MAX_SUB_GROUP_SIZE = 6,
    /// What `reqd_work_group_size` demands along dimension 0, or 0.
    PRIM_KERNEL_REQUIRED_WORK_GROUP_SIZE_0 = 7,
    /// The same for dimension 1.
    PRIM_KERNEL_REQUIRED_WORK_GROUP_SIZE_1 = 8,
    /// The same for dimension 2.
    PRIM_KERNEL_REQUIRED_WORK_GROUP_SIZE_2 = 9,
}

/// A [`prim_kernel_arg`], checked.
enum Decoded {
    Memory(Memory),
    Other(Arg<'static>),
}

unsafe fn decode(argument: &prim_kernel_arg) -> Result<Decoded> {
    use prim_kernel_arg_kind::*;
    let kinds = [
        PRIM_KERNEL_ARG_POINTER,
        PRIM_KERNEL_ARG_CONST_POINTER,
        PRIM_KERNEL_ARG_VALUE,
        PRIM_KERNEL_ARG_LOCAL,
    ];
    let pointer = argument.pointer.cast();
    Ok(
        match unsafe { choice(argument.kind, "kind", &kinds.map(|kind| (kind, kind))) }? {
            PRIM_KERNEL_ARG_LOCAL => Decoded::Other(Arg::local(argument.bytes)),
            PRIM_KERNEL_ARG_VALUE if argument.bytes > MAX_VALUE_BYTES => {
                return Err(Error::invalid(format!(
                    "a value has at most {MAX_VALUE_BYTES} bytes, not {}",
                    argument.bytes
                )));
            }
            PRIM_KERNEL_ARG_VALUE => Decoded::Other(Arg::bytes(unsafe {
                slice(pointer, argument.bytes, "pointer")
            }?)),
            _ if argument.pointer.is_null() => Decoded::Other(Arg::NULL),
            kind => {
                let memory = Memory::look_up(pointer)
                    .map_or_else(|| unsafe { Memory::from_raw(pointer, 1) }, Ok)?;
                Decoded::Memory(if kind == PRIM_KERNEL_ARG_POINTER {
                    memory
                } else {
                    memory.as_input()
                })
            }
        },
    )
}

/// More than any driver takes.
const MAX_VALUE_BYTES: usize = 64 << 10;

unsafe fn decode_all(
    count: usize,
    arguments: *const prim_kernel_arg,
    name: &str,
) -> Result<Vec<Decoded>> {
    let arguments = unsafe { slice(arguments, count, name) }?.iter().enumerate();
    let named = |(index, argument)| {
        unsafe { decode(argument) }.map_err(|error| error.during(format_args!("`{name}[{index}]`")))
    };
    arguments.map(named).collect()
}

/// Names the memory among `uses` as used by `command`.
pub(super) unsafe fn with_uses(
    command: Command<'_>,
    count: usize,
    uses: *const prim_kernel_arg,
) -> Result<Command<'_>> {
    unsafe { decode_all(count, uses, "uses") }?
        .iter()
        .try_fold(command, |command, used| match used {
            Decoded::Memory(memory) => Ok(command.uses(memory)),
            Decoded::Other(_) => Err(Error::invalid(
                "`uses` takes only pointers, and no null one",
            )),
        })
}

/// One to three sizes.
unsafe fn sizes<'a>(dimensions: usize, sizes: *const usize, name: &str) -> Result<&'a [usize]> {
    if !(1..=3).contains(&dimensions) {
        return Err(Error::invalid(format!(
            "a range has 1 to 3 dimensions, not {dimensions}"
        )));
    }
    unsafe { slice(sizes, dimensions, name) }
}

pub(super) unsafe fn range(
    dimensions: usize,
    global: *const usize,
    local: *const usize,
) -> Result<NdRange> {
    let local = (!local.is_null()).then(|| unsafe { sizes(dimensions, local, "local") });
    NdRange::from_slices(
        unsafe { sizes(dimensions, global, "global") }?,
        local.transpose()?,
    )
}

unsafe fn build(
    context: *const prim_context,
    options: *const c_char,
    bundle: *mut *mut prim_bundle,
    build: impl FnOnce(&Context, &str) -> Result<KernelBundle>,
) -> prim_status {
    entry(|| unsafe {
        create(bundle, "bundle", || {
            let options = if options.is_null() {
                ""
            } else {
                text(options, "options")?
            };
            let built = build(&borrow(context, "context")?.0, options)?;
            let names = built
                .kernel_names()?
                .iter()
                .map(|name| c_string(name))
                .collect();
            let log = c_string(built.build_log());
            Ok(prim_bundle(built, log, names))
        })
    })
}

/// Builds OpenCL C, in which `#include <primula/collectives.cl>` needs no file. `options` are the
/// compiler's, or null. After `PRIM_ERROR_BUILD`, the message holds the build log.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_bundle_from_source(
    context: *const prim_context,
    source: *const c_char,
    options: *const c_char,
    bundle: *mut *mut prim_bundle,
) -> prim_status {
    unsafe {
        build(context, options, bundle, |context, options| {
            KernelBundle::from_source(context, text(source, "source")?, options)
        })
    }
}

/// Builds a SPIR-V module.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_bundle_from_spirv(
    context: *const prim_context,
    spirv: *const c_void,
    bytes: usize,
    options: *const c_char,
    bundle: *mut *mut prim_bundle,
) -> prim_status {
    unsafe {
        build(context, options, bundle, |context, options| {
            KernelBundle::from_spirv(context, slice(spirv.cast(), bytes, "spirv")?, options)
        })
    }
}

/// Loads what `prim_bundle_binary` gave on the same kind of device and driver, or a driver's own
/// binary. Only the driver checks the latter, and the kinds of its kernels' arguments.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_bundle_from_binary(
    context: *const prim_context,
    binary: *const c_void,
    bytes: usize,
    options: *const c_char,
    bundle: *mut *mut prim_bundle,
) -> prim_status {
    unsafe {
        build(context, options, bundle, |context, options| {
            KernelBundle::from_binary(context, slice(binary.cast(), bytes, "binary")?, options)
        })
    }
}

/// Gives what the compiler said. It is valid while the handle is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_bundle_build_log(
    bundle: *const prim_bundle,
    log: *mut *const c_char,
) -> prim_status {
    entry(|| unsafe { put(log, "log", borrow(bundle, "bundle")?.1.as_ptr()) })
}

/// Lists the names of a bundle's kernels, sorted. They are valid while the handle is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_bundle_kernel_names(
    bundle: *const prim_bundle,
    capacity: usize,
    names: *mut *const c_char,
    count: *mut usize,
) -> prim_status {
    entry(|| unsafe {
        let all: Vec<_> = borrow(bundle, "bundle")?
            .2
            .iter()
            .map(|name| name.as_ptr())
            .collect();
        put_list(&all, capacity, names, count)
    })
}

/// Lists the bytes of a bundle's compiled form, for `prim_bundle_from_binary`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_bundle_binary(
    bundle: *const prim_bundle,
    capacity: usize,
    binary: *mut c_void,
    count: *mut usize,
) -> prim_status {
    entry(|| unsafe {
        put_list(
            &borrow(bundle, "bundle")?.0.binary()?,
            capacity,
            binary.cast(),
            count,
        )
    })
}

/// Gives the kernel called `name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_bundle_kernel(
    bundle: *const prim_bundle,
    name: *const c_char,
    kernel: *mut *mut prim_kernel,
) -> prim_status {
    entry(|| unsafe {
        create(kernel, "kernel", || {
            borrow(bundle, "bundle")?
                .0
                .kernel(text(name, "name")?)
                .map(prim_kernel)
        })
    })
}

/// Releases a handle. The bundle's kernels stay usable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_bundle_release(bundle: *mut prim_bundle) {
    unsafe { release(bundle) }
}

/// Gives one of a kernel's limits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_kernel_get_number(
    kernel: *const prim_kernel,
    key: MaybeUninit<prim_kernel_number>,
    number: *mut usize,
) -> prim_status {
    use prim_kernel_number::*;
    entry(|| unsafe {
        let info = borrow(kernel, "kernel")?.0.info();
        let required = info.required_work_group_size.unwrap_or_default();
        let table = [
            (PRIM_KERNEL_ARGUMENT_COUNT, info.argument_count),
            (PRIM_KERNEL_MAX_WORK_GROUP_SIZE, info.max_work_group_size),
            (
                PRIM_KERNEL_PREFERRED_WORK_GROUP_MULTIPLE,
                info.preferred_work_group_multiple,
            ),
            (PRIM_KERNEL_LOCAL_MEMORY, info.local_memory),
            (PRIM_KERNEL_PRIVATE_MEMORY, info.private_memory),
            (PRIM_KERNEL_MAX_SUB_GROUP_SIZE, info.max_sub_group_size),
            (PRIM_KERNEL_REQUIRED_WORK_GROUP_SIZE_0, required[0]),
            (PRIM_KERNEL_REQUIRED_WORK_GROUP_SIZE_1, required[1]),
            (PRIM_KERNEL_REQUIRED_WORK_GROUP_SIZE_2, required[2]),
        ];
        put(number, "number", choice(key, "key", &table)?)
    })
}

/// Gives the size and the number of the sub-groups in a work-group of the shape `local`, which has
/// 1 to 3 dimensions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_kernel_sub_groups(
    kernel: *const prim_kernel,
    dimensions: usize,
    local: *const usize,
    size: *mut usize,
    count: *mut usize,
) -> prim_status {
    entry(|| unsafe {
        let (kernel, local) = (
            &borrow(kernel, "kernel")?.0,
            sizes(dimensions, local, "local")?,
        );
        put(size, "size", kernel.sub_group_size(local)?)?;
        put(count, "count", kernel.sub_group_count(local)?)
    })
}

/// Releases a handle. Launches keep the kernel until they are done.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_kernel_release(kernel: *mut prim_kernel) {
    unsafe { release(kernel) }
}

/// A command that runs a kernel on `global` work-items in 1 to 3 dimensions, of which dimension 0
/// varies fastest. `local` is the work-group's shape, which divides `global`; null leaves it to
/// the driver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_queue_launch(
    queue: *const prim_queue,
    kernel: *const prim_kernel,
    dimensions: usize,
    global: *const usize,
    local: *const usize,
    argument_count: usize,
    arguments: *const prim_kernel_arg,
    after_count: usize,
    after: *const *mut prim_event,
    event: *mut *mut prim_event,
) -> prim_status {
    entry(|| unsafe {
        command(after_count, after, event, |after| {
            let command = borrow(queue, "queue")?.0.command().after(after);
            let (kernel, range) = (
                &borrow(kernel, "kernel")?.0,
                range(dimensions, global, local)?,
            );
            let decoded = decode_all(argument_count, arguments, "arguments")?;
            let arguments = decoded.iter().map(|argument| match argument {
                Decoded::Memory(memory) => memory.into(),
                Decoded::Other(other) => other.clone(),
            });
            command.launch(kernel, range, &arguments.collect::<Vec<_>>())
        })
    })
}
