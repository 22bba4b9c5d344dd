//! What f32 is too narrow for, in f64: operations on s32 and on f64, and long sums of bytes.

mod fold;
mod map;
mod piece;
mod totals;

pub(super) use fold::{pooling, reduction};
pub(super) use map::{binary, eltwise, reorder};
pub(super) use piece::Piece;
