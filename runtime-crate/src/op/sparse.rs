use super::rules::{check_shape, require};
use super::{Arg, Operand};
use crate::Result;
use crate::tensor::{CsrDesc, DataType, TensorDesc};

/// `dst = alpha * matrix × src + beta * dst`, for vectors (SpMV) or matrices (SpMM).
///
/// With `beta` zero, `dst` is not read. [`Arg::RowOffsets`] and [`Arg::ColumnIndices`] are checked
/// and inspected when the primitive is prepared; [`Arg::Values`] may change between executions.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SparseMatmul {
    /// The sparse factor.
    pub matrix: CsrDesc,
    /// Whether to multiply by the transpose of `matrix`.
    pub transposed: bool,
    /// A vector `[K]` or a matrix `[K, N]`, of the type of the values.
    pub src: TensorDesc,
    /// A vector `[M]` or a matrix `[M, N]`, of the same type.
    pub dst: TensorDesc,
    /// The factor of the product.
    pub alpha: f64,
    /// The factor of what `dst` held.
    pub beta: f64,
}

impl SparseMatmul {
    /// Describes `dst = matrix × src`.
    pub fn new(matrix: CsrDesc, src: TensorDesc, dst: TensorDesc) -> Self {
        Self {
            matrix,
            transposed: false,
            src,
            dst,
            alpha: 1.0,
            beta: 0.0,
        }
    }

    /// `src` and `dst` of a valid product as matrices: a vector is one column.
    pub(crate) fn dense_matrices(&self) -> [TensorDesc; 2] {
        [self.src, self.dst].map(|desc| {
            if desc.rank() == 1 {
                desc.with_unit_axis(1)
            } else {
                desc
            }
        })
    }

    pub(crate) fn check_factors(&self) -> Result<()> {
        for (name, factor) in [("alpha", self.alpha), ("beta", self.beta)] {
            let of = self.matrix.value_type();
            let fits = factor.is_finite() && (of == DataType::F64 || (factor as f32).is_finite());
            require!(fits, name, "{factor:e} is no finite {of}");
        }
        Ok(())
    }

    pub(super) fn tensors(&mut self) -> Vec<&mut TensorDesc> {
        vec![&mut self.src, &mut self.dst]
    }

    pub(super) fn signature(&self) -> Vec<Operand> {
        let [offsets, columns, values] = self.matrix.arrays();
        vec![
            Operand::input(Arg::RowOffsets, offsets),
            Operand::input(Arg::ColumnIndices, columns),
            Operand::input(Arg::Values, values),
            Operand::input(Arg::SRC, self.src),
            Operand::output(Arg::Dst, self.dst).read_if(self.beta != 0.0),
        ]
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self {
            matrix, src, dst, ..
        } = self;
        require!(
            src.rank() <= 2,
            Arg::SRC,
            "{src} should be a vector or a matrix"
        );
        self.check_factors()?;
        let sizes = [matrix.rows(), matrix.columns()];
        let [m, k] = if self.transposed {
            [sizes[1], sizes[0]]
        } else {
            sizes
        };
        for (arg, desc, rows) in [(Arg::SRC, src, k), (Arg::Dst, dst, m)] {
            let wanted = matrix.value_type();
            require!(
                desc.data_type() == wanted,
                arg,
                "{desc} should be {wanted}, like the values"
            );
            check_shape(arg, desc, &[&[rows], &src.dims()[1..]].concat())?;
        }
        Ok(())
    }
}
