//! Keeps safe programs free of data races: commands and views that would clash take turns.
//!
//! A command takes its turns only once nothing but primula and the drivers can hold it up, and
//! takes them all at once. So it can always wait for earlier turns, and adds no deadlock to a
//! program that orders its commands in some way of its own.
//!
//! A view accesses memory freely while its permit is open. A command closes the permits that
//! clash with it, and the view's next access waits for that command.

use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, Weak};

use super::node::{Dependency, Node};
use crate::Result;
use crate::hal::fork::Home;
use crate::hal::seat;
use crate::hal::sync::lock;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    Read = 1,
    Write = 2,
}

impl Access {
    /// The highest level of a permit that may stay open beside it.
    fn tolerates(self) -> u8 {
        match self {
            Self::Read => Self::Read as u8,
            Self::Write => 0,
        }
    }
}

/// Some bytes, and what is done with them.
#[derive(Clone)]
pub(super) struct Use {
    pub(super) bytes: Range<usize>,
    pub(super) access: Access,
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Use {
    fn clashes(&self, other: &Self) -> bool {
        self.access.max(other.access) == Access::Write && overlap(&self.bytes, &other.bytes)
    }

    /// Whether all that clashes with `other` clashes with this.
    fn covers(&self, other: &Self) -> bool {
        self.access >= other.access
            && self.bytes.start <= other.bytes.start
            && other.bytes.end <= self.bytes.end
    }
}

struct Turn {
    node: Weak<Node>,
    /// The in-order lane that orders it already.
    lane: Option<u64>,
    used: Use,
}

/// What a view may do without asking.
pub(super) struct Permit {
    bytes: Range<usize>,
    element_size: usize,
    /// Zero, or an [`Access`].
    level: AtomicU8,
}

#[derive(Default)]
struct State {
    turns: Vec<Turn>,
    /// Those that are open.
    permits: Vec<Arc<Permit>>,
}

impl State {
    /// Returns when no view can clash with `used`, except those that are `spared`.
    fn close_permits(&mut self, used: &Use, spared: impl Fn(&Permit) -> bool) {
        // `get_mut` also makes what a dropped view did visible to this thread.
        self.permits.retain_mut(|it| Arc::get_mut(it).is_none());
        let level = used.access.tolerates();
        let clashes = |permit: &&Arc<Permit>| {
            permit.level.load(Relaxed) > level
                && overlap(&permit.bytes, &used.bytes)
                && !spared(permit)
        };
        let closing = self.permits.iter().filter(clashes).map(|permit| {
            permit.level.store(level, Release);
            Arc::as_ptr(permit).addr()
        });
        let closed: Vec<_> = closing.collect();
        if !closed.is_empty() {
            seat::wait_until_left(&closed);
            self.permits.retain(|permit| permit.level.load(Relaxed) > 0);
        }
    }
}

/// Who is at one allocation.
pub(super) struct Turns {
    state: Mutex<State>,
    /// Where a driver made it.
    home: Option<Home>,
}

impl Turns {
    pub(super) fn new(home: Option<Home>) -> Self {
        let state = Mutex::default();
        Self { state, home }
    }

    pub(super) fn require_home(&self) -> Result<()> {
        self.home.map_or(Ok(()), Home::require)
    }

    /// Opens `permit` once no command clashes with it, and makes the first access.
    #[cold]
    pub(super) fn open<T>(
        &self,
        permit: &Arc<Permit>,
        access: Access,
        first: impl FnOnce() -> T,
    ) -> T {
        let bytes = permit.bytes.clone();
        let used = Use { bytes, access };
        loop {
            let mut state = lock(&self.state);
            let mut clashing = state.turns.iter().filter(|turn| turn.used.clashes(&used));
            if let Some(node) = clashing.find_map(|turn| turn.node.upgrade()) {
                drop(state);
                _ = node.wait();
                continue;
            }
            // Atomic accesses may race only if they have one size.
            if permit.level.load(Relaxed) < access as u8 {
                state.close_permits(&used, |other| other.element_size == permit.element_size);
                if permit.level.swap(access as u8, Release) == 0 {
                    state.permits.push(permit.clone());
                }
            }
            seat::take();
            return first();
        }
    }
}

impl Permit {
    pub(super) fn new(bytes: Range<usize>, element_size: usize) -> Arc<Self> {
        Arc::new(Self {
            bytes,
            element_size,
            level: AtomicU8::new(0),
        })
    }

    /// Calls `single`, which is one atomic operation, if the permit is open for it.
    #[inline]
    pub(super) fn if_open<T>(&self, access: Access, single: impl FnOnce() -> T) -> Option<T> {
        let is_open = || self.level.load(Acquire) >= access as u8;
        seat::sit(std::ptr::from_ref(self).addr(), || is_open().then(single))?
    }
}

/// The turns that one command needs.
#[derive(Default)]
pub(super) struct Claims {
    uses: Vec<(Arc<Turns>, Use)>,
    taken: bool,
}

impl Claims {
    pub(super) fn add(&mut self, turns: &Arc<Turns>, used: Use) {
        if !used.bytes.is_empty() {
            self.uses.push((turns.clone(), used));
        }
    }

    pub(super) fn are_taken(&self) -> bool {
        self.taken
    }

    /// Takes the turns, once, and adds the earlier ones to what `node` follows.
    pub(super) fn take(&mut self, node: &Arc<Node>, needs: &mut Vec<Dependency>) -> Result<()> {
        self.uses.iter().try_for_each(|it| it.0.require_home())?;
        if self.taken || self.uses.is_empty() {
            return Ok(());
        }
        self.taken = true;
        // Allocations are locked in one order everywhere.
        self.uses.sort_by_key(|(turns, _)| Arc::as_ptr(turns));
        let groups = self.uses.chunk_by(|a, b| Arc::ptr_eq(&a.0, &b.0));
        let locked: Vec<_> = groups.map(|uses| (lock(&uses[0].0.state), uses)).collect();
        let lane = node.origin.in_order.then_some(node.origin.lane);
        for (mut state, uses) in locked {
            for (_, used) in uses {
                state.close_permits(used, |_| false);
                state.turns.retain(|turn| {
                    let is_ordered = turn.lane.is_some() && turn.lane == lane;
                    let follows = !is_ordered && turn.used.clashes(used);
                    if follows
                        && let Some(node) = turn.node.upgrade()
                        && !needs.iter().any(|it| Arc::ptr_eq(&it.node, &node))
                    {
                        needs.push(Dependency { node, vital: false });
                    }
                    !((is_ordered || follows) && used.covers(&turn.used))
                });
            }
            state.turns.extend(uses.iter().map(|(_, used)| Turn {
                node: Arc::downgrade(node),
                lane,
                used: used.clone(),
            }));
        }
        Ok(())
    }

    /// For a command that its lane has refused after all.
    pub(super) fn leave_lane(&self, node: &Node) {
        for (turns, _) in &self.uses {
            let turns = &mut lock(&turns.state).turns;
            let own = turns.iter_mut().filter(|it| it.is_of(node));
            own.for_each(|turn| turn.lane = None);
        }
    }

    pub(super) fn give_back(&mut self, node: &Node) {
        for (turns, _) in self.uses.drain(..).filter(|_| self.taken) {
            lock(&turns.state).turns.retain(|turn| !turn.is_of(node));
        }
    }
}

impl Turn {
    fn is_of(&self, node: &Node) -> bool {
        std::ptr::eq(self.node.as_ptr(), node)
    }
}
