//! Scratch memory, shared by all primitives so that it stays in cache from one to the next.
//!
//! Preparing reserves it. An execution allocates only when more of them overlap in time than ever
//! before, and that block is kept too.

use std::sync::Mutex;

use crate::backend::lock;
use crate::{Error, Result};

static IDLE: Mutex<Vec<Aligned>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

/// Zeroed bytes that start on a cache line.
#[derive(Default)]
pub(super) struct Aligned(Vec<CacheLine>);

impl Aligned {
    pub fn new(bytes: usize) -> Result<Self> {
        let (mut lines, count) = (Vec::new(), bytes.div_ceil(size_of::<CacheLine>()));
        lines
            .try_reserve_exact(count)
            .map_err(|_| Error::out_of_memory(format!("the host cannot allocate {bytes} bytes")))?;
        lines.resize(count, CacheLine([0; 64]));
        Ok(Self(lines))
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

    fn len(&self) -> usize {
        size_of_val(&self.0[..])
    }

    pub fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr().cast()
    }

    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

/// Lends `work` at least `bytes`, with unspecified contents.
pub(super) fn with_workspace(bytes: usize, work: impl FnOnce(*mut u8)) -> Result<()> {
    if bytes == 0 {
        work(Aligned::default().as_mut_ptr());
        return Ok(());
    }
    let mut idle = lock(&IDLE);
    let block = match idle.iter().rposition(|block| block.len() >= bytes) {
        Some(place) => Some(idle.remove(place)),
        // A block that is too small makes way for the new one.
        None => idle.pop().and(None),
    };
    drop(idle);
    let mut block = block.map_or_else(|| Aligned::new(bytes), Ok)?;
    work(block.as_mut_ptr());
    lock(&IDLE).push(block);
    Ok(())
}
