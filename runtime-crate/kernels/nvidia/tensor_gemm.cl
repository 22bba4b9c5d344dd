// The matrix product on NVIDIA's tensor cores. Always built with a baked or an open plan.
//
// A work-group computes TILE_M x TILE_N results, and each warp 16 whole rows of them. Slices of 128 bytes
// of k flow through a ring of STAGES buffers by asynchronous copies.
// A is read along k. So is B, except that 16-bit types and f64 may also be read across its columns.
//
// The host defines ELEMENT_BYTES and the instruction (MMA), which with WARPGROUP is `wgmma`.

#define ITEMS (TILE_M * 2)
#define TILE_K (128 / ELEMENT_BYTES)
#define CHUNK (16 / ELEMENT_BYTES)
#define ROWS_PER_PASS (ITEMS / 8)
#define BYTES_A (TILE_M * 128)
#define BYTES_STAGE (BYTES_A + TILE_N * 128)
// Results leave through local memory, 64 columns at a time, to reach whole lines of global memory.
#define STAGING_PITCH 72
#define BYTES_STAGING (TILE_M * STAGING_PITCH * sizeof(sum))
#define BYTES_LOCAL (STAGES * BYTES_STAGE > BYTES_STAGING ? STAGES * BYTES_STAGE : BYTES_STAGING)

// Spares a test where the size is known.
#ifdef OPEN_WORDS
#define IS_MULTIPLE(size, step) false
#else
#define IS_MULTIPLE(size, step) ((size) % (step) == 0)
#endif

#ifdef INTEGER
#define SUM(i) "+r"(sums[i])
#elif defined DOUBLE
#define SUM(i) "+d"(sums[i])
#else
#define SUM(i) "+f"(sums[i])
#endif

// f64 is read without `ldmatrix`, so other swizzles keep its loads off each other's banks.
#ifdef DOUBLE
INLINE uint place_along(uint row, uint chunk) { return row * 128 + (chunk ^ row % 2 * 4) * 16; }
INLINE uint place_across(uint row, uint chunk) { return row * 128 + (chunk ^ (row & 6)) * 16; }
#else
#define place_along swizzled
#define place_across swizzled
#endif

// With the lines that this work-item copies.
typedef struct {
    global const uchar *a, *b, *padding;
    Line rows[TILE_M / ROWS_PER_PASS], columns[TILE_N / ROWS_PER_PASS];
} Sources;

INLINE global const uchar *element(global const uchar *data, int offset) { return data + (long)offset * ELEMENT_BYTES; }

INLINE void copy_along_k(PLAN Plan *plan, bool is_a, const Sources *sources, const Tile tile, int k, uint to) {
    const uint row = LOCAL_ID / 8u, chunk = LOCAL_ID % 8u;
    const int lines = is_a ? plan->m : plan->n, tile_lines = is_a ? TILE_M : TILE_N;
    k += chunk * CHUNK;
    UNROLL for (int pass = 0; pass < tile_lines; pass += ROWS_PER_PASS) {
        const int index = (is_a ? tile.m : tile.n) + row + pass;
        // Lines past the end only make results that are dropped.
        if (!IS_MULTIPLE(lines, tile_lines) && index >= lines) continue;
        const Line line = (is_a ? sources->rows : sources->columns)[pass / ROWS_PER_PASS];
        int offset;
        const bool inside = locate(plan, is_a, line, k, &offset) && (IS_MULTIPLE(plan->k, TILE_K) || k < plan->k);
        const bool padded = is_a && plan->a.zero_point != 0;
        global const uchar *from = element(is_a ? sources->a : sources->b, inside ? offset : 0);
        copy_chunk(to + place_along(row, chunk) + pass * 128, padded && !inside ? sources->padding : from, inside || padded);
    }
}

// B in panels of TILE_K columns, each with one row per k.
INLINE void copy_across(PLAN Plan *plan, const Sources *sources, const Tile tile, int k, uint to) {
    const uint row = LOCAL_ID / 8u, chunk = LOCAL_ID % 8u;
    UNROLL for (int pass = 0; pass < TILE_N; pass += ROWS_PER_PASS) {
        const uint panel = ROWS_PER_PASS <= TILE_K ? pass / TILE_K * TILE_K : pass + row / TILE_K * TILE_K;
        const int n = tile.n + panel + chunk * CHUNK, at = k + (ROWS_PER_PASS <= TILE_K ? row + pass % TILE_K : row % TILE_K);
        if (!IS_MULTIPLE(plan->n, TILE_N) && n >= plan->n) continue;
        const bool inside = IS_MULTIPLE(plan->k, TILE_K) || at < plan->k;
        copy_chunk(to + place_across(row, chunk) + pass * 128,
                   element(sources->b, inside ? line_at(plan, false, tile, n).offset + at * plan->b.k : 0), inside);
    }
}

INLINE void copy_slice(PLAN Plan *plan, const Sources *sources, const Tile tile, int k, uint to) {
    if (k < tile.k_end) {
        copy_along_k(plan, true, sources, tile, k, to);
        if (plan->b.along_k) copy_along_k(plan, false, sources, tile, k, to + BYTES_A);
        else copy_across(plan, sources, tile, k, to + BYTES_A);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
}

#ifdef WARPGROUP
// Four warps multiply 64 rows together, asynchronously: IN_FLIGHT slices may still be in use when the next starts.
#define SUMS SUMS_OF(TILE_N, SUM)

INLINE void multiply_slice(PLAN Plan *plan, uint slice, sum *sums) {
    const ulong a = descriptor(slice + LOCAL_ID / 128u * 64 * 128, 64), b = descriptor(slice + BYTES_A, 64);
    asm volatile(SM90A "wgmma.fence.sync.aligned;" : SUMS::"memory");
    UNROLL for (int step = 0; step < 4; step++) {
        asm volatile(SM90A MMA : SUMS : "l"(a + step * 2), "l"(b + step * (plan->b.along_k ? 2 : 128)) : "memory");
    }
    asm volatile(SM90A "wgmma.commit_group.sync.aligned;" ::: "memory");
}

#define AWAIT_PRODUCTS(pending) asm volatile(SM90A "wgmma.wait_group.sync.aligned " pending ";" : SUMS::"memory")
#define PUBLISH_COPIES asm volatile(SM90A "fence.proxy.async.shared::cta;" ::: "memory")
#elif defined DOUBLE
#define LOAD_TWO(to, address) asm volatile("ld.shared.v2.f64 {%0, %1}, [%2];" : "=d"((to)[0]), "=d"((to)[1]) : "r"(address) : "memory")

// The order of k is free, as long as A and B agree: a work-item takes two chunks of a row, four apart.
INLINE void multiply_slice(PLAN Plan *plan, uint slice, sum *sums) {
    const uint line = LOCAL_ID % 32u / 4, chunk = LOCAL_ID % 4u, first = LOCAL_ID / 32u * 16;
    double a[2][4], b[4];
    // Only programs for sm_90a may declare this much local memory.
    asm volatile(SM90A "");
    UNROLL for (int i = 0; i < 4; i++) LOAD_TWO(a[i / 2] + i % 2 * 2, slice + place_along(first + line + i / 2 * 8, chunk + i % 2 * 4));
    UNROLL for (int n = 0; n < TILE_N; n += 8) {
        UNROLL for (int i = 0; i < 4; i++) {
            const uint across = place_across(n / 16 * 16 + 2 * chunk + i / 2 * 8 + i % 2, (n % 16 + line) / 2) + line % 2 * 8;
            if (!plan->b.along_k) asm volatile("ld.shared.f64 %0, [%1];" : "=d"(b[i]) : "r"(slice + BYTES_A + across) : "memory");
            else if (i % 2 == 0) LOAD_TWO(b + i, slice + BYTES_A + place_along(n + line, chunk + 2 * i));
        }
        asm volatile(MMA " {%0, %1, %2, %3}, {%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
                     : SUM(n / 2), SUM(n / 2 + 1), SUM(n / 2 + 2), SUM(n / 2 + 3)
                     : "d"(a[0][0]), "d"(a[1][0]), "d"(a[0][1]), "d"(a[1][1]), "d"(a[0][2]), "d"(a[1][2]), "d"(a[0][3]),
                       "d"(a[1][3]), "d"(b[0]), "d"(b[1]), "d"(b[2]), "d"(b[3]));
    }
}
#else
#define LOAD_MATRICES(variant, to, address)                                                               \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" variant ".shared.b16 {%0, %1, %2, %3}, [%4];"            \
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(address) : "memory")

INLINE void multiply_slice(PLAN Plan *plan, uint slice, sum *sums) {
    const uint lane = LOCAL_ID % 32u, warp = LOCAL_ID / 32u;
    UNROLL for (int step = 0; step < 4; step++) {
        uint a[4], b[4];
        LOAD_MATRICES("", a, slice + swizzled(warp * 16 + lane % 16, step * 2 + lane / 16));
        UNROLL for (int n = 0; n < TILE_N; n += 16) {
            if (plan->b.along_k) {
                LOAD_MATRICES("", b, slice + BYTES_A + swizzled(n + lane / 16 * 8 + lane % 8, step * 2 + lane / 8 % 2));
            } else {
                LOAD_MATRICES(".trans", b, slice + BYTES_A + swizzled(n / 64 * 64 + step * 16 + lane % 16, n / 8 + lane / 16));
            }
            UNROLL for (int i = 0; i < 2; i++) {
                const int first = n / 2 + i * 4;
                asm volatile(MMA " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                             : SUM(first), SUM(first + 1), SUM(first + 2), SUM(first + 3)
                             : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * i]), "r"(b[2 * i + 1]));
            }
        }
    }
}
#endif

#ifndef WARPGROUP
#define AWAIT_PRODUCTS(pending)
#define PUBLISH_COPIES
#endif

// Each range of k leaves its sums. The last to arrive adds them all, in their order, so the bits never depend on
// which that is. The count of arrivals returns to zero.
INLINE bool join_splits(PLAN Plan *plan, const Tile tile, global sum4 *tile_sums, global uint *arrivals, local uint *arrived, sum *sums) {
    const int tiles = (uint)get_num_groups(0) / plan->splits, number = GROUP_ID - tile.split * tiles;
    global sum4 *own = tile_sums + number * plan->splits * (TILE_M * TILE_N / 4) + LOCAL_ID;
    UNROLL for (int i = 0; i < TILE_N / 8; i++) {
        own[tile.split * (TILE_M * TILE_N / 4) + i * ITEMS] = (sum4)(sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3]);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (LOCAL_ID == 0) {
        uint before;
        asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;" : "=r"(before) : "l"(arrivals + number), "r"(plan->splits - 1) : "memory");
        *arrived = before + 1;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (*arrived < plan->splits) return false;
    UNROLL for (int i = 0; i < TILE_N / 2; i++) sums[i] = 0;
    _Pragma("unroll 2") for (int split = 0; split < plan->splits; split++) {
        UNROLL for (int i = 0; i < TILE_N / 8; i++) {
            const sum4 x = own[split * (TILE_M * TILE_N / 4) + i * ITEMS];
            UNROLL for (int j = 0; j < 4; j++) sums[4 * i + j] += LANE(x, j);
        }
    }
    return true;
}

// If A has a zero point, `padding` is a chunk full of it, and `column_sums` holds the sums over k of B.
KERNEL(ITEMS) product(FACTOR_PARAMETERS, global const void *padding, global const int *column_sums, global sum4 *tile_sums,
                      global uint *arrivals, RESULT_PARAMETERS) {
    OPEN_PLAN;
    OPEN_TARGET;
    local uint4 memory[(BYTES_LOCAL + 1024) / 16] __attribute__((aligned(32)));
    const uint ring = aligned_address(memory);
    const Tile tile = group_tile(plan, TILE_M, TILE_N);
    Sources own = {a, b, padding}, *sources = &own;
    UNROLL for (int i = 0; i < TILE_M / ROWS_PER_PASS; i++) own.rows[i] = line_at(plan, true, tile, tile.m + LOCAL_ID / 8u + i * ROWS_PER_PASS);
    UNROLL for (int i = 0; i < TILE_N / ROWS_PER_PASS; i++) own.columns[i] = line_at(plan, false, tile, tile.n + LOCAL_ID / 8u + i * ROWS_PER_PASS);

    sum sums[TILE_N / 2];
    UNROLL for (int i = 0; i < TILE_N / 2; i++) sums[i] = 0;
    UNROLL for (int stage = 0; stage < AHEAD; stage++) {
        copy_slice(plan, sources, tile, tile.k_begin + stage * TILE_K, ring + stage * BYTES_STAGE);
    }
    uint reading = 0, writing = AHEAD % STAGES;
    ROLLED for (int k = tile.k_begin; k < tile.k_end; k += TILE_K) {
        asm volatile("cp.async.wait_group %0;" ::"n"(AHEAD - 1) : "memory");
        PUBLISH_COPIES;
        barrier(CLK_LOCAL_MEM_FENCE);
        copy_slice(plan, sources, tile, k + AHEAD * TILE_K, ring + writing * BYTES_STAGE);
        multiply_slice(plan, ring + reading * BYTES_STAGE, sums);
        AWAIT_PRODUCTS(AS_TEXT(IN_FLIGHT));
        reading = reading + 1 == STAGES ? 0 : reading + 1;
        writing = writing + 1 == STAGES ? 0 : writing + 1;
    }
    AWAIT_PRODUCTS("0");
    barrier(CLK_LOCAL_MEM_FENCE);
#if JOINS
    local uint arrived;
    if (plan->splits > 1 && !join_splits(plan, tile, tile_sums, arrivals, &arrived, sums)) return;
#endif

    const uint lane = LOCAL_ID % 32u, warp = LOCAL_ID / 32u;
    local sum *staging = (local sum *)memory + warp * 16 * STAGING_PITCH;
    const bool by_rows = plan->out.view.column == 1 || plan->two_stages;
    UNROLL for (int panel = 0; panel < TILE_N; panel += 64) {
        UNROLL for (int i = 0; i < 32 && panel + 2 * i < TILE_N; i += 2) {
            local sum2 *pair = (local sum2 *)(staging + (lane / 4 + i / 2 % 2 * 8) * STAGING_PITCH + i / 4 * 8) + lane % 4;
            *pair = (sum2)(sums[panel / 2 + i], sums[panel / 2 + i + 1]);
        }
        SYNC_WARP;
        UNROLL for (int i = 0; i < 8; i++) {
            const int major = 2 * i + lane / 16, minor = lane % 16;
            const int row = by_rows ? major : minor, column = 4 * (by_rows ? minor : major);
            const int m = tile.m + warp * 16 + row, n = tile.n + panel + column;
            if (TILE_N % 64 != 0 && panel + column >= TILE_N) continue;
            sum4 x = *(local sum4 *)(staging + row * STAGING_PITCH + column);
#ifdef INTEGER
            if (plan->a.zero_point != 0 && (JOINS || tile.split == 0) && n < plan->n) {
                // B is packed, so its offset tells which of its batches this is.
                const int first = tile.b_start / plan->b.line;
                x -= plan->a.zero_point * vload4(0, column_sums + first + n);
            }
#endif
            deliver(plan, target, partial_sums, tile, m, n, x);
        }
        SYNC_WARP;
    }
}
