//! Checks the memory that is given for each operand.

use crate::op::{Arg, Op, Operands};
use crate::tensor::TensorDesc;
use crate::{Error, Memory, Result};

/// An operand that the caller has to name.
#[derive(Clone)]
pub(super) struct Slot {
    pub arg: Arg,
    desc: TensorDesc,
    bytes: usize,
    may_be_dst: bool,
    /// What its address is a multiple of.
    alignment: usize,
}

impl Slot {
    pub fn new(op: &Op, arg: Arg, desc: TensorDesc) -> Self {
        let may_be_dst = arg == Arg::Dst || op.works_in_place(arg);
        Self {
            arg,
            desc,
            bytes: desc.size_in_bytes(),
            may_be_dst,
            alignment: desc.data_type().size(),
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
        let Self {
            arg, desc, bytes, ..
        } = self;
        let size = self.alignment;
        let fault = if memory.len() < *bytes {
            format!("{desc} needs {bytes} bytes, not {}", memory.len())
        } else if *bytes > 0 && !memory.as_ptr().addr().is_multiple_of(size) {
            format!(
                "{:p} is not aligned to the {size} bytes of an element",
                memory.as_ptr()
            )
        } else if *arg == Arg::Dst {
            memory
                .require_writable()
                .map_err(|error| error.during(arg))?;
            return memory.slice(..*bytes);
        } else {
            return memory.as_input().slice(..*bytes);
        };
        Err(Error::invalid(format!("{arg}: {fault}")))
    }

    /// Whether writing `dst` can change this input. Views that interleave, such as two ranges of
    /// the columns of one matrix, share a span but no element.
    fn clashes(&self, memory: &Memory, dst_slot: &Self, dst: &Memory) -> bool {
        let (start, dst_start) = (memory.as_ptr().addr(), dst.as_ptr().addr());
        if self.bytes == 0
            || start >= dst_start + dst.len()
            || dst_start >= start + memory.len()
            || (self.may_be_dst && start == dst_start)
        {
            return false;
        }
        let interleave = |period: usize| {
            let offset = (start % period + period - dst_start % period) % period;
            let [width, dst_width] = [self, dst_slot].map(|slot| slot.width_within(period));
            dst_width <= offset && offset + width <= period
        };
        let mut periods = dst_slot.byte_steps().map(|(_, step)| step);
        !periods.any(|period| period > 0 && interleave(period))
    }

    fn byte_steps(&self) -> impl Iterator<Item = (usize, usize)> {
        let size = self.desc.data_type().size();
        let axes = self.desc.dims().iter().zip(self.desc.strides());
        axes.map(move |(&dim, &stride)| (dim, stride * size))
    }

    /// The bytes that the operand spans when addresses are taken modulo `period`.
    fn width_within(&self, period: usize) -> usize {
        let extents = self
            .byte_steps()
            .map(|(dim, step)| dim.saturating_sub(1) * (step % period));
        extents.sum::<usize>() + self.desc.data_type().size()
    }
}

/// The memory of each slot, cut to size; all but `dst`, which is last, read-only.
pub(super) fn bind(slots: &[Slot], given: &[(Arg, &Memory)]) -> Result<Operands<Memory>> {
    let refuse = |arg: Arg, fault: &str| {
        let names: Vec<String> = slots.iter().map(|slot| slot.arg.to_string()).collect();
        Error::invalid(format!(
            "{arg}: {fault}; the operands here are: {}",
            names.join(", ")
        ))
    };
    for (place, (arg, _)) in given.iter().enumerate() {
        if slots.iter().all(|slot| slot.arg != *arg) {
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
        let found = given.iter().find(|operand| operand.0 == slot.arg);
        let (_, memory) = found.ok_or_else(|| refuse(slot.arg, "is missing"))?;
        bound.push((slot.arg, slot.cut(memory)?));
    }
    if let (Some(dst_slot), Some((Arg::Dst, dst))) = (slots.last(), bound.last())
        && !dst.is_empty()
        && let Some((slot, _)) = slots
            .iter()
            .zip(&bound)
            .find(|(slot, it)| slot.clashes(&it.1, dst_slot, dst))
    {
        return Err(Error::invalid(format!("dst: overlaps {}", slot.arg)));
    }
    Ok(Operands(bound))
}
