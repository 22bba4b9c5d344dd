//! Sorts pixels into classes that meet the input with the same taps.
//!
//! Within a class every tap lies at a fixed distance from the pixel's first input. So padding is
//! never copied or multiplied, and a deconvolution is a few convolutions.

use std::ops::Range;

use super::microkernel::Run;
use super::problem::{AXES, dot, plain_axis, unravel};
use crate::op::SpatialAxis;
use crate::{Error, Result};

/// Bounds the tables, and the time to make them.
const MAX_TAPS: usize = 1 << 24;

/// Evenly spaced outputs of one axis that have the same taps.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub output: usize,
    /// The lowest input of the first output.
    pub input: usize,
    pub count: usize,
    first_tap: usize,
    taps: usize,
}

#[derive(Clone)]
pub(super) struct Class {
    pub spans: [Span; AXES],
    pub runs: Range<usize>,
    pub taps: usize,
}

pub(super) struct Classes {
    pub classes: Vec<Class>,
    pub runs: Vec<Run>,
    /// Between neighbours in a span.
    pub output_steps: [usize; AXES],
    pub input_steps: [usize; AXES],
}

impl Classes {
    /// `strides` are those of the pixels of `src` in bytes. Each tap is `steps` steps of the
    /// microkernel, which covers `step_bytes` of `src` with each, or cannot join taps if that is none.
    pub fn new(
        axes: [SpatialAxis; AXES],
        transposed: bool,
        strides: [usize; AXES],
        steps: usize,
        step_bytes: Option<usize>,
    ) -> Result<Self> {
        if axes.iter().all(|axis| *axis == plain_axis(axis.output)) {
            let spans = axes.map(|axis| Span {
                output: 0,
                input: 0,
                count: axis.output,
                first_tap: 0,
                taps: 1,
            });
            let (classes, runs) = (
                vec![Class {
                    spans,
                    runs: 0..1,
                    taps: 1,
                }],
                vec![Run {
                    src: 0,
                    first: 0,
                    end: steps,
                }],
            );
            return Ok(Self {
                classes,
                runs,
                output_steps: [1; AXES],
                input_steps: [1; AXES],
            });
        }
        let spans = axes.map(|axis| spans(axis, transposed));
        let taps = spans
            .iter()
            .map(|spans| spans.iter().map(|span| span.taps.max(1)).sum::<usize>());
        if taps.fold(1, usize::saturating_mul) > MAX_TAPS {
            return Err(Error::unsupported(format!(
                "its tables hold at most {MAX_TAPS} taps"
            )));
        }
        let (counts, mut runs) = (spans.each_ref().map(Vec::len), Vec::<Run>::new());
        let class = |index| {
            let (place, start) = (unravel(index, counts), runs.len());
            let spans: [Span; AXES] = std::array::from_fn(|axis| spans[axis][place[axis]]);
            let taps: [Vec<_>; AXES] = std::array::from_fn(|axis| {
                axes[axis].taps(spans[axis].output, transposed).collect()
            });
            let sizes = spans.map(|span| span.taps);
            for place in (0..sizes.iter().product()).map(|index| unravel(index, sizes)) {
                let src = dot(
                    std::array::from_fn(|axis| taps[axis][place[axis]].1 - spans[axis].input),
                    strides,
                );
                let first = steps
                    * (0..AXES).fold(0, |tap, axis| {
                        tap * axes[axis].kernel + taps[axis][place[axis]].0
                    });
                let follows = |run: &Run| {
                    run.end == first
                        && step_bytes
                            .is_some_and(|bytes| run.src + (run.end - run.first) * bytes == src)
                };
                match runs[start..].last_mut().filter(|run| follows(run)) {
                    Some(run) => run.end += steps,
                    None => runs.push(Run {
                        src,
                        first,
                        end: first + steps,
                    }),
                }
            }
            Class {
                spans,
                runs: start..runs.len(),
                taps: sizes.iter().product(),
            }
        };
        let mut classes: Vec<Class> = (0..counts.iter().product()).map(class).collect();
        // The largest goes first: it has the most arithmetic to hide the arrival of the weights.
        classes.sort_by_key(|class| {
            std::cmp::Reverse(class.spans.iter().map(|span| span.count).product::<usize>())
        });
        let (strides, ones) = (axes.map(|axis| axis.stride), [1; AXES]);
        let (output_steps, input_steps) = if transposed {
            (strides, ones)
        } else {
            (ones, strides)
        };
        Ok(Self {
            classes,
            runs,
            output_steps,
            input_steps,
        })
    }

    /// The part of a span whose outputs are in `range`.
    #[inline]
    pub fn clip(&self, span: Span, axis: usize, range: Range<usize>) -> Span {
        let step = self.output_steps[axis];
        let before = |output: usize| {
            let distance = output.saturating_sub(span.output);
            span.count.min(if step == 1 {
                distance
            } else {
                distance.div_ceil(step)
            })
        };
        let (skipped, end) = (before(range.start), before(range.end));
        Span {
            output: span.output + skipped * step,
            input: span.input + skipped * self.input_steps[axis],
            count: end - skipped,
            ..span
        }
    }
}

fn spans(axis: SpatialAxis, transposed: bool) -> Vec<Span> {
    let (step, mut spans) = (if transposed { axis.stride } else { 1 }, Vec::<Span>::new());
    for phase in 0..step.min(axis.output) {
        let start = spans.len();
        for output in (phase..axis.output).step_by(step) {
            let all = axis.taps(output, transposed);
            let (first_tap, taps) = (
                all.clone().next().map_or(0, |(tap, _)| tap),
                all.clone().count(),
            );
            match spans[start..].last_mut() {
                Some(span) if (span.first_tap, span.taps) == (first_tap, taps) => span.count += 1,
                _ => spans.push(Span {
                    output,
                    input: all.map(|(_, input)| input).min().unwrap_or(0),
                    count: 1,
                    first_tap,
                    taps,
                }),
            }
        }
    }
    spans
}

/// The most inputs that `count` neighbouring outputs span.
pub(super) fn reach(axis: SpatialAxis, count: usize, transposed: bool) -> usize {
    let extent = (axis.kernel - 1) * axis.dilation;
    let last = if transposed {
        (count - 1 + extent) / axis.stride
    } else {
        (count - 1) * axis.stride + extent
    };
    axis.input.min(last + 1)
}

/// No input of `output`, or of a later one, is below this.
pub(super) fn lowest_input(axis: SpatialAxis, output: usize, transposed: bool) -> usize {
    let lowest = match transposed {
        true => (output + axis.pad)
            .saturating_sub((axis.kernel - 1) * axis.dilation)
            .div_ceil(axis.stride),
        false => (output * axis.stride).saturating_sub(axis.pad),
    };
    lowest.min(axis.input)
}
