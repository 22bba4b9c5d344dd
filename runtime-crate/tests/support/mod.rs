//! Seeded problems, their data, and the comparison with the reference, for every back end.

#![allow(unsafe_code)]
#![allow(dead_code, reason = "each test and benchmark uses its own part")]

mod case;
mod decoding;
pub mod integers;
pub mod problems;
mod random;
pub mod recordings;

pub use case::{Case, Fill};
use primula::op::Arg;
use primula::{Memory, Primitive, Queue, Result};
pub use random::Random;

/// Bytes after each operand that nothing may change.
const GUARD: [u8; 64] = [0xff; 64];

/// How a case hands over its operands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Passing {
    pub constant_weights: bool,
    /// Passes `dst` as the source too, where the operation allows it.
    pub in_place: bool,
}

/// A case on a device, ready to run.
pub struct Prepared {
    pub primitive: Primitive,
    operands: Vec<(Arg, Memory)>,
}

impl Prepared {
    pub fn new(queue: &Queue, case: &Case, passing: Passing) -> Result<Self> {
        let upload = |bytes: &[u8]| queue.upload(&[bytes, &GUARD].concat());
        let in_place = passing.in_place && case.can_run_in_place() && !case.op.reads_dst();
        let dst = upload(case.bytes(if in_place { Arg::SRC } else { Arg::Dst }))?;
        let (mut constants, mut operands) = (Vec::new(), Vec::new());
        // Scales and zero points may be constant though the weights are, and need not be.
        let with_tables = !Random::from_text(&case.op.to_string()).one_in(4);
        let is_constant = |arg| arg == Arg::Weights || with_tables && is_weights(arg);
        for (arg, bytes) in &case.operands {
            match *arg {
                Arg::Dst => operands.push((*arg, dst.clone())),
                Arg::SRC if in_place => operands.push((*arg, dst.clone())),
                Arg::RowOffsets | Arg::ColumnIndices => constants.push((*arg, upload(bytes)?)),
                _ if passing.constant_weights && is_constant(*arg) => {
                    constants.push((*arg, upload(bytes)?))
                }
                _ => operands.push((*arg, upload(bytes)?)),
            }
        }
        let primitive = Primitive::with_constants(queue, case.op.clone(), &borrowed(&constants))?;
        Ok(Self {
            primitive,
            operands,
        })
    }

    pub fn operands(&self) -> Vec<(Arg, &Memory)> {
        borrowed(&self.operands)
    }

    /// Executes once, and gives the bytes of `dst`.
    pub fn run(&self, queue: &Queue) -> Result<Vec<u8>> {
        self.primitive
            .execute(queue, &self.operands(), &[])?
            .wait()?;
        self.output(queue, Arg::Dst)
    }

    /// The bytes of an output after a run.
    fn output(&self, queue: &Queue, arg: Arg) -> Result<Vec<u8>> {
        let found = self.operands.iter().find(|operand| operand.0 == arg);
        let mut bytes = queue.to_vec::<u8>(&found.expect("an output").1)?;
        let guard = bytes.split_off(bytes.len() - GUARD.len());
        assert!(
            guard == GUARD,
            "{:?} wrote past the end of {arg}",
            self.primitive
        );
        Ok(bytes)
    }
}

fn is_weights(arg: Arg) -> bool {
    matches!(arg, Arg::Weights | Arg::WeightsScales | Arg::WeightsZeros)
}

fn borrowed(operands: &[(Arg, Memory)]) -> Vec<(Arg, &Memory)> {
    operands
        .iter()
        .map(|(arg, memory)| (*arg, memory))
        .collect()
}

/// Runs a problem on ordinary data, then with NaN and infinity, each time passed in another way,
/// and panics if the reference disagrees. Gives the implementation's name, or the error with
/// which the device refused.
pub fn check(queue: &Queue, problem: &str) -> Result<String> {
    let first = Random::from_text(problem).one_in(2);
    let mut name = String::new();
    for (fill, flag) in [(Fill::Ordinary, first), (Fill::Special, !first)] {
        let case = Case::new(problem, fill);
        let passing = Passing {
            constant_weights: flag,
            in_place: flag,
        };
        let prepared = Prepared::new(queue, &case, passing)?;
        prepared.primitive.implementation().clone_into(&mut name);
        prepared.run(queue)?;
        for (arg, desc) in case.op.outputs() {
            if let Err(fault) = case.verify_output((arg, &desc), &prepared.output(queue, arg)?) {
                panic!(
                    "{name} on {}, {fill:?} data, {passing:?}: {fault}\n{problem}",
                    queue.device()
                );
            }
        }
    }
    Ok(name)
}

/// Makes every input a constant at an odd address of the host's memory, as in a mapped file, and
/// panics if the reference disagrees. Gives the implementation's name.
pub fn check_unaligned_constants(queue: &Queue, problem: &str) -> Result<String> {
    let case = Case::new(problem, Fill::Ordinary);
    let inputs = case.operands.iter().filter(|it| it.0 != Arg::Dst);
    let files: Vec<_> = inputs
        .map(|(arg, bytes)| (*arg, [&[0], &bytes[..]].concat()))
        .collect();
    // SAFETY: the bytes are only read, and only while the primitive is prepared.
    let mapped = |file: &[u8]| unsafe { Memory::from_raw(file[1..].as_ptr(), file.len() - 1) };
    let constants: Vec<_> = files
        .iter()
        .map(|(arg, file)| (*arg, mapped(file).unwrap()))
        .collect();
    let primitive = Primitive::with_constants(queue, case.op.clone(), &borrowed(&constants))?;
    let dst = queue.upload(case.bytes(Arg::Dst))?;
    primitive.execute(queue, &[(Arg::Dst, &dst)], &[])?.wait()?;
    case.verify(&queue.to_vec(&dst)?)
        .unwrap_or_else(|fault| panic!("{fault}\n{problem}"));
    Ok(primitive.implementation().to_owned())
}
