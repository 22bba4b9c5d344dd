//! The native CPU's primitives.

mod kernel;
mod plain;
mod workspace;

use crate::primitive::plan::Implementation;

pub(crate) const IMPLEMENTATIONS: &[Implementation] = &[Implementation {
    name: "cpu:reference",
    prepare: plain::prepare,
}];
