//! The runtime's conformance suite: every check, on every device that `ONEAPI_DEVICE_SELECTOR`
//! lets through. Arguments pick checks by a part of their name.
//!
//! A check that a device cannot run is listed with the aspect that it lacks. Devices that take
//! SPIR-V need `PRIMULA_TEST_SPIRV`, the folder that `tests/runtime/compile-spirv` fills.

#![allow(unsafe_code)]

mod buffers;
mod bundles;
mod collectives;
mod devices;
mod interop;
mod launches;
mod memory;
mod policies;
mod queues;
mod rig;
mod turns;

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use primula::{Device, Memory, Queue, View};
use rig::{Check, Outcome, Rig, Stop};

/// A check that takes longer is taken to hang.
const PATIENCE: Duration = Duration::from_secs(600);

fn run(rig: &'static Rig, check: fn(&Rig) -> Outcome) -> Outcome {
    let (sender, receiver) = channel();
    std::thread::spawn(move || sender.send(check(rig)));
    match receiver.recv_timeout(PATIENCE) {
        Ok(outcome) => outcome,
        Err(RecvTimeoutError::Timeout) => Err(Stop::Failed("it hangs".into())),
        Err(RecvTimeoutError::Disconnected) => Err(Stop::Failed("it panicked".into())),
    }
}

/// Gives the number of failures.
fn run_all(device: Device, checks: &[&Check]) -> usize {
    println!("{device} ({})", device.info().device_type);
    let rig: &Rig = Box::leak(Box::new(Rig::new(device)));
    let (mut passed, mut failed, mut lacking) = (0, 0, BTreeSet::new());
    for (name, check) in checks {
        let started = Instant::now();
        match run(rig, *check) {
            Ok(()) => {
                passed += 1;
                println!(
                    "  ok      {name} ({:.1} s)",
                    started.elapsed().as_secs_f32()
                );
            }
            Err(Stop::Lacks(what)) => {
                println!("  cannot  {name}: the device lacks {what}");
                lacking.insert(what);
            }
            Err(Stop::Failed(why)) => {
                failed += 1;
                println!("  FAILED  {name}: {why}");
            }
        }
    }
    println!(
        "{}: {passed} passed, {failed} failed, {} cannot run for want of: {}",
        rig.device.selector(),
        checks.len() - passed - failed,
        Vec::from_iter(lacking).join(" ")
    );
    failed
}

/// Shows that a race detector can see primula's accesses: plain host memory takes no turns.
fn race_on_purpose() -> Result<(), primula::Error> {
    // Spinning would push the first access out of the detector's history.
    let await_change = |view: &View<u8>, index| {
        while view.get(index) == 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
    };
    let mut bytes = [0_u8; 64];
    // SAFETY: none. The view and the fill would have to be ordered.
    let memory = unsafe { Memory::from_raw(bytes.as_mut_ptr(), bytes.len()) }?;
    let queue = Queue::new(&Device::cpu()?)?;
    let view = memory.view::<u8>()?;
    let cue = view.clone();
    queue.command().host_task(move || {
        await_change(&cue, 0);
        Ok(())
    })?;
    let filled = queue.command().fill(&memory, 1_u8)?;
    view.set(0, 2);
    await_change(&view, 63);
    filled.wait()
}

fn main() -> Result<ExitCode, primula::Error> {
    if std::env::args().any(|word| word == "--race-on-purpose") {
        return race_on_purpose().map(|()| ExitCode::SUCCESS);
    }
    // Kernels and host tasks that panic on purpose say so.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.to_string().contains(rig::ON_PURPOSE) {
            report(panic);
        }
    }));
    let wanted = std::env::args().skip(1);
    let wanted: Vec<_> = wanted.filter(|word| !word.starts_with('-')).collect();
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|it| name.contains(it));
    let checks = [
        devices::CHECKS,
        memory::CHECKS,
        queues::CHECKS,
        buffers::CHECKS,
        turns::CHECKS,
        policies::CHECKS,
        bundles::CHECKS,
        launches::CHECKS,
        collectives::CHECKS,
        interop::CHECKS,
    ];
    let checks = checks.into_iter().flatten();
    let checks: Vec<_> = checks.filter(|check| is_wanted(check.0)).collect();
    for word in &wanted {
        if !checks.iter().any(|check| check.0.contains(word)) {
            eprintln!("no check has `{word}` in its name");
            return Ok(ExitCode::FAILURE);
        }
    }
    // With no device this fails, and says why there is none.
    Device::preferred()?;
    let devices = Device::all()?.into_iter();
    let failed: usize = devices.map(|device| run_all(device, &checks)).sum();
    Ok(ExitCode::from(u8::from(failed > 0)))
}
