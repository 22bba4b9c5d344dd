//! Single elements of any type, as f64.

use bytemuck::{bytes_of, pod_read_unaligned};
use half::{bf16, f16};

use super::DataType;

impl DataType {
    /// Element `index` of an array of this type.
    ///
    /// # Panics
    /// If `bytes` is too short.
    #[inline]
    pub fn read(self, bytes: &[u8], index: usize) -> f64 {
        let bytes = &bytes[index * self.bits() / 8..][..self.size()];
        let nibble_on_top = || bytes[0] >> (index % 2 * 4) << 4;
        match self {
            Self::F32 => pod_read_unaligned::<f32>(bytes).into(),
            Self::F64 => pod_read_unaligned(bytes),
            Self::Bf16 => pod_read_unaligned::<bf16>(bytes).to_f32().into(),
            Self::F16 => pod_read_unaligned::<f16>(bytes).to_f32().into(),
            Self::S8 => pod_read_unaligned::<i8>(bytes).into(),
            Self::U8 => bytes[0].into(),
            Self::S4 => (nibble_on_top() as i8 >> 4).into(),
            Self::U4 => (nibble_on_top() >> 4).into(),
            Self::S32 => pod_read_unaligned::<i32>(bytes).into(),
            Self::S64 => pod_read_unaligned::<i64>(bytes) as f64,
        }
    }

    /// Rounds `value` and stores it as element `index` of an array of this type.
    ///
    /// # Panics
    /// If `bytes` is too short.
    #[inline]
    pub fn write(self, bytes: &mut [u8], index: usize, value: f64) {
        let mut put =
            |element: &[u8]| bytes[index * self.size()..][..self.size()].copy_from_slice(element);
        match self {
            Self::F32 => put(bytes_of(&(value as f32))),
            Self::F64 => put(bytes_of(&value)),
            Self::Bf16 => put(bytes_of(&bf16::from_f32(value as f32))),
            Self::F16 => put(bytes_of(&f16::from_f32(value as f32))),
            Self::S8 => put(bytes_of(&(value.round_ties_even() as i8))),
            Self::U8 => put(&[value.round_ties_even() as u8]),
            Self::S4 | Self::U4 => {
                let (low, shift) = (if self == Self::S4 { -8 } else { 0 }, index % 2 * 4);
                let nibble = (value.round_ties_even() as i8).clamp(low, low + 15) as u8 & 15;
                bytes[index / 2] = bytes[index / 2] & !(15 << shift) | nibble << shift;
            }
            Self::S32 => put(bytes_of(&(value.round_ties_even() as i32))),
            Self::S64 => put(bytes_of(&(value.round_ties_even() as i64))),
        }
    }

    /// What `value` becomes when stored in this type.
    pub(crate) fn round(self, value: f64) -> f64 {
        let mut bytes = [0; 8];
        self.write(&mut bytes, 0, value);
        self.read(&bytes, 0)
    }
}
