//! `exit` destroys TBB and the drivers, so it first waits for the threads that are inside them.
//! `dlclose` would take our threads' code away, so the library stays loaded.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use super::fork::generation;
use super::sync::Once;
use super::thread::wait_until;

/// How long `exit` waits for work that may never end.
const PATIENCE: Duration = Duration::from_secs(5);

static BEGUN: AtomicBool = AtomicBool::new(false);
/// The count of each kind of [`Delay`].
static DELAYS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
static DRIVERS_ARE_IDLE: Once<fn() -> bool> = Once::new();

/// How long `exit` waits.
#[derive(Clone, Copy)]
pub(crate) enum Until {
    /// For primula's own computations.
    Done,
    /// For users' kernels and for drivers.
    OutOfPatience,
}

/// Work that `exit` waits for, if it has not begun.
pub(crate) struct Delay(Option<(Until, u32)>);

pub(crate) fn delay(until: Until) -> Delay {
    DELAYS[until as usize].fetch_add(1, SeqCst);
    let delay = Delay(Some((until, generation())));
    if has_begun() { Delay(None) } else { delay }
}

impl Drop for Delay {
    fn drop(&mut self) {
        if let Some((until, _)) = self.0.filter(|delay| delay.1 == generation()) {
            DELAYS[until as usize].fetch_sub(1, SeqCst);
        }
    }
}

pub(super) fn forget_delays() {
    DELAYS.iter().for_each(|count| count.store(0, Relaxed));
}

pub(crate) fn has_begun() -> bool {
    BEGUN.load(SeqCst)
}

/// Has `exit` wait for the commands that drivers have.
pub(crate) fn wait_for_drivers(are_idle: fn() -> bool) {
    DRIVERS_ARE_IDLE.get_or_init(|| are_idle);
}

extern "C" fn on_exit() {
    // A signal handler or a kernel may call `exit` in the middle of the work to wait for.
    if BEGUN.swap(true, SeqCst) || super::fork::is_held() || super::cores::is_held() {
        return;
    }
    let is_over = |until: Until| DELAYS[until as usize].load(SeqCst) == 0;
    wait_until(|| is_over(Until::Done));
    let deadline = Instant::now() + PATIENCE;
    wait_until(|| {
        Instant::now() > deadline
            || is_over(Until::OutOfPatience) && DRIVERS_ARE_IDLE.get().is_none_or(|idle| idle())
    });
}

/// Of the main thread, whose destructors run before any `atexit` handler: also before those that
/// a driver registers later, and those that free the program's operands.
struct Lookout;

impl Drop for Lookout {
    fn drop(&mut self) {
        on_exit();
    }
}

pub(super) fn watch() {
    thread_local!(static LOOKOUT: Lookout = const { Lookout });
    let mut library = MaybeUninit::uninit();
    // SAFETY: `dladdr` fills the description if it succeeds. Opening what is loaded runs no code.
    unsafe {
        if libc::dladdr(on_exit as *const _, library.as_mut_ptr()) != 0 {
            let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
            if libc::dlopen(library.assume_init().dli_fname, flags).is_null() {
                // It is the program itself, which must not find this failure later.
                libc::dlerror();
            }
        }
        libc::atexit(on_exit);
        if libc::gettid() == libc::getpid() {
            LOOKOUT.with(|_| ());
        }
    }
}
