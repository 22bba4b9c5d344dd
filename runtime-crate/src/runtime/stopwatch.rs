//! Times work for the verbose log, on any queue and without blocking the caller.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::pool;
use super::work::Nature;
use crate::{Event, Queue, Result, verbose};

/// Logs when it is dropped, which its command does just before anyone can see that it is done.
struct Stopwatch {
    label: String,
    started: Arc<OnceLock<Instant>>,
}

impl Drop for Stopwatch {
    fn drop(&mut self) {
        if let Some(started) = self.started.get() {
            let milliseconds = started.elapsed().as_secs_f64() * 1e3;
            verbose::log(format_args!("{} took {milliseconds:.3} ms", self.label));
        }
    }
}

impl Queue {
    /// Calls `submit` with the events to follow, and logs how long its work takes from when those
    /// are done. The work's event and its failures are left as they are.
    pub(crate) fn timed(
        &self,
        label: String,
        after: &[Event],
        submit: impl FnOnce(&[Event]) -> Result<Event>,
    ) -> Result<Event> {
        let started = Arc::new(OnceLock::new());
        let clock = started.clone();
        let start = self
            .command()
            .follow(after, false)
            .on_host(Nature::Marker, move || {
                clock.get_or_init(Instant::now);
                Ok(())
            })?;
        let event = submit(&[after, &[start]].concat())?;
        if let Some(node) = &event.node {
            node.hold(Stopwatch { label, started });
        }
        // A driver's command is seen to be done only when something waits for it.
        let watcher = self.command().follow(std::slice::from_ref(&event), false);
        watcher.on_host(Nature::Marker, || Ok(()))?;
        pool::hurry();
        Ok(event)
    }
}
