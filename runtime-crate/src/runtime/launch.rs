//! Launching a kernel of a bundle.

#![allow(unsafe_code)]

use bytemuck::Pod;

use super::work::Work;
use crate::hal::driver::{Argument, Operation, Parameter, Value};
use crate::{Command, Error, Event, Kernel, Memory, NdRange, Queue, Result};

/// One argument of a kernel. Memory and numbers convert with `into()`.
#[derive(Clone, Debug)]
pub struct Arg<'a>(Kind<'a>);

#[derive(Clone, Debug)]
enum Kind<'a> {
    Memory(&'a Memory),
    Null,
    Local(usize),
    Value(Value),
}

impl Arg<'_> {
    /// A null pointer.
    pub const NULL: Self = Self(Kind::Null);

    /// A scalar, vector or structure, passed by value.
    pub fn value<T: Pod>(value: T) -> Self {
        Self::bytes(bytemuck::bytes_of(&value))
    }

    /// A value given as its bytes.
    pub fn bytes(bytes: &[u8]) -> Self {
        Self(Kind::Value(Value::new(bytes)))
    }

    /// So many bytes of local memory for each work-group.
    pub fn local(bytes: usize) -> Self {
        Self(Kind::Local(bytes))
    }

    fn parameter(&self) -> Parameter {
        match &self.0 {
            Kind::Memory(_) | Kind::Null => Parameter::Pointer,
            Kind::Local(_) => Parameter::Local,
            Kind::Value(value) => Parameter::Value(Some(value.bytes().len())),
        }
    }
}

impl<'a> From<&'a Memory> for Arg<'a> {
    fn from(memory: &'a Memory) -> Self {
        Self(Kind::Memory(memory))
    }
}

macro_rules! arg_from_number {
    ($($number:ty),*) => {$(
        impl From<$number> for Arg<'_> {
            fn from(value: $number) -> Self {
                Self::value(value)
            }
        }
    )*};
}
arg_from_number!(i8, u8, i16, u16, i32, u32, i64, u64, half::f16, f32, f64);

fn describe(parameter: Parameter) -> String {
    match parameter {
        Parameter::Pointer => "a pointer".into(),
        Parameter::Local => "local memory".into(),
        Parameter::Value(Some(bytes)) => format!("a value of {bytes} bytes"),
        Parameter::Value(None) => "a value".into(),
        Parameter::Opaque => "an image or a sampler (primula has neither)".into(),
    }
}

fn check_arguments(kernel: &Kernel, arguments: &[Arg<'_>]) -> Result<()> {
    let (info, given) = (kernel.info(), arguments.len());
    if given != info.argument_count {
        let count = info.argument_count;
        return Err(Error::invalid(format!(
            "it takes {count} arguments, but {given} were given"
        )));
    }
    let mut local_memory = 0_usize;
    for (index, argument) in arguments.iter().enumerate() {
        let given = argument.parameter();
        match (
            kernel
                .0
                .parameters
                .as_ref()
                .and_then(|known| known.get(index)),
            given,
        ) {
            (None, _) | (Some(Parameter::Value(None)), Parameter::Value(_)) => {}
            (Some(&wanted), _) if wanted == given => {}
            (Some(&wanted), _) => {
                let (wanted, given) = (describe(wanted), describe(given));
                return Err(Error::invalid(format!(
                    "argument {index} must be {wanted}, not {given}"
                )));
            }
        }
        match &argument.0 {
            Kind::Local(bytes @ 1..) => local_memory = local_memory.saturating_add(*bytes),
            Kind::Value(value) if !value.bytes().is_empty() => {}
            Kind::Memory(_) | Kind::Null => {}
            _ => return Err(Error::invalid(format!("argument {index} has no bytes"))),
        }
    }
    // NVIDIA's driver lets a kernel declare more than it reports, so only arguments are held to it.
    if local_memory > 0 {
        kernel
            .0
            .device
            .check_local_memory(local_memory.saturating_add(info.local_memory))?;
    }
    Ok(())
}

impl Command<'_> {
    /// Runs `kernel` once for each work-item of `range`.
    ///
    /// # Errors
    /// When the range is invalid, the arguments do not fit the kernel's parameters, or the kernel
    /// or any memory is of another context.
    ///
    /// # Safety
    /// The kernel is foreign code. It must stay within the memory that it is given.
    pub unsafe fn launch(
        mut self,
        kernel: &Kernel,
        range: NdRange,
        arguments: &[Arg<'_>],
    ) -> Result<Event> {
        // SAFETY: the caller's.
        let launch = unsafe { self.queue.checked_launch(kernel, range, arguments) }?;
        for argument in arguments {
            if let Kind::Memory(memory) = argument.0 {
                self.draft.track(memory);
            }
        }
        match self.queue.lane.stream.clone().zip(launch) {
            Some((stream, launch)) => self.submit(Work::Device(stream, launch)),
            None => self.marker(),
        }
        .map_err(|error| in_kernel(kernel, error))
    }
}

fn in_kernel(kernel: &Kernel, error: Error) -> Error {
    error.during(format_args!("kernel `{}`", kernel.name()))
}

impl Queue {
    /// What a driver is given for a launch; none if it has no work-items.
    ///
    /// # Safety
    /// As for [`Command::launch`].
    pub(crate) unsafe fn checked_launch(
        &self,
        kernel: &Kernel,
        range: NdRange,
        arguments: &[Arg<'_>],
    ) -> Result<Option<Operation>> {
        self.lower(kernel, range, arguments)
            .map_err(|error| in_kernel(kernel, error))
    }

    fn lower(
        &self,
        kernel: &Kernel,
        mut range: NdRange,
        arguments: &[Arg<'_>],
    ) -> Result<Option<Operation>> {
        let context = self.context();
        if kernel.0.context != context.id() {
            let (id, device) = (kernel.0.context, &kernel.0.device);
            return Err(Error::invalid(format!(
                "it was built in context {id} of {device}, but the queue is in {context:?}"
            )));
        }
        if let Some(required) = kernel.info().required_work_group_size
            && (*range.0.local.get_or_insert(required) != required
                || required[range.0.dimensions..].iter().any(|&size| size > 1))
        {
            return Err(Error::invalid(format!(
                "it requires work-groups of {required:?}"
            )));
        }
        let work_items = range.check(self.device())?;
        check_arguments(kernel, arguments)?;
        let mut lowered = Vec::with_capacity(arguments.len());
        for (index, argument) in arguments.iter().enumerate() {
            lowered.push(match &argument.0 {
                Kind::Memory(memory) => {
                    self.check_operand(format_args!("argument {index}"), memory)?;
                    let span = memory.span(context);
                    if span.block.is_some() {
                        Argument::Memory(span)
                    } else {
                        Argument::Null
                    }
                }
                Kind::Null => Argument::Null,
                Kind::Local(bytes) => Argument::Local(*bytes),
                Kind::Value(value) => Argument::Value(value.clone()),
            });
        }
        Ok((work_items > 0).then(|| Operation::Launch {
            kernel: kernel.0.driver.clone(),
            grid: range.0,
            arguments: lowered,
        }))
    }
}
