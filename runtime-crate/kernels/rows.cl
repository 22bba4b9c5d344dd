// A few rows times weights that are dense along k, of any type: they are decoded as they stream by.
//
// A block of 4 x 4 results belongs to `k_lanes` work-items, which take turns at eight weights of each column.

#define ITEMS 128
#ifndef A_TYPE
#define A_TYPE plan->a.type
#define B_TYPE plan->b.type
#define UNROLL_IF_TYPED ROLLED
#else
#define UNROLL_IF_TYPED _Pragma("unroll 2")
#endif

// Less `zero`. A small integer in the low bits of 2^23 is quicker to make than a conversion.
INLINE float8 load_eight(int type, global const void *from, int at, float zero) {
    const uint8 place = (uint8)(0, 1, 2, 3, 4, 5, 6, 7);
    uint8 fields;
    if (type >= S4) {
        const uint word = ((global const uint *)from)[(uint)at / 8] ^ (type == S4 ? 0x88888888u : 0);
        fields = (uint8)word >> place * 4 & 15;
    } else if (type >= S8) {
        const uint2 words = VECTOR_AT(uint2, uchar, from, at) ^ (type == S8 ? 0x80808080u : 0);
        fields = (uint8)(words.xxxx, words.yyyy) >> (place & 3) * 8 & 255;
    } else if (type == F32) {
        return (float8)(load4(F32, from, at), load4(F32, from, at + 4)) - zero;
    } else {
        const uint4 words = VECTOR_AT(uint4, ushort, from, at);
        return (type == F16 ? vload_half8(0, (const half *)&words) : as_float8(words.xxyyzzww << (~place & 1) * 16 & 0xffff0000u)) - zero;
    }
    return as_float8(fields | 0x4b000000u) - (0x1p23f + (type == S4 ? 8 : type == S8 ? 128 : 0)) - zero;
}

KERNEL(ITEMS) product(FACTOR_PARAMETERS, GROUP_PARAMETERS, RESULT_PARAMETERS) {
    OPEN_PLAN;
    OPEN_TARGET;
    local float4 shared[4][ITEMS];
    const Source weights = {b, scales, zeros};
    const int lanes = plan->k_lanes, lane = LOCAL_ID & (lanes - 1);
    int number = (uint)get_global_id(0) / lanes;
    const int n = 4 * take_digit(&number, divide_up(plan->n, 4)), m = 4 * take_digit(&number, divide_up(plan->m, 4));
    const bool busy = number < plan->batches;
    const Tile tile = make_tile(plan, m, n, number);
    const int rows = min(plan->m - m, 4), end = busy ? plan->k : 0, group_size = plan->group_size;
    const bool has_groups = SCALES_TYPE || ZEROS_TYPE;

    float sums[4][4] = {{0}};
    UNROLL_IF_TYPED for (int k = 8 * lane; k < end; k += 8 * lanes) {
        float8 right[4];
        float factors[4];
        const int group = has_groups ? (uint)k / group_size : 0;
        UNROLL for (int i = 0; i < 4; i++) {
            const int column = min(n + i, plan->n - 1);
            const float2 pair = group_of(plan, weights, tile, column, group);
            right[i] = load_eight(B_TYPE, b, tile.b_start + column * plan->b.line + k, pair.y);
            factors[i] = pair.x;
        }
        UNROLL for (int row = 0; row < 4; row++) {
            if (row >= rows) continue;
            const int at = tile.a_start + (m + row) * plan->a.line + k;
            const float4 low = load4(A_TYPE, a, at), high = load4(A_TYPE, a, at + 4);
            UNROLL for (int i = 0; i < 4; i++) {
                float products = low.x * right[i].s0;
                UNROLL for (int j = 1; j < 4; j++) products = fma(LANE(low, j), LANE(right[i].lo, j), products);
                UNROLL for (int j = 0; j < 4; j++) products = fma(LANE(high, j), LANE(right[i].hi, j), products);
                sums[row][i] = fma(products, factors[i], sums[row][i]);
            }
        }
    }

    UNROLL for (int row = 0; row < 4; row++) {
        if (row < rows) shared[row][LOCAL_ID] = (float4)(sums[row][0], sums[row][1], sums[row][2], sums[row][3]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    ROLLED for (int row = lane; row < (busy ? rows : 0); row += lanes) {
        float4 total = 0;
        for (int other = 0; other < lanes; other++) total += shared[row][LOCAL_ID - lane + other];
        deliver(plan, target, partial_sums, tile, m + row, n, total);
    }
}
