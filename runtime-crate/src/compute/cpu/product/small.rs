//! A matmul's small weights, with their scales and zero points, as the caller has them.
//!
//! Every unsafe function asks that its rows and columns lie within the tensors, and fit the planes.

use std::ops::Range;

use super::super::kernel::Execution;
use super::super::matrix::{Matrix, Plane};
use super::super::simd::{Vector, for_vectors, multiversion};
use super::Product;
use super::problem::{AXES, View, dot, unravel};
use crate::op::{Arg, Matmul};
use crate::tensor::{DataType, TensorDesc};

/// The scales, then the zero points.
pub(super) const TABLES: [Arg; 2] = [Arg::WeightsScales, Arg::WeightsZeros];

/// A matrix for each entry of the batch, whose elements may be halves of bytes.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub data_type: DataType,
    batch: [usize; AXES],
    steps: [usize; 2],
}

impl Grid {
    pub unsafe fn read(
        &self,
        start: *mut u8,
        batch: [usize; AXES],
        corner: [usize; 2],
        size: [usize; 2],
        to: Plane,
    ) {
        let first = dot(batch, self.batch) + corner[0] * self.steps[0] + corner[1] * self.steps[1];
        // SAFETY: the module's contract.
        unsafe {
            if self.data_type.bits() >= 8 {
                let start = start.add(first * self.data_type.size());
                return Matrix {
                    stored: self.data_type.into(),
                    start,
                    steps: self.steps,
                }
                .read(size, to);
            }
            let sign = if self.data_type == DataType::S4 { 8 } else { 0 };
            for row in 0..size[0] {
                for column in 0..size[1] {
                    let at = first + row * self.steps[0] + column * self.steps[1];
                    let nibble = i32::from(*start.add(at / 2) >> (at % 2 * 4) & 15);
                    *to.row(row).add(column) = ((nibble ^ sign) - sign) as f32;
                }
            }
        }
    }
}

pub(super) struct SmallWeights {
    pub weights: Grid,
    /// Those of [`TABLES`] that there are, with a row for each group.
    pub tables: [Option<Grid>; 2],
    pub group_size: usize,
}

impl SmallWeights {
    /// `view` says how the batch dimensions of a tensor are numbered.
    pub fn new(op: &Matmul, view: impl Fn(TensorDesc) -> View) -> Self {
        let grid = |desc: TensorDesc| Grid {
            data_type: desc.data_type(),
            batch: view(desc).batch,
            steps: [2, 1].map(|back| desc.strides()[desc.rank() - back]),
        };
        Self {
            weights: grid(op.broadcast_factors()[1]),
            tables: op.broadcast_groups().map(|table| table.map(grid)),
            group_size: op.group_size(),
        }
    }

    /// Whether each weight is just an element of a matrix.
    pub fn is_plain(&self) -> bool {
        self.weights.data_type.bits() >= 8 && self.tables.iter().all(Option::is_none)
    }
}

/// What makes real weights of stored ones, for some columns.
#[derive(Clone, Copy)]
pub(super) struct Groups {
    pub size: usize,
    /// The group of the tables' first row.
    pub first: usize,
    /// Those of [`TABLES`], in f32.
    pub tables: [Plane; 2],
    pub zero_point: f32,
}

impl Groups {
    /// The scales and the zero points of a vector of columns.
    #[inline(always)]
    pub unsafe fn of<V: Vector>(&self, group: usize, column: usize, count: usize) -> [V; 2] {
        let [scales, zeros] = self.tables;
        // SAFETY: the module's contract.
        unsafe {
            let zeros: V = zeros.load(group - self.first, column, count);
            [
                scales.load(group - self.first, column, count),
                zeros + V::splat(self.zero_point),
            ]
        }
    }
}

impl Product {
    pub(super) fn group_size(&self) -> usize {
        self.problem
            .small
            .as_ref()
            .map_or(self.steps, |small| small.group_size)
    }

    /// The bytes that [`Self::groups`] needs.
    pub(super) fn groups_bytes(&self) -> usize {
        let has_tables = self
            .problem
            .small
            .as_ref()
            .is_some_and(|it| it.tables.iter().any(Option::is_some));
        usize::from(has_tables) * 8 * self.steps.div_ceil(self.group_size()) * self.family.width()
    }

    /// The groups of some steps and columns of an entry. `kept` has the tables that are no operands.
    pub(super) unsafe fn groups(
        &self,
        execution: &Execution<'_>,
        entry: usize,
        [steps, columns]: [Range<usize>; 2],
        kept: [Option<Matrix>; 2],
        room: *mut f32,
    ) -> Groups {
        let (size, width) = (self.group_size(), self.family.width());
        let (first, end) = (steps.start / size, steps.end.div_ceil(size));
        let table = |i: usize, neutral: &'static f32| {
            let Some(grid) = self
                .problem
                .small
                .as_ref()
                .and_then(|small| small.tables[i])
            else {
                return Plane::constant(neutral);
            };
            let (to, shape) = (
                Plane::dense(room.wrapping_add(i * (end - first) * width), width),
                [end - first, columns.len()],
            );
            // SAFETY: the module's contract.
            unsafe {
                match kept[i] {
                    Some(table) => table.at(first, 0).read(shape, to),
                    None => {
                        let batch = unravel(entry, self.problem.batch);
                        grid.read(
                            execution.operand(TABLES[i]).0,
                            batch,
                            [first, columns.start],
                            shape,
                            to,
                        )
                    }
                }
            }
            to
        };
        Groups {
            size,
            first,
            tables: [table(0, &1.0), table(1, &0.0)],
            zero_point: self.weights_zero_point as f32,
        }
    }

    /// Packs some steps of a panel of small weights that are not constant.
    pub(super) unsafe fn unpack_small(
        &self,
        execution: &Execution<'_>,
        small: &SmallWeights,
        [entry, panel]: [usize; 2],
        steps: Range<usize>,
        [to, room]: [*mut f32; 2],
    ) {
        let ([columns, padded], column) = (self.panel_columns(panel), panel * self.family.width());
        let (weights, to) = (execution.operand(Arg::Weights).0, Plane::dense(to, padded));
        // SAFETY: the module's contract.
        unsafe {
            if columns < padded {
                to.start.write_bytes(0, steps.len() * padded);
            }
            let batch = unravel(entry, self.problem.batch);
            small.weights.read(
                weights,
                batch,
                [steps.start, column],
                [steps.len(), columns],
                to,
            );
            if self.weights_zero_point != 0 || small.tables.iter().any(Option::is_some) {
                let groups = self.groups(
                    execution,
                    entry,
                    [steps.clone(), column..column + columns],
                    [None; 2],
                    room,
                );
                dequantize(to, steps, columns, &groups);
            }
        }
    }
}

multiversion! {
    unsafe fn dequantize<V>(weights: Plane, steps: Range<usize>, columns: usize, groups: &Groups) {
        for (row, step) in steps.enumerate() {
            for_vectors!(V, columns, |i, count| {
                let ([scale, zero], at) = (groups.of::<V>(step / groups.size, i, count), weights.row(row).add(i));
                ((V::load(at, count) - zero) * scale).store(at, count)
            });
        }
    }
}
