// Sums and maxima over teams: equal parts of a work-group, of a power of two of work-items each.
//
// Shuffles or sub-groups do the work where the device has them, and local memory elsewhere.

#ifndef ITEMS
#define ITEMS 256
#endif

#ifdef cl_khr_subgroups
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
#if defined cl_khr_subgroups || defined __opencl_c_subgroups
#define HAS_STANDARD_SUB_GROUPS 1
#endif

// Guards a join that is only sometimes needed. PoCL 6 cannot compile some barriers in branches.
#ifdef BAKED_PLAN
#define MAY_BE(condition) (condition)
#else
#define MAY_BE(condition) true
#endif

typedef struct {
    int size;
    int stride; // between the local ids of members: 1, or the number of teams
    int member;
    int number;
} Team;

INLINE Team join_team(int size, bool interleaved) {
    const int teams = ITEMS / size;
    int rest = LOCAL_ID;
    const int digit = take_digit(&rest, interleaved ? teams : size);
    const Team team = {size, interleaved ? teams : 1, interleaved ? rest : digit, interleaved ? digit : rest};
    return team;
}

#ifdef WHOLE
INLINE real join(bool maximum, real x, real y) { return maximum ? max(x, y) : x + y; }
#else
INLINE real join(bool maximum, real x, real y) { return maximum ? fmax(x, y) : x + y; }
#endif

INLINE real join_all(bool maximum, local const real *values, int count, int stride) {
    real x = values[0];
    for (int i = 1; i < count; i++) x = join(maximum, x, values[i * stride]);
    return x;
}

#ifdef NVIDIA
INLINE uint shuffle_word(uint x, int distance) {
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, 0xffffffff;" : "+r"(x) : "r"(distance));
    return x;
}

INLINE real shuffle_real(real x, int distance) {
#ifdef DOUBLE
    return as_double((uint2)(shuffle_word(as_uint2(x).x, distance), shuffle_word(as_uint2(x).y, distance)));
#elif defined WHOLE
    return as_long((uint2)(shuffle_word(as_uint2(x).x, distance), shuffle_word(as_uint2(x).y, distance)));
#else
    return as_float(shuffle_word(as_uint(x), distance));
#endif
}
#endif

// Joins the values of as many neighbouring members as the hardware can, and returns how many that were.
INLINE int join_neighbours(bool maximum, const Team team, real *x) {
    if (team.stride != 1) return 1;
#ifdef NVIDIA
    UNROLL for (int distance = 1; distance < 32; distance *= 2) {
        if (distance < team.size) *x = join(maximum, *x, shuffle_real(*x, distance));
    }
    return min(team.size, 32);
#elif SUB_GROUPS
    const int width = get_max_sub_group_size();
    if (team.size % width != 0) return 1;
    *x = maximum ? sub_group_reduce_max(*x) : sub_group_reduce_add(*x);
    return width;
#else
    return 1;
#endif
}

// Every work-item of the group must call this, with teams of one size. A maximum may drop NaN.
INLINE real team_join(bool maximum, const Team team, local real *scratch, real x) {
    const int joined = join_neighbours(maximum, team, &x);
    const int count = team.size / joined, stride = team.stride * joined;
#ifdef BAKED_PLAN
    if (count == 1) return x;
#endif
    local real *values = scratch + LOCAL_ID - team.member * team.stride;
    scratch[LOCAL_ID] = x;
    barrier(CLK_LOCAL_MEM_FENCE);
    // A large team first folds its values onto the first 16.
    if (count > 16 && team.member < 16) {
        values[team.member * stride] = join_all(maximum, values + team.member * stride, count / 16, 16 * stride);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    x = join_all(maximum, values, min(count, 16), stride);
    barrier(CLK_LOCAL_MEM_FENCE);
    return x;
}
