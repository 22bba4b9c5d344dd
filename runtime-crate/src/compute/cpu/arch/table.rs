//! The kinds of CPU.

use super::{Cpu, Vectors};

/// Of those that a processor can run, the last is chosen. Their order means nothing else.
pub(super) const KINDS: &[Cpu] = &[
    Cpu {
        name: "portable",
        extensions: &[],
        vectors: Vectors::Portable,
        native_bf16: false,
        byte_products: false,
    },
    Cpu {
        name: "avx2",
        extensions: &["avx2", "fma", "f16c"],
        vectors: Vectors::Avx2,
        native_bf16: false,
        byte_products: false,
    },
    Cpu {
        name: "avx512",
        extensions: &[
            "avx2", "fma", "f16c", "avx512f", "avx512bw", "avx512dq", "avx512vl",
        ],
        vectors: Vectors::Avx512,
        native_bf16: false,
        byte_products: false,
    },
    Cpu {
        name: "avx512_vnni",
        extensions: &[
            "avx2",
            "fma",
            "f16c",
            "avx512f",
            "avx512bw",
            "avx512dq",
            "avx512vl",
            "avx512vnni",
        ],
        vectors: Vectors::Avx512,
        native_bf16: false,
        byte_products: true,
    },
    Cpu {
        name: "avx512_bf16",
        extensions: &[
            "avx2",
            "fma",
            "f16c",
            "avx512f",
            "avx512bw",
            "avx512dq",
            "avx512vl",
            "avx512vnni",
            "avx512bf16",
        ],
        vectors: Vectors::Avx512,
        native_bf16: true,
        byte_products: true,
    },
];

/// Whether this processor has the extension; none if it is another architecture's.
fn detect(extension: &str) -> Option<bool> {
    #[cfg(target_arch = "x86_64")]
    macro_rules! x86 {
        ($($name:tt)+) => {
            &[$(($name, std::is_x86_feature_detected!($name))),+]
        };
    }
    #[cfg(target_arch = "x86_64")]
    let known: &[(&str, bool)] = x86!("avx2" "fma" "f16c" "avx512f" "avx512bw" "avx512dq" "avx512vl" "avx512vnni" "avx512bf16");
    #[cfg(not(target_arch = "x86_64"))]
    let known: &[(&str, bool)] = &[];
    known.iter().find(|it| it.0 == extension).map(|it| it.1)
}

pub(super) fn is_detected(extension: &str) -> bool {
    detect(extension) == Some(true)
}

#[cfg(target_arch = "x86_64")]
#[test]
fn each_extension_can_be_detected() {
    for extension in KINDS.iter().flat_map(|kind| kind.extensions) {
        assert!(detect(extension).is_some(), "{extension}");
    }
}
