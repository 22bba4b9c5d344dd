//! Commands of an in-order queue that share one event, or do with none.
//!
//! On NVIDIA's driver an event adds a third to the cost of a launch. So a batch gets one only with
//! its last command or when it is asked for, and a wait without one is `clFinish`.

use std::sync::{Arc, OnceLock, Weak};

use super::stream::{Signal, Stream};
use crate::hal::driver::{self, Handle, Native};
use crate::hal::sync::lock;
use crate::{Error, Profile, Result};

/// Progress shows at least every so many commands.
pub(super) const MAX_COMMANDS: usize = 64;

/// The batch that a stream's next command may join, and how many it has.
pub(super) type Open = (Weak<Batch>, usize);

pub(super) struct Batch {
    /// Signalled after its last command.
    pub(super) event: OnceLock<Result<Signal>>,
    outcome: OnceLock<Result<()>>,
    stream: Arc<Stream>,
}

impl Batch {
    pub(super) fn new(stream: Arc<Stream>) -> Arc<Self> {
        let (event, outcome) = Default::default();
        Arc::new(Self {
            event,
            outcome,
            stream,
        })
    }

    /// Lets no more commands join.
    fn close(&self) {
        let mut open = lock(&self.stream.open);
        if std::ptr::eq(open.0.as_ptr(), self) {
            *open = Open::default();
        }
    }

    /// The event of a closed batch. If it has none, a marker gives it one.
    pub(super) fn mark(&self) -> &Result<Signal> {
        self.event.get_or_init(|| self.stream.marker())
    }
}

impl Native for Batch {
    /// Null if there is no event to be had, which the driver then refuses.
    fn handle(&self) -> Handle {
        self.close();
        self.mark().as_ref().map_or(Handle(0), Signal::handle)
    }
}

impl driver::Signal for Batch {
    fn wait(&self) -> Result<()> {
        if let Some(outcome) = self.outcome.get() {
            return outcome.clone();
        }
        self.close();
        let outcome = match self.event.get() {
            Some(Ok(event)) => event.wait(),
            _ => self.stream.finish(),
        };
        self.outcome.get_or_init(|| outcome).clone()
    }

    fn poll(&self) -> Option<Result<()>> {
        if let Some(outcome) = self.outcome.get() {
            return Some(outcome.clone());
        }
        self.close();
        let outcome = match self.mark() {
            Ok(event) => event.poll()?,
            Err(_) => self.stream.finish(),
        };
        Some(self.outcome.get_or_init(|| outcome).clone())
    }

    fn profile(&self) -> Result<Profile> {
        Err(Error::unsupported("a batch of commands has no times"))
    }
}
