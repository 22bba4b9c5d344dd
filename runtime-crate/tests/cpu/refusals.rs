//! Bad shapes, overflowing sizes and malformed CSR get an error that starts with the operand.

use primula::op::{Arg, Op};
use primula::{ErrorKind, Policy, Primitive, Result, SparseState};

use crate::queue;

#[track_caller]
fn assert_names<T: std::fmt::Debug>(outcome: Result<T>, operand: &str) {
    let error = outcome.expect_err(operand);
    assert!(error.message().starts_with(operand), "{operand}: {error}");
}

#[test]
fn bad_descriptions() {
    for line in [
        "weights matmul src=f32:2x3 weights=f32:4x5 dst=f32:2x5",
        "weights matmul src=u8:2x3 weights=f32:3x5 dst=f32:2x5",
        "dst matmul src=f32:2x3 weights=f32:3x5 dst=f32:2x6",
        "bias matmul src=f32:2x3 weights=f32:3x5 dst=f32:2x5 bias=f32:4",
        "post-op matmul src=f32:2x3 weights=f32:3x5 dst=f32:2x5 post=add:f32:3x5",
        "weights matmul src=u8:2x3 weights=s8:3x5 dst=f32:2x5 weights_scales=1,2",
        "src eltwise kind=relu src=f32:4294967296x4294967296",
        "src eltwise kind=relu src=f32:4611686018427387904",
        "dst convolution src=f32:1x4x8x8 weights=f32:4x4x3x3 dst=f32:1x4x8x8",
        "weights convolution src=f32:1x5x8x8 weights=f32:4x4x3x3 dst=f32:1x4x6x6",
        "strides convolution src=f32:1x4x8x8 weights=f32:4x4x3x3 dst=f32:1x4x6x6 strides=0x1",
        "src1 binary kind=add src=f32:2x3 src1=f32:2",
        "src softmax src=f32:2x3 axis=2",
        "dst reduction kind=sum src=f32:4x6 dst=f32:2x6",
        "src sparse_matmul matrix=f32:s32:3x4x5 src=f32:3 dst=f32:3",
        "alpha sparse_matmul matrix=f32:s32:3x4x5 src=f32:4 dst=f32:3 alpha=1e99",
    ] {
        let (operand, problem) = line.split_once(' ').unwrap();
        assert_names(problem.parse::<Op>(), operand);
    }
}

#[test]
fn bad_operands() {
    let (queue, problem) = (queue(), "matmul src=f32:2x2 weights=f32:2x2 dst=f32:2x2");
    let matmul = Primitive::new(&queue, problem.parse::<Op>().unwrap()).unwrap();
    let [a, b, c] = [(); 3].map(|()| queue.upload(&[0_f32; 5]).unwrap());
    let (short, odd) = (b.slice(..12).unwrap(), b.slice(1..).unwrap());
    let run = |weights, dst| {
        let operands = [(Arg::SRC, &a), (Arg::Weights, weights), (Arg::Dst, dst)];
        matmul.execute(&queue, &operands, &[])
    };
    assert_names(run(&short, &c), "weights");
    assert_names(run(&odd, &c), "weights");
    assert_names(run(&b, &a), "dst");
    assert_names(matmul.execute(&queue, &[(Arg::Dst, &c)], &[]), "src");
    run(&b, &c).unwrap();
}

#[test]
fn a_workspace_beyond_any_memory() {
    // A few bytes, repeated by strides of zero, would be packed into petabytes.
    let problem =
        "matmul src=u8:2x134217728@0x0 weights=s8:134217728x134217728@0x0 dst=f32:2x134217728";
    let error = Primitive::new(&queue(), problem.parse::<Op>().unwrap()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{error}");
}

/// Multiplies a 2 by 3 matrix of the values 1, 2 and 3 with the vector 1, 10, 100.
fn multiply(
    state: Option<&mut SparseState>,
    structure: [&primula::Memory; 2],
    alpha: f64,
) -> Result<Vec<f32>> {
    let problem = "sparse_matmul matrix=f32:s32:2x3x3 src=f32:3 dst=f32:2";
    let (queue, Op::SparseMatmul(mut op)) = (queue(), problem.parse()?) else {
        unreachable!()
    };
    op.alpha = alpha;
    let [values, src, dst] =
        [[1_f32, 2.0, 3.0], [1.0, 10.0, 100.0], [0.0; 3]].map(|it| queue.upload(&it).unwrap());
    let operands = [
        (Arg::RowOffsets, structure[0]),
        (Arg::ColumnIndices, structure[1]),
        (Arg::Values, &values),
        (Arg::SRC, &src),
        (Arg::Dst, &dst),
    ];
    op.run(&Policy::default(), state, &operands, &[])?.wait()?;
    queue.to_vec(&dst.slice(..8)?)
}

#[test]
fn malformed_csr() {
    for (offsets, columns, operand) in [
        ([1, 2, 3], [0, 1, 2], "row_offsets"),
        ([0, 4, 3], [0, 1, 2], "row_offsets"),
        ([0, -1, 3], [0, 1, 2], "row_offsets"),
        ([0, 2, i32::MAX], [0, 1, 2], "row_offsets"),
        ([0, 2, 3], [0, 3, 2], "column_indices"),
        ([0, 2, 3], [0, 1, -1], "column_indices"),
    ] {
        let structure = [offsets, columns].map(|it| queue().upload(&it).unwrap());
        assert_names(multiply(None, structure.each_ref(), 1.0), operand);
        assert_names(
            multiply(Some(&mut SparseState::new()), structure.each_ref(), 1.0),
            operand,
        );
    }
}

#[test]
fn a_state_inspects_each_structure_once() {
    let [offsets, columns, others] =
        [[0, 2, 3], [0, 2, 1], [1, 0, 2]].map(|it| queue().upload(&it).unwrap());
    let mut state = SparseState::new();
    for (columns, alpha, result, inspections) in [
        (&columns, 1.0, [201.0, 30.0], 1),
        (&columns, 2.0, [402.0, 60.0], 1),
        (&others, 1.0, [12.0, 300.0], 2),
    ] {
        assert_eq!(
            multiply(Some(&mut state), [&offsets, columns], alpha).unwrap(),
            result
        );
        assert_eq!(state.inspections(), inspections);
    }
    assert_names(
        multiply(Some(&mut state), [&offsets, &others], f64::NAN),
        "alpha",
    );
}
