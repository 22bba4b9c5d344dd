//! OpenCL programs and kernels.

use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use super::api::raw::*;
use super::api::{Query, api, call, check, create, query};
use super::context::Context;
use super::memory::{Place, SubBuffer};
use crate::hal::driver::{
    self, Argument, EMULATED_SUB_GROUP_SIZE, Handle, Input, Native, Parameter, c_text,
};
use crate::hal::sync::{Guard, lock};
use crate::{Aspect, KernelInfo, Result};

pub(super) struct Program {
    handle: Handle,
    log: String,
    context: Arc<Context>,
}

impl Program {
    pub(super) fn build(context: Arc<Context>, input: Input<'_>, options: &str) -> Result<Self> {
        let (home, device) = (context.handle.get(), context.device.handle().get());
        let describes = match input {
            Input::Source(_) => "-cl-kernel-arg-info",
            _ => "",
        };
        let options = format!("{describes} {} {options}", context.device.build_option);
        let options = c_text(options.trim(), "the options")?;
        // SAFETY: each pointer comes with its length.
        let handle = unsafe {
            match input {
                Input::Source(text) => create!(clCreateProgramWithSource(
                    home,
                    1,
                    &mut text.as_ptr().cast(),
                    &text.len()
                )),
                Input::Spirv(module) => create!(clCreateProgramWithIL(
                    home,
                    module.as_ptr().cast(),
                    module.len()
                )),
                Input::Binary(bytes) => create!(clCreateProgramWithBinary(
                    home,
                    1,
                    &device,
                    &bytes.len(),
                    &mut bytes.as_ptr(),
                    null_mut()
                )),
            }
        };
        let handle = handle.map_err(|error| driver::build_error(&error, ""))?;
        let mut program = Self {
            handle,
            log: String::new(),
            context,
        };
        // SAFETY: the program is live, and the options end in zero.
        let built = unsafe {
            call!(clBuildProgram(
                handle.get(),
                1,
                &device,
                options.as_ptr(),
                None,
                null_mut()
            ))
        };
        let log = query!(clGetProgramBuildInfo(
            handle.get(),
            device,
            CL_PROGRAM_BUILD_LOG
        ))
        .text();
        program.log = log.unwrap_or_default();
        built.map_err(|error| driver::build_error(&error, &program.log))?;
        Ok(program)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        _ = unsafe { call!(clReleaseProgram(self.handle.get())) };
    }
}

impl Native for Program {
    fn handle(&self) -> Handle {
        self.handle
    }
}

impl driver::Program for Program {
    fn log(&self) -> &str {
        &self.log
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        let names = query!(clGetProgramInfo(self.handle.get(), CL_PROGRAM_KERNEL_NAMES)).text()?;
        Ok(names
            .split(';')
            .filter(|name| !name.is_empty())
            .map(String::from)
            .collect())
    }

    fn binary(&self) -> Result<Vec<u8>> {
        // An adopted context may have other devices, whose binaries are empty.
        let sizes = query!(clGetProgramInfo(self.handle.get(), CL_PROGRAM_BINARY_SIZES)).list()?;
        let mut binaries: Vec<Vec<u8>> = sizes.iter().map(|&size| vec![0; size]).collect();
        let start = |binary: &mut Vec<u8>| {
            if binary.is_empty() {
                null_mut()
            } else {
                binary.as_mut_ptr()
            }
        };
        let mut starts: Vec<_> = binaries.iter_mut().map(start).collect();
        let (size, out) = (size_of_val(&*starts), starts.as_mut_ptr().cast());
        // SAFETY: each pointer has room for the size that the driver gave.
        unsafe {
            call!(clGetProgramInfo(
                self.handle.get(),
                CL_PROGRAM_BINARIES,
                size,
                out,
                null_mut()
            ))
        }?;
        Ok(binaries
            .into_iter()
            .find(|binary| !binary.is_empty())
            .unwrap_or_default())
    }

    fn kernel(self: Arc<Self>, name: &str) -> Result<Arc<dyn driver::Kernel>> {
        let name = c_text(name, "the kernel's name")?;
        // SAFETY: the program is live, and the name ends in zero.
        let handle = unsafe { create!(clCreateKernel(self.handle.get(), name.as_ptr())) }?;
        let (info, bound) = Default::default();
        let mut kernel = Kernel {
            handle,
            info,
            bound,
            program: self,
        };
        kernel.info = kernel.describe()?;
        kernel.allow_indirect_access();
        Ok(Arc::new(kernel))
    }
}

pub(super) struct Kernel {
    handle: Handle,
    info: KernelInfo,
    /// Held from setting the arguments until the launch is enqueued.
    bound: Mutex<Vec<SubBuffer>>,
    program: Arc<Program>,
}

/// A kernel whose arguments are set.
pub(super) struct Bound<'a>(Guard<'a, Vec<SubBuffer>>);

impl Drop for Bound<'_> {
    fn drop(&mut self) {
        self.0.clear();
    }
}

impl Kernel {
    fn describe(&self) -> Result<KernelInfo> {
        let (kernel, device) = (self.handle, self.program.context.device);
        let on = device.handle();
        let size =
            |key| query!(clGetKernelWorkGroupInfo(kernel.get(), on.get(), key)).value::<usize>();
        let bytes =
            |key| query!(clGetKernelWorkGroupInfo(kernel.get(), on.get(), key)).value::<u64>();
        let required = query!(clGetKernelWorkGroupInfo(
            kernel.get(),
            on.get(),
            CL_KERNEL_COMPILE_WORK_GROUP_SIZE
        ))
        .value::<[usize; 3]>()?;
        let required = Some(required).filter(|sizes| !sizes.contains(&0));
        let most = size(CL_KERNEL_WORK_GROUP_SIZE)?;
        let widest = required.unwrap_or([most.min(device.info.max_work_item_sizes[0]), 1, 1]);
        Ok(KernelInfo {
            argument_count: query!(clGetKernelInfo(kernel.get(), CL_KERNEL_NUM_ARGS))
                .value::<u32>()? as usize,
            max_work_group_size: most,
            preferred_work_group_multiple: size(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)?,
            required_work_group_size: required,
            local_memory: bytes(CL_KERNEL_LOCAL_MEM_SIZE)? as usize,
            private_memory: bytes(CL_KERNEL_PRIVATE_MEM_SIZE)? as usize,
            max_sub_group_size: if device.info.aspects.contains(&Aspect::SubGroups) {
                driver::Kernel::sub_group_size(self, &widest)?
            } else {
                EMULATED_SUB_GROUP_SIZE
            },
        })
    }

    /// Asks about the sub-groups of work-groups of the shape `local`.
    fn for_shape(&self, key: u32, local: &[usize]) -> Result<usize> {
        let (kernel, device) = (self.handle.get(), self.program.context.device.handle());
        let (size, shape) = (size_of_val(local), local.as_ptr().cast());
        if let Some(ask) = self.program.context.device.sub_group_query {
            api()?;
            return Query(&|room, value, needed| {
                // SAFETY: the kernel is live, and `Query` passes room for `room` bytes.
                let status =
                    unsafe { ask(kernel, device.get(), key, size, shape, room, value, needed) };
                check(status, "clGetKernelSubGroupInfoKHR")
            })
            .value();
        }
        query!(clGetKernelSubGroupInfo(
            kernel,
            device.get(),
            key,
            size,
            shape
        ))
        .value()
    }

    /// Lets the kernel follow USM pointers that it finds in memory, as SYCL's kernels can.
    fn allow_indirect_access(&self) {
        if self.program.context.device.usm.is_none() {
            return;
        }
        let yes: cl_bool = CL_TRUE;
        for key in [
            CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL,
            CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL,
            CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL,
        ] {
            // SAFETY: each key takes a `cl_bool`. A driver without that kind of memory refuses.
            _ = unsafe {
                call!(clSetKernelExecInfo(
                    self.handle.get(),
                    key,
                    size_of_val(&yes),
                    (&raw const yes).cast(),
                ))
            };
        }
    }

    pub(super) fn bind(&self, arguments: &[Argument]) -> Result<Bound<'_>> {
        let mut bound = Bound(lock(&self.bound));
        for (index, argument) in (0..).zip(arguments) {
            self.set(index, argument, &mut bound)
                .map_err(|error| error.during(format_args!("argument {index}")))?;
        }
        Ok(bound)
    }

    fn set(&self, index: u32, argument: &Argument, bound: &mut Bound<'_>) -> Result<()> {
        let kernel = self.handle.get();
        // SAFETY: the lock is held, each value comes with its size, and memory is of this context.
        unsafe {
            let buffer = |buffer: cl_mem| {
                call!(clSetKernelArg(
                    kernel,
                    index,
                    size_of::<cl_mem>(),
                    (&raw const buffer).cast()
                ))
            };
            match argument {
                Argument::Null => buffer(null_mut()),
                Argument::Local(bytes) => call!(clSetKernelArg(kernel, index, *bytes, null())),
                Argument::Value(value) => {
                    let bytes = value.bytes();
                    call!(clSetKernelArg(
                        kernel,
                        index,
                        bytes.len(),
                        bytes.as_ptr().cast()
                    ))
                }
                Argument::Memory(span) => match Place::of(span) {
                    Place::Usm(usm) => check(
                        (usm.set_argument)(kernel, index, span.pointer()),
                        "clSetKernelArgMemPointerINTEL",
                    ),
                    Place::Svm | Place::Host => {
                        call!(clSetKernelArgSVMPointer(kernel, index, span.pointer()))
                    }
                    Place::Buffer(whole, offset) if offset == 0 || span.len == 0 => buffer(whole),
                    Place::Buffer(whole, offset) => {
                        let part = SubBuffer::new(&self.program.context, whole, offset, span.len)?;
                        let handle = part.0;
                        bound.0.push(part);
                        buffer(handle.get())
                    }
                },
            }
        }
    }

    fn parameter(&self, index: u32) -> Result<Parameter> {
        let kernel = self.handle;
        let space = query!(clGetKernelArgInfo(
            kernel.get(),
            index,
            CL_KERNEL_ARG_ADDRESS_QUALIFIER
        ))
        .value()?;
        let name = query!(clGetKernelArgInfo(
            kernel.get(),
            index,
            CL_KERNEL_ARG_TYPE_NAME
        ))
        .text()?;
        Ok(match space {
            _ if name == "sampler_t" || (name.starts_with("image") && name.ends_with("_t")) => {
                Parameter::Opaque
            }
            CL_KERNEL_ARG_ADDRESS_LOCAL => Parameter::Local,
            CL_KERNEL_ARG_ADDRESS_PRIVATE => Parameter::Value(size_of_type(&name)),
            _ => Parameter::Pointer,
        })
    }
}

/// The size of one of OpenCL C's scalar or vector types.
fn size_of_type(name: &str) -> Option<usize> {
    let scalar = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let lanes = match &name[scalar.len()..] {
        "" => 1,
        "2" => 2,
        "3" | "4" => 4,
        "8" => 8,
        "16" => 16,
        _ => return None,
    };
    match scalar {
        "char" | "uchar" => Some(lanes),
        "short" | "ushort" | "half" => Some(2 * lanes),
        "int" | "uint" | "float" => Some(4 * lanes),
        "long" | "ulong" | "double" => Some(8 * lanes),
        _ => None,
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        _ = unsafe { call!(clReleaseKernel(self.handle.get())) };
    }
}

impl Native for Kernel {
    fn handle(&self) -> Handle {
        self.handle
    }
}

impl driver::Kernel for Kernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }

    fn parameters(&self) -> Option<Vec<Parameter>> {
        (0..self.info.argument_count as u32)
            .map(|index| self.parameter(index).ok())
            .collect()
    }

    fn sub_group_size(&self, local: &[usize]) -> Result<usize> {
        self.for_shape(CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, local)
    }

    fn sub_group_count(&self, local: &[usize]) -> Option<usize> {
        self.for_shape(CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE, local)
            .ok()
    }
}
