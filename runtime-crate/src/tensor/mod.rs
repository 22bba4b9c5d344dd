//! Element types and the shapes and layouts of dense and sparse tensors.

mod csr;
mod data_type;
mod desc;
mod named;
mod scalar;

pub use csr::CsrDesc;
pub use data_type::DataType;
pub use desc::{MAX_RANK, TensorDesc};
pub(crate) use desc::{format_sizes, parse_sizes};
pub(crate) use named::named_enum;
