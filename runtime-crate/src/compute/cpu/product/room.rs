//! The layout of a product's workspace.

use super::Product;
use super::blocking::Supply;
use super::family::Shape;
use super::microkernel::Row;
use super::problem::AXES;
use crate::{Error, Result};

/// Offsets in the workspace, which starts with a part for each worker.
#[derive(Default)]
pub(super) struct Room {
    pub groups: usize,
    pub rows: usize,
    pub staged: usize,
    pub chunk: usize,
    /// The scales and zero points of a panel.
    pub tables: usize,
    pub partials: usize,
    /// The partial sums of all chunks so far, in f64.
    pub totals: usize,
    pub worker_bytes: usize,
    pub bias: usize,
    pub packed: usize,
    pub bytes: usize,
}

/// The start of a worker's part: what its copy of `src` and its rows are of.
#[derive(Default)]
pub(super) struct Current {
    pub staged: Option<usize>,
    /// The first pixel and the size of a box.
    pub listed: [[usize; AXES]; 2],
    pub groups: usize,
    pub rows: usize,
}

/// The pixels of one class in a box.
#[derive(Clone, Copy)]
pub(super) struct Group {
    pub class: usize,
    pub rows: usize,
}

impl Product {
    /// The room for one chunk of one panel. An odd number of lines keeps several in different sets.
    pub(super) fn chunk_bytes(&self) -> usize {
        (self.blocking.chunk * self.family.width() * self.family.lane().size()).next_multiple_of(64)
            | 64
    }

    /// Whether the sums of all panels of a strip are in the workspace at once.
    pub(super) fn holds_strips(&self) -> bool {
        self.blocking.chunk < self.steps || self.supply == Supply::Swept
    }
}

impl Room {
    pub fn new(product: &Product, staged_bytes: usize) -> Result<Self> {
        let Product {
            blocking,
            family,
            epilogue,
            supply,
            ..
        } = product;
        let (pixels, row_bytes) = (blocking.pixels(), family.width() * family.lane().size());
        let mut end = size_of::<Current>().next_multiple_of(64);
        let take = |end: &mut usize, bytes: usize| {
            std::mem::replace(end, end.saturating_add(bytes).saturating_add(63) & !63)
        };
        let packs =
            supply.is_by_chunks() || (*supply == Supply::InPlace && family.shape == Shape::Outer);
        let panels_held = if product.holds_strips() {
            blocking.strip
        } else {
            usize::from(!epilogue.fused || supply.makes_sums())
        };
        let mut room = Self {
            groups: take(
                &mut end,
                pixels.min(product.classes.classes.len()) * size_of::<Group>(),
            ),
            rows: take(&mut end, pixels * size_of::<Row>()),
            staged: take(&mut end, staged_bytes),
            chunk: take(
                &mut end,
                usize::from(packs) * product.panels_at_once() * product.chunk_bytes(),
            ),
            tables: take(&mut end, product.groups_bytes()),
            partials: take(&mut end, panels_held * pixels * row_bytes),
            totals: take(
                &mut end,
                usize::from(epilogue.adds_chunks) * 2 * panels_held * pixels * row_bytes,
            ),
            worker_bytes: end,
            ..Self::default()
        };
        end = end.saturating_mul(blocking.workers);
        room.bias = take(
            &mut end,
            epilogue.bias_bytes(&product.problem, family.lane()),
        );
        room.packed = take(
            &mut end,
            if *supply == Supply::Shared {
                product.packed_bytes()
            } else {
                0
            },
        );
        room.bytes = end;
        match isize::try_from(end) {
            Ok(_) => Ok(room),
            Err(_) => Err(Error::out_of_memory("the size of the workspace overflows")),
        }
    }
}
