//! Work-groups and sub-groups, as a work-item sees them.

use super::collective::{Collective, Fold, GroupOp, Slot};
use super::item::Item;
use super::number::Number;
use super::team::Pause;
use crate::hal::cpu::SUB_GROUP_SIZE;

/// A work-item's work-group or sub-group.
///
/// Every work-item of the group must call the same barriers and collectives in the same order.
/// Places in a group are linear ids. Where a place is outside the group, a work-item gets its own
/// value back.
#[derive(Clone, Copy, Debug)]
pub struct Group<'a> {
    item: &'a Item<'a>,
    /// 0 for the work-group, or one more than the sub-group's id.
    meeting: usize,
    first: usize,
    size: usize,
}

impl<'a> Group<'a> {
    pub(super) fn whole(item: &'a Item<'a>) -> Self {
        Self {
            item,
            meeting: 0,
            first: 0,
            size: item.team.launch.group_size(),
        }
    }

    pub(super) fn part(item: &'a Item<'a>) -> Self {
        let id = item.local_linear_id() / SUB_GROUP_SIZE;
        let first = id * SUB_GROUP_SIZE;
        let size = SUB_GROUP_SIZE.min(item.team.launch.group_size() - first);
        Self {
            item,
            meeting: id + 1,
            first,
            size,
        }
    }

    /// The work-group's linear id in the launch, or the sub-group's in its work-group.
    pub fn id(self) -> usize {
        let item = self.item;
        let linear = || {
            (0..3).rfold(0, |id, axis| {
                id * item.group_range(axis) + item.group_id(axis)
            })
        };
        self.meeting.checked_sub(1).unwrap_or_else(linear)
    }

    /// How many work-groups the launch has, or how many sub-groups the work-group has.
    pub fn count(self) -> usize {
        match self.meeting {
            0 => self.item.team.launch.group_count(),
            _ => self.item.team.launch.group_size().div_ceil(SUB_GROUP_SIZE),
        }
    }

    /// This work-item's place in the group.
    pub fn local_id(self) -> usize {
        self.item.local_linear_id() - self.first
    }

    /// How many work-items the group has.
    pub fn size(self) -> usize {
        self.size
    }

    /// Waits for the whole group. What each wrote before is then visible to all.
    pub fn barrier(self) {
        self.meet(Collective::Barrier, Slot::default());
    }

    /// The value of the work-item at `from`, which is the same for all.
    pub fn broadcast<T: Number>(self, value: T, from: usize) -> T {
        self.shuffle(value, from)
    }

    /// The value of the work-item at `from`, which each chooses: SYCL's `select_from_group`.
    pub fn shuffle<T: Number>(self, value: T, from: usize) -> T {
        T::from_slot(self.meet(
            Collective::Shuffle,
            Slot {
                input: value.to_slot(),
                from,
                output: 0,
            },
        ))
    }

    /// The value at this work-item's place xor `mask`: SYCL's `permute_group_by_xor`.
    pub fn shuffle_xor<T: Number>(self, value: T, mask: usize) -> T {
        self.shuffle(value, self.local_id() ^ mask)
    }

    /// The value `delta` places later: SYCL's `shift_group_left`.
    pub fn shift_left<T: Number>(self, value: T, delta: usize) -> T {
        self.shuffle(value, self.local_id().saturating_add(delta))
    }

    /// The value `delta` places earlier: SYCL's `shift_group_right`.
    pub fn shift_right<T: Number>(self, value: T, delta: usize) -> T {
        self.shuffle(
            value,
            self.local_id().checked_sub(delta).unwrap_or(usize::MAX),
        )
    }

    /// All of the group's values, combined.
    pub fn reduce<T: Number>(self, value: T, op: GroupOp) -> T {
        self.fold(Fold::Reduce, value, op)
    }

    /// The values up to and with this work-item's, combined.
    pub fn inclusive_scan<T: Number>(self, value: T, op: GroupOp) -> T {
        self.fold(Fold::Inclusive, value, op)
    }

    /// The values before this work-item's, combined. The first gets the operation's identity.
    pub fn exclusive_scan<T: Number>(self, value: T, op: GroupOp) -> T {
        self.fold(Fold::Exclusive, value, op)
    }

    /// Whether any work-item's `condition` holds.
    pub fn any(self, condition: bool) -> bool {
        self.reduce(u8::from(condition), GroupOp::BitOr) != 0
    }

    /// Whether every work-item's `condition` holds.
    pub fn all(self, condition: bool) -> bool {
        self.reduce(u8::from(condition), GroupOp::BitAnd) != 0
    }

    /// Whether no work-item's `condition` holds.
    pub fn none(self, condition: bool) -> bool {
        !self.any(condition)
    }

    fn fold<T: Number>(self, fold: Fold, value: T, op: GroupOp) -> T {
        let slot = Slot {
            input: value.to_slot(),
            ..Slot::default()
        };
        T::from_slot(self.meet(Collective::Fold(fold, op, T::KIND), slot))
    }

    fn meet(self, collective: Collective, slot: Slot) -> u64 {
        let (item, members) = (self.item, self.first..self.first + self.size);
        let (team, own) = (item.team, item.local_linear_id());
        // A destructor that meets its group while being unwound would never be resumed.
        if std::thread::panicking() {
            return slot.input;
        }
        let pause: Option<Pause> =
            team.arrive((self.meeting, members), (own, item.fiber), collective, slot);
        if let Some(pause) = pause {
            item.yielder.suspend(pause);
        }
        team.result(own)
    }
}
