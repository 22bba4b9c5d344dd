//! Finds and describes OpenCL's devices.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use super::api::raw::*;
use super::api::{self, call, query};
use super::context::Context;
use super::memory::{Model, Usm};
use crate::hal::driver::{self, Handle, Native};
use crate::{Aspect, DeviceInfo, DeviceType, Error, ErrorKind, Result};

/// Forces a way to allocate, so that tests reach each.
const MEMORY_VARIABLE: &str = "PRIMULA_OPENCL_MEMORY";

pub(super) struct Device {
    handle: Handle,
    platform: Handle,
    pub(super) info: DeviceInfo,
    pub(super) model: Model,
    pub(super) usm: Option<Usm>,
    pub(super) has_svm: bool,
    pub(super) has_out_of_order: bool,
    /// Where a sub-buffer may start, in bytes.
    pub(super) buffer_alignment: usize,
    /// What its driver needs with every program.
    pub(super) build_option: &'static str,
    /// For OpenCL 2.0, which has sub-groups only as an extension.
    pub(super) sub_group_query: Option<SubGroupQuery>,
    language: Option<(u32, u32)>,
}

type SubGroupQuery = unsafe extern "C" fn(
    cl_kernel,
    cl_device_id,
    u32,
    usize,
    *const c_void,
    usize,
    *mut c_void,
    *mut usize,
) -> cl_int;

/// The first version in a text such as `OpenCL C 1.1 Mesa 22.3.6`.
fn version_in(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text
        .split_whitespace()
        .find_map(|word| word.split_once('.'))?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

fn sub_group_query(platform: Handle) -> Option<SubGroupQuery> {
    let name = c"clGetKernelSubGroupInfoKHR".as_ptr();
    // SAFETY: the address is null, or the extension's function.
    unsafe {
        let address = api::api()
            .ok()?
            .clGetExtensionFunctionAddressForPlatform(platform.get(), name);
        std::mem::transmute::<*mut c_void, Option<SubGroupQuery>>(address)
    }
}

/// Reads a list by the two calls that OpenCL wants: one for the count, one for the handles.
fn handles<T>(list: impl Fn(u32, *mut *mut T, *mut u32) -> Result<()>) -> Vec<Handle> {
    let mut count = 0;
    let listed = list(0, null_mut(), &mut count).and_then(|()| {
        let mut found = vec![null_mut(); count as usize];
        list(count, found.as_mut_ptr(), null_mut()).map(|()| found)
    });
    listed
        .unwrap_or_default()
        .into_iter()
        .map(Handle::of)
        .collect()
}

pub(crate) fn devices() -> Result<Vec<Box<dyn driver::Device>>> {
    api::load()?;
    // SAFETY: `handles` passes room for `room` handles.
    let platforms =
        handles(|room, out, count| unsafe { call!(clGetPlatformIDs(room, out, count)) });
    let mut why = match platforms.len() {
        0 => "no driver: the loader found none; install your GPU's, or pocl-opencl-icd".into(),
        count => format!("no device: {count} installed driver(s) found none"),
    };
    let mut devices: Vec<Box<dyn driver::Device>> = Vec::new();
    for platform in platforms {
        let all = CL_DEVICE_TYPE_ALL.into();
        // SAFETY: as above.
        let found = handles(|room, out, count| unsafe {
            call!(clGetDeviceIDs(platform.get(), all, room, out, count))
        });
        for handle in found {
            match Device::new(platform, handle) {
                Ok(device) => devices.push(Box::new(device)),
                Err(error) => why = format!("no usable device: {error}"),
            }
        }
    }
    if devices.is_empty() {
        return Err(Error::new(ErrorKind::NoDevice, why));
    }
    Ok(devices)
}

impl Device {
    fn new(platform: Handle, handle: Handle) -> Result<Self> {
        let mut info = describe(platform, handle)?;
        // Queries that a driver is too old for count as "no".
        let number = |key| {
            query!(clGetDeviceInfo(handle.get(), key))
                .value::<u32>()
                .unwrap_or(0)
        };
        let flags = |key| {
            query!(clGetDeviceInfo(handle.get(), key))
                .value::<u64>()
                .unwrap_or(0)
        };
        let has = |key, flag: u32| flags(key) & u64::from(flag) != 0;
        let extension = |name| info.extensions.iter().any(|known| known == name);

        let usm = extension("cl_intel_unified_shared_memory")
            .then(|| Usm::load(platform))
            .flatten();
        let has_usm = |key| has(key, CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL);
        let has_svm = has(
            CL_DEVICE_SVM_CAPABILITIES,
            CL_DEVICE_SVM_COARSE_GRAIN_BUFFER,
        );
        let model = choose_model(
            usm.is_some() && has_usm(CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL),
            has_svm,
        )?;
        let (host, shared) = match model {
            Model::Usm => (
                has_usm(CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL),
                has_usm(CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL),
            ),
            Model::Svm => {
                [has(CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_FINE_GRAIN_BUFFER); 2].into()
            }
            Model::Buffers => (false, false),
        };
        let languages = query!(clGetDeviceInfo(handle.get(), CL_DEVICE_IL_VERSION)).text();
        let version = version_in(&info.version);
        let is_2_0 = version == Some((2, 0)) && extension("cl_khr_subgroups");
        let sub_group_query = is_2_0.then(|| sub_group_query(platform)).flatten();
        let aspects = Aspect::those(&[
            (Aspect::Fp16, extension("cl_khr_fp16")),
            (Aspect::Fp64, extension("cl_khr_fp64")),
            (
                Aspect::SubGroups,
                number(CL_DEVICE_MAX_NUM_SUB_GROUPS) > 0 || sub_group_query.is_some(),
            ),
            (
                Aspect::Spirv,
                // Before 2.1 the query is an extension's, and the driver has no core function.
                version >= Some((2, 1)) && languages.is_ok_and(|names| names.contains("SPIR-V")),
            ),
            (
                Aspect::OnlineCompiler,
                number(CL_DEVICE_COMPILER_AVAILABLE) != 0,
            ),
            (Aspect::HostAllocations, host),
            (Aspect::SharedAllocations, shared),
            (Aspect::InteriorPointers, model != Model::Buffers),
        ]);
        info.nvidia_compute_capability = extension("cl_nv_device_attribute_query").then(|| {
            let keys = (
                CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV,
                CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV,
            );
            (number(keys.0), number(keys.1))
        });
        info.aspects = aspects;
        let language = query!(clGetDeviceInfo(handle.get(), CL_DEVICE_OPENCL_C_VERSION)).text();
        let is_intels_gpu =
            info.platform.starts_with("Intel(R) OpenCL") && info.device_type == DeviceType::Gpu;
        Ok(Self {
            // Without it, a kernel reaches only the first 4 GiB of an allocation.
            build_option: if is_intels_gpu {
                "-cl-intel-greater-than-4GB-buffer-required"
            } else {
                ""
            },
            sub_group_query,
            language: language.ok().and_then(|text| version_in(&text)),
            handle,
            platform,
            info,
            model,
            usm,
            has_svm,
            has_out_of_order: has(
                CL_DEVICE_QUEUE_PROPERTIES,
                CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
            ),
            buffer_alignment: (number(CL_DEVICE_MEM_BASE_ADDR_ALIGN) as usize / 8).max(1),
        })
    }
}

/// The best way that the device has, and none better than the variable allows.
fn choose_model(has_usm: bool, has_svm: bool) -> Result<Model> {
    let wish = std::env::var(MEMORY_VARIABLE)
        .unwrap_or_default()
        .to_ascii_lowercase();
    match wish.as_str() {
        "" | "usm" if has_usm => Ok(Model::Usm),
        "" | "usm" | "svm" if has_svm => Ok(Model::Svm),
        "" | "usm" | "svm" | "buffers" => Ok(Model::Buffers),
        _ => Err(Error::invalid(format!(
            "{MEMORY_VARIABLE}={wish} is not usm, svm or buffers"
        ))),
    }
}

fn describe(platform: Handle, device: Handle) -> Result<DeviceInfo> {
    let text = |key| query!(clGetDeviceInfo(device.get(), key)).text();
    let number = |key| query!(clGetDeviceInfo(device.get(), key)).value::<u32>();
    let wide = |key| query!(clGetDeviceInfo(device.get(), key)).value::<u64>();
    let sizes = |key| query!(clGetDeviceInfo(device.get(), key)).list::<usize>();
    let item_sizes = sizes(CL_DEVICE_MAX_WORK_ITEM_SIZES)?;
    Ok(DeviceInfo {
        name: text(CL_DEVICE_NAME)?,
        vendor: text(CL_DEVICE_VENDOR)?,
        vendor_id: number(CL_DEVICE_VENDOR_ID)?,
        driver_version: text(CL_DRIVER_VERSION)?,
        version: text(CL_DEVICE_VERSION)?,
        platform: query!(clGetPlatformInfo(platform.get(), CL_PLATFORM_NAME)).text()?,
        // A simulator claims every type at once, and is no GPU.
        device_type: match wide(CL_DEVICE_TYPE)? as u32 {
            bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceType::Cpu,
            bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceType::Gpu,
            _ => DeviceType::Accelerator,
        },
        compute_units: number(CL_DEVICE_MAX_COMPUTE_UNITS)? as usize,
        max_work_group_size: query!(clGetDeviceInfo(device.get(), CL_DEVICE_MAX_WORK_GROUP_SIZE))
            .value()?,
        max_work_item_sizes: std::array::from_fn(|axis| item_sizes.get(axis).copied().unwrap_or(1)),
        local_memory: wide(CL_DEVICE_LOCAL_MEM_SIZE)? as usize,
        global_memory: wide(CL_DEVICE_GLOBAL_MEM_SIZE)?,
        max_allocation: wide(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?,
        sub_group_sizes: sizes(CL_DEVICE_SUB_GROUP_SIZES_INTEL).unwrap_or_default(),
        extensions: text(CL_DEVICE_EXTENSIONS)?
            .split_whitespace()
            .map(String::from)
            .collect(),
        ..DeviceInfo::default()
    })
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
        self.platform
    }

    fn opencl_c_version(&self) -> Option<(u32, u32)> {
        self.language
    }

    fn sub_devices(&self) -> Vec<Box<dyn driver::Device>> {
        let by = [
            CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN,
            CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE,
            0,
        ];
        let by = by.map(|property| property as cl_device_partition_property);
        // SAFETY: the properties end in zero, and `handles` passes room for `room` handles.
        let parts = handles(|room, out, count| unsafe {
            call!(clCreateSubDevices(
                self.handle.get(),
                by.as_ptr(),
                room,
                out,
                count
            ))
        });
        let parts = parts
            .into_iter()
            .filter_map(|part| Self::new(self.platform, part).ok());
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
