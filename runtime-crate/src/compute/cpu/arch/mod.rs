//! What the CPU can do. Kernels ask for a capability, never for a kind of CPU.

mod cache;
mod table;

pub(super) use cache::second_level_cache;
use table::{KINDS, is_detected};

use crate::hal::sync::Lazy;
use crate::{Error, Result};

/// The vector type that kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Vectors {
    Portable,
    Avx2,
    Avx512,
}

/// A kind of CPU, with its capabilities.
#[derive(Clone, Copy)]
pub(super) struct Cpu {
    /// As `PRIMULA_MAX_ISA` and the log give it.
    pub name: &'static str,
    /// The extensions that its kernels use, by Rust's names.
    extensions: &'static [&'static str],
    pub vectors: Vectors,
    /// Whether it rounds to bf16, and multiplies pairs of them.
    pub native_bf16: bool,
    /// Whether it multiplies fours of bytes into s32.
    #[cfg_attr(
        not(any(test, target_arch = "x86_64")),
        expect(dead_code, reason = "only x86 has such kernels")
    )]
    pub byte_products: bool,
}

static CAP: Lazy<Result<Option<Cpu>>> = Lazy::new(|| {
    let value = std::env::var_os("PRIMULA_MAX_ISA").unwrap_or_default();
    Cpu::named(&value.to_string_lossy())
});

impl Cpu {
    /// The best that the processor has and `PRIMULA_MAX_ISA` allows.
    #[inline]
    pub fn get() -> &'static Self {
        static CHOSEN: Lazy<Cpu> = Lazy::new(|| Cpu::best(is_detected, CAP.clone().ok().flatten()));
        &CHOSEN
    }

    /// The same, or an error if `PRIMULA_MAX_ISA` is malformed.
    pub fn checked() -> Result<&'static Self> {
        CAP.clone().map(|_| Self::get())
    }

    fn named(value: &str) -> Result<Option<Self>> {
        let value = value.trim().to_ascii_lowercase();
        match KINDS.iter().find(|kind| kind.name == value) {
            None if !value.is_empty() => Err(Error::invalid(format!(
                "PRIMULA_MAX_ISA is `{value}`; use one of {}",
                KINDS
                    .iter()
                    .map(|kind| kind.name)
                    .collect::<Vec<_>>()
                    .join(", ")
            ))),
            kind => Ok(kind.copied()),
        }
    }

    /// The last kind whose extensions are all present, and all among those of `cap`.
    fn best(is_present: impl Fn(&str) -> bool, cap: Option<Self>) -> Self {
        let is_usable =
            |it: &&str| is_present(it) && cap.is_none_or(|cap| cap.extensions.contains(it));
        let usable = KINDS
            .iter()
            .rfind(|kind| kind.extensions.iter().all(is_usable));
        *usable.expect("`portable` needs no extension")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ZEN_3: &str = "avx2 fma f16c";
    const SKYLAKE: &str = "avx2 fma f16c avx512f avx512bw avx512dq avx512vl";

    /// Both ways: a capability without its instructions would crash, and the reverse would be slow.
    #[test]
    fn each_kind_has_just_the_capabilities_of_its_extensions() {
        for kind in KINDS {
            let has = |names: &str| names.split(' ').all(|it| kind.extensions.contains(&it));
            let vectors = match (has(SKYLAKE), has(ZEN_3)) {
                (true, _) => Vectors::Avx512,
                (_, true) => Vectors::Avx2,
                _ => Vectors::Portable,
            };
            let [bf16, bytes] = ["avx512bf16", "avx512vnni"].map(|it| has(SKYLAKE) && has(it));
            let capabilities = (kind.vectors, kind.native_bf16, kind.byte_products);
            assert_eq!(capabilities, (vectors, bf16, bytes), "{}", kind.name);
        }
    }

    #[test]
    fn the_choice_follows_the_processor_and_the_cap() {
        for (base, more, cap, chosen) in [
            ("", "", "", "portable"),
            ("", "avx2 fma", "", "portable"),
            (ZEN_3, "", "", "avx2"),
            (ZEN_3, "avx512f", "", "avx2"),
            (ZEN_3, "", "avx512_bf16", "avx2"),
            (SKYLAKE, "", "", "avx512"),
            (SKYLAKE, "avx512bf16", "", "avx512"),
            (SKYLAKE, "avx512vnni", "", "avx512_vnni"),
            (SKYLAKE, "avx512vnni avx512bf16", "", "avx512_bf16"),
            (SKYLAKE, "avx512vnni avx512bf16", " AVX512 ", "avx512"),
        ] {
            let is_present = |name: &str| [base, more].join(" ").split(' ').any(|it| it == name);
            let best = Cpu::best(is_present, Cpu::named(cap).unwrap());
            assert_eq!(best.name, chosen, "{base} {more}, up to `{cap}`");
        }
    }

    #[test]
    fn each_kind_can_be_asked_for() {
        for kind in KINDS {
            let cap = Cpu::named(kind.name).unwrap();
            assert_eq!(Cpu::best(|_| true, cap).name, kind.name);
        }
        let error = Cpu::named("sse").err().expect("there is no such kind");
        let names = "portable, avx2, avx512, avx512_vnni, avx512_bf16";
        assert!(error.message().contains(names), "{error}");
    }
}
