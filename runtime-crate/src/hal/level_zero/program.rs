//! Level Zero's modules and kernels.

use std::ffi::{CStr, c_char};
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use super::api::raw::*;
use super::api::{Owned, call, create, list, read, tagged};
use super::context::Context;
use crate::hal::driver::{self, Argument, Grid, Handle, Input, Native, Parameter, c_text};
use crate::hal::sync::{Guard, lock};
use crate::{Error, ErrorKind, KernelInfo, Result};

pub(super) struct Program {
    module: Owned<_ze_module_handle_t>,
    log: String,
    context: Arc<Context>,
}

/// # Safety
/// `log` is null, or a build log that is given up.
unsafe fn take_log(log: ze_module_build_log_handle_t) -> String {
    if log.is_null() {
        return String::new();
    }
    // SAFETY: the log is ours, and `list!` passes room for the count.
    let letters = unsafe {
        let log = Owned::new(Handle::of(log), Api::zeModuleBuildLogDestroy);
        list!(zeModuleBuildLogGetString(log.get()), 0)
    };
    driver::text_of(bytemuck::cast_slice::<c_char, u8>(
        &letters.unwrap_or_default(),
    ))
}

/// A module that calls an undefined function is made all the same, and only linking says so.
fn link(module: &Owned<_ze_module_handle_t>) -> Result<()> {
    let blank = tagged!(ze_module_properties_t: ZE_STRUCTURE_TYPE_MODULE_PROPERTIES);
    let (mut handle, mut log) = (module.get(), null_mut());
    // SAFETY: the module is live, and no other thread knows it yet.
    unsafe {
        let facts = read!(zeModuleGetProperties(handle), blank);
        if !facts.is_ok_and(|facts| facts.flags & ZE_MODULE_PROPERTY_FLAG_IMPORTS != 0) {
            return Ok(());
        }
        let linked = call!(zeModuleDynamicLink(1, &mut handle, &mut log));
        let log = take_log(log);
        linked.map_err(|error| driver::build_error(&error, &log))
    }
}

impl Program {
    pub(super) fn build(context: Arc<Context>, input: Input<'_>, options: &str) -> Result<Self> {
        let (format, bytes) = match input {
            Input::Spirv(module) => (ZE_MODULE_FORMAT_IL_SPIRV, module),
            Input::Binary(binary) => (ZE_MODULE_FORMAT_NATIVE, binary),
            Input::Source(_) => unreachable!("the runtime asks for the aspect first"),
        };
        let options = format!("{options} {}", context.device.quirks.build_option);
        let options = c_text(options.trim(), "the options")?;
        let wish = tagged!(ze_module_desc_t: ZE_STRUCTURE_TYPE_MODULE_DESC, format: format,
            inputSize: bytes.len(), pInputModule: bytes.as_ptr(), pBuildFlags: options.as_ptr());
        let ((home, device), mut module, mut log) = (context.place(), null_mut(), null_mut());
        // SAFETY: the input comes with its size. Kernels hold the program, and so the module.
        unsafe {
            let built = call!(zeModuleCreate(home, device, &wish, &mut module, &mut log));
            let log = take_log(log);
            // Intel's driver may give a module even when it fails.
            let made =
                (!module.is_null()).then(|| Owned::new(Handle::of(module), Api::zeModuleDestroy));
            built.map_err(|error| driver::build_error(&error, &log))?;
            let module =
                made.ok_or_else(|| Error::new(ErrorKind::Driver, "zeModuleCreate gave no module"))?;
            link(&module)?;
            Ok(Self {
                module,
                log,
                context,
            })
        }
    }
}

impl Native for Program {
    fn handle(&self) -> Handle {
        self.module.handle()
    }
}

impl driver::Program for Program {
    fn log(&self) -> &str {
        &self.log
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        // SAFETY: `list!` passes room for the count, and the names last as long as the module.
        unsafe {
            let names = list!(zeModuleGetKernelNames(self.module.get()), null())?;
            let text = |name| CStr::from_ptr(name).to_string_lossy().into_owned();
            Ok(names.into_iter().map(text).collect())
        }
    }

    fn binary(&self) -> Result<Vec<u8>> {
        // SAFETY: `list!` passes room for the count.
        unsafe { list!(zeModuleGetNativeBinary(self.module.get()), 0) }
    }

    fn kernel(self: Arc<Self>, name: &str) -> Result<Arc<dyn driver::Kernel>> {
        let name = c_text(name, "the kernel's name")?;
        let wish =
            tagged!(ze_kernel_desc_t: ZE_STRUCTURE_TYPE_KERNEL_DESC, pKernelName: name.as_ptr());
        let blank = tagged!(ze_kernel_properties_t: ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES);
        // Kernels may follow pointers that they find in memory, as SYCL's can.
        let anywhere = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
        // SAFETY: the module is live, and commands hold the kernels that they run.
        let (facts, kernel) = unsafe {
            let kernel = create!(zeKernelCreate(self.module.get(), &wish))?;
            let kernel = Owned::new(kernel, Api::zeKernelDestroy);
            call!(zeKernelSetIndirectAccess(kernel.get(), anywhere))?;
            (read!(zeKernelGetProperties(kernel.get()), blank)?, kernel)
        };
        Ok(Arc::new(Kernel {
            kernel,
            info: describe(&facts, self.context.device.info.max_work_group_size),
            bound: Mutex::default(),
            program: self,
        }))
    }
}

fn describe(facts: &ze_kernel_properties_t, device_limit: usize) -> KernelInfo {
    let width = facts.maxSubgroupSize.max(1) as usize;
    let required = [
        facts.requiredGroupSizeX,
        facts.requiredGroupSizeY,
        facts.requiredGroupSizeZ,
    ];
    KernelInfo {
        argument_count: facts.numKernelArgs as usize,
        max_work_group_size: match facts.maxNumSubgroups as usize {
            0 => device_limit,
            count => device_limit.min(count.saturating_mul(width)),
        },
        preferred_work_group_multiple: width,
        required_work_group_size: (!required.contains(&0))
            .then(|| required.map(|size| size as usize)),
        local_memory: facts.localMemSize as usize,
        private_memory: facts.privateMemSize as usize,
        max_sub_group_size: width,
    }
}

pub(super) struct Kernel {
    kernel: Owned<_ze_kernel_handle_t>,
    info: KernelInfo,
    /// Held from setting the arguments until the launch is appended.
    bound: Mutex<()>,
    program: Arc<Program>,
}

impl Kernel {
    /// Sets the work-group size and the arguments, and gives the number of work-groups.
    pub(super) fn bind(
        &self,
        grid: &Grid,
        arguments: &[Argument],
    ) -> Result<(Guard<'_, ()>, ze_group_count_t)> {
        let bound = lock(&self.bound);
        let local = match grid.local {
            Some(local) => local.map(|size| size as u32),
            None => self.suggest(grid.global)?,
        };
        let most = self.program.context.device.max_group_counts;
        let counts = [0, 1, 2].map(|axis| grid.global[axis] / local[axis].max(1) as usize);
        if (0..3).any(|axis| counts[axis] > most[axis] as usize) {
            return Err(Error::invalid(format!(
                "the range has {counts:?} work-groups, but the device takes at most {most:?}"
            )));
        }
        let [x, y, z] = local;
        // SAFETY: the lock is held.
        unsafe { call!(zeKernelSetGroupSize(self.kernel.get(), x, y, z)) }?;
        for (index, argument) in (0..).zip(arguments) {
            self.set(index, argument)
                .map_err(|error| error.during(format_args!("argument {index}")))?;
        }
        let counts = ze_group_count_t {
            groupCountX: counts[0] as u32,
            groupCountY: counts[1] as u32,
            groupCountZ: counts[2] as u32,
        };
        Ok((bound, counts))
    }

    fn suggest(&self, global: [usize; 3]) -> Result<[u32; 3]> {
        // The driver takes 32 bits. What divides a factor of a size divides the size.
        let [x, y, z] = global
            .map(|size| u32::try_from(size).unwrap_or_else(|_| 1 << size.trailing_zeros().min(16)));
        let mut local = [0; 3];
        let [a, b, c] = &mut local;
        // SAFETY: the kernel is live.
        unsafe {
            call!(zeKernelSuggestGroupSize(
                self.kernel.get(),
                x,
                y,
                z,
                a,
                b,
                c
            ))
        }?;
        Ok(local)
    }

    fn set(&self, index: u32, argument: &Argument) -> Result<()> {
        let (size, value) = match argument {
            Argument::Memory(span) => (size_of::<usize>(), (&raw const span.address).cast()),
            Argument::Null => (size_of::<usize>(), null()),
            Argument::Local(bytes) => (*bytes, null()),
            Argument::Value(value) => (value.bytes().len(), value.bytes().as_ptr().cast()),
        };
        // SAFETY: the lock is held, and each value comes with its size.
        unsafe {
            call!(zeKernelSetArgumentValue(
                self.kernel.get(),
                index,
                size,
                value
            ))
        }
    }
}

impl Native for Kernel {
    fn handle(&self) -> Handle {
        self.kernel.handle()
    }
}

impl driver::Kernel for Kernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }

    fn parameters(&self) -> Option<Vec<Parameter>> {
        None
    }

    /// A kernel is compiled for one width, whatever its launch.
    fn sub_group_size(&self, _local: &[usize]) -> Result<usize> {
        Ok(self.info.max_sub_group_size)
    }
}
