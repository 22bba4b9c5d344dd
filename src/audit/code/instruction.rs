//! What the audit needs to know of an instruction, on any architecture.

/// A set of the general registers by their numbers, and of the three places below.
pub type Places = u64;
pub const FLAGS: Places = 1 << 32;
/// All vector registers as one.
pub const VECTORS: Places = 1 << 33;
/// All memory as one, but for variables at fixed addresses.
pub const MEMORY: Places = 1 << 34;

/// A set of the extensions in `NAMES`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extensions(u64);

#[rustfmt::skip]
const NAMES: [&str; 46] = [
    "SSE3", "SSSE3", "SSE4.1", "SSE4.2", "SSE4a", "POPCNT", "CMPXCHG16B", "LAHF", "AES", "PCLMUL", "AVX", "F16C", "FMA", "FMA4",
    "XOP", "BMI1", "BMI2", "LZCNT", "MOVBE", "AVX2", "ADX", "RDRAND", "SHA", "GFNI", "VAES", "AVX-VNNI", "AVX-512",
    "AVX-512 extensions", "AMX", "CRC32", "LSE", "RCPC", "RDM", "FP16", "DotProd", "FCMA", "JSCVT", "PAuth", "FlagM", "FRINTTS",
    "BF16", "I8MM", "MOPS", "CSSC", "SVE", "SME",
];

impl Extensions {
    pub const fn named(name: &str) -> Self {
        let mut index = 0;
        while !NAMES[index].eq_ignore_ascii_case(name) {
            index += 1;
        }
        Self(1 << index)
    }

    /// Those whose names pass the test.
    pub fn such_that(test: impl Fn(&str) -> bool) -> Self {
        let passing = NAMES.iter().enumerate().filter(|it| test(it.1));
        Self(passing.map(|it| 1 << it.0).sum())
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The latest first.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        let all = NAMES.iter().enumerate().rev();
        all.filter(move |it| self.0 >> it.0 & 1 == 1)
            .map(|it| *it.1)
    }
}

/// A target is the address of code, or of a pointer to code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Next,
    /// It may also go on with the next instruction.
    Branch(u64),
    Jump(Option<u64>),
    Call(Option<u64>),
    Return,
    Stop,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Other,
    AsksCpu,
    /// It copies one general register to another.
    Copies,
    /// It sets how floating-point numbers are rounded or flushed.
    SetsFloatMode,
    /// A compiler uses it only if the whole function may have the extension: AVX or SVE.
    Wide,
    /// A compiler never uses it in such a function: SSE in its old encoding.
    Narrow,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Instruction {
    pub address: u64,
    pub flow: Flow,
    pub role: Role,
    pub extensions: Extensions,
    /// The fixed address that it computes, reads or writes.
    pub reference: Option<u64>,
    pub reads: Places,
    pub writes: Places,
}

/// Decodes code that lies at an address. Unless asked, it may leave `reads` and `writes` empty.
type Decode = fn(code: &[u8], address: u64, with_places: bool, &mut dyn FnMut(Instruction));

/// How functions are called and read on one architecture.
pub struct Machine {
    pub decode: Decode,
    pub arguments: &'static [Places],
    pub result: Places,
    /// What a call leaves as it was.
    pub preserved: Places,
    pub stack: Places,
}

impl Machine {
    pub fn all_arguments(&self) -> Places {
        self.arguments.iter().sum()
    }
}
