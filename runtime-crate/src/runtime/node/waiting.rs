//! Waiting for a command, and asking how far it is.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Node, Stage, State};
use crate::hal::cores;
use crate::hal::sync::Guard;
use crate::hal::thread::ThreadMark;
use crate::runtime::pool;
use crate::{Error, Result};

/// How long to wait for work that may itself be waiting for this thread.
const PATIENCE: Duration = Duration::from_millis(250);
const POLLS: u32 = 2500;

impl Node {
    /// Blocks until the command is issued or done. Meanwhile this thread runs it and what it
    /// depends on, which is much quicker than waking a pool thread and being woken in turn.
    ///
    /// It fails only if this thread is inside one of those commands.
    pub(in crate::runtime) fn push_through(self: &Arc<Self>) -> Result<()> {
        let mut ancestors: Vec<Arc<Self>> = Vec::new();
        loop {
            let node = ancestors.last().unwrap_or(self);
            let state = node.state();
            match state.stage {
                Stage::Pending(0) => {
                    drop(state);
                    pool::withdraw(node);
                    node.run();
                }
                Stage::Pending(_) => {
                    let nodes = state.dependencies.iter().rev().map(|it| &it.node);
                    let blockers: Vec<_> = nodes.filter(|it| it.is_on_host()).cloned().collect();
                    drop(state);
                    if blockers.is_empty() {
                        // The last blocker has passed, and is about to say so.
                        std::thread::yield_now();
                    }
                    ancestors.extend(blockers);
                }
                Stage::Running(thread) if thread == ThreadMark::current() => {
                    return Err(Error::invalid(
                        "a task cannot wait for itself, or for later work",
                    ));
                }
                Stage::Running(_) => cores::lend(|| node.sleep(state, None)),
                Stage::Issued | Stage::Done(_) => {
                    drop(state);
                    if ancestors.pop().is_none() {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn sleep(&self, mut state: Guard<'_, State>, timeout: Option<Duration>) {
        state.sleepers += 1;
        self.left_host.wait(state, timeout).sleepers -= 1;
    }

    /// Blocks until the command is done. The outer error is that of [`Self::push_through`].
    pub(in crate::runtime) fn wait(self: &Arc<Self>) -> Result<Result<()>> {
        self.push_through()?;
        Ok(self.wait_for_driver())
    }

    fn wait_for_driver(&self) -> Result<()> {
        self.outcome().unwrap_or_else(|| {
            let wait = || self.signal()?.map_or(Ok(()), |signal| signal.wait());
            let outcome = cores::lend(wait);
            self.finish(outcome.clone());
            outcome
        })
    }

    /// Waits a while for the host and as long as it takes for a driver. Says whether the command
    /// is done.
    pub(in crate::runtime) fn wait_unless_stuck_on_host(self: &Arc<Self>) -> bool {
        self.hurry();
        let deadline = Instant::now() + PATIENCE;
        loop {
            let state = self.state();
            match deadline.checked_duration_since(Instant::now()) {
                _ if !state.is_on_host() => break,
                None => return false,
                left => cores::lend(|| self.sleep(state, left)),
            }
        }
        _ = self.wait_for_driver();
        true
    }

    /// Waits a while. A driver is only polled, as it may be waiting for an event that this thread
    /// has yet to signal. Counting the polls makes the while longer on a busy machine.
    pub(in crate::runtime) fn wait_briefly(self: &Arc<Self>) {
        self.hurry();
        for _ in 0..POLLS {
            if self.poll().is_some() {
                return;
            }
            cores::lend(|| std::thread::sleep(PATIENCE / POLLS));
        }
    }

    /// Has other threads get on with the command.
    pub(in crate::runtime) fn hurry(self: &Arc<Self>) {
        self.ask_for();
        pool::hurry();
    }

    /// The outcome, if there is one by now.
    pub(in crate::runtime) fn poll(&self) -> Option<Result<()>> {
        match &self.state().stage {
            Stage::Done(outcome) => return Some(outcome.clone()),
            Stage::Issued => {}
            _ => return None,
        }
        let outcome = match self.signal() {
            Ok(signal) => signal?.poll()?,
            Err(error) => Err(error),
        };
        self.finish(outcome.clone());
        Some(outcome)
    }
}
