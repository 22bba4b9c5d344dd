//! Checks that several operations share.

use super::{Arg, Operand};
use crate::Result;
use crate::tensor::{DataType, TensorDesc, format_sizes};

/// Returns an error that starts with `$subject` unless the condition holds.
macro_rules! require {
    ($condition:expr, $subject:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::invalid(format!("{}: {}", $subject, format_args!($($message)+))));
        }
    }};
}
pub(super) use require;

pub(super) fn check_shape(
    arg: impl std::fmt::Display,
    desc: &TensorDesc,
    dims: &[usize],
) -> Result<()> {
    require!(
        desc.dims() == dims,
        arg,
        "{desc} should have the shape {}",
        format_sizes(dims)
    );
    Ok(())
}

pub(super) fn check_broadcast(arg: Arg, desc: &TensorDesc, dims: &[usize]) -> Result<()> {
    require!(
        desc.broadcast_to(dims).is_some(),
        arg,
        "{desc} does not broadcast to {}; from the right, each dimension must be the same or 1",
        format_sizes(dims)
    );
    Ok(())
}

pub(super) fn check_axis(arg: Arg, desc: &TensorDesc, axis: usize) -> Result<()> {
    require!(
        axis < desc.rank(),
        arg,
        "{desc} has no axis {axis}; axes count from zero"
    );
    Ok(())
}

/// `src` and `dst` are images of one rank.
pub(super) fn check_images(src: &TensorDesc, dst: &TensorDesc) -> Result<()> {
    require!(
        (3..=5).contains(&src.rank()),
        Arg::SRC,
        "{src} should be N, C and 1 to 3 spatial dimensions"
    );
    require!(
        dst.rank() == src.rank(),
        Arg::Dst,
        "{dst} should have {} dimensions, like src",
        src.rank()
    );
    Ok(())
}

pub(super) fn check_not_index(arg: Arg, desc: &TensorDesc) -> Result<()> {
    require!(
        desc.data_type() != DataType::S64,
        arg,
        "s64 is for indices only"
    );
    Ok(())
}

pub(super) fn check_index(arg: Arg, desc: &TensorDesc) -> Result<()> {
    require!(
        matches!(desc.data_type(), DataType::S32 | DataType::S64),
        arg,
        "{desc} should be s32 or s64"
    );
    Ok(())
}

pub(super) fn check_float(arg: Arg, desc: &TensorDesc) -> Result<()> {
    require!(
        desc.data_type().is_float(),
        arg,
        "{desc} should have a floating-point type"
    );
    Ok(())
}

/// `lengths` has one number for each entry of the batch, or one for all.
pub(super) fn check_lengths(lengths: &TensorDesc, batch: usize) -> Result<()> {
    check_index(Arg::Lengths, lengths)?;
    check_broadcast(Arg::Lengths, lengths, &[batch])
}

pub(super) fn check_whole_bytes(signature: &[Operand]) -> Result<()> {
    for Operand { arg, desc, .. } in signature {
        require!(
            desc.data_type().bits() >= 8 || matches!(arg, Arg::Weights | Arg::WeightsZeros),
            arg,
            "{} is only for the weights of a matmul, and their zero points",
            desc.data_type()
        );
    }
    Ok(())
}

/// Either every operand is f64 or none is.
pub(super) fn check_precision(signature: &[Operand]) -> Result<()> {
    let (first, first_type) = (signature[0].arg, signature[0].desc.data_type());
    for Operand { arg, desc, .. } in signature.iter().filter(|it| !it.only_chooses()) {
        check_not_index(*arg, desc)?;
        let data_type = desc.data_type();
        require!(
            (data_type == DataType::F64) == (first_type == DataType::F64),
            arg,
            "{data_type} does not mix with the {first_type} of {first}; convert one with a reorder"
        );
    }
    Ok(())
}

pub(super) fn check_outputs(signature: &[Operand]) -> Result<()> {
    debug_assert!(
        signature.is_sorted_by_key(|it| (it.is_output(), it.arg == Arg::Dst)),
        "binding relies on the order of inputs, other outputs, `dst`"
    );
    for Operand { arg, desc, .. } in signature.iter().filter(|it| it.is_output()) {
        require!(
            desc.has_distinct_elements(),
            arg,
            "the strides of {desc} make elements overlap"
        );
    }
    Ok(())
}
