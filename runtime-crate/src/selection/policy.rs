//! Execution policies: where an operation runs.

use crate::{Backend, Context, Device, Error, Memory, Queue, Result};

/// Says where an operation runs, without the caller having to keep a queue.
///
/// All but [`Policy::Queue`] use their context's one [cached queue](Context::queue), so successive
/// calls stay in order.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Policy {
    /// Where the operands are. Plain host memory means the native CPU.
    #[default]
    Par,
    /// On [`Device::preferred`].
    Device,
    /// On [`Device::cpu`].
    Host,
    /// On this queue.
    Queue(Queue),
}

impl From<&Queue> for Policy {
    fn from(queue: &Queue) -> Self {
        Self::Queue(queue.clone())
    }
}

impl Policy {
    /// The queue for an operation on these named operands.
    ///
    /// # Errors
    /// Names operands that are on different devices, or that the queue's device cannot reach.
    pub fn resolve(&self, operands: &[(&str, &Memory)]) -> Result<Queue> {
        let queue = match self {
            Self::Queue(queue) => queue.clone(),
            Self::Device => context_on(&Device::preferred()?, operands)?.queue()?,
            Self::Host => context_on(&Device::cpu()?, operands)?.queue()?,
            Self::Par => common_context(operands)?.queue()?,
        };
        operands
            .iter()
            .try_for_each(|(name, memory)| queue.check_operand(name, memory))?;
        Ok(queue)
    }
}

/// The operands' context on `device`, or else its default one.
fn context_on(device: &Device, operands: &[(&str, &Memory)]) -> Result<Context> {
    let mut contexts = operands.iter().filter_map(|(_, memory)| memory.context());
    contexts
        .find(|context| context.device() == device)
        .cloned()
        .map_or_else(|| device.context(), Ok)
}

fn common_context(operands: &[(&str, &Memory)]) -> Result<Context> {
    let mut placed = operands
        .iter()
        .filter_map(|it| Some((it.0, it.1, it.1.context()?)));
    let Some((first_name, first, context)) = placed.next() else {
        let cpus = Backend::NativeCpu.devices();
        return cpus.map_err(|error| error.during("plain host memory needs the native CPU"))?[0]
            .context();
    };
    let is_native = |context: &Context| context.device().backend() == Backend::NativeCpu;
    let stranger = operands.iter().find(|(_, memory)| match memory.context() {
        Some(other) => other != context && !(is_native(other) && is_native(context)),
        None => !is_native(context) && !memory.is_empty(),
    });
    match stranger {
        None => Ok(context.clone()),
        Some((name, memory)) => Err(Error::invalid(format!(
            "the operands are in different places: `{first_name}` is {}, but `{name}` is {}",
            first.whereabouts(),
            memory.whereabouts()
        ))),
    }
}
