//! How many cores primula may keep busy.

#![allow(unsafe_code)]

use std::num::NonZero;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::fork::generation;
use crate::{Error, Result};

const OWN_VARIABLE: &str = "PRIMULA_NUM_THREADS";

/// The limit of all queues together.
pub(crate) static QUEUES: Limit = Limit::new(&[OWN_VARIABLE, "OMP_NUM_THREADS"]);
#[cfg(cpu)]
pub(crate) static BLAS: Limit =
    Limit::new(&[OWN_VARIABLE, "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"]);

/// It is read on first use, and again in a child, which is often given fewer cores.
pub(crate) struct Limit {
    /// The first of them that holds a count wins.
    variables: &'static [&'static str],
    /// One more than the generation that it was read in.
    read_in: AtomicU32,
    asked: AtomicUsize,
    cores: AtomicUsize,
}

impl Limit {
    const fn new(variables: &'static [&'static str]) -> Self {
        Self {
            variables,
            read_in: AtomicU32::new(0),
            asked: AtomicUsize::new(0),
            cores: AtomicUsize::new(0),
        }
    }

    /// The least of what a variable, the affinity and the cgroup's quota allow.
    #[inline]
    pub(crate) fn cores(&self) -> usize {
        self.read().cores.load(Relaxed)
    }

    /// What a variable alone allows.
    pub(crate) fn asked(&self) -> usize {
        self.read().asked.load(Relaxed)
    }

    #[inline]
    fn read(&self) -> &Self {
        if self.read_in.load(Acquire) != generation() + 1 {
            self.read_anew();
        }
        self
    }

    #[cold]
    fn read_anew(&self) {
        let mut counts = self.variables.iter().map(|name| count(&variable(name)));
        let asked = counts.find_map(|count| NonZero::new(count?));
        let asked = asked.map_or(usize::MAX, NonZero::get);
        self.asked.store(asked, Relaxed);
        self.cores.store(asked.min(available()), Relaxed);
        self.read_in.store(generation() + 1, Release);
    }
}

/// Refuses a malformed value of our own variable. Those of other libraries are theirs to refuse.
pub(crate) fn check_variable() -> Result<()> {
    let value = variable(OWN_VARIABLE);
    count(&value).map(drop).ok_or_else(|| {
        Error::invalid(format!(
            "{OWN_VARIABLE} is `{value}`; give a number of cores, such as 4, or unset it"
        ))
    })
}

fn variable(name: &str) -> String {
    let value = std::env::var_os(name).unwrap_or_default();
    value.to_string_lossy().into_owned()
}

/// Zero stands for no count. OpenMP allows a list, whose first is for the outermost loop.
fn count(value: &str) -> Option<usize> {
    match value.trim() {
        "" => Some(0),
        list => list.split(',').next()?.trim().parse().ok(),
    }
}

/// The cores of this thread and of the main one, within the quota. A program that pins its
/// threads to one core each has not given all of primula that one core.
fn available() -> usize {
    let within_quota = || std::thread::available_parallelism().map_or(1, NonZero::get);
    let size = size_of::<libc::cpu_set_t>();
    // SAFETY: the calls touch only the sets, and this thread gets its own back.
    unsafe {
        let [own, mut both] = [0, libc::getpid()].map(|thread| {
            let mut set = std::mem::zeroed();
            libc::sched_getaffinity(thread, size, &mut set);
            set
        });
        for core in (0..8 * size).filter(|&core| libc::CPU_ISSET(core, &own)) {
            libc::CPU_SET(core, &mut both);
        }
        if libc::CPU_EQUAL(&own, &both) {
            return within_quota();
        }
        libc::sched_setaffinity(0, size, &both);
        let cores = within_quota();
        libc::sched_setaffinity(0, size, &own);
        cores
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_are_read_as_users_write_them() {
        let values = ["4", " 4\r", "+4", "4,2", "", "0", "four", "-1", "2.5", ",2"];
        let counts = [4, 4, 4, 4, 0, 0].map(Some).into_iter().chain([None; 4]);
        assert!(values.into_iter().map(super::count).eq(counts));
    }
}
