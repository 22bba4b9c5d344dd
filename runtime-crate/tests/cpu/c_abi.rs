//! Every primitive and type through the C ABI: described by its own function, then executed.

#![allow(
    clippy::missing_transmute_annotations,
    reason = "`c!` takes the types from its arguments"
)]

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use primula::op::*;
use primula::tensor::{DataType, TensorDesc};

use crate::support::{Case, Fill, problems};
use crate::{count, seed};

type Handle = *mut c_void;

const SELECT_CPU: i32 = 1;

unsafe extern "C" {
    safe fn prim_last_error() -> *const c_char;
}

/// Calls a function of `primula.h`, whose result is `$result`, or else a status of success.
macro_rules! c {
    ($name:ident($($argument:expr),*) -> $result:ty) => {{
        unsafe extern "C" {
            fn $name();
        }
        let function: extern "C" fn($(c!(@ $argument)),*) -> $result =
            // SAFETY: the arguments are those of the header.
            unsafe { std::mem::transmute(std::hint::black_box($name as *const ())) };
        function($($argument),*)
    }};
    ($name:ident($($argument:expr),*)) => {{
        let status = c!($name($($argument),*) -> i32);
        // SAFETY: the message is a C string.
        assert_eq!(status, 0, "{:?}", unsafe { CStr::from_ptr(prim_last_error()) });
    }};
    (@ $argument:expr) => { _ };
}

/// The same for a function whose last argument receives a handle.
macro_rules! create {
    ($name:ident($($argument:expr),*)) => {{
        let mut handle: Handle = null_mut();
        c!($name($($argument,)* &raw mut handle));
        handle
    }};
}

#[repr(C)]
struct Operand(i32, *const u8);

fn role(arg: Arg) -> i32 {
    use Arg::*;
    let plain = [
        Dst,
        Weights,
        Bias,
        Scale,
        Shift,
        Mean,
        Variance,
        RowOffsets,
        ColumnIndices,
        Values,
        Mask,
        Indices,
        Lengths,
        Cos,
        Sin,
        Positions,
        SrcScales,
        WeightsScales,
        WeightsZeros,
        DstScales,
    ];
    match arg {
        Src(i) => 1024 + i as i32,
        PostOp(i) => 512 + i as i32,
        _ => 1 + plain.iter().position(|&known| known == arg).unwrap() as i32,
    }
}

fn attributes(op: &Op, tensor: &dyn Fn(&TensorDesc) -> Handle) -> Handle {
    let to = create!(prim_attributes_create());
    for post_op in op.post_ops() {
        match post_op {
            PostOp::Eltwise(it) => c!(prim_attributes_append_eltwise(
                to,
                it.kind as i32,
                it.alpha,
                it.beta
            )),
            PostOp::Sum(factor) => c!(prim_attributes_append_sum(to, *factor)),
            PostOp::Binary(kind, y) => {
                c!(prim_attributes_append_binary(to, *kind as i32, tensor(y)))
            }
            _ => unreachable!(),
        }
    }
    let Some(from) = op.attributes() else {
        return to;
    };
    for (arg, desc) in op.operands() {
        if matches!(
            arg,
            Arg::SrcScales | Arg::WeightsScales | Arg::WeightsZeros | Arg::DstScales
        ) {
            c!(prim_attributes_set_operand(to, role(arg), tensor(&desc)));
        }
    }
    if let Some(rows) = from.group_size {
        c!(prim_attributes_set_group_size(to, rows));
    }
    for (arg, it) in [
        (Arg::SRC, &from.src),
        (Arg::Weights, &from.weights),
        (Arg::Dst, &from.dst),
    ] {
        c!(prim_attributes_set_quantization(
            to,
            role(arg),
            it.scales.len(),
            it.scales.as_ptr(),
            it.zero_point
        ));
    }
    to
}

fn vector_types(op: &Normalization) -> [DataType; 2] {
    let usual = if op.src.data_type() == DataType::F64 {
        DataType::F64
    } else {
        DataType::F32
    };
    [op.scale_type, op.shift_type].map(|it| it.unwrap_or(usual))
}

fn describe(op: &Op) -> Handle {
    let made = RefCell::new(Vec::new());
    let tensor = |it: &TensorDesc| {
        let (dims, strides) = (it.dims().as_ptr(), it.strides().as_ptr());
        let handle = create!(prim_tensor_create(
            it.data_type() as i32,
            it.rank(),
            dims,
            strides
        ));
        made.borrow_mut().push(handle);
        handle
    };
    let operand = |arg| {
        let found = op.operands().into_iter().find(|it| it.0 == arg);
        found.map_or(null_mut(), |it| tensor(&it.1))
    };
    let [src, src1, weights, bias, mask, lengths, dst] = [
        Arg::SRC,
        Arg::Src(1),
        Arg::Weights,
        Arg::Bias,
        Arg::Mask,
        Arg::Lengths,
        Arg::Dst,
    ]
    .map(operand);
    let extras = attributes(op, &tensor);
    let replace = |old: Handle, new: Handle| {
        c!(prim_op_release(old) -> ());
        new
    };
    let with_post_ops =
        |plain: Handle| replace(plain, create!(prim_op_with_post_ops(plain, extras)));
    let window =
        |it: &Window| [&it.strides, &it.dilations, &it.pad_before, &it.pad_after].map(Vec::as_ptr);
    let handle = match op {
        Op::Matmul(_) => create!(prim_op_matmul(src, weights, bias, dst, extras)),
        Op::Convolution(op) => match (op.transposed, window(&op.window)) {
            (false, [s, d, p, q]) => create!(prim_op_convolution(
                src, weights, bias, dst, s, d, p, q, extras
            )),
            (true, [s, d, p, q]) => create!(prim_op_deconvolution(
                src, weights, bias, dst, s, d, p, q, extras
            )),
        },
        Op::Eltwise(Eltwise { activation: it, .. }) => {
            create!(prim_op_eltwise(it.kind as i32, it.alpha, it.beta, src, dst))
        }
        Op::Binary(op) => with_post_ops(create!(prim_op_binary(op.kind as i32, src, src1, dst))),
        Op::Select(_) => create!(prim_op_select(mask, src, src1, dst)),
        Op::Sum(op) => {
            let srcs: Vec<_> = op.srcs.iter().map(tensor).collect();
            create!(prim_op_sum(
                srcs.len(),
                srcs.as_ptr(),
                op.scales.as_ptr(),
                dst
            ))
        }
        Op::Attention(op) => {
            let (value, scale) = (
                operand(Arg::Src(2)),
                op.scale.as_ref().map_or(null(), std::ptr::from_ref),
            );
            create!(prim_op_attention(
                src, src1, value, mask, lengths, dst, op.causal, scale, op.softcap
            ))
        }
        Op::Rotary(op) => {
            let [cos, sin, positions] = [Arg::Cos, Arg::Sin, Arg::Positions].map(operand);
            create!(prim_op_rotary(
                src,
                cos,
                sin,
                positions,
                dst,
                op.interleaved
            ))
        }
        Op::Gather(op) => create!(prim_op_gather(src, operand(Arg::Indices), dst, op.axis)),
        Op::Append(op) => create!(prim_op_append(src, lengths, dst, op.axis)),
        Op::Argmax(op) => create!(prim_op_argmax(src, dst, op.axis, op.smallest)),
        Op::Softmax(op) if op.log => create!(prim_op_log_softmax(src, dst, op.axis)),
        Op::Softmax(op) => create!(prim_op_softmax(src, dst, op.axis)),
        Op::Normalization(op) => {
            let (kind, epsilon, groups) = (op.kind as i32, op.epsilon, op.groups);
            let plain = create!(prim_op_normalization(
                kind, src, dst, epsilon, groups, op.scale, op.shift
            ));
            let [scale, shift] = vector_types(op).map(|it| it as i32);
            with_post_ops(replace(
                plain,
                create!(prim_op_with_vector_types(plain, scale, shift)),
            ))
        }
        Op::Pooling(op) => {
            let ([s, d, p, q], kernel) = (window(&op.window), op.kernel.as_ptr());
            create!(prim_op_pooling(
                op.kind as i32,
                src,
                dst,
                kernel,
                s,
                d,
                p,
                q
            ))
        }
        Op::Reduction(op) => create!(prim_op_reduction(op.kind as i32, src, dst)),
        Op::Resampling(op) => create!(prim_op_resampling(op.kind as i32, src, dst)),
        Op::Reorder(op) => {
            let sides = [&op.src_quantization, &op.dst_quantization];
            let [a, b] = sides.map(|it| (it.scales.len(), it.scales.as_ptr(), it.zero_point));
            match op.axis == 0 && sides.iter().all(|it| it.is_identity()) {
                true => create!(prim_op_reorder(src, dst)),
                false => create!(prim_op_quantize(
                    src, dst, op.axis, a.0, a.1, a.2, b.0, b.1, b.2
                )),
            }
        }
        Op::Concat(op) => {
            let srcs: Vec<_> = op.srcs.iter().map(tensor).collect();
            create!(prim_op_concat(srcs.len(), srcs.as_ptr(), dst, op.axis))
        }
        Op::SparseMatmul(op) => {
            let (index, turned) = (op.matrix.index_type() as i32, op.transposed);
            let [m, n, count] = [op.matrix.rows(), op.matrix.columns(), op.matrix.nonzeros()];
            create!(prim_op_sparse_matmul(
                index, m, n, count, turned, op.alpha, src, op.beta, dst
            ))
        }
        _ => unreachable!(),
    };
    c!(prim_attributes_release(extras) -> ());
    made.take()
        .into_iter()
        .for_each(|it| c!(prim_tensor_release(it) -> ()));
    handle
}

#[test]
fn every_primitive_agrees_with_the_reference() {
    let queue = create!(prim_queue_create(
        create!(prim_device_select(SELECT_CPU)),
        0_u32
    ));
    for problem in problems::all(seed() + 1, count() / 2) {
        let case = Case::new(&problem, Fill::Ordinary);
        let (op, mut text) = (describe(&case.op), null::<c_char>());
        c!(prim_op_problem(op, &raw mut text));
        let mut wanted = case.op.clone();
        // C takes the groups from the shapes, and with no input channels any number fits.
        if let Op::Convolution(op) = &mut wanted
            && op.src.dims()[1] == 0
        {
            op.groups = 1;
        }
        if let Op::Normalization(op) = &mut wanted {
            [op.scale_type, op.shift_type] = vector_types(op).map(Some);
        }
        // SAFETY: it is a C string.
        assert_eq!(
            unsafe { CStr::from_ptr(text) }.to_string_lossy(),
            wanted.to_string()
        );

        let (mut dst, mut constants, mut operands) =
            (case.bytes(Arg::Dst).to_vec(), vec![], vec![]);
        for (arg, bytes) in &case.operands {
            let operand = Operand(role(*arg), bytes.as_ptr());
            match arg {
                Arg::Dst => operands.push(Operand(operand.0, dst.as_mut_ptr())),
                Arg::Weights | Arg::Values | Arg::RowOffsets | Arg::ColumnIndices => {
                    constants.push(operand)
                }
                _ => operands.push(operand),
            }
        }
        let primitive = create!(prim_primitive_create(
            queue,
            op,
            constants.len(),
            constants.as_ptr()
        ));
        let (count, operands, none) = (operands.len(), operands.as_ptr(), null::<Handle>());
        c!(prim_primitive_execute(
            queue, primitive, count, operands, 0_usize, none, none
        ));
        c!(prim_queue_wait(queue));
        case.verify(&dst)
            .unwrap_or_else(|fault| panic!("{fault}\n{problem}"));
        c!(prim_primitive_release(primitive) -> ());
        c!(prim_op_release(op) -> ());
    }
    c!(prim_queue_release(queue) -> ());
}
