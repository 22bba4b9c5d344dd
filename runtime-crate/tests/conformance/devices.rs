//! Platforms, devices and selectors.

use primula::{Aspect, Context, Device, DeviceType, ErrorKind, Platform};

use crate::rig::{Outcome, Rig, Site, Stop, checks, ramp, ramp_after, refused};

checks!("devices": limits, selectors, contexts, sub_devices_run_kernels);

fn limits(rig: &Rig) -> Outcome {
    let (device, info) = (&rig.device, rig.device.info());
    assert!(!info.name.is_empty() && !info.name.contains('\0'));
    assert!(info.compute_units >= 1 && info.max_work_group_size >= 128);
    assert!(info.local_memory >= 16 << 10);
    assert!((1 << 20..=info.global_memory).contains(&info.max_allocation));
    let kinds = [Aspect::NativeKernels, Aspect::OnlineCompiler, Aspect::Spirv];
    assert!(kinds.iter().any(|&kind| device.has(kind)));
    assert!(device.selector().starts_with(device.backend().name()));
    let platform = device.platform();
    assert!(platform.devices().contains(device) && Platform::all()?.contains(&platform));
    Ok(())
}

fn selectors(rig: &Rig) -> Outcome {
    let chosen = Device::select(|device| Some(i32::from(*device == rig.device)))?;
    assert_eq!(chosen, rig.device);
    assert_eq!(Device::select(|_| Some(-5))?, Device::all()?[0]);
    refused(
        Device::select(|_| None),
        ErrorKind::NoDevice,
        &[&rig.device.info().name],
    );
    let is_gpu = |device: &Device| device.info().device_type == DeviceType::Gpu;
    let is_fit_gpu = |device: &Device| is_gpu(device) && device.check_kernels().is_ok();
    let has_gpu = Device::all()?.iter().any(is_fit_gpu);
    assert_eq!(Device::gpu().is_ok_and(|device| is_gpu(&device)), has_gpu);
    assert_eq!(is_gpu(&Device::preferred()?), has_gpu);
    if rig.device.info().device_type == DeviceType::Cpu {
        assert_eq!(Device::cpu()?.info().device_type, DeviceType::Cpu);
    }
    Ok(())
}

fn contexts(rig: &Rig) -> Outcome {
    assert_eq!(rig.device.context()?, rig.context);
    let apart = Context::new(&rig.device)?;
    assert_ne!(apart, rig.context);
    assert_eq!(*apart.device(), rig.device);
    // Memory and queues outlive the last handle of their context.
    let queue = apart.queue()?;
    let data = queue.upload(&ramp())?;
    drop(apart);
    assert_eq!(queue.to_vec::<u32>(&data)?, ramp());
    Ok(())
}

fn sub_devices_run_kernels(rig: &Rig) -> Outcome {
    let Some(part) = rig.device.sub_devices().last() else {
        return Err(Stop::Lacks("sub_devices".into()));
    };
    assert!(
        part.selector()
            .starts_with(&format!("{}.", rig.device.selector()))
    );
    let site = Site::new(Context::new(part)?);
    let queue = site.queue()?;
    let data = queue.upload(&ramp())?;
    site.advance(&queue, &data, 1, &[])?;
    assert_eq!(queue.to_vec::<u32>(&data)?, ramp_after([1]));
    Ok(())
}
