/*
 * primula: a SYCL-style runtime with oneDNN-style primitives.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Every flavor exports all of these functions, and any thread may call them.
 *
 * Status    After anything but PRIM_SUCCESS, prim_last_error() gives the cause. Nothing was
 *           submitted, and the queue stays usable.
 * Pointers  Each is null, or valid for its type and its count. Null is refused with a status
 *           unless the function gives it a meaning.
 * Handles   One given through `T **` is the caller's, to end with its _release function, which
 *           takes null too. It is null after a failure. One given through `const T **` is lent.
 * Lists     A function with `capacity` and `count` stores the whole length in *count, and the
 *           first `capacity` elements in the array, which may be null if that is 0.
 * Commands  A function that ends in `after_count, after, event` returns without waiting. The
 *           command runs after those events, of any queue, and fails if one of them does. `event`
 *           may be null. Plain host memory and `user` data must last until the command is done.
 *
 * This file is generated from the crate's src/capi.
 */

#ifndef PRIMULA_H
#define PRIMULA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/**
 * The result.
 */
#define PRIM_ARG_DST 1

/**
 * The second factor of a matmul, or a convolution's filter.
 */
#define PRIM_ARG_WEIGHTS 2

/**
 * The bias of a matmul or convolution.
 */
#define PRIM_ARG_BIAS 3

/**
 * A normalisation's factor per channel.
 */
#define PRIM_ARG_SCALE 4

/**
 * A normalisation's offset per channel.
 */
#define PRIM_ARG_SHIFT 5

/**
 * Batch normalisation's mean per channel.
 */
#define PRIM_ARG_MEAN 6

/**
 * Batch normalisation's variance per channel.
 */
#define PRIM_ARG_VARIANCE 7

/**
 * Where each row of a sparse matrix starts, and where the last ends.
 */
#define PRIM_ARG_ROW_OFFSETS 8

/**
 * The column of each value of a sparse matrix.
 */
#define PRIM_ARG_COLUMN_INDICES 9

/**
 * The values of a sparse matrix.
 */
#define PRIM_ARG_VALUES 10

/**
 * Which keys attention sees, or which source a select takes.
 */
#define PRIM_ARG_MASK 11

/**
 * What a gather takes.
 */
#define PRIM_ARG_INDICES 12

/**
 * How much of a cache each entry of the batch uses.
 */
#define PRIM_ARG_LENGTHS 13

/**
 * The cosines of a rotary embedding.
 */
#define PRIM_ARG_COS 14

/**
 * The sines of a rotary embedding.
 */
#define PRIM_ARG_SIN 15

/**
 * The row of the cosines and sines for each token.
 */
#define PRIM_ARG_POSITIONS 16

/**
 * The scales of a matmul's `src`.
 */
#define PRIM_ARG_SRC_SCALES 17

/**
 * The scales of a matmul's weights.
 */
#define PRIM_ARG_WEIGHTS_SCALES 18

/**
 * The zero points of a matmul's weights.
 */
#define PRIM_ARG_WEIGHTS_ZEROS 19

/**
 * The scales of a matmul's `dst`.
 */
#define PRIM_ARG_DST_SCALES 20

/**
 * `PRIM_ARG_POST_OP + i` is the operand of post-op `i`, counted from zero.
 */
#define PRIM_ARG_POST_OP 512

/**
 * The first source. Others, such as attention's key and value, are `PRIM_ARG_SRC + i`.
 */
#define PRIM_ARG_SRC 1024

/**
 * What a call returns. After anything but `PRIM_SUCCESS`, `prim_last_error` gives the cause.
 */
typedef enum prim_status {
    /**
     * The call worked.
     */
    PRIM_SUCCESS = 0,
    /**
     * The caller passed something wrong. Nothing was submitted.
     */
    PRIM_ERROR_INVALID_ARGUMENT = 1,
    /**
     * The request is valid, but this device cannot do it.
     */
    PRIM_ERROR_UNSUPPORTED = 2,
    /**
     * This flavor lacks the runtime needed. The message names the package that has it.
     */
    PRIM_ERROR_RUNTIME_MISSING = 3,
    /**
     * No device matches.
     */
    PRIM_ERROR_NO_DEVICE = 4,
    /**
     * Host or device memory is exhausted.
     */
    PRIM_ERROR_OUT_OF_MEMORY = 5,
    /**
     * A kernel bundle did not build. The message holds the build log.
     */
    PRIM_ERROR_BUILD = 6,
    /**
     * A kernel or host task failed, or a command that it depended on did.
     */
    PRIM_ERROR_EXECUTION = 7,
    /**
     * A native handle of one back end was asked of an object of another.
     */
    PRIM_ERROR_BACKEND_MISMATCH = 8,
    /**
     * A driver failed.
     */
    PRIM_ERROR_DRIVER = 9,
    /**
     * A bug in primula.
     */
    PRIM_ERROR_INTERNAL = 10,
} prim_status;

/**
 * A way to reach devices.
 */
typedef enum prim_backend {
    /**
     * The host's own cores, with no driver.
     */
    PRIM_BACKEND_NATIVE_CPU = 1,
    /**
     * OpenCL, through the ICD loader.
     */
    PRIM_BACKEND_OPENCL = 2,
    /**
     * Level Zero, through its loader.
     */
    PRIM_BACKEND_LEVEL_ZERO = 3,
} prim_backend;

/**
 * SYCL's selectors.
 */
typedef enum prim_selector {
    /**
     * A GPU if there is one, else the native CPU, else any device.
     */
    PRIM_SELECT_DEFAULT = 0,
    /**
     * The native CPU. A driver's CPU device stands in only when `ONEAPI_DEVICE_SELECTOR` is set
     * and leaves no native one.
     */
    PRIM_SELECT_CPU = 1,
    /**
     * The best GPU. Level Zero comes before OpenCL.
     */
    PRIM_SELECT_GPU = 2,
} prim_selector;

/**
 * What a device is, by its driver's word.
 */
typedef enum prim_device_type {
    /**
     * A CPU.
     */
    PRIM_DEVICE_CPU = 1,
    /**
     * A GPU.
     */
    PRIM_DEVICE_GPU = 2,
    /**
     * Anything else, such as an FPGA.
     */
    PRIM_DEVICE_ACCELERATOR = 3,
} prim_device_type;

/**
 * A device's names.
 */
typedef enum prim_device_text {
    /**
     * Its name.
     */
    PRIM_DEVICE_NAME = 1,
    /**
     * Who made it.
     */
    PRIM_DEVICE_VENDOR = 2,
    /**
     * The driver's release.
     */
    PRIM_DEVICE_DRIVER_VERSION = 3,
    /**
     * The version of the back end's interface that it implements.
     */
    PRIM_DEVICE_VERSION = 4,
    /**
     * "native_cpu", "opencl" or "level_zero".
     */
    PRIM_DEVICE_BACKEND_NAME = 5,
    /**
     * The term of `ONEAPI_DEVICE_SELECTOR` that selects it alone, such as "opencl:0".
     */
    PRIM_DEVICE_SELECTOR = 6,
    /**
     * The driver's extensions, with spaces between.
     */
    PRIM_DEVICE_EXTENSIONS = 7,
} prim_device_text;

/**
 * A device's limits. Sizes of memory are in bytes.
 */
typedef enum prim_device_number {
    /**
     * The vendor's PCI or Khronos number.
     */
    PRIM_DEVICE_VENDOR_ID = 1,
    /**
     * How many cores or multiprocessors it has.
     */
    PRIM_DEVICE_COMPUTE_UNITS = 2,
    /**
     * The most work-items in a work-group.
     */
    PRIM_DEVICE_MAX_WORK_GROUP_SIZE = 3,
    /**
     * The most work-items along dimension 0 of a work-group.
     */
    PRIM_DEVICE_MAX_WORK_ITEMS_0 = 4,
    /**
     * The same for dimension 1.
     */
    PRIM_DEVICE_MAX_WORK_ITEMS_1 = 5,
    /**
     * The same for dimension 2.
     */
    PRIM_DEVICE_MAX_WORK_ITEMS_2 = 6,
    /**
     * Local memory for one work-group.
     */
    PRIM_DEVICE_LOCAL_MEMORY = 7,
    /**
     * All of its memory.
     */
    PRIM_DEVICE_GLOBAL_MEMORY = 8,
    /**
     * The largest single allocation.
     */
    PRIM_DEVICE_MAX_ALLOCATION = 9,
} prim_device_number;

/**
 * Something that only some devices can do.
 */
typedef enum prim_aspect {
    /**
     * Kernels can compute in half precision.
     */
    PRIM_ASPECT_FP16 = 1,
    /**
     * Kernels can compute in double precision.
     */
    PRIM_ASPECT_FP64 = 2,
    /**
     * It has sub-groups of its own. Without them, `primula/collectives.cl` emulates them.
     */
    PRIM_ASPECT_SUB_GROUPS = 3,
    /**
     * Bundles build from SPIR-V.
     */
    PRIM_ASPECT_SPIRV = 4,
    /**
     * Bundles build from OpenCL C.
     */
    PRIM_ASPECT_ONLINE_COMPILER = 5,
    /**
     * Kernels are C callbacks.
     */
    PRIM_ASPECT_NATIVE_KERNELS = 6,
    /**
     * `PRIM_MEMORY_HOST` can be allocated.
     */
    PRIM_ASPECT_HOST_ALLOCATIONS = 7,
    /**
     * `PRIM_MEMORY_SHARED` can be allocated.
     */
    PRIM_ASPECT_SHARED_ALLOCATIONS = 8,
    /**
     * A kernel argument may point anywhere inside an allocation, not just at aligned offsets.
     */
    PRIM_ASPECT_INTERIOR_POINTERS = 9,
} prim_aspect;

/**
 * What a `prim_kernel_arg` is.
 */
typedef enum prim_kernel_arg_kind {
    /**
     * `pointer` is null or points into an allocation. `bytes` is ignored.
     */
    PRIM_KERNEL_ARG_POINTER = 1,
    /**
     * The same, with a promise that the command only reads it.
     */
    PRIM_KERNEL_ARG_CONST_POINTER = 2,
    /**
     * The `bytes` at `pointer` are passed by value. They are copied at once.
     */
    PRIM_KERNEL_ARG_VALUE = 3,
    /**
     * `bytes` of local memory for each work-group. `pointer` is ignored.
     */
    PRIM_KERNEL_ARG_LOCAL = 4,
} prim_kernel_arg_kind;

/**
 * Where memory lives, and who can touch it.
 */
typedef enum prim_memory_kind {
    /**
     * Plain host memory, of no context. It cannot be allocated.
     */
    PRIM_MEMORY_PLAIN = 0,
    /**
     * On the host; the device can reach it.
     */
    PRIM_MEMORY_HOST = 1,
    /**
     * On the device; the host reaches it by copies.
     */
    PRIM_MEMORY_DEVICE = 2,
    /**
     * Wherever it was last used; both can reach it.
     */
    PRIM_MEMORY_SHARED = 3,
} prim_memory_kind;

/**
 * What a kernel needs and allows on its device. It is known before any launch.
 */
typedef enum prim_kernel_number {
    /**
     * How many arguments it takes.
     */
    PRIM_KERNEL_ARGUMENT_COUNT = 1,
    /**
     * The most work-items in one of its work-groups.
     */
    PRIM_KERNEL_MAX_WORK_GROUP_SIZE = 2,
    /**
     * Work-group sizes that are multiples of this run best.
     */
    PRIM_KERNEL_PREFERRED_WORK_GROUP_MULTIPLE = 3,
    /**
     * Bytes of local memory that it declares, without local arguments.
     */
    PRIM_KERNEL_LOCAL_MEMORY = 4,
    /**
     * Bytes of private memory for each work-item.
     */
    PRIM_KERNEL_PRIVATE_MEMORY = 5,
    /**
     * The widest sub-group of any launch; on a device without sub-groups, the emulated width.
     */
    PRIM_KERNEL_MAX_SUB_GROUP_SIZE = 6,
    /**
     * What `reqd_work_group_size` demands along dimension 0, or 0.
     */
    PRIM_KERNEL_REQUIRED_WORK_GROUP_SIZE_0 = 7,
    /**
     * The same for dimension 1.
     */
    PRIM_KERNEL_REQUIRED_WORK_GROUP_SIZE_1 = 8,
    /**
     * The same for dimension 2.
     */
    PRIM_KERNEL_REQUIRED_WORK_GROUP_SIZE_2 = 9,
} prim_kernel_number;

/**
 * Which of a work-item's groups is meant.
 */
typedef enum prim_scope {
    /**
     * Its work-group.
     */
    PRIM_WORK_GROUP = 1,
    /**
     * Its sub-group: 16 work-items with consecutive linear ids, or fewer in the last one.
     */
    PRIM_SUB_GROUP = 2,
} prim_scope;

/**
 * The type of a collective's value.
 */
typedef enum prim_scalar {
    /**
     * `int8_t`.
     */
    PRIM_SCALAR_I8 = 1,
    /**
     * `uint8_t`.
     */
    PRIM_SCALAR_U8 = 2,
    /**
     * `int16_t`.
     */
    PRIM_SCALAR_I16 = 3,
    /**
     * `uint16_t`.
     */
    PRIM_SCALAR_U16 = 4,
    /**
     * `int32_t`.
     */
    PRIM_SCALAR_I32 = 5,
    /**
     * `uint32_t`.
     */
    PRIM_SCALAR_U32 = 6,
    /**
     * `int64_t`.
     */
    PRIM_SCALAR_I64 = 7,
    /**
     * `uint64_t`.
     */
    PRIM_SCALAR_U64 = 8,
    /**
     * IEEE 754 binary16. It is combined in `float` and rounded once.
     */
    PRIM_SCALAR_F16 = 9,
    /**
     * `float`.
     */
    PRIM_SCALAR_F32 = 10,
    /**
     * `double`.
     */
    PRIM_SCALAR_F64 = 11,
} prim_scalar;

/**
 * How a reduction or a scan combines values. Integers wrap.
 */
typedef enum prim_group_op {
    /**
     * The sum.
     */
    PRIM_GROUP_PLUS = 1,
    /**
     * The product.
     */
    PRIM_GROUP_MULTIPLIES = 2,
    /**
     * The least, ignoring NaN.
     */
    PRIM_GROUP_MINIMUM = 3,
    /**
     * The greatest, ignoring NaN.
     */
    PRIM_GROUP_MAXIMUM = 4,
    /**
     * Bitwise and, of integers.
     */
    PRIM_GROUP_BIT_AND = 5,
    /**
     * Bitwise or, of integers.
     */
    PRIM_GROUP_BIT_OR = 6,
    /**
     * Bitwise exclusive or, of integers.
     */
    PRIM_GROUP_BIT_XOR = 7,
} prim_group_op;

/**
 * Who destroys an adopted handle. After a failed adoption it is always still the caller.
 */
typedef enum prim_ownership {
    /**
     * The caller, after waiting for the commands and releasing all that was made from it.
     * OpenCL's counted handles may be released at once, as primula retains them.
     */
    PRIM_OWNERSHIP_KEEP = 1,
    /**
     * primula, when the last use ends. For OpenCL, one of the caller's references passes over.
     */
    PRIM_OWNERSHIP_TRANSFER = 2,
} prim_ownership;

/**
 * The forms of a driver's queue.
 */
typedef enum prim_native_queue {
    /**
     * A `cl_command_queue`.
     */
    PRIM_NATIVE_OPENCL_QUEUE = 1,
    /**
     * A `ze_command_queue_handle_t`.
     */
    PRIM_NATIVE_LEVEL_ZERO_QUEUE = 2,
    /**
     * A `ze_command_list_handle_t` from `zeCommandListCreateImmediate`.
     */
    PRIM_NATIVE_LEVEL_ZERO_IMMEDIATE_LIST = 3,
} prim_native_queue;

/**
 * The forms of a driver's memory.
 */
typedef enum prim_native_memory {
    /**
     * A `cl_mem`.
     */
    PRIM_NATIVE_OPENCL_BUFFER = 1,
    /**
     * The start of USM of either back end, or of OpenCL's SVM.
     */
    PRIM_NATIVE_POINTER = 2,
} prim_native_memory;

/**
 * A function of one element `x`, with the parameters `alpha` and `beta`.
 */
typedef enum prim_activation {
    /**
     * `x` if positive, else `alpha * x` (zero when `alpha` is zero).
     */
    PRIM_ELTWISE_RELU = 1,
    /**
     * `x / 2 * (1 + erf(x / sqrt(2)))`.
     */
    PRIM_ELTWISE_GELU_ERF = 2,
    /**
     * `x / 2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3)))`.
     */
    PRIM_ELTWISE_GELU_TANH = 3,
    /**
     * The hyperbolic tangent.
     */
    PRIM_ELTWISE_TANH = 4,
    /**
     * `1 / (1 + exp(-x))`.
     */
    PRIM_ELTWISE_SIGMOID = 5,
    /**
     * `x * sigmoid(alpha * x)`.
     */
    PRIM_ELTWISE_SWISH = 6,
    /**
     * `e` to the power `x`.
     */
    PRIM_ELTWISE_EXP = 7,
    /**
     * The natural logarithm.
     */
    PRIM_ELTWISE_LOG = 8,
    /**
     * `x`, limited to the range from `alpha` to `beta`.
     */
    PRIM_ELTWISE_CLIP = 9,
    /**
     * `x` if positive, else `alpha * (exp(x) - 1)`.
     */
    PRIM_ELTWISE_ELU = 10,
    /**
     * The absolute value.
     */
    PRIM_ELTWISE_ABS = 11,
    /**
     * The square root.
     */
    PRIM_ELTWISE_SQRT = 12,
    /**
     * `x * x`.
     */
    PRIM_ELTWISE_SQUARE = 13,
    /**
     * `alpha * x + beta`.
     */
    PRIM_ELTWISE_LINEAR = 14,
    /**
     * `log(1 + exp(x))`.
     */
    PRIM_ELTWISE_SOFTPLUS = 15,
    /**
     * `alpha * x + beta`, limited to the range from 0 to 1.
     */
    PRIM_ELTWISE_HARDSIGMOID = 16,
    /**
     * `x * hardsigmoid(x)`.
     */
    PRIM_ELTWISE_HARDSWISH = 17,
    /**
     * `x * tanh(softplus(x))`.
     */
    PRIM_ELTWISE_MISH = 18,
    /**
     * The nearest integer, ties to even.
     */
    PRIM_ELTWISE_ROUND = 19,
    /**
     * `alpha * x` to the power `beta`, the power taken first.
     */
    PRIM_ELTWISE_POW = 20,
} prim_activation;

/**
 * A function of two elements.
 */
typedef enum prim_binary {
    /**
     * `x + y`.
     */
    PRIM_BINARY_ADD = 1,
    /**
     * `x - y`.
     */
    PRIM_BINARY_SUB = 2,
    /**
     * `x * y`.
     */
    PRIM_BINARY_MUL = 3,
    /**
     * `x / y`.
     */
    PRIM_BINARY_DIV = 4,
    /**
     * The larger, or NaN if either is.
     */
    PRIM_BINARY_MAX = 5,
    /**
     * The smaller, or NaN if either is.
     */
    PRIM_BINARY_MIN = 6,
    /**
     * `x` if it is not negative, else `x * y`.
     */
    PRIM_BINARY_PRELU = 7,
    /**
     * 1 if `x == y`, else 0. All comparisons but `PRIM_BINARY_NE` are false of NaN.
     */
    PRIM_BINARY_EQ = 8,
    /**
     * 1 if `x != y`, else 0.
     */
    PRIM_BINARY_NE = 9,
    /**
     * 1 if `x < y`, else 0.
     */
    PRIM_BINARY_LT = 10,
    /**
     * 1 if `x <= y`, else 0.
     */
    PRIM_BINARY_LE = 11,
    /**
     * 1 if `x > y`, else 0.
     */
    PRIM_BINARY_GT = 12,
    /**
     * 1 if `x >= y`, else 0.
     */
    PRIM_BINARY_GE = 13,
} prim_binary;

/**
 * Where a normalisation's mean and variance come from.
 */
typedef enum prim_normalization {
    /**
     * From each line along the last axis, which is the channel axis.
     */
    PRIM_LAYER_NORM = 1,
    /**
     * As `PRIM_LAYER_NORM`, with the mean taken to be zero.
     */
    PRIM_RMS_NORM = 2,
    /**
     * From the operands `PRIM_ARG_MEAN` and `PRIM_ARG_VARIANCE`; channels are axis 1.
     */
    PRIM_BATCH_NORM = 3,
    /**
     * From each group of channels (axis 1) of each image, over all its pixels.
     */
    PRIM_GROUP_NORM = 4,
} prim_normalization;

/**
 * What pooling makes of a window.
 */
typedef enum prim_pooling {
    /**
     * The largest element; minus infinity if the window holds only padding.
     */
    PRIM_POOLING_MAX = 1,
    /**
     * The mean of the elements that are not padding; 0 if there are none.
     */
    PRIM_POOLING_AVERAGE = 2,
    /**
     * The sum divided by the size of the kernel, so that padding counts as zero.
     */
    PRIM_POOLING_AVERAGE_PADDED = 3,
} prim_pooling;

/**
 * What a reduction makes of its elements.
 */
typedef enum prim_reduction {
    /**
     * The sum; 0 for no element.
     */
    PRIM_REDUCTION_SUM = 1,
    /**
     * The mean; NaN for no element.
     */
    PRIM_REDUCTION_MEAN = 2,
    /**
     * The smallest; infinity for no element.
     */
    PRIM_REDUCTION_MIN = 3,
    /**
     * The largest; minus infinity for no element.
     */
    PRIM_REDUCTION_MAX = 4,
    /**
     * The sum of absolute values.
     */
    PRIM_REDUCTION_NORM_L1 = 5,
    /**
     * The square root of the sum of squares.
     */
    PRIM_REDUCTION_NORM_L2 = 6,
} prim_reduction;

/**
 * How resampling reads the input at `x = (o + 1/2) * input / output - 1/2`.
 */
typedef enum prim_resampling {
    /**
     * The element `floor(x + 1/2)`.
     */
    PRIM_RESAMPLING_NEAREST = 1,
    /**
     * Linear interpolation along each axis, with `x` limited to the input.
     */
    PRIM_RESAMPLING_LINEAR = 2,
} prim_resampling;

/**
 * The type of a tensor's elements. Results are rounded to nearest even; integers saturate.
 */
typedef enum prim_data_type {
    /**
     * IEEE 754 binary32.
     */
    PRIM_F32 = 1,
    /**
     * IEEE 754 binary64.
     */
    PRIM_F64 = 2,
    /**
     * The upper half of a binary32.
     */
    PRIM_BF16 = 3,
    /**
     * IEEE 754 binary16.
     */
    PRIM_F16 = 4,
    /**
     * Signed 8-bit integer.
     */
    PRIM_S8 = 5,
    /**
     * Unsigned 8-bit integer.
     */
    PRIM_U8 = 6,
    /**
     * Signed 32-bit integer.
     */
    PRIM_S32 = 7,
    /**
     * Signed 64-bit integer, for indices only.
     */
    PRIM_S64 = 8,
    /**
     * Signed 4-bit integer, for a matmul's weights. Of two in a byte, the first is the low one.
     */
    PRIM_S4 = 9,
    /**
     * Unsigned 4-bit integer, stored like `PRIM_S4`.
     */
    PRIM_U4 = 10,
} prim_data_type;

/**
 * How a queue behaves. Flags combine with `|`; 0 is in order, asynchronous and without profiling.
 */
typedef enum prim_queue_flag {
    /**
     * Commands run in any order that their dependencies allow.
     */
    PRIM_QUEUE_OUT_OF_ORDER = 1,
    /**
     * Events have times.
     */
    PRIM_QUEUE_PROFILING = 2,
    /**
     * Each command finishes before its call returns, and that call gives its failure.
     */
    PRIM_QUEUE_BLOCKING = 4,
} prim_queue_flag;

/**
 * What a matmul or convolution does around its sums of products:
 *
 * ```text
 * x   = src_scale * weights_scale[channel] * sum((src - src_zero) * (weights - weights_zero)) + bias
 * dst = post_ops(x) / dst_scale + dst_zero
 * ```
 *
 * It is checked, and copied, when an operation is described with it.
 */
typedef struct prim_attributes prim_attributes;

/**
 * Bytes that order the commands that use them, and follow them from device to device.
 */
typedef struct prim_buffer prim_buffer;

/**
 * Kernels built for one context.
 */
typedef struct prim_bundle prim_bundle;

/**
 * The home of memory, queues and kernel bundles on one device.
 */
typedef struct prim_context prim_context;

/**
 * A device. It lasts as long as the process and is never released. Handles of one device are
 * equal.
 */
typedef struct prim_device prim_device;

/**
 * A submitted command.
 */
typedef struct prim_event prim_event;

/**
 * One work-item of a native kernel. It is valid only during the kernel's call, on its thread.
 */
typedef struct prim_item prim_item;

/**
 * A kernel of a bundle. It holds no arguments, so threads may launch it at once.
 */
typedef struct prim_kernel prim_kernel;

/**
 * The description of one valid operation. It holds no data and belongs to no device.
 *
 * Where a function that describes one is given a null `dst`, that is inferred as in a problem
 * string. A reduction, a resampling and an append need theirs.
 */
typedef struct prim_op prim_op;

/**
 * The devices of one driver. It lasts as long as the process, and handles of one platform are
 * equal.
 */
typedef struct prim_platform prim_platform;

/**
 * Says where an operation runs. Policies are borrowed, never released. Null means
 * `prim_policy_par()`.
 */
typedef struct prim_policy prim_policy;

/**
 * An operation prepared for one context. Threads may execute it at once.
 */
typedef struct prim_primitive prim_primitive;

/**
 * Runs commands on one device.
 */
typedef struct prim_queue prim_queue;

/**
 * Executions that are checked once, and then run as one command as often as wanted.
 *
 * It holds the places of the operands, not their contents: each replay reads what is there then.
 * It keeps its primitives and primula's allocations alive; plain host memory must last while
 * replays run. Threads may replay it at once, but not while one adds to it.
 */
typedef struct prim_recording prim_recording;

/**
 * What inspecting one sparse matrix has learned. One thread at a time may use it.
 *
 * It notices other descriptions and other index arrays. After rewriting the index arrays in
 * place, or reusing their addresses, make a new state.
 */
typedef struct prim_sparse_state prim_sparse_state;

/**
 * The element type, shape and strides of a dense tensor; it holds no data. Dimensions are always
 * in logical order (N, C, H, W for an image), and the strides give the layout.
 */
typedef struct prim_tensor prim_tensor;

/**
 * Scores a device. A negative score rules it out.
 */
typedef int (*prim_score_fn)(const struct prim_device *device, void *user);

/**
 * A host task. Anything but 0 fails the command.
 */
typedef int (*prim_task_fn)(void *user);

/**
 * One argument of a kernel.
 */
typedef struct prim_kernel_arg {
    /**
     * What it is.
     */
    enum prim_kernel_arg_kind kind;
    /**
     * The memory, or where the value is.
     */
    const void *pointer;
    /**
     * The size of the value or of the local memory.
     */
    size_t bytes;
} prim_kernel_arg;

/**
 * A native kernel. Anything but 0 fails the command.
 */
typedef int (*prim_kernel_fn)(const struct prim_item *item, void *user);

/**
 * The size of one variable of an operation.
 */
typedef struct prim_size {
    /**
     * Its letter.
     */
    char name;
    /**
     * Its size.
     */
    size_t size;
} prim_size;

/**
 * The data of one operand.
 */
typedef struct prim_operand {
    /**
     * One of `PRIM_ARG_*`.
     */
    int32_t arg;
    /**
     * The first element: in memory that the device can reach. Only `dst` is written.
     */
    const void *data;
} prim_operand;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * The message of this thread's last failed call, or "". It is valid until the next one fails.
 */
const char *prim_last_error(void);

/**
 * The release of the library that is loaded, such as "1.2.3".
 */
const char *prim_version(void);

/**
 * Succeeds if the back end has a device. Otherwise the message says why not: this flavor lacks
 * it, there is no loader, no driver or no permission, or its devices are filtered out.
 */
enum prim_status prim_backend_check(enum prim_backend backend);

/**
 * Lists the platforms that have a device in `prim_device_list`.
 */
enum prim_status prim_platform_list(size_t capacity,
                                    const struct prim_platform **platforms,
                                    size_t *count);

/**
 * Gives a platform's name, which lasts as long as the process.
 */
enum prim_status prim_platform_name(const struct prim_platform *platform, const char **name);

/**
 * Gives a platform's back end.
 */
enum prim_status prim_platform_backend(const struct prim_platform *platform,
                                       enum prim_backend *backend);

/**
 * Lists a platform's devices.
 */
enum prim_status prim_platform_devices(const struct prim_platform *platform,
                                       size_t capacity,
                                       const struct prim_device **devices,
                                       size_t *count);

/**
 * Lists the devices that `ONEAPI_DEVICE_SELECTOR` lets through. There may be none.
 */
enum prim_status prim_device_list(size_t capacity,
                                  const struct prim_device **devices,
                                  size_t *count);

/**
 * Selects a device.
 */
enum prim_status prim_device_select(enum prim_selector selector, const struct prim_device **device);

/**
 * Selects the device with the highest score; the first of equals.
 */
enum prim_status prim_device_select_by(prim_score_fn score,
                                       void *user,
                                       const struct prim_device **device);

/**
 * Lists a device's tiles or NUMA nodes. Most devices have none.
 */
enum prim_status prim_device_sub_devices(const struct prim_device *device,
                                         size_t capacity,
                                         const struct prim_device **devices,
                                         size_t *count);

/**
 * Gives a device's platform.
 */
enum prim_status prim_device_platform(const struct prim_device *device,
                                      const struct prim_platform **platform);

/**
 * Gives a device's back end.
 */
enum prim_status prim_device_backend(const struct prim_device *device, enum prim_backend *backend);

/**
 * Says whether a device is a CPU, a GPU or something else.
 */
enum prim_status prim_device_get_type(const struct prim_device *device,
                                      enum prim_device_type *kind);

/**
 * Gives one of a device's names, which lasts as long as the process.
 */
enum prim_status prim_device_get_text(const struct prim_device *device,
                                      enum prim_device_text key,
                                      const char **text);

/**
 * Gives one of a device's limits.
 */
enum prim_status prim_device_get_number(const struct prim_device *device,
                                        enum prim_device_number key,
                                        uint64_t *number);

/**
 * Lists the sub-group sizes that a device offers: none when its driver does not say.
 */
enum prim_status prim_device_sub_group_sizes(const struct prim_device *device,
                                             size_t capacity,
                                             size_t *sizes,
                                             size_t *count);

/**
 * Says whether a device can do something.
 */
enum prim_status prim_device_has(const struct prim_device *device,
                                 enum prim_aspect aspect,
                                 bool *has);

/**
 * Gives a device's default context, which `prim_queue_create` and policies use.
 */
enum prim_status prim_device_context(const struct prim_device *device,
                                     struct prim_context **context);

/**
 * Makes a context apart from the device's default one.
 */
enum prim_status prim_context_create(const struct prim_device *device,
                                     struct prim_context **context);

/**
 * Gives a context's device.
 */
enum prim_status prim_context_device(const struct prim_context *context,
                                     const struct prim_device **device);

/**
 * Gives the in-order queue that policies use in a context. It is always the same queue.
 */
enum prim_status prim_context_queue(const struct prim_context *context, struct prim_queue **queue);

/**
 * Says whether two handles are of one context.
 */
enum prim_status prim_context_equal(const struct prim_context *first,
                                    const struct prim_context *second,
                                    bool *equal);

/**
 * Releases a handle. The context lives on while it has queues or memory.
 */
void prim_context_release(struct prim_context *context);

/**
 * Makes a queue in the device's default context. `flags` are `prim_queue_flag`s.
 */
enum prim_status prim_queue_create(const struct prim_device *device,
                                   uint32_t flags,
                                   struct prim_queue **queue);

/**
 * Makes a queue in a context. `flags` are `prim_queue_flag`s.
 */
enum prim_status prim_queue_create_in(const struct prim_context *context,
                                      uint32_t flags,
                                      struct prim_queue **queue);

/**
 * Gives a queue's device.
 */
enum prim_status prim_queue_device(const struct prim_queue *queue,
                                   const struct prim_device **device);

/**
 * Gives a queue's context.
 */
enum prim_status prim_queue_context(const struct prim_queue *queue, struct prim_context **context);

/**
 * Lets the commands submitted from now on keep at most `count` cores busy together. 0 lifts that,
 * and no count raises the limit of all queues. Only a queue of the native CPU has a count.
 */
enum prim_status prim_queue_set_threads(const struct prim_queue *queue, size_t count);

/**
 * Gives the most cores that the commands of a native CPU queue keep busy together.
 */
enum prim_status prim_queue_threads(const struct prim_queue *queue, size_t *count);

/**
 * Says whether two handles are of one queue.
 */
enum prim_status prim_queue_equal(const struct prim_queue *first,
                                  const struct prim_queue *second,
                                  bool *equal);

/**
 * Waits for every command so far. It gives the first failure since the last call that no wait for
 * an event has seen. The queue stays usable.
 */
enum prim_status prim_queue_wait(const struct prim_queue *queue);

/**
 * Releases a handle. That neither waits for the queue's commands nor cancels them.
 */
void prim_queue_release(struct prim_queue *queue);

/**
 * A command that copies bytes. Each side is plain host memory or of any device; they do not
 * overlap.
 */
enum prim_status prim_queue_copy(const struct prim_queue *queue,
                                 void *destination,
                                 const void *source,
                                 size_t bytes,
                                 size_t after_count,
                                 struct prim_event *const *after,
                                 struct prim_event **event);

/**
 * A command that repeats a pattern of 1, 2, 4, 8 or 16 bytes. `destination` and `bytes` are
 * multiples of that. The pattern is copied at once.
 */
enum prim_status prim_queue_fill(const struct prim_queue *queue,
                                 void *destination,
                                 const void *pattern,
                                 size_t pattern_bytes,
                                 size_t bytes,
                                 size_t after_count,
                                 struct prim_event *const *after,
                                 struct prim_event **event);

/**
 * A command that completes after all earlier ones of the queue, and before all later ones start.
 */
enum prim_status prim_queue_barrier(const struct prim_queue *queue,
                                    size_t after_count,
                                    struct prim_event *const *after,
                                    struct prim_event **event);

/**
 * A command that calls `task(user)` on some thread of the host, on any queue. `uses` are pointer
 * arguments that name the buffers which the task reads and writes.
 */
enum prim_status prim_queue_host_task(const struct prim_queue *queue,
                                      prim_task_fn task,
                                      void *user,
                                      size_t use_count,
                                      const struct prim_kernel_arg *uses,
                                      size_t after_count,
                                      struct prim_event *const *after,
                                      struct prim_event **event);

/**
 * Waits for a command, and gives its outcome, each time it is called.
 */
enum prim_status prim_event_wait(const struct prim_event *event);

/**
 * Says whether a command is done, well or badly. It never blocks.
 */
enum prim_status prim_event_is_complete(const struct prim_event *event, bool *complete);

/**
 * Waits, and gives the command's times in nanoseconds. It needs `PRIM_QUEUE_PROFILING`.
 */
enum prim_status prim_event_profile(const struct prim_event *event,
                                    uint64_t *submitted,
                                    uint64_t *started,
                                    uint64_t *ended);

/**
 * Releases a handle. That neither waits for the command nor cancels it.
 */
void prim_event_release(struct prim_event *event);

/**
 * Allocates in a queue's context, aligned to at least 64. The contents are unspecified.
 */
enum prim_status prim_malloc(const struct prim_queue *queue,
                             enum prim_memory_kind kind,
                             size_t bytes,
                             void **pointer);

/**
 * `prim_malloc` for a context.
 */
enum prim_status prim_malloc_in(const struct prim_context *context,
                                enum prim_memory_kind kind,
                                size_t bytes,
                                void **pointer);

/**
 * Frees an allocation, or ends an adoption, once the commands submitted so far are done with it.
 * It does not wait for them. Null is allowed.
 */
enum prim_status prim_free(void *pointer);

/**
 * Says what any pointer points into, and how many bytes lie from there to the end of the
 * allocation: 0 where that is unknown.
 */
enum prim_status prim_pointer_kind(const void *pointer,
                                   enum prim_memory_kind *kind,
                                   size_t *bytes_left);

/**
 * Gives the device of any pointer into an allocation.
 */
enum prim_status prim_pointer_device(const void *pointer, const struct prim_device **device);

/**
 * Gives the context of any pointer into an allocation.
 */
enum prim_status prim_pointer_context(const void *pointer, struct prim_context **context);

/**
 * Makes a buffer that starts as a copy of `data`, or as zeros if that is null.
 */
enum prim_status prim_buffer_create(const void *data, size_t bytes, struct prim_buffer **buffer);

/**
 * Gives the buffer's address for commands in a queue's context: SYCL's accessor. A command that
 * is given the address, or one inside the buffer, runs after those that it conflicts with, and
 * finds the latest contents there. It is valid while the buffer's handle is.
 */
enum prim_status prim_buffer_on(const struct prim_buffer *buffer,
                                const struct prim_queue *queue,
                                void **pointer);

/**
 * Gives the buffer's address for host tasks, which must name it among their `uses`.
 */
enum prim_status prim_buffer_on_host(const struct prim_buffer *buffer, void **pointer);

/**
 * Waits for the commands that write the buffer, and copies it to `data`. `bytes` is its size.
 */
enum prim_status prim_buffer_read(const struct prim_buffer *buffer, void *data, size_t bytes);

/**
 * Releases a handle. Commands that use the buffer keep it until they are done.
 */
void prim_buffer_release(struct prim_buffer *buffer);

/**
 * Runs where the operands are. Plain host memory means the native CPU.
 */
const struct prim_policy *prim_policy_par(void);

/**
 * Runs on the device of `PRIM_SELECT_DEFAULT`.
 */
const struct prim_policy *prim_policy_device(void);

/**
 * Runs on the device of `PRIM_SELECT_CPU`.
 */
const struct prim_policy *prim_policy_host(void);

/**
 * Runs on `queue`, and is valid while that handle is. For a null queue, it is a policy that every
 * call refuses.
 */
const struct prim_policy *prim_queue_policy(const struct prim_queue *queue);

/**
 * Gives the queue that a policy chooses for operands at these pointers.
 */
enum prim_status prim_policy_resolve(const struct prim_policy *policy,
                                     size_t operand_count,
                                     const void *const *operands,
                                     struct prim_queue **queue);

/**
 * Builds OpenCL C, in which `#include <primula/collectives.cl>` needs no file. `options` are the
 * compiler's, or null. After `PRIM_ERROR_BUILD`, the message holds the build log.
 */
enum prim_status prim_bundle_from_source(const struct prim_context *context,
                                         const char *source,
                                         const char *options,
                                         struct prim_bundle **bundle);

/**
 * Builds a SPIR-V module.
 */
enum prim_status prim_bundle_from_spirv(const struct prim_context *context,
                                        const void *spirv,
                                        size_t bytes,
                                        const char *options,
                                        struct prim_bundle **bundle);

/**
 * Loads what `prim_bundle_binary` gave on the same kind of device and driver, or a driver's own
 * binary. Only the driver checks the latter, and the kinds of its kernels' arguments.
 */
enum prim_status prim_bundle_from_binary(const struct prim_context *context,
                                         const void *binary,
                                         size_t bytes,
                                         const char *options,
                                         struct prim_bundle **bundle);

/**
 * Gives what the compiler said. It is valid while the handle is.
 */
enum prim_status prim_bundle_build_log(const struct prim_bundle *bundle, const char **log);

/**
 * Lists the names of a bundle's kernels, sorted. They are valid while the handle is.
 */
enum prim_status prim_bundle_kernel_names(const struct prim_bundle *bundle,
                                          size_t capacity,
                                          const char **names,
                                          size_t *count);

/**
 * Lists the bytes of a bundle's compiled form, for `prim_bundle_from_binary`.
 */
enum prim_status prim_bundle_binary(const struct prim_bundle *bundle,
                                    size_t capacity,
                                    void *binary,
                                    size_t *count);

/**
 * Gives the kernel called `name`.
 */
enum prim_status prim_bundle_kernel(const struct prim_bundle *bundle,
                                    const char *name,
                                    struct prim_kernel **kernel);

/**
 * Releases a handle. The bundle's kernels stay usable.
 */
void prim_bundle_release(struct prim_bundle *bundle);

/**
 * Gives one of a kernel's limits.
 */
enum prim_status prim_kernel_get_number(const struct prim_kernel *kernel,
                                        enum prim_kernel_number key,
                                        size_t *number);

/**
 * Gives the size and the number of the sub-groups in a work-group of the shape `local`, which has
 * 1 to 3 dimensions.
 */
enum prim_status prim_kernel_sub_groups(const struct prim_kernel *kernel,
                                        size_t dimensions,
                                        const size_t *local,
                                        size_t *size,
                                        size_t *count);

/**
 * Releases a handle. Launches keep the kernel until they are done.
 */
void prim_kernel_release(struct prim_kernel *kernel);

/**
 * A command that runs a kernel on `global` work-items in 1 to 3 dimensions, of which dimension 0
 * varies fastest. `local` is the work-group's shape, which divides `global`; null leaves it to
 * the driver.
 */
enum prim_status prim_queue_launch(const struct prim_queue *queue,
                                   const struct prim_kernel *kernel,
                                   size_t dimensions,
                                   const size_t *global,
                                   const size_t *local,
                                   size_t argument_count,
                                   const struct prim_kernel_arg *arguments,
                                   size_t after_count,
                                   struct prim_event *const *after,
                                   struct prim_event **event);

/**
 * A command that calls `kernel(item, user)` for each work-item, on a native CPU queue. The range
 * is that of `prim_queue_launch`, and `uses` that of `prim_queue_host_task`. Each work-group has
 * `local_bytes` of local memory, and each work-item 256 KiB of stack.
 *
 * The command fails unless all work-items of a group reach the same barriers and collectives.
 * When it fails, work-items that wait in one never return from it, as if by `longjmp`.
 */
enum prim_status prim_queue_parallel_for(const struct prim_queue *queue,
                                         prim_kernel_fn kernel,
                                         void *user,
                                         size_t dimensions,
                                         const size_t *global,
                                         const size_t *local,
                                         size_t local_bytes,
                                         size_t use_count,
                                         const struct prim_kernel_arg *uses,
                                         size_t after_count,
                                         struct prim_event *const *after,
                                         struct prim_event **event);

/**
 * A work-item's place among all work-items. This and the next five give 0 for a null item.
 */
size_t prim_item_global_id(const struct prim_item *item, size_t dimension);

/**
 * A work-item's place in its work-group.
 */
size_t prim_item_local_id(const struct prim_item *item, size_t dimension);

/**
 * Its work-group's place among the work-groups.
 */
size_t prim_item_group_id(const struct prim_item *item, size_t dimension);

/**
 * How many work-items the launch has.
 */
size_t prim_item_global_range(const struct prim_item *item, size_t dimension);

/**
 * How many work-items a work-group has.
 */
size_t prim_item_local_range(const struct prim_item *item, size_t dimension);

/**
 * How many work-groups the launch has.
 */
size_t prim_item_group_range(const struct prim_item *item, size_t dimension);

/**
 * The work-group's local memory, aligned to 128; null for a null item.
 */
void *prim_item_local_memory(const struct prim_item *item);

/**
 * Gives the group's linear id among its kind, the work-item's place in the group, and the group's
 * size.
 */
enum prim_status prim_group_place(const struct prim_item *item,
                                  enum prim_scope scope,
                                  size_t *id,
                                  size_t *local_id,
                                  size_t *size);

/**
 * Waits for the whole group. What each work-item wrote before is then visible to all.
 */
enum prim_status prim_group_barrier(const struct prim_item *item, enum prim_scope scope);

/**
 * Replaces `*value` by that of the work-item at the place `from`, which is the same for all.
 */
enum prim_status prim_group_broadcast(const struct prim_item *item,
                                      enum prim_scope scope,
                                      enum prim_scalar scalar,
                                      void *value,
                                      size_t from);

/**
 * Replaces `*value` by that of the work-item at the place `from`, which each chooses. A place
 * outside the group leaves the value as it is.
 */
enum prim_status prim_group_shuffle(const struct prim_item *item,
                                    enum prim_scope scope,
                                    enum prim_scalar scalar,
                                    void *value,
                                    size_t from);

/**
 * Replaces `*value` by all of the group's, combined.
 */
enum prim_status prim_group_reduce(const struct prim_item *item,
                                   enum prim_scope scope,
                                   enum prim_scalar scalar,
                                   void *value,
                                   enum prim_group_op op);

/**
 * Replaces `*value` by those up to and with it, combined.
 */
enum prim_status prim_group_inclusive_scan(const struct prim_item *item,
                                           enum prim_scope scope,
                                           enum prim_scalar scalar,
                                           void *value,
                                           enum prim_group_op op);

/**
 * Replaces `*value` by those before it, combined. The first gets the operation's identity.
 */
enum prim_status prim_group_exclusive_scan(const struct prim_item *item,
                                           enum prim_scope scope,
                                           enum prim_scalar scalar,
                                           void *value,
                                           enum prim_group_op op);

/**
 * Says whether `condition` holds for any of the group's work-items, and whether for all.
 */
enum prim_status prim_group_vote(const struct prim_item *item,
                                 enum prim_scope scope,
                                 bool condition,
                                 bool *any,
                                 bool *all);

/**
 * Gives the platform of a `cl_platform_id` or a `ze_driver_handle_t`.
 */
enum prim_status prim_platform_from_native(enum prim_backend backend,
                                           void *handle,
                                           const struct prim_platform **platform);

/**
 * Gives the device of a `cl_device_id` or a `ze_device_handle_t`, even if
 * `ONEAPI_DEVICE_SELECTOR` hides it.
 */
enum prim_status prim_device_from_native(enum prim_backend backend,
                                         void *handle,
                                         const struct prim_device **device);

/**
 * Adopts a `cl_context` or a `ze_context_handle_t`, for one of its devices.
 */
enum prim_status prim_context_from_native(const struct prim_device *device,
                                          void *handle,
                                          enum prim_ownership ownership,
                                          struct prim_context **context);

/**
 * Adopts a driver's queue. `ordinal` is the queue group of a `PRIM_NATIVE_LEVEL_ZERO_QUEUE`, and
 * otherwise ignored. `flags` are `prim_queue_flag`s. Level Zero's queues are not thread-safe: use
 * one only while primula's is idle, or between `prim_queue_native` and the next command.
 */
enum prim_status prim_queue_from_native(const struct prim_context *context,
                                        enum prim_native_queue form,
                                        void *handle,
                                        uint32_t ordinal,
                                        uint32_t flags,
                                        enum prim_ownership ownership,
                                        struct prim_queue **queue);

/**
 * Adopts a driver's memory, and gives an address that works like one from `prim_malloc`, until
 * `prim_free`. `bytes` is the size of a `PRIM_NATIVE_POINTER`, and otherwise ignored.
 */
enum prim_status prim_memory_from_native(const struct prim_context *context,
                                         enum prim_native_memory form,
                                         void *handle,
                                         size_t bytes,
                                         enum prim_ownership ownership,
                                         void **pointer);

/**
 * Adopts a `cl_event` or a host-visible `ze_event_handle_t`, for commands to follow.
 */
enum prim_status prim_event_from_native(const struct prim_context *context,
                                        void *handle,
                                        enum prim_ownership ownership,
                                        struct prim_event **event);

/**
 * Gives a platform's `cl_platform_id` or `ze_driver_handle_t`. Like every `_native` function, it
 * lends the handle while the object lives, and gives `PRIM_ERROR_BACKEND_MISMATCH` unless
 * `backend` is the object's own.
 */
enum prim_status prim_platform_native(const struct prim_platform *platform,
                                      enum prim_backend backend,
                                      void **handle);

/**
 * Gives a device's `cl_device_id` or `ze_device_handle_t`.
 */
enum prim_status prim_device_native(const struct prim_device *device,
                                    enum prim_backend backend,
                                    void **handle);

/**
 * Gives a context's `cl_context` or `ze_context_handle_t`.
 */
enum prim_status prim_context_native(const struct prim_context *context,
                                     enum prim_backend backend,
                                     void **handle);

/**
 * Gives the driver's queue and its form, once every command so far has reached it.
 * A Level Zero command queue that primula made is in the first queue group that runs kernels.
 */
enum prim_status prim_queue_native(const struct prim_queue *queue,
                                   enum prim_backend backend,
                                   enum prim_native_queue *form,
                                   void **handle);

/**
 * Gives the driver's form of the allocation that `pointer` points into, and its offset there.
 */
enum prim_status prim_pointer_native(const void *pointer,
                                     enum prim_backend backend,
                                     enum prim_native_memory *form,
                                     void **handle,
                                     size_t *offset);

/**
 * Gives a command's `cl_event` or `ze_event_handle_t`. A command that the host runs has none:
 * that gives null, after it is done.
 */
enum prim_status prim_event_native(const struct prim_event *event,
                                   enum prim_backend backend,
                                   void **handle);

/**
 * Gives a bundle's `cl_program` or `ze_module_handle_t`.
 */
enum prim_status prim_bundle_native(const struct prim_bundle *bundle,
                                    enum prim_backend backend,
                                    void **handle);

/**
 * Gives a kernel's `cl_kernel` or `ze_kernel_handle_t`. Every launch sets its arguments anew.
 */
enum prim_status prim_kernel_native(const struct prim_kernel *kernel,
                                    enum prim_backend backend,
                                    void **handle);

/**
 * Describes `dst[B, H, L, E] = softmax(scale * query * key' + mask) * value`, from `query[B, H, L, D]`,
 * `key[B, heads, T, D]` and `value[B, heads, T, E]`, which are `PRIM_ARG_SRC` + 0, 1 and 2.
 * Consecutive query heads share a key head. A query that sees no key gives zeros.
 *
 * `mask` may be null. It broadcasts to `[B, H, L, T]`: floats are added, and in u8 or s8 zero hides
 * a key. `lengths` may be null: s32 or s64 `[B]`, how many of the keys each entry has. With `causal`,
 * the last query sees all keys, the one before it all but the last, and so on. A null `scale` is
 * `1 / sqrt(D)`. Unless `softcap` is 0, a scaled score `x` becomes `softcap * tanh(x / softcap)`.
 */
enum prim_status prim_op_attention(const struct prim_tensor *query,
                                   const struct prim_tensor *key,
                                   const struct prim_tensor *value,
                                   const struct prim_tensor *mask,
                                   const struct prim_tensor *lengths,
                                   const struct prim_tensor *dst,
                                   bool causal,
                                   const float *scale,
                                   float softcap,
                                   struct prim_op **op);

/**
 * Describes turning pairs `(x, y)` of each head of `src[B, H, L, D]` into
 * `(x cos - y sin, x sin + y cos)`. With `R` cosines to a row, the pairs are elements `i` and `R + i`,
 * or `2i` and `2i + 1` if `interleaved`; the rest is copied.
 *
 * With `positions`, s32 or s64 `[B, L]`, `cosines` and `sines` are tables `[P, R]`, and a position
 * that they lack gives NaN. If that is null, they broadcast to `[B, L, R]`.
 */
enum prim_status prim_op_rotary(const struct prim_tensor *src,
                                const struct prim_tensor *cosines,
                                const struct prim_tensor *sines,
                                const struct prim_tensor *positions,
                                const struct prim_tensor *dst,
                                bool interleaved,
                                struct prim_op **op);

/**
 * Describes `dst[a..., i..., b...] = src[a..., indices[i...], b...]` along `axis`. Indices are s32 or
 * s64. A negative one counts from the end, and one out of range gives NaN, or 0 in an integer.
 */
enum prim_status prim_op_gather(const struct prim_tensor *src,
                                const struct prim_tensor *indices,
                                const struct prim_tensor *dst,
                                size_t axis,
                                struct prim_op **op);

/**
 * Describes writing `src` into the cache `dst`, so that along `axis` it ends at `lengths[b]` in
 * entry `b` of axis 0. Lengths are s32 or s64. What would lie outside `dst` is dropped.
 */
enum prim_status prim_op_append(const struct prim_tensor *src,
                                const struct prim_tensor *lengths,
                                const struct prim_tensor *dst,
                                size_t axis,
                                struct prim_op **op);

/**
 * Describes finding the index of the largest element along `axis`, or of the `smallest`. `dst` is
 * s32, with size 1 there. Of equal elements the first wins, and NaN beats all numbers.
 */
enum prim_status prim_op_argmax(const struct prim_tensor *src,
                                const struct prim_tensor *dst,
                                size_t axis,
                                bool smallest,
                                struct prim_op **op);

/**
 * Reads a problem string, such as
 * "matmul src=f32:8x32 weights=f32:32x16 dst=f32:8x16 bias=f32:16 post=relu".
 */
enum prim_status prim_op_parse(const char *problem, struct prim_op **op);

/**
 * Describes `dst = f(src)`, element by element.
 */
enum prim_status prim_op_eltwise(enum prim_activation kind,
                                 float alpha,
                                 float beta,
                                 const struct prim_tensor *src,
                                 const struct prim_tensor *dst,
                                 struct prim_op **op);

/**
 * Describes `dst = src op src1`, with both sources broadcast to the shape of `dst`.
 */
enum prim_status prim_op_binary(enum prim_binary kind,
                                const struct prim_tensor *src,
                                const struct prim_tensor *src1,
                                const struct prim_tensor *dst,
                                struct prim_op **op);

/**
 * Describes a softmax along `axis`.
 */
enum prim_status prim_op_softmax(const struct prim_tensor *src,
                                 const struct prim_tensor *dst,
                                 size_t axis,
                                 struct prim_op **op);

/**
 * Describes the logarithm of a softmax along `axis`.
 */
enum prim_status prim_op_log_softmax(const struct prim_tensor *src,
                                     const struct prim_tensor *dst,
                                     size_t axis,
                                     struct prim_op **op);

/**
 * Describes `dst = (src - mean) / sqrt(variance + epsilon) * scale + shift`.
 *
 * `groups` is 1 except for `PRIM_GROUP_NORM`. `scale` and `shift` say whether there are such
 * operands. They, the mean and the variance hold one f32 per channel (f64 for an f64 `src`),
 * unless `prim_op_with_vector_types` says otherwise.
 */
enum prim_status prim_op_normalization(enum prim_normalization kind,
                                       const struct prim_tensor *src,
                                       const struct prim_tensor *dst,
                                       float epsilon,
                                       size_t groups,
                                       bool scale,
                                       bool shift,
                                       struct prim_op **op);

/**
 * Describes pooling of images `[N, C, spatial...]`. Each array has one entry per spatial
 * dimension. Null means 1 for `strides` and `dilations`, and 0 for the paddings.
 */
enum prim_status prim_op_pooling(enum prim_pooling kind,
                                 const struct prim_tensor *src,
                                 const struct prim_tensor *dst,
                                 const size_t *kernel,
                                 const size_t *strides,
                                 const size_t *dilations,
                                 const size_t *pad_before,
                                 const size_t *pad_after,
                                 struct prim_op **op);

/**
 * Describes a reduction along every axis where `dst` has size one.
 */
enum prim_status prim_op_reduction(enum prim_reduction kind,
                                   const struct prim_tensor *src,
                                   const struct prim_tensor *dst,
                                   struct prim_op **op);

/**
 * Describes scaling images `[N, C, spatial...]` to the size of `dst`.
 */
enum prim_status prim_op_resampling(enum prim_resampling kind,
                                    const struct prim_tensor *src,
                                    const struct prim_tensor *dst,
                                    struct prim_op **op);

/**
 * Describes a copy into another layout and type.
 */
enum prim_status prim_op_reorder(const struct prim_tensor *src,
                                 const struct prim_tensor *dst,
                                 struct prim_op **op);

/**
 * Describes the reorder `dst = src_scale * (src - src_zero) / dst_scale + dst_zero`. Each side has
 * no scale, one, or one for each index along `axis`.
 */
enum prim_status prim_op_quantize(const struct prim_tensor *src,
                                  const struct prim_tensor *dst,
                                  size_t axis,
                                  size_t src_scale_count,
                                  const float *src_scales,
                                  int32_t src_zero,
                                  size_t dst_scale_count,
                                  const float *dst_scales,
                                  int32_t dst_zero,
                                  struct prim_op **op);

/**
 * Describes joining tensors along `axis`. Source `i` is the operand `PRIM_ARG_SRC + i`.
 */
enum prim_status prim_op_concat(size_t count,
                                struct prim_tensor *const *srcs,
                                const struct prim_tensor *dst,
                                size_t axis,
                                struct prim_op **op);

/**
 * Describes `dst = sum(scales[i] * srcs[i])` of at most 16 sources, which broadcast to `dst`. Source
 * `i` is the operand `PRIM_ARG_SRC + i`. Null `scales` are all 1.
 */
enum prim_status prim_op_sum(size_t count,
                             struct prim_tensor *const *srcs,
                             const float *scales,
                             const struct prim_tensor *dst,
                             struct prim_op **op);

/**
 * Describes taking `src` where `mask` is not zero, and `src1` elsewhere. All broadcast to `dst`.
 */
enum prim_status prim_op_select(const struct prim_tensor *mask,
                                const struct prim_tensor *src,
                                const struct prim_tensor *src1,
                                const struct prim_tensor *dst,
                                struct prim_op **op);

/**
 * Describes `dst = alpha * matrix * src + beta * dst` for a CSR matrix with indices counted from
 * zero, or for its transpose. `src` and `dst` are vectors or matrices of `PRIM_F32` or `PRIM_F64`,
 * like the values; indices are `PRIM_S32` or `PRIM_S64`. With `beta` zero, `dst` is not read.
 */
enum prim_status prim_op_sparse_matmul(enum prim_data_type index_type,
                                       size_t rows,
                                       size_t columns,
                                       size_t nonzeros,
                                       bool transposed,
                                       double alpha,
                                       const struct prim_tensor *src,
                                       double beta,
                                       const struct prim_tensor *dst,
                                       struct prim_op **op);

/**
 * The problem string of `op`, valid until it is released.
 */
enum prim_status prim_op_problem(const struct prim_op *op, const char **problem);

/**
 * Describes the normalisation `op` with a scale and a shift of these floating-point types.
 */
enum prim_status prim_op_with_vector_types(const struct prim_op *op,
                                           enum prim_data_type scale_type,
                                           enum prim_data_type shift_type,
                                           struct prim_op **changed);

/**
 * Gives the descriptor of one of the operands of `op`, such as a `dst` that was inferred, with a
 * size for each variable that it has.
 */
enum prim_status prim_op_tensor(const struct prim_op *op,
                                int32_t arg,
                                size_t size_count,
                                const struct prim_size *sizes,
                                struct prim_tensor **tensor);

/**
 * Releases a description. Primitives prepared from it stay valid.
 */
void prim_op_release(struct prim_op *op);

/**
 * Prepares `op` for the context of `queue`: chooses an implementation, and packs the constants.
 *
 * `constants` are inputs that never change, such as weights; they may be plain host memory. They
 * are copied before this returns, and are not named again at execution. The row offsets and
 * column indices of a sparse matrix must be among them.
 */
enum prim_status prim_primitive_create(const struct prim_queue *queue,
                                       const struct prim_op *op,
                                       size_t constant_count,
                                       const struct prim_operand *constants,
                                       struct prim_primitive **primitive);

/**
 * Submits the operation to `queue`, naming each operand that is not a constant.
 *
 * `dst` may overlap no input, except that eltwise, binary, select, sum, softmax, normalisation
 * and rotary work in place on a source with the same descriptor.
 */
enum prim_status prim_primitive_execute(const struct prim_queue *queue,
                                        const struct prim_primitive *primitive,
                                        size_t operand_count,
                                        const struct prim_operand *operands,
                                        size_t after_count,
                                        struct prim_event *const *after,
                                        struct prim_event **event);

/**
 * `prim_primitive_execute` with a size for each variable of the operation; other letters are
 * ignored. All sizes share the constants and the kernels, so nothing is packed or compiled.
 */
enum prim_status prim_primitive_execute_sized(const struct prim_queue *queue,
                                              const struct prim_primitive *primitive,
                                              size_t size_count,
                                              const struct prim_size *sizes,
                                              size_t operand_count,
                                              const struct prim_operand *operands,
                                              size_t after_count,
                                              struct prim_event *const *after,
                                              struct prim_event **event);

/**
 * The name of the implementation that was chosen, valid until the primitive is released. Names
 * may change between releases.
 */
enum prim_status prim_primitive_implementation(const struct prim_primitive *primitive,
                                               const char **name);

/**
 * The bytes of scratch memory that an execution uses. They were reserved when it was prepared.
 */
enum prim_status prim_primitive_workspace_bytes(const struct prim_primitive *primitive,
                                                size_t *bytes);

/**
 * Releases a primitive. Executions already submitted go on.
 */
void prim_primitive_release(struct prim_primitive *primitive);

/**
 * Makes a state that has learned nothing.
 */
enum prim_status prim_sparse_state_create(struct prim_sparse_state **state);

/**
 * Releases a state.
 */
void prim_sparse_state_release(struct prim_sparse_state *state);

/**
 * Checks, prepares and submits a `prim_op_sparse_matmul` in one call, where `policy` says.
 *
 * `policy` and `state` may be null. With a state, only the first call checks and inspects the
 * structure; the values may change from call to call.
 */
enum prim_status prim_sparse_matmul(const struct prim_policy *policy,
                                    struct prim_sparse_state *state,
                                    const struct prim_op *op,
                                    const void *row_offsets,
                                    const void *column_indices,
                                    const void *values,
                                    const void *src,
                                    void *dst,
                                    size_t after_count,
                                    struct prim_event *const *after,
                                    struct prim_event **event);

/**
 * Makes attributes that change nothing.
 */
enum prim_status prim_attributes_create(struct prim_attributes **attributes);

/**
 * Appends the post-op `f(x)`.
 */
enum prim_status prim_attributes_append_eltwise(struct prim_attributes *attributes,
                                                enum prim_activation kind,
                                                float alpha,
                                                float beta);

/**
 * Appends the post-op `x + factor * dst`, with the number stored in `dst` before.
 */
enum prim_status prim_attributes_append_sum(struct prim_attributes *attributes, float factor);

/**
 * Appends the post-op `x op y`. `y` is broadcast to the shape of `dst`, and is the operand
 * `PRIM_ARG_POST_OP + i` if `i` post-ops came before.
 */
enum prim_status prim_attributes_append_binary(struct prim_attributes *attributes,
                                               enum prim_binary kind,
                                               const struct prim_tensor *y);

/**
 * Says that the numbers of `PRIM_ARG_SRC`, `PRIM_ARG_WEIGHTS` or `PRIM_ARG_DST` stand for
 * `scale * (stored - zero_point)`. Weights may have one scale per output channel.
 */
enum prim_status prim_attributes_set_quantization(struct prim_attributes *attributes,
                                                  int32_t arg,
                                                  size_t scale_count,
                                                  const float *scales,
                                                  int32_t zero_point);

/**
 * Gives a matmul an operand of scales, which multiply those given as numbers, or of zero points,
 * which add to theirs. `arg` names it, and says what it broadcasts to:
 *
 * ```text
 * PRIM_ARG_SRC_SCALES                               [..., M, 1]
 * PRIM_ARG_WEIGHTS_SCALES, PRIM_ARG_WEIGHTS_ZEROS   [..., groups, N]
 * PRIM_ARG_DST_SCALES                               [..., M, N]
 * ```
 *
 * Groups are runs of rows of the weights. They and zero points need a floating-point `src`.
 */
enum prim_status prim_attributes_set_operand(struct prim_attributes *attributes,
                                             int32_t arg,
                                             const struct prim_tensor *operand);

/**
 * Gives the rows of the weights in each group but the last. That is needless if all are equal.
 */
enum prim_status prim_attributes_set_group_size(struct prim_attributes *attributes, size_t rows);

/**
 * Describes the binary operation or normalisation `op`, followed by the post-ops of `attributes`,
 * which hold nothing else.
 */
enum prim_status prim_op_with_post_ops(const struct prim_op *op,
                                       const struct prim_attributes *attributes,
                                       struct prim_op **changed);

/**
 * Lets a device round f32 factors to the 10-bit mantissa of tf32.
 */
enum prim_status prim_attributes_allow_tf32(struct prim_attributes *attributes, bool allow);

/**
 * Releases attributes.
 */
void prim_attributes_release(struct prim_attributes *attributes);

/**
 * Describes `dst[..., M, N] = src[..., M, K] * weights[..., K, N]`. Batch dimensions and the bias
 * broadcast; a transposed matrix is a matter of strides. `bias` and `attributes` may be null.
 *
 * Under an f32, bf16 or f16 `src`, the weights may be bf16, f16, s8, u8, s4 or u4.
 */
enum prim_status prim_op_matmul(const struct prim_tensor *src,
                                const struct prim_tensor *weights,
                                const struct prim_tensor *bias,
                                const struct prim_tensor *dst,
                                const struct prim_attributes *attributes,
                                struct prim_op **op);

/**
 * Describes a fully connected layer: `dst[N, OC]` from `src[N, C, ...]`, `weights[OC, C, ...]` and
 * `bias[OC]`. `bias` and `attributes` may be null.
 */
enum prim_status prim_op_inner_product(const struct prim_tensor *src,
                                       const struct prim_tensor *weights,
                                       const struct prim_tensor *bias,
                                       const struct prim_tensor *dst,
                                       const struct prim_attributes *attributes,
                                       struct prim_op **op);

/**
 * Describes a convolution of `src[N, IC, spatial...]` with `weights[OC, IC / groups, kernel...]`
 * and `bias[OC]`; the number of groups follows from the shapes. Each array has one entry per
 * spatial dimension. Null means 1 for `strides` and `dilations`, 0 for the paddings, and none for
 * `bias` and `attributes`.
 */
enum prim_status prim_op_convolution(const struct prim_tensor *src,
                                     const struct prim_tensor *weights,
                                     const struct prim_tensor *bias,
                                     const struct prim_tensor *dst,
                                     const size_t *strides,
                                     const size_t *dilations,
                                     const size_t *pad_before,
                                     const size_t *pad_after,
                                     const struct prim_attributes *attributes,
                                     struct prim_op **op);

/**
 * Describes a deconvolution, with the arguments of `prim_op_convolution`. Tap `k` brings input `i`
 * to output `i * stride + k * dilation - pad_before`.
 */
enum prim_status prim_op_deconvolution(const struct prim_tensor *src,
                                       const struct prim_tensor *weights,
                                       const struct prim_tensor *bias,
                                       const struct prim_tensor *dst,
                                       const size_t *strides,
                                       const size_t *dilations,
                                       const size_t *pad_before,
                                       const size_t *pad_after,
                                       const struct prim_attributes *attributes,
                                       struct prim_op **op);

/**
 * Makes an empty recording for the context of `queue`.
 */
enum prim_status prim_recording_create(const struct prim_queue *queue,
                                       struct prim_recording **recording);

/**
 * Adds what `prim_primitive_execute_sized` would submit, to follow the executions before it.
 * Nothing runs now. After a failure the recording is unchanged.
 */
enum prim_status prim_recording_add(struct prim_recording *recording,
                                    const struct prim_primitive *primitive,
                                    size_t size_count,
                                    const struct prim_size *sizes,
                                    size_t operand_count,
                                    const struct prim_operand *operands);

/**
 * Submits all its executions to `queue`, which is of the recording's context.
 */
enum prim_status prim_recording_replay(const struct prim_queue *queue,
                                       const struct prim_recording *recording,
                                       size_t after_count,
                                       struct prim_event *const *after,
                                       struct prim_event **event);

/**
 * Releases a recording. Replays already submitted go on.
 */
void prim_recording_release(struct prim_recording *recording);

/**
 * Reads a tensor as a problem string has it, such as "bf16:8x3x32x32:acdb". A letter stands for a
 * size that is given at execution, as in "f32:Mx576".
 */
enum prim_status prim_tensor_parse(const char *description, struct prim_tensor **tensor);

/**
 * Lists the dimensions. One that is given at execution counts as 1.
 */
enum prim_status prim_tensor_dims(const struct prim_tensor *tensor,
                                  size_t capacity,
                                  size_t *dims,
                                  size_t *count);

/**
 * Describes a tensor of 1 to 6 dimensions. `strides` count elements; null means row-major (NCHW).
 */
enum prim_status prim_tensor_create(enum prim_data_type data_type,
                                    size_t rank,
                                    const size_t *dims,
                                    const size_t *strides,
                                    struct prim_tensor **tensor);

/**
 * Describes a dense tensor whose second dimension is innermost (NHWC).
 */
enum prim_status prim_tensor_create_channels_last(enum prim_data_type data_type,
                                                  size_t rank,
                                                  const size_t *dims,
                                                  struct prim_tensor **tensor);

/**
 * The bytes from the start of the first element to the end of the last.
 */
enum prim_status prim_tensor_bytes(const struct prim_tensor *tensor, size_t *bytes);

/**
 * Releases a descriptor. Operations described with it stay valid.
 */
void prim_tensor_release(struct prim_tensor *tensor);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* PRIMULA_H */
