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
        /// Signed 64-bit integer, for indices only.
        S64 = 8 "s64",
        /// Signed 4-bit integer, for a matmul's weights. Of two in a byte, the first is the low one.
        S4 = 9 "s4",
        /// Unsigned 4-bit integer, stored like `S4`.
        U4 = 10 "u4",
    }
}

impl DataType {
    /// Bytes per element, rounded up.
    pub const fn size(self) -> usize {
        match self {
            Self::S8 | Self::U8 | Self::S4 | Self::U4 => 1,
            Self::Bf16 | Self::F16 => 2,
            Self::F32 | Self::S32 => 4,
            Self::F64 | Self::S64 => 8,
        }
    }

    /// Bits per element.
    pub const fn bits(self) -> usize {
        match self {
            Self::S4 | Self::U4 => 4,
            _ => 8 * self.size(),
        }
    }

    /// The least and the greatest value of an integer type that arithmetic takes.
    pub(crate) const fn range(self) -> Option<[i32; 2]> {
        match self {
            Self::S4 => Some([-8, 7]),
            Self::U4 => Some([0, 15]),
            Self::S8 => Some([-128, 127]),
            Self::U8 => Some([0, 255]),
            Self::S32 => Some([i32::MIN, i32::MAX]),
            Self::F32 | Self::F64 | Self::Bf16 | Self::F16 | Self::S64 => None,
        }
    }

    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64 | Self::Bf16 | Self::F16)
    }
}
