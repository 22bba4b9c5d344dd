//! The native CPU as a device.

use super::Executor;
use crate::hal::info::{Aspect, DeviceInfo, DeviceType};

pub(crate) const SUB_GROUP_SIZE: usize = 16;
const MAX_WORK_GROUP_SIZE: usize = 1024;
const LOCAL_MEMORY: usize = 1 << 20;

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
