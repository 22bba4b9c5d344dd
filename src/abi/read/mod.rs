//! The guard's input: releases from .debs, trees, baselines and the archive.

mod dependencies;
pub mod headers;
mod libraries;
pub mod published;
pub mod release;
mod standing;
mod suppliers;
mod sysroot;
mod widths;
