//! Walks an operation's ordered list of implementations.

use std::sync::Arc;

use super::plan::{Implementation, Plan, Request};
use crate::{Backend, Error, ErrorKind, Result, verbose};

fn implementations<'a>(request: &Request<'a>) -> Vec<Implementation<'a>> {
    match request.context.device().backend() {
        #[cfg(cpu)]
        Backend::NativeCpu => super::cpu::implementations(request.op),
        #[cfg(gpu)]
        Backend::OpenCl | Backend::LevelZero => super::gpu::implementations(request.op),
        #[cfg(not(all(cpu, gpu)))]
        _ => Vec::new(),
    }
}

/// The first implementation that accepts, with its name.
pub(crate) fn choose(request: &Request<'_>) -> Result<(&'static str, Arc<dyn Plan>)> {
    let (op, device) = (request.op, request.context.device());
    let mut reasons = String::new();
    for Implementation { name, prepare } in implementations(request) {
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
