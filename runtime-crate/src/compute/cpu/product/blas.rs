//! The general matrix product of BLAS. Unless it can go direct, it is planned anew when a call
//! differs from the last.

use std::cell::Cell;

use super::super::kernel::{Address, Execution, Kernel};
use super::super::simd::Stored;
use super::super::workspace::with_workspace;
use super::direct::{self, Job};
use super::{Epilogue, Family, Problem, Product};
use crate::Result;
use crate::hal::cpu::Executor;
use crate::hal::limit;
use crate::hal::sync::Once;
use crate::op::Arg;
use crate::tensor::DataType;

/// A left factor that has to be copied, or is one of two large ones, is taken in slices of this
/// many columns.
const SLICE: usize = 512;

/// The type, the sizes, the steps, and the bits of the two factors.
type Call = (Stored, [usize; 3], [[usize; 2]; 3], [u64; 2]);

thread_local!(static LAST: Cell<Option<Box<(Call, Product)>>> = const { Cell::new(None) });

fn planned(call: Call, threads: usize) -> Result<Box<(Call, Product)>> {
    let last = LAST.try_with(Cell::take).ok().flatten();
    if let Some(last) = last.filter(|last| last.0 == call) {
        return Ok(last);
    }
    let (problem, [alpha, beta]) = (
        Problem::matrices(call.0, call.1, call.2),
        call.3.map(f64::from_bits),
    );
    let family = Family::choose(&problem, false, false);
    let epilogue = Epilogue::linear(&problem, &family, alpha, beta);
    Ok(Box::new((
        call,
        Product::new(
            problem,
            family,
            epilogue,
            [0; 2],
            Default::default(),
            threads,
        )?,
    )))
}

fn executor() -> Executor {
    static CHECKED: Once<()> = Once::new();
    // CBLAS has no status to refuse with.
    CHECKED.get_or_init(|| {
        if let Err(error) = limit::check_variable() {
            crate::verbose::warn(format_args!("{error}"));
        }
    });
    Executor::best(&limit::BLAS)
}

/// A matrix: its first element, and the elements between its rows and between its columns.
pub type Strided = (*mut u8, [usize; 2]);

/// `c = alpha * a × b + beta * c`, where `a` is `m` by `k` and `b` is `k` by `n`. With `beta` zero,
/// `c` is not read.
///
/// # Safety
/// The type is f32 or f64, no size is zero, the matrices are valid and `c` overlaps nothing.
#[inline(always)]
pub unsafe fn gemm(
    data_type: DataType,
    sizes: [usize; 3],
    alpha: f64,
    beta: f64,
    matrices: [Strided; 3],
) -> Result<()> {
    let ([m, n, k], [a, b, c]) = (sizes, matrices);
    let by_rows = match c.1[1] {
        1 => (sizes, matrices),
        _ => ([n, m, k], [turned(b), turned(a), turned(c)]),
    };
    // SAFETY: the caller's.
    unsafe {
        match data_type {
            _ if !direct::suits(data_type, by_rows.0, &by_rows.1) => {
                by_plan(data_type, sizes, alpha, beta, matrices)?
            }
            DataType::F32 => Job::<f32>::new(by_rows.0, [alpha, beta], by_rows.1).run(executor),
            _ => Job::<f64>::new(by_rows.0, [alpha, beta], by_rows.1).run(executor),
        }
    }
    Ok(())
}

#[inline]
fn turned((start, [row, column]): Strided) -> Strided {
    (start, [column, row])
}

#[inline(never)]
unsafe fn by_plan(
    data_type: DataType,
    [mut m, mut n, k]: [usize; 3],
    alpha: f64,
    beta: f64,
    [mut a, mut b, mut c]: [Strided; 3],
) -> Result<()> {
    let turn = match (m, n) {
        // A matrix is read along its memory: as rows of dot products, or as rows to add up.
        (1, _) => b.1[1] != 1,
        (_, 1) => a.1[1] != 1,
        _ => c.1[1] != 1,
    };
    if turn {
        (m, n, a, b, c) = (n, m, turned(b), turned(a), turned(c));
    }
    let (executor, stored) = (executor(), Stored::from(data_type));
    let large = m.min(n).min(k) >= 2 * SLICE;
    let slice = if (a.1[1] == 1 && !large) || m == 1 {
        k
    } else {
        k.div_ceil(k.div_ceil(SLICE))
    };
    for first in (0..k).step_by(slice) {
        let factors = [alpha, if first == 0 { beta } else { 1.0 }].map(f64::to_bits);
        let call = (
            stored,
            [m, n, slice.min(k - first)],
            [a.1, b.1, c.1],
            factors,
        );
        let plan = planned(call, executor.threads())?;
        let product = &plan.1;
        let starts = [(a.0, a.1[1]), (b.0, b.1[0]), (c.0, 0)]
            .map(|(start, step)| Address(start.wrapping_add(first * step * stored.size())));
        let operands = &|arg| {
            starts[if arg == Arg::SRC {
                0
            } else {
                2 - usize::from(arg == Arg::Weights)
            }]
            .at(0)
        };
        // SAFETY: the caller's.
        with_workspace(product.workspace_bytes(), |workspace| unsafe {
            product.run(&Execution {
                executor,
                operands,
                workspace: Address(workspace),
            });
        })?;
        // A thread that is ending keeps nothing.
        let _ = LAST.try_with(|last| last.set(Some(plan)));
    }
    Ok(())
}
