//! Every implementation against the reference, element by element, on seeded random problems.

use crate::support::{self, integers, problems, recordings};
use crate::{count, queue, seed};

fn check_generator(name: &str) {
    let queue = queue();
    let mut optimised = 0;
    for problem in problems::named(name, seed(), count()) {
        let implementation =
            support::check(&queue, &problem).unwrap_or_else(|error| panic!("{error}\n{problem}"));
        optimised += usize::from(implementation != "cpu:reference");
    }
    assert!(2 * optimised > count(), "only {optimised} were optimised");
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
    normalization pooling reduction resampling reorder concat sparse select sum small_weights attention
    rotary gather append argmax);

#[test]
fn integers_are_exact() {
    let queue = queue();
    for problem in integers::problems(seed(), count()) {
        integers::check(&queue, &problem).unwrap_or_else(|error| panic!("{error}\n{problem}"));
    }
}

#[test]
fn constants_may_start_at_any_byte() {
    let queue = queue();
    for problem in problems::all(seed(), 3) {
        support::check_unaligned_constants(&queue, &problem).unwrap();
    }
}

#[test]
fn one_primitive_serves_all_sizes() {
    for problem in recordings::WITH_VARIABLES {
        let names = recordings::check_sizes(&queue(), problem, || ()).expect(problem);
        assert!(!names.contains("reference"), "{names} ran {problem}");
    }
}

#[test]
fn recordings_replay() {
    recordings::check_replays(&queue()).unwrap();
}
