// The matrix product on NVIDIA's tensor cores. Always built with a baked plan.
//
// A work-group computes TILE_M x TILE_N results, and each warp 16 whole rows of them. Slices of 128 bytes
// of k flow through a ring of STAGES buffers by asynchronous copies, laid out in the 128-byte swizzle:
// rows of eight 16-byte chunks, where chunk c of row r lies at position c ^ (r % 8).
// A is read along k. So is B, except that 16-bit types may also be read across its columns.
//
// The host defines ELEMENT_BYTES, the instruction's shape and types (MMA), and with WARPGROUP the register
// lists that `wgmma` needs. The driver's compiler does not know that instruction, so such lines are
// comments here, which the host uncovers in the PTX.

#define ITEMS (TILE_M * 2)
#define TILE_K (128 / ELEMENT_BYTES)
#define CHUNK (16 / ELEMENT_BYTES)
#define ROWS_PER_PASS (ITEMS / 8)
#define BYTES_A (TILE_M * 128)
#define BYTES_STAGE (BYTES_A + TILE_N * 128)
// Results leave through local memory, 64 columns at a time, to reach whole lines of global memory.
#define STAGING_PITCH 72
#define BYTES_STAGING (TILE_M * STAGING_PITCH * 4)
#define BYTES_LOCAL (STAGES * BYTES_STAGE > BYTES_STAGING ? STAGES * BYTES_STAGE : BYTES_STAGING)
#define SM90A "//sm_90a "

#ifdef INTEGER
#define SUM(i) "+r"(sums[i])
#else
#define SUM(i) "+f"(sums[i])
#endif

INLINE uint swizzled(uint row, uint chunk) { return row * 128 + ((chunk ^ row) & 7) * 16; }

typedef struct {
    global const uchar *a, *b, *padding;
} Sources;

// Writes zeros unless `wanted`.
INLINE void copy_chunk(uint to, global const uchar *from, bool wanted) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(wanted ? 16 : 0) : "memory");
}

INLINE global const uchar *element(global const uchar *data, int offset) { return data + (long)offset * ELEMENT_BYTES; }

INLINE void copy_along_k(PLAN Plan *plan, bool is_a, const Sources sources, const Tile tile, int k, uint to) {
    const uint row = LOCAL_ID / 8u, chunk = LOCAL_ID % 8u;
    const int lines = is_a ? plan->m : plan->n, tile_lines = is_a ? TILE_M : TILE_N;
    k += chunk * CHUNK;
    UNROLL for (int pass = 0; pass < tile_lines; pass += ROWS_PER_PASS) {
        const int index = (is_a ? tile.m : tile.n) + row + pass;
        // Lines past the end only make results that are dropped.
        if (lines % tile_lines != 0 && index >= lines) continue;
        const Line line = line_at(plan, is_a, tile, index);
        int offset;
        const bool inside = locate(plan, is_a, line, k, &offset) && (plan->k % TILE_K == 0 || k < plan->k);
        const bool padded = is_a && plan->a.zero_point != 0;
        global const uchar *from = element(is_a ? sources.a : sources.b, inside ? offset : 0);
        copy_chunk(to + swizzled(row, chunk) + pass * 128, padded && !inside ? sources.padding : from, inside || padded);
    }
}

// B in panels of 64 columns, each with one row per k.
INLINE void copy_across(PLAN Plan *plan, const Sources sources, const Tile tile, int k, uint to) {
    const uint row = LOCAL_ID / 8u, chunk = LOCAL_ID % 8u;
    UNROLL for (int panel = 0; panel < TILE_N; panel += 64) {
        const int n = tile.n + panel + chunk * 8;
        if (plan->n % TILE_N != 0 && n >= plan->n) continue;
        const Line line = line_at(plan, false, tile, n);
        UNROLL for (int pass = 0; pass < 64; pass += ROWS_PER_PASS) {
            const int at = k + row + pass;
            const bool inside = plan->k % TILE_K == 0 || at < plan->k;
            copy_chunk(to + swizzled(row, chunk) + (panel + pass) * 128,
                       element(sources.b, inside ? line.offset + at * plan->b.k : 0), inside);
        }
    }
}

INLINE void copy_slice(PLAN Plan *plan, const Sources sources, const Tile tile, int k, uint to) {
    if (k < tile.k_end) {
        copy_along_k(plan, true, sources, tile, k, to);
        if (plan->b.along_k) copy_along_k(plan, false, sources, tile, k, to + BYTES_A);
        else copy_across(plan, sources, tile, k, to + BYTES_A);
    }
    asm volatile("cp.async.commit_group;" ::: "memory");
}

#ifdef WARPGROUP
// Four warps multiply 64 rows together, asynchronously: IN_FLIGHT slices may still be in use when the next starts.
#define SUMS8(i) SUM(i), SUM(i + 1), SUM(i + 2), SUM(i + 3), SUM(i + 4), SUM(i + 5), SUM(i + 6), SUM(i + 7)
#define SUMS32(i) SUMS8(i), SUMS8(i + 8), SUMS8(i + 16), SUMS8(i + 24)
#if TILE_N == 64
#define SUMS SUMS32(0)
#elif TILE_N == 128
#define SUMS SUMS32(0), SUMS32(32)
#elif TILE_N == 192
#define SUMS SUMS32(0), SUMS32(32), SUMS32(64)
#else
#define SUMS SUMS32(0), SUMS32(32), SUMS32(64), SUMS32(96)
#endif

// Bits 0-13 are the address, 16-29 the distance between panels, 32-45 that between groups of eight rows
// (all in chunks), and 62-63 the swizzle.
INLINE ulong descriptor(uint address) { return upsample(1u << 30 | 1024 / 16, (64 * 128 / 16) << 16 | address / 16 % 16384); }

INLINE void multiply_slice(PLAN Plan *plan, uint slice, sum *sums) {
    const ulong a = descriptor(slice + LOCAL_ID / 128u * 64 * 128), b = descriptor(slice + BYTES_A);
    asm volatile(SM90A "wgmma.fence.sync.aligned;" : SUMS::"memory");
    UNROLL for (int step = 0; step < 4; step++) {
        asm volatile(SM90A MMA : SUMS : "l"(a + step * 2), "l"(b + step * (plan->b.along_k ? 2 : 128)) : "memory");
    }
    asm volatile(SM90A "wgmma.commit_group.sync.aligned;" ::: "memory");
}

#define AWAIT_PRODUCTS(pending) asm volatile(SM90A "wgmma.wait_group.sync.aligned " pending ";" : SUMS::"memory")
#define PUBLISH_COPIES asm volatile(SM90A "fence.proxy.async.shared::cta;" ::: "memory")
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

#define AWAIT_PRODUCTS(pending)
#define PUBLISH_COPIES
#endif

#define TEXT(number) #number
#define AS_TEXT(number) TEXT(number)
#define SYNC_WARP asm volatile("bar.warp.sync 0xffffffff;" ::: "memory")

// If A has a zero point, `padding` is a chunk full of it, and `column_sums` holds the sums over k of B.
KERNEL(ITEMS) product(FACTOR_PARAMETERS, global const void *padding, global const int *column_sums, RESULT_PARAMETERS) {
    OPEN_PLAN;
    OPEN_TARGET;
    const Sources sources = {a, b, padding};
    local uint4 memory[(BYTES_LOCAL + 1024) / 16];
    // The swizzle repeats every 1024 bytes of the address.
    const uint ring = ((uint)(size_t)memory + 1023) & ~1023u;
    const Tile tile = group_tile(plan, TILE_M, TILE_N);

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

    const uint lane = LOCAL_ID % 32u, warp = LOCAL_ID / 32u;
    local sum *staging = (local sum *)memory + warp * 16 * STAGING_PITCH;
    const bool by_rows = plan->out.view.column == 1 || plan->two_stages;
    UNROLL for (int panel = 0; panel < TILE_N; panel += 64) {
        UNROLL for (int i = 0; i < 32; i += 2) {
            local sum2 *pair = (local sum2 *)(staging + (lane / 4 + i / 2 % 2 * 8) * STAGING_PITCH + i / 4 * 8) + lane % 4;
            *pair = (sum2)(sums[panel / 2 + i], sums[panel / 2 + i + 1]);
        }
        SYNC_WARP;
        UNROLL for (int i = 0; i < 8; i++) {
            const int major = 2 * i + lane / 16, minor = lane % 16;
            const int row = by_rows ? major : minor, column = 4 * (by_rows ? minor : major);
            const int m = tile.m + warp * 16 + row, n = tile.n + panel + column;
            sum4 x = *(local sum4 *)(staging + row * STAGING_PITCH + column);
#ifdef INTEGER
            if (plan->a.zero_point != 0 && tile.split == 0 && n < plan->n) {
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
