//! Safe code that orders nothing. Each command must still happen as a whole.
#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::scope;

use primula::op::{Arg, Op};
use primula::{Aspect, Buffer, ErrorKind, Memory, MemoryKind, NdRange, Primitive, Queue, Result};

use crate::rig::{Outcome, Rig, checks, gate, refused};

checks!("turns":
    primitives_of_two_queues_lose_no_update,
    so_do_those_of_an_unordered_queue,
    fills_copies_and_reads_are_whole,
    a_buffer_takes_turns_with_what_found_it,
    a_view_takes_turns_with_commands,
    a_kernel_takes_turns_with_commands,
    views_of_two_sizes_take_turns,
    a_turn_does_not_wait_for_a_blocked_command,
    find_keeps_memory_read_only,
);

const LEN: usize = 1 << 15;
const ROUNDS: usize = 60;

/// Adds one to each of `LEN` floats, in place.
fn increment(queue: &Queue) -> Result<impl Fn(&Queue, &Memory) -> Result<()> + Sync + use<>> {
    let op: Op = format!("binary kind=add src=f32:{LEN} src1=f32:1 dst=f32:{LEN}").parse()?;
    let one = queue.upload(&[1.0_f32])?;
    let add = Primitive::with_constants(queue, op, &[(Arg::Src(1), &one)])?;
    Ok(move |queue: &Queue, data: &Memory| {
        let operands = [(Arg::SRC, data), (Arg::Dst, data)];
        add.execute(queue, &operands, &[]).map(drop)
    })
}

/// Runs each of `bodies` `ROUNDS` times, on a thread of its own.
fn side_by_side(bodies: &[&(dyn Fn(u32) -> Result<()> + Sync)]) -> Result<()> {
    scope(|scope| {
        let rounds = || 0..ROUNDS as u32;
        let threads = bodies.iter();
        let threads = threads.map(|body| scope.spawn(move || rounds().try_for_each(body)));
        let threads: Vec<_> = threads.collect();
        threads.into_iter().try_for_each(|it| it.join().unwrap())
    })
}

#[track_caller]
fn assert_uniform(values: &[u32]) {
    assert!(values.iter().all(|value| *value == values[0]), "torn");
}

fn primitives_of_two_queues_lose_no_update(rig: &Rig) -> Outcome {
    let (first, second) = (rig.queue()?, rig.queue()?);
    let (add, data) = (increment(&first)?, first.upload(&[0_f32; LEN])?);
    let found = Memory::find(data.as_ptr()).expect("it is an allocation");
    side_by_side(
        &[&|_| add(&first, &data).and_then(|()| first.wait()), &|_| {
            add(&second, &found)
        }],
    )?;
    second.wait()?;
    assert!(first.to_vec::<f32>(&data)? == [2.0 * ROUNDS as f32; LEN]);
    Ok(())
}

fn so_do_those_of_an_unordered_queue(rig: &Rig) -> Outcome {
    let queue = rig.unordered_queue()?;
    let (add, data) = (increment(&queue)?, queue.upload(&[0_f32; LEN])?);
    (0..ROUNDS).try_for_each(|_| add(&queue, &data))?;
    queue.wait()?;
    assert!(queue.to_vec::<f32>(&data)? == [ROUNDS as f32; LEN]);
    Ok(())
}

fn fills_copies_and_reads_are_whole(rig: &Rig) -> Outcome {
    let (own, other, foreign) = (rig.queue()?, rig.queue()?, rig.foreign_queue()?);
    let (data, near) = (own.upload(&[0_u32; LEN])?, own.upload(&[1_u32; LEN])?);
    let far = foreign.upload(&[2_u32; LEN])?;
    side_by_side(&[
        &|round| own.command().fill(&data, round).map(drop),
        &|_| other.command().copy(&near, &data).map(drop),
        &|_| foreign.command().copy(&data, &far)?.wait(),
        &|round| foreign.write(&far, &vec![round; LEN]),
        &|_| other.command().copy(&far, &near).map(drop),
        &|_| own.to_vec(&data).map(|values| assert_uniform(&values)),
        &|_| foreign.to_vec(&near).map(|values| assert_uniform(&values)),
    ])?;
    Ok([own, other, foreign].iter().try_for_each(Queue::wait)?)
}

fn a_buffer_takes_turns_with_what_found_it(rig: &Rig) -> Outcome {
    let (queue, buffer) = (rig.queue()?, Buffer::new(4 * LEN)?);
    let (data, view) = (buffer.on(&queue)?, buffer.on_host().view::<u32>()?);
    side_by_side(&[
        &|round| queue.command().fill(&data, round << 1).map(drop),
        &|round| {
            view.set(0, round << 1);
            Ok(())
        },
        &|_| buffer.to_vec().map(|values| assert_uniform(&values[1..])),
    ])?;
    Ok(queue.wait()?)
}

fn a_view_takes_turns_with_commands(rig: &Rig) -> Outcome {
    rig.need(Aspect::SharedAllocations)?;
    let queue = rig.queue()?;
    let (add, data) = (
        increment(&queue)?,
        queue.allocate(MemoryKind::Shared, 4 * LEN)?,
    );
    queue.write(&data, &[0_f32; LEN])?;
    let (view, is_over) = (data.view::<f32>()?, AtomicBool::new(false));
    let updates = scope(|scope| {
        let updater = scope.spawn(|| {
            let going = (0..1 << 22).take_while(|_| !is_over.load(Relaxed));
            going
                .inspect(|n| _ = view.update(n * 97 % LEN, |old| old + 1.0))
                .count()
        });
        let added = (0..ROUNDS).try_for_each(|_| add(&queue, &data).and_then(|()| queue.wait()));
        is_over.store(true, Relaxed);
        added.map(|()| updater.join().unwrap())
    })?;
    let sum: usize = (0..LEN).map(|index| view.get(index) as usize).sum();
    assert_eq!(sum, ROUNDS * LEN + updates);
    Ok(())
}

fn a_kernel_takes_turns_with_commands(rig: &Rig) -> Outcome {
    rig.need(Aspect::NativeKernels)?;
    let (first, second) = (rig.queue()?, rig.queue()?);
    let (add, data) = (increment(&first)?, first.upload(&[0_f32; LEN])?);
    let view = data.view::<f32>()?;
    let kernel = |_| {
        let (command, view) = (second.command(), view.clone());
        let event = command.parallel_for(NdRange::global([LEN]), 0, move |item| {
            view.update(item.global_id(0), |old| old + 1.0);
            Ok(())
        });
        event?.wait()
    };
    let primitive = |_| add(&first, &data).and_then(|()| first.wait());
    side_by_side(&[&kernel, &primitive])?;
    assert!(first.to_vec::<f32>(&data)? == [2.0 * ROUNDS as f32; LEN]);
    Ok(())
}

fn views_of_two_sizes_take_turns(rig: &Rig) -> Outcome {
    rig.need(Aspect::SharedAllocations)?;
    let data = rig.context.allocate(MemoryKind::Shared, 8)?;
    let (whole, halves) = (data.view::<u64>()?, data.view::<u32>()?);
    whole.set(0, 0);
    let often = |once: &dyn Fn()| {
        (0..50).for_each(|_| once());
        Ok(())
    };
    side_by_side(&[
        &|_| often(&|| _ = whole.update(0, |old| old + (1 << 32 | 1))),
        &|_| often(&|| _ = halves.update(0, |old| old + 1)),
    ])?;
    let count = 50 * ROUNDS as u32;
    assert_eq!([halves.get(0), halves.get(1)], [2 * count, count]);
    Ok(())
}

/// The program orders the read before the fill, by means that primula cannot see.
fn a_turn_does_not_wait_for_a_blocked_command(rig: &Rig) -> Outcome {
    let (blocked, free) = (rig.queue()?, rig.queue()?);
    let data = free.upload(&[1_u32; LEN])?;
    let (open, _) = gate(&blocked)?;
    let filled = blocked.command().fill(&data, 2_u32)?;
    assert!(free.to_vec::<u32>(&data)? == [1; LEN]);
    drop(open);
    filled.wait()?;
    assert!(free.to_vec::<u32>(&data)? == [2; LEN]);
    Ok(())
}

fn find_keeps_memory_read_only(rig: &Rig) -> Outcome {
    let queue = rig.queue()?;
    let (data, copy) = (queue.upload(&[1_u32; 4])?, queue.upload(&[0_u32; 4])?);
    let find = |memory: &Memory| Memory::find(memory.as_ptr()).expect("it is an allocation");
    // Being read by a command does not count.
    queue.command().copy(&copy, &data)?;
    queue.command().fill(&find(&data), 2_u32)?;
    let lent = data.slice(4..)?.read_only();
    let fill = queue.command().fill(&find(&lent), 3_u32);
    refused(fill, ErrorKind::InvalidArgument, &["read-only"]);
    assert_eq!(queue.to_vec::<u32>(&find(&lent))?, [2; 3]);
    Ok(queue.write(&data, &[4_u32])?)
}
