//! Level Zero's events. They come from pools, and are reset and used again.

use std::sync::{Arc, Mutex};

use super::api::raw::*;
use super::api::{FOREVER, Owned, api, call, check, create, read, tagged};
use super::context::Context;
use crate::hal::driver::{self, Handle, Native, command_failed};
use crate::hal::sync::lock;
use crate::{Error, Profile, Result};

const EVENTS_PER_POOL: u32 = 256;

/// A context's events: those without timestamps, then those with.
#[derive(Default)]
pub(super) struct Events([Mutex<Stock>; 2]);

#[derive(Default)]
struct Stock {
    /// Not signalled, and not in use.
    spare: Vec<Handle>,
    made: Vec<Owned<_ze_event_handle_t>>,
    /// After their events, so that they are destroyed last.
    pools: Vec<Owned<_ze_event_pool_handle_t>>,
}

impl Stock {
    fn make(&mut self, context: &Context, timed: bool) -> Result<Handle> {
        let ((home, mut device), made) = (context.place(), self.made.len() as u32);
        let (pool, index) = ((made / EVENTS_PER_POOL) as usize, made % EVENTS_PER_POOL);
        let pool_wish = tagged!(ze_event_pool_desc_t: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
            flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE
                | if timed { ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP } else { 0 },
            count: EVENTS_PER_POOL);
        // The scopes make what a command wrote visible to the host and to other engines.
        let wish = tagged!(ze_event_desc_t: ZE_STRUCTURE_TYPE_EVENT_DESC,
            index: index, signal: ZE_EVENT_SCOPE_FLAG_HOST, wait: ZE_EVENT_SCOPE_FLAG_DEVICE);
        // SAFETY: the stock is locked, and is dropped after every event taken from it.
        unsafe {
            if pool == self.pools.len() {
                let handle = create!(zeEventPoolCreate(home, &pool_wish, 1, &mut device))?;
                self.pools.push(Owned::new(handle, Api::zeEventPoolDestroy));
            }
            let handle = create!(zeEventCreate(self.pools[pool].get(), &wish))?;
            self.made.push(Owned::new(handle, Api::zeEventDestroy));
            Ok(handle)
        }
    }
}

/// One use of an event. It is dropped only when no command signals it or waits for it.
pub(super) struct Event {
    handle: Handle,
    timed: bool,
    context: Arc<Context>,
}

impl Event {
    pub(super) fn take(context: &Arc<Context>, timed: bool) -> Result<Self> {
        let mut stock = lock(&context.events.0[usize::from(timed)]);
        let handle = match stock.spare.pop() {
            Some(handle) => handle,
            None => stock.make(context, timed)?,
        };
        Ok(Self {
            handle,
            timed,
            context: context.clone(),
        })
    }

    pub(super) fn get(&self) -> ze_event_handle_t {
        self.handle.get()
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: nothing uses the event any more. One that cannot be reset is not used again.
        if unsafe { call!(zeEventHostReset(self.get())) }.is_ok() {
            let stock = &self.context.events.0[usize::from(self.timed)];
            lock(stock).spare.push(self.handle);
        }
    }
}

fn wait(event: &dyn Native) -> Result<()> {
    // SAFETY: the event is live, and visible to the host.
    unsafe { call!(zeEventHostSynchronize(event.handle().get(), FOREVER)) }.map_err(command_failed)
}

fn poll(event: &dyn Native) -> Option<Result<()>> {
    // SAFETY: the event is live, and visible to the host.
    let status = match api() {
        Ok(api) => unsafe { api.zeEventQueryStatus(event.handle().get()) },
        Err(error) => return Some(Err(error)),
    };
    (status != ZE_RESULT_NOT_READY)
        .then(|| check(status, "zeEventQueryStatus").map_err(command_failed))
}

/// The events of one of our commands.
pub(super) struct Signal {
    /// Signalled by the operation itself.
    pub(super) operation: Event,
    /// Signalled by each of several launches but the last.
    pub(super) earlier: Vec<Event>,
    /// Signalled by a barrier that follows it, where there is one.
    pub(super) barrier: Option<Event>,
    /// The timer's reading at submission, with profiling.
    pub(super) submitted: u64,
}

impl Native for Signal {
    fn handle(&self) -> Handle {
        self.barrier.as_ref().unwrap_or(&self.operation).handle
    }
}

impl driver::Signal for Signal {
    fn wait(&self) -> Result<()> {
        wait(self)
    }

    fn poll(&self) -> Option<Result<()>> {
        poll(self)
    }

    fn profile(&self) -> Result<Profile> {
        let (event, blank) = (&self.operation, ze_kernel_timestamp_result_t::default());
        // SAFETY: the runtime asks only with profiling on, so the event has timestamps.
        let stamps = unsafe { read!(zeEventQueryKernelTimestamp(event.get()), blank) }?.global;
        let clock = event.context.device.clock;
        let started = clock.widen(stamps.kernelStart, self.submitted);
        Ok(Profile {
            submitted: clock.nanoseconds(self.submitted),
            started: clock.nanoseconds(started),
            ended: clock.nanoseconds(clock.widen(stamps.kernelEnd, started)),
        })
    }
}

/// A caller's event.
pub(super) struct ForeignSignal {
    event: Owned<_ze_event_handle_t>,
    _context: Arc<Context>,
}

impl ForeignSignal {
    /// # Safety
    /// `handle` is a live, host-visible event of `context`.
    pub(super) unsafe fn adopt(context: Arc<Context>, handle: Handle) -> Self {
        Self {
            // SAFETY: commands that wait for the event keep this.
            event: unsafe { Owned::lent(handle, Api::zeEventDestroy) },
            _context: context,
        }
    }
}

impl Native for ForeignSignal {
    fn handle(&self) -> Handle {
        self.event.handle()
    }

    fn take_ownership(&self) {
        self.event.take();
    }
}

impl driver::Signal for ForeignSignal {
    fn wait(&self) -> Result<()> {
        wait(self)
    }

    fn poll(&self) -> Option<Result<()>> {
        poll(self)
    }

    fn profile(&self) -> Result<Profile> {
        Err(Error::unsupported("an adopted event has no times"))
    }
}
