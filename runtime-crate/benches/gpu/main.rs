//! Times primitives on a GPU, for `compare.py`.
//!
//! Each line of stdin is a problem, then optionally `;` and settings of the environment. Each line
//! of stdout is the seconds of one execution and the implementation, or `failed` and the cause.
//! Besides problem strings there are those of `matrices`. With `--prepare` kernels are
//! only compiled, into the cache.

#![allow(unsafe_code)]

mod matrices;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::error::Error;
use std::time::Instant;

use primula::op::{Arg, Op};
use primula::{Device, Event, Memory, Primitive, Queue};
use support::{Case, Fill};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each of the timed rounds takes about this long.
const ROUND_SECONDS: f64 = 0.004;
const ROUNDS: usize = 5;
const CHECKED_RESULTS: usize = 200;

fn main() -> Result<()> {
    let prepare_only = std::env::args().any(|argument| argument == "--prepare");
    let queue = Queue::new(&Device::preferred()?)?;
    let info = queue.device().info();
    println!("{}\t{}", info.name, info.driver_version);
    let mut case = None;
    for line in std::io::stdin().lines() {
        let line = line?;
        let (problem, settings) = line.split_once(';').unwrap_or((&line, ""));
        let settings: Vec<_> = settings
            .split_whitespace()
            .filter_map(|setting| setting.split_once('='))
            .collect();
        // SAFETY: the queue is idle, so that no other thread reads the environment.
        settings
            .iter()
            .for_each(|(name, value)| unsafe { std::env::set_var(name, value) });
        let outcome = if prepare_only {
            prepare(&queue, problem)
        } else {
            measure(&queue, problem, &mut case)
        };
        // A fault on the device spoils the context; the next line gets a new process.
        queue.upload(&[0_u8])?;
        if let (Ok((seconds, _)), false) = (&outcome, prepare_only) {
            eprintln!("{:10.1} µs  {line}", seconds * 1e6);
        }
        match outcome {
            Ok((seconds, implementation)) => println!("{seconds:e}\t{implementation}"),
            Err(error) => println!("failed\t{}", error.to_string().replace('\n', " ")),
        }
        // SAFETY: as above.
        settings
            .iter()
            .for_each(|(name, _)| unsafe { std::env::remove_var(name) });
    }
    Ok(())
}

fn prepare(queue: &Queue, problem: &str) -> Result<(f64, String)> {
    let (op, start) = (problem.parse::<Op>()?, Instant::now());
    let primitive = Primitive::new(queue, op)?;
    Ok((
        start.elapsed().as_secs_f64(),
        primitive.implementation().to_owned(),
    ))
}

/// A problem whose operands stay on the device for all of its variants.
struct Loaded {
    problem: String,
    case: Case,
    memory: Vec<(Arg, Memory)>,
    result: Vec<u8>,
}

impl Loaded {
    fn new(queue: &Queue, problem: &str) -> Result<Self> {
        let case = matrices::case(problem).unwrap_or_else(|| Case::new(problem, Fill::Ordinary));
        let upload = |(arg, bytes): &(Arg, Vec<u8>)| Ok((*arg, queue.upload(bytes)?));
        Ok(Self {
            problem: problem.into(),
            memory: case.operands.iter().map(upload).collect::<Result<_>>()?,
            result: vec![0; case.bytes(Arg::Dst).len()],
            case,
        })
    }
}

fn measure(queue: &Queue, problem: &str, last: &mut Option<Loaded>) -> Result<(f64, String)> {
    let Loaded {
        case,
        memory,
        result,
        ..
    } = match last.take().filter(|it| it.problem == problem) {
        Some(known) => last.insert(known),
        None => last.insert(Loaded::new(queue, problem)?),
    };
    let (constants, operands): (Vec<_>, Vec<_>) = memory
        .iter()
        .map(|(arg, memory)| (*arg, memory))
        .partition(|(arg, _)| matches!(arg, Arg::RowOffsets | Arg::ColumnIndices));
    let primitive = Primitive::with_constants(queue, case.op.clone(), &constants)?;
    let (_, dst) = operands.last().expect("every operation has a result");
    queue.write(dst, case.bytes(Arg::Dst))?;
    let seconds = time(|| primitive.execute(queue, &operands, &[]))?;
    queue.read(dst, result)?;
    // One result of attention takes the reference a whole row of scores.
    let is_costly = matches!(case.op, Op::Attention(_));
    case.verify_sample(result, CHECKED_RESULTS / if is_costly { 20 } else { 1 })?;
    Ok((seconds, primitive.implementation().to_owned()))
}

/// The median over rounds of submissions one after another, by the host's clock.
fn time(submit: impl Fn() -> primula::Result<Event>) -> Result<f64> {
    let round = |count: usize| -> Result<f64> {
        let start = Instant::now();
        (1..count).try_for_each(|_| submit().map(drop))?;
        submit()?.wait()?;
        Ok(start.elapsed().as_secs_f64() / count as f64)
    };
    round(2)?;
    let count = ((ROUND_SECONDS / round(3)?) as usize).max(3);
    let mut times = (0..=ROUNDS)
        .map(|_| round(count))
        .collect::<Result<Vec<_>>>()?
        .split_off(1);
    times.sort_by(f64::total_cmp);
    Ok(times[ROUNDS / 2])
}
