//! Level Zero's host, device and shared allocations.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::api::raw::*;
use super::api::{call, create, read, tagged};
use super::context::Context;
use crate::hal::driver::{self, Handle, Native};
use crate::hal::memory::ALIGNMENT;
use crate::{Error, ErrorKind, MemoryKind, Result};

pub(super) struct Block {
    pointer: Handle,
    owned: AtomicBool,
    context: Arc<Context>,
}

impl Block {
    pub(super) fn allocate(context: Arc<Context>, kind: MemoryKind, bytes: usize) -> Result<Self> {
        let (home, device) = context.place();
        let far = tagged!(ze_device_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
        let near = tagged!(ze_host_mem_alloc_desc_t: ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
        // SAFETY: the context and the device are live.
        let pointer = unsafe {
            match kind {
                MemoryKind::Host => create!(zeMemAllocHost(home, &near, bytes, ALIGNMENT)),
                MemoryKind::Device => {
                    create!(zeMemAllocDevice(home, &far, bytes, ALIGNMENT, device))
                }
                MemoryKind::Shared => {
                    create!(zeMemAllocShared(
                        home, &far, &near, bytes, ALIGNMENT, device
                    ))
                }
            }
        }?;
        let block = Self {
            pointer,
            owned: true.into(),
            context,
        };
        if kind == MemoryKind::Device {
            // Intel's driver may find out only now that the memory is not there.
            // SAFETY: the range is the allocation.
            let resident = unsafe {
                call!(zeContextMakeMemoryResident(
                    home,
                    device,
                    pointer.get(),
                    bytes
                ))
            };
            if let Some(error) = resident
                .err()
                .filter(|it| it.kind() == ErrorKind::OutOfMemory)
            {
                return Err(error);
            }
        }
        Ok(block)
    }

    pub(super) fn adopt(
        context: Arc<Context>,
        pointer: Handle,
        bytes: usize,
    ) -> Result<(Self, MemoryKind)> {
        let ((home, _), address) = (context.place(), pointer.get());
        let mut facts = tagged!(ze_memory_allocation_properties_t:
            ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES);
        let mut base = null_mut();
        // SAFETY: any pointer may be asked about.
        unsafe {
            call!(zeMemGetAllocProperties(
                home,
                address,
                &mut facts,
                null_mut()
            ))
        }?;
        let kind = match facts.type_ {
            ZE_MEMORY_TYPE_HOST => MemoryKind::Host,
            ZE_MEMORY_TYPE_DEVICE => MemoryKind::Device,
            ZE_MEMORY_TYPE_SHARED => MemoryKind::Shared,
            _ => {
                let why = format!("{address:p} is no allocation of the Level Zero context");
                return Err(Error::invalid(why));
            }
        };
        // SAFETY: as above.
        let size = unsafe { read!(zeMemGetAddressRange(home, address, &mut base), 0) }?;
        driver::check_extent(pointer, bytes, base.addr(), size)?;
        let block = Self {
            pointer,
            owned: false.into(),
            context,
        };
        Ok((block, kind))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if *self.owned.get_mut() {
            // SAFETY: the pointer is ours, and commands that use it keep this block.
            _ = unsafe { call!(zeMemFree(self.context.place().0, self.pointer.get())) };
        }
    }
}

impl Native for Block {
    fn handle(&self) -> Handle {
        self.pointer
    }

    fn take_ownership(&self) {
        self.owned.store(true, Relaxed);
    }
}

impl driver::Block for Block {}
