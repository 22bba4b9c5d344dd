//! The quick test of a package build. It holds for every flavor, with or without a driver.

use primula::{Backend, Device, ErrorKind};

#[test]
fn the_flavor_has_the_back_ends_of_its_features() {
    let cpu = cfg!(any(feature = "seq", feature = "tbb"));
    for (backend, built) in [
        (Backend::NativeCpu, cpu),
        (Backend::OpenCl, cfg!(feature = "opencl")),
        (Backend::LevelZero, cfg!(feature = "level-zero")),
    ] {
        assert_eq!(backend.is_built(), built, "{backend}");
        match backend.devices() {
            Ok(devices) => assert!(built && !devices.is_empty()),
            Err(error) if built => assert_eq!(error.kind(), ErrorKind::NoDevice, "{error}"),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::RuntimeMissing);
                assert!(error.message().contains("libprimula-"), "{error}");
            }
        }
    }
}

#[test]
fn asking_for_a_missing_runtime_names_a_package() {
    let has_gpu_runtime = Backend::OpenCl.is_built() || Backend::LevelZero.is_built();
    for (found, built, package) in [
        (
            Device::cpu(),
            Backend::NativeCpu.is_built(),
            "libprimula-tbb1",
        ),
        (Device::gpu(), has_gpu_runtime, "libprimula-opencl1"),
    ] {
        let names_it = found.is_err_and(|error| error.message().contains(package));
        assert_eq!(names_it, !built, "{package}");
    }
}

#[cfg(any(feature = "seq", feature = "tbb"))]
#[test]
fn the_cpu_runs_a_kernel() -> primula::Result<()> {
    use primula::{GroupOp, MemoryKind, NdRange, Queue};

    let queue = Queue::new(&Device::cpu()?)?;
    let memory = queue.allocate(MemoryKind::Shared, 4 * 4096)?;
    let sums = memory.view::<u32>()?;
    let range = NdRange::new([4096], [64]);
    queue.command().parallel_for(range, 0, move |item| {
        let own = item.local_id(0) as u32;
        sums.set(
            item.global_id(0),
            item.work_group().reduce(own, GroupOp::Plus),
        );
        Ok(())
    })?;
    assert_eq!(queue.to_vec::<u32>(&memory)?, [2016; 4096]);
    Ok(())
}
