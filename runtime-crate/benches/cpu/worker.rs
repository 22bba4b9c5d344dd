//! One library in a process of its own. Each line on stdin is a problem to prepare and check, or
//! `time`; each gets one line in answer.

#![allow(
    clippy::missing_transmute_annotations,
    reason = "`call!` takes the types from its arguments"
)]

use std::ffi::c_void;
use std::time::{Duration, Instant};

use primula::op::{Arg, Op};
use primula::tensor::DataType;
use primula::{Device, Memory, Primitive, Queue, QueueOptions};

use crate::cores;
use crate::peers::onednn::OneDnn;
use crate::peers::{Library, call};
use crate::support::{Case, Fill, Random};

/// Starts the answer to a problem that the library lacks on this CPU, as oneDNN lacks bf16 on AVX2.
pub const DECLINES: &str = "declines";
const BURST: Duration = Duration::from_millis(6);
/// Shorter runs are timed in batches, or the clock would outweigh them.
const SHORTEST: Duration = Duration::from_micros(2);
const CHECKED_ELEMENTS: usize = 200;

type Run = Box<dyn FnMut()>;

pub fn serve(table: &str, library: &str) {
    let context = Device::cpu().unwrap().context().unwrap();
    let queue = Queue::with_options(&context, QueueOptions::new().blocking(true)).unwrap();
    let (mut run, cores): (Run, _) = (Box::new(|| ()), cores::allowed());
    for line in std::io::stdin().lines().map(Result::unwrap) {
        if line == "time" {
            cores::pin_threads(&cores);
            println!("{}", best_of_burst(&mut run));
            continue;
        }
        // A library that starts its threads now must see all cores.
        cores::confine(0, &cores);
        let case = if table == "spmv" {
            sparse_case(&line)
        } else {
            Case::new(&line, Fill::ForPeers)
        };
        let constant = match &case.op {
            Op::Matmul(op) => op.weights.rank() == 2,
            _ => !line.ends_with("changing"),
        };
        let (implementation, dst);
        (implementation, dst, run) = match (table, library) {
            ("small", _) if case.op.dst().data_type() == DataType::F64 => {
                gemm::<f64>(&queue, &case, library)
            }
            ("sgemm" | "sgemm-wider" | "small", _) => gemm::<f32>(&queue, &case, library),
            (_, "primula") => primitive(&queue, &case, constant),
            ("spmv", _) => mkl_spmv(&queue, &case, constant),
            _ => {
                let prepared = match OneDnn::open().unwrap().prepare(&case, constant) {
                    Ok(prepared) => prepared,
                    Err(cause) => {
                        println!("{DECLINES} ({cause})");
                        continue;
                    }
                };
                (
                    prepared.implementation.clone(),
                    prepared.run().unwrap(),
                    Box::new(move || prepared.execute()) as Run,
                )
            }
        };
        let checked = if library == "primula" {
            case.verify_sample(&dst, CHECKED_ELEMENTS)
        } else {
            case.verify_roughly(&dst, CHECKED_ELEMENTS)
        };
        checked.unwrap_or_else(|fault| panic!("{library} is wrong: {fault}"));
        println!("{implementation}");
    }
}

fn best_of_burst(run: &mut Run) -> f64 {
    let (start, mut runs, mut best, mut batch) = (Instant::now(), 0, f64::INFINITY, 1);
    while runs < 2 || start.elapsed() < if runs < 6 { 8 * BURST } else { BURST } {
        let before = Instant::now();
        (0..batch).for_each(|_| run());
        match before.elapsed() {
            time if time < SHORTEST => batch *= 4,
            time => (runs, best) = (runs + 1, best.min(time.as_secs_f64() / f64::from(batch))),
        }
    }
    best
}

fn upload(queue: &Queue, case: &Case) -> Vec<(Arg, Memory)> {
    case.operands
        .iter()
        .map(|(arg, bytes)| (*arg, queue.upload(bytes).unwrap()))
        .collect()
}

/// Runs once to get `dst`, which is the last operand.
fn started(
    queue: &Queue,
    name: &str,
    operands: Vec<(Arg, Memory)>,
    mut run: impl FnMut(&[(Arg, Memory)]) + 'static,
) -> (String, Vec<u8>, Run) {
    run(&operands);
    let dst = queue.to_vec(&operands.last().unwrap().1).unwrap();
    (name.to_owned(), dst, Box::new(move || run(&operands)))
}

fn primitive(queue: &Queue, case: &Case, constant: bool) -> (String, Vec<u8>, Run) {
    let is_constant = |arg| {
        matches!(arg, Arg::RowOffsets | Arg::ColumnIndices)
            || (constant && matches!(arg, Arg::Weights | Arg::Values))
    };
    let (constants, operands): (Vec<_>, Vec<_>) = upload(queue, case)
        .into_iter()
        .partition(|it| is_constant(it.0));
    fn borrowed(operands: &[(Arg, Memory)]) -> Vec<(Arg, &Memory)> {
        operands
            .iter()
            .map(|(arg, memory)| (*arg, memory))
            .collect()
    }
    let primitive =
        Primitive::with_constants(queue, case.op.clone(), &borrowed(&constants)).unwrap();
    let (name, own_queue) = (primitive.implementation().to_owned(), queue.clone());
    started(queue, &name, operands, move |operands| {
        drop(
            primitive
                .execute(&own_queue, &borrowed(operands), &[])
                .unwrap(),
        )
    })
}

fn gemm<T: From<f32>>(queue: &Queue, case: &Case, library: &str) -> (String, Vec<u8>, Run) {
    type Cblas<T> = unsafe extern "C" fn(
        i32,
        i32,
        i32,
        i32,
        i32,
        i32,
        T,
        *const T,
        i32,
        *const T,
        i32,
        T,
        *mut T,
        i32,
    );
    type Dnnl = unsafe extern "C" fn(
        u8,
        u8,
        i64,
        i64,
        i64,
        f32,
        *const f32,
        i64,
        *const f32,
        i64,
        f32,
        *mut f32,
        i64,
    ) -> i32;
    let Op::Matmul(op) = &case.op else {
        panic!("sgemm takes a matmul")
    };
    let [m, k, n] = [op.src.dims()[0], op.src.dims()[1], op.dst.dims()[1]].map(|size| size as i32);
    let [(turn_a, lda), (turn_b, ldb)] = [op.src, op.weights].map(|it| {
        (
            it.strides()[1] != 1,
            it.strides()[0].max(it.strides()[1]) as i32,
        )
    });
    let (name, own) = match size_of::<T>() {
        4 => ("cblas_sgemm", crate::cblas::cblas_sgemm as *mut c_void),
        _ => ("cblas_dgemm", crate::cblas::cblas_dgemm as *mut c_void),
    };
    let address = match library {
        "primula" => own,
        "oneDNN" => Library::open("libdnnl.so.3").symbol("dnnl_sgemm"),
        "OpenBLAS" => Library::open("libopenblas.so.0").symbol(name),
        _ => Library::open("libmkl_rt.so").symbol(name),
    };
    let (is_dnnl, operands) = (library == "oneDNN", upload(queue, case));
    let [a, b, c] = [0, 1, 2].map(|i| operands[i].1.as_ptr());
    // SAFETY: the functions have these types, and the operands these sizes.
    started(queue, name, operands, move |_| unsafe {
        if is_dnnl {
            let [turn_a, turn_b] = [turn_a, turn_b].map(|turn| if turn { b'T' } else { b'N' });
            let [m, n, k, lda, ldb] = [m, n, k, lda, ldb].map(i64::from);
            std::mem::transmute::<_, Dnnl>(address)(
                turn_a,
                turn_b,
                m,
                n,
                k,
                1.0,
                a.cast(),
                lda,
                b.cast(),
                ldb,
                0.0,
                c.cast(),
                n,
            );
        } else {
            let [turn_a, turn_b] = [turn_a, turn_b].map(|turn| 111 + i32::from(turn));
            let [alpha, beta] = [1.0, 0.0].map(T::from);
            std::mem::transmute::<_, Cblas<T>>(address)(
                101,
                turn_a,
                turn_b,
                m,
                n,
                k,
                alpha,
                a.cast(),
                lda,
                b.cast(),
                ldb,
                beta,
                c.cast(),
                n,
            );
        }
    })
}

/// Only a handle that has not been optimised sees values change.
fn mkl_spmv(queue: &Queue, case: &Case, optimize: bool) -> (String, Vec<u8>, Run) {
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Kind([i32; 3]);
    const GENERAL: Kind = Kind([20, 40, 50]);
    const PLAIN: i32 = 10;
    let (mkl, operands, mut matrix) = (
        Library::open("libmkl_rt.so"),
        upload(queue, case),
        std::ptr::null_mut::<c_void>(),
    );
    let [offsets, columns, values, x, y] = [0, 1, 2, 3, 4].map(|i| operands[i].1.as_ptr());
    let (rows, single) = (
        case.op.dst().len() as i32,
        case.op.dst().data_type() == DataType::F32,
    );
    // SAFETY: the arguments are those of mkl_spblas.h.
    unsafe {
        let status = match single {
            true => {
                call!(mkl, mkl_sparse_s_create_csr(&raw mut matrix, 0_i32, rows, rows, offsets, offsets.add(4), columns, values) -> i32)
            }
            false => {
                call!(mkl, mkl_sparse_d_create_csr(&raw mut matrix, 0_i32, rows, rows, offsets, offsets.add(4), columns, values) -> i32)
            }
        };
        assert_eq!(status, 0);
        if optimize {
            assert_eq!(
                call!(mkl, mkl_sparse_set_mv_hint(matrix, PLAIN, GENERAL, 100_000_i32) -> i32),
                0
            );
            assert_eq!(call!(mkl, mkl_sparse_optimize(matrix) -> i32), 0);
        }
        started(queue, "mkl_sparse_mv", operands, move |_| {
            let status = match single {
                true => {
                    call!(mkl, mkl_sparse_s_mv(PLAIN, 1_f32, matrix, GENERAL, x, 0_f32, y) -> i32)
                }
                false => {
                    call!(mkl, mkl_sparse_d_mv(PLAIN, 1_f64, matrix, GENERAL, x, 0_f64, y) -> i32)
                }
            };
            assert_eq!(status, 0);
        })
    }
}

/// From `stencil TYPE ..` or `uneven TYPE ..`.
fn sparse_case(line: &str) -> Case {
    let (words, mut random) = (line.split(' ').collect::<Vec<_>>(), Random::new(1));
    let (stencil, data_type) = (words[0] == "stencil", words[1]);
    let (rows, mut offsets, mut columns) = (
        if stencil { 1_000_000 } else { 200_000 },
        vec![0],
        Vec::<i32>::new(),
    );
    for row in 0..rows {
        let mut neighbours = vec![row];
        if stencil {
            for step in [1, 100, 10_000] {
                neighbours.extend((row / step % 100 > 0).then(|| row - step));
                neighbours.extend((row / step % 100 < 99).then(|| row + step));
            }
        } else {
            let count = (2.0 * random.real(1e-5, 1.0).powf(-0.85)) as usize - 2;
            neighbours.extend((0..count).map(|_| random.between(0, rows as usize - 1) as i32));
        }
        neighbours.sort_unstable();
        neighbours.dedup();
        columns.extend(neighbours);
        offsets.push(columns.len() as i32);
    }
    let vector = format!("{data_type}:{rows}");
    let problem = format!(
        "sparse_matmul matrix={data_type}:s32:{rows}x{rows}x{} src={vector} dst={vector}",
        columns.len()
    );
    let mut case = Case::new(&problem, Fill::Ordinary);
    (case.operands[0].1, case.operands[1].1) = (
        bytemuck::cast_slice(&offsets).to_vec(),
        bytemuck::cast_slice(&columns).to_vec(),
    );
    case
}
