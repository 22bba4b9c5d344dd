//! Memory, and the table that finds the allocation behind any pointer.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use super::buffer::Tracker;
use super::lock;
use super::turns::{Access, Claims, Turns, Use};
use crate::hal::driver::{Block, Handle, Span};
use crate::hal::sync::Once;
use crate::{Context, Error, MemoryKind, Result};

/// Each allocation's end and record, by its start.
type Table = BTreeMap<usize, (usize, Weak<Allocation>)>;
static TABLE: Mutex<Table> = Mutex::new(BTreeMap::new());

pub(super) struct Allocation {
    pub(super) block: Arc<dyn Block>,
    /// None for a buffer's copy on the host.
    context: Option<Context>,
    kind: MemoryKind,
    pub(super) len: usize,
    /// The buffer that this is a copy of.
    pub(super) buffer: Once<Weak<Tracker>>,
    /// None for private memory, which is not in the table either.
    turns: Option<Arc<Turns>>,
    /// Whether someone may know its address through a read-only handle alone.
    was_read_only: AtomicBool,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.turns.is_some() {
            lock(&TABLE).remove(&self.block.address());
        }
    }
}

/// A range of bytes in an allocation, or in plain host memory.
///
/// Clones and slices share the allocation. It is freed when they are all gone and the commands
/// that use it have finished. Order the commands that use the same bytes, by their queue, by
/// events or by a [`Buffer`](crate::Buffer). Copies, fills and primitives that would clash
/// otherwise run one after another, in any order.
#[derive(Clone)]
pub struct Memory {
    pub(super) allocation: Option<Arc<Allocation>>,
    pub(super) tracker: Option<Arc<Tracker>>,
    address: usize,
    len: usize,
    pub(super) read_only: bool,
}

impl Memory {
    pub(super) fn register(
        block: Arc<dyn Block>,
        context: Option<Context>,
        kind: MemoryKind,
        len: usize,
    ) -> Result<Self> {
        let address = block.address();
        let end = address
            .checked_add(len.max(1))
            .ok_or_else(|| overflow(address, len))?;
        let mut table = lock(&TABLE);
        if table
            .range(..end)
            .next_back()
            .is_some_and(|(_, (known, _))| *known > address)
        {
            return Err(Error::invalid(format!(
                "the memory at {address:#x} is already primula's"
            )));
        }
        let turns = Turns::new(context.as_ref().and_then(Context::driver_home));
        let memory = Self::whole(block, context, kind, len, Some(Arc::new(turns)));
        let allocation = memory.allocation.as_ref().map(Arc::downgrade);
        table.insert(address, (end, allocation.unwrap_or_default()));
        Ok(memory)
    }

    /// Device memory that no pointer leads to, so that nobody else can change it. Its owner
    /// orders its uses.
    pub(super) fn private(block: Arc<dyn Block>, context: Option<Context>, len: usize) -> Self {
        Self::whole(block, context, MemoryKind::Device, len, None)
    }

    fn whole(
        block: Arc<dyn Block>,
        context: Option<Context>,
        kind: MemoryKind,
        len: usize,
        turns: Option<Arc<Turns>>,
    ) -> Self {
        Self {
            address: block.address(),
            allocation: Some(Arc::new(Allocation {
                block,
                context,
                kind,
                len,
                buffer: Once::new(),
                turns,
                was_read_only: AtomicBool::new(false),
            })),
            tracker: None,
            len,
            read_only: false,
        }
    }

    /// The rest of the allocation that `pointer` points into, or `None` for plain host memory.
    ///
    /// A pointer does not say which handle it came from. So the result is read-only once
    /// [`Self::read_only`] has been called on any part of the allocation.
    pub fn find(pointer: *const u8) -> Option<Self> {
        let mut memory = Self::look_up(pointer)?;
        memory.read_only = memory.allocation.as_ref()?.was_read_only.load(Relaxed);
        Some(memory)
    }

    pub(crate) fn look_up(pointer: *const u8) -> Option<Self> {
        let address = pointer.addr();
        let table = lock(&TABLE);
        let (start, (_, allocation)) = table
            .range(..=address)
            .next_back()
            .filter(|(_, (end, _))| address < *end)?;
        let (offset, allocation) = (address - start, allocation.upgrade()?);
        drop(table);
        let tracker = allocation.buffer.get().and_then(Weak::upgrade);
        let len = allocation.len - offset;
        Some(Self {
            allocation: Some(allocation),
            tracker,
            address,
            len,
            read_only: false,
        })
    }

    /// The `bytes` at `pointer`, which may be in an allocation or be plain host memory.
    ///
    /// # Errors
    /// When the range is null, overflows, or runs past the end of its allocation.
    ///
    /// # Safety
    /// Plain host memory must stay valid, and otherwise untouched, while the result or any command
    /// given it uses it, and the caller must order the commands and views that would clash in it.
    /// It may be read-only if nothing writes to it.
    pub unsafe fn from_raw(pointer: *const u8, bytes: usize) -> Result<Self> {
        let address = pointer.expose_provenance();
        match Self::look_up(pointer) {
            Some(rest) if bytes <= rest.len => Ok(Self { len: bytes, ..rest }),
            Some(rest) => Err(Error::invalid(format!(
                "{bytes} bytes are needed at {pointer:p}, but its allocation ends after {}",
                rest.len
            ))),
            None if pointer.is_null() && bytes > 0 => Err(Error::invalid("the pointer is null")),
            None if isize::try_from(bytes).is_err() || address.checked_add(bytes).is_none() => {
                Err(overflow(address, bytes))
            }
            None => Ok(Self {
                allocation: None,
                tracker: None,
                address,
                len: bytes,
                read_only: false,
            }),
        }
    }

    /// Its size in bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A range of its bytes.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        if start > end || end > self.len {
            let len = self.len;
            return Err(Error::invalid(format!(
                "bytes {start}..{end} are not within {len} bytes"
            )));
        }
        Ok(Self {
            address: self.address + start,
            len: end - start,
            ..self.clone()
        })
    }

    /// The same bytes, with a promise that commands only read them. Readers of a
    /// [`Buffer`](crate::Buffer) run side by side, and leave its other copies valid.
    pub fn read_only(&self) -> Self {
        if let Some(allocation) = &self.allocation {
            allocation.was_read_only.store(true, Relaxed);
        }
        self.as_input()
    }

    /// [`Self::read_only`], for a handle that stays inside primula.
    pub(crate) fn as_input(&self) -> Self {
        Self {
            read_only: true,
            ..self.clone()
        }
    }

    /// Its address. The host may follow it only if [`Self::is_host_accessible`].
    #[inline]
    pub fn as_ptr(&self) -> *mut u8 {
        Handle(self.address).get()
    }

    /// How it was allocated; `None` for memory of no context.
    pub fn kind(&self) -> Option<MemoryKind> {
        self.context()
            .and(self.allocation.as_ref())
            .map(|allocation| allocation.kind)
    }

    /// The context, and so the device, that it belongs to; `None` for plain host memory.
    pub fn context(&self) -> Option<&Context> {
        self.allocation.as_ref()?.context.as_ref()
    }

    /// Whether the host can read and write it directly.
    pub fn is_host_accessible(&self) -> bool {
        self.kind() != Some(MemoryKind::Device)
            || self
                .context()
                .is_none_or(|context| context.driver().is_none())
    }

    /// Drops the memory, but frees it only after all work submitted so far that could reach it.
    /// That work may do so through pointers that the runtime never saw.
    pub(crate) fn free_when_idle(self) {
        if let (Some(context), Some(block)) = (self.context(), self.block()) {
            let within_reach = if self.is_host_accessible() {
                Context::all()
            } else {
                vec![context.clone()]
            };
            within_reach
                .iter()
                .for_each(|context| context.hold_until_idle(block));
        }
    }

    pub(super) fn turns(&self) -> Option<&Arc<Turns>> {
        self.allocation.as_ref()?.turns.as_ref()
    }

    pub(super) fn addresses(&self) -> Range<usize> {
        self.address..self.address + self.len
    }

    /// Adds the turn that a command needs to read it or, unless it is read-only, to write it.
    pub(super) fn claim(&self, claims: &mut Claims) {
        let access = match self.read_only {
            true => Access::Read,
            false => Access::Write,
        };
        if let Some(turns) = self.turns() {
            let bytes = self.addresses();
            claims.add(turns, Use { bytes, access });
        }
    }

    pub(super) fn block(&self) -> Option<&Arc<dyn Block>> {
        self.allocation.as_ref().map(|allocation| &allocation.block)
    }

    /// The memory as the driver of `context` sees it: its own, or the host's.
    pub(super) fn span(&self, context: &Context) -> Span {
        let block = self
            .block()
            .filter(|_| self.context() == Some(context))
            .cloned();
        Span {
            block,
            address: self.address,
            len: self.len,
        }
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.address < other.address + other.len && other.address < self.address + self.len
    }

    pub(crate) fn require_writable(&self) -> Result<()> {
        if self.read_only {
            return Err(Error::invalid("the destination is read-only"));
        }
        Ok(())
    }

    /// Where it is, for messages.
    pub(crate) fn whereabouts(&self) -> String {
        match (self.kind(), self.context()) {
            (Some(kind), Some(context)) => format!("{kind} memory in {context:?}"),
            _ => "plain host memory".into(),
        }
    }
}

fn overflow(address: usize, bytes: usize) -> Error {
    Error::invalid(format!("a size of {bytes} bytes at {address:#x} overflows"))
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} bytes at {:#x}, {}",
            self.len,
            self.address,
            self.whereabouts()
        )
    }
}
