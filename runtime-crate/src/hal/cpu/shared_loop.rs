//! A loop that several threads share.
//!
//! Each worker starts on its own contiguous share of the indices, which stays in its cache from
//! call to call, and then helps with the others' shares.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{spare, tbb};
use crate::hal::cores::{self, Crew};
use crate::hal::exit::{self, Until};
use crate::hal::sync::lock_in_parent_only;

/// Workers beyond this many start on a share together, so that the cursors fit on the stack.
const MAX_SHARES: usize = 32;

/// How many indices of one share are taken. It has a cache line to itself.
#[repr(align(64))]
struct Cursor(AtomicUsize);

pub(super) struct Loop<'a> {
    pub(super) crew: &'a Crew,
    cursors: [Cursor; MAX_SHARES],
    shares: usize,
    count: usize,
    body: &'a (dyn Fn(usize, usize) + Sync),
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Loop<'_> {
    fn start_of(&self, share: usize) -> usize {
        share * (self.count / self.shares) + share.min(self.count % self.shares)
    }

    pub(super) fn work(&self, worker: usize) {
        self.crew.join(|| {
            if let Err(payload) = catch_unwind(AssertUnwindSafe(|| self.take_indices(worker))) {
                lock_in_parent_only(&self.panic).get_or_insert(payload);
            }
        });
    }

    fn take_indices(&self, worker: usize) {
        for share in (worker..worker + self.shares).map(|share| share % self.shares) {
            let (start, end) = (self.start_of(share), self.start_of(share + 1));
            let taken = &self.cursors[share].0;
            while start + taken.load(Relaxed) < end {
                let index = start + taken.fetch_add(1, Relaxed);
                if index < end {
                    (self.body)(worker, index);
                }
            }
        }
    }
}

pub(super) fn run(crew: &Crew, count: usize, body: &(dyn Fn(usize, usize) + Sync)) {
    let shared = Loop {
        crew,
        cursors: [const { Cursor(AtomicUsize::new(0)) }; MAX_SHARES],
        shares: crew.size.min(MAX_SHARES),
        count,
        body,
        panic: Mutex::new(None),
    };
    // The loop of a command may be a user's kernel.
    let _delay = exit::delay(match cores::is_held() {
        true => Until::OutOfPatience,
        false => Until::Done,
    });
    match crate::hal::era() {
        0 => tbb::run(&shared),
        _ => spare::run(&shared),
    }
    if let Ok(Some(payload)) = shared.panic.into_inner() {
        resume_unwind(payload);
    }
}
