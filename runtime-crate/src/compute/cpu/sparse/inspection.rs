//! Turns the structure of a CSR matrix into a list of work, in the order that runs fastest.
//!
//! Rows that repeat the one before, shifted by a column, form a *band*: it needs the indices of one
//! row only, and reads `src` as whole vectors. The others are sorted by length within each task,
//! so that the processor foresees where each ends.

use crate::op::SparseMatmul;

/// The values of a task, and what a row costs beside its values.
const TASK_VALUES: usize = 8 << 10;
const ROW_COST: usize = 2;
const LEAST_BAND: usize = 8;

/// One row, or a band of several.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub first: u32,
    pub count: u32,
    /// The values of each row, and where those of the first start.
    pub len: u32,
    pub values: u32,
}

pub(super) struct Structure {
    pub rows: Vec<Rows>,
    /// Those of the first row of each entry of `rows`, in that order.
    pub columns: Vec<u32>,
    /// Where each task starts in `rows`, in `columns` and in the values, and where the last ends.
    pub tasks: Vec<[usize; 3]>,
    /// For a transposed matrix, the place of each value in the caller's array.
    pub places: Option<Vec<u32>>,
}

impl Structure {
    /// Every size fits u32, and the indices have been checked.
    pub fn new(
        op: &SparseMatmul,
        [offsets, columns]: [&[u8]; 2],
        find_bands: bool,
        sort: bool,
    ) -> Self {
        let read = |array, count| {
            (0..count)
                .map(|i| op.matrix.index(array, i) as u32)
                .collect::<Vec<_>>()
        };
        let (mut offsets, mut columns) = (
            read(offsets, op.matrix.rows() + 1),
            read(columns, op.matrix.nonzeros()),
        );
        let places = op
            .transposed
            .then(|| transpose(&mut offsets, &mut columns, op.matrix.columns()));
        let row = |row: usize| &columns[offsets[row] as usize..offsets[row + 1] as usize];
        let continues = |next: usize| {
            row(next).len() == row(next - 1).len()
                && row(next)
                    .iter()
                    .zip(row(next - 1))
                    .all(|(a, b)| *a == b + 1)
        };

        let mut structure = Self {
            rows: Vec::new(),
            columns: Vec::new(),
            tasks: vec![[0; 3]],
            places,
        };
        let (mut first, mut cost, end) = (0, 0, offsets.len() - 1);
        while first < end {
            let len = row(first).len();
            let most = if find_bands {
                (TASK_VALUES / (len + ROW_COST)).max(16).min(end - first)
            } else {
                1
            };
            let count = 1
                + (first + 1..first + most)
                    .take_while(|&next| continues(next))
                    .count();
            let count = if count < LEAST_BAND { 1 } else { count };
            structure.rows.push(Rows {
                first: first as u32,
                count: count as u32,
                len: len as u32,
                values: offsets[first],
            });
            (first, cost) = (first + count, cost + count * (len + ROW_COST));
            if cost >= TASK_VALUES || first == end {
                let task = &mut structure.rows[structure.tasks[structure.tasks.len() - 1][0]..];
                if sort && task.iter().all(|rows| rows.count == 1) {
                    task.sort_by_key(|rows| rows.len);
                }
                task.iter()
                    .for_each(|rows| structure.columns.extend(row(rows.first as usize)));
                structure.tasks.push([
                    structure.rows.len(),
                    structure.columns.len(),
                    offsets[first] as usize,
                ]);
                cost = 0;
            }
        }
        structure
    }

    /// Lays constant values out in the order of their use: in a band, `lanes` rows side by side.
    pub fn adopt(&mut self, lanes: usize) -> Vec<u32> {
        let mut order = Vec::new();
        for rows in &mut self.rows {
            let start = std::mem::replace(&mut rows.values, order.len() as u32);
            for first in (0..rows.count).step_by(lanes) {
                let block = first..rows.count.min(first + lanes as u32);
                (0..rows.len).for_each(|i| {
                    order.extend(block.clone().map(|row| start + row * rows.len + i))
                });
            }
        }
        if let Some(places) = self.places.take() {
            order
                .iter_mut()
                .for_each(|place| *place = places[*place as usize]);
        }
        order
    }
}

/// Gives the place that each value of the transpose had.
fn transpose(offsets: &mut Vec<u32>, columns: &mut Vec<u32>, width: usize) -> Vec<u32> {
    let mut starts = vec![0; width + 1];
    columns
        .iter()
        .for_each(|&column| starts[column as usize + 1] += 1);
    (0..width).for_each(|column| starts[column + 1] += starts[column]);
    let (mut next, mut rows, mut places) = (
        starts.clone(),
        vec![0; columns.len()],
        vec![0; columns.len()],
    );
    for (row, range) in offsets.windows(2).enumerate() {
        for place in range[0]..range[1] {
            let next = &mut next[columns[place as usize] as usize];
            (rows[*next as usize], places[*next as usize]) = (row as u32, place);
            *next += 1;
        }
    }
    (*offsets, *columns) = (starts, rows);
    places
}
