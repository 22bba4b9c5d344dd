//! Chooses where work runs. It stands on `compute`, to pass over devices that cannot build kernels.

mod devices;
mod policy;

pub use policy::Policy;
