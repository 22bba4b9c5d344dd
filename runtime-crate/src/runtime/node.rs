//! One submitted command, from waiting for its dependencies to done.
//!
//! A command whose dependencies a driver can wait for goes straight to that driver. Any other is
//! kept here as a job until each dependency has at least reached a driver; then a pool thread, or
//! a thread that waits for the command, runs it. So no driver ever waits for the host.
//!
//! A command is never done before its dependencies are, even when it fails.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use super::{lock, pool};
use crate::backend::driver::{Block, Operation, Signal, Stream};
use crate::error::catch_panic;
use crate::{Error, ErrorKind, Profile, Result};

/// How long to wait for work that may itself be waiting for this thread.
const PATIENCE: Duration = Duration::from_millis(250);
const POLLS: u32 = 2500;

pub(super) enum Work {
    Host(Box<dyn FnOnce() -> Result<()> + Send>),
    Device(Arc<dyn Stream>, Operation),
}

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
    pub(super) profiling: bool,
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

struct Job {
    work: Work,
    dependencies: Vec<Dependency>,
}

enum Stage {
    /// With the number of dependencies that are neither issued nor done.
    Pending(Box<Job>, usize),
    /// With the mark of the thread that runs it.
    Running(usize),
    /// A driver has it.
    Issued,
    Done(Result<()>),
}

struct State {
    stage: Stage,
    dependents: Vec<Arc<Node>>,
    held: Held,
    sleepers: usize,
    times: Profile,
}

impl State {
    fn is_on_host(&self) -> bool {
        matches!(self.stage, Stage::Pending(..) | Stage::Running(_))
    }
}

pub(super) struct Node {
    pub(super) origin: Origin,
    state: Mutex<State>,
    left_host: Condvar,
    signal: OnceLock<Arc<dyn Signal>>,
    /// Whether its failure has reached anyone.
    pub(super) reported: AtomicBool,
    /// Once issued, whether it or an unfinished command before it may write the host's memory.
    downloading: AtomicBool,
}

fn thread_mark() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

impl Origin {
    fn now(self) -> u64 {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        if self.profiling {
            EPOCH.elapsed().as_nanos() as u64
        } else {
            0
        }
    }
}

impl Node {
    /// A command that this thread will bring further: by [`Self::start`] or [`Self::run_here`].
    pub(super) fn new(origin: Origin, blocks: Vec<Arc<dyn Block>>) -> Arc<Self> {
        let state = State {
            stage: Stage::Running(thread_mark()),
            dependents: Vec::new(),
            held: Held {
                _blocks: blocks,
                ..Held::default()
            },
            sleepers: 0,
            times: Profile {
                submitted: origin.now(),
                ..Profile::default()
            },
        };
        let (left_host, signal, reported, downloading) = Default::default();
        Arc::new(Self {
            origin,
            state: Mutex::new(state),
            left_host,
            signal,
            reported,
            downloading,
        })
    }

    /// A caller's own command, which a driver already has.
    pub(super) fn adopt(origin: Origin, signal: Arc<dyn Signal>) -> Arc<Self> {
        let node = Self::new(origin, Vec::new());
        node.signal.get_or_init(|| signal);
        node.downloading.store(true, Relaxed);
        lock(&node.state).stage = Stage::Issued;
        node
    }

    /// The signals that `stream` must wait for, or `None` if a dependency is beyond its reach.
    ///
    /// NVIDIA's driver reads the host's memory as soon as it is given an upload, so an upload is
    /// held back until the downloads before it are done.
    fn waits(
        &self,
        stream: &dyn Stream,
        operation: &Operation,
        needs: &[Dependency],
    ) -> Option<Vec<Arc<dyn Signal>>> {
        let (mut waits, mut downloading) = (Vec::new(), false);
        for Dependency { node, vital } in needs {
            match &lock(&node.state).stage {
                Stage::Done(outcome) if outcome.is_ok() || !vital => continue,
                Stage::Issued if node.origin.lane == self.origin.lane && stream.is_in_order() => {}
                Stage::Issued if node.origin.context == self.origin.context => {
                    waits.extend(node.signal.get().cloned());
                }
                _ => return None,
            }
            downloading |= node.downloading.load(Relaxed);
        }
        self.downloading.store(downloading, Relaxed);
        (!downloading || !operation.is_upload()).then_some(waits)
    }

    /// Issues `work` now if a driver can take it, and otherwise leaves it pending. Never blocks.
    /// With `batched`, it may share a signal with the command before it.
    pub(super) fn start(
        self: &Arc<Self>,
        work: Work,
        dependencies: Vec<Dependency>,
        batched: bool,
    ) -> Result<()> {
        let work = match work {
            Work::Device(stream, operation) => {
                match self.waits(&*stream, &operation, &dependencies) {
                    Some(waits) => return self.issue(stream, operation, waits, batched),
                    None => Work::Device(stream, operation),
                }
            }
            host => host,
        };
        // The extra count keeps the job from starting before every dependency is registered.
        let nodes: Vec<_> = dependencies
            .iter()
            .map(|dependency| dependency.node.clone())
            .collect();
        let job = Box::new(Job { work, dependencies });
        lock(&self.state).stage = Stage::Pending(job, nodes.len() + 1);
        let mut passed = 1;
        for node in nodes {
            let mut state = lock(&node.state);
            if state.is_on_host() {
                state.dependents.push(self.clone());
            } else {
                passed += 1;
            }
        }
        self.unblock(passed);
        Ok(())
    }

    fn unblock(self: &Arc<Self>, passed: usize) {
        let mut state = lock(&self.state);
        if let Stage::Pending(_, blockers) = &mut state.stage {
            *blockers -= passed;
            if *blockers == 0 {
                drop(state);
                pool::offer(self.clone());
            }
        }
    }

    fn issue(
        &self,
        stream: Arc<dyn Stream>,
        operation: Operation,
        waits: Vec<Arc<dyn Signal>>,
        batched: bool,
    ) -> Result<()> {
        // SAFETY: `held` keeps all three until the command is done, and its lane keeps the
        // node. Whoever made the operation vouched for its plain host memory.
        let signal = unsafe {
            match batched && waits.is_empty() {
                true => stream.clone().submit_batched(&operation),
                false => stream.submit(&operation, &waits),
            }
        }?;
        self.signal.get_or_init(|| signal);
        if operation.is_download() {
            self.downloading.store(true, Relaxed);
        }
        let mut state = lock(&self.state);
        state.held._operation = Some(operation);
        state.held._waits = waits;
        state.held._stream = Some(stream);
        self.advance(state, Stage::Issued);
        Ok(())
    }

    fn advance(&self, mut state: MutexGuard<'_, State>, stage: Stage) {
        state.stage = stage;
        let dependents = std::mem::take(&mut state.dependents);
        let wake = state.sleepers > 0;
        drop(state);
        if wake {
            self.left_host.notify_all();
        }
        dependents.iter().for_each(|dependent| dependent.unblock(1));
    }

    fn finish(&self, outcome: Result<()>) {
        let mut state = lock(&self.state);
        if !matches!(state.stage, Stage::Done(_)) {
            // Freed under the lock, so that whoever sees the command done may destroy the context.
            state.held = Held::default();
            self.advance(state, Stage::Done(outcome));
        }
    }

    /// Runs the job, unless it is blocked or another thread has taken it.
    pub(super) fn run(&self) {
        let mut state = lock(&self.state);
        let job = match std::mem::replace(&mut state.stage, Stage::Running(thread_mark())) {
            Stage::Pending(job, 0) => job,
            other => return state.stage = other,
        };
        drop(state);
        let Job { work, dependencies } = *job;
        match work {
            Work::Host(work) => _ = self.run_here(dependencies, work),
            Work::Device(stream, operation) => {
                let waits = match self.waits(&*stream, &operation, &dependencies) {
                    Some(waits) => Ok(waits),
                    None => {
                        self.downloading.store(false, Relaxed);
                        wait_for_all(&dependencies).map(|()| Vec::new())
                    }
                };
                if let Err(error) =
                    waits.and_then(|waits| self.issue(stream, operation, waits, false))
                {
                    let outcome = wait_for_all(&dependencies).and(Err(error));
                    drop(dependencies);
                    self.finish(outcome);
                }
            }
        }
    }

    /// Waits for `dependencies`, and runs `work` as this command.
    pub(super) fn run_here(
        &self,
        dependencies: Vec<Dependency>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let ready = wait_for_all(&dependencies);
        drop(dependencies);
        let started = self.origin.now();
        let outcome = catch_panic(ErrorKind::Execution, || ready.and_then(|()| work()));
        if self.origin.profiling {
            let times = &mut lock(&self.state).times;
            (times.started, times.ended) = (started, self.origin.now());
        }
        self.finish(outcome.clone());
        outcome
    }

    /// Blocks until the command is issued or done. Meanwhile this thread runs it and what it
    /// depends on, which is much quicker than waking a pool thread and being woken in turn.
    ///
    /// It fails only if this thread is inside one of those commands.
    pub(super) fn push_through(self: &Arc<Self>) -> Result<()> {
        let mut ancestors: Vec<Arc<Self>> = Vec::new();
        loop {
            let node = ancestors.last().unwrap_or(self);
            let mut state = lock(&node.state);
            match &state.stage {
                Stage::Pending(_, 0) => {
                    drop(state);
                    pool::withdraw(node);
                    node.run();
                }
                Stage::Pending(job, _) => {
                    let nodes = job
                        .dependencies
                        .iter()
                        .rev()
                        .map(|dependency| &dependency.node);
                    let blockers: Vec<_> = nodes
                        .filter(|node| lock(&node.state).is_on_host())
                        .cloned()
                        .collect();
                    drop(state);
                    if blockers.is_empty() {
                        // The last blocker has passed, and is about to say so.
                        std::thread::yield_now();
                    }
                    ancestors.extend(blockers);
                }
                Stage::Running(thread) if *thread == thread_mark() => {
                    return Err(Error::invalid(
                        "a task cannot wait for itself, or for later work",
                    ));
                }
                Stage::Running(_) => {
                    state.sleepers += 1;
                    let woken = node.left_host.wait_while(state, |state| state.is_on_host());
                    woken.unwrap_or_else(PoisonError::into_inner).sleepers -= 1;
                }
                Stage::Issued | Stage::Done(_) => {
                    drop(state);
                    if ancestors.pop().is_none() {
                        return Ok(());
                    }
                }
            }
        }
    }

    /// Blocks until the command is done. The outer error is that of [`Self::push_through`].
    pub(super) fn wait(self: &Arc<Self>) -> Result<Result<()>> {
        self.push_through()?;
        Ok(self.wait_for_driver())
    }

    fn wait_for_driver(&self) -> Result<()> {
        self.outcome().unwrap_or_else(|| {
            let outcome = self.signal.get().map_or(Ok(()), |signal| signal.wait());
            self.finish(outcome.clone());
            outcome
        })
    }

    /// Waits a while for the host and as long as it takes for a driver. Says whether the command
    /// is done.
    pub(super) fn wait_unless_stuck_on_host(&self) -> bool {
        pool::hurry();
        let mut state = lock(&self.state);
        state.sleepers += 1;
        let woken = self
            .left_host
            .wait_timeout_while(state, PATIENCE, |state| state.is_on_host());
        let (mut state, patience) = woken.unwrap_or_else(PoisonError::into_inner);
        state.sleepers -= 1;
        drop(state);
        if !patience.timed_out() {
            _ = self.wait_for_driver();
        }
        !patience.timed_out()
    }

    /// Waits a while. A driver is only polled, as it may be waiting for an event that this thread
    /// has yet to signal. Counting the polls makes the while longer on a busy machine.
    pub(super) fn wait_briefly(&self) {
        pool::hurry();
        for _ in 0..POLLS {
            if self.poll().is_some() {
                return;
            }
            std::thread::sleep(PATIENCE / POLLS);
        }
    }

    /// The outcome as last seen, without asking the driver.
    pub(super) fn outcome(&self) -> Option<Result<()>> {
        match &lock(&self.state).stage {
            Stage::Done(outcome) => Some(outcome.clone()),
            _ => None,
        }
    }

    /// The outcome, if there is one by now.
    pub(super) fn poll(&self) -> Option<Result<()>> {
        match &lock(&self.state).stage {
            Stage::Done(outcome) => return Some(outcome.clone()),
            Stage::Issued => {}
            _ => return None,
        }
        let outcome = self.signal.get()?.poll()?;
        self.finish(outcome.clone());
        Some(outcome)
    }

    pub(super) fn is_on_host(&self) -> bool {
        lock(&self.state).is_on_host()
    }

    /// Drops `value` when the command is done.
    pub(super) fn hold(&self, value: impl Send + 'static) {
        let mut state = lock(&self.state);
        if !matches!(state.stage, Stage::Done(_)) {
            state.held.others.push(Box::new(value));
        }
    }

    pub(super) fn signal(&self) -> Option<&Arc<dyn Signal>> {
        self.signal.get()
    }

    /// The times of a command that is done.
    pub(super) fn profile(&self) -> Result<Profile> {
        self.signal()
            .map_or_else(|| Ok(lock(&self.state).times), |signal| signal.profile())
    }
}

/// Waits for every dependency, and fails if a vital one did.
fn wait_for_all(dependencies: &[Dependency]) -> Result<()> {
    const PREFIX: &str = "not run, because a dependency failed";
    let mut first_failure = Ok(());
    for Dependency { node, vital } in dependencies {
        if let (Err(error), true, Ok(())) = (node.wait()?, vital, &first_failure) {
            node.reported.store(true, Relaxed);
            first_failure = Err(if error.message().starts_with(PREFIX) {
                error
            } else {
                Error::new(ErrorKind::Execution, format!("{PREFIX}: {error}"))
            });
        }
    }
    first_failure
}
