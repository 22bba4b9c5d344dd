//! Platforms and devices.

use std::fmt;
use std::sync::Mutex;

use super::discovery::require_gpu_runtime;
use super::filter::Filter;
use super::lock;
use crate::hal::cpu::Executor;
use crate::hal::sync::Once;
use crate::hal::{cpu, driver};
use crate::{Aspect, Backend, Context, DeviceInfo, Error, Result};

/// What runs a device's work.
pub(super) enum Engine {
    Host(Executor, Box<DeviceInfo>),
    Driver(Box<dyn driver::Device>),
}

impl Engine {
    pub(super) fn host(executor: Executor) -> Self {
        Self::Host(executor, Box::new(cpu::describe(executor)))
    }
}

struct Record {
    backend: Backend,
    path: Vec<usize>,
    engine: Engine,
    sub_devices: Once<Vec<Device>>,
    context: Mutex<Option<Context>>,
}

/// A device. It lasts as long as the process, and clones are the same device.
///
/// It prints as `[opencl:0] Its Name`.
#[derive(Clone)]
pub struct Device(&'static Record);

impl Device {
    pub(super) fn new(backend: Backend, path: Vec<usize>, engine: Engine) -> Self {
        let (sub_devices, context) = Default::default();
        Self(Box::leak(Box::new(Record {
            backend,
            path,
            engine,
            sub_devices,
            context,
        })))
    }

    /// Every device that `ONEAPI_DEVICE_SELECTOR` lets through. There may be none;
    /// [`Backend::devices`] says why. It fails only when the variable is malformed.
    pub fn all() -> Result<Vec<Self>> {
        Filter::get()?;
        Ok(Backend::ALL
            .iter()
            .flat_map(|backend| backend.devices().unwrap_or_default())
            .collect())
    }

    /// The back end that it belongs to.
    pub fn backend(&self) -> Backend {
        self.0.backend
    }

    /// The term of `ONEAPI_DEVICE_SELECTOR` that selects it alone, such as `level_zero:0.1`.
    pub fn selector(&self) -> String {
        let path: Vec<_> = self.path().iter().map(usize::to_string).collect();
        format!("{}:{}", self.backend(), path.join("."))
    }

    /// Its names and limits.
    pub fn info(&self) -> &DeviceInfo {
        match &self.0.engine {
            Engine::Host(_, info) => info,
            Engine::Driver(device) => device.info(),
        }
    }

    /// Whether it can do `aspect`.
    pub fn has(&self, aspect: Aspect) -> bool {
        self.info().aspects.contains(&aspect)
    }

    /// The platform that it belongs to.
    pub fn platform(&self) -> Platform {
        Platform(self.clone())
    }

    /// Its tiles or NUMA nodes. Most devices have none.
    pub fn sub_devices(&self) -> &'static [Self] {
        self.0.sub_devices.get_or_init(|| {
            let parts = self
                .driver()
                .map(driver::Device::sub_devices)
                .unwrap_or_default();
            let device = |(index, part)| {
                Self::new(
                    self.backend(),
                    [self.path(), &[index]].concat(),
                    Engine::Driver(part),
                )
            };
            parts.into_iter().enumerate().map(device).collect()
        })
    }

    /// Its default context, which [`Queue::new`](crate::Queue::new) and policies use.
    pub fn context(&self) -> Result<Context> {
        match &mut *lock(&self.0.context) {
            Some(context) => context.require_home().map(|()| context.clone()),
            empty => Ok(empty.insert(Context::new(self)?).clone()),
        }
    }

    pub(super) fn require(&self, aspect: Aspect, purpose: &str) -> Result<()> {
        if self.has(aspect) {
            return Ok(());
        }
        match aspect {
            Aspect::NativeKernels => Backend::NativeCpu.require_built()?,
            Aspect::OnlineCompiler => Backend::OpenCl.require_built()?,
            Aspect::Spirv => require_gpu_runtime()?,
            _ => {}
        }
        Err(Error::unsupported(format!(
            "{self} cannot {purpose}: it lacks the aspect {aspect}"
        )))
    }

    pub(super) fn check_local_memory(&self, needed: usize) -> Result<()> {
        let limit = self.info().local_memory;
        if needed > limit {
            let why =
                format!("{needed} bytes of local memory are needed, but the device has {limit}");
            return Err(Error::out_of_memory(why));
        }
        Ok(())
    }

    #[cfg(gpu)]
    pub(crate) fn opencl_c_version(&self) -> Option<(u32, u32)> {
        self.driver()?.opencl_c_version()
    }

    pub(super) fn path(&self) -> &[usize] {
        &self.0.path
    }

    pub(crate) fn executor(&self) -> Option<Executor> {
        match self.0.engine {
            Engine::Host(executor, _) => Some(executor),
            Engine::Driver(_) => None,
        }
    }

    pub(super) fn driver(&self) -> Option<&'static dyn driver::Device> {
        match &self.0.engine {
            Engine::Host(..) => None,
            Engine::Driver(device) => Some(&**device),
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}] {}", self.selector(), self.info().name)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The devices of one driver: an OpenCL platform, a Level Zero driver, or the native CPU.
#[derive(Clone, Debug)]
pub struct Platform(pub(super) Device);

impl Platform {
    /// Every platform that has a device in [`Device::all`].
    pub fn all() -> Result<Vec<Self>> {
        let mut platforms: Vec<_> = Device::all()?.iter().map(Device::platform).collect();
        platforms.dedup();
        Ok(platforms)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.0.info().platform.as_str()
    }

    /// The back end that it belongs to.
    pub fn backend(&self) -> Backend {
        self.0.backend()
    }

    /// Its devices, among those that `ONEAPI_DEVICE_SELECTOR` lets through.
    pub fn devices(&self) -> Vec<Device> {
        let mut devices = self.backend().devices().unwrap_or_default();
        devices.retain(|device| device.platform() == *self);
        devices
    }
}

impl PartialEq for Platform {
    fn eq(&self, other: &Self) -> bool {
        let key = |device: &Device| (device.backend(), device.driver().map(|it| it.platform()));
        key(&self.0) == key(&other.0)
    }
}

impl Eq for Platform {}
