//! Resampling, one output row and one block of channels at a time: input rows are blended first,
//! then pixels.

use std::sync::Arc;

use super::kernel::{Execution, Kernel, plan, require_f32_arithmetic, threads};
use super::matrix::{Matrix, Plane};
use super::simd::{for_vectors, multiversion};
use crate::compute::plan::{Plan, Request};
use crate::op::{self, Arg, ResamplingKind};
use crate::tensor::{DataType, TensorDesc};
use crate::{Error, Result};

/// The elements that one of a worker's rows should not pass, if fewer channels can prevent it.
const ROW_ELEMENTS: usize = 8 << 10;

/// One or two inputs, with their weights.
#[derive(Clone, Copy)]
struct Taps {
    first: usize,
    count: usize,
    weights: [f32; 2],
}

struct Resampling {
    src: TensorDesc,
    dst: TensorDesc,
    /// For each output along depth, height and width.
    taps: [Vec<Taps>; 3],
    channels: usize,
    workers: usize,
}

pub(super) fn prepare(request: &Request<'_>, op: &op::Resampling) -> Result<Arc<dyn Plan>> {
    let mut images = [op.src, op.dst].map(|image| image.to_5d());
    if op.kind == ResamplingKind::Nearest && images.map(|it| it.data_type()) == [DataType::S32; 2] {
        // Moved as floats, the bits stay as they are.
        images = images.map(|image| image.with_data_type(DataType::F32));
    } else {
        require_f32_arithmetic(request.op)?;
    }
    let [src, dst] = images;
    if dst.dims()[2..].iter().any(|&size| size > 1 << 24) {
        return Err(Error::unsupported(
            "its tables hold at most 16777216 outputs per axis",
        ));
    }
    let taps = [2, 3, 4].map(|axis| {
        let of_output = |output| {
            let mut taps = Taps {
                first: 0,
                count: 0,
                weights: [0.0; 2],
            };
            for (input, weight) in op.taps(output, src.dims()[axis], dst.dims()[axis]) {
                (taps.first, taps.weights[taps.count]) = (input - taps.count, weight as f32);
                taps.count += 1;
            }
            taps
        };
        (0..dst.dims()[axis]).map(of_output).collect()
    });
    let channels = (ROW_ELEMENTS / src.dims()[4].max(dst.dims()[4]) / 16 * 16)
        .max(16)
        .min(src.dims()[1]);
    plan(Resampling {
        src,
        dst,
        taps,
        channels,
        workers: threads(request),
    })
}

impl Resampling {
    /// The f32 of an input row, and of an output row.
    fn row_lengths(&self) -> [usize; 2] {
        [self.src, self.dst].map(|image| (image.dims()[4] * self.channels).next_multiple_of(16))
    }
}

impl Kernel for Resampling {
    fn workspace_bytes(&self) -> usize {
        let [input, output] = self.row_lengths();
        self.workers * 4 * (2 * input + output)
    }

    unsafe fn run(&self, execution: &Execution<'_>) {
        let &[images, channels, depth, height, width] = self.dst.dims() else {
            unreachable!("it has five dimensions")
        };
        let (blocks, [input_length, _]) = (channels.div_ceil(self.channels), self.row_lengths());
        let operands = [
            (self.src, execution.operand(Arg::SRC)),
            (self.dst, execution.operand(Arg::Dst)),
        ];
        execution.executor.parallel_for_workers(
            images * blocks * depth * height,
            |worker, task| {
                let (h, d) = (task % height, task / height % depth);
                let (channel, image) = (
                    task / (height * depth) % blocks * self.channels,
                    task / (height * depth * blocks),
                );
                let row = |side: usize, d, h| {
                    let (desc, start) = &operands[side];
                    let start =
                        start.at(desc.offset(&[image, channel, d, h]) * desc.data_type().size());
                    Matrix {
                        stored: desc.data_type().into(),
                        start,
                        steps: [desc.strides()[4], desc.strides()[1]],
                    }
                };
                let size = [self.src.dims()[4], self.channels.min(channels - channel)];
                let room = execution
                    .workspace
                    .at(worker * (self.workspace_bytes() / self.workers))
                    .cast::<f32>();
                let [blend, spare, result] =
                    [0, 1, 2].map(|i| Plane::dense(room.wrapping_add(i * input_length), size[1]));
                let (deep, high) = (self.taps[0][d], self.taps[1][h]);
                // SAFETY: the caller vouches for the tensors, and the rows fit the worker's room.
                unsafe {
                    let mut line = blend;
                    for (i, j) in (0..deep.count).flat_map(|i| (0..high.count).map(move |j| (i, j)))
                    {
                        let input = row(0, deep.first + i, high.first + j).view(size, spare.start);
                        if deep.count * high.count == 1 {
                            line = input;
                        } else {
                            add_weighted(
                                input,
                                deep.weights[i] * high.weights[j],
                                blend,
                                size,
                                i + j == 0,
                            );
                        }
                    }
                    let output = row(1, d, h);
                    let direct = output.as_plane(size[1]);
                    blend_pixels(line, &self.taps[2], direct.unwrap_or(result), size[1]);
                    if direct.is_none() {
                        output.write([width, size[1]], result);
                    }
                }
            },
        );
    }
}

multiversion! {
    unsafe fn add_weighted<V>(from: Plane, weight: f32, to: Plane, size: [usize; 2], first: bool) {
        for row in 0..size[0] {
            for_vectors!(V, size[1], |i, count| {
                let before = if first { V::zero() } else { V::load(to.row(row).add(i), count) };
                from.load::<V>(row, i, count).mul_add(V::splat(weight), before).store(to.row(row).add(i), count)
            });
        }
    }
}

multiversion! {
    unsafe fn blend_pixels<V>(from: Plane, pixels: &[Taps], to: Plane, channels: usize) {
        for (pixel, taps) in pixels.iter().enumerate() {
            for_vectors!(V, channels, |i, count| {
                let mut x = from.load::<V>(taps.first, i, count);
                if taps.count == 2 {
                    let next = from.load::<V>(taps.first + 1, i, count);
                    x = next.mul_add(V::splat(taps.weights[1]), x * V::splat(taps.weights[0]));
                }
                x.store(to.row(pixel).add(i), count)
            });
        }
    }
}
