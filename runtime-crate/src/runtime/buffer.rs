//! Buffers: memory that orders the commands that use it, and follows them from device to device.

#![allow(unsafe_code)]

use std::fmt;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;

use super::command::Draft;
use super::lane::{Entry, Lane};
use super::lock;
use super::node::{Dependency, Node};
use super::transfer::{copy_now, nature_of_copy, room_for};
use super::work::{Nature, Work};
use crate::hal::driver::Native;
use crate::hal::memory::HostBlock;
use crate::hal::sync::{Guard, Lazy};
use crate::{Context, Error, Memory, MemoryKind, Queue, QueueOptions, Result};

/// Migrations, and reads by the host, belong to no queue of the user's.
static HOST_LANE: Lazy<Lane> =
    Lazy::new(|| Lane::new(0, QueueOptions::new().out_of_order(true), None));

/// The buffer's copy in one context, or on the host.
struct Replica {
    memory: Memory,
    /// Whether it holds the latest contents, once `producer` is done.
    current: bool,
    /// The last writer, which only orders; or a migration, which is vital.
    producer: Option<Dependency>,
}

impl Replica {
    fn is_usable(&self) -> bool {
        let migration = self.producer.as_ref().filter(|producer| producer.vital);
        self.current && migration.is_none_or(|it| !matches!(it.node.outcome(), Some(Err(_))))
    }
}

pub(super) struct History {
    /// The first is on the host.
    replicas: Vec<Replica>,
    /// Who has read any replica since the last write.
    readers: Vec<Arc<Node>>,
}

pub(super) struct Tracker(Mutex<History>);

impl Tracker {
    pub(super) fn lock(&self) -> Guard<'_, History> {
        lock(&self.0)
    }
}

impl History {
    fn index_of(&self, context: Option<&Context>) -> Option<usize> {
        self.replicas
            .iter()
            .position(|replica| replica.memory.context() == context)
    }

    /// Adds what a command must follow to use `memory`, and brings that replica up to date.
    pub(super) fn prepare(&mut self, memory: &Memory, needs: &mut Vec<Dependency>) -> Result<()> {
        let index = self.index_of(memory.context()).unwrap_or_default();
        if !self.replicas[index].is_usable()
            && let Some(latest) = self.replicas.iter().find(|replica| replica.is_usable())
        {
            let (destination, source) =
                (self.replicas[index].memory.clone(), latest.memory.clone());
            let mut entry = Entry::default();
            entry.needs.dependencies.extend(latest.producer.clone());
            destination.claim(&mut entry.needs.claims);
            source.as_input().claim(&mut entry.needs.claims);
            let nature = nature_of_copy(&destination, &source, &None);
            let copy = move || copy_now(&destination, &source, &None);
            HOST_LANE.retire();
            let node = HOST_LANE.push(entry, Some(Work::Host(nature, Box::new(copy))))?;
            self.add_reader(&node);
            self.replicas[index].current = true;
            self.replicas[index].producer = Some(Dependency { node, vital: true });
        }
        needs.extend(self.replicas[index].producer.clone());
        if !memory.read_only {
            needs.extend(self.readers.iter().map(|it| Dependency {
                node: it.clone(),
                vital: false,
            }));
        }
        Ok(())
    }

    /// Notes that `node` uses `memory`.
    pub(super) fn record(&mut self, memory: &Memory, node: &Arc<Node>) {
        if memory.read_only {
            return self.add_reader(node);
        }
        self.readers.clear();
        for replica in &mut self.replicas {
            replica.current = replica.memory.context() == memory.context();
            replica.producer = replica.current.then(|| Dependency {
                node: node.clone(),
                vital: false,
            });
        }
    }

    fn add_reader(&mut self, node: &Arc<Node>) {
        if self.readers.len() == self.readers.capacity() {
            self.readers.retain(|reader| reader.outcome().is_none());
            self.readers.reserve(self.readers.len());
        }
        self.readers.push(node.clone());
    }
}

/// Bytes that any queue can use, with no events to pass around.
///
/// A command that uses a buffer's [`Memory`] runs after earlier commands that write the buffer
/// and, unless the memory is [`read_only`](Memory::read_only), after those that read it. The
/// contents move between devices as needed. Clones are the same buffer.
#[derive(Clone)]
pub struct Buffer {
    tracker: Arc<Tracker>,
    host: Memory,
}

impl Buffer {
    /// A buffer of `bytes` zeros.
    pub fn new(bytes: usize) -> Result<Self> {
        Self::over(HostBlock::new(bytes)?, bytes)
    }

    fn over(block: HostBlock, bytes: usize) -> Result<Self> {
        let host = Memory::register(Arc::new(block), None, MemoryKind::Host, bytes)?;
        let replicas = vec![Replica {
            memory: host.clone(),
            current: true,
            producer: None,
        }];
        let tracker = Arc::new(Tracker(Mutex::new(History {
            replicas,
            readers: Vec::new(),
        })));
        Ok(Self {
            host: tracked(&host, &tracker),
            tracker,
        })
    }

    /// A buffer that starts as a copy of `data`.
    pub fn from_slice<T: Pod>(data: &[T]) -> Result<Self> {
        let data: &[u8] = bytemuck::cast_slice(data);
        let block = HostBlock::new(data.len())?;
        let start: *mut u8 = block.handle().get();
        // SAFETY: the block has this size, and nothing else knows of it yet.
        unsafe { start.copy_from_nonoverlapping(data.as_ptr(), data.len()) };
        Self::over(block, data.len())
    }

    /// Its size in bytes.
    pub fn len(&self) -> usize {
        self.host.len()
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.host.is_empty()
    }

    /// The buffer for commands on `queue`, or on any queue of its context: SYCL's accessor.
    pub fn on(&self, queue: &Queue) -> Result<Memory> {
        let context = queue.context();
        if context.driver().is_none() {
            return Ok(self.on_host());
        }
        let mut history = self.tracker.lock();
        let index = match history.index_of(Some(context)) {
            Some(index) => index,
            None => {
                let memory = context.allocate(MemoryKind::Device, self.len())?;
                history.replicas.push(Replica {
                    memory,
                    current: false,
                    producer: None,
                });
                history.replicas.len() - 1
            }
        };
        Ok(tracked(&history.replicas[index].memory, &self.tracker))
    }

    /// The buffer for host tasks, which must name it in [`uses`](crate::Command::uses).
    pub fn on_host(&self) -> Memory {
        self.host.clone()
    }

    /// Waits for the commands that write the buffer, and copies it into `data`, which must have
    /// its size. If the last of them failed, so does this.
    pub fn read<T: Pod>(&self, data: &mut [T]) -> Result<()> {
        // SAFETY: any bytes are a valid `T`.
        unsafe { self.read_raw(data.as_mut_ptr().cast(), size_of_val(data)) }
    }

    /// # Safety
    /// `data` is writable for `given` bytes.
    pub(crate) unsafe fn read_raw(&self, data: *mut u8, given: usize) -> Result<()> {
        let len = self.len();
        if given != len {
            return Err(Error::invalid(format!(
                "the buffer has {len} bytes, not {given}"
            )));
        }
        let mut draft = Draft::default();
        let history = self.tracker.lock();
        let writers = history
            .replicas
            .iter()
            .filter_map(|replica| replica.producer.as_ref());
        let writer = writers
            .filter(|producer| !producer.vital)
            .map(|it| it.node.clone())
            .next();
        drop(history);
        draft
            .entry
            .needs
            .dependencies
            .extend(writer.map(|node| Dependency { node, vital: true }));
        draft.add_operand(&self.host.as_input());
        let outcome = draft.run_here(&HOST_LANE, Nature::Chore, || {
            // SAFETY: the host replica has this size, and no command is writing it.
            unsafe { self.host.as_ptr().copy_to_nonoverlapping(data, len) };
            Ok(())
        });
        HOST_LANE.retire();
        outcome.map(drop)
    }

    /// [`Self::read`] into a new vector.
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        let mut data = room_for(self.len())?;
        self.read(&mut data).map(|()| data)
    }
}

/// `memory` as users get it. The tracker's own replicas do not hold the tracker.
fn tracked(memory: &Memory, tracker: &Arc<Tracker>) -> Memory {
    if let Some(allocation) = &memory.allocation {
        allocation.buffer.get_or_init(|| Arc::downgrade(tracker));
    }
    let mut memory = memory.clone();
    memory.tracker = Some(tracker.clone());
    memory
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("len", &self.len()).finish()
    }
}
