//! What planners are given, and what they make.

use std::fmt::Display;
use std::sync::Arc;

use super::modules::{Arithmetic, Family, MAX_OPERANDS, Module, define};
use super::settings::{Settings, Specialize};
use super::words::Words;
use crate::op::{Arg, Op, Operands, Width};
use crate::tensor::DataType;
use crate::{Aspect, DeviceInfo, DeviceType, Error, Result};

/// Kernels index with `int`, and step a little past the end of their tensors.
const MAX_ELEMENTS: usize = 2_000_000_000;

/// Less work than this, in elements or products, does not repay compiling a kernel of its own.
const WORTH_SPECIALIZING: usize = 1 << 16;

/// No size is as large. As the bits of a float it is NaN, which no parameter is.
pub(super) const OPEN: usize = i32::MAX as usize;

/// Whether an implementation may use inline PTX.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Path {
    Nvidia,
    Portable,
}

/// Plans the operation that it was made for. A pipeline keeps it, to plan for unaligned operands.
pub(super) type Planner = Arc<dyn Fn(&Job<'_>, &mut Recipe) -> Result<()> + Send + Sync>;

/// An operation to plan for a device.
pub(super) struct Job<'a> {
    pub op: &'a Op,
    pub info: &'a DeviceInfo,
    pub settings: &'a Settings,
    pub path: Path,
    /// The operands that never change.
    pub constants: &'a Operands<Vec<u8>>,
    /// Whether the caller's operands start on multiples of [`vector_bytes`].
    pub aligned: bool,
    /// Whether the operation is one size of many, which must all do with a few kernels.
    pub varies: bool,
}

impl Job<'_> {
    pub fn has(&self, aspect: Aspect) -> bool {
        self.info.aspects.contains(&aspect)
    }

    /// Declines what no planner could do.
    pub fn check(&self) -> Result<()> {
        if self.path == Path::Nvidia {
            require(
                self.info.nvidia_compute_capability.is_some(),
                "the driver is not NVIDIA's",
            )?;
            require(self.settings.nvidia, "PRIMULA_GPU_NVIDIA turns it off")?;
        }
        for (arg, desc) in self.op.operands() {
            require(
                desc.data_type() != DataType::F64 || self.has(Aspect::Fp64),
                format_args!("{arg} is f64, which {} lacks", self.info.name),
            )?;
            check_size(arg, desc.len().max(desc.span()))?;
        }
        require(
            self.arithmetic() != Arithmetic::Double || self.has(Aspect::Fp64),
            format_args!(
                "to keep the bits of s32 it needs f64, which {} lacks; use f32 for that operand",
                self.info.name
            ),
        )
    }

    /// That of the operation's results.
    pub fn arithmetic(&self) -> Arithmetic {
        match self.op.precision().width {
            Width::Single => Arithmetic::Float,
            Width::Whole => Arithmetic::Whole,
            Width::Double => Arithmetic::Double,
        }
    }

    /// NVIDIA's compute capability as one number, such as 90; zero on the portable path.
    pub fn nvidia(&self) -> u32 {
        let capability = self
            .info
            .nvidia_compute_capability
            .filter(|_| self.path == Path::Nvidia);
        capability.map_or(0, |(major, minor)| major * 10 + minor)
    }

    /// Whether a kernel with this much work is compiled for its one plan.
    pub fn specializes(&self, work: usize) -> bool {
        !self.varies && self.compiles_for(work)
    }

    /// Whether it may be compiled for the types and the steps, with the sizes [open](Launch::open).
    pub fn compiles_for(&self, work: usize) -> bool {
        self.has(Aspect::OnlineCompiler)
            && match self.settings.specialize {
                Specialize::Auto => {
                    self.info.device_type == DeviceType::Gpu
                        && (self.varies || work >= WORTH_SPECIALIZING)
                }
                mode => mode == Specialize::Always,
            }
    }

    /// For what runs once, and so shares the general kernels.
    pub fn once<T>(&self, plan: impl FnOnce(&Job<'_>) -> T) -> T {
        plan(&Job {
            settings: &self.settings.for_one_use(),
            ..*self
        })
    }

    pub fn is_aligned(&self, slot: Slot) -> bool {
        match slot {
            Slot::Operand(arg) => self.aligned || self.constants.get(arg).is_some(),
            _ => true,
        }
    }

    /// Whether what is made from `slot` can be made once, in [`Recipe::setup`].
    pub fn is_constant_weights(&self, slot: Slot) -> bool {
        slot == Slot::Operand(Arg::Weights) && self.constants.get(Arg::Weights).is_some()
    }

    /// A launch of `kernel`, still without plan, size or arguments.
    pub fn launch(
        &self,
        family: Family,
        arithmetic: Arithmetic,
        kernel: &'static str,
        specialized: bool,
    ) -> Launch {
        let mut launch = Launch::new(Module { family, arithmetic }, kernel, specialized);
        if self.path == Path::Nvidia {
            launch.define("NVIDIA", self.nvidia());
        }
        if let (registers @ 1.., Some(_)) = (
            self.settings.tuned("registers", 0),
            self.info.nvidia_compute_capability,
        ) {
            launch.options = format!("-cl-nv-maxrregcount={registers}");
        }
        launch
    }
}

/// Declines unless `condition` holds.
pub(super) fn require(condition: bool, reason: impl Display) -> Result<()> {
    if condition {
        Ok(())
    } else {
        Err(Error::unsupported(reason.to_string()))
    }
}

pub(super) fn check_size(what: impl Display, elements: usize) -> Result<()> {
    require(
        elements <= MAX_ELEMENTS,
        format_args!(
            "{what} spans {elements} elements, but the GPU kernels reach {MAX_ELEMENTS}; split the tensor"
        ),
    )
}

/// The widest load or store of a tensor of this type.
pub(super) fn vector_bytes(data_type: DataType) -> usize {
    (4 * data_type.size()).max(16)
}

/// The type that holds the numbers of an arithmetic.
pub(super) fn real_type(arithmetic: Arithmetic) -> DataType {
    match arithmetic {
        Arithmetic::Float | Arithmetic::Integer => DataType::F32,
        Arithmetic::Double => DataType::F64,
        Arithmetic::Whole => DataType::S64,
    }
}

/// The arithmetic that copies and multiplies tensors of these types.
pub(super) fn real_arithmetic(types: &[DataType]) -> Arithmetic {
    if types.contains(&DataType::F64) {
        Arithmetic::Double
    } else {
        Arithmetic::Float
    }
}

/// Where an argument of a kernel comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Slot {
    Null,
    Operand(Arg),
    /// One of [`Recipe::tables`].
    Table(usize),
    /// One of [`Recipe::derived`].
    Derived(usize),
    /// One of [`Recipe::scratch`].
    Scratch(usize),
    /// `alpha` or `beta` of a sparse product, by value.
    Factor(usize, Arithmetic),
}

/// One launch of a kernel.
#[derive(Clone)]
pub(super) struct Launch {
    pub module: Module,
    pub kernel: &'static str,
    /// Whether the plan is compiled in.
    pub specialized: bool,
    pub definitions: String,
    /// Kernels that follow those of the module.
    pub appendix: &'static str,
    pub options: String,
    /// Whether the program holds instructions that only Hopper has.
    pub for_sm_90a: bool,
    pub plan: Vec<i32>,
    /// The words of a specialised plan that are passed with each launch, and not compiled in.
    pub open_words: Vec<usize>,
    pub groups: usize,
    pub items: usize,
    /// Those after the plan.
    pub arguments: Vec<Slot>,
    /// The last arguments of a kernel that applies steps.
    pub step_operands: Option<Vec<Slot>>,
}

impl Launch {
    pub fn new(module: Module, kernel: &'static str, specialized: bool) -> Self {
        Self {
            module,
            kernel,
            specialized,
            definitions: String::new(),
            appendix: "",
            options: String::new(),
            for_sm_90a: false,
            plan: Vec::new(),
            open_words: Vec::new(),
            groups: 0,
            items: 0,
            arguments: Vec::new(),
            step_operands: None,
        }
    }

    pub fn define(&mut self, name: &str, value: impl Display) {
        self.definitions += &define(name, value);
    }

    /// How many pointers the kernel takes after `dst`, if it applies steps.
    pub fn operand_count(&self) -> usize {
        if self.specialized {
            self.step_operands.as_ref().map_or(0, Vec::len)
        } else {
            MAX_OPERANDS
        }
    }

    /// The macros that set this launch's program apart from others of its module.
    pub fn preamble(&self) -> String {
        let mut text = self.definitions.clone();
        if self.specialized {
            let mut words: Vec<String> = self.plan.iter().map(i32::to_string).collect();
            for (place, &word) in self.open_words.iter().enumerate() {
                words[word] = format!("words.at[{place}]");
            }
            let used = words.iter().rposition(|word| word != "0").unwrap_or(0);
            text += &define("BAKED_PLAN", words[..=used].join(","));
            if !self.open_words.is_empty() {
                text += &define("OPEN_WORDS", self.open_words.len());
            }
            text += &define(&format!("ONLY_{}", self.kernel), 1);
        }
        text
    }

    /// The OpenCL C of its program.
    pub fn source(&self) -> String {
        self.preamble() + &self.module.source(self.operand_count()) + self.appendix
    }

    pub fn over(self, plan: &impl Words, groups: usize, items: usize, arguments: &[Slot]) -> Self {
        Self {
            plan: plan.words(),
            groups,
            items,
            arguments: arguments.to_vec(),
            ..self
        }
    }

    /// Lets all plans share the kernel that differ only where `marked` has [`OPEN`].
    /// Its other words are compiled in.
    pub fn open(mut self, marked: &impl Words) -> Self {
        for (place, word) in marked.words().into_iter().enumerate() {
            match word == OPEN as i32 {
                true => self.open_words.push(place),
                false => self.plan[place] = word,
            }
        }
        self
    }

    pub fn with_steps(self, operands: Vec<Slot>) -> Self {
        Self {
            step_operands: Some(operands),
            ..self
        }
    }
}

/// How to run an operation.
#[derive(Default)]
pub(super) struct Recipe {
    /// Data that the host made.
    pub tables: Vec<Vec<u8>>,
    /// The sizes of what `setup` makes from constant weights, in memory that starts as zeros. They
    /// do not depend on the alignment of the other operands.
    pub derived: Vec<usize>,
    /// The sizes of the memory that one execution works in. It starts as zeros, and is reused.
    pub scratch: Vec<usize>,
    pub setup: Vec<Launch>,
    pub launches: Vec<Launch>,
    /// Of an operation with variables: they are not launched, but other sizes need their kernels.
    pub spares: Vec<Launch>,
}

impl Recipe {
    pub fn table<T: bytemuck::Pod>(&mut self, data: &[T]) -> Slot {
        self.tables.push(bytemuck::cast_slice(data).to_vec());
        Slot::Table(self.tables.len() - 1)
    }

    pub fn scratch(&mut self, bytes: usize) -> Slot {
        self.scratch.push(bytes);
        Slot::Scratch(self.scratch.len() - 1)
    }

    /// Memory that `fill` writes by adding launches: they run once if their input is `constant`.
    pub fn computed(
        &mut self,
        constant: bool,
        bytes: usize,
        fill: impl FnOnce(&mut Self, Slot),
    ) -> Slot {
        let slot = if constant {
            self.derived.push(bytes);
            Slot::Derived(self.derived.len() - 1)
        } else {
            self.scratch(bytes)
        };
        let earlier = self.launches.len();
        fill(self, slot);
        if constant {
            self.setup.extend(self.launches.drain(earlier..));
        }
        slot
    }
}
