//! Executions that are checked once, and replayed as one command.

use std::collections::HashSet;
use std::fmt;

use super::Primitive;
use crate::op::Arg;
use crate::runtime::Sequence;
use crate::{Error, Event, Memory, Queue, Result};

/// A list of executions with their operands, to run again and again.
///
/// It holds the places of the operands, not their contents: each replay reads what is there then.
///
/// ```
/// # #[cfg(any(feature = "seq", feature = "tbb"))] {
/// use primula::op::{Arg, Op};
/// use primula::{Device, Primitive, Queue, Recording};
///
/// let queue = Queue::new(&Device::cpu()?)?;
/// let square = Primitive::new(&queue, "eltwise kind=square src=f32:1".parse::<Op>()?)?;
/// let x = queue.upload(&[2.0_f32])?;
/// let mut recording = Recording::new(&queue);
/// for _ in 0..2 {
///     recording.add(&square, &[(Arg::SRC, &x), (Arg::Dst, &x)])?;
/// }
/// recording.replay(&queue, &[])?;
/// recording.replay(&queue, &[])?;
/// assert_eq!(queue.to_vec::<f32>(&x)?, [65536.0]);
/// # }
/// # Ok::<(), primula::Error>(())
/// ```
pub struct Recording {
    queue: Queue,
    sequence: Sequence,
    operands: Vec<Memory>,
    /// The address and size of each of those, and whether it is written.
    known: HashSet<(usize, usize, bool)>,
}

impl Recording {
    /// An empty recording for the context of `queue`.
    pub fn new(queue: &Queue) -> Self {
        let (sequence, operands, known) = Default::default();
        Self {
            queue: queue.clone(),
            sequence,
            operands,
            known,
        }
    }

    /// Adds an execution, which will follow those before it. Nothing runs now.
    ///
    /// # Errors
    /// Those of [`Primitive::execute`]. The recording is unchanged then.
    pub fn add(&mut self, primitive: &Primitive, operands: &[(Arg, &Memory)]) -> Result<()> {
        let operands = primitive.bound(&self.queue, operands)?;
        let Some(plan) = primitive.plan.clone() else {
            return Ok(());
        };
        plan.record(&self.queue, operands.clone(), &mut self.sequence)?;
        // The sequence holds the constants, and nothing else can reach them.
        for (slot, (_, memory)) in primitive.slots.iter().zip(operands.0) {
            let place = (
                memory.as_ptr().addr(),
                memory.len(),
                slot.operand.is_output(),
            );
            if self.known.insert(place) {
                self.operands.push(memory);
            }
        }
        Ok(())
    }

    /// Submits all executions as one command, to run after the events in `after`.
    pub fn replay(&self, queue: &Queue, after: &[Event]) -> Result<Event> {
        let context = self.queue.context();
        if queue.context() != context {
            return Err(Error::invalid(format!(
                "the recording was made in {context:?}, but this is a {queue:?}"
            )));
        }
        let command = queue.command().after(after);
        let command = self
            .operands
            .iter()
            .fold(command, |it, memory| it.works_on(memory));
        command.run_all(&self.sequence)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "recording in {:?}", self.queue.context())
    }
}
