//! Signs that a function or a file is offered for one instruction set, so that its users are to check the CPU.

use crate::abi::names::{has_any, is_in, parts};
use crate::abi::words;
use crate::audit::interface::Declared;
use crate::audit::rules::headers::signs;
use crate::debian::symbol::{demangle, qualified_name};

/// Instruction sets and processors, as words of a name.
const SETS: &str = "sse ssse xop bmi popcnt aesni ni clmul pclmul pclmulqdq vpclmul vaes gfni shani amx vnni rdrand rdseed \
    adx mulx nehalem westmere sandybridge ivybridge haswell broadwell skylake skylakex cannonlake icelake alderlake cooperlake \
    cascadelake sapphirerapids hsw skx knl zen znver bulldozer piledriver sve sme dotprod lse armv neoverse";
/// The same, where `parts` splits them.
const SPLIT_SETS: [&str; 8] = [
    "_x_86_64_v_",
    "_x_64_v_",
    "_f_16_c_",
    "_i_8_mm_",
    "_m_256",
    "_m_512",
    "_arm_crc_",
    "_arm_crypto_",
];
/// Parameters by which a caller tells what the CPU has.
const ANSWERS: &str = "cpu cpuid cpuflags arch isa simd hwcap accel";

/// Whether a name, a path or a declaration names an instruction set above the baseline.
pub fn names_a_set(text: &str) -> bool {
    let plain = Vec::from_iter(words(&demangle(text)).flat_map(parts));
    let joined = format!("_{}_", plain.join("_")).replace("_sse_2_", "_");
    let plain = Vec::from_iter(joined.split('_').map(str::to_owned));
    // The names of OpenMP's vector functions begin with their set.
    ["_ZGVc", "_ZGVd", "_ZGVe", "_ZGVs"]
        .iter()
        .any(|it| text.starts_with(it))
        || ["avx", "fma_"].iter().any(|it| joined.contains(it))
        || has_any(&plain, SETS)
        || SPLIT_SETS.iter().any(|it| joined.contains(it))
}

/// The wider vectors that a name rules out: whoever has checked for `sum_sse4` has not checked for AVX.
pub fn ruled_out_by(symbol: &str) -> &'static [&'static str] {
    let parts = Vec::from_iter(qualified_name(symbol).iter().flat_map(|it| parts(it)));
    let (older, others): (Vec<_>, Vec<_>) = parts
        .iter()
        .map(String::as_str)
        .partition(|it| is_in(it, "sse ssse avx"));
    match () {
        () if older.is_empty() || names_a_set(&others.join("_")) || has_any(&parts, "512 10") => {
            &[]
        }
        () if older.contains(&"avx") => &["AVX-512"],
        () => &["AVX", "AVX2", "FMA", "F16C", "AVX-512"],
    }
}

/// Whether `check` tells if a whole group of functions may be used, and `name` is of that group, as with
/// `foo_gcm_is_available` and `foo_gcm_encrypt`.
pub fn is_covered_by(name: &str, check: &str) -> bool {
    let split = |symbol| Vec::from_iter(qualified_name(symbol).iter().flat_map(|it| parts(it)));
    let mut group = split(check);
    let is_check = group
        .pop()
        .is_some_and(|it| is_in(&it, "available supported usable"));
    group.pop_if(|it| it == "is");
    is_check && group.len() > 1 && split(name).starts_with(&group)
}

impl Declared<'_> {
    /// By its name, its header's, its types or a `target` attribute.
    pub fn is_for_one_set(&self) -> bool {
        let (declaration, text) = (&self.declaration, self.package.text(&self.header));
        let line = declaration.origin.line as usize;
        let near = text
            .lines()
            .take(line)
            .skip(line.saturating_sub(2))
            .enumerate();
        let mut own = near.filter(|it| it.0 + 1 == line.min(2) || !it.1.contains(';'));
        let has_vectors =
            words(&declaration.text).any(|it| it.starts_with("__m") && names_a_set(it));
        names_a_set(&declaration.origin.header)
            || has_vectors
            || own.any(|it| it.1.to_lowercase().contains("target") && names_a_set(it.1))
    }

    /// A weaker sign of the same.
    pub fn sign(&self) -> Option<&'static str> {
        let text = self.package.text(&self.header);
        let comment = signs::comment_of(
            &Vec::from_iter(text.lines()),
            self.declaration.origin.line as usize,
        );
        let parameters = self.declaration.text.split_once('(').map_or("", |it| it.1);
        if signs::of_header(&self.declaration.origin.header).is_some() {
            Some("its header is internal, or for another platform")
        } else if words(parameters).any(|it| has_any(&parts(it), ANSWERS) || names_a_set(it)) {
            Some("a parameter seems to tell it what the CPU has")
        } else {
            names_a_set(&comment).then_some("its documentation names an instruction set")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::names_a_set;

    #[test]
    fn instruction_sets_are_known_in_any_spelling() {
        for name in [
            "sum_avx2",
            "sumAVX512",
            "crc_sse42",
            "_ZN3foo7haswell3sumEv",
            "libggml-cpu-x86-64-v3.so",
            "dot_sve",
        ] {
            assert!(names_a_set(name), "{name}");
        }
        for name in [
            "sum",
            "sum_sse2",
            "sum_neon",
            "assert",
            "frozen",
            "x86_64-linux-gnu",
            "aes_encrypt",
            "false",
        ] {
            assert!(!names_a_set(name), "{name}");
        }
    }
}
