// The matrix product for a few rows, or for many tiny matrices: no reuse to gain, only bytes to stream.
//
// A block of 4 x 4 results belongs to `k_lanes` work-items, which take turns along k. A is read along k.

#define ITEMS 128

INLINE void transpose(sum4 *block) {
    const sum4 p = block[0], q = block[1], r = block[2], s = block[3];
    UNROLL for (int i = 0; i < 4; i++) block[i] = (sum4)(LANE(p, i), LANE(q, i), LANE(r, i), LANE(s, i));
}

KERNEL(ITEMS) product(FACTOR_PARAMETERS, GROUP_PARAMETERS, RESULT_PARAMETERS) {
    OPEN_PLAN;
    OPEN_FACTORS;
    OPEN_TARGET;
    local sum4 shared[4][ITEMS];
    // Neighbouring work-items read neighbouring parts of B.
    const int lanes = plan->k_lanes, blocks = ITEMS / lanes, lane_stride = plan->b.along_k ? 1 : blocks;
    const int lane = LOCAL_ID / lane_stride % lanes;
    int number = GROUP_ID * blocks + (plan->b.along_k ? LOCAL_ID / lanes : LOCAL_ID % blocks);
    const int n = 4 * take_digit(&number, divide_up(plan->n, 4)), m = 4 * take_digit(&number, divide_up(plan->m, 4));
    const bool busy = number < plan->batches * plan->splits;
    const Tile tile = make_tile(plan, m, n, number);
    const int rows = min(plan->m, 4);
    const bool whole = plan->k % 4 == 0;

    sum4 sums[4] = {(sum4)0, (sum4)0, (sum4)0, (sum4)0};
    UNROLL_PARTLY_IF_BAKED for (int k = tile.k_begin + 4 * lane; k < (busy ? tile.k_end : 0); k += 4 * lanes) {
        sum4 right[4];
        UNROLL for (int i = 0; i < 4; i++) {
            const int across = plan->b.along_k ? i : 0;
            right[i] = fetch4(plan, false, right_factor, tile, n + across, k + i - across, whole);
        }
        if (plan->b.along_k) transpose(right);
        UNROLL for (int row = 0; row < 4; row++) {
            if (row >= rows) continue;
            const sum4 left = fetch4(plan, true, left_factor, tile, m + row, k, whole);
            UNROLL for (int i = 0; i < 4; i++) sums[row] = multiply_add((sum4)LANE(left, i), right[i], sums[row]);
        }
    }

    UNROLL for (int row = 0; row < 4; row++) {
        if (row < rows) shared[row][LOCAL_ID] = sums[row];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    ROLLED for (int row = lane; row < (busy ? rows : 0); row += lanes) {
        sum4 total = 0;
        for (int other = 0; other < lanes; other++) total += shared[row][LOCAL_ID + (other - lane) * lane_stride];
        deliver(plan, target, partial_sums, tile, m + row, n, total);
    }
}
