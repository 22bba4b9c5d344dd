//! Fills with patterns of several bytes, by a kernel of our own.
//!
//! Intel's driver misplaces such a fill at an address of 2 modulo 4, and keeps an allocation for
//! each one until its command list is destroyed.

use std::sync::{Arc, Mutex};

use super::context::Context;
use super::program::Program;
use crate::Result;
use crate::hal::driver::{self, Argument, Grid, Input, Operation, Program as _, Span, Value};
use crate::hal::sync::lock_in_parent_only;

const SPIRV: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/spirv/fill.spv"));
const CHUNK_BYTES: usize = 16;
const ITEMS: usize = 64;
/// Beyond this many work-groups, each takes several turns.
const MAX_GROUPS: usize = 1 << 14;

/// The kernel, once a stream has needed it. A kernel holds its context, so the context only knows
/// of it while some stream has it.
#[derive(Default)]
pub(super) struct Filler(Mutex<Option<Arc<dyn driver::Kernel>>>);

impl Filler {
    /// The launch that does `operation`, if that is a fill which one byte cannot describe.
    pub(super) fn launch(
        &self,
        context: &Arc<Context>,
        operation: &Operation,
    ) -> Result<Option<Operation>> {
        let Operation::Fill {
            destination,
            pattern,
        } = operation
        else {
            return Ok(None);
        };
        let pattern = pattern.bytes();
        if pattern.iter().all(|byte| *byte == pattern[0]) {
            return Ok(None);
        }
        let first = destination.address % CHUNK_BYTES;
        let (address, len) = (destination.address - first, first + destination.len);
        let chunks = Span {
            address,
            len,
            ..destination.clone()
        };
        let chunk = pattern.repeat(CHUNK_BYTES / pattern.len());
        let [first, end] = [first, len].map(|place| (place as u64).to_ne_bytes());
        let values = [&first, &end, &chunk[..8], &chunk[8..]].map(Value::new);
        let groups = len.div_ceil(CHUNK_BYTES * ITEMS).min(MAX_GROUPS);
        Ok(Some(Operation::Launch {
            kernel: self.kernel(context)?,
            grid: Grid {
                dimensions: 1,
                global: [groups * ITEMS, 1, 1],
                local: Some([ITEMS, 1, 1]),
            },
            arguments: [Argument::Memory(chunks)]
                .into_iter()
                .chain(values.map(Argument::Value))
                .collect(),
        }))
    }

    fn kernel(&self, context: &Arc<Context>) -> Result<Arc<dyn driver::Kernel>> {
        let mut own = lock_in_parent_only(&self.0);
        if let Some(kernel) = &*own {
            return Ok(kernel.clone());
        }
        let mut known = lock_in_parent_only(&context.fill_kernel);
        let kernel = match known.as_ref().and_then(|it| it.upgrade()) {
            Some(kernel) => kernel,
            None => Arc::new(Program::build(context.clone(), Input::Spirv(SPIRV), "")?)
                .kernel("fill")?,
        };
        *known = Some(Arc::downgrade(&kernel));
        Ok(own.insert(kernel).clone())
    }
}
