kernel void advance(global uint *data, uint step) {
    size_t i = get_global_id(0);
    data[i] = data[i] * 3 + step;
}

/* Each work-item's local and group ids, a byte each. */
kernel void places(global ulong *out) {
    ulong place = 0;
    for (uint axis = 0; axis < 3; axis++)
        place = place << 16 | get_group_id(axis) << 8 | get_local_id(axis);
    out[(get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) +
        get_global_id(0)] = place;
}

kernel void reverse_groups(global uint *data, local uint *tile) {
    tile[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
}

__attribute__((reqd_work_group_size(8, 4, 1))) kernel void fixed(global uint *data) {
    local uint tile[32];
    size_t own = get_local_id(1) * 8 + get_local_id(0);
    tile[own] = data[own];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[own] = tile[31 - own];
}

typedef struct {
    int first, second;
    long third;
} triple;

kernel void arguments(global long *out, char a, ushort b, long c, float d, int4 e, triple f,
                      global int *absent) {
    out[0] = a, out[1] = b, out[2] = c, out[3] = (long)d, out[4] = e.x + e.w;
    out[5] = f.first + f.second + f.third, out[6] = absent == 0;
}
