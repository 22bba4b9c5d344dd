//! Finds each back end's devices, or the reason why it has none.

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

use super::device::{Device, Engine};
use super::filter::{Filter, VARIABLE};
use crate::hal::cpu::Executor;
use crate::hal::driver;
use crate::hal::fork::Home;
use crate::hal::limit::QUEUES;
use crate::hal::sync::Once;
use crate::{Backend, Error, ErrorKind, Result};

/// The error for a runtime that this flavor lacks.
pub(crate) fn runtime_missing(backend: Backend) -> Error {
    let (runtime, packages) = match backend {
        Backend::NativeCpu => ("CPU", "libprimula-tbb1, libprimula-seq1"),
        Backend::OpenCl => ("OpenCL", "libprimula-opencl1"),
        Backend::LevelZero => ("Level Zero", "libprimula-level-zero1"),
    };
    flavor_lacks(runtime, packages)
}

pub(crate) fn require_gpu_runtime() -> Result<()> {
    if cfg!(gpu) {
        return Ok(());
    }
    Err(flavor_lacks(
        "GPU",
        "libprimula-opencl1, libprimula-level-zero1",
    ))
}

fn flavor_lacks(runtime: &str, packages: &str) -> Error {
    Error::new(
        ErrorKind::RuntimeMissing,
        format!(
            "this flavor of primula has no {runtime} runtime; install and link {packages} or \
             libprimula1"
        ),
    )
}

/// Says which GPU device files exist but cannot be opened.
pub(crate) fn permission_hint() -> Option<String> {
    let render_nodes = std::fs::read_dir("/dev/dri")
        .into_iter()
        .flatten()
        .flatten();
    let render_nodes =
        render_nodes.filter(|node| node.file_name().to_string_lossy().starts_with("render"));
    let others = ["/dev/kfd", "/dev/nvidiactl"].map(PathBuf::from);
    let denied = render_nodes
        .map(|node| node.path())
        .chain(others)
        .find(|path| {
            let opened = std::fs::File::options().read(true).write(true).open(path);
            opened.is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
        })?;
    Some(format!(
        "no permission to open {}: join its group, usually `render`",
        denied.display()
    ))
}

fn engines(backend: Backend) -> Result<Vec<Engine>> {
    let found: Result<Vec<Box<dyn driver::Device>>> = match backend {
        Backend::NativeCpu => {
            let tbb = cfg!(feature = "tbb").then(|| Executor::best(&QUEUES));
            let seq = cfg!(feature = "seq").then_some(Executor::SEQ);
            return Ok(tbb.into_iter().chain(seq).map(Engine::host).collect());
        }
        #[cfg(feature = "opencl")]
        Backend::OpenCl => crate::hal::opencl::devices(),
        #[cfg(feature = "level-zero")]
        Backend::LevelZero => crate::hal::level_zero::devices(),
        #[cfg(not(all(feature = "opencl", feature = "level-zero")))]
        _ => Err(runtime_missing(backend)),
    };
    match found {
        Ok(devices) => Ok(devices.into_iter().map(Engine::Driver).collect()),
        Err(error) => Err(match permission_hint() {
            Some(hint) => Error::new(error.kind(), format!("{error}; {hint}")),
            None => error,
        }),
    }
}

impl Backend {
    /// Whether this flavor was built with the back end.
    pub fn is_built(self) -> bool {
        match self {
            Self::NativeCpu => cfg!(cpu),
            Self::OpenCl => cfg!(feature = "opencl"),
            Self::LevelZero => cfg!(feature = "level-zero"),
        }
    }

    pub(super) fn require_built(self) -> Result<()> {
        if self.is_built() {
            Ok(())
        } else {
            Err(runtime_missing(self))
        }
    }

    /// Every root device, selected or not. The first call loads the drivers.
    pub(super) fn roots(self) -> Result<&'static [Device]> {
        type Found = Result<Vec<Device>>;
        static NATIVE: Once<Found> = Once::new();
        /// Drivers may fork while they load, on any of their threads, so no fork waits for that.
        static DRIVERS: [(Once<Home>, OnceLock<Found>); 3] =
            [const { (Once::new(), OnceLock::new()) }; 3];
        self.require_built()?;
        let find = || {
            let engines = engines(self)?.into_iter().enumerate();
            Ok(engines
                .map(|(index, engine)| Device::new(self, vec![index], engine))
                .collect())
        };
        let (home, of_drivers) = &DRIVERS[self as usize];
        let found = match (self, of_drivers.get()) {
            (Self::NativeCpu, _) => NATIVE.get_or_init(find),
            (_, Some(none @ Err(_))) => none,
            _ => {
                home.get_or_init(Home::here).require()?;
                of_drivers.get_or_init(find)
            }
        };
        found.as_deref().map_err(Error::clone)
    }

    /// The devices that `ONEAPI_DEVICE_SELECTOR` lets through: at least one.
    ///
    /// # Errors
    /// Says why there is none: the flavor lacks the back end, there is no loader, no driver or no
    /// permission, or all are filtered out. A malformed variable is
    /// [`ErrorKind::InvalidArgument`].
    pub fn devices(self) -> Result<Vec<Device>> {
        let filter = Filter::get()?;
        self.require_built()?;
        let mut selected = Vec::new();
        if filter.admits(self) {
            select(filter, self.roots()?, &mut selected);
        }
        if selected.is_empty() {
            let text = filter.text.as_deref().unwrap_or_default();
            let why = format!("filtered out by {VARIABLE}={text}");
            return Err(Error::new(ErrorKind::NoDevice, why));
        }
        Ok(selected)
    }
}

fn select(filter: &Filter, devices: &[Device], selected: &mut Vec<Device>) {
    for device in devices {
        let (backend, kind, path) = (device.backend(), device.info().device_type, device.path());
        if filter.selects(backend, kind, path) {
            selected.push(device.clone());
        }
        if filter.looks_inside(backend, kind, path) {
            select(filter, device.sub_devices(), selected);
        }
    }
}
