//! What a command does, and what it needs of the process to do that.

use std::sync::Arc;

use crate::hal::cores::{self, Core};
use crate::hal::driver::{Operation, Stream};
use crate::hal::exit::{self, Delay, Until};
use crate::hal::fork::{self, Hold};
use crate::hal::limit::QUEUES;
use crate::{Error, ErrorKind, Result};

use super::node::Origin;

pub(super) enum Work {
    Host(Nature, Box<dyn FnOnce() -> Result<()> + Send>),
    Device(Arc<dyn Stream>, Operation),
}

impl Work {
    pub(super) fn marker() -> Self {
        Self::Host(Nature::Marker, Box::new(|| Ok(())))
    }

    /// Stands in for what a child cannot finish.
    pub(super) fn left_behind() -> Self {
        Self::Host(Nature::Marker, Box::new(|| Err(left_behind())))
    }

    pub(super) fn nature(&self) -> Nature {
        match self {
            Self::Host(nature, _) => *nature,
            Self::Device(..) => Nature::Chore,
        }
    }
}

pub(super) fn left_behind() -> Error {
    let why = "the command stayed behind in the parent when this process was forked";
    Error::new(ErrorKind::Execution, why)
}

/// The kinds of work for the host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nature {
    /// A user's host task. It may block for good, and have effects that a child must not repeat.
    Task,
    /// A user's native kernel.
    Kernel,
    /// primula's own work on memory. It waits for nothing, so `fork` and `exit` can wait for it.
    Computation,
    /// The same, over at once.
    Marker,
    /// primula's own work, which may wait for a driver or for other commands.
    Chore,
}

/// What work has while it runs.
pub(super) struct Admission {
    _delay: Option<Delay>,
    _hold: Option<Hold>,
    _core: Option<Core>,
}

impl Nature {
    pub(super) fn needs_core(self) -> bool {
        matches!(self, Self::Kernel | Self::Computation)
    }

    /// Waits until work of this nature may run on this thread.
    pub(super) fn admit(self, origin: Origin) -> Admission {
        let _core = self.needs_core().then(|| origin.take_core());
        let is_bounded = matches!(self, Self::Computation | Self::Marker);
        Admission {
            _hold: is_bounded.then(fork::hold),
            _delay: is_bounded.then(|| exit::delay(Until::Done)),
            _core,
        }
    }
}

impl Origin {
    /// A blocking queue runs on its callers' threads. How many of those there are is the
    /// program's choice, so only a variable holds them back.
    pub(super) fn take_core(self) -> Core {
        let limit = match self.blocking {
            true => QUEUES.asked(),
            false => QUEUES.cores(),
        };
        cores::take(self.share(), limit)
    }
}
