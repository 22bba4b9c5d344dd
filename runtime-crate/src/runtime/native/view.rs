//! Safe access to memory from native kernels and host tasks.

use std::fmt;
use std::marker::PhantomData;

use super::number::Number;
use crate::{Error, Memory, Result};

/// The elements of memory that the host can reach, for any number of threads at once.
///
/// Each access is a relaxed atomic one, which costs what a plain one does. A view keeps its memory
/// allocated, but orders nothing: name the memory in [`uses`](crate::Command::uses), or wait for
/// the commands that write it.
#[derive(Clone)]
pub struct View<T> {
    memory: Memory,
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
        Ok(View {
            memory: self.clone(),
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
        T::load(self.cell(index))
    }

    /// Sets element `index`.
    ///
    /// # Panics
    /// If `index` is out of bounds, or the memory is [read-only](Memory::read_only).
    #[inline]
    pub fn set(&self, index: usize, value: T) {
        T::store(self.writable_cell(index), value);
    }

    /// Replaces element `index` atomically by `change` of it, and gives the old value: SYCL's
    /// `atomic_ref`. `change` may be called more than once. It panics as [`Self::set`] does.
    pub fn update(&self, index: usize, change: impl FnMut(T) -> T) -> T {
        T::update(self.writable_cell(index), change)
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
