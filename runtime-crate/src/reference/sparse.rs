//! Sparse products.

use super::Reader;
use super::approx::{Approx, Rounding, Sum};
use crate::op::{Arg, BinaryKind, Operands, SparseMatmul};

/// All of `dst`, row by row.
pub(super) fn multiply(
    op: &SparseMatmul,
    inputs: &Operands<Reader>,
    rounding: Rounding,
) -> Vec<Approx> {
    let [src, dst] = op.dense_matrices();
    let width = dst.dims()[1];
    let index = |arg, i| inputs[arg](i) as usize;
    let mut sums = vec![Sum::default(); dst.len()];
    for row in 0..op.matrix.rows() {
        for i in index(Arg::RowOffsets, row)..index(Arg::RowOffsets, row + 1) {
            let (column, value) = (index(Arg::ColumnIndices, i), inputs[Arg::Values](i));
            let (output, input) = if op.transposed {
                (column, row)
            } else {
                (row, column)
            };
            for (j, sum) in sums[output * width..][..width].iter_mut().enumerate() {
                sum.add(value * inputs[Arg::SRC](src.offset(&[input, j])));
            }
        }
    }
    let finish = |(i, sum): (usize, Sum)| {
        let product = rounding.scaled(rounding.total(sum), op.alpha);
        if op.beta == 0.0 {
            return product;
        }
        let before = Approx::exact(inputs[Arg::Dst](dst.offset(&[i / width, i % width])));
        rounding.combine(BinaryKind::Add, product, rounding.scaled(before, op.beta))
    };
    sums.into_iter().enumerate().map(finish).collect()
}
