//! What an implementation is asked, and what it provides.

use std::sync::Arc;

use crate::op::{Arg, Op, Operands};
use crate::runtime::Sequence;
use crate::{Context, Event, Memory, Queue, Result};

/// What an implementation is asked to prepare.
pub(crate) struct Request<'a> {
    /// Valid, and some output is not empty. Other operands may be.
    pub op: &'a Op,
    pub context: &'a Context,
    /// Host copies of the operands that never change. The structure of a sparse matrix is always
    /// here, and has been checked.
    pub constants: &'a Operands<Vec<u8>>,
    /// The plan will run once, so that inspecting the constants does not pay.
    pub single_use: bool,
    /// The operation with variables that `op` is one size of.
    pub template: Option<&'a Op>,
}

/// `Error::unsupported` declines with a reason; any other error ends the search.
pub(super) type Prepare<'a> = Box<dyn Fn(&Request<'_>) -> Result<Arc<dyn Plan>> + 'a>;

/// A plan, after the name of its implementation.
pub(crate) type Chosen = (&'static str, Arc<dyn Plan>);

/// One entry of an operation's ordered list.
pub(super) struct Implementation<'a> {
    pub name: &'static str,
    pub prepare: Prepare<'a>,
}

/// A prepared implementation. Several threads may submit it at once, to different queues of its context.
pub(crate) trait Plan: Send + Sync {
    /// Whether the plan keeps its own form of this constant. Those that it does not keep are
    /// copied to the device once, and arrive in `submit` like any operand.
    fn keeps(&self, _constant: Arg) -> bool {
        false
    }

    /// The bytes of scratch memory that an execution uses.
    fn workspace_bytes(&self) -> usize {
        0
    }

    /// The same sparse product with another `alpha` and `beta`, if that needs no new inspection.
    fn with_factors(&self, _alpha: f64, _beta: f64) -> Option<Arc<dyn Plan>> {
        None
    }

    /// A plan for another size of the template, which shares what this one has packed or compiled.
    /// None if there is nothing to share, so that any implementation may take that size.
    fn resized(&self, _request: &Request<'_>, _name: &'static str) -> Option<Result<Chosen>> {
        None
    }

    /// Adds the work to `sequence`, with scratch memory of its own. The operands are as for `submit`.
    fn record(
        self: Arc<Self>,
        queue: &Queue,
        operands: Operands<Memory>,
        sequence: &mut Sequence,
    ) -> Result<()>;

    /// Starts the work. The operands are complete, large enough, aligned to their elements and
    /// reachable from the queue. Each has exactly its descriptor's size, and inputs are
    /// read-only. The event must cover all of the work.
    fn submit(
        self: Arc<Self>,
        queue: &Queue,
        operands: Operands<Memory>,
        after: &[Event],
    ) -> Result<Event>;
}
