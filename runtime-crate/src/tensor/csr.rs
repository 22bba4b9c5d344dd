use std::fmt;
use std::str::FromStr;

use super::{DataType, TensorDesc, parse_sizes};
use crate::{Error, Result};

/// The shape of a sparse matrix in compressed sparse row form, with indices counted from zero.
///
/// The columns of a row may come in any order, and repeated ones add up. As text it is
/// `VALUE_TYPE:INDEX_TYPE:ROWSxCOLUMNSxNONZEROS`, such as `f32:s32:100x80x400`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CsrDesc {
    columns: usize,
    row_offsets: TensorDesc,
    values: TensorDesc,
}

impl CsrDesc {
    /// Describes a matrix with f32 or f64 values and s32 or s64 indices.
    pub fn new(
        value_type: DataType,
        index_type: DataType,
        rows: usize,
        columns: usize,
        nonzeros: usize,
    ) -> Result<Self> {
        if !matches!(value_type, DataType::F32 | DataType::F64) {
            return Err(Error::invalid(format!(
                "values: a sparse matrix holds f32 or f64, not {value_type}"
            )));
        }
        if !matches!(index_type, DataType::S32 | DataType::S64) {
            return Err(Error::invalid(format!(
                "column_indices: indices are s32 or s64, not {index_type}"
            )));
        }
        let row_offsets = TensorDesc::new(index_type, &[rows.saturating_add(1)])?;
        let values = TensorDesc::new(value_type, &[nonzeros])?;
        Ok(Self {
            columns,
            row_offsets,
            values,
        })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.row_offsets.len() - 1
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The number of stored values.
    pub fn nonzeros(&self) -> usize {
        self.values.len()
    }

    /// The type of the values.
    pub fn value_type(&self) -> DataType {
        self.values.data_type()
    }

    /// The type of the row offsets and column indices.
    pub fn index_type(&self) -> DataType {
        self.row_offsets.data_type()
    }

    /// The row offsets, column indices and values as dense vectors.
    pub(crate) fn arrays(&self) -> [TensorDesc; 3] {
        [
            self.row_offsets,
            self.values.with_data_type(self.index_type()),
            self.values,
        ]
    }

    /// Element `i` of the bytes of an index array.
    #[inline]
    pub(crate) fn index(&self, array: &[u8], i: usize) -> i64 {
        match self.index_type() {
            DataType::S32 => bytemuck::pod_read_unaligned::<i32>(&array[i * 4..][..4]).into(),
            _ => bytemuck::pod_read_unaligned(&array[i * 8..][..8]),
        }
    }

    /// Checks the contents of the two index arrays, which must be long enough.
    pub(crate) fn check_structure(&self, row_offsets: &[u8], column_indices: &[u8]) -> Result<()> {
        let offset = |row| self.index(row_offsets, row);
        let (rows, nonzeros) = (self.rows(), self.nonzeros());
        let fault = if offset(0) != 0 {
            format!(
                "row_offsets: the first is {}, not 0; indices count from zero",
                offset(0)
            )
        } else if let Some(row) = (0..rows).find(|&row| offset(row) > offset(row + 1)) {
            format!(
                "row_offsets: row {row} starts at {} and ends at {}",
                offset(row),
                offset(row + 1)
            )
        } else if offset(rows) as u64 != nonzeros as u64 {
            format!(
                "row_offsets: the last is {}, but there are {nonzeros} values",
                offset(rows)
            )
        } else if let Some(i) =
            (0..nonzeros).find(|&i| self.index(column_indices, i) as u64 >= self.columns as u64)
        {
            let column = self.index(column_indices, i);
            format!(
                "column_indices: element {i} is {column}, but there are {} columns",
                self.columns
            )
        } else {
            return Ok(());
        };
        Err(Error::invalid(fault))
    }
}

impl fmt::Display for CsrDesc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (values, indices) = (self.value_type(), self.index_type());
        write!(
            f,
            "{values}:{indices}:{}x{}x{}",
            self.rows(),
            self.columns,
            self.nonzeros()
        )
    }
}

impl FromStr for CsrDesc {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let [values, indices, sizes] = text.split(':').collect::<Vec<_>>()[..]
            && let [rows, columns, nonzeros] = parse_sizes(sizes)?[..]
        {
            return Self::new(values.parse()?, indices.parse()?, rows, columns, nonzeros);
        }
        Err(Error::invalid(format!(
            "`{text}` is not a sparse matrix such as f32:s32:100x80x400"
        )))
    }
}
