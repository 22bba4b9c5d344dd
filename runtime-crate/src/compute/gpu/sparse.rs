//! Plans sparse products: inspects the matrix, and cuts it into tasks of equal size.

use super::modules::Family;
use super::output::{Axis, Output, Steps, Tensor, View, Walk};
use super::recipe::{Job, Recipe, Slot, check_size, real_arithmetic};
use super::words::mirror;
use crate::Result;
use crate::op::{Arg, SparseMatmul};

const ITEMS: usize = 256;
/// The most values in a task of `times_vector`, and of `times_matrix`.
const VECTOR_TASK: usize = 2048;
const MATRIX_TASK: usize = 256;
/// No work-item of `times_vector` adds up more products than this.
const MAX_SHARE: usize = 64;

mirror!(Plan {
    tasks: usize,
    long_rows: usize,
    permuted: bool,
    src: View,
    out: Output
});

/// The first row, the number of rows, and the range of values.
type Task = [i32; 4];

pub(super) fn plan(job: &Job<'_>, recipe: &mut Recipe, op: &SparseMatmul) -> Result<()> {
    let [src, dst] = op.dense_matrices();
    let indices = |arg, count| {
        (0..count)
            .map(|i| op.matrix.index(&job.constants[arg], i) as i32)
            .collect()
    };
    let mut structure = Structure {
        offsets: indices(Arg::RowOffsets, op.matrix.rows() + 1),
        columns: indices(Arg::ColumnIndices, op.matrix.nonzeros()),
        positions: Vec::new(),
    };
    if op.transposed {
        structure = structure.transposed(op.matrix.columns());
    }
    let is_vector = dst.dims()[1] == 1;
    let (tasks, long_rows) = cut(&structure.offsets, is_vector);

    let walk = Walk {
        column: Axis::of(&dst, 1),
        rows: vec![Axis::of(&dst, 0)],
    };
    let src_walk = Walk {
        column: walk.column,
        rows: vec![Axis::of(&src, 0)],
    };
    let plan = Plan {
        tasks: tasks.len(),
        long_rows: long_rows.len(),
        permuted: op.transposed,
        src: src_walk.view(job, &Tensor::operand(Arg::SRC, src)),
        out: walk
            .output(job, &Tensor::operand(Arg::Dst, dst), &Steps::default())
            .0,
    };
    let (quads, pieces) = (
        walk.quads_per_row(),
        long_rows.last().map_or(0, |row| row[3] as usize),
    );
    check_size("the list of tasks", tasks.len() * quads)?;
    let arithmetic = real_arithmetic(&[dst.data_type()]);
    let partial_sums = if pieces > 0 {
        recipe.scratch(pieces * quads * 4 * dst.data_type().size())
    } else {
        Slot::Null
    };
    let result = [
        partial_sums,
        Slot::Operand(Arg::Dst),
        Slot::Factor(0, arithmetic),
        Slot::Factor(1, arithmetic),
    ];
    let Structure {
        offsets,
        columns,
        positions,
    } = &structure;
    let matrix = [
        recipe.table(&tasks),
        recipe.table(offsets),
        recipe.table(columns),
        recipe.table(positions),
    ];
    let arguments = [
        &matrix[..],
        &[Slot::Operand(Arg::Values), Slot::Operand(Arg::SRC)],
        &result,
    ]
    .concat();

    let specialized = job.specializes(op.matrix.nonzeros().saturating_mul(dst.dims()[1]));
    let launch = |kernel| job.launch(Family::Sparse, arithmetic, kernel, specialized);
    recipe.launches.push(match is_vector {
        true => launch("times_vector").over(&plan, tasks.len(), ITEMS, &arguments),
        false => launch("times_matrix").over(
            &plan,
            (tasks.len() * quads).div_ceil(ITEMS),
            ITEMS,
            &arguments,
        ),
    });
    if pieces > 0 {
        let arguments = [&[recipe.table(&long_rows)], &result[..]].concat();
        let groups = (long_rows.len() * quads).div_ceil(ITEMS);
        recipe
            .launches
            .push(launch("add_pieces").over(&plan, groups, ITEMS, &arguments));
    }
    Ok(())
}

struct Structure {
    offsets: Vec<i32>,
    columns: Vec<i32>,
    /// Where each value is in the caller's array; empty if it is in its own place.
    positions: Vec<i32>,
}

impl Structure {
    fn transposed(&self, width: usize) -> Self {
        let mut offsets = vec![0; width + 1];
        self.columns
            .iter()
            .for_each(|&column| offsets[column as usize + 1] += 1);
        (0..width).for_each(|row| offsets[row + 1] += offsets[row]);
        let mut next = offsets.clone();
        let (mut columns, mut positions) =
            (vec![0; self.columns.len()], vec![0; self.columns.len()]);
        for (row, range) in (0..).zip(self.offsets.windows(2)) {
            for position in range[0]..range[1] {
                let place = &mut next[self.columns[position as usize] as usize];
                (columns[*place as usize], positions[*place as usize]) = (row, position);
                *place += 1;
            }
        }
        Self {
            offsets,
            columns,
            positions,
        }
    }
}

/// How many work-items share each row of a task, as in the kernel.
fn team_size(rows: usize) -> usize {
    if rows >= ITEMS / 4 {
        1
    } else {
        ITEMS / rows.next_power_of_two()
    }
}

/// Gives the tasks, and each row that was cut into pieces with the range of their sums.
fn cut(offsets: &[i32], is_vector: bool) -> (Vec<Task>, Vec<Task>) {
    let (max_values, max_rows) = if is_vector {
        (VECTOR_TASK, ITEMS)
    } else {
        (MATRIX_TASK, 1)
    };
    let (mut tasks, mut long_rows) = (Vec::<Task>::new(), Vec::new());
    let (mut pieces, mut longest) = (0, 0);
    for (row, range) in (0..).zip(offsets.windows(2)) {
        let (begin, end, length) = (range[0], range[1], (range[1] - range[0]) as usize);
        if length > max_values {
            let first = pieces;
            for start in (begin..end).step_by(max_values) {
                tasks.push([row, !pieces, start, end.min(start + max_values as i32)]);
                pieces += 1;
            }
            long_rows.push([row, 1, first, pieces]);
            continue;
        }
        longest = length.max(longest);
        match tasks.last_mut() {
            Some([_, rows @ (1..), first, last])
                if (*rows as usize) < max_rows
                    && (end - *first) as usize <= max_values
                    && longest <= MAX_SHARE * team_size(*rows as usize + 1) =>
            {
                (*rows, *last) = (*rows + 1, end);
            }
            _ => {
                tasks.push([row, 1, begin, end]);
                longest = length;
            }
        }
    }
    (tasks, long_rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uneven_rows_give_no_work_item_much_to_do() {
        let mut offsets = vec![0];
        for row in 1..5000 {
            offsets
                .push(offsets[offsets.len() - 1] + if row % 97 == 0 { row * 3 } else { row % 5 });
        }
        let (tasks, long_rows) = cut(&offsets, true);
        assert!(!long_rows.is_empty());
        let mut covered = 0;
        for [row, rows, begin, end] in tasks {
            assert!(begin == covered && (end - begin) as usize <= VECTOR_TASK);
            covered = end;
            for row in (row..row + rows).map(|row| row as usize) {
                assert!(
                    (offsets[row + 1] - offsets[row]) as usize
                        <= MAX_SHARE * team_size(rows as usize)
                );
            }
        }
        assert_eq!(Some(&covered), offsets.last());
    }
}
