//! Checks the memory that is given for each operand.

use crate::op::{Arg, Operand, Operands};
use crate::{Error, Memory, Result};

/// An operand that the caller has to name.
#[derive(Clone)]
pub(super) struct Slot {
    pub operand: Operand,
    pub bytes: usize,
    /// What its address is a multiple of.
    alignment: usize,
}

impl Slot {
    pub fn new(operand: Operand) -> Self {
        Self {
            operand,
            bytes: operand.desc.size_in_bytes(),
            alignment: operand.desc.data_type().size(),
        }
    }

    /// For a constant, which is copied byte by byte.
    pub fn at_any_address(self) -> Self {
        Self {
            alignment: 1,
            ..self
        }
    }

    /// The part of `memory` that the operand covers.
    fn cut(&self, memory: &Memory) -> Result<Memory> {
        let Operand { arg, desc, .. } = &self.operand;
        let (bytes, size) = (self.bytes, self.alignment);
        let fault = if memory.len() < bytes {
            format!("{desc} needs {bytes} bytes, not {}", memory.len())
        } else if bytes > 0 && !memory.as_ptr().addr().is_multiple_of(size) {
            format!(
                "{:p} is not aligned to the {size} bytes of an element",
                memory.as_ptr()
            )
        } else if self.operand.is_output() {
            memory
                .require_writable()
                .map_err(|error| error.during(arg))?;
            return memory.slice(..bytes);
        } else {
            return memory.as_input().slice(..bytes);
        };
        Err(Error::invalid(format!("{arg}: {fault}")))
    }

    /// Whether writing `output` can change this operand. Views that interleave, such as two ranges
    /// of the columns of one matrix, share a span but no element.
    fn clashes(&self, memory: &Memory, output_slot: &Self, output: &Memory) -> bool {
        let (start, output_start) = (memory.as_ptr().addr(), output.as_ptr().addr());
        if self.bytes == 0
            || start >= output_start + output.len()
            || output_start >= start + memory.len()
            || (self.operand.in_place == Some(output_slot.operand.arg) && start == output_start)
        {
            return false;
        }
        if self.operand.desc.data_type().bits() < 8 {
            return true;
        }
        let interleave = |period: usize| {
            let offset = (start % period + period - output_start % period) % period;
            let [width, output_width] = [self, output_slot].map(|slot| slot.width_within(period));
            output_width <= offset && offset + width <= period
        };
        let mut periods = output_slot.byte_steps().map(|(_, step)| step);
        !periods.any(|period| period > 0 && interleave(period))
    }

    fn byte_steps(&self) -> impl Iterator<Item = (usize, usize)> {
        let size = self.operand.desc.data_type().size();
        let axes = self
            .operand
            .desc
            .dims()
            .iter()
            .zip(self.operand.desc.strides());
        axes.map(move |(&dim, &stride)| (dim, stride * size))
    }

    /// The bytes that the operand spans when addresses are taken modulo `period`.
    fn width_within(&self, period: usize) -> usize {
        let extents = self
            .byte_steps()
            .map(|(dim, step)| dim.saturating_sub(1) * (step % period));
        extents.sum::<usize>() + self.operand.desc.data_type().size()
    }
}

/// The memory of each slot, cut to size; that of inputs read-only, which is how commands
/// know what they write.
pub(super) fn bind(slots: &[Slot], given: &[(Arg, &Memory)]) -> Result<Operands<Memory>> {
    let refuse = |arg: Arg, fault: &str| {
        let names: Vec<String> = slots
            .iter()
            .map(|slot| slot.operand.arg.to_string())
            .collect();
        Error::invalid(format!(
            "{arg}: {fault}; the operands here are: {}",
            names.join(", ")
        ))
    };
    for (place, (arg, _)) in given.iter().enumerate() {
        if slots.iter().all(|slot| slot.operand.arg != *arg) {
            return Err(refuse(
                *arg,
                "is a constant, or no operand of this operation",
            ));
        }
        if given[..place].iter().any(|earlier| earlier.0 == *arg) {
            return Err(refuse(*arg, "is named twice"));
        }
    }
    let mut bound = Vec::with_capacity(slots.len() + 2);
    for slot in slots {
        let found = given.iter().find(|operand| operand.0 == slot.operand.arg);
        let (_, memory) = found.ok_or_else(|| refuse(slot.operand.arg, "is missing"))?;
        bound.push((slot.operand.arg, slot.cut(memory)?));
    }
    check_overlaps(slots, &bound)?;
    Ok(Operands(bound))
}

/// Outputs follow the inputs, so each need only be held against the operands before it.
fn check_overlaps(slots: &[Slot], bound: &[(Arg, Memory)]) -> Result<()> {
    for (place, (slot, (arg, output))) in slots.iter().zip(bound).enumerate() {
        if slot.operand.is_output()
            && !output.is_empty()
            && let Some((_, (other, _))) = slots[..place]
                .iter()
                .zip(bound)
                .find(|(earlier, it)| earlier.clashes(&it.1, slot, output))
        {
            return Err(Error::invalid(format!("{arg}: overlaps {other}")));
        }
    }
    Ok(())
}
