//! The instruction set in use, and the size of the cache that blocks are cut for.

use crate::hal::sync::Lazy;
use crate::{Error, Result};

/// Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Isa {
    Portable,
    /// With FMA and F16C.
    Avx2,
    /// F, BW, DQ and VL.
    Avx512,
    Avx512Vnni,
    Avx512Bf16,
}

const NAMES: [(&str, Isa); 5] = [
    ("portable", Isa::Portable),
    ("avx2", Isa::Avx2),
    ("avx512", Isa::Avx512),
    ("avx512_vnni", Isa::Avx512Vnni),
    ("avx512_bf16", Isa::Avx512Bf16),
];

static CAP: Lazy<Result<Isa>> = Lazy::new(|| {
    let value = std::env::var_os("PRIMULA_MAX_ISA").unwrap_or_default();
    let value = value.to_string_lossy().trim().to_ascii_lowercase();
    match NAMES.iter().find(|entry| entry.0 == value) {
        Some(entry) => Ok(entry.1),
        None if value.is_empty() => Ok(Isa::Avx512Bf16),
        None => Err(Error::invalid(format!(
            "PRIMULA_MAX_ISA is `{value}`; use one of {}",
            NAMES.map(|entry| entry.0).join(", ")
        ))),
    }
});

impl Isa {
    /// The best that the processor has and `PRIMULA_MAX_ISA` allows.
    #[inline]
    pub fn get() -> Self {
        static CHOSEN: Lazy<Isa> =
            Lazy::new(|| CAP.iter().fold(Isa::detect(), |best, &cap| best.min(cap)));
        *CHOSEN
    }

    /// The same, or an error if `PRIMULA_MAX_ISA` is malformed.
    pub fn checked() -> Result<Self> {
        CAP.clone().map(|_| Self::get())
    }

    pub fn name(self) -> &'static str {
        NAMES[self as usize].0
    }

    #[cfg(target_arch = "x86_64")]
    fn detect() -> Self {
        use std::is_x86_feature_detected as has;
        let steps = [
            has!("avx2") && has!("fma") && has!("f16c"),
            has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl"),
            has!("avx512vnni"),
            has!("avx512bf16"),
        ];
        NAMES[steps.iter().take_while(|&&present| present).count()].1
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn detect() -> Self {
        Self::Portable
    }
}

/// The bytes of a core's second-level cache.
pub(super) fn second_level_cache() -> usize {
    static BYTES: Lazy<usize> = Lazy::new(|| {
        let text = std::fs::read_to_string("/sys/devices/system/cpu/cpu0/cache/index2/size");
        let kilobytes = text
            .ok()
            .and_then(|text| text.trim_end().trim_end_matches('K').parse().ok());
        kilobytes.unwrap_or(512_usize).clamp(256, 2048) << 10
    });
    *BYTES
}
