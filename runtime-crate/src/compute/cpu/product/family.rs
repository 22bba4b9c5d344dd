//! The microkernels of each instruction set and arithmetic, and the choice among them.

use super::super::arch::{Cpu, Vectors};
#[cfg(target_arch = "x86_64")]
use super::super::simd::{Avx2, Avx512};
use super::super::simd::{Portable, Stored};
use super::microkernel::{self, BytePairs, Double, Job, Microkernel, Pairs, Row, Single};
use super::problem::{Fold, Problem};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Outer,
    Dots,
    Channelwise,
}

/// The microkernels of one arithmetic, for each size of tile.
#[derive(Clone, Copy)]
pub(super) struct Family {
    pub shape: Shape,
    /// The types in which it reads `src` and the weights.
    pub src: Stored,
    pub weights: Stored,
    /// Whether packed weights keep only the low byte of each.
    pub packs_bytes: bool,
    /// The columns in a vector.
    pub lanes: usize,
    /// For one vector and up: each height from the tallest down to 1, with its microkernel.
    tiles: &'static [&'static [(usize, Microkernel)]],
}

/// The table of `$function` over `$type` for these widths and heights. A single vector may have
/// heights of its own: it needs more rows to keep the multipliers busy.
macro_rules! tiles {
    ($($features:literal)?, $function:ident, $type:ty, $([$($width:literal)+], $heights:tt),+) => {{
        $(#[target_feature(enable = $features)])?
        unsafe fn tile<const R: usize, const N: usize>(job: &mut Job<'_>, rows: &[Row]) {
            // SAFETY: the caller's.
            unsafe { microkernel::$function::<$type, R, N>(job, rows) }
        }
        &[$($(tiles!(@ $width $heights)),+),+]
    }};
    (@ $width:literal [$($height:literal)+]) => {
        &[$(($height, tile::<$height, $width> as Microkernel)),+]
    };
}

type Tiles = &'static [&'static [(usize, Microkernel)]];

/// What every instruction set has.
struct Set {
    /// Of f32.
    lanes: usize,
    single: Tiles,
    double: Tiles,
    single_dots: Tiles,
    double_dots: Tiles,
    channelwise: Tiles,
}

const PORTABLE: Set = Set {
    lanes: 4,
    single: tiles!(, outer, Single<Portable>, [1 2], [6 2 1]),
    double: tiles!(, outer, Double<Portable>, [1 2], [6 1]),
    single_dots: tiles!(, dots, Single<Portable>, [1 2], [4 1]),
    double_dots: tiles!(, dots, Double<Portable>, [1 2], [4 1]),
    channelwise: tiles!(, channelwise, Portable, [1], [4 1]),
};
/// For weights in s16, and in s8.
const PORTABLE_PAIRS: [Tiles; 2] = [
    tiles!(, outer, Pairs<Portable>, [1 2], [4 1]),
    tiles!(, outer, BytePairs<Portable>, [1 2], [4 1]),
];

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::microkernel::{Bf16Pairs, Bytes};
    use super::*;

    pub const AVX2: Set = Set {
        lanes: 8,
        single: tiles!("avx2,fma", outer, Single<Avx2>, [1 2], [6 5 4 3 2 1]),
        double: tiles!("avx2,fma", outer, Double<Avx2>, [1 2], [6 4 2 1]),
        single_dots: tiles!("avx2,fma", dots, Single<Avx2>, [1 2], [6 2 1]),
        double_dots: tiles!("avx2,fma", dots, Double<Avx2>, [1 2], [6 2 1]),
        channelwise: tiles!("avx2,fma", channelwise, Avx2, [1 2], [4 1]),
    };
    pub const AVX2_PAIRS: [Tiles; 2] = [
        tiles!("avx2,fma", outer, Pairs<Avx2>, [1 2], [4 2 1]),
        tiles!("avx2,fma", outer, BytePairs<Avx2>, [1 2], [4 2 1]),
    ];

    pub const AVX512: Set = Set {
        lanes: 16,
        single: tiles!("avx512bw,avx512dq,avx512vl", outer, Single<Avx512>, [1], [10 6 4 3 2 1], [2 3 4], [6 5 4 3 2 1]),
        double: tiles!("avx512bw,avx512dq,avx512vl", outer, Double<Avx512>, [1 2 3 4], [6 4 2 1]),
        single_dots: tiles!("avx512bw,avx512dq,avx512vl", dots, Single<Avx512>, [1 2 3 4], [6 4 2 1]),
        double_dots: tiles!("avx512bw,avx512dq,avx512vl", dots, Double<Avx512>, [1 2 3 4], [6 2 1]),
        channelwise: tiles!("avx512bw,avx512dq,avx512vl", channelwise, Avx512, [1 2 3 4], [4 1]),
    };
    pub const BF16: Tiles = tiles!("avx512bw,avx512dq,avx512vl,avx512bf16", outer, Bf16Pairs, [1], [10 6 4 3 2 1], [2 3 4], [6 5 4 3 2 1]);
    pub const BYTES: Tiles = tiles!("avx512bw,avx512dq,avx512vl,avx512vnni", outer, Bytes, [1], [10 6 4 3 2 1], [2 3 4], [6 5 4 3 2 1]);
}

impl Family {
    /// `constant` says that the weights are packed beforehand. With `widened`, 8-bit factors are
    /// taken to 16 bits and less their zero points, so that each part of a sum is its true value.
    pub fn choose(problem: &Problem, constant: bool, widened: bool) -> Self {
        let (cpu, src) = (Cpu::get(), problem.src.stored);
        let (set, pairs, pair_lanes) = match cpu.vectors {
            Vectors::Portable => (&PORTABLE, PORTABLE_PAIRS, 4),
            #[cfg(target_arch = "x86_64")]
            Vectors::Avx2 => (&x86::AVX2, x86::AVX2_PAIRS, 8),
            #[cfg(target_arch = "x86_64")]
            Vectors::Avx512 => (&x86::AVX512, x86::AVX2_PAIRS, 8),
            #[cfg(not(target_arch = "x86_64"))]
            Vectors::Avx2 | Vectors::Avx512 => (&PORTABLE, PORTABLE_PAIRS, 4),
        };
        let outer = |stored, lanes, tiles| Self {
            shape: Shape::Outer,
            src: stored,
            weights: stored,
            packs_bytes: false,
            lanes,
            tiles,
        };
        let dots = |tiles| Self {
            shape: Shape::Dots,
            ..outer(src, 1, tiles)
        };
        let channelwise = |src| Self {
            shape: Shape::Channelwise,
            src,
            ..outer(Stored::F32, set.lanes, set.channelwise)
        };
        match (problem.fold, src) {
            _ if problem.small.is_some() => outer(Stored::F32, set.lanes, set.single),
            (Fold::Dense, Stored::F32) if prefers_dots(problem, constant, set.lanes) => {
                dots(set.single_dots)
            }
            (Fold::Dense, Stored::F64) if prefers_dots(problem, constant, set.lanes / 2) => {
                dots(set.double_dots)
            }
            (Fold::Dense, Stored::F64) => outer(src, set.lanes / 2, set.double),
            #[cfg(target_arch = "x86_64")]
            (Fold::Dense, Stored::Bf16) if cpu.native_bf16 => outer(src, 16, x86::BF16),
            #[cfg(target_arch = "x86_64")]
            (Fold::Dense, Stored::U8 | Stored::S8) if cpu.byte_products && !widened => Self {
                src: Stored::U8,
                ..outer(Stored::S8, 16, x86::BYTES)
            },
            (Fold::Dense, Stored::U8 | Stored::S8) => {
                let packs_bytes = constant && !widened;
                Self {
                    packs_bytes,
                    ..outer(Stored::S16, pair_lanes, pairs[usize::from(packs_bytes)])
                }
            }
            (Fold::Dense, _) => outer(Stored::F32, set.lanes, set.single),
            (Fold::Pool(crate::op::PoolingKind::Max), Stored::U8 | Stored::S8) => {
                channelwise(Stored::F32)
            }
            (_, Stored::Bf16 | Stored::U8 | Stored::S8) => channelwise(src),
            _ => channelwise(Stored::F32),
        }
    }

    /// The type of the sums' lanes, whether they hold floats or s32.
    pub fn lane(&self) -> Stored {
        if self.src == Stored::F64 {
            Stored::F64
        } else {
            Stored::F32
        }
    }

    /// The bytes of one step of one column, in packed weights.
    pub fn packed_lane(&self) -> usize {
        self.lane().size() >> usize::from(self.packs_bytes)
    }

    pub fn sums_integers(&self) -> bool {
        matches!(self.weights, Stored::S8 | Stored::S16)
    }

    /// The inputs that one step multiplies.
    pub fn group(&self) -> usize {
        self.lane().size() / self.weights.size()
    }

    /// The columns of a whole panel.
    pub fn width(&self) -> usize {
        self.lanes * self.tiles.len()
    }

    pub fn height(&self) -> usize {
        self.tiles[self.tiles.len() - 1][0].0
    }

    /// Whether its microkernels can store this type.
    pub fn stores(&self, dst: Stored) -> bool {
        let any = self.shape == Shape::Channelwise;
        match dst {
            Stored::U8 | Stored::S8 => any || self.sums_integers(),
            Stored::Bf16 => Cpu::get().native_bf16 && (any || self.src == dst),
            _ => dst == self.lane(),
        }
    }

    /// Covers `rows` with tiles of this many vectors.
    #[inline]
    pub unsafe fn run(&self, vectors: usize, job: &mut Job<'_>, mut rows: &[Row]) {
        for &(height, microkernel) in self.tiles[vectors - 1] {
            if rows.len() < height {
                continue;
            }
            let mut count = rows.len() / height * height;
            // A last row by itself would wait for the weights: 7 rows are better cut as 4 and 3.
            if height > 4 && rows.len() - count == 1 && self.shape == Shape::Outer {
                count -= height;
            } else if height == 5 && rows.len() == 7 {
                continue;
            }
            // SAFETY: the caller vouches for the job.
            unsafe { microkernel(job, &rows[..count]) };
            rows = &rows[count..];
        }
    }
}

/// Dot products waste no lanes on few columns, and need no packing of transposed weights. They pay
/// with a sum across the lanes for each result.
fn prefers_dots(problem: &Problem, constant: bool, lanes: usize) -> bool {
    let narrow = problem.columns * 4 <= lanes * 3
        && problem.inputs * (lanes - problem.columns) >= 8 * lanes * problem.columns;
    // A single row is swept instead.
    let few_rows = (2..=(problem.inputs / lanes).min(32)).contains(&problem.pixels());
    let spares_packing = !constant && problem.weights_input == 1 && few_rows;
    problem.is_matrix() && (narrow || spares_packing)
}
