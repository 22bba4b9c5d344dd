// The portable tiled matrix product.
//
// A work-group computes TILE_M x TILE_N results and a work-item ITEM_M x ITEM_N of them, in blocks of
// 4 x 4. While one slice of TILE_K is multiplied out of local memory, the next travels through registers
// into a second buffer.

#define ITEMS_M (TILE_M / ITEM_M)
#define ITEMS_N (TILE_N / ITEM_N)
#define ITEMS (ITEMS_M * ITEMS_N)
#define QUADS_A (TILE_M * TILE_K / 4 / ITEMS)
#define QUADS_B (TILE_N * TILE_K / 4 / ITEMS)
// One spare quad a row keeps the transposing stores off each other's banks.
#define PITCH_A (TILE_M / 4 + 1)
#define PITCH_B (TILE_N / 4 + 1)

// The line and k, within a slice, of this work-item's quad number `i`.
INLINE int2 slice_position(PLAN Factor *factor, int lines, int i) {
    const uint quad = LOCAL_ID + i * ITEMS;
    return factor->along_k ? (int2)(quad / (TILE_K / 4), quad % (TILE_K / 4) * 4)
                           : (int2)(quad % (lines / 4) * 4, quad / (lines / 4));
}

INLINE void fetch_slice(PLAN Plan *plan, const Source a, const Source b, const Tile tile, int k,
                        sum4 *next_a, sum4 *next_b) {
    const bool whole = plan->k > 0 && plan->k % TILE_K == 0;
    UNROLL for (int i = 0; i < QUADS_A; i++) {
        const int2 at = slice_position(&plan->a, TILE_M, i);
        next_a[i] = fetch4(plan, true, a, tile, tile.m + at.x, k + at.y, whole);
    }
    UNROLL for (int i = 0; i < QUADS_B; i++) {
        const int2 at = slice_position(&plan->b, TILE_N, i);
        next_b[i] = fetch4(plan, false, b, tile, tile.n + at.x, k + at.y, whole);
    }
}

INLINE void stash_quad(PLAN Factor *factor, local sum4 *slice, int lines, int i, sum4 x) {
    const int2 at = slice_position(factor, lines, i);
    const int pitch = lines + 4;
    local sum *to = (local sum *)slice + at.y * pitch + at.x;
    if (factor->along_k) {
        to[0] = x.x;
        to[pitch] = x.y;
        to[2 * pitch] = x.z;
        to[3 * pitch] = x.w;
    } else {
        *(local sum4 *)to = x;
    }
}

INLINE void stash_slice(PLAN Plan *plan, local sum4 *slice, const sum4 *next_a, const sum4 *next_b) {
    UNROLL for (int i = 0; i < QUADS_A; i++) stash_quad(&plan->a, slice, TILE_M, i, next_a[i]);
    UNROLL for (int i = 0; i < QUADS_B; i++) stash_quad(&plan->b, slice + TILE_K * PITCH_A, TILE_N, i, next_b[i]);
}

// What a work-item needs of A and B for one k.
typedef struct {
    sum4 a[ITEM_M / 4], b[ITEM_N / 4];
} Fragment;

INLINE Fragment read_fragment(local const sum4 *slice, int2 item, int k) {
    // Constant offsets from two pointers cost no registers.
    local const sum4 *a = slice + item.x, *b = slice + TILE_K * PITCH_A + item.y;
    Fragment fragment;
    UNROLL for (int i = 0; i < ITEM_M / 4; i++) fragment.a[i] = a[k * PITCH_A + i * ITEMS_M];
    UNROLL for (int j = 0; j < ITEM_N / 4; j++) fragment.b[j] = b[k * PITCH_B + j * ITEMS_N];
    return fragment;
}

INLINE void multiply_fragment(const Fragment fragment, sum4 sums[ITEM_M][ITEM_N / 4]) {
    UNROLL for (int i = 0; i < ITEM_M; i++) {
        const sum4 a = LANE(fragment.a[i / 4], i % 4);
        UNROLL for (int j = 0; j < ITEM_N / 4; j++) sums[i][j] = multiply_add(a, fragment.b[j], sums[i][j]);
    }
}

KERNEL(ITEMS) product(FACTOR_PARAMETERS, GROUP_PARAMETERS, RESULT_PARAMETERS) {
    OPEN_PLAN;
    OPEN_FACTORS;
    OPEN_TARGET;
    local sum4 slices[2][TILE_K * (PITCH_A + PITCH_B)];
    const Tile tile = group_tile(plan, TILE_M, TILE_N);
    // 32 neighbouring work-items cover 4 x 8 blocks in Z order, so that their local reads coincide most.
    const uint lane = LOCAL_ID % 32u, team = LOCAL_ID / 32u;
    const int2 item = (int2)(team / (ITEMS_N / 8) * 4 + lane / 16 * 2 + lane % 2, team % (ITEMS_N / 8) * 8 + lane / 2 % 8);

    sum4 sums[ITEM_M][ITEM_N / 4];
    UNROLL for (int i = 0; i < ITEM_M; i++) {
        UNROLL for (int j = 0; j < ITEM_N / 4; j++) sums[i][j] = 0;
    }
    sum4 next_a[QUADS_A], next_b[QUADS_B];
    fetch_slice(plan, left_factor, right_factor, tile, tile.k_begin, next_a, next_b);
    stash_slice(plan, slices[0], next_a, next_b);
    barrier(CLK_LOCAL_MEM_FENCE);
    Fragment fragment = read_fragment(slices[0], item, 0);
    int current = 0;
    ROLLED for (int k = tile.k_begin; k < tile.k_end; k += TILE_K) {
        // The last turn fetches its own slice again, which keeps the loop free of branches.
        fetch_slice(plan, left_factor, right_factor, tile, k + TILE_K < tile.k_end ? k + TILE_K : k, next_a, next_b);
        UNROLL for (int i = 1; i < TILE_K; i++) {
            const Fragment following = read_fragment(slices[current], item, i);
            multiply_fragment(fragment, sums);
            fragment = following;
        }
        current ^= 1;
        stash_slice(plan, slices[current], next_a, next_b);
        barrier(CLK_LOCAL_MEM_FENCE);
        const Fragment following = read_fragment(slices[current], item, 0);
        multiply_fragment(fragment, sums);
        fragment = following;
    }

    // Indexing `sums` itself in a rolled loop would take it out of the registers.
    sum4 results[ITEM_M * ITEM_N / 4];
    UNROLL for (int i = 0; i < ITEM_M * ITEM_N / 4; i++) results[i] = sums[i / (ITEM_N / 4)][i % (ITEM_N / 4)];
    UNROLL_IF_BAKED for (int index = 0; index < ITEM_M * ITEM_N / 4; index++) {
        const int i = index / (ITEM_N / 4), j = index % (ITEM_N / 4);
        const int m = tile.m + (item.x + i / 4 * ITEMS_M) * 4 + i % 4, n = tile.n + (item.y + j * ITEMS_N) * 4;
        deliver(plan, target, partial_sums, tile, m, n, results[index]);
    }
}
