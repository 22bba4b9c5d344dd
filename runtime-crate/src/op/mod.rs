//! What each primitive means, and which descriptions are valid.
//!
//! An [`Op`] is plain data. It prints as, and parses from, a *problem string*:
//!
//! ```
//! let op: primula::op::Op =
//!     "matmul src=f32:8x32 weights=f32:32x16 dst=f32:8x16 bias=f32:16 post=relu".parse()?;
//! assert_eq!(op.dst().dims(), [8, 16]);
//! # Ok::<(), primula::Error>(())
//! ```
//!
//! Where all inputs are integers, no scale applies and the answer is an integer, it is exact, and
//! saturates to `dst`. No sum wraps. Other arithmetic is in f32, or in f64 where an operand is f64
//! or f32 would lose bits of an s32. A NaN in an operand reaches every result that depends on it,
//! through ReLU, clipping, maximum and minimum too.

mod attention;
mod attributes;
mod blend;
mod convolution;
mod elementwise;
mod indexed;
mod inference;
mod layout;
mod matmul;
mod normalization;
mod operands;
mod post_ops;
mod precision;
mod reduction;
mod rules;
mod sparse;
mod spatial;
mod text;
mod variables;
mod window;

pub use attention::{Attention, Rotary};
pub use attributes::{Attributes, Quantization};
pub use blend::{Select, Sum};
pub use convolution::Convolution;
pub use elementwise::{Activation, ActivationKind, Binary, BinaryKind, Eltwise};
pub use indexed::{Append, Gather};
pub use layout::{Concat, Reorder};
pub use matmul::Matmul;
pub use normalization::{Normalization, NormalizationKind, Softmax};
pub use operands::Arg;
pub(crate) use operands::{Access, Operand, Operands};
pub use post_ops::PostOp;
#[cfg(cpu)]
pub(crate) use precision::Precision;
pub(crate) use precision::Width;
pub use reduction::{Argmax, Reduction, ReductionKind};
pub use sparse::SparseMatmul;
pub use spatial::{Pooling, PoolingKind, Resampling, ResamplingKind};
pub(crate) use variables::size_of as size_of_variable;
pub(crate) use window::SpatialAxis;
pub use window::Window;

use crate::Result;
use crate::tensor::TensorDesc;

macro_rules! operations {
    ($($name:ident),+) => {
        /// The description of one operation. Each variant's type says what it computes.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Op {
            $(#[doc = concat!("See [`", stringify!($name), "`].")] $name($name),)+
        }

        $(impl From<$name> for Op {
            fn from(op: $name) -> Self {
                Self::$name(op)
            }
        })+

        impl Op {
            /// The descriptor of [`Arg::Dst`], the result that every operation has.
            pub fn dst(&self) -> &TensorDesc {
                match self {
                    $(Self::$name(op) => &op.dst,)+
                }
            }

            fn dst_mut(&mut self) -> &mut TensorDesc {
                match self {
                    $(Self::$name(op) => &mut op.dst,)+
                }
            }

            fn tensors(&mut self) -> Vec<&mut TensorDesc> {
                match self {
                    $(Self::$name(op) => op.tensors(),)+
                }
            }

            /// Every operand with its role: the inputs, then the outputs, which end with `dst`.
            pub(crate) fn signature(&self) -> Vec<Operand> {
                match self {
                    $(Self::$name(op) => op.signature(),)+
                }
            }

            fn check(&self) -> Result<()> {
                match self {
                    $(Self::$name(op) => op.check(),)+
                }
            }
        }
    };
}

operations!(
    Matmul,
    Convolution,
    Eltwise,
    Binary,
    Softmax,
    Normalization,
    Pooling,
    Reduction,
    Resampling,
    Reorder,
    Concat,
    SparseMatmul,
    Attention,
    Rotary,
    Gather,
    Append,
    Argmax,
    Select,
    Sum
);

impl Op {
    /// Checks shapes, types and parameters. The error names the operand at fault.
    pub fn validate(&self) -> Result<()> {
        let variables = self.variables();
        if !variables.is_empty() {
            return self.check_at_any_size(&variables);
        }
        self.check_shapes()?;
        rules::check_outputs(&self.signature())
    }

    /// All that does not depend on strides.
    fn check_shapes(&self) -> Result<()> {
        self.check()?;
        let signature = self.signature();
        rules::check_whole_bytes(&signature)?;
        match self {
            Self::Reorder(_) | Self::Concat(_) | Self::SparseMatmul(_) | Self::Argmax(_) => Ok(()),
            _ => rules::check_precision(&signature),
        }
    }

    /// Every operand with its descriptor; [`Arg::Dst`] is the last.
    pub fn operands(&self) -> Vec<(Arg, TensorDesc)> {
        let signature = self.signature().into_iter();
        signature.map(|it| (it.arg, it.desc)).collect()
    }

    /// Those [operands](Self::operands) that it writes.
    pub fn outputs(&self) -> Vec<(Arg, TensorDesc)> {
        let outputs = self.signature().into_iter().filter(Operand::is_output);
        outputs.map(|it| (it.arg, it.desc)).collect()
    }

    /// The bias, post-ops and quantisation of a matmul or convolution.
    pub fn attributes(&self) -> Option<&Attributes> {
        match self {
            Self::Matmul(op) => Some(&op.attributes),
            Self::Convolution(op) => Some(&op.attributes),
            _ => None,
        }
    }

    /// The steps that follow a product, a binary operation or a normalisation.
    pub fn post_ops(&self) -> &[PostOp] {
        match self {
            Self::Binary(op) => &op.post_ops,
            Self::Normalization(op) => &op.post_ops,
            _ => self.attributes().map_or(&[], |it| &it.post_ops),
        }
    }

    /// Whether the result depends on what `dst` held before.
    pub fn reads_dst(&self) -> bool {
        let is_read_dst = |it: &Operand| it.arg == Arg::Dst && it.access == Access::ReadWrite;
        self.signature().iter().any(is_read_dst)
    }
}
