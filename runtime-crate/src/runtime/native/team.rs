//! One thread's fibers, and the work-group that they are running.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use corosensei::{Coroutine, CoroutineResult};

use super::Cancel;
use super::collective::{Collective, Slot};
use super::item::Item;
use super::stack::FiberStack;
use crate::error::catch_panic;
use crate::hal::cpu::SUB_GROUP_SIZE;
use crate::hal::driver::Block;
use crate::hal::memory::HostBlock;
use crate::{Error, ErrorKind, Result};

/// Runs work-items on one fiber until none is left to start.
pub(super) type Body<'a> = dyn Fn(&mut Item<'_>) -> Result<()> + Sync + 'a;

/// Why a fiber stops before its work-item has ended.
pub(super) enum Pause {
    Waiting,
    Failed(Error),
}

type Fiber = Coroutine<(), Pause, Result<()>, FiberStack>;

pub(super) struct Launch {
    pub(super) global: [usize; 3],
    pub(super) local: [usize; 3],
    pub(super) groups: [usize; 3],
    pub(super) local_bytes: usize,
    cancel: Cancel,
}

impl Launch {
    pub(super) fn new(
        global: [usize; 3],
        local: [usize; 3],
        local_bytes: usize,
        cancel: Cancel,
    ) -> Self {
        let groups = std::array::from_fn(|axis| global[axis] / local[axis]);
        Self {
            global,
            local,
            groups,
            local_bytes,
            cancel,
        }
    }

    #[inline]
    pub(super) fn group_size(&self) -> usize {
        self.local.iter().product()
    }

    pub(super) fn group_count(&self) -> usize {
        self.groups.iter().product()
    }
}

/// The work-items of one group that have reached a collective and wait for the rest.
#[derive(Default)]
struct Meeting {
    collective: Option<Collective>,
    fibers: Vec<usize>,
}

struct Floor {
    /// The work-group's, then each sub-group's.
    meetings: Vec<Meeting>,
    slots: Vec<Slot>,
    ready: VecDeque<usize>,
}

pub(super) struct Team<'a> {
    pub(super) launch: &'a Launch,
    pub(super) local_memory: HostBlock,
    pub(super) group: Cell<[usize; 3]>,
    /// The linear and the three-dimensional id of the first work-item that has not started.
    pub(super) next: Cell<(usize, [usize; 3])>,
    floor: RefCell<Floor>,
}

impl<'a> Team<'a> {
    pub(super) fn new(launch: &'a Launch) -> Result<Self> {
        let size = launch.group_size();
        let floor = Floor {
            meetings: (0..=size.div_ceil(SUB_GROUP_SIZE))
                .map(|_| Meeting::default())
                .collect(),
            slots: vec![Slot::default(); size],
            ready: VecDeque::new(),
        };
        let (local_memory, (group, next)) =
            (HostBlock::new(launch.local_bytes)?, Default::default());
        Ok(Self {
            launch,
            local_memory,
            group,
            next,
            floor: floor.into(),
        })
    }

    pub(super) fn local_address(&self) -> usize {
        self.local_memory.address()
    }

    /// Runs the work-groups with these linear ids, until one fails.
    pub(super) fn run(
        &self,
        mut groups: impl Iterator<Item = usize>,
        body: &Body<'_>,
    ) -> Result<()> {
        let (mut fibers, mut stacks) = (Vec::new(), Vec::new());
        let [across, down, _] = self.launch.groups;
        let outcome = catch_panic(ErrorKind::Execution, || {
            groups.try_for_each(|group| {
                self.group
                    .set([group % across, group / across % down, group / across / down]);
                self.next.take();
                self.run_group(&mut fibers, &mut stacks, body)
                    .map_err(|error| error.during(format_args!("work-group {group}")))
            })
        });
        for mut fiber in fibers.into_iter().flatten() {
            match self.launch.cancel {
                Cancel::Unwind => fiber.force_unwind(),
                // SAFETY: only C's frames are on it, and ours, which own nothing while they wait.
                Cancel::Abandon => unsafe { fiber.force_reset() },
            }
            stacks.push(fiber.into_stack());
        }
        FiberStack::give_back(stacks);
        outcome
    }

    fn run_group(
        &self,
        fibers: &mut Vec<Option<Fiber>>,
        stacks: &mut Vec<FiberStack>,
        body: &Body<'_>,
    ) -> Result<()> {
        fibers.clear();
        loop {
            let ready = self.floor.borrow_mut().ready.pop_front();
            let index = match ready {
                Some(index) => index,
                None if self.next.get().0 < self.launch.group_size() => {
                    let (stack, index) = (
                        stacks.pop().map_or_else(FiberStack::take, Ok)?,
                        fibers.len(),
                    );
                    // SAFETY: `run` ends every fiber before `self` and `body` go.
                    fibers.push(Some(unsafe {
                        Fiber::with_stack_unchecked(stack, move |yielder, ()| {
                            body(&mut Item::new(self, yielder, index))
                        })
                    }));
                    index
                }
                None if fibers.iter().all(Option::is_none) => return Ok(()),
                None => {
                    return Err(divergence(
                        "some work-items wait at a barrier or collective that others never reach",
                    ));
                }
            };
            match fibers[index].as_mut().map(|fiber| fiber.resume(())) {
                Some(CoroutineResult::Yield(Pause::Failed(error))) => return Err(error),
                Some(CoroutineResult::Return(outcome)) => {
                    stacks.extend(fibers[index].take().map(Fiber::into_stack));
                    outcome?;
                }
                Some(CoroutineResult::Yield(Pause::Waiting)) | None => {}
            }
        }
    }

    /// Brings the work-item `item`, on `fiber`, to meeting number `meeting` of the work-items
    /// `members`. The last to come does the work; the others are told to pause.
    pub(super) fn arrive(
        &self,
        (meeting, members): (usize, std::ops::Range<usize>),
        (item, fiber): (usize, usize),
        collective: Collective,
        slot: Slot,
    ) -> Option<Pause> {
        let floor = &mut *self.floor.borrow_mut();
        let meeting = &mut floor.meetings[meeting];
        if *meeting.collective.get_or_insert(collective) != collective {
            return Some(Pause::Failed(divergence(
                "the work-items of a group call different collectives",
            )));
        }
        floor.slots[item] = slot;
        if meeting.fibers.len() + 1 < members.len() {
            meeting.fibers.push(fiber);
            return Some(Pause::Waiting);
        }
        meeting.collective = None;
        floor.ready.extend(meeting.fibers.drain(..));
        collective
            .apply(&mut floor.slots[members])
            .err()
            .map(Pause::Failed)
    }

    pub(super) fn result(&self, item: usize) -> u64 {
        self.floor.borrow().slots[item].output
    }
}

fn divergence(why: &str) -> Error {
    Error::new(ErrorKind::Execution, why)
}
