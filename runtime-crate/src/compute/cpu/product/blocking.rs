//! Cuts a problem into tasks, by rules on its shape and the size of the cache.
//!
//! A task is a box of pixels times a strip of panels. It walks the steps in chunks, so that the
//! weights in use stay in the second-level cache while the pixels pass.

use super::super::arch::second_level_cache;
use super::classes::reach;
use super::family::{Family, Shape};
use super::problem::{AXES, Problem};

/// Multiply instructions that pay for waking other threads.
const PARALLEL_WORK: usize = 8_000;
/// Multiply instructions that pay for a task's bookkeeping.
const TASK_WORK: usize = 20_000;
const MAX_PIXELS: usize = 1200;
/// A box is halved until the copy of its inputs is at most this large, or it is one tile.
const MAX_STAGED_BYTES: usize = 2 << 20;

/// Where the microkernels find the weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Supply {
    /// Packed before any execution.
    Packed,
    /// Packed into the workspace at the start of each execution.
    Shared,
    /// Each task packs the chunk that it is about to use.
    Chunks,
    /// Compact, and each task expands the chunk that it is about to use.
    Expanded,
    /// Compact, and decoded in registers for a few pixels.
    Streamed,
    /// Read where they are; only a ragged last panel is packed.
    InPlace,
    /// Read where they are, row after row, for a single pixel.
    Swept,
    /// Pooling has none.
    Ones,
}

impl Supply {
    pub fn is_by_chunks(self) -> bool {
        matches!(self, Self::Chunks | Self::Expanded)
    }

    /// Whether the sums are made elsewhere, and the microkernels only finish them.
    pub fn makes_sums(self) -> bool {
        matches!(self, Self::Swept | Self::Streamed)
    }
}

pub(super) struct Blocking {
    /// The outputs of a whole box, and the number of boxes, along each axis.
    pub size: [usize; AXES],
    pub counts: [usize; AXES],
    pub panels: usize,
    /// The panels of a whole strip.
    pub strip: usize,
    /// The steps of a whole chunk.
    pub chunk: usize,
    pub workers: usize,
    /// Whether the weights are read in place from beyond the cache, in short chunks.
    pub streams: bool,
}

impl Blocking {
    /// `staged_bytes` are those of one pixel of the copy of `src`, or zero.
    pub fn new(
        problem: &Problem,
        family: &Family,
        supply: Supply,
        steps: usize,
        staged_bytes: usize,
        threads: usize,
    ) -> Self {
        let (cache, pixels, entries) = (second_level_cache(), problem.pixels(), problem.entries());
        let (panels, row_bytes) = (
            problem.columns.div_ceil(family.width()),
            family.width() * family.lane().size(),
        );
        let per_vector = if family.shape == Shape::Dots {
            steps.div_ceil(8)
        } else {
            steps
        };
        let pixel_work = (per_vector + 8).saturating_mul(problem.columns.div_ceil(family.lanes));
        // A few pixels take as long as the weights need to arrive.
        let work = pixel_work.saturating_mul((pixels + 2) * entries);
        let threads = threads.min(work / PARALLEL_WORK).max(1);

        let weights_bytes = (steps * row_bytes).saturating_mul(panels);
        let streams = supply == Supply::InPlace
            && weights_bytes > cache / 2
            && problem.weights_input > family.width();
        let most_steps = match family.shape {
            _ if supply.makes_sums() => steps,
            Shape::Outer if streams => ((16 << 10) / row_bytes).min(256),
            Shape::Outer if row_bytes < 256 => 384,
            Shape::Outer => cache * 3 / 8 / row_bytes,
            _ => steps,
        };
        let chunks = steps.div_ceil(most_steps);
        let chunk = steps.div_ceil(chunks);

        let src_bytes = problem.inputs * family.src.size();
        let mut most = match family.shape {
            _ if problem.grouped
                && entries > 1
                && weights_bytes.saturating_mul(entries) <= cache / 2 =>
            {
                240
            }
            Shape::Channelwise if problem.taps() > 1 => {
                (cache / 8 / src_bytes).max(problem.axes[3].output)
            }
            Shape::Dots if weights_bytes < cache / 2 => 48,
            _ if supply.is_by_chunks() && row_bytes == 256 => MAX_PIXELS,
            _ if weights_bytes <= cache / 2 && problem.taps() == 1 && !supply.is_by_chunks() => {
                ((32 << 10) / (src_bytes + problem.columns * problem.dst.stored.size()))
                    .clamp(120, 480)
                    / 30
                    * 30
            }
            _ => (cache / 2 / src_bytes.min(chunk * family.lane().size())).max(192),
        }
        .min(MAX_PIXELS);
        // Threads share the larger of `src` and the weights, so that only the smaller is read twice.
        let wanted = if threads == 1 || entries >= 4 * threads {
            1
        } else if work / threads < 16 * PARALLEL_WORK || streams || supply == Supply::Swept {
            // Narrow strips of weights that stream in would be too short for the prefetchers.
            threads
        } else {
            4 * threads
        };
        let by_pixels =
            supply != Supply::Streamed && (panels < wanted || pixels * src_bytes > weights_bytes);
        let (size, counts) = loop {
            let (size, counts) = boxes(
                problem,
                most,
                family.height(),
                if by_pixels && wanted > 1 { threads } else { 1 },
            );
            let inputs =
                (0..AXES).map(|axis| reach(problem.axes[axis], size[axis], problem.transposed));
            let held: usize = size.iter().product();
            let too_few = by_pixels
                && entries * counts.iter().product::<usize>() * panels < wanted
                && held > 8 * family.height();
            if most <= family.height()
                || (!too_few
                    && inputs.fold(staged_bytes, usize::saturating_mul) <= MAX_STAGED_BYTES)
            {
                break (size, counts);
            }
            most = most.min(held).div_ceil(2);
        };

        let (held, all_boxes) = (
            size.iter().product::<usize>(),
            entries * counts.iter().product::<usize>(),
        );
        let most_panels = match family.shape {
            _ if supply == Supply::Swept => (16 << 10) / row_bytes,
            // A thread that wakes late leaves its second strip to the others.
            _ if supply == Supply::Streamed => panels.div_ceil(wanted.max(2 * threads)),
            Shape::Outer if streams => (cache / 8 / (held * row_bytes)).max(1),
            Shape::Outer if chunks > 1 => {
                (256 / row_bytes).max(if row_bytes < 256 { 8 } else { 1 })
            }
            _ if threads == 1 => (cache / 4 / (held * row_bytes)).max(1),
            _ => TASK_WORK.div_ceil((pixel_work / panels).max(1).saturating_mul(held + 2)),
        };
        let mut strips = panels.div_ceil(most_panels);
        if all_boxes < wanted && (all_boxes * strips) % threads != 0 {
            strips = strips.next_multiple_of(threads);
        }
        let strip = panels.div_ceil(strips);
        Self {
            size,
            counts,
            panels,
            strip,
            chunk,
            streams,
            workers: threads.min(all_boxes * panels.div_ceil(strip)),
        }
    }

    pub fn pixels(&self) -> usize {
        self.size.iter().product()
    }
}

/// Even boxes of about `most` pixels, whole along the inner axes. The axis that is cut gets a
/// multiple of `shares` boxes, and of `height` outputs in each where it can.
fn boxes(
    problem: &Problem,
    mut most: usize,
    height: usize,
    mut shares: usize,
) -> ([usize; AXES], [usize; AXES]) {
    let (outputs, mut size, mut counts) = (problem.outputs(), [1; AXES], problem.outputs());
    for axis in (0..AXES).rev().filter(|&axis| outputs[axis] > 1) {
        let outermost = outputs[..axis].iter().all(|&output| output == 1);
        let mut count = outputs[axis].div_ceil(most.max(1));
        if count > 1 || outermost {
            (count, shares) = (count.next_multiple_of(shares), 1);
        }
        size[axis] = outputs[axis].div_ceil(count);
        if axis == 3 && count > 1 {
            size[axis] = size[axis].next_multiple_of(height).min(outputs[axis]);
        }
        counts[axis] = outputs[axis].div_ceil(size[axis]);
        most = if counts[axis] == 1 {
            most / size[axis]
        } else {
            1
        };
    }
    (size, counts)
}
