//! The sparse product as one call.

use std::fmt;

use super::Primitive;
use crate::op::{Arg, Op, SparseMatmul};
use crate::{Event, Memory, Policy, Queue, Result};

/// Enough for a matrix and its transpose, each on vectors and on blocks of them.
const MAX_PRODUCTS: usize = 4;

/// What inspecting one sparse matrix has learned, for later calls of [`SparseMatmul::run`].
///
/// It notices other descriptors and other index arrays. After rewriting the index arrays in place,
/// or reusing their addresses, start a new state: the old one keeps its copy of the old structure.
#[derive(Default)]
pub struct SparseState {
    /// The addresses of the row offsets and column indices.
    structure: [Option<usize>; 2],
    products: Vec<Primitive>,
    inspections: usize,
}

impl SparseState {
    /// A state that has learned nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// How often a call with this state has had to inspect its matrix.
    pub fn inspections(&self) -> usize {
        self.inspections
    }

    fn primitive(
        &mut self,
        queue: &Queue,
        op: &SparseMatmul,
        inspect: impl FnOnce() -> Result<Primitive>,
    ) -> Result<&Primitive> {
        op.check_factors()?;
        let known = self
            .products
            .iter_mut()
            .position(|known| known.context == *queue.context() && known.adopt_factors(op));
        if let Some(place) = known {
            return Ok(&self.products[place]);
        }
        self.products.truncate(MAX_PRODUCTS - 1);
        self.products.insert(0, inspect()?);
        self.inspections += 1;
        Ok(&self.products[0])
    }
}

impl fmt::Debug for SparseState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(&self.products).finish()
    }
}

impl Primitive {
    /// Becomes `wanted` if that differs in nothing but `alpha` and `beta`.
    fn adopt_factors(&mut self, wanted: &SparseMatmul) -> bool {
        let Op::SparseMatmul(op) = &mut self.op else {
            return false;
        };
        let (alpha, beta) = (wanted.alpha, wanted.beta);
        if op == wanted {
            return true;
        }
        if (SparseMatmul {
            alpha,
            beta,
            ..op.clone()
        }) != *wanted
        {
            return false;
        }
        let Some(plan) = self
            .plan
            .as_ref()
            .and_then(|plan| plan.with_factors(alpha, beta))
        else {
            return false;
        };
        (self.plan, op.alpha, op.beta) = (Some(plan), alpha, beta);
        true
    }
}

impl SparseMatmul {
    /// Checks, prepares and submits the product in one call, where `policy` says.
    ///
    /// `operands` names the three arrays of the matrix, `src` and `dst`. With a `state`, only the
    /// first call checks and inspects the structure; the values may change from call to call.
    pub fn run(
        &self,
        policy: &Policy,
        state: Option<&mut SparseState>,
        operands: &[(Arg, &Memory)],
        after: &[Event],
    ) -> Result<Event> {
        let names: Vec<String> = operands.iter().map(|(arg, _)| arg.to_string()).collect();
        let named = names
            .iter()
            .zip(operands)
            .map(|(name, it)| (name.as_str(), it.1));
        let queue = policy.resolve(&named.collect::<Vec<_>>())?;

        let roles = [Arg::RowOffsets, Arg::ColumnIndices];
        let (structure, others): (Vec<_>, Vec<_>) = operands
            .iter()
            .partition(|operand| roles.contains(&operand.0));
        let single_use = state.is_none();
        let inspect = || {
            // The structure may be the result of those commands.
            after.iter().try_for_each(Event::wait)?;
            Primitive::prepare(&queue, self.clone().into(), &structure, single_use)
        };
        let Some(state) = state else {
            return inspect()?.execute(&queue, &others, after);
        };
        let addresses = roles.map(|role| {
            let found = structure.iter().find(|operand| operand.0 == role);
            found.map(|operand| operand.1.as_ptr().addr())
        });
        if state.structure != addresses {
            state.structure = addresses;
            state.products.clear();
        }
        state
            .primitive(&queue, self, inspect)?
            .execute(&queue, &others, after)
    }
}
