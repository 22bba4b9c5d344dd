//! Where Intel's GPU driver needs more than the specification says. `docs/drivers.md` has the sources.

const INTEL: u32 = 0x8086;
/// The first build of the driver in which Unified Runtime trusts immediate lists on DG2.
const DG2_IMMEDIATE_BUILD: u32 = 30820;

pub(super) struct Quirks {
    /// Whether an append to an immediate list may wait until its command is done, or is otherwise
    /// not to be trusted. A command queue works everywhere.
    pub(super) avoids_immediate_lists: bool,
    /// Without it, a kernel reaches only the first 4 GiB of an allocation.
    pub(super) build_option: &'static str,
}

impl Quirks {
    pub(super) fn of(vendor: u32, device: u32, driver_version: u32) -> Self {
        let has_sound_immediate_lists = match device {
            // DG2 and Arctic Sound.
            0x4f80..=0x4f88 | 0x5690..=0x56c2 => driver_version & 0xffff >= DG2_IMMEDIATE_BUILD,
            // Ponte Vecchio, Lunar Lake, Battlemage and Panther Lake.
            0x0b60..=0x0b6f | 0x0bd0..=0x0bdf | 0x6420..=0x64b0 | 0xe200..=0xe2ff => true,
            0xb080..=0xb0b0 | 0xfd80..=0xfd81 => true,
            _ => false,
        };
        Self {
            avoids_immediate_lists: vendor == INTEL && !has_sound_immediate_lists,
            build_option: match vendor {
                INTEL => "-ze-opt-greater-than-4GB-buffer-required",
                _ => "",
            },
        }
    }
}
