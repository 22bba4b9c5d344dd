//! Every CPU implementation against the reference, on seeded random problems.
//!
//! `PRIMULA_TEST_SEED` and `PRIMULA_TEST_COUNT` choose other and more problems.

#![cfg(cpu)]

mod support;

use primula::{Device, Queue};
use support::problems;

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

fn check_generator(name: &str) {
    let queue = Queue::new(&Device::cpu().unwrap()).unwrap();
    let (seed, count) = (
        setting("PRIMULA_TEST_SEED", 1),
        setting("PRIMULA_TEST_COUNT", 20),
    );
    for problem in problems::named(name, seed as u64, count) {
        support::check(&queue, &problem).unwrap_or_else(|error| panic!("{error}\n{problem}"));
    }
}

macro_rules! generators {
    ($($name:ident)+) => {
        $(#[test]
        fn $name() {
            check_generator(stringify!($name));
        })+
    };
}

generators!(matmul inner_product convolution depthwise deconvolution eltwise binary softmax
    normalization pooling reduction resampling reorder concat sparse);
