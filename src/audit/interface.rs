//! What the public headers of a set's -dev packages declare.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::package::{Binary, Package};
use crate::abi::api::Declaration;

#[derive(Default)]
pub struct Interface<'a> {
    /// What a library must define, by symbol.
    pub declarations: BTreeMap<String, Declared<'a>>,
    /// The exports that programs may use: those, with inline functions and the instances of templates.
    pub exports: BTreeSet<String>,
}

pub struct Declared<'a> {
    pub declaration: Declaration,
    pub package: &'a Package,
    pub header: PathBuf,
}

impl Interface<'_> {
    /// Whether a library's headers were given.
    pub fn covers(&self, library: &Binary) -> bool {
        library
            .elf
            .exports
            .iter()
            .any(|it| self.exports.contains(&it.name))
    }
}
