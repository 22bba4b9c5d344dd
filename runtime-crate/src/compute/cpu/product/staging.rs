//! Copies the inputs of a box, where the microkernels cannot read them in place.

use super::super::blocks::{Axis, Conversion};
use super::super::kernel::Address;
use super::Product;
use super::problem::{AXES, dot, unravel};

/// A task's copy of its inputs, with dense channels of the microkernel's type.
#[derive(Clone, Copy)]
pub(super) struct Staging {
    pub size: [usize; AXES],
    /// With zeros up to a whole step.
    pub channels: usize,
    /// Added to each element.
    pub shift: i32,
}

impl Product {
    /// Copies the inputs from `origin` on.
    pub(super) unsafe fn stage(
        &self,
        staging: &Staging,
        src: Address,
        batch: [usize; AXES],
        origin: [usize; AXES],
        to: *mut u8,
    ) {
        let Product {
            problem,
            family,
            src_strides,
            ..
        } = self;
        let axes: [Axis<2>; AXES + 1] = std::array::from_fn(|axis| match problem.axes.get(axis) {
            Some(whole) => Axis {
                size: staging.size[axis].min(whole.input - origin[axis]),
                strides: [
                    src_strides[axis] / family.src.size(),
                    problem.src.pixel[axis],
                ],
            },
            None => Axis {
                size: problem.inputs,
                strides: [1, problem.src.channel],
            },
        });
        if axes.iter().any(|axis| axis.size == 0) {
            return;
        }
        let conversion = Conversion {
            to: family.src,
            from: problem.src.stored,
            shift: staging.shift as f32,
        };
        // SAFETY: the module's contract.
        unsafe {
            let is_rgb = [
                problem.inputs,
                staging.channels,
                problem.src.channel,
                problem.src.pixel[3],
            ] == [3, 4, 1, 3];
            if is_rgb && family.src == problem.src.stored {
                let lines = [axes[0].size, axes[1].size, axes[2].size, 1];
                for line in (0..lines.iter().product()).map(|index| unravel(index, lines)) {
                    let pixel = std::array::from_fn(|axis| origin[axis] + line[axis]);
                    let (from, to) = (
                        src.at(problem.src.offset(batch, pixel, 0)),
                        to.add(dot(line, *src_strides)),
                    );
                    match family.src.size() {
                        1 => add_channel::<4>(from, to, axes[3].size),
                        _ => add_channel::<8>(from, to, axes[3].size),
                    }
                }
                return;
            }
            if staging.channels > problem.inputs {
                to.write_bytes(0, staging.size[0] * src_strides[0]);
            }
            conversion.run(
                &axes,
                Address(to),
                Address(src.at(problem.src.offset(batch, origin, 0))),
            );
        }
    }
}

/// Copies `pixels` of three channels each to `BYTES` each, with a fourth channel of zero.
unsafe fn add_channel<const BYTES: usize>(from: *const u8, to: *mut u8, pixels: usize) {
    let step = BYTES / 4 * 3;
    // SAFETY: the caller vouches for the pixels; only those before the last read into the next.
    unsafe {
        for pixel in 0..pixels {
            let (from, mut word) = (from.add(pixel * step), [0; 8]);
            match pixel + 1 < pixels {
                true => word.as_mut_ptr().copy_from_nonoverlapping(from, BYTES),
                false => word.as_mut_ptr().copy_from_nonoverlapping(from, step),
            }
            let word = (u64::from_le_bytes(word) & ((1 << (8 * step)) - 1)).to_le_bytes();
            to.add(pixel * BYTES)
                .copy_from_nonoverlapping(word.as_ptr(), BYTES);
        }
    }
}
