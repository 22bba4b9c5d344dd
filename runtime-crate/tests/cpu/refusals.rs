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
        "key attention query=f32:1x4x2x8 key=f32:1x3x5x8 value=f32:1x3x5x8",
        "key attention query=f32:1x4x2x8 key=f32:1x2x5x4 value=f32:1x2x5x8",
        "value attention query=f32:1x4x2x8 key=f32:1x2x5x8 value=f32:1x2x6x8",
        "mask attention query=f32:1x4x2x8 key=f32:1x2x5x8 value=f32:1x2x5x8 mask=u8:2x4",
        "lengths attention query=f32:1x4x2x8 key=f32:1x2x5x8 value=f32:1x2x5x8 lengths=f32:1",
        "query attention query=f32:8 key=f32:8 value=f32:8",
        "cos rotary src=f32:1x2x3x8 cos=f32:1x3x5",
        "positions rotary src=f32:1x2x3x8 cos=f32:9x4 positions=s32:4",
        "indices gather src=f32:4x3 indices=f32:2",
        "src gather src=f32:4x3 indices=s32:2 axis=2",
        "dst append src=f32:1x2x3x4 lengths=s32:1",
        "dst argmax src=f32:2x3 dst=f32",
        "weights matmul src=f32:2xK weights=f32:3x5",
        "weights matmul src=f32:2x8 weights=u4:8x5 weights_scales=f32:3x5",
        "src matmul src=u4:2x8 weights=u4:8x5",
        "src1 binary kind=add src=f32:Mx3 src1=f32:Nx3",
    ] {
        let (operand, problem) = line.split_once(' ').unwrap();
        assert_names(problem.parse::<Op>(), operand);
    }
}

#[test]
fn what_is_left_out_is_inferred() {
    for line in [
        "f32:Mx5 matmul src=f32:Mx3 weights=u4:3x5",
        "bf16:7x2x5 matmul src=f32:2x3 weights=f32:7x3x5 dst=bf16",
        "s32:2x5 matmul src=u8:2x3 weights=s8:3x5",
        "f32:2x5 matmul src=u8:2x3 weights=s8:3x5 src_scales=0.5",
        "f32:2x5 inner_product src=f32:2x3x4 weights=f32:5x3x4",
        "f32:Nx6x4x4:acdb convolution src=f32:Nx4x8x8:acdb weights=f32:6x4x3x3 strides=2x2 pad=1x1",
        "f32:1x6x17 deconvolution src=f32:1x4x8 weights=f32:6x4x3 strides=2",
        "u8:1x4x3 pooling kind=max src=u8:1x4x8 kernel=3 strides=2",
        "u8:2x3 binary kind=lt src=f32:2x1 src1=f32:3",
        "f32:2x3@8x2 eltwise kind=relu src=f32:2x3@8x2",
        "f32:2x1x1 reduction kind=sum src=f32:2x3x4 axes=1x2",
        "f32:2x7 concat src=f32:2x3 src=f32:2x4 axis=1",
        "f16:1x4xLx6 attention query=f16:1x4xLx8 key=f16:1x2xTx8 value=f16:1x2xTx6",
        "f32:4x2x5 gather src=f32:4x3 indices=s64:2x5 axis=1",
        "s32:2x1 argmax src=bf16:2x3",
    ] {
        let (dst, problem) = line.split_once(' ').unwrap();
        assert_eq!(
            problem.parse::<Op>().unwrap().dst().to_string(),
            dst,
            "{problem}"
        );
    }
}

#[test]
fn bad_sizes() {
    let (queue, op) = (
        queue(),
        "eltwise kind=relu src=f32:Mx2".parse::<Op>().unwrap(),
    );
    let (relu, x) = (
        Primitive::new(&queue, op.clone()).unwrap(),
        queue.upload(&[0_f32; 4]).unwrap(),
    );
    let run = |relu: &Primitive| relu.execute(&queue, &[(Arg::SRC, &x), (Arg::Dst, &x)], &[]);
    assert_names(run(&relu), "the variable M");
    assert_names(relu.with_sizes(&[('N', 1)]), "the variable M");
    assert_names(relu.with_sizes(&[('M', 1), ('m', 2)]), "the variable M");
    assert!(relu.with_sizes(&[('M', usize::MAX)]).is_err());
    assert_names(run(&relu.with_sizes(&[('M', 3)]).unwrap()), "src");
    assert_names(
        Primitive::with_constants(&queue, op, &[(Arg::SRC, &x)]),
        "src",
    );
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
