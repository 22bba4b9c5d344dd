//! A plain scalar version of every primitive, in f64, with the tolerance of each result.
//!
//! The tolerance follows from the operation: the rounding errors that its arithmetic may make are
//! carried through each step, then rounded like the result. An exact integer has none.

mod activation;
mod approx;
mod attention;
mod indexed;
mod product;
mod sparse;
mod statistics;
mod window;

pub(crate) use activation::{activate, combine};
#[cfg(cpu)]
pub(crate) use approx::ExactSum;
use approx::{Approx, Rounding};
#[cfg(cpu)]
pub(crate) use window::for_each_tap;

use crate::op::{Access, Arg, BinaryKind, Op, Operand, Operands, PostOp, Reorder, Width};
use crate::tensor::{DataType, MAX_RANK, TensorDesc};
use crate::{Error, Result};

/// Gives the element of an operand at an offset.
pub(crate) type Reader<'a> = Box<dyn Fn(usize) -> f64 + 'a>;

/// One right result, and the range of results that rounding errors can explain.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Expected {
    /// The result, rounded to the type of its output.
    pub value: f64,
    /// The smallest acceptable result.
    pub low: f64,
    /// The largest acceptable result.
    pub high: f64,
    /// Whether rounding errors decide between numbers and NaN, as for the logarithm of about zero.
    pub undetermined: bool,
}

impl Expected {
    /// Whether `actual` is right.
    pub fn accepts(&self, actual: f64) -> bool {
        self.undetermined
            || (self.low..=self.high).contains(&actual)
            || (self.value.is_nan() && actual.is_nan())
    }
}

/// Computes single results of an operation on host data.
pub struct Reference<'a> {
    op: &'a Op,
    inputs: Operands<Reader<'a>>,
    outputs: Operands<TensorDesc>,
    rounding: Rounding,
    /// The share by which a quotient of exact integers may be wrong.
    quotient_error: f64,
    /// The statistics of the line last used, by the index of its first element.
    line: Option<([usize; MAX_RANK], [Approx; 2])>,
    /// The share of each key in the row of attention last used.
    shares: Option<([usize; 3], Vec<Approx>)>,
    /// A sparse product is computed whole.
    sparse: Vec<Approx>,
}

impl<'a> Reference<'a> {
    /// Takes the bytes of each input, and of `dst` if the operation [reads it](Op::reads_dst).
    pub fn new(op: &'a Op, operands: &[(Arg, &'a [u8])]) -> Result<Self> {
        op.validate()?;
        if let Some(name) = op.variables().first() {
            return Err(Error::invalid(format!(
                "the variable {name} needs a size: call Op::with_sizes"
            )));
        }
        let given = Operands(operands.to_vec());
        let mut inputs = Vec::new();
        for Operand {
            arg, desc, access, ..
        } in op.signature()
        {
            if access == Access::Write {
                continue;
            }
            let (bytes, needed) = (
                given.get(arg).copied().unwrap_or_default(),
                desc.size_in_bytes(),
            );
            if bytes.len() < needed {
                return Err(Error::invalid(format!(
                    "{arg}: {desc} needs {needed} bytes, not {}",
                    bytes.len()
                )));
            }
            inputs.push((
                arg,
                Box::new(move |offset| desc.data_type().read(bytes, offset)) as Reader,
            ));
        }
        if let Op::SparseMatmul(op) = op {
            let columns = given.get(Arg::ColumnIndices).copied().unwrap_or_default();
            op.matrix.check_structure(given[Arg::RowOffsets], columns)?;
        }
        Ok(Self::with_readers(op, Operands(inputs)))
    }

    pub(crate) fn with_readers(op: &'a Op, inputs: Operands<Reader<'a>>) -> Self {
        let precision = op.precision();
        let rounding = match precision.width {
            _ if precision.is_exact => Rounding::INTEGERS,
            Width::Single => Rounding::F32,
            Width::Whole | Width::Double => Rounding::F64,
        };
        let in_f32 = match precision.width {
            Width::Single => true,
            Width::Whole => op.dst().data_type().is_float(),
            Width::Double => false,
        };
        let rounds_quotient = precision.is_exact && precision.divides && in_f32;
        let quotient_error = f64::from(rounds_quotient) * 3.0 * Rounding::F32.epsilon;
        let sparse = match op {
            Op::SparseMatmul(op) => sparse::multiply(op, &inputs, rounding),
            _ => Vec::new(),
        };
        Self {
            op,
            inputs,
            outputs: Operands(op.outputs()),
            rounding,
            quotient_error,
            line: None,
            shares: None,
            sparse,
        }
    }

    /// The element of `dst` at `index`.
    ///
    /// # Panics
    /// If `index` is outside `dst`.
    pub fn at(&mut self, index: &[usize]) -> Expected {
        self.output_at(Arg::Dst, index)
    }

    /// The element of any of the [outputs](Op::outputs) at `index`.
    ///
    /// # Panics
    /// If `output` is none of them, or `index` is outside it.
    pub fn output_at(&mut self, output: Arg, index: &[usize]) -> Expected {
        let Some(&desc) = self.outputs.get(output) else {
            panic!("{output} is no output of `{}`", self.op)
        };
        let inside =
            index.len() == desc.rank() && index.iter().zip(desc.dims()).all(|(i, dim)| i < dim);
        assert!(inside, "{index:?} is outside {desc}");
        let Approx { value, error } = self.compute(output, index);
        let undetermined = error == f64::INFINITY;
        let error = match value.is_finite() {
            true => error + self.quotient_error * value.abs(),
            false => 0.0,
        };
        let [value, low, high] =
            [value, value - error, value + error].map(|x| desc.data_type().round(x));
        Expected {
            value,
            low,
            high,
            undetermined,
        }
    }

    /// Gives the offset and value of each element of `output`. A whole line is computed before
    /// any of it is stored, so that `store` may overwrite the source.
    #[cfg(cpu)]
    pub(crate) fn for_each(&mut self, output: Arg, mut store: impl FnMut(usize, f64)) {
        let desc = self.outputs[output];
        let axis = if let Op::Softmax(op) = self.op {
            op.axis
        } else {
            desc.rank() - 1
        };
        desc.narrowed(axis, desc.dims()[axis].min(1))
            .for_each_index(|first| {
                let mut index = padded(first);
                let line = (0..desc.dims()[axis]).map(|i| {
                    index[axis] = i;
                    (
                        desc.offset(&index),
                        self.compute(output, &index[..desc.rank()]).value,
                    )
                });
                Vec::from_iter(line)
                    .into_iter()
                    .for_each(|(offset, value)| store(offset, value));
            });
    }

    /// Only an operation with several outputs needs to ask which is meant.
    fn compute(&mut self, _output: Arg, index: &[usize]) -> Approx {
        let rounding = self.rounding;
        match self.op {
            Op::Matmul(op) => self.matmul(op, index),
            Op::Convolution(op) => self.convolution(op, index),
            Op::Eltwise(op) => {
                rounding.activate(op.activation, self.operand(Arg::SRC, &op.src, index))
            }
            Op::Binary(op) => {
                let [x, y] = [(0, &op.src), (1, &op.src1)]
                    .map(|(i, src)| self.operand(Arg::Src(i), src, index));
                self.post_ops(rounding.combine(op.kind, x, y), index, 0)
            }
            Op::Select(op) => match self.element(Arg::Mask, &op.mask, index) {
                0.0 => self.converted(Arg::Src(1), &op.src1, index),
                _ => self.converted(Arg::SRC, &op.src, index),
            },
            Op::Sum(op) => op
                .terms()
                .fold(Approx::exact(0.0), |sum, (arg, src, scale)| {
                    let term = rounding.scaled(self.operand(arg, src, index), scale.into());
                    rounding.combine(BinaryKind::Add, sum, term)
                }),
            Op::Attention(op) => self.attention(op, index),
            Op::Rotary(op) => self.rotary(op, index),
            Op::Gather(op) => self.gather(op, index),
            Op::Append(op) => self.append(op, index),
            Op::Argmax(op) => self.argmax(op, index),
            Op::Softmax(op) => self.softmax(op, index),
            Op::Normalization(op) => {
                let x = self.normalization(op, index);
                self.post_ops(x, index, 0)
            }
            Op::Pooling(op) => self.pooling(op, index),
            Op::Reduction(op) => self.reduction(op, index),
            Op::Resampling(op) => self.resampling(op, index),
            Op::Reorder(op) => self.reorder(op, index),
            Op::Concat(op) => {
                let mut index = padded(index);
                let mut part = 0;
                while index[op.axis] >= op.srcs[part].dims()[op.axis] {
                    index[op.axis] -= op.srcs[part].dims()[op.axis];
                    part += 1;
                }
                self.converted(Arg::Src(part), &op.srcs[part], &index[..op.dst.rank()])
            }
            Op::SparseMatmul(op) => {
                self.sparse[index[0] * op.dense_matrices()[1].dims()[1] + padded(index)[1]]
            }
        }
    }

    /// What is added to a sum of `terms` may as well be its first term, and suffer every rounding.
    fn add_to_sum(&self, sum: Approx, addend: Approx, terms: usize) -> Approx {
        let first_term = self
            .rounding
            .after_additions(addend.value, addend.value, terms);
        self.rounding
            .combine(BinaryKind::Add, sum, first_term.widened(addend.error))
    }

    fn post_ops(&self, x: Approx, index: &[usize], terms: usize) -> Approx {
        let (rounding, post_ops) = (self.rounding, self.op.post_ops().iter().enumerate());
        post_ops.fold(x, |x, (i, post_op)| match post_op {
            PostOp::Eltwise(activation) => rounding.activate(*activation, x),
            PostOp::Sum(factor) => {
                let before = self.operand(Arg::Dst, self.op.dst(), index);
                self.add_to_sum(x, rounding.scaled(before, f64::from(*factor)), terms)
            }
            PostOp::Binary(kind, desc) => {
                rounding.combine(*kind, x, self.operand(Arg::PostOp(i), desc, index))
            }
        })
    }

    /// The element of an operand that broadcasts to `index`.
    fn element(&self, arg: Arg, desc: &TensorDesc, index: &[usize]) -> f64 {
        let steps = index
            .iter()
            .rev()
            .zip(desc.dims().iter().zip(desc.strides()).rev());
        self.inputs[arg](
            steps
                .map(|(i, (&dim, stride))| if dim == 1 { 0 } else { i * stride })
                .sum(),
        )
    }

    /// The same as an operand of arithmetic, which may flush a subnormal or round a large s32.
    fn operand(&self, arg: Arg, desc: &TensorDesc, index: &[usize]) -> Approx {
        self.rounding.load(self.element(arg, desc, index))
    }

    /// The same on its way to `dst`: only subnormals may change.
    fn converted(&self, arg: Arg, desc: &TensorDesc, index: &[usize]) -> Approx {
        self.on_its_way(self.element(arg, desc, index), desc.data_type())
    }

    fn on_its_way(&self, value: f64, from: DataType) -> Approx {
        let exact = from == self.op.dst().data_type() || from == DataType::F64 || !from.is_float();
        if exact {
            Approx::exact(value)
        } else {
            self.rounding.load(value)
        }
    }

    fn reorder(&self, op: &Reorder, index: &[usize]) -> Approx {
        let (from, to) = (&op.src_quantization, &op.dst_quantization);
        if from.is_identity() && to.is_identity() {
            return self.converted(Arg::SRC, &op.src, index);
        }
        let (stored, zero) = (
            self.element(Arg::SRC, &op.src, index),
            f64::from(from.zero_point),
        );
        let scale = f64::from(from.scale(index[op.axis]));
        let real = self.rounding.rounded(
            (stored - zero) * scale,
            3.0,
            (stored.abs() + zero.abs()) * scale.abs(),
        );
        self.rounding.quantize(real, to, index[op.axis])
    }
}

fn padded(index: &[usize]) -> [usize; MAX_RANK] {
    std::array::from_fn(|axis| index.get(axis).copied().unwrap_or(0))
}

/// An index into an image as `N, C, D, H, W`.
fn index_5d(index: &[usize]) -> [usize; 5] {
    let mut full = [index[0], index[1], 0, 0, 0];
    full[7 - index.len()..].copy_from_slice(&index[2..]);
    full
}
