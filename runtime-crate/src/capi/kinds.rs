//! The enums that describe operations. Their numbers are those of the Rust API's enums.

use std::ffi::c_int;
use std::mem::{MaybeUninit, transmute_copy};

use crate::{Error, Result};

/// The type of a tensor's elements. Results are rounded to nearest even; integers saturate.
#[repr(C)]
#[allow(dead_code, reason = "only C names the variants")]
pub enum prim_data_type {
    /// IEEE 754 binary32.
    PRIM_F32 = 1,
    /// IEEE 754 binary64.
    PRIM_F64 = 2,
    /// The upper half of a binary32.
    PRIM_BF16 = 3,
    /// IEEE 754 binary16.
    PRIM_F16 = 4,
    /// Signed 8-bit integer.
    PRIM_S8 = 5,
    /// Unsigned 8-bit integer.
    PRIM_U8 = 6,
    /// Signed 32-bit integer.
    PRIM_S32 = 7,
    /// Signed 64-bit integer, for indices only.
    PRIM_S64 = 8,
    /// Signed 4-bit integer, for a matmul's weights. Of two in a byte, the first is the low one.
    PRIM_S4 = 9,
    /// Unsigned 4-bit integer, stored like `PRIM_S4`.
    PRIM_U4 = 10,
}

/// A function of one element `x`, with the parameters `alpha` and `beta`.
#[repr(C)]
#[allow(dead_code, reason = "only C names the variants")]
pub enum prim_activation {
    /// `x` if positive, else `alpha * x` (zero when `alpha` is zero).
    PRIM_ELTWISE_RELU = 1,
    /// `x / 2 * (1 + erf(x / sqrt(2)))`.
    PRIM_ELTWISE_GELU_ERF = 2,
    /// `x / 2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3)))`.
    PRIM_ELTWISE_GELU_TANH = 3,
    /// The hyperbolic tangent.
    PRIM_ELTWISE_TANH = 4,
    /// `1 / (1 + exp(-x))`.
    PRIM_ELTWISE_SIGMOID = 5,
    /// `x * sigmoid(alpha * x)`.
    PRIM_ELTWISE_SWISH = 6,
    /// `e` to the power `x`.
    PRIM_ELTWISE_EXP = 7,
    /// The natural logarithm.
    PRIM_ELTWISE_LOG = 8,
    /// `x`, limited to the range from `alpha` to `beta`.
    PRIM_ELTWISE_CLIP = 9,
    /// `x` if positive, else `alpha * (exp(x) - 1)`.
    PRIM_ELTWISE_ELU = 10,
    /// The absolute value.
    PRIM_ELTWISE_ABS = 11,
    /// The square root.
    PRIM_ELTWISE_SQRT = 12,
    /// `x * x`.
    PRIM_ELTWISE_SQUARE = 13,
    /// `alpha * x + beta`.
    PRIM_ELTWISE_LINEAR = 14,
    /// `log(1 + exp(x))`.
    PRIM_ELTWISE_SOFTPLUS = 15,
    /// `alpha * x + beta`, limited to the range from 0 to 1.
    PRIM_ELTWISE_HARDSIGMOID = 16,
    /// `x * hardsigmoid(x)`.
    PRIM_ELTWISE_HARDSWISH = 17,
    /// `x * tanh(softplus(x))`.
    PRIM_ELTWISE_MISH = 18,
    /// The nearest integer, ties to even.
    PRIM_ELTWISE_ROUND = 19,
    /// `alpha * x` to the power `beta`, the power taken first.
    PRIM_ELTWISE_POW = 20,
}

/// A function of two elements.
#[repr(C)]
#[allow(dead_code, reason = "only C names the variants")]
pub enum prim_binary {
    /// `x + y`.
    PRIM_BINARY_ADD = 1,
    /// `x - y`.
    PRIM_BINARY_SUB = 2,
    /// `x * y`.
    PRIM_BINARY_MUL = 3,
    /// `x / y`.
    PRIM_BINARY_DIV = 4,
    /// The larger, or NaN if either is.
    PRIM_BINARY_MAX = 5,
    /// The smaller, or NaN if either is.
    PRIM_BINARY_MIN = 6,
    /// `x` if it is not negative, else `x * y`.
    PRIM_BINARY_PRELU = 7,
    /// 1 if `x == y`, else 0. All comparisons but `PRIM_BINARY_NE` are false of NaN.
    PRIM_BINARY_EQ = 8,
    /// 1 if `x != y`, else 0.
    PRIM_BINARY_NE = 9,
    /// 1 if `x < y`, else 0.
    PRIM_BINARY_LT = 10,
    /// 1 if `x <= y`, else 0.
    PRIM_BINARY_LE = 11,
    /// 1 if `x > y`, else 0.
    PRIM_BINARY_GT = 12,
    /// 1 if `x >= y`, else 0.
    PRIM_BINARY_GE = 13,
}

/// Where a normalisation's mean and variance come from.
#[repr(C)]
#[allow(dead_code, reason = "only C names the variants")]
pub enum prim_normalization {
    /// From each line along the last axis, which is the channel axis.
    PRIM_LAYER_NORM = 1,
    /// As `PRIM_LAYER_NORM`, with the mean taken to be zero.
    PRIM_RMS_NORM = 2,
    /// From the operands `PRIM_ARG_MEAN` and `PRIM_ARG_VARIANCE`; channels are axis 1.
    PRIM_BATCH_NORM = 3,
    /// From each group of channels (axis 1) of each image, over all its pixels.
    PRIM_GROUP_NORM = 4,
}

/// What pooling makes of a window.
#[repr(C)]
#[allow(dead_code, reason = "only C names the variants")]
pub enum prim_pooling {
    /// The largest element; minus infinity if the window holds only padding.
    PRIM_POOLING_MAX = 1,
    /// The mean of the elements that are not padding; 0 if there are none.
    PRIM_POOLING_AVERAGE = 2,
    /// The sum divided by the size of the kernel, so that padding counts as zero.
    PRIM_POOLING_AVERAGE_PADDED = 3,
}

/// What a reduction makes of its elements.
#[repr(C)]
#[allow(dead_code, reason = "only C names the variants")]
pub enum prim_reduction {
    /// The sum; 0 for no element.
    PRIM_REDUCTION_SUM = 1,
    /// The mean; NaN for no element.
    PRIM_REDUCTION_MEAN = 2,
    /// The smallest; infinity for no element.
    PRIM_REDUCTION_MIN = 3,
    /// The largest; minus infinity for no element.
    PRIM_REDUCTION_MAX = 4,
    /// The sum of absolute values.
    PRIM_REDUCTION_NORM_L1 = 5,
    /// The square root of the sum of squares.
    PRIM_REDUCTION_NORM_L2 = 6,
}

/// How resampling reads the input at `x = (o + 1/2) * input / output - 1/2`.
#[repr(C)]
#[allow(dead_code, reason = "only C names the variants")]
pub enum prim_resampling {
    /// The element `floor(x + 1/2)`.
    PRIM_RESAMPLING_NEAREST = 1,
    /// Linear interpolation along each axis, with `x` limited to the input.
    PRIM_RESAMPLING_LINEAR = 2,
}

/// Decodes one of these enums, for which C may pass any integer.
pub(super) unsafe fn decode<C, T: TryFrom<i32, Error = Error>>(raw: MaybeUninit<C>) -> Result<T> {
    const { assert!(size_of::<C>() == size_of::<c_int>()) };
    // SAFETY: a `repr(C)` enum is an `int`, and the caller has passed one.
    T::try_from(unsafe { transmute_copy::<_, c_int>(&raw) })
}
