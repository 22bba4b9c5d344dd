//! Execution policies.

use primula::ErrorKind::InvalidArgument;
use primula::{Backend, Device, Memory, Policy};

use crate::rig::{Outcome, Rig, checks, ramp, ramp_after, refused};

checks!("policies": par_follows_the_data, successive_calls_stay_ordered, selectors_and_queues, mixed_operands);

fn par_follows_the_data(rig: &Rig) -> Outcome {
    for site in [&**rig, rig.elsewhere()?] {
        let data = site.queue()?.upload(&ramp())?;
        let queue = Policy::Par.resolve(&[("x", &data), ("y", &data.slice(5..)?)])?;
        assert_eq!(queue, site.context.queue()?);
    }
    // SAFETY: nothing reads or writes it.
    let plain = unsafe { Memory::from_raw(&7, 1) }?;
    match (
        Policy::default().resolve(&[("x", &plain)]),
        Backend::NativeCpu.devices(),
    ) {
        (queue, Ok(cpus)) => assert_eq!(*queue?.device(), cpus[0]),
        (queue, Err(why)) => refused(queue, why.kind(), &["plain host memory", why.message()]),
    }
    Ok(())
}

fn successive_calls_stay_ordered(rig: &Rig) -> Outcome {
    let data = rig.queue()?.upload(&ramp())?;
    let queue = || Policy::Par.resolve(&[("x", &data)]);
    for step in 0..20 {
        rig.advance(&queue()?, &data, step, &[])?;
    }
    assert_eq!(queue()?.to_vec::<u32>(&data)?, ramp_after(0..20));
    Ok(())
}

fn selectors_and_queues(rig: &Rig) -> Outcome {
    for (policy, device) in [
        (Policy::Device, Device::preferred()),
        (Policy::Host, Device::cpu()),
    ] {
        let cached = device.and_then(|device| device.context()?.queue());
        assert_eq!(policy.resolve(&[]), cached);
    }
    let queue = rig.unordered_queue()?;
    let data = queue.upload(&ramp())?;
    assert_eq!(Policy::from(&queue).resolve(&[("x", &data)])?, queue);
    Ok(())
}

/// Every native CPU context reaches the same memory, so operands there cannot be apart.
fn mixed_operands(rig: &Rig) -> Outcome {
    rig.need_driver()?;
    let (queue, foreign) = (rig.queue()?, rig.foreign_queue()?);
    let (here, there) = (queue.upload(&ramp())?, foreign.upload(&ramp())?);
    // SAFETY: nothing reads or writes it.
    let plain = unsafe { Memory::from_raw(&7, 1) }?;
    let (near, far) = (rig.device.to_string(), foreign.device().to_string());
    let apart = Policy::Par.resolve(&[("x", &here), ("y", &there)]);
    refused(apart, InvalidArgument, &["`x`", "`y`", &near, &far]);
    let apart = Policy::Par.resolve(&[("x", &plain), ("y", &here)]);
    refused(
        apart,
        InvalidArgument,
        &["`x` is plain host memory", "`y`", &near],
    );
    let beyond = Policy::from(&queue).resolve(&[("x", &here), ("y", &there)]);
    refused(beyond, InvalidArgument, &["`y`", &near, &far]);
    Ok(())
}
