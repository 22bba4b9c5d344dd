//! The packages' autopkgtests: in a testbed, on another machine, or from a bundle.

mod autopkgtest;
pub mod bundle;
mod control;
pub mod fleet;
pub mod hosts;
mod junit;
pub mod oldest_cpu;
mod report;
pub mod run;
pub mod test_tree;
mod throwaway;

pub use report::{Outcome, Report, Status};
