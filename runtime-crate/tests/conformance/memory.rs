//! Allocations, copies and fills.

use primula::ErrorKind::{InvalidArgument, OutOfMemory, Unsupported};
use primula::{Aspect, Event, Memory, MemoryKind};

use crate::rig::{BYTES, COUNT, Outcome, Rig, checks, gate, ramp, ramp_after, refused};

checks!("memory":
    device_allocations, host_allocations, shared_allocations, missing_kinds_are_refused,
    copies_at_any_offset, round_trips_through_the_host, copies_between_contexts, fills, many_fills,
    bad_copies_and_fills, empty_memory,
    kernels_start_inside_allocations, kernels_start_at_any_element, memory_in_use_is_not_freed,
    exhaustion_leaves_the_queue_usable,
);

fn allocations(rig: &Rig, kind: MemoryKind) -> Outcome {
    let queue = rig.queue()?;
    let data = queue.allocate(kind, BYTES)?;
    assert!(data.as_ptr().addr().is_multiple_of(64));
    for offset in [0, 1, BYTES - 1] {
        let found = Memory::find(data.as_ptr().wrapping_add(offset)).expect("it is inside");
        assert_eq!((found.kind(), found.len()), (Some(kind), BYTES - offset));
        assert_eq!(found.context(), Some(&rig.context));
    }
    assert!(Memory::find(ramp().as_ptr().cast()).is_none());
    queue.write(&data, &ramp())?;
    rig.advance(&queue, &data, 1, &[])?.wait()?;
    if kind != MemoryKind::Device {
        let view = data.view::<u32>()?;
        assert_eq!(
            Vec::from_iter((0..COUNT).map(|at| view.get(at))),
            ramp_after([1])
        );
        (0..COUNT).for_each(|at| view.set(at, at as u32));
        rig.advance(&queue, &data, 1, &[])?;
    }
    assert_eq!(queue.to_vec::<u32>(&data)?, ramp_after([1]));
    let address = data.as_ptr();
    drop(data);
    assert!(Memory::find(address).is_none());
    Ok(())
}

fn device_allocations(rig: &Rig) -> Outcome {
    allocations(rig, MemoryKind::Device)
}

fn host_allocations(rig: &Rig) -> Outcome {
    rig.need(Aspect::HostAllocations)?;
    allocations(rig, MemoryKind::Host)
}

fn shared_allocations(rig: &Rig) -> Outcome {
    rig.need(Aspect::SharedAllocations)?;
    allocations(rig, MemoryKind::Shared)
}

fn missing_kinds_are_refused(rig: &Rig) -> Outcome {
    for (kind, aspect) in [
        (MemoryKind::Host, Aspect::HostAllocations),
        (MemoryKind::Shared, Aspect::SharedAllocations),
    ] {
        match rig.context.allocate(kind, 8) {
            made if rig.device.has(aspect) => assert!(made?.is_host_accessible()),
            made => refused(made, Unsupported, &[&aspect.to_string()]),
        }
    }
    let far = rig.context.allocate(MemoryKind::Device, 8)?;
    assert_eq!(far.view::<u32>().is_ok(), rig.is_native());
    Ok(())
}

fn copies_at_any_offset(rig: &Rig) -> Outcome {
    let (queue, bytes) = (rig.queue()?, Vec::from_iter(0..=u8::MAX));
    let (first, second) = (queue.upload(&bytes)?, queue.upload(&[0_u8; 256])?);
    let mut back = [0_u8; 100];
    // SAFETY: `back` is left alone until the queue has been waited for.
    let plain = unsafe { Memory::from_raw(back.as_mut_ptr(), back.len()) }?;
    queue
        .command()
        .copy(&second.slice(3..103)?, &first.slice(17..117)?)?;
    queue
        .command()
        .copy(&second.slice(150..250)?, &second.slice(3..103)?)?;
    queue.command().copy(&plain, &second.slice(150..250)?)?;
    queue.command().copy(&first.slice(1..101)?, &plain)?;
    queue.wait()?;
    assert_eq!(back, bytes[17..117]);
    assert_eq!(
        queue.to_vec::<u8>(&first)?,
        [&[0], &bytes[17..117], &bytes[101..]].concat()
    );
    Ok(())
}

/// Each upload reads what a download, some commands before it, has yet to write.
fn round_trips_through_the_host(rig: &Rig) -> Outcome {
    for queue in [rig.queue()?, rig.unordered_queue()?] {
        let (data, mut staging) = (queue.upload(&ramp())?, [0_u32; COUNT]);
        // SAFETY: `staging` is left alone, and outlives the wait.
        let plain = unsafe { Memory::from_raw(staging.as_mut_ptr().cast(), BYTES) }?;
        let mut last = Event::completed();
        for step in 0..10 {
            last = rig.advance(&queue, &data, step, &[last])?;
            last = queue.command().after(&[last]).copy(&plain, &data)?;
            last = queue.command().after(&[last]).fill(&data, 0_u32)?;
            last = queue.command().after(&[last]).copy(&data, &plain)?;
        }
        last.wait()?;
        assert_eq!(queue.to_vec::<u32>(&data)?, ramp_after(0..10));
    }
    Ok(())
}

fn copies_between_contexts(rig: &Rig) -> Outcome {
    // More than is staged through the host at a time.
    let numbers = Vec::from_iter(0..(4 << 20) + 5_u32);
    let (here, there) = (rig.queue()?, rig.elsewhere()?.queue()?);
    let source = here.upload(&numbers)?;
    for (owner, copier) in [
        (&there, &here),
        (&there, &there),
        (&rig.foreign_queue()?, &here),
    ] {
        let copy = owner.allocate(MemoryKind::Device, source.len())?;
        copier.command().copy(&copy, &source)?.wait()?;
        assert!(owner.to_vec::<u32>(&copy)? == numbers);
    }
    Ok(())
}

fn fills(rig: &Rig) -> Outcome {
    fn fill<T: bytemuck::Pod>(rig: &Rig, value: T) -> Outcome {
        let queue = rig.queue()?;
        let (size, pattern) = (size_of::<T>(), bytemuck::bytes_of(&value));
        for (first, count) in [
            (1, 2399),
            (1, 2398),
            (1, 1),
            (0, 1),
            (3, 2),
            (7, 10),
            (0, 2500),
        ] {
            let data = queue.upload(&[0xaa_u8; 40_000])?;
            let bytes = size * first..size * (first + count);
            queue.command().fill(&data.slice(bytes.clone())?, value)?;
            let mut wanted = vec![0xaa; 40_000];
            wanted[bytes].copy_from_slice(&pattern.repeat(count));
            assert!(
                queue.to_vec::<u8>(&data)? == wanted,
                "{count} of {size} bytes from {first}"
            );
        }
        Ok(())
    }
    fill(rig, 1_u8)?;
    fill(rig, 0x0102_u16)?;
    fill(rig, 1.5_f32)?;
    fill(rig, 0x0102_0304_0506_0708_u64)?;
    fill(rig, 0x0505_0505_u32)?;
    fill(rig, [1_u32, 2, 3, 4])
}

/// A driver may keep something for each.
fn many_fills(rig: &Rig) -> Outcome {
    let queue = rig.queue()?;
    let data = queue.upload(&[0_u32; 3])?;
    (1..=300_u32).try_for_each(|value| queue.command().fill(&data, value)?.wait())?;
    assert_eq!(queue.to_vec::<u32>(&data)?, [300; 3]);
    Ok(())
}

fn bad_copies_and_fills(rig: &Rig) -> Outcome {
    let queue = rig.queue()?;
    let data = queue.upload(&ramp())?;
    let copy = |to, from| queue.command().copy(&data.slice(to)?, &data.slice(from)?);
    refused(copy(0..8, 16..20), InvalidArgument, &["4 bytes into 8"]);
    refused(copy(0..8, 4..12), InvalidArgument, &["overlap"]);
    refused(
        copy(0..8, BYTES - 4..BYTES + 4),
        InvalidArgument,
        &["not within"],
    );
    refused(
        queue.command().fill(&data, [0_u8; 3]),
        InvalidArgument,
        &["not 3"],
    );
    refused(
        queue.command().fill(&data.slice(2..10)?, 0_u32),
        InvalidArgument,
        &["multiples"],
    );
    refused(
        queue.command().fill(&data.read_only(), 0_u32),
        InvalidArgument,
        &["read-only"],
    );
    // SAFETY: each of these is refused.
    unsafe {
        refused(
            Memory::from_raw(data.as_ptr(), BYTES + 1),
            InvalidArgument,
            &["ends after"],
        );
        refused(
            Memory::from_raw(std::ptr::null(), 1),
            InvalidArgument,
            &["null"],
        );
        refused(
            Memory::from_raw(&0, usize::MAX),
            InvalidArgument,
            &["overflows"],
        );
    }
    assert_eq!(queue.to_vec::<u32>(&data)?, ramp());
    Ok(())
}

fn empty_memory(rig: &Rig) -> Outcome {
    let queue = rig.queue()?;
    let (first, second) = (queue.upload::<u32>(&[])?, queue.upload::<u32>(&[])?);
    queue.command().copy(&first, &second)?.wait()?;
    queue.command().fill(&first, 1_u32)?.wait()?;
    rig.advance(&queue, &first, 1, &[])?.wait()?;
    assert!(queue.to_vec::<u32>(&first)?.is_empty());
    Ok(())
}

fn advance_from(rig: &Rig, first: usize) -> Outcome {
    let queue = rig.queue()?;
    let data = queue.upload(&[vec![7; first], ramp(), vec![7]].concat())?;
    rig.advance(&queue, &data.slice(4 * first..4 * first + BYTES)?, 1, &[])?;
    assert_eq!(
        queue.to_vec::<u32>(&data)?,
        [vec![7; first], ramp_after([1]), vec![7]].concat()
    );
    Ok(())
}

fn kernels_start_inside_allocations(rig: &Rig) -> Outcome {
    advance_from(rig, 1024)
}

fn kernels_start_at_any_element(rig: &Rig) -> Outcome {
    if !rig.device.has(Aspect::InteriorPointers) {
        let queue = rig.queue()?;
        let data = queue.upload(&ramp())?;
        let launched = rig.advance(&queue, &data.slice(4..132)?, 1, &[]);
        refused(launched, Unsupported, &["multiples of"]);
    }
    rig.need(Aspect::InteriorPointers)?;
    advance_from(rig, 1)
}

fn memory_in_use_is_not_freed(rig: &Rig) -> Outcome {
    for behind_a_gate in [false, true] {
        let queue = rig.queue()?;
        let (data, result) = (queue.upload(&ramp())?, queue.upload(&ramp())?);
        let gate = behind_a_gate.then(|| gate(&queue)).transpose()?;
        for step in 0..8 {
            rig.advance(&queue, &data, step, &[])?;
        }
        let copied = queue.command().copy(&result, &data)?;
        drop((data, queue));
        // Whatever was freed too early is handed out again here, and spoiled.
        let other = rig.queue()?;
        let spoilers: Result<Vec<_>, _> = (0..8).map(|_| other.upload(&[9; COUNT])).collect();
        drop(gate);
        copied.wait()?;
        assert_eq!(other.to_vec::<u32>(&result)?, ramp_after(0..8));
        for spoiler in spoilers? {
            assert_eq!(other.to_vec::<i32>(&spoiler)?, [9; COUNT]);
        }
    }
    Ok(())
}

fn exhaustion_leaves_the_queue_usable(rig: &Rig) -> Outcome {
    let queue = rig.queue()?;
    for bytes in [rig.device.info().max_allocation as usize + 1, usize::MAX] {
        let made = queue.allocate(MemoryKind::Device, bytes);
        refused(
            made,
            OutOfMemory,
            &[&bytes.to_string(), &rig.device.info().name],
        );
    }
    assert_eq!(queue.to_vec::<u32>(&queue.upload(&ramp())?)?, ramp());
    Ok(())
}
