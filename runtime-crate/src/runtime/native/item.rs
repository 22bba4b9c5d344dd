//! A work-item's view of its launch: SYCL's `nd_item`.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::fmt;

use bytemuck::Pod;
use corosensei::Yielder;

use super::group::Group;
use super::team::{Pause, Team};
use crate::Result;
use crate::hal::driver::Handle;
use crate::hal::memory::ALIGNMENT;

/// One work-item of [`parallel_for`](crate::Command::parallel_for).
///
/// Dimension 0 varies fastest. Beyond the range's dimensions, ids are 0 and ranges are 1.
pub struct Item<'a> {
    pub(super) team: &'a Team<'a>,
    pub(super) yielder: &'a Yielder<(), Pause>,
    pub(super) fiber: usize,
    linear: usize,
    local: [usize; 3],
    /// The global id of its work-group's first work-item.
    origin: [usize; 3],
}

#[inline]
fn along(values: &[usize; 3], dimension: usize, beyond: usize) -> usize {
    values.get(dimension).copied().unwrap_or(beyond)
}

impl<'a> Item<'a> {
    pub(super) fn new(team: &'a Team<'a>, yielder: &'a Yielder<(), Pause>, fiber: usize) -> Self {
        let origin = std::array::from_fn(|axis| team.group.get()[axis] * team.launch.local[axis]);
        Self {
            team,
            yielder,
            fiber,
            linear: 0,
            local: [0; 3],
            origin,
        }
    }

    /// Becomes each work-item that has not started, in turn.
    pub(super) fn run_each(&mut self, kernel: &impl Fn(&Item<'_>) -> Result<()>) -> Result<()> {
        let [across, down, deep] = self.team.launch.local;
        loop {
            (self.linear, self.local) = self.team.next.get();
            let next = match self.local {
                [_, _, z] if z == deep => return Ok(()),
                [x, y, z] if x + 1 < across => [x + 1, y, z],
                [_, y, z] if y + 1 < down => [0, y + 1, z],
                [_, _, z] => [0, 0, z + 1],
            };
            self.team.next.set((self.linear + 1, next));
            kernel(self)?;
        }
    }

    /// Its place among all work-items.
    #[inline]
    pub fn global_id(&self, dimension: usize) -> usize {
        along(&self.origin, dimension, 0) + self.local_id(dimension)
    }

    /// Its place in its work-group.
    #[inline]
    pub fn local_id(&self, dimension: usize) -> usize {
        along(&self.local, dimension, 0)
    }

    /// Its work-group's place among the work-groups.
    #[inline]
    pub fn group_id(&self, dimension: usize) -> usize {
        along(&self.team.group.get(), dimension, 0)
    }

    /// How many work-items the launch has.
    #[inline]
    pub fn global_range(&self, dimension: usize) -> usize {
        along(&self.team.launch.global, dimension, 1)
    }

    /// How many work-items a work-group has.
    #[inline]
    pub fn local_range(&self, dimension: usize) -> usize {
        along(&self.team.launch.local, dimension, 1)
    }

    /// How many work-groups the launch has.
    #[inline]
    pub fn group_range(&self, dimension: usize) -> usize {
        along(&self.team.launch.groups, dimension, 1)
    }

    /// [`Self::global_id`] as one number.
    #[inline]
    pub fn global_linear_id(&self) -> usize {
        (0..3).rfold(0, |id, axis| {
            id * self.global_range(axis) + self.global_id(axis)
        })
    }

    /// [`Self::local_id`] as one number.
    #[inline]
    pub fn local_linear_id(&self) -> usize {
        self.linear
    }

    /// Its work-group's local memory, as whole elements. It starts with unspecified contents.
    pub fn local<T: Pod>(&self) -> &[Cell<T>] {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= ALIGNMENT) };
        let (start, bytes) = (
            Handle(self.team.local_address()),
            self.team.launch.local_bytes,
        );
        // SAFETY: the bytes are initialised and aligned, any are a valid `T`, and only this
        // thread reaches them.
        unsafe { std::slice::from_raw_parts(start.get(), bytes / size_of::<T>()) }
    }

    /// Its work-group.
    pub fn work_group(&self) -> Group<'_> {
        Group::whole(self)
    }

    /// Its sub-group: 16 work-items with consecutive linear ids, or fewer in the last one.
    pub fn sub_group(&self) -> Group<'_> {
        Group::part(self)
    }
}

impl fmt::Debug for Item<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "work-item {:?}",
            [0, 1, 2].map(|axis| self.global_id(axis))
        )
    }
}
