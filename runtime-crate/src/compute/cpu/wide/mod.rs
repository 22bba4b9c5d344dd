//! What f32 is too narrow for, in f64: operations on s32 and on f64, and long sums of bytes.

mod argmax;
mod channel_norm;
mod fold;
mod lines;
mod map;
mod math;
mod piece;
mod totals;

pub(super) use argmax::argmax;
pub(super) use channel_norm::channel_norm;
pub(super) use fold::{pooling, reduction};
pub(super) use lines::{line_norm, softmax};
pub(super) use map::{binary, eltwise, reorder, select, sum};
pub(super) use piece::Piece;
