// What every module starts with: the plan, element types, loads and stores.
//
// A kernel reads its whole problem from one `Plan`, a struct of ints that mirrors a Rust struct.
// With -DBAKED_PLAN=<the ints> the plan is a constant, and the compiler folds shapes, strides, types
// and post-ops into the code. Without it the plan is read from memory, and one binary serves all.
// Between those, -DOPEN_WORDS=n leaves n of the baked ints to an argument, so that many sizes share a binary.

#ifdef OPEN_WORDS
typedef struct {
    int at[OPEN_WORDS];
} Words;
#define PLAN_PARAMETER const Words words
#define PLAN const
#define DEFINE_PLAN
#define OPEN_PLAN const Plan own_plan = {BAKED_PLAN}, *plan = &own_plan
#else
#define PLAN_PARAMETER global const Plan *restrict stored_plan
#endif

#ifdef BAKED_PLAN
#ifndef OPEN_WORDS
#define PLAN constant
#define DEFINE_PLAN constant Plan baked_plan = {BAKED_PLAN};
#define OPEN_PLAN PLAN Plan *plan = &baked_plan
#endif
#define WANTED(name) ONLY_##name
#define UNROLL_IF_BAKED _Pragma("unroll")
#define UNROLL_PARTLY_IF_BAKED _Pragma("unroll 4")
#define INLINE_IF_BAKED INLINE
#else
#define PLAN global const
#define DEFINE_PLAN
#define OPEN_PLAN PLAN Plan *plan = stored_plan
#define WANTED(name) 1
#define UNROLL_IF_BAKED ROLLED
#define UNROLL_PARTLY_IF_BAKED ROLLED
// Without constants to fold, copies of a large function only cost the compiler's time.
#define INLINE_IF_BAKED static __attribute__((noinline))
#endif

#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define INLINE static inline __attribute__((always_inline))
#define KERNEL(items) kernel __attribute__((reqd_work_group_size(items, 1, 1))) void
#define LANE(quad, i) ((i) == 0 ? (quad).x : (i) == 1 ? (quad).y : (i) == 2 ? (quad).z : (quad).w)
#define LOCAL_ID ((int)get_local_id(0))
#define GROUP_ID ((int)get_group_id(0))

#ifdef DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
typedef double2 real2;
typedef double4 real4;
#define to_real4 convert_double4
#define REAL(literal) literal
#define REAL_TYPE F64
#elif defined WHOLE
typedef long real;
typedef long2 real2;
typedef long4 real4;
#define to_real4 convert_long4
#define REAL_TYPE S64
#else
typedef float real;
typedef float2 real2;
typedef float4 real4;
#define to_real4 convert_float4
#define REAL(literal) literal##f
#define REAL_TYPE F32
#endif

enum { F32 = 1, F64, BF16, F16, S8, U8, S32, S64, S4, U4 };

// No integer of a result is as large as LONG_MAX, which so can stand for infinity.
#ifdef WHOLE
#define LOWEST (-LONG_MAX)
INLINE bool is_nan(real x) { return false; }
INLINE real magnitude(real x) { return abs(x); }
INLINE real from_float(float x) { return isinf(x) ? (x < 0 ? LOWEST : LONG_MAX) : convert_long_sat(x); }
INLINE float to_float(real x) { return magnitude(x) == LONG_MAX ? (x < 0 ? -INFINITY : INFINITY) : (float)x; }
INLINE int to_integer(real x) { return clamp(x, (long)INT_MIN, (long)INT_MAX); }

// Rounds to nearest even.
INLINE real quotient(real x, real y) {
    const long sign = (x < 0) == (y < 0) ? 1 : -1;
    if (y == 0) return x == 0 ? 0 : sign * LONG_MAX;
    const ulong whole = abs(x) / abs(y), twice_rest = 2 * (abs(x) - whole * abs(y));
    return sign * (long)(whole + (twice_rest + (whole & 1) > abs(y)));
}
#else
#define LOWEST (-INFINITY)
#define is_nan isnan
#define magnitude fabs
#define from_float(x) (x)
#define to_float(x) ((float)(x))
#define quotient(x, y) ((x) / (y))
// Conversion of NaN to an integer differs between drivers; here it gives zero.
INLINE int to_integer(real x) { return isnan(x) ? 0 : convert_int_sat_rte(x); }
#endif

INLINE int divide_up(int a, int b) { return ((uint)a + b - 1) / (uint)b; }

// Takes the lowest digit off a mixed-radix number.
INLINE int take_digit(int *number, int radix) {
    const uint rest = (uint)*number / (uint)radix;
    const int digit = *number - (int)rest * radix;
    *number = rest;
    return digit;
}

INLINE ushort to_bf16(float x) {
    const uint bits = as_uint(x);
    return isnan(x) ? (bits >> 16) | 0x40 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

INLINE uint to_bf16_pair(float low, float high) {
#if NVIDIA >= 80
    uint pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
#else
    return to_bf16(low) | (uint)to_bf16(high) << 16;
#endif
}

INLINE real load1(int type, global const void *from, int at) {
    switch (type) {
    case BF16: return as_float((uint)((global const ushort *)from)[at] << 16);
    case F16: return vload_half(at, (global const half *)from);
    case S32: return ((global const int *)from)[at];
    case S8: return ((global const char *)from)[at];
    case U8: return ((global const uchar *)from)[at];
#if defined DOUBLE || defined WHOLE
    case REAL_TYPE: return ((global const real *)from)[at];
#endif
    default: return ((global const float *)from)[at];
    }
}

INLINE long load_index(int type, global const void *from, int at) {
    return type == S64 ? ((global const long *)from)[at] : ((global const int *)from)[at];
}

#define VECTOR_AT(vector, scalar, base, at) (*(global vector *)((global scalar *)(base) + (at)))

// Four neighbours, aligned as a whole.
INLINE real4 load4(int type, global const void *from, int at) {
    switch (type) {
    case BF16: {
        const uint2 pairs = VECTOR_AT(uint2, ushort, from, at);
        return to_real4(as_float4((uint4)(pairs.x << 16, pairs.x & 0xffff0000u, pairs.y << 16, pairs.y & 0xffff0000u)));
    }
    case F16: {
        const uint2 pairs = VECTOR_AT(uint2, ushort, from, at);
        return to_real4(vload_half4(0, (const half *)&pairs));
    }
    case S32: return to_real4(VECTOR_AT(int4, int, from, at));
    case S8: return to_real4(VECTOR_AT(char4, char, from, at));
    case U8: return to_real4(VECTOR_AT(uchar4, uchar, from, at));
#if defined DOUBLE || defined WHOLE
    case REAL_TYPE: return VECTOR_AT(real4, real, from, at);
#endif
    default: return to_real4(VECTOR_AT(float4, float, from, at));
    }
}

INLINE void store_float(int type, global void *to, int at, float x) {
    switch (type) {
    case BF16: ((global ushort *)to)[at] = to_bf16(x); break;
    case F16: vstore_half_rte(x, at, (global half *)to); break;
    default: ((global float *)to)[at] = x;
    }
}

INLINE void store1(int type, global void *to, int at, real x) {
    switch (type) {
    case S32: ((global int *)to)[at] = to_integer(x); break;
    case S8: ((global char *)to)[at] = clamp(to_integer(x), -128, 127); break;
    case U8: ((global uchar *)to)[at] = clamp(to_integer(x), 0, 255); break;
#if defined DOUBLE || defined WHOLE
    case REAL_TYPE: ((global real *)to)[at] = x; break;
#endif
    default: store_float(type, to, at, to_float(x));
    }
}

// Stores `total / count`.
INLINE void store_mean(int type, global void *to, int at, real total, int count) {
#ifdef WHOLE
    if (type < S8) {
        const long whole = count == 0 ? 0 : total / count;
        return store_float(type, to, at, whole + (float)(total - whole * count) / count);
    }
#endif
    store1(type, to, at, quotient(total, count));
}

INLINE int4 to_integers(real4 x) { return (int4)(to_integer(x.x), to_integer(x.y), to_integer(x.z), to_integer(x.w)); }

// Oclgrind gets `clamp` and `min` of a vector and a scalar wrong, so the bounds are vectors.
INLINE void store4(int type, global void *to, int at, real4 x) {
    const float4 rounded = (float4)(to_float(x.x), to_float(x.y), to_float(x.z), to_float(x.w));
    switch (type) {
    case BF16:
        VECTOR_AT(uint2, ushort, to, at) = (uint2)(to_bf16_pair(rounded.x, rounded.y), to_bf16_pair(rounded.z, rounded.w));
        break;
    case F16: {
        uint2 pairs;
        vstore_half4_rte(rounded, 0, (half *)&pairs);
        VECTOR_AT(uint2, ushort, to, at) = pairs;
        break;
    }
    case S32: VECTOR_AT(int4, int, to, at) = to_integers(x); break;
    case S8: VECTOR_AT(char4, char, to, at) = convert_char4(clamp(to_integers(x), (int4)-128, (int4)127)); break;
    case U8: VECTOR_AT(uchar4, uchar, to, at) = convert_uchar4(clamp(to_integers(x), (int4)0, (int4)255)); break;
#if defined DOUBLE || defined WHOLE
    case REAL_TYPE: VECTOR_AT(real4, real, to, at) = x; break;
#endif
    default: VECTOR_AT(float4, float, to, at) = rounded;
    }
}

// The first `count` (at least one) of four elements that lie `stride` apart; the others repeat the first.
INLINE real4 gather4(int type, global const void *from, int at, int stride, int count) {
    return (real4)(load1(type, from, at), load1(type, from, count > 1 ? at + stride : at),
                   load1(type, from, count > 2 ? at + 2 * stride : at),
                   load1(type, from, count > 3 ? at + 3 * stride : at));
}

INLINE void scatter4(int type, global void *to, int at, int stride, int count, real4 x) {
    store1(type, to, at, x.x);
    if (count > 1) store1(type, to, at + stride, x.y);
    if (count > 2) store1(type, to, at + 2 * stride, x.z);
    if (count > 3) store1(type, to, at + 3 * stride, x.w);
}
