//! The reference against oneDNN.

use primula::op::Op;

use primula::tensor::TensorDesc;

use crate::peers::onednn::OneDnn;
use crate::support::{Case, Fill, problems};
use crate::{count, seed};

/// oneDNN crashes on some padded layouts, and on some that permute axes of size one.
fn is_comparable(op: &Op) -> bool {
    let is_usual = |desc: &TensorDesc| {
        let (data_type, dims) = (desc.data_type(), desc.dims());
        let plain = TensorDesc::new(data_type, dims).is_ok_and(|it| it == *desc);
        let dense = desc.size_in_bytes() == desc.len() * data_type.size();
        !desc.is_empty() && (plain || dense && !dims.contains(&1))
    };
    op.operands().iter().all(|(_, desc)| is_usual(desc))
}

#[test]
#[ignore = "needs tests/with-cpu-peers"]
fn the_reference_agrees_with_onednn() {
    let (dnnl, mut faults) = (OneDnn::open().unwrap(), Vec::new());
    for (name, _) in problems::GENERATORS.iter().filter(|it| it.0 != "sparse") {
        let mut compared = 0;
        for problem in problems::named(name, seed(), 5 * count()) {
            let case = Case::new(&problem, Fill::Ordinary);
            if !is_comparable(&case.op) {
                continue;
            }
            if std::env::var_os("SHOW").is_some() { println!("{problem}"); }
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
