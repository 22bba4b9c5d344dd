//! Four routines of CBLAS, declared in `include/primula_cblas.h`.
//!
//! They ask what CBLAS asks: each array is as large as its sizes and steps say, and the result
//! overlaps no input.

#![allow(
    clippy::missing_safety_doc,
    clippy::too_many_arguments,
    reason = "CBLAS defines both"
)]

mod arguments;

use std::ffi::{CStr, c_int};
use std::io::Write;
use std::ops::Mul;

use primula::blas::{Strided, gemm};
use primula::tensor::DataType;

trait Real: Copy + Default + PartialEq + Into<f64> + Mul<Output = Self> {
    const TYPE: DataType;
}

impl Real for f32 {
    const TYPE: DataType = DataType::F32;
}

impl Real for f64 {
    const TYPE: DataType = DataType::F64;
}

macro_rules! routines {
    ($T:ty, $gemm:ident $gemm_name:literal, $gemv:ident $gemv_name:literal) => {
        /// `C = alpha * op(A) × op(B) + beta * C`.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $gemm(
            layout: c_int,
            trans_a: c_int,
            trans_b: c_int,
            m: c_int,
            n: c_int,
            k: c_int,
            alpha: $T,
            a: *const $T,
            lda: c_int,
            b: *const $T,
            ldb: c_int,
            beta: $T,
            c: *mut $T,
            ldc: c_int,
        ) {
            match arguments::gemm(layout, [trans_a, trans_b], [m, n, k], [lda, ldb, ldc]) {
                Ok((sizes, [a_steps, b_steps, c_steps])) => {
                    let matrices = [
                        (a.cast_mut().cast(), a_steps),
                        (b.cast_mut().cast(), b_steps),
                        (c.cast(), c_steps),
                    ];
                    // SAFETY: the crate's contract.
                    unsafe { multiply($gemm_name, sizes, alpha, beta, matrices) }
                }
                Err(fault) => fault.report($gemm_name),
            }
        }

        /// `y = alpha * op(A) × x + beta * y`.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $gemv(
            layout: c_int,
            trans: c_int,
            m: c_int,
            n: c_int,
            alpha: $T,
            a: *const $T,
            lda: c_int,
            x: *const $T,
            inc_x: c_int,
            beta: $T,
            y: *mut $T,
            inc_y: c_int,
        ) {
            match arguments::gemv(layout, trans, [m, n], lda, [inc_x, inc_y]) {
                // SAFETY: the crate's contract.
                Ok((sizes, steps)) => unsafe {
                    times_vector(
                        $gemv_name,
                        sizes,
                        [alpha, beta],
                        (a.cast_mut().cast(), steps),
                        (x, inc_x),
                        (y, inc_y),
                    );
                },
                Err(fault) => fault.report($gemv_name),
            }
        }
    };
}

routines!(f32, cblas_sgemm c"cblas_sgemm", cblas_sgemv c"cblas_sgemv");
routines!(f64, cblas_dgemm c"cblas_dgemm", cblas_dgemv c"cblas_dgemv");

#[inline(always)]
unsafe fn multiply<T: Real>(
    name: &CStr,
    [m, n, k]: [usize; 3],
    alpha: T,
    beta: T,
    matrices: [Strided; 3],
) {
    let zero = T::default();
    if m == 0 || n == 0 {
        return;
    }
    if k == 0 || alpha == zero {
        let (c, steps) = matrices[2];
        let ([lines, len], [far, near]) = if steps[0] >= steps[1] {
            ([m, n], steps)
        } else {
            ([n, m], [steps[1], steps[0]])
        };
        for offset in (0..lines).flat_map(|line| (0..len).map(move |i| line * far + i * near)) {
            // SAFETY: the crate's contract.
            let element = unsafe { &mut *c.cast::<T>().add(offset) };
            *element = if beta == zero { zero } else { beta * *element };
        }
        return;
    }
    // SAFETY: the crate's contract.
    if let Err(error) = unsafe { gemm(T::TYPE, [m, n, k], alpha.into(), beta.into(), matrices) } {
        // CBLAS has no status, and returning would pass old contents off as the result.
        let _ = writeln!(std::io::stderr(), "{}: {error}", name.to_string_lossy());
        std::process::abort();
    }
}

unsafe fn times_vector<T: Real>(
    name: &CStr,
    [m, k]: [usize; 2],
    [alpha, beta]: [T; 2],
    a: Strided,
    x: (*const T, c_int),
    y: (*mut T, c_int),
) {
    if m == 0 || k == 0 {
        return;
    }
    let [x_step, y_step] = [x.1, y.1].map(|increment| increment.unsigned_abs() as usize);
    // SAFETY: the crate's contract.
    unsafe {
        // A negative increment walks a vector backwards.
        let mut x_copy: Vec<T> = Vec::new();
        let x = if x.1 > 0 {
            (x.0.cast_mut().cast(), [x_step, 1])
        } else {
            x_copy.extend((0..k).rev().map(|i| *x.0.add(i * x_step)));
            (x_copy.as_mut_ptr().cast(), [1, 1])
        };
        let reverse_y = || {
            (0..if y.1 < 0 { m / 2 } else { 0 })
                .for_each(|i| y.0.add(i * y_step).swap(y.0.add((m - 1 - i) * y_step)))
        };
        reverse_y();
        multiply(
            name,
            [m, 1, k],
            alpha,
            beta,
            [a, x, (y.0.cast(), [y_step, 1])],
        );
        reverse_y();
    }
}
