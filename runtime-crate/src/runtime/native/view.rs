//! Safe access to memory from native kernels and host tasks.

#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::number::Number;
use crate::runtime::turns::{Access, Permit};
use crate::{Error, Memory, Result};

/// The elements of memory that the host can reach, for any number of threads at once.
///
/// Each access is a relaxed atomic one, and takes no lock. One that would clash with a running
/// copy, fill or primitive waits for it. A view keeps its memory allocated, but does not wait for
/// commands that have yet to start: name the memory in [`uses`](crate::Command::uses), or wait for
/// the commands that write it.
#[derive(Clone)]
pub struct View<T> {
    memory: Memory,
    permit: Arc<Permit>,
    element: PhantomData<T>,
}

impl Memory {
    /// Its bytes as elements of `T`.
    ///
    /// # Errors
    /// When the host cannot reach it, or its address or size is no multiple of `T`'s size.
    pub fn view<T: Number>(&self) -> Result<View<T>> {
        if !self.is_host_accessible() {
            return Err(Error::invalid(format!(
                "the host cannot reach {}",
                self.whereabouts()
            )));
        }
        let size = size_of::<T>();
        if !(self.len() | self.as_ptr().addr()).is_multiple_of(size) {
            return Err(Error::invalid(format!(
                "{self:?}, is not whole aligned elements of {size} bytes"
            )));
        }
        self.turns().map_or(Ok(()), |turns| turns.require_home())?;
        Ok(View {
            memory: self.clone(),
            permit: Permit::new(self.addresses(), size),
            element: PhantomData,
        })
    }
}

impl<T: Number> View<T> {
    /// How many elements it has.
    #[inline]
    pub fn len(&self) -> usize {
        self.memory.len() / size_of::<T>()
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.memory.is_empty()
    }

    /// Element `index`.
    ///
    /// # Panics
    /// If `index` is out of bounds. In a kernel or host task, that fails the command.
    #[inline]
    pub fn get(&self, index: usize) -> T {
        let cell = self.cell(index);
        self.access(Access::Read, || T::load(cell))
    }

    /// Sets element `index`.
    ///
    /// # Panics
    /// If `index` is out of bounds, or the memory is [read-only](Memory::read_only).
    #[inline]
    pub fn set(&self, index: usize, value: T) {
        let cell = self.writable_cell(index);
        self.access(Access::Write, || T::store(cell, value));
    }

    /// Replaces element `index` atomically by `change` of it, and gives the old value: SYCL's
    /// `atomic_ref`. `change` may be called more than once. It panics as [`Self::set`] does.
    pub fn update(&self, index: usize, mut change: impl FnMut(T) -> T) -> T {
        let (cell, mut old) = (self.writable_cell(index), self.get(index));
        loop {
            let new = change(old);
            match self.access(Access::Write, || T::exchange(cell, old, new)) {
                Ok(()) => return old,
                Err(found) => old = found,
            }
        }
    }

    #[inline]
    fn access<R>(&self, access: Access, single: impl FnOnce() -> R + Copy) -> R {
        let opened = || match self.memory.turns() {
            Some(turns) => turns.open(&self.permit, access, single),
            None => single(),
        };
        self.permit.if_open(access, single).unwrap_or_else(opened)
    }

    #[inline]
    fn writable_cell(&self, index: usize) -> &T::Atomic {
        assert!(!self.memory.read_only, "the view is read-only");
        self.cell(index)
    }

    #[inline]
    fn cell(&self, index: usize) -> &T::Atomic {
        let len = self.len();
        assert!(
            index < len,
            "index {index} is outside a view of {len} elements"
        );
        // SAFETY: `view` checked reach and alignment, and the memory is kept allocated.
        unsafe { &*self.memory.as_ptr().cast::<T::Atomic>().add(index) }
    }
}

impl<T> fmt::Debug for View<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "view of {:?}", self.memory)
    }
}
