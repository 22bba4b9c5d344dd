//! The reference against oneDNN.
//!
//! oneDNN crashes on some unusual layouts, so each problem runs in a process of its own.

use primula::op::ActivationKind::{Log, Pow, Sqrt};
use primula::op::{Arg, NormalizationKind, Op, PostOp};
use primula::tensor::TensorDesc;

use crate::peers::onednn::OneDnn;
use crate::support::{Case, Fill, problems};
use crate::{count, seed};

const AGREES: i32 = 0;
const DIFFERS: i32 = 1;
const DECLINES: i32 = 2;

/// Row-major, channels-last, or a transposed matrix. oneDNN misreads some other layouts.
fn is_usual(desc: &TensorDesc) -> bool {
    let usual = [TensorDesc::new, TensorDesc::channels_last]
        .map(|make| make(desc.data_type(), desc.dims()));
    !desc.is_empty() && usual.iter().flatten().any(|it| it == desc)
        || desc.rank() == 2 && !desc.is_empty() && desc.strides() == [1, desc.dims()[0]]
}

fn is_comparable(op: &Op) -> bool {
    let makes_nan = |post_op: &PostOp| matches!(post_op, PostOp::Eltwise(it) if matches!(it.kind, Sqrt | Log | Pow));
    let defined = match op {
        // It normalises as if `dst` had the layout of `src`, and needs pixels for a group.
        Op::Normalization(op) => match op.kind {
            NormalizationKind::Group if op.src.rank() == 2 => false,
            _ => op.src.strides() == op.dst.strides(),
        },
        // It leaves open which integer NaN becomes.
        _ => {
            op.dst().data_type().is_float()
                || !op
                    .attributes()
                    .is_some_and(|it| it.post_ops.iter().any(makes_nan))
        }
    };
    defined && has_counterpart(op) && op.operands().iter().all(|(_, desc)| is_usual(desc))
}

/// Whether [`OneDnn`] can describe it.
fn has_counterpart(op: &Op) -> bool {
    let is_known = |kind: &_| crate::peers::onednn::BINARY_KINDS.contains(kind);
    let is_plain = match op {
        Op::Binary(op) => is_known(&op.kind) && op.post_ops.is_empty(),
        Op::Normalization(op) => {
            op.post_ops.is_empty() && op.scale_type.or(op.shift_type).is_none()
        }
        _ => true,
    };
    let has_scales = |(arg, _): &(Arg, _)| {
        matches!(
            arg,
            Arg::SrcScales | Arg::WeightsScales | Arg::WeightsZeros | Arg::DstScales
        )
    };
    let is_unknown =
        |post_op: &PostOp| matches!(post_op, PostOp::Binary(kind, _) if !is_known(kind));
    is_plain && !op.operands().iter().any(has_scales) && !op.post_ops().iter().any(is_unknown)
}

fn compare(dnnl: OneDnn, case: &Case) -> i32 {
    let outcome = dnnl.prepare(case, true).and_then(|it| Ok((it.run()?, it)));
    let Ok((dst, prepared)) = outcome else {
        return DECLINES;
    };
    match case.verify_roughly(&dst, 300) {
        Ok(()) => AGREES,
        Err(fault) => {
            println!("{}: {fault}: {}", prepared.implementation, case.op);
            DIFFERS
        }
    }
}

/// The exit status of `work` in a copy of this process, unless that crashed.
fn in_child(work: impl FnOnce() -> i32) -> Option<i32> {
    let mut status = 0;
    // SAFETY: this test runs alone, and no library has started a thread.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(work()),
            child => assert_eq!(libc::waitpid(child, &raw mut status, 0), child),
        }
    }
    libc::WIFEXITED(status).then(|| libc::WEXITSTATUS(status))
}

#[test]
#[ignore = "needs tests/with-cpu-peers"]
fn the_reference_agrees_with_onednn() {
    let (dnnl, mut passed) = (OneDnn::open().unwrap(), true);
    for (name, _) in problems::GENERATORS
        .iter()
        .take_while(|it| it.0 != "sparse")
    {
        let cases = problems::named(name, seed(), 4 * count()).into_iter();
        let outcomes: Vec<_> = cases
            .filter(|problem| is_comparable(&problem.parse().unwrap()))
            .map(|problem| in_child(|| compare(dnnl, &Case::new(&problem, Fill::ForPeers))))
            .collect();
        let [agreed, differed, declined, crashed] =
            [Some(AGREES), Some(DIFFERS), Some(DECLINES), None]
                .map(|kind| outcomes.iter().filter(|&&outcome| outcome == kind).count());
        println!(
            "{name}: {agreed} agree, {differed} differ; oneDNN declines {declined} and crashes on {crashed}"
        );
        passed &= differed == 0 && 10 * agreed >= count();
    }
    assert!(passed);
}
