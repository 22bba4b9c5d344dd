//! Scratch memory, shared by all primitives so that it stays in cache from one to the next.
//!
//! Preparing reserves it. An execution allocates only when more of them overlap in time than ever
//! before, and that block is kept too.

use std::alloc::{Layout, alloc, dealloc};
use std::ptr::NonNull;
use std::sync::Mutex;

use super::kernel::Address;
use crate::hal::sync::lock;
use crate::{Error, Result};

static IDLE: Mutex<Vec<Aligned>> = Mutex::new(Vec::new());

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// From here on, a workspace is worth whole huge pages: they spread evenly over the cache's sets.
const LARGE_WORKSPACE: usize = 128 << 10;

/// Zeroed bytes that start on a cache line, and are in huge pages if they can fill one.
pub(super) struct Aligned {
    start: Address,
    layout: Layout,
}

impl Drop for Aligned {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { dealloc(self.start.0, self.layout) }
    }
}

impl Aligned {
    pub fn new(bytes: usize) -> Result<Self> {
        let refusal = || Error::out_of_memory(format!("the host cannot allocate {bytes} bytes"));
        let alignment = if bytes < HUGE_PAGE {
            CACHE_LINE
        } else {
            HUGE_PAGE
        };
        let layout = Layout::from_size_align(bytes.max(1), alignment).map_err(|_| refusal())?;
        // SAFETY: the layout is not empty, and the advice and the zeros stay within it.
        unsafe {
            let start = NonNull::new(alloc(layout)).ok_or_else(refusal)?.as_ptr();
            #[cfg(target_os = "linux")]
            if alignment == HUGE_PAGE {
                libc::madvise(start.cast(), bytes - bytes % HUGE_PAGE, libc::MADV_HUGEPAGE);
            }
            start.write_bytes(0, bytes);
            Ok(Self {
                start: Address(start),
                layout,
            })
        }
    }

    pub fn of<T: bytemuck::Pod>(elements: impl ExactSizeIterator<Item = T>) -> Result<Self> {
        let count = elements.len();
        let mut bytes = Self::new(count * size_of::<T>())?;
        // SAFETY: the bytes are zeroed, aligned and enough.
        let places =
            unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast::<T>(), count) };
        places
            .iter_mut()
            .zip(elements)
            .for_each(|(place, element)| *place = element);
        Ok(bytes)
    }

    pub fn len(&self) -> usize {
        self.layout.size()
    }

    pub fn as_ptr(&self) -> *const u8 {
        self.start.0
    }

    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.start.0
    }
}

/// Lends `work` at least `bytes`, with unspecified contents.
pub(super) fn with_workspace(bytes: usize, work: impl FnOnce(*mut u8)) -> Result<()> {
    if bytes == 0 {
        work(std::ptr::without_provenance_mut(CACHE_LINE));
        return Ok(());
    }
    let mut idle = lock(&IDLE);
    let block = match idle.iter().rposition(|block| block.len() >= bytes) {
        Some(place) => Some(idle.remove(place)),
        // A block that is too small makes way for the new one.
        None => idle.pop().and(None),
    };
    drop(idle);
    let size = if bytes < LARGE_WORKSPACE {
        bytes
    } else {
        bytes.max(HUGE_PAGE)
    };
    let mut block = block.map_or_else(|| Aligned::new(size), Ok)?;
    work(block.as_mut_ptr());
    lock(&IDLE).push(block);
    Ok(())
}
