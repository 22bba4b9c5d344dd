//! The ABI guard's pure part: what a release offers, how two differ, and what that demands.

pub mod symbol;
