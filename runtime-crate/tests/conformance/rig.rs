//! What the checks share: a device, the same kernels on any back end, and ways to stop.

use std::fmt::Debug;
use std::sync::OnceLock;
use std::sync::mpsc::{Sender, channel};

use primula::{
    Arg, Aspect, Backend, Context, Device, Error, ErrorKind, Event, Kernel, KernelBundle, Memory,
    NdRange, Queue, QueueOptions, Result,
};

pub const ON_PURPOSE: &str = "on purpose";
/// How many `u32` most checks work on.
pub const COUNT: usize = 256;
pub const BYTES: usize = 4 * COUNT;
pub const SOURCE: &str = include_str!("kernels.cl");

pub enum Stop {
    Lacks(String),
    Failed(String),
}

impl From<Error> for Stop {
    #[track_caller]
    fn from(error: Error) -> Self {
        Self::Failed(format!("{error} ({})", std::panic::Location::caller()))
    }
}

pub type Outcome<T = ()> = std::result::Result<T, Stop>;
pub type Check = (&'static str, fn(&Rig) -> Outcome);

/// Lists a module's checks.
macro_rules! checks {
    ($module:literal: $($check:expr),* $(,)?) => {
        pub const CHECKS: &[crate::rig::Check] =
            &[$((concat!($module, "::", stringify!($check)), $check)),*];
    };
}
pub(crate) use checks;

/// Asserts that `result` is an error of `kind`, whose message has all of `words`.
#[track_caller]
pub fn refused<T: Debug>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let error = result.expect_err("this should be refused");
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(
            error.message().contains(word),
            "`{word}` is not in: {error}"
        );
    }
}

/// What the kernel `advance` makes of a value. The order of steps matters.
pub fn advanced(value: u32, steps: impl IntoIterator<Item = u32>) -> u32 {
    let step = |value: u32, step| value.wrapping_mul(3).wrapping_add(step);
    steps.into_iter().fold(value, step)
}

pub fn ramp() -> Vec<u32> {
    (0..COUNT as u32).collect()
}

pub fn ramp_after(steps: impl IntoIterator<Item = u32> + Clone) -> Vec<u32> {
    let values = ramp().into_iter();
    values.map(|value| advanced(value, steps.clone())).collect()
}

/// A host task that runs until the sender is dropped.
pub fn gate(queue: &Queue) -> Result<(Sender<()>, Event)> {
    let (sender, receiver) = channel();
    let event = queue.command().host_task(move || {
        _ = receiver.recv();
        Ok(())
    })?;
    Ok((sender, event))
}

pub fn failure() -> Result<()> {
    Err(Error::new(ErrorKind::Execution, ON_PURPOSE))
}

pub fn spirv(name: &str) -> Vec<u8> {
    let folder = std::env::var("PRIMULA_TEST_SPIRV")
        .expect("PRIMULA_TEST_SPIRV names the folder that tests/runtime/compile-spirv fills");
    std::fs::read(format!("{folder}/{name}.spv")).expect("the module was compiled")
}

/// A context with the kernel `advance`.
pub struct Site {
    pub context: Context,
    bundle: OnceLock<Result<KernelBundle>>,
    advance: OnceLock<Result<Kernel>>,
}

impl Site {
    pub fn new(context: Context) -> Self {
        Self {
            context,
            bundle: OnceLock::new(),
            advance: OnceLock::new(),
        }
    }

    pub fn is_native(&self) -> bool {
        self.context.device().has(Aspect::NativeKernels)
    }

    pub fn queue(&self) -> Result<Queue> {
        Queue::with_options(&self.context, QueueOptions::new())
    }

    pub fn unordered_queue(&self) -> Result<Queue> {
        Queue::with_options(&self.context, QueueOptions::new().out_of_order(true))
    }

    /// The bundle of `name`.cl, from its source where the device has a compiler.
    pub fn build(&self, name: &str, source: &str) -> Result<KernelBundle> {
        if self.context.device().has(Aspect::OnlineCompiler) {
            KernelBundle::from_source(&self.context, source, "")
        } else {
            KernelBundle::from_spirv(&self.context, &spirv(name), "")
        }
    }

    pub fn bundle(&self) -> Result<KernelBundle> {
        let bundle = self.bundle.get_or_init(|| self.build("kernels", SOURCE));
        bundle.clone()
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.bundle()?.kernel(name)
    }

    /// Submits one step of [`advanced`] over `data`, as the device's own kind of kernel.
    pub fn advance(
        &self,
        queue: &Queue,
        data: &Memory,
        step: u32,
        after: &[Event],
    ) -> Result<Event> {
        let (command, range) = (
            queue.command().after(after),
            NdRange::new([data.len() / 4], [32]),
        );
        if self.is_native() {
            let view = data.view::<u32>()?;
            return command.uses(data).parallel_for(range, 0, move |item| {
                let index = item.global_id(0);
                view.set(index, advanced(view.get(index), [step]));
                Ok(())
            });
        }
        let kernel = self
            .advance
            .get_or_init(|| self.kernel("advance"))
            .clone()?;
        // SAFETY: there is one work-item for each element.
        unsafe { command.launch(&kernel, range, &[data.into(), Arg::from(step)]) }
    }
}

/// The device under test, in its default context.
pub struct Rig {
    pub device: Device,
    site: Site,
    elsewhere: OnceLock<Result<Site>>,
    pub collectives: OnceLock<Result<KernelBundle>>,
}

impl std::ops::Deref for Rig {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Rig {
    pub fn new(device: Device) -> Self {
        Self {
            site: Site::new(device.context().expect("a device has a context")),
            device,
            elsewhere: OnceLock::new(),
            collectives: OnceLock::new(),
        }
    }

    pub fn need(&self, aspect: Aspect) -> Outcome {
        match self.device.has(aspect) {
            true => Ok(()),
            false => Err(Stop::Lacks(aspect.to_string())),
        }
    }

    pub fn need_driver(&self) -> Outcome {
        match self.device.backend() {
            Backend::NativeCpu => Err(Stop::Lacks("driver".into())),
            _ => Ok(()),
        }
    }

    /// Another context of the device.
    pub fn elsewhere(&self) -> Result<&Site> {
        let make = || Context::new(&self.device).map(Site::new);
        let site = self.elsewhere.get_or_init(make);
        site.as_ref().map_err(Error::clone)
    }

    /// A queue on the native CPU, if the selector lets that through, and else in another context.
    pub fn foreign_queue(&self) -> Result<Queue> {
        match Backend::NativeCpu.devices() {
            Ok(cpus) => Queue::new(&cpus[0]),
            Err(_) => self.elsewhere()?.queue(),
        }
    }
}
