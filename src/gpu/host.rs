//! This host's GPUs: their device files and drivers.

use std::path::{Path, PathBuf};

use super::apis::{APIS, of_all};
use super::drivers::{self, Drivers};
use crate::debian::apt;
use crate::debian::suite::Suite;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{Run, cmd};
use crate::sys::text::{distinct, fits};

fn matching(patterns: &[&str]) -> Vec<PathBuf> {
    let found = patterns.iter().flat_map(|pattern| glob::glob(pattern));
    found.flatten().flatten().collect()
}

/// The files through which programs reach a GPU.
pub fn device_files() -> Vec<PathBuf> {
    let mut found = matching(&of_all(|it| &it.devices));
    found.retain(|path| !path.is_dir());
    found
}

/// The command that lets this user open a device file.
pub fn access_command(device: &Path) -> String {
    let group = || cmd!("stat --format=%G -- {device}").read();
    match group().as_deref().map(str::trim) {
        Ok("root" | "UNKNOWN") | Err(_) => {
            format!("sudo setfacl -m \"u:$USER:rw\" {}", device.display())
        }
        Ok(group) => format!("sudo usermod -aG {group} \"$USER\", then log in again"),
    }
}

/// What a testbed needs to use this host's GPUs.
#[derive(Debug, Default)]
pub struct Passthrough {
    pub devices: Vec<PathBuf>,
    pub libraries: Vec<PathBuf>,
    pub driver_packages: Vec<&'static str>,
}

/// For the tests of these built-in back ends, and of any others.
pub fn passthrough(suite: &Suite, backends: &[&str]) -> Result<Passthrough> {
    if device_files().is_empty() {
        return Ok(Passthrough::default());
    }
    let drivers = Drivers::installable(backends);
    let mut copied = of_all(|it| &it.testbed_drivers);
    // A project's own back end may use any of the host's.
    let any = Drivers::installable(&super::built_in()).0;
    copied.extend(any.iter().map(|it| it.1.package.as_str()));
    let lacking = apt::missing(&copied)?;
    copied.retain(|it| !lacking.contains(it));
    let present = vendors();
    let wanted = drivers
        .0
        .iter()
        .filter(|it| present.contains(&it.0) && it.1.is_in(suite));
    let mut driver_packages = distinct(wanted.map(|it| it.1.package.as_str()).chain(copied));
    let mut libraries = crate::debian::linker::cached_libraries()?;
    let shared = of_all(|it| &it.host_libraries);
    libraries.retain(|name, _| shared.iter().any(|it| fits(it, name)));
    let needed = backends
        .iter()
        .flat_map(|it| &APIS[*it].host_libraries_need);
    driver_packages.extend(needed.filter(|_| !libraries.is_empty()).map(String::as_str));
    // A driver also looks at the files beside its own, so a folder under /dev goes in whole.
    let devices = matching(&of_all(|it| &it.devices)).into_iter();
    Ok(Passthrough {
        devices: distinct(devices.map(|it| it.components().take(3).collect())),
        libraries: libraries.into_values().collect(),
        driver_packages,
    })
}

/// Those of the display adapters and the accelerators, such as `intel`.
pub fn vendors() -> Vec<&'static str> {
    let read = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
    let mut classes = matching(&["/sys/bus/pci/devices/*/class"]);
    classes.retain(|class| matches!(read(class).get(..4), Some("0x03" | "0x12")));
    let vendor =
        |class: &PathBuf| drivers::vendor_named(read(&class.with_file_name("vendor")).trim());
    distinct(classes.iter().filter_map(vendor))
}

/// The probe that GPU tests run first, compiled for this host.
pub struct Probe(tempfile::TempDir);

impl Probe {
    pub fn compile() -> Result<Self> {
        let folder = files::temporary_dir()?;
        for (name, text) in crate::gpu::probe_sources() {
            files::write(&folder.path().join(name), text)?;
        }
        cmd!("cc -o probe gpu-probe.c -ldl")
            .current_dir(folder.path())
            .run()?;
        Ok(Self(folder))
    }

    /// The back end's GPU and driver, or why there is none. `drivers` is of `Drivers::for_probe`.
    pub fn ask(&self, backend: &str, drivers: &str) -> Result<Result<String, String>> {
        let probe = self.0.path().join("probe");
        let output = cmd!("timeout --foreground --kill-after=2 20 {probe} {backend}")
            .env("GPU_DRIVERS", drivers)
            .capture()?;
        let answer = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        Ok(match output.status.code() {
            Some(0) => Ok(answer),
            Some(77) => Err(answer),
            _ => Err(format!("the driver hung or crashed ({})", output.status)),
        })
    }
}
