//! One submitted command, from waiting for its dependencies to done.
//!
//! A command whose dependencies a driver can wait for goes straight to that driver. Any other is
//! kept here as a job until each dependency has at least reached a driver; then a pool thread, or
//! a thread that waits for the command, runs it. So no driver ever waits for the host.
//!
//! A command is never done before its dependencies are, even when it fails.

mod running;
mod waiting;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::turns::Claims;
use super::work::{Nature, Work};
use super::{lock, pool};
use crate::hal::cores::Share;
use crate::hal::driver::{Block, Operation, Signal, Stream};
use crate::hal::fork::{self, Home};
use crate::hal::sync::{Bell, Guard, Lazy, Once};
use crate::hal::thread::ThreadMark;
use crate::{Profile, Result, hal};

#[derive(Clone)]
pub(super) struct Dependency {
    pub(super) node: Arc<Node>,
    /// Whether its failure cancels the dependent, or it only orders it.
    pub(super) vital: bool,
}

/// Where a command was submitted.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    pub(super) context: u64,
    pub(super) lane: u64,
    pub(super) in_order: bool,
    pub(super) blocking: bool,
    pub(super) profiling: bool,
    /// The queue's own count, or zero.
    pub(super) threads: usize,
}

impl Origin {
    pub(super) fn share(self) -> Share {
        let most = Some(self.threads).filter(|&threads| threads > 0);
        Share {
            queue: self.lane,
            most: most.unwrap_or(usize::MAX),
        }
    }

    fn now(self) -> u64 {
        static EPOCH: Lazy<Instant> = Lazy::new(Instant::now);
        if self.profiling {
            EPOCH.elapsed().as_nanos() as u64
        } else {
            0
        }
    }
}

/// What a command follows, and the memory that it needs.
#[derive(Default)]
pub(super) struct Needs {
    pub(super) dependencies: Vec<Dependency>,
    pub(super) blocks: Vec<Arc<dyn Block>>,
    pub(super) claims: Claims,
}

/// What must outlive the command.
#[derive(Default)]
struct Held {
    _blocks: Vec<Arc<dyn Block>>,
    others: Vec<Box<dyn Send>>,
    _operation: Option<Operation>,
    _waits: Vec<Arc<dyn Signal>>,
    _stream: Option<Arc<dyn Stream>>,
}

enum Stage {
    /// With the number of dependencies that are neither issued nor done.
    Pending(usize),
    Running(ThreadMark),
    /// A driver has it.
    Issued,
    Done(Result<()>),
}

struct State {
    stage: Stage,
    /// It stays here until it starts, so that a child can take it up.
    work: Option<Work>,
    dependencies: Vec<Dependency>,
    claims: Claims,
    dependents: Vec<Arc<Node>>,
    held: Held,
    sleepers: usize,
    times: Profile,
    /// The last era that it was asked for in.
    wanted_in: u32,
}

impl State {
    fn is_on_host(&self) -> bool {
        matches!(self.stage, Stage::Pending(..) | Stage::Running(_))
    }
}

pub(super) struct Node {
    pub(super) origin: Origin,
    home: Home,
    era: u32,
    state: Mutex<State>,
    left_host: Bell,
    signal: Once<Arc<dyn Signal>>,
    /// Whether its failure has reached anyone.
    pub(super) reported: AtomicBool,
    /// Once issued, whether it or an unfinished command before it may write the host's memory.
    downloading: AtomicBool,
}

impl Node {
    /// A command that this thread will bring further: by [`Self::start`] or [`Self::run_here`].
    pub(super) fn new(origin: Origin, needs: Needs) -> Arc<Self> {
        let era = hal::era();
        let state = State {
            stage: Stage::Running(ThreadMark::current()),
            work: None,
            dependencies: needs.dependencies,
            claims: needs.claims,
            dependents: Vec::new(),
            held: Held {
                _blocks: needs.blocks,
                ..Held::default()
            },
            sleepers: 0,
            times: Profile {
                submitted: origin.now(),
                ..Profile::default()
            },
            wanted_in: era,
        };
        let (left_host, signal, reported, downloading) = Default::default();
        Arc::new(Self {
            origin,
            home: Home::here(),
            era,
            state: Mutex::new(state),
            left_host,
            signal,
            reported,
            downloading,
        })
    }

    /// A caller's own command, which a driver already has.
    pub(super) fn adopt(origin: Origin, signal: Arc<dyn Signal>) -> Arc<Self> {
        let node = Self::new(origin, Needs::default());
        node.signal.get_or_init(|| signal);
        node.downloading.store(true, Relaxed);
        node.state().stage = Stage::Issued;
        node
    }

    /// In a child, a command whose thread stayed behind becomes a job again.
    fn state(&self) -> Guard<'_, State> {
        let mut state = lock(&self.state);
        if matches!(state.stage, Stage::Running(thread) if thread.is_lost()) {
            if state.work.is_none() {
                state.work = Some(self.left_behind());
            }
            state.stage = Stage::Pending(0);
        }
        state
    }

    /// Its failure is no fault of the child's, so a wait for the queue does not give it.
    fn left_behind(&self) -> Work {
        self.reported.store(true, Relaxed);
        Work::left_behind()
    }

    /// Whether it is from before a fork, or from before `exit` began. The pool then leaves it.
    pub(super) fn is_stale(&self) -> bool {
        self.era != hal::era()
    }

    /// Keeps a stale job for good, and so the commands that it follows, which a driver may have.
    pub(super) fn set_aside_if_stale(self: &Arc<Self>) -> bool {
        let kept = self.is_stale().then(|| self.clone());
        kept.map(std::mem::forget).is_some()
    }

    /// Sees to it that the command gets done, though nobody waits for it.
    pub(super) fn ask_for(self: &Arc<Self>) {
        if !self.is_stale() {
            return;
        }
        let mut state = self.state();
        if state.is_on_host() && std::mem::replace(&mut state.wanted_in, hal::era()) != hal::era() {
            drop(state);
            let node = self.clone();
            let chase = Work::Host(Nature::Chore, Box::new(move || node.push_through()));
            Self::new(Origin::default(), Needs::default()).make_job(chase);
        }
    }

    /// Issues `work` now if a driver can take it, and otherwise leaves it pending. Never blocks.
    /// With `batched`, it may share a signal with the command before it.
    pub(super) fn start(self: &Arc<Self>, work: Work, batched: bool) -> Result<()> {
        let Work::Device(stream, operation) = work else {
            self.make_job(work);
            return Ok(());
        };
        let issued = self
            .waits(&*stream, &operation)
            .and_then(|waits| match waits {
                Some(waits) => self.issue(stream, operation, waits, batched),
                None => {
                    self.make_job(Work::Device(stream, operation));
                    Ok(())
                }
            });
        if issued.is_err() && self.state().claims.are_taken() {
            // Others may follow it already, in place of the turns before it.
            self.state().claims.leave_lane(self);
            self.make_job(Work::marker());
        }
        issued
    }

    pub(super) fn make_job(self: &Arc<Self>, work: Work) {
        let _whole = fork::hold();
        let mut state = self.state();
        let dependencies = state.dependencies.clone();
        // The extra count keeps the job from starting before every dependency is registered.
        (state.stage, state.work) = (Stage::Pending(dependencies.len() + 1), Some(work));
        drop(state);
        let mut passed = 1;
        for Dependency { node, .. } in dependencies {
            node.ask_for();
            let mut state = node.state();
            if state.is_on_host() {
                state.dependents.push(self.clone());
            } else {
                passed += 1;
            }
        }
        self.unblock(passed);
    }

    fn unblock(self: &Arc<Self>, passed: usize) {
        let mut state = self.state();
        let Stage::Pending(blockers) = &mut state.stage else {
            return;
        };
        *blockers -= passed;
        if let (0, Some(nature)) = (*blockers, state.work.as_ref().map(Work::nature)) {
            let is_issued = |it: &Dependency| it.node.signal.get().is_some();
            let waits = state.dependencies.iter().any(is_issued);
            drop(state);
            if !self.set_aside_if_stale() {
                pool::offer(self.clone(), nature, waits);
            }
        }
    }

    fn advance(&self, mut state: Guard<'_, State>, stage: Stage) {
        let _whole = fork::hold();
        state.stage = stage;
        let dependencies = std::mem::take(&mut state.dependencies);
        let dependents = std::mem::take(&mut state.dependents);
        let wake = state.sleepers > 0;
        drop((dependencies, state));
        if wake {
            self.left_host.ring_all();
        }
        dependents.iter().for_each(|dependent| dependent.unblock(1));
    }

    fn finish(&self, outcome: Result<()>) {
        let mut state = self.state();
        if !matches!(state.stage, Stage::Done(_)) {
            // Freed under the lock, so that whoever sees the command done may destroy the context.
            state.held = Held::default();
            state.claims.give_back(self);
            self.advance(state, Stage::Done(outcome));
        }
    }

    /// The outcome as last seen, without asking the driver.
    pub(super) fn outcome(&self) -> Option<Result<()>> {
        match &self.state().stage {
            Stage::Done(outcome) => Some(outcome.clone()),
            _ => None,
        }
    }

    pub(super) fn is_on_host(&self) -> bool {
        self.state().is_on_host()
    }

    /// Drops `value` when the command is done.
    pub(super) fn hold(&self, value: impl Send + 'static) {
        let mut state = self.state();
        if !matches!(state.stage, Stage::Done(_)) {
            state.held.others.push(Box::new(value));
        }
    }

    /// Its driver's event, once it has one.
    pub(super) fn signal(&self) -> Result<Option<&Arc<dyn Signal>>> {
        let signal = self.signal.get();
        signal.map_or(Ok(()), |_| self.home.require())?;
        Ok(signal)
    }

    /// The times of a command that is done.
    pub(super) fn profile(&self) -> Result<Profile> {
        self.signal()?
            .map_or_else(|| Ok(self.state().times), |signal| signal.profile())
    }
}
