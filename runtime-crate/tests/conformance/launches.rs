//! nd-range launches: ids, local memory, arguments, and what is refused.

use primula::ErrorKind::{Execution, InvalidArgument, OutOfMemory};
use primula::{Arg, Aspect, Event, GroupOp, Item, Memory, MemoryKind, NdRange, Queue, Result};

use crate::rig::{COUNT, ON_PURPOSE, Outcome, Rig, checks, failure, ramp, refused};

checks!("launches":
    ids_in_each_dimension, chosen_work_groups, local_memory_and_barriers, bad_ranges, argument_kinds,
    bad_arguments, required_work_groups, failing_work_items, divergence, atomic_updates,
);

/// Launches a kernel of the bundle.
fn launch(
    rig: &Rig,
    queue: &Queue,
    name: &str,
    range: NdRange,
    arguments: &[Arg<'_>],
) -> Result<Event> {
    // SAFETY: each caller gives memory for the whole range, or is refused.
    unsafe { queue.command().launch(&rig.kernel(name)?, range, arguments) }
}

fn places(rig: &Rig, range: NdRange, count: usize) -> Result<Vec<u64>> {
    let queue = rig.queue()?;
    let out = queue.upload(&vec![u64::MAX; count])?;
    if rig.is_native() {
        let view = out.view::<u64>()?;
        queue.command().parallel_for(range, 0, move |item| {
            let along = |axis| (item.group_id(axis) << 8 | item.local_id(axis)) as u64;
            view.set(
                item.global_linear_id(),
                along(0) << 32 | along(1) << 16 | along(2),
            );
            Ok(())
        })?;
    } else {
        launch(rig, &queue, "places", range, &[(&out).into()])?;
    }
    queue.to_vec(&out)
}

fn ids_in_each_dimension(rig: &Rig) -> Outcome {
    for (range, global, local) in [
        (NdRange::new([21], [7]), [21, 1, 1], [7, 1, 1]),
        (NdRange::new([8, 9], [4, 3]), [8, 9, 1], [4, 3, 1]),
        (NdRange::new([6, 4, 10], [3, 2, 5]), [6, 4, 10], [3, 2, 5]),
    ] {
        let [across, down, deep]: [u64; 3] = global;
        let wanted = (0..across * down * deep).map(|linear| {
            let ids = [
                linear % across,
                linear / across % down,
                linear / across / down,
            ];
            let along = |axis: usize| (ids[axis] / local[axis]) << 8 | (ids[axis] % local[axis]);
            along(0) << 32 | along(1) << 16 | along(2)
        });
        let wanted: Vec<_> = wanted.collect();
        assert_eq!(places(rig, range, wanted.len())?, wanted, "{range:?}");
    }
    Ok(())
}

fn chosen_work_groups(rig: &Rig) -> Outcome {
    for (range, count) in [
        (NdRange::global([101]), 101),
        (NdRange::global([6, 7, 5]), 210),
    ] {
        let mut seen = places(rig, range, count)?;
        seen.sort_unstable();
        seen.dedup();
        assert!(
            seen.len() == count && !seen.contains(&u64::MAX),
            "{range:?}"
        );
    }
    assert_eq!(places(rig, NdRange::global([4, 0]), 1)?, [u64::MAX]);
    Ok(())
}

fn reverse_groups(
    rig: &Rig,
    queue: &Queue,
    data: &Memory,
    range: NdRange,
    local: usize,
) -> Result<Event> {
    if !rig.is_native() {
        return launch(
            rig,
            queue,
            "reverse_groups",
            range,
            &[data.into(), Arg::local(local)],
        );
    }
    let view = data.view::<u32>()?;
    queue.command().parallel_for(range, local, move |item| {
        let (tile, own) = (item.local::<u32>(), item.local_id(0));
        tile[own].set(view.get(item.global_id(0)));
        item.work_group().barrier();
        view.set(item.global_id(0), tile[item.local_range(0) - 1 - own].get());
        Ok(())
    })
}

fn local_memory_and_barriers(rig: &Rig) -> Outcome {
    let queue = rig.queue()?;
    let data = queue.upload(&ramp())?;
    reverse_groups(rig, &queue, &data, NdRange::new([COUNT], [64]), 256)?;
    assert_eq!(
        queue.to_vec::<u32>(&data)?,
        Vec::from_iter(ramp().iter().map(|at| at ^ 63))
    );
    Ok(())
}

fn bad_ranges(rig: &Rig) -> Outcome {
    let (queue, info) = (rig.queue()?, rig.device.info());
    let data = queue.upload(&ramp())?;
    let attempt = |range, local| reverse_groups(rig, &queue, &data, range, local);
    let wide = 2 * info.max_work_group_size;
    refused(
        attempt(NdRange::new([100], [64]), 256),
        InvalidArgument,
        &["does not divide"],
    );
    refused(
        attempt(NdRange::new([64], [0]), 256),
        InvalidArgument,
        &["no work-group"],
    );
    refused(
        attempt(NdRange::new([wide], [wide]), 256),
        InvalidArgument,
        &["no work-group"],
    );
    refused(
        attempt(NdRange::global([1 << 40, 1 << 40]), 256),
        InvalidArgument,
        &["overflows"],
    );
    for local in [info.local_memory + 1, usize::MAX] {
        refused(
            attempt(NdRange::new([64], [64]), local),
            OutOfMemory,
            &["local memory"],
        );
    }
    queue.wait()?;
    assert_eq!(queue.to_vec::<u32>(&data)?, ramp());
    Ok(())
}

fn argument_kinds(rig: &Rig) -> Outcome {
    rig.need_driver()?;
    let queue = rig.queue()?;
    let out = queue.allocate(MemoryKind::Device, 7 * 8)?;
    let triple = [100_i32.to_ne_bytes(), 20_i32.to_ne_bytes()].concat();
    let arguments = [
        (&out).into(),
        (-3_i8).into(),
        60_000_u16.into(),
        (-1_i64 << 40).into(),
        7.0_f32.into(),
        Arg::value([1_i32, 2, 3, 40]),
        Arg::bytes(&[&triple[..], &3_i64.to_ne_bytes()].concat()),
        Arg::NULL,
    ];
    launch(rig, &queue, "arguments", NdRange::new([1], [1]), &arguments)?;
    assert_eq!(
        queue.to_vec::<i64>(&out)?,
        [-3, 60_000, -1 << 40, 7, 41, 123, 1]
    );
    Ok(())
}

fn bad_arguments(rig: &Rig) -> Outcome {
    rig.need_driver()?;
    let (queue, elsewhere) = (rig.queue()?, rig.elsewhere()?);
    let (data, far) = (queue.upload(&ramp())?, elsewhere.queue()?.upload(&ramp())?);
    // SAFETY: nothing reads or writes it.
    let plain = unsafe { Memory::from_raw(&7, 1) }?;
    let (range, step) = (NdRange::new([COUNT], [32]), || Arg::from(1_u32));
    for (arguments, words) in [
        (vec![(&data).into()], "takes 2 arguments, but 1"),
        (vec![step(), step()], "argument 0 must be a pointer"),
        (vec![Arg::local(4), step()], "not local memory"),
        (
            vec![(&data).into(), 1_u64.into()],
            "a value of 4 bytes, not a value of 8",
        ),
        (vec![(&data).into(), (&data).into()], "argument 1"),
        (vec![(&far).into(), step()], "but the queue is in"),
        (vec![(&plain).into(), step()], "plain host memory"),
    ] {
        let launched = launch(rig, &queue, "advance", range, &arguments);
        refused(launched, InvalidArgument, &["kernel `advance`", words]);
    }
    refused(
        elsewhere.advance(&queue, &data, 1, &[]),
        InvalidArgument,
        &["was built in"],
    );
    queue.wait()?;
    assert_eq!(queue.to_vec::<u32>(&data)?, ramp());
    Ok(())
}

fn required_work_groups(rig: &Rig) -> Outcome {
    rig.need_driver()?;
    let queue = rig.queue()?;
    let data = queue.upload(&ramp()[..32])?;
    let attempt = |range| launch(rig, &queue, "fixed", range, &[(&data).into()]);
    refused(
        attempt(NdRange::new([8, 4], [4, 4])),
        InvalidArgument,
        &["[8, 4, 1]"],
    );
    refused(
        attempt(NdRange::global([8])),
        InvalidArgument,
        &["[8, 4, 1]"],
    );
    attempt(NdRange::global([8, 4]))?;
    assert_eq!(queue.to_vec::<u32>(&data)?, Vec::from_iter((0..32).rev()));
    Ok(())
}

fn run_native(rig: &Rig, kernel: fn(&Item<'_>) -> Result<()>) -> Result<()> {
    let range = NdRange::new([COUNT], [64]);
    let event = rig
        .context
        .queue()?
        .command()
        .parallel_for(range, 0, kernel)?;
    event.wait()
}

fn failing_work_items(rig: &Rig) -> Outcome {
    rig.need(Aspect::NativeKernels)?;
    let failed = run_native(rig, |item| match item.global_id(0) {
        70 => failure(),
        _ => Ok(()),
    });
    refused(failed, Execution, &[ON_PURPOSE, "work-group 1"]);
    let panicked = run_native(rig, |item| {
        assert!(item.global_id(0) != 100, "{ON_PURPOSE}");
        item.work_group().barrier();
        Ok(())
    });
    refused(panicked, Execution, &[ON_PURPOSE]);
    let bitwise = run_native(rig, |item| {
        item.sub_group().reduce(1.0_f32, GroupOp::BitOr);
        Ok(())
    });
    refused(bitwise, Execution, &["integer"]);
    Ok(run_native(rig, |_| Ok(()))?)
}

fn divergence(rig: &Rig) -> Outcome {
    rig.need(Aspect::NativeKernels)?;
    let absent = run_native(rig, |item| {
        if item.local_id(0) != 5 {
            item.work_group().barrier();
        }
        Ok(())
    });
    refused(absent, Execution, &["never reach"]);
    let different = run_native(rig, |item| {
        let op = [GroupOp::Plus, GroupOp::Maximum][item.local_id(0) % 2];
        item.sub_group().reduce(1, op);
        Ok(())
    });
    refused(different, Execution, &["different collectives"]);
    // Sub-groups may go their own ways.
    Ok(run_native(rig, |item| {
        (0..item.sub_group().id()).for_each(|_| item.sub_group().barrier());
        item.work_group().barrier();
        Ok(())
    })?)
}

fn atomic_updates(rig: &Rig) -> Outcome {
    rig.need(Aspect::NativeKernels)?;
    let queue = rig.queue()?;
    let total = queue.upload(&[0_u64])?;
    let view = total.view::<u64>()?;
    queue
        .command()
        .parallel_for(NdRange::global([100_000]), 0, move |item| {
            view.update(0, |sum| sum + item.global_id(0) as u64);
            Ok(())
        })?;
    assert_eq!(queue.to_vec::<u64>(&total)?, [4_999_950_000]);
    Ok(())
}
