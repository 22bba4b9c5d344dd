//! What the runtime itself costs, on every device that `ONEAPI_DEVICE_SELECTOR` lets through.
//!
//!     cargo bench -p primula --features tbb,opencl --bench runtime [-- submit launch primitive collectives]

#![allow(unsafe_code)]

mod raw;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use primula::half::f16;
use primula::op::{Arg, Op};
use primula::{
    Aspect, Backend, Context, Device, Event, GroupOp, Kernel, KernelBundle, Memory, MemoryKind,
    NdRange, Number, Primitive, Queue, Recording, Result,
};

const GROUP: usize = 64;
const SOURCE: &str = "kernel void add(global uint *data, uint n) { data[get_global_id(0)] += n; }";
const THREADS: usize = 8;
const SUBMISSIONS: usize = 1_000_000;
const ROUNDS: usize = 41;

fn peak_megabytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("this is Linux");
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kilobytes = line.and_then(|line| line.trim_end_matches("kB").trim().parse::<f64>().ok());
    kilobytes.expect("the status has the peak") / 1024.0
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work().map(|()| started.elapsed().as_secs_f64())
}

struct Adder {
    queue: Queue,
    kernel: Kernel,
    data: Memory,
}

impl Adder {
    fn new(device: &Device) -> Result<Self> {
        let queue = Context::new(device)?.queue()?;
        Ok(Self {
            kernel: KernelBundle::from_source(queue.context(), SOURCE, "")?.kernel("add")?,
            data: queue.upload(&[0_u32; GROUP])?,
            queue,
        })
    }

    fn launch(&self) -> Result<Event> {
        let (range, arguments) = (
            NdRange::new([GROUP], [GROUP]),
            [(&self.data).into(), 1_u32.into()],
        );
        // SAFETY: there is one work-item for each element.
        unsafe { self.queue.command().launch(&self.kernel, range, &arguments) }
    }

    fn count(&self) -> Result<usize> {
        Ok(self.queue.to_vec::<u32>(&self.data)?[0] as usize)
    }
}

/// Eight threads submit to one queue, and never wait.
fn submit(device: &Device) -> Result<()> {
    static RUN: AtomicU32 = AtomicU32::new(0);
    let adder = (device.backend() == Backend::OpenCl)
        .then(|| Adder::new(device))
        .transpose()?;
    let queue = adder
        .as_ref()
        .map_or_else(|| Queue::new(device), |it| Ok(it.queue.clone()))?;
    let one = || match &adder {
        Some(adder) => adder.launch(),
        None => queue
            .command()
            .host_task(|| Ok(_ = RUN.fetch_add(1, Relaxed))),
    };
    let flood = |count: usize| {
        let share = || (0..count / THREADS).try_for_each(|_| one().map(drop));
        std::thread::scope(|scope| {
            let threads = [(); THREADS].map(|()| scope.spawn(share));
            threads
                .into_iter()
                .try_for_each(|it| it.join().expect("it does not panic"))
        })?;
        queue.wait()
    };
    flood(SUBMISSIONS / 10)?;
    let before = peak_megabytes();
    let time = seconds(|| flood(SUBMISSIONS))?;
    let run = adder
        .as_ref()
        .map_or(Ok(RUN.swap(0, Relaxed) as usize), Adder::count)?;
    assert_eq!(run, SUBMISSIONS + SUBMISSIONS / 10);
    println!(
        "  {SUBMISSIONS} {} from {THREADS} threads: {time:.2} s; peak memory {before:.1} MB after \
         a tenth as many, {:.1} MB after all",
        if adder.is_some() {
            "launches"
        } else {
            "host tasks"
        },
        peak_megabytes()
    );
    Ok(())
}

/// The same kernel through primula and through OpenCL, each in a context of its own, in alternating
/// rounds.
fn launch(device: &Device) -> Result<()> {
    const LAUNCHES: usize = 1000;
    let adder = Adder::new(device)?;
    // SAFETY: primula has loaded it already.
    let loader = unsafe { libloading::Library::new("libOpenCL.so.1") }.expect("it is loaded");
    let peer = Adder::new(device)?;
    let raw = raw::Raw::new(&loader, &peer.queue, &peer.kernel, &peer.data)?;
    adder.launch()?.wait()?;
    peer.launch()?.wait()?;
    let series = [
        ("launch and wait", 1, false),
        ("1000 launches, then wait", LAUNCHES, false),
        ("the same, flushing each raw launch", LAUNCHES, true),
    ];
    for (name, batch, flushes) in series {
        let (mut ours, mut theirs, mut ratios) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let own = seconds(|| {
                (0..LAUNCHES / batch).try_for_each(|_| {
                    (0..batch).try_for_each(|_| adder.launch().map(drop))?;
                    adder.queue.wait()
                })
            })?;
            let plain = seconds(|| {
                for _ in 0..LAUNCHES / batch {
                    for _ in 0..batch {
                        raw.launch(GROUP, 1);
                        if flushes {
                            raw.flush();
                        }
                    }
                    raw.finish();
                }
                Ok(())
            })?;
            ours.push(own * 1e6 / LAUNCHES as f64);
            theirs.push(plain * 1e6 / LAUNCHES as f64);
            ratios.push(own / plain);
        }
        let (ours, theirs, ratio) = (median(ours), median(theirs), median(ratios));
        println!("  {name}: {ours:.2} µs each, raw OpenCL {theirs:.2} µs, ratio {ratio:.2}");
    }
    assert_eq!(
        [adder.count()?, peer.count()?],
        [1 + series.len() * ROUNDS * LAUNCHES; 2]
    );
    Ok(())
}

/// A small product with constant weights: executed again and again, and replayed from a recording.
fn primitive(device: &Device) -> Result<()> {
    const EXECUTIONS: usize = 500;
    let (queue, op) = (
        Queue::new(device)?,
        "matmul src=f32:1x8 weights=f32:8x8 post=sum".parse::<Op>()?,
    );
    let layer = Primitive::with_constants(
        &queue,
        op,
        &[(Arg::Weights, &queue.upload(&[0.125_f32; 64])?)],
    )?;
    let (src, dst) = (queue.upload(&[1_f32; 8])?, queue.upload(&[0_f32; 8])?);
    let (operands, mut recording) = ([(Arg::SRC, &src), (Arg::Dst, &dst)], Recording::new(&queue));
    (0..EXECUTIONS).try_for_each(|_| recording.add(&layer, &operands))?;
    let (mut executed, mut replayed) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        executed.push(seconds(|| {
            (0..EXECUTIONS).try_for_each(|_| layer.execute(&queue, &operands, &[]).map(drop))?;
            queue.wait()
        })?);
        replayed.push(seconds(|| recording.replay(&queue, &[])?.wait())?);
    }
    assert_eq!(
        queue.to_vec::<f32>(&dst)?,
        [(2 * ROUNDS * EXECUTIONS) as f32; 8]
    );
    let [executed, replayed] =
        [executed, replayed].map(|times| median(times) * 1e6 / EXECUTIONS as f64);
    println!("  a primitive: {executed:.2} µs each, {replayed:.2} µs in a recording");
    Ok(())
}

/// Nanoseconds for each work-item of a sub-group reduction and a work-group scan.
fn collective_time<T: Number>(queue: &Queue, one: T) -> Result<f64> {
    const ITEMS: usize = 1 << 18;
    let data = queue.allocate(MemoryKind::Shared, ITEMS * size_of::<T>())?;
    let round = |_| {
        let view = data.view::<T>()?;
        seconds(|| {
            let range = NdRange::new([ITEMS], [GROUP]);
            let event = queue.command().parallel_for(range, 0, move |item| {
                let sum = item.sub_group().reduce(one, GroupOp::Plus);
                view.set(
                    item.global_id(0),
                    item.work_group().inclusive_scan(sum, GroupOp::Plus),
                );
                Ok(())
            });
            event?.wait()
        })
    };
    Ok(median((0..11).map(round).collect::<Result<_>>()?) * 1e9 / ITEMS as f64)
}

fn collectives(device: &Device) -> Result<()> {
    let queue = Queue::new(device)?;
    let (single, half) = (
        collective_time(&queue, 1.0_f32)?,
        collective_time(&queue, f16::ONE)?,
    );
    let ratio = half / single;
    println!(
        "  reduce and scan: f32 {single:.1} ns a work-item, f16 {half:.1} ns, ratio {ratio:.2}"
    );
    Ok(())
}

fn main() -> Result<()> {
    let parts = std::env::args().skip(1);
    let parts: Vec<_> = parts.filter(|word| !word.starts_with('-')).collect();
    let wanted = |name| parts.is_empty() || parts.iter().any(|part| part == name);
    for backend in Backend::ALL {
        for device in backend.devices().unwrap_or_default() {
            println!("{device}");
            if wanted("submit") {
                submit(&device)?;
            }
            if wanted("launch") && device.backend() == Backend::OpenCl {
                launch(&device)?;
            }
            if wanted("primitive") {
                primitive(&device)?;
            }
            if wanted("collectives") && device.has(Aspect::NativeKernels) {
                collectives(&device)?;
            }
        }
    }
    Device::preferred().map(drop)
}
