//! The GPU primitives against the reference, on the first OpenCL or Level Zero device that
//! `ONEAPI_DEVICE_SELECTOR` leaves.
//!
//! `PRIMULA_TEST_SEED` and `PRIMULA_TEST_COUNT` choose other and more random problems, and
//! `PRIMULA_TEST_SHARE=I/N` takes every Nth of the listed ones, from the Ith.

#![cfg(gpu)]

mod support;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;

use primula::op::{Arg, Op};
use primula::{Aspect, Backend, Device, ErrorKind, Memory, Primitive, Queue, QueueOptions};
use support::{Case, Fill, Passing, Prepared, Random, integers, problems, recordings};

/// Problems that reach each kernel and each strategy, with the portable implementation that takes them.
const STRATEGIES: &str = include_str!("gpu_strategies.txt");
/// Its `k` is split, so that it needs scratch memory.
const SPLIT: &str = "matmul src=f32:2x2048 weights=f32:2048x8 dst=f32:2x8";

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

fn queue() -> Queue {
    let device = Device::select(|device| (device.backend() != Backend::NativeCpu).then_some(0));
    Queue::new(&device.expect("these tests need an OpenCL or Level Zero device")).unwrap()
}

fn strategies() -> impl Iterator<Item = (&'static str, &'static str)> {
    let share = std::env::var("PRIMULA_TEST_SHARE").unwrap_or("0/1".into());
    let (first, step) = share.split_once('/').expect("a share such as 0/4");
    let lines = STRATEGIES
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let own = lines
        .skip(first.parse().unwrap())
        .step_by(step.parse().unwrap());
    own.map(|line| {
        line.split_once(' ')
            .expect("an implementation and a problem")
    })
}

/// Runs `check` on each problem, prints which implementations ran, and reports all that failed.
fn check_all<P: AsRef<str>>(
    problems: impl IntoIterator<Item = P>,
    check: impl Fn(&Queue, &str) -> primula::Result<String>,
) {
    let (queue, mut counts, mut failures) = (queue(), BTreeMap::new(), Vec::new());
    for problem in problems {
        let problem = problem.as_ref();
        match catch_unwind(AssertUnwindSafe(|| check(&queue, problem))) {
            Ok(Ok(name)) => *counts.entry(name).or_insert(0) += 1,
            Ok(Err(error))
                if !queue.device().has(Aspect::Fp64) && error.message().contains("f64, which") =>
            {
                *counts.entry("declined for want of f64".into()).or_insert(0) += 1;
            }
            Ok(Err(error)) => failures.push(format!("{problem}\n  {error}")),
            Err(_) => failures.push(problem.to_owned()),
        }
    }
    println!("on {}: {counts:?}", queue.device());
    assert!(
        failures.is_empty(),
        "these failed:\n{}",
        failures.join("\n")
    );
}

#[test]
fn random_problems() {
    let seed = setting("PRIMULA_TEST_SEED", 1) as u64;
    check_all(
        problems::all(seed, setting("PRIMULA_TEST_COUNT", 12)),
        support::check,
    );
}

#[test]
fn integers_are_exact() {
    let seed = setting("PRIMULA_TEST_SEED", 1) as u64;
    let problems = integers::problems(seed, setting("PRIMULA_TEST_COUNT", 12));
    check_all(problems, integers::check);
}

#[test]
fn constants_may_start_at_any_byte() {
    check_all(problems::all(1, 1), support::check_unaligned_constants);
}

/// `tests/gpu/cache.sh` reads the log, to see that no kernel is built after a preparation.
#[test]
fn one_primitive_serves_all_sizes() {
    check_all(recordings::WITH_VARIABLES, |queue, problem| {
        eprintln!("preparing {problem}");
        recordings::check_sizes(queue, problem, || eprintln!("prepared"))
    });
}

#[test]
fn recordings_replay() {
    recordings::check_replays(&queue()).unwrap();
}

#[test]
fn each_strategy() {
    let wanted: BTreeMap<_, _> = strategies()
        .map(|(name, problem)| (problem, name))
        .collect();
    check_all(wanted.keys(), |queue, problem| {
        let name = support::check(queue, problem)?;
        assert!(
            name == wanted[problem] || name.starts_with("nvidia:"),
            "{name} took it"
        );
        Ok(name)
    });
}

#[test]
fn operands_may_start_at_any_element() {
    if !queue().device().has(Aspect::InteriorPointers) {
        return println!("not run: this device's kernels take only aligned pointers");
    }
    check_all(strategies().map(|strategy| strategy.1), |queue, problem| {
        let case = Case::new(problem, Fill::Ordinary);
        let mut memories = Vec::new();
        for ((arg, bytes), (_, desc)) in case.operands.iter().zip(case.op.operands()) {
            let shift = desc.data_type().size();
            memories.push((
                *arg,
                queue
                    .upload(&[&vec![0xff; shift], &bytes[..]].concat())?
                    .slice(shift..)?,
            ));
        }
        let constant_weights = Random::from_text(problem).one_in(2);
        let is_constant = |arg| {
            matches!(arg, Arg::RowOffsets | Arg::ColumnIndices)
                || arg == Arg::Weights && constant_weights
        };
        let (constants, operands): (Vec<_>, Vec<_>) = memories
            .iter()
            .map(|(arg, memory)| (*arg, memory))
            .partition(|operand| is_constant(operand.0));
        let primitive = Primitive::with_constants(queue, case.op.clone(), &constants)?;
        primitive.execute(queue, &operands, &[])?.wait()?;
        case.verify(&queue.to_vec(&memories[memories.len() - 1].1)?)
            .unwrap();
        Ok(primitive.implementation().to_owned())
    });
}

/// A matmul or convolution in the types of tensor cores, of several tiles.
fn large_product(r: &mut Random) -> String {
    let (src, weights, dst, extra) = r.pick(&[
        ("bf16", "bf16", "bf16", ""),
        ("bf16", "bf16", "bf16", " post=relu"),
        ("bf16", "bf16", "f32", " post=sum post=relu"),
        ("f16", "f16", "f16", " post=gelu_tanh"),
        ("f32", "f32", "f32", " allow_tf32=true"),
        ("f32", "f32", "f32", ""),
        ("f64", "f64", "f64", ""),
        ("s8", "s8", "s32", ""),
        (
            "u8",
            "s8",
            "u8",
            " src_scales=0.01 src_zero=77 weights_scales=0.01 dst_scales=0.5 dst_zero=99",
        ),
    ]);
    let size =
        |r: &mut Random, most: usize| 16 * r.between(1, most / 16) + r.pick(&[0, 0, 0, 0, 1, 8]);
    let (n, bias) = (size(r, 600), r.one_in(2) && dst != "s32" && dst != "f64");
    let extra = if bias {
        format!(" bias=f32:{n}{extra}")
    } else {
        extra.to_owned()
    };
    if r.one_in(2) {
        let ([batch, m, k], shared) = (
            [r.pick(&[1, 1, 3]), size(r, 3000), size(r, 2000)],
            r.one_in(2),
        );
        let [a, b, c] = [6, 2, 8].map(|rarity| if r.one_in(rarity) { "acb" } else { "abc" });
        let batches = if shared { 1 } else { batch };
        return format!(
            "matmul src={src}:{batch}x{m}x{k}:{a} weights={weights}:{batches}x{k}x{n}:{b} dst={dst}:{batch}x{m}x{n}:{c}{extra}"
        );
    }
    let (groups, kernel, stride) = (
        if n % 2 == 0 && r.one_in(5) { 2 } else { 1 },
        r.pick(&[1, 3, 3, 5]),
        r.pick(&[1, 1, 2]),
    );
    let any = size(r, 200);
    let (inputs, images, mut from) = (
        r.pick(&[3, 64, any, any]),
        r.between(1, 9),
        r.between(5, 40),
    );
    let (mut to, mut name) = ((from - 1) / stride + 1, "convolution");
    if r.one_in(6) {
        (from, to, name) = (to, from, "deconvolution");
    }
    let (order, channels, pad) = (
        r.pick(&["acdb", "acdb", "abcd"]),
        inputs * groups,
        kernel / 2,
    );
    format!(
        "{name} src={src}:{images}x{channels}x{from}x{from}:{order} weights={weights}:{n}x{inputs}x{kernel}x{kernel}:{order} \
         dst={dst}:{images}x{n}x{to}x{to}:{order} strides={stride}x{stride} pad={pad}x{pad}{extra}"
    )
}

#[test]
#[ignore = "takes minutes on a CPU device"]
fn large_products() {
    check_large(large_product, 2000);
}

fn check_large(generate: problems::Generator, samples: usize) {
    let mut random = Random::new(setting("PRIMULA_TEST_SEED", 1) as u64);
    check_all(
        (0..setting("PRIMULA_TEST_COUNT", 12)).map(|_| generate(&mut random)),
        |queue, problem| {
            let case = Case::new(problem, Fill::Ordinary);
            let passing = Passing {
                constant_weights: Random::from_text(problem).one_in(2),
                ..Passing::default()
            };
            let prepared = Prepared::new(queue, &case, passing)?;
            case.verify_sample(&prepared.run(queue)?, samples).unwrap();
            Ok(prepared.primitive.implementation().to_owned())
        },
    );
}

/// Attention in the types of tensor cores, of several blocks of queries and keys.
fn large_attention(r: &mut Random) -> String {
    let (kind, width) = (
        r.pick(&["bf16", "bf16", "f16", "f32"]),
        r.pick(&[32, 64, 64, 80, 128, 128, 192, 256]),
    );
    let (batch, key_heads, sharers) = (r.between(1, 3), r.pick(&[1, 2, 12]), r.pick(&[1, 1, 3]));
    let [queries, keys] = [r.between(1, 700), r.between(1, 1500)];
    let (heads, order, value_width) = (
        key_heads * sharers,
        r.pick(&["abcd", "acbd"]),
        r.pick(&[width, width, width, 72]),
    );
    let extras = [
        String::new(),
        format!("mask={kind}:{queries}x{keys}"),
        format!("mask=u8:{batch}x1x1x{keys}"),
        format!("lengths=s32:{batch}"),
        "softcap=3 dst=f32".into(),
    ];
    format!(
        "attention query={kind}:{batch}x{heads}x{queries}x{width}:{order} key={kind}:{batch}x{key_heads}x{keys}x{width}:{order} \
         value={kind}:{batch}x{key_heads}x{keys}x{value_width} causal={} {}",
        r.one_in(2),
        extras[r.pick(&[0, 0, 0, 1, 2, 3, 4])]
    )
}

#[test]
#[ignore = "takes minutes on a CPU device"]
fn large_attentions() {
    check_large(large_attention, 300);
}

/// Their parts differ in centre, and those of the softmax have nothing but masked elements.
#[test]
fn long_lines_may_start_with_a_plateau() {
    let tensors = "src=f32:2x40000 dst=f32:2x40000";
    let problems = [
        format!("softmax {tensors} axis=1"),
        format!("layer_norm {tensors} epsilon=0.00001"),
    ];
    check_all(problems, |queue, problem| {
        let mut case = Case::new(problem, Fill::Ordinary);
        let level = if problem.starts_with("softmax") {
            f32::NEG_INFINITY
        } else {
            1000.0
        };
        let plateau = level.to_ne_bytes().repeat(30_000);
        case.operands[0].1[..plateau.len()].copy_from_slice(&plateau);
        let prepared = Prepared::new(queue, &case, Passing::default())?;
        case.verify(&prepared.run(queue)?).unwrap();
        Ok(prepared.primitive.implementation().to_owned())
    });
}

#[test]
fn execution_returns_before_the_work_can_start() {
    let (queue, case) = (queue(), Case::new(SPLIT, Fill::Ordinary));
    let prepared = Prepared::new(&queue, &case, Passing::default()).unwrap();
    let (open, gate) = mpsc::channel::<()>();
    let wait = move || {
        gate.recv().ok();
        Ok(())
    };
    let other = Queue::new(queue.device()).unwrap();
    let gate = other.command().host_task(wait).unwrap();
    let operands = prepared.operands();
    let event = prepared
        .primitive
        .execute(&queue, &operands, &[gate])
        .unwrap();
    assert!(!event.is_complete());
    drop(open);
    event.wait().unwrap();
    case.verify(&queue.to_vec(operands[2].1).unwrap()).unwrap();
}

#[test]
fn executions_at_once_keep_their_scratch_memory_apart() {
    let (queue, mut case) = (queue(), Case::new(SPLIT, Fill::Ordinary));
    let primitive = Primitive::new(&queue, case.op.clone()).unwrap();
    assert!(primitive.workspace_bytes() > 0);
    let weights = queue.upload(case.bytes(Arg::Weights)).unwrap();
    let unordered =
        Queue::with_options(queue.context(), QueueOptions::new().out_of_order(true)).unwrap();
    let runs: Vec<(Vec<u8>, Memory, Memory)> = (0..12)
        .map(|run| {
            let mut src = case.bytes(Arg::SRC).to_vec();
            src.rotate_left(4 * run);
            (
                src.clone(),
                queue.upload(&src).unwrap(),
                queue.upload(case.bytes(Arg::Dst)).unwrap(),
            )
        })
        .collect();
    std::thread::scope(|scope| {
        for (_, src, dst) in &runs {
            let operands = [(Arg::SRC, src), (Arg::Weights, &weights), (Arg::Dst, dst)];
            let (primitive, unordered) = (&primitive, &unordered);
            scope.spawn(move || {
                primitive
                    .execute(unordered, &operands, &[])
                    .unwrap()
                    .wait()
                    .unwrap()
            });
        }
    });
    for (src, _, dst) in runs {
        case.operands[0].1 = src;
        case.verify(&queue.to_vec(&dst).unwrap()).unwrap();
    }
}

#[test]
fn a_tensor_beyond_the_kernels_reach_is_declined_with_the_limit() {
    let op: Op = "eltwise kind=relu src=s8:3x1000000000 dst=s8:3x1000000000"
        .parse()
        .unwrap();
    let error = Primitive::new(&queue(), op).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(
        error.message().contains("src spans 3000000000 elements"),
        "{error}"
    );
}
