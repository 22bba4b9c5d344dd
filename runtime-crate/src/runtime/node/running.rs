//! Running a command on the host, or handing it to its driver.

#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Dependency, Node, Stage};
use crate::error::catch_panic;
use crate::hal::driver::{Operation, Signal, Stream};
use crate::hal::thread::ThreadMark;
use crate::runtime::work::{Nature, Work};
use crate::{Error, ErrorKind, Result};

type Signals = Vec<Arc<dyn Signal>>;

impl Node {
    /// The signals that `stream` must wait for, or `None` if something that the command follows
    /// is beyond its reach. Once only the driver can hold the command up, it takes its turns.
    pub(super) fn waits(
        self: &Arc<Self>,
        stream: &dyn Stream,
        operation: &Operation,
    ) -> Result<Option<Signals>> {
        let state = &mut *self.state();
        let signals = |needs: &[Dependency]| self.signals(stream, operation, needs);
        let (count, Some(waits)) = (state.dependencies.len(), signals(&state.dependencies)) else {
            return Ok(None);
        };
        state.claims.take(self, &mut state.dependencies)?;
        Ok(match state.dependencies.len() == count {
            true => Some(waits),
            false => signals(&state.dependencies),
        })
    }

    /// NVIDIA's driver reads the host's memory as soon as it is given an upload, so an upload is
    /// held back until the downloads before it are done.
    fn signals(
        &self,
        stream: &dyn Stream,
        operation: &Operation,
        needs: &[Dependency],
    ) -> Option<Signals> {
        let (mut waits, mut downloading) = (Vec::new(), false);
        for Dependency { node, vital } in needs {
            match &node.state().stage {
                Stage::Done(outcome) if outcome.is_ok() || !vital => continue,
                Stage::Issued if node.origin.lane == self.origin.lane && stream.is_in_order() => {}
                Stage::Issued
                    if node.origin.lane != self.origin.lane && stream.submit_may_block() =>
                {
                    return None;
                }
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

    pub(super) fn issue(
        &self,
        stream: Arc<dyn Stream>,
        operation: Operation,
        waits: Signals,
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
        let mut state = self.state();
        state.held._operation = Some(operation);
        state.held._waits = waits;
        state.held._stream = Some(stream);
        self.advance(state, Stage::Issued);
        Ok(())
    }

    /// Runs the job, unless it is blocked or another thread has taken it.
    pub(in crate::runtime) fn run(self: &Arc<Self>) {
        let mut state = self.state();
        if !matches!(state.stage, Stage::Pending(0)) {
            return;
        }
        state.stage = Stage::Running(ThreadMark::current());
        if !self.home.is_here()
            && let Some(Work::Host(Nature::Task, _) | Work::Device(..)) = state.work
        {
            // Its destructors are the parent's to run, too.
            std::mem::forget(state.work.replace(self.left_behind()));
        }
        match state.work.take() {
            Some(Work::Device(stream, operation)) => {
                drop(state);
                self.hand_over(stream, operation);
            }
            work => {
                let nature = work.as_ref().map_or(Nature::Marker, Work::nature);
                state.work = work;
                drop(state);
                _ = self.run_as(nature, |ready| {
                    let work = self.state().work.take();
                    match work {
                        Some(Work::Host(_, work)) => ready.and_then(|()| work()),
                        _ => unreachable!("only the thread that runs a job takes its work"),
                    }
                });
            }
        }
    }

    fn hand_over(self: &Arc<Self>, stream: Arc<dyn Stream>, operation: Operation) {
        let waits = self
            .waits(&*stream, &operation)
            .and_then(|waits| match waits {
                Some(waits) => Ok(waits),
                None => {
                    self.downloading.store(false, Relaxed);
                    self.get_ready().map(|()| Vec::new())
                }
            });
        if let Err(error) = waits.and_then(|waits| self.issue(stream, operation, waits, false)) {
            self.finish(self.wait_for_dependencies().and(Err(error)));
        }
    }

    /// Waits for what the command follows, and runs `work` as this command.
    pub(in crate::runtime) fn run_here(
        self: &Arc<Self>,
        nature: Nature,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.run_as(nature, |ready| ready.and_then(|()| work()))
    }

    fn run_as(
        self: &Arc<Self>,
        nature: Nature,
        work: impl FnOnce(Result<()>) -> Result<()>,
    ) -> Result<()> {
        let ready = self.get_ready();
        let _admission = nature.admit(self.origin);
        let started = self.origin.now();
        let outcome = catch_panic(ErrorKind::Execution, || work(ready));
        if self.origin.profiling {
            let times = &mut self.state().times;
            (times.started, times.ended) = (started, self.origin.now());
        }
        self.finish(outcome.clone());
        outcome
    }

    /// Waits for the dependencies, and then for the command's turns.
    fn get_ready(self: &Arc<Self>) -> Result<()> {
        self.wait_for_dependencies()?;
        {
            let state = &mut *self.state();
            state.dependencies.clear();
            state.claims.take(self, &mut state.dependencies)?;
            if state.dependencies.is_empty() {
                return Ok(());
            }
        }
        self.wait_for_dependencies()
    }

    /// Waits for every dependency, and fails if a vital one did.
    fn wait_for_dependencies(&self) -> Result<()> {
        const PREFIX: &str = "not run, because a dependency failed";
        let dependencies = self.state().dependencies.clone();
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
}
