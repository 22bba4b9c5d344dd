//! A Rust client of release 1. It must compile and pass, unchanged, against every later release.

use primula::half::f16;
use primula::op::{Arg as Operand, Op};
use primula::{
    Arg, Aspect, Backend, Buffer, Context, Device, DeviceType, Error, ErrorKind, Event, GroupOp,
    Kernel, KernelBundle, Memory, MemoryKind, NativeMemory, NativeQueue, NdRange, Ownership,
    Platform, Policy, Primitive, Queue, QueueOptions, Result,
};

fn shareable<T: Clone + Send + Sync + std::fmt::Debug + 'static>() {}

fn queues_and_kernels(device: &Device) -> Result<()> {
    let options = QueueOptions::new().out_of_order(true).profiling(true).blocking(false);
    let queue = Queue::with_options(&Context::new(device)?, options)?;
    let memory = queue.allocate(MemoryKind::Shared, 2 * 64)?;
    let filled = queue.command().fill(&memory, f16::ONE)?;
    let view = memory.view::<f16>()?;
    let command = queue.command().after(&[filled]).uses(&memory);
    let scanned = command.parallel_for(NdRange::new([64], [32]), 0, move |item| {
        let own = view.get(item.global_id(0));
        view.set(item.global_id(0), item.work_group().inclusive_scan(own, GroupOp::Plus));
        Ok(())
    })?;
    let times = scanned.profile()?;
    assert!(times.submitted <= times.started && times.started <= times.ended);
    assert_eq!(queue.to_vec::<f16>(&memory.slice(126..)?)?, [f16::from_f32(32.0)]);

    let buffer = Buffer::from_slice(&[1_u32, 2])?;
    queue.command().fill(&buffer.on(&queue)?.slice(..4)?, 5_u32)?;
    assert_eq!(buffer.to_vec::<u32>()?, [5, 2]);
    queue.command().host_task(|| Err(Error::new(ErrorKind::Execution, "no")))?;
    assert_eq!(queue.wait().map_err(|error| error.kind()), Err(ErrorKind::Execution));
    Ok(())
}

fn primitives(device: &Device) -> Result<()> {
    let src = Queue::new(device)?.upload(&[3.0_f32, 4.0])?;
    let queue = Policy::Par.resolve(&[("src", &src)])?;
    let op: Op = "matmul src=f32:1x2 weights=f32:2x2 dst=f32:1x2 post=relu".parse()?;
    let weights = queue.upload(&[1.0_f32, -1.0, 2.0, -2.0])?;
    let layer = Primitive::with_constants(&queue, op, &[(Operand::Weights, &weights)])?;
    let dst = queue.allocate(MemoryKind::Device, 8)?;
    layer.execute(&queue, &[(Operand::SRC, &src), (Operand::Dst, &dst)], &[])?.wait()?;
    assert_eq!(queue.to_vec::<f32>(&dst)?, [11.0, 0.0]);
    Ok(())
}

/// With no driver this only has to compile, and to be refused.
fn drivers(context: &Context) -> Result<Event> {
    let (backend, device) = (Backend::OpenCl, context.device());
    let bundle = KernelBundle::from_source(context, "kernel void f(int n, local int *l) {}", "")?;
    let kernel = KernelBundle::from_binary(context, &bundle.binary()?, "")?.kernel("f")?;
    assert!(kernel.sub_group_size(&[8, 8])? <= kernel.info().max_sub_group_size);
    let queue = context.queue()?;
    let (NativeMemory::OpenClBuffer(_), 0) = queue.upload(&[0_u8])?.native(backend)? else {
        return Ok(Event::completed());
    };
    assert_eq!(Device::from_native(backend, device.native(backend)?)?, *device);
    let handle = NativeQueue::OpenCl(queue.native(backend)?.handle());
    // SAFETY: the handle is live, and the kernel touches no memory.
    unsafe {
        let queue = Queue::from_native(context, handle, QueueOptions::new(), Ownership::Keep)?;
        queue.command().launch(&kernel, NdRange::global([1]), &[1.into(), Arg::local(4)])
    }
}

fn main() -> Result<()> {
    shareable::<(Platform, Device, Context, Queue, Event, Memory, Buffer, Policy)>();
    shareable::<(KernelBundle, Kernel, Primitive, Error)>();
    let device = Device::cpu()?;
    assert!(device.has(Aspect::NativeKernels) && device.info().device_type == DeviceType::Cpu);
    assert!(Platform::all()?.contains(&device.platform()));
    queues_and_kernels(&device)?;
    primitives(&device)?;
    assert!(drivers(&device.context()?).is_err());
    println!("release 1 passed on {device}");
    Ok(())
}
