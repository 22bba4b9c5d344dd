//! `ONEAPI_DEVICE_SELECTOR`, as DPC++ reads it.

use crate::hal::sync::Lazy;
use crate::{Backend, DeviceType, Error, Result};

pub(super) const VARIABLE: &str = "ONEAPI_DEVICE_SELECTOR";

/// DPC++'s back ends that primula lacks. Naming one is valid, and matches nothing.
const FOREIGN_BACKENDS: [&str; 3] = ["cuda", "hip", "offload"];
/// A device, a sub-device and a sub-sub-device.
const MAX_DEPTH: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Any,
    Type(DeviceType),
    Index(usize),
}

#[derive(Debug)]
struct Term {
    /// `*`, or a back end's name.
    backend: String,
    path: Vec<Part>,
}

impl Term {
    fn names(&self, backend: Backend) -> bool {
        self.backend == "*" || self.backend == backend.name()
    }

    /// Whether the parts that both this term and `path` have agree.
    fn agrees(&self, backend: Backend, kind: DeviceType, path: &[usize]) -> bool {
        self.names(backend)
            && self.path.iter().zip(path).all(|(part, index)| match part {
                Part::Any => true,
                Part::Type(wanted) => *wanted == kind,
                Part::Index(wanted) => wanted == index,
            })
    }
}

/// A device is known by its path: its index in its back end, then its sub-device indices.
#[derive(Debug)]
pub(crate) struct Filter {
    accepts: Vec<Term>,
    discards: Vec<Term>,
    pub(crate) text: Option<String>,
}

impl Filter {
    /// The process's filter. The variable is read once.
    pub(crate) fn get() -> Result<&'static Self> {
        static FILTER: Lazy<Result<Filter>> = Lazy::new(|| {
            let Some(text) = std::env::var_os(VARIABLE) else {
                return Ok(Filter {
                    text: None,
                    ..Filter::parse("*:*").map_err(Error::invalid)?
                });
            };
            let text = text.to_string_lossy();
            Filter::parse(&text).map_err(|why| {
                Error::invalid(format!(
                    "{VARIABLE}={text:?} is malformed: {why}; the form is \
                     [!]backend:device[,device] joined by `;`, as in \"opencl:gpu;!opencl:0\""
                ))
            })
        });
        FILTER.as_ref().map_err(Error::clone)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut filter = Self {
            accepts: vec![],
            discards: vec![],
            text: Some(text.to_owned()),
        };
        for entry in text
            .to_ascii_lowercase()
            .split(';')
            .filter(|entry| !entry.is_empty())
        {
            let (backend, devices) = entry
                .split_once(':')
                .ok_or_else(|| format!("`{entry}` has no `:`"))?;
            let (backend, terms) = match backend.strip_prefix('!') {
                Some(backend) => (backend, &mut filter.discards),
                None if filter.discards.is_empty() => (backend, &mut filter.accepts),
                None => return Err(format!("`{entry}` accepts after a discard")),
            };
            let mut known = Backend::ALL
                .iter()
                .map(|known| known.name())
                .chain(FOREIGN_BACKENDS);
            if backend != "*" && !known.any(|name| name == backend) {
                return Err(format!(
                    "`{backend}` is not native_cpu, opencl, level_zero or *"
                ));
            }
            let before = terms.len();
            for device in devices.split(',').filter(|device| !device.is_empty()) {
                terms.push(Term {
                    backend: backend.to_owned(),
                    path: parse_path(device)?,
                });
            }
            if terms.len() == before {
                return Err(format!("`{entry}` names no device"));
            }
        }
        if filter.accepts.is_empty() {
            if filter.discards.is_empty() {
                return Err("it is empty".into());
            }
            filter.accepts.push(Term {
                backend: "*".into(),
                path: vec![Part::Any],
            });
        }
        Ok(filter)
    }

    /// Whether any device of `backend` could pass. If not, its drivers need not be loaded.
    pub(super) fn admits(&self, backend: Backend) -> bool {
        self.accepts.iter().any(|term| term.names(backend))
            && !self
                .discards
                .iter()
                .any(|term| term.names(backend) && term.path == [Part::Any])
    }

    pub(super) fn selects(&self, backend: Backend, kind: DeviceType, path: &[usize]) -> bool {
        let agrees = |term: &Term| term.agrees(backend, kind, path);
        self.accepts
            .iter()
            .any(|term| term.path.len() == path.len() && agrees(term))
            && !self
                .discards
                .iter()
                .any(|term| term.path.len() <= path.len() && agrees(term))
    }

    /// Whether sub-devices of this device are asked for.
    pub(super) fn looks_inside(&self, backend: Backend, kind: DeviceType, path: &[usize]) -> bool {
        let deeper = |term: &&Term| term.path.len() > path.len();
        self.accepts
            .iter()
            .filter(deeper)
            .any(|term| term.agrees(backend, kind, path))
    }
}

fn parse_path(device: &str) -> Result<Vec<Part>, String> {
    let mut path = Vec::new();
    for text in device.split('.') {
        let part = match text {
            "*" => Part::Any,
            "cpu" => Part::Type(DeviceType::Cpu),
            "gpu" => Part::Type(DeviceType::Gpu),
            "fpga" => Part::Type(DeviceType::Accelerator),
            _ => Part::Index(
                text.parse()
                    .map_err(|_| format!("`{text}` is not *, cpu, gpu, fpga or an index"))?,
            ),
        };
        match (path.last(), part) {
            (None, _) | (Some(Part::Any), Part::Any) => {}
            (Some(Part::Index(_)), Part::Any | Part::Index(_)) => {}
            _ => {
                return Err(format!(
                    "in `{device}`, a sub-device is not `N.M`, `N.*` or `*.*`"
                ));
            }
        }
        path.push(part);
    }
    if path.len() > MAX_DEPTH {
        return Err(format!("`{device}` goes deeper than a sub-sub-device"));
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `text` picks among an OpenCL GPU and CPU, and a Level Zero GPU with two tiles.
    fn picked(text: &str) -> String {
        let filter = Filter::parse(text).unwrap();
        let devices: [(_, _, _, &[usize]); 5] = [
            ("cl0", Backend::OpenCl, DeviceType::Gpu, &[0]),
            ("cl1", Backend::OpenCl, DeviceType::Cpu, &[1]),
            ("ze0", Backend::LevelZero, DeviceType::Gpu, &[0]),
            ("ze0.0", Backend::LevelZero, DeviceType::Gpu, &[0, 0]),
            ("ze0.1", Backend::LevelZero, DeviceType::Gpu, &[0, 1]),
        ];
        let picked = devices.iter().filter(|&&(_, backend, kind, path)| {
            filter.admits(backend)
                && (path.len() == 1 || filter.looks_inside(backend, kind, &path[..1]))
                && filter.selects(backend, kind, path)
        });
        picked.map(|device| device.0).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn selects_as_dpcpp_does() {
        for (text, expected) in [
            ("*:*", "cl0 cl1 ze0"),
            ("OpenCL:GPU", "cl0"),
            ("*:gpu", "cl0 ze0"),
            ("opencl:1,1,;;", "cl1"),
            ("opencl:cpu;level_zero:0", "cl1 ze0"),
            ("!opencl:0", "cl1 ze0"),
            ("*:gpu;!level_zero:*", "cl0"),
            ("opencl:0;!opencl:0", ""),
            ("cuda:*;hip:0", ""),
            ("*:fpga", ""),
            ("level_zero:*.*", "ze0.0 ze0.1"),
            ("level_zero:0,0.1", "ze0 ze0.1"),
            ("level_zero:0.*;!level_zero:0.0", "ze0.1"),
            ("level_zero:0.*;!level_zero:0", ""),
        ] {
            assert_eq!(picked(text), expected, "{text}");
        }
    }

    /// Text from the grammar's own words, with some out of place.
    fn noise(seed: &mut u64) -> String {
        let mut pick = |words: &[&'static str]| {
            *seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            words[(*seed >> 33) as usize % words.len()]
        };
        let odd = [
            "",
            ":",
            ";",
            ",",
            ".",
            "!",
            " ",
            "\0",
            "İ",
            "-",
            "99999999999999999999",
        ];
        let mut text = String::new();
        loop {
            for words in [
                &["", "", "!"][..],
                &["*", "opencl", "Level_Zero", "cuda"],
                &[":"],
                &["*", "0", "1", "GPU", "cpu"],
                &["", "", ".*", ".1", ",0"],
            ] {
                text += match pick(&["odd", "", "", "", "", "", "", ""]) {
                    "odd" => pick(&odd),
                    _ => pick(words),
                };
            }
            match pick(&["", ";"]) {
                "" => return text,
                separator => text += separator,
            }
        }
    }

    #[test]
    fn any_text_is_refused_or_keeps_the_laws() {
        let (mut seed, mut valid) = (1, 0);
        for _ in 0..20_000 {
            let text = noise(&mut seed);
            let twins = [text.to_ascii_uppercase(), format!(";{text};")];
            if let Err(why) = Filter::parse(&text) {
                assert!(!why.is_empty(), "{text:?}");
                assert!(
                    twins.iter().all(|twin| Filter::parse(twin).is_err()),
                    "{text:?}"
                );
                continue;
            }
            valid += 1;
            let chosen = picked(&text);
            assert!(twins.iter().all(|twin| picked(twin) == chosen), "{text:?}");
            // A discard takes away what it names, and nothing else.
            let rest = chosen.split(' ').filter(|name| !name.starts_with("ze"));
            let rest = rest.collect::<Vec<_>>().join(" ");
            assert_eq!(picked(&format!("{text};!level_zero:0")), rest, "{text:?}");
            assert_eq!(picked(&format!("{text};!*:*")), "", "{text:?}");
            // An accept adds, unless it replaces the `*:*` that discards alone imply.
            if !text.trim_start_matches(';').starts_with('!') {
                let more = picked(&format!("opencl:1;{text}"));
                assert!(
                    chosen.split(' ').all(|name| more.contains(name)),
                    "{text:?}"
                );
            }
        }
        assert!((2_000..18_000).contains(&valid), "{valid}");
    }

    #[test]
    fn refuses_as_dpcpp_does() {
        for text in [
            "",
            ";",
            "opencl",
            "opencl:",
            ":gpu",
            "vulkan:*",
            "opencl:tpu",
            "opencl:gpu:0",
            "opencl:-1",
            "*:*.0",
            "opencl:cpu.0",
            "opencl:gpu.*",
            "opencl:0.gpu",
            "opencl:0.",
            "opencl:0.0.0.0",
            "!opencl:0;opencl:1",
            "opencl:99999999999999999999999",
        ] {
            assert!(Filter::parse(text).is_err(), "{text}");
        }
    }
}
