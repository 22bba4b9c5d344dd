//! Walks an operation's ordered list of implementations.

use super::plan::{Chosen, Implementation, Request};
use crate::op::{Op, Operands};
use crate::{Context, Error, ErrorKind, Result, verbose};

/// Gives the constants the layout that suits all sizes of `op` on this device, and `op` with them.
#[cfg_attr(not(gpu), allow(unused_variables, reason = "the CPU packs its own"))]
pub(crate) fn settle(
    context: &Context,
    op: &mut Op,
    constants: &mut Operands<Vec<u8>>,
) -> Result<()> {
    #[cfg(gpu)]
    if context.device().backend() != crate::Backend::NativeCpu {
        super::gpu::settle_weights(op, constants)?;
    }
    Ok(())
}

/// The first implementation that accepts.
pub(crate) fn choose(request: &Request<'_>) -> Result<Chosen> {
    let implementations = match request.context.device().backend() {
        #[cfg(cpu)]
        crate::Backend::NativeCpu => super::cpu::implementations(request.op),
        #[cfg(gpu)]
        crate::Backend::OpenCl | crate::Backend::LevelZero => super::gpu::implementations(request)?,
        #[cfg(not(all(cpu, gpu)))]
        _ => Vec::new(),
    };
    first_to_accept(request, implementations)
}

pub(super) fn first_to_accept(
    request: &Request<'_>,
    implementations: Vec<Implementation<'_>>,
) -> Result<Chosen> {
    let (op, device) = (request.op, request.context.device());
    let mut reasons = String::new();
    for Implementation { name, prepare } in implementations {
        match prepare(request) {
            Ok(plan) => {
                verbose::log(format_args!("{name} runs `{op}` on {device}"));
                return Ok((name, plan));
            }
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                verbose::log(format_args!("{name} declines: {error}"));
                reasons += &format!("\n  {name}: {error}");
            }
            Err(error) => return Err(error.during(format_args!("preparing {name}"))),
        }
    }
    let colon = if reasons.is_empty() { "" } else { ":" };
    Err(Error::unsupported(format!(
        "{device} has no implementation of `{op}`{colon}{reasons}"
    )))
}
