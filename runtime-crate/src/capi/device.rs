//! Back ends, platforms, devices and selectors.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::sync::Mutex;

use super::entry::{borrow, choice, encode, entry, prim_status, put, put_list};
use super::handles::{prim_device, prim_platform};
use super::status::c_string;
use crate::hal::sync::lock;
use crate::{Aspect, Backend, Device, DeviceType, Error, Platform};

/// A way to reach devices.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum prim_backend {
    /// The host's own cores, with no driver.
    PRIM_BACKEND_NATIVE_CPU = 1,
    /// OpenCL, through the ICD loader.
    PRIM_BACKEND_OPENCL = 2,
    /// Level Zero, through its loader.
    PRIM_BACKEND_LEVEL_ZERO = 3,
}

pub(super) const BACKENDS: &[(prim_backend, Backend)] = &[
    (prim_backend::PRIM_BACKEND_NATIVE_CPU, Backend::NativeCpu),
    (prim_backend::PRIM_BACKEND_OPENCL, Backend::OpenCl),
    (prim_backend::PRIM_BACKEND_LEVEL_ZERO, Backend::LevelZero),
];

/// What a device is, by its driver's word.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum prim_device_type {
    /// A CPU.
    PRIM_DEVICE_CPU = 1,
    /// A GPU.
    PRIM_DEVICE_GPU = 2,
    /// Anything else, such as an FPGA.
    PRIM_DEVICE_ACCELERATOR = 3,
}

/// SYCL's selectors.
#[repr(C)]
pub enum prim_selector {
    /// A GPU if there is one, else the native CPU, else any device.
    PRIM_SELECT_DEFAULT = 0,
    /// The native CPU. A driver's CPU device stands in only when `ONEAPI_DEVICE_SELECTOR` is set
    /// and leaves no native one.
    PRIM_SELECT_CPU = 1,
    /// The best GPU. Level Zero comes before OpenCL.
    PRIM_SELECT_GPU = 2,
}

/// Something that only some devices can do.
#[repr(C)]
pub enum prim_aspect {
    /// Kernels can compute in half precision.
    PRIM_ASPECT_FP16 = 1,
    /// Kernels can compute in double precision.
    PRIM_ASPECT_FP64 = 2,
    /// It has sub-groups of its own. Without them, `primula/collectives.cl` emulates them.
    PRIM_ASPECT_SUB_GROUPS = 3,
    /// Bundles build from SPIR-V.
    PRIM_ASPECT_SPIRV = 4,
    /// Bundles build from OpenCL C.
    PRIM_ASPECT_ONLINE_COMPILER = 5,
    /// Kernels are C callbacks.
    PRIM_ASPECT_NATIVE_KERNELS = 6,
    /// `PRIM_MEMORY_HOST` can be allocated.
    PRIM_ASPECT_HOST_ALLOCATIONS = 7,
    /// `PRIM_MEMORY_SHARED` can be allocated.
    PRIM_ASPECT_SHARED_ALLOCATIONS = 8,
    /// A kernel argument may point anywhere inside an allocation, not just at aligned offsets.
    PRIM_ASPECT_INTERIOR_POINTERS = 9,
}

/// A device's names.
#[repr(C)]
pub enum prim_device_text {
    /// Its name.
    PRIM_DEVICE_NAME = 1,
    /// Who made it.
    PRIM_DEVICE_VENDOR = 2,
    /// The driver's release.
    PRIM_DEVICE_DRIVER_VERSION = 3,
    /// The version of the back end's interface that it implements.
    PRIM_DEVICE_VERSION = 4,
    /// "native_cpu", "opencl" or "level_zero".
    PRIM_DEVICE_BACKEND_NAME = 5,
    /// The term of `ONEAPI_DEVICE_SELECTOR` that selects it alone, such as "opencl:0".
    PRIM_DEVICE_SELECTOR = 6,
    /// The driver's extensions, with spaces between.
    PRIM_DEVICE_EXTENSIONS = 7,
}

/// A device's limits. Sizes of memory are in bytes.
#[repr(C)]
pub enum prim_device_number {
    /// The vendor's PCI or Khronos number.
    PRIM_DEVICE_VENDOR_ID = 1,
    /// How many cores or multiprocessors it has.
    PRIM_DEVICE_COMPUTE_UNITS = 2,
    /// The most work-items in a work-group.
    PRIM_DEVICE_MAX_WORK_GROUP_SIZE = 3,
    /// The most work-items along dimension 0 of a work-group.
    PRIM_DEVICE_MAX_WORK_ITEMS_0 = 4,
    /// The same for dimension 1.
    PRIM_DEVICE_MAX_WORK_ITEMS_1 = 5,
    /// The same for dimension 2.
    PRIM_DEVICE_MAX_WORK_ITEMS_2 = 6,
    /// Local memory for one work-group.
    PRIM_DEVICE_LOCAL_MEMORY = 7,
    /// All of its memory.
    PRIM_DEVICE_GLOBAL_MEMORY = 8,
    /// The largest single allocation.
    PRIM_DEVICE_MAX_ALLOCATION = 9,
}

/// Scores a device. A negative score rules it out.
pub type prim_score_fn =
    Option<unsafe extern "C" fn(device: *const prim_device, user: *mut c_void) -> c_int>;

/// The handle among `known` that `is_it`, or else a new one, which is never freed.
fn intern<T: Sync>(
    known: &Mutex<Vec<&'static T>>,
    is_it: impl Fn(&T) -> bool,
    make: impl FnOnce() -> T,
) -> *const T {
    let mut known = lock(known);
    known
        .iter()
        .copied()
        .find(|handle| is_it(handle))
        .unwrap_or_else(|| {
            let handle = &*Box::leak(Box::new(make()));
            known.push(handle);
            handle
        })
}

pub(super) fn device_handle(device: &Device) -> *const prim_device {
    static KNOWN: Mutex<Vec<&prim_device>> = Mutex::new(Vec::new());
    intern(
        &KNOWN,
        |known| known.0 == *device,
        || {
            let (info, selector) = (device.info(), device.selector());
            let (backend, extensions) = (device.backend().name(), info.extensions.join(" "));
            // In the order of `prim_device_text`.
            let texts = [
                &info.name,
                &info.vendor,
                &info.driver_version,
                &info.version,
                backend,
                &selector,
                &extensions,
            ];
            prim_device(device.clone(), texts.map(c_string).into())
        },
    )
}

pub(super) fn platform_handle(platform: &Platform) -> *const prim_platform {
    static KNOWN: Mutex<Vec<&prim_platform>> = Mutex::new(Vec::new());
    intern(
        &KNOWN,
        |known| known.0 == *platform,
        || prim_platform(platform.clone(), c_string(platform.name())),
    )
}

fn device_handles(devices: &[Device]) -> Vec<*const prim_device> {
    devices.iter().map(device_handle).collect()
}

/// Succeeds if the back end has a device. Otherwise the message says why not: this flavor lacks
/// it, there is no loader, no driver or no permission, or its devices are filtered out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_backend_check(backend: MaybeUninit<prim_backend>) -> prim_status {
    entry(|| {
        unsafe { choice(backend, "backend", BACKENDS) }?
            .devices()
            .map(drop)
    })
}

/// Lists the platforms that have a device in `prim_device_list`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_platform_list(
    capacity: usize,
    platforms: *mut *const prim_platform,
    count: *mut usize,
) -> prim_status {
    entry(|| {
        let all: Vec<_> = Platform::all()?.iter().map(platform_handle).collect();
        unsafe { put_list(&all, capacity, platforms, count) }
    })
}

/// Gives a platform's name, which lasts as long as the process.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_platform_name(
    platform: *const prim_platform,
    name: *mut *const c_char,
) -> prim_status {
    entry(|| unsafe { put(name, "name", borrow(platform, "platform")?.1.as_ptr()) })
}

/// Gives a platform's back end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_platform_backend(
    platform: *const prim_platform,
    backend: *mut prim_backend,
) -> prim_status {
    entry(|| unsafe {
        put(
            backend,
            "backend",
            encode(borrow(platform, "platform")?.0.backend(), BACKENDS),
        )
    })
}

/// Lists a platform's devices.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_platform_devices(
    platform: *const prim_platform,
    capacity: usize,
    devices: *mut *const prim_device,
    count: *mut usize,
) -> prim_status {
    entry(|| unsafe {
        let found = borrow(platform, "platform")?.0.devices();
        put_list(&device_handles(&found), capacity, devices, count)
    })
}

/// Lists the devices that `ONEAPI_DEVICE_SELECTOR` lets through. There may be none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_device_list(
    capacity: usize,
    devices: *mut *const prim_device,
    count: *mut usize,
) -> prim_status {
    entry(|| unsafe { put_list(&device_handles(&Device::all()?), capacity, devices, count) })
}

/// Selects a device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_device_select(
    selector: MaybeUninit<prim_selector>,
    device: *mut *const prim_device,
) -> prim_status {
    use prim_selector::*;
    entry(|| unsafe {
        let table: [(_, fn() -> _); 3] = [
            (PRIM_SELECT_DEFAULT, Device::preferred),
            (PRIM_SELECT_CPU, Device::cpu),
            (PRIM_SELECT_GPU, Device::gpu),
        ];
        put(
            device,
            "device",
            device_handle(&choice(selector, "selector", &table)?()?),
        )
    })
}

/// Selects the device with the highest score; the first of equals.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_device_select_by(
    score: prim_score_fn,
    user: *mut c_void,
    device: *mut *const prim_device,
) -> prim_status {
    entry(|| unsafe {
        let score = score.ok_or_else(|| Error::invalid("`score` is null"))?;
        let best = Device::select(|device| {
            Some(score(device_handle(device), user)).filter(|score| *score >= 0)
        })?;
        put(device, "device", device_handle(&best))
    })
}

/// Lists a device's tiles or NUMA nodes. Most devices have none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_device_sub_devices(
    device: *const prim_device,
    capacity: usize,
    devices: *mut *const prim_device,
    count: *mut usize,
) -> prim_status {
    entry(|| unsafe {
        let parts = borrow(device, "device")?.0.sub_devices();
        put_list(&device_handles(parts), capacity, devices, count)
    })
}

/// Gives a device's platform.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_device_platform(
    device: *const prim_device,
    platform: *mut *const prim_platform,
) -> prim_status {
    entry(|| unsafe {
        put(
            platform,
            "platform",
            platform_handle(&borrow(device, "device")?.0.platform()),
        )
    })
}

/// Gives a device's back end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_device_backend(
    device: *const prim_device,
    backend: *mut prim_backend,
) -> prim_status {
    entry(|| unsafe {
        put(
            backend,
            "backend",
            encode(borrow(device, "device")?.0.backend(), BACKENDS),
        )
    })
}

/// Says whether a device is a CPU, a GPU or something else.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_device_get_type(
    device: *const prim_device,
    kind: *mut prim_device_type,
) -> prim_status {
    entry(|| unsafe {
        let found = match borrow(device, "device")?.0.info().device_type {
            DeviceType::Cpu => prim_device_type::PRIM_DEVICE_CPU,
            DeviceType::Gpu => prim_device_type::PRIM_DEVICE_GPU,
            DeviceType::Accelerator => prim_device_type::PRIM_DEVICE_ACCELERATOR,
        };
        put(kind, "kind", found)
    })
}

/// Gives one of a device's names, which lasts as long as the process.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_device_get_text(
    device: *const prim_device,
    key: MaybeUninit<prim_device_text>,
    text: *mut *const c_char,
) -> prim_status {
    use prim_device_text::*;
    entry(|| unsafe {
        let texts = &borrow(device, "device")?.1;
        let keys = [
            PRIM_DEVICE_NAME,
            PRIM_DEVICE_VENDOR,
            PRIM_DEVICE_DRIVER_VERSION,
            PRIM_DEVICE_VERSION,
            PRIM_DEVICE_BACKEND_NAME,
            PRIM_DEVICE_SELECTOR,
            PRIM_DEVICE_EXTENSIONS,
        ];
        let table: Vec<_> = keys.into_iter().zip(texts).collect();
        put(text, "text", choice(key, "key", &table)?.as_ptr())
    })
}

/// Gives one of a device's limits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_device_get_number(
    device: *const prim_device,
    key: MaybeUninit<prim_device_number>,
    number: *mut u64,
) -> prim_status {
    use prim_device_number::*;
    entry(|| unsafe {
        let info = borrow(device, "device")?.0.info();
        let table = [
            (PRIM_DEVICE_VENDOR_ID, info.vendor_id.into()),
            (PRIM_DEVICE_COMPUTE_UNITS, info.compute_units as u64),
            (
                PRIM_DEVICE_MAX_WORK_GROUP_SIZE,
                info.max_work_group_size as u64,
            ),
            (
                PRIM_DEVICE_MAX_WORK_ITEMS_0,
                info.max_work_item_sizes[0] as u64,
            ),
            (
                PRIM_DEVICE_MAX_WORK_ITEMS_1,
                info.max_work_item_sizes[1] as u64,
            ),
            (
                PRIM_DEVICE_MAX_WORK_ITEMS_2,
                info.max_work_item_sizes[2] as u64,
            ),
            (PRIM_DEVICE_LOCAL_MEMORY, info.local_memory as u64),
            (PRIM_DEVICE_GLOBAL_MEMORY, info.global_memory),
            (PRIM_DEVICE_MAX_ALLOCATION, info.max_allocation),
        ];
        put(number, "number", choice(key, "key", &table)?)
    })
}

/// Lists the sub-group sizes that a device offers: none when its driver does not say.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_device_sub_group_sizes(
    device: *const prim_device,
    capacity: usize,
    sizes: *mut usize,
    count: *mut usize,
) -> prim_status {
    entry(|| unsafe {
        put_list(
            &borrow(device, "device")?.0.info().sub_group_sizes,
            capacity,
            sizes,
            count,
        )
    })
}

/// Says whether a device can do something.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn prim_device_has(
    device: *const prim_device,
    aspect: MaybeUninit<prim_aspect>,
    has: *mut bool,
) -> prim_status {
    use prim_aspect::*;
    let table = [
        (PRIM_ASPECT_FP16, Aspect::Fp16),
        (PRIM_ASPECT_FP64, Aspect::Fp64),
        (PRIM_ASPECT_SUB_GROUPS, Aspect::SubGroups),
        (PRIM_ASPECT_SPIRV, Aspect::Spirv),
        (PRIM_ASPECT_ONLINE_COMPILER, Aspect::OnlineCompiler),
        (PRIM_ASPECT_NATIVE_KERNELS, Aspect::NativeKernels),
        (PRIM_ASPECT_HOST_ALLOCATIONS, Aspect::HostAllocations),
        (PRIM_ASPECT_SHARED_ALLOCATIONS, Aspect::SharedAllocations),
        (PRIM_ASPECT_INTERIOR_POINTERS, Aspect::InteriorPointers),
    ];
    entry(|| unsafe {
        put(
            has,
            "has",
            borrow(device, "device")?
                .0
                .has(choice(aspect, "aspect", &table)?),
        )
    })
}
