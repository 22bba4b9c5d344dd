//! Finds out whether a driver can build the kernels.

use super::modules::{Arithmetic, Family, Module};
use super::programs;
use super::recipe::{Launch, require};
use crate::hal::sync::Once;
use crate::{Device, ErrorKind, Result};

/// The work-groups of most kernels.
const ITEMS: usize = 256;
const LANGUAGE: (u32, u32) = (1, 2);

#[derive(Default)]
struct Verdict(Once<Result<()>>);

pub(crate) fn probe(device: &Device) -> Result<()> {
    if let Some((major, minor)) = device.opencl_c_version() {
        require(
            (major, minor) >= LANGUAGE,
            format_args!("its driver has OpenCL C {major}.{minor}, but they need 1.2"),
        )?;
    }
    let most = device.info().max_work_group_size;
    require(
        most >= ITEMS,
        format_args!("its work-groups hold {most} work-items, but they need {ITEMS}"),
    )?;
    let context = device.context()?;
    let verdict = context.attachment::<Verdict>();
    if let Some(verdict) = verdict.0.get() {
        return verdict.clone();
    }
    let (family, arithmetic) = (Family::Probe, Arithmetic::Float);
    let launch = Launch::new(Module { family, arithmetic }, "probe", false);
    match programs::bundle(&context, &launch).and_then(|it| it.kernel(launch.kernel)) {
        Err(error) if error.kind() != ErrorKind::Unsupported => Err(error),
        built => verdict.0.get_or_init(|| built.map(drop)).clone(),
    }
}
