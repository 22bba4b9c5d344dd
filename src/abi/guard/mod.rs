//! The guard at work: it compares releases, keeps a tree's baselines and moves its sonames.

pub mod accept;
mod baselines;
pub mod bump;
pub mod check;
pub mod diff;
mod earlier;
mod importers;
mod listed_symbols;
mod package_files;
mod shipped;
mod transition;
mod upstream_soname;

pub use self::shipped::Built;
