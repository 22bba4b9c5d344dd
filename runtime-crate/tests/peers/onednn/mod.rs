//! Runs a case on oneDNN 3, through its C API. Descriptors are left to the end of the process.

#![allow(
    clippy::missing_transmute_annotations,
    reason = "`call!` takes the types from its arguments"
)]

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use primula::op::*;
use primula::tensor::{DataType, TensorDesc};

use super::Library;
use crate::support::Case;

type Handle = *mut c_void;
type Dims = [i64; 12];
type Outcome<T> = Result<T, String>;

const NONE: Handle = null_mut();
const INFERENCE: i32 = 96;
const SRC: i32 = 1;
const DST: i32 = 17;
const WEIGHTS: i32 = 33;
const SCALES: i32 = 4096;
const ZERO_POINTS: i32 = 8192;

/// Calls a function that returns a status, and leaves with an error unless it is success.
macro_rules! checked {
    ($self:expr, $name:ident($($argument:expr),*)) => {{
        // SAFETY: the arguments are those of dnnl.h.
        let status = unsafe { call!($self.library, $name($($argument),*) -> i32) };
        if status != 0 {
            return Err(format!("{} gave the status {status}", stringify!($name)));
        }
    }};
}

/// The same for a function whose first argument receives a handle.
macro_rules! create {
    ($self:expr, $name:ident($($argument:expr),*)) => {{
        let mut handle = NONE;
        checked!($self, $name(&raw mut handle $(, $argument)*));
        handle
    }};
}

mod plan;

#[derive(Clone, Copy)]
pub struct OneDnn {
    library: Library,
    engine: Handle,
    stream: Handle,
}

#[repr(C)]
struct Argument(i32, Handle);

/// A primitive with its operands, each in the layout that it chose.
pub struct Prepared {
    dnnl: OneDnn,
    primitive: Handle,
    execute: unsafe extern "C" fn(Handle, Handle, i32, *const Argument) -> i32,
    arguments: Vec<Argument>,
    dst: (TensorDesc, Vec<u8>),
    pub implementation: String,
}

fn dims(values: impl IntoIterator<Item = usize>) -> Dims {
    let mut dims = [0; 12];
    dims.iter_mut()
        .zip(values)
        .for_each(|(dim, value)| *dim = value as i64);
    dims
}

fn data_type(data_type: DataType) -> i32 {
    use DataType::*;
    [F16, Bf16, F32, S32, S8, U8, F64]
        .iter()
        .position(|&known| known == data_type)
        .expect("no index type") as i32
        + 1
}

fn argument(arg: Arg, op: &Op) -> i32 {
    match arg {
        Arg::Src(i) if matches!(op, Op::Concat(_)) => 1024 + i as i32,
        Arg::Src(i) => SRC + i as i32,
        Arg::PostOp(i) => (32768 * (i as i32 + 1)) | 2,
        Arg::Weights => WEIGHTS,
        Arg::Bias => 41,
        Arg::Mean => 49,
        Arg::Variance => 50,
        Arg::Scale => 51,
        Arg::Shift => 52,
        _ => DST,
    }
}

fn activation(
    Activation {
        kind, alpha, beta, ..
    }: Activation,
) -> (i32, f32, f32) {
    use ActivationKind::*;
    // From dnnl_eltwise_relu on; clip and its second version are the same going forward.
    let order = [
        Relu,
        Tanh,
        Elu,
        Square,
        Abs,
        Sqrt,
        Linear,
        Softplus,
        HardSigmoid,
        Sigmoid,
        Exp,
        GeluTanh,
        Swish,
        Log,
        Clip,
        Clip,
        Pow,
        GeluErf,
        Round,
        Mish,
        HardSwish,
    ];
    (
        32 + order.iter().position(|&known| known == kind).unwrap() as i32,
        if kind == Softplus { 1.0 } else { alpha },
        beta,
    )
}

/// From dnnl_binary_add on.
pub const BINARY_KINDS: [BinaryKind; 12] = {
    use BinaryKind::*;
    [Add, Mul, Max, Min, Div, Sub, Ge, Gt, Le, Lt, Eq, Ne]
};

fn binary(kind: BinaryKind) -> i32 {
    0x1fff0 + BINARY_KINDS.iter().position(|&it| it == kind).unwrap() as i32
}

/// An operand as oneDNN wants it described: with the rank of `dst`, and groups apart.
fn reshaped(op: &Op, arg: Arg, desc: TensorDesc) -> TensorDesc {
    let (mut dims, mut strides) = (desc.dims().to_vec(), desc.strides().to_vec());
    match (op, arg) {
        (Op::Convolution(op), Arg::Weights) if op.groups > 1 => {
            dims[0] /= op.groups;
            strides.insert(0, dims[0] * strides[0]);
            dims.insert(0, op.groups);
        }
        (Op::Matmul(_) | Op::Binary(_), _) | (_, Arg::PostOp(_)) => {
            while dims.len() < op.dst().rank() {
                strides.insert(0, dims[0] * strides[0]);
                dims.insert(0, 1);
            }
        }
        _ => {}
    }
    TensorDesc::strided(desc.data_type(), &dims, &strides).unwrap()
}

impl OneDnn {
    pub fn open() -> Outcome<Self> {
        let mut dnnl = Self {
            library: Library::open("libdnnl.so.3"),
            engine: NONE,
            stream: NONE,
        };
        dnnl.engine = create!(dnnl, dnnl_engine_create(1_i32, 0_usize));
        dnnl.stream = create!(dnnl, dnnl_stream_create(dnnl.engine, 1_u32));
        Ok(dnnl)
    }

    fn describe(&self, desc: &TensorDesc, any_layout: bool) -> Outcome<Handle> {
        let [sizes, strides] =
            [desc.dims(), desc.strides()].map(|values| dims(values.iter().copied()));
        let (rank, data_type) = (desc.rank() as i32, data_type(desc.data_type()));
        Ok(match any_layout {
            true => create!(
                self,
                dnnl_memory_desc_create_with_tag(rank, sizes.as_ptr(), data_type, 1_i32)
            ),
            false => create!(
                self,
                dnnl_memory_desc_create_with_strides(
                    rank,
                    sizes.as_ptr(),
                    data_type,
                    strides.as_ptr()
                )
            ),
        })
    }

    /// Memory of the library's own, and its address.
    fn allocate(&self, desc: Handle) -> Outcome<(Handle, *mut u8)> {
        let (memory, mut data) = (
            create!(self, dnnl_memory_create(desc, self.engine, usize::MAX)),
            null_mut::<u8>(),
        );
        checked!(self, dnnl_memory_get_data_handle(memory, &raw mut data));
        Ok((memory, data))
    }

    fn upload(&self, desc: &TensorDesc, bytes: &[u8]) -> Outcome<(Handle, *mut u8)> {
        let (memory, data) = self.allocate(self.describe(desc, false)?)?;
        // SAFETY: the memory has the descriptor's size.
        unsafe { data.copy_from(bytes.as_ptr(), desc.size_in_bytes()) };
        Ok((memory, data))
    }

    fn reorder(&self, from: Handle, to: Handle) -> Outcome<()> {
        let [mut from_desc, mut to_desc] = [NONE; 2];
        checked!(self, dnnl_memory_get_memory_desc(from, &raw mut from_desc));
        checked!(self, dnnl_memory_get_memory_desc(to, &raw mut to_desc));
        let plan = create!(
            self,
            dnnl_reorder_primitive_desc_create(from_desc, self.engine, to_desc, self.engine, NONE)
        );
        let (primitive, arguments) = (
            create!(self, dnnl_primitive_create(plan)),
            [Argument(SRC, from), Argument(DST, to)],
        );
        checked!(
            self,
            dnnl_primitive_execute(primitive, self.stream, 2_i32, arguments.as_ptr())
        );
        checked!(self, dnnl_stream_wait(self.stream));
        Ok(())
    }

    /// The attributes of `op`; their scales and zero points are added to `arguments`.
    fn attributes(&self, op: &Op, arguments: &mut Vec<Argument>) -> Outcome<Handle> {
        let (handle, post_ops) = (
            create!(self, dnnl_primitive_attr_create()),
            create!(self, dnnl_post_ops_create()),
        );
        let channels = match op {
            Op::Convolution(op) if op.groups > 1 => 3,
            Op::Convolution(_) => 1,
            Op::Reorder(op) => 1 << op.axis,
            _ => 1 << (op.dst().rank() - 1),
        };
        let quantized = match (op, op.attributes()) {
            (Op::Reorder(op), _) => vec![(SRC, &op.src_quantization), (DST, &op.dst_quantization)],
            (_, Some(it)) => vec![(SRC, &it.src), (WEIGHTS, &it.weights), (DST, &it.dst)],
            _ => Vec::new(),
        };
        for (
            arg,
            Quantization {
                scales, zero_point, ..
            },
        ) in quantized
        {
            if scales != &[1.0] {
                checked!(
                    self,
                    dnnl_primitive_attr_set_scales_mask(
                        handle,
                        arg,
                        if scales.len() > 1 { channels } else { 0_i32 }
                    )
                );
                let desc = TensorDesc::new(DataType::F32, &[scales.len()]).unwrap();
                arguments.push(Argument(
                    SCALES | arg,
                    self.upload(&desc, bytemuck::cast_slice(scales))?.0,
                ));
            }
            if *zero_point != 0 {
                checked!(
                    self,
                    dnnl_primitive_attr_set_zero_points_mask(handle, arg, 0_i32)
                );
                let desc = TensorDesc::new(DataType::S32, &[1]).unwrap();
                arguments.push(Argument(
                    ZERO_POINTS | arg,
                    self.upload(&desc, &zero_point.to_ne_bytes())?.0,
                ));
            }
        }
        for (i, post_op) in op
            .attributes()
            .iter()
            .flat_map(|it| &it.post_ops)
            .enumerate()
        {
            match *post_op {
                PostOp::Sum(factor) => checked!(
                    self,
                    dnnl_post_ops_append_sum(post_ops, factor, 0_i32, 0_i32)
                ),
                PostOp::Eltwise(function) => {
                    let (kind, alpha, beta) = activation(function);
                    checked!(
                        self,
                        dnnl_post_ops_append_eltwise(post_ops, kind, alpha, beta)
                    );
                }
                PostOp::Binary(kind, desc) => {
                    let desc = self.describe(&reshaped(op, Arg::PostOp(i), desc), false)?;
                    checked!(
                        self,
                        dnnl_post_ops_append_binary(post_ops, binary(kind), desc)
                    );
                }
                _ => return Err(format!("{post_op:?} has no counterpart")),
            }
        }
        checked!(self, dnnl_primitive_attr_set_post_ops(handle, post_ops));
        Ok(handle)
    }

    /// Lets the library choose the layouts of a convolution, and of weights that are `constant`.
    pub fn prepare(self, case: &Case, constant: bool) -> Outcome<Prepared> {
        let (op, mut arguments) = (&case.op, Vec::new());
        let is_free = |arg| match arg {
            Arg::Weights => constant,
            _ => matches!(op, Op::Convolution(_)) && matches!(arg, Arg::SRC | Arg::Dst),
        };
        let operands: Vec<_> = op
            .operands()
            .into_iter()
            .map(|(arg, desc)| (arg, reshaped(op, arg, desc)))
            .collect();
        let descs = operands
            .iter()
            .map(|(arg, desc)| Ok((*arg, self.describe(desc, is_free(*arg))?)));
        let plan = self.plan(
            op,
            &descs.collect::<Outcome<Vec<_>>>()?,
            self.attributes(op, &mut arguments)?,
        )?;
        for (arg, desc) in &operands {
            let mut memory = self.upload(desc, case.bytes(*arg))?.0;
            if is_free(*arg) {
                let query: i32 = match *arg {
                    Arg::SRC => 129,
                    Arg::Weights => 131,
                    _ => 133,
                };
                // SAFETY: the arguments are those of dnnl.h.
                let chosen = self.allocate(unsafe { call!(self.library, dnnl_primitive_desc_query_md(plan, query, 0_i32) -> Handle) })?.0;
                self.reorder(memory, chosen)?;
                checked!(self, dnnl_memory_destroy(memory));
                memory = chosen;
            }
            arguments.push(Argument(argument(*arg, op), memory));
        }
        let mut name = std::ptr::null::<c_char>();
        checked!(
            self,
            dnnl_primitive_desc_query(plan, 8_i32, 0_i32, &raw mut name)
        );
        Ok(Prepared {
            dnnl: self,
            primitive: create!(self, dnnl_primitive_create(plan)),
            // SAFETY: it has this type in dnnl.h.
            execute: unsafe { std::mem::transmute(self.library.symbol("dnnl_primitive_execute")) },
            arguments,
            dst: (*op.dst(), case.bytes(Arg::Dst).to_vec()),
            // SAFETY: the query gave a C string.
            implementation: unsafe { CStr::from_ptr(name) }
                .to_string_lossy()
                .into_owned(),
        })
    }
}

impl Prepared {
    /// A CPU stream returns when the work is done.
    pub fn execute(&self) {
        // SAFETY: the arguments are those that the primitive was made for.
        let status = unsafe {
            (self.execute)(
                self.primitive,
                self.dnnl.stream,
                self.arguments.len() as i32,
                self.arguments.as_ptr(),
            )
        };
        assert_eq!(status, 0, "{} failed", self.implementation);
    }

    /// Executes once, and gives the bytes of `dst` in the layout of the case.
    pub fn run(&self) -> Outcome<Vec<u8>> {
        self.execute();
        let (memory, data) = self.dnnl.upload(&self.dst.0, &self.dst.1)?;
        self.dnnl
            .reorder(self.arguments.last().expect("dst is the last").1, memory)?;
        // SAFETY: the memory has the descriptor's size.
        Ok(unsafe { std::slice::from_raw_parts(data, self.dst.1.len()) }.to_vec())
    }
}

impl Drop for Prepared {
    fn drop(&mut self) {
        for Argument(_, memory) in &self.arguments {
            // SAFETY: nothing uses the memory any more.
            unsafe { call!(self.dnnl.library, dnnl_memory_destroy(*memory) -> i32) };
        }
    }
}
