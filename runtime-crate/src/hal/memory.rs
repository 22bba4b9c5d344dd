//! The host's memory, which needs no driver.

#![allow(unsafe_code)]

use std::alloc::{Layout, alloc_zeroed, dealloc};

use super::driver::{Block, Handle, Native};
use crate::{Error, Result};

/// Every allocation starts on a multiple of this: a cache line, or OpenCL's widest vector.
pub(crate) const ALIGNMENT: usize = 128;

/// Zeroed heap memory.
pub(crate) struct HostBlock {
    start: Handle,
    layout: Layout,
}

impl HostBlock {
    pub(crate) fn new(bytes: usize) -> Result<Self> {
        let exhausted = || Error::out_of_memory(format!("the host cannot allocate {bytes} bytes"));
        // Aligning by hand keeps this a `calloc`, which touches no page of a large block.
        let layout =
            Layout::array::<u8>(bytes.saturating_add(ALIGNMENT)).map_err(|_| exhausted())?;
        // SAFETY: the layout is not empty.
        let start = unsafe { alloc_zeroed(layout) };
        if start.is_null() {
            return Err(exhausted());
        }
        Ok(Self {
            start: Handle::of(start),
            layout,
        })
    }
}

impl Native for HostBlock {
    fn handle(&self) -> Handle {
        Handle(self.start.0.next_multiple_of(ALIGNMENT))
    }
}

impl Block for HostBlock {}

impl Drop for HostBlock {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { dealloc(self.start.get(), self.layout) };
    }
}

/// Addresses of this process that nothing else will get. At first they cannot be followed.
pub(crate) struct Mapping {
    pub(crate) start: Handle,
    pub(crate) bytes: usize,
}

impl Mapping {
    pub(crate) fn reserve(bytes: usize) -> Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping disturbs nothing.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), bytes, libc::PROT_NONE, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(cannot_map(bytes));
        }
        Ok(Self {
            start: Handle::of(start),
            bytes,
        })
    }

    /// Puts memory behind the addresses from `offset` on, which is a multiple of the page size.
    pub(crate) fn open_from(&mut self, offset: usize) -> Result<()> {
        let (start, bytes) = (Handle(self.start.0 + offset), self.bytes - offset);
        // SAFETY: the range is within the mapping.
        match unsafe { libc::mprotect(start.get(), bytes, libc::PROT_READ | libc::PROT_WRITE) } {
            0 => Ok(()),
            _ => Err(cannot_map(bytes)),
        }
    }
}

fn cannot_map(bytes: usize) -> Error {
    Error::out_of_memory(format!(
        "cannot map {bytes} bytes: {}",
        std::io::Error::last_os_error()
    ))
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `reserve` mapped exactly this.
        unsafe { libc::munmap(self.start.get(), self.bytes) };
    }
}
