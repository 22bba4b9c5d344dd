//! Primitives: choose an implementation and prepare it once, then execute it often.

mod binding;
mod recording;
mod sizes;
mod sparse;
#[cfg(all(test, cpu))]
mod tests;

use std::fmt;
use std::sync::Arc;

use binding::{Slot, bind};
pub use recording::Recording;
use sizes::Variants;
pub use sparse::SparseState;

use crate::compute::plan::{Plan, Request};
use crate::op::{Arg, Op, Operand, Operands};
use crate::{Context, Error, Event, Memory, Queue, Result, compute, verbose};

/// An operation prepared for one context. Any thread may execute it, on any queue of that context.
///
/// ```
/// # #[cfg(any(feature = "seq", feature = "tbb"))] {
/// use primula::op::{Arg, Op};
/// use primula::{Device, Primitive, Queue};
///
/// let queue = Queue::new(&Device::cpu()?)?;
/// let op: Op = "matmul src=f32:1x2 weights=f32:2x2 dst=f32:1x2 post=relu".parse()?;
/// let weights = queue.upload(&[1.0_f32, -1.0, 2.0, -2.0])?;
/// let layer = Primitive::with_constants(&queue, op, &[(Arg::Weights, &weights)])?;
///
/// let (src, dst) = (queue.upload(&[3.0_f32, 4.0])?, queue.upload(&[0.0_f32; 2])?);
/// layer.execute(&queue, &[(Arg::SRC, &src), (Arg::Dst, &dst)], &[])?;
/// assert_eq!(queue.to_vec::<f32>(&dst)?, [11.0, 0.0]);
/// # }
/// # Ok::<(), primula::Error>(())
/// ```
#[derive(Clone)]
pub struct Primitive {
    op: Op,
    context: Context,
    implementation: &'static str,
    /// None when no output has an element.
    plan: Option<Arc<dyn Plan>>,
    /// The operands that each execution names.
    slots: Vec<Slot>,
    /// Copies of the constants that the plan has no form of its own for.
    constants: Vec<(Arg, Memory)>,
    /// If the operation has variables. The plan is then that of size 1.
    variants: Option<Arc<Variants>>,
}

impl Primitive {
    /// Prepares `op` for the context of `queue`.
    ///
    /// # Errors
    /// Names the operand of an invalid `op`, or says why each implementation declined.
    pub fn new(queue: &Queue, op: impl Into<Op>) -> Result<Self> {
        Self::with_constants(queue, op, &[])
    }

    /// Prepares `op` with inputs that never change, such as weights, which are then packed once.
    ///
    /// They are copied, from any address, by commands of `queue` before this returns, and are not
    /// named again at execution. A sparse matrix's [`Arg::RowOffsets`] and [`Arg::ColumnIndices`]
    /// must be here.
    pub fn with_constants(
        queue: &Queue,
        op: impl Into<Op>,
        constants: &[(Arg, &Memory)],
    ) -> Result<Self> {
        Self::prepare(queue, op.into(), constants, false)
    }

    fn prepare(queue: &Queue, op: Op, given: &[(Arg, &Memory)], single_use: bool) -> Result<Self> {
        op.validate()?;
        queue.context().require_home()?;
        let signature = op.signature();
        let is_constant = |it: &Operand| given.iter().any(|constant| constant.0 == it.arg);
        let mut outputs = signature.iter().filter(|it| it.is_output());
        if let Some(Operand { arg, .. }) = outputs.clone().find(|it| is_constant(it)) {
            return Err(Error::invalid(format!(
                "{arg}: the result cannot be a constant"
            )));
        }
        if let Some(Operand { arg, desc, .. }) = signature
            .iter()
            .find(|it| is_constant(it) && it.desc.has_variables())
        {
            return Err(Error::invalid(format!(
                "{arg}: {desc} has a variable, so it cannot be a constant"
            )));
        }
        let has_work = outputs.any(|it| !it.desc.is_empty());
        let slots = signature.into_iter().map(Slot::new);
        let (fixed, slots): (Vec<_>, Vec<_>) = slots.partition(|slot| is_constant(&slot.operand));
        let fixed: Vec<_> = fixed.into_iter().map(Slot::at_any_address).collect();
        let copies = bind(&fixed, given)?.0.into_iter();
        let copies = copies.map(|(arg, memory)| Ok((arg, queue.to_vec::<u8>(&memory)?)));
        let mut copies = Operands(copies.collect::<Result<_>>()?);
        if let Op::SparseMatmul(op) = &op {
            let structure = |arg| {
                copies.get(arg).ok_or_else(|| {
                    Error::invalid(format!("{arg}: pass it as a constant, to be inspected"))
                })
            };
            let offsets = structure(Arg::RowOffsets)?;
            op.matrix
                .check_structure(offsets, structure(Arg::ColumnIndices)?)?;
        }

        let context = queue.context().clone();
        let (mut implementation, mut plan, mut constants) = ("empty", None, Vec::new());
        let (variables, mut settled) = (op.variables(), op.clone());
        if has_work {
            compute::settle(&context, &mut settled, &mut copies)?;
            let ones = Vec::from_iter(variables.iter().map(|&name| (name, 1)));
            let smallest = settled.with_sizes(&ones)?;
            smallest.validate()?;
            let request = Request {
                op: &smallest,
                context: &context,
                constants: &copies,
                single_use,
                template: (!variables.is_empty()).then_some(&settled),
            };
            let core = queue.take_core();
            let (name, chosen) = compute::choose(&request)?;
            drop(core);
            for (arg, bytes) in copies.0.iter().filter(|(arg, _)| !chosen.keeps(*arg)) {
                constants.push((*arg, queue.upload_private(bytes)?));
            }
            (implementation, plan) = (name, Some(chosen));
        }
        Ok(Self {
            op,
            context,
            implementation,
            plan,
            slots,
            constants,
            variants: (!variables.is_empty()).then(|| Arc::new(Variants::new(variables, settled))),
        })
    }

    /// What it computes.
    pub fn op(&self) -> &Op {
        &self.op
    }

    /// The name of the implementation that was chosen. Names may change between releases.
    pub fn implementation(&self) -> &str {
        self.implementation
    }

    /// The bytes of scratch memory that an execution uses. They were reserved when it was prepared.
    pub fn workspace_bytes(&self) -> usize {
        self.plan.as_ref().map_or(0, |plan| plan.workspace_bytes())
    }

    /// Submits the operation to `queue`, to run after the events in `after`.
    ///
    /// `operands` names each [operand](Op::operands) that is not a constant. An output may
    /// overlap no other operand, except that eltwise, binary, select, sum, softmax, normalisation
    /// and rotary work in place on a source with the same descriptor.
    ///
    /// # Errors
    /// Names an operand that is missing, too small, misaligned, overlapping or out of the queue's
    /// reach. Nothing was submitted then.
    pub fn execute(
        &self,
        queue: &Queue,
        operands: &[(Arg, &Memory)],
        after: &[Event],
    ) -> Result<Event> {
        let operands = self.bound(queue, operands)?;
        let Some(plan) = self.plan.clone() else {
            return queue.command().after(after).marker();
        };
        if verbose::enabled() {
            let label = format!("{} for `{}`", self.implementation, self.op);
            return queue.timed(label, after, |after| plan.submit(queue, operands, after));
        }
        plan.submit(queue, operands, after)
    }

    /// The checked operands, then the constants.
    fn bound(&self, queue: &Queue, operands: &[(Arg, &Memory)]) -> Result<Operands<Memory>> {
        if *queue.context() != self.context {
            let context = &self.context;
            return Err(Error::invalid(format!(
                "the primitive was prepared in {context:?}, but this is a {queue:?}"
            )));
        }
        self.require_sizes()?;
        self.context.require_home()?;
        let mut operands = bind(&self.slots, operands)?;
        for (arg, memory) in &operands.0 {
            queue.check_operand(arg, memory)?;
        }
        operands.0.extend(self.constants.iter().cloned());
        Ok(operands)
    }

    /// The bytes of an operand that each execution names.
    pub(crate) fn operand_bytes(&self, arg: Arg) -> Option<usize> {
        let slot = self.slots.iter().find(|slot| slot.operand.arg == arg);
        slot.map(|slot| slot.bytes)
    }
}

impl fmt::Debug for Primitive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} for `{}` in {:?}",
            self.implementation, self.op, self.context
        )
    }
}
