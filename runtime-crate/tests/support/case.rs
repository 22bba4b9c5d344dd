use primula::op::{Arg, Op};
use primula::reference::Reference;
use primula::tensor::{CsrDesc, DataType, TensorDesc};

use super::Random;

/// What lies between and after the elements of a tensor: NaN in every floating-point type.
const POISON: u8 = 0xff;
/// Large tensors repeat after this prime number of elements, which is quicker than drawing them all.
const PERIOD: usize = 500_009;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill {
    Ordinary,
    /// A few elements of each floating-point input are NaN, infinite, zero or large, and
    /// integers are as in `Limits`.
    Special,
    /// Integers are at or near the ends of their range, and where f32 begins to lose them.
    Limits,
    /// s8 weights are even and fit seven bits, so that oneDNN is exact on every CPU. Without VNNI
    /// it saturates pairs of products to 16 bits, and halves the weights of an s8 source.
    ForPeers,
}

/// An operation with data that follow from its problem string.
pub struct Case {
    pub op: Op,
    /// The bytes of every operand; those of outputs as they are before the run.
    pub operands: Vec<(Arg, Vec<u8>)>,
}

impl Case {
    pub fn new(problem: &str, fill: Fill) -> Self {
        let op: Op = problem
            .parse()
            .unwrap_or_else(|error| panic!("{error}\n{problem}"));
        let random = &mut Random::from_text(&op.to_string());
        let mut operands = Vec::new();
        if let Op::SparseMatmul(op) = &op {
            operands.extend(structure(random, &op.matrix));
        }
        let range = if op.attributes().is_some() || matches!(op, Op::Attention(_)) {
            1.0
        } else {
            6.0
        };
        for (arg, desc) in op.operands().into_iter().skip(operands.len()) {
            let mut bytes = vec![POISON; desc.size_in_bytes()];
            if !is_output(&op, arg) || arg == Arg::Dst && op.reads_dst() {
                let low = if arg == Arg::Variance { 0.01 } else { -range };
                match choices(&op, arg) {
                    Some(choices) => fill_choices(random, &desc, &mut bytes, choices, fill),
                    None => fill_tensor(random, &desc, &mut bytes, [low, range], fill),
                }
                if arg == Arg::Mask {
                    hide_some(random, &op, &desc, &mut bytes);
                }
            }
            if fill == Fill::ForPeers && arg == Arg::Weights && desc.data_type() == DataType::S8 {
                for weight in bytemuck::cast_slice_mut::<u8, i8>(&mut bytes) {
                    *weight = *weight / 4 * 2;
                }
            }
            operands.push((arg, bytes));
        }
        Self { op, operands }
    }

    pub fn bytes(&self, arg: Arg) -> &[u8] {
        &self
            .operands
            .iter()
            .find(|operand| operand.0 == arg)
            .expect("an operand of the case")
            .1
    }

    pub fn can_run_in_place(&self) -> bool {
        matches!(
            self.op,
            Op::Eltwise(_)
                | Op::Binary(_)
                | Op::Softmax(_)
                | Op::Normalization(_)
                | Op::Select(_)
                | Op::Sum(_)
                | Op::Rotary(_)
        ) && self.op.operands()[0].1 == *self.op.dst()
    }

    /// [`Self::verify_output`] of `dst`.
    pub fn verify(&self, dst: &[u8]) -> Result<(), String> {
        self.verify_output((Arg::Dst, self.op.dst()), dst)
    }

    /// Compares each element with the reference, and checks that the gaps are untouched.
    pub fn verify_output(&self, output: (Arg, &TensorDesc), bytes: &[u8]) -> Result<(), String> {
        let ((arg, desc), mut reference) = (output, self.reference());
        let (size, mut gaps, mut outcome) = (desc.data_type().size(), bytes.to_vec(), Ok(()));
        desc.for_each_index(|index| {
            gaps[desc.offset(index) * size..][..size].fill(POISON);
            if outcome.is_ok() {
                outcome = compare(&mut reference, output, bytes, index);
            }
        });
        outcome?;
        match gaps.iter().position(|&byte| byte != POISON) {
            Some(place) => Err(format!(
                "byte {place}, between the elements of {arg}, was written"
            )),
            None => Ok(()),
        }
    }

    /// Compares `count` elements of a large `dst`, many of them at its edges.
    pub fn verify_sample(&self, dst: &[u8], count: usize) -> Result<(), String> {
        let (mut reference, mut random) = (self.reference(), Random::new(count as u64));
        (0..count.min(self.op.dst().len())).try_for_each(|_| {
            let coordinate = |&dim: &usize| {
                let any = random.between(0, dim - 1);
                random.pick(&[0, dim - 1, any, any, any, any])
            };
            let index: Vec<usize> = self.op.dst().dims().iter().map(coordinate).collect();
            compare(&mut reference, (Arg::Dst, self.op.dst()), dst, &index)
        })
    }

    /// Checks a sample of another library's result, which may come from coarser approximations or
    /// be rounded twice: it may miss the reference's range by a step or two of its type.
    pub fn verify_roughly(&self, dst: &[u8], count: usize) -> Result<(), String> {
        let (desc, mut reference, mut random) = (self.op.dst(), self.reference(), Random::new(1));
        let narrow = self
            .op
            .operands()
            .iter()
            .any(|(_, desc)| desc.data_type().size() == 2);
        for _ in 0..count.min(4 * desc.len()) {
            let index: Vec<usize> = desc
                .dims()
                .iter()
                .map(|&dim| random.between(0, dim - 1))
                .collect();
            let (actual, expected) = (
                desc.data_type().read(dst, desc.offset(&index)),
                reference.at(&index),
            );
            let step = if desc.data_type().is_float() {
                0.0
            } else {
                1.0
            };
            let slack = step
                + if narrow {
                    0.01 * (expected.value.abs() + 0.01)
                } else {
                    5e-5 * (expected.value.abs() + 0.1)
                };
            // oneDNN's maximum of nothing is the lowest finite number.
            let lowest = expected.value == f64::NEG_INFINITY && actual <= -65504.0;
            if !expected.accepts(actual)
                && !lowest
                && !(expected.low - slack..=expected.high + slack).contains(&actual)
            {
                return Err(format!(
                    "dst{index:?} is {actual:e}, not {:e}",
                    expected.value
                ));
            }
        }
        Ok(())
    }

    pub fn reference(&self) -> Reference<'_> {
        let operands: Vec<_> = self
            .operands
            .iter()
            .map(|(arg, bytes)| (*arg, &bytes[..]))
            .collect();
        Reference::new(&self.op, &operands).expect("the case is valid")
    }
}

fn compare(
    reference: &mut Reference,
    (arg, desc): (Arg, &TensorDesc),
    bytes: &[u8],
    index: &[usize],
) -> Result<(), String> {
    let (actual, expected) = (
        desc.data_type().read(bytes, desc.offset(index)),
        reference.output_at(arg, index),
    );
    if expected.accepts(actual) {
        return Ok(());
    }
    Err(format!(
        "{arg}{index:?} is {actual:e}, not {:e} ({:e} to {:e})",
        expected.value, expected.low, expected.high
    ))
}

fn is_output(op: &Op, arg: Arg) -> bool {
    op.outputs().iter().any(|output| output.0 == arg)
}

/// The least and the greatest of an operand that counts places.
fn choices(op: &Op, arg: Arg) -> Option<[f64; 2]> {
    let size = |desc: &TensorDesc, axis: usize| desc.dims()[axis] as f64;
    match (op, arg) {
        (Op::Gather(op), Arg::Indices) => {
            Some([-size(&op.src, op.axis), size(&op.src, op.axis) - 1.0])
        }
        (Op::Rotary(op), Arg::Positions) => Some([0.0, size(&op.cos, 0) - 1.0]),
        (Op::Attention(op), Arg::Lengths) => Some([0.0, size(&op.key, 2)]),
        (Op::Append(op), Arg::Lengths) => Some([0.0, size(&op.dst, op.axis)]),
        _ => None,
    }
}

/// With special data, some are out of range.
fn fill_choices(
    random: &mut Random,
    desc: &TensorDesc,
    bytes: &mut [u8],
    [low, high]: [f64; 2],
    fill: Fill,
) {
    desc.for_each_index(|index| {
        let value = match fill == Fill::Special && random.one_in(3) {
            true => random.pick(&[
                low - 1.0,
                high + 1.0,
                high + 2.0,
                2_f64.powi(32),
                1e19,
                -1e19,
            ]),
            false => random.real(low - 0.49, high + 0.49),
        };
        desc.data_type().write(bytes, desc.offset(index), value);
    });
}

/// Makes a mask say no to half of its elements, and to all of some rows.
fn hide_some(random: &mut Random, op: &Op, desc: &TensorDesc, bytes: &mut [u8]) {
    let is_added = matches!(op, Op::Attention(_)) && desc.data_type().is_float();
    let (no, mut hides_row) = (if is_added { f64::NEG_INFINITY } else { 0.0 }, false);
    desc.for_each_index(|index| {
        if index.last() == Some(&0) {
            hides_row = random.one_in(6);
        }
        if hides_row || random.one_in(2) {
            desc.data_type().write(bytes, desc.offset(index), no);
        }
    });
}

fn fill_tensor(
    random: &mut Random,
    desc: &TensorDesc,
    bytes: &mut [u8],
    range: [f64; 2],
    fill: Fill,
) {
    let data_type = desc.data_type();
    if matches!(fill, Fill::Special | Fill::Limits)
        && !data_type.is_float()
        && data_type.bits() >= 8
    {
        return fill_near_limits(random, desc, bytes);
    }
    let [low, high] = match data_type {
        DataType::S8 => [-128.5, 127.5],
        DataType::U8 => [-0.5, 255.5],
        DataType::S4 => [-8.5, 7.5],
        DataType::U4 => [-0.5, 15.5],
        DataType::S32 => [-1000.0, 1000.0],
        _ => range,
    };
    let specials = [
        f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        0.0,
        -0.0,
        1e-5,
        50.0,
        -50.0,
        200.0,
        -200.0,
    ];
    let (special, rarity) = (
        fill == Fill::Special && data_type.is_float(),
        (desc.len() / 8).max(8),
    );
    if desc.len() > PERIOD && bytes.len() == desc.len() * data_type.size() && !special {
        let (first, rest) = bytes.split_at_mut(PERIOD * data_type.size());
        (0..PERIOD).for_each(|i| data_type.write(first, i, random.real(low, high)));
        return rest
            .chunks_mut(first.len())
            .for_each(|chunk| chunk.copy_from_slice(&first[..chunk.len()]));
    }
    desc.for_each_index(|index| {
        let value = if special && random.one_in(rarity) {
            random.pick(&specials)
        } else {
            random.real(low, high)
        };
        data_type.write(bytes, desc.offset(index), value);
    });
}

/// A long tensor stays at one end for long stretches, so that its sums grow.
fn fill_near_limits(random: &mut Random, desc: &TensorDesc, bytes: &mut [u8]) {
    let [low, high]: [f64; 2] = match desc.data_type() {
        DataType::S8 => [i8::MIN, i8::MAX].map(f64::from),
        DataType::U8 => [0.0, 255.0],
        _ => [i32::MIN, i32::MAX].map(f64::from),
    };
    let is_long = desc.dims().iter().any(|&dim| dim >= 8000);
    let (mut place, turn) = (
        0,
        if desc.len() > 5_000_000 {
            desc.len() / 2
        } else {
            usize::MAX
        },
    );
    desc.for_each_index(|index| {
        let [near, small, any] =
            [[0.0, 2.5], [-300.0, 300.0], [low, high]].map(|[a, b]| random.real(a, b));
        let edge = (high / 128.0 + near).copysign(small);
        let value = match is_long {
            true if low == 0.0 || place >= turn => high - near,
            true => low + near,
            false => random.pick(&[low + near, high - near, edge, near - 1.0, small, any]),
        };
        desc.data_type().write(bytes, desc.offset(index), value);
        place += 1;
    });
}

/// Row offsets and column indices: banded, or with uneven rows and unsorted, repeated columns.
fn structure(random: &mut Random, matrix: &CsrDesc) -> [(Arg, Vec<u8>); 2] {
    let (rows, nonzeros, banded) = (matrix.rows(), matrix.nonzeros(), random.one_in(3));
    let row_of = |i| {
        if banded {
            i * rows / nonzeros
        } else {
            (random.real(0.0, 1.0).powi(4) * rows as f64) as usize
        }
    };
    let mut owners: Vec<usize> = (0..nonzeros).map(row_of).collect();
    owners.sort_unstable();
    let offsets: Vec<usize> = (0..=rows)
        .map(|row| owners.partition_point(|&owner| owner < row))
        .collect();
    let column_of = |(i, &row): (usize, &usize)| match banded {
        true => (row + (i - offsets[row]).pow(2)) % matrix.columns(),
        false => random.between(0, matrix.columns() - 1),
    };
    let columns: Vec<usize> = owners.iter().enumerate().map(column_of).collect();
    [(Arg::RowOffsets, &offsets), (Arg::ColumnIndices, &columns)].map(|(arg, indices)| {
        let mut bytes = vec![0; indices.len() * matrix.index_type().size()];
        for (i, &index) in indices.iter().enumerate() {
            matrix.index_type().write(&mut bytes, i, index as f64);
        }
        (arg, bytes)
    })
}
