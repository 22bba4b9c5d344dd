//! Operations whose sizes are given at execution.

use super::Op;
use super::rules::require;
use crate::{Error, Result};

impl Op {
    /// The letters of its [variables](crate::tensor::TensorDesc::variable), in alphabetical order.
    pub fn variables(&self) -> Vec<char> {
        let mut names = Vec::new();
        for operand in self.signature() {
            names.extend((0..operand.desc.rank()).filter_map(|axis| operand.desc.variable(axis)));
        }
        names.sort_unstable();
        names.dedup();
        names
    }

    /// The operation with a size for each of its variables. Other letters are ignored.
    ///
    /// # Errors
    /// When a variable has no size, or two. The result has yet to be [validated](Self::validate).
    pub fn with_sizes(&self, sizes: &[(char, usize)]) -> Result<Self> {
        let mut op = self.clone();
        for desc in op.tensors().into_iter().filter(|it| it.has_variables()) {
            *desc = desc.resolved(|name| size_of(name, sizes))?;
        }
        Ok(op)
    }

    /// An operation with variables must be valid at all sizes. Two sets of distinct ones show that.
    pub(super) fn check_at_any_size(&self, names: &[char]) -> Result<()> {
        require!(
            !matches!(self, Self::SparseMatmul(_)),
            names[0],
            "a sparse product has no variables"
        );
        for first in [101, 211] {
            let sizes: Vec<_> = names.iter().copied().zip(first..).collect();
            self.with_sizes(&sizes)?.check_shapes().map_err(|error| {
                let sizes = sizes.iter().map(|(name, size)| format!("{name}={size}"));
                let sizes = Vec::from_iter(sizes).join(" ");
                Error::invalid(format!(
                    "{error} (at {sizes}; a variable must suit every size)"
                ))
            })?;
        }
        Ok(())
    }
}

pub(crate) fn size_of(name: char, sizes: &[(char, usize)]) -> Result<usize> {
    let mut given = sizes.iter().filter(|it| it.0.eq_ignore_ascii_case(&name));
    match (given.next(), given.next()) {
        (Some(it), None) => Ok(it.1),
        (None, _) => Err(Error::invalid(format!(
            "the variable {name} was given no size"
        ))),
        _ => Err(Error::invalid(format!(
            "the variable {name} was given two sizes"
        ))),
    }
}
