//! Order, asynchrony, host tasks, failures and profiling.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use primula::ErrorKind::{Execution, InvalidArgument, Unsupported};
use primula::{Backend, Context, Event, NdRange, Queue, QueueOptions};

use crate::rig::{
    COUNT, ON_PURPOSE, Outcome, Rig, Site, advanced, checks, failure, gate, ramp, ramp_after,
    refused,
};

checks!("queues":
    a_count_limits_the_threads_that_work,
    in_order, out_of_order_follows_events, out_of_order_overtakes, barriers, submission_returns_at_once,
    work_starts_unasked, polling_ends, events_cross_queues_and_contexts, host_tasks_keep_their_place,
    errors_reach_the_event, errors_reach_the_queue_once, errors_cancel_dependents, self_waits_are_errors,
    kept_events_stay_apart, blocking_queues, profiling, threads_share_a_queue, long_backlogs, random_graphs,
);

fn in_order(rig: &Rig) -> Outcome {
    let queue = rig.queue()?;
    let (data, spare) = (queue.upload(&ramp())?, queue.upload(&ramp())?);
    for step in 0..40 {
        rig.advance(&queue, &data, step, &[])?;
        queue.command().copy(&spare, &data)?;
        queue.command().fill(&data, 0_u32)?;
        queue.command().copy(&data, &spare)?;
    }
    assert_eq!(queue.to_vec::<u32>(&data)?, ramp_after(0..40));
    Ok(())
}

fn out_of_order_follows_events(rig: &Rig) -> Outcome {
    let queue = rig.unordered_queue()?;
    assert!(!queue.is_in_order());
    let (data, mut last) = (queue.upload(&ramp())?, Event::completed());
    for step in 0..40 {
        last = rig.advance(&queue, &data, step, &[last])?;
    }
    last.wait()?;
    assert_eq!(queue.to_vec::<u32>(&data)?, ramp_after(0..40));
    Ok(())
}

fn out_of_order_overtakes(rig: &Rig) -> Outcome {
    let queue = rig.unordered_queue()?;
    let (first, second) = (queue.upload(&ramp())?, queue.upload(&ramp())?);
    let (opener, gate) = gate(&queue)?;
    let held = rig.advance(&queue, &first, 1, &[gate])?;
    rig.advance(&queue, &second, 2, &[])?.wait()?;
    assert_eq!(queue.to_vec::<u32>(&second)?, ramp_after([2]));
    assert!(!held.is_complete());
    drop(opener);
    queue.wait()?;
    assert_eq!(queue.to_vec::<u32>(&first)?, ramp_after([1]));
    Ok(())
}

fn barriers(rig: &Rig) -> Outcome {
    let queue = rig.unordered_queue()?;
    let data = [queue.upload(&ramp())?, queue.upload(&ramp())?];
    for step in 0..10 {
        for data in &data {
            rig.advance(&queue, data, step, &[])?;
        }
        queue.command().barrier()?;
    }
    for data in &data {
        assert_eq!(queue.to_vec::<u32>(data)?, ramp_after(0..10));
    }
    Ok(())
}

fn submission_returns_at_once(rig: &Rig) -> Outcome {
    let queue = rig.queue()?;
    let data = queue.upload(&ramp())?;
    let (opener, _) = gate(&queue)?;
    let event = rig.advance(&queue, &data, 1, &[])?;
    std::thread::sleep(Duration::from_millis(20));
    assert!(!event.is_complete());
    drop(opener);
    event.wait()?;
    assert!(event.is_complete());
    Ok(())
}

fn work_starts_unasked(rig: &Rig) -> Outcome {
    let (queue, (sender, receiver)) = (rig.queue()?, channel());
    let data = queue.upload(&ramp())?;
    rig.advance(&queue, &data, 1, &[])?;
    queue.command().host_task(move || {
        _ = sender.send(());
        Ok(())
    })?;
    drop(queue);
    receiver
        .recv()
        .expect("the task runs though nobody waits for it");
    Ok(())
}

fn polling_ends(rig: &Rig) -> Outcome {
    let queue = rig.queue()?;
    let data = queue.upload(&ramp())?;
    let event = rig.advance(&queue, &data, 1, &[])?;
    while !event.is_complete() {
        std::thread::sleep(Duration::from_micros(100));
    }
    assert_eq!(rig.queue()?.to_vec::<u32>(&data)?, ramp_after([1]));
    Ok(())
}

fn events_cross_queues_and_contexts(rig: &Rig) -> Outcome {
    let (first, second, elsewhere) = (rig.queue()?, rig.unordered_queue()?, rig.elsewhere()?);
    let (third, foreign) = (elsewhere.queue()?, rig.foreign_queue()?);
    let (here, there) = (first.upload(&ramp())?, third.upload(&ramp())?);
    let mut last = Event::completed();
    for step in (0..15).step_by(3) {
        last = rig.advance(&first, &here, step, &[last])?;
        last = rig.advance(&second, &here, step + 1, &[last])?;
        last = foreign.command().after(&[last]).copy(&there, &here)?;
        last = elsewhere.advance(&third, &there, step + 2, &[last])?;
        last = second.command().after(&[last]).copy(&here, &there)?;
    }
    last.wait()?;
    assert_eq!(first.to_vec::<u32>(&here)?, ramp_after(0..15));
    Ok(())
}

fn host_tasks_keep_their_place(rig: &Rig) -> Outcome {
    let (queue, side) = (rig.queue()?, rig.queue()?);
    let (data, seen) = (queue.upload(&ramp())?, Arc::new(Mutex::new(Vec::new())));
    for step in 0..10 {
        rig.advance(&queue, &data, step, &[])?;
        let (side, data, seen) = (side.clone(), data.clone(), seen.clone());
        queue.command().host_task(move || {
            seen.lock().unwrap().push(side.to_vec::<u32>(&data)?[5]);
            Ok(())
        })?;
    }
    queue.wait()?;
    let wanted = Vec::from_iter((0..10).map(|last| advanced(5, 0..=last)));
    assert_eq!(*seen.lock().unwrap(), wanted);
    Ok(())
}

fn errors_reach_the_event(rig: &Rig) -> Outcome {
    let queue = rig.queue()?;
    let failed = queue.command().host_task(failure)?;
    let panicked = queue.command().host_task(|| panic!("{ON_PURPOSE}"))?;
    for event in [&failed, &panicked, &failed] {
        refused(event.wait(), Execution, &[ON_PURPOSE]);
    }
    Ok(queue.wait()?)
}

fn errors_reach_the_queue_once(rig: &Rig) -> Outcome {
    for queue in [rig.queue()?, rig.unordered_queue()?] {
        let data = queue.upload(&ramp())?;
        queue.command().host_task(failure)?;
        // Enough for the queue to have forgotten the command itself.
        let mut last = Event::completed();
        for step in 0..100 {
            last = rig.advance(&queue, &data, step, &[last])?;
        }
        refused(queue.wait(), Execution, &[ON_PURPOSE]);
        queue.wait()?;
        assert_eq!(queue.to_vec::<u32>(&data)?, ramp_after(0..100));
    }
    Ok(())
}

fn errors_cancel_dependents(rig: &Rig) -> Outcome {
    let (queue, other) = (rig.queue()?, rig.foreign_queue()?);
    let data = queue.upload(&ramp())?;
    let failed = other.command().host_task(failure)?;
    let child = rig.advance(&queue, &data, 1, std::slice::from_ref(&failed))?;
    let grandchild = queue.command().after(&[child]).fill(&data, 0_u32)?;
    refused(
        grandchild.wait(),
        Execution,
        &["dependency failed", ON_PURPOSE],
    );
    let late = rig.advance(&queue, &data, 2, &[failed])?;
    refused(late.wait(), Execution, &[ON_PURPOSE]);
    assert_eq!(queue.to_vec::<u32>(&data)?, ramp());
    Ok(())
}

fn self_waits_are_errors(rig: &Rig) -> Outcome {
    let queue = rig.queue()?;
    let same = queue.clone();
    let event = queue.command().host_task(move || same.wait())?;
    refused(event.wait(), InvalidArgument, &["itself"]);
    assert_eq!(queue.to_vec::<u32>(&queue.upload(&ramp())?)?, ramp());
    Ok(())
}

/// Commands whose events were dropped may share one. An event that is kept must stay its own.
fn kept_events_stay_apart(rig: &Rig) -> Outcome {
    let site = Site::new(Context::new(&rig.device)?);
    let (queue, side) = (site.queue()?, site.queue()?);
    let (data, other) = (queue.upload(&ramp())?, queue.upload(&ramp())?);
    let mut steps = 0;
    for dropped in [0, 1, 62, 63, 64, 200] {
        for step in steps..steps + dropped {
            site.advance(&queue, &data, step, &[])?;
        }
        let kept = site.advance(&queue, &data, steps + dropped, &[])?;
        steps += dropped + 1;
        let later = site.advance(&queue, &other, 0, &[])?;
        if rig.device.backend() == Backend::OpenCl {
            assert_ne!(
                kept.native(Backend::OpenCl)?,
                later.native(Backend::OpenCl)?
            );
        }
        let copied = side.command().after(&[kept, later]).copy(&other, &data)?;
        copied.wait()?;
        assert_eq!(side.to_vec::<u32>(&other)?, ramp_after(0..steps));
    }
    Ok(queue.wait()?)
}

fn blocking_queues(rig: &Rig) -> Outcome {
    let queue = Queue::with_options(&rig.context, QueueOptions::new().blocking(true))?;
    let data = queue.upload(&ramp())?;
    assert!(rig.advance(&queue, &data, 1, &[])?.is_complete());
    refused(queue.command().host_task(failure), Execution, &[ON_PURPOSE]);
    Ok(queue.wait()?)
}

fn profiling(rig: &Rig) -> Outcome {
    let began = Instant::now();
    let queue = Queue::with_options(&rig.context, QueueOptions::new().profiling(true))?;
    let data = queue.upload(&[1_u32; 1024 * COUNT])?;
    let first = rig.advance(&queue, &data, 1, &[])?;
    let second = rig.advance(&queue, &data, 2, &[])?;
    let nap = Duration::from_millis(5);
    let task = queue.command().host_task(move || {
        std::thread::sleep(nap);
        Ok(())
    })?;
    let others = [
        queue.command().fill(&data, 0_u32)?,
        queue.command().barrier()?,
    ];
    let [first, second, task] = [first.profile()?, second.profile()?, task.profile()?];
    for times in [
        first,
        second,
        task,
        others[0].profile()?,
        others[1].profile()?,
    ] {
        assert!(
            times.submitted <= times.started && times.started <= times.ended,
            "{times:?}"
        );
        assert!(u128::from(times.ended - times.submitted) <= began.elapsed().as_nanos());
    }
    assert!(
        first.started < first.ended && first.ended <= second.started,
        "{first:?} {second:?}"
    );
    assert!(u128::from(task.ended - task.started) >= nap.as_nanos());
    let plain = rig.queue()?.command().barrier()?;
    refused(plain.profile(), InvalidArgument, &["profiling"]);
    Ok(())
}

fn threads_share_a_queue(rig: &Rig) -> Outcome {
    let queue = rig.queue()?;
    let work = || -> primula::Result<()> {
        let data = queue.upload(&ramp())?;
        for step in 0..300 {
            rig.advance(&queue, &data, step, &[])?;
        }
        assert_eq!(queue.to_vec::<u32>(&data)?, ramp_after(0..300));
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads = [(); 8].map(|()| scope.spawn(work));
        Ok(threads.into_iter().try_for_each(|it| it.join().unwrap())?)
    })
}

/// More commands than a queue keeps in flight, behind one that only this thread can end.
fn long_backlogs(rig: &Rig) -> Outcome {
    let queue = rig.queue()?;
    let data = queue.upload(&ramp()[..32])?;
    let (opener, _) = gate(&queue)?;
    for step in 0..3000 {
        rig.advance(&queue, &data, step, &[])?;
    }
    drop(opener);
    assert_eq!(queue.to_vec::<u32>(&data)?, ramp_after(0..3000)[..32]);
    Ok(())
}

/// Kernels, copies and host tasks on random queues, with only the events that they need.
fn random_graphs(rig: &Rig) -> Outcome {
    let queues = [
        rig.queue()?,
        rig.queue()?,
        rig.unordered_queue()?,
        rig.unordered_queue()?,
    ];
    let mut seed = 7_u64;
    let mut below = |limit: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % limit
    };
    let mut cells = Vec::new();
    for value in 0..6_u32 {
        cells.push((queues[0].upload(&[value; 32])?, value, Event::completed()));
    }
    for step in 0..1500 {
        let (queue, to) = (&queues[below(4)], below(6));
        let from = (to + 1 + below(5)) % 6;
        let after = [cells[to].2.clone(), cells[from].2.clone()];
        cells[to].2 = match below(20) {
            0..12 => {
                cells[to].1 = advanced(cells[to].1, [step]);
                rig.advance(queue, &cells[to].0, step, &after[..1])?
            }
            12..15 => {
                cells[to].1 = cells[from].1;
                cells[from].2 = queue
                    .command()
                    .after(&after)
                    .copy(&cells[to].0, &cells[from].0)?;
                cells[from].2.clone()
            }
            15 | 16 => queue.command().after(&after).host_task(|| Ok(()))?,
            17 => queue.command().after(&after).barrier()?,
            _ => {
                after[0].wait()?;
                assert_eq!(
                    queue.to_vec::<u32>(&cells[to].0)?,
                    [cells[to].1; 32],
                    "step {step}"
                );
                Event::completed()
            }
        };
    }
    Ok(queues.iter().try_for_each(Queue::wait)?)
}

fn a_count_limits_the_threads_that_work(rig: &Rig) -> Outcome {
    let queue = rig.unordered_queue()?;
    if !rig.is_native() {
        refused(queue.set_threads(1), Unsupported, &["threads"]);
        return Ok(());
    }
    let all = queue.threads()?;
    for (count, most) in [(1, 1), (2, all.min(2)), (all + 1, all), (0, all)] {
        queue.set_threads(count)?;
        assert_eq!(queue.threads()?, most);
        let counters = Arc::new([const { AtomicUsize::new(0) }; 2]);
        for _ in 0..2 * all {
            let counters = counters.clone();
            let range = NdRange::new([16], [1]);
            queue.command().parallel_for(range, 0, move |_| {
                let [inside, peak] = &*counters;
                peak.fetch_max(inside.fetch_add(1, SeqCst) + 1, SeqCst);
                std::thread::sleep(Duration::from_millis(2));
                inside.fetch_sub(1, SeqCst);
                Ok(())
            })?;
        }
        queue.wait()?;
        let peak = counters[1].load(SeqCst);
        assert!((most.min(2)..=most).contains(&peak), "{peak} of {most}");
    }
    Ok(())
}
