//! Ctrl-C and termination: children are ended and awaited, so that they can clean up.

use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering::SeqCst};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::emulate_default_handler;

use super::error::{Error, Result};

static RECEIVED: AtomicI32 = AtomicI32::new(0);
static RUNNING_CHILDREN: AtomicUsize = AtomicUsize::new(0);

/// Marks the time during which a child runs.
pub struct ChildGuard(());

impl ChildGuard {
    pub fn new() -> Result<Self> {
        RUNNING_CHILDREN.fetch_add(1, SeqCst);
        let guard = Self(());
        check().map(|()| guard)
    }
}

impl Drop for ChildGuard {
    fn drop(&mut self) {
        RUNNING_CHILDREN.fetch_sub(1, SeqCst);
    }
}

pub fn watch() -> Result<()> {
    let mut signals = SignalsInfo::<WithOrigin>::new([SIGINT, SIGTERM, SIGHUP])
        .map_err(|cause| Error::host(format!("cannot watch for signals: {cause}")))?;
    std::thread::spawn(move || {
        for origin in &mut signals {
            let repeated = RECEIVED.swap(origin.signal, SeqCst) != 0;
            if repeated || RUNNING_CHILDREN.load(SeqCst) == 0 {
                die_if_signalled();
            }
            // The terminal has told the children already; a second signal would cut their clean-up short.
            if origin.process.is_some() {
                send_to_all(Signal::TERM, &drop);
            }
        }
    });
    Ok(())
}

/// Kills all that we have started. Each is stopped first, so that it starts no more.
pub fn kill_children() {
    send_to_all(Signal::KILL, &|it| send(it, Signal::STOP));
}

fn send_to_all(signal: Signal, on_found: &dyn Fn(Pid)) {
    for process in descendants(std::process::id() as i32, on_found) {
        send(process, signal);
    }
}

fn send(process: Pid, signal: Signal) {
    // It may have ended in the meantime.
    let _ = kill_process(process, signal);
}

/// `on_found` gets each before its own children are listed.
fn descendants(parent: i32, on_found: &dyn Fn(Pid)) -> Vec<Pid> {
    let lists = glob::glob(&format!("/proc/{parent}/task/*/children"));
    let mut found = Vec::new();
    for list in lists.into_iter().flatten().flatten() {
        let children = std::fs::read_to_string(list).unwrap_or_default();
        for child in children.split_whitespace().flat_map(str::parse) {
            found.extend(Pid::from_raw(child).inspect(|it| on_found(*it)));
            found.extend(descendants(child, on_found));
        }
    }
    found
}

/// Fails once a signal has come, so that the command unwinds and removes its temporary files.
pub fn check() -> Result<()> {
    match RECEIVED.load(SeqCst) {
        0 => Ok(()),
        _ => Err(Error::host("interrupted")),
    }
}

/// Dies of the signal that came, if any, as the calling shell expects.
pub fn die_if_signalled() {
    let signal = RECEIVED.load(SeqCst);
    if signal != 0 {
        let _ = emulate_default_handler(signal);
    }
}
