//! The names of GPU architectures, as profiles write them and as device code has them.

/// One that device code can show.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Target {
    /// A compute capability such as `90` or `90a`. Virtual code is PTX, which the driver compiles.
    Nvidia { number: String, is_virtual: bool },
    /// A processor such as `gfx90a`, with its sorted features, such as `xnack-`.
    Amd {
        processor: String,
        features: Vec<String>,
    },
}

impl Target {
    fn parse(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        if name.starts_with("gfx") {
            let mut parts = name.split(':').map(str::to_owned);
            let processor = parts.next()?;
            let mut features = Vec::from_iter(parts);
            features.sort();
            return Some(Self::Amd {
                processor,
                features,
            });
        }
        let is_virtual = name.starts_with("compute_") || name.ends_with("-virtual");
        let number = ["sm_", "compute_"]
            .iter()
            .find_map(|it| name.strip_prefix(it));
        let number = number
            .unwrap_or(&name)
            .split(['-', '+'])
            .next()?
            .replace('.', "");
        let digits = number.trim_end_matches(['a', 'f']);
        digits.parse::<u16>().ok()?;
        Some(Self::Nvidia { number, is_virtual })
    }

    /// Whether code for `held` is what this one asks for.
    fn is_met_by(&self, held: &Self) -> bool {
        match (self, held) {
            (
                Self::Amd {
                    processor,
                    features,
                },
                Self::Amd {
                    processor: theirs,
                    features: all,
                },
            ) => processor == theirs && features.iter().all(|it| all.contains(it)),
            _ => self == held,
        }
    }

    /// Compilers add PTX to machine code unless they are told not to.
    fn accounts_for(&self, held: &Self) -> bool {
        match (self, held) {
            (
                Self::Nvidia { number, .. },
                Self::Nvidia {
                    number: theirs,
                    is_virtual: true,
                },
            ) => number == theirs,
            _ => self.is_met_by(held),
        }
    }
}

/// As `CMAKE_CUDA_ARCHITECTURES` spells it. Any other target stays as it is.
pub fn for_cmake(name: &str) -> String {
    match Target::parse(name) {
        Some(Target::Nvidia {
            number,
            is_virtual: true,
        }) => number + "-virtual",
        Some(Target::Nvidia { number, .. }) if !name.ends_with("-real") => number,
        _ => name.to_lowercase(),
    }
}

/// Whether the compiler of `cuda` or `hip` is to be given it.
pub fn may_be_of(api: &str, name: &str) -> bool {
    match Target::parse(name) {
        Some(Target::Nvidia { .. }) => api == "cuda",
        Some(Target::Amd { .. }) => api == "hip",
        None => true,
    }
}

/// Whether device code can show that it was compiled for this.
pub fn is_readable(name: &str) -> bool {
    Target::parse(name).is_some()
}

/// The declared targets that have no code, and the code that no declared one accounts for.
pub fn difference<'a>(declared: &[&'a str], held: &[&'a str]) -> [Vec<&'a str>; 2] {
    let parsed = |names: &[&'a str]| {
        Vec::from_iter(
            names
                .iter()
                .filter_map(|it| Some((*it, Target::parse(it)?))),
        )
    };
    let (declared, held) = (parsed(declared), parsed(held));
    let lacking = declared
        .iter()
        .filter(|own| !held.iter().any(|it| own.1.is_met_by(&it.1)));
    let extra = held
        .iter()
        .filter(|own| !declared.iter().any(|it| it.1.accounts_for(&own.1)));
    [
        lacking.map(|it| it.0).collect(),
        extra.map(|it| it.0).collect(),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_meets_its_code() {
        for (declared, held, lacking, extra) in [
            ("80 SM_90 8.6+PTX", "sm_80 compute_80 sm_86 sm_90", "", ""),
            ("90", "compute_90", "90", ""),
            (
                "90-virtual 90a-real",
                "compute_90 sm_90",
                "90a-real",
                "sm_90",
            ),
            (
                "gfx90a gfx900",
                "gfx90a:xnack+ gfx90a:xnack- gfx906",
                "gfx900",
                "gfx906",
            ),
            (
                "gfx90a:xnack-",
                "gfx90a:xnack+",
                "gfx90a:xnack-",
                "gfx90a:xnack+",
            ),
        ] {
            let words = |text: &'static str| Vec::from_iter(text.split_whitespace());
            let found = difference(&words(declared), &words(held));
            assert_eq!(found, [words(lacking), words(extra)], "{declared}");
        }
        let spelt = ["sm_90", "compute_80", "8.6", "90a-real", "all", "gfx90a"].map(for_cmake);
        assert_eq!(
            spelt,
            ["90", "80-virtual", "86", "90a-real", "all", "gfx90a"]
        );
    }
}
