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

mod attributes;
mod convolution;
mod elementwise;
mod layout;
mod matmul;
mod normalization;
mod operands;
mod precision;
mod reduction;
mod rules;
mod sparse;
mod spatial;
mod text;
mod window;

use std::fmt;

pub use attributes::{Attributes, PostOp, Quantization};
pub use convolution::Convolution;
pub use elementwise::{Activation, ActivationKind, Binary, BinaryKind, Eltwise};
pub use layout::{Concat, Reorder};
pub use matmul::Matmul;
pub use normalization::{Normalization, NormalizationKind, Softmax};
pub(crate) use operands::Operands;
#[cfg(cpu)]
pub(crate) use precision::Precision;
pub(crate) use precision::Width;
pub use reduction::{Reduction, ReductionKind};
pub use sparse::SparseMatmul;
pub use spatial::{Pooling, PoolingKind, Resampling, ResamplingKind};
pub(crate) use window::SpatialAxis;
pub use window::Window;

use crate::Result;
use crate::tensor::TensorDesc;

/// The role of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Arg {
    /// A source. Only binary and concat have more than `Src(0)`, which is [`Arg::SRC`].
    Src(usize),
    /// The result.
    Dst,
    /// The second factor of a matmul, or a convolution's filter.
    Weights,
    /// The bias of a matmul or convolution.
    Bias,
    /// The operand of the binary post-op at this place in [`Attributes::post_ops`].
    PostOp(usize),
    /// A normalisation's factor per channel.
    Scale,
    /// A normalisation's offset per channel.
    Shift,
    /// Batch normalisation's mean per channel.
    Mean,
    /// Batch normalisation's variance per channel.
    Variance,
    /// Where each row of a sparse matrix starts, and where the last ends.
    RowOffsets,
    /// The column of each value of a sparse matrix.
    ColumnIndices,
    /// The values of a sparse matrix.
    Values,
}

impl Arg {
    /// The first or only source.
    pub const SRC: Self = Self::Src(0);
}

impl fmt::Display for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Src(0) => "src",
            Self::Src(i) => return write!(f, "src{i}"),
            Self::PostOp(i) => return write!(f, "post-op {i}"),
            Self::Dst => "dst",
            Self::Weights => "weights",
            Self::Bias => "bias",
            Self::Scale => "scale",
            Self::Shift => "shift",
            Self::Mean => "mean",
            Self::Variance => "variance",
            Self::RowOffsets => "row_offsets",
            Self::ColumnIndices => "column_indices",
            Self::Values => "values",
        })
    }
}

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
            /// The result's descriptor.
            pub fn dst(&self) -> &TensorDesc {
                match self {
                    $(Self::$name(op) => &op.dst,)+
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
    SparseMatmul
);

impl Op {
    /// Checks shapes, types and parameters. The error names the operand at fault.
    pub fn validate(&self) -> Result<()> {
        self.check()?;
        if !matches!(
            self,
            Self::Reorder(_) | Self::Concat(_) | Self::SparseMatmul(_)
        ) {
            rules::check_precision(&self.operands())?;
        }
        let dst = self.dst();
        rules::require!(
            dst.has_distinct_elements(),
            Arg::Dst,
            "the strides of {dst} make elements overlap"
        );
        Ok(())
    }

    /// Every operand with its descriptor; [`Arg::Dst`] is the last.
    pub fn operands(&self) -> Vec<(Arg, TensorDesc)> {
        let mut operands = match self {
            Self::Matmul(Matmul {
                src,
                weights,
                attributes,
                ..
            })
            | Self::Convolution(Convolution {
                src,
                weights,
                attributes,
                ..
            }) => {
                let factors = [(Arg::SRC, *src), (Arg::Weights, *weights)];
                factors.into_iter().chain(attributes.operands()).collect()
            }
            Self::Eltwise(Eltwise { src, .. })
            | Self::Softmax(Softmax { src, .. })
            | Self::Pooling(Pooling { src, .. })
            | Self::Reduction(Reduction { src, .. })
            | Self::Resampling(Resampling { src, .. })
            | Self::Reorder(Reorder { src, .. }) => vec![(Arg::SRC, *src)],
            Self::Binary(op) => vec![(Arg::SRC, op.src), (Arg::Src(1), op.src1)],
            Self::Normalization(op) => op.inputs(),
            Self::Concat(op) => (0..).map(Arg::Src).zip(op.srcs.iter().copied()).collect(),
            Self::SparseMatmul(op) => {
                let roles = [Arg::RowOffsets, Arg::ColumnIndices, Arg::Values];
                roles
                    .into_iter()
                    .zip(op.matrix.arrays())
                    .chain([(Arg::SRC, op.src)])
                    .collect()
            }
        };
        operands.push((Arg::Dst, *self.dst()));
        operands
    }

    /// The bias, post-ops and quantisation of a matmul or convolution.
    pub fn attributes(&self) -> Option<&Attributes> {
        match self {
            Self::Matmul(op) => Some(&op.attributes),
            Self::Convolution(op) => Some(&op.attributes),
            _ => None,
        }
    }

    /// Whether the result depends on what `dst` held before.
    pub fn reads_dst(&self) -> bool {
        match self {
            Self::SparseMatmul(op) => op.beta != 0.0,
            _ => self.attributes().is_some_and(Attributes::has_sum),
        }
    }

    /// Whether `dst` may be the very memory of the operand `arg`.
    pub(crate) fn works_in_place(&self, arg: Arg) -> bool {
        match (self, arg) {
            (
                Self::Eltwise(Eltwise { src, dst, .. })
                | Self::Softmax(Softmax { src, dst, .. })
                | Self::Normalization(Normalization { src, dst, .. })
                | Self::Binary(Binary { src, dst, .. }),
                Arg::SRC,
            ) => src == dst,
            (Self::Binary(op), Arg::Src(1)) => op.src1 == op.dst,
            _ => false,
        }
    }
}
