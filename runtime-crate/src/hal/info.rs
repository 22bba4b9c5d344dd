//! The plain facts that back ends report, and the runtime shows as they are.

use std::fmt;

/// A way to reach devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// The host's own cores, with no driver.
    NativeCpu,
    /// OpenCL, through the ICD loader.
    OpenCl,
    /// Level Zero, through its loader.
    LevelZero,
}

impl Backend {
    /// Every back end, whether or not this flavor has it.
    pub const ALL: &[Self] = &[Self::NativeCpu, Self::OpenCl, Self::LevelZero];

    /// The name in `ONEAPI_DEVICE_SELECTOR`.
    pub fn name(self) -> &'static str {
        match self {
            Self::NativeCpu => "native_cpu",
            Self::OpenCl => "opencl",
            Self::LevelZero => "level_zero",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What a device is, by its driver's word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceType {
    /// A CPU.
    #[default]
    Cpu,
    /// A GPU.
    Gpu,
    /// Anything else, such as an FPGA.
    Accelerator,
}

impl fmt::Display for DeviceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
            Self::Accelerator => "fpga",
        })
    }
}

/// Something that only some devices can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Aspect {
    /// Kernels can compute in `f16`.
    Fp16,
    /// Kernels can compute in `f64`.
    Fp64,
    /// The device has sub-groups of its own. Without them, `primula/collectives.cl` emulates them.
    SubGroups,
    /// Kernel bundles build from SPIR-V.
    Spirv,
    /// Kernel bundles build from OpenCL C.
    OnlineCompiler,
    /// Kernels are closures or C callbacks.
    NativeKernels,
    /// [`MemoryKind::Host`] can be allocated.
    HostAllocations,
    /// [`MemoryKind::Shared`] can be allocated.
    SharedAllocations,
    /// A kernel argument may point anywhere inside an allocation, not just at aligned offsets.
    InteriorPointers,
}

impl Aspect {
    /// Every aspect.
    pub const ALL: &[Self] = &[
        Self::Fp16,
        Self::Fp64,
        Self::SubGroups,
        Self::Spirv,
        Self::OnlineCompiler,
        Self::NativeKernels,
        Self::HostAllocations,
        Self::SharedAllocations,
        Self::InteriorPointers,
    ];

    /// The aspects whose condition holds.
    #[cfg(gpu)]
    pub(crate) fn those(conditions: &[(Self, bool)]) -> Vec<Self> {
        conditions
            .iter()
            .filter(|(_, holds)| *holds)
            .map(|(aspect, _)| *aspect)
            .collect()
    }
}

impl fmt::Display for Aspect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Fp16 => "fp16",
            Self::Fp64 => "fp64",
            Self::SubGroups => "sub_groups",
            Self::Spirv => "spirv",
            Self::OnlineCompiler => "online_compiler",
            Self::NativeKernels => "native_kernels",
            Self::HostAllocations => "host_allocations",
            Self::SharedAllocations => "shared_allocations",
            Self::InteriorPointers => "interior_pointers",
        })
    }
}

/// A device's names and limits. Sizes of memory are in bytes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The device's name.
    pub name: String,
    /// Who made it.
    pub vendor: String,
    /// The vendor's PCI or Khronos number.
    pub vendor_id: u32,
    /// The driver's release.
    pub driver_version: String,
    /// The version of the back end's interface that the device implements.
    pub version: String,
    /// The name of its platform.
    pub platform: String,
    /// CPU, GPU or other.
    pub device_type: DeviceType,
    /// How many cores or multiprocessors it has.
    pub compute_units: usize,
    /// The most work-items in a work-group.
    pub max_work_group_size: usize,
    /// The most work-items along each dimension of a work-group.
    pub max_work_item_sizes: [usize; 3],
    /// Local memory for one work-group.
    pub local_memory: usize,
    /// All of its memory.
    pub global_memory: u64,
    /// The largest single allocation.
    pub max_allocation: u64,
    /// The sub-group sizes that it offers. Empty when the driver does not say.
    pub sub_group_sizes: Vec<usize>,
    /// What it can do.
    pub aspects: Vec<Aspect>,
    /// The driver's extensions.
    pub extensions: Vec<String>,
    /// Major and minor compute capability, on NVIDIA's driver.
    pub nvidia_compute_capability: Option<(u32, u32)>,
}

/// Where an allocation lives, and who can touch it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// On the host; the device can reach it.
    Host,
    /// On the device; the host reaches it by copies.
    Device,
    /// Wherever it was last used; both can reach it.
    Shared,
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Host => "host",
            Self::Device => "device",
            Self::Shared => "shared",
        })
    }
}

/// What a kernel needs and allows on its device. It is known before any launch.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct KernelInfo {
    /// How many arguments it takes.
    pub argument_count: usize,
    /// The most work-items in one of its work-groups.
    pub max_work_group_size: usize,
    /// Work-group sizes that are multiples of this run best.
    pub preferred_work_group_multiple: usize,
    /// The size that its `reqd_work_group_size` attribute demands.
    pub required_work_group_size: Option<[usize; 3]>,
    /// Bytes of local memory that it declares, without local arguments.
    pub local_memory: usize,
    /// Bytes of private memory for each work-item.
    pub private_memory: usize,
    /// The widest sub-group of any launch. Without [`Aspect::SubGroups`], the emulated width.
    pub max_sub_group_size: usize,
}

/// When a command was submitted, started and ended, in nanoseconds. A driver's commands are timed
/// by its device's clock, and all others by one host clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// When it was handed over.
    pub submitted: u64,
    /// When it began to run.
    pub started: u64,
    /// When it finished.
    pub ended: u64,
}
