//! The reference against oneDNN.

use primula::op::{Arg, Op, PoolingKind};

use primula::tensor::TensorDesc;

use crate::peers::onednn::OneDnn;
use crate::support::{Case, Fill, problems};
use crate::{count, seed};

/// Whether both libraries define the result alike.
fn is_comparable(op: &Op) -> bool {
    let _ = (Arg::Dst, PoolingKind::Max);
    let dense = |desc: &TensorDesc| desc.size_in_bytes() == desc.len() * desc.data_type().size();
    op.operands().iter().all(|(_, desc)| !desc.is_empty() && dense(desc))
}

#[test]
#[ignore = "needs tests/with-cpu-peers"]
fn the_reference_agrees_with_onednn() {
    let (dnnl, mut faults) = (OneDnn::open().unwrap(), Vec::new());
    for (name, _) in problems::GENERATORS.iter().filter(|it| it.0 != "sparse") {
        let mut compared = 0;
        for problem in problems::named(name, seed(), count()) {
            let case = Case::new(&problem, Fill::Ordinary);
            if !is_comparable(&case.op) {
                continue;
            }
            println!("{problem}");
// It has no implementation for some types and layouts.
            let Ok(prepared) = dnnl.prepare(&case, true) else {
                continue;
            };
            compared += 1;
            if let Err(fault) = case.verify_roughly(&prepared.run().unwrap(), 300) {
                faults.push(format!("{}: {fault}\n  {problem}", prepared.implementation));
            }
        }
        println!("{name}: compared {compared} of {}", count());
        assert!(10 * compared > count(), "oneDNN ran too few of {name}");
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
