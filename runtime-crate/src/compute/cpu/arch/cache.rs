//! The size of the cache that blocks are cut for.

use crate::hal::sync::Lazy;

/// The bytes of a core's second-level cache.
pub(in super::super) fn second_level_cache() -> usize {
    static BYTES: Lazy<usize> = Lazy::new(|| {
        let text = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index2/size");
        let kilobytes = text
            .ok()
            .and_then(|text| text.trim_end().trim_end_matches('K').parse().ok());
        kilobytes.unwrap_or(512_usize).clamp(256, 2048) << 10
    });
    *BYTES
}
