//! Element types and the shapes and layouts of dense and sparse tensors.

mod csr;
mod data_type;
mod desc;
mod named;
mod scalar;
mod text;
mod variables;

pub use csr::CsrDesc;
pub use data_type::DataType;
pub use desc::{MAX_RANK, TensorDesc};
pub(crate) use named::named_enum;
pub(crate) use text::{format_sizes, parse_sizes};
pub(crate) use variables::Size;
