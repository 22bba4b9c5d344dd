//! Kernel bundles and their kernels.

use std::fmt;
use std::sync::Arc;

use super::binary;
use super::collectives::Expansion;
use super::discovery::require_gpu_runtime;
use super::range::check_work_group;
use crate::hal::driver::{self, EMULATED_SUB_GROUP_SIZE, Input, Parameter};
use crate::hal::spirv::{self, Signatures};
use crate::{Aspect, Context, Device, Error, KernelInfo, Result};

/// Kernels built for one context. Clones are the same bundle.
#[derive(Clone)]
pub struct KernelBundle {
    pub(super) program: Arc<dyn driver::Program>,
    pub(super) device: Device,
    context: u64,
    signatures: Arc<Signatures>,
    log: Arc<str>,
}

impl KernelBundle {
    /// Builds OpenCL C with the compiler's `options`. It needs [`Aspect::OnlineCompiler`].
    ///
    /// The line `#include <primula/collectives.cl>` needs no file.
    ///
    /// # Errors
    /// [`ErrorKind::Build`](crate::ErrorKind::Build), with the build log in its message.
    pub fn from_source(context: &Context, source: &str, options: &str) -> Result<Self> {
        context
            .device()
            .require(Aspect::OnlineCompiler, "build OpenCL C")?;
        let expansion = Expansion::new(source, context.device());
        let input = Input::Source(&expansion.source);
        let options = expansion.options(options, context.device());
        let mut bundle = Self::build(context, input, &options, Signatures::new())
            .map_err(|error| Error::new(error.kind(), expansion.restore_lines(error.message())))?;
        bundle.log = expansion.restore_lines(&bundle.log).into();
        Ok(bundle)
    }

    /// Builds a SPIR-V module. It needs [`Aspect::Spirv`].
    pub fn from_spirv(context: &Context, module: &[u8], options: &str) -> Result<Self> {
        context.device().require(Aspect::Spirv, "build SPIR-V")?;
        Self::build(
            context,
            Input::Spirv(module),
            options,
            spirv::signatures(module)?,
        )
    }

    /// Loads what [`Self::binary`] gave on the same kind of device and driver.
    ///
    /// A driver's own binary loads too, such as one from `ocloc`. Only the driver then checks it,
    /// and the kinds of its kernels' arguments.
    pub fn from_binary(context: &Context, binary: &[u8], options: &str) -> Result<Self> {
        let (signatures, binary) = binary::unwrap(binary)?;
        Self::build(context, Input::Binary(binary), options, signatures)
            .map_err(|error| error.during("loading a binary"))
    }

    fn build(
        context: &Context,
        input: Input<'_>,
        options: &str,
        known: Signatures,
    ) -> Result<Self> {
        require_gpu_runtime()?;
        let device = context.device().clone();
        let driver = context.driver().ok_or_else(|| {
            Error::unsupported(format!(
                "{device} runs closures and callbacks, not kernel bundles"
            ))
        })?;
        let program = driver.clone().build(input, options)?;
        Ok(Self {
            log: program.log().into(),
            program,
            device,
            context: context.id(),
            signatures: Arc::new(known),
        })
    }

    /// What the compiler said: warnings, mostly.
    pub fn build_log(&self) -> &str {
        &self.log
    }

    /// The names of its kernels, sorted.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let mut names = self.program.kernel_names()?;
        names.sort();
        Ok(names)
    }

    /// Its compiled form, for [`Self::from_binary`]: the driver's binary, with a checksum and the
    /// kernels' parameters.
    pub fn binary(&self) -> Result<Vec<u8>> {
        let mut signatures = Signatures::new();
        for name in self.kernel_names()? {
            let parameters = self.kernel(&name)?.0.parameters.clone();
            signatures.extend(parameters.map(|known| (name, known)));
        }
        Ok(binary::wrap(&signatures, &self.driver_binary()?))
    }

    pub(crate) fn driver_binary(&self) -> Result<Vec<u8>> {
        self.program.binary()
    }

    /// The kernel called `name`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let driver =
            self.program
                .clone()
                .kernel(name)
                .map_err(|error| match self.kernel_names() {
                    Ok(names) if !names.iter().any(|known| known == name) => {
                        Error::invalid(format!(
                            "the bundle has no kernel `{name}`; it has: {}",
                            names.join(", ")
                        ))
                    }
                    _ => error,
                })?;
        let parameters = self
            .signatures
            .get(name)
            .cloned()
            .or_else(|| driver.parameters());
        let (name, device, context) = (name.to_owned(), self.device.clone(), self.context);
        Ok(Kernel(Arc::new(Record {
            name,
            device,
            context,
            parameters,
            driver,
        })))
    }
}

impl fmt::Debug for KernelBundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel bundle for {}", self.device)
    }
}

pub(super) struct Record {
    name: String,
    pub(super) device: Device,
    pub(super) context: u64,
    /// Unknown for some drivers' binaries.
    pub(super) parameters: Option<Vec<Parameter>>,
    pub(super) driver: Arc<dyn driver::Kernel>,
}

/// A kernel of a [`KernelBundle`]. It holds no arguments, so threads may launch it at once.
#[derive(Clone)]
pub struct Kernel(pub(super) Arc<Record>);

impl Kernel {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its limits and its use of memory, on its device.
    pub fn info(&self) -> &KernelInfo {
        self.0.driver.info()
    }

    /// The sub-group size in work-groups of the shape `local`, which has one to three dimensions.
    pub fn sub_group_size(&self, local: &[usize]) -> Result<usize> {
        let size = check_work_group(local, &self.0.device)?;
        if self.0.device.has(Aspect::SubGroups) {
            Ok(self.0.driver.sub_group_size(local)?.clamp(1, size))
        } else {
            Ok(EMULATED_SUB_GROUP_SIZE.min(size))
        }
    }

    /// How many sub-groups a work-group of the shape `local` has. A driver may leave more than
    /// the last one partial.
    pub fn sub_group_count(&self, local: &[usize]) -> Result<usize> {
        let fewest = check_work_group(local, &self.0.device)?.div_ceil(self.sub_group_size(local)?);
        let native = self.0.device.has(Aspect::SubGroups);
        let reported = native.then(|| self.0.driver.sub_group_count(local));
        Ok(fewest.max(reported.flatten().unwrap_or(0)))
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel `{}` for {}", self.name(), self.0.device)
    }
}
