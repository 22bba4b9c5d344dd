#include <primula/collectives.cl>

/* Level Zero compiles a kernel for one width. The device behind the test driver must be told. */
#ifdef SUB_GROUP_SIZE
#define WIDTH __attribute__((intel_reqd_sub_group_size(SUB_GROUP_SIZE)))
#else
#define WIDTH
#endif

#define PLACE (get_group_id(0) * prim_work_group_size() + prim_work_group_local_id())

/* Eight results for each work-item, in the order of `expected` in collectives.rs. */
#define ALL_OF(SCOPE, NAME, out)                                                         \
    (out)[0] = prim_##SCOPE##_broadcast_##NAME(own, 3, scratch);                         \
    (out)[1] = prim_##SCOPE##_shuffle_##NAME(own, prim_##SCOPE##_local_id() * 7 % 11, scratch); \
    (out)[2] = prim_##SCOPE##_shuffle_xor_##NAME(own, 5, scratch);                       \
    (out)[3] = prim_##SCOPE##_shift_left_##NAME(own, 2, scratch);                        \
    (out)[4] = prim_##SCOPE##_shift_right_##NAME(own, 3, scratch);                       \
    (out)[5] = prim_##SCOPE##_reduce_##NAME(own, op, scratch);                           \
    (out)[6] = prim_##SCOPE##_inclusive_scan_##NAME(own, op, scratch);                   \
    (out)[7] = prim_##SCOPE##_exclusive_scan_##NAME(own, op, scratch)

#define KERNEL(NAME, T)                                                                  \
    WIDTH kernel void all_##NAME(global const T *in, global T *out, int op) {            \
        PRIM_SCRATCH(scratch, 128);                                                      \
        T own = in[PLACE];                                                               \
        ALL_OF(work_group, NAME, out + 16 * PLACE);                                      \
        ALL_OF(sub_group, NAME, out + 16 * PLACE + 8);                                   \
    }

KERNEL(i8, char)
KERNEL(u8, uchar)
KERNEL(i16, short)
KERNEL(u16, ushort)
KERNEL(i32, int)
KERNEL(u32, uint)
KERNEL(i64, long)
KERNEL(u64, ulong)
KERNEL(f16, prim_f16)
KERNEL(f32, float)
#ifdef cl_khr_fp64
KERNEL(f64, double)
#endif

WIDTH kernel void votes(global const uint *in, global uint *out) {
    PRIM_SCRATCH(scratch, 128);
    bool own = in[PLACE];
    out += 10 * PLACE;
    out[0] = prim_work_group_any(own, scratch);
    out[1] = prim_work_group_all(own, scratch);
    out[2] = prim_work_group_none(own, scratch);
    out[3] = prim_sub_group_any(own, scratch);
    out[4] = prim_sub_group_all(own, scratch);
    out[5] = prim_sub_group_none(own, scratch);
    out[6] = prim_sub_group_id();
    out[7] = prim_sub_group_count();
    out[8] = prim_sub_group_local_id();
    out[9] = prim_sub_group_size();
}
