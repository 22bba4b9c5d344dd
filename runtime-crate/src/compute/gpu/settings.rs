//! The environment variables that steer the GPU primitives. They are read at each preparation.

use crate::{Error, Result};

/// When a kernel is compiled for its one problem.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Specialize {
    /// On a GPU, when the problem is large enough to repay the compiler's time.
    Auto,
    Always,
    Never,
}

/// The choices of the planners that `PRIMULA_GPU_TUNE` can override, with their values.
const KNOBS: &[(&str, &[usize])] = &[
    ("tile_m", &[16, 32, 64, 128, 192, 256]),
    ("tile_n", &[32, 64, 96, 128, 160, 192, 224, 256]),
    ("tile_k", &[8, 16, 32]),
    ("item_m", &[4, 8, 16]),
    ("item_n", &[4, 8, 16]),
    ("splits", &[1, 2, 3, 4, 6, 8, 12, 16, 32]),
    ("share", &[0, 1]),
    ("pack", &[0, 1]),
    ("lanes", &[1, 2, 4, 8, 16, 32, 64, 128]),
    ("stages", &[2, 3, 4, 5, 6, 7, 8]),
    ("in_flight", &[0, 1]),
    ("warpgroup", &[0, 1]),
    ("items", &[128, 256, 512, 1024]),
    ("turns", &[1, 2, 4, 8, 16]),
    ("registers", &[32, 40, 48, 64, 80, 96, 128, 168, 255]),
];

#[derive(Clone)]
pub(super) struct Settings {
    pub nvidia: bool,
    pub specialize: Specialize,
    tuning: Vec<(&'static str, usize)>,
}

impl Settings {
    pub fn from_environment() -> Result<Self> {
        let switch = [("on", true), ("1", true), ("off", false), ("0", false)];
        let modes = [
            ("auto", Specialize::Auto),
            ("always", Specialize::Always),
            ("never", Specialize::Never),
        ];
        let tuning = variable("PRIMULA_GPU_TUNE");
        Ok(Self {
            nvidia: choice("PRIMULA_GPU_NVIDIA", &switch)?,
            specialize: choice("PRIMULA_GPU_SPECIALIZE", &modes)?,
            tuning: tuning
                .split([',', ' '])
                .filter(|part| !part.is_empty())
                .map(knob)
                .collect::<Result<_>>()?,
        })
    }

    pub fn for_one_use(&self) -> Self {
        let specialize = match self.specialize {
            Specialize::Auto => Specialize::Never,
            asked => asked,
        };
        Self {
            specialize,
            ..self.clone()
        }
    }

    /// The value that the knob was set to, or else the planner's own.
    pub fn tuned(&self, name: &str, own: usize) -> usize {
        debug_assert!(KNOBS.iter().any(|knob| knob.0 == name));
        self.tuning
            .iter()
            .rfind(|knob| knob.0 == name)
            .map_or(own, |knob| knob.1)
    }
}

fn variable(name: &str) -> String {
    std::env::var_os(name)
        .unwrap_or_default()
        .to_string_lossy()
        .trim()
        .to_ascii_lowercase()
}

/// The first choice is the default.
fn choice<T: Copy>(name: &str, choices: &[(&str, T)]) -> Result<T> {
    let value = variable(name);
    let found = choices
        .iter()
        .find(|choice| value.is_empty() || choice.0 == value);
    found.map(|choice| choice.1).ok_or_else(|| {
        let words: Vec<&str> = choices.iter().map(|choice| choice.0).collect();
        Error::invalid(format!(
            "{name} is `{value}`, but must be one of: {}",
            words.join(", ")
        ))
    })
}

fn knob(setting: &str) -> Result<(&'static str, usize)> {
    let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
    let Some(&(name, values)) = KNOBS.iter().find(|knob| knob.0 == key) else {
        let names: Vec<&str> = KNOBS.iter().map(|knob| knob.0).collect();
        return Err(Error::invalid(format!(
            "PRIMULA_GPU_TUNE has no knob `{key}`; it has: {}",
            names.join(", ")
        )));
    };
    let number = value.parse().ok().filter(|number| values.contains(number));
    number.map(|number| (name, number)).ok_or_else(|| {
        Error::invalid(format!(
            "PRIMULA_GPU_TUNE sets {name} to `{value}`, but it must be one of {values:?}"
        ))
    })
}
