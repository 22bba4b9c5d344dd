//! Locks and lazy values that a child never finds taken or half made.

#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut};
use std::ptr::null;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use super::fork::{Hold, hold};

/// A lock that is taken.
pub(crate) struct Guard<'a, T> {
    guard: MutexGuard<'a, T>,
    _hold: Hold,
    mutex: &'a Mutex<T>,
}

/// Locks `mutex` for a short while. Users' code never runs under it, so poison means nothing.
#[inline]
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> Guard<'_, T> {
    let _hold = hold();
    Guard {
        guard: lock_in_parent_only(mutex),
        _hold,
        mutex,
    }
}

/// Locks a mutex that a child never uses. Its thread may wait for anything meanwhile.
#[inline]
pub(crate) fn lock_in_parent_only<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

/// A condition variable for a [`Guard`]: a sleeper keeps nobody from forking.
#[derive(Default)]
pub(crate) struct Bell(AtomicU32);

impl Bell {
    pub(crate) const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    /// Unlocks, sleeps until a ring or the timeout, and locks again. It may wake without cause.
    pub(crate) fn wait<'a, T>(
        &self,
        guard: Guard<'a, T>,
        timeout: Option<Duration>,
    ) -> Guard<'a, T> {
        let (rings, mutex) = (self.0.load(Relaxed), guard.mutex);
        drop(guard);
        let timeout = timeout.map(|timeout| {
            // SAFETY: zeros are a valid `timespec`, which has padding on some architectures.
            let mut time: libc::timespec = unsafe { std::mem::zeroed() };
            (time.tv_sec, time.tv_nsec) = (timeout.as_secs() as _, timeout.subsec_nanos() as _);
            time
        });
        let timeout = timeout.as_ref().map_or(null(), std::ptr::from_ref);
        self.futex(libc::FUTEX_WAIT, rings, timeout);
        lock(mutex)
    }

    pub(crate) fn ring_one(&self) {
        self.ring(1);
    }

    pub(crate) fn ring_all(&self) {
        self.ring(i32::MAX as u32);
    }

    fn ring(&self, sleepers: u32) {
        self.0.fetch_add(1, Relaxed);
        self.futex(libc::FUTEX_WAKE, sleepers, null());
    }

    fn futex(&self, operation: libc::c_int, value: u32, timeout: *const libc::timespec) {
        let operation = operation | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the word is live, and the timeout is null or valid.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation, value, timeout) };
    }
}

/// A `OnceLock` whose value is made under a [`Hold`].
pub(crate) struct Once<T>(OnceLock<T>);

impl<T> Once<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceLock::new())
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&T> {
        self.0.get()
    }

    #[inline]
    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| {
            let _hold = hold();
            self.0.get_or_init(make)
        })
    }
}

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// A `LazyLock` of the same kind.
pub(crate) struct Lazy<T>(Once<T>, fn() -> T);

impl<T> Lazy<T> {
    pub(crate) const fn new(make: fn() -> T) -> Self {
        Self(Once::new(), make)
    }
}

impl<T> Deref for Lazy<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.0.get_or_init(self.1)
    }
}
