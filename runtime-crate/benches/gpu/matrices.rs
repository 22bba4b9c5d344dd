//! The sparse problems: `stencil SIDE COLUMNS` and `uneven ROWS COLUMNS`. `peers.py` has the same matrices.

use primula::op::Arg;

use crate::support::{Case, Fill};

type ColumnsOf = fn(i64, i64) -> Vec<i64>;

pub fn case(problem: &str) -> Option<Case> {
    let [name, size, width] = problem.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let (rows, columns_of): (i64, ColumnsOf) = match name {
        "stencil" => (size.parse::<i64>().ok()?.pow(3), stencil),
        "uneven" => (size.parse().ok()?, uneven),
        _ => return None,
    };
    let (size, mut offsets, mut columns) = (size.parse().ok()?, vec![0], Vec::new());
    for row in 0..rows {
        columns.extend(
            columns_of(size, row)
                .into_iter()
                .map(|column| column as i32),
        );
        offsets.push(columns.len() as i32);
    }
    let (dense, count) = (format!("f32:{rows}x{width}"), columns.len());
    let problem =
        format!("sparse_matmul matrix=f32:s32:{rows}x{rows}x{count} src={dense} dst={dense}");
    let mut case = Case::new(&problem, Fill::Ordinary);
    for (arg, bytes) in &mut case.operands {
        match arg {
            Arg::RowOffsets => *bytes = bytemuck::cast_slice(&offsets).to_vec(),
            Arg::ColumnIndices => *bytes = bytemuck::cast_slice(&columns).to_vec(),
            _ => {}
        }
    }
    Some(case)
}

/// Seven points of a cube.
fn stencil(side: i64, row: i64) -> Vec<i64> {
    let is_inside =
        |step: &i64| *step == 0 || (0..side).contains(&(row / step.abs() % side + step.signum()));
    let steps = [-side * side, -side, -1, 0, 1, side, side * side];
    steps
        .into_iter()
        .filter(is_inside)
        .map(|step| row + step)
        .collect()
}

/// Lengths that follow Zipf's law, up to half of the columns, in scattered order.
fn uneven(size: i64, row: i64) -> Vec<i64> {
    let length = 1 + size / 2 / (1 + row * 7919 % size);
    let gap = size / length;
    (0..length)
        .map(|place| place * gap + row * 104_729 % gap)
        .collect()
}
