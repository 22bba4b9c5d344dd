//! Contexts: what memory, queues and kernel bundles belong to.

use std::any::Any;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use super::lane::Lane;
use super::{lock, pool, unique_id};
use crate::hal::driver::{self, Block, StreamMode};
use crate::hal::fork::Home;
use crate::hal::limit;
use crate::hal::memory::HostBlock;
use crate::{Aspect, Device, Error, ErrorKind, Memory, MemoryKind, Queue, QueueOptions, Result};

/// Every context, so that adopting a handle twice gives one.
static LIVE: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

/// Nothing in here holds a `Context`, which would keep it alive for good.
struct Shared {
    id: u64,
    device: Device,
    lanes: Mutex<Vec<Weak<Lane>>>,
    policy_lane: Mutex<Option<Arc<Lane>>>,
    transfers: Mutex<Option<Arc<dyn driver::Stream>>>,
    attachments: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
    /// Whether commands may be behind a caller's own, which may wait for anything.
    has_adopted_work: AtomicBool,
    home: Home,
    driver: Option<Arc<dyn driver::Context>>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.driver.is_some() {
            pool::let_go();
        }
    }
}

/// The home of memory, queues and kernel bundles on one device. Clones are the same context.
#[derive(Clone)]
pub struct Context(Arc<Shared>);

impl Context {
    /// Makes a context apart from the device's [default one](Device::context).
    pub fn new(device: &Device) -> Result<Self> {
        let driver = device
            .driver()
            .map(driver::Device::create_context)
            .transpose()?;
        Ok(Self::over(device, driver))
    }

    /// The one context over `driver` on `device`.
    pub(super) fn over(device: &Device, driver: Option<Arc<dyn driver::Context>>) -> Self {
        let handle = driver.as_ref().map(|driver| driver.handle());
        let mut live = lock(&LIVE);
        live.retain(|context| context.strong_count() > 0);
        let known = live.iter().filter_map(Weak::upgrade).find(|context| {
            handle.is_some()
                && context.device == *device
                && context.driver.as_ref().map(|it| it.handle()) == handle
        });
        Self(known.unwrap_or_else(|| {
            let (lanes, policy_lane, transfers, attachments) = Default::default();
            let (id, device) = (unique_id(), device.clone());
            let shared = Arc::new(Shared {
                id,
                device,
                lanes,
                policy_lane,
                transfers,
                attachments,
                has_adopted_work: AtomicBool::new(false),
                home: Home::here(),
                driver,
            });
            live.push(Arc::downgrade(&shared));
            shared
        }))
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The in-order queue that policies use in this context. Every call gives the same queue.
    pub fn queue(&self) -> Result<Queue> {
        self.require_home()?;
        let lane = match &mut *lock(&self.0.policy_lane) {
            Some(lane) => lane.clone(),
            empty => empty.insert(self.create_lane(QueueOptions::new())?).clone(),
        };
        Ok(Queue {
            context: self.clone(),
            lane,
        })
    }

    /// Allocates `bytes`, aligned to at least 64. The contents are unspecified.
    ///
    /// # Errors
    /// [`ErrorKind::Unsupported`] without the kind's [`Aspect`], and [`ErrorKind::OutOfMemory`].
    pub fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Memory> {
        let block = self.obtain(kind, bytes, |driver| driver.allocate(kind, bytes.max(1)))?;
        Memory::register(block, Some(self.clone()), kind, bytes)
    }

    /// Device memory for primula's own tables and constants, which [`Memory::find`] does not find.
    pub(crate) fn allocate_private(&self, bytes: usize) -> Result<Memory> {
        let block = self.obtain(MemoryKind::Device, bytes, |driver| {
            driver.allocate_private(bytes.max(1))
        })?;
        Ok(Memory::private(block, Some(self.clone()), bytes))
    }

    fn obtain(
        &self,
        kind: MemoryKind,
        bytes: usize,
        ask: impl Fn(Arc<dyn driver::Context>) -> Result<Arc<dyn Block>>,
    ) -> Result<Arc<dyn Block>> {
        self.require_home()?;
        let device = self.device();
        match kind {
            MemoryKind::Host => device.require(Aspect::HostAllocations, "allocate host memory")?,
            MemoryKind::Shared => {
                device.require(Aspect::SharedAllocations, "allocate shared memory")?;
            }
            MemoryKind::Device => {}
        }
        let limit = device.info().max_allocation;
        if bytes as u64 > limit {
            return Err(Error::out_of_memory(format!(
                "cannot allocate {bytes} bytes on {device}: the largest allocation is {limit}"
            )));
        }
        // Commands hold on to memory that its owner has dropped, so collect from them first.
        let lanes = self.lanes();
        lanes.iter().for_each(|lane| lane.retire());
        let allocate = || match self.driver() {
            Some(driver) => ask(driver.clone()),
            None => Ok(Arc::new(HostBlock::new(bytes)?) as Arc<dyn Block>),
        };
        let block = allocate().or_else(|error| {
            if error.kind() != ErrorKind::OutOfMemory {
                return Err(error);
            }
            for nodes in lanes.iter().map(|lane| lane.in_flight()) {
                _ = nodes.iter().all(|node| node.wait_unless_stuck_on_host());
            }
            allocate()
        });
        block.map_err(|error| error.during(format_args!("{bytes} bytes on {device}")))
    }

    pub(super) fn all() -> Vec<Self> {
        lock(&LIVE)
            .iter()
            .filter_map(Weak::upgrade)
            .map(Self)
            .collect()
    }

    /// Keeps `block` until every command submitted so far has finished.
    pub(super) fn hold_until_idle(&self, block: &Arc<dyn Block>) {
        self.lanes()
            .iter()
            .for_each(|lane| lane.hold_until_idle(block));
    }

    /// This context's one `T`, for caches. A `T` that holds the context, as memory and queues do,
    /// is never freed.
    #[cfg_attr(not(gpu), allow(dead_code))]
    pub(crate) fn attachment<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut attachments = lock(&self.0.attachments);
        attachments
            .iter()
            .find_map(|known| known.clone().downcast().ok())
            .unwrap_or_else(|| {
                let fresh = Arc::new(T::default());
                attachments.push(fresh.clone());
                fresh
            })
    }

    pub(super) fn id(&self) -> u64 {
        self.0.id
    }

    pub(super) fn driver(&self) -> Option<&Arc<dyn driver::Context>> {
        self.0.driver.as_ref()
    }

    /// The one process that a driver's context works in.
    pub(super) fn driver_home(&self) -> Option<Home> {
        self.driver().map(|_| self.0.home)
    }

    pub(crate) fn require_home(&self) -> Result<()> {
        self.driver_home().map_or(Ok(()), Home::require)
    }

    pub(super) fn has_adopted_work(&self) -> bool {
        self.0.has_adopted_work.load(Relaxed)
    }

    pub(super) fn note_adopted_work(&self) {
        self.0.has_adopted_work.store(true, Relaxed);
    }

    pub(super) fn create_lane(&self, options: QueueOptions) -> Result<Arc<Lane>> {
        if self.driver().is_none() {
            limit::check_variable()?;
        }
        let stream = self
            .driver()
            .map(|driver| driver.clone().create_stream(options.mode));
        Ok(self.add_lane(options, stream.transpose()?))
    }

    pub(super) fn add_lane(
        &self,
        options: QueueOptions,
        stream: Option<Arc<dyn driver::Stream>>,
    ) -> Arc<Lane> {
        let lane = Arc::new(Lane::new(self.id(), options, stream));
        let mut lanes = lock(&self.0.lanes);
        lanes.retain(|lane| lane.strong_count() > 0);
        lanes.push(Arc::downgrade(&lane));
        lane
    }

    fn lanes(&self) -> Vec<Arc<Lane>> {
        lock(&self.0.lanes)
            .iter()
            .filter_map(Weak::upgrade)
            .collect()
    }

    /// A private stream, for copies to and from other contexts.
    pub(super) fn transfer_stream(&self) -> Result<Option<Arc<dyn driver::Stream>>> {
        let mut stream = lock(&self.0.transfers);
        if let (None, Some(driver)) = (&*stream, self.driver()) {
            *stream = Some(driver.clone().create_stream(StreamMode::default())?);
        }
        Ok(stream.clone())
    }
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Context {}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "context {} of {}", self.id(), self.device())
    }
}
