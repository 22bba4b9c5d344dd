//! The reference as the last resort: it takes every valid operation, on one thread.

use std::slice;
use std::sync::Arc;

use super::kernel::{Execution, Kernel, plan};
use crate::Result;
use crate::compute::plan::{Plan, Request};
use crate::op::{Op, Operands};
use crate::reference::{Reader, Reference};

struct Plain(Op);

pub(super) fn prepare(request: &Request<'_>) -> Result<Arc<dyn Plan>> {
    plan(Plain(request.op.clone()))
}

impl Kernel for Plain {
    unsafe fn run(&self, execution: &Execution<'_>) {
        // Elements are borrowed one at a time, because an output may be a source too.
        let readers = self.0.operands().into_iter().map(|(arg, desc)| {
            let (start, data_type) = (execution.operand(arg), desc.data_type());
            let (size, bits) = (data_type.size(), data_type.bits());
            let read = move |offset: usize| {
                // SAFETY: the reference asks only for offsets within the descriptor.
                let bytes = unsafe { slice::from_raw_parts(start.at(offset * bits / 8), size) };
                data_type.read(bytes, offset * bits % 8 / bits)
            };
            (arg, Box::new(read) as Reader)
        });
        let mut reference = Reference::with_readers(&self.0, Operands(readers.collect()));
        // `dst`, which may overwrite a source, comes last.
        for (arg, desc) in self.0.outputs() {
            let (start, data_type) = (execution.operand(arg), desc.data_type());
            let size = data_type.size();
            reference.for_each(arg, |offset, value| {
                // SAFETY: as above.
                let element = unsafe { slice::from_raw_parts_mut(start.at(offset * size), size) };
                data_type.write(element, 0, value);
            });
        }
    }
}
