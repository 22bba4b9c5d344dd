//! SYCL's selectors, and whether a device can run primitives at all.

use crate::runtime::{Filter, permission_hint, require_gpu_runtime, runtime_missing};
use crate::{Aspect, Backend, Device, DeviceType, Error, ErrorKind, Result};

impl Device {
    /// The device with the highest score; the first of equals. `None` rules a device out.
    pub fn select(mut score: impl FnMut(&Self) -> Option<i32>) -> Result<Self> {
        let scored = Self::all()?
            .into_iter()
            .filter_map(|device| Some((score(&device)?, device)));
        let best = scored.min_by_key(|(score, _)| std::cmp::Reverse(*score));
        best.map(|(_, device)| device)
            .ok_or_else(|| none_found("suitable device", Backend::ALL, |_| false))
    }

    /// SYCL's default selector: a GPU if there is one, else the native CPU, else any device.
    ///
    /// Like [`Self::gpu`] and [`Self::cpu`], it passes over a device that
    /// [cannot build primula's kernels](Self::check_kernels).
    pub fn preferred() -> Result<Self> {
        Self::best(|_| true)?.ok_or_else(|| none_found("suitable device", Backend::ALL, |_| true))
    }

    /// Only the devices that would be chosen are probed.
    fn best(is_wanted: impl Fn(DeviceType) -> bool) -> Result<Option<Self>> {
        let mut devices = Self::all()?;
        devices.retain(|device| is_wanted(device.info().device_type));
        devices.sort_by_key(|device| std::cmp::Reverse(device.rank()));
        Ok(devices
            .into_iter()
            .find(|device| device.unfitness().is_none()))
    }

    fn unfitness(&self) -> Option<Error> {
        let error = self.check_kernels().err();
        error.filter(|error| error.kind() == ErrorKind::Unsupported)
    }

    /// The best GPU. Level Zero comes before OpenCL, as in DPC++.
    pub fn gpu() -> Result<Self> {
        Filter::get()?;
        require_gpu_runtime()?;
        let is_gpu = |kind| kind == DeviceType::Gpu;
        Self::best(is_gpu)?.ok_or_else(|| {
            let error = none_found("GPU", &[Backend::OpenCl, Backend::LevelZero], is_gpu);
            match permission_hint().filter(|hint| !error.message().contains(hint)) {
                Some(hint) => Error::new(error.kind(), format!("{error}; {hint}")),
                None => error,
            }
        })
    }

    /// The native CPU, found without loading a driver. A driver's CPU device stands in only when
    /// `ONEAPI_DEVICE_SELECTOR` is set and leaves no native one.
    pub fn cpu() -> Result<Self> {
        let is_cpu = |kind| kind == DeviceType::Cpu;
        let filtered = Filter::get()?.text.is_some();
        Backend::NativeCpu
            .devices()
            .map(|devices| devices[0].clone())
            .or_else(|_| match filtered.then(|| Self::best(is_cpu)) {
                Some(Ok(Some(device))) => Ok(device),
                _ if cfg!(cpu) => Err(none_found("CPU", Backend::ALL, is_cpu)),
                _ => Err(runtime_missing(Backend::NativeCpu)),
            })
    }

    fn rank(&self) -> i32 {
        match (self.info().device_type, self.backend()) {
            (DeviceType::Gpu, Backend::LevelZero) => 4,
            (DeviceType::Gpu, _) => 3,
            (_, Backend::NativeCpu) => 2,
            (DeviceType::Cpu, _) => 1,
            (DeviceType::Accelerator, _) => 0,
        }
    }

    /// Checks that the device can build the primitives' kernels. No selector of primula's own
    /// chooses one that cannot; [`Self::select`] still may.
    ///
    /// The first call for a driver's device makes its default context, and builds a small kernel.
    ///
    /// # Errors
    /// [`ErrorKind::Unsupported`] says why it cannot. Any other error says why that is not known.
    pub fn check_kernels(&self) -> Result<()> {
        match self.has(Aspect::NativeKernels) {
            #[cfg(gpu)]
            false => crate::compute::gpu::probe(self),
            _ => Ok(()),
        }
    }
}

/// Says what each of `backends` has instead, and what is wrong with those of a type that `would_do`.
fn none_found(wanted: &str, backends: &[Backend], would_do: fn(DeviceType) -> bool) -> Error {
    let reason = |backend: &Backend| match backend.devices() {
        Ok(devices) => {
            let described = |device: &Device| {
                let (name, kind) = (&device.info().name, device.info().device_type);
                match would_do(kind).then(|| device.unfitness()).flatten() {
                    Some(why) => {
                        format!("{name} ({kind}, which cannot build primula's kernels: {why})")
                    }
                    None => format!("{name} ({kind})"),
                }
            };
            let devices: Vec<_> = devices.iter().map(described).collect();
            format!("; {backend} has only {}", devices.join(", "))
        }
        Err(error) => format!("; {backend}: {error}"),
    };
    let reasons: String = backends
        .iter()
        .filter(|backend| backend.is_built())
        .map(reason)
        .collect();
    Error::new(
        ErrorKind::NoDevice,
        format!("there is no {wanted}{reasons}"),
    )
}
