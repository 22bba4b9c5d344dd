//! The portable kernel modules. The build script compiles them to SPIR-V, and the
//! library builds the same text on OpenCL devices.

/// The most tensors that the steps of one output can read.
pub const MAX_OPERANDS: usize = 20;

/// The type that a module computes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    Float,
    Double,
    /// Sums of products are 32-bit integers; what follows them is in floats.
    Integer,
    /// 64-bit integers. Products have only their second stage in it.
    Whole,
}

/// The results of one work-group of the tiled product, the depth of a slice, and the results of one work-item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub item: [usize; 2],
}

impl Tile {
    pub const LARGE: Self = Self::new(128, 64, 16, [8, 4]);
    pub const MEDIUM: Self = Self::new(64, 64, 16, [4, 4]);
    pub const FLAT: Self = Self::new(16, 64, 16, [4, 4]);
    pub const NARROW: Self = Self::new(64, 32, 16, [4, 4]);

    pub const fn new(m: usize, n: usize, k: usize, item: [usize; 2]) -> Self {
        Self { m, n, k, item }
    }

    /// The tiles that exist as SPIR-V.
    pub fn shipped(arithmetic: Arithmetic) -> &'static [Self] {
        match arithmetic {
            Arithmetic::Float => &[Self::LARGE, Self::MEDIUM, Self::FLAT, Self::NARROW],
            Arithmetic::Integer => &[Self::MEDIUM],
            Arithmetic::Double => &[Self::NARROW],
            Arithmetic::Whole => &[],
        }
    }
}

/// A set of kernels that share a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Map,
    Lines,
    Spatial,
    Sparse,
    /// Only what all matrix products share.
    Contraction,
    Skinny,
    Rows,
    Indexed,
    Rotary,
    Attention,
    Gemm(Tile),
    Probe,
}

/// What is compiled as one program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    pub family: Family,
    pub arithmetic: Arithmetic,
}

impl Module {
    /// A name such as `gemm-64x64-float`.
    pub fn name(self) -> String {
        let family = match self.family {
            Family::Gemm(tile) => format!("gemm-{}x{}", tile.m, tile.n),
            other => format!("{other:?}"),
        };
        format!("{family}-{:?}", self.arithmetic).to_lowercase()
    }

    /// The OpenCL C text, for kernels that take `operands` pointers after `dst`.
    pub fn source(self, operands: usize) -> String {
        const WINDOW: &str = include_str!("window.cl");
        const CONTRACTION: &str = include_str!("contraction.cl");
        const FACTOR: &str = include_str!("factor.cl");
        const TEAM: &str = include_str!("team.cl");
        const HEADS: &str = include_str!("heads.cl");
        const SCORES: &str = include_str!("scores.cl");
        let files: &[&str] = match self.family {
            Family::Map => &[include_str!("map.cl")],
            Family::Probe => &[include_str!("probe.cl")],
            Family::Lines => &[TEAM, include_str!("lines.cl")],
            Family::Spatial => &[WINDOW, include_str!("spatial.cl")],
            Family::Sparse => &[TEAM, include_str!("sparse.cl")],
            Family::Contraction => &["#define CONTRACTION\n", WINDOW, CONTRACTION],
            Family::Skinny => &[WINDOW, CONTRACTION, FACTOR, include_str!("skinny.cl")],
            Family::Rows => &[WINDOW, CONTRACTION, include_str!("rows.cl")],
            Family::Indexed => &[include_str!("indexed.cl")],
            Family::Rotary => &[HEADS, include_str!("rotary.cl")],
            Family::Attention => &[HEADS, SCORES, include_str!("attention.cl")],
            Family::Gemm(_) => &[WINDOW, CONTRACTION, FACTOR, include_str!("gemm.cl")],
        };
        let each: String = (0..operands).map(|i| format!(" X({i})")).collect();
        let mut text = define("EACH_OPERAND(X)", each);
        text += &define(&format!("{:?}", self.arithmetic).to_uppercase(), 1);
        if let Family::Gemm(Tile { m, n, k, item }) = self.family {
            let names = ["TILE_M", "TILE_N", "TILE_K", "ITEM_M", "ITEM_N"];
            text.extend(
                names
                    .into_iter()
                    .zip([m, n, k, item[0], item[1]])
                    .map(|(name, size)| define(name, size)),
            );
        }
        text.extend([
            include_str!("common.cl"),
            include_str!("functions.cl"),
            include_str!("output.cl"),
        ]);
        text.extend(files.iter().copied());
        text
    }
}

/// A line that defines a macro.
pub fn define(name: &str, value: impl std::fmt::Display) -> String {
    format!("#define {name} {value}\n")
}
