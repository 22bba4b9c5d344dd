use super::named_enum;

named_enum! {
    /// The type of a tensor's elements.
    ///
    /// Results are rounded to nearest even. Integer results saturate, and NaN becomes zero.
    "data type" DataType {
        /// IEEE 754 binary32.
        F32 = 1 "f32",
        /// IEEE 754 binary64.
        F64 = 2 "f64",
        /// The upper half of a binary32.
        Bf16 = 3 "bf16",
        /// IEEE 754 binary16.
        F16 = 4 "f16",
        /// Signed 8-bit integer.
        S8 = 5 "s8",
        /// Unsigned 8-bit integer.
        U8 = 6 "u8",
        /// Signed 32-bit integer.
        S32 = 7 "s32",
        /// Signed 64-bit integer, for sparse indices only.
        S64 = 8 "s64",
    }
}

impl DataType {
    /// Bytes per element.
    pub const fn size(self) -> usize {
        match self {
            Self::S8 | Self::U8 => 1,
            Self::Bf16 | Self::F16 => 2,
            Self::F32 | Self::S32 => 4,
            Self::F64 | Self::S64 => 8,
        }
    }

    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64 | Self::Bf16 | Self::F16)
    }
}
