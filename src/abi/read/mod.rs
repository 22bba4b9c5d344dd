//! The guard's input: releases from .debs, trees, baselines and the archive.

pub mod dependencies;
pub mod headers;
mod libraries;
pub mod published;
pub mod release;
mod standing;
mod suppliers;
pub mod sysroot;
mod widths;
