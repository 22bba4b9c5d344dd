//! SpMV and SpMM. Each row is summed by one thread, in an order that the structure alone decides.

mod inspection;

use std::marker::PhantomData;
use std::sync::Arc;

use inspection::{Rows, Structure};

use super::kernel::{Execution, Kernel, plan};
use super::simd::{Real, Scalar, multiversion, prefetch, prefetch_far};
use super::workspace::Aligned;
use crate::compute::plan::{Plan, Request};
use crate::op::{Arg, SparseMatmul};
use crate::tensor::DataType;
use crate::{Error, Result};

#[derive(Clone)]
struct Sparse<T> {
    structure: Arc<Structure>,
    /// Constant values, in the order of their use.
    values: Option<Arc<Aligned>>,
    factors: [f64; 2],
    width: usize,
    /// Of `src` and of `dst`, between rows and between columns.
    steps: [[usize; 2]; 2],
    element: PhantomData<T>,
}

pub(super) fn prepare(request: &Request<'_>, op: &SparseMatmul) -> Result<Arc<dyn Plan>> {
    let sizes = [op.matrix.rows(), op.matrix.columns(), op.matrix.nonzeros()];
    if sizes.iter().any(|&size| size >= u32::MAX as usize - 16) {
        return Err(Error::unsupported("its indices have 32 bits"));
    }
    match op.matrix.value_type() {
        DataType::F32 => plan(Sparse::<f32>::new(op, request)?),
        _ => plan(Sparse::<f64>::new(op, request)?),
    }
}

impl<T: Scalar> Sparse<T> {
    fn new(op: &SparseMatmul, request: &Request<'_>) -> Result<Self> {
        let dense = op.dense_matrices();
        let (width, steps) = (
            dense[1].dims()[1],
            dense.map(|desc| [desc.strides()[0], desc.strides()[1]]),
        );
        let indices = [Arg::RowOffsets, Arg::ColumnIndices].map(|arg| &request.constants[arg][..]);
        let inspect = !request.single_use && width == 1;
        let mut structure = Structure::new(
            op,
            indices,
            inspect && steps[0][0] == 1 && steps[1][0] == 1,
            inspect,
        );
        let values = request.constants.get(Arg::Values).map(|bytes| {
            let value = |place: u32| {
                bytemuck::pod_read_unaligned::<T>(
                    &bytes[place as usize * size_of::<T>()..][..size_of::<T>()],
                )
            };
            // SAFETY: it touches no memory.
            Aligned::of(
                structure
                    .adopt(unsafe { lanes::<T>() })
                    .into_iter()
                    .map(value),
            )
            .map(Arc::new)
        });
        let (values, factors) = (values.transpose()?, [op.alpha, op.beta]);
        Ok(Self {
            structure: Arc::new(structure),
            values,
            factors,
            width,
            steps,
            element: PhantomData,
        })
    }
}

/// One task's operands.
#[derive(Clone, Copy)]
struct Operands<T> {
    columns: *const u32,
    values: *const T,
    /// Whether the values of a band lie side by side.
    adopted: bool,
    /// The values of the next task.
    upcoming: *const T,
    src: *const T,
    dst: *mut T,
    /// Between the rows of `src` and of `dst`.
    steps: [usize; 2],
    factors: [T; 2],
}

impl<T: Scalar> Kernel for Sparse<T> {
    fn workspace_bytes(&self) -> usize {
        self.structure
            .places
            .as_ref()
            .map_or(0, |places| places.len() * size_of::<T>())
    }

    fn keeps(&self, constant: Arg) -> bool {
        constant != Arg::SRC
    }

    fn with_factors(&self, alpha: f64, beta: f64) -> Option<Box<dyn Kernel>> {
        Some(Box::new(Self {
            factors: [alpha, beta],
            ..self.clone()
        }))
    }

    unsafe fn run(&self, execution: &Execution<'_>) {
        let (structure, [src_steps, dst_steps]) = (&*self.structure, self.steps);
        // SAFETY: the caller vouches for the operands, and the indices were checked against them.
        execution
            .executor
            .parallel_for(structure.tasks.len() - 1, |task| unsafe {
                let (start, end) = (structure.tasks[task], structure.tasks[task + 1]);
                let mut values = self
                    .values
                    .as_ref()
                    .map_or_else(
                        || execution.operand(Arg::Values).0.cast_const(),
                        |it| it.as_ptr(),
                    )
                    .cast::<T>();
                if let Some(places) = &structure.places {
                    let copy = execution.workspace.at(0).cast::<T>();
                    (start[2]..end[2]).for_each(|i| *copy.add(i) = *values.add(places[i] as usize));
                    values = copy;
                }
                let operands = Operands {
                    columns: structure.columns.as_ptr().add(start[1]),
                    values,
                    adopted: self.values.is_some(),
                    upcoming: values.wrapping_add(end[2]),
                    src: execution.operand(Arg::SRC).0.cast(),
                    dst: execution.operand(Arg::Dst).0.cast(),
                    steps: [src_steps[0], dst_steps[0]],
                    factors: self.factors.map(T::from_f64),
                };
                let rows = &structure.rows[start[0]..end[0]];
                if self.width > 1 && src_steps[1] == 1 && dst_steps[1] == 1 {
                    return times_matrix(rows, operands, self.width);
                }
                for column in 0..self.width {
                    let (src, dst) = (
                        operands.src.wrapping_add(column * src_steps[1]),
                        operands.dst.add(column * dst_steps[1]),
                    );
                    times_vector(
                        rows,
                        Operands {
                            src,
                            dst,
                            ..operands
                        },
                    );
                }
            });
    }
}

multiversion! {
    unsafe fn lanes<V, T: Scalar>() -> usize {
        T::Like::<V>::LANES
    }
}

/// `dst = alpha * sum + beta * dst`.
#[inline(always)]
unsafe fn finish<R: Real>(
    sum: R,
    [alpha, beta]: [R::Scalar; 2],
    dst: *mut R::Scalar,
    count: usize,
) {
    let product = sum * R::splat(alpha);
    // SAFETY: the caller vouches for the lanes.
    unsafe {
        if beta == Default::default() {
            product
        } else {
            R::load(dst, count).mul_add(R::splat(beta), product)
        }
        .store(dst, count)
    }
}

/// `count` rows of a band, from its row `first` on.
#[inline(always)]
unsafe fn band<R: Real>(rows: &Rows, operands: &Operands<R::Scalar>, first: usize, count: usize) {
    let (len, mut sum) = (rows.len as usize, R::zero());
    // SAFETY: the caller vouches for the operands.
    unsafe {
        let values = operands.values.add(rows.values as usize + first * len);
        let src = |i: usize| operands.src.add(*operands.columns.add(i) as usize + first);
        if operands.adopted {
            for i in 0..len {
                prefetch(
                    values
                        .wrapping_add(i * count)
                        .wrapping_byte_add(2048)
                        .cast(),
                );
                sum = R::load(values.add(i * count), count).mul_add(R::load(src(i), count), sum);
            }
        } else {
            let mut turned = [R::zero(); 16];
            for start in (0..len).step_by(R::LANES) {
                let part = R::LANES.min(len - start);
                R::transpose(
                    values.add(start),
                    len,
                    turned.as_mut_ptr().cast(),
                    R::LANES,
                    [count, part],
                );
                for (i, value) in turned[..part].iter().enumerate() {
                    prefetch(
                        values
                            .wrapping_add((start + i) * count)
                            .wrapping_byte_add(2048)
                            .cast(),
                    );
                    sum = value.mul_add(R::load(src(start + i), count), sum);
                }
            }
        }
        finish(
            sum,
            operands.factors,
            operands.dst.add(rows.first as usize + first),
            count,
        );
    }
}

multiversion! {
    unsafe fn times_vector<V, T: Scalar>(list: &[Rows], operands: Operands<T>) {
        let (mut operands, lanes) = (operands, T::Like::<V>::LANES);
        let [alpha, beta] = operands.factors;
        for rows in list {
            let (len, count) = (rows.len as usize, rows.count as usize);
            if count > 1 {
                for block in 0..count / lanes {
                    band::<T::Like<V>>(rows, &operands, block * lanes, lanes);
                }
                if count % lanes > 0 {
                    band::<T::Like<V>>(rows, &operands, count - count % lanes, count % lanes);
                }
            } else {
                let (values, columns) = (operands.values.add(rows.values as usize), operands.columns);
                let product = |i: usize| *values.add(i) * *operands.src.add(*columns.add(i) as usize * operands.steps[0]);
                let (mut even, mut odd) = (T::default(), T::default());
                for i in (0..len / 4).map(|i| 4 * i) {
                    // Sorted rows read the caller's values out of order, which the processor cannot foresee.
                    prefetch_far(operands.upcoming.wrapping_add(i).cast());
                    even = even + (product(i) + product(i + 1));
                    odd = odd + (product(i + 2) + product(i + 3));
                }
                prefetch_far(operands.upcoming.wrapping_add(len).cast());
                let sum = alpha * (len - len % 4..len).fold(even + odd, |sum, i| sum + product(i));
                let dst = operands.dst.add(rows.first as usize * operands.steps[1]);
                *dst = if beta == T::default() { sum } else { sum + beta * *dst };
            }
            (operands.columns, operands.upcoming) = (operands.columns.add(len), operands.upcoming.wrapping_add(len * count));
        }
    }
}

/// `N` vectors of a row of `dst` from `column` on, with `count` lanes each.
#[inline(always)]
unsafe fn strip<R: Real, const N: usize>(
    row: &Rows,
    operands: &Operands<R::Scalar>,
    column: usize,
    count: usize,
) {
    let mut sums = [R::zero(); N];
    // SAFETY: the caller vouches for the operands.
    unsafe {
        for i in 0..row.len as usize {
            let value = R::splat(*operands.values.add(row.values as usize + i));
            let src = operands
                .src
                .add(*operands.columns.add(i) as usize * operands.steps[0] + column);
            for (j, sum) in sums.iter_mut().enumerate() {
                *sum = R::load(src.add(j * R::LANES), count).mul_add(value, *sum);
            }
        }
        for (j, &sum) in sums.iter().enumerate() {
            finish(
                sum,
                operands.factors,
                operands
                    .dst
                    .add(row.first as usize * operands.steps[1] + column + j * R::LANES),
                count,
            );
        }
    }
}

multiversion! {
    unsafe fn times_matrix<V, T: Scalar>(list: &[Rows], operands: Operands<T>, width: usize) {
        let (mut operands, lanes) = (operands, T::Like::<V>::LANES);
        let wide = width - width % (4 * lanes);
        for row in list {
            for column in (0..wide).step_by(4 * lanes) {
                strip::<T::Like<V>, 4>(row, &operands, column, lanes);
            }
            for column in (wide..width).step_by(lanes) {
                strip::<T::Like<V>, 1>(row, &operands, column, lanes.min(width - column));
            }
            operands.columns = operands.columns.add(row.len as usize);
        }
    }
}
