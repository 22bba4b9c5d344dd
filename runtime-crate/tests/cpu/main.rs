//! The native CPU's primitives. `tests/suites/cpu.sh` runs these on each instruction set.
//!
//! `PRIMULA_TEST_SEED` and `PRIMULA_TEST_COUNT` choose other and more problems.

#![allow(unsafe_code)]
#![cfg(cpu)]

mod c_abi;
mod cblas;
mod fuzz;
mod large;
mod onednn;
#[path = "../peers/mod.rs"]
mod peers;
mod reference;
mod refusals;
#[path = "../support/mod.rs"]
mod support;
#[cfg(feature = "ukernel")]
mod ukernel;
mod workspace;

use primula::{Device, Queue, QueueOptions};

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

fn seed() -> u64 {
    setting("PRIMULA_TEST_SEED", 1) as u64
}

/// The problems of each kind.
fn count() -> usize {
    setting("PRIMULA_TEST_COUNT", 100)
}

/// It runs each command on the calling thread.
fn queue() -> Queue {
    let context = Device::cpu().unwrap().context().unwrap();
    Queue::with_options(&context, QueueOptions::new().blocking(true)).unwrap()
}
