//! Events: the handle to a submitted command.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::node::Node;
use crate::{Backend, Error, Profile, Result};

/// A submitted command. Dropping the event neither waits for the command nor cancels it.
#[derive(Clone)]
pub struct Event {
    pub(super) node: Option<Arc<Node>>,
    pub(super) backend: Backend,
}

impl Event {
    /// An event that is already complete.
    pub fn completed() -> Self {
        Self {
            node: None,
            backend: Backend::NativeCpu,
        }
    }

    /// Blocks until the command is done, and gives its outcome, each time it is called.
    ///
    /// Host tasks and native kernels that have not started may run on the calling thread.
    pub fn wait(&self) -> Result<()> {
        let Some(node) = &self.node else {
            return Ok(());
        };
        let outcome = node.wait()?;
        node.reported.store(true, Relaxed);
        outcome
    }

    /// Whether the command is done, well or badly. Never blocks.
    pub fn is_complete(&self) -> bool {
        let unfinished = self.node.as_ref().filter(|node| node.poll().is_none());
        unfinished.inspect(|node| node.hurry()).is_none()
    }

    /// Waits, and gives the command's times. Its queue must have been made with
    /// [`profiling`](crate::QueueOptions::profiling).
    pub fn profile(&self) -> Result<Profile> {
        let node = self.node.as_ref().filter(|node| node.origin.profiling);
        let node = node.ok_or_else(|| Error::invalid("the event's queue has profiling off"))?;
        self.wait()?;
        node.profile()
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = self
            .node
            .as_ref()
            .map_or(Some(Ok(())), |node| node.outcome());
        f.debug_struct("Event").field("outcome", &outcome).finish()
    }
}
