//! CBLAS on larger matrices than Netlib's testers have.

#[allow(dead_code, reason = "the testers cover the rest")]
#[path = "../../cblas/src/lib.rs"]
mod routines;

use primula::op::Arg;

use crate::support::{Case, Fill, Random};
use crate::{count, seed};

const ROW_MAJOR: i32 = 101;
const NO_TRANS: i32 = 111;

#[test]
fn gemm_agrees_with_the_reference() {
    let r = &mut Random::new(seed());
    for _ in 0..count() {
        let most = r.pick(&[
            [200, 200, 1300],
            [1, 1100, 600],
            [900, 1, 600],
            [14, 900, 700],
            [1500, 30, 80],
            [64, 64, 64],
            [400, 100, 160],
            [190, 150, 128],
            [13, 20, 9],
        ]);
        let [m, n, k] = most.map(|most| r.between(most / 4 + 1, most));
        let (data_type, turned) = (r.pick(&["f32", "f32", "f64"]), [r.one_in(2), r.one_in(2)]);
        let [a, b] = turned.map(|turned| if turned { ":ba" } else { "" });
        let (alpha, (beta, post)) = (
            r.pick(&[1_f32, -2.0]),
            r.pick(&[(0_f32, ""), (0.5, "post=sum:0.5")]),
        );
        let problem = format!(
            "matmul src={data_type}:{m}x{k}{a} weights={data_type}:{k}x{n}{b} dst={data_type}:{m}x{n} \
             src_scales={alpha} {post}"
        );
        let case = Case::new(&problem, Fill::Ordinary);
        let [m, n, k] = [m, n, k].map(|size| size as i32);
        let (lda, ldb) = (if turned[0] { m } else { k }, if turned[1] { k } else { n });
        let [ta, tb] = turned.map(|turned| NO_TRANS + i32::from(turned));
        let [a, b] = [Arg::SRC, Arg::Weights].map(|arg| case.bytes(arg).as_ptr());
        // The second call uses the plan of the first.
        for _ in 0..2 {
            let mut dst = case.bytes(Arg::Dst).to_vec();
            let c = dst.as_mut_ptr();
            macro_rules! call {
                ($name:ident) => {
                    // SAFETY: the matrices have these sizes.
                    unsafe {
                        routines::$name(
                            ROW_MAJOR,
                            ta,
                            tb,
                            m,
                            n,
                            k,
                            alpha.into(),
                            a.cast(),
                            lda,
                            b.cast(),
                            ldb,
                            beta.into(),
                            c.cast(),
                            n,
                        )
                    }
                };
            }
            match data_type {
                "f32" => call!(cblas_sgemm),
                _ => call!(cblas_dgemm),
            }
            case.verify_sample(&dst, 100)
                .unwrap_or_else(|fault| panic!("{fault}\n{problem}"));
        }
    }
}
