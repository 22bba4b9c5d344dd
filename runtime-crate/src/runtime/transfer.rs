//! Blocking copies between any two memories, through the host where they must.

#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::Pod;

use super::work::Nature;
use crate::hal::driver::{Operation, Span, Stream};
use crate::hal::memory::HostBlock;
use crate::{Context, Error, Memory, Queue, Result};

/// A copy between devices passes through this much host memory at a time.
const STAGING_BYTES: usize = 16 << 20;

/// A stream to prefer for one context's memory. An adopted one may hold the caller's own work.
pub(super) type Preferred = Option<(Context, Arc<dyn Stream>)>;

impl Queue {
    /// Copies `data` to the start of `destination`, as a command, and waits for it.
    pub fn write<T: Pod>(&self, destination: &Memory, data: &[T]) -> Result<()> {
        destination.require_writable()?;
        // SAFETY: the copy only reads `data`, and ends before this call does.
        let source = unsafe { Memory::from_raw(data.as_ptr().cast(), size_of_val(data)) }?;
        self.copy_blocking(&destination.slice(..source.len())?, &source)
    }

    /// Fills `data` from the start of `source`, as a command, and waits for it.
    pub fn read<T: Pod>(&self, source: &Memory, data: &mut [T]) -> Result<()> {
        // SAFETY: any bytes are a valid `T`, and the copy ends before this call does.
        let destination = unsafe { Memory::from_raw(data.as_mut_ptr().cast(), size_of_val(data)) }?;
        self.copy_blocking(&destination, &source.slice(..destination.len())?)
    }

    /// [`Self::read`] of as many whole elements as `source` holds.
    pub fn to_vec<T: Pod>(&self, source: &Memory) -> Result<Vec<T>> {
        let mut data = room_for(source.len())?;
        self.read(source, &mut data).map(|()| data)
    }

    fn copy_blocking(&self, destination: &Memory, source: &Memory) -> Result<()> {
        let command = self.command().works_on(destination);
        let copy = || copy_now(destination, source, &self.preferred());
        let command = command.works_on(&source.as_input());
        command.run_here(Nature::Chore, copy).map(drop)
    }

    pub(super) fn preferred(&self) -> Preferred {
        self.lane
            .stream
            .clone()
            .map(|stream| (self.context.clone(), stream))
    }
}

/// A vector to copy into, of as many whole elements as `bytes` holds.
pub(super) fn room_for<T: Pod>(bytes: usize) -> Result<Vec<T>> {
    let (mut data, count) = (Vec::new(), bytes / size_of::<T>().max(1));
    data.try_reserve_exact(count)
        .map_err(|_| Error::out_of_memory(format!("the host cannot allocate {bytes} bytes")))?;
    data.resize(count, T::zeroed());
    Ok(data)
}

/// The stream that reaches `memory`, unless the host can simply do so itself.
fn route(memory: &Memory, preferred: &Preferred) -> Result<Preferred> {
    let Some(context) = memory.context() else {
        return Ok(None);
    };
    Ok(match preferred {
        Some((own, _)) if own == context => preferred.clone(),
        _ if memory.is_host_accessible() => None,
        _ => context
            .transfer_stream()?
            .map(|stream| (context.clone(), stream)),
    })
}

/// Whether [`copy_now`] is the host's own work, or waits for a driver.
pub(super) fn nature_of_copy(destination: &Memory, source: &Memory, by: &Preferred) -> Nature {
    match by.is_none() && destination.is_host_accessible() && source.is_host_accessible() {
        true => Nature::Computation,
        false => Nature::Chore,
    }
}

fn run(stream: Arc<dyn Stream>, destination: Span, source: Span) -> Result<()> {
    let copy = Operation::Copy {
        destination,
        source,
    };
    // SAFETY: the operation outlives the wait.
    unsafe { stream.submit(&copy, &[]) }?.wait()
}

/// Copies between memories of one size, at once. The caller has ordered the copy.
pub(super) fn copy_now(destination: &Memory, source: &Memory, preferred: &Preferred) -> Result<()> {
    if source.is_empty() {
        return Ok(());
    }
    match (route(destination, preferred)?, route(source, preferred)?) {
        (None, None) => {
            // SAFETY: the host can reach both, and they have the same size.
            unsafe { std::ptr::copy(source.as_ptr(), destination.as_ptr(), source.len()) };
            Ok(())
        }
        (Some((context, stream)), None) | (None, Some((context, stream))) => {
            run(stream, destination.span(&context), source.span(&context))
        }
        (Some(_), Some(_)) => {
            let room = source.len().min(STAGING_BYTES);
            let staging = Memory::private(Arc::new(HostBlock::new(room)?), None, room);
            (0..source.len())
                .step_by(STAGING_BYTES)
                .try_for_each(|start| {
                    let end = source.len().min(start + STAGING_BYTES);
                    let staging = staging.slice(..end - start)?;
                    copy_now(&staging, &source.slice(start..end)?, preferred)?;
                    copy_now(&destination.slice(start..end)?, &staging, preferred)
                })
        }
    }
}
