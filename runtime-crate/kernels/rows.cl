// A few rows times weights that are dense along k, of any type: they are decoded as they stream by.
//
// A block of 4 x 4 results belongs to `k_lanes` work-items, which take turns at eight weights of each column.

#define ITEMS 128
#define BITS_OF(type) ((type) >= S4 ? 4 : (type) >= S8 ? 8 : (type) == F32 ? 32 : 16)
#ifndef A_TYPE
#define A_TYPE plan->a.type
#define B_TYPE plan->b.type
#define UNROLL_IF_TYPED ROLLED
#else
#define UNROLL_IF_TYPED _Pragma("unroll 4")
#endif

// Integers of so many bits at the low end of two halves, less `bias` and `zero`. In the last places of a large float
// they need no conversion and few shifts. Adding a fraction to that float would round it.
INLINE float8 from_fields(uint8 halves, uint8 shifts, int bits, float bias, float zero, bool is_whole) {
    const uint8 large = (150 - shifts) << 23;
    const float8 sums = as_float8((halves & (((uint8)1 << bits) - 1) << shifts) | large), base = as_float8(large) + bias;
    return is_whole ? sums - (base + zero) : sums - base - zero;
}

// Eight weights from number `8 * at` on, less `zero`. Flipping their signs makes integers unsigned.
INLINE float8 load_eight(int type, global const void *from, int at, float zero, bool is_whole) {
    if (type >= S4) {
        const uint word = ((global const uint *)from)[at] ^ (type == S4 ? 0x88888888u : 0);
        const uint8 halves = (uint8)((uint4)word, (uint4)(word >> 16));
        return from_fields(halves, (uint8)(0, 4, 8, 12, 0, 4, 8, 12), 4, type == S4 ? 8 : 0, zero, is_whole);
    }
    if (type >= S8) {
        const uint2 words = ((global const uint2 *)from)[at] ^ (type == S8 ? 0x80808080u : 0);
        const uint8 halves = (uint8)(words.xx, words.xx >> 16, words.yy, words.yy >> 16);
        return from_fields(halves, (uint8)(0, 8, 0, 8, 0, 8, 0, 8), 8, type == S8 ? 128 : 0, zero, is_whole);
    }
    if (type == F32) return (float8)(((global const float4 *)from)[2 * at], ((global const float4 *)from)[2 * at + 1]) - zero;
    const uint4 words = ((global const uint4 *)from)[at];
    if (type == F16) return vload_half8(0, (const half *)&words) - zero;
    return as_float8(words.xxyyzzww << (uint8)(16, 0, 16, 0, 16, 0, 16, 0) & 0xffff0000u) - zero;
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
    global const uchar *columns[4];
    UNROLL for (int i = 0; i < 4; i++) {
        columns[i] = (global const uchar *)b + (ulong)(tile.b_start + min(n + i, plan->n - 1) * plan->b.line) / 8 * BITS_OF(B_TYPE);
    }
    UNROLL_IF_TYPED for (int k = 8 * lane; k < end; k += 8 * lanes) {
        float8 right[4];
        float factors[4];
        const int group = has_groups ? (uint)k / group_size : 0;
        UNROLL for (int i = 0; i < 4; i++) {
            const int column = min(n + i, plan->n - 1);
            const float2 pair = group_of(plan, weights, tile, column, group);
            right[i] = load_eight(B_TYPE, columns[i], (uint)k / 8, pair.y, !ZEROS_TYPE || (ZEROS_TYPE >= S8 && ZEROS_TYPE != S32));
            factors[i] = pair.x;
        }
        UNROLL for (int row = 0; row < 4; row++) {
            if (row >= rows) continue;
            const int at = tile.a_start + (m + row) * plan->a.line + k;
            const float4 low = load4(A_TYPE, a, at), high = load4(A_TYPE, a, at + 4);
            UNROLL for (int i = 0; i < 4; i++) {
                // LLVM 18 drops lanes when it vectorises a chain that starts with a plain product.
                float products = 0;
                UNROLL for (int j = 0; j < 4; j++) products = fma(LANE(low, j), LANE(right[i].lo, j), products);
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
