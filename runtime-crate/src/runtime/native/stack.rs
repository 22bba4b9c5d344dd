//! The stacks of fibers.

#![allow(unsafe_code)]

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use corosensei::stack::valgrind::ValgrindStackRegistration;
use corosensei::stack::{Stack, StackPointer};

use crate::Result;
use crate::hal::memory::Mapping;
use crate::hal::sync::lock;

const BYTES: usize = 256 << 10;
/// A whole page, on every architecture.
const GUARD_BYTES: usize = 64 << 10;
/// Each stack is two of the 65,530 mappings that Linux allows a process.
pub(super) const MAX_IN_USE: usize = 16384;
const MAX_SPARE: usize = 4096;

static SPARE: Mutex<Vec<FiberStack>> = Mutex::new(Vec::new());

pub(super) struct FiberStack {
    base: usize,
    _registration: ValgrindStackRegistration,
    mapping: Mapping,
}

impl FiberStack {
    pub(super) fn take() -> Result<Self> {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        if let Some(spare) = lock(&SPARE).pop() {
            return Ok(spare);
        }
        let mut mapping = Mapping::reserve(GUARD_BYTES + BYTES + 4096)?;
        mapping.open_from(GUARD_BYTES)?;
        // Stacks that began at one offset in their pages would all compete for a few cache sets.
        let stagger = MADE.fetch_add(1, Relaxed) % 64 * 64;
        let base = mapping.start.0 + mapping.bytes - stagger;
        let _registration = ValgrindStackRegistration::new(mapping.start.get(), mapping.bytes);
        Ok(Self {
            base,
            _registration,
            mapping,
        })
    }

    pub(super) fn give_back(mut stacks: Vec<Self>) {
        let mut spare = lock(&SPARE);
        let kept = stacks.len().min(MAX_SPARE - spare.len());
        spare.extend(stacks.drain(..kept));
    }
}

// SAFETY: the base is aligned to 64, with `BYTES` of writable memory and then a guard below it.
unsafe impl Stack for FiberStack {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.base).expect("a mapping is not at zero")
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new(self.mapping.start.0).expect("a mapping is not at zero")
    }
}
