//! The pure part of running autopkgtests: which to run together, and what came of them.

pub mod control;
mod junit;
mod report;

pub use report::{Outcome, Report, Status};
