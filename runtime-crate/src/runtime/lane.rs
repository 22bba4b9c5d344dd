//! A queue's bookkeeping: the order of its commands, those in flight, and unreported failures.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use super::node::{Dependency, Needs, Node, Origin};
use super::work::Work;
use super::{lock, unique_id};
use crate::hal::driver::{Block, Stream};
use crate::hal::exit;
use crate::hal::fork::Home;
use crate::{QueueOptions, Result};

/// With this many commands in flight, a submission waits for some, which keeps memory flat.
const MAX_IN_FLIGHT: usize = 1024;
/// Only one submission in so many spends time asking the driver about earlier ones.
const POLL_EVERY: usize = 128;
const MAX_FAILURES: usize = 16;

#[derive(Default)]
struct State {
    in_flight: VecDeque<Arc<Node>>,
    /// What every new command follows: the last command, or out of order the last barrier.
    fence: Option<Arc<Node>>,
    failures: Vec<Arc<Node>>,
    /// Room beyond `MAX_IN_FLIGHT`, granted while the commands in flight make no progress.
    overdraft: usize,
    /// How many commands have joined.
    joined: usize,
}

impl State {
    /// Whether `node` is done. If it failed, that is remembered.
    fn settle(failures: &mut Vec<Arc<Node>>, node: &Arc<Node>) -> bool {
        let outcome = node.poll();
        if let Some(Err(_)) = outcome {
            failures.retain(|failure| !failure.reported.load(Relaxed));
            if failures.len() < MAX_FAILURES {
                failures.push(node.clone());
            }
        }
        outcome.is_some()
    }

    fn retire_oldest(&mut self) {
        while self
            .in_flight
            .front()
            .is_some_and(|node| Self::settle(&mut self.failures, node))
        {
            self.in_flight.pop_front();
        }
        if self.in_flight.is_empty() {
            (self.fence, self.overdraft) = (None, 0);
        }
    }

    fn retired(&self) -> usize {
        self.joined - self.in_flight.len()
    }

    fn is_full(&self) -> bool {
        self.in_flight.len() >= MAX_IN_FLIGHT + self.overdraft
    }
}

/// Whether nobody can be kept waiting by `fence`: it is done, or only its lane still knows it, as
/// the fence and as a command in flight.
fn is_unwatched(fence: &Arc<Node>) -> bool {
    Arc::strong_count(fence) <= 2 || fence.outcome().is_some()
}

/// The lanes of drivers, and those that were dropped with commands in flight.
static OF_DRIVERS: Mutex<Vec<Weak<Mutex<State>>>> = Mutex::new(Vec::new());

fn drivers_are_idle() -> bool {
    let lanes: Vec<_> = lock(&OF_DRIVERS).iter().filter_map(Weak::upgrade).collect();
    lanes.iter().all(|lane| {
        let nodes = lock(lane).in_flight.clone();
        nodes
            .iter()
            .all(|it| it.is_on_host() || it.poll().is_some())
    })
}

pub(super) struct Lane {
    origin: Origin,
    pub(super) options: QueueOptions,
    /// Its own count, or zero.
    pub(super) threads: AtomicUsize,
    state: Arc<Mutex<State>>,
    pub(super) stream: Option<Arc<dyn Stream>>,
    home: Home,
}

/// A command about to join a lane.
#[derive(Default)]
pub(super) struct Entry {
    pub(super) needs: Needs,
    pub(super) is_barrier: bool,
}

impl Lane {
    pub(super) fn new(
        context: u64,
        options: QueueOptions,
        stream: Option<Arc<dyn Stream>>,
    ) -> Self {
        let origin = Origin {
            context,
            lane: unique_id(),
            in_order: !options.mode.out_of_order,
            blocking: options.blocking,
            profiling: options.mode.profiling,
            threads: 0,
        };
        let state = Arc::default();
        if stream.is_some() {
            exit::wait_for_drivers(drivers_are_idle);
            let mut lanes = lock(&OF_DRIVERS);
            lanes.retain(|lane| lane.strong_count() > 0);
            lanes.push(Arc::downgrade(&state));
        }
        Self {
            origin,
            options,
            threads: AtomicUsize::new(0),
            state,
            stream,
            home: Home::here(),
        }
    }

    pub(super) fn origin(&self) -> Origin {
        Origin {
            threads: self.threads.load(Relaxed),
            ..self.origin
        }
    }

    fn require_home(&self) -> Result<()> {
        self.stream.as_ref().map_or(Ok(()), |_| self.home.require())
    }

    /// Adds a command. Without `work`, the caller must run it.
    pub(super) fn push(&self, entry: Entry, work: Option<Work>) -> Result<Arc<Node>> {
        self.require_home()?;
        let Entry {
            mut needs,
            is_barrier,
        } = entry;
        let in_order = self.origin.in_order;
        let mut state = lock(&self.state);
        let batched = in_order && state.fence.as_ref().is_none_or(is_unwatched);
        let ordering = |node: &Arc<Node>| Dependency {
            node: node.clone(),
            vital: false,
        };
        let dependencies = &mut needs.dependencies;
        if is_barrier && !in_order {
            dependencies.extend(state.in_flight.iter().map(ordering));
        } else {
            dependencies.extend(state.fence.as_ref().map(ordering));
        }
        let node = Node::new(self.origin(), needs);
        match work {
            Some(work) => node.start(work, batched)?,
            None => node.reported.store(true, Relaxed),
        }
        state.in_flight.push_back(node.clone());
        state.joined += 1;
        if in_order || is_barrier {
            state.fence = Some(node.clone());
        }
        Ok(node)
    }

    /// Forgets finished commands, and waits for some if too many remain.
    pub(super) fn make_room(&self) {
        let mut state = lock(&self.state);
        if state.joined.is_multiple_of(POLL_EVERY) || state.is_full() {
            state.retire_oldest();
        }
        if !state.is_full() {
            return;
        }
        let halfway = state.in_flight[state.in_flight.len() / 2].clone();
        let retired = state.retired();
        drop(state);
        halfway.wait_briefly();
        let state = &mut *lock(&self.state);
        state.retire_oldest();
        if state.is_full() {
            state
                .in_flight
                .retain(|node| !State::settle(&mut state.failures, node));
        }
        // The commands may be waiting for something that this thread has yet to do.
        if state.is_full() && state.retired() == retired {
            state.overdraft += state.in_flight.len();
        }
    }

    pub(super) fn retire(&self) {
        lock(&self.state).retire_oldest();
    }

    pub(super) fn in_flight(&self) -> Vec<Arc<Node>> {
        lock(&self.state).in_flight.iter().cloned().collect()
    }

    pub(super) fn hold_until_idle(&self, block: &Arc<dyn Block>) {
        let mut state = lock(&self.state);
        state.retire_oldest();
        let count = if self.options.mode.out_of_order {
            usize::MAX
        } else {
            1
        };
        state
            .in_flight
            .iter()
            .rev()
            .take(count)
            .for_each(|node| node.hold(block.clone()));
    }

    /// Waits for the commands so far, and gives the first failure that has reached nobody.
    pub(super) fn wait(&self) -> Result<()> {
        self.require_home()?;
        // Newest first: in order, that one wait covers all.
        for node in self.in_flight().iter().rev() {
            _ = node.wait()?;
        }
        let mut state = lock(&self.state);
        state.retire_oldest();
        let unreported = state
            .failures
            .drain(..)
            .find(|node| !node.reported.swap(true, Relaxed));
        unreported.and_then(|node| node.outcome()).unwrap_or(Ok(()))
    }
}

impl Drop for Lane {
    /// Does not block: a last job keeps the unfinished commands, and so their memory.
    fn drop(&mut self) {
        self.retire();
        let (unfinished, state) = (self.in_flight(), self.state.clone());
        if unfinished.iter().any(|node| node.is_stale()) {
            // A job would ask for them.
            std::mem::forget(state);
        } else if !unfinished.is_empty() {
            let order = |node| Dependency { node, vital: false };
            let needs = Needs {
                dependencies: unfinished.into_iter().map(order).collect(),
                ..Needs::default()
            };
            let keeper = Node::new(self.origin, needs);
            keeper.hold(state);
            keeper.make_job(Work::marker());
        }
    }
}
