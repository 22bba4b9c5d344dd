/*
 * Work-group and sub-group collectives for OpenCL C 1.2 and later, on any device.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 *     #include <primula/collectives.cl>
 *     kernel void sums(global float *data) {
 *         PRIM_SCRATCH(scratch, 256); // for work-groups of up to 256
 *         size_t i = get_global_id(0);
 *         data[i] = prim_sub_group_reduce_f32(data[i], PRIM_PLUS, scratch);
 *     }
 *
 * With SCOPE as work_group or sub_group, and T as i8, u8, i16, u16, i32, u32, i64, u64, f16, f32
 * or, where the device has it, f64:
 *
 *     prim_SCOPE_broadcast_T(value, from, scratch)      `from` is the same for all
 *     prim_SCOPE_shuffle_T(value, from, scratch)
 *     prim_SCOPE_shuffle_xor_T(value, mask, scratch)
 *     prim_SCOPE_shift_left_T(value, delta, scratch)    the value `delta` places later
 *     prim_SCOPE_shift_right_T(value, delta, scratch)
 *     prim_SCOPE_reduce_T(value, op, scratch)
 *     prim_SCOPE_inclusive_scan_T(value, op, scratch)
 *     prim_SCOPE_exclusive_scan_T(value, op, scratch)
 *     prim_SCOPE_any(condition, scratch), _all, _none
 *     prim_SCOPE_barrier(), prim_SCOPE_local_id(), prim_SCOPE_size()
 *     prim_sub_group_id(), prim_sub_group_count(), prim_sub_group_max_size()
 *
 * Places are linear ids; one outside the group gives a work-item its own value. Integers wrap,
 * f16 is combined in float, and the minimum and the maximum ignore NaN.
 *
 * A device without sub-groups gets emulated ones of 32. They use the work-group's barriers, so in
 * portable code the whole work-group reaches every call.
 */

#ifndef PRIMULA_COLLECTIVES_CL
#define PRIMULA_COLLECTIVES_CL

/* Define this as 0 to emulate sub-groups anywhere. primula sets it from the device's aspect. */
#if !defined(cl_khr_subgroups) && !defined(cl_intel_subgroups) && !defined(__opencl_c_subgroups)
#undef PRIM_NATIVE_SUB_GROUPS
#define PRIM_NATIVE_SUB_GROUPS 0
#elif !defined(PRIM_NATIVE_SUB_GROUPS)
#define PRIM_NATIVE_SUB_GROUPS 1
#endif
#if PRIM_NATIVE_SUB_GROUPS && defined(cl_khr_subgroups)
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
/* PRIM_USE_SUB_GROUP_SHUFFLE asks for cl_khr_subgroup_shuffle. primula defines it for GPUs that
 * have that. */

/* Declares the local memory of the collectives, at a kernel's outermost level. A `local ulong *`
 * argument with one element for each work-item does as well. */
#define PRIM_SCRATCH(name, work_items) local ulong name[work_items]

/* The operations. A bitwise one on floating-point values gives NaN. */
#define PRIM_PLUS 1
#define PRIM_MULTIPLIES 2
#define PRIM_MINIMUM 3
#define PRIM_MAXIMUM 4
#define PRIM_BIT_AND 5
#define PRIM_BIT_OR 6
#define PRIM_BIT_XOR 7

/* Names that end in an underscore are this file's own. */
#define PRIM_FN_ static inline __attribute__((always_inline, unused))

/* prim_f16 is `half` where the device computes in it, and otherwise a half's bits. primula defines
 * PRIM_F16_AS_BITS for a device without the aspect, whose compiler may still claim it. */
#if defined(cl_khr_fp16) && !defined(PRIM_F16_AS_BITS)
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half prim_f16;
#define PRIM_AS_F16_ as_half
PRIM_FN_ float prim_f16_to_float(prim_f16 value) { return value; }
PRIM_FN_ prim_f16 prim_f16_from_float(float value) { return (half)value; }
#else
typedef ushort prim_f16;
#define PRIM_AS_F16_ as_ushort
PRIM_FN_ float prim_f16_to_float(prim_f16 value) { return vload_half(0, (private half *)&value); }
PRIM_FN_ prim_f16 prim_f16_from_float(float value) {
    prim_f16 bits;
    vstore_half_rte(value, 0, (private half *)&bits);
    return bits;
}
#endif

PRIM_FN_ uint prim_work_group_size(void) {
    return get_local_size(0) * get_local_size(1) * get_local_size(2);
}
PRIM_FN_ uint prim_work_group_local_id(void) {
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) +
           get_local_id(0);
}
PRIM_FN_ void prim_work_group_barrier(void) { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }

#if PRIM_NATIVE_SUB_GROUPS
PRIM_FN_ uint prim_sub_group_max_size(void) { return get_max_sub_group_size(); }
PRIM_FN_ uint prim_sub_group_id(void) { return get_sub_group_id(); }
PRIM_FN_ uint prim_sub_group_local_id(void) { return get_sub_group_local_id(); }
/* Some drivers leave a partial last sub-group out of the count, and give it the full size. */
PRIM_FN_ uint prim_sub_group_count(void) {
    return max(get_num_sub_groups(), (prim_work_group_size() - 1) / get_max_sub_group_size() + 1);
}
/* How many work-items the earlier sub-groups have. Most drivers fill all but the last; Intel's for
 * CPUs starts a new one with each row. */
PRIM_FN_ uint prim_sub_group_first_(void) {
    uint most = get_max_sub_group_size(), id = get_sub_group_id(), lane = get_sub_group_local_id();
    uint x = get_local_id(0), per_row = ((uint)get_local_size(0) - 1) / most + 1;
    uint row = get_local_id(2) * get_local_size(1) + get_local_id(1);
    bool by_rows = (prim_sub_group_count() == per_row * get_local_size(1) * get_local_size(2)) &
                   (id == row * per_row + x / most) & (lane == x % most);
    return by_rows ? prim_work_group_local_id() - lane : id * most;
}
#define PRIM_SUB_GROUP_SIZE_ get_sub_group_size()
#define PRIM_SUB_GROUP_BARRIER_ sub_group_barrier
#else
PRIM_FN_ uint prim_sub_group_max_size(void) { return 32; }
PRIM_FN_ uint prim_sub_group_id(void) { return prim_work_group_local_id() / 32; }
PRIM_FN_ uint prim_sub_group_local_id(void) { return prim_work_group_local_id() % 32; }
PRIM_FN_ uint prim_sub_group_count(void) { return (prim_work_group_size() + 31) / 32; }
PRIM_FN_ uint prim_sub_group_first_(void) { return prim_sub_group_id() * 32; }
#define PRIM_SUB_GROUP_SIZE_ 32u
#define PRIM_SUB_GROUP_BARRIER_ barrier
#endif

PRIM_FN_ uint prim_sub_group_size(void) {
    return min(PRIM_SUB_GROUP_SIZE_, prim_work_group_size() - prim_sub_group_first_());
}
PRIM_FN_ void prim_sub_group_barrier(void) {
    PRIM_SUB_GROUP_BARRIER_(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

/* Where the hardware moves values between lanes, sub-groups need no local memory. NVIDIA's driver
 * has no sub-groups, but its warps are the emulated ones. */
#if !PRIM_NATIVE_SUB_GROUPS && defined(__NV_CL_C_VERSION)
#define PRIM_HAS_LANE_MOVES_ 1
PRIM_FN_ uint prim_lane_(uint bits, uint from) {
    uint moved, lanes = 0xffffffffu >> (32 - prim_sub_group_size());
    asm volatile("shfl.sync.idx.b32 %0, %1, %2, 31, %3;"
                 : "=r"(moved)
                 : "r"(bits), "r"(from), "r"(lanes));
    return moved;
}
#elif PRIM_NATIVE_SUB_GROUPS && defined(PRIM_USE_SUB_GROUP_SHUFFLE)
#define PRIM_HAS_LANE_MOVES_ 1
PRIM_FN_ uint prim_lane_(uint bits, uint from) { return sub_group_shuffle(bits, from); }
#else
#define PRIM_HAS_LANE_MOVES_ 0
#endif

PRIM_FN_ ulong prim_work_group_move_(ulong bits, bool wide, uint from, local ulong *scratch) {
    scratch[prim_work_group_local_id()] = bits;
    barrier(CLK_LOCAL_MEM_FENCE);
    bits = scratch[from < prim_work_group_size() ? from : prim_work_group_local_id()];
    barrier(CLK_LOCAL_MEM_FENCE);
    return bits;
}

PRIM_FN_ ulong prim_sub_group_move_(ulong bits, bool wide, uint from, local ulong *scratch) {
    from = from < prim_sub_group_size() ? from : prim_sub_group_local_id();
#if PRIM_HAS_LANE_MOVES_
    return upsample(wide ? prim_lane_((uint)(bits >> 32), from) : 0u, prim_lane_((uint)bits, from));
#else
    scratch += prim_sub_group_first_();
    scratch[prim_sub_group_local_id()] = bits;
    PRIM_SUB_GROUP_BARRIER_(CLK_LOCAL_MEM_FENCE);
    bits = scratch[from];
    PRIM_SUB_GROUP_BARRIER_(CLK_LOCAL_MEM_FENCE);
    return bits;
#endif
}

/* Values are combined in six types W, whose bits are a U. A fold combines the values of the first
 * `count` places of a group; with none, its result is meaningless. */
#define PRIM_COMBINE_INTEGER_(W, U)                                                    \
    PRIM_FN_ W prim_combine_##W##_(W a, W b, int op) {                                 \
        return op == PRIM_PLUS         ? as_##W(as_##U(a) + as_##U(b))                 \
               : op == PRIM_MULTIPLIES ? as_##W(as_##U(a) * as_##U(b))                 \
               : op == PRIM_MINIMUM    ? min(a, b)                                     \
               : op == PRIM_MAXIMUM    ? max(a, b)                                     \
               : op == PRIM_BIT_AND    ? a & b                                         \
               : op == PRIM_BIT_OR     ? a | b                                         \
                                       : a ^ b;                                        \
    }

#define PRIM_COMBINE_REAL_(W, U)                                                       \
    PRIM_FN_ W prim_combine_##W##_(W a, W b, int op) {                                 \
        return op == PRIM_PLUS         ? a + b                                         \
               : op == PRIM_MULTIPLIES ? a * b                                         \
               : op == PRIM_MINIMUM    ? fmin(a, b)                                    \
               : op == PRIM_MAXIMUM    ? fmax(a, b)                                    \
                                       : (W)NAN;                                       \
    }

#if PRIM_HAS_LANE_MOVES_
#define PRIM_SUB_GROUP_FOLD_(W, U)                                                     \
    PRIM_FN_ W prim_sub_group_fold_##W##_(W value, uint count, int op, local ulong *s) { \
        uint lane = prim_sub_group_local_id();                                         \
        for (uint step = 1; step < prim_sub_group_max_size(); step *= 2) {             \
            U earlier = (U)prim_sub_group_move_(as_##U(value), sizeof(U) > 4, lane - step, s); \
            value = lane >= step ? prim_combine_##W##_(as_##W(earlier), value, op) : value; \
        }                                                                              \
        return as_##W((U)prim_sub_group_move_(as_##U(value), sizeof(U) > 4, count - 1, s)); \
    }
#else
#define PRIM_SUB_GROUP_FOLD_(W, U)                                                     \
    PRIM_FN_ W prim_sub_group_fold_##W##_(W value, uint count, int op, local ulong *s) { \
        s += prim_sub_group_first_();                                                  \
        s[prim_sub_group_local_id()] = as_##U(value);                                  \
        PRIM_SUB_GROUP_BARRIER_(CLK_LOCAL_MEM_FENCE);                                  \
        value = prim_fold_run_##W##_(s, 0, count, 1, op);                              \
        PRIM_SUB_GROUP_BARRIER_(CLK_LOCAL_MEM_FENCE);                                  \
        return value;                                                                  \
    }
#endif

/* A work-group folds in runs of 16. No barrier is in a loop, which CPU drivers compile slowly. */
#define PRIM_FOLDS_(W, U)                                                              \
    PRIM_FN_ W prim_fold_run_##W##_(local ulong *s, uint first, uint end, uint step, int op) { \
        W total = as_##W((U)s[first]);                                                 \
        for (uint place = first + step; place < end; place += step)                    \
            total = prim_combine_##W##_(total, as_##W((U)s[place]), op);               \
        return total;                                                                  \
    }                                                                                  \
    PRIM_SUB_GROUP_FOLD_(W, U)                                                         \
    PRIM_FN_ W prim_work_group_fold_##W##_(W value, uint count, int op, local ulong *s) { \
        uint own = prim_work_group_local_id(), last = max(count, 1u) - 1;              \
        s[own] = as_##U(value);                                                        \
        barrier(CLK_LOCAL_MEM_FENCE);                                                  \
        value = prim_fold_run_##W##_(s, own & ~15u, own + 1, 1, op);                   \
        barrier(CLK_LOCAL_MEM_FENCE);                                                  \
        s[own] = as_##U(value);                                                        \
        barrier(CLK_LOCAL_MEM_FENCE);                                                  \
        value = as_##W((U)s[last]);                                                    \
        W before = prim_fold_run_##W##_(s, min(15u, last), last & ~15u, 16, op);       \
        barrier(CLK_LOCAL_MEM_FENCE);                                                  \
        return last < 16 ? value : prim_combine_##W##_(before, value, op);             \
    }

#define PRIM_SCOPED_(SCOPE, NAME, T, BITS, AS_T, W, WIDEN, NARROW, LEAST, MOST)        \
    PRIM_FN_ T prim_##SCOPE##_shuffle_##NAME(T value, uint from, local ulong *s) {     \
        return AS_T((BITS)prim_##SCOPE##_move_(as_##BITS(value), sizeof(T) > 4, from, s)); \
    }                                                                                  \
    PRIM_FN_ T prim_##SCOPE##_broadcast_##NAME(T value, uint from, local ulong *s) {   \
        return prim_##SCOPE##_shuffle_##NAME(value, from, s);                          \
    }                                                                                  \
    PRIM_FN_ T prim_##SCOPE##_shuffle_xor_##NAME(T value, uint mask, local ulong *s) { \
        return prim_##SCOPE##_shuffle_##NAME(value, prim_##SCOPE##_local_id() ^ mask, s); \
    }                                                                                  \
    PRIM_FN_ T prim_##SCOPE##_shift_left_##NAME(T value, uint delta, local ulong *s) { \
        uint from = add_sat(prim_##SCOPE##_local_id(), delta);                         \
        return prim_##SCOPE##_shuffle_##NAME(value, from, s);                          \
    }                                                                                  \
    PRIM_FN_ T prim_##SCOPE##_shift_right_##NAME(T value, uint delta, local ulong *s) { \
        uint own = prim_##SCOPE##_local_id();                                          \
        return prim_##SCOPE##_shuffle_##NAME(value, delta <= own ? own - delta : own, s); \
    }                                                                                  \
    PRIM_FN_ T prim_##SCOPE##_reduce_##NAME(T value, int op, local ulong *s) {         \
        return NARROW(prim_##SCOPE##_fold_##W##_(WIDEN(value), prim_##SCOPE##_size(), op, s)); \
    }                                                                                  \
    PRIM_FN_ T prim_##SCOPE##_inclusive_scan_##NAME(T value, int op, local ulong *s) { \
        uint count = prim_##SCOPE##_local_id() + 1;                                    \
        return NARROW(prim_##SCOPE##_fold_##W##_(WIDEN(value), count, op, s));         \
    }                                                                                  \
    PRIM_FN_ T prim_##SCOPE##_exclusive_scan_##NAME(T value, int op, local ulong *s) { \
        uint count = prim_##SCOPE##_local_id();                                        \
        W total = prim_##SCOPE##_fold_##W##_(WIDEN(value), count, op, s);              \
        W identity = op == PRIM_MULTIPLIES ? (W)1                                      \
                     : op == PRIM_MINIMUM  ? (W)MOST                                   \
                     : op == PRIM_MAXIMUM  ? (W)LEAST                                  \
                     : op == PRIM_BIT_AND  ? (W)-1                                     \
                                           : (W)0;                                     \
        return NARROW(count > 0 ? total : identity);                                   \
    }

#define PRIM_TYPE_(NAME, T, BITS, AS_T, W, WIDEN, NARROW, LEAST, MOST)                 \
    PRIM_SCOPED_(work_group, NAME, T, BITS, AS_T, W, WIDEN, NARROW, LEAST, MOST)       \
    PRIM_SCOPED_(sub_group, NAME, T, BITS, AS_T, W, WIDEN, NARROW, LEAST, MOST)

#define PRIM_VOTES_(SCOPE)                                                             \
    PRIM_FN_ bool prim_##SCOPE##_any(bool condition, local ulong *s) {                 \
        return prim_##SCOPE##_reduce_u32(condition, PRIM_BIT_OR, s) != 0;              \
    }                                                                                  \
    PRIM_FN_ bool prim_##SCOPE##_all(bool condition, local ulong *s) {                 \
        return !prim_##SCOPE##_any(!condition, s);                                     \
    }                                                                                  \
    PRIM_FN_ bool prim_##SCOPE##_none(bool condition, local ulong *s) {                \
        return !prim_##SCOPE##_any(condition, s);                                      \
    }

PRIM_COMBINE_INTEGER_(int, uint)
PRIM_COMBINE_INTEGER_(uint, uint)
PRIM_COMBINE_INTEGER_(long, ulong)
PRIM_COMBINE_INTEGER_(ulong, ulong)
PRIM_COMBINE_REAL_(float, uint)
PRIM_FOLDS_(int, uint)
PRIM_FOLDS_(uint, uint)
PRIM_FOLDS_(long, ulong)
PRIM_FOLDS_(ulong, ulong)
PRIM_FOLDS_(float, uint)

PRIM_TYPE_(i8, char, uchar, as_char, int, (int), (char), CHAR_MIN, CHAR_MAX)
PRIM_TYPE_(u8, uchar, uchar, as_uchar, uint, (uint), (uchar), 0, UCHAR_MAX)
PRIM_TYPE_(i16, short, ushort, as_short, int, (int), (short), SHRT_MIN, SHRT_MAX)
PRIM_TYPE_(u16, ushort, ushort, as_ushort, uint, (uint), (ushort), 0, USHRT_MAX)
PRIM_TYPE_(i32, int, uint, as_int, int, (int), (int), INT_MIN, INT_MAX)
PRIM_TYPE_(u32, uint, uint, as_uint, uint, (uint), (uint), 0, UINT_MAX)
PRIM_TYPE_(i64, long, ulong, as_long, long, (long), (long), LONG_MIN, LONG_MAX)
PRIM_TYPE_(u64, ulong, ulong, as_ulong, ulong, (ulong), (ulong), 0, ULONG_MAX)
PRIM_TYPE_(f16, prim_f16, ushort, PRIM_AS_F16_, float, prim_f16_to_float, prim_f16_from_float,
           -INFINITY, INFINITY)
PRIM_TYPE_(f32, float, uint, as_float, float, (float), (float), -INFINITY, INFINITY)

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
PRIM_COMBINE_REAL_(double, ulong)
PRIM_FOLDS_(double, ulong)
PRIM_TYPE_(f64, double, ulong, as_double, double, (double), (double), -INFINITY, INFINITY)
#endif

PRIM_VOTES_(work_group)
PRIM_VOTES_(sub_group)

#endif
