//! Buffers, which order commands with no events.

use primula::ErrorKind::{Execution, InvalidArgument, OutOfMemory};
use primula::{Buffer, MemoryKind};

use crate::rig::{
    BYTES, COUNT, ON_PURPOSE, Outcome, Rig, advanced, checks, failure, gate, ramp, ramp_after,
    refused,
};

checks!("buffers":
    order_their_writers, follow_their_users, writers_wait_for_readers, readers_run_side_by_side,
    a_failed_writer_fails_the_read, sizes,
);

fn order_their_writers(rig: &Rig) -> Outcome {
    let (queues, buffer) = (
        [rig.unordered_queue()?, rig.queue()?],
        Buffer::from_slice(&ramp())?,
    );
    for step in 0..30 {
        let queue = &queues[usize::from(step % 3 == 0)];
        rig.advance(queue, &buffer.on(queue)?, step, &[])?;
    }
    assert_eq!(buffer.to_vec::<u32>()?, ramp_after(0..30));
    Ok(())
}

fn follow_their_users(rig: &Rig) -> Outcome {
    let (elsewhere, buffer) = (rig.elsewhere()?, Buffer::from_slice(&ramp())?);
    let (here, there) = (rig.unordered_queue()?, elsewhere.unordered_queue()?);
    for step in (0..12).step_by(3) {
        rig.advance(&here, &buffer.on(&here)?, step, &[])?;
        elsewhere.advance(&there, &buffer.on(&there)?, step + 1, &[])?;
        let view = buffer.on_host().view::<u32>()?;
        here.command().uses(&buffer.on_host()).host_task(move || {
            (0..COUNT).for_each(|at| view.set(at, advanced(view.get(at), [step + 2])));
            Ok(())
        })?;
    }
    // Writing a part keeps the rest.
    there
        .command()
        .fill(&buffer.on(&there)?.slice(..4)?, 9_u32)?;
    assert_eq!(
        buffer.to_vec::<u32>()?,
        [&[9], &ramp_after(0..12)[1..]].concat()
    );
    Ok(())
}

fn writers_wait_for_readers(rig: &Rig) -> Outcome {
    let (queue, buffer) = (rig.unordered_queue()?, Buffer::from_slice(&ramp())?);
    let (data, copy) = (
        buffer.on(&queue)?,
        queue.allocate(MemoryKind::Device, BYTES)?,
    );
    let (opener, gate) = gate(&queue)?;
    queue.command().after(&[gate]).copy(&copy, &data)?;
    let writer = rig.advance(&queue, &data, 1, &[])?;
    std::thread::sleep(std::time::Duration::from_millis(20));
    assert!(!writer.is_complete());
    drop(opener);
    assert_eq!(buffer.to_vec::<u32>()?, ramp_after([1]));
    assert_eq!(queue.to_vec::<u32>(&copy)?, ramp());
    Ok(())
}

fn readers_run_side_by_side(rig: &Rig) -> Outcome {
    let (queue, buffer) = (rig.unordered_queue()?, Buffer::from_slice(&ramp())?);
    let (data, copy) = (
        buffer.on(&queue)?,
        queue.allocate(MemoryKind::Device, BYTES)?,
    );
    let (opener, gate) = gate(&queue)?;
    let held = queue.command().after(&[gate]).copy(&copy, &data)?;
    assert_eq!(queue.to_vec::<u32>(&data)?, ramp());
    assert_eq!(buffer.to_vec::<u32>()?, ramp());
    drop((opener, buffer, data));
    held.wait()?;
    assert_eq!(queue.to_vec::<u32>(&copy)?, ramp());
    Ok(())
}

fn a_failed_writer_fails_the_read(rig: &Rig) -> Outcome {
    let (queue, buffer) = (rig.queue()?, Buffer::new(BYTES)?);
    queue.command().uses(&buffer.on_host()).host_task(failure)?;
    refused(buffer.to_vec::<u32>(), Execution, &[ON_PURPOSE]);
    queue.command().fill(&buffer.on(&queue)?, 4_u32)?;
    assert_eq!(buffer.to_vec::<u32>()?, [4; COUNT]);
    Ok(())
}

fn sizes(rig: &Rig) -> Outcome {
    let (queue, zeros) = (rig.queue()?, Buffer::new(BYTES)?);
    assert_eq!(queue.to_vec::<u32>(&zeros.on(&queue)?)?, [0; COUNT]);
    assert!(
        queue
            .to_vec::<u32>(&Buffer::new(0)?.on(&queue)?)?
            .is_empty()
    );
    refused(zeros.read(&mut [0_u8; 3]), InvalidArgument, &["not 3"]);
    refused(Buffer::new(usize::MAX), OutOfMemory, &[]);
    Ok(())
}
