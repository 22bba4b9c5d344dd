//! Fills, by a driver or on the host.

#![allow(unsafe_code)]

use bytemuck::Pod;

use super::work::{Nature, Work};
use crate::hal::driver::{Operation, Value};
use crate::{Command, Error, Event, Memory, Result};

const MAX_PATTERN_BYTES: usize = 16;

impl Command<'_> {
    /// Repeats `value` over `destination`. The value has 1, 2, 4, 8 or 16 bytes, and the
    /// destination's address and size are multiples of that.
    pub fn fill<T: Pod>(self, destination: &Memory, value: T) -> Result<Event> {
        self.fill_bytes(destination, bytemuck::bytes_of(&value))
    }

    pub(crate) fn fill_bytes(self, destination: &Memory, pattern: &[u8]) -> Result<Event> {
        destination.require_writable()?;
        let (size, len) = (pattern.len(), destination.len());
        if !size.is_power_of_two() || size > MAX_PATTERN_BYTES {
            return Err(Error::invalid(format!(
                "a pattern has 1, 2, 4, 8 or 16 bytes, not {size}"
            )));
        }
        if !(len | destination.as_ptr().addr()).is_multiple_of(size) {
            return Err(Error::invalid(format!(
                "the address and size of {destination:?}, are not multiples of the pattern's {size}"
            )));
        }
        let (queue, pattern) = (self.queue, Value::new(pattern));
        let span = destination.span(queue.context());
        let command = self.works_on(destination);
        match &queue.lane.stream {
            _ if len == 0 => command.marker(),
            Some(stream) if span.block.is_some() => {
                let fill = Operation::Fill {
                    destination: span,
                    pattern,
                };
                command.submit(Work::Device(stream.clone(), fill))
            }
            _ => {
                if !destination.is_host_accessible() {
                    queue.check_operand("destination", destination)?;
                }
                command.on_host(Nature::Computation, move || {
                    // SAFETY: the host can reach the span, and the command keeps it allocated.
                    unsafe { fill_host(span.pointer().cast(), len, pattern.bytes()) };
                    Ok(())
                })
            }
        }
    }
}

/// # Safety
/// `start` is writable for `len` bytes, a non-zero multiple of the pattern's size.
unsafe fn fill_host(start: *mut u8, len: usize, pattern: &[u8]) {
    /// The filled start is copied onward in pieces that stay in the first-level cache.
    const PIECE: usize = 16 << 10;
    // SAFETY: each copy ends within `len`, and reads only bytes already filled.
    unsafe {
        start.copy_from_nonoverlapping(pattern.as_ptr(), pattern.len());
        let mut filled = pattern.len();
        while filled < len {
            let piece = filled.min(PIECE).min(len - filled);
            start.add(filled).copy_from_nonoverlapping(start, piece);
            filled += piece;
        }
    }
}
