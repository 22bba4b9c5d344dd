//! Native handles, out and back in. `tests/runtime/` has C programs that make their own.

use std::ptr::null_mut;

use primula::ErrorKind::{BackendMismatch, InvalidArgument, Unsupported};
use primula::{Backend, Context, Device, Event, Memory, Ownership, Platform, Queue, QueueOptions};

use crate::rig::{Outcome, Rig, checks, gate, ramp, ramp_after, refused};

checks!("interop": other_back_ends_are_named, handles_come_back, queues_and_events_are_adopted, bad_handles);

fn other_back_ends_are_named(rig: &Rig) -> Outcome {
    let (own, queue) = (rig.device.backend(), rig.queue()?);
    let data = queue.upload(&ramp())?;
    let event = rig.advance(&queue, &data, 1, &[])?;
    for &asked in Backend::ALL {
        let mut answers = vec![
            rig.device.platform().native(asked).map(drop),
            rig.device.native(asked).map(drop),
            rig.context.native(asked).map(drop),
            queue.native(asked).map(drop),
            data.native(asked).map(drop),
            event.native(asked).map(drop),
        ];
        if !rig.is_native() {
            answers.push(rig.bundle()?.native(asked).map(drop));
            answers.push(rig.kernel("advance")?.native(asked).map(drop));
        }
        for answer in answers {
            match own {
                _ if asked != own => refused(answer, BackendMismatch, &[asked.name(), own.name()]),
                Backend::NativeCpu => refused(answer, Unsupported, &["no native handles"]),
                _ => answer?,
            }
        }
    }
    Ok(queue.wait()?)
}

fn handles_come_back(rig: &Rig) -> Outcome {
    rig.need_driver()?;
    let (device, backend) = (&rig.device, rig.device.backend());
    let platform = device.platform();
    assert_eq!(
        Platform::from_native(backend, platform.native(backend)?)?,
        platform
    );
    assert_eq!(
        Device::from_native(backend, device.native(backend)?)?,
        *device
    );
    // SAFETY: the default context lasts as long as the process.
    let context =
        unsafe { Context::from_native(device, rig.context.native(backend)?, Ownership::Keep) }?;
    assert_eq!(context, rig.context);
    let data = rig.queue()?.upload(&ramp())?;
    let (whole, _) = data.native(backend)?;
    assert_eq!(data.slice(40..)?.native(backend)?, (whole, 40));
    Ok(())
}

fn queues_and_events_are_adopted(rig: &Rig) -> Outcome {
    rig.need_driver()?;
    let (backend, lender) = (rig.device.backend(), rig.queue()?);
    let data = lender.upload(&ramp())?;
    // The handle is given out only once the driver has what was held back.
    let (opener, _) = gate(&lender)?;
    rig.advance(&lender, &data, 0, &[])?;
    drop(opener);
    let (handle, options) = (lender.native(backend)?, QueueOptions::new());
    // SAFETY: the lender outlives the borrower, and is idle meanwhile.
    let borrower = unsafe { Queue::from_native(&rig.context, handle, options, Ownership::Keep) }?;
    assert_eq!(borrower.native(backend)?, handle);
    let ours = rig.advance(&borrower, &data, 1, &[])?;
    // SAFETY: `ours` outlives the command that follows it.
    let adopted =
        unsafe { Event::from_native(&rig.context, ours.native(backend)?, Ownership::Keep) }?;
    let other = rig.queue()?;
    rig.advance(&other, &data, 2, &[adopted])?;
    assert_eq!(other.to_vec::<u32>(&data)?, ramp_after(0..3));
    Ok(borrower.wait().and(lender.wait())?)
}

fn bad_handles(rig: &Rig) -> Outcome {
    rig.need_driver()?;
    let (backend, keep) = (rig.device.backend(), Ownership::Keep);
    refused(
        Device::from_native(backend, null_mut()),
        InvalidArgument,
        &["null"],
    );
    let not_a_device = rig.context.native(backend)?;
    refused(
        Device::from_native(backend, not_a_device),
        InvalidArgument,
        &["no device"],
    );
    let data = rig.queue()?.upload(&ramp())?;
    // SAFETY: each of these is refused.
    unsafe {
        refused(
            Context::from_native(&rig.device, null_mut(), keep),
            InvalidArgument,
            &["null"],
        );
        refused(
            Event::from_native(&rig.context, null_mut(), keep),
            InvalidArgument,
            &["null"],
        );
        let elsewhere = &rig.elsewhere()?.context;
        let adopted = Memory::from_native(elsewhere, data.native(backend)?.0, Ownership::Transfer);
        refused(adopted, InvalidArgument, &[]);
    }
    assert_eq!(rig.queue()?.to_vec::<u32>(&data)?, ramp());
    Ok(())
}
