//! The batch-reduce microkernel, against the one long matmul that it amounts to.

use primula::op::Arg;
use primula::ukernel::Brgemm;

use crate::support::{Case, Fill, Random};
use crate::{count, seed};

#[test]
fn agrees_with_the_reference() {
    let r = &mut Random::new(seed());
    for _ in 0..count() {
        let [batch, m, n, k] = [4, 20, 80, 40].map(|most| r.between(1, most));
        let [a, b, c] = r.pick(&[
            ["f32"; 3],
            ["f64"; 3],
            ["bf16", "bf16", "f32"],
            ["u8", "s8", "s32"],
        ]);
        let ((beta, post), depth) = (r.pick(&[(0.0, ""), (0.5, "post=sum:0.5")]), batch * k);
        let problem =
            format!("matmul src={a}:{m}x{depth} weights={b}:{depth}x{n} dst={c}:{m}x{n} {post}");
        let case = Case::new(&problem, Fill::Ordinary);
        let [a, b, c] = [
            format!("{a}:{batch}x{m}x{k}@{k}x{depth}x1"),
            format!("{b}:{batch}x{k}x{n}"),
            format!("{c}:{m}x{n}"),
        ]
        .map(|text| text.parse().unwrap());
        let kernel = Brgemm::new(a, b, c, beta).unwrap();
        let (mut packed, mut dst) = (
            vec![0_u64; kernel.packed_bytes().div_ceil(8)],
            case.bytes(Arg::Dst).to_vec(),
        );
        kernel.pack(case.bytes(Arg::Weights), &mut packed).unwrap();
        kernel
            .execute(case.bytes(Arg::SRC), &packed, &mut dst)
            .unwrap();
        case.verify(&dst)
            .unwrap_or_else(|fault| panic!("{fault}\n{problem}"));
        let error = kernel
            .execute(case.bytes(Arg::SRC), &packed[1..], &mut dst)
            .unwrap_err();
        assert!(error.message().starts_with("packed"), "{error}");
    }
}
