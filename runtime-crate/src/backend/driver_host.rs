//! The native CPU's description and memory, which need no driver.

use std::alloc::{Layout, alloc_zeroed, dealloc};

use super::cpu::Executor;
use super::driver::{Block, Handle, Native};
use super::driver_info::{Aspect, DeviceInfo, DeviceType};
use crate::{Error, Result};

/// Every allocation starts on a multiple of this: a cache line, or OpenCL's widest vector.
pub(crate) const ALIGNMENT: usize = 128;
pub(crate) const SUB_GROUP_SIZE: usize = 16;
const MAX_WORK_GROUP_SIZE: usize = 1024;
const LOCAL_MEMORY: usize = 1 << 20;

/// Zeroed heap memory.
pub(crate) struct HostBlock {
    start: Handle,
    layout: Layout,
}

impl HostBlock {
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        let exhausted = || Error::out_of_memory(format!("the host cannot allocate {bytes} bytes"));
        // Aligning by hand keeps this a `calloc`, which touches no page of a large block.
        let layout =
            Layout::array::<u8>(bytes.saturating_add(ALIGNMENT)).map_err(|_| exhausted())?;
        // SAFETY: the layout is not empty.
        let start = unsafe { alloc_zeroed(layout) };
        if start.is_null() {
            return Err(exhausted());
        }
        Ok(Self {
            start: Handle::of(start),
            layout,
        })
    }
}

impl Native for HostBlock {
    fn handle(&self) -> Handle {
        Handle(self.start.0.next_multiple_of(ALIGNMENT))
    }
}

impl Block for HostBlock {}

impl Drop for HostBlock {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { dealloc(self.start.get(), self.layout) };
    }
}

/// Addresses of this process that nothing else will get. At first they cannot be followed.
pub(crate) struct Mapping {
    pub(crate) start: Handle,
    pub(crate) bytes: usize,
}

impl Mapping {
    pub(crate) fn reserve(bytes: usize) -> Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping disturbs nothing.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_NONE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(cannot_map(bytes));
        }
        Ok(Self {
            start: Handle::of(start),
            bytes,
        })
    }

    /// Puts memory behind the addresses from `offset` on, which is a multiple of the page size.
    pub(crate) fn open_from(&mut self, offset: usize) -> Result<()> {
        let (start, bytes) = (Handle(self.start.0 + offset), self.bytes - offset);
        // SAFETY: the range is within the mapping.
        match unsafe { libc::mprotect(start.get(), bytes, libc::PROT_READ | libc::PROT_WRITE) } {
            0 => Ok(()),
            _ => Err(cannot_map(bytes)),
        }
    }
}

fn cannot_map(bytes: usize) -> Error {
    Error::out_of_memory(format!(
        "cannot map {bytes} bytes: {}",
        std::io::Error::last_os_error()
    ))
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `reserve` mapped exactly this.
        unsafe { libc::munmap(self.start.get(), self.bytes) };
    }
}

/// The value of the first `key: value` line in a file of `/proc`.
fn proc_field(path: &str, key: &str) -> Option<String> {
    use std::io::BufRead;
    let lines = std::io::BufReader::new(std::fs::File::open(path).ok()?).lines();
    lines.map_while(|line| line.ok()).find_map(|line| {
        let (name, value) = line.split_once(':')?;
        (name.trim() == key).then(|| value.trim().to_owned())
    })
}

pub(crate) fn describe(executor: Executor) -> DeviceInfo {
    let kilobytes = proc_field("/proc/meminfo", "MemTotal");
    let kilobytes = kilobytes.and_then(|text| text.trim_end_matches(" kB").parse::<u64>().ok());
    let memory = kilobytes.map_or(isize::MAX as u64, |kilobytes| kilobytes * 1024);
    let model = proc_field("/proc/cpuinfo", "model name");
    let runtime = executor.name();
    DeviceInfo {
        name: format!(
            "{} with {runtime}",
            model.as_deref().unwrap_or(std::env::consts::ARCH)
        ),
        vendor: proc_field("/proc/cpuinfo", "vendor_id").unwrap_or_default(),
        driver_version: env!("CARGO_PKG_VERSION").into(),
        version: runtime.into(),
        platform: "primula".into(),
        device_type: DeviceType::Cpu,
        compute_units: executor.threads(),
        max_work_group_size: MAX_WORK_GROUP_SIZE,
        max_work_item_sizes: [MAX_WORK_GROUP_SIZE; 3],
        local_memory: LOCAL_MEMORY,
        global_memory: memory,
        max_allocation: memory,
        sub_group_sizes: vec![SUB_GROUP_SIZE],
        aspects: vec![
            Aspect::Fp16,
            Aspect::Fp64,
            Aspect::SubGroups,
            Aspect::NativeKernels,
            Aspect::HostAllocations,
            Aspect::SharedAllocations,
            Aspect::InteriorPointers,
        ],
        ..DeviceInfo::default()
    }
}
