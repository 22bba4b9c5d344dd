//! Finds and describes Level Zero's devices.

use std::ffi::c_char;
use std::ptr::null_mut;
use std::sync::Arc;

use super::api::raw::*;
use super::api::{self, call, list, read, tagged};
use super::context::Context;
use super::quirks::Quirks;
use crate::hal::driver::{self, Handle, Native};
use crate::{Aspect, DeviceInfo, DeviceType, Error, ErrorKind, Result};

const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;

pub(super) struct Device {
    handle: Handle,
    driver: Handle,
    pub(super) info: DeviceInfo,
    pub(super) max_group_counts: [u32; 3],
    pub(super) clock: Clock,
    /// The ordinals of the queue groups that run kernels: at least one.
    pub(super) compute_groups: Vec<u32>,
    pub(super) quirks: Quirks,
}

/// The device's timer.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    ticks_per_second: u64,
    /// Kernels' timestamps are narrower than the timer, and wrap within minutes.
    kernel_mask: u64,
}

impl Clock {
    pub(super) fn nanoseconds(self, ticks: u64) -> u64 {
        let scaled = u128::from(ticks) * u128::from(NANOSECONDS_PER_SECOND);
        (scaled / u128::from(self.ticks_per_second.max(1))) as u64
    }

    /// The first time, from `earlier` on, at which a kernel's timestamp reads `stamp`.
    pub(super) fn widen(self, stamp: u64, earlier: u64) -> u64 {
        earlier.wrapping_add(stamp.wrapping_sub(earlier) & self.kernel_mask)
    }
}

pub(crate) fn devices() -> Result<Vec<Box<dyn driver::Device>>> {
    api::load()?;
    let no_device = |why| Error::new(ErrorKind::NoDevice, why);
    // SAFETY: `list!` passes room for the count.
    let drivers = unsafe { call!(zeInit(0)).and_then(|()| list!(zeDriverGet(), null_mut())) };
    let drivers = drivers.map_err(|error| {
        no_device(format!(
            "no driver: none is installed, or none found its GPU ({error}); Intel's is in \
             libze-intel-gpu1 or intel-opencl-icd"
        ))
    })?;
    let mut why = format!("no device: {} driver(s) found none", drivers.len());
    let mut devices: Vec<Box<dyn driver::Device>> = Vec::new();
    for driver in drivers {
        // SAFETY: as above.
        for handle in unsafe { list!(zeDeviceGet(driver), null_mut()) }.unwrap_or_default() {
            match Device::new(Handle::of(driver), Handle::of(handle)) {
                Ok(device) => devices.push(Box::new(device)),
                Err(error) => why = format!("no usable device: {error}"),
            }
        }
    }
    if devices.is_empty() {
        return Err(no_device(why));
    }
    Ok(devices)
}

fn text(letters: &[c_char]) -> String {
    driver::text_of(bytemuck::cast_slice(letters))
}

impl Device {
    fn new(driver: Handle, handle: Handle) -> Result<Self> {
        let (home, device) = (driver.get(), handle.get());
        // SAFETY: both handles last as long as the process, and each structure has its tag.
        let (version, release, extensions) = unsafe {
            let release = tagged!(ze_driver_properties_t: ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
            let extension = ze_driver_extension_properties_t::default();
            (
                read!(zeDriverGetApiVersion(home), 0)?,
                read!(zeDriverGetProperties(home), release)?.driverVersion,
                list!(zeDriverGetExtensionProperties(home), extension)?,
            )
        };
        // The newer tag gives the timer's rate, where the older rounds its period.
        let has_rate = version >= ZE_API_VERSION_1_2;
        let tag = match has_rate {
            true => ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
            false => ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES,
        };
        let general = tagged!(ze_device_properties_t: tag);
        let compute =
            tagged!(ze_device_compute_properties_t: ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
        let memory =
            tagged!(ze_device_memory_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
        let group = tagged!(ze_command_queue_group_properties_t:
            ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
        // SAFETY: as above.
        let (general, compute, memories, groups) = unsafe {
            (
                read!(zeDeviceGetProperties(device), general)?,
                read!(zeDeviceGetComputeProperties(device), compute)?,
                list!(zeDeviceGetMemoryProperties(device), memory)?,
                list!(zeDeviceGetCommandQueueGroupProperties(device), group)?,
            )
        };
        let computes = |ordinal: &u32| {
            groups[*ordinal as usize].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0
        };
        let compute_groups: Vec<_> = (0..groups.len() as u32).filter(computes).collect();
        if compute_groups.is_empty() {
            let why = format!("{} runs no kernels", text(&general.name));
            return Err(Error::unsupported(why));
        }
        let info = DeviceInfo {
            driver_version: format!(
                "{}.{}.{}",
                release >> 24,
                release >> 16 & 0xff,
                release & 0xffff
            ),
            version: format!("Level Zero {}.{}", version >> 16, version & 0xffff),
            global_memory: memories.iter().map(|memory| memory.totalSize).sum(),
            aspects: aspects(handle, compute.numSubGroupSizes > 0)?,
            extensions: extensions.iter().map(|it| text(&it.name)).collect(),
            ..describe(&general, &compute)
        };
        let clock = Clock {
            ticks_per_second: match has_rate {
                true => general.timerResolution,
                false => NANOSECONDS_PER_SECOND / general.timerResolution.max(1),
            },
            kernel_mask: u64::MAX >> (64 - general.kernelTimestampValidBits.clamp(1, 64)),
        };
        Ok(Self {
            handle,
            driver,
            info,
            max_group_counts: [
                compute.maxGroupCountX,
                compute.maxGroupCountY,
                compute.maxGroupCountZ,
            ],
            clock,
            compute_groups,
            quirks: Quirks::of(general.vendorId, general.deviceId, release),
        })
    }

    /// The timer's reading, in ticks.
    pub(super) fn now(&self) -> Result<u64> {
        // SAFETY: the device lasts as long as the process.
        unsafe { read!(zeDeviceGetGlobalTimestamps(self.handle.get(), &mut 0), 0) }
    }
}

fn describe(
    general: &ze_device_properties_t,
    compute: &ze_device_compute_properties_t,
) -> DeviceInfo {
    let units = [
        general.numSlices,
        general.numSubslicesPerSlice,
        general.numEUsPerSubslice,
    ];
    let item_sizes = [
        compute.maxGroupSizeX,
        compute.maxGroupSizeY,
        compute.maxGroupSizeZ,
    ];
    let sub_group_sizes = compute.subGroupSizes.iter().map(|&size| size as usize);
    DeviceInfo {
        name: text(&general.name),
        // Level Zero has only the number.
        vendor: match general.vendorId {
            0x8086 => "Intel(R) Corporation".into(),
            other => format!("{other:#06x}"),
        },
        vendor_id: general.vendorId,
        platform: "Level Zero".into(),
        device_type: match general.type_ {
            ZE_DEVICE_TYPE_GPU => DeviceType::Gpu,
            ZE_DEVICE_TYPE_CPU => DeviceType::Cpu,
            _ => DeviceType::Accelerator,
        },
        compute_units: units.iter().map(|&count| count.max(1) as usize).product(),
        max_work_group_size: compute.maxTotalGroupSize as usize,
        max_work_item_sizes: item_sizes.map(|size| size as usize),
        local_memory: compute.maxSharedLocalMemory as usize,
        max_allocation: general.maxMemAllocSize,
        sub_group_sizes: sub_group_sizes
            .take(compute.numSubGroupSizes as usize)
            .collect(),
        ..DeviceInfo::default()
    }
}

fn aspects(device: Handle, has_sub_groups: bool) -> Result<Vec<Aspect>> {
    let module = tagged!(ze_device_module_properties_t: ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
    let access = tagged!(ze_device_memory_access_properties_t:
        ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES);
    // SAFETY: the device lasts as long as the process, and each structure has its tag.
    let (module, access) = unsafe {
        (
            read!(zeDeviceGetModuleProperties(device.get()), module)?,
            read!(zeDeviceGetMemoryAccessProperties(device.get()), access)?,
        )
    };
    let usable = |capabilities| capabilities & ZE_MEMORY_ACCESS_CAP_FLAG_RW != 0;
    let shared = usable(access.sharedSingleDeviceAllocCapabilities);
    Ok(Aspect::those(&[
        (Aspect::Fp16, module.flags & ZE_DEVICE_MODULE_FLAG_FP16 != 0),
        (Aspect::Fp64, module.flags & ZE_DEVICE_MODULE_FLAG_FP64 != 0),
        (Aspect::SubGroups, has_sub_groups),
        (Aspect::Spirv, module.spirvVersionSupported != 0),
        (
            Aspect::HostAllocations,
            usable(access.hostAllocCapabilities),
        ),
        (Aspect::SharedAllocations, shared),
        (Aspect::InteriorPointers, true),
    ]))
}

impl Native for Device {
    fn handle(&self) -> Handle {
        self.handle
    }
}

impl driver::Device for Device {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn platform(&self) -> Handle {
        self.driver
    }

    fn sub_devices(&self) -> Vec<Box<dyn driver::Device>> {
        // SAFETY: `list!` passes room for the count.
        let parts = unsafe { list!(zeDeviceGetSubDevices(self.handle.get()), null_mut()) };
        let parts = parts.unwrap_or_default().into_iter();
        let parts = parts.filter_map(|part| Self::new(self.driver, Handle::of(part)).ok());
        parts.map(|part| Box::new(part) as _).collect()
    }

    fn create_context(&'static self) -> Result<Arc<dyn driver::Context>> {
        Ok(Arc::new(Context::new(self)?))
    }

    unsafe fn adopt_context(&'static self, handle: Handle) -> Result<Arc<dyn driver::Context>> {
        // SAFETY: the caller vouches for the handle.
        Ok(Arc::new(unsafe { Context::adopt(self, handle) }?))
    }
}
