//! Runs the tasks of a product. Every function asks what [`Kernel::run`](super::Kernel::run) asks.

use std::ops::Range;
use std::ptr::{null, null_mut};
use std::slice;

use super::super::kernel::{Address, Execution};
use super::super::matrix::Matrix;
use super::Product;
use super::blocking::Supply;
use super::classes::lowest_input;
use super::compact::Source;
use super::epilogue::Place;
use super::family::Shape;
use super::microkernel::{Channelwise, Job, Row};
use super::problem::{AXES, Fold, Problem, dot, unravel};
use super::room::{Current, Group};
use super::sliding::Line;
use super::sweep::sweep;
use crate::hal::cpu::Executor;
use crate::op::{Arg, PoolingKind};

/// How far ahead dense weights are fetched, in bytes.
const LOOKAHEAD: usize = 1024;

/// The weights of an average.
static ONES: [f32; 64] = [1.0; 64];

/// What the tasks of one execution share.
struct Tasks<'a> {
    product: &'a Product,
    execution: &'a Execution<'a>,
    src: Address,
    weights: Address,
    dst: Address,
    bias: Address,
    addend: Address,
    boxes: usize,
    groups_inside: bool,
    is_matrix: bool,
}

/// One box of one entry of the batch.
struct Cell {
    batch: [usize; AXES],
    first: [usize; AXES],
    size: [usize; AXES],
}

pub(super) unsafe fn run_all(product: &Product, execution: &Execution<'_>) {
    let Product {
        problem,
        blocking,
        room,
        epilogue,
        ..
    } = product;
    let executor = execution.executor.limited(blocking.workers);
    let workspace = |offset| Address(execution.workspace.at(offset));
    // SAFETY: the module's contract; the room has a part for each worker.
    unsafe {
        let weights = match (product.supply, &product.packed) {
            (Supply::Ones, _) => Address(ONES.as_ptr().cast_mut().cast()),
            (_, Some(packed)) => Address(packed.as_ptr().cast_mut()),
            (Supply::Shared, _) => {
                let packer = if product.packed_bytes() < 64 << 10 {
                    Executor::SEQ
                } else {
                    execution.executor
                };
                product.pack(
                    packer,
                    [execution.operand(Arg::Weights); 3],
                    workspace(room.packed),
                );
                workspace(room.packed)
            }
            _ => execution.operand(Arg::Weights),
        };
        let tasks = Tasks {
            product,
            execution,
            src: execution.operand(Arg::SRC),
            weights,
            dst: execution.operand(Arg::Dst),
            bias: epilogue.dense_bias(
                execution,
                problem,
                product.family.lane(),
                workspace(room.bias),
            ),
            addend: epilogue
                .addend
                .map_or(Address(null_mut()), |arg| execution.operand(arg)),
            boxes: blocking.counts.iter().product(),
            groups_inside: problem.grouped && problem.src.channel == 1,
            is_matrix: problem.is_matrix(),
        };
        for worker in 0..executor.threads() {
            workspace(worker * room.worker_bytes)
                .0
                .cast::<Current>()
                .write(Current::default());
        }
        let strips = blocking.panels.div_ceil(blocking.strip);
        executor.parallel_for_workers(problem.entries() * tasks.boxes * strips, |worker, task| {
            tasks.run(
                workspace(worker * room.worker_bytes),
                task / strips,
                task % strips,
            );
        });
    }
}

impl Tasks<'_> {
    unsafe fn run(&self, part: Address, index: usize, strip: usize) {
        let product = self.product;
        let Product {
            problem,
            blocking,
            room,
            family,
            epilogue,
            classes,
            ..
        } = product;
        // Groups share cache lines, so they take their turns on one box.
        let (entry, place) = match self.groups_inside {
            true => (index % problem.entries(), index / problem.entries()),
            false => (index / self.boxes, index % self.boxes),
        };
        let place = unravel(place, blocking.counts);
        let first: [usize; AXES] = std::array::from_fn(|axis| place[axis] * blocking.size[axis]);
        let size = std::array::from_fn(|axis| {
            blocking.size[axis].min(problem.axes[axis].output - first[axis])
        });
        let cell = Cell {
            batch: unravel(entry, problem.batch),
            first,
            size,
        };
        let (lane_bytes, width) = (family.lane().size(), family.width());
        // SAFETY: the module's contract; the part is this worker's alone.
        unsafe {
            let current = &mut *part.0.cast::<Current>();
            if let Some(staging) = &product.staging
                && current.staged.replace(index) != Some(index)
            {
                product.stage(
                    staging,
                    self.src,
                    cell.batch,
                    self.origin(first),
                    part.at(room.staged),
                );
            }
            // Without a window, boxes of one size have the same rows, counted from their corner.
            let (corner, listed) = match self.is_matrix {
                true => (first, [[0; AXES], size]),
                false => ([0; AXES], [first, size]),
            };
            if (0..AXES).any(|axis| {
                current.listed[0][axis] != listed[0][axis] || current.listed[1][axis] != size[axis]
            }) {
                self.list(part, current, listed);
            }
            let groups =
                slice::from_raw_parts(part.at(room.groups).cast::<Group>(), current.groups);
            let rows = slice::from_raw_parts(part.at(room.rows).cast::<Row>(), current.rows);
            let src = if product.staging.is_some() {
                part.at(room.staged)
            } else {
                self.src.at(problem.src.offset(cell.batch, corner, 0))
            };
            let dst = problem.dst.offset(cell.batch, corner, 0);
            let mut job = self.job();
            let panels = strip * blocking.strip..blocking.panels.min((strip + 1) * blocking.strip);
            let swept = product.supply.makes_sums();
            if product.supply == Supply::Swept {
                let weights = product.unpacked(self.weights.0, entry, panels.start);
                let columns = problem.columns.min(panels.end * width) - panels.start * width;
                sweep(
                    (src, family.src),
                    weights,
                    [problem.inputs, columns],
                    part.at(room.partials),
                );
            }
            for start in (0..product.steps).step_by(blocking.chunk) {
                job.steps = [start, product.steps.min(start + blocking.chunk)];
                let is_last = job.steps[1] == product.steps;
                job.resumes = start > 0 && !epilogue.adds_chunks || swept;
                job.suspends = !is_last;
                for panel in panels.clone() {
                    let ([columns, padded], column) = (product.panel_columns(panel), panel * width);
                    let (vectors, channel) = (
                        padded >> family.lanes.ilog2(),
                        column + usize::from(problem.grouped) * entry * problem.columns,
                    );
                    let held = if product.holds_strips() {
                        panel - panels.start
                    } else {
                        0
                    };
                    let optional = |start: *mut u8, offset| {
                        if start.is_null() {
                            null()
                        } else {
                            start.wrapping_add(offset).cast_const()
                        }
                    };
                    let in_dst = dst + column * problem.dst.stored.size();
                    job.src = src.wrapping_add(if family.shape == Shape::Channelwise {
                        column * family.src.size()
                    } else {
                        0
                    });
                    (job.lanes, job.line.columns) = (family.lanes + columns - padded, columns);
                    let stores = usize::from(epilogue.fused && !job.suspends);
                    job.dst_lines = stores * (columns * problem.dst.stored.size()).div_ceil(64);
                    let held = held * blocking.pixels() * width * lane_bytes;
                    job.partials = part.at(room.partials + held);
                    job.dst = if epilogue.fused {
                        self.dst.at(in_dst)
                    } else {
                        job.partials
                    };
                    job.addend = optional(self.addend.0, in_dst);
                    job.bias = optional(self.bias.0, channel * lane_bytes);
                    job.scales = epilogue
                        .scales
                        .as_ref()
                        .map_or(null(), |scales| scales.as_ptr().add(channel * lane_bytes));
                    self.supply(&mut job, part, entry, (panel, &panels), groups[0].rows);
                    if let Some(source) = self.compact(part).filter(|_| swept) {
                        product.stream(&source, [entry, panel], src, rows, job.partials);
                    }
                    if blocking.streams && panel + 1 == panels.end {
                        // The first panel of the next chunk follows.
                        let next = product
                            .unpacked(self.weights.0, entry, panels.start)
                            .at(job.steps[1], 0);
                        let distance = next.start.addr().wrapping_sub(job.weights.addr());
                        job.lookahead = if columns == padded { distance } else { 0 };
                    }

                    let mut rest = rows;
                    for group in groups {
                        let class = &classes.classes[group.class];
                        job.runs = if swept {
                            &[]
                        } else {
                            &classes.runs[class.runs.clone()]
                        };
                        if product.zero_point != 0 {
                            let starts = (product.steps + group.class) * padded * lane_bytes;
                            job.start =
                                self.weights.at(product.panel_offset(entry, panel) + starts);
                        }
                        match problem.fold {
                            Fold::Pool(PoolingKind::Average) => {
                                job.finish.scale = (class.taps.max(1) as f64).recip()
                            }
                            Fold::Pool(PoolingKind::AveragePadded) => {
                                job.finish.scale = (problem.taps() as f64).recip()
                            }
                            _ => {}
                        }
                        match product.sliding {
                            Some(slide) => slide(&mut job, &rest[..group.rows]),
                            // Rows this far apart share a few sets of the cache, so that each tile
                            // would fetch the next panel anew.
                            None if blocking.streams
                                && job.weights_step.is_multiple_of(2048)
                                && group.rows > family.height() + 1 =>
                            {
                                let (first, others) = rest[..group.rows].split_at(family.height());
                                family.run(vectors, &mut job, first);
                                job.lookahead = 0;
                                family.run(vectors, &mut job, others);
                            }
                            None => family.run(vectors, &mut job, &rest[..group.rows]),
                        }
                        (rest, job.upcoming_step) = (&rest[group.rows..], 0);
                    }
                    let mut sums = job.partials;
                    if epilogue.adds_chunks {
                        sums = part.at(room.totals + 2 * held);
                        let size = [rows.len(), columns];
                        add_chunk(sums.cast(), job.partials.cast(), size, width, start == 0);
                    }
                    if is_last && !epilogue.fused {
                        self.complete(&cell, sums, column, columns);
                    }
                }
            }
        }
    }

    fn compact(&self, part: Address) -> Option<Source<'_>> {
        self.product.compact.as_ref().map(|compact| Source {
            compact,
            packed: self.weights,
            execution: self.execution,
            room: part.at(self.product.room.tables).cast(),
        })
    }

    fn job(&self) -> Job<'_> {
        let Product {
            problem,
            family,
            epilogue,
            staging,
            src_strides,
            zero_point,
            ..
        } = self.product;
        let width = problem.axes[3];
        Job {
            line: Line {
                inputs: staging.map_or(width.input, |staging| staging.size[3]),
                outputs: width.output,
                pad: width.pad,
                src_step: src_strides[3],
                dst_step: match epilogue.fused {
                    true => problem.dst.pixel[3] * problem.dst.stored.size(),
                    false => family.width() * family.lane().size(),
                },
                zero_point: *zero_point as f32,
                columns: 0,
            },
            dst_lines: 0,
            src: null(),
            runs: &[],
            steps: [0; 2],
            weights: self.weights.0,
            weights_step: 0,
            lookahead: 0,
            upcoming: self.weights.0,
            upcoming_step: 0,
            channelwise: match problem.fold {
                Fold::MaxBytes { signed } => Channelwise::MaxBytes { signed },
                Fold::Pool(PoolingKind::Max) => Channelwise::Max(family.src),
                _ => Channelwise::Weighted(family.src),
            },
            lanes: 0,
            start: null(),
            partials: null_mut(),
            resumes: false,
            suspends: false,
            finish: epilogue.finish,
            scales: null(),
            bias: null(),
            addend: null(),
            dst: null_mut(),
        }
    }

    /// Points the job at the weights of its steps, which the first `rows` rows will fetch.
    #[inline]
    unsafe fn supply(
        &self,
        job: &mut Job<'_>,
        part: Address,
        entry: usize,
        (panel, strip): (usize, &Range<usize>),
        rows: usize,
    ) {
        let product = self.product;
        let ([columns, padded], [first, end]) = (product.panel_columns(panel), job.steps);
        let (lane_bytes, dots) = (
            product.family.packed_lane(),
            product.family.shape == Shape::Dots,
        );
        (job.weights_step, job.lookahead) =
            (lane_bytes * if dots { end } else { padded }, LOOKAHEAD);
        match product.supply {
            Supply::Ones | Supply::Swept | Supply::Streamed => job.weights_step = 0,
            Supply::Packed | Supply::Shared => {
                job.weights = self
                    .weights
                    .at(product.panel_offset(entry, panel) + first * job.weights_step);
                let tiles = rows / product.family.height();
                if tiles >= 3 {
                    let (panel, first) = match panel + 1 < strip.end {
                        true => (panel + 1, first),
                        false if end < product.steps => (strip.start, end),
                        false => (panel + 1, 0),
                    };
                    job.upcoming = self.weights.0.wrapping_add(
                        product.panel_offset(entry, panel) + first * job.weights_step,
                    );
                    job.upcoming_step = (job.weights_step / tiles).min(64);
                }
            }
            Supply::InPlace if columns == padded => {
                let weights = product.unpacked(self.weights.0, entry, panel);
                (job.weights, job.weights_step) = (
                    weights.at(first, 0).start,
                    weights.steps[usize::from(dots)] * weights.stored.size(),
                );
                job.lookahead = match dots {
                    // While the weights stream in from afar, the next panel follows soon. One
                    // line ahead would be too near: rows seldom start with a line.
                    false if product.blocking.streams => (padded * lane_bytes).max(128),
                    false => 4 * job.weights_step,
                    true if job.weights_step <= 2048 => 2 * padded * job.weights_step,
                    true => LOOKAHEAD,
                };
            }
            Supply::Chunks if product.panels_at_once() > 1 => {
                let (count, apart) = (product.panels_at_once(), product.chunk_bytes());
                let (place, to) = ((panel - strip.start) % count, part.at(product.room.chunk));
                job.weights = to.wrapping_add(place * apart);
                if place == 0 {
                    let (weights, panels) = (
                        product.unpacked(self.weights.0, entry, panel),
                        panel..strip.end.min(panel + count),
                    );
                    // SAFETY: the module's contract.
                    unsafe { product.pack_together(weights, panels, first..end, to, apart) };
                }
            }
            Supply::InPlace | Supply::Chunks | Supply::Expanded => {
                let [chunk, tables] =
                    [product.room.chunk, product.room.tables].map(|at| part.at(at).cast());
                job.weights = part.at(product.room.chunk);
                // SAFETY: the module's contract.
                unsafe {
                    match (self.compact(part), &product.problem.small) {
                        (Some(source), _) => {
                            product.expand(&source, [entry, panel], first..end, chunk)
                        }
                        (None, Some(small)) => product.unpack_small(
                            self.execution,
                            small,
                            [entry, panel],
                            first..end,
                            [chunk, tables],
                        ),
                        (None, None) => {
                            let weights = product.unpacked(self.weights.0, entry, panel);
                            product.pack_steps(weights, panel, first..end, chunk.cast())
                        }
                    }
                }
            }
        }
    }

    /// The first input in the copy for a box that starts at this pixel.
    fn origin(&self, first: [usize; AXES]) -> [usize; AXES] {
        let Problem {
            axes, transposed, ..
        } = self.product.problem;
        std::array::from_fn(|axis| lowest_input(axes[axis], first[axis], transposed))
    }

    /// Lists the rows of a box class by class.
    unsafe fn list(&self, part: Address, current: &mut Current, [first, size]: [[usize; AXES]; 2]) {
        let Product {
            problem,
            room,
            family,
            epilogue,
            classes,
            src_strides,
            staging,
            ..
        } = self.product;
        let origin = staging.map_or([0; AXES], |_| self.origin(first));
        let [_, depth, height, width] = size;
        let partial_strides = [depth * height * width, height * width, width, 1]
            .map(|pixels| pixels * family.width() * family.lane().size());
        let dst_strides = problem
            .dst
            .pixel
            .map(|stride| stride * problem.dst.stored.size());
        (current.listed, current.groups, current.rows) = ([first, size], 0, 0);
        for (class, spans) in classes.classes.iter().map(|class| class.spans).enumerate() {
            let spans: [_; AXES] = std::array::from_fn(|axis| {
                classes.clip(spans[axis], axis, first[axis]..first[axis] + size[axis])
            });
            let counts = spans.map(|span| span.count);
            let rows = counts.iter().product();
            if rows == 0 {
                continue;
            }
            // A class without taps reads nothing, and may lie outside the copy.
            let inputs = std::array::from_fn(|axis| spans[axis].input.saturating_sub(origin[axis]));
            let partial = dot(
                std::array::from_fn(|axis| spans[axis].output - first[axis]),
                partial_strides,
            );
            let dst = if epilogue.fused {
                dot(spans.map(|span| span.output), dst_strides)
            } else {
                partial
            };
            let start = [dot(inputs, *src_strides), dst, partial];
            let steps: [[usize; 3]; AXES] = std::array::from_fn(|axis| {
                let (input, output) = (classes.input_steps[axis], classes.output_steps[axis]);
                let dst_stride = if epilogue.fused {
                    dst_strides[axis]
                } else {
                    partial_strides[axis]
                };
                [
                    src_strides[axis].wrapping_mul(input),
                    dst_stride.wrapping_mul(output),
                    partial_strides[axis] * output,
                ]
            });
            let along = |start: [usize; 3], axis: usize| {
                (0..counts[axis]).map(move |i| {
                    [0, 1, 2]
                        .map(|part| start[part].wrapping_add(steps[axis][part].wrapping_mul(i)))
                })
            };
            // SAFETY: the room holds a row for each pixel of a box, and a group for each class in it.
            unsafe {
                part.at(room.groups)
                    .cast::<Group>()
                    .add(current.groups)
                    .write(Group { class, rows });
                let mut row = part.at(room.rows).cast::<Row>().add(current.rows);
                for image in along(start, 0) {
                    for plane in along(image, 1) {
                        for line in along(plane, 2) {
                            for [src, dst, partial] in along(line, 3) {
                                row.write(Row { src, dst, partial });
                                row = row.add(1);
                            }
                        }
                    }
                }
            }
            (current.groups, current.rows) = (current.groups + 1, current.rows + rows);
        }
    }

    /// Takes a panel's sums through the epilogue, line by line.
    unsafe fn complete(&self, cell: &Cell, partials: *mut u8, column: usize, columns: usize) {
        let Product {
            problem,
            family,
            epilogue,
            ..
        } = self.product;
        let sums = Matrix {
            stored: epilogue.sums(family),
            start: partials,
            steps: [family.width(), 1],
        };
        let [images, depth, height, width] = cell.size;
        for line in 0..images * depth * height {
            let within = unravel(line, [images, depth, height, 1]);
            let place = Place {
                batch: cell.batch,
                pixel: std::array::from_fn(|axis| cell.first[axis] + within[axis]),
                column,
            };
            // SAFETY: the module's contract.
            unsafe {
                epilogue.apply(
                    self.execution,
                    problem,
                    place,
                    sums.at(line * width, 0),
                    [width, columns],
                )
            };
        }
    }
}

/// Adds rows of s32 sums, `width` apart, to their totals. A chunk is far too short to overflow.
unsafe fn add_chunk(
    totals: *mut f64,
    sums: *const i32,
    size: [usize; 2],
    width: usize,
    is_first: bool,
) {
    for start in (0..size[0]).map(|row| row * width) {
        for at in start..start + size[1] {
            // SAFETY: the module's contract.
            unsafe {
                let before = if is_first { 0.0 } else { totals.add(at).read() };
                totals
                    .add(at)
                    .write(before + f64::from(sums.add(at).read()));
            }
        }
    }
}
